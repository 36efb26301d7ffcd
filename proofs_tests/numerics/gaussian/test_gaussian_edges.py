"""Where the Gaussian functions change course: shapes, blocks, thresholds and fallbacks."""

from functools import cache

import numpy as np
import oracle
import pytest

from etaproof import (
    InputError,
    information_posterior,
    linear_posterior,
    posterior,
    scalar_posterior,
)
from etaproof.numerics.gaussian import elimination, linear, posterior as gaussian

EPS, EYE, ONES = np.finfo(float).eps, np.eye(2), np.ones((2, 2))
OMEGA = np.array([[1.0, 0.5], [0.5, 2.0]])
Y, Z = np.array([1.0, -2.0, 4.0]), np.array([[1.0, 0.0], [1.0, 1.0], [1.0, 3.0]])
CALLS = {
    scalar_posterior: {"z": 1.0, "s2": 2.0, "omega2": 3.0},
    posterior: {"z": Y[:2], "R": EYE, "omega": OMEGA},
    linear_posterior: {"y": Y, "Z": Z, "sigma2": np.ones(3), "omega": OMEGA},
    information_posterior: {"h": Y[:2], "information": EYE, "omega": OMEGA},
}
each_argument = pytest.mark.parametrize(
    ("function", "name"), [(f, name) for f in CALLS for name in CALLS[f] if name != "omega"]
)


def error(result, exact):
    return oracle.scaled_error((result.mean, result.cov), exact)


@each_argument
def test_any_one_argument_may_carry_the_subjects(function, name):
    one = CALLS[function]
    many = function(**{**one, name: np.multiply.outer([[1, 2, 3], [4, 5, 6]], one[name])})
    alone = function(**{**one, name: 6 * one[name]})
    assert many.mean.shape == (2, 3, *alone.mean.shape)
    np.testing.assert_allclose(many.mean[1, 2], alone.mean, rtol=1e-14)


@each_argument
def test_a_refusal_names_the_argument_and_the_subject(function, name):
    one = CALLS[function]
    with pytest.raises(InputError, match=f"^{name} must be a rectangular"):
        function(**{**one, name: "text"})
    with pytest.raises(InputError, match=f"^{name} for subject 2 (holds|is) NaN"):
        function(**{**one, name: np.multiply.outer([1, 1, np.nan], one[name])})


@pytest.mark.parametrize("large", [False, True])
def test_subjects_keep_their_places_across_blocks_and_threads(monkeypatch, large):
    monkeypatch.setattr(gaussian, "_BLOCK", 12)
    monkeypatch.setattr(gaussian, "_NUMPY_TILE", 8)
    monkeypatch.setattr(gaussian, "_MANY_SUBJECTS", 1 if large else 99)
    monkeypatch.setattr(
        gaussian, "compiled_eliminate_all", cache(lambda: elimination.eliminate_all)
    )
    z, R = np.cos(np.arange(16 + 2 * large)).reshape(-1, 2), np.diag([1.0, 3.0])
    result = posterior(z, R, EYE)
    np.testing.assert_allclose(result.mean, z * [1 / 2, 1 / 4], rtol=1e-15)
    np.testing.assert_allclose(result.cov, [np.diag([1 / 2, 3 / 4])] * len(z), rtol=1e-15)
    z[7, 0] = np.nan
    with pytest.raises(InputError, match="z for subject 7 holds"):
        posterior(z, R, EYE)


def test_a_subject_larger_than_a_block_is_solved(monkeypatch):
    for module, name in [(gaussian, "_BLOCK"), (gaussian, "_NUMPY_TILE"), (linear, "_BLOCK")]:
        monkeypatch.setattr(module, name, 1)
    z = np.sin(np.arange(6)).reshape(3, 2)
    for result in (
        posterior(z, EYE, EYE),
        information_posterior(z, EYE, EYE),
        linear_posterior(z, EYE, 1, EYE),
    ):
        np.testing.assert_allclose(result.mean, z / 2, rtol=1e-15)


def test_the_subject_whose_numbers_overflow_is_named():
    with pytest.raises(InputError, match=r"^z for subject 1 is too many SDs"):
        posterior([[0, 0], [1e200, 0]], 1e-300 * np.array([np.diag([0, 1]), EYE]), 1e-300 * EYE)
    with pytest.raises(InputError, match=r"^the scales for subject 1 are too far apart"):
        information_posterior([[0, 0], [1e300, 0]], 0 * EYE, 1e300 * EYE)
    with pytest.raises(InputError, match=r"^the scales for subject 1 are too far apart"):
        linear_posterior([Y, Y], [Z, Z * 1e200], 1e-300, OMEGA)


