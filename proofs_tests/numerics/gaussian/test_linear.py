import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from etaproof import InputError, information_posterior, linear_posterior, strategies
from etaproof.derivations.exact import Exactly
from etaproof.derivations.results import intercept, linear, scalar

SMALL_MULTIPLE = 16
INTERCEPT = intercept.random_intercept().forms()
OMEGA = np.array([[1.0, 0.5], [0.5, 2.0]])
Y, Z = np.array([1.0, -2.0, 4.0]), np.array([[1.0, 0.0], [1.0, 1.0], [1.0, 3.0]])


def pair(result):
    return result.mean, result.cov


def anywhere(contract):
    return strategies.arguments(contract) | strategies.arguments(contract, extreme=True)


@given(anywhere("linear").filter(lambda arguments: arguments["sigma2"] > 0))
def test_the_linear_error_is_a_small_multiple_of_what_one_ulp_does(arguments):
    given = list(arguments.values())
    error = oracle.scaled_error(pair(linear_posterior(*given)), oracle.linear_posterior(*given))
    assert error <= SMALL_MULTIPLE * oracle.one_ulp_effect(oracle.linear_posterior, given)


@given(anywhere("posterior").filter(lambda arguments: arguments["R"].any()))
def test_the_information_error_is_a_small_multiple_of_what_one_ulp_does(arguments):
    z, R, omega = arguments.values()
    information = np.linalg.inv(R)
    given = [information @ z, (information + information.T) / 2, omega]
    exact = oracle.information_posterior(*given)
    error = oracle.scaled_error(pair(information_posterior(*given)), exact)
    assert error <= SMALL_MULTIPLE * oracle.one_ulp_effect(oracle.information_posterior, given)


@given(st.data(), st.sampled_from([2, 3, 6]), st.integers(-100, 100))
def test_extreme_scales_alone_cost_no_digits(data, d, size):
    omega = data.draw(strategies.covariances(d, least_eigenvalue=0.2))
    exponents = st.lists(st.integers(-8, 8), min_size=d, max_size=d)
    own, strength = (10.0 ** np.array(data.draw(exponents)) for _ in range(2))
    omega = omega * np.outer(own, own) * 100.0**size
    design = (np.vstack([3 * np.eye(d), np.ones(d)]) + np.cos(np.arange(d + 1))[:, None]) * strength
    y, sigma2 = np.sin(np.arange(1, d + 2)) * 10.0**size, 100.0**size
    got = linear_posterior(y, design, sigma2, omega)
    exact = oracle.linear_posterior(y, design, sigma2, omega)
    assert oracle.scaled_error(pair(got), exact) < 1e-13
    given = design.T @ y / sigma2, design.T @ design / sigma2, omega
    exact = oracle.information_posterior(*given)
    assert oracle.scaled_error(pair(information_posterior(*given)), exact) < 1e-13


def test_a_random_intercept_has_its_known_variance():
    result = linear_posterior(np.zeros(5), np.ones((5, 1)), 2500, [[1600]])
    assert result.cov.item() == pytest.approx(8000 / 21, rel=1e-15)


@given(
    st.lists(st.integers(-50, 50), min_size=1, max_size=9), st.integers(1, 99), st.integers(1, 99)
)
def test_a_random_intercept_is_the_derived_one(y, sigma2, omega2):
    exactly = Exactly({linear.y: y, linear.sigma2: sigma2, scalar.omega2: omega2})
    result = linear_posterior(y, np.ones((len(y), 1)), sigma2, [[omega2]])
    derived = [float(exactly(INTERCEPT[name])) for name in ("mean", "variance")]
    assert [result.mean.item(), result.cov.item()] == pytest.approx(derived, rel=1e-13, abs=1e-13)


def test_a_subject_without_data_keeps_the_prior():
    for result in (
        linear_posterior(Y[:0], Z[:0], 1, OMEGA),
        linear_posterior(Y, Z, np.inf, OMEGA),
        information_posterior([0, 0], np.zeros((2, 2)), OMEGA),
    ):
        assert not result.mean.any()
        np.testing.assert_allclose(result.cov, OMEGA, rtol=1e-15)


def test_singular_information_and_singular_omega_go_together():
    given = np.array([2.0, 0.0]), np.diag([4.0, 0.0]), np.ones((2, 2))
    result = information_posterior(*given)
    assert oracle.scaled_error(pair(result), oracle.information_posterior(*given)) < 1e-15


@pytest.mark.parametrize("rows", [1, 3])
def test_exact_observations_are_the_limit_of_precise_ones(rows):
    result = linear_posterior(Y[:rows], Z[:rows], 0, OMEGA)
    mean, cov = oracle.linear_posterior(Y[:rows], Z[:rows], 1e-60, OMEGA)
    np.testing.assert_allclose(result.mean, mean, atol=1e-14)
    np.testing.assert_allclose(result.cov, cov, atol=1e-14)


def test_each_observation_may_have_its_own_variance():
    result = linear_posterior([Y, Y], Z, [[4, 0.25, np.inf], [0, 1, 1]], OMEGA)
    for i, weights in enumerate(np.array([[0.5, 2, 0], [2.0**100, 1, 1]])):
        mean, cov = oracle.linear_posterior(Y * weights, Z * weights[:, None], 1, OMEGA)
        np.testing.assert_allclose(result.mean[i], mean, atol=1e-14)
        np.testing.assert_allclose(result.cov[i], cov, atol=1e-14)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (linear_posterior, ([Y, Y * np.nan], Z, 1), "y for subject 1 holds NaN"),
        (linear_posterior, (Y, Z.T, 1), r"Z \(..., n, 2\)"),
        (linear_posterior, (Y, Z, -1), "sigma2 is negative"),
        (linear_posterior, (Y, Z, [1, 1]), "sigma2 must broadcast"),
        (linear_posterior, (Y, Z * 1e200, 1e-300), "too far apart"),
        (information_posterior, ([0, 0], [OMEGA, -OMEGA]), "information for subject 1 is not"),
        (information_posterior, ([0], OMEGA), "h must have shape"),
    ],
)
def test_bad_input_is_refused_by_name(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments, OMEGA)


def test_lme4s_sleep_study_is_reproduced(shared):
    def table(name, **options):
        path = shared / "runs" / "lme4_sleepstudy" / f"{name}.csv"
        return pd.read_csv(path, **options)

    data, effects = table("data"), table("ranef", index_col=0)
    design = np.column_stack([np.ones(len(data)), data["Days"]])
    residuals = data["Reaction"].to_numpy() - design @ table("fixef")["value"].to_numpy()
    rows = np.array([np.flatnonzero(data["Subject"] == subject) for subject in effects.index])
    sigma2, omega = table("sigma")["sigma"][0] ** 2, table("omega", index_col=0)
    result = linear_posterior(residuals[rows], design[rows], sigma2, omega)
    np.testing.assert_allclose(result.mean, effects, rtol=0, atol=1e-10)
    lower = result.cov[:, *np.tril_indices(2)]
    np.testing.assert_allclose(lower, table("condvar", index_col=0), rtol=0, atol=1e-10)


def test_exact_observations_count_whatever_their_units_and_padding_may_be_nan():
    result = linear_posterior(
        [1, 1e-17, np.nan], np.diag([1, 1e-17, 0])[:, :2], [0, 0, np.inf], np.eye(2)
    )
    assert (result.mean.tolist(), result.cov.any()) == ([1, 1], False)
