"""The true conditional distribution of each subject's etas, by importance sampling.

The proposal is a mixture of heavy-tailed distributions: one at each mode that matters, one over the
population, and one fitted to a pilot run, which follows a skew. Independent scramblings of a Sobol
sequence give the error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its parts load on first use, which most audits never come to

from etaproof.derivations.errors import InputError, require_seed
from etaproof.numerics import inputs
from etaproof.numerics.inference.estimates import Estimates, prepared
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.layout import Layout, layouts
from etaproof.numerics.model.records import Indices, Records, starts

_REPLICATES, _FREEDOM = 8, 5
_MOST_MODES, _NEGLIGIBLE_EXCESS = 3, 30.0
_LANES = 250_000
LEAST_SAMPLES, MOST_SAMPLES, MOST_DRAWN = 256, 2**20, 100_000_000


@dataclass(frozen=True)
class Conditional:
    mean: Floats
    cov: Floats
    mean_error: Floats
    """Standard errors of the sampling."""
    cov_error: Floats
    effective_samples: Floats
    draws: Floats
    """(subjects, draws, etas), resampled from the weighted samples."""
    shift: Floats
    """The mean less the mode, in the Gaussian approximation's SDs."""
    sd_ratio: Floats
    """The true SD over the Gaussian approximation's."""
    total_variation: Floats
    """The most by which the two distributions differ in the probability of any event."""
    objective: Floats
    """−2 log of the marginal likelihood, without 2π: what `Estimates.objective` approximates."""


@dataclass(frozen=True)
class Predictions:
    """One entry for each subject and time. The band leaves out the residual error."""

    id: Sequence[str]
    time: Floats
    dv: Floats
    population: Floats
    plug_in: Floats
    averaged: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class _Sample:
    subjects: Indices
    u: Floats
    """(subjects, samples, rank). Sample k belongs to replicate k mod 8."""
    weights: Floats
    log_proposal: Floats
    """Of the mixture, as a density of u, plus log of the number of samples."""
    objective: Floats


def conditional(estimates: Estimates, draws: int, seed: int, samples: int) -> Conditional:
    (count, d), root = estimates.reached.shape, estimates.problem.root
    if not isinstance(draws, int) or not 0 <= draws * count * d <= MOST_DRAWN:
        raise InputError(f"draws must be a whole number from 0 to {MOST_DRAWN // (count * d):,}")
    sampler = _Sampler(estimates, seed, samples)
    mean, cov = np.zeros((2, count, d)), np.zeros((2, count, d, d))
    effective, distance, drawn = np.empty(count), np.empty(count), np.empty((count, draws, d))
    objective = np.zeros(count)
    gaussian = sampler.in_u(
        np.nan_to_num(estimates.cov) + ~estimates.converged[:, None, None] * (root @ root.T)
    )
    for sample in sampler:
        who, eta, weights = sample.subjects, sample.u @ root.T, sample.weights
        parts = [
            _moments(eta[:, k::_REPLICATES], weights[:, k::_REPLICATES]) for k in range(_REPLICATES)
        ]
        for result, whole, each in zip(
            (mean, cov), _moments(eta, weights), zip(*parts, strict=True), strict=True
        ):
            result[:, who] = whole, np.std(each, axis=0, ddof=1) / np.sqrt(_REPLICATES)
        effective[who], objective[who] = 1 / (weights**2).sum(axis=1), sample.objective
        squares, log_scale = _standardised(
            sample.u, sampler.centres[who], np.linalg.cholesky(gaussian[who])
        )
        log_gaussian = -squares / 2 - log_scale - root.shape[1] / 2 * np.log(2 * np.pi)
        distance[who] = np.maximum(weights - np.exp(log_gaussian - sample.log_proposal), 0).sum(
            axis=1
        )
        for i, subject in enumerate(who if draws else ()):
            chance = np.random.default_rng([seed, subject]).random(draws)
            drawn[subject] = eta[i].take(
                np.searchsorted(np.cumsum(weights[i]), chance), 0, mode="clip"
            )
    unseen = estimates.observations == 0  # their distribution is the population's, exactly
    mean[:, unseen], cov[:, unseen], distance[unseen], objective[unseen] = 0, 0, 0, 0
    cov[0, unseen] = estimates.problem.model.omega
    sds = [np.sqrt(matrices.diagonal(axis1=1, axis2=2)) for matrices in (cov[0], estimates.cov)]
    with np.errstate(invalid="ignore"):
        gaps = (mean[0] - estimates.eta) / sds[1], sds[0] / sds[1]
    distance = np.where(estimates.converged, distance, np.nan)
    return Conditional(
        mean[0], cov[0], mean[1], cov[1], effective, drawn, *gaps, distance, objective
    )


def predictions(
    estimates: Estimates, times: Sequence[float] | None, level: float, seed: int, samples: int
) -> Predictions:
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, not {level!r}")
    records, wanted = estimates.records, estimates.records.observed
    if times is not None:
        records, wanted = with_times(
            records, inputs.floats("times", times), estimates.problem.model.covariates
        )
    return predictions_at(estimates, records, wanted, level, seed, samples)


