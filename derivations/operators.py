"""Derivatives, sums, integrals and expectations: what acts on a formula and not on its value.

Equals may not be put for equals inside one, since what is assumed at a point need not hold near it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import sympy as sp

from etaproof.derivations.errors import InputError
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


class Moment(sp.Expr):  # type: ignore[misc]
    """A mean of one operand, or a covariance of two. Its other parts are what is conditioned on.

    It depends on the claim's declarations, whose symbols are not among its parts.
    """

    is_number = False
    arity: int

    @property
    def operands(self) -> tuple[Expression, ...]:
        return tuple(self.args[: self.arity])

    @property
    def given(self) -> tuple[Expression, ...]:
        return tuple(self.args[self.arity :])

    @property
    def label(self) -> str:
        return "E" if self.arity == 1 else "Var" if len(set(self.operands)) == 1 else "Cov"

    def _sympystr(self, printer: Any) -> str:
        operands = dict.fromkeys(self.operands)
        lists = (", ".join(map(printer._print, own)) for own in (operands, self.given) if own)
        form = "E[{}]" if self.arity == 1 else f"{self.label}({{}})"
        return form.format(" | ".join(lists))


class Mean(ScalarOperator, Moment):
    arity = 1


class Covariance(ScalarOperator, Moment):
    arity = 2


class MatrixMean(MatrixOperator, Moment):
    arity = 1

    @property
    def shape(self) -> tuple[Expression, Expression]:
        return tuple(self.args[0].shape)


class MatrixCovariance(MatrixOperator, Moment):
    arity = 2

    @property
    def shape(self) -> tuple[Expression, Expression]:
        return tuple(own.rows if own.is_Matrix else sp.S.One for own in self.operands)


def expectation(x: Expression, given: Any = ()) -> Expression:
    """E[x | given] of a scalar or a matrix, for `prove`, whose `normal` says what is random.

    `given` is a scalar or a column that is linear in the random variables, or a list of them.
    SymPy's `diff` and `subs` do not see the declarations; write `Derivative`, or change `normal`.
    """
    x = _formula("x", x)
    return (MatrixMean if x.is_Matrix else Mean)(x, *_conditioning(given))


def variance(x: Expression, given: Any = ()) -> Expression:
    """Var(x | given), for `prove`. Of a column it is the covariance matrix. See `expectation`."""
    return covariance(x, x, given)


def covariance(x: Expression, y: Expression, given: Any = ()) -> Expression:
    """Cov(x, y | given) = E[xyᵀ] − E[x]E[y]ᵀ of scalars or columns. See `expectation`."""
    x, y = _column("x", x), _column("y", y)
    kind = MatrixCovariance if x.is_Matrix or y.is_Matrix else Covariance
    return kind(x, y, *_conditioning(given))


def _conditioning(given: Any) -> list[Expression]:
    forms = given if isinstance(given, (tuple, list)) else [given]
    return [_column("given", form) for form in forms]


def _column(name: str, value: Any) -> Expression:
    value = _formula(name, value)
    if value.is_Matrix and value.cols != 1:
        raise InputError(
            f"{name} must be a scalar or a column, and {value} is {value.rows}×{value.cols}"
        )
    return value


def _formula(name: str, value: Any) -> Expression:
    if isinstance(value, sp.MatrixBase):
        return value.as_immutable()
    if not isinstance(value, sp.Expr):
        raise InputError(f"{name} must be a SymPy expression, not {type(value).__name__}")
    return value


BINDERS = (sp.Limit, sp.Subs, sp.Sum, sp.Product, sp.Integral)
"""Those whose variable has no meaning outside them."""
DERIVATIVES = (sp.Derivative, MatrixDerivative)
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


@lru_cache(maxsize=4096)
def is_plain(node: Expression) -> bool:
    """Whether it has no operator and no block matrix in it."""
    return not isinstance(node, (*OPERATORS, sp.BlockMatrix)) and all(map(is_plain, node.args))
