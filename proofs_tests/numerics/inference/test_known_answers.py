"""Small inputs on which real EBE software has gone wrong, and other tools' real output."""

import math

import numpy as np
import pandas as pd
import pytest
import sympy as sp
import workloads
from hypothesis import given, settings
from scipy.optimize import least_squares

import etaproof
from etaproof import Dosing, ErrorModel, Model, Occasions, compartments, estimate, strategies

eta, other, kappa, central = sp.symbols("eta other kappa central")


def one(prediction, omega2, error, dv, **columns):
    return estimate(Model([eta], [omega2], prediction, error), {"ID": [1], "DV": [dv], **columns})


@pytest.mark.parametrize(("interaction", "mode"), [(True, 0.3899), (False, 0.5245)])
def test_the_residual_variance_follows_eta_only_with_interaction(interaction, mode):
    error = ErrorModel(proportional=0.09, interaction=interaction)
    assert round(one(sp.exp(eta), 0.09, error, 2).eta.item(), 4) == mode


@pytest.mark.parametrize("side", [1, -1])
def test_a_censored_value(side):
    found = one(eta, 1, ErrorModel(additive=1), -side, CENS=[side])
    assert round(found.eta.item(), 4) == -0.8775 * side


def test_the_better_of_two_modes_is_found_and_the_other_listed():
    found = one((eta + 0.1) ** 2, 1, ErrorModel(additive=0.01), 1)
    assert round(found.eta.item(), 4) == 0.8977
    assert [round(mode.eta.item(), 4) for mode in found.other_modes[0]] == [-1.0972]


def test_a_start_on_a_saddle_moves_off_it():
    model = Model([eta], [1], eta**2, ErrorModel(additive=0.01))
    found = estimate(model, {"ID": [1], "DV": [1]}, starts=1)
    assert abs(found.eta.item()) == pytest.approx(math.sqrt(1 - 0.01 / 2), abs=1e-9)


BOLUS = {"ID": [1, 1], "TIME": [0, 10], "AMT": [100, 0], "DV": [0, 0.4]}


def bolus(**options):
    odes = compartments(cl=5 * sp.exp(eta), v=50)
    return Model([eta], [0.09], central / 50, ErrorModel(proportional=0.04), odes=odes, **options)


def test_the_search_starts_under_proportional_error():
    assert round(estimate(bolus(), BOLUS).eta.item(), 6) == 0.415513


def test_a_large_typical_value_does_not_stop_the_search_early():
    near, far = (one(k + sp.exp(eta), 0.09, ErrorModel(additive=0.01), k + 2) for k in (0, 1000))
    assert far.eta.item() == pytest.approx(near.eta.item(), abs=1e-11)


@pytest.mark.parametrize(
    ("dosing", "curve"),
    [
        (Dosing(lag=sp.exp(eta)), 2 * sp.exp(-(10 - sp.exp(eta)) / 10)),
        (Dosing(bioavailability=sp.exp(eta)), 2 * sp.exp(eta - 1)),
    ],
)
def test_an_eta_on_lag_or_bioavailability_alone_moves(dosing, curve):
    error, odes = ErrorModel(additive=0.01), compartments(cl=5, v=50)
    found = estimate(
        Model([eta], [0.09], central / 50, error, odes=odes, dosing={central: dosing}), BOLUS
    )
    assert found.eta.item() == pytest.approx(one(curve, 0.09, error, 0.4).eta.item(), abs=1e-12)
    assert abs(found.eta.item()) > 0.1


def test_without_any_variance_the_etas_are_zero_and_the_objective_is_that_of_the_data():
    found = one(3 + eta, 0, ErrorModel(additive=4), 5)
    assert (found.converged[0], found.eta.item(), found.cov.item()) == (True, 0, 0)
    assert found.objective.item() == pytest.approx(math.log(4) + 1)
    assert found.conditional(draws=2).objective.item() == pytest.approx(math.log(4) + 1)
    assert found.predictions().high.item() == pytest.approx(3)
    assert float(found.confirm(1).deviance) == pytest.approx(math.log(4) + 1)


def test_the_objectives_constant():
    found = one(eta, 1, ErrorModel(additive=1), 2)
    assert found.minus_two_log_likelihood.item() == pytest.approx(math.log(4 * math.pi) + 2)
    assert found.objective.item() == pytest.approx(math.log(2) + 2)