def test_only_the_subject_with_a_bent_r_is_mended():
    bent = np.array([[1, 1 + 9e-10], [1 + 9e-10, 1]])
    result = posterior([[3, 5], [1, 2], [7, 9]], [0 * EYE, bent, 0 * EYE], 1e-9 * EYE)
    # R is ONES: z is exact along (1, −1), and says next to nothing along (1, 1).
    np.testing.assert_allclose(result.mean, [[3, 5], [-0.5, 0.5], [7, 9]], atol=1e-5)
    np.testing.assert_allclose(result.cov[1], 0.5e-9 * ONES, rtol=1e-5)


@pytest.mark.parametrize("size", [1e-40, 1.0, 1e60])
def test_an_r_lost_beside_a_singular_omega_may_be_correlated_and_lack_an_eta(size):
    z, omega = np.sqrt(size) * np.array([1.0, 5.0, 3.0]), size * np.ones((3, 3))
    R = size * 1e-20 * np.array([[2.0, 0, 1], [0, 1e60, 0], [1, 0, 3]])
    exact = oracle.posterior(z, R, omega)
    R[1, 1] = np.inf
    assert error(posterior(z, R, omega), exact) < 1e-14


@pytest.mark.parametrize("size", [2.0**-100, 2.0**100])
def test_r_is_singular_when_a_pivot_is_below_4d_ulps(size):
    def with_pivot(ulps):
        return posterior([0, 0], size * (ONES + np.diag([0, ulps * EPS])), size * 2.0**80 * ONES)

    assert not with_pivot(9).mean.any()
    with pytest.raises(InputError, match="no limit exists"):
        with_pivot(7)


@pytest.mark.parametrize("size", [2.0**-100, 2.0**100])
def test_omega_keeps_a_direction_whose_variance_is_above_4d_ulps(size):
    def fit(ulps):
        omega = size * (ONES + np.diag([0, ulps * EPS]))
        return linear_posterior([0.0], [[1.0, 0.0]], 0, omega).cov[1, 1] / (size * EPS)

    assert (fit(7), fit(9)) == (0, pytest.approx(9))


@pytest.mark.parametrize("size", [1e-30, 1.0, 1e30])
def test_exact_observations_that_repeat_or_conflict_get_least_squares(size):
    design = size * np.array([[1.0, 3.0], [2.0, 6.0], [0.1, 0.3]]) / 7
    mean, cov = oracle.linear_posterior(size * Y, design[0] * [[1], [2], [0.125]], 1e-200, OMEGA)
    result = linear_posterior(size * Y, design[0] * [[1], [2], [0.125]], 0, OMEGA)
    np.testing.assert_allclose(result.mean, mean, rtol=1e-13)
    np.testing.assert_allclose(result.cov, cov, rtol=1e-13)


def test_an_exact_observation_of_nothing_leaves_the_prior():
    result = linear_posterior([0.0], [[0.0, 0.0]], 0, OMEGA)
    assert error(result, (np.zeros(2), OMEGA)) < 1e-15


@pytest.mark.parametrize(
    ("y", "design", "root"),
    [
        ([-(2.0**31), 3], [[-2, 1], [-(2.0**21), 0]], [[-3, 0], [3072, 2048]]),
        ([-(2.0**31), 0, 0], [[0, 0], [1, 1024], [-1, 2048]], [[2048, -2048], [-2, 1]]),
    ],
    ids=["a small entry beside a large one", "a large residual in a row of zeros"],
)
def test_far_out_observations_cost_the_mean_no_digits(y, design, root):
    given = np.array(y), np.array(design, float), 1.0, np.array(root, float) @ np.array(root).T
    assert error(linear_posterior(*given), oracle.linear_posterior(*given)) < 1e-13


def test_a_small_entry_of_the_mean_keeps_its_digits_in_information_form():
    root = np.array([[3, 1, 2, -1], [0, 2, 2, 1], [-3, 0, 1, -2], [2, 2, -1, -2]])
    root = root * 2.0 ** np.add.outer([10, 10, 0, -10], [-22, -12, 0, 0])
    row = np.array([1.0, 0, 0, -1])
    given = -3 * 2.0**30 * row, np.outer(row, row), root @ root.T
    assert error(information_posterior(*given), oracle.information_posterior(*given)) < 1e-12


