"""What every kind of observation gives: its log density, its information and a way to draw it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.arithmetic.jets import Value, value_of
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.expressions import FORMULA, expressions_in

Weighted = Sequence[tuple[Any, Value]]
"""Weights w and values x, for the information Σ w·(∂x/∂η)(∂x/∂η)ᵀ."""
Problems = Iterator[tuple[Any, str]]
"""Which observations something is wrong with, and what."""


@dataclass(frozen=True)
class Observations:
    """Arrays are (observations, subjects), or broadcast to that."""

    at: Formulas
    dv: Floats
    side: Any = 0.0
    """1 where the value is only known to be below DV, and −1 above."""
    limit: Any = np.nan
    truncates: bool = False
    """`limit` bounds the whole distribution, and not only a censored value."""
    at_population: Mapping[Expression, Floats] = field(default_factory=dict)
    """The values at η = 0, of the expressions that are taken there."""

    def spread(self, expression: Expression) -> Value:
        fixed = self.at_population.get(expression)
        return self.at(expression) if fixed is None else fixed


@dataclass(frozen=True)
class Term:
    deviance: Value
    """−2 log density, without log 2π."""
    gauss_newton: Weighted = ()
    further: Weighted = ()
    """What the expected information has beyond the Gauss-Newton one."""


@dataclass(frozen=True)
class Endpoint(ABC):
    when: Expression = field(default=1, kw_only=True, metadata=FORMULA)
    """Not 0 at its observations. Each belongs to the first endpoint that claims it."""

    @abstractmethod
    def term(self, seen: Observations) -> Term: ...

    @property
    @abstractmethod
    def predicted(self) -> Expression:
        """What its plots and tables of predictions show."""

    def drawn(self, seen: Observations, score: Floats) -> Any:
        """The DV at this quantile of its distribution, given as a standard normal score."""
        raise InputError("a likelihood of the model's own cannot be simulated")

    def problems(self, seen: Observations) -> Problems:
        """At η = 0."""
        yield seen.side != 0, "CENS is set, and only a normal endpoint can be censored"
        is_finite = np.isfinite(value_of(self.term(seen).deviance))
        yield ~is_finite, "the observation has no finite log likelihood at η = 0"

    def moments(self, seen: Observations) -> tuple[Any, Any, Any]:
        """The value, its mean and its variance, on the scale where it is normal; or else NaN."""
        return np.nan, np.nan, np.nan

    @property
    def expressions(self) -> list[Expression]:
        """All that is evaluated at its observations."""
        return list(expressions_in(self))

    @property
    def relative(self) -> Sequence[Expression]:
        """The predictions whose digits may matter however small they get."""
        return ()

    @property
    def taken_at_population(self) -> Sequence[Expression]:
        return ()

    @property
    def integrals(self) -> Mapping[Expression, Expression]:
        """States of its own, with their derivatives. Each of its observations empties them."""
        return {}

    @property
    def without_information(self) -> Sequence[Expression] | None:
        """It has no expected information if one of these depends on an eta. None: it never has."""
        return ()

    @property
    def remarks(self) -> Sequence[str]:
        """Sentences for a methods section."""
        return ["An observation that is not normal adds −2 log of its likelihood."]


@dataclass(frozen=True)
class Likelihood(Endpoint):
    """Observations with a −2 log likelihood of the model's own, which may use the column DV.

    `applies` is not 0 at them.
    """

    deviance: Expression = field(metadata=FORMULA)
    applies: Expression = field(default=None, metadata=FORMULA)
    prediction: Expression = field(default=None, metadata=FORMULA)

    def __post_init__(self) -> None:
        if self.applies is not None:
            object.__setattr__(self, "when", self.applies)

    def term(self, seen: Observations) -> Term:
        return scored(seen.at(self.deviance))

    def problems(self, seen: Observations) -> Problems:
        """It may well underflow at η = 0, and still have a mode."""
        return iter(())

    @property
    def predicted(self) -> Expression:
        return sp.exp(-self.deviance / 2) if self.prediction is None else self.prediction

    @property
    def without_information(self) -> None:
        return None


def scored(deviance: Value) -> Term:
    """Where the expected information is not known, the squared score only paces a search."""
    return Term(deviance, [(0.25, deviance)])
