"""Trusted: integrals of polynomials times exponentials of linear or quadratic functions.

They rest on ∫exp(−x²/2) = √(2π), linearity, a change of variable and integration by parts. Any
other integral is out of scope, so that one which diverges is never equal to anything.
"""

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.linearity import (
    coefficients,
    is_shown_positive,
    separated,
    split_power,
)
from etaproof.derivations.prover.kernel.ranges import outermost
from etaproof.derivations.prover.kernel.scalar_algebra import is_positive, vanishes

type Ends = tuple[Expression, Expression]
_INFINITE = (sp.oo, -sp.oo)


def integrated(node: Expression, facts: Definiteness) -> Expression:
    integrand, x, low, high = outermost(node)
    if any(end not in _INFINITE and end.has(*_INFINITE, sp.zoo, sp.nan) for end in (low, high)):
        raise OutOfScope(f"no integral is taken from {low} to {high}")
    if (low, high) == (0, sp.oo) and any(own.has(x) for own in integrand.atoms(sp.log)):
        u = sp.Dummy(x.name, real=True)  # x = exp u, as for a lognormal density
        integrand, x, low = integrand.xreplace({x: sp.exp(u)}) * sp.exp(u), u, -sp.oo
    parts = separated(integrand, x)
    return sp.Add(*(c * _of_part(part, x, (low, high), facts) for part, c in parts.items()))


def _of_part(part: Expression, x: Expression, ends: Ends, facts: Definiteness) -> Expression:
    power, factors = split_power(part, x)
    logarithms = [_logarithm(factor, x, facts) for factor in factors]
    exponent = coefficients(sp.Add(*logarithms), x, 2)
    if exponent is None:
        raise OutOfScope(f"{part} is not integrated: its exponent is not a quadratic in {x}")
    constant, slope, curvature = exponent
    if not vanishes(curvature):
        if not is_shown_positive(-curvature, facts):
            raise OutOfScope(f"{part} is integrated only where {-curvature} is shown positive")
        return sp.exp(constant) * _gaussian(power, slope, sp.factor(-1 / (2 * curvature)), ends)
    if any(
        end in _INFINITE and not is_shown_positive(-sp.sign(end) * slope, facts) for end in ends
    ):
        raise OutOfScope(f"the integral of {part} is not shown to converge")
    lower, upper = (_antiderivative(power, slope, end) for end in ends)
    return sp.exp(constant) * (upper - lower)


def _logarithm(factor: Expression, x: Expression, facts: Definiteness) -> Expression:
    if isinstance(factor, sp.exp):
        return factor.exp
    if factor.is_Pow and not factor.base.has(x) and is_positive(facts.with_signs(factor.base)):
        return factor.exp * sp.log(factor.base)
    raise OutOfScope(f"{factor} is not integrated: it is no whole power or exponential of {x}")


def _antiderivative(power: int, slope: Expression, at: Expression) -> Expression:
    """Of xᵖ exp(slope·x), which decays towards an infinite end."""
    if at in _INFINITE:
        return sp.S.Zero
    if vanishes(slope):
        return at ** (power + 1) / (power + 1)
    value = sp.S.Zero
    for p in range(power + 1):
        value = (at**p - p * value) / slope
    return value * sp.exp(slope * at)


def _gaussian(power: int, slope: Expression, variance: Expression, ends: Ends) -> Expression:
    """Of xᵖ exp(slope·x − x²/(2·variance)). By parts, each power follows from the two below it."""
    mean = slope * variance

    def mass(end: Expression) -> Expression:
        return sp.sign(end) if end in _INFINITE else sp.erf((end - mean) / sp.sqrt(2 * variance))

    def height(end: Expression, p: int) -> Expression:
        return 0 if end in _INFINITE else end**p * sp.exp(slope * end - end**2 / (2 * variance))

    low, high = ends
    whole = sp.sqrt(2 * sp.pi * variance) * sp.exp(slope * mean / 2)
    before, value = sp.S.Zero, whole * (mass(high) - mass(low)) / 2
    for p in range(power):
        by_parts = p * before - height(high, p) + height(low, p)
        before, value = value, mean * value + variance * by_parts
    return value
