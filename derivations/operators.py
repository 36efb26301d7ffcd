"""Derivatives, sums, integrals and expectations: what acts on a formula and not on its value.

Equals may not be put for equals inside one, since what is assumed at a point need not hold near it.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope


class ScalarOperator(sp.Expr):  # type: ignore[misc]
    is_commutative = True


class MatrixOperator(sp.MatrixExpr):  # type: ignore[misc]
    pass


class MatrixDerivative(MatrixOperator):
    """A derivative that is a matrix. SymPy's own has no shape.

    By a scalar, it has the operand's shape, and of a scalar the variable's. Of a vector by a
    vector, it has a row for each entry of the variable, as SymPy's `diff` gives it.
    """

    def __new__(cls, operand: Expression, variable: Expression) -> Any:
        node = sp.Basic.__new__(cls, operand, variable)
        _ = node.shape
        return node

    @property
    def shape(self) -> tuple[Expression, Expression]:
        operand, variable = self.args
        if not variable.is_Matrix:
            return tuple(operand.shape)
        if not operand.is_Matrix or operand.shape == (1, 1):
            return tuple(variable.shape)
        if variable.cols == 1 and 1 in operand.shape:
            return variable.rows, operand.rows * operand.cols
        raise OutOfScope(f"the derivative of {operand} by {variable} has more than two indices")


BINDERS = (sp.Limit, sp.Subs, sp.Sum, sp.Product, sp.Integral)
"""Those whose variable has no meaning outside them."""
OPERATORS = (*BINDERS, sp.Derivative, ScalarOperator, MatrixOperator)


def bound_by(node: Expression) -> set[Expression]:
    """The variables that an operator ranges over, or differentiates by."""
    if isinstance(node, (sp.Limit, MatrixDerivative)):
        return {node.args[1]}
    return set(getattr(node, "variables", ()))


def with_parts(node: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The same node, with each of its parts changed."""
    if isinstance(node, sp.BlockMatrix):
        return sp.BlockMatrix([list(map(change, row)) for row in node.blocks.tolist()])
    parts = tuple(map(change, node.args))
    return node if parts == node.args else node.func(*parts)
