"""A layout's primitive events at given etas, in order.

An event adds an amount, changes a rate, empties compartments, fills them with initial or
steady-state amounts, or only stops the solver. Lags and durations may depend on the etas, so the
events are put in order afresh for every evaluation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import boundaries, jets
from etaproof.numerics.arithmetic.evaluator import Formulas, smaller
from etaproof.numerics.arithmetic.jets import Jet, Value, is_zero, value_of, where
from etaproof.numerics.model import doses as dosing
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.layout import Layout, Rows
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.timeline import AFTER_ALL, snapped

PART_OF_RECORD, RECORD, DOSE_WITHOUT_RECORD = 1.0, 2.0, 3.0
"""What an event is to a solver that works out the parameters at each one."""
_JUST_BEFORE, _JUST_AFTER = -0.001, 0.001  # in rank
_FEW_EVENTS = 8  # up to which comparing with each is faster than sorting


@dataclass(frozen=True)
class Events:
    """Each field is (events, subjects), or broadcasts to that. Plain 0.0 means none."""

    time: Value
    key: Any
    """Infinite for an event that does not happen."""
    rank: Any
    skipped: Any = 0.0
    """The time up to it is not solved for."""
    cleared: Any = 0.0
    """A bit for each state that it empties first."""
    reset: Any = 0.0
    """This and the next two count the layout's rows of that kind, from 1."""
    cycle: Any = 0.0
    dose: Any = 0.0
    compartment: Any = 0.0
    amount: Value = 0.0
    rate: Value = 0.0
    """The change in it."""
    infusions: Any = 0.0
    """The change in how many run."""
    regime: Any = 0.0
    """1 where the next covariates begin to apply."""
    role: Any = 0.0

    def __len__(self) -> int:
        return len(self.key)

    def rows(self, chosen: slice) -> Events:
        def part(array: Any) -> Any:
            return array[chosen] if np.ndim(array) == 2 and len(array) == len(self) else array

        return Events(*(jets.linear(part, value) for value in vars(self).values()))

    def __getitem__(self, turn: int) -> Events:
        return self.rows(slice(turn, turn + 1)) if len(self) > 1 else self

    def empties(self, state: int) -> Any:
        return np.asarray(self.cleared, dtype=np.int64) >> state & 1 == 1


def _stops(rows: Rows, shift: float = 0.0, **fields: Any) -> Events:
    return Events(rows.time, rows.key, rows.rank + shift, **fields)


def _numbers(rows: Rows) -> Any:
    return np.arange(1.0, len(rows) + 1)[:, None]


class Schedule:
    def __init__(self, model: Model, layout: Layout, etas: Mapping[Expression, Value]) -> None:
        self.model, self.layout, self.etas = model, layout, etas

    def at(self, covariates: Mapping[Expression, Any]) -> Formulas:
        return Formulas({**self.etas, **covariates}, self.model.parameters)

    @cached_property
    def cycles(self) -> dosing.Cycle:
        rows = self.layout.cycles
        return dosing.cycle_of(self.model, self.at(rows.covariates), rows.data, rows.time)

    def events(self, *, stop_at_samples: bool) -> Events:
        """For parameters that the records' covariates and the etas alone decide."""
        layout, parts = self.layout, self._of_records()
        if len(layout.regimes) > 1:
            skipped = layout.regimes.data["skipped"]
            parts.append(_stops(layout.regimes, regime=1.0, skipped=skipped).rows(slice(1, None)))
        if len(layout.cycles):
            for is_left, delay, dose in dosing.earlier_doses(self.cycles):
                rows = layout.cycles
                is_now = (value_of(delay) == 0) & (value_of(dose.bolus) == 0)
                is_after = self.model.tool_rules.first_at_a_tie == "records"
                rank = np.where(
                    is_after & np.logical_not(is_now), AFTER_ALL, rows.rank + _JUST_AFTER
                )
                start = _started(rows, rows.time + delay, rank)
                start = replace(start, key=np.where(is_left, start.key, np.inf))
                parts += _delivered(rows, start, dose)
        if len(layout.doses):
            parts += self._doses()
        may_pass_samples = any(isinstance(part.time, Jet) for part in parts)
        if stop_at_samples or (may_pass_samples and boundaries.are_noted()):
            parts.append(_stops(layout.samples, _JUST_BEFORE))
        return _in_order(parts, layout.count)

    def calls(self, lags: Value) -> Events:
        """With every record and sample, and the doses' starts alone."""
        layout = self.layout
        parts = self._of_records()
        parts.append(_stops(layout.regimes, regime=1.0, role=RECORD))
        parts.append(_stops(layout.samples, _JUST_BEFORE, role=PART_OF_RECORD))
        if len(layout.doses):
            start, is_late = self._starts(lags)
            role = np.where(is_late, DOSE_WITHOUT_RECORD, PART_OF_RECORD)
            parts.append(replace(start, dose=_numbers(layout.doses), role=role))
        return _in_order(parts, layout.count)

    def _of_records(self) -> list[Events]:
        layout, model, parts = self.layout, self.model, []
        every = sum(2.0**k for k, state in enumerate(model.slopes) if state in model.odes)
        role = PART_OF_RECORD * layout.is_stepwise
        if len(rows := layout.resets) > 1 or layout.is_stepwise:
            own = {"reset": _numbers(rows), "skipped": rows.data["skipped"], "role": role}
            parts.append(
                _stops(rows, cleared=every, **own).rows(slice(1 - layout.is_stepwise, None))
            )
        if len(rows := layout.cycles):
            own = {"cycle": _numbers(rows), "skipped": rows.data["skipped"], "role": role}
            parts.append(_stops(rows, cleared=every * rows.data["replaces"], **own))
        if len(rows := layout.emptyings):
            parts.append(_stops(rows, cleared=rows.data["cleared"]))
        return parts

    def lags(self) -> Value:
        rows = self.layout.doses
        if not self.model.has_lag or not len(rows):
            return 0.0
        return dosing.parameter(
            self.model, self.at(rows.covariates), "lag", rows.data["compartment"]
        )

    def _starts(self, lags: Value) -> tuple[Events, Any]:
        """When each dose enters, and whether that is after its record."""
        rows = self.layout.doses
        if "cutoff" not in rows.data:
            return _stops(rows), False
        lag, flaw = dosing.sound_lag(lags)
        is_lagged = np.greater(value_of(lag), 0)
        rank = np.where(is_lagged, rows.data["late rank"], rows.rank)
        start = _started(rows, rows.time if is_zero(lag) else rows.time + lag, rank)
        return replace(start, amount=flaw), is_lagged | np.greater(rows.data["is additional"], 0)

    def _doses(self) -> list[Events]:
        rows, regimes = self.layout.doses, self.layout.dose_regimes
        start, is_late = self._starts(self.lags())
        covariates, stops = dict(rows.covariates), []
        if len(regimes) and np.any(is_late):
            later = _stops(regimes).rows(slice(1, None))
            regime = count_before(later, start.key, start.rank)
            covariates = {k: jets.rows_at(v, regime) for k, v in regimes.covariates.items()}
            covariates[TIME] = start.time
            stops = [later] * boundaries.are_noted()
        dose = dosing.delivery(self.model, self.at(covariates), rows.data)
        return [*_delivered(rows, start, dose), *stops]


