"""What a model says at given etas, which need not be modes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.jets import Value
from etaproof.numerics.gaussian.elimination import eliminate
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.endpoints import Endpoint, Observations
from etaproof.numerics.model.layout import Layout, layouts
from etaproof.numerics.model.records import Records
from etaproof.numerics.results import DEFINITIONS, Definition

_SCORING_STEPS, _ROUGH = 25, 1e-5
_LEAST_INFORMATION = 1e-4  # of the population's, in any direction: a data-only SD of 100 ω
_SETTLED = 1e-3  # population SDs: a Newton step this short leaves an error that no plot shows


@dataclass(frozen=True)
class Points:
    """Arrays have subjects first. The definitions are those of `Estimates`."""

    deviance: Floats
    slope: Floats
    """Half the gradient of `deviance`."""
    informations: dict[str, Floats]
    problem: Objective

    def gaussian(self, definition: Definition) -> tuple[Floats, Floats]:
        """The conditional covariance, and the objective that goes with it."""
        cov, log_ratio = gaussian_of(self.problem, self.informations[definition])
        return cov, self.deviance + log_ratio

    def step(self, definition: Definition) -> Floats:
        """To the mode of the Gaussian approximation."""
        return -np.asarray(np.einsum("sij,sj->si", self.gaussian(definition)[0], self.slope))

    def linearised_objective(self) -> Floats:
        """Of the model linearised at these etas. At η = 0, that is the first-order method's."""
        gain = np.einsum("si,si->s", self.step("gauss-newton"), self.slope)
        return np.asarray(self.gaussian("gauss-newton")[1] + gain)


def gaussian_of(problem: Objective, information: Floats) -> tuple[Floats, Floats]:
    """From the data's information (subjects, d, d): the covariance C, and log|Ω| − log|C|."""
    precision = problem.whitened(np.moveaxis(information, 0, -1))
    r, count = len(precision), len(information)
    work = np.zeros((2 * r, 2 * r, count))
    work[:r, :r], work[range(r), range(r, 2 * r)] = precision, 1
    with np.errstate(all="ignore"):
        eliminate(work, r, count, np.empty((r, count)), np.empty(count), np.ones(count, dtype=bool))
        inverse, upper = -work[r:, r:], np.triu_indices(r, 1)
        inverse[upper[::-1]] = inverse[upper]
        cov = np.moveaxis(problem.root @ np.tensordot(problem.root, inverse, 1), -1, 0)
        return (cov + cov.mT) / 2, np.log(work[range(r), range(r)]).sum(axis=0)


def at_points(problem: Objective, records: Records, eta: Floats) -> Points:
    count, d = eta.shape
    inverse_root = np.linalg.pinv(problem.root)
    u = eta @ inverse_root.T
    informations: dict[str, Floats] = {name: np.zeros((count, d, d)) for name in DEFINITIONS}
    points = Points((u**2).sum(axis=1), u @ inverse_root, informations, problem)
    for subjects, layout in layouts(records, problem.model, records.observed):
        everyone = np.arange(len(subjects))
        local = problem(problem.prepared(records, layout), everyone, eta[subjects].T, 2)
        points.deviance[subjects] += local.deviance
        points.slope[subjects] += local.gradient.T
        for name, information in local.informations.items():
            informations[name][subjects] = np.moveaxis(information, -1, 0)
    return points


def deviances_at(problem: Objective, records: Records, eta: Floats) -> Floats:
    """The data's part alone, with every variance at these etas. NaN where there is none."""
    found = np.zeros(len(eta))
    for subjects, layout in layouts(records, problem.model, records.observed):
        found[subjects] = problem(layout, np.arange(len(subjects)), eta[subjects].T, 0).deviance
    return found


