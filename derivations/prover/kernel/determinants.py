"""Trusted: the laws of determinants."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import product
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem, established


def law_for(setting: Claim, matrix: Expression) -> Theorem:
    """The determinant of a product, a multiple, a power, a transpose, I, 0 or a 1×1 matrix."""
    return established(setting.about(sp.Determinant(matrix), _value(matrix)))


def _value(matrix: Expression) -> Expression:
    if matrix.rows == 1:
        return sp.Trace(matrix)
    if matrix.is_Identity or matrix.is_ZeroMatrix:
        return sp.Integer(bool(matrix.is_Identity))
    if isinstance(matrix, sp.Transpose):
        return sp.Determinant(matrix.arg)
    if isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer:
        return sp.Determinant(matrix.base) ** matrix.exp
    if isinstance(matrix, sp.MatMul):
        scalar, factors = matrix.as_coeff_matrices()
        ends = [k for k, factor in enumerate(factors, 1) if factor.cols == matrix.rows]
        squares = [product(*factors[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
        if squares != [matrix]:
            return scalar**matrix.rows * sp.Mul(*map(sp.Determinant, squares))
    raise Rejected("no law gives this determinant")


def sylvester(setting: Claim, left: Expression, right: Expression) -> Theorem:
    """det(I + AB) = det(I + BA), for any A and B that can be multiplied both ways."""
    if left.shape != right.shape[::-1]:
        raise Rejected("the two cannot be multiplied both ways")
    lhs, rhs = (
        sp.Determinant(sp.MatAdd(sp.Identity(a.rows), sp.MatMul(a, b)))
        for a, b in ((left, right), (right, left))
    )
    return established(setting.about(lhs, rhs))
