"""The fast path against the reference solver, on generated schedules."""

from dataclasses import replace

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from agreement import assert_agree
from hypothesis import given, settings, strategies as st

from etaproof import Dosing, ErrorModel, Model, compartments, estimate
from etaproof.numerics.inference.evaluate_at import at_points
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.kinetics.choice import propagator_of
from etaproof.numerics.model.rules import RULES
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


def model_of(odes, error=ERRORS[1], lag=0, is_modelled=False, **options):
    size = WT / 70
    infusions = (37 * sp.exp(b) * size, 2.3 * sp.exp(a) * size) if is_modelled else ()
    dosing = Dosing(lag, size / (1 + sp.exp(a - 1)), *infusions)
    dosed = {next(iter(odes)): dosing}
    return Model([a, b], OMEGA, central / V + 0.1, error, odes=odes, dosing=dosed, **options)


KINDS = {"o": 0, "d": 1, "c": 2, "r": 3, "R": 4, "k": 1, "x": 2, "n": 2}
"""The EVID of a sample, a dose, a change of covariates, a reset, a reset with a dose, a constant
infusion at steady state, and turning a compartment off and on."""


@st.composite
def studies(draw, states, kinds="dddoooccrRkxn", most=6, restarts=True):
    """Two subjects with any mix of the kinds of record, often at the same time."""
    rows = []
    for subject in (1, 2):
        time = 0.0
        for kind in ["d", *draw(st.lists(st.sampled_from(kinds), max_size=most)), "o", "o"]:
            time += draw(st.sampled_from([0, 0.5, 2, 4, 6, 12]))
            time = 0.0 if kind in "rR" and restarts and time > 0 and draw(st.booleans()) else time
            row = dict.fromkeys(["AMT", "RATE", "DUR", "II", "ADDL", "SS", "CMT", "CENS", "DV"], 0)
            row |= {"ID": subject, "TIME": time, "EVID": KINDS[kind]}
            row["WT"] = draw(st.sampled_from([70, 70, 95]))
            if kind in "dR":
                row |= {"AMT": 100, "II": 6, "CMT": draw(st.sampled_from([1, 1, states]))}
                row["ADDL"] = draw(st.sampled_from([0, 0, 2]))
                row["SS"] = draw(st.sampled_from([0, 0, 0, 1, 2]))
                code = draw(st.sampled_from([0, 0, 9, -1, -2, "DUR"]))
                is_modelled = code in (-1, -2)
                row["DUR" if code == "DUR" else "RATE"] = (
                    3 if code == "DUR" else 50 if is_modelled and row["CMT"] > 1 else code
                )
            elif kind == "k":
                row |= {"SS": draw(st.sampled_from([1, 2])), "RATE": draw(st.sampled_from([0, 7]))}
            elif kind in "xn":
                row["CMT"] = draw(st.sampled_from([1, states])) * (1 if kind == "n" else -1)
            elif kind == "o":
                row |= {"DV": 1.5, "CENS": draw(st.sampled_from([0, 0, 0, 1, -1]))}
            rows.append(row)
    return {name: [row[name] for row in rows] for name in rows[0]}


def is_established(study, rules):
    """Leaves out what is refused, or in doubt under these rules."""
    evid, cmt, steady = (np.array(study[name]) for name in ("EVID", "CMT", "SS"))
    has_switch = ((evid == 2) & (cmt < 0)).any()
    is_cancelled = has_switch or (evid >= 3).any() or (steady == 1).any()
    is_slow = np.any(study["RATE"]) or np.any(study["DUR"])
    return not (has_switch and steady.any()) and not (
        rules == "nlmixr2" and is_cancelled and is_slow
    )


def drawn_model(data, odes, study, rules):
    # Fixed lags meet the records' times, and the longest passes the interval of a steady state.
    lags = [0, 0, 2, 6, 0.7 * sp.exp(b / 3) * WT / 70, 7.3 * sp.exp(b / 3)]
    is_switched = min(study["CMT"]) < 0
    has_reset = max(study["EVID"]) >= 3
    lag = (
        0 if is_switched or (rules == "nlmixr2" and has_reset) else data.draw(st.sampled_from(lags))
    )
    return model_of(
        odes,
        data.draw(st.sampled_from(ERRORS[:3] if rules == "nonmem" else ERRORS)),
        lag,
        min(study["RATE"]) < 0,
        covariates=data.draw(st.sampled_from([None, None, "next", "previous"])),
        initial={central: 5 * sp.exp(a) * WT / 70},
        rules=rules,
    )


@pytest.mark.parametrize(
    "rules", [pytest.param(own, marks=[pytest.mark.slow] * (own != "nonmem")) for own in RULES]
)
@settings(max_examples=60)
@given(data=st.data())
def test_any_schedule_gives_the_same_objective_and_derivatives(rules, data):
    odes = SYSTEMS[data.draw(st.sampled_from(list(SYSTEMS)))]
    study = data.draw(studies(len(odes)).filter(lambda own: is_established(own, rules)))
    assert_agree(drawn_model(data, odes, study, rules), study, 1e-9, [data.draw(st.integers(0, 1))])


