"""Playing a tape in a compiled loop."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from etaproof.numerics.arithmetic.tape import OPERATIONS, Steps
from etaproof.numerics.jit import compiled

_KNOWN = (
    *("add", "multiply", "subtract", "divide", "power", "less", "less_equal", "equal", "where"),
    *("exp", "log", "sqrt", "sin", "cos", "tan", "tanh", "atan", "acos", "floor", "erf"),
    "loggamma",
)
"""In the order of `_applied`. A tape with any other operation stays with NumPy."""
_CODES = np.array([_KNOWN.index(name) if name in _KNOWN else -1 for name in OPERATIONS])


def translated(steps: Steps) -> Steps | None:
    """With this loop's codes, or None if it lacks one of the operations."""
    codes = _CODES[steps[:, 0]]
    return None if (codes < 0).any() else np.column_stack([codes, steps[:, 1:]]).astype(np.uint32)


@cache
def player() -> Callable[..., Any]:
    def signature(types: Any) -> Any:
        whole, real = types.uint32, types.float64
        return types.boolean(
            whole[:, ::1], whole[::1], real[:, ::1], real, real[::1], real[::1], types.boolean
        )

    return compiled(_play, (_applied,), signature)


def _play(
    steps: Any, results: Any, registers: Any, first: float, given: Any, found: Any, by_member: bool
) -> bool:
    """Register 0 gets `first`, and those after it `given`. True if all that it finds is finite.

    `given` and `found` are flat, with a member's numbers together if `by_member`.
    """
    members = registers.shape[1]
    count = len(given) // members
    for s in range(members):
        registers[0, s] = first
    for k in range(count):
        for s in range(members):
            registers[1 + k, s] = given[s * count + k] if by_member else given[k * members + s]
    for k in range(len(steps)):
        code, a, b, c, to = steps[k, 0], steps[k, 1], steps[k, 2], steps[k, 3], steps[k, 4]
        if code == 0:
            for s in range(members):
                registers[to, s] = registers[a, s] + registers[b, s]
        elif code == 1:
            for s in range(members):
                registers[to, s] = registers[a, s] * registers[b, s]
        elif code == 3:
            for s in range(members):
                registers[to, s] = registers[a, s] / registers[b, s]
        else:
            for s in range(members):
                registers[to, s] = _applied(code, registers[a, s], registers[b, s], registers[c, s])
    count, is_finite = len(results), True
    for k in range(count):
        for s in range(members):
            value = registers[results[k], s]
            found[s * count + k if by_member else k * members + s] = value
            is_finite &= abs(value) < np.inf
    return is_finite


def _applied(code: int, x: float, y: float, z: float) -> Any:
    if code < 5:
        return x - y if code == 2 else x**y
    if code < 8:
        return 1.0 * (x < y if code == 5 else x <= y if code == 6 else x == y)
    if code < 11:
        return (y if x != 0 else z) if code == 8 else np.exp(x) if code == 9 else np.log(x)
    if code < 14:
        return np.sqrt(x) if code == 11 else np.sin(x) if code == 12 else np.cos(x)
    if code < 17:
        return np.tan(x) if code == 14 else np.tanh(x) if code == 15 else np.arctan(x)
    if code < 19:
        return np.arccos(x) if code == 17 else np.floor(x)
    return math.erf(x) if code == 19 else math.lgamma(x)
