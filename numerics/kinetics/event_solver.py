"""The amounts at each sample, where the etas and the covariates alone decide the parameters.

The amounts are carried from one event of the schedule to the next, and each sample is then reached
from the last event before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.arithmetic.jets import Value, is_zero, rows_at, where
from etaproof.numerics.kinetics.matrix_exponential import assembled
from etaproof.numerics.kinetics.propagators import Propagator, Span, added, advanced
from etaproof.numerics.kinetics.steady_state import steady_amounts
from etaproof.numerics.model.doses import Cycle
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.schedule import Events, Schedule, count_before

_FEW_SAMPLES = 1500  # up to which an integrator reaches them sooner side by side than in turn
_MANY_EVENTS, _FEW_NUMBERS = 12, 200  # where composing the events as matrices beats taking turns


def constants_at(
    propagator: Propagator, model: Model, values: Mapping[Expression, Value]
) -> dict[Expression, Value]:
    own = {name: value for name, value in propagator.constants.items() if name != value}
    at = Formulas(values, {**model.parameters, **own})
    return {name: at(name) for name in propagator.constants}


def initial_amounts(model: Model, at: Formulas) -> list[Value]:
    return [at(model.initial[state]) if state in model.initial else 0.0 for state in model.slopes]


def at_steady_state(
    propagator: Propagator,
    model: Model,
    values: Mapping[Expression, Value],
    cycle: Cycle,
    replaces: Any,
    accuracy: float,
) -> list[Value]:
    """What the record adds to the amounts, once it has emptied those that it replaces."""
    settling = [i for i, state in enumerate(model.slopes) if state not in model.accumulators]
    initial = [
        amount if i in settling else where(replaces > 0, amount, 0.0)
        for i, amount in enumerate(initial_amounts(model, Formulas(values, model.parameters)))
    ]
    constants = constants_at(propagator, model, values)
    return steady_amounts(propagator, constants, cycle, initial, settling, accuracy)


def emptied(amounts: Sequence[Value], events: Events) -> list[Value]:
    if is_zero(events.cleared):
        return list(amounts)
    return [where(events.empties(i), 0.0, amount) for i, amount in enumerate(amounts)]


class EventSolver:
    def __init__(self, schedule: Schedule, propagator: Propagator, accuracy: float) -> None:
        self.schedule, self.propagator, self.accuracy = schedule, propagator, accuracy
        self.model, self.layout = schedule.model, schedule.layout
        self.size = len(self.model.slopes)

    def amounts(self, wanted: Sequence[int]) -> list[Value]:
        layout, samples, propagator = self.layout, self.layout.samples, self.propagator
        is_small = samples.time.size <= _FEW_SAMPLES and propagator.is_quick
        events = self.schedule.events(stop_at_samples=not (propagator.is_direct or is_small))
        stretches = self._stretches(events)
        initial = initial_amounts(self.model, self.schedule.at(layout.resets.covariates))
        first = [jets.row(amount, 0) for amount in initial]
        passed = count_before(events, samples.key, samples.rank)
        if np.ndim(samples.offset):  # padding stays with the last sample
            passed = np.maximum.accumulate(np.where(np.isfinite(samples.offset), passed, 0))
        passed = passed.flat[0] if passed.min() == passed.max() else passed
        gains = self._gains(events, initial)
        is_long = len(events) >= _MANY_EVENTS and layout.count * self.size <= _FEW_NUMBERS
        if is_long and propagator.is_direct:
            amounts = [
                rows_at(own, passed) for own in self._composed(events, stretches, gains, first)
            ]
        else:
            history = self._in_turn(events, stretches, gains, first)
            amounts = (
                history[passed]
                if not np.ndim(passed)
                else [
                    rows_at(jets.stacked(own, [1] * len(own), layout.count), passed)
                    for own in zip(*history, strict=True)
                ]
            )
        span = stretches.at(passed, amounts)
        return advanced(propagator, replace(span, elapsed=samples.time - span.start), wanted)

    def _stretches(self, events: Events) -> _Stretches:
        layout, heights = self.layout, (1, len(events))

        def after_each(first: Value, values: Value) -> Value:
            return jets.stacked([first, values], heights, layout.count) if len(events) else first

        def running_total(changes: Value) -> Value:
            if is_zero(changes):
                return 0.0
            return jets.linear(lambda part: np.cumsum(part, axis=0), after_each(0.0, changes))

        nothing = [0.0] * self.size
        counts = map(running_total, added(nothing, events.compartment, events.infusions))
        totals = map(running_total, added(nothing, events.compartment, events.rate))
        # When the last infusion has ended, no rounding may be left of the rates.
        rates = [where(count > 0, total, 0.0) for count, total in zip(counts, totals, strict=True)]
        values = {**self.schedule.etas, **layout.regimes.covariates}
        return _Stretches(
            constants_at(self.propagator, self.model, values),
            running_total(events.regime),
            rates,
            after_each(layout.resets.time[:1], events.time),
            self.accuracy,
        )

    def _gains(self, events: Events, initial: Sequence[Value]) -> list[Value]:
        """What each event adds to each state."""
        gains = added([0.0] * self.size, events.compartment, events.amount)
        cycles = self.layout.cycles
        fillings = [(events.reset, initial)]
        if len(cycles):
            values = {**self.schedule.etas, **cycles.covariates}
            cycle = self.schedule.cycles
            cycle = replace(cycle, interval=cycle.interval + 0 * cycles.time)
            replaces = cycles.data["replaces"]
            steady = at_steady_state(
                self.propagator, self.model, values, cycle, replaces, self.accuracy
            )
            fillings.append((events.cycle, steady))
        for numbers, amounts in fillings:
            for i, amount in enumerate(amounts if not is_zero(numbers) else ()):
                places = np.maximum(numbers - 1, 0) + np.zeros(events.key.shape)
                gains[i] = jets.total(gains[i], where(numbers > 0, rows_at(amount, places), 0.0))
        return gains

    def _elapsed(self, events: Events, start: Value) -> Value:
        return where(np.isfinite(events.key) & (events.skipped == 0), events.time - start, 0.0)

    def _in_turn(
        self, events: Events, stretches: _Stretches, gains: Sequence[Value], amounts: list[Value]
    ) -> list[list[Value]]:
        """The amounts at the start, and after each event."""
        history = [amounts]
        for turn in range(len(events)):
            event = events[turn]
            if not all(map(is_zero, amounts)) or not stretches.is_idle(turn, self.propagator):
                span = stretches.at(turn, amounts)
                span = replace(span, elapsed=self._elapsed(event, span.start))
                amounts = emptied(advanced(self.propagator, span), event)
            own = (jets.row(gain, turn) for gain in gains)
            amounts = [
                amount if jets.is_nothing(gain) else jets.total(amount, gain)
                for amount, gain in zip(amounts, own, strict=True)
            ]
            history.append(amounts)
        return history

    def _composed(
        self, events: Events, stretches: _Stretches, gains: Sequence[Value], first: list[Value]
    ) -> list[Value]:
        """The same, stacked. In a linear system each event is a matrix, and they multiply."""
        n, count = self.size, self.layout.count
        nothing, turns = [0.0] * n, np.arange(len(events))[:, None] + np.zeros(count, dtype=np.intp)
        span = stretches.at(turns, nothing)
        span = replace(span, elapsed=self._elapsed(events, span.start) + 0.0 * turns)
        free = replace(span, rates=nothing, has_inputs=False)
        units = [[float(i == j) for i in range(n)] for j in range(n)]
        spans = [*(replace(free, amounts=unit) for unit in units), span]
        columns = [emptied(advanced(self.propagator, own), events) for own in spans]
        columns[n] = list(map(jets.total, columns[n], gains, strict=True))
        heights = 1, len(events)
        entries = {
            (i, j): jets.stacked([first[i] if j == n else 0.0, entry], heights, count)
            for j, column in enumerate(columns)
            for i, entry in enumerate(column)
        }
        entries[n, n] = np.ones((sum(heights), count))
        products = _running_products(assembled(entries, n + 1, n + 1))
        return [jets.linear(lambda part, i=i: part[..., i, n], products) for i in range(n)]


class _Stretches:
    """What holds after the start, and after each event. Arrays have a row for each."""

    def __init__(
        self,
        constants: Mapping[Expression, Value],
        regimes: Any,
        rates: Sequence[Value],
        starts: Value,
        accuracy: float,
    ) -> None:
        self.constants, self.regimes, self.rates = constants, regimes, rates
        self.starts, self.accuracy = starts, accuracy

    def is_idle(self, turn: int, propagator: Propagator) -> bool:
        """Whether empty compartments stay empty."""
        rates = (jets.row(rate, turn) for rate in self.rates)
        return not propagator.has_inputs and all(map(jets.is_nothing, rates))

    def at(self, turns: Any, amounts: Sequence[Value]) -> Span:
        regime = rows_at(self.regimes, turns)
        constants = {name: rows_at(value, regime) for name, value in self.constants.items()}
        rates = (rows_at(rate, turns) for rate in self.rates)
        running = [0.0 if jets.is_nothing(rate) else rate for rate in rates]
        return Span(constants, amounts, running, rows_at(self.starts, turns), 0.0, self.accuracy)


def _running_products(matrices: Value) -> Value:
    """Each times all those before it, in a number of steps that is the logarithm of their count."""
    count = len(jets.value_of(matrices))

    def rows(value: Value, chosen: slice) -> Value:
        return jets.linear(lambda part: part[chosen], value)

    if count == 1:
        return matrices
    pairs = jets.product(
        rows(matrices, slice(1, None, 2)), rows(matrices, slice(0, count - 1, 2)), np.matmul
    )
    odd = _running_products(pairs)
    even = jets.product(
        rows(matrices, slice(2, None, 2)), rows(odd, slice((count - 1) // 2)), np.matmul
    )

    def merged(own: Any, odd: Any, even: Any) -> Any:
        whole = np.zeros(np.shape(jets.value_of(matrices))) + own
        whole[1::2], whole[2::2] = odd, even
        return whole

    return jets.linear(merged, matrices, odd, even)