def observations_at(
    problem: Objective, records: Records, eta: Floats, wanted: Flags | None = None
) -> Iterator[tuple[Layout, Observations]]:
    """Piece by piece, at the observations or the `wanted` rows."""
    rows = records.observed if wanted is None else wanted
    for subjects, layout in layouts(records, problem.model, rows):
        if problem.model.taken_at_population and wanted is None:
            layout = problem.prepared(records, layout)
        for part, piece in problem.pieces(layout, np.arange(len(subjects))):
            yield piece, problem.observations(piece, eta[subjects[part]].T, 0)


@np.errstate(all="ignore")
def at_observations(
    problem: Objective,
    records: Records,
    eta: Floats,
    parts: Sequence[Expression | Callable[[Endpoint, Observations], Value]],
    wanted: Flags | None = None,
) -> Floats:
    """(parts, records), at the observations or the `wanted` rows, and NaN elsewhere.

    A part is an expression, or asks each row's own endpoint.
    """
    values = np.full((len(parts), len(records.time)), np.nan)
    for layout, seen in observations_at(problem, records, eta, wanted):
        for row, part in zip(values, parts, strict=True):
            row[layout.samples.data["row"]] = (
                seen.at(part)
                if isinstance(part, sp.Basic)
                else problem.by_endpoint(seen, partial(part, seen=seen))  # type: ignore[call-arg]
            )
    return values


def predicted(endpoint: Endpoint, seen: Observations) -> Value:
    return seen.at(endpoint.predicted)


def moments_at(problem: Objective, records: Records, eta: Floats) -> Floats:
    """Each record's value, mean and variance on the scale of its error.

    NaN where there is no normal, uncensored observation.
    """
    parts = [lambda endpoint, seen, k=k: endpoint.moments(seen)[k] for k in range(3)]
    return np.where(records.censored != 0, np.nan, at_observations(problem, records, eta, parts))


@np.errstate(all="ignore")
def weighted_residuals(problem: Objective, records: Records, eta: Floats) -> Floats:
    """IWRES for each record, or NaN."""
    value, mean, variance = moments_at(problem, records, eta)
    return np.asarray((value - mean) / np.sqrt(variance))


def data_only_etas(
    problem: Objective, records: Records, start: Floats, moving: Sequence[int]
) -> Floats:
    """Where the data's own likelihood is highest in the `moving` etas, by scoring from `start`.

    NaN for a subject whose data do not determine them all, or put one beyond six population SDs.
    """
    result, sd = np.full(start.shape, np.nan), np.sqrt(problem.model.omega.diagonal()[moving])
    for subjects, layout in layouts(records, problem.model, records.observed):
        layout = problem.prepared(records, layout)
        live = np.arange(len(subjects))
        eta = start[subjects]
        step, value = np.zeros((len(live), len(sd))), np.full(len(live), np.inf)
        for _ in range(_SCORING_STEPS):
            moved = eta.copy()
            moved[:, moving] += step * sd
            local = problem(layout, live, moved.T, 1, _ROUGH)
            information = np.nan_to_num(
                local.informations["expected"].T[:, moving][..., moving] * np.outer(sd, sd)
            )
            is_regular = np.linalg.eigvalsh(information)[:, 0] > _LEAST_INFORMATION
            new = -np.einsum(
                "sij,sj->si",
                np.linalg.pinv(information),
                np.nan_to_num(local.gradient.T[:, moving]) * sd,
            )
            length, is_lower = np.abs(new).max(axis=1), local.deviance <= value + 100 * _ROUGH
            eta = np.where(is_lower[:, None], moved, eta)
            value = np.where(is_lower, local.deviance, value)
            step = np.where(is_lower[:, None], new / np.maximum(length, 1)[:, None], step / 3)
            is_done = is_lower & is_regular & (length < _SETTLED)
            eta[np.ix_(is_done, moving)] += (step * sd)[is_done]
            result[subjects[live[is_done]]] = eta[is_done]
            goes_on = (
                ~is_done & (is_regular | ~is_lower) & (np.abs(eta[:, moving]) < 6 * sd).all(axis=1)
            )
            live, eta, step, value = live[goes_on], eta[goes_on], step[goes_on], value[goes_on]
            if not len(live):
                break
    return result
