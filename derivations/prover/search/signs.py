"""Rewriting a scalar so that its sign shows."""

from collections.abc import Iterator

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.kernel.scalar_algebra import is_positive

_DEEPEST = 4


def showing_sign(scalar: Expression, strictly: bool, depth: int = _DEEPEST) -> Expression | None:
    """An equal form that is plainly positive, or plainly not negative."""
    if is_positive(scalar, strictly=strictly):
        return scalar if scalar.is_nonnegative else sp.factor(scalar)
    top, bottom = sp.together(scalar).as_numer_denom()
    top, bottom = (-top, -bottom) if is_positive(-bottom) else (top, bottom)
    if depth and is_positive(bottom, strictly=False):
        for way in (_without_roots, _with_squares):
            for form in way(sp.expand(top), strictly, depth - 1):
                return form / (bottom if bottom.is_nonnegative else sp.factor(bottom))
    return None


def _without_roots(scalar: Expression, strictly: bool, depth: int) -> Iterator[Expression]:
    """a − b = (a² − b²)/(a + b)"""
    has_roots = any(not own.exp.is_Integer for own in scalar.atoms(sp.Pow)) or scalar.has(sp.Abs)
    parts = sp.sift(sp.Add.make_args(scalar), lambda term: bool(term.is_nonnegative), binary=True)
    a, b = sp.Add(*parts[0]), -sp.Add(*parts[1])
    is_split = has_roots and (a + b).is_positive and b.is_nonnegative
    if is_split and (form := showing_sign(sp.expand(a**2 - b**2), strictly, depth)) is not None:
        yield form / (a + b)


def _with_squares(scalar: Expression, strictly: bool, depth: int) -> Iterator[Expression]:
    """ax² + bx + c = a(x + b/2a)² + c − b²/4a, where x may be a power of a symbol."""
    for symbol in sorted(scalar.free_symbols, key=sp.default_sort_key):
        if not symbol.is_real or not (polynomial := scalar.as_poly(symbol)):
            continue
        half, is_odd = divmod(polynomial.degree(), 2)
        if not half or is_odd or not is_positive(a := polynomial.LC()):
            continue
        for k in (own for own in range(half) if polynomial.nth(half + own) != 0):
            square = a * (symbol**half + polynomial.nth(half + k) / (2 * a) * symbol**k) ** 2
            if (form := showing_sign(sp.expand(scalar - square), strictly, depth)) is not None:
                yield square + form
