"""NONMEM-style records, in the form that the schedule takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import Flags, Floats

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Table:
    """Numbers by upper-case column name, with NaN where a cell is empty."""

    ids: NDArray[Any]
    columns: Mapping[str, Floats]
    place: Callable[[int], str]
    """Names a row, for messages."""
    notes: Sequence[str] = ()
    unread: Sequence[str] = ()
    """The names of the other columns."""

    def filled(self, name: str) -> Floats:
        """With 0 for an empty cell, or for a column that is not there."""
        values = self.columns.get(name)
        return np.zeros(len(self.ids)) if values is None else np.where(np.isnan(values), 0, values)


@dataclass(frozen=True)
class Records:
    """One entry a row, but `ids` has one a subject."""

    ids: Sequence[str]
    subject: Indices
    time: Floats
    dv: Floats
    observed: Flags
    endpoint: Indices
    """Counts from 0. It is −1 where none claims the record, or the etas have a say."""
    group: Floats
    """Neighbours with one value share their errors, in a model that has shared errors."""
    censored: Floats
    limit: Floats
    is_dose: Flags
    amount: Floats
    rate: Floats
    duration: Floats
    """0 unless the record states it."""
    interval: Floats
    additional: Indices
    steady: Floats
    """1 where a steady state replaces the amounts, and 2 where it is added to them."""
    starts_steady: Floats
    """The same, for one without doses that comes before a first record or follows a reset."""
    is_reset: Flags
    compartment: Indices
    """Counts the model's `odes` from 0."""
    turns_off: Flags
    covariates: Mapping[Expression, Floats]
    source: Indices
    """The row of the table."""
    table: Table
    doubts: Mapping[str, str] = field(default_factory=dict)
    """By ID: why the tool that the model is from may read the subject's records otherwise."""
    notes: Sequence[str] = ()
    """What the data hold that has no effect, though a user may expect one."""

    def place(self, row: int) -> str:
        return f"{self.table.place(int(self.source[row]))} (subject {self.ids[self.subject[row]]})"

    def refuse(self, bad: Flags, problem: str) -> None:
        if bad.any():
            raise InputError(f"{self.place(int(np.argmax(bad)))}: {problem}")

    def doubting(self, rows: Any, reason: str) -> Records:
        """With this doubt about the subjects of those rows, unless they have one already."""
        subjects = np.unique(self.subject[np.broadcast_to(rows, self.subject.shape)]).tolist()
        new = {self.ids[i]: reason for i in subjects if reason}
        return replace(self, doubts={**new, **self.doubts})

    def taken(self, rows: Indices) -> Records:
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, covariates={k: v[rows] for k, v in self.covariates.items()}, **arrays)  # type: ignore[arg-type]

    def of_subjects(self, chosen: Indices) -> Records:
        """Any subjects, in any order, and as often as they are named."""
        counts = np.bincount(self.subject)
        own = counts[chosen]
        rows = self.taken(np.repeat((np.cumsum(counts) - counts)[chosen], own) + counting(own))
        subject = np.repeat(np.arange(len(chosen)), own)
        return replace(rows, ids=[self.ids[i] for i in chosen], subject=subject)

    def with_rows(self, subjects: Indices, times: Floats, covariates: str) -> tuple[Records, Flags]:
        """With rows at which nothing happens, and which those are.

        Each comes after the subject's records at its time; one before the first is left out.
        `covariates` says whose it has: the next record's or the previous one's.
        """
        first, count = starts(self.subject), len(self.time)
        self.refuse(
            (np.diff(self.time, prepend=0) < 0) & ~first,
            "TIME starts again, so a further time is ambiguous",
        )
        subject, time = np.concatenate([self.subject, subjects]), np.concatenate([self.time, times])
        order = np.lexsort([time, subject])
        earlier = np.maximum.accumulate(np.where(order < count, order, 0))
        keep = (self.subject[earlier] == subject[order]) & (self.time[earlier] <= time[order])
        order, earlier = order[keep], earlier[keep]
        is_new, later = order >= count, np.minimum(earlier + 1, count - 1)
        is_inside = is_new & (later > earlier) & ~first[later] & (self.time[earlier] < time[order])
        rows = self.taken(earlier)
        events = [
            "observed",
            "censored",
            "is_dose",
            "steady",
            "starts_steady",
            "is_reset",
            "turns_off",
        ]
        source = np.where(is_inside & (covariates == "next"), later, earlier)
        return replace(
            rows,
            time=time[order],
            dv=np.where(is_new, np.nan, rows.dv),
            covariates={name: values[source] for name, values in self.covariates.items()},
            **{name: getattr(rows, name) * ~is_new for name in events},
        ), is_new


def counting(counts: Indices) -> Indices:
    """0 to count − 1, for each count in turn."""
    steps: Indices = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return steps


def starts(labels: NDArray[Any]) -> Flags:
    """Where a run of equal labels begins."""
    flags = np.ones(len(labels), dtype=bool)
    flags[1:] = labels[1:] != labels[:-1]
    return flags


def latest(flags: Flags) -> Indices:
    """For each row, the last flagged one up to it; 0 if there is none."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), 0))


def following(flags: Flags) -> Indices:
    """For each row, the first flagged one after it; the number of rows if there is none."""
    count = len(flags)
    own = np.append(np.where(flags, np.arange(count), count)[1:], count)
    return np.minimum.accumulate(own[::-1])[::-1]
