"""Trusted: a formula's value at a point, and its limit there."""

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.kernel.building import sizes_in
from etaproof.derivations.prover.kernel.calculus import is_smooth
from etaproof.derivations.prover.kernel.conditions import Definiteness, matrix_scalars
from etaproof.derivations.prover.kernel.linearity import (
    coefficients,
    is_shown_positive,
    separated,
    split_power,
)
from etaproof.derivations.prover.kernel.scalar_algebra import is_nonzero, vanishes

_MOST_DERIVATIVES = 8


def substitution(node: Expression, _: Definiteness) -> Expression:
    values = dict(zip(node.variables, node.point, strict=True))
    if isinstance(node.expr, sp.Derivative):  # of an unknown function: SymPy writes f′(a) so
        return node
    masked = node.expr.xreplace({atom: sp.Dummy() for atom in matrix_scalars(node.expr)})
    sides = sizes_in(node.expr)
    for symbol, value in values.items():
        is_safe = is_smooth(masked, {symbol}) and not sides.has(symbol)
        if not is_safe or not sp.check_assumptions(value, against=symbol):
            raise OutOfScope(f"{value} cannot safely be put in the place of {symbol}")
    if not node.expr.has(sp.Derivative):
        return node.expr.xreplace(values)  # a sum has an index of its own by now
    if sp.Tuple(*node.point).has(*values):
        raise OutOfScope(f"the prover has no rule for {node}")
    return node.expr.subs(values)


def limit(node: Expression, facts: Definiteness) -> Expression:
    """L'Hôpital's rule, for a quotient of sums of polynomials times exponentials of polynomials."""
    expression, variable, point, _side = node.args
    step = sp.Dummy("h")
    if point.has(variable) or (point.is_infinite and point not in (sp.oo, -sp.oo)):
        raise OutOfScope(f"no limit is taken at {point}")
    near = sp.sign(point) / step if point.is_infinite else point + step
    if point.is_infinite and expression.has(sp.exp):
        far = sp.Dummy("t", positive=True)
        distant = expression.xreplace({variable: sp.sign(point) * far})
        divisors = [own for own in sp.Mul.make_args(distant) if own.is_Pow and own.exp == -1]
        for sides in [(distant, sp.S.One), (distant / sp.Mul(*divisors), 1 / sp.Mul(*divisors))]:
            top, bottom = (_without_decays(side, far, facts) for side in sides)
            if top is not None and bottom is not None and is_nonzero(facts.with_signs(bottom)):
                return top / bottom
    if is_smooth(expression, {variable}):
        parts = sp.together(expression.xreplace({variable: near})).as_numer_denom()
        for _turn in range(_MOST_DERIVATIVES * all(_is_entire(part, step) for part in parts)):
            top, bottom = (part.xreplace({step: sp.S.Zero}) for part in parts)
            if is_nonzero(bottom):
                return top / bottom
            if not (vanishes(top) and vanishes(bottom)):
                break
            parts = tuple(sp.diff(part, step) for part in parts)
    raise OutOfScope(f"the limit as {variable} → {point} is beyond L'Hôpital's rule")


def _without_decays(node: Expression, t: Expression, facts: Definiteness) -> Expression | None:
    """Its constant term, if each other is a power of t times an exponential that decays."""
    parts = separated(node, t)
    for part in parts.keys() - {sp.S.One}:
        factors = split_power(part, t)[1]
        if not all(isinstance(own, sp.exp) for own in factors):
            return None
        line = coefficients(sp.Add(*(own.exp for own in factors)), t, 1)
        if line is None or not is_shown_positive(-line[1], facts):
            return None
    return parts.get(sp.S.One, sp.S.Zero)


def _is_entire(expression: Expression, variable: Expression) -> bool:
    if expression == variable or not expression.has(variable):
        return True
    if expression.is_Pow and not (expression.exp.is_Integer and expression.exp > 0):
        return False
    return isinstance(expression, (sp.Add, sp.Mul, sp.Pow, sp.exp, sp.sin, sp.cos)) and all(
        _is_entire(argument, variable) for argument in expression.args
    )
