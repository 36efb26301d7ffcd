import subprocess
import sys
import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import given, strategies as st

from etaproof import InputError, posterior, scalar_posterior, strategies
from etaproof.numerics.gaussian import elimination

SMALL_MULTIPLE = 8


def pair(result):
    return result.mean, result.cov


def subjects(count, d, seed=0):
    random = np.random.default_rng(seed)
    roots = random.normal(size=(count + 1, d, d + 2))
    covariances = roots @ roots.mT
    return random.normal(size=(count, d)), covariances[1:], covariances[0]


@given(strategies.arguments("posterior") | strategies.arguments("posterior", extreme=True))
def test_the_error_is_a_small_multiple_of_what_one_ulp_in_the_inputs_does(arguments):
    given = list(arguments.values())
    error = oracle.scaled_error(pair(posterior(*given)), oracle.posterior(*given))
    assert error <= SMALL_MULTIPLE * oracle.one_ulp_effect(oracle.posterior, given)


@given(st.data(), st.sampled_from([2, 3, 6]), st.integers(-40, 40), st.integers(-200, 200))
def test_extreme_scales_alone_cost_no_digits(data, d, ratio, size):
    omega, R = (data.draw(strategies.covariances(d, least_eigenvalue=0.2)) for _ in range(2))
    exponents = st.lists(st.integers(-8, 8), min_size=d, max_size=d)
    own, noise = (10.0 ** np.array(data.draw(exponents)) for _ in range(2))
    omega = omega * np.outer(own, own) * 10.0**size
    R = R * np.outer(noise, noise) * 10.0 ** (size + ratio)
    z = np.sqrt(np.diag(omega + R)) * np.cos(np.arange(d))
    assert oracle.scaled_error(pair(posterior(z, R, omega)), oracle.posterior(z, R, omega)) < 1e-13


@given(strategies.arguments("posterior"), st.integers(-100, 100))
def test_it_follows_a_change_of_units_exactly(arguments, power):
    z, R, omega = arguments.values()
    units = 2.0 ** (power * np.arange(len(z)) // 4)
    square, base = np.outer(units, units), posterior(z, R, omega)
    changed = posterior(z * units, R * square, omega * square)
    assert np.array_equal(changed.mean, base.mean * units)
    assert np.array_equal(changed.cov, base.cov * square)


@given(strategies.arguments("posterior"))
def test_the_covariance_is_symmetric_definite_and_no_larger_than_either(arguments):
    _, R, omega = arguments.values()
    cov = posterior(**arguments).cov
    assert np.array_equal(cov, cov.T)
    assert np.linalg.cholesky(cov).diagonal().all()
    assert (np.diag(cov) <= np.minimum(np.diag(R), np.diag(omega))).all()


@given(strategies.arguments("posterior"))
def test_the_diagonal_case_is_the_scalar_one(arguments):
    z, s2, omega2 = arguments["z"], np.diag(arguments["R"]), np.diag(arguments["omega"])
    got, expected = posterior(z, np.diag(s2), np.diag(omega2)), scalar_posterior(z, s2, omega2)
    np.testing.assert_allclose(got.mean, expected.mean, rtol=1e-14)
    np.testing.assert_allclose(got.cov, np.diag(expected.variance), rtol=1e-14)


def test_updating_twice_is_updating_once():
    (first, second), (R1, R2), omega = subjects(2, 3)
    step = posterior(first, R1, omega)
    twice, pooled = posterior(second - step.mean, R2, step.cov), posterior(second - first, R2, R1)
    once = posterior(first + pooled.mean, pooled.cov, omega)
    assert oracle.scaled_error((step.mean + twice.mean, twice.cov), pair(once)) < 1e-13


def test_exact_data_and_no_data_give_the_limits():
    (z,), _, omega = subjects(1, 3)
    exact, none = posterior(z, 0 * omega, omega), posterior(z, np.diag([np.inf] * 3), omega)
    assert (exact.mean.tolist(), exact.cov.any()) == (z.tolist(), False)
    assert (none.mean.any(), none.cov.tolist()) == (False, omega.tolist())


@pytest.mark.parametrize("where", [0, 1, 2])
def test_one_infinite_variance_is_the_limit_of_a_large_one(where):
    (z,), (R,), omega = subjects(1, 3)
    R[where, where] = 1e40
    expected = oracle.posterior(z, R, omega)
    R[where, where] = np.inf
    assert oracle.scaled_error(pair(posterior(z, R, omega)), expected) < 1e-14


def test_a_singular_omega_is_handled_even_where_r_is_lost_in_the_sum():
    z, R, omega = np.array([1.0, 3.0]), 1e-20 * np.eye(2), np.ones((2, 2))
    assert oracle.scaled_error(pair(posterior(z, R, omega)), oracle.posterior(z, R, omega)) < 1e-14


def test_subjects_broadcast():
    z, R, omega = subjects(6, 2)
    grid = posterior(z.reshape(3, 2, 2), R[:2], omega)
    assert grid.cov.shape == (3, 2, 2, 2)
    assert np.array_equal(grid.mean[2, 1], posterior(z[5], R[1], omega).mean)
    assert posterior(z[:0], R[:0], omega).cov.shape == (0, 2, 2)


def test_asymmetry_at_rounding_level_is_accepted():
    z, R, omega = subjects(50, 4)
    rough = posterior(z, np.linalg.inv(np.linalg.inv(R)), np.linalg.inv(np.linalg.inv(omega)))
    np.testing.assert_allclose(rough.mean, posterior(z, R, omega).mean, atol=1e-11)


@pytest.mark.parametrize("count", [5, 300_000], ids=["numpy", "compiled"])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([[1, 0.5], [0.4, 1]], "is not symmetric"),
        ([[1, 1.01], [1.01, 1]], "is not positive semidefinite"),
        ([[0, 1e-9], [1e-9, 1]], "is not positive semidefinite"),
        ([[1, 0], [0, -1e-30]], "is not positive semidefinite"),
        ([[1, np.nan], [0, 1]], "holds NaN"),
        ([[np.inf, np.inf], [np.inf, np.inf]], "holds infinity off its diagonal"),
        ([[1.7e308, 0], [0, 1]], "holds a number above"),
    ],
)
def test_a_bad_r_is_refused_by_its_subject(count, bad, message):
    z, R, omega = subjects(count, 2)
    R[count - 2] = bad
    with pytest.raises(InputError, match=f"R for subject {count - 2} {message}"):
        posterior(z, R, omega)


