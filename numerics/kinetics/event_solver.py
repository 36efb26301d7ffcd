"""The amounts at each sample, from the doses before it.

The amounts are carried from one event (a dose, an infusion's end, a change of covariates) to the
next, and each sample is then reached from the last event before it. Lags and durations may depend
on the etas, so the events are put in order afresh for every evaluation.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.evaluator import Formulas, reciprocal
from etaproof.numerics.arithmetic.jets import Value, value_of, where
from etaproof.numerics.inputs import Floats
from etaproof.numerics.kinetics.propagators import Flow, Span
from etaproof.numerics.model.layout import LATE, Layout, Rows
from etaproof.numerics.model.model import Dosing, Model

MOST_OVERLAP = 50
"""Intervals that a steady-state dose's lag and infusion may span."""
MOST_CYCLES, _PATIENCE = 400, 40
_FEW_SAMPLES = 1500
_PLAIN = Dosing()


@dataclass(frozen=True)
class _Doses:
    """Each is (doses, episodes), or broadcasts to that."""

    time: Value
    rank: Any
    compartment: Any
    bolus: Value
    rate: Value
    duration: Value


@dataclass(frozen=True)
class _Events:
    time: Value
    rank: Any
    compartment: Any = -1
    bolus: Value = 0.0
    rate: Value = 0.0
    """The change in the rate of infusion."""
    regime: Any = 0
    """1 where the next regime begins."""