def _key(time: Value, rows: Rows) -> Any:
    return (value_of(time) if time is rows.time else snapped(value_of(time))) + rows.offset


def _started(rows: Rows, time: Value, rank: Any) -> Events:
    """It does not happen if it is cancelled first."""
    boundaries.note(time, rows.data["cutoff"])
    key, cutoff = _key(time, rows), rows.data["cutoff"] + rows.offset
    happens = (key < cutoff) | ((key == cutoff) & (rank < rows.data["cutoff rank"]))
    return Events(time, np.where(happens, key, np.inf), rank)


def _delivered(rows: Rows, start: Events, dose: dosing.Delivery) -> list[Events]:
    amount = dose.bolus if is_zero(start.amount) else dose.bolus + start.amount
    start = replace(start, compartment=dose.compartment, amount=amount)
    if is_zero(dose.rate):
        return [start]
    runs = np.isfinite(start.key) & (value_of(dose.duration) > 0)
    rate = where(runs, dose.rate, 0.0)
    time = smaller(start.time + dose.duration, rows.data["cutoff"])
    key = np.where(runs, np.maximum(_key(time, rows), start.key), np.inf)
    end = Events(time, key, AFTER_ALL, compartment=dose.compartment, rate=-rate, infusions=-1.0)
    # At a cutoff it must have ended before whatever begins there.
    is_cut = key == rows.data["cutoff"] + rows.offset
    rank = np.where(is_cut, rows.data["cutoff rank"], AFTER_ALL)
    return [replace(start, rate=rate, infusions=runs * 1.0), replace(end, rank=rank)]


def _in_order(parts: Sequence[Events], count: int) -> Events:
    """Without the turns in which nothing happens to anyone."""
    heights = [len(part) for part in parts]
    if sum(heights) <= 1:
        nothing = np.zeros((0, count))
        events = next(filter(len, parts), Events(nothing, nothing, nothing))
    else:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        events = Events(*(jets.stacked(column, heights, count) for column in columns))
        order = np.lexsort(np.broadcast_arrays(events.rank, events.key), axis=0)
        order = order[: np.isfinite(events.key).sum(axis=0).max()]
        events = Events(*(jets.rows_at(column, order) for column in vars(events).values()))
    if boundaries.are_noted() and isinstance(events.time, Jet) and len(events) > 1:
        later, earlier = events.rows(slice(1, None)), events.rows(slice(-1))
        boundaries.note(where(np.isfinite(later.key), later.time - earlier.time, 0.0), 0.0)
    return events


def count_before(events: Events, keys: Any, ranks: Any) -> Any:
    """How many of each subject's events come before each of these moments."""
    shape = np.broadcast_shapes(np.shape(keys), np.shape(ranks))
    if len(events) <= _FEW_EVENTS:
        passed = np.zeros(shape, dtype=np.intp)
        for key, rank in zip(*np.broadcast_arrays(events.key, events.rank), strict=True):
            passed += key < keys
            if (is_tied := key == keys).any():
                passed += is_tied & (rank < ranks) & np.isfinite(key)
        return passed
    heights = shape[0], len(events)
    both = [
        jets.stacked(pair, heights, shape[1]) for pair in ((ranks, events.rank), (keys, events.key))
    ]
    order = np.lexsort(both, axis=0)
    is_event = (order >= shape[0]) & np.isfinite(np.take_along_axis(both[1], order, 0))
    passed = np.empty(order.shape, dtype=np.intp)
    np.put_along_axis(passed, order, np.cumsum(is_event, axis=0), 0)
    return passed[: shape[0]]