def predictions_at(
    estimates: Estimates,
    records: Records,
    wanted: np.ndarray,
    level: float,
    seed: int,
    samples: int,
) -> Predictions:
    """`records` are the estimates' own, perhaps with more rows."""
    problem = estimates.problem
    groups, table = list(layouts(records, problem.model, wanted)), np.full((5, len(wanted)), np.nan)
    for sample in _Sampler(estimates, seed, samples):
        for members, layout in groups:
            for i in np.flatnonzero(np.isin(sample.subjects, members)):
                own = layout.subjects(np.searchsorted(members, sample.subjects[i : i + 1]))
                fixed = [np.zeros(len(problem.root)), estimates.eta[sample.subjects[i]]]
                etas = np.concatenate([fixed, sample.u[i] @ problem.root.T]).T
                curves = _curves(estimates, own, np.nan_to_num(etas), _accuracy(samples))
                curves[:, 1] += etas[:, 1].sum() * 0  # NaN, if the subject did not converge
                table[:, own.samples.data["row"].ravel()] = _summarised(
                    curves, sample.weights[i], level
                )
    ids = [records.ids[subject] for subject in records.subject[wanted]]
    return Predictions(ids, records.time[wanted], records.dv[wanted], *table[:, wanted])


def _accuracy(samples: int) -> float:
    """An integrator need only be well within the error of the sampling."""
    return 1e-7 if samples > 2048 else 1e-4


def _curves(estimates: Estimates, own: Layout, etas: Floats, accuracy: float) -> Floats:
    """(samples of one subject, sets of etas)."""
    problem, parts = estimates.problem, []
    with np.errstate(all="ignore"):
        for part, piece in problem.pieces(own, np.zeros(etas.shape[1], dtype=np.intp)):
            curve = problem.formulas(piece, etas[:, part], 0, accuracy)(problem.model.prediction)
            parts.append(np.broadcast_to(curve, piece.samples.time.shape))
    whole = np.concatenate(parts, axis=1).reshape(len(own.samples.time), etas.shape[1], -1)
    return whole.transpose(0, 2, 1).reshape(-1, etas.shape[1]).copy()


def _summarised(curves: Floats, weights: Floats, level: float) -> list[Floats]:
    drawn, weights = curves[:, 2:][:, weights > 0], weights[weights > 0]
    shares = [(1 - level) / 2, (1 + level) / 2]
    band = np.quantile(drawn, shares, axis=1, weights=weights, method="inverted_cdf")
    return [curves[:, 0], curves[:, 1], drawn @ weights, *band]


def with_times(records: Records, times: Floats, covariates: str) -> tuple[Records, np.ndarray]:
    """With a record at each time from a subject's first record on; and which those are.

    `times` is one sequence for all, or a row for each subject.
    """
    if (
        times.shape[:-1] not in ((), (len(records.ids),))
        or not times.ndim
        or not np.isfinite(times).all()
    ):
        raise InputError("times must be a sequence of finite numbers")
    first, count = starts(records.subject), len(records.time)
    records.refuse(
        (np.diff(records.time, prepend=0) < 0) & ~first,
        "TIME starts again, so `times` is ambiguous",
    )
    subject = np.concatenate(
        [records.subject, np.repeat(np.arange(len(records.ids)), times.shape[-1])]
    )
    time = np.concatenate(
        [records.time, np.broadcast_to(times, (len(records.ids), times.shape[-1])).ravel()]
    )
    order = np.lexsort([time, subject])
    earlier = np.maximum.accumulate(np.where(order < count, order, 0))
    keep = (records.subject[earlier] == subject[order]) & (records.time[earlier] <= time[order])
    order, earlier = order[keep], earlier[keep]
    is_new, later = order >= count, np.minimum(earlier + 1, count - 1)
    looks_ahead = (
        is_new & ~first[later] & (covariates == "next") & (records.time[earlier] < time[order])
    )
    rows = records.taken(earlier)
    return replace(
        rows,
        time=time[order],
        dv=np.where(is_new, np.nan, rows.dv),
        is_dose=rows.is_dose & ~is_new,
        covariates=records.taken(np.where(looks_ahead, later, earlier)).covariates,
    ), is_new


