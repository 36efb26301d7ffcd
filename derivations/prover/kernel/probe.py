"""A scalar's value in floats at one point, which spares the algebra where it is plainly not zero.

Nothing is proved by it. If it errs, a proof is missed.
"""

import cmath
import math
from zlib import crc32

import sympy as sp

from etaproof.derivations.expressions import Expression

_FUNCTIONS = {sp.exp: cmath.exp, sp.log: cmath.log, sp.sin: cmath.sin, sp.cos: cmath.cos}
_CANCELLED = 1e-7  # of a sum's largest term: what is left may be rounding


def is_plainly_nonzero(scalar: Expression) -> bool:
    try:
        return abs(_value(scalar)) > 0
    except ArithmeticError, ValueError, KeyError:
        return False


def _value(node: Expression) -> complex:
    if node.is_Symbol:
        draw = crc32(f"{node.name}{getattr(node, 'dummy_index', '')}".encode()) % 997
        if node.is_zero or node.is_even or node.is_odd or node.is_real is False:
            raise ValueError(node)
        return (-1 if node.is_nonpositive else 1) * (
            2 + draw % 5 if node.is_integer else 0.5 + draw / 997
        )
    if node.is_Atom and node.is_number:
        return complex(node)
    if node.is_Pow:
        return _value(node.base) ** _value(node.exp)
    if not (node.is_Add or node.is_Mul):
        return _FUNCTIONS[node.func](_value(node.args[0]))
    parts = list(map(_value, node.args))
    if node.is_Mul:
        return math.prod(parts)
    return 0 if abs(total := sum(parts)) < _CANCELLED * max(map(abs, parts)) else total
