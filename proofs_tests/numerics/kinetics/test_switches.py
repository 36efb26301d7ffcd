"""Switches, narrow inputs, stiffness and steady states, against solutions written out by hand."""

import numpy as np
import pytest
import sympy as sp
from agreement import assert_agree
from scipy import integrate, optimize, special

from etaproof import Dosing, ErrorModel, InputError, Model, compartments, estimate
from etaproof.numerics.inference.evaluate_at import at_observations, at_points, predicted
from etaproof.numerics.inference.objective import Objective
from etaproof.readers.code.expressions import parsed
from etaproof.readers.load_problem import load_problem

a, b, t, x, y, z = sp.symbols("a b t x y z")
K = sp.exp(a) / 10


def when(condition, value=1, otherwise=0):
    return sp.Piecewise((value, condition), (otherwise, True))


def model_of(odes, prediction=x, **options):
    return Model([a, b], [0.1, 0.1], prediction, ErrorModel(additive=1), odes=odes, **options)


def samples(times, dose=0, **first):
    columns = {"AMT": dose, "EVID": 1, **first}
    data = {name: [value] + [0] * len(times) for name, value in columns.items()}
    return {"ID": [1] * (len(times) + 1), "TIME": [0, *times], "DV": [0] + [1] * len(times), **data}


def curve(model, data, eta=(0, 0)):
    task = load_problem(model, data)
    found = at_observations(
        Objective(task.model), task.records, np.array([eta], float), [predicted]
    )
    return found[0, task.records.observed]


def assert_like_formula(model, formula, data, tolerance):
    """The objective, its gradient and its Hessian are those of the explicit solution."""
    results = []
    for own in (model, model_of({}, formula)):
        task = load_problem(own, data)
        point = at_points(Objective(task.model), task.records, np.array([[0.13, -0.21]]))
        results.append(
            np.array([*point.deviance, *point.slope.flat, *point.informations["hessian"].flat])
        )
    np.testing.assert_allclose(*results, rtol=0, atol=tolerance * np.abs(results[1]).max())


BEGIN = 12 * sp.exp(b)
WINDOWS = {
    "and": when((t > BEGIN) & (t < BEGIN + 0.01)),
    "abs": when(sp.Abs(t - BEGIN - 0.005, evaluate=False) <= 0.005),
    "square": when((t - BEGIN - 0.005) ** 2 < 0.005**2),
    "floor": when(sp.Eq(sp.floor((t - BEGIN) * 100), 0)),
    "log": when((sp.log(t + 1) > sp.log(BEGIN + 1)) & (sp.exp(-t) > sp.exp(-BEGIN - 0.01))),
}


# The floor's 1,500 switches would each be a start for the integrator.
@pytest.mark.parametrize(
    ("form", "is_linear"),
    [(form, True) for form in WINDOWS] + [(form, False) for form in WINDOWS if form != "floor"],
)
def test_a_short_window_that_an_eta_moves_is_found_however_it_is_written(form, is_linear):
    slope = 1e4 * WINDOWS[form] - K * x * (1 + x * (0 if is_linear else 1e-30))
    solution = 1e4 / K * (sp.exp(K / 100) - 1) * sp.exp(-K * (t - BEGIN))
    assert_like_formula(model_of({x: slope}), solution, samples([15]), 1e-7)


PULSES = {
    "gauss": lambda u, w: sp.exp(-((u / w) ** 2)),
    "lorentz": lambda u, w: 1 / (1 + (u / w) ** 4),
    "two steps": lambda u, w: 2 + sp.tanh(u / w * 9) - sp.tanh(u / w * 9 - 9),
    "logistics": lambda u, w: 1 / (1 + sp.exp(-9 * u / w)) / (1 + sp.exp(9 * u / w - 9)),
    "tent": lambda u, w: sp.Max(0, 1 - sp.Abs(u / w, evaluate=False), evaluate=False),
    "on a baseline": lambda u, w: sp.exp(sp.exp(-((u / w) ** 2))),
}


