"""A stiff model beside CVODES, if CasADi is installed; and the time for ever longer records."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from functools import partial
from importlib.util import find_spec
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp
from timing import best_of, duration, print_table

from etaproof import Dosing, ErrorModel, Model, compartments, estimate, simulate
from etaproof.numerics.inference.evaluate_at import at_points
from etaproof.numerics.inference.objective import FINEST, Objective
from etaproof.readers.load_problem import load_problem

ETAS, TIMES, SUBJECTS = sp.symbols("a b c"), [0.1, 1, 4, 12, 24, 72, 168, 336], 100


def target_mediated(exp, etas, drug, target, bound):
    """The slopes, and the initial amounts."""
    baseline, net = 5 * exp(etas[1]), 100 * drug * target - 0.1 * bound
    slopes = [
        -0.02 * exp(etas[0]) * drug - net,
        0.2 * (baseline - target) - net,
        net - 0.05 * exp(etas[2]) * bound,
    ]
    return slopes, [100, baseline, 0]


def cvodes(tolerance):
    """Half the Hessian of Σ (1 − drug)², with the derivatives in the etas as further states."""
    import casadi

    etas, pairs = casadi.SX.sym("eta", 3), list(combinations_with_replacement(range(3), 2))
    x, first, second = (casadi.SX.sym("x", 3, count) for count in (1, 3, len(pairs)))

    def with_derivatives(values):
        slopes = casadi.jacobian(values, x) @ first + casadi.jacobian(values, etas)
        own = [
            casadi.jacobian(slopes[:, i], x) @ first[:, j]
            + casadi.jacobian(slopes[:, i], first[:, i]) @ second[:, k]
            + casadi.jacobian(slopes[:, i], etas[j])
            for k, (i, j) in enumerate(pairs)
        ]
        return casadi.veccat(values, slopes, *own)

    parts = target_mediated(casadi.exp, etas, *casadi.vertsplit(x))
    slopes, initial = (with_derivatives(casadi.vertcat(*part)) for part in parts)
    system = {"x": casadi.veccat(x, first, second), "p": etas, "ode": slopes}
    options = {"reltol": tolerance, "abstol": tolerance / 100, "max_num_steps": 100_000}
    solver = casadi.integrator("solver", "cvodes", system, 0, TIMES, options)
    start = casadi.Function("start", [etas], [initial])

    def hessian(eta):
        drug, result = solver(x0=start(eta), p=eta)["xf"].full()[::3], np.zeros((3, 3))
        for (i, j), curvature in zip(pairs, drug[4:], strict=True):
            result[i, j] = result[j, i] = drug[1 + i] @ drug[1 + j] + (drug[0] - 1) @ curvature
        return result

    return lambda points: np.array(list(map(hessian, points)))


def stiff():
    states = sp.symbols("drug target bound")
    slopes, initial = (
        dict(zip(states, part, strict=True)) for part in target_mediated(sp.exp, ETAS, *states)
    )
    model = Model(ETAS, [0.1] * 3, states[0], ErrorModel(1), odes=slopes, initial=initial)
    data = {"ID": np.repeat(range(SUBJECTS), 9), "TIME": [0, *TIMES] * SUBJECTS}
    loaded = load_problem(model, data | {"DV": [np.nan, *[1] * 8] * SUBJECTS})
    points = np.random.default_rng(0).normal(size=(SUBJECTS, 3)) * 0.1**0.5
    problem = Objective(loaded.model)
    jobs = {"etaproof": lambda eta: at_points(problem, loaded.records, eta).informations["hessian"]}
    exact = cvodes(1e-11)(points) if find_spec("casadi") else np.nan
    jobs |= {"CVODES, through CasADi": cvodes(FINEST)} if find_spec("casadi") else {}
    times = best_of(*(partial(job, points) for job in jobs.values()))
    for (name, job), seconds in zip(jobs.items(), times, strict=True):
        error = np.abs(job(points) - exact).max() / np.abs(exact).max()
        yield name, duration(seconds), f"{error:.0e}"


def long_records():
    a, b, c = ETAS
    weight, central = sp.symbols("WT central")
    oral = compartments(cl=3 * sp.exp(a), v=30 * sp.exp(b), ka=sp.exp(c))
    kinds = {
        "Oral": {"odes": oral},
        "With a lag time": {"odes": oral, "dosing": {"depot": Dosing(lag=sp.exp(c) / 2)}},
        "With a weight that changes": {"odes": oral | {central: oral[central] * weight / 70}},
        "Michaelis-Menten": {"odes": {central: -40 * sp.exp(a) * central / (200 + central)}},
    }
    for name, parts in kinds.items():
        model, row = Model(ETAS, [0.1] * 3, central / 30, ErrorModel(0.1), **parts), [name]
        for count in (50, 500, 5000)[: 2 if name == "Michaelis-Menten" else 3]:
            turn = np.arange(count)
            data = {"ID": 0 * turn, "TIME": 6 * turn, "AMT": 100 * (turn % 2 == 0)}
            data |= {"DV": 1.0 * (turn % 2), "WT": 70 + 5 * np.cos(turn)}
            data["DV"][1::2] = simulate(model, data).dv
            row.append(duration(*best_of(partial(estimate, model, data), least=2)))
        yield [*row, ""][:4]


if __name__ == "__main__":
    print_table(["Solver", "Time", "Error"], stiff())
    print_table(["Model", "50 records", "500", "5,000"], long_records())
