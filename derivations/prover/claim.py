"""What is to be proved, and under which assumptions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import sympy as sp

from etaproof.derivations.expressions import Expression

type Relation = Literal["=", "<", "<=", ">", ">="]
type Inequality = tuple[Expression, Literal[">", ">="], Expression]


class Declaration(NamedTuple):
    """A random scalar or column: its mean, plus normal noise that is independent of all before it.

    The mean may be linear in earlier variables. Outside an expectation, the variable is a real
    symbol like any other.
    """

    variable: Expression
    mean: Expression
    covariance: Expression
    """Of the noise. For a scalar it is the variance."""


@dataclass(frozen=True)
class Claim:
    """lhs `relation` rhs, for real matrices of every size and all scalars that the symbols allow.

    Between matrices, `>` says that the difference is symmetric positive definite.
    """

    lhs: Expression
    rhs: Expression
    relation: Relation = "="
    spd: tuple[Expression, ...] = ()
    symmetric: tuple[Expression, ...] = ()
    invertible: tuple[Expression, ...] = ()
    given: tuple[tuple[Expression, Expression], ...] = ()
    ordered: tuple[Inequality, ...] = ()
    """Inequalities that are given."""
    normal: tuple[Declaration, ...] = ()

    @property
    def random(self) -> tuple[Expression, ...]:
        return tuple(own.variable for own in self.normal)

    @property
    def hypotheses(self) -> tuple[Expression, ...]:
        """The sides of each given equation and inequality."""
        pairs = (*self.given, *((larger, smaller) for larger, _, smaller in self.ordered))
        return tuple(side for pair in pairs for side in pair)

    @property
    def declared(self) -> tuple[Expression, ...]:
        """Each random variable, its mean and its covariance."""
        return tuple(part for own in self.normal for part in own)

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return (self.lhs, self.rhs, *self.hypotheses, *self.declared)

    @property
    def larger_and_smaller(self) -> tuple[Expression, Expression]:
        return (self.rhs, self.lhs) if "<" in self.relation else (self.lhs, self.rhs)

    @property
    def is_strict(self) -> bool:
        return "=" not in self.relation

    @property
    def as_inequality(self) -> Inequality:
        larger, smaller = self.larger_and_smaller
        return larger, ">" if self.is_strict else ">=", smaller

    @property
    def assumptions(self) -> Claim:
        return self.about(sp.S.Zero, sp.S.Zero)

    def about(self, lhs: Expression, rhs: Expression, relation: Relation = "=") -> Claim:
        """Another claim under the same assumptions."""
        return replace(self, lhs=lhs, rhs=rhs, relation=relation)

    def changed(self, change: Callable[[Expression], Expression]) -> Claim:
        """With each of its `expressions` changed."""
        return replace(
            self.about(change(self.lhs), change(self.rhs), self.relation),
            given=tuple((change(left), change(right)) for left, right in self.given),
            ordered=tuple((change(a), relation, change(b)) for a, relation, b in self.ordered),
            normal=tuple(Declaration(*map(change, own)) for own in self.normal),
        )
