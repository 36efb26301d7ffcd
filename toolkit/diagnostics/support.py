"""How well the data support each subject's etas, and which subjects are worth a look."""

from contextlib import suppress
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.diagnostics.studies import Study
from etaproof.numerics.gaussian.bands import gaussian_draws
from etaproof.numerics.gaussian.shrinkage import Convention
from etaproof.numerics.inputs import Floats
from etaproof.runs.summary_formulas import KINDS, Sample, eta_shrinkage

INFORMATIVE = 0.5
"""The fraction retained from which a subject's data outweigh the population."""
ALIKE, UNLIKE = 0.1, 0.3
"""A gap between EBEs in ω, and a gap between fractions retained."""
NEAR, WEAK = 0.5, 0.4
"""Every eta within this many ω of 0, with less than this retained on average."""
_UNINFORMED = 0.1
CONVENTION = Convention()
_DRAWS, _MOST_EACH = 1000, 20
_MOST_WORK = 2e5  # records × etas, for draws from the true distribution
_NEIGHBOURS, _MOST_CONTRASTS = 25, 5


@dataclass(frozen=True)
class Marginal:
    """One eta. A figure that cannot be had is NaN."""

    name: str
    omega: float
    """The population's SD."""
    shrinkage: float
    """Under `CONVENTION`."""
    expected_shrinkage: float
    """On the same scale, from the conditional variances: NONMEM's EBVSHRINKSD."""
    informative: int | None
    skewness: float
    outlying: list[int]
    """Subjects, by index, the furthest first."""


@dataclass(frozen=True)
class Contrast:
    """Two subjects, by index, with similar EBEs and different amounts of information."""

    eta: int
    weak: int
    strong: int


def retained_of(study: Study) -> Floats:
    """1 − C/ω², for each subject and eta."""
    if study.omega is None or study.cov is None:
        return np.full(study.eta.shape, np.nan)
    return np.asarray(1 - study.cov.diagonal(axis1=1, axis2=2) / study.omega.diagonal())


def marginals_of(study: Study, retained: Floats) -> list[Marginal]:
    (count, d), eta = study.eta.shape, study.eta
    omega = np.full((d, d), np.nan) if study.omega is None else study.omega
    sample = Sample(eta, np.isfinite(retained) | np.isnan(retained).all(axis=0), omega, study.cov)
    shrinkage = eta_shrinkage(Sample(eta, np.ones(eta.shape, dtype=bool), omega), CONVENTION)
    expected = np.full(d, np.nan) if study.cov is None else KINDS["ebv-sd"].formula(sample)
    # An EBE has the variance ω² × retained. Where that is not known, ω² errs on the quiet side.
    sd = np.sqrt(omega.diagonal() * np.clip(np.nan_to_num(retained, nan=1), 0.1, 1))
    with np.errstate(all="ignore"):
        z = eta / sd if study.omega is not None else (eta - eta.mean(axis=0)) / eta.std(axis=0)
        scores = np.nan_to_num(np.abs(z))
    limit = NormalDist().inv_cdf(1 - 0.025 / (count * d))  # passed by chance in one study of 20
    skewness, found = KINDS["skewness"].formula(sample), []
    for j, (name, kept) in enumerate(zip(study.names, retained.T, strict=True)):
        own = float(np.sqrt(omega[j, j])), float(shrinkage[j]), float(expected[j])
        informative = None if np.isnan(kept).all() else int((kept >= INFORMATIVE).sum())
        outlying = np.argsort(-scores[:, j])[: (scores[:, j] > limit).sum()].tolist()
        found.append(Marginal(name, *own, informative, float(skewness[j]), outlying))
    return found


def contrasts_of(study: Study, retained: Floats) -> list[Contrast]:
    """The sharpest, with no subject in two."""
    found = []
    for j in range(len(study.names)) if study.omega is not None else ():
        assert study.omega is not None
        order = np.argsort(study.eta[:, j])
        eta, kept = study.eta[order, j] / np.sqrt(study.omega[j, j]), retained[order, j]
        for lag in range(1, min(len(order), _NEIGHBOURS)):
            gap, apart = np.nan_to_num(kept[lag:] - kept[:-lag]), eta[lag:] - eta[:-lag]
            merit = np.where((apart < ALIKE) & (np.abs(gap) > UNLIKE), np.abs(gap) - apart / 100, 0)
            for k in np.argsort(-merit)[: min(np.count_nonzero(merit), 2 * _MOST_CONTRASTS)]:
                ends = int(order[k]), int(order[k + lag])
                found.append((merit[k], Contrast(j, *(ends if gap[k] > 0 else ends[::-1]))))
    chosen, taken = list[Contrast](), set[int]()
    for _, contrast in sorted(found, key=lambda pair: -pair[0]):
        if len(chosen) < _MOST_CONTRASTS and not taken & {contrast.weak, contrast.strong}:
            chosen.append(contrast)
            taken |= {contrast.weak, contrast.strong}
    return chosen


def near_for_lack_of_data(study: Study, retained: Floats) -> list[int]:
    """The least supported first."""
    if study.omega is None:
        return []
    is_near = (np.abs(study.eta) < NEAR * np.sqrt(study.omega.diagonal())).all(axis=1)
    # An eta that no subject's data bear on, as where ω is nearly 0, says nothing of any one.
    counts = (retained > _UNINFORMED).any(axis=0)
    mean = retained[:, counts | ~counts.any()].mean(axis=1)
    rows = np.flatnonzero(is_near & (mean < WEAK))
    return list(rows[np.argsort(mean[rows], kind="stable")].tolist())


def draws_of(study: Study, seed: int) -> tuple[Floats | None, str]:
    """(subjects, draws, etas), and what they are from: "posterior", "gaussian", or ""."""
    each = int(np.clip(_DRAWS // len(study.ids), 1, _MOST_EACH))
    problem, records = study.problem, study.records
    if (
        problem
        and records
        and len(records.time) * len(problem.free) * (1 if problem.is_exact else 20) < _MOST_WORK
    ):
        with suppress(InputError):
            true = study.modes().conditional(draws=each, seed=seed, samples=study.samples)
            return true.draws[..., study.columns], "posterior"
    if study.cov is None:
        return None, ""
    # Where only the SDs are known, each eta's draws are right, and their joint picture is not.
    noise = gaussian_draws(np.nan_to_num(study.cov), each, np.random.default_rng(seed))
    return study.eta[:, None] + noise, "gaussian"