def test_the_three_covariances_are_those_of_their_definitions():
    found = one(sp.exp(eta), 0.09, ErrorModel(proportional=0.09), 2)
    ratio = 2 / math.exp(found.eta.item())  # y/f; the objective is 2η + (y/f − 1)²/σ² + η²/ω²
    informations = {
        "gauss-newton": 1 / 0.09,
        "expected": 1 / 0.09 + 2,
        "hessian": ratio * (2 * ratio - 1) / 0.09,
    }
    for name, information in informations.items():
        assert found.covariance(name).item() == pytest.approx(
            1 / (information + 1 / 0.09), rel=1e-13
        )


@settings(max_examples=30)
@given(strategies.arguments("linear"))
def test_a_linear_model_gives_the_gaussian_result(arguments):
    y, Z, sigma2, omega = arguments.values()
    etas, columns = sp.symbols(f"e:{len(omega)}"), sp.symbols(f"Z:{len(omega)}")
    model = Model(
        etas, omega, sp.Add(*map(sp.Mul, etas, columns, strict=True)), ErrorModel(additive=sigma2)
    )
    found = estimate(
        model,
        {"ID": [1] * len(y), "DV": y, **dict(zip(map(str, columns), Z.T, strict=True))},
        starts=1,
    )
    expected, sd = etaproof.linear_posterior(**arguments), np.sqrt(np.diag(omega))
    np.testing.assert_allclose(found.reached[0] / sd, expected.mean / sd, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(
        found.informations["hessian"][0], Z.T @ Z / sigma2, rtol=1e-9, atol=1e-9 / sigma2
    )


def test_support_gives_the_data_only_estimate_where_there_is_one():
    t = sp.Symbol("t")
    model = Model([eta, other], [0.09, 4], eta + other * t, ErrorModel(additive=0.36))
    found = estimate(
        model, {"ID": [1, 1, 2, 3], "TIME": [0, 1, 0, 0], "DV": [0.4, 1.4, 0.4, np.nan]}
    )
    np.testing.assert_allclose(found.z[0], [0.4, 1.0])
    np.testing.assert_allclose(found.R[0], [[0.36, -0.36], [-0.36, 0.72]])
    assert np.isnan(found.z[1:]).all()
    np.testing.assert_allclose(found.retained[1:], [[0.2, 0], [0, 0]], atol=1e-15)
    again = etaproof.information_posterior(found.h, found.information, model.omega)
    np.testing.assert_allclose(again.mean, found.eta, atol=1e-14)
    np.testing.assert_allclose(again.cov, found.cov, atol=1e-14)


@pytest.mark.parametrize("omega2", [0, 1e-12])
def test_an_eta_of_zero_variance_is_zero_and_changes_nothing_else(omega2):
    odes = compartments(cl=5 * sp.exp(eta + other), v=50)
    model = Model(
        [other, eta], [omega2, 0.09], central / 50, ErrorModel(proportional=0.04), odes=odes
    )
    found, without = estimate(model, BOLUS), estimate(bolus(), BOLUS)
    np.testing.assert_allclose(found.eta[0], [0, without.eta.item()], atol=1e-10)
    assert found.objective.item() == pytest.approx(without.objective.item(), abs=1e-9)


def test_each_occasion_has_its_own_effect_and_variance():
    model = Model(
        [eta],
        [1],
        eta + kappa,
        ErrorModel(additive=0.5),
        occasions=Occasions("OCC", [kappa], [0.25]),
    )
    found = estimate(model, {"ID": [1, 1, 1], "DV": [1, 2, -1], "OCC": [3, 3, 8]})
    Z, omega = np.array([[1, 1, 0], [1, 1, 0], [1, 0, 1]]), np.diag([1, 0.25, 0.25])
    assert found.names == ["eta", "kappa[3]", "kappa[8]"]
    np.testing.assert_allclose(
        found.eta[0], etaproof.linear_posterior([1, 2, -1], Z, 0.5, omega).mean
    )
    V, y = Z @ omega @ Z.T + 0.5 * np.eye(3), np.array([1, 2, -1])
    assert found.objective.item() == pytest.approx(
        np.linalg.slogdet(V)[1] + y @ np.linalg.solve(V, y)
    )


def test_twelve_etas_and_unsorted_ids_keep_their_order():
    etas, k = sp.symbols("ETA1:13"), sp.Symbol("K")
    prediction = sp.Piecewise(*((e, sp.Eq(k, i)) for i, e in enumerate(etas, 1)))
    data = {"ID": np.repeat([10, 2], 12), "K": [*range(1, 13)] * 2, "DV": np.arange(24.0)}
    found = estimate(Model(etas, [1] * 12, prediction, ErrorModel(additive=1)), data)
    assert found.ids == ["10", "2"]
    np.testing.assert_allclose(found.eta.ravel(), np.arange(24) / 2, atol=1e-12)


def test_a_subjects_estimate_does_not_depend_on_the_others_and_the_data_are_untouched():
    study = workloads.ORAL
    data = study.data().iloc[: 7 * 4000]
    data = data[(data["ID"] % 50 > 0) | (data["TIME"] < 1.5)]
    long = pd.concat([data[data["ID"] == 1].assign(ID=0, EVID=lambda d: 4 * d["EVID"])] * 9)
    everyone, before = pd.concat([long, data]), data.copy()
    together = estimate(study.model(), everyone, starts=1)
    for i in (0, 50, 3999):
        alone = estimate(study.model(), everyone[everyone["ID"] == i], starts=1)
        np.testing.assert_allclose(together.eta[i], alone.eta[0], atol=1e-9)
    pd.testing.assert_frame_equal(data, before)


def test_the_default_search_finds_every_flip_flop_mode_that_200_starts_do():
    model, data = workloads.FLIP_FLOP.model(), workloads.FLIP_FLOP.data(seed=11)
    single, default, many = (estimate(model, data, starts=k).deviance for k in (1, None, 200))
    assert (single > many + 1e-6).any()
    assert (default <= many + 1e-9).all()


def test_michaelis_menten_modes_are_those_of_its_closed_form():
    study = workloads.SATURABLE
    data = study.data().iloc[: 7 * 20]
    found = estimate(study.model(), data)
    for mode, (_, rows) in zip(found.eta, data[data["EVID"] == 0].groupby("ID"), strict=True):

        def residuals(etas, rows=rows):
            misfit = study.curve(etas[None], rows["TIME"].to_numpy())[0] - rows["DV"].to_numpy()
            return np.concatenate([misfit / study.sd, etas / np.sqrt(study.omega2)])

        fit = least_squares(residuals, mode + 0.01, "3-point", xtol=1e-15, ftol=None, gtol=None)
        np.testing.assert_allclose(mode, fit.x, atol=1e-7)


def test_a_saturable_steady_state_is_that_of_very_many_doses():
    odes = {central: -20 * sp.exp(eta) * central / (90 * sp.exp(other) + central)}
    model = Model([eta, other], [0.09, 0.04], central / 30, ErrorModel(0.09), odes=odes)
    data = {"ID": [1] * 3, "AMT": [170, 0, 0], "II": [12, 0, 0], "DV": [0, 9.0, 6.1]}
    steady = estimate(model, {**data, "TIME": [0, 2, 11], "SS": [1, 0, 0]})
    many = estimate(model, {**data, "TIME": [0, 1442, 1451], "ADDL": [120, 0, 0]}, starts=1)
    assert steady.converged[0]
    np.testing.assert_allclose(steady.eta, many.eta, atol=1e-6)


def test_nlmixr2s_theophylline_fit_is_reproduced(shared):
    folder, etas = shared / "runs" / "nlmixr2_theophylline", sp.symbols("a b c")
    *theta, sd = pd.read_csv(folder / "theta.csv")["value"]
    ka, cl, v = (sp.exp(value + e) for value, e in zip(theta, etas, strict=True))
    omega, odes = pd.read_csv(folder / "omega.csv", index_col=0), compartments(ka=ka, cl=cl, v=v)
    found = estimate(
        Model(etas, omega, central / v, ErrorModel(sd**2), odes=odes), folder / "data.csv"
    )
    theirs = pd.read_csv(folder / "etaObf.csv", index_col=0).to_numpy()
    np.testing.assert_allclose(found.eta, theirs[:, :3], rtol=0, atol=1e-6)
    np.testing.assert_allclose(found.objective, theirs[:, 3], rtol=0, atol=1e-5)
    covariances = pd.read_csv(folder / "phiC.csv", index_col=[0, 1]).to_numpy().reshape(-1, 3, 3)
    np.testing.assert_allclose(found.cov, covariances, rtol=0, atol=1e-6)
