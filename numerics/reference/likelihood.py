"""One subject's objective in mpmath. Its normal observations are one multivariate normal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import mpmath as mp
import numpy as np

from etaproof.numerics.model.continuous import Normal
from etaproof.numerics.model.discrete import Categorical, Count, Event
from etaproof.numerics.model.endpoints import Endpoint, Likelihood
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Records
from etaproof.numerics.reference.kinetics import Kinetics
from etaproof.numerics.reference.scope import Number, Scope, number
from etaproof.numerics.reference.solver import Solver


@dataclass(frozen=True)
class _Seen:
    row: int
    endpoint: Endpoint
    at: Scope
    at_population: Scope

    def spread(self, expression: Any, interaction: bool) -> Number:
        return (self.at if interaction else self.at_population)(expression)

    @property
    def moments(self) -> tuple[Number, Number]:
        own = self.endpoint
        assert isinstance(own, Normal)
        return self.at(own.mean), self.spread(own.variance, own.error.interaction)


class ReferenceSubject:
    def __init__(self, model: Model, records: Records, subject: int) -> None:
        self.model, self.records, self.subject = model, records, subject
        self.kinetics = Kinetics(model)
        self.free = np.flatnonzero(model.omega.diagonal() > 0).tolist()
        omega = [[number(model.omega[i, j]) for j in self.free] for i in self.free]
        self.precision = mp.matrix(omega) ** -1 if omega else mp.matrix(0)
        self._population = self._scopes([0] * len(model.etas)) if model.taken_at_population else {}

    def _scopes(self, eta: Sequence[Number]) -> dict[int, Scope]:
        found = Solver(self.kinetics, self.records, self.subject, eta).observations()
        return dict(sorted(found, key=lambda pair: pair[0]))

    def observations(self, eta: Sequence[Number]) -> list[_Seen]:
        endpoints = self.model.endpoints.values()
        return [
            _Seen(
                row,
                next(own for own in endpoints if at(own.when)),
                at,
                self._population.get(row, at),
            )
            for row, at in self._scopes(eta).items()
        ]

    def deviance(self, eta: Sequence[Number]) -> Number:
        every = self.observations(eta)
        pairs = [(a, b) for a in range(len(self.free)) for b in range(len(self.free))]
        total = mp.fsum(
            eta[self.free[a]] * self.precision[a, b] * eta[self.free[b]] for a, b in pairs
        )
        for block in self._blocks(every):
            means, covariance = self._joint(block, every)
            residuals = mp.matrix([self._scaled(seen, self.records.dv) for seen in block]) - means
            total += mp.log(mp.det(covariance)) + mp.fdot(
                residuals, mp.lu_solve(covariance, residuals)
            )
        return total - 2 * mp.fsum(mp.log(self._chance(seen)) for seen in every)

    def _scaled(self, seen: _Seen, values: Any) -> Number:
        assert isinstance(seen.endpoint, Normal)
        value = number(values[seen.row])
        return (
            (mp.log(max(value, 0)) if value == value else value)
            if seen.endpoint.error.log_scale
            else value
        )

    def _blocks(self, every: Sequence[_Seen]) -> list[list[_Seen]]:
        normal = [
            s for s in every if isinstance(s.endpoint, Normal) and not self.records.censored[s.row]
        ]
        is_joint = normal and (self.model.shared_errors or self.model.autocorrelations)
        return [normal] if is_joint else [[seen] for seen in normal]

    def _joint(self, block: Sequence[_Seen], every: Sequence[_Seen]) -> tuple[Any, Any]:
        records, shared = self.records, self.model.shared_errors
        means, variances = zip(*(seen.moments for seen in block), strict=True)
        covariance = mp.diag(variances)

        def is_unbroken(a: _Seen, b: _Seen) -> bool:
            return not records.is_reset[a.row + 1 : b.row + 1].any()

        def leader(seen: _Seen) -> _Seen:
            """The first observation of its group."""
            return next(
                own
                for own in every
                if isinstance(own.endpoint, Normal)
                and (records.group[own.row : seen.row + 1] == records.group[seen.row]).all()
                and is_unbroken(own, seen)
            )

        for (i, a), (j, b) in combinations(enumerate(block), 2):
            assert isinstance(b.endpoint, Normal)
            entry, rho = 0, b.endpoint.error.autocorrelation
            if rho is not None and a.endpoint is b.endpoint and is_unbroken(a, b):
                entry = mp.sqrt(variances[i] * variances[j])
                chain = [own for own in block[i : j + 1] if own.endpoint is b.endpoint]
                for earlier, own in zip(chain, chain[1:], strict=False):  # noqa: RUF007
                    gap = number(records.time[own.row]) - number(records.time[earlier.row])
                    entry *= own.at(rho) ** gap
            for (p, q), sigma in shared.sigma.items() if shared else ():
                assert shared
                parts = (a, shared.slopes[p]), (a, sigma), (b, shared.slopes[q])
                own = mp.fprod(seen.spread(e, shared.interaction) for seen, e in parts)
                if leader(a) is not leader(b):
                    listed = shared.between_groups.get(p, ())
                    k = len(
                        {leader(seen).row for seen in block if leader(seen).row < leader(a).row}
                    )
                    own *= leader(b).spread(listed[k], shared.interaction) if k < len(listed) else 0
                entry += own
            covariance[i, j] = covariance[j, i] = entry
        return mp.matrix(means), covariance

    def _chance(self, seen: _Seen) -> Number:
        """Its factor in the likelihood, but for a normal density."""
        own, at, y = seen.endpoint, seen.at, number(self.records.dv[seen.row])
        if isinstance(own, Likelihood):
            return mp.exp(-at(own.deviance) / 2)
        if isinstance(own, Categorical):
            return at(own.probabilities[self.records.dv[seen.row]])
        if isinstance(own, Count):
            mean, dispersion = at(own.mean), at(own.dispersion)
            if not dispersion:
                return mean**y * mp.exp(-mean) / mp.factorial(y)
            p = 1 / (1 + dispersion * mean)
            return mp.binomial(y + 1 / dispersion - 1, y) * p ** (1 / dispersion) * (1 - p) ** y
        if isinstance(own, Event):
            survival = mp.exp(-at(own.exposure))
            return (
                survival
                if not y
                else 1 - survival
                if own.interval_censored
                else at(own.hazard) * survival
            )
        return self._censored(seen, seen.moments[0]) / self._kept(seen)

    def _censored(self, seen: _Seen, mean: Number) -> Number:
        side, sd = int(self.records.censored[seen.row]), mp.sqrt(seen.moments[1])
        if not side:
            return mp.mpf(1)
        value, limit = (self._scaled(seen, own) for own in (self.records.dv, self.records.limit))
        if not sd:
            return mp.mpf(side * (value - mean) > 0)
        beyond = mp.ncdf(side * (limit - mean) / sd) if mp.isfinite(limit) else 0
        return mp.ncdf(side * (value - mean) / sd) - beyond

    def _kept(self, seen: _Seen) -> Number:
        (mean, variance), limit = seen.moments, self._scaled(seen, self.records.limit)
        if not (self.model.tool_rules.limit_truncates and mp.isfinite(limit)):
            return 1
        side = int(self.records.censored[seen.row]) or (1 if limit < mean else -1)
        return mp.ncdf(side * (mean - limit) / mp.sqrt(variance))

    def _nudged(self, eta: Sequence[Number], index: int, h: Number) -> list[Number]:
        return [value + h * (k == index) for k, value in enumerate(eta)]

    def slope(self, eta: Sequence[Number], h: Number) -> list[Number]:
        """Half the gradient in the etas that vary, by central differences."""
        ends = ([self.deviance(self._nudged(eta, i, s * h)) for s in (1, -1)] for i in self.free)
        return [(up - down) / (4 * h) for up, down in ends]

    def covariance(self, eta: Sequence[Number], h: Number) -> Any:
        size, cov = len(self.free), mp.zeros(len(eta))
        if self.model.has_information:
            precision = self.precision + self._information(eta, h)
        else:
            h = mp.eps ** (mp.mpf(1) / 4)
            ends = (
                [self.slope(self._nudged(eta, i, s * h), h) for s in (1, -1)] for i in self.free
            )
            precision = mp.matrix(
                [[(a - b) / (2 * h) for a, b in zip(*own, strict=True)] for own in ends]
            )
        inverse = precision**-1 if size else precision
        for a in range(size):
            for b in range(size):
                cov[self.free[a], self.free[b]] = inverse[a, b]
        return cov

    def _weighted(self, every: Sequence[_Seen]) -> list[tuple[Any, Any, Any]]:
        """Means, their weights, and any covariance that adds information of its own."""
        found = []
        for block in self._blocks(every):
            means, covariance = self._joint(block, every)
            found.append((means, covariance**-1, covariance))
        for seen in every:
            own, pairs = seen.endpoint, []
            if isinstance(own, Categorical):
                pairs = [(p, 1 / p if p else 0) for p in map(seen.at, own.probabilities.values())]
            elif isinstance(own, Count):
                mean = seen.at(own.mean)
                pairs = [(mean, 1 / (mean + seen.at(own.dispersion) * mean**2) if mean else 0)]
            elif self.records.censored[seen.row]:
                mean, variance = seen.moments
                if variance and mp.isfinite(mean):  # or else it is certain, and says nothing
                    chance = partial(self._censored, seen)
                    pairs = [(mean, -mp.diff(lambda f, own=chance: mp.log(own(f)), mean, 2))]
            found += [(mp.matrix([x]), mp.matrix([w]), mp.zeros(1)) for x, w in pairs]
        return found

    def _information(self, eta: Sequence[Number], h: Number) -> Any:
        information = mp.zeros(len(self.free))
        ends = [
            [self._weighted(self.observations(self._nudged(eta, i, s * h))) for s in (1, -1)]
            for i in self.free
        ]
        for k, (_, weights, _) in enumerate(self._weighted(self.observations(eta))):
            means, spreads = (
                [(up[k][p] - down[k][p]) / (2 * h) for up, down in ends] for p in (0, 2)
            )
            for a in range(len(ends)):
                for b in range(len(ends)):
                    product = weights * spreads[a] * weights * spreads[b]
                    trace = mp.fsum(product[i, i] for i in range(product.rows))
                    information[a, b] += (means[a].T * weights * means[b])[0] + trace / 2
        return information
