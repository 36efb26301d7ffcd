"""Every subject's conditional mode, and what can be said at it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inference.search import Search, default_starts, inverted, start_points
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.layout import Layout, layouts
from etaproof.numerics.model.records import Indices, Records
from etaproof.numerics.results import DEFINITIONS, Definition

if TYPE_CHECKING:
    from etaproof.numerics.inference.sampling import Conditional, Predictions
    from etaproof.numerics.reference.subject import PreciseMode

MOST_STARTS = 10_000
Progress = Callable[[int, int], None]
"""Told how many subjects are done, and of how many."""
_SINGULAR = 1e-10  # least eigenvalue of the information's correlations, below which z has no digits


@dataclass(frozen=True)
class Mode:
    """A mode other than the best one found."""

    eta: Floats
    excess: float
    """How much higher its objective is: −2 log of the ratio of the two densities."""
    cov: Floats
    """By the exact Hessian."""


@dataclass(frozen=True, repr=False)
class Estimates:
    """Arrays have subjects first, in the order of the data, and etas in the order of `names`."""

    ids: Sequence[str]
    names: Sequence[str]
    converged: Flags
    observations: Indices
    reached: Floats
    """Where the search ended. It is a mode only where `converged`."""
    gradient: Floats
    """Of `deviance`, at `reached`. It is 0 for an eta of zero variance."""
    deviance: Floats
    """What the mode minimises: Σ[log v + (y − f)²/v] + ηᵀΩ⁻¹η, at `reached`."""
    informations: dict[str, Floats]
    """The data's information at `reached`, under each definition."""
    other_modes: dict[int, list[Mode]]
    """By the subject's index, for those that have any."""
    starts: int
    definition: Definition
    problem: Objective
    records: Records

    @cached_property
    def eta(self) -> Floats:
        """The modes. NaN for a subject that did not converge."""
        return np.where(self.converged[:, None], self.reached, np.nan)

    def covariance(self, definition: Definition) -> Floats:
        return self._gaussian(definition)[0]

    def _gaussian(self, definition: Definition) -> tuple[Floats, Floats]:
        require_definition(definition)
        cov, log_ratio = gaussian_of(self.problem, self.informations[definition])
        mask = np.where(self.converged, 1.0, np.nan)
        return cov * mask[:, None, None], log_ratio * mask

    @cached_property
    def _own(self) -> tuple[Floats, Floats]:
        return self._gaussian(self.definition)

    @property
    def cov(self) -> Floats:
        """The conditional covariance under `definition`."""
        return self._own[0]

    @property
    def objective(self) -> Floats:
        """deviance + log|Ω| − log|cov|, without 2π: NONMEM's OBJ."""
        return self.deviance + self._own[1]

    @property
    def minus_two_log_likelihood(self) -> Floats:
        """`objective`, with log 2π for each observation that is not censored."""
        records = self.records
        counts = np.bincount(records.subject, records.observed & (records.censored == 0))
        return np.asarray(self.objective + counts * math.log(2 * math.pi))

    @property
    def retained(self) -> Floats:
        """1 − cov/ω² for each eta: λ, where there is one eta. NaN where ω² is 0."""
        with np.errstate(invalid="ignore"):
            return np.asarray(
                1 - self.cov.diagonal(axis1=1, axis2=2) / self.problem.model.omega.diagonal()
            )

    @property
    def information(self) -> Floats:
        """R⁻¹, which exists even where R does not."""
        return np.where(self.converged[:, None, None], self.informations[self.definition], np.nan)

    @cached_property
    def h(self) -> Floats:
        """R⁻¹z. With `information`, it gives `information_posterior` the mode and `cov` back."""
        pull = (self.prior_gradient - self.gradient) / 2
        return np.asarray(np.einsum("sij,sj->si", self.information, self.eta) + pull)

    @property
    def prior_gradient(self) -> Floats:
        inverse_root = np.linalg.pinv(self.problem.root)
        return np.asarray(2 * self.reached @ inverse_root.T @ inverse_root)

    @cached_property
    def R(self) -> Floats:
        """The data-only covariance. NaN unless the data inform every eta that varies."""
        free, R = self.problem.free, np.full(self.information.shape, np.nan)
        own = np.nan_to_num(self.information[:, free[:, None], free])
        sd = np.sqrt(np.maximum(own.diagonal(axis1=1, axis2=2), 1e-300))
        scale = sd[:, None] * sd[:, :, None]
        exists = np.flatnonzero(np.linalg.eigvalsh(own / scale).min(axis=1, initial=1) > _SINGULAR)
        R[np.ix_(exists, free, free)] = np.linalg.inv((own / scale)[exists]) / scale[exists]
        return R

    @property
    def z(self) -> Floats:
        """The data-only estimate of the model linearised at the mode. NaN where `R` is."""
        free, z = self.problem.free, np.full(self.eta.shape, np.nan)
        z[:, free] = np.einsum("sij,sj->si", self.R[:, free[:, None], free], self.h[:, free])
        return z

    def conditional(self, *, draws: int = 0, seed: int = 0, samples: int = 4096) -> "Conditional":
        """The true conditional mean and covariance, with their errors, and any draws."""
        from etaproof.numerics.inference.sampling import conditional

        return conditional(self, draws, seed, samples)

    def predictions(
        self,
        times: Sequence[float] | None = None,
        *,
        level: float = 0.9,
        seed: int = 0,
        samples: int = 4096,
    ) -> "Predictions":
        """Population, plug-in and averaged predictions, at each observation or at `times`."""
        from etaproof.numerics.inference.sampling import predictions

        return predictions(self, times, level, seed, samples)

    def confirm(self, subject: str, digits: int = 30) -> "PreciseMode":
        """One subject's mode to many digits, by a slow path of its own in mpmath."""
        from etaproof.numerics.reference.subject import confirmed

        if str(subject) not in self.ids:
            raise InputError(f"there is no subject {subject}")
        return confirmed(self, list(self.ids).index(str(subject)), digits)

    def __repr__(self) -> str:
        counts = f"{len(self.ids)} subjects, {self.converged.sum()} converged"
        others = f"{len(self.other_modes)} with other modes from {self.starts} starts"
        return f"Estimates of {', '.join(self.names)}: {counts}, {others}"


