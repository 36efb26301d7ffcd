import numpy as np
import oracle
import pytest
from hypothesis import example, given, strategies as st

from etaproof import InputError, correlation, leave_one_out_correlation, strategies


def clouds(numbers, least=2):
    points = st.lists(st.tuples(numbers, numbers), min_size=least, max_size=12)
    return points.map(lambda pairs: tuple(np.array(pairs, float).T))


any_floats = st.floats(allow_nan=False, allow_infinity=False)
far_from_zero = st.integers(0, 7).map(lambda k: 1e15 + k / 8)
awkward = clouds(any_floats) | clouds(far_from_zero) | clouds(st.sampled_from([0, 0.1, 0.7, 1e8]))


@given(awkward)
def test_r_is_the_derived_one_for_any_floats_or_is_refused_where_that_is_undefined(cloud):
    expected = oracle.correlation(*cloud)
    if np.isnan(expected):
        with pytest.raises(InputError, match="is constant"):
            correlation(*cloud)
    else:
        assert correlation(*cloud) == pytest.approx(expected, abs=1e-15)


@given(strategies.arguments("correlation"), st.floats(1e-290, 1e290), st.floats(1e-290, 1e290))
def test_correlation_ignores_positive_scaling(arguments, a, b):
    x, y = arguments.values()
    # Scaling rounds each point, which at an offset of 1,000 SDs is 2e-13 of an SD.
    assert correlation(a * x, b * y) == pytest.approx(correlation(x, y), abs=1e-12)


@given(
    clouds(st.integers(-9, 9), 3).filter(lambda c: np.ptp(c, axis=1).all()), st.integers(0, 10**15)
)
def test_correlation_ignores_shifts_and_changes_sign_with_an_axis(cloud, shift):
    x, y = cloud
    assert correlation(x + shift, y - shift) == pytest.approx(correlation(x, y), abs=1e-15)
    assert correlation(-x, y) == -correlation(x, y)


@pytest.mark.slow
@given(awkward)
@example((np.array([0.3, -1.1, 0.7, 0.2, 1e8]), np.array([0.1, -0.9, 1.2, -0.4, 1e8])))
def test_leaving_one_out_is_the_derived_formula_and_is_r_of_the_rest(cloud):
    x, y = cloud
    got = leave_one_out_correlation(x, y)
    rest = [oracle.correlation(np.delete(x, k), np.delete(y, k)) for k in range(len(x))]
    np.testing.assert_allclose(got, oracle.leave_one_out_correlation(x, y), rtol=0, atol=2e-15)
    np.testing.assert_allclose(got, rest, rtol=0, atol=2e-15)


def test_leaving_one_out_of_a_million_recomputes_only_the_outlier():
    x, y = np.random.default_rng(0).normal(size=(2, 1_000_000))
    x[7] = y[7] = 1e8
    got = leave_one_out_correlation(x, y)
    for k in (7, 8):
        assert got[k] == pytest.approx(
            np.corrcoef(np.delete(x, k), np.delete(y, k))[0, 1], abs=1e-12
        )


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([0.1] * 3, [0.7] * 3, "x is constant"),
        ([1], [1], "at least 2 points"),
        ([1, 2], [1, np.nan], "y for subject 1 holds NaN"),
        ([1, 2], [1, 2, 3], "one length"),
        ([[1, 2]], [[1, 2]], "one length"),
    ],
)
def test_bad_input_is_refused_by_name(x, y, message):
    with pytest.raises(InputError, match=message):
        correlation(x, y)
