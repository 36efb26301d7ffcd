"""Monolix's rules for doses, washouts and t_0, applied to a dataset's lines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Indices, Records, Table, counting, latest, starts
from etaproof.numerics.model.timeline import snapped
from etaproof.readers.files import Unsupported
from etaproof.readers.monolix.dataset import Dataset
from etaproof.readers.monolix.structure import Structure

MOST_DOSES = 2_000_000
_USUAL_EARLIER_DOSES = 5
_RESET, _LINE = -1, 10**6  # in place of a route: before all routes at one time, and after all


@dataclass(frozen=True)
class _Doses:
    line: Indices
    time: Floats


class Events:
    """A period is a subject's lines from one washout to the next."""

    def __init__(
        self, data: Dataset, structure: Structure, model: Model, is_observed: Flags
    ) -> None:
        self.data, self.structure, self.model = data, structure, model
        self.is_observed, self.start = is_observed, structure.start()
        self.time, self.amount = snapped(data.item("time")), data.item("amount", np.nan)
        rate, self.kinds = data.item("rate"), data.item("administration", 1)
        stated = np.nan_to_num(self.amount) / np.where(rate > 0, rate, 1)
        self.length = np.where(rate > 0, stated, data.item("infusiontime"))
        self.doubts: list[tuple[Indices, str]] = []
        """Each with the lines whose subjects it is about."""
        self.first, self.doses = starts(data.subject), self._written_out()
        self.is_overlap = starts(data.occasion) & ~self.first & self._is_earlier_than_last()
        self.begins = self.first | self.is_overlap | data.is_washout
        periods = pairwise([*np.flatnonzero(self.begins).tolist(), len(self.time)])
        parts = zip(*(self._period(*period) for period in periods), strict=True)
        self.times, self.routes, self.lines, self.holders = map(np.concatenate, parts)
        """For each row of the table. The last is the line whose covariates it has."""

    def _is_earlier_than_last(self) -> Flags:
        return np.asarray(self.time < np.roll(self.time, 1))

    def _doubt(self, lines: Flags | Indices, what: str) -> None:
        chosen = np.flatnonzero(lines) if lines.dtype == bool else lines
        if len(chosen):
            self.doubts.append((np.asarray(chosen, dtype=np.intp), what))

    def _written_out(self) -> _Doses:
        """Monolix has no formula for a steady state: it puts a stated number of doses before."""
        data, interval = self.data, self.data.item("interdoseinterval")
        is_given = (self.amount >= 0) & ~np.isin(data.item("eventidentifier", 1), (0, 2, 3))
        steady, later = data.item("steadystate") * is_given, data.item("additionaldose") * is_given
        options = data.content[data.used_as("steadystate")[0]] if steady.any() else {}
        stated = str(options.get("nbdoses", _USUAL_EARLIER_DOSES))
        if not stated.isdecimal():
            raise Unsupported(f"{data.path}: nbdoses must be a whole number")
        data.refuse(~np.isin(steady, (0, 1)), "a steady state other than 1 is not supported")
        data.refuse((later < 0) | (later % 1 != 0), "additional doses must be a whole number")
        data.refuse((steady + later > 0) & (interval <= 0), "these doses need a positive interval")
        data.refuse((steady != 0) & (self.amount == 0), "a steady state needs an amount")
        earlier = steady * float(stated)
        if (earlier + later).sum() > MOST_DOSES:
            raise Unsupported(f"{data.path} stands for more than {MOST_DOSES:,} doses")
        if "nbdoses" not in options:
            self._doubt(steady != 0, "how many doses Monolix adds where nbdoses is not stated")
        counts = ((earlier + later + 1) * is_given).astype(np.intp)
        line = np.repeat(np.arange(len(counts)), counts)
        turn = counting(counts) - earlier[line]
        return _Doses(line, snapped(self.time[line] + turn * interval[line]))

    def _period(self, low: int, high: int) -> tuple[Floats, Indices, Indices, Indices]:
        own, time = np.arange(low, high), self.time[low:high]
        within = slice(*np.searchsorted(self.doses.line, [low, high]))
        line, due = self.doses.line[within], self.doses.time[within]
        begin = min(time[0], due.min(initial=np.inf))
        if self.start is not None:
            is_new_clock = self.first[low] or self.is_overlap[low]
            begin = self.start if is_new_clock else max(begin, self.start)
        self._doubt(line[due < begin], "what Monolix does with a dose before t_0")
        if high < len(self.time) and not self.first[high] and not self.is_overlap[high]:
            is_under_way = due + self.length[line] > self.time[high]
            self._doubt(line[is_under_way], "what a washout does to the doses that are under way")
        is_kept = (due >= begin) & (due <= time[-1])
        line, due = line[is_kept], due[is_kept]
        # Until t_0 the states keep their initial amounts.
        early = np.unique(time[time < begin])
        resets = np.append(early, begin) if begin <= time[-1] else early
        if self.first[low] and resets[0] == time[0]:
            resets = resets[1:]
        parts = [(resets, _RESET, np.full(len(resets), low)), (time, _LINE, own)]
        for k, route in enumerate(self.structure.routes):
            is_own = (self.amount[line] > 0) | (route.action in ("empty", "reset"))
            if route.administration is not None:
                is_own &= self.kinds[line] == route.administration
            parts.append((due[is_own], k, line[is_own]))
        times, lines = (np.concatenate([part[k] for part in parts]) for k in (0, 2))
        routes = np.concatenate([np.full(len(part[0]), part[1]) for part in parts])
        last = low + np.maximum(np.searchsorted(time, times, "right") - 1, 0)
        holders = np.where((routes != _RESET) & (times == self.time[lines]), lines, last)
        order = np.lexsort([routes, times])
        return times[order], routes[order], lines[order], holders[order]

    @property
    def rows_of_lines(self) -> Indices:
        """Each line's own row of the table."""
        return np.flatnonzero(self.routes == _LINE)

    def _by_route(self, values: list[float]) -> Floats:
        """For each row, with 0 where it has no route."""
        has_route = (self.routes != _RESET) & (self.routes != _LINE)
        return np.append(values, 0.0)[np.where(has_route, self.routes, -1)]

    def _acts(self, action: str) -> Flags:
        return self._by_route([route.action == action for route in self.structure.routes]).astype(
            bool
        )

    def table(self, own: Mapping[str, Floats]) -> Table:
        """`own` has a value for each line."""
        data, routes, states = self.data, self.structure.routes, list(self.model.odes)
        is_dose, length = self._acts("dose"), self.length[self.lines]
        is_reset = (self.routes == _RESET) | self._acts("reset")
        is_observed = (self.routes == _LINE) & self.is_observed[self.lines]
        is_slow = (self._by_route([r.duration is not None for r in routes]) != 0) | (length > 0)
        numbers = self._by_route([states.index(r.state) + 1 if r.state else 0 for r in routes])
        columns = {name.upper(): values[self.holders] for name, values in own.items()} | {
            "TIME": self.times,
            "EVID": np.select([is_dose, is_reset, is_observed], [1.0, 3.0, 0.0], 2.0),
            "AMT": np.where(is_dose, self.amount[self.lines], 0),
            "CMT": numbers * is_dose - numbers * self._acts("empty"),
            "RATE": -2.0 * (is_slow & is_dose),
            "DOSE.ROUTE": self.routes * 1.0,
            "DOSE.LENGTH": length,
        }
        ids = np.array(data.ids, dtype=object)[data.subject[self.lines]]
        columns |= dict(self._history(starts(data.subject[self.lines]) | is_reset))
        return Table(ids, columns, lambda row: data.place(int(self.lines[row])))

    def _history(self, begins: Flags) -> Iterator[tuple[str, Floats]]:
        """What formulas read of earlier doses. It is 0 where there was none since the washout."""
        parts = {"amount": self.amount[self.lines], "length": self.length[self.lines]}
        parts["time"] = self.times
        for symbol, (route, back, part) in self.structure.history.items():
            rows = np.append(np.flatnonzero(self.routes == route), -1)
            turn = np.cumsum(self.routes == route) - 1 - back
            found = rows[np.maximum(turn, -1)]
            yield symbol.name, np.where(found >= latest(begins), parts[part][found], 0.0)

    def doubting(self, records: Records) -> Records:
        """With each rule that these records rest on, and that is not established."""
        self._doubt_washouts()
        self._doubt_routes()
        for lines, what in [*self.data.doubts, *self.doubts]:
            rows = np.isin(records.subject, self.data.subject[lines])
            records = records.doubting(rows, f"it is not established {what}")
        return records

    def _doubt_washouts(self) -> None:
        data, model = self.data, self.model
        is_later, is_steady = self.begins & ~self.first, data.item("steadystate") != 0
        runs_on = starts(data.occasion) & ~self.begins
        is_dose = np.isin(np.arange(len(self.time)), self.doses.line)
        empty = list(model.odes)
        has_own_course = any(amount != 0 for amount in model.initial.values()) or any(
            model.is_fed(state, empty) for state in model.odes
        )
        if has_own_course or self.structure.history:
            self._doubt(is_later, "which amounts a washout leaves in this model")
            self._doubt(self.lines[self._acts("reset")], "which amounts a reset leaves")
        if has_own_course and self.start is None:
            is_event = is_dose | self.is_observed
            opening = self.time == self.time[latest(self.first)]
            is_idle = self.first & ~np.isin(data.subject, data.subject[is_event & opening])
            self._doubt(is_idle, "whether a line without a dose or an observation starts the ODEs")
        if model.has_lag:
            self._doubt(is_steady, "how a lag acts on the doses that Monolix adds for steady state")
        self._doubt(
            is_steady & ~self.first[latest(self.begins)] & ~self.is_overlap[latest(self.begins)],
            "what a steady state does to the subject's earlier doses",
        )
        self._doubt(
            runs_on & ((self.time == np.roll(self.time, 1)) | self.is_overlap.any()),
            "whether Monolix washes out between these occasions",
        )
        clears = is_later & ~self.is_overlap
        clears[self.lines[self._acts("empty") | self._acts("reset")]] = True
        moments = np.cumsum(self.first | self.is_overlap) + 1j * self.time
        self._doubt(
            self.is_observed & np.isin(moments, moments[clears]),
            "whether an observation at the time of a washout comes before it",
        )

    def _doubt_routes(self) -> None:
        routes, lines = self.structure.routes, self.lines
        is_any = self._by_route([route.administration is None for route in routes]) != 0
        self._doubt(
            lines[is_any & (self.kinds[lines] != 1)],
            "which administration types pkmodel and the last dose's keywords take",
        )
        self._doubt(
            lines[self._acts("transit")],
            "how exactly Monolix works out transit absorption, or adds up its doses",
        )
        emptied = [route.state for route in routes if route.action == "empty"]
        is_cleared = [bool(r.state in emptied or self._acts("reset").any()) for r in routes]
        takes_time = [r.duration is not None or r.lag != 0 for r in routes]
        is_slow = (self._by_route(list(takes_time)) != 0) | (self.length[lines] > 0)
        self._doubt(
            lines[self._acts("dose") & is_slow & (self._by_route(list(is_cleared)) != 0)],
            "what empty and reset do to a dose that is under way",
        )