class Course:
    def __init__(
        self,
        model: Model,
        flow: Flow,
        layout: Layout,
        etas: Mapping[Expression, Value],
        accuracy: float,
    ) -> None:
        self.model, self.flow, self.layout, self.etas, self.accuracy = (
            model,
            flow,
            layout,
            etas,
            accuracy,
        )
        self.start, self.every = layout.regimes.time[:1], range(len(model.odes))
        at = Formulas({**etas, **layout.regimes.covariates}, {**model.parameters, **flow.constants})
        self.constants = {symbol: at(symbol) for symbol in flow.constants}
        self.inputs = [at(expression) for expression in flow.inputs]
        self.initial = [
            _row(at(model.initial[s]), 0) if s in model.initial else 0.0 for s in model.odes
        ]

    def amounts(self, wanted: Sequence[int]) -> list[Value]:
        samples, regimes, amounts = self.layout.samples, self.layout.regimes, self.initial
        events = []
        if len(self.layout.doses.time):
            doses = self._doses(self.layout.doses)
            interval = self.layout.doses.data.get("interval")
            if interval is not None and interval.any():
                earlier = _earlier_doses(doses, interval, self.start)
                amounts = self._at_steady_state(_events(_first(doses)) + earlier, interval)
                events += earlier
            events += _events(doses)
        if len(regimes.time) > 1:
            events.append(
                _Events(
                    regimes.time[1:],
                    regimes.rank[1:],
                    regime=regimes.weight[-len(regimes.time) + 1 :],
                )
            )
        return self._run(amounts, events, samples.time, samples.rank, wanted, self.inputs)

    def _doses(self, rows: Rows) -> _Doses:
        at = Formulas({**self.etas, **rows.covariates}, self.model.parameters)
        compartment, code = rows.data["compartment"], rows.data["rate"]

        def parameter(name: str, default: float) -> Value:
            chosen = default
            for i, state in enumerate(self.model.odes):
                formula = getattr(self.model.dosing.get(state, _PLAIN), name)
                if state in self.model.dosing and formula is not None:
                    chosen = where(compartment == i, at(formula), chosen)
            return chosen

        lag, amount = where(rows.weight > 0, parameter("lag", 0.0), 0.0), rows.data["amount"]
        amount = where(rows.weight > 0, parameter("bioavailability", 1.0) * amount, 0.0)
        rate = duration = 0.0
        if code.any():  # as in NONMEM, bioavailability scales whichever of the two was not stated
            rate = where(code == -1, parameter("rate", 1.0), np.where(code > 0, code, 1.0))
            duration = where(code == -2, parameter("duration", 1.0), amount * reciprocal(rate))
            rate = where(code == 0, 0.0, where(code == -2, amount * reciprocal(duration), rate))
            duration = where(code == 0, 0.0, duration)
        # A dose cannot act before it is given. Such parameters have no prediction.
        is_sound = (value_of(lag) >= 0) & (value_of(duration) >= 0)
        bolus = where(is_sound, where(code == 0, amount, 0.0), np.nan)
        time, rank = (
            rows.time + where(is_sound, lag, 0.0),
            np.where(is_sound & (value_of(lag) > 0), LATE, rows.rank),
        )
        return _Doses(time, rank, compartment, bolus, rate, where(is_sound, duration, 0.0))

    def _at_steady_state(self, events: list[_Events], interval: Floats) -> list[Value]:
        """The amounts that an interval returns to: by the result `steady-state`, or repetition."""
        end, before_all = self.start + interval, np.full(interval.shape, -1.0)

        def cycle(amounts: list[Value], events: list[_Events], inputs: list[Value]) -> list[Value]:
            return self._run(amounts, events, end, before_all, self.every, inputs)

        nothing: list[Value] = [0.0] * len(self.every)
        if self.flow.is_linear:
            units = [[float(i == j) for i in self.every] for j in self.every]
            left = [cycle(list(unit), [], nothing) for unit in units]
            rows = [[units[j][i] - left[j][i] for j in self.every] for i in self.every]
            trough = _solved(rows, cycle(nothing, events, self.inputs))
        else:
            trough = _fixed_point(
                lambda a: cycle(a, events, self.inputs), self.initial, self.accuracy
            )
        return [where(interval > 0, a, b) for a, b in zip(trough, self.initial, strict=True)]

    def _run(
        self,
        amounts: list[Value],
        parts: list[_Events],
        times: Floats,
        ranks: Floats,
        wanted: Sequence[int],
        inputs: list[Value],
    ) -> list[Value]:
        # An integrator passes each sample on its way. A few are reached sooner side by side.
        if not self.flow.is_linear and (times.size > _FEW_SAMPLES or self.flow.is_hard):
            parts = [*parts, _Events(times, ranks - 0.5)]
        events, end = _in_order(parts, times.shape[1]), times[-1:]
        rates: list[Value] = [0.0] * len(amounts)
        now, regime, passed = (
            self.start,
            np.zeros(end.shape, dtype=np.intp),
            np.zeros(times.shape, np.intp),
        )
        history = [(now, regime, amounts, rates)]
        for event in events:
            at = value_of(event.time)
            is_before = (at < times) | ((at == times) & (event.rank < ranks))
            if not is_before.any():
                break
            passed += is_before
            then = where(at > end, end, event.time)
            amounts = self._flowed((now, regime, amounts, rates), then, self.every, inputs)
            amounts = _added(amounts, event.compartment, where(at > end, 0.0, event.bolus))
            rates = _added(rates, event.compartment, event.rate)
            now, regime = then, regime + np.asarray(event.regime, dtype=np.intp)
            history.append((now, regime, amounts, rates))
        return self._flowed(_gathered(history, passed), times, wanted, inputs)

    def _flowed(
        self, state: Any, until: Value, wanted: Sequence[int], inputs: list[Value]
    ) -> list[Value]:
        now, regime, amounts, rates = state
        elapsed = until - now
        if not any(np.any(part) for part in jets.parts_of(elapsed).values()):
            return [amounts[i] for i in wanted]
        constants = {symbol: _in_regime(value, regime) for symbol, value in self.constants.items()}
        rates = [
            rate if jets.is_zero(own) else rate + _in_regime(own, regime)
            for rate, own in zip(rates, inputs, strict=True)
        ]
        return self.flow(Span(constants, amounts, rates, now, elapsed, self.accuracy), wanted)


def _row(value: Value, row: int) -> Value:
    return jets.linear(lambda p: p[row : row + 1] if np.ndim(p) == 2 and len(p) > 1 else p, value)


def _in_regime(value: Value, regime: Any) -> Value:
    if np.shape(value_of(value))[:1] in ((), (1,)):
        return value
    return jets.linear(
        lambda p: np.take_along_axis(p, regime, 0) if np.ndim(p) == 2 and len(p) > 1 else p, value
    )


def _first(doses: _Doses) -> _Doses:
    return _Doses(*(_row(part, 0) for part in vars(doses).values()))


def _events(doses: _Doses, since: Floats | None = None) -> list[_Events]:
    """What happened before `since` is already in the amounts, but for infusions that still run."""
    begins, ends, bolus = doses.time, doses.time + doses.duration, doses.bolus
    if since is not None:
        bolus = where(value_of(begins) < since, 0.0, bolus)
        begins, ends = (where(value_of(time) < since, since, time) for time in (begins, ends))
    events = [_Events(begins, doses.rank, doses.compartment, bolus, doses.rate)]
    if not jets.is_zero(doses.rate):
        events.append(_Events(ends, LATE, doses.compartment, rate=-doses.rate))
    return events


