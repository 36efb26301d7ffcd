import numpy as np
import oracle
import pytest
from hypothesis import example, given, strategies as st

from etaproof import InputError, scalar_posterior

variances = st.floats(1e-300, 1e300)
data = st.floats(-1e300, 1e300)


@given(data, variances, variances)
@example(1e100, 1e200, 1e-200)
@example(0.4, 1e-18, 1.0)
@example(1.0, 1.7e308, 1.7e308)
def test_it_is_the_derived_posterior_to_a_few_ulps_at_any_scale(z, s2, omega2):
    got = scalar_posterior(z, s2, omega2)
    expected = oracle.scalar_posterior(z, s2, omega2)
    np.testing.assert_allclose([got.mean, got.variance, got.retained], expected, 1e-15, 1e-320)


@given(variances, variances, variances)
def test_less_is_retained_of_noisier_data(s2, more, omega2):
    retained = scalar_posterior(1.0, [s2, s2 + more], omega2).retained
    assert 1 >= retained[0] >= retained[1] >= 0


@given(data, st.floats(1e-100, 1e100))
def test_all_is_retained_as_the_data_become_exact(z, omega2):
    result = scalar_posterior(z, omega2 * np.array([1e-4, 1e-8, 1e-17, 0]), omega2)
    assert (1 - result.retained <= [1e-4, 1e-8 + 1e-15, 0, 0]).all()
    assert (result.mean[-1], result.variance[-1]) == (z, 0)


@pytest.mark.parametrize(
    ("s2", "omega2", "expected"),
    [(np.inf, 2, (0, 2, 0)), (2, 0, (0, 0, 0)), (np.inf, 0, (0, 0, 0)), (2, np.inf, (3, 2, 1))],
)
def test_zero_and_infinite_variances_give_the_limits(s2, omega2, expected):
    result = scalar_posterior(3, s2, omega2)
    assert (result.mean, result.variance, result.retained) == expected


def test_arguments_broadcast_and_scalars_give_floats():
    assert scalar_posterior(np.ones((4, 1)), [1, 2, 3], 1).variance.shape == (4, 3)
    assert isinstance(scalar_posterior(1, 1, 1).mean, float)
    assert scalar_posterior([], [], 1).mean.shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, [1, 0], 0), "for subject 1 are both 0"),
        ((1, np.inf, np.inf), "both infinite"),
        (([0, 1, np.nan], 1, 1), "z for subject 2 holds NaN"),
        ((1, [1, -1], 1), "s2 for subject 1 is negative"),
        ((1, 1, np.nan), "omega2 is NaN"),
        (([1, 2], [1, 2, 3], 1), "disagree on the number of subjects"),
        (("1", 1, 1), "z must be"),
        ((1j, 1, 1), "real numbers"),
        ((np.ma.array([1, 2], mask=[0, 1]), 1, 1), "masked"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        scalar_posterior(*arguments)
