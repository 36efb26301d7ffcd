"""Matrix expressions, put together without SymPy's rewriting, which cancels X·X⁻¹ unseen."""

from collections.abc import Iterable

import sympy as sp

from etaproof.derivations.expressions import Expression

type Shape = tuple[Expression, Expression]


def product(*factors: Expression) -> Expression:
    """Of matrices in order, and of any scalars among them."""
    flat = [part for own in factors for part in (own.args if isinstance(own, sp.MatMul) else [own])]
    matrices = [part for part in flat if part.is_Matrix]
    scalar = sp.Mul(*(part for part in flat if not part.is_Matrix))
    whole = sp.MatMul(*matrices)  # which checks the shapes
    if any(own.is_ZeroMatrix for own in matrices) or scalar == 0:
        return sp.ZeroMatrix(*whole.shape)
    kept = [own for own in matrices if not own.is_Identity] or matrices[:1]
    if scalar != 1:
        return sp.MatMul(scalar, *kept)
    return kept[0] if len(kept) == 1 else sp.MatMul(*kept)


def total(shape: Shape, terms: Iterable[Expression]) -> Expression:
    kept = [term for term in terms if not term.is_ZeroMatrix]
    if len(kept) > 1:
        return sp.MatAdd(*kept)
    return kept[0] if kept else sp.ZeroMatrix(*shape)


def difference(left: Expression, right: Expression) -> Expression:
    """Of two scalars, or of two matrices."""
    if not left.is_Matrix:
        return left - right
    return total(left.shape, [left, product(sp.S.NegativeOne, right)])


def transposed(matrix: Expression) -> Expression:
    if matrix.is_Identity or matrix.is_ZeroMatrix:
        return matrix.T
    return matrix.arg if isinstance(matrix, sp.Transpose) else sp.Transpose(matrix)


def zero_like(node: Expression) -> Expression:
    return sp.ZeroMatrix(*node.shape) if node.is_Matrix else sp.S.Zero


def shape_of(node: Expression) -> Shape | None:
    """None for a scalar."""
    return tuple(node.shape) if node.is_Matrix else None


def sizes_in(*expressions: Expression) -> Expression:
    """A Tuple of the sides of every matrix in them."""
    matrices = sp.Tuple(*expressions).atoms(sp.MatrixExpr)
    return sp.Tuple(*{side for own in matrices for side in own.shape})
