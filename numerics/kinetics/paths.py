"""The way that the amounts take over a span, from a solver's steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from etaproof.numerics.arithmetic.intervals import Interval
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.records import Indices


@dataclass(frozen=True)
class Path:
    """A solver's steps over a span that is mapped to [0, 1]. Arrays are (states, steps, ...)."""

    shares: Floats
    amounts: Floats
    slopes: Floats
    noise: Floats
    is_cut_short: Flags

    def between(self, step: Indices) -> Callable[[Floats], tuple[Floats, Floats]]:
        """From a fraction of the way to the next step: the share, and the amounts, by a cubic."""
        later = np.minimum(step + 1, len(self.shares) - 1)
        (y0, y1), (f0, f1) = (
            [np.take_along_axis(part, own[None], 1) for own in (step, later)]
            for part in (self.amounts, self.slopes)
        )
        start, h = self.shares[step], self.shares[later] - self.shares[step]

        def at(x: Floats) -> tuple[Floats, Floats]:
            bend = (1 - 2 * x) * (y1 - y0) + (x - 1) * h * f0 + x * h * f1
            return start + x * h, y0 + x * (y1 - y0) + x * (x - 1) * bend

        return at

    def at(self, shares: Floats | Interval) -> list[Any]:
        """Each state's amounts at shares (points, ...), or their bounds over ranges of shares."""
        if not isinstance(shares, Interval):
            return list(self._reached(shares)[0])
        (first, before), (last, after) = map(self._reached, (shares.low, shares.high))
        middle, half = (first + last) / 2, np.maximum(after - before, np.abs(last - first)) / 2
        return list(map(Interval, middle - half, middle + half, strict=True))

    def _reached(self, shares: Floats) -> tuple[Floats, Floats]:
        """The amounts, and how far each has gone up and down in all."""
        step = np.maximum(np.searchsorted(self.shares, shares) - 1, 0)
        passed = (shares - self.shares[step]) / np.append(np.diff(self.shares), np.inf)[step]
        _, amounts = self.between(step)(np.clip(passed, 0, 1))
        start, way = (np.take_along_axis(k, step[None], 1) for k in (self.amounts, self._ways))
        return amounts, way + np.abs(amounts - start)

    @cached_property
    def _ways(self) -> Floats:
        changes = np.diff(self.amounts, axis=1, prepend=self.amounts[:, :1])
        return np.asarray(np.abs(changes).cumsum(axis=1))
