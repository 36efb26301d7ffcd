"""The cells of a subject's records that may have changed since the run, and where to look."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from etaproof.auditing.causes.comparison import Comparison
from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.dataset import EVENT_COLUMNS
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.records import Indices, Records, starts
from etaproof.runs.own_names import column_names, own_name

TRIED = "a changed dose, covariate, sample or estimate, and a dose or a sample left out"
_FACTORS = np.array([1e-3, 0.01, 0.03, 0.1, 0.22, 0.5, 1, 2, 4.5, 10, 30, 100, 1e3])
"""Wide enough for a change of units, and close enough for a fit to start from the nearest."""
_NEAR = _FACTORS[3:-3]
_SHARES = np.array([0.02, 0.2, 0.4, 0.6, 0.8, 0.98])  # of the way from one neighbour to the other
_FEW_LEVELS, _MOST_LEVELS = 3, 9
_KINDS = ("dose", "sample", "covariate", "estimate", "time")
Item = str | Expression
"""A field of the records, or a covariate."""


@dataclass(frozen=True, eq=False)
class Cells:
    """Some of one subject's cells, which take one value together."""

    name: str
    what: str
    """As in "the dose", or "every dose"."""
    subject: int
    rows: Indices
    items: Sequence[Item]
    now: float
    starts: Floats
    """The values to try. Where there is only one, nothing is fitted."""
    scales: bool = False
    """The value is a factor on what they hold."""
    outcome: str = ""
    """What is said in place of a value: "without"."""

    @property
    def unknowns(self) -> int:
        return int(len(self.starts) > 1)

    @property
    def order(self) -> tuple[int, str]:
        """The likelier slips come first."""
        return _KINDS.index(self.name.partition("-")[2]), self.what

    @property
    def is_estimate(self) -> bool:
        return self.name == "changed-estimate"


def edited(records: Records, cells: Sequence[Cells], values: Floats, offsets: Indices) -> Records:
    """`records` has a copy of the subject for each of `cells`, which is changed in place.

    `offsets` are where each subject begins in the run's own records.
    """
    firsts = np.flatnonzero(starts(records.subject))
    for own, value, first in zip(cells, values, firsts, strict=True):
        rows = own.rows - offsets[own.subject] + first
        for item in own.items:
            array = (
                getattr(records, item) if isinstance(item, str) else records.covariates.get(item)
            )
            if array is not None:  # a submodel need not use every column
                array[rows] = array[rows] * value if own.scales else value
    return records


