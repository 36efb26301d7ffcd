"""Where a smooth piece must end: at a switch, or before a formula of time outruns the solver.

All of it is on values, without their derivatives.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.arithmetic.intervals import Interval
from etaproof.numerics.inputs import Floats
from etaproof.numerics.kinetics.paths import Path
from etaproof.numerics.kinetics.switches import Switch

AtTime = Callable[[Any], Formulas]
_CELLS, _MOST_ROUNDS = 64, 400
_FINEST = 1e-9
"""Of a span. Below it, a switch is judged at points, and a formula of time is taken as it is."""
_GENTLE = 0.4  # the most that a formula may change over one cell, as a share of its size
_NEGLIGIBLE = 1e-12  # of the largest that it has been seen to get
_BISECTIONS = 32  # to below the error of interpolating, which a Newton step then removes
_BRIEFEST = 1e-6  # of a span: a state must stay this long across a curved switch to move it


def _cells(low: Floats, width: Floats) -> tuple[Floats, Interval]:
    edges = low + width * np.linspace(0, 1, _CELLS + 1).reshape(-1, *[1] * low.ndim)
    return edges, Interval(edges[:-1], edges[1:])


def _taken(values: Any, index: Any) -> Floats:
    return np.asarray(np.take_along_axis(values, index[None], 0)[0])


def time_of_change(
    switch: Switch, position: Any, at: AtTime, low: Floats, high: Floats, tiny: Floats
) -> Floats:
    """The first time in between at which it moves, or infinity. NaN if that cannot be told."""
    if switch.is_affine:
        first, last = (at(time)(switch.argument) for time in (low, high))
        other = switch.position_at(last)
        level = switch.level(position, other)
        root = low + (level - first) / (last - first) * (high - low)
        return np.where((other != position) & (low < high), np.fmax(root, low), np.inf)
    root, width, span = np.full(low.shape, np.inf), high - low, high - low
    for _ in range(_MOST_ROUNDS):
        is_open = (low < high) & np.isinf(root)
        if not is_open.any():
            break
        width = np.where(is_open, np.minimum(width, high - low), 0)
        edges, cells = _cells(low, width)
        bounds = Interval.of(at(cells)(switch.argument))
        may_move = (switch.position_at(bounds.low) != position) | (
            switch.position_at(bounds.high) != position
        )
        has_moved = switch.position_at(at(edges[1:])(switch.argument)) != position
        is_fine = width < np.maximum(_CELLS * _FINEST * span, _CELLS**2 * tiny)
        may_move = np.broadcast_to(np.where(is_fine, has_moved, may_move), cells.low.shape)
        first, is_near = may_move.argmax(axis=0), may_move.any(axis=0)
        is_found = is_open & is_near & is_fine & (width < _CELLS * tiny)
        root = np.where(is_found, _taken(edges, first + 1), root)
        is_last = width >= high - low
        low = np.where(is_near, _taken(edges, first), np.where(is_last, high, edges[-1]))
        width = np.where(is_near, width / _CELLS, width * 8)
    else:
        root = np.where((low < high) & np.isinf(root), np.nan, root)
    return np.asarray(root)


class Resolution:
    """Over one span: how far a solver can go before it might step over something."""

    def __init__(self, features: Sequence[Expression], span: Floats) -> None:
        self.features, self.finest, self.width = features, _FINEST * span, span
        self.peaks: list[Any] = [0.0] * len(features)
        self.positions: Sequence[Any] = ()

    def follow(self, positions: Sequence[Any]) -> None:
        """How large a formula was says nothing once a switch has moved: it may have been off."""
        for old, new in zip(self.positions, positions, strict=False):
            self.peaks = [np.where(old == new, peak, 0.0) for peak in self.peaks]
        self.positions = positions

    def reach(self, at: AtTime, low: Floats, high: Floats) -> tuple[Floats, float]:
        """The end, and how many times over a formula may change by its own size until then."""
        end, changes, is_open = high, 0.0, low < high
        while is_open.any():
            width = np.where(is_open, np.minimum(self.width, high - low), 0)
            edges, cells = _cells(low, width)
            scope, worst = at(cells), np.zeros(cells.low.shape)
            for k, feature in enumerate(self.features):
                bounds = Interval.of(scope(feature))
                is_finite = np.isfinite(bounds.high - bounds.low) | np.zeros(worst.shape, bool)
                # A bound that overflows beside finite values may hide anything.
                is_unbounded = ~is_finite & np.isfinite(bounds.least_size) & (width > self.finest)
                size, change = (
                    np.maximum.accumulate(np.where(is_finite, part, 0))
                    for part in (bounds.least_size, bounds.high - bounds.low)
                )
                self.peaks[k] = np.maximum(self.peaks[k], size[-1])
                pace = change / (size + _NEGLIGIBLE * self.peaks[k] + 1e-300)
                pace[np.logical_or.accumulate(is_unbounded)] = np.inf
                worst = np.maximum(worst, pace)
            is_gentle = (worst <= _GENTLE) | (width <= self.finest)
            count = _CELLS - is_gentle[::-1].argmax(axis=0)
            is_done = is_open & is_gentle.any(axis=0)
            is_whole = (count == _CELLS) & (width >= high - low)
            end = np.where(is_done & ~is_whole, _taken(edges, count), end)
            pace = np.minimum(_taken(worst, count - 1), _GENTLE) * count
            changes = max(changes, float(pace[is_done].max(initial=0)))
            wider = np.where(count == _CELLS, 8 * self.width, width)
            self.width = np.where(is_done, wider, np.where(is_open, width / 4, self.width))
            is_open &= ~is_done
        return end, changes


@dataclass(frozen=True)
class Crossing:
    share: Floats
    """Of the path's span. Infinite where there is none."""
    position: Floats
    """The switch's, after it."""


