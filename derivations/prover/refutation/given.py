"""Untrusted: moving a point to where a claim's given equations and inequalities hold."""

from contextlib import suppress
from functools import lru_cache
from itertools import product

import sympy as sp
from sympy.core.function import AppliedUndef

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import DERIVATIVES, OPERATORS
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.bounds import limits_of
from etaproof.derivations.prover.kernel.building import difference
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.refutation.refuter import Point

type Values = dict[Expression, Expression]


def meeting_what_is_given(claim: Claim, drawn: Point) -> Point:
    """Each moves one symbol if it can. An equation moves none that an earlier one has in it."""
    point, settled = dict(drawn), set[Expression]()
    with suppress(Undefined, OutOfScope):
        for symbol in (own for own in drawn if isinstance(own, sp.Symbol) and claim.ordered):
            _between_bounds(claim, symbol, point)
        for larger, relation, smaller in claim.ordered:
            if larger.is_Matrix:
                _above(larger, smaller, relation == ">", point)
        for left, right in claim.given:
            gap = difference(left, right)
            gap = Working(claim, keep=(sp.Sum,))(gap) if gap.has(*DERIVATIVES) else gap
            free = sorted(gap.free_symbols - settled, key=sp.default_sort_key)
            free.sort(key=lambda own: own in claim.spd + claim.symmetric or bool(own.is_positive))
            linear = [symbol for symbol in free if _is_linear(gap, symbol)]
            is_met = any(_solve(gap, symbol, point) for symbol in linear)
            if not is_met and not gap.has(sp.MatrixExpr):
                any(_to_a_root(gap, symbol, point) for symbol in free)
            elif not is_met:
                # Identities commute, and are orthogonal.
                point |= {k: sp.ImmutableMatrix.eye(*point[k].shape) for k in free if k.is_Matrix}
                any(_solve(gap, symbol, point) for symbol in linear)
            settled |= gap.free_symbols
    return point


def _value(node: Expression, point: Values) -> Expression:
    values = {k: v for k, v in point.items() if isinstance(k, (sp.Symbol, sp.MatrixSymbol))}
    return Exactly(values).expression(node)


def _between_bounds(claim: Claim, symbol: Expression, point: Values) -> None:
    low, high = (_value(own.value, point) if own else None for own in limits_of(claim, symbol))
    now = point[symbol]
    if not all(own is None or own.is_Rational for own in (low, high, now)):
        return
    if (low is not None and now <= low) or (high is not None and now >= high):
        size = abs(now) + 1
        if low is not None:
            point[symbol] = low + (size if high is None else (high - low) / (1 + size))
        elif high is not None:
            point[symbol] = high - size


def _above(larger: Expression, smaller: Expression, strictly: bool, point: Values) -> None:
    """A symbol on either side becomes the other side, moved by a semidefinite matrix."""
    for symbol, other, sign in ((larger, smaller, 1), (smaller, larger, -1)):
        if isinstance(symbol, sp.MatrixSymbol) and not other.has(symbol):
            gap = point[symbol][:, 0] * point[symbol][:, 0].T + sp.eye(point[symbol].rows) * int(
                strictly
            )
            point[symbol] = _value(other, point) + (
                gap if sign > 0 else -gap / (9 * gap.trace() + 1)
            )
            return


def _is_linear(node: Expression, symbol: Expression) -> bool:
    if node == symbol or not node.has(symbol):
        return True
    if isinstance(node, sp.Mul) and sum(part.has(symbol) for part in node.args) > 1:
        return False
    is_plain = isinstance(node, (sp.Add, sp.Mul, sp.Transpose, sp.Trace))
    return is_plain and all(_is_linear(part, symbol) for part in node.args)


def _to_a_root(gap: Expression, symbol: Expression, point: Values) -> bool:
    """The one nearest the drawn value, so that each root has its turn."""
    if not isinstance(symbol, sp.Symbol) or symbol.is_integer or gap.has(*OPERATORS, AppliedUndef):
        return False
    roots = [
        own.xreplace({k: v for k, v in point.items() if k != symbol}) for own in _roots(gap, symbol)
    ]
    if roots := [
        own for own in roots if own.is_finite and sp.check_assumptions(own, against=symbol)
    ]:
        point[symbol] = min(roots, key=lambda own: abs(complex(own - point[symbol])))
    return bool(roots)


@lru_cache(maxsize=64)
def _roots(gap: Expression, symbol: Expression) -> list[Expression]:
    """Those that SymPy finds quickly: of a quadratic, of two exponentials, or of one use."""
    found = list[Expression]()
    for factor in sp.Mul.make_args(sp.numer(sp.factor(gap))):
        base = factor.base if factor.is_Pow and factor.exp.is_Integer else factor
        is_quadratic = base.is_polynomial(symbol) and 0 < sp.degree(base, symbol) <= 2
        masked = base.xreplace(dict.fromkeys(base.atoms(sp.exp), sp.Dummy()))
        is_two_decays = (
            len(sp.Add.make_args(base)) == 2 and base.has(symbol) and not masked.has(symbol)
        )
        if (is_quadratic or is_two_decays or base.count(symbol) == 1) and not base.is_nonzero:
            with suppress(NotImplementedError):
                found += sp.solve(base, symbol, simplify=False, check=False)
    return found


def _solve(gap: Expression, symbol: Expression, point: Values) -> bool:
    """By a change to the drawn value, so that what the equation leaves free stays as drawn."""

    def entries(value: Expression) -> Expression:
        found = _value(gap, point | {symbol: value})
        return sp.Matrix(list(found) if found.is_Matrix else [found])

    now, steps = point[symbol], [sp.S.One]
    if symbol.is_Matrix:
        places = product(range(now.rows), range(now.cols))
        steps = [sp.ImmutableSparseMatrix(*now.shape, {at: 1}).as_explicit() for at in places]
    if (start := entries(now)).is_zero_matrix:
        return True
    system = sp.Matrix.hstack(*(entries(now + step) - start for step in steps), -start)
    if not all(entry.is_Rational for entry in system):
        return False
    reduced, pivots = system.rref()
    if len(steps) in pivots:
        return False
    for row, column in enumerate(pivots):
        now += reduced[row, -1] * steps[column]
    if is_allowed := bool(symbol.is_Matrix or sp.check_assumptions(now, against=symbol)):
        point[symbol] = now
    return is_allowed
