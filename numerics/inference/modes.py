"""Every subject's conditional mode, and what can be said at it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inference.evaluate_at import gaussian_of, weighted_residuals
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.doubts import doubts_at
from etaproof.numerics.model.records import Indices, Records
from etaproof.numerics.results import DEFINITIONS, Definition

_FAR = 5  # SDs of the population, which 1 true eta in 1.7 million exceeds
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
class Modes:
    """Arrays have subjects first, in the order of the data, and etas in the order of `names`."""

    ids: Sequence[str]
    names: Sequence[str]
    converged: Flags
    at_kink: Flags
    """The mode has no gradient. `gradient` and the informations are then those of one side."""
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
    one_sided_gradients: dict[int, Floats]
    """For each mode at a kink: `gradient`, and then that across each boundary that holds it."""
    starts: int
    definition: Definition
    problem: Objective
    records: Records

    @cached_property
    def eta(self) -> Floats:
        """The modes. NaN for a subject that did not converge."""
        return np.where(self.converged[:, None], self.reached, np.nan)

    @cached_property
    def doubts(self) -> dict[int, str]:
        """By the subject's index: why the model's own tool may compute something else."""
        return doubts_at(self.problem.model, self.records, self.reached)

    @property
    def notes(self) -> Sequence[str]:
        """What the data hold that has no effect, and etas so far out that they suggest a slip."""
        sds = np.sqrt(self.problem.model.omega.diagonal())
        far = list(compress(self.ids, (np.abs(self.eta) > _FAR * sds).any(axis=1)))
        if not far:
            return self.records.notes
        who = (
            f"Subject {far[0]} has"
            if len(far) == 1
            else f"Subject {far[0]} and {len(far) - 1:,} more have"
        )
        advice = (
            "Look for a wrong dose or unit, a code such as −99, or pooled kinds of observation."
        )
        return [*self.records.notes, f"{who} an eta beyond {_FAR} SDs. {advice}"]

    def covariance(self, definition: Definition) -> Floats:
        return self._gaussian(definition)[0]

    def _gaussian(self, definition: Definition) -> tuple[Floats, Floats]:
        require_definition(definition)
        cov, log_ratio = gaussian_of(self.problem, self.informations[definition])
        mask = np.where(self.converged & np.isfinite(log_ratio), 1.0, np.nan)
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
        """`objective`, with log 2π for each normal observation that is not censored."""
        records = self.records
        is_normal = np.isfinite(weighted_residuals(self.problem, records, self.reached))
        counts = np.bincount(records.subject, is_normal)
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
        pull = (self.prior_gradient - self.gradient * ~self.at_kink[:, None]) / 2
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

    def __repr__(self) -> str:
        counts = f"{len(self.ids)} subjects, {self.converged.sum()} converged"
        others = f"{len(self.other_modes)} with other modes from {self.starts} starts"
        return f"Estimates of {', '.join(self.names)}: {counts}, {others}"


def require_definition(definition: str) -> None:
    if definition not in DEFINITIONS:
        raise InputError(
            f"covariance is {definition!r}; it must be one of {', '.join(DEFINITIONS)}"
        )