@pytest.mark.parametrize("shape", PULSES)
@pytest.mark.parametrize(("centre", "width"), [(61.3, 0.5), (3.7, 0.01), (190.0, 0.002)])
def test_no_step_passes_over_a_narrow_input(shape, centre, width):
    pulse = PULSES[shape](t - sp.Rational(str(centre)), sp.Rational(str(width)))
    rate = sp.lambdify(t, pulse)
    edges = np.unique(
        np.clip(centre + width * np.array([-1e9, -999, -30, -1, 0, 1, 30, 999, 1e9]), 0, 200)
    )
    with np.errstate(all="ignore"):
        parts = (
            integrate.quad(
                lambda s: rate(s) * np.exp((s - 200) / 100), *ends, epsabs=1e-15, limit=200
            )[0]
            for ends in zip(edges, edges[1:], strict=False)  # noqa: RUF007
        )
        expected = sum(parts)
    assert curve(model_of({x: pulse - K / 10 * x}), samples([200])) == pytest.approx(
        expected, rel=2e-7
    )


DRIVERS = {
    "a clock": (1, 0, lambda s: s, 61),
    "a falling amount": (-y / 90, 100, lambda s: 100 * np.exp(-s / 90), 40),
    "one that rises and falls": (
        5 * sp.exp(-t) - y / 2,
        0,
        lambda s: 10 * (np.exp(-s / 2) - np.exp(-s)),
        2,
    ),
}


