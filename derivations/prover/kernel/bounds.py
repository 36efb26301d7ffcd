"""Trusted: what is given of a scalar, such as 0 < λ < 1, as a change of variable.

Each λ between a and b is (a + bu)/(1 + u) for some u > 0, and each λ above a is a + u.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import OPERATORS, Moment
from etaproof.derivations.prover.claim import Claim, Inequality
from etaproof.derivations.prover.kernel.building import sizes_in
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness
from etaproof.derivations.prover.kernel.scalar_algebra import is_nonzero, is_positive
from etaproof.derivations.prover.kernel.theorem import (
    Rejected,
    Theorem,
    on_conditions,
    require_exact,
    require_proofs,
)
from etaproof.derivations.prover.kernel.working_out import conditions_of


@dataclass(frozen=True)
class Bound:
    value: Expression
    is_strict: bool
    source: Inequality | None = None


@dataclass(frozen=True)
class Case:
    claim: Claim
    forth: dict[Expression, Expression]
    back: dict[Expression, Expression]


def cases(claim: Claim) -> list[Case]:
    """They cover all values of one symbol. There are none if nothing given bounds a symbol."""
    if all(side.is_Matrix for side in claim.hypotheses):
        return []
    everything = sp.Tuple(*claim.expressions)
    sides = sizes_in(everything)
    # An expectation depends on the declarations too, where a random value would change the model.
    declared = claim.declared if everything.has(Moment) else claim.random
    fixed = sp.Tuple(*sides, *everything.atoms(*OPERATORS), *declared).atoms(sp.Symbol)
    symbols = sorted(everything.atoms(sp.Symbol) - fixed, key=sp.default_sort_key)
    for equation in claim.given:
        for symbol in symbols:
            if (line := _line(*equation, symbol)) and is_nonzero(line[0]):
                rest = replace(claim, given=tuple(own for own in claim.given if own != equation))
                kept = _signs_of(symbol)
                return [_case(replace(rest, ordered=(*rest.ordered, *kept)), symbol, line[1])]
    for symbol in symbols:
        low, high = limits_of(claim, symbol)
        if (low and low.source) or (high and high.source):
            return list(_between(claim, symbol, low, high))
    return []


def limits_of(claim: Claim, symbol: Expression) -> tuple[Bound | None, Bound | None]:
    """A bound below and one above."""
    found: dict[bool, Bound] = {}
    for source in (*claim.ordered, *_signs_of(symbol)):
        larger, relation, smaller = source
        if line := _line(larger, smaller, symbol):
            bound = Bound(line[1], relation == ">", source if source in claim.ordered else None)
            for is_low, slope in ((True, line[0]), (False, -line[0])):
                if is_positive(slope):
                    found.setdefault(is_low, bound)
    return found.get(True), found.get(False)


def _signs_of(symbol: Expression) -> list[Inequality]:
    if symbol.is_nonnegative:
        return [(symbol, ">" if symbol.is_positive else ">=", sp.S.Zero)]
    if symbol.is_nonpositive:
        return [(sp.S.Zero, ">" if symbol.is_negative else ">=", symbol)]
    return []


def _line(
    left: Expression, right: Expression, symbol: Expression
) -> tuple[Expression, Expression] | None:
    """The slope and the root of left − right, if it is linear in the symbol."""
    if left.is_Matrix or right.is_Matrix or not (left - right).has(symbol):
        return None
    constant, varying = sp.expand(left - right).as_independent(symbol, as_Add=True)
    slope = sp.expand(varying / symbol)
    return None if slope.has(symbol) or slope == 0 else (slope, -constant / slope)


def _between(
    claim: Claim, symbol: Expression, low: Bound | None, high: Bound | None
) -> Iterator[Case]:
    used = [bound.source for bound in (low, high) if bound]
    rest = replace(claim, ordered=tuple(own for own in claim.ordered if own not in used))
    first = low or high
    assert first
    names = {own.name for own in sp.Tuple(*claim.expressions).atoms(sp.Symbol)}
    name = symbol.name + "′" * max(map(len, names))  # longer than any other
    u = sp.Symbol(name, **{"positive" if first.is_strict else "nonnegative": True})
    if not (low and high):
        side = 1 if low else -1
        yield _case(rest, symbol, first.value + side * u, {u: side * (symbol - first.value)})
        return
    a, b = low.value, high.value
    gap: Inequality = (b, ">" if low.is_strict or high.is_strict else ">=", a)
    if not is_positive(b - a):
        rest = replace(rest, ordered=(*rest.ordered, gap))
    yield _case(rest, symbol, (a + b * u) / (1 + u), {u: (symbol - a) / (b - symbol)})
    if not high.is_strict:
        yield _case(rest, symbol, b)


def _case(
    claim: Claim,
    symbol: Expression,
    value: Expression,
    back: dict[Expression, Expression] | None = None,
) -> Case:
    return Case(
        claim.changed(lambda own: own.xreplace({symbol: value})), {symbol: value}, back or {}
    )


def by_cases(claim: Claim, theorems: Sequence[Theorem]) -> Theorem:
    if not (found := cases(claim)):
        raise Rejected("nothing that is given bounds a symbol")
    require_proofs([case.claim for case in found], theorems)
    conditions = list[Condition]()
    for case, theorem in zip(found, theorems, strict=True):
        require_exact(case.claim.expressions)
        facts = Definiteness(case.claim)
        left = {
            own: facts.needed_to_meet(own.at(case.forth))
            for own in conditions_of(claim, claim.expressions)
        }
        conditions += [own for own, parts in left.items() if parts]
        implied = {part for parts in left.values() for part in parts}
        conditions += [own.at(case.back) for own in theorem.conditions if own not in implied]
    return on_conditions(claim, conditions)