@pytest.mark.parametrize(
    ("z", "R", "omega", "message"),
    [
        ([[0, 0], [0, np.inf]], np.eye(2), np.eye(2), "z for subject 1 holds"),
        ([0, 0, 0], np.eye(3), 1.9 * np.eye(3) - 0.9, "omega is not positive semidefinite"),
        ([0, 0, 0], 1.9 * np.eye(3) - 0.9, 9 * np.eye(3), "R is not positive semidefinite"),
        ([0, 0], np.eye(2), [[1, 0], [0.5, 1]], "omega is not symmetric"),
        ([0, 0], np.eye(2), [1, 1], "omega must be one square matrix"),
        ([0, 0, 0], np.eye(2), np.eye(2), "z must have shape"),
        ([0, 0], [[1, 0], [0]], np.eye(2), "R must be a rectangular array"),
        ([0, 0], [np.eye(2), np.ones((2, 2))], np.ones((2, 2)), "subject 1 and omega are singular"),
        ([0, 0], np.diag([1, 0]), np.diag([1, 0]), "no limit exists"),
    ],
)
def test_other_bad_input_is_refused_by_name(z, R, omega, message):
    with pytest.raises(InputError, match=message):
        posterior(z, R, omega)


@pytest.mark.parametrize("d", [1, 2, 5, 12])
def test_the_compiled_loop_and_numpy_give_the_same_bits(d):
    z, R, omega = subjects(700, d)
    R[3], R[5, 0, 0] = 0, np.inf
    outcomes = []
    for run in (elimination.eliminate_all, elimination.compiled_eliminate_all()):
        outputs = np.empty_like(z), np.empty_like(R), *np.ones((2, len(z)), bool)
        with np.errstate(all="ignore"):
            run(z, R, omega, *outputs, 264)
        outcomes.append(outputs)
    assert all(map(np.array_equal, *outcomes, strict=True))


def test_a_large_call_is_right_leaves_its_input_and_needs_little_memory():
    z, R, omega = subjects(400_000, 3)
    z.flags.writeable = R.flags.writeable = False
    posterior(z, R, omega)
    tracemalloc.start()
    result = posterior(z, R, omega)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * (result.mean.nbytes + result.cov.nbytes)
    for i in (0, 55_555, 399_999):
        got = result.mean[i], result.cov[i]
        assert oracle.scaled_error(got, oracle.posterior(z[i], R[i], omega)) < 1e-13


def test_a_small_call_loads_neither_a_compiler_nor_sympy():
    code = (
        "import etaproof, sys; assert 'numpy' not in sys.modules; "
        "etaproof.posterior([[1, 2]] * 1000, [[1, 0], [0, 1]], [[1, 0], [0, 1]]); "
        "print('numba' in sys.modules, 'sympy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False False\n"


@pytest.mark.parametrize("bent", ["omega", "R"])
def test_a_negative_eigenvalue_from_rounding_is_removed(bent):
    nearly, small = np.array([[1, 1 + 9e-10], [1 + 9e-10, 1]]), 1e-9 * np.eye(2)
    result = (
        posterior([1, 2], small, nearly) if bent == "omega" else posterior([1, 2], nearly, small)
    )
    expected = [1.5, 1.5] if bent == "omega" else [-0.5, 0.5]
    np.testing.assert_allclose(result.mean, expected, atol=1e-5)


def test_a_mean_that_overflows_is_refused():
    with pytest.raises(InputError, match="too many SDs"):
        posterior([1e200], [[1e-300]], [[1e-300]])


def test_a_loop_is_compiled_where_numba_can_cache_nothing():
    # numba has no place for the cache of a function without a file, as in a read-only install.
    code = "from etaproof.numerics.jit import compiled\ndef double(x): x *= 2\n"
    code += "import numpy; x = numpy.ones(2)\n"
    code += "compiled(double, (), lambda t: t.void(t.float64[:]))(x); assert x.sum() == 4"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=100)
