"""Results as data: a setting, and chains of steps that each carry their reason."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import with_parts
from etaproof.derivations.prover.claim import Claim, Declaration, Inequality, Relation
from etaproof.derivations.prover.kernel.logic import joined
from etaproof.derivations.prover.refutation.refuter import Point


class Abbreviation(sp.Expr):  # type: ignore[misc]
    """A short way to write a scalar formula of its arguments. The prover sees the formula."""

    is_commutative = True
    label: ClassVar[str]
    explanation: ClassVar[str] = ""

    def meaning(self) -> Expression:
        raise NotImplementedError


@dataclass(frozen=True)
class Step:
    relation: Relation
    expression: Expression
    reason: str
    using: tuple[Chain | Borrowed, ...] = ()
    """Equations whose right sides are put for their left sides, in turn, before it is proved."""


@dataclass(frozen=True)
class Chain:
    start: Expression
    steps: tuple[Step, ...] = ()
    label: str = ""
    is_aside: bool = False
    """It only serves the other chains, and is no part of what the result claims."""

    def equals(self, expression: Expression, reason: str, *using: Chain | Borrowed) -> Chain:
        return self._then(Step("=", expression, reason, using))

    def exceeds(self, expression: Expression, reason: str, *using: Chain | Borrowed) -> Chain:
        return self._then(Step(">", expression, reason, using))

    def is_at_least(self, expression: Expression, reason: str, *using: Chain | Borrowed) -> Chain:
        return self._then(Step(">=", expression, reason, using))

    def is_below(self, expression: Expression, reason: str, *using: Chain | Borrowed) -> Chain:
        return self._then(Step("<", expression, reason, using))

    def is_at_most(self, expression: Expression, reason: str, *using: Chain | Borrowed) -> Chain:
        return self._then(Step("<=", expression, reason, using))

    def _then(self, step: Step) -> Chain:
        return replace(self, steps=(*self.steps, step))

    @property
    def expressions(self) -> list[Expression]:
        return [self.start, *(step.expression for step in self.steps)]

    @property
    def end(self) -> Expression:
        return self.steps[-1].expression if self.steps else self.start

    @property
    def relation(self) -> Relation:
        """How the start stands to the end."""
        return joined([step.relation for step in self.steps])


@dataclass(frozen=True)
class Borrowed:
    """A chain of another result, at other values. These must meet that result's assumptions."""

    setting: Setting
    chain: Chain
    values: Mapping[Expression, Expression]

    def written(self, expression: Expression) -> Expression:
        """As it stands in the chain at those values."""
        return self.setting.unfolded(expression).xreplace(self.values)


def chain(start: Expression, label: str = "") -> Chain:
    return Chain(start, label=label)


def aside(start: Expression) -> Chain:
    return Chain(start, is_aside=True)


def over(top: Expression, bottom: Expression) -> Expression:
    """A fraction as it is argued. SymPy's own would cancel before the step could show it."""
    return sp.Mul(top, sp.Pow(bottom, -1, evaluate=False), evaluate=False)


def less(left: Expression, right: Expression) -> Expression:
    """A difference as it is argued."""
    return sp.Add(left, sp.Mul(-1, right, evaluate=False), evaluate=False)


@dataclass(frozen=True)
class Setting:
    """The model that results speak of."""

    assumptions: str
    meanings: Mapping[Expression, str]
    definitions: Mapping[Expression, Expression] = field(default_factory=dict)
    """Symbols that only abbreviate. The prover sees what they stand for."""
    spd: tuple[Expression, ...] = ()
    invertible: tuple[Expression, ...] = ()
    given: tuple[tuple[Expression, Expression], ...] = ()
    ordered: tuple[Inequality, ...] = ()
    normal: Mapping[Expression, tuple[Expression, Expression]] = field(default_factory=dict)
    """The mean and the variance of each random variable, given those before it."""

    def extended(self, more: Setting) -> Setting:
        return Setting(
            f"{self.assumptions} {more.assumptions}".strip(),
            {**self.meanings, **more.meanings},
            {**self.definitions, **more.definitions},
            self.spd + more.spd,
            self.invertible + more.invertible,
            self.given + more.given,
            self.ordered + more.ordered,
            {**self.normal, **more.normal},
        )

    def unfolded(self, expression: Expression) -> Expression:
        if expression not in self._unfolded:
            if isinstance(expression, Abbreviation):
                value = self.unfolded(expression.meaning())
            elif expression in self.definitions:
                value = self.unfolded(self.definitions[expression])
            else:
                value = with_parts(expression, self.unfolded)
            self._unfolded[expression] = value
        return self._unfolded[expression]

    @cached_property
    def _unfolded(self) -> dict[Expression, Expression]:
        return {}

    def claim(self, lhs: Expression, relation: Relation, rhs: Expression) -> Claim:
        stated = Claim(lhs, rhs, relation, self.spd, (), self.invertible, self.given, self.ordered)
        declared = tuple(Declaration(x, *own) for x, own in self.normal.items())
        return replace(stated, normal=declared).changed(self.unfolded)


@dataclass(frozen=True)
class Result:
    name: str
    title: str
    setting: Setting
    chains: tuple[Chain, ...]
    compute_figures: Callable[[], Mapping[str, Expression]] = dict

    @cached_property
    def figures(self) -> Mapping[str, Expression]:
        """Numbers computed from the result, by what they are."""
        return self.compute_figures()

    @property
    def conclusions(self) -> list[Chain]:
        """The result claims of each that its start stands so to its end."""
        return [own for own in self.chains if not own.is_aside]

    def at(self, label: str, values: Mapping[Expression, Expression]) -> Borrowed:
        (found,) = (own for own in self.chains if own.label == label)
        return Borrowed(self.setting, found, values)

    def forms(self) -> dict[str, Expression]:
        """Where each labelled chain ends, in terms of the setting's own inputs."""
        return {c.label: self.setting.unfolded(c.end) for c in self.chains if c.label}


@dataclass(frozen=True)
class Caution:
    """A tempting claim, and the exact point at which it fails."""

    name: str
    title: str
    setting: Setting
    lhs: Expression
    relation: Relation
    rhs: Expression
    point: Point
    lesson: str
