"""The fast path against the slow one, which steps through the records with a matrix exponential."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from etaproof import Dosing, ErrorModel, Model, compartments, estimate
from etaproof.numerics.inference.evaluate_at import at_points
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.kinetics.propagators import flow_of
from etaproof.numerics.model.layout import layouts
from etaproof.numerics.reference.subject import PreciseSubject
from etaproof.readers.load_problem import load_problem

a, b, WT, t = sp.symbols("a b WT t")
depot, central, effect, transit = sp.symbols("depot central effect transit")
CL, V, KA = 3 * sp.exp(a) * (WT / 70) ** 0.75, 30 * sp.exp(b), 1.3 * sp.exp(a - b)
OMEGA = [[0.09, 0.02], [0.02, 0.16]]
SYSTEMS = {
    "one": compartments(cl=CL, v=V),
    "one, oral": compartments(cl=CL, v=V, ka=KA),
    "two": compartments(cl=CL, v=V, q2=5 * sp.exp(b), v2=40),
    "two, oral": compartments(cl=CL, v=V, ka=KA, q2=5, v2=40 * sp.exp(a)),
    "three": compartments(cl=CL, v=V, q2=5, v2=40, q3=sp.exp(a), v3=90),
    "three, oral": compartments(cl=CL, v=V, ka=KA, q2=5, v2=40, q3=1, v3=90 * sp.exp(b)),
    "turnover": {central: 2 * sp.exp(b) - CL / V * central},
    "transit": {
        depot: -KA * depot,
        transit: KA * (depot - transit),
        central: KA * transit - CL / V * central,
    },
}
ERRORS = [
    ErrorModel(additive=0.04),
    ErrorModel(additive=0.01, proportional=0.04),
    ErrorModel(additive=0.01 * sp.exp(a), proportional=0.04, combined="sds"),
    ErrorModel(additive=0.04, log_scale=True),
]


def model_of(odes, error=ERRORS[1], lag=0, **options):
    dosing = Dosing(lag * sp.exp(b / 3), 1 / (1 + sp.exp(a - 1)), 37 * sp.exp(b), 2.3 * sp.exp(a))
    return Model(
        [a, b],
        OMEGA,
        central / V + 0.1,
        error,
        odes=odes,
        dosing={next(iter(odes)): dosing},
        **options,
    )


@st.composite
def studies(draw, states):
    """Two subjects with any mix of the kinds of record, often at the same time."""
    rows = []
    for subject in (1, 2):
        time = 0.0
        for kind in [*draw(st.lists(st.sampled_from("ddoocrR"), max_size=5)), "o"]:
            time += draw(st.sampled_from([0, 0.5, 4, 6, 12]))
            time = 0.0 if kind in "rR" else time
            row = dict.fromkeys(["AMT", "RATE", "II", "ADDL", "SS", "CMT", "CENS"], 0)
            row |= {
                "ID": subject,
                "TIME": time,
                "DV": 1.5,
                "WT": draw(st.sampled_from([70, 70, 95])),
            }
            row["EVID"] = {"o": 0, "d": 1, "c": 2, "r": 3, "R": 4}[kind]
            if kind in "dR":
                row |= {"AMT": 100, "RATE": draw(st.sampled_from([0, 0, 9, -1, -2])), "II": 6}
                row |= {
                    "ADDL": draw(st.sampled_from([0, 0, 2])),
                    "SS": draw(st.sampled_from([0, 0, 1])),
                }
                row["CMT"] = draw(st.sampled_from([1, 1, states]))
                row["RATE"] = row["RATE"] if row["CMT"] == 1 else abs(row["RATE"]) * 20
            row["CENS"] = draw(st.sampled_from([0, 0, 0, 1, -1])) * (kind == "o")
            rows.append(row)
    return {name: [row[name] for row in rows] for name in rows[0]}


def assert_agree(model, data, tolerance, closed_forms=False, subjects=(0, 1)):
    """The objective, and its first and second derivatives along one direction."""
    task = load_problem(model, data)
    model, records = task.model, task.records
    eta, direction, h = np.array([0.13, -0.21]), np.array([0.6, 0.8]), mp.mpf("1e-9")
    ((members, layout),) = layouts(records, model, records.observed)
    local = Objective(model)(
        layout, np.arange(len(members)), np.repeat(eta[:, None], len(members), 1), 2
    )
    inverse = np.linalg.inv(model.omega)
    for i in subjects:
        with mp.workdps(35):
            slow = PreciseSubject(model, records, i, closed_forms=closed_forms)
            low, middle, high = (slow.deviance(eta + k * h * direction) for k in (-1, 0, 1))
            expected = [middle, (high - low) / (4 * h), (high - 2 * middle + low) / (2 * h**2)]
        fast = [
            local.deviance[i] + eta @ inverse @ eta,
            direction @ (local.gradient[:, i] + inverse @ eta),
            direction @ (local.informations["hessian"][:, :, i] + inverse) @ direction,
        ]
        np.testing.assert_allclose(fast, np.array(expected, float), tolerance, tolerance)


@pytest.mark.parametrize("system", SYSTEMS)
@settings(max_examples=12)
@given(data=st.data())
def test_any_records_give_the_same_objective_and_derivatives(system, data):
    odes, error = SYSTEMS[system], data.draw(st.sampled_from(ERRORS))
    lag, covariates = (
        data.draw(st.sampled_from([0, 0.7, 7.3])),
        data.draw(st.sampled_from(["next", "previous"])),
    )
    model = model_of(odes, error, lag, covariates=covariates, initial={central: 5 * sp.exp(a)})
    assert_agree(model, data.draw(studies(len(odes))), 1e-10, closed_forms=data.draw(st.booleans()))


def test_each_system_gets_the_solver_that_fits_it():
    kinds = {name: type(flow_of(model_of(odes))).__name__ for name, odes in SYSTEMS.items()}
    assert kinds == dict.fromkeys(SYSTEMS, "ClosedForm") | {"transit": "Exponential"}
    for slope in (-central / (1 + central), -t * central):
        assert type(flow_of(model_of({central: slope}))).__name__ == "Integrated"


@settings(max_examples=10)
@given(data=st.data())
def test_the_integrator_agrees_with_the_closed_form_on_any_records(data):
    odes, study = SYSTEMS["one, oral"], data.draw(studies(2))
    # A condition on time hides that the system is linear.
    hidden = {state: slope * sp.Piecewise((1, t > -1), (2, True)) for state, slope in odes.items()}
    results = []
    for system in (odes, hidden):
        task = load_problem(model_of(system, lag=0.7), study)
        model, records = task.model, task.records
        ((_, layout),) = layouts(records, model, records.observed)
        local = Objective(model)(layout, np.arange(2), np.full((2, 2), 0.1), 2)
        results.append([*local.deviance, *local.gradient.flat, *local.informations["hessian"].flat])
    np.testing.assert_allclose(*results, rtol=1e-7, atol=1e-7)


SHORT = {"ID": [1] * 3, "TIME": [0, 1, 3], "AMT": [100, 0, 0], "DV": [0, 2, 1.5], "WT": [70] * 3}


def test_a_nonlinear_system_that_depends_on_time():
    odes = {central: -20 * sp.exp(a) * central / (50 + central) * (1 + sp.exp(-t))}
    assert_agree(model_of(odes, lag=0.3), SHORT, 1e-9, subjects=[0])


def test_a_stiff_system_is_solved():
    fast = compartments(cl=CL, v=V, q2=3e6, v2=30)
    hidden = {state: slope * sp.Piecewise((1, t > -1), (2, True)) for state, slope in fast.items()}
    exact, integrated = (estimate(model_of(odes), SHORT, starts=1) for odes in (fast, hidden))
    np.testing.assert_allclose(integrated.reached, exact.eta, atol=1e-6)


@pytest.mark.parametrize("gap", [0, 1e-15, 1e-9, 1e-4, 0.08, 0.09, 3e3])
def test_digits_are_kept_as_the_two_rates_meet_and_part(gap):
    k = sp.Rational(1, 10) * sp.exp(a)
    odes = compartments(cl=k * V, v=V, ka=(k + gap) * sp.exp(b + sp.Rational(21, 100)))
    assert_agree(model_of(odes), SHORT, 1e-12 if gap < 1 else 1e-9, subjects=[0])


def test_every_function_that_a_model_may_use():
    smooth = sp.sin(a) + sp.cos(b) + sp.tan(a) + sp.tanh(b) + sp.atan(a) + sp.acos(b) + sp.erf(a)
    others = sp.loggamma(3 + b) + (t + 1) ** (1 + a) + sp.Max(a, b) * sp.Min(a, 0.1 * t) + sp.Abs(b)
    chosen = sp.Piecewise(
        (a * b, (t > 2) & ~sp.Eq(WT, 1)), (sp.floor(t / 2) + sp.sqrt(2 + a), True)
    )
    assert_agree(
        Model([a, b], OMEGA, smooth + others + chosen, ERRORS[0]), SHORT, 1e-11, subjects=[0]
    )


@pytest.mark.parametrize("system", ["one", "two, oral", "three", "transit"])
@settings(max_examples=4)
@given(data=st.data())
def test_a_converged_mode_is_confirmed_to_1e_9_with_its_covariance(system, data):
    found = estimate(model_of(SYSTEMS[system]), data.draw(studies(1)))
    assert found.converged.all()
    precise = found.confirm("1", 15)
    assert precise.error < 1e-9
    np.testing.assert_allclose(found.cov[0], np.array(precise.cov.tolist(), float), atol=1e-9)


def test_the_slow_path_gives_30_digits():
    found = estimate(Model([a], [1], sp.exp(a), ErrorModel(additive=1)), {"ID": [1], "DV": [3]})
    with mp.workdps(40):
        root = mp.findroot(lambda eta: eta - (3 - mp.exp(eta)) * mp.exp(eta), 1)
        assert abs(found.confirm(1).eta[0] - root) < 1e-30


def test_the_compiled_solver_and_scipys_agree_on_every_function_and_derivative():
    a, b, t, x, y = sp.symbols("a b t x y")
    bends = (
        sp.sin(x),
        sp.cos(t * b),
        sp.tan(y / 9),
        sp.tanh(x),
        sp.atan(y),
        sp.acos(x / 9),
        sp.erf(y),
        sp.log(2 + x),
    )
    choices = (
        sp.Max(x, -1),
        sp.Abs(y + 5),
        sp.floor(t / 99),
        sp.Piecewise((y, (t >= 0) & sp.Ne(x, 77) | (y > 99)), (0, True)),
    )
    odes = {
        x: -sp.exp(a) * x ** (1 + b**2) + sp.sqrt(1 + y**2) / 3,
        y: sum((*bends, *choices)) / 30 - y * sp.exp(b - x),
    }
    model = Model(
        [a, b], [0.3, 0.2], x + y, ErrorModel(additive=0.1), odes=odes, initial={x: 1 + a**2}
    )
    task = load_problem(
        model, {"ID": [1, 1, 1, 2, 2], "TIME": [0, 0.5, 2, 0, 1], "DV": [1, 1, 2, 1, 1]}
    )
    easy, hard = Objective(model), Objective(model)
    hard.flow.is_hard = True
    first, second = (
        at_points(own, task.records, np.array([[0.1, -0.2], [0.3, 0.4]])) for own in (easy, hard)
    )
    assert (easy.flow.is_hard, None in hard.flow.recordings.values()) == (False, False)
    assert second.deviance == pytest.approx(first.deviance, rel=1e-7)
    assert second.informations["hessian"] == pytest.approx(first.informations["hessian"], rel=1e-6)
