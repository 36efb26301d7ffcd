"""What is to be proved, and under which assumptions."""

from dataclasses import dataclass
from typing import Literal

from etaproof.derivations.expressions import Expression

type Relation = Literal["=", "<", "<=", ">", ">="]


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

    @property
    def expressions(self) -> tuple[Expression, ...]:
        """Both sides, and those of each given equation."""
        return (self.lhs, self.rhs, *(side for equation in self.given for side in equation))

    @property
    def larger_and_smaller(self) -> tuple[Expression, Expression]:
        return (self.rhs, self.lhs) if "<" in self.relation else (self.lhs, self.rhs)
