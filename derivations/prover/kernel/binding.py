"""Trusted: what may not cross an operator whose variable varies, and what becomes of conditions."""

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import MatrixDerivative, Moment, bound_by
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness
from etaproof.derivations.prover.kernel.ranges import RANGED
from etaproof.derivations.prover.kernel.scalar_algebra import vanishes
from etaproof.derivations.vector_integral import VectorIntegral


def require_declarations_in_reach(expression: Expression, claim: Claim) -> None:
    """An expectation depends on the declarations, which are not among its parts.

    So they are missed where a variable is renamed, as one of a sum is, or one of any Subs by SymPy.
    """
    if not (claim.normal and expression.has(Moment)):
        return
    declared = sp.Tuple(*claim.declared)
    covariances = sp.Tuple(*(own.covariance for own in claim.normal))
    for node in expression.atoms(*RANGED, VectorIntegral, sp.Subs, MatrixDerivative):
        variables = bound_by(node)
        if isinstance(node, MatrixDerivative):
            is_missed = node.args[1].is_Matrix and covariances.has(*variables)
        else:
            is_missed = isinstance(node, sp.Subs) or declared.has(*variables)
        if is_missed and node.args[0].has(Moment):
            raise OutOfScope(f"{node} varies what an expectation's declarations may depend on")


def require_assumptions_to_reach(node: Expression, claim: Claim) -> None:
    """An integral or a series uses its symbols' assumptions, so these must hold as one varies."""
    if isinstance(node, MatrixDerivative) and node.args[1] in claim.spd + claim.symmetric:
        if any(own.has(node.args[1]) for own in node.atoms(VectorIntegral)):
            raise OutOfScope("an integral is not differentiated by a symmetric matrix")
    elif isinstance(node, sp.Limit) and node.args[0].has(sp.oo, -sp.oo, VectorIntegral):
        _, variable, point, side = node.args
        step = sp.Dummy(positive=True)
        near = point + step if str(side) == "+" else point
        near = sp.sign(point) * step if point.is_infinite else near
        if not sp.check_assumptions(near, against=variable):
            raise OutOfScope(f"what is assumed of {variable} does not hold near {point}")


def stated_outside(
    condition: Condition, binder: Expression, variable: Expression, facts: Definiteness
) -> list[Condition]:
    """For an operand that is defined only on a condition that the variable is in.

    A finite sum has a condition of its own, that it is finite. A limit or an integral can do
    without single points, so a divisor need only be other than the zero function.
    """
    node = condition.expression
    if isinstance(binder, (sp.Sum, sp.Product)):
        if condition.must_be != "a size" and not binder.limits[-1].has(sp.oo):
            return []
    elif condition.must_be == "finite":
        return []  # no rule covers such a function, unless it cancels
    elif condition.must_be == "non-zero" and not (variable.is_Matrix or vanishes(node)):
        somewhere = node.xreplace({variable: sp.Dummy(positive=True)})
        if node.free_symbols == {variable} or not facts.needed_to_invert(somewhere):
            return []
        if polynomial := node.as_poly(variable):
            return min((facts.needed_to_invert(own) for own in polynomial.coeffs()), key=len)
    raise OutOfScope(f"{binder} is defined only where {condition}")
