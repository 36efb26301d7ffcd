"""The fast path beside the reference solver, and beside a likelihood written out by hand."""

import mpmath as mp
import numpy as np
from scipy import optimize

from etaproof.numerics.inference.evaluate_at import at_points
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.reference.likelihood import ReferenceSubject
from etaproof.readers.load_problem import load_problem


def assert_agree(model, data, tolerance, subjects=(0,), digits=30):
    """The objective, and its first and second derivatives along one direction."""
    task = load_problem(model, data)
    model, records, d = task.model, task.records, len(task.model.etas)
    eta, direction = np.resize([0.13, -0.21, 0.07], d), np.resize([0.6, 0.8, -0.5], d)
    point = at_points(Objective(model), records, np.tile(eta, (len(records.ids), 1)))
    for i in subjects:
        with mp.workdps(digits):
            slow, h = ReferenceSubject(model, records, i), mp.mpf(10) ** -(digits // 4)
            low, middle, high = (slow.deviance(eta + k * h * direction) for k in (-1, 0, 1))
            expected = [middle, (high - low) / (4 * h), (high - 2 * middle + low) / (2 * h**2)]
        hessian = point.informations["hessian"][i] + np.linalg.inv(model.omega)
        fast = [point.deviance[i], direction @ point.slope[i], direction @ hessian @ direction]
        expected = np.array(expected, float)
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(
            fast, expected, rtol=0, atol=tolerance * (1 + abs(expected).max())
        )


def least(deviance, omega2):
    """The etas that minimise `deviance(*etas)` plus the prior's term, without derivatives."""

    def objective(eta):
        return deviance(*eta) + np.sum(eta**2 / np.array(omega2))

    found = np.full(len(omega2), 0.01)
    for _ in range(2):  # a simplex can collapse early
        options = {"xatol": 1e-9, "fatol": 1e-14, "maxfev": 5000}
        found = optimize.minimize(objective, found, method="Nelder-Mead", options=options).x
    return found
