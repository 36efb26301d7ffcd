"""What a model says at given etas, which need not be modes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.inference.estimates import gaussian_of, prepared
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.layout import layouts
from etaproof.numerics.model.records import Records
from etaproof.numerics.results import DEFINITIONS, Definition

_SCORING_STEPS, _ROUGH = 25, 1e-5
_LEAST_INFORMATION = 1e-4  # of the population's, in any direction: a data-only SD of 100 ω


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


def at_points(problem: Objective, records: Records, eta: Floats) -> Points:
    count, d = eta.shape
    inverse_root = np.linalg.pinv(problem.root)
    u = eta @ inverse_root.T
    informations: dict[str, Floats] = {name: np.zeros((count, d, d)) for name in DEFINITIONS}
    points = Points((u**2).sum(axis=1), u @ inverse_root, informations, problem)
    for subjects, layout in layouts(records, problem.model, records.observed):
        everyone = np.arange(len(subjects))
        local = problem(prepared(problem, records, layout), everyone, eta[subjects].T, 2)
        points.deviance[subjects] += local.deviance
        points.slope[subjects] += local.gradient.T
        for name, information in local.informations.items():
            informations[name][subjects] = np.moveaxis(information, -1, 0)
    return points


def at_observations(
    problem: Objective,
    records: Records,
    eta: Floats,
    expressions: Sequence[Expression],
    wanted: Flags | None = None,
) -> Floats:
    """(expressions, records), at the observations or the `wanted` rows, and NaN elsewhere."""
    values = np.full((len(expressions), len(records.time)), np.nan)
    for subjects, layout in layouts(
        records, problem.model, records.observed if wanted is None else wanted
    ):
        for part, piece in problem.pieces(layout, np.arange(len(subjects))):
            with np.errstate(all="ignore"):
                at = problem.formulas(piece, eta[subjects[part]].T, 0)
                for row, expression in zip(values, expressions, strict=True):
                    row[piece.samples.data["row"]] = at(expression)
    return values


def weighted_residuals(problem: Objective, records: Records, eta: Floats) -> Floats:
    """IWRES for each record. NaN where there is no normal, uncensored observation."""
    model = problem.model
    mean, variance = at_observations(problem, records, eta, [model.mean, model.variance])
    if not model.error.interaction:
        (variance,) = at_observations(problem, records, 0 * eta, [model.variance])
    is_other = records.censored != 0
    if model.likelihood:
        is_other |= at_observations(problem, records, eta, [model.likelihood.applies])[0] != 0
    with np.errstate(all="ignore"):
        observed = np.log(records.dv) if model.error.log_scale else records.dv
        return np.where(is_other, np.nan, (observed - mean) / np.sqrt(variance))


def data_only_etas(
    problem: Objective, records: Records, start: Floats, moving: Sequence[int]
) -> Floats:
    """Where the data's own likelihood is highest in the `moving` etas, by scoring from `start`.

    NaN for a subject whose data do not determine them all, or put one beyond six population SDs.
    """
    result, sd = np.full(start.shape, np.nan), np.sqrt(problem.model.omega.diagonal()[moving])
    for subjects, layout in layouts(records, problem.model, records.observed):
        layout, live, eta = (
            prepared(problem, records, layout),
            np.arange(len(subjects)),
            start[subjects],
        )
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
            eta, value = (
                np.where(is_lower[:, None], moved, eta),
                np.where(is_lower, local.deviance, value),
            )
            step = np.where(is_lower[:, None], new / np.maximum(length, 1)[:, None], step / 3)
            is_done = is_lower & is_regular & (length < 1e-3)
            eta[np.ix_(is_done, moving)] += (step * sd)[is_done]
            result[subjects[live[is_done]]] = eta[is_done]
            goes_on = (
                ~is_done & (is_regular | ~is_lower) & (np.abs(eta[:, moving]) < 6 * sd).all(axis=1)
            )
            live, eta, step, value = live[goes_on], eta[goes_on], step[goes_on], value[goes_on]
            if not len(live):
                break
    return result
