"""The part of a schedule that no eta moves: what each record sets off, and in which order.

With `schedule`, it holds all that a tool's dose rules do. Things are ordered by time plus offset,
and then by rank. The offset keeps the order where a reset starts the time again, and a rank is a
record's row plus one of the fractions below.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import EPSILON, Flags, Floats
from etaproof.numerics.model.continuous import Normal
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Indices, Records, counting, following, latest, starts

PREVIOUS_COVARIATES = -0.4
CUTOFF = -0.35
RESET = -0.3
FIRST_STEADY = -0.25
STEADY = -0.2
DOSE = -0.1
NEXT_COVARIATES, LATE_DOSE, LATE_SAMPLE, TURN_OFF = 0.05, 0.5, 0.55, 0.01
AFTER_ALL = np.inf
MOST_DOSES = 30_000_000
LARGEST_BLOCK = 400
"""Observations whose residuals are all correlated with each other."""
_DECIMALS = 10
_DUE = 1e-6  # of an interval: a dose that is due at a cutoff must not be lost to rounding


def snapped(time: Any) -> Any:
    """So that 3 × 0.1 meets a record at 0.3."""
    rounded = np.round(time, _DECIMALS)
    return np.where(np.abs(time - rounded) <= 4 * EPSILON * np.abs(time), rounded, time)


@dataclass(frozen=True)
class Entries:
    """In the order of the subjects. A value is one for each entry, or one for all."""

    rows: Indices
    time: Floats
    offset: Any
    rank: Floats
    covariates: Mapping[Expression, Floats] = field(default_factory=dict)
    data: Mapping[Any, Any] = field(default_factory=dict)


class Timeline:
    """Only what comes before each subject's last wanted row."""

    def __init__(self, records: Records, model: Model, wanted: Flags) -> None:
        self.records, self.model, self.rules = records, model, model.tool_rules
        self.wanted = np.flatnonzero(wanted)
        self.first, self.time = starts(records.subject), snapped(records.time)
        self.is_restart = (np.diff(self.time, prepend=0) < 0) & ~self.first
        numbers = {state: k for k, state in enumerate(model.slopes)}
        self.state = np.array([*(numbers.get(state, -1) for state in model.odes), -1]).take(
            records.compartment, mode="clip"
        )
        """Each row's compartment among the states that are solved for, or −1."""
        self.last = np.full(len(records.ids), -1)
        self.last[records.subject[self.wanted]] = self.wanted
        rates = [dosing.rate for dosing in model.dosing.values() if dosing.rate is not None]
        self.is_stepwise = bool(model.calls) or (
            self.rules.dose_values == "on entry"
            and bool((records.is_dose & (records.rate == -1)).any())
            and bool(TIME in model.inputs_of(rates) or (self._changes(rates) > self.first).any())
        )
        """The parameters are worked out at each event."""

    @cached_property
    def offset(self) -> Any:
        if not self.is_restart.any():
            return 0.0
        total = np.cumsum(self.is_restart * (np.ceil(-np.diff(self.time, prepend=0)) + 1))
        return total - total[latest(self.first)]

    @cached_property
    def sample_rank(self) -> Floats:
        if self.rules.first_at_a_tie != "doses":
            return np.arange(len(self.time), dtype=float)
        return np.asarray(following(self.first | starts(self.time)) - 1 + LATE_SAMPLE)

    @cached_property
    def is_needed(self) -> Flags:
        horizon = np.where(self.last < 0, -1, self.sample_rank[self.last])
        return np.asarray(np.arange(len(self.time)) <= horizon[self.records.subject])

    @cached_property
    def is_skipped(self) -> Flags:
        """The time up to these rows is not solved for, since they replace all the amounts."""
        forgets = self.records.is_reset | (self.records.steady == 1)
        return np.asarray(self.is_restart if self.model.integrals or self.is_stepwise else forgets)

    def _changes(self, expressions: Iterable[Expression]) -> Flags:
        changes = self.first.copy()
        for symbol in self.model.columns_of(expressions):
            changes |= starts(self.records.covariates[symbol])
        return changes

    def _at(
        self, rows: Indices, rank: Any, uses: Iterable[Expression] = (), **data: Any
    ) -> Entries:
        return self._entries(rows, rows, rank, uses, data)

    def _entries(
        self, rows: Indices, timed: Indices, rank: Any, uses: Iterable[Expression], data: Any
    ) -> Entries:
        """With the covariates of `rows`, at the times of `timed`."""
        uses = list(uses)
        covariates = {s: self.records.covariates[s][rows] for s in self.model.columns_of(uses)}
        covariates |= {TIME: self.time[rows]} if TIME in self.model.inputs_of(uses) else {}
        offset = self.offset[timed] if np.ndim(self.offset) else 0.0
        return Entries(rows, self.time[timed], offset, rank, covariates, data)

    def samples(self) -> Entries:
        records, rows = self.records, self.wanted
        data: dict[str, Any] = {"row": rows, "dv": records.dv[rows]}
        if records.censored.any() or not np.isnan(records.limit).all():
            data |= {"side": records.censored[rows], "limit": records.limit[rows]}
        if self.model.shared_errors or self.model.autocorrelations:
            data |= self._partners()
        return self._at(rows, self.sample_rank[rows], self.model.observables, **data)

    def _partners(self) -> dict[str, Any]:
        """For correlated residuals. Samples, blocks and groups count from 0 in each subject."""
        records, rows, model = self.records, self.wanted, self.model
        subject, endpoint = records.subject[rows], records.endpoint[rows]
        period = np.cumsum(self.first | records.is_reset)
        data = {name: np.full(len(rows), -1) for name in ("earlier", "block", "member", "group")}
        position = np.arange(len(rows)) - latest(starts(subject))
        for number in model.autocorrelations:
            own = np.flatnonzero((endpoint == number) & records.observed[rows])
            goes_on = ~starts(period[rows[own]])
            data["earlier"][own[goes_on]] = position[np.roll(own, 1)[goes_on]]
        if shared := model.shared_errors:
            is_normal = np.array([isinstance(own, Normal) for own in model.endpoints.values()])
            is_normal[list(model.autocorrelations)] = False
            labels = np.cumsum(starts(records.group) | starts(period))[rows]
            own = np.flatnonzero(is_normal[endpoint] & records.observed[rows])
            groups = np.cumsum(starts(labels[own]))
            begins = starts(subject[own] if shared.between_groups else groups)
            blocks, members = np.cumsum(begins), np.arange(len(own)) - latest(begins)
            is_joint = np.zeros(len(records.time), dtype=bool)
            is_joint[rows[own]] = np.bincount(blocks)[blocks] > 1
            is_bounded = (records.censored != 0) | (
                self.rules.limit_truncates & np.isfinite(records.limit)
            )
            records.refuse(
                is_joint & is_bounded, "a censored value cannot be correlated with another"
            )
            is_joint[rows[own]] = members >= LARGEST_BLOCK
            records.refuse(is_joint, f"at most {LARGEST_BLOCK} observations can be correlated")
            data["block"][own] = blocks - blocks[latest(starts(subject[own]))]
            data["member"][own], data["group"][own] = members, groups - groups[latest(begins)]
        return {**data, "endpoint": endpoint}

    def regimes(self, expressions: list[Expression]) -> Entries:
        """The covariates that these use, from each time at which they change."""
        rows = np.flatnonzero(self._changes(expressions) & self.is_needed)
        is_next = self.rules.covariates == "next"
        since = rows - (is_next & ~self.first[rows])
        rank = since + (NEXT_COVARIATES if is_next else PREVIOUS_COVARIATES)
        # Across a stretch that is not solved for, the clock may be another.
        skipped = self.is_skipped[since] & (not is_next)
        return self._entries(rows, since, rank, expressions, {"skipped": skipped * 1.0})

    def calls(self) -> Entries:
        """Every record, with all that a call to it may read."""
        model, rows = self.model, np.flatnonzero(self.is_needed)
        uses = [*model.dynamics, *model.dosing_expressions, *model.initial.values()]
        before = np.where(self.first[rows], rows, rows - 1)
        bound = model.calls.bound if model.calls else {}
        last = {
            name: self.records.covariates[name][before]
            for name in model.columns_of(uses)
            if bound.get(name) == "last" or self.rules.covariates == "previous"
        }
        return self._entries(rows, rows, rows + NEXT_COVARIATES, uses, last)

    def resets(self) -> Entries:
        """A subject's first record counts as one."""
        rows = np.flatnonzero((self.first | self.records.is_reset) & self.is_needed)
        skipped = self.is_skipped[rows] * 1.0
        return self._at(rows, rows + RESET, self.model.initial.values(), skipped=skipped)

    def emptyings(self) -> Entries:
        """`cleared` has a bit for each state that is emptied."""
        records, states = self.records, list(self.model.slopes)
        is_off = records.turns_off & (self.state >= 0)
        cleared = np.where(is_off, 2.0**self.state, 0) if is_off.any() else 0.0 * is_off
        for number, endpoint in enumerate(self.model.endpoints.values()):
            for state in endpoint.integrals:
                cleared += 2.0 ** states.index(state) * (
                    records.observed & (records.endpoint == number)
                )
        rows = np.flatnonzero((cleared > 0) & self.is_needed)
        rank = (
            np.maximum(
                np.where(records.observed[rows], self.sample_rank[rows], 0), rows + NEXT_COVARIATES
            )
            + TURN_OFF
        )
        return self._at(rows, rank, cleared=cleared[rows])

    def _dose_data(self, rows: Indices) -> dict[str, Any]:
        records = self.records
        rate, duration = records.rate[rows], records.duration[rows]
        if self.rules.keeps_duration:
            stated = records.amount[rows] / np.where(rate > 0, rate, np.inf)
            duration = np.where(duration > 0, duration, stated)
        elif duration.any():  # where both are given, RATE says what bioavailability scales
            duration = duration * (rate == 0)
        own = {"amount": records.amount[rows], "rate": rate, "duration": duration}
        return {**own, "compartment": self.state[rows] * 1.0}

    def cycles(self) -> Entries:
        """Steady states. One without doses has the interval 0."""
        records, model = self.records, self.model
        parts = [
            np.flatnonzero(own * self.is_needed) for own in (records.starts_steady, records.steady)
        ]
        rows = np.concatenate(parts)
        is_own = np.arange(len(rows)) >= len(parts[0])
        order = np.argsort(rows, kind="stable")
        rows, is_own = rows[order], is_own[order]
        data = {
            name: values * is_own if name != "compartment" else values
            for name, values in self._dose_data(rows).items()
        }
        kind = np.where(is_own, records.steady[rows], records.starts_steady[rows])
        data |= {"interval": records.interval[rows] * (data["amount"] > 0)}
        data |= {"replaces": (kind != 2) * 1.0, "skipped": self.is_skipped[rows] * 1.0}
        uses = [*model.dynamics, *model.dosing_expressions, *model.initial.values()]
        rank = rows + np.where(is_own, STEADY, FIRST_STEADY)
        return self._at(rows, rank, uses, **data, **self._cutoffs(rows))

    def doses(self) -> Entries:
        """With the additional ones written out. Their times are those before any lag."""
        records, model = self.records, self.model
        is_given = records.is_dose & (records.amount > 0) & (self.state >= 0)
        own = rows = np.flatnonzero(is_given & self.is_needed)
        time, turn, values = self.time[rows], np.zeros(len(rows), dtype=np.intp), rows
        if records.additional[rows].any():
            is_due = self.rules.dose_values == "when due"
            ends = self._cutoffs(rows, self.is_restart if is_due else None)["cutoff"]
            room = (ends - time) / np.maximum(records.interval[rows], 1e-99)
            counts = np.minimum(records.additional[rows], room + _DUE).astype(np.intp) + 1
            if counts.sum() > MOST_DOSES:
                raise InputError(
                    f"the data hold {counts.sum():,} doses; the limit is {MOST_DOSES:,}"
                )
            own = rows = values = np.repeat(rows, counts)
            turn = counting(counts)
            time = snapped(self.time[own] + turn * records.interval[own])
            if is_due:
                clock = np.cumsum(self.first | self.is_restart)
                moments, due = clock + 1j * self.time, clock[own] + 1j * time
                values, rows = (
                    np.where(turn > 0, np.searchsorted(moments, due, side) - 1, own)
                    for side in ("left", "right")
                )
        late_rank = AFTER_ALL if self.rules.first_at_a_tie == "records" else rows + LATE_DOSE
        data = self._dose_data(own)
        if turn.any() or model.has_lag or data["rate"].any() or data["duration"].any():
            data |= self._cutoffs(rows, state=self.state[own]) | {"late rank": late_rank}
        if self.is_stepwise:
            bound = model.calls.bound if model.calls else {}
            data |= {k: records.covariates[k][own] for k in bound.keys() & records.covariates}
            data |= {"record time": self.time[own], "record": own * 1.0}
        data["is additional"] = (turn > 0) * 1.0
        rank = np.where(turn > 0, late_rank, own + DOSE)
        entries = self._entries(values, own, rank, model.dosing_expressions, data)
        covariates = {k: time if k == TIME else v for k, v in entries.covariates.items()}
        return Entries(own, time, entries.offset, rank, covariates, data)

    def _cutoffs(
        self, rows: Indices, cancels: Flags | None = None, state: Indices | None = None
    ) -> dict[str, Any]:
        """Where what these rows began is cancelled, or the subject's last wanted row comes."""
        records = self.records
        state = self.state[rows] if state is None else state
        ends = following(records.is_reset | (records.steady == 1) if cancels is None else cancels)[
            rows
        ]
        for number in np.unique(self.state[records.turns_off]) if cancels is None else ():
            off = following(records.turns_off & (self.state == number))[rows]
            ends = np.where(state == number, np.minimum(ends, off), ends)
        last = self.last[records.subject[rows]]
        is_cut = ends <= self.sample_rank[last]
        ends = np.where(is_cut, ends, last)
        rank = np.where(records.turns_off[ends], ends + NEXT_COVARIATES, ends + CUTOFF)
        return {
            "cutoff": self.time[ends - (is_cut & self.is_skipped[ends])],
            "cutoff rank": np.where(is_cut, rank, self.sample_rank[last]),
        }

    def parts(self) -> dict[str, Entries]:
        model, parts = self.model, {"samples": self.samples()}
        if not model.slopes and not self.is_stepwise:
            return parts
        parts |= {"doses": self.doses(), "resets": self.resets()}
        parts["regimes"] = self.calls() if self.is_stepwise else self.regimes(model.dynamics)
        if self.records.steady.any() or self.records.starts_steady.any():
            parts["cycles"] = self.cycles()
        if model.integrals or self.records.turns_off.any():
            parts["emptyings"] = self.emptyings()
        if self.rules.dose_values == "on entry" and not self.is_stepwise:
            parts["dose_regimes"] = self.regimes(model.dosing_expressions)
        return parts
