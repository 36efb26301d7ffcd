"""Modes at which the objective has no gradient."""

import numpy as np
import pytest
import sympy as sp
from agreement import least

from etaproof import (
    Dosing,
    ErrorModel,
    InputError,
    Model,
    compartments,
    estimate,
    information_posterior,
)

a, b, c, t, central = sp.symbols("a b c t central")
ERROR = ErrorModel(additive=0.01)
ONE = {"ID": [1], "DV": [1]}


def test_a_mode_at_a_kink_has_its_one_sided_gradients():
    found = estimate(Model([a], [1], -sp.Abs(a - 0.2), ERROR), ONE)
    assert (found.converged[0], found.at_kink[0]) == (True, True)
    assert found.eta.item() == pytest.approx(0.2, abs=1e-8)
    # The objective is (1 + |η − 0.2|)²/0.01 + η², and a constant.
    assert sorted(found.one_sided_gradients[0].ravel()) == pytest.approx([-199.6, 200.4])
    assert found.cov.item() == pytest.approx(1 / 101)
    again = information_posterior(found.h, found.information, [[1]])
    assert again.mean.item() == pytest.approx(0.2)
    with pytest.raises(InputError, match="at a kink"):
        found.confirm("1")


def test_two_kinks_at_once_on_curved_boundaries():
    prediction = -sp.Abs((a + 1) ** 2 + b - 0.3) - sp.Abs(sp.exp(b) - 1.2 - c / 5) + c / 90
    found = estimate(Model([a, b, c], [1, 1, 1], prediction, ERROR), ONE)

    def on_both(first):
        second = 0.3 - (first + 1) ** 2
        third = 5 * (np.exp(second) - 1.2)
        return np.array([first, second, third])

    def deviance(first):
        return (1 - on_both(first)[2] / 90) ** 2 / 0.01 + (on_both(first)[1:] ** 2).sum()

    assert found.eta[0] == pytest.approx(on_both(*least(deviance, [1])), abs=1e-6)
    assert len(found.one_sided_gradients[0]) == 3


def test_a_boundary_that_bends_nothing_is_no_kink():
    found = estimate(Model([a], [1], sp.Piecewise((a, a > 0.1), (2 * a - 0.1, True)), ERROR), ONE)
    assert found.eta.item() == pytest.approx(100 / 101)
    assert not found.at_kink[0]


def test_a_mode_at_a_jump_is_on_its_lower_side():
    """The first sample is nearly 0, so the bolus must not enter before it."""
    dosing = {central: Dosing(lag=sp.exp(a))}
    model = Model([a], [0.5], central / 10, ERROR, odes=compartments(cl=1, v=10), dosing=dosing)
    data = {"ID": [1] * 3, "TIME": [0, 2, 5], "AMT": [100, 0, 0], "DV": [0, 0.01, 6.9]}
    found = estimate(model, data)
    assert 0 < found.eta.item() - np.log(2) < 1e-8
    assert found.at_kink[0]
    assert found.deviance[0] < 40


def test_a_mode_at_the_edge_where_a_lag_would_be_negative():
    dosing = {central: Dosing(lag=0.1 + a)}
    model = Model([a], [0.5], central / 10, ERROR, odes=compartments(cl=1, v=10), dosing=dosing)
    found = estimate(model, {"ID": [1] * 2, "TIME": [0, 5], "AMT": [100, 0], "DV": [0, 5]})
    assert (found.eta.item(), found.at_kink[0]) == (pytest.approx(-0.1, abs=1e-8), True)


