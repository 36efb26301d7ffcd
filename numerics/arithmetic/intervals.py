"""Arrays of intervals, which bound a smooth formula over a range of its inputs.

Rounding is to nearest: the bounds guide a solver, and prove nothing. NaN stands for a range that
lies outside a function's domain.
"""

from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from etaproof.derivations.functions import PRIMITIVES
from etaproof.numerics.arithmetic.primitives import in_floats

_BESIDE = 1e-14  # of a pole's position, to reach both of its sides


class Interval(NDArrayOperatorsMixin):
    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = low, high

    @staticmethod
    def of(value: Any) -> Interval:
        return value if isinstance(value, Interval) else Interval(value, value)

    @property
    def least_size(self) -> Any:
        return np.maximum(np.maximum(self.low, -self.high), 0)

    def applied(self, name: str, *_: Any) -> Interval:
        if name == "sqrt":
            return _power(self, Interval(0.5, 0.5))
        least, most = PRIMITIVES[name].domain
        points = [np.maximum(self.low, least), np.minimum(self.high, most)]
        if turns := PRIMITIVES[name].turns:
            first, spacing = turns
            following = first + spacing * np.ceil((self.low - first) / spacing)
            beside = following * (1 - _BESIDE), following * (1 + _BESIDE), following + spacing
            points += [np.clip(point, points[0], points[1]) for point in beside]
        is_outside = np.where((self.high < least) | (self.low > most), np.nan, 0)
        return _spanning(*(in_floats(name)(point) + is_outside for point in points))

    def __array_ufunc__(self, function: Any, method: str, *values: Any, **options: Any) -> Any:
        name, a, b = function.__name__, Interval.of(values[0]), Interval.of(values[-1])
        if name == "add":
            return Interval(a.low + b.low, a.high + b.high)
        if name in ("negative", "subtract"):
            negative = Interval(-b.high, -b.low)
            return negative if name == "negative" else a + negative
        if name == "multiply":
            return _spanning(*(x * y for x in (a.low, a.high) for y in (b.low, b.high)))
        if name == "divide":
            return a * _power(b, Interval(-1.0, -1.0))
        if name == "power":
            return _power(a, b)
        if name in ("equal", "not_equal"):  # a range is unequal to anything almost everywhere
            return function((a.low == b.high) & (a.high == b.low), True)
        return a.low > b.high if name == "greater" else NotImplemented

    def __array_function__(self, function: Any, _: Any, values: Any, options: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        condition, a, b = values[0], *map(Interval.of, values[1:])
        return Interval(np.where(condition, a.low, b.low), np.where(condition, a.high, b.high))


def _spanning(*points: Any) -> Interval:
    return Interval(reduce(np.fmin, points), reduce(np.fmax, points))


def _power(base: Interval, exponent: Interval) -> Interval:
    """It is monotone in the exponent, and in the base on each side of zero."""
    nearest = (np.clip(side, base.low, base.high) for side in (-1e-300, 1e-300))
    bases = (base.low, base.high, *nearest)
    exponents = [exponent.low] if exponent.low is exponent.high else [exponent.low, exponent.high]
    return _spanning(*(np.power(x, y, dtype=float) for x in bases for y in exponents))
