import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

from etaproof import ErrorModel, InputError, Model, compartments, estimate

eta, other, central, t = sp.symbols("eta other central t")


def by_quadrature(curve, y, sigma2, function):
    def density(e):
        return np.exp(-(e**2) / 2 - (y - curve(e)) ** 2 / (2 * sigma2))

    options = {"points": [-1.1, 0, 0.9], "limit": 200}
    return (
        quad(lambda e: function(e) * density(e), -9, 9, **options)[0]
        / quad(density, -9, 9, **options)[0]
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("prediction", "y", "sigma2"),
    [((eta + 0.1) ** 2, 1, 0.01), (sp.exp(2 * eta), 0.1, 0.04)],
    ids=["two modes", "skewed"],
)
def test_the_moments_are_right_within_their_stated_error(prediction, y, sigma2, seed):
    found = estimate(
        Model([eta], [1], prediction, ErrorModel(additive=sigma2)), {"ID": [1], "DV": [y]}
    )
    sampled, curve = found.conditional(draws=4000, seed=seed), sp.lambdify(eta, prediction)
    mean = by_quadrature(curve, y, sigma2, lambda e: e)
    variance = by_quadrature(curve, y, sigma2, lambda e: (e - mean) ** 2)
    assert abs(sampled.mean.item() - mean) < 5 * sampled.mean_error.item() < 0.05
    assert abs(sampled.cov.item() - variance) < 5 * sampled.cov_error.item() < 0.05
    below = by_quadrature(curve, y, sigma2, lambda e: e < 0)
    assert (sampled.draws < 0).mean() == pytest.approx(below, abs=0.03)
    assert sampled.total_variation.item() > 0.1


def test_a_gaussian_posterior_shows_no_gap_and_draws_vary_as_the_etas_do():
    y = np.random.default_rng(0).normal(0, np.sqrt(2), 600)
    model = Model([eta, other], [1, 0], eta + other, ErrorModel(additive=1))
    found = estimate(model, {"ID": range(601), "DV": [*y, np.nan]})
    sampled = found.conditional(draws=1)
    assert sampled.total_variation.max() < 0.005
    np.testing.assert_allclose(sampled.mean, found.eta, atol=0.005)
    np.testing.assert_allclose(sampled.cov, found.cov, atol=0.005)
    assert sampled.mean[:, 0].var() == pytest.approx(0.5, abs=0.1)
    assert sampled.draws[:, 0, 0].var() == pytest.approx(1, abs=0.15)
    assert np.array_equal(sampled.draws, found.conditional(draws=1).draws)


def test_predictions_give_the_worked_bolus_example():
    """z = 0.4 with variance 0.36 is observed directly; the curve is asked for at other times."""
    prediction = sp.Piecewise((eta, sp.Eq(t, 1)), (central / 50, True))
    odes = compartments(cl=5 * sp.exp(eta), v=50)
    model = Model([eta], [0.09], prediction, ErrorModel(additive=0.36), odes=odes)
    data = {"ID": [1, 1, 2], "TIME": [0, 1, 0], "AMT": [100, 0, 100], "DV": [0, 0.4, 0]}
    curves = estimate(model, data).predictions([-1, 10, 30], samples=65536)
    assert (curves.id, curves.time.tolist()) == (["1", "1", "2", "2"], [10, 30, 10, 30])
    np.testing.assert_allclose(curves.population[0], 0.735759, atol=1e-6)
    np.testing.assert_allclose(curves.plug_in[[0, 2]], [0.676962, 0.735759], atol=1e-6)
    np.testing.assert_allclose(curves.averaged[:2], [0.679497, 0.096900], atol=2e-4)
    band = 2 * np.exp(-np.exp(0.08 + np.array([1, -1]) * 1.644854 * np.sqrt(0.072)))
    np.testing.assert_allclose([curves.low[0], curves.high[0]], band, atol=3e-3)


@pytest.mark.parametrize("options", [{"draws": -1}, {"samples": 3}, {"seed": -1}])
def test_bad_options_are_refused(options):
    found = estimate(Model([eta], [1], eta, ErrorModel(additive=1)), {"ID": [1], "DV": [1]})
    with pytest.raises(InputError, match=next(iter(options))):
        found.conditional(**options)
