"""One subject's records, taken one at a time, with a list of the doses that are still to come."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import mpmath as mp
import numpy as np

from etaproof.numerics.model import calls as called
from etaproof.numerics.model.calls import Calls
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.model import Dosing, is_on
from etaproof.numerics.model.records import Records
from etaproof.numerics.reference.kinetics import Infusion, Kinetics
from etaproof.numerics.reference.scope import Number, Scope, number


@dataclass(frozen=True)
class _Pending:
    due: Number
    """Before its lag."""
    enters: Number
    row: int
    values: Scope | None
    """Of its parameters, unless those in force when it enters apply."""


class Solver:
    """For one set of etas."""

    def __init__(
        self, kinetics: Kinetics, records: Records, subject: int, eta: Sequence[Number]
    ) -> None:
        self.kinetics, self.model, self.records = kinetics, kinetics.model, records
        self.rules, self.calls = self.model.tool_rules, self.model.calls or Calls()
        self.rows: list[int] = np.flatnonzero(records.subject == subject).tolist()
        self.etas = dict(zip(self.model.etas, map(mp.mpf, eta), strict=True))
        self.states, self.is_on = kinetics.states, dict(self.model.switched)
        self.numbered = records.table.filled("CMT")
        self.amounts = self.before = [mp.mpf(0)] * len(self.states)
        self.now = self.state_time = self._time(self.rows[0])
        self.pending, self.infusions = list[_Pending](), list[Infusion]()
        self.carried = dict.fromkeys(self.calls.carried, mp.mpf(0))
        self.model_times, self.last_model_time = [mp.inf] * len(self.calls.model_times), mp.inf
        at = self._scope(self.rows[0])
        self.carried |= {name: at(value) for name, value in self.calls.first_values.items()}
        self.model_times = list(map(self._scope(self.rows[0]), self.calls.model_times))

    def _time(self, row: int) -> Number:
        return number(self.records.time[row])

    def _is_past(self, index: int) -> bool:
        time = self.model_times[index]
        return bool(
            time <= 0 or time < self.now or (time == self.now and index < self.last_model_time)
        )

    def _scope(self, row: int, model_time: int = 0, dose: _Pending | None = None) -> Scope:
        def source(column: object) -> int:
            rule = self.calls.bound.get(column) if dose else None
            return dose.row if dose and rule == "dose" else row - (rule == "last")

        values = {k: number(own[source(k)]) for k, own in self.records.covariates.items()}
        values |= {**self.etas, **self.carried, TIME: self.now}
        values |= {is_on(state): mp.mpf(on) for state, on in self.is_on.items()}
        values |= dict(zip(map(called.amount_before, self.states), self.before, strict=True))
        values |= {
            called.is_past(k + 1): mp.mpf(self._is_past(k)) for k in range(len(self.model_times))
        }
        values |= {
            called.STATE_TIME: self.state_time,
            called.MODEL_TIME_NUMBER: mp.mpf(model_time),
            called.DOSE_TIME: dose.enters if dose else mp.mpf(0),
            called.AT_RECORD: mp.mpf(not (dose or model_time)),
        }
        return Scope(values, self.model.parameters)

    def _with_amounts(self, scope: Scope) -> Scope:
        return scope.with_values(
            {**dict(zip(self.states, self.amounts, strict=True)), TIME: self.now}
        )

    def _end_call(self, scope: Scope | None) -> None:
        if scope:
            at = self._with_amounts(scope)
            self.model_times = list(map(at, self.calls.model_times))
            self.carried = {name: at(value) for name, value in self.calls.carried.items()}
        self.before, self.state_time = self.amounts, self.now

    def observations(self) -> Iterator[tuple[int, Scope]]:
        records = self.records
        for _, group in groupby(self.rows, lambda row: records.time[row]):
            rows = list(group)
            first = rows[0]
            if self.rules.first_at_a_tie == "doses":
                rows.sort(key=lambda row: bool(records.observed[row]))
            for row in rows:
                if row == self.rows[0] or self._time(row) < self.now:
                    self.now, self.pending, self.infusions = self._time(row), [], []
                scope = self._reach(row, first if row == rows[0] else row)
                self._act(row, scope)
                if records.observed[row]:
                    yield row, self._with_amounts(scope)
                self._end_call(scope)
                self._empty(row)
                self._end_call(None)
                self.last_model_time = mp.inf

    def _reach(self, row: int, first: int) -> Scope:
        """Up to the record, through all that comes before it. `first` is the first at its time."""
        time, tie = self._time(row), self.rules.first_at_a_tie
        doses_first = tie == "late doses" or (tie == "doses" and self.records.observed[row])
        between = first - (self.rules.covariates == "previous" and first > self.rows[0])
        while True:
            near = mp.eps * 100 * (1 + abs(time))  # 3 × 0.1 is 0.3
            due = (
                own for own in self.pending if own.enters < time + (near if doses_first else -near)
            )
            dose = min(due, key=lambda own: (own.enters, own.row), default=None)
            until, model_time = min(dose.enters, time) if dose else time, 0
            for k, own in reversed(list(enumerate(self.model_times))):
                if not self._is_past(k) and own <= until:
                    until, model_time, dose = own, k + 1, None
            own_call = dose if self.calls.at_late_doses else None
            scope, record = (self._scope(k, model_time, own_call) for k in (between, row))
            for infusion in (own for own in self.infusions if own.is_modelled):
                infusion.rate = scope(self._dosing(infusion.state).rate)
            ending = min(self.infusions, key=lambda own: own.left / own.rate, default=None)
            if ending and self.now + ending.left / ending.rate >= until:
                ending = None
            until = self.now + ending.left / ending.rate if ending else until
            self.amounts = [
                scope(self.calls.assigned[state]) if state in self.calls.assigned else amount
                for state, amount in zip(self.states, self.amounts, strict=True)
            ]
            self.amounts = self.kinetics.flowed(
                scope, self.amounts, self.infusions, self.now, until - self.now
            )
            self.now = until
            self.infusions = [own for own in self.infusions if own is not ending and own.left > 0]
            if ending:
                self._end_call(None)
            elif model_time:
                self._end_call(scope)
                self.last_model_time = model_time
            elif dose:
                self.pending = [own for own in self.pending if own is not dose]
                self._give(dose.row, dose.values or scope.with_values({TIME: self.now}))
                self._end_call(scope if own_call else None)
                self.last_model_time = mp.inf
            else:
                return record.with_values({TIME: self.now})

    def _dosing(self, state: int) -> Dosing:
        return self.model.dosing.get(self.states[state], Dosing())

    def _state(self, row: int) -> int | None:
        """None for a compartment that nothing depends on."""
        own = list(self.model.odes)[self.records.compartment[row]]
        return self.states.index(own) if own in self.states else None

    def _dose(self, row: int, state: int, scope: Scope) -> Infusion:
        """With the rate 0 for a bolus."""
        records, dosing = self.records, self._dosing(state)
        code, stated, duration = (
            number(k[row]) for k in (records.rate, records.amount, records.duration)
        )
        amount = stated * scope(dosing.bioavailability)
        if code > 0 and self.rules.keeps_duration:
            rate = amount / (duration or stated / code)
        elif code:
            rate = (
                code
                if code > 0
                else scope(dosing.rate)
                if code == -1
                else amount / scope(dosing.duration)
            )
        else:
            rate = amount / duration if duration else 0
        return Infusion(state, rate, amount, code == -1 and self.rules.dose_values == "on entry")

    def _give(self, row: int, scope: Scope) -> None:
        state = self._state(row)
        assert state is not None
        dose = self._dose(row, state, scope)
        if dose.rate:
            self.infusions.append(dose)
        else:
            self.amounts = [a + dose.left * (i == state) for i, a in enumerate(self.amounts)]

    def _clear(self, states: Sequence[int | None]) -> None:
        self.amounts = [mp.mpf(0) if i in states else a for i, a in enumerate(self.amounts)]
        self.infusions = [own for own in self.infusions if own.state not in states]
        self.pending = [
            own
            for own in self.pending
            if self._state(own.row) not in states
            or (self.rules.dose_values == "when due" and own.due >= self.now > self._time(own.row))
        ]

    def _act(self, row: int, scope: Scope) -> None:
        records, model = self.records, self.model
        own = [i for i, state in enumerate(self.states) if state in model.odes]
        initial = [scope(model.initial.get(state, 0)) for state in self.states]
        if row == self.rows[0] or records.is_reset[row]:
            self._clear(own)
            self.amounts = [a + b for a, b in zip(self.amounts, initial, strict=True)]
            self.is_on = dict(model.switched)
        is_other = not (records.observed[row] or records.is_reset[row])
        if records.is_dose[row] or (is_other and self.numbered[records.source[row]] > 0):
            for place, state in enumerate(model.odes):
                if state in self.is_on and place == records.compartment[row]:
                    self.is_on[state] = True
        scope = scope.with_values({is_on(state): mp.mpf(on) for state, on in self.is_on.items()})
        for kind, is_own in ((records.starts_steady[row], False), (records.steady[row], True)):
            if kind:
                self._clear(own if kind == 1 else [])
                start = [
                    a if kind == 1 or i in self.kinetics.settling else 0
                    for i, a in enumerate(initial)
                ]
                steady = self._steady(row, scope, start, is_own)
                self.amounts = [a + b for a, b in zip(self.amounts, steady, strict=True)]
        if (
            records.is_dose[row]
            and records.amount[row]
            and model.odes
            and (state := self._state(row)) is not None
        ):
            for turn in range(records.additional[row] + 1):
                self._plan(row, state, scope, self.now + turn * number(records.interval[row]))

    def _plan(self, row: int, state: int, scope: Scope, due: Number) -> None:
        if self.rules.dose_values == "when due" and due > self.now:
            last = row
            while last < self.rows[-1] and self._time(last) <= self._time(last + 1) < due:
                last += 1
            scope = self._scope(last)
        scope = scope.with_values({TIME: due})
        enters = due + scope(self._dosing(state).lag)
        if enters == self.now and due == self.now:
            self._give(row, scope)
        else:
            values = None if self.rules.dose_values == "on entry" else scope
            self.pending.append(_Pending(due, enters, row, values))

    def _steady(self, row: int, scope: Scope, initial: list[Number], is_own: bool) -> list[Number]:
        records, as_nonmem = self.records, self.rules.steady_state_as_nonmem
        state, clock = self._state(row) if is_own else None, 0 if as_nonmem else self.now
        interval = number(records.interval[row])
        if state is None or not records.amount[row]:
            code = records.rate[row] if state is not None else 0
            rate = scope(self._dosing(state or 0).rate) if code == -1 else number(code)
            return self.kinetics.equilibrium(scope, initial, Infusion(state or 0, rate, 0), clock)
        lag = scope(self._dosing(state).lag)
        earlier = lag - interval  # when the dose before this one enters, from now
        while earlier >= 0 and not as_nonmem:
            self.pending.append(_Pending(self.now - interval, self.now + earlier, row, scope))
            earlier -= interval
        phase = None if earlier == -interval else -earlier
        clock = clock if as_nonmem else clock - (phase or 0)
        dose = self._dose(row, state, scope)
        amounts, running = self.kinetics.periodic(scope, initial, dose, interval, clock, phase)
        self.infusions += running
        return amounts

    def _empty(self, row: int) -> None:
        records, model = self.records, self.model
        if records.turns_off[row]:
            self._clear([self._state(row)])
            self.is_on[list(model.odes)[records.compartment[row]]] = False
        if records.observed[row] and model.integrals:
            endpoint = list(model.endpoints.values())[records.endpoint[row]]
            self._clear(list(map(self.states.index, endpoint.integrals)))
