"""The objectives that an audit recomputes, against the proved formulas in a nonlinear model."""

import numpy as np
import pytest
from nonmem_runs import CONTROL
from nonmem_steps import COUNT, ROWS, Step, write_steps

from etaproof.derivations.exact import Exactly
from etaproof.derivations.results import objectives
from etaproof.derivations.results.matrix import Omega, ebe
from etaproof.derivations.results.mixed_model import Sigma
from etaproof.numerics.inference.estimates import find_modes
from etaproof.numerics.inference.evaluate_at import at_points
from etaproof.numerics.inference.objective import Objective
from etaproof.readers.locate_run import read_run

DATA = np.array([row.split(",") for row in ROWS], dtype=float).reshape(COUNT, 3, 5)
CURVED = CONTROL.replace("MU_1 + ETA(1) + (MU_2 + ETA(2))*TIME", "4*EXP(ETA(1)) + ETA(2)*TIME")
SIGMA = 0.0876543  # as the .ext file has it


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    run = write_steps(tmp_path_factory.mktemp("run"), Step(), control=CURVED)
    return read_run(run).steps[0].fits[0]


def values_at(fit, subject, eta):
    """With the derivatives of the predictions worked by hand."""
    times, level = DATA[subject, :, 1], 4 * np.exp(eta[0])
    r, G = DATA[subject, :, 2] - level - eta[1] * times, np.c_[np.full(3, level), times]
    precision = np.linalg.inv(fit.model.omega)
    H = precision + (G.T @ G - np.diag([level * r.sum(), 0])) / SIGMA
    least = 3 * np.log(SIGMA) + r @ r / SIGMA + eta @ precision @ eta
    values = {objectives.r: r, objectives.G: G, objectives.H: H, objectives.least: float(least)}
    return values | {Omega: fit.model.omega, Sigma: SIGMA * np.eye(3), ebe: eta}


@pytest.mark.parametrize("method", ["laplace", "foce", "first_order"])
def test_an_objective_is_the_derived_one(fit, method):
    problem, formula = Objective(fit.model), getattr(objectives, method)().forms()["objective"]
    eta = find_modes(problem, fit.records, 1, "gauss-newton").reached * (method != "first_order")
    at = at_points(problem, fit.records, eta)
    kind = "hessian" if method == "laplace" else "gauss-newton"
    found = at.linearised_objective() if method == "first_order" else at.gaussian(kind)[1]
    derived = [float(Exactly(values_at(fit, i, eta[i]))(formula)) for i in range(6)]
    assert found[:6] == pytest.approx(derived, abs=1e-7)
