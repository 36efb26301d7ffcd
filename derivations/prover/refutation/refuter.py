"""Judging a claim at one exact point. Whoever proposes the point need not be trusted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import sympy as sp
from sympy.core.function import UndefinedFunction

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import Expression
from etaproof.derivations.intervals import is_certainly_nonzero, is_certainly_real, sign_of
from etaproof.derivations.operators import OPERATORS
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.binding import require_declarations_in_reach
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.kernel.scalar_algebra import vanishes
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.refutation.writing_out import written_out

type Point = Mapping[Expression, Expression]
_BLIND_TO_SUMS = tuple(own for own in OPERATORS if own not in (sp.Sum, sp.Product))
"""Their rules may need to see the terms."""


@dataclass(frozen=True)
class Counterexample:
    """Exact values that meet the assumptions, and what the two sides come to there."""

    values: Point
    lhs: Expression
    rhs: Expression

    def __str__(self) -> str:
        values = ", ".join(_assignments(self.values))
        sides = f"the left side is {plain(self.lhs)} and the right side is {plain(self.rhs)}"
        return f"at {values}, {sides}" if values else sides


def _assignments(point: Point) -> Iterator[str]:
    """Y[1], Y[2] and Y[3] are given as one list."""
    for base, group in groupby(point, lambda own: isinstance(own, sp.Indexed) and own.base):
        symbols = list(group)
        places = [own.indices for own in symbols] if base else []
        if len(places) > 1 and places == [(places[0][0] + k,) for k in range(len(places))]:
            span = "" if places[0] == (1,) else f"[{places[0][0]}..{places[-1][0]}]"
            yield f"{base}{span} = {[point[own] for own in symbols]}"
        else:
            yield from (f"{own} = {plain(point[own])}" for own in symbols)


def plain(value: Expression) -> str:
    """A number or an explicit matrix on one line."""
    if not isinstance(value, sp.MatrixBase):
        return str(value)
    return str(list(value) if value.cols == 1 else value.tolist())


def counterexample_at(
    claim: Claim, point: Point, conditions: Iterable[Condition] = ()
) -> Counterexample | None:
    """None where the claim is not shown to fail.

    Raises Undefined if the point breaks an assumption or a condition, or a side has no value there.
    """
    functions = {f: body for f, body in point.items() if isinstance(f, UndefinedFunction)}
    exactly = Exactly({s: value for s, value in point.items() if s not in functions})
    scalars = {s: value for s, value in point.items() if isinstance(s, sp.Symbol)}
    needed: list[Condition] = []

    def with_functions(expression: Expression) -> Expression:
        for function, body in functions.items():
            expression = expression.replace(function, body)
        return expression

    setting = claim.changed(with_functions) if functions else claim

    def value_of(expression: Expression, exactly: Exactly = exactly) -> Expression:
        require_declarations_in_reach(expression, claim)
        expression = with_functions(expression)
        if expression.has(*_BLIND_TO_SUMS):
            expression = written_out(expression, scalars)
        if expression.has(*OPERATORS):
            expression, own = _worked(setting, expression)
            needed.extend(own)
        return exactly.expression(expression)

    _require_assumptions(claim, point)
    for left, right in claim.given:
        if not all(map(vanishes, _entries(value_of(left) - value_of(right)))):
            raise Undefined("a given equation does not hold")
    for larger, relation, smaller in claim.ordered:
        if _is_above(value_of(larger), value_of(smaller), relation == ">") is not True:
            raise Undefined("a given inequality does not hold")
    lhs, rhs = value_of(claim.lhs), value_of(claim.rhs)
    for condition in dict.fromkeys((*conditions, *needed)):
        # In a condition, a sum may have gained a term that is taken away again.
        spare = dict.fromkeys(condition.expression.atoms(sp.IndexedBase), sp.S.One)
        value = value_of(condition.expression, Exactly(spare | exactly.point) if spare else exactly)
        size = value.det() if condition.must_be == "invertible" else value
        is_met = (
            size.is_Integer and size > 0
            if condition.must_be == "a size"
            else is_certainly_nonzero(size)
        )
        if condition.must_be != "finite" and not is_met:
            raise Undefined(f"the condition that {condition} is not met")
    return Counterexample(dict(point), lhs, rhs) if _fails(claim, lhs, rhs) else None


@lru_cache(maxsize=64)
def _worked(claim: Claim, expression: Expression) -> tuple[Expression, tuple[Condition, ...]]:
    """Sums and blocks are written out at the point, so that their rules are not relied on."""
    has_limit = expression.has(sp.Limit)  # which may be of the number of terms
    working = Working(claim, keep=(sp.BlockMatrix,) + (sp.Sum, sp.Product) * (not has_limit))
    return working(expression), working.conditions


def _require_assumptions(claim: Claim, point: Point) -> None:
    for symbol, value in point.items():
        met = (
            (
                not isinstance(symbol, (sp.Symbol, sp.Indexed))
                or sp.check_assumptions(value, against=symbol)
            )
            and (not isinstance(symbol, UndefinedFunction) or _is_as_assumed(symbol, value))
            and (not isinstance(symbol, sp.MatrixSymbol) or _is_real_and_not_empty(value))
            and (symbol not in claim.spd + claim.symmetric or value.is_symmetric())
            and (symbol not in claim.spd or _is_definite(value))
            and (symbol not in claim.invertible or value.det() != 0)
        )
        if not met:
            raise Undefined(f"{symbol} = {plain(value)} breaks an assumption")


def _is_real_and_not_empty(matrix: Expression) -> bool:
    return min(matrix.shape) > 0 and all(map(is_certainly_real, matrix))


def _is_as_assumed(function: Expression, body: Expression) -> bool:
    """At every real point."""
    point = [sp.Dummy(real=True) for _ in body.variables]
    return bool(sp.check_assumptions(body(*point), against=function(*point)))


def _fails(claim: Claim, lhs: Expression, rhs: Expression) -> bool:
    if claim.relation == "=":
        return any(map(is_certainly_nonzero, _entries(lhs - rhs)))
    larger, smaller = (rhs, lhs) if "<" in claim.relation else (lhs, rhs)
    return _is_above(larger, smaller, claim.is_strict) is False


def _is_above(larger: Expression, smaller: Expression, strictly: bool) -> bool | None:
    """None where that is not certain."""
    excess = larger - smaller
    if isinstance(excess, sp.MatrixBase):
        if not all(entry.is_Rational for entry in excess):
            return None
        if not excess.is_symmetric():
            return False
        return _is_definite(excess) if strictly else bool(excess.is_positive_semidefinite)
    if not (is_certainly_real(larger) and is_certainly_real(smaller)):
        raise Undefined("complex numbers are not ordered")
    if sign := sign_of(excess):
        return sign > 0
    return not strictly if vanishes(excess) else None


def _is_definite(matrix: Expression) -> bool:
    """Sylvester's criterion, for a symmetric matrix."""
    return all(matrix[:size, :size].to_DM().det() > 0 for size in range(1, matrix.rows + 1))


def _entries(value: Expression) -> list[Expression]:
    return list(value) if isinstance(value, sp.MatrixBase) else [value]