def state_crossing(
    switch: Switch, position: Any, at: Callable[[Any, Sequence[Any]], Formulas], path: Path
) -> Crossing:
    """The first along a solver's path. `at` takes a share of the span, and the amounts."""
    shape = path.amounts.shape[1:]
    steps = np.broadcast_to(np.arange(shape[0]).reshape(-1, *[1] * (len(shape) - 1)), shape)
    within = path.between(steps)

    def arguments(share: Any, amounts: Any) -> Any:
        return at(share, list(amounts))(switch.argument)

    def positions(share: Any, amounts: Any) -> Any:
        argument = arguments(share, amounts)
        return np.where(np.isnan(argument), position, switch.position_at(argument))

    # Each step is judged at its start, and where the argument turns within it.
    fractions = np.stack([np.zeros(shape), _turns(lambda x: arguments(*within(x)), shape)], axis=1)
    steps, fractions = np.repeat(steps, 2, axis=0), fractions.reshape(-1, *shape[1:])
    shares, amounts = path.between(steps)(fractions)
    # The solver's own error must not move it, as it would where an amount decays to 0.
    noise = np.repeat(path.noise, 2, axis=1)
    plain, above, below = (
        np.broadcast_to(positions(shares, amounts + side * noise), steps.shape)
        for side in (0, 1, -1)
    )
    is_sure = (above != position) & (below != position) & (plain != position)
    is_sure[0] &= switch.is_nested  # the one inside it may just have moved
    first, has_moved = is_sure.argmax(axis=0), is_sure.any(axis=0)
    brief = Crossing(np.full(shape[1:], np.inf), position)
    if switch.may_peak:
        brief = _brief_crossing(switch, position, at, path)
    if not has_moved.any():
        return brief
    points = np.arange(len(steps)).reshape(-1, *[1] * (len(shape) - 1))
    last = np.where((plain == position) & (points < first), points, -1).max(axis=0)
    known = np.maximum(last, 0)
    between, low = path.between(known[None] // 2), _taken(fractions, known)
    high = np.where(known % 2, 1, _taken(fractions, known | 1))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        stays = positions(*between(middle)) == position
        low, high = np.where(stays, middle, low), np.where(stays, high, middle)
    share = np.where(last < 0, 0.0, between(high)[0][0])
    after = position + np.sign(_taken(plain, first) - position)
    is_first = has_moved & ~(brief.share < share)
    return Crossing(
        np.where(is_first, share, brief.share), np.where(is_first, after, brief.position)
    )


def _turns(function: Callable[[Any], Any], shape: tuple[int, ...]) -> Floats:
    """Where on [0, 1] it turns, if it is near a parabola; or else the middle."""
    first, middle, last = (function(np.full(shape, x)) + np.zeros(shape) for x in (0, 0.5, 1))
    turn = 0.5 + (first - last) / (4 * (first - 2 * middle + last))
    return np.where((turn > 0) & (turn < 1), turn, 0.5)


def _brief_crossing(
    switch: Switch, position: Any, at: Callable[[Any, Sequence[Any]], Formulas], path: Path
) -> Crossing:
    """One that may be undone before the next step, where the switch is a curve in the states."""

    def along(share: Any) -> Formulas:
        return at(share, path.at(share))

    zeros = np.zeros(path.is_cut_short.shape)
    root = time_of_change(
        switch, position, along, zeros + _BRIEFEST, zeros + path.shares[-1], zeros + _FINEST / 1000
    )
    inside = np.where(np.isfinite(root), root + _BRIEFEST, 0)[None]
    amounts, noise = np.array(path.at(inside)), path.noise[:, :1]
    sides = [
        np.sign(switch.position_at(at(inside, amounts + side * noise)(switch.argument)) - position)
        for side in (1, -1)
    ]
    is_sure = np.isfinite(root) & (sides[0] * sides[1] > 0)[0]
    return Crossing(np.where(is_sure, root, np.inf), position + sides[0][0])
