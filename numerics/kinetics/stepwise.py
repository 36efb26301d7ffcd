"""The values at each sample, where the parameters are worked out anew at each event.

They may then rest on the amounts, on earlier calls and on model times. So what a dose delivers, the
end of an infusion and the next model time are all found on the way.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import boundaries, jets
from etaproof.numerics.arithmetic.evaluator import Formulas, compared, reciprocal
from etaproof.numerics.arithmetic.jets import Value, rows_at, value_of, where
from etaproof.numerics.kinetics.event_solver import (
    at_steady_state,
    constants_at,
    emptied,
    initial_amounts,
)
from etaproof.numerics.kinetics.propagators import Propagator, Span, added, advanced
from etaproof.numerics.model import calls as called, doses as dosing
from etaproof.numerics.model.calls import Calls
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.layout import Rows
from etaproof.numerics.model.schedule import (
    DOSE_WITHOUT_RECORD,
    PART_OF_RECORD,
    RECORD,
    Events,
    Schedule,
    count_before,
)
from etaproof.numerics.model.timeline import NEXT_COVARIATES, TURN_OFF

MOST_BETWEEN = 10_000
"""Model times and ends of infusions between two events."""
Values = dict[Expression, Value]
_SETTLED = 1e-13  # lag times that change by less between passes do so by rounding


def values_at_samples(
    schedule: Schedule, propagator: Propagator | None, accuracy: float, wanted: Iterable[Expression]
) -> Values:
    """Of states, and of the symbols that a call gives."""
    model, layout, wanted = schedule.model, schedule.layout, list(wanted)
    samples, doses = layout.samples, layout.doses
    is_moved = model.is_called(own.lag for own in model.dosing.values()) and len(doses) > 0
    lags = 0.0 if is_moved else schedule.lags()
    # A lag that rests on earlier calls is known only after a pass. Each pass settles one more.
    for _ in range(len(doses) + 2):
        events = schedule.calls(lags)
        walk = _Walk(schedule, propagator, accuracy)
        history = [walk.take(events[turn], wanted, is_moved) for turn in range(len(events))]
        at = partial(_after_last_event, events, history, layout.count)
        if not is_moved:
            break
        key = doses.data["record time"] + doses.offset + 0 * doses.time
        found: Value = 0.0
        for number in range(len(model.slopes)):
            own = at(number, key, doses.data["record"] + NEXT_COVARIATES + TURN_OFF / 2)
            found = where((doses.data["compartment"] == number) & np.isfinite(key), own, found)
        gaps = jets.parts_of(found - lags).values()
        lags = found
        if not any(np.any(np.abs(gap) > _SETTLED * np.abs(value_of(found))) for gap in gaps):
            break
    last = np.maximum.accumulate(np.where(np.isfinite(samples.key), samples.key, -np.inf))
    return {name: at(name, last, samples.rank) for name in wanted}


def _after_last_event(
    events: Events, history: list[dict[Any, Value]], count: int, name: Any, key: Any, rank: Any
) -> Value:
    own = jets.stacked([values[name] for values in history], [1] * len(history), count)
    return rows_at(own, np.maximum(count_before(events, key, rank) - 1, 0))


@dataclass
class _Infusion:
    compartment: Any
    left: Value
    """The amount."""
    rate: Value
    is_modelled: Any


class _Walk:
    """Each value is (1, subjects), or broadcasts to that."""

    def __init__(self, schedule: Schedule, propagator: Propagator | None, accuracy: float) -> None:
        self.schedule, self.propagator, self.accuracy = schedule, propagator, accuracy
        self.model, self.layout = schedule.model, schedule.layout
        self.calls, self.states = self.model.calls or Calls(), list(self.model.slopes)
        self.zeros = np.zeros((1, self.layout.count))
        self.now: Value = self.layout.resets.time[:1]
        self.amounts: list[Value] = [0.0] * len(self.states)
        self.before, self.state_time = self.amounts, self.now
        self.record, self.infusions = self.zeros, list[_Infusion]()
        self.is_fresh = self.zeros == 0
        """The next event begins a call, and is no further part of a record."""
        first = self._covariates()
        at = schedule.at(first)
        self.carried = dict.fromkeys(self.calls.carried, 0.0) | {
            name: at(value) for name, value in self.calls.first_values.items()
        }
        self.model_times: list[Value] = [np.inf] * len(self.calls.model_times)
        self.last_model_time = self.zeros + np.inf
        """Its number, while no other event has come since."""
        at = self._formulas(self._values(first, 0.0, False))
        self.model_times = list(map(at, self.calls.model_times))

    def _covariates(self) -> Values:
        """Of the record that is next."""
        records = self.layout.regimes
        row = np.minimum(self.record, len(records) - 1)
        return {name: rows_at(values, row) for name, values in records.covariates.items()}

    def _past(self) -> list[Any]:
        now = value_of(self.now)
        return [
            (own <= 0) | (own < now) | ((own == now) & (number <= self.last_model_time))
            for number, own in enumerate(map(value_of, self.model_times), 1)
        ]

    def _values(
        self, covariates: Values, number: Any, is_record: Any, dose_time: Value = 0.0
    ) -> Values:
        values = {**self.schedule.etas, **covariates, **self.carried}
        values |= {called.is_past(k): past * 1.0 for k, past in enumerate(self._past(), 1)}
        values |= dict(zip(map(called.amount_before, self.states), self.before, strict=True))
        return values | {
            called.MODEL_TIME_NUMBER: number,
            called.AT_RECORD: is_record * 1.0,
            called.DOSE_TIME: dose_time,
            called.STATE_TIME: self.state_time,
            TIME: self.now,
        }

    def _formulas(self, values: Values) -> Formulas:
        return Formulas(values, self.model.parameters)

    def _row_of(self, rows: Rows, numbers: Any) -> dict[Any, Any]:
        row = np.maximum(numbers - 1, 0) + self.zeros
        return {name: rows_at(values, row) for name, values in rows.data.items()}

    def take(
        self, event: Events, wanted: Iterable[Expression], with_lags: bool
    ) -> dict[Any, Value]:
        """Up to the event, and through it. Returns the wanted values, and the lags by state."""
        happens = np.isfinite(event.key)
        has_call = happens & (event.role == DOSE_WITHOUT_RECORD) & self.calls.at_late_doses
        dose = self._row_of(self.layout.doses, event.dose) if np.any(event.dose) else {}
        values, at = self._reach(event, has_call, dose)
        self.now = where(happens, event.time, self.now)
        values[TIME] = self.now
        self.amounts = emptied(self.amounts, event)
        for infusion in self.infusions if np.any(event.cleared) else ():
            is_stopped = event.empties(np.asarray(infusion.compartment, dtype=np.int64))  # type: ignore[arg-type]
            infusion.left = where(is_stopped, 0.0, infusion.left)
        if np.any(event.reset):
            self._add(event.reset > 0, initial_amounts(self.model, at))
        if np.any(event.cycle):
            self._settle(event, values, at)
        if dose:
            given = dosing.delivery(self.model, at, dose)
            bolus = where(event.dose > 0, jets.total(given.bolus, event.amount), 0.0)
            self.amounts = added(self.amounts, given.compartment, bolus)
            self._infuse(event.dose > 0, given, dose["rate"] == -1)
        found: dict[Any, Value] = values | dict(zip(self.states, self.amounts, strict=True))
        found = {name: found[name] for name in wanted}
        for number in range(len(self.states) * with_lags):
            found[number] = dosing.parameter(self.model, at, "lag", number)
        self._commit(has_call | (happens & (event.role == RECORD)), at)
        self.record = self.record + event.regime
        self.is_fresh = (event.role != PART_OF_RECORD) | ~happens | self.zeros.astype(bool)
        self._mark(self.is_fresh & happens)
        self.last_model_time = np.where(self.is_fresh, np.inf, self.last_model_time)
        return found

    def _mark(self, rows: Any) -> None:
        """The amounts and the time that the next call sees."""
        self.before = [where(rows, a, b) for a, b in zip(self.amounts, self.before, strict=True)]
        self.state_time = where(rows, self.now, self.state_time)

    def _commit(self, rows: Any, at: Formulas) -> None:
        if np.any(rows):
            at = at.with_values(dict(zip(self.states, self.amounts, strict=True)))
            pairs = zip(self.calls.model_times, self.model_times, strict=True)
            self.model_times = [where(rows, at(time), old) for time, old in pairs]
            self.carried = {
                name: where(rows, at(value), self.carried[name])
                for name, value in self.calls.carried.items()
            }

    def _add(self, rows: Any, amounts: Iterable[Value]) -> None:
        self.amounts = list(
            map(jets.total, self.amounts, (where(rows, a, 0.0) for a in amounts), strict=True)
        )

    def _infuse(self, rows: Any, dose: dosing.Delivery, is_modelled: Any) -> None:
        if not jets.is_zero(dose.rate):
            left = where(rows, dose.rate * dose.duration, 0.0)
            self.infusions.append(_Infusion(dose.compartment, left, dose.rate, is_modelled))

    def _settle(self, event: Events, values: Values, at: Formulas) -> None:
        assert self.propagator
        own = self._row_of(self.layout.cycles, event.cycle)
        cycle = dosing.cycle_of(self.model, at, own, self.now)
        steady = at_steady_state(
            self.propagator, self.model, values, cycle, own["replaces"], self.accuracy
        )
        self._add(event.cycle > 0, steady)
        for is_left, _, dose in dosing.earlier_doses(cycle):
            rows = is_left & (event.cycle > 0)
            self.amounts = added(self.amounts, dose.compartment, where(rows, dose.bolus, 0.0))
            self._infuse(rows, dose, own["rate"] == -1)

    def _reach(
        self, event: Events, has_call: Any, dose: Mapping[Any, Any]
    ) -> tuple[Values, Formulas]:
        """Advances to the event, through model times and ends of infusions. Returns its call."""
        moves = np.isfinite(event.key) & (event.skipped == 0) & self.is_fresh
        target, covariates = where(moves, event.time, self.now), self._covariates()
        row, last = np.minimum(self.record, len(self.layout.regimes) - 1), self.layout.regimes.data
        for _ in range(MOST_BETWEEN):
            until, number = target, self.zeros
            for k, past in reversed(list(enumerate(self._past()))):
                boundaries.note(self.model_times[k], self.now)
                is_due = moves & ~past & compared(self.model_times[k], "<=", until)
                until = where(is_due, self.model_times[k], until)
                number = np.where(is_due, k + 1, number)
            is_own = has_call & (number == 0)
            own = dict(covariates)
            for name in self.calls.bound.keys() & own.keys() if np.any(is_own) else ():
                other = dose[name] if self.calls.bound[name] == "dose" else rows_at(last[name], row)
                own[name] = where(is_own, other, own[name])
            values = self._values(
                own, number, ~has_call & (number == 0), where(is_own, event.time, 0.0)
            )
            at = self._formulas(values)
            between = values
            if self.model.tool_rules.covariates == "previous":
                earlier = {name: rows_at(last[name], row) for name in last}
                between = values | earlier
                is_late = event.role == DOSE_WITHOUT_RECORD
                at = self._formulas(
                    values | {k: where(is_late, v, values[k]) for k, v in earlier.items()}
                )
            rates, until, ends = self._infusing(
                self._formulas(between) if between is not values else at, moves, until
            )
            is_ending = np.any([self.zeros > 0, *ends], axis=0)
            is_between = is_ending | (number > 0)
            rows = is_between if is_between.any() else self.is_fresh & np.isfinite(event.key)
            self._advance(rows, at, between, rates, until, ends)
            if not is_between.any():
                return values, at
            is_model_time = (number > 0) & ~is_ending
            self._commit(is_model_time, at)
            self.last_model_time = np.where(is_model_time, number, self.last_model_time)
            self._mark(is_between)
        self.amounts = [where(is_between, np.nan, amount) for amount in self.amounts]
        return values, at

    def _infusing(
        self, at: Formulas, moves: Any, until: Value
    ) -> tuple[list[Value], Value, list[Any]]:
        """The rates into each state, until when they hold, and which infusions end then."""
        self.infusions = [own for own in self.infusions if np.any(value_of(own.left) > 0)]
        rates: list[Value] = [0.0] * len(self.states)
        ends: list[Any] = []
        for own in self.infusions:
            if np.any(own.is_modelled):
                rate = dosing.parameter(self.model, at, "rate", own.compartment)
                own.rate = where(own.is_modelled, where(value_of(rate) > 0, rate, np.nan), own.rate)
            runs, end = value_of(own.left) > 0, self.now + own.left * reciprocal(own.rate)
            is_first = moves & runs & compared(end, "<", until)
            until, ends = where(is_first, end, until), [*(e & ~is_first for e in ends), is_first]
            rates = added(rates, own.compartment, where(runs, own.rate, 0.0))
        return rates, until, ends

    def _advance(
        self,
        rows: Any,
        at: Formulas,
        values: Values,
        rates: list[Value],
        until: Value,
        ends: list[Any],
    ) -> None:
        for i, state in enumerate(self.states):
            if state in self.calls.assigned and np.any(rows):
                self.amounts = list(self.amounts)
                self.amounts[i] = where(rows, at(self.calls.assigned[state]), self.amounts[i])
        elapsed = where(rows, until - self.now, 0.0)
        if self.propagator and not jets.is_nothing(elapsed):
            constants = constants_at(self.propagator, self.model, values)
            span = Span(constants, self.amounts, rates, self.now, elapsed, self.accuracy)
            pairs = zip(advanced(self.propagator, span), self.amounts, strict=True)
            self.amounts = [where(rows, new, old) for new, old in pairs]
        for own, is_ending in zip(self.infusions, ends, strict=True):
            runs = rows & (value_of(own.left) > 0)
            own.left = where(is_ending, 0.0, where(runs, own.left - own.rate * elapsed, own.left))
        self.now = where(rows, until, self.now)