@pytest.mark.parametrize(
    ("root", "units"),
    [
        ([[-1, -2, 3], [-1 + 2e-7, -2 - 3e-7, 3], [1, 0, -1], [-1, -1, -2]], [0, -40, 0, -40]),
        ([[0, -3, -3], [-2e-7, -3 - 1e-7, -3 + 2e-7], [2, 3, -2], [-3, -2, -1]], [-40, 0, 0, 40]),
        ([[3, -2, 1], [3 + 1e-7, -2 + 2e-7, 1 - 1e-7], [1, 3, -2], [2, 1, 3]], [-40, -40, 0, 0]),
    ],
)
def test_without_data_a_singular_omega_with_two_near_twins_comes_back_whole(root, units):
    root = np.array(root) * 2.0 ** np.array(units)[:, None]
    omega = root @ root.T
    assert error(information_posterior(np.zeros(4), 0 * omega, omega), (0, omega)) < 1e-13


def test_an_eta_without_variance_stays_at_zero():
    omega, exact = np.diag([0.0, 1.0]), (np.array([0, 1.5]), np.diag([0, 0.5]))
    assert error(linear_posterior([2, 3], EYE, 1, omega), exact) < 1e-15
    assert error(information_posterior([2, 3], EYE, omega), exact) < 1e-15


def test_padding_in_the_design_need_not_hold_numbers():
    result = linear_posterior([3, np.nan], [[1], [np.nan]], [1, np.inf], [[1]])
    assert error(result, (np.array([1.5]), np.array([[0.5]]))) < 1e-15


def test_a_subject_keeps_its_number_when_another_is_mended():
    bent = np.array([[1, 1 + 9e-10], [1 + 9e-10, 1]])
    with pytest.raises(InputError, match=r"^z for subject 2 is too many SDs"):
        posterior([[0, 0], [0, 0], [1e308, 0]], [EYE, bent, 1e-9 * EYE], 1e-9 * EYE)


def eliminated(z, R, omega, count=7):
    """One subject, repeated over several tiles: the means, and the flags `plain` and `solved`."""
    mean, cov = np.full((count, 2), np.nan), np.empty((count, 2, 2))
    flags = np.ones((2, count), bool)
    given = np.array([z] * count, float), np.array([R] * count, float), omega
    with np.errstate(all="ignore"):
        elimination.eliminate_all(*given, mean, cov, *flags, 2)
    return mean, *flags


@pytest.mark.parametrize(
    ("R", "is_plain"),
    [
        (OMEGA, True),
        (np.diag([np.inf, 1e307]), True),
        (np.diag([2e307, 1]), False),
        (1e12 * np.array([[1, 0.9e-9], [0, 1]]), True),
        (1e-12 * np.array([[1, 1.1e-9], [0, 1]]), False),
        (ONES + np.diag([0, 9 * EPS]), True),
        (ONES + np.diag([0, 7 * EPS]), False),
    ],
)
def test_every_subject_is_flagged_by_the_documented_thresholds(R, is_plain):
    mean, plain, solved = eliminated([1, 2], R, EYE)
    assert plain.tolist() == [is_plain] * 7
    assert solved.all()
    assert np.isfinite(mean).all()


def test_an_overflow_in_the_last_eta_of_the_mean_is_flagged():
    omega = np.array([[1.0, 9], [9, 100]])  # Ω + R is diagonal, so the mean is (z₀/2, 9z₀/2)
    mean, plain, _ = eliminated([1e308, 0], [[1, -9], [-9, 101]], omega)
    assert (mean[0, 0], plain.any()) == (pytest.approx(5e307), False)


def test_a_slightly_asymmetric_r_is_taken_as_the_mean_of_its_two_triangles():
    exact = oracle.posterior(Y[:2], OMEGA, EYE)
    assert (
        error(posterior(Y[:2], OMEGA + 2.0**-32 * np.array([[0, 1], [-1, 0]]), EYE), exact) < 1e-14
    )


def test_a_large_residual_in_a_repeated_row_costs_the_mean_no_digits():
    y, design = 3 * 2.0**30 * np.array([-1, 1]), np.outer([2.0**20, -1], [1, 0, 1])
    given = y, design, 1.0, np.array([[10.0, -9, 0], [-9, 20, 9], [0, 9, 10]])
    assert error(linear_posterior(*given), oracle.linear_posterior(*given)) < 1e-14
