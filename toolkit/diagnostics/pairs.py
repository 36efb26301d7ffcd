"""Each pair of etas: the EBEs' correlation, beside Ω's and the one that EBEs should show."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.diagnostics.studies import Study
from etaproof.numerics.gaussian import bands
from etaproof.numerics.gaussian.correlation import correlation, leave_one_out_correlation
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inference.simulation import obstacle_to_simulation, simulated_ebes
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.records import Records

_SIMULATED_SUBJECTS, _LEAST_REPEATS = 30_000, 4
# Work is records × etas² × repeats. The first takes about a second, and the second half a minute.
_USUAL_WORK, _MOST_WORK = 6e6, 1.5e8
_COST_OF_INTEGRATING = 60
_INFLUENTIAL = 3
_SAME = 1e-9  # correlations that differ by less do so by rounding, as where all are ±1


@dataclass(frozen=True)
class Pair:
    """A figure that cannot be had is NaN."""

    etas: tuple[str, str]
    observed: float
    """The EBEs' sample correlation. It is no estimate of the population's."""
    model: float
    """Ω's."""
    expected: float
    """That of Ω − mean C."""
    band: tuple[float, float]
    """Where 95% of such studies' `observed` would lie, if the model were true."""
    gaussian_band: tuple[float, float]
    """The same, from Ω − Cᵢ alone. It is `band` where nothing was simulated through a model."""
    without: Floats
    """`observed` without each subject."""

    @property
    def is_outside(self) -> bool:
        return self.observed < self.band[0] - _SAME or self.observed > self.band[1] + _SAME

    @property
    def influential(self) -> list[int]:
        """The subjects that move r most, by index."""
        change = np.nan_to_num(np.abs(self.without - self.observed))
        most = np.argsort(-change, kind="stable")[:_INFLUENTIAL].tolist()
        return [i for i in most if change[i] > _SAME]


def repeats_for(problem: Objective, records: Records) -> int:
    """Of the study, for its band; 0 if even the fewest would take too long."""
    work = len(records.time) * (len(problem.free) + 1) ** 2
    work *= 1 if problem.is_exact else _COST_OF_INTEGRATING
    repeats = max(
        int(min(_SIMULATED_SUBJECTS / len(records.ids), _USUAL_WORK / work)), _LEAST_REPEATS
    )
    return repeats if repeats * work <= _MOST_WORK else 0


def _through_model(study: Study, random: np.random.Generator) -> Floats | None:
    """For conditional means, Ω − Cᵢ is exact in any model, so nothing is simulated."""
    problem, records = study.problem, study.records
    if not (problem and records) or study.are_means or obstacle_to_simulation(problem, records):
        return None
    if not (repeats := repeats_for(problem, records)):
        return None
    with suppress(InputError):
        return bands.band(
            simulated_ebes(problem, records, repeats, random)[..., study.columns], random
        )
    return None


def pairs_of(study: Study, random: np.random.Generator) -> tuple[list[Pair], str]:
    """With how the bands were found: "model", "gaussian", or "" where there are none."""
    (count, d), omega, cov = study.eta.shape, study.omega, study.cov
    model = expected = np.full((d, d), np.nan)
    gaussian, simulated, method = np.full((3, d, d), np.nan), None, ""
    if omega is not None:
        model = bands.correlations(omega)
    whole = () if cov is None else cov[np.isfinite(cov).all(axis=(1, 2))]
    if omega is not None and len(whole) and d > 1:
        expected = bands.expected_correlations(omega, np.asarray(whole))
        if len(whole) > 2:
            gaussian = bands.band(bands.gaussian_ebes(omega, np.asarray(whole), random), random)
            simulated = _through_model(study, random)
            method = "gaussian" if simulated is None else "model"
    pairs = []
    for i, j in combinations(range(d), 2):
        observed, without = np.nan, np.full(count, np.nan)
        with suppress(InputError):  # too few subjects, or an eta that is constant
            observed = correlation(study.eta[:, i], study.eta[:, j])
            without = leave_one_out_correlation(study.eta[:, i], study.eta[:, j])
        band, normal = (
            (float(b[0, i, j]), float(b[2, i, j]))
            for b in (gaussian if simulated is None else simulated, gaussian)
        )
        names, own = (study.names[i], study.names[j]), (float(model[i, j]), float(expected[i, j]))
        pairs.append(Pair(names, observed, *own, band, normal, without))
    return pairs, method
