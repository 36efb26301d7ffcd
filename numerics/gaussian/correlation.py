"""The sample correlation, with and without each point."""

import math

import numpy as np
from numpy.typing import ArrayLike

from etaproof.derivations.errors import InputError
from etaproof.numerics import inputs
from etaproof.numerics.inputs import Floats

_SAFE_EXPONENT = 300  # binary; squares of deviations down to one ulp then stay in range


def correlation(x: ArrayLike, y: ArrayLike) -> float:
    """Pearson's r of two sequences of one length. InputError if either is constant."""
    x, y = _pair(x, y)
    if len(x) < 2:
        raise InputError(f"a correlation needs at least 2 points, and there are {len(x)}")
    dx, dy = deviations("x", x)[0], deviations("y", y)[0]
    xx, yy = float(dx @ dx), float(dy @ dy)
    if not (xx and yy):
        raise InputError(f"{'y' if xx else 'x'} is constant, so the correlation is undefined")
    return max(-1.0, min(1.0, float(dx @ dy) / math.sqrt(xx) / math.sqrt(yy)))


def leave_one_out_correlation(x: ArrayLike, y: ArrayLike) -> Floats:
    """r without each point in turn, in O(n) for all of them; NaN where it is undefined."""
    x, y = _pair(x, y)
    n = len(x)
    if n == 0:
        return np.empty(0)
    dx, dy = deviations("x", x)[0], deviations("y", y)[0]
    xx, yy = dx @ dx, dy @ dy
    if n < 3 or not (xx and yy):
        return np.full(n, np.nan)
    dx *= math.sqrt(n / (n - 1) / xx)
    dy *= math.sqrt(n / (n - 1) / yy)
    left_x, left_y = 1 - dx * dx, 1 - dy * dy
    with np.errstate(all="ignore"):
        r: Floats = np.clip((dx @ dy * ((n - 1) / n) - dx * dy) / np.sqrt(left_x * left_y), -1, 1)
    # Subtracting loses digits for a point that holds most of a sum of squares. Few points can.
    for k in np.flatnonzero(np.minimum(left_x, left_y) < 0.5):
        try:
            r[k] = correlation(np.delete(x, k), np.delete(y, k))
        except InputError:
            r[k] = np.nan
    return r


def deviations(name: str, values: Floats, *, centred: bool = True) -> tuple[Floats, int]:
    """A new array and an exponent: the deviations from the mean are array · 2^exponent."""
    low, high = float(values.min()), float(values.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        inputs.require_finite(name, values)
    exponent = math.frexp(max(-low, high))[1]
    if abs(exponent) > _SAFE_EXPONENT:
        values = np.ldexp(values, -exponent)
    else:
        exponent = 0
    if not centred:
        return values.copy(), exponent
    if low == high:
        return np.zeros(len(values)), 0
    result: Floats = values - values.sum() / len(values)
    result -= result.sum() / len(values)  # what rounding the mean left behind
    return result, exponent


def _pair(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    x, y = inputs.floats("x", x), inputs.floats("y", y)
    if x.ndim != 1 or x.shape != y.shape:
        raise InputError(f"x and y must be sequences of one length, not {x.shape} and {y.shape}")
    return x, y
