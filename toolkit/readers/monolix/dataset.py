"""A Monolix dataset, as the project describes its columns."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.records import Table, starts
from etaproof.readers.files import Unsupported, located, mismatch
from etaproof.readers.monolix.project import Mlxtran, listed
from etaproof.readers.monolix.structure import Route
from etaproof.readers.tables.datasets import LARGEST_FILE, MISSING, column_numbers, subject_label
from etaproof.readers.tables.sheet import Sheet

_USES = {
    *("identifier", "time", "amount", "observation", "observationtype", "covariate", "regressor"),
    *("administration", "rate", "infusiontime", "censored", "eventidentifier", "additionaldose"),
    *("missingdependentvariable", "interdoseinterval", "ignoredline", "limit", "nominaltime"),
    "ignore",
}


class Dataset:
    """Its rows are in the order of `ids`, and then of time."""

    def __init__(self, project: Mlxtran, path: Path | None, ids: Sequence[str]) -> None:
        name = project.file("FILEINFO", "", "file")
        if not (path := path or located(project.path.parent, name)):
            raise Unsupported(
                f"{project.path}: the dataset {name} is not there; give it with --data"
            )
        self.path, self.ids = path, ids
        self._header = listed(project.settings("FILEINFO").get("header"))
        content = project.settings("CONTENT").items()
        self.content = {k: v for k, v in content if isinstance(v, dict) and k in self._header}
        needed = ", ".join(map(str, self._header))
        self._sheet = Sheet(path, LARGEST_FILE, lambda h: len(h) == len(self._header), needed)
        self._rows = list(self._sheet.rows())
        for column, settings in self.content.items():
            is_empty = {text.lower() for text in self.texts(column)} <= {*MISSING, "0"}
            if str(settings.get("use")).lower() not in _USES and not is_empty:
                raise Unsupported(
                    f"{project.place(column)}: use={settings.get('use')} is not supported"
                )
        if (
            not self.used_as("identifier")
            or not self.used_as("observation")
            or "[FILTER]" in project.text
        ):
            raise Unsupported(f"{project.path} has a filter, or names no identifier or observation")
        self._arrange()

    def _arrange(self) -> None:
        labels = [subject_label(text.strip()) for text in self.texts(self.used_as("identifier")[0])]
        kept = np.flatnonzero(self.item("ignoredline") == 0)
        places = {label: k for k, label in enumerate(self.ids)}
        for absent in sorted(places.keys() - set(labels)):
            raise mismatch(f"{self.path} lacks subject {absent}")
        subject = np.array([places.get(label, -1) for label in labels], dtype=np.intp)
        is_observed = ~np.isnan(self.numbers(self.used_as("observation")[0]))
        self.strangers = sorted({labels[k] for k in kept if subject[k] < 0 and is_observed[k]})
        kept = kept[subject[kept] >= 0]
        order = kept[np.lexsort([self.item("time")[kept], subject[kept]])]
        self._rows, self.subject = [self._rows[k] for k in order], subject[order]

    def used_as(self, use: str) -> list[str]:
        return [k for k in self._header if str(self.content.get(k, {}).get("use")).lower() == use]

    def texts(self, column: str) -> list[str]:
        position = self._header.index(column)
        return [cells[position].strip() for _, cells in self._rows]

    def numbers(self, column: str) -> Floats:
        return column_numbers(
            self._sheet, column, [line for line, _ in self._rows], self.texts(column)
        )

    def item(self, use: str, default: float = 0.0) -> Floats:
        columns = self.used_as(use)
        values = self.numbers(columns[0]) if columns else np.full(len(self._rows), np.nan)
        return np.asarray(np.nan_to_num(values, nan=default))

    def filled(self, values: np.ndarray, is_given: np.ndarray) -> np.ndarray:
        """A gap takes the subject's last value before it, or else the first after it."""
        rows = np.arange(len(values))
        before = np.maximum.accumulate(np.where(is_given | starts(self.subject), rows, 0))
        after = np.minimum.accumulate(np.where(is_given, rows, rows[-1])[::-1])[::-1]
        after = np.where(self.subject[after] == self.subject, after, rows)
        return values[np.where(is_given[before], before, after)]

    def table(
        self,
        routes: Sequence[Route],
        states: Sequence[Expression],
        own: Mapping[str, Floats],
        start: float | None,
    ) -> Table:
        """`own` has DV, NaN where nothing is observed. A dose gets a row for each of its routes."""
        evid = self.item("eventidentifier", -1)
        time = self.item("time")
        amount = self.item("amount")
        if (evid >= 3).any():
            raise Unsupported(f"{self.path}: a washout by EVID 3 or 4 is not supported")
        is_observed = (
            ~np.isnan(own["DV"]) & (self.item("missingdependentvariable") == 0) & (evid <= 0)
        )
        kinds, is_dose = self.item("administration", 1), (amount > 0) & (evid != 0)
        given = [
            is_dose & (not r.administration or kinds == float(r.administration)) for r in routes
        ]
        parts = [
            np.flatnonzero(rows) for rows in (starts(self.subject), *given, np.ones(len(time)))
        ]
        if start is None:
            parts[0] = parts[0][:0]
        elif (time < start).any():
            raise Unsupported(f"{self.path}: records before t_0 are not supported")
        rows, route = np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
        times = np.where(route == 0, start or 0, time[rows])
        order = np.lexsort([route, times, self.subject[rows]])
        rows, route, is_own = rows[order], route[order], route[order] == len(parts) - 1
        dosed = (route > 0) & ~is_own
        rate = self.item("rate")
        length = np.where(
            rate > 0, amount / np.where(rate > 0, rate, 1), self.item("infusiontime")
        )[rows]
        is_slow = np.array([False, *(r.duration is not None for r in routes), False])[route] | (
            length > 0
        )
        columns: dict[str, np.ndarray] = {name: values[rows] for name, values in own.items()} | {
            "TIME": times[order],
            "EVID": np.where(dosed, 1.0, np.where(is_own & is_observed[rows], 0.0, 2.0)),
            "AMT": amount[rows] * dosed,
            "CMT": np.array([0.0, *(states.index(r.state) + 1 for r in routes), 0])[route],
            "RATE": -2.0 * (is_slow & dosed),
            "ADDL": self.item("additionaldose")[rows] * dosed,
            "II": self.item("interdoseinterval")[rows] * dosed,
            "DOSE.ROUTE": route * 1.0,
            "DOSE.LENGTH": length,
        }
        ids = np.array(self.ids, dtype=object)[self.subject[rows]]
        return Table(ids, columns, lambda row: f"{self.path}, line {self._rows[rows[row]][0]}")
