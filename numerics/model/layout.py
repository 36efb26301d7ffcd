"""Many subjects' timelines as rectangular arrays, with one subject in each column.

Shorter columns are padded by repeating their last entry, at an infinite offset.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Indices, Records
from etaproof.numerics.model.timeline import Entries, Timeline

_GROUP_ENTRIES = 400_000


@dataclass(frozen=True)
class Rows:
    """Each array is (entries, subjects). It has one row if all would be alike, or is a number."""

    time: Floats
    offset: Any
    rank: Any
    covariates: Mapping[Expression, Any] = field(default_factory=dict)
    data: Mapping[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def key(self) -> Floats:
        """What things are ordered by, before their rank. Infinite for padding."""
        return self.time + self.offset if np.ndim(self.offset) else self.time

    def columns(self, chosen: Indices) -> Rows:
        def take(array: Any) -> Any:
            return array.take(chosen, axis=1) if isinstance(array, np.ndarray) else array

        if self is _NONE:
            return self
        named = ({k: take(v) for k, v in own.items()} for own in (self.covariates, self.data))
        return Rows(take(self.time), take(self.offset), take(self.rank), *named)


_NONE = Rows(np.zeros((0, 0)), 0.0, 0.0)


@dataclass(frozen=True)
class Layout:
    """The parts are those of a `Timeline`."""

    is_stepwise: bool
    samples: Rows
    doses: Rows = _NONE
    resets: Rows = _NONE
    regimes: Rows = _NONE
    cycles: Rows = _NONE
    emptyings: Rows = _NONE
    dose_regimes: Rows = _NONE

    @property
    def count(self) -> int:
        return int(self.samples.time.shape[1])

    @property
    def height(self) -> int:
        others = len(self.doses) + len(self.regimes) + len(self.cycles) + len(self.emptyings)
        return len(self.samples) + max(others - 1, 0)

    def subjects(self, chosen: Indices) -> Layout:
        """Any subjects, in any order, and as often as they are named."""
        parts = (rows.columns(chosen) for rows in vars(self).values() if isinstance(rows, Rows))
        return Layout(self.is_stepwise, *parts)

    def with_sample_data(self, data: Mapping[Any, Any]) -> Layout:
        return replace(self, samples=replace(self.samples, data={**self.samples.data, **data}))


def layouts(records: Records, model: Model, wanted: Flags) -> Iterator[tuple[Indices, Layout]]:
    """The subjects that have wanted rows, in groups of like size, each with its layout."""
    timeline = Timeline(records, model, wanted)
    parts = timeline.parts()
    counts = {
        name: np.bincount(records.subject[entries.rows], minlength=len(records.ids))
        for name, entries in parts.items()
    }
    for subjects in _groups(np.sum(list(counts.values()), axis=0)):
        padded = {name: _padded(parts[name], counts[name], subjects) for name in parts}
        yield subjects, Layout(timeline.is_stepwise, **padded)


def _groups(heights: Indices) -> Iterator[Indices]:
    """Padding at most doubles the work, except in data so small that it does not matter."""
    is_small = heights.max() * len(heights) < _GROUP_ENTRIES // 20
    classes = np.where(heights > 0, 1 if is_small else np.frexp(heights)[1], 0)
    for size in np.flatnonzero(np.bincount(classes)[1:]) + 1:
        members = np.flatnonzero(classes == size)
        pieces = -(-len(members) * int(heights[members].max()) // _GROUP_ENTRIES)
        yield from np.array_split(members, min(pieces, len(members)))


def _padded(entries: Entries, counts: Indices, subjects: Indices) -> Rows:
    own = counts[subjects]
    if not own.any():
        return _NONE
    turn = np.arange(own.max())[:, None]
    at = np.maximum((np.cumsum(counts) - counts)[subjects] + np.minimum(turn, own - 1), 0)

    def placed(values: Any) -> Any:
        return values[at] if np.ndim(values) else values

    offset, is_real = placed(entries.offset), turn < own
    # An observation's own values keep their shape.
    whole = {"row", "dv", "side", "limit"}
    return Rows(
        entries.time[at],
        offset if is_real.all() else np.where(is_real, offset, np.inf),
        placed(entries.rank),
        {name: _one_row(values[at]) for name, values in entries.covariates.items()},
        {k: placed(v) if k in whole else _one_number(placed(v)) for k, v in entries.data.items()},
    )


def _one_row(array: Any) -> Any:
    return array[:1] if (array == array[:1]).all() else array


def _one_number(array: Any) -> Any:
    first = np.ravel(array)[0]
    return first.item() if np.all(array == first) else array