def gaussian_of(problem: Objective, information: Floats) -> tuple[Floats, Floats]:
    """From the data's information (subjects, d, d): the covariance C, and log|Ω| − log|C|."""
    precision = problem.whitened(np.moveaxis(information, 0, -1))
    inverse = inverted(precision, np.zeros(precision.shape[1:]))
    with np.errstate(invalid="ignore"):
        cov = np.moveaxis(problem.root @ np.tensordot(problem.root, inverse.matrix, 1), -1, 0)
        return (cov + cov.mT) / 2, inverse.log_determinant


def require_definition(definition: str) -> None:
    if definition not in DEFINITIONS:
        raise InputError(
            f"covariance is {definition!r}; it must be one of {', '.join(DEFINITIONS)}"
        )


def prepared(problem: Objective, records: Records, layout: Layout) -> Layout:
    """Refuses a model that has no value at η = 0, and freezes variances without interaction."""
    mean, variance = problem.at_population(layout)
    scale = " on the log scale" if problem.model.error.log_scale else ""
    for bad, what in (
        (~np.isfinite(mean), f"the prediction has no finite value{scale} at η = 0"),
        (variance == 0, "the residual variance is zero at η = 0; add an additive part, or set MDV"),
        (
            ~(variance > 0) | np.isinf(variance),
            "the residual variance is not a positive number at η = 0",
        ),
    ):
        if bad.any():
            raise InputError(f"{records.place(layout.samples.data['row'][bad].min())}: {what}")
    return layout if problem.model.error.interaction else layout.with_sample_data(frozen=variance)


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
        observations=np.bincount(records.subject[records.observed], minlength=count),
        reached=np.zeros((count, d)),
        gradient=np.zeros((count, d)),
        deviance=np.zeros(count),
        informations={name: np.zeros((count, d, d)) for name in DEFINITIONS},
        other_modes={},
        starts=starts,
        definition="hessian" if problem.model.likelihood else definition,
        problem=problem,
        records=records,
    )
    done = 0
    for subjects, layout in layouts(records, problem.model, records.observed):
        own = None if near is None else inverse_root @ near[subjects].T
        with np.errstate(all="ignore"):
            best, others = Search(problem, prepared(problem, records, layout)).modes(points, own)
        u = best.ends.u
        estimates.converged[subjects], estimates.deviance[subjects] = (
            best.converged,
            best.ends.value,
        )
        estimates.reached[subjects] = (problem.root @ u).T
        estimates.gradient[subjects] = (
            2 * (u + problem.root.T @ best.local.gradient).T @ inverse_root
        )
        for name, information in best.local.informations.items():
            if problem.model.likelihood:  # only the Hessian is defined for it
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
