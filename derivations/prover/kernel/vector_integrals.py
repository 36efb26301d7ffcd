"""Trusted: the Gaussian integral over ℝᵈ, and its first two moments.

With a positive definite precision P = LLᵀ, the variable Lᵀ(x − mode) makes it a product of d
one-dimensional Gaussian integrals.
"""

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import MatrixDerivative, with_parts
from etaproof.derivations.prover.kernel.building import product, total, transposed
from etaproof.derivations.prover.kernel.calculus import matrix_derivative
from etaproof.derivations.prover.kernel.conditions import Definiteness, Sign
from etaproof.derivations.prover.kernel.translation import Translation


def integrated(node: Expression, facts: Definiteness) -> Expression:
    integrand, x = node.args
    return sp.Add(*(_of_term(term, x, facts) for term in sp.Add.make_args(integrand)))


def _of_term(term: Expression, x: Expression, facts: Definiteness) -> Expression:
    varying, fixed = sp.sift(sp.Mul.make_args(term), lambda own: own.has(x), binary=True)
    powers, others = sp.sift(varying, lambda own: isinstance(own, sp.exp), binary=True)
    if any(own.exp.is_Matrix for own in powers):
        raise OutOfScope("an exponent must be a scalar; write a 1×1 product as its Trace")
    height, slope, hessian = _taylor(sp.Add(*(own.exp for own in powers)), x, facts)
    precision = _collected(product(sp.S.NegativeOne, hessian), facts)
    if facts.sign(precision) is not Sign.DEFINITE:
        raise OutOfScope(f"the precision {precision} is not shown to be positive definite")
    if isinstance(precision, sp.Inverse):
        covariance, volume = precision.arg, sp.sqrt(sp.Determinant(precision.arg))
    else:
        covariance, volume = sp.Inverse(precision), 1 / sp.sqrt(sp.Determinant(precision))
    mode = product(covariance, slope)
    peak = sp.exp(height + _trace(transposed(slope), mode) / 2)
    value, gradient, curvature = _taylor(sp.Mul(*others), x, facts)
    second = _trace(transposed(mode), curvature, mode) + _trace(curvature, covariance)
    mean = value + _trace(transposed(gradient), mode) + second / 2
    return sp.Mul(*fixed) * mean * (2 * sp.pi) ** (x.rows / 2) * volume * peak


def _trace(*factors: Expression) -> Expression:
    matrix = product(*factors)
    return sp.S.Zero if matrix.is_ZeroMatrix else sp.Trace(matrix)


def _taylor(
    scalar: Expression, x: Expression, facts: Definiteness
) -> tuple[Expression, Expression, Expression]:
    """A quadratic's value, gradient and Hessian at zero."""
    if _degree(scalar, x) > 2:
        raise OutOfScope(f"{scalar} is not integrated: its degree in {x} is above 2")
    gradient = matrix_derivative(MatrixDerivative(scalar, x), facts)
    hessian = matrix_derivative(MatrixDerivative(gradient, x), facts)
    slope, curvature = (_collected(_at_zero(own, x), facts) for own in (gradient, hessian))
    return _at_zero(scalar, x), slope, curvature


def _degree(node: Expression, x: Expression) -> int:
    """At most."""
    if node == x or not node.has(x):
        return int(node == x)
    if isinstance(node, (sp.Add, sp.Mul)):
        degrees = [_degree(part, x) for part in node.args]
        return max(degrees) if isinstance(node, sp.Add) else sum(degrees)
    if isinstance(node, (sp.Pow, sp.MatPow)) and node.exp.is_Integer and node.exp > 0:
        return int(node.exp) * _degree(node.base, x)
    is_entry = isinstance(node, MatrixElement) and node.parent.shape == (1, 1)
    if is_entry or isinstance(node, (sp.Trace, sp.Transpose)):
        return _degree(node.args[0], x)
    raise OutOfScope(f"{node} is not integrated: it is no polynomial in {x}")


def _at_zero(node: Expression, x: Expression) -> Expression:
    if node == x or not node.has(x):
        return sp.ZeroMatrix(*x.shape) if node == x else node
    if isinstance(node, (sp.Trace, MatrixElement)):
        return _trace(_at_zero(node.args[0], x))
    if isinstance(node, sp.MatAdd):
        return total(node.shape, (_at_zero(part, x) for part in node.args))
    if isinstance(node, sp.MatMul):
        return product(*(_at_zero(part, x) for part in node.args))
    if isinstance(node, sp.Transpose):
        return transposed(_at_zero(node.arg, x))
    return with_parts(node, lambda part: _at_zero(part, x))


def _collected(matrix: Expression, facts: Definiteness) -> Expression:
    """Multiplied out, with like terms added up."""
    translation, identity = Translation(facts.claim), sp.Identity(matrix.rows)
    terms = [
        product(coefficient, identity, *(translation.meanings[letter] for letter in word))
        for word, coefficient in translation.of(matrix).terms.items()
    ]
    return total(matrix.shape, sorted(terms, key=sp.default_sort_key))
