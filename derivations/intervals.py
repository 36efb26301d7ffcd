"""Trusted: the sign of an irrational number, by interval arithmetic.

SymPy's own evaluation cannot serve. It takes log(1 + 10⁻⁵⁰) for 0 at any precision asked for.
"""

import operator
from collections.abc import Iterator
from functools import cache, reduce
from typing import Any

import mpmath
import sympy as sp
from mpmath.ctx_iv import MPIntervalContext
from sympy.functions.elementary.hyperbolic import HyperbolicFunction, InverseHyperbolicFunction

from etaproof.derivations.expressions import Expression

_BITS = (128, 640, 3200)
_LARGEST_ARGUMENT = 1e9  # beyond it, exp and sin need more digits than there is time for
_MONOTONE = {sp.erf: mpmath.erf, sp.atan: mpmath.atan, sp.asin: mpmath.asin, sp.acos: mpmath.acos}


class _NoEnclosure(ArithmeticError):
    pass


def is_certainly_nonzero(number: Expression) -> bool:
    if number.is_Rational:
        return bool(number != 0)
    return any(0 not in box.real or 0 not in box.imag for box in _enclosures(number))


def sign_of(number: Expression) -> int | None:
    """1, 0 or −1; None if the number is not shown to be real and to have that sign."""
    if number.is_Rational:
        return int(sp.sign(number))
    for box in _enclosures(number):
        if box.imag == 0 and 0 not in box.real:
            return 1 if box.real > 0 else -1
    return None


def is_certainly_real(number: Expression) -> bool:
    return bool(number.is_Rational) or any(box.imag == 0 for box in _enclosures(number))


def _enclosures(number: Expression) -> Iterator[Any]:
    for bits in _BITS:
        try:
            yield _enclosed(number, _context(bits))
        except ArithmeticError, ValueError, NotImplementedError:
            continue


@cache
def _context(bits: int) -> Any:
    context = MPIntervalContext()
    context.prec = bits
    return context


def _enclosed(node: Expression, iv: Any) -> Any:
    if node.is_Rational:
        return iv.mpf(node.p) / node.q
    if node.is_Atom:
        known = {sp.pi: +iv.pi, sp.E: +iv.e, sp.I: iv.mpc(0, 1)}
        if node not in known:
            raise _NoEnclosure
        return known[node]
    parts = [_enclosed(argument, iv) for argument in node.args]
    if node.is_Add or node.is_Mul:
        return reduce(operator.add if node.is_Add else operator.mul, parts)
    if node.is_Pow and node.exp.is_Integer:
        return _finite(parts[0] ** int(node.exp))
    if node.is_Pow:
        return _function(sp.exp, parts[1] * _function(sp.log, parts[0], iv), iv)
    if isinstance(node, (HyperbolicFunction, InverseHyperbolicFunction)):
        x = sp.Dummy()
        plain = node.func(x).rewrite(sp.exp if isinstance(node, HyperbolicFunction) else sp.log)
        with sp.evaluate(False):
            return _enclosed(plain.xreplace({x: node.args[0]}), iv)
    if len(parts) != 1:
        raise _NoEnclosure
    return _function(node.func, parts[0], iv)


def _function(function: Expression, x: Any, iv: Any) -> Any:
    is_real = x.imag == 0
    x = x.real if is_real else x
    if function is sp.Abs:
        return abs(x)
    if function is sp.log:
        if is_real and 0 not in x:
            return iv.log(x) if x > 0 else iv.mpc(iv.log(-x), iv.pi)
        if is_real or (0 in x.imag and not x.real > 0):  # at zero, or across the branch cut
            raise _NoEnclosure
        return iv.log(x)
    if not abs(x) < _LARGEST_ARGUMENT:
        raise _NoEnclosure
    if function in (sp.exp, sp.sin, sp.cos):
        return getattr(iv, function.__name__)(x)
    if function in (sp.tan, sp.cot):
        return _finite((iv.sin(x) / iv.cos(x)) ** (1 if function is sp.tan else -1))
    if function not in _MONOTONE or not is_real:
        raise _NoEnclosure
    with mpmath.workprec(iv.prec + 30):
        ends = [_MONOTONE[function](mpmath.mpf(end)) for end in (x.a, x.b)]
        if any(end.imag for end in ends):
            raise _NoEnclosure
        margin = max(map(abs, ends)) * mpmath.ldexp(1, -iv.prec)
        return iv.mpf([min(ends) - margin, max(ends) + margin])


def _finite(box: Any) -> Any:
    if not abs(box) < float("inf"):
        raise _NoEnclosure
    return box
