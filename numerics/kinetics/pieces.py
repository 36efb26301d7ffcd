"""A span solved in smooth pieces, whose ends may move with the etas."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import boundaries, jets
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.arithmetic.jets import Jet, Value, value_of, where
from etaproof.numerics.inputs import Floats
from etaproof.numerics.kinetics.crossings import Resolution, state_crossing, time_of_change
from etaproof.numerics.kinetics.odes import Odes
from etaproof.numerics.kinetics.paths import Path
from etaproof.numerics.kinetics.propagators import Propagator, Span, advanced
from etaproof.numerics.kinetics.switches import Switch, Switched
from etaproof.numerics.model.expressions import TIME

MOST_PIECES = 20_000
_MOST_STALLS = 12
"""Switches in a row with no time between them. More are a state that slides along its boundary."""
_TINY = 1e-13  # of the time: this far past a switch, rounding cannot put it on the wrong side
_TOGETHER = 1e-9  # of a piece: switches of the states this close are one event
_LARGEST_SHIFT = 1e-3  # of a piece: more than interpolating between a solver's steps is off by


class InPieces:
    is_direct = is_quick = False
    has_inputs = True

    def __init__(self, system: Switched, smooth: Propagator) -> None:
        self.system, self.smooth, self.constants = system, smooth, system.constants
        self.definitions = {**system.definitions, **smooth.constants}
        self.positions = {switch.position: switch.definition for switch in system.switches}

    @property
    def is_linear(self) -> bool:
        return self.smooth.is_linear

    def __copy__(self) -> InPieces:
        return InPieces(self.system, copy(self.smooth))

    def __call__(self, span: Span, wanted: Sequence[int]) -> list[Value]:
        walk = _Walk(self, span)
        walk.note_boundaries()
        for _ in range(MOST_PIECES):
            with boundaries.noted_in(None):
                length = walk.advance()
            boundaries.note(length, 0.0)
            if walk.is_done.all():
                break
        walk.note_boundaries()
        return [where(walk.is_done & ~walk.has_failed, walk.amounts[i], np.nan) for i in wanted]


class _Walk:
    def __init__(self, propagator: InPieces, span: Span) -> None:
        self.propagator, self.span, self.system = propagator, span, propagator.system
        self.states = self.system.smooth.states
        self.now, self.left, self.amounts = span.start, span.elapsed, list(span.amounts)
        given = [*span.amounts, *span.rates, span.start, span.elapsed, *span.constants.values()]
        self.zeros = np.zeros(np.broadcast_shapes(*(np.shape(value_of(v)) for v in given)))
        self.plain = {name: value_of(value) for name, value in span.constants.items()}
        start, elapsed = value_of(span.start) + self.zeros, value_of(span.elapsed) + self.zeros
        self.tiny = _TINY * np.maximum(np.abs(start), np.abs(start + elapsed))
        self.is_done, self.has_failed, self.stalls = self.zeros > 0, self.zeros > 0, self.zeros
        self.resolution = Resolution(self.system.features, np.abs(elapsed))
        self.state_resolution = Resolution(self.system.state_features, np.abs(elapsed))
        self.timed = [switch for switch in self.system.switches if not switch.follows_states]
        self.watched = [switch for switch in self.system.switches if switch.follows_states]
        self.positions: dict[Expression, Any] = {}
        self._set(self.watched)

    def _at(self, constants: Mapping[Expression, Value], time: Any, amounts: Any) -> Formulas:
        own = dict(zip(self.states, amounts, strict=True))
        return Formulas(
            {**constants, **self.positions, **own, TIME: time}, self.propagator.definitions
        )

    def _clock(self, time: Value) -> Value:
        return time if self.span.clock_runs else self.span.start

    def _set(self, switches: Sequence[Switch]) -> None:
        """Their positions just after now."""
        names = [switch.position for switch in switches]
        values = {k: v for k, v in self.positions.items() if k not in names} | self.plain
        values |= dict(zip(self.states, map(value_of, self.amounts), strict=True))
        values[TIME] = value_of(self._clock(self.now)) + self.tiny
        at = Formulas(values, {**self.propagator.definitions, **self.propagator.positions})
        self.positions |= {name: at(name) + self.zeros for name in names}

    def note_boundaries(self) -> None:
        """A switch that passes the start or the end of a span makes a kink."""
        if boundaries.are_noted():
            values = {**self.span.constants, **dict(zip(self.states, self.amounts, strict=True))}
            definitions = {**self.propagator.definitions, **self.propagator.positions}
            at = Formulas({**values, TIME: self._clock(self.now)}, definitions)
            for position in self.propagator.positions:
                at(position)

    def advance(self) -> Value:
        """Over one piece, whose length it returns."""
        self._set(self.timed)
        for resolution in (self.resolution, self.state_resolution):
            resolution.follow([self.positions[own.position] for own in self.system.switches])
        low = value_of(self.now) + self.zeros
        high = low + value_of(self.left)
        at_time = partial(self._at, self.plain, amounts=list(map(value_of, self.amounts)))
        end, changes, causes = high, 0.0, []
        if self.span.clock_runs:
            for switch in self.timed:
                position = self.positions[switch.position]
                root = time_of_change(switch, position, at_time, low + self.tiny, high, self.tiny)
                self.has_failed |= np.isnan(root)
                causes.append((switch, root))
                end = np.where(root < np.minimum(end, high - self.tiny), root, end)
            if self.system.features:
                end, changes = self.resolution.reach(at_time, low + self.tiny * (low != 0), end)
        piece = self._piece(end - low, changes)
        if self.system.state_features and (end > low).any():
            end, further = self._reach_along(piece, low, end)
            piece = self._piece(end - low, changes := max(changes, further), piece)
        moved: list[tuple[Switch, Any, Floats]] = []
        if self.watched and (end > low).any():
            end, moved = self._watch(piece, low, end)
        is_last = ~(end < high)
        time: Value = end
        for switch, root in causes:
            is_cause = (root == end) & ~is_last
            if is_cause.any():
                time = where(is_cause, self._moving_time(switch, end), time)
        length = where(is_last, self.left, time - self.now)
        self.amounts = advanced(self.propagator.smooth, self._piece(length, changes, piece))
        self.now, self.left = self.now + length, where(is_last, 0.0, self.left - length)
        if moved:
            is_last &= ~self._cross(moved, value_of(length) + _TOGETHER * value_of(piece.elapsed))
        has_stalled = value_of(length) <= _TOGETHER * np.abs(value_of(self.span.elapsed))
        self.stalls = np.where(has_stalled & bool(moved), self.stalls + 1, 0)
        self.has_failed |= (self.stalls > _MOST_STALLS + len(self.watched)) & ~is_last
        self.is_done = is_last | self.has_failed
        self.left = where(self.is_done, 0.0, self.left)
        return length

    def _piece(self, length: Value, changes: float, like: Span | None = None) -> Span:
        if like is None:
            at = self._at(self.span.constants, self.now, self.amounts)
            like = replace(
                self.span, constants={k: at(k) for k in self.propagator.smooth.constants}
            )
        # A formula may have no value on the far side of a switch, so the ends are kept clear of it.
        margin = np.clip(value_of(length) / 4, 0, self.tiny) if self.timed else 0.0
        start = self._clock(self.now) + margin * (value_of(self.now) != 0)
        elapsed = length - 2 * margin
        return replace(like, amounts=self.amounts, start=start, elapsed=elapsed, changes=changes)

    def _moving_time(self, switch: Switch, root: Floats) -> Value:
        """The time of a switch, with its derivatives. Each correction gains one order of them."""
        plain = list(map(value_of, self.amounts))
        pace = _slope(self._at(self.plain, Jet(root, {0: 1.0}, None), plain)(switch.argument))
        time: Value = root
        for _ in range(2):
            argument = self._at(self.span.constants, time, plain)(switch.argument)
            if not isinstance(argument, Jet):
                break
            time = time - (argument - argument.value) * _inverse(pace)
        return time

    def _path(self, piece: Span) -> tuple[Path, Callable[[Any, Sequence[Any]], Formulas]]:
        """A first pass over the piece; and the formulas at a share of it, and at given amounts."""
        smooth = self.propagator.smooth
        assert isinstance(smooth, Odes)
        start, elapsed = value_of(piece.start), value_of(piece.elapsed) * piece.clock_runs

        def at(share: Any, amounts: Sequence[Any]) -> Formulas:
            return self._at(self.plain, start + share * elapsed, amounts)

        return smooth.path(replace(piece, elapsed=piece.elapsed + self.zeros)), at

    def _reach_along(self, piece: Span, low: Floats, end: Floats) -> tuple[Floats, float]:
        """A pass that steps over a peak of the states is right until then, and so shows it."""
        path, at = self._path(piece)

        def along(time: Any) -> Formulas:
            share = (time - low) * _inverse(end - low)
            return at(share, path.at(share))

        return self.state_resolution.reach(along, low, end)

    def _watch(
        self, piece: Span, low: Floats, end: Floats
    ) -> tuple[Floats, list[tuple[Switch, Any, Floats]]]:
        """Where the piece ends for the states' switches; and those that move, where and to what."""
        path, at = self._path(piece)
        found = [state_crossing(k, self.positions[k.position], at, path) for k in self.watched]
        share = np.min([crossing.share for crossing in found], axis=0)
        moved = [
            (switch, np.isfinite(share) & (own.share <= share + _TOGETHER), own.position)
            for switch, own in zip(self.watched, found, strict=True)
        ]
        self.has_failed |= path.is_cut_short & np.isinf(share)
        end = np.where(np.isfinite(share), low + np.minimum(share, 1) * (end - low), end)
        return end, [move for move in moved if move[1].any()]

    def _cross(self, moved: Sequence[tuple[Switch, Any, Floats]], length: Floats) -> Any:
        """Onto the boundaries exactly, with the derivatives of doing so. Returns where it did."""
        constants, clock = self.span.constants, self.span.clock_runs * 1.0

        def slopes(shift: Value, amounts: Sequence[Value]) -> list[Value]:
            at = self._at(constants, self._clock(self.now) + shift * clock, amounts)
            return list(
                map(jets.total, map(at, self.system.smooth.slopes), self.span.rates, strict=True)
            )

        def shifted(shift: Value) -> list[Value]:
            """The midpoint rule, which is exact to the second order."""
            half = [a + b * shift * 0.5 for a, b in zip(self.amounts, first, strict=True)]
            middle = slopes(shift * 0.5, half)
            return [a + b * shift for a, b in zip(self.amounts, middle, strict=True)]

        def gap(at: Formulas) -> Value:
            total: Value = 0.0
            for switch, rows, after in moved:
                level = switch.level(self.positions[switch.position], after)
                total = where(rows, at(switch.argument) - level, total)
            return total

        first, time = slopes(0.0, self.amounts), value_of(self._clock(self.now))
        along = [
            Jet(value_of(a) + self.zeros, {0: value_of(b)}, None)
            for a, b in zip(self.amounts, first, strict=True)
        ]
        moving = gap(self._at(self.plain, Jet(time + self.zeros, {0: clock}, None), along))
        inverse = _inverse(_slope(moving))
        # Further off, another switch has made this one jump, at a time that has its derivatives.
        is_near = np.abs(value_of(moving) * inverse) <= _LARGEST_SHIFT * length
        shift: Value = self.zeros
        for _ in range(3):
            at = self._at(constants, self._clock(self.now) + shift * clock, shifted(shift))
            shift = where(is_near & (inverse != 0), shift - gap(at) * inverse, 0.0) + self.zeros
        has_shifted = is_near & (inverse != 0) & np.isfinite(value_of(shift))
        shift = where(has_shifted, shift, 0.0)
        pairs = zip(shifted(shift), self.amounts, strict=True)
        self.amounts = [where(has_shifted, new, old) for new, old in pairs]
        self.now, self.left = self.now + shift, self.left - shift
        for switch, rows, after in moved:
            self.positions[switch.position] = np.where(rows, after, self.positions[switch.position])
        return np.any([rows for _, rows, _ in moved], axis=0)


def _slope(value: Value) -> Any:
    return jets.parts_of(value).get((0,), 0.0)


def _inverse(value: Any) -> Any:
    return np.nan_to_num(np.divide(1, value), posinf=0, neginf=0)
