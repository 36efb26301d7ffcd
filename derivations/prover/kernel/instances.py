"""Trusted: a theorem holds at any values that meet its assumptions."""

from collections.abc import Iterator, Mapping, Sequence

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import OPERATORS, Moment, bound_by
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import shape_of, sizes_in, transposed, zero_like
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness
from etaproof.derivations.prover.kernel.theorem import (
    Rejected,
    Theorem,
    established,
    on_conditions,
    require_proofs,
)

type Values = Mapping[Expression, Expression]
"""For symbols and matrix symbols, put in all at once. A size is a symbol like any other."""


def obligations(theorem: Theorem, values: Values, setting: Claim) -> list[Claim]:
    """What the theorem assumes, as claims about the values under the assumptions of `setting`."""
    _require_admissible(theorem, values, Definiteness(setting))
    return list(dict.fromkeys(_assumed(theorem.claim, values, setting)))


def instance(
    theorem: Theorem, values: Values, setting: Claim, premises: Sequence[Theorem]
) -> Theorem:
    """`premises` prove the `obligations`."""
    require_proofs(obligations(theorem, values, setting), premises)
    old, facts = theorem.claim, Definiteness(setting)
    claim = setting.about(old.lhs.xreplace(values), old.rhs.xreplace(values), old.relation)
    needed = [*theorem.conditions, *(Condition(own, "invertible") for own in old.invertible)]
    carried = [left for own in needed for left in facts.needed_to_meet(own.at(values))]
    own = established(claim, premises, values.values())
    return on_conditions(claim, [*own.conditions, *carried])


def _assumed(old: Claim, values: Values, setting: Claim) -> Iterator[Claim]:
    for matrix in (own.xreplace(values) for own in old.spd):
        yield setting.about(matrix, zero_like(matrix), ">")
    for matrix in (own.xreplace(values) for own in old.symmetric):
        yield setting.about(matrix, transposed(matrix))
    for left, right in old.given:
        yield setting.about(left.xreplace(values), right.xreplace(values))
    for larger, relation, smaller in old.ordered:
        yield setting.about(larger.xreplace(values), smaller.xreplace(values), relation)


def _require_admissible(theorem: Theorem, values: Values, facts: Definiteness) -> None:
    old = theorem.claim
    everything = sp.Tuple(*old.expressions, *(own.expression for own in theorem.conditions))
    bound = {symbol for node in everything.atoms(*OPERATORS) for symbol in bound_by(node)}
    sides = sizes_in(everything)
    for symbol, value in values.items():
        if isinstance(symbol, sp.MatrixSymbol):
            shape = tuple(side.xreplace(values) for side in symbol.shape)
            fits = shape_of(value) == shape and facts.is_real(value)
        else:
            fits = isinstance(symbol, sp.Symbol) and not value.is_Matrix
            fits = fits and facts.meets_assumptions(value, symbol)
        hidden = facts.claim.declared if value.has(Moment) else ()
        if not fits or sp.Tuple(value, *hidden).has(*bound) or symbol in bound:
            raise Rejected(f"{value} cannot be put in the place of {symbol}")
    for old_side, side in ((own, own.xreplace(values)) for own in sides):
        if side != old_side and not (side.is_integer and side.is_positive):
            raise Rejected(f"{side} is not the size of a matrix")
    if moments := everything.atoms(Moment):
        _require_same_model(old, moments, values, facts.claim)


def _require_same_model(old: Claim, moments: set[Moment], values: Values, setting: Claim) -> None:
    """The random variables keep their joint distribution, and the constants stay constant."""
    new = old.changed(lambda own: own.xreplace(values))
    if not set(new.normal) <= set(setting.normal) or len(set(new.random)) < len(new.random):
        raise Rejected("each random variable must become another that is declared in the same way")
    symbols = sp.Tuple(*moments, *old.declared).atoms(sp.Symbol, sp.MatrixSymbol)
    for constant in symbols - set(old.random):
        if constant.xreplace(values).has(*setting.random):
            raise Rejected(f"{constant} is a constant in an expectation, and cannot become random")