class _Sampler:
    def __init__(self, estimates: Estimates, seed: int, samples: int) -> None:
        if not isinstance(samples, int) or not LEAST_SAMPLES <= samples <= MOST_SAMPLES:
            raise InputError(
                f"samples must be a whole number from {LEAST_SAMPLES} to {MOST_SAMPLES:,}"
            )
        require_seed(seed)
        self.estimates, self.problem, self.samples = estimates, estimates.problem, samples
        if not self.problem.root.size:
            raise InputError("no eta varies, so there is no distribution to sample")
        self._inverse_root, rank = np.linalg.pinv(self.problem.root), self.problem.root.shape[1]
        self.centres = estimates.reached @ self._inverse_root.T
        precision = self.problem.whitened(np.moveaxis(estimates.informations["expected"], 0, -1))
        try:
            self._covs = np.linalg.inv(np.nan_to_num(precision.T))
        except np.linalg.LinAlgError:
            raise InputError("a subject's information is beyond 64-bit floats") from None
        each = 2 ** int(np.ceil(np.log2(samples / 4 / _REPLICATES)))
        random = np.random.default_rng(seed)
        shares = [
            scipy.stats.qmc.Sobol(rank + 1, rng=random).random(each)
            for _ in range((_MOST_MODES + 3) * _REPLICATES)
        ]
        cube = np.reshape(shares, (-1, _REPLICATES, each, rank + 1)).swapaxes(1, 2)
        cube = cube.reshape(len(cube), -1, rank + 1).clip(1e-12, 1 - 1e-12)
        self._standard = scipy.special.ndtri(cube[..., 1:]) / np.sqrt(
            scipy.special.chdtri(_FREEDOM, cube[..., :1]) / _FREEDOM
        )

    def in_u(self, covariances: Floats) -> Floats:
        return np.asarray(self._inverse_root @ covariances @ self._inverse_root.T)

    def __iter__(self) -> Iterator[_Sample]:
        records, size = self.estimates.records, max(1, _LANES // self.samples)
        unseen = np.flatnonzero(self.estimates.observations == 0)
        groups = layouts(records, self.problem.model, records.observed)
        seen = ((members, prepared(self.problem, records, layout)) for members, layout in groups)
        for members, layout in (*seen, (unseen, None)):
            for first in range(0, len(members), size):
                places = np.arange(first, min(first + size, len(members)))
                yield self._sample(members[places], layout and layout.subjects(places))

    def _sample(self, who: Indices, layout: Layout | None) -> _Sample:
        best = self.centres[who], self._covs[who]
        components = [(0 * best[0], np.broadcast_to(np.eye(best[0].shape[1]), best[1].shape)), best]
        others = [
            [
                mode
                for mode in self.estimates.other_modes.get(int(i), ())
                if mode.excess < _NEGLIGIBLE_EXCESS
            ]
            for i in who
        ]
        for k in range(min(_MOST_MODES - 1, max(map(len, others)))):
            centres, covs = best[0].copy(), best[1].copy()
            for i in (i for i, modes in enumerate(others) if k < len(modes)):
                centres[i], covs[i] = (
                    self._inverse_root @ others[i][k].eta,
                    self.in_u(others[i][k].cov),
                )
            components.append((centres, covs))
        pilot = self._weighted(who, layout, components, self._standard.shape[1] // 4)
        mean, cov = _moments(pilot.u, pilot.weights)
        components += [(mean, cov + best[1] / 20)] * 2
        return self._weighted(who, layout, components, self._standard.shape[1])

    def _weighted(
        self,
        who: Indices,
        layout: Layout | None,
        components: Sequence[tuple[Floats, Floats]],
        each: int,
    ) -> _Sample:
        shapes = [(centre, np.linalg.cholesky(cov)) for centre, cov in components]
        parts = [
            centre[:, None] + points[:each] @ root.mT
            for (centre, root), points in zip(shapes, self._standard, strict=False)
        ]
        u = np.concatenate(parts, axis=1)
        (count, samples, rank), densities = u.shape, []
        for centre, root in shapes:
            squares, log_scale = _standardised(u, centre, root)
            densities.append(-(_FREEDOM + rank) / 2 * np.log1p(squares / _FREEDOM) - log_scale)
        constant = scipy.special.gammaln((_FREEDOM + rank) / 2) - scipy.special.gammaln(
            _FREEDOM / 2
        )
        constant += np.log(each) - rank / 2 * np.log(_FREEDOM * np.pi)
        log_proposal = np.logaddexp.reduce(densities) + constant
        deviance = (u**2).sum(axis=2)
        # The proposal's far tails have no weight, and would only make an integrator struggle.
        farthest = np.linalg.norm(self.centres[who], axis=1, keepdims=True) + np.sqrt(rank) + 10
        owners, turns = np.nonzero(deviance < farthest**2)
        if layout is not None:
            data = np.full((count, samples), np.inf)
            eta = self.problem.root @ u[owners, turns].T
            data[owners, turns] = self.problem(
                layout, owners, eta, 0, _accuracy(self.samples)
            ).deviance
            deviance = deviance + np.where(np.isnan(data), np.inf, data)
        log_weights = -deviance / 2 - log_proposal
        total = scipy.special.logsumexp(log_weights, axis=1)
        objective = rank * np.log(2 * np.pi) - 2 * total
        return _Sample(who, u, np.exp(log_weights - total[:, None]), log_proposal, objective)


def _standardised(u: Floats, centre: Floats, root: np.ndarray) -> tuple[Floats, Floats]:
    """Squared distances in SDs, and the log of the root's determinant."""
    scores = (u - centre[:, None]) @ np.linalg.inv(root).mT
    log_scale = np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    return np.einsum("skr,skr->sk", scores, scores), log_scale


def _moments(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    shares = (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300))[:, :, None]
    mean = (shares * points).sum(axis=1)
    centred = points - mean[:, None]
    return mean, (shares * centred).mT @ centred