class Sheet:
    """A run's records, with each column under the dataset's name for it."""

    def __init__(self, comparison: Comparison) -> None:
        self.records, self.model = comparison.records, comparison.model
        self.offsets = np.flatnonzero(starts(self.records.subject))
        self.columns: dict[str, list[Expression]] = {}
        for work in comparison.works:
            for symbol, name in column_names(work.fit.records).items():
                own = self.columns.setdefault(name, [])
                own += [symbol] * (symbol not in own)
        self._values = {k: v for w in comparison.works for k, v in w.fit.records.covariates.items()}
        self.estimates: Mapping[Expression, float] = {
            name: float(value)
            for work in comparison.works
            for name, value in work.fit.model.parameters.items()
            if value.is_Number and "#" not in name.name and value != 0
        }

    def rows(self, subject: int) -> Indices:
        return np.flatnonzero(self.records.subject == subject)

    def _items(self, field: str, column: str) -> list[Item]:
        return [
            field,
            *(k for name, own in self.columns.items() if name.upper() == column for k in own),
        ]

    def _together(
        self, name: str, what: str, rows: Indices, items: Sequence[Item], values: Floats
    ) -> Cells:
        """Cells that hold one value are given another, and any others a factor."""
        subject, scales = int(self.records.subject[rows[0]]), np.ptp(values[rows]) > 0
        now = 1.0 if scales else float(values[rows[0]])
        return Cells(name, what, subject, rows, items, now, np.sort(now * _FACTORS), bool(scales))

    def of_estimates(self, subject: int) -> Iterator[Cells]:
        for symbol, value in self.estimates.items():
            rows, near = self.rows(subject), np.sort(value * _NEAR)
            yield Cells(
                "changed-estimate",
                own_name(symbol),
                subject,
                rows,
                [symbol],
                value,
                near,
            )

    def whole(self, subject: int) -> Iterator[Cells]:
        """A whole column of the subject's."""
        records, rows = self.records, self.rows(subject)
        doses = rows[records.is_dose[rows] & (records.amount[rows] > 0)]
        found = [*self._amounts("every dose", doses)] if len(doses) else []
        for name, what, items, values, own in (
            (
                "changed-sample",
                "every sample",
                self._items("dv", "DV"),
                records.dv,
                rows[records.observed[rows]],
            ),
            ("changed-time", "every time", self._items("time", "TIME"), records.time, rows),
        ):
            if np.ptp(values[own]) > 0:
                found.append(self._together(name, what, own, items, values))
        for name, symbols, values in self._covariates():
            if np.ptp(values[rows]) > 0:
                found.append(
                    self._together("changed-covariate", f"every {name}", rows, symbols, values)
                )
            else:
                found += self._covariate(name, symbols, values, rows)
        return iter(found)

    def single(self, subject: int) -> Iterator[Cells]:
        """One record's cells, or those of a stretch over which a covariate is constant."""
        records, rows = self.records, self.rows(subject)
        for name, symbols, values in self._covariates():
            stretches = np.split(rows, np.flatnonzero(starts(values[rows]))[1:])
            for stretch in stretches if len(stretches) > 1 else ():
                yield from self._covariate(name, symbols, values, stretch)
        # A tool's reader may make several records of one line.
        places = groupby(rows.tolist(), lambda row: records.table.place(int(records.source[row])))
        lines = [np.array(list(own)) for _, own in places]
        doses = [line[records.is_dose[line] & (records.amount[line] > 0)] for line in lines]
        has_several = sum(len(dose) > 0 for dose in doses) > 1
        for line, dose in zip(lines, doses, strict=True):
            sample = line[records.observed[line]]
            if len(dose):
                yield from self._amounts("the dose", dose) if has_several else ()
                yield from self._dose(dose)
            if len(sample):
                yield from self._sample(sample, rows)
            elif not len(dose) and np.nan_to_num(records.dv[line[-1]]) != 0:
                yield self._flag("ignored-sample", "the sample", line[-1:], ["observed"], 1, "with")
            if len(dose) or len(sample):
                yield from self._time("dose" if len(dose) else "sample", line, rows)

    def _flag(
        self, name: str, what: str, rows: Indices, items: Sequence[Item], value: int, outcome: str
    ) -> Cells:
        subject, only = int(self.records.subject[rows[0]]), np.array([float(value)])
        return Cells(name, what, subject, rows, items, 1 - value, only, outcome=outcome)

    def _amounts(self, what: str, rows: Indices) -> Iterator[Cells]:
        items = self._items("amount", "AMT")
        yield (own := self._together("changed-dose", what, rows, items, self.records.amount))
        if (self.records.rate[rows] > 0).all():
            items, words = [*items, *self._items("rate", "RATE")], f"{what} and its rate"
            yield replace(own, what=words, items=items, now=1.0, starts=_FACTORS, scales=True)

    def _dose(self, rows: Indices) -> Iterator[Cells]:
        records, items = (
            self.records,
            ["is_dose", "steady", "additional", *self._items("amount", "AMT")],
        )
        yield self._flag("dropped-dose", "the dose", rows, items, 0, "without")
        for field, column, what in (("rate", "RATE", "rate"), ("interval", "II", "interval")):
            if ((values := getattr(records, field))[rows] > 0).all():
                items = self._items(field, column)
                own = self._together("changed-dose", f"the dose's {what}", rows, items, values)
                yield replace(own, starts=own.now * _NEAR)

    def _sample(self, rows: Indices, every: Indices) -> Iterator[Cells]:
        records = self.records
        yield self._flag("dropped-sample", "the sample", rows, ["observed"], 0, "without")
        own = self._together(
            "changed-sample", "the sample", rows, self._items("dv", "DV"), records.dv
        )
        # A slip may be of any size, but the right value is like its neighbours'.
        samples = every[records.observed[every]]
        place = np.searchsorted(samples, rows[0])
        beside = records.dv[samples[max(place - 1, 0) : place + 2]]
        near = own.now * np.array([0.1, 0.5, 2, 10]) if own.now else [-1, 1]
        yield replace(own, starts=np.unique([*near, *beside]))

    def _time(self, what: str, line: Indices, every: Indices) -> Iterator[Cells]:
        """The records keep their order, so it lies between its neighbours' times."""
        model, time, items = self.model, self.records.time, self._items("time", "TIME")
        if not (model.odes or len(items) > 1 or TIME in model.inputs_of(model.observables)):
            return
        now, span = time[line[0]], np.ptp(time[every]) or abs(time[line[0]]) or 1.0
        low, high = time[every].min() - span / 2, time[every].max() + span
        if model.odes and line[0] > every[0] and time[line[0] - 1] <= now:
            low = time[line[0] - 1]
        if model.odes and line[-1] < every[-1] and time[line[-1] + 1] >= now:
            high = time[line[-1] + 1]
        if high > low:
            values = np.unique([low, now, high, *(low + _SHARES * (high - low))])
            subject = int(self.records.subject[line[0]])
            yield Cells("changed-time", f"the {what}'s time", subject, line, items, now, values)

    def _covariates(self) -> Iterator[tuple[str, list[Expression], Floats]]:
        events = {*EVENT_COLUMNS, "ID"} - (set() if self.model.odes else {"AMT"})
        for name, symbols in self.columns.items():
            if name.upper() not in events:
                yield name, symbols, self._values[symbols[0]]

    def _covariate(
        self, name: str, symbols: Sequence[Expression], values: Floats, rows: Indices
    ) -> Iterator[Cells]:
        now, levels = float(values[rows[0]]), np.unique(values[np.isfinite(values)])
        own = Cells(
            "changed-covariate",
            name,
            int(self.records.subject[rows[0]]),
            rows,
            symbols,
            now,
            levels,
        )
        if np.isin(levels, range(-_MOST_LEVELS, _MOST_LEVELS)).all() and len(levels) <= _FEW_LEVELS:
            others = {*levels.tolist(), *([0.0, 1.0] * (len(levels) == 1))} - {now}
            yield from (replace(own, starts=np.array([level])) for level in sorted(others))
            return
        spread = np.quantile(levels, np.linspace(0, 1, _MOST_LEVELS), method="nearest")
        yield replace(
            own, starts=np.unique([*spread, *(now * _FACTORS[::2]), now * 0.45, now * 2.2])
        )
