"""Many subjects' records as rectangular arrays, with one episode in each column.

Shorter columns are padded by repeating their last entry, with no weight or amount.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.model import TIME, Model
from etaproof.numerics.model.records import Indices, Records, counting, starts

Entries = tuple[Indices, Floats, Any]
"""The rows that something comes from, its times, and its ranks."""
LATE = np.inf
"""The rank of a dose that has no record of its own: it follows every record at its time."""
MOST_DOSES = 30_000_000
_GROUP_ENTRIES = 400_000
_TIME_DECIMALS = 10  # so that 3 × 0.1 meets a record at 0.3


@dataclass(frozen=True)
class Rows:
    """Each array is (entries, episodes), or has one row if all its rows would be alike."""

    time: Floats
    rank: Floats
    """Settles the order of things at one time."""
    weight: Floats
    """1, or 0 for padding."""
    covariates: Mapping[Expression, Floats]
    data: Mapping[str, Any]

    def columns(self, chosen: Indices | slice) -> "Rows":
        def take(array: Any) -> Any:
            if isinstance(array, Mapping):
                return {name: take(values) for name, values in array.items()}
            return array[:, chosen] if isinstance(chosen, slice) else array.take(chosen, axis=1)

        return Rows(*(take(getattr(self, part.name)) for part in fields(self)))


@dataclass(frozen=True)
class Layout:
    episodes: Indices
    """How many each subject has. A subject's episodes are neighbours."""
    samples: Rows
    doses: Rows
    regimes: Rows
    """The covariates that the dynamics use, from each time at which they change."""

    @property
    def is_plain(self) -> bool:
        """One episode a subject."""
        return len(self.episodes) == len(self.samples.time[0])

    @property
    def height(self) -> int:
        return sum(len(rows.time) for rows in (self.samples, self.doses, self.regimes)) - 1

    def subjects(self, chosen: Indices) -> "Layout":
        """Any subjects, in any order, and as often as they are named."""
        counts, columns = self.episodes[chosen], chosen
        if not self.is_plain:
            firsts = np.cumsum(self.episodes) - self.episodes
            columns = np.repeat(firsts[chosen], counts) + counting(counts)
        return Layout(
            counts, *(r.columns(columns) for r in (self.samples, self.doses, self.regimes))
        )

    def with_sample_data(self, **data: Any) -> "Layout":
        return replace(self, samples=replace(self.samples, data={**self.samples.data, **data}))


def layouts(records: Records, model: Model, wanted: Flags) -> Iterator[tuple[Indices, Layout]]:
    """The subjects that have wanted rows, in groups of like size, each with its layout."""
    episodes = int(records.episode[-1]) + 1
    first_rows = np.flatnonzero(starts(records.episode))
    samples = np.flatnonzero(wanted)
    ends = np.full(episodes, -np.inf)
    ends[records.episode[samples]] = records.time[samples]  # the last of each episode stays
    parts = {
        "samples": (samples, records.time[samples], samples * 1.0),
        "doses": _doses(records, model, ends),
        "regimes": _regimes(records, model, ends),
    }
    counts = {
        k: np.bincount(records.episode[rows], minlength=episodes) for k, (rows, *_) in parts.items()
    }
    owner, is_used = records.subject[first_rows], counts["samples"] > 0
    heights = np.zeros(len(records.ids), dtype=np.intp)
    np.maximum.at(heights, owner[is_used], sum(counts.values())[is_used])  # type: ignore[index]
    for subjects in _groups(heights):
        is_member = np.zeros(len(heights), dtype=bool)
        is_member[subjects] = True
        chosen = np.flatnonzero(is_member[owner] & is_used)
        padded = {k: _padded(records, model, k, parts[k], counts[k], chosen, ends) for k in parts}
        yield subjects, Layout(np.bincount(owner[chosen])[subjects], **padded)


def _groups(heights: Indices) -> Iterator[Indices]:
    """Padding at most doubles the work, except in data so small that it does not matter."""
    is_small = heights.max() * len(heights) < _GROUP_ENTRIES // 20
    classes = np.where(heights > 0, 1 if is_small else np.frexp(heights)[1], 0)
    for size in np.flatnonzero(np.bincount(classes)[1:]) + 1:
        members = np.flatnonzero(classes == size)
        pieces = -(-len(members) * int(heights[members].max()) // _GROUP_ENTRIES)
        yield from np.array_split(members, min(pieces, len(members)))


def _doses(records: Records, model: Model, ends: Floats) -> Entries:
    """With the additional ones written out, as far as the episode's last sample."""
    is_given = records.is_dose & (records.amount > 0) & bool(model.odes)
    rows = np.flatnonzero(is_given & (records.time <= ends[records.episode]))
    if not records.additional[rows].any():
        return rows, records.time[rows], rows * 1.0
    room = (ends[records.episode[rows]] - records.time[rows]) / np.maximum(
        records.interval[rows], 1e-99
    )
    counts = np.minimum(records.additional[rows], room + 1e-6).astype(np.intp) + 1
    if counts.sum() > MOST_DOSES:
        raise InputError(f"the data hold {counts.sum():,} doses; the limit is {MOST_DOSES:,}")
    rows, turn = np.repeat(rows, counts), counting(counts)
    later = np.round(records.time[rows] + turn * records.interval[rows], _TIME_DECIMALS)
    return rows, np.where(turn > 0, later, records.time[rows]), np.where(turn > 0, LATE, rows)


def _regimes(records: Records, model: Model, ends: Floats) -> Entries:
    first = starts(records.episode)
    changes = first.copy()
    for symbol in model.columns_of(model.dynamics):
        changes |= starts(records.covariates[symbol])
    rows = np.flatnonzero(changes)
    since = records.time[np.where(first[rows], rows, rows - (model.covariates == "next"))]
    needed = first[rows] | (since < ends[records.episode[rows]])
    return rows[needed], since[needed], rows[needed] * 1.0


def _padded(
    records: Records,
    model: Model,
    kind: str,
    entries: Entries,
    counts: Indices,
    chosen: Indices,
    ends: Floats,
) -> Rows:
    own, (all_rows, times, ranks) = counts[chosen], entries
    turn = np.arange(own.max())[:, None]
    is_real = turn < own
    at = np.maximum((np.cumsum(counts) - counts)[chosen] + np.minimum(turn, own - 1), 0)
    rows, time, rank = all_rows[at], times[at], ranks[at]
    used, data = model.dynamics, dict[str, Any]()
    if kind == "samples":
        used = model.observables
        dv = records.dv[rows]
        with np.errstate(all="ignore"):
            data = {"row": rows, "dv": np.log(dv) if model.error.log_scale else dv}
        data |= {"censored": records.censored[rows]} if records.censored.any() else {}
    else:
        time, rank = np.where(is_real, time, ends[chosen]), np.where(is_real, rank, LATE)
    if kind == "doses":
        used = model.dosing_expressions
        data = {"amount": records.amount[rows] * is_real, "rate": records.rate[rows] * is_real}
        data["compartment"] = _collapsed(records.compartment[rows])
        if records.steady.any():  # such a dose is always the first of its episode
            data["interval"] = (records.interval[rows] * records.steady[rows] * is_real)[:1]
    covariates = {s: _collapsed(records.covariates[s][rows]) for s in model.columns_of(used)}
    covariates |= {TIME: time} if TIME in model.inputs_of(used) else {}
    return Rows(time, rank, _collapsed(is_real * 1.0), covariates, data)


def _collapsed(array: Any) -> Any:
    return array[:1] if (array == array[:1]).all() else array
