import numpy as np
import oracle
import pytest
from hypothesis import given, strategies as st

from etaproof import Convention, InputError, shrinkage, strategies
from etaproof.runs.conventions import EVERY_CONVENTION

ETAS, OMEGA = [[0.1], [0.2], [0.6]], [[0.25]]


@given(
    strategies.arguments("shrinkage") | strategies.arguments("shrinkage", extreme=True),
    st.sampled_from(
        [c for c in EVERY_CONVENTION if str(c).endswith("fraction, unfloored, zeros-kept")]
    ),
)
def test_it_is_the_derived_formula(arguments, convention):
    etas, omega = arguments.values()
    choices = convention.scale, convention.centring == "centred", convention.divisor
    expected = [oracle.shrinkage(etas[:, j], omega[j, j], *choices) for j in range(len(omega))]
    np.testing.assert_allclose(shrinkage(etas, omega, convention).values, expected, 2e-15, 2e-15)


@pytest.mark.parametrize(
    ("words", "figure"),
    [("variance", 72.0), ("variance, n", 81.3), ("Variance n uncentered", 45.3), ("", 47.1)],
)
def test_the_conventions_give_their_known_figures(words, figure):
    assert round(shrinkage(ETAS, OMEGA, words).values.item(), 1) == figure


def test_a_figure_carries_its_convention():
    assert (
        str(shrinkage(ETAS, OMEGA)) == "47.085 (sd, centred, n-1, percent, unfloored, zeros-kept)"
    )


def test_zeros_are_dropped_by_eta_or_by_subject():
    etas = np.array([[1.0, 1.0], [0, 0], [3, 0], [-1, 2]])

    def figures(zeros):
        return shrinkage(etas, 10 * np.eye(2), f"variance uncentred n {zeros}").values

    np.testing.assert_allclose(figures("zeros-kept"), [100 - 110 / 4, 100 - 50 / 4])
    np.testing.assert_allclose(figures("zero-subjects-dropped"), [100 - 110 / 3, 100 - 50 / 3])
    np.testing.assert_allclose(figures("zero-etas-dropped"), [100 - 110 / 3, 100 - 50 / 2])


def test_the_floor_and_undefined_figures():
    assert shrinkage([[-2], [2]], [[1]], "variance n").values == -300
    assert shrinkage([[-2], [2]], [[1]], "variance n floored").values == 0
    assert np.isnan(shrinkage([[0], [0]], [[0]], "floored").values)
    assert np.isnan(shrinkage([[1]], [[1]]).values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shrinkage(ETAS, OMEGA, "sd variance"), "both sd and variance"),
        (lambda: shrinkage(ETAS, OMEGA, "robust"), "no part of a convention"),
        (lambda: shrinkage([0.1, 0.2], OMEGA), r"shape \(n, 1\)"),
        (lambda: shrinkage([[0], [np.nan]], OMEGA), "etas for subject 1 holds NaN"),
        (lambda: Convention(scale="var"), "scale is 'var'"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(InputError, match=message):
        call()