@pytest.mark.parametrize("system", ["one", "two, oral", "turnover", "transit"])
def test_a_long_course_of_doses_is_composed_to_the_same_amounts(system):
    times = np.arange(30) * 3.5
    study = {"ID": [1] * 30, "TIME": times, "EVID": [1, 0, 0] * 5 + [4, 0, 1] * 5}
    study |= {"AMT": 100 * np.sign(study["EVID"]), "DV": 2 - 2 * np.sign(study["EVID"])}
    study |= {"RATE": np.resize([0, 30], 30) * np.sign(study["EVID"]), "WT": 60 + times}
    assert_agree(model_of(SYSTEMS[system], lag=0.7 * sp.exp(b)), study, 1e-10)


def test_each_system_gets_the_solver_that_fits_it():
    kinds = {name: type(propagator_of(model_of(odes))).__name__ for name, odes in SYSTEMS.items()}
    assert kinds == dict.fromkeys(SYSTEMS, "ClosedForm") | {"transit": "MatrixExponential"}
    for slope in (-central / (1 + central), -t * central):
        assert type(propagator_of(model_of({central: slope}))).__name__ == "Odes"
    switching = propagator_of(model_of({central: -sp.Piecewise((1, t > 2), (3, True)) * central}))
    assert type(switching.smooth).__name__ == "ClosedForm"


def hidden(odes):
    """The same system, in a form that is not seen to be linear."""
    return {state: slope * (1 + central * 1e-30) for state, slope in odes.items()}


@pytest.mark.parametrize("rules", ["etaproof", "nonmem"])
@settings(max_examples=15)
@given(data=st.data())
def test_the_integrator_agrees_with_the_closed_form_on_any_schedule(rules, data):
    odes = SYSTEMS[data.draw(st.sampled_from(["one, oral", "turnover"]))]
    study = data.draw(studies(len(odes)).filter(lambda own: is_established(own, rules)))
    model, results = drawn_model(data, odes, study, rules), []
    for system in (odes, hidden(odes)):
        task = load_problem(replace(model, odes=system), study)
        point = at_points(Objective(task.model), task.records, np.full((2, 2), 0.1))
        results.append(
            np.array([*point.deviance, *point.slope.flat, *point.informations["hessian"].flat])
        )
    np.testing.assert_allclose(*results, rtol=0, atol=1e-7 * np.abs(results[0]).max())


SHORT = {"ID": [1] * 3, "TIME": [0, 1, 3], "AMT": [100, 0, 0], "DV": [0, 2, 1.5], "WT": [70] * 3}


def test_a_nonlinear_system_that_depends_on_time():
    odes = {central: -20 * sp.exp(a) * central / (50 + central) * (1 + sp.exp(-t))}
    assert_agree(model_of(odes, lag=0.3 * sp.exp(b)), SHORT, 1e-9)


def test_a_stiff_system_is_solved():
    fast = compartments(cl=CL, v=V, q2=3e6, v2=30)
    exact, integrated = (estimate(model_of(odes), SHORT, starts=1) for odes in (fast, hidden(fast)))
    np.testing.assert_allclose(integrated.reached, exact.eta, atol=1e-6)


@pytest.mark.parametrize("gap", [0, 1e-15, 1e-9, 1e-4, 0.08, 0.09, 3e3])
def test_digits_are_kept_as_the_two_rates_meet_and_part(gap):
    k = sp.Rational(1, 10) * sp.exp(a)
    odes = compartments(cl=k * V, v=V, ka=(k + gap) * sp.exp(b + sp.Rational(21, 100)))
    assert_agree(model_of(odes), SHORT, 1e-12 if gap < 1 else 1e-9)


@pytest.mark.parametrize("system", ["one", "two, oral", "three", "transit"])
@settings(max_examples=4)
@given(data=st.data())
def test_a_converged_mode_is_confirmed_to_1e_9_with_its_covariance(system, data):
    study = data.draw(studies(1, "ddoocr", 3).filter(lambda own: not np.any(own["RATE"])))
    found = estimate(model_of(SYSTEMS[system]), study)
    assert found.converged.all()
    precise = found.confirm("1", 15)
    assert precise.error < 1e-9
    np.testing.assert_allclose(found.cov[0], np.array(precise.cov.tolist(), float), atol=1e-9)


def test_the_slow_path_gives_30_digits():
    found = estimate(Model([a], [1], sp.exp(a), ErrorModel(additive=1)), {"ID": [1], "DV": [3]})
    with mp.workdps(40):
        root = mp.findroot(lambda eta: eta - (3 - mp.exp(eta)) * mp.exp(eta), 1)
        assert abs(found.confirm(1).eta[0] - root) < 1e-30
