"""Finding every subject's conditional mode, and what can be asked next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inference.confirmation import PreciseMode, confirmed
from etaproof.numerics.inference.modes import Mode, Modes, require_definition
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inference.predictions import Predictions, predictions
from etaproof.numerics.inference.sampling import Conditional, conditional
from etaproof.numerics.inference.search import Examined, Search, default_starts, start_points
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.layout import layouts
from etaproof.numerics.model.records import Records
from etaproof.numerics.results import DEFINITIONS, Definition

MOST_STARTS = 10_000
Progress = Callable[[int, int], None]
"""Told how many subjects are done, and of how many."""


@dataclass(frozen=True, repr=False)
class Estimates(Modes):
    """Arrays have subjects first, in the order of the data, and etas in the order of `names`."""

    def conditional(self, *, draws: int = 0, seed: int = 0, samples: int = 4096) -> Conditional:
        """The true conditional mean and covariance, with their errors, and any draws."""

        return conditional(self, draws, seed, samples)

    def predictions(
        self,
        times: Sequence[float] | None = None,
        *,
        endpoint: str | None = None,
        level: float = 0.9,
        seed: int = 0,
        samples: int = 4096,
    ) -> Predictions:
        """Population, plug-in and averaged predictions, at each observation or at `times`.

        With `times`, `endpoint` names the one to predict, where the model has several.
        """

        return predictions(self, times, endpoint, level, seed, samples)

    def confirm(self, subject: str, digits: int = 30) -> PreciseMode:
        """One subject's mode to many digits, by a slow path of its own in mpmath."""

        if str(subject) not in self.ids:
            raise InputError(f"there is no subject {subject}")
        return confirmed(self, list(self.ids).index(str(subject)), digits)


def find_modes(
    problem: Objective,
    records: Records,
    starts: int | None = None,
    definition: Definition = "expected",
    progress: Progress | None = None,
    near: Floats | None = None,
) -> Estimates:
    """`near` (subjects, etas) is a further start for each subject; `starts` may then be 0."""
    require_definition(definition)
    (d, rank), count = problem.root.shape, len(records.ids)
    starts = default_starts(rank) if starts is None else starts
    if not isinstance(starts, int) or not (near is None) <= starts <= MOST_STARTS:
        raise InputError(f"starts must be a whole number from 1 to {MOST_STARTS:,}, not {starts!r}")
    points, inverse_root = start_points(rank, starts if rank else 1), np.linalg.pinv(problem.root)
    estimates = Estimates(
        records.ids,
        [str(eta) for eta in problem.model.etas],
        converged=np.ones(count, dtype=bool),
        at_kink=np.zeros(count, dtype=bool),
        observations=np.bincount(records.subject[records.observed], minlength=count),
        reached=np.zeros((count, d)),
        gradient=np.zeros((count, d)),
        deviance=np.zeros(count),
        informations={name: np.zeros((count, d, d)) for name in DEFINITIONS},
        other_modes={},
        one_sided_gradients={},
        starts=starts,
        definition=definition if problem.model.has_information else "hessian",
        problem=problem,
        records=records,
    )
    done = 0
    for subjects, layout in layouts(records, problem.model, records.observed):
        own = None if near is None else inverse_root @ near[subjects].T
        with np.errstate(all="ignore"):
            search = Search(problem, problem.prepared(records, layout))
            best, others = search.modes(points, own)
            sides = _one_sided_gradients(search, best)
        u = best.ends.u
        estimates.converged[subjects], estimates.deviance[subjects] = (
            best.converged,
            best.ends.value,
        )
        estimates.at_kink[subjects] = best.is_kink
        estimates.reached[subjects] = (problem.root @ u).T
        estimates.gradient[subjects] = (
            2 * (u + problem.root.T @ best.local.gradient).T @ inverse_root
        )
        for k, across in zip(subjects[best.is_kink].tolist(), sides, strict=True):
            estimates.one_sided_gradients[k] = np.vstack(
                [estimates.gradient[k], 2 * across @ inverse_root]
            )
        for name, information in best.local.informations.items():
            if not problem.model.has_information:
                information = np.where(
                    best.converged, best.local.informations["hessian"], information
                )
            estimates.informations[name][subjects] = np.moveaxis(information, -1, 0)
        others = others.chosen(np.flatnonzero(others.converged))
        covs = problem.root @ np.linalg.inv(others.precision.T) @ problem.root.T
        excesses = others.ends.value - best.ends.value[others.ends.subjects]
        for k, eta, excess, cov in zip(
            others.ends.subjects, (problem.root @ others.ends.u).T, excesses, covs, strict=True
        ):
            estimates.other_modes.setdefault(int(subjects[k]), []).append(
                Mode(eta, float(excess), cov)
            )
        done += len(subjects)
        if progress:
            progress(done, count)
    return estimates


def _one_sided_gradients(search: Search, best: Examined) -> list[Floats]:
    """For each mode at a kink: half the gradient in u, across each boundary that holds it."""
    ends = best.ends.chosen(best.is_kink)
    found = search.kinks.settled(ends.subjects, ends.u).across if best.is_kink.any() else ()
    return [across[np.isfinite(across).all(axis=1)] for across in found]
