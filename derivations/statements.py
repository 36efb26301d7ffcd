"""Results as data: a setting, and chains of steps that each carry their reason."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim, Relation
from etaproof.derivations.prover.refutation.refuter import Point


class Abbreviation(sp.Expr):  # type: ignore[misc]
    """A short way to write a scalar formula of its arguments. The prover sees the formula."""

    is_commutative = True
    label: ClassVar[str]

    def meaning(self) -> Expression:
        raise NotImplementedError


@dataclass(frozen=True)
class Step:
    relation: Relation
    expression: Expression
    reason: str
    cited: bool = False
    """The step rests on the textbook fact in `reason`, which is not proved here."""
    using: tuple[Chain, ...] = ()
    """Equations whose right sides are put for their left sides before the step is proved."""


@dataclass(frozen=True)
class Chain:
    start: Expression
    steps: tuple[Step, ...] = ()
    label: str = ""

    def equals(self, expression: Expression, reason: str, *using: Chain) -> Chain:
        return self._then(Step("=", expression, reason, using=using))

    def cites(self, expression: Expression, fact: str) -> Chain:
        return self._then(Step("=", expression, fact, cited=True))

    def exceeds(self, expression: Expression, reason: str) -> Chain:
        return self._then(Step(">", expression, reason))

    def is_below(self, expression: Expression, reason: str) -> Chain:
        return self._then(Step("<", expression, reason))

    def _then(self, step: Step) -> Chain:
        if step.relation != "=" and self.relation not in ("=", step.relation):
            raise ValueError("a chain that goes both up and down concludes nothing")
        return replace(self, steps=(*self.steps, step))

    @property
    def end(self) -> Expression:
        return self.steps[-1].expression if self.steps else self.start

    @property
    def relation(self) -> Relation:
        """How the start stands to the end."""
        return next((step.relation for step in self.steps if step.relation != "="), "=")


def chain(start: Expression, label: str = "") -> Chain:
    return Chain(start, label=label)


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

    def extended(self, more: Setting) -> Setting:
        return Setting(
            f"{self.assumptions} {more.assumptions}".strip(),
            {**self.meanings, **more.meanings},
            {**self.definitions, **more.definitions},
            self.spd + more.spd,
            self.invertible + more.invertible,
            self.given + more.given,
        )

    def unfolded(self, expression: Expression) -> Expression:
        while True:
            meanings = {short: short.meaning() for short in expression.atoms(Abbreviation)}
            replaced = expression.xreplace({**self.definitions, **meanings})
            if replaced == expression:
                return expression
            expression = replaced

    def claim(self, lhs: Expression, relation: Relation, rhs: Expression) -> Claim:
        given = tuple((self.unfolded(a), self.unfolded(b)) for a, b in self.given)
        sides = [self.unfolded(lhs), self.unfolded(rhs)]
        both = sp.Tuple(*sides)
        is_written_out = both.has(sp.ImmutableMatrix) and not both.has(sp.MatrixSymbol)
        if relation == "=" and sides[0].is_Matrix and is_written_out:
            # Real matrices are equal if the squares of their entries' differences sum to zero.
            left, right = (side.doit().as_explicit() for side in sides)
            sides = [sum(entry**2 for entry in left - right), sp.S.Zero]
        return Claim(sides[0], sides[1], relation, self.spd, (), self.invertible, given)


@dataclass(frozen=True)
class Result:
    name: str
    title: str
    setting: Setting
    chains: tuple[Chain, ...]
    figures: Mapping[str, Expression] = field(default_factory=dict)
    """Numbers computed from the result, by what they are."""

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
