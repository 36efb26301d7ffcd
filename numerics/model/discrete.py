"""Binary, ordered, count and event observations."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import scipy  # its parts load on first use
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import likelihood
from etaproof.numerics.arithmetic.evaluator import compared, lifted
from etaproof.numerics.arithmetic.jets import Value, value_of, where
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.endpoints import Endpoint, Observations, Problems, Term, scored
from etaproof.numerics.model.expressions import FORMULA

_LOG = -2 * sp.log(likelihood.mean)


class Categorical(Endpoint):
    @property
    @abstractmethod
    def probabilities(self) -> Mapping[float, Expression]:
        """By the value of DV, in order."""

    @property
    def predicted(self) -> Expression:
        return sp.Add(*(sp.Rational(repr(float(k))) * p for k, p in self.probabilities.items()))

    def term(self, seen: Observations) -> Term:
        own: Value = np.nan
        chances = list(map(seen.at, self.probabilities.values()))
        for category, chance in zip(self.probabilities, chances, strict=True):
            own = where(seen.dv == category, chance, own)
        own = where(_are_sound(chances), own, np.nan)
        weights = (np.where(value_of(p) > 0, np.divide(1, value_of(p)), 0) for p in chances)
        deviance = lifted(_LOG, (likelihood.mean,), [own])
        return Term(deviance, list(zip(weights, chances, strict=True)))

    def problems(self, seen: Observations) -> Problems:
        names = ", ".join(f"{category:g}" for category in self.probabilities)
        yield ~np.isin(seen.dv, list(self.probabilities)), f"DV must be one of {names}"
        yield (
            ~_are_sound(list(map(seen.at, self.probabilities.values()))),
            "a probability is outside 0 to 1 at η = 0, or the cumulative ones do not rise",
        )
        yield from super().problems(seen)

    def drawn(self, seen: Observations, score: Floats) -> Any:
        *chances, _ = np.broadcast_arrays(*map(seen.at, self.probabilities.values()), score)
        passed = (np.cumsum(chances, axis=0)[:-1] < scipy.special.ndtr(score)).sum(axis=0)
        return np.where(_are_sound(chances), np.take(list(self.probabilities), passed), np.nan)


def _are_sound(chances: Sequence[Value]) -> Any:
    return reduce(np.logical_and, (compared(chance, ">=", 0.0) for chance in chances))


@dataclass(frozen=True)
class Binary(Categorical):
    """An endpoint whose DV is 1 with this probability, and 0 otherwise."""

    probability: Expression = field(metadata=FORMULA)

    @property
    def probabilities(self) -> Mapping[float, Expression]:
        return {0: 1 - self.probability, 1: self.probability}


@dataclass(frozen=True)
class Ordered(Categorical):
    """An endpoint with ordered `categories`. `cumulative` is P(DV ≤ each), for all but the last."""

    categories: Sequence[float]
    cumulative: Sequence[Expression] = field(metadata=FORMULA)

    def __post_init__(self) -> None:
        own = self.categories
        are_numbers = isinstance(own, (list, tuple, range)) and all(
            isinstance(k, Real) for k in own
        )
        if not are_numbers or len(own) < 2 or not all(a < b for a, b in pairwise(own)):
            raise InputError("categories must be a list of two or more rising numbers")
        if not isinstance(self.cumulative, (list, tuple)) or len(self.cumulative) != len(own) - 1:
            raise InputError(
                f"cumulative must list {len(own) - 1} probabilities: one for each category but "
                "the last"
            )

    @property
    def probabilities(self) -> Mapping[float, Expression]:
        steps = pairwise([0, *self.cumulative, 1])
        return dict(zip(self.categories, (high - low for low, high in steps), strict=True))


@dataclass(frozen=True)
class Count(Endpoint):
    """A Poisson endpoint; or a negative binomial one, of variance mean + dispersion · mean²."""

    mean: Expression = field(metadata=FORMULA)
    dispersion: Expression = field(default=0, metadata=FORMULA)

    @property
    def predicted(self) -> Expression:
        return self.mean

    @property
    def without_information(self) -> Sequence[Expression]:
        return (self.dispersion,)

    def term(self, seen: Observations) -> Term:
        mean, formula, weight = seen.at(self.mean), likelihood.POISSON, likelihood.POISSON_WEIGHT
        size: Value = 1.0
        if self.dispersion != 0:
            formula, weight = likelihood.NEGATIVE_BINOMIAL, likelihood.NEGATIVE_BINOMIAL_WEIGHT
            size = seen.at(1 / self.dispersion)
        symbols = likelihood.mean, likelihood.size, likelihood.y
        deviance = lifted(formula, symbols, [mean, size, seen.dv])
        information = lifted(weight, symbols, [value_of(mean), value_of(size), seen.dv])
        deviance = where(compared(mean, ">=", 0.0), deviance, np.nan)
        is_certain = (value_of(mean) == 0) & (seen.dv == 0)
        return Term(
            where(is_certain, 0.0, deviance), [(np.where(is_certain, 0, information), mean)]
        )

    def problems(self, seen: Observations) -> Problems:
        yield (seen.dv < 0) | (seen.dv != np.round(seen.dv)), "DV must be a count"
        yield from super().problems(seen)

    def drawn(self, seen: Observations, score: Floats) -> Any:
        mean, share = seen.at(self.mean), scipy.special.ndtr(score)
        if self.dispersion == 0:
            return scipy.stats.poisson.ppf(share, mean)
        size = seen.at(1 / self.dispersion)
        return scipy.stats.nbinom.ppf(share, size, size / (size + mean))


@dataclass(frozen=True)
class Event(Endpoint):
    """An endpoint of events: DV is 1 for one at that time, and 0 for none since the record before.

    The risk begins at the subject's first record. With `interval_censored`, DV = 1 means an event
    at some time since the record before. Unless `repeated`, the first event ends the follow-up.
    """

    hazard: Expression = field(metadata=FORMULA)
    interval_censored: bool = False
    repeated: bool = False

    @property
    def exposure(self) -> Expression:
        """The hazard's integral since this endpoint's record before."""
        return sp.Symbol(f"integral of the hazard where {self.when}")

    @property
    def integrals(self) -> Mapping[Expression, Expression]:
        return {self.exposure: self.hazard}

    @property
    def expressions(self) -> list[Expression]:
        return [*super().expressions, self.exposure]

    @property
    def predicted(self) -> Expression:
        return self.hazard

    @property
    def without_information(self) -> None:
        return None

    def term(self, seen: Observations) -> Term:
        symbols = likelihood.hazard, likelihood.exposure
        exposure = seen.at(self.exposure)
        exposure = where(value_of(exposure) >= 0, exposure, np.nan)
        formula = (
            likelihood.EVENT_SINCE_RECORD if self.interval_censored else likelihood.EVENT_AT_RECORD
        )
        with_event, without = (
            lifted(own, symbols, [hazard, exposure])
            for own, hazard in ((formula, seen.at(self.hazard)), (likelihood.NO_EVENT, 1.0))
        )
        return scored(where(seen.dv != 0, with_event, without))

    def problems(self, seen: Observations) -> Problems:
        yield ~np.isin(seen.dv, (0, 1)), "DV must be 1 for an event, or 0 for none"
        yield from super().problems(seen)

    def drawn(self, seen: Observations, score: Floats) -> Any:
        """Whether there was an event since the record before."""
        return 1.0 * (scipy.special.log_ndtr(score) > -seen.at(self.exposure))
