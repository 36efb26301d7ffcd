"""Trusted: what sums and integrals share. An operand is split into multiples of simple parts."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from math import prod

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.scalar_algebra import is_positive

type Multiples = dict[Expression, Expression]
"""Each part, with its coefficient, which is free of the variable."""

ONE = sp.S.One


def separated(node: Expression, variable: Expression) -> Multiples:
    """Each part is defined wherever the whole is."""
    if not node.has(variable):
        return {ONE: node}
    if node.is_Add:
        return _merged(pair for own in node.args for pair in separated(own, variable).items())
    if node.is_Mul:
        return reduce(_times, (separated(own, variable) for own in node.args))
    if node.is_Pow and node.exp.is_Integer and node.exp > 0:
        return reduce(_times, [separated(node.base, variable)] * int(node.exp))
    if node.is_Pow and node.base.has(variable):
        node = sp.expand_power_base(sp.factor(node.base) ** node.exp, deep=False)
    elif isinstance(node, sp.exp):
        exponent = separated(node.exp, variable)
        free = exponent.pop(ONE, sp.S.Zero)
        terms = (
            own * part for part, c in exponent.items() for own in sp.expand(c).as_ordered_terms()
        )
        return {sp.Mul(*map(sp.exp, terms)): sp.exp(free)}
    elif isinstance(node, sp.log):
        node = sp.expand_log(sp.log(sp.factor(node.args[0])))
        if not isinstance(node, sp.log):
            return separated(node, variable)
    varying, fixed = sp.sift(sp.Mul.make_args(node), lambda own: own.has(variable), binary=True)
    return {sp.Mul(*varying): sp.Mul(*fixed)}


def _times(left: Multiples, right: Multiples) -> Multiples:
    return _merged((u * v, a * b) for u, a in left.items() for v, b in right.items())


def _merged(pairs: Iterable[tuple[Expression, Expression]]) -> Multiples:
    collected = defaultdict(list)
    for part, coefficient in pairs:
        collected[part].append(coefficient)
    return {part: total for part, own in collected.items() if (total := sp.Add(*own)) != 0}


def coefficients(node: Expression, variable: Expression, degree: int) -> list[Expression] | None:
    """Of 1, x, x² and so on. None unless it is a polynomial of at most that degree."""
    multiples = separated(node, variable)
    found = [multiples.pop(variable**power, sp.S.Zero) for power in range(degree + 1)]
    return None if multiples else found


def split_power(part: Expression, variable: Expression) -> tuple[int, list[Expression]]:
    """The whole power of the variable in a product, and the other factors."""
    power, others = 0, []
    for factor in sp.Mul.make_args(part):
        base, exponent = factor.as_base_exp()
        if base == variable and exponent.is_Integer and exponent > 0:
            power += int(exponent)
        elif factor != 1:
            others.append(factor)
    return power, others


def is_shown_positive(scalar: Expression, facts: Definiteness) -> bool:
    """By the symbols' signs, and for each factor at most one strict inequality that is given."""
    gaps = [a - b for a, relation, b in facts.claim.ordered if relation == ">" and not a.is_Matrix]
    signed = facts.with_signs

    def is_shown(value: Expression) -> bool:
        return is_positive(signed(value)) or any(
            is_positive(signed(value / gap)) or is_positive(signed(value - gap), strictly=False)
            for gap in gaps
            if gap != 0
        )

    def sign(factor: Expression) -> int:
        if factor.is_Pow and factor.exp.is_Integer:
            return int(sign(factor.base) ** abs(factor.exp))
        return 1 if is_shown(factor) else -is_shown(-factor)

    return is_shown(scalar) or prod(map(sign, sp.Mul.make_args(sp.factor(scalar)))) == 1
