"""Numbers as a tool printed them, with the rounding that their digits imply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from etaproof.numerics.inputs import Flags, Floats

_PARTS = re.compile(r"^[+-]?0*([0-9]*)\.?([0-9]*)(?:[eE]([+-]?[0-9]{1,4}))?.*$", re.MULTILINE)
_AT_EDGE = 1 + 1e-9  # two roundings that just touch agree, whatever floats make of their sum
_ENOUGH = 2000  # numbers from which to learn a table's format


@dataclass(frozen=True)
class Printed:
    value: Floats
    error: Floats
    """The most by which the tool's own value may differ."""

    def __getitem__(self, index: Any) -> Printed:
        return Printed(self.value[index], self.error[index])

    def nudged(self, random: np.random.Generator) -> Floats:
        """Each at one end of what it may have been."""
        return np.asarray(self.value + self.error * random.choice([-1.0, 1.0], self.value.shape))

    def differs(self, other: Printed) -> Flags:
        return np.asarray(np.abs(self.value - other.value) > (self.error + other.error) * _AT_EDGE)


def exact(value: ArrayLike) -> Printed:
    array = np.asarray(value, dtype=float)
    return Printed(array, np.abs(array) * np.finfo(float).eps)


def printed(texts: Sequence[str]) -> Printed:
    """Of numbers written in one format. Raises ValueError for any that is no number.

    Many formats drop trailing zeros, so 0.5 among six-digit numbers counts as 0.500000.
    """
    value = np.array(texts, dtype=float)
    sample = "\n".join(texts[:: len(texts) // _ENOUGH + 1])
    parts = [part for part in _PARTS.findall(sample) if (part[0] + part[1]).strip("0")]
    if not parts:
        return exact(value)
    digits = sorted(len((whole + decimals).lstrip("0")) for whole, decimals, _ in parts)
    places = sorted(int(exponent or 0) - len(decimals) for _, decimals, exponent in parts)
    with np.errstate(all="ignore"):
        own = np.floor(np.log10(np.abs(value))) + 1 - digits[len(digits) * 3 // 4]
        has_exponents = all(exponent for _, _, exponent in parts)
        last = own if has_exponents else np.maximum(own, places[len(places) // 10])
        error = np.maximum(10.0**last / 2, exact(value).error)
    return Printed(value, np.where(np.isfinite(value), error, 0))


def symmetric(entries: Printed, places: Sequence[tuple[int, int]], size: int) -> Printed:
    """Matrices (..., size, size) from entries (..., places). Any that is not given is NaN."""
    rows, columns = np.array(places, dtype=np.intp).reshape(-1, 2).T
    both = np.full((2, *entries.value.shape[:-1], size, size), np.nan)
    both[..., rows, columns] = both[..., columns, rows] = entries.value, entries.error
    return Printed(both[0], np.where(both[0] == 0, 0, np.nan_to_num(both[1])))