@pytest.mark.parametrize("shape", [*PULSES, "window"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_no_step_passes_over_a_narrow_input_that_a_state_sets_off(shape, driver):
    slope, first, amount, centre = DRIVERS[driver]
    pulse = PULSES.get(shape, lambda u, w: when(u**2 < w**2))(y - centre, sp.Rational(1, 50))
    rate, times = sp.lambdify(y, pulse), np.linspace(0, 200, 4_000_001)
    with np.errstate(all="ignore"):
        expected = np.trapezoid(rate(amount(times)) * np.exp((times - 200) / 100), times)
    model = model_of({y: slope, x: pulse - K / 10 * x}, initial={y: first})
    tolerance = 2e-3 if shape == "window" else 1e-5  # that of the sum
    assert curve(model, samples([200])) == pytest.approx(expected, rel=tolerance)


def test_a_window_that_opens_as_a_clock_state_passes_midnight():
    model = model_of({y: 1, x: when(y - 24 * sp.floor(y / 24) < 0.01, 100)})
    assert curve(model, samples([100])) == pytest.approx(5)


@pytest.mark.parametrize("clock", [t, y])
def test_an_input_that_is_only_rounding_at_first_fills_an_empty_state(clock):
    model = model_of({y: 1, x: (1 + sp.tanh(clock - 40)) * (1 - sp.tanh(clock - 60)) / 4})
    assert curve(model, samples([23, 200])) == pytest.approx([0, 20], abs=2e-6)


def test_an_offset_that_sympy_takes_out_of_an_exponential_is_kept():
    window = 1 / (1 + sp.exp(-20 * (t - 40.0))) / (1 + sp.exp(20 * (t - 40.1)))
    assert curve(model_of({x: window}), samples([90])) == pytest.approx(0.1 / -np.expm1(-2))


@pytest.mark.parametrize("cells", [1, 1e10, 1e20])
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_a_state_in_a_large_unit_hides_nothing_of_one_in_a_small_unit(cells, unit):
    w = sp.Symbol("w")
    odes = {y: -5 * y, x: 5 * y - K * x, z: when(x > unit), w: w / 99 * (1 - w / cells / 9)}
    model = model_of(odes, z + w / cells * 1e-30, initial={w: cells})
    up, down = (
        optimize.brentq(lambda s: 500 / 4.9 * (np.exp(-s / 10) - np.exp(-5 * s)) - 1, *ends)
        for ends in ((0, 1), (1, 99))
    )
    assert curve(model, samples([30, 100], 100 * unit)) == pytest.approx(
        [30 - up, down - up], rel=1e-6
    )


@pytest.mark.parametrize("times", [[150], [10, 150]])
@pytest.mark.parametrize("form", ["plain", "guarded", "with a source", "a loop"])
def test_what_regrows_from_next_to_nothing_keeps_its_digits(times, form):
    """The drug y takes the cells down by a factor of 1e18. In the loop, x + z grows as x alone."""
    net, has_loop = 0.33 - y / 10, form == "a loop"
    growth = {"guarded": net * sp.Max(x, 0), "with a source": net * x + 1e-30}.get(form, net * x)
    odes = {y: -2 * K * y, x: growth}
    if has_loop:
        odes |= {x: 3 * z - (3 - net) * x, z: 3 * x - (3 - net) * z}
    model = model_of(odes, sp.log(x), initial={x: 1e6} | ({z: 1e6} if has_loop else {}))
    times = np.array(times)
    expected = np.log(1e6) + 0.33 * times - 50 * (1 - np.exp(-times / 5))
    assert curve(model, samples(times, 100)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize(("order", "rate"), [(20, 50), (0.5, 3), (60, 400), (-0.7, 1)])
def test_a_transit_input_into_empty_compartments_at_any_scale(scale, order, rate):
    since = f"{rate} * (t - {2 * (order > 0)})"
    density = parsed(f"{rate} * exp({order} * log({since}) - {since} - loggamma({order} + 1))")
    model = model_of({x: scale * (when(t > 2, density) if order > 0 else density) - K * x})
    time = 24 - 2 * (order > 0)
    expected = (rate / (rate - 0.1)) ** (order + 1) * np.exp(-time / 10)
    expected *= special.gammainc(order + 1, (rate - 0.1) * time)
    assert curve(model, samples([24])) / scale == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("begin", [0, 7])
def test_a_transit_input_in_logarithms_has_derivatives_at_its_start(begin):
    rate = 4 * sp.exp(b)
    since = rate * (t - begin)
    density = rate * sp.exp(3 * sp.log(since, evaluate=False) - since, evaluate=False) / 6
    solution = 1 - sp.exp(-since) * (1 + since + since**2 / 2 + since**3 / 6)
    data = samples([begin + 1]) | {"TIME": [begin, begin + 1]}
    assert_like_formula(model_of({x: density}), solution, data, 1e-6)


def test_a_concentration_keeps_its_digits_far_down_where_the_error_is_relative():
    """Michaelis-Menten elimination solves x + log x = 20 + log 20 − t."""
    error = ErrorModel(0.04, log_scale=True)
    model = Model([a, b], [0.1, 0.1], x, error, odes={x: -10 * K * x / (1 + x)})
    assert curve(model, samples([70], 20)) / (20 * np.exp(-50)) == pytest.approx(1, rel=1e-5)


def test_a_switch_of_a_state_is_found_with_the_derivatives_of_its_time():
    level = 40 * sp.exp(b)
    crossing = sp.log(100 / level) / (3 * K)
    solution = when(t < crossing, 100 * sp.exp(-3 * K * t), level * sp.exp(-K * (t - crossing)))
    model = model_of({x: -when(x > level, 3, 1) * K * x})
    assert_like_formula(model, solution, samples([1, 9, 20], 100), 1e-7)


@pytest.mark.parametrize("depth", [0.05, 0.003, 0.001])
def test_a_brief_excursion_above_a_threshold_is_timed(depth):
    def level(s):
        return 100 * 5 / 4.9 * (np.exp(-s / 10) - np.exp(-5 * s))

    peak = np.log(50) / 4.9
    threshold = level(peak) - depth
    up, down = (
        optimize.brentq(lambda s: level(s) - threshold, *ends) for ends in ((0, peak), (peak, 9))
    )
    model = model_of({y: -5 * y, x: 5 * y - K * x, z: when(x > threshold)}, z)
    assert curve(model, samples([100], 100)) == pytest.approx(down - up, rel=1e-5)


def test_zero_order_elimination_stops_at_zero():
    solution = when(t < 10 / sp.exp(a), 100 - 10 * sp.exp(a) * t)
    assert_like_formula(
        model_of({x: -when(x > 0, 100 * K)}), solution, samples([3, 15, 30], 100), 1e-7
    )


@pytest.mark.parametrize("guard", [when(x > 0, x**1.5), sp.Max(x, 0) ** 1.5, x**1.5])
def test_a_guard_against_negative_amounts_changes_nothing(guard):
    model = model_of({y: -9 * y, x: 9 * y - 20 * K * x, z: guard / (1 + guard)}, z)

    def effect(s):
        amount = 900 / 7 * (np.exp(-2 * s) - np.exp(-9 * s))
        return 1 - 1 / (1 + amount**1.5)

    expected = integrate.quad(effect, 0, 30, points=[0.01, 1, 5], epsabs=1e-12)[0]
    assert curve(model, samples([30, 300], 100)) == pytest.approx([expected] * 2, rel=1e-7)


def test_a_state_that_slides_along_its_switch_has_no_prediction():
    with pytest.raises(InputError, match="no finite value"):
        estimate(model_of({x: when(x > 5, -2, 1) + 0 * a}), samples([20], 10))


def test_switches_of_time_and_state_agree_with_the_reference():
    slope = -when(t > 2 * sp.exp(b), 3, 1) * K * x - when(x > 60, 5)
    assert_agree(model_of({x: slope}), samples([1, 5], 100), 1e-7, digits=20)


@pytest.mark.parametrize("binding", [1, 1e3, 1e6])
def test_target_mediated_disposition(binding):
    def slopes(_, s):
        net = binding * s[0] * s[1] - s[2]
        return [-s[0] / 10 - net, 1 - s[1] / 5 - net, net - s[2] / 20]

    times = [0.1, 8, 40, 200]
    solved = integrate.solve_ivp(
        slopes, (0, 200), [100, 5, 0], "Radau", times, rtol=1e-10, atol=1e-16
    )
    net = binding * x * y - z
    model = model_of({x: -K * x - net, y: 1 - y / 5 - net, z: net - z / 20}, initial={y: 5})
    assert curve(model, samples(times, 100)) == pytest.approx(solved.y[0], rel=2e-6)


@pytest.mark.parametrize("share", [0.5, 0.99])
def test_a_steady_state_that_takes_thousands_of_doses_is_solved_for(share):
    """Under Michaelis-Menten elimination, dose + Km log(1 + dose/trough) = Vm II."""
    vm, km, dose = 20 * sp.exp(0.13 - a), 90 * sp.exp(b), 240 * share
    trough = dose / (sp.exp((12 * vm - dose) / km) - 1)
    model = model_of({x: -vm * x / (km + x)})
    assert_like_formula(model, trough, samples([12], dose, SS=1, II=12), 1e-5)


def test_an_input_beyond_the_capacity_has_no_steady_state():
    with pytest.raises(InputError, match="no finite value"):
        estimate(model_of({x: -200 * K * x / (90 + x)}), samples([12], 500, SS=1, II=12))


def test_an_equilibrium_keeps_a_total_that_the_system_conserves():
    net = x * y - 2 * z
    model = model_of({x: -K * x - net, y: -net, z: net}, z, initial={y: 7 * sp.exp(b)})
    free = 0.3 / K
    assert_like_formula(
        model, 7 * sp.exp(b) * free / (2 + free), samples([0], SS=1, RATE=0.3), 1e-6
    )


@pytest.mark.parametrize("back", [0.25, 0.3, 7])
def test_a_linear_steady_state_keeps_a_total_too(back):
    odes = {y: -K * y, x: back * z - K * x, z: K * x - back * z}
    model = model_of(odes, x + y, initial={x: 7 * sp.exp(b)})
    data = samples([5], 100, SS=1, II=12)
    solution = 7 * sp.exp(b) * back / (back + K) + 100 * sp.exp(-5 * K) / (1 - sp.exp(-12 * K))
    assert_like_formula(model, solution, data, 1e-11)
    assert_agree(model, data, 1e-9)
    assert estimate(model, data).eta == pytest.approx(estimate(model_of({}, solution), data).eta)


@pytest.mark.parametrize("is_linear", [True, False])
def test_a_conserved_total_may_have_weights_that_rest_on_an_eta(is_linear):
    volume, net = 2 * sp.exp(b), (1 if is_linear else x / (x + 1)) * y - z / 2
    model = model_of({x: -K * x, y: -net, z: net / volume}, z + x / 9, initial={y: 7})
    bound = 2 if is_linear else 0.6 / (0.3 + K)
    solution, data = 7 * bound / (1 + volume * bound) + 0.3 / K / 9, samples([0], SS=1, RATE=0.3)
    assert_like_formula(model, solution, data, 1e-6)
    expected = estimate(model_of({}, solution), data).eta
    assert estimate(model, data, starts=1).eta == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("odes", [{x: K * x}, {x: K * x / 9 - z, z: x}])
def test_a_linear_system_that_grows_has_no_steady_state(odes):
    with pytest.raises(InputError, match="no finite value"):
        estimate(model_of(odes), samples([5], 100, SS=1, II=3))


def test_an_endogenous_steady_state_is_the_stable_one():
    model = model_of({x: K * x * (1 - x / (50 * sp.exp(b)))}, initial={x: 1e-3})
    assert_like_formula(model, 50 * sp.exp(b), samples([5], SS=1), 1e-7)


def test_an_auc_counts_from_the_steady_state_record():
    central = sp.Symbol("central")
    odes = compartments(cl=3 * sp.exp(a), v=30, ka=1) | {z: central / 30}
    model = model_of(odes, z, dosing={"depot": Dosing(lag=sp.exp(b))})
    assert_like_formula(model, 100 / (3 * sp.exp(a)), samples([12], 100, SS=1, II=12), 1e-11)