@pytest.mark.parametrize("is_integrated", [False, True])
def test_every_subject_of_a_lag_time_study_gets_its_lowest_point(is_integrated):
    times = np.array([0.5, 1, 1.5, 2, 4, 8, 24])
    omega2 = [0.1, 0.3, 0.3]
    random = np.random.default_rng(1)

    def curve(cl, lag, ka):
        cl, ka, since = 3 * np.exp(cl), 1.2 * np.exp(ka), np.maximum(times - 0.8 * np.exp(lag), 0)
        return 100 * ka / (30 * ka - cl) * (np.exp(-cl / 30 * since) - np.exp(-ka * since))

    count = 40 if is_integrated else 300
    etas = random.normal(size=(count, 3)) * np.sqrt(omega2)
    dv = np.array([curve(*eta) for eta in etas]) + 0.2 * random.normal(size=(count, 7))
    odes = compartments(cl=3 * sp.exp(a), v=30, ka=1.2 * sp.exp(c))
    odes[central] *= 1 + central * (1e-30 if is_integrated else 0)
    dosing = {"depot": Dosing(lag=0.8 * sp.exp(b))}
    model = Model([a, b, c], omega2, central / 30, ErrorModel(0.04), odes=odes, dosing=dosing)
    data = {"ID": np.repeat(range(count), 8), "TIME": np.tile([0, *times], count)}
    data |= {"AMT": np.tile([100] + [0] * 7, count), "DV": np.insert(dv, 0, 0, 1).ravel()}
    found = estimate(model, data)
    assert found.converged.all()
    assert found.at_kink.any()
    for i in np.flatnonzero(found.at_kink)[:8]:
        assert np.abs(0.8 * np.exp(found.eta[i, 1]) - times).min() < 1e-6
        lag = found.eta[i, 1]
        others = least(lambda cl, ka: ((dv[i] - curve(cl, lag, ka)) ** 2).sum() / 0.04, omega2[::2])  # noqa: B023
        assert found.eta[i, ::2] == pytest.approx(others, abs=1e-6)
        slopes = found.one_sided_gradients[i][:, 1]
        assert slopes.min() < 0 < slopes.max()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_start_on_a_kink_is_no_mode_if_its_other_side_falls(sign):
    found = estimate(Model([a], [1], sp.Max(0, sign * a), ERROR), ONE, starts=1)
    assert found.eta.item() == pytest.approx(sign * 100 / 101)
    assert not estimate(Model([a], [1], sp.Max(0, sign * a), ERROR), ONE).other_modes


def test_a_better_mode_just_across_a_kink_is_found():
    """Up to η = 0.2 the data say nothing, and the basin beyond is narrow."""
    tent = sp.Max(0, 1 - 100 * sp.Abs(a - 0.21, evaluate=False), evaluate=False)
    found = estimate(Model([a], [1], 2 * tent, ErrorModel(additive=1)), ONE)
    assert found.eta.item() == pytest.approx(0.205 / (1 + 200.0**-2))
    assert 0 in [round(mode.eta.item(), 8) for mode in found.other_modes[0]]


def test_a_kink_with_one_very_steep_side_is_settled():
    odes = compartments(cl=3 * sp.exp(a), v=30, ka=1.2 * sp.exp(c))
    dosing = {"depot": Dosing(lag=0.8 * sp.exp(b))}
    model = Model([a, b, c], [0.1, 0.3, 0.3], central / 30, ERROR, odes=odes, dosing=dosing)
    data = {"ID": [1] * 6, "TIME": [0, 0.5, 1, 2, 6, 12], "AMT": [100] + [0] * 5}
    found = estimate(model, data | {"DV": [0, 0.05, -0.09, -0.18, 2.22, 1.08]})
    assert found.eta[0, 1] == pytest.approx(np.log(2 / 0.8), abs=1e-8)


def test_a_mode_where_a_state_crosses_a_threshold_at_a_sample():
    depot, effect = sp.symbols("depot effect")
    k, loss = 0.3 * sp.exp(a), sp.exp(b) * sp.Piecewise((2, central > 20), (1, True))
    odes = {depot: -depot, central: depot - k * central, effect: 10 - loss * effect}
    error, initial = ErrorModel(1e-4, 0.0025), {effect: 10 / sp.exp(b)}
    model = Model([a, b], [0.09, 0.09], effect, error, odes=odes, initial=initial)
    data = {"ID": [1] * 7, "TIME": [0, 1, 3, 5, 7, 9, 14], "AMT": [100] + [0] * 6}
    found = estimate(model, data | {"DV": [0, 10.746, 7.532, 7.554, 7.777, 7.02, 15.611]}, starts=3)
    rate = 0.3 * np.exp(found.eta[0, 0])
    assert 100 / (1 - rate) * (np.exp(-9 * rate) - np.exp(-9)) == pytest.approx(20, abs=1e-4)