def _earlier_doses(doses: _Doses, interval: Floats, start: Floats) -> list[_Events]:
    """Those before a steady-state dose whose lag or infusion reaches past its record."""
    dose = _first(doses)
    reach = np.where(interval > 0, (value_of(dose.time + dose.duration) - start) / interval, 0)
    is_covered = reach < MOST_OVERLAP
    own = replace(
        dose,
        rank=LATE,
        rate=where(interval > 0, dose.rate, 0.0),
        bolus=where(interval > 0, dose.bolus, 0.0),
    )
    events = (
        []
        if is_covered.all()
        else [_Events(start, -2.0, dose.compartment, where(is_covered, 0.0, np.nan))]
    )
    for back in range(1, int(reach[is_covered].max(initial=0)) + 1):
        events += _events(replace(own, time=own.time - back * interval), start)
    return events


def _in_order(parts: list[_Events], count: int) -> list[_Events]:
    """One for each turn, over all episodes."""
    heights = [len(value_of(part.time)) for part in parts]
    if sum(heights) <= 1:
        return parts

    def joined(*arrays: Any) -> Any:
        return np.concatenate(
            [np.broadcast_to(a, (h, count)) for a, h in zip(arrays, heights, strict=True)]
        )

    columns = list(zip(*(vars(part).values() for part in parts), strict=True))
    order = np.lexsort([joined(*map(value_of, column)) for column in columns[1::-1]], axis=0)

    def arranged(column: Sequence[Value]) -> Value:
        if all(map(jets.is_zero, column)):
            return 0.0
        return jets.linear(lambda *arrays: np.take_along_axis(joined(*arrays), order, 0), *column)

    whole = [arranged(column) for column in columns]
    return [_Events(*(_row(part, turn) for part in whole)) for turn in range(len(order))]


def _added(values: list[Value], compartment: Any, change: Value) -> list[Value]:
    if jets.is_zero(change) or not np.any(value_of(change)):
        return values
    parts = (where(compartment == i, change, 0.0) for i in range(len(values)))
    return [
        value if jets.is_zero(part) else value + part
        for value, part in zip(values, parts, strict=True)
    ]


def _gathered(history: list[Any], passed: Any) -> Any:
    """For each sample, the state after the last event before it."""
    if passed.min() == passed.max():
        return history[passed.flat[0]]
    count = passed.shape[1]
    places = passed * count + np.arange(count)

    def picked(values: Sequence[Value]) -> Value:
        if all(map(jets.is_zero, values)):
            return 0.0
        return jets.linear(
            lambda *rows: np.concatenate([np.broadcast_to(r, (1, count)) for r in rows]).take(
                places
            ),
            *values,
        )

    now, regime, amounts, rates = zip(*history, strict=True)
    return (
        picked(now),
        picked(regime),
        *([picked(v) for v in zip(*part, strict=True)] for part in (amounts, rates)),
    )


def _solved(rows: list[list[Value]], right: list[Value]) -> list[Value]:
    """Gauss-Jordan on jets. I − Φ of a system that loses mass needs no pivoting."""
    rows = [[*row, value] for row, value in zip(rows, right, strict=True)]
    for k in range(len(rows)):
        inverse = reciprocal(rows[k][k])
        rows[k] = [jets.product(entry, inverse) for entry in rows[k]]
        for i, row in enumerate(rows):
            if i != k:
                rows[i] = [a - jets.product(row[k], b) for a, b in zip(row, rows[k], strict=True)]
    return [row[-1] for row in rows]


def _fixed_point(
    cycle: Callable[[list[Value]], list[Value]], amounts: list[Value], accuracy: float
) -> list[Value]:
    """By repetition. NaN where the amounts do not settle."""
    earlier: Any = np.inf
    for turn in range(MOST_CYCLES):
        amounts, before = cycle(amounts), amounts
        gaps = [after - start for after, start in zip(amounts, before, strict=True)]
        size = sum(np.abs(value_of(amount)) for amount in amounts)
        parts = (part for gap in gaps for part in jets.parts_of(gap).values())
        is_moving = np.asarray(sum(np.abs(part) > accuracy * size for part in parts) > 0)
        change = sum(np.abs(value_of(gap)) for gap in gaps)
        # Give up where, at the present pace, the cycles that are left cannot be enough.
        left = change * (change / earlier) ** (MOST_CYCLES - turn)
        is_hopeless = (turn >= _PATIENCE) & (left > accuracy * size)
        if not (is_moving & ~is_hopeless).any():
            break
        earlier = change
    return [where(is_moving, np.nan, amount) for amount in amounts]
