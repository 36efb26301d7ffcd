"""One subject's mode to many digits, from the reference solver."""

from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inference.modes import Modes
from etaproof.numerics.reference.likelihood import ReferenceSubject

MOST_DIGITS = 100
_MOST_STEPS = 40


@dataclass(frozen=True)
class PreciseMode:
    """In mpmath's numbers."""

    eta: list[Any]
    cov: Any
    """By the expected information, or by the Hessian where the model has none."""
    deviance: Any
    error: float
    """How far the fast path's mode is from this one."""


def confirmed(estimates: Modes, index: int, digits: int) -> PreciseMode:
    """Newton steps on central differences. The fast path's Hessian only sets the pace."""
    name, problem = estimates.ids[index], estimates.problem
    if not isinstance(digits, int) or not 1 <= digits <= MOST_DIGITS:
        raise InputError(f"digits must be a whole number from 1 to {MOST_DIGITS}, not {digits!r}")
    if not estimates.converged[index]:
        raise InputError(f"subject {name} did not converge, so it has no mode to confirm")
    if estimates.at_kink[index]:
        raise InputError(f"subject {name}'s mode is at a kink, and confirming needs a gradient")
    if problem.root.shape[1] != len(problem.free):
        raise InputError("confirming needs an omega that is singular only by zero variances")
    with mp.workdps(3 * digits // 2 + 15):
        subject = ReferenceSubject(problem.model, estimates.records, index)
        free, h = subject.free, mp.mpf(10) ** -(digits // 2 + 5)
        pace = estimates.covariance("hessian")[index][np.ix_(free, free)].tolist()
        eta = list(map(mp.mpf, estimates.eta[index].tolist()))
        for _ in range(_MOST_STEPS):
            slope = subject.slope(eta, h)
            step = [mp.fdot(row, slope) for row in pace]
            for i, change in zip(free, step, strict=True):
                eta[i] -= change
            if all(abs(change) < mp.mpf(10) ** -(digits + 2) for change in step):
                break
        else:
            raise InputError(f"subject {name}'s mode was not confirmed: the steps do not settle")
        error = max(abs(a - b) for a, b in zip(eta, estimates.eta[index].tolist(), strict=True))
        return PreciseMode(eta, subject.covariance(eta, h), subject.deviance(eta), float(error))
