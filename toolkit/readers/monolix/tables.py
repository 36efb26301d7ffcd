"""Monolix's further tables: parameters, predictions, draws and likelihoods."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.model.records import Indices
from etaproof.readers.monolix.effects import Effects
from etaproof.readers.monolix.translation import Translation
from etaproof.readers.tables.columns import Columns
from etaproof.readers.tables.datasets import MISSING
from etaproof.runs.columns import Column, NotCompared, TableFile, Variable
from etaproof.runs.rounded_numbers import Printed, exact, printed
from etaproof.runs.run import Step
from etaproof.runs.samples import Draws, Likelihoods, Parameters, Rows

_DRIFT = 0.05  # SAEM averages over iterations, in which real estimates still moved by up to 3%
_ABSOLUTE = 1e-5  # ten times the absolute tolerance of Monolix's default solver
_SIX_DIGITS = 1e-5


def _lines(table: Columns) -> Indices:
    return np.array([line for line, _ in table.rows], dtype=np.intp)


class Tables:
    """A file that cannot be matched with the etas is set aside, and leaves the run undecided."""

    def __init__(self, folder: Path, translation: Translation, files: list[Path]) -> None:
        self.folder, self.translation, self.files = folder, translation, files
        self.effects: Effects = translation.effects
        self._unmatched: dict[str, str] = {}
        self._left_over: list[str] = []

    def added_to(self, steps: dict[str, Step]) -> dict[str, Step]:
        """`steps` are by their columns' suffix. The draws go with the likeliest means."""
        steps = dict(steps)
        main = next(suffix for suffix in ("mean", "SAEM", "mode") if suffix in steps)
        for suffix, step in steps.items():
            columns, parameters = list[Column](), list[Parameters]()
            for table in self._tables("IndividualParameters/estimatedIndividualParameters.txt"):
                with self._matching(table):
                    if suffix == "mode":
                        columns += self._at_modes(table)
                    else:
                        parameters.append(self._averaged(table, suffix))
            if suffix == ("mode" if "mode" in steps else main):
                columns += self._predictions(has_modes=suffix == "mode" and not self._left_over)
            steps[suffix] = replace(step, columns=columns, parameters=parameters)
        for table in self._tables("IndividualParameters/simulatedRandomEffects.txt"):
            with self._matching(table):
                steps[main] = replace(steps[main], draws=self._draws(table))
                parameters = [*steps[main].parameters, *self._drawn_parameters(table)]
                steps[main] = replace(steps[main], parameters=parameters)
        for table in self._tables("LogLikelihood/individualLL.txt"):
            with self._matching(table):
                for own in self._likelihoods(table):
                    key = "mode" if own.is_linearised and "mode" in steps else main
                    steps[key] = replace(steps[key], likelihoods=[*steps[key].likelihoods, own])
        steps[main] = replace(steps[main], unmatched=self._unmatched)
        return steps

    def _tables(self, name: str, key: str = "id") -> Iterator[Columns]:
        """The one of this name, if it is there."""
        if not (path := self.folder / name).is_file():
            return
        try:
            table = Columns(path, {key})
        except InputError as error:
            self._unmatched[path.name] = str(error)
            return
        self.files.append(path)
        yield table

    @contextmanager
    def _matching(self, table: Columns) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._unmatched[table.path.name] = str(error)

    def _order(self, table: Columns) -> Indices:
        """(draws, rows of the etas' table): the rows of this one."""
        labels = table.labels("id")
        draws = table.texts("rep") if table.has("rep") else [""] * len(labels)
        found: dict[str, dict[str, list[int]]] = {}
        for row, (draw, label) in enumerate(zip(draws, labels, strict=True)):
            found.setdefault(draw, {}).setdefault(label, []).append(row)
        effects = self.effects
        counts = dict(zip(effects.ids, map(len, effects.rows), strict=True))
        if any({k: len(rows) for k, rows in own.items()} != counts for own in found.values()):
            raise InputError(f"its subjects are not those of {effects.table.path.name}")
        pairs = list(zip(effects.subject.tolist(), effects.turn.tolist(), strict=True))
        return np.array([[own[effects.ids[i]][k] for i, k in pairs] for own in found.values()])

    @cached_property
    def _lines(self) -> Indices:
        return self.translation.lines

    def _rows(self, table: Columns, order: Indices, names: Sequence[str], sums: Printed) -> Rows:
        effects = self.effects
        subjects, turns = (np.tile(own, len(order)) for own in (effects.subject, effects.turn))
        lines, loadings = _lines(table)[order.ravel()], effects.loadings(names)[turns]
        return Rows(table.path.name, lines, subjects, names, sums, loadings)

    def _sums(self, table: Columns, names: Sequence[str], ending: str) -> Printed:
        """With 0 for a parameter that has no random effect."""
        both = np.zeros((2, len(table.rows), len(names)))
        varying = [k for k, name in enumerate(names) if name in self.effects.names]
        own = table.numbers([f"eta_{names[k]}{ending}" for k in varying])
        both[:, :, varying] = own.value, own.error
        return Printed(*both)

    def _names(self, table: Columns, ending: str) -> list[str]:
        names = [name for name in self.translation.parameters if name + ending in table.titles]
        if not names:
            raise InputError(f"it has no column like {self.effects.names[0]}{ending}")
        if len({name.lower() for name in names}) < len(names):
            counts = Counter(name.lower() for name in names)
            names = [name for name in names if counts[name.lower()] == 1]
        return names

    def _parameters(self, table: Columns, title: str, ending: str, sums: Printed) -> Parameters:
        order, names = self._order(table), self._names(table, ending)
        values = table.numbers([name + ending for name in names])[order.ravel()]
        if len(sums.value) != order.size:
            raise InputError("it has another number of draws than the random effects have")
        formula = partial(self.translation.parameters_at, names, np.tile(self._lines, len(order)))
        return Parameters(title, self._rows(table, order, names, sums), values, formula)

    def _averaged(self, table: Columns, suffix: str) -> Parameters:
        sums = self._sums(self.effects.table, self._names(table, f"_{suffix}"), f"_{suffix}")
        found = self._parameters(table, "Averaged parameters", f"_{suffix}", sums)
        return replace(found, is_averaged=True, drift=_DRIFT * (suffix == "SAEM"))

    def _drawn_parameters(self, draws: Columns) -> Iterator[Parameters]:
        for table in self._tables("IndividualParameters/simulatedIndividualParameters.txt"):
            with self._matching(table):
                sums = self._sums(draws, self._names(table, ""), "")[self._order(draws).ravel()]
                yield self._parameters(table, "Drawn parameters", "", sums)

    def _draws(self, table: Columns) -> Draws:
        order, names = self._order(table), self.effects.names
        sums = self._sums(table, names, "")
        etas = np.array([self.effects.etas(sums[rows]).value for rows in order])
        return Draws(self._rows(table, order, names, sums[order.ravel()]), etas)

    def _at_modes(self, table: Columns) -> list[Column]:
        order, names = self._order(table)[0], self._names(table, "_mode")
        records = self.translation.events.rows_of_lines[self._lines]
        own = TableFile(table.path.name, _lines(table)[order], self.effects.subject, records)
        values = table.numbers([f"{name}_mode" for name in names])[order]
        self._left_over = self._left_from_saem(table, order, names)
        copied = NotCompared("it repeats SAEM's average, which is compared")
        return [
            Column(
                f"{name}_mode",
                own,
                values[:, k],
                copied if name in self._left_over else Variable(name),
            )
            for k, name in enumerate(names)
        ]

    def _left_from_saem(self, table: Columns, order: Indices, names: Sequence[str]) -> list[str]:
        """For a parameter without a random effect, Monolix can write SAEM's average as the mode.

        It then predicts with that, though it finds the modes with the final estimates.
        """
        found = []
        for name in (name for name in names if name not in self.effects.names):
            if table.has(f"{name}_SAEM"):
                both = table.numbers([f"{name}_mode", f"{name}_SAEM"]).value[order]
                own = self.translation.parameters_at([name], self._lines, 0 * both[:, :1])
                if (both[:, 0] == both[:, 1]).all() and not np.allclose(both, own, _SIX_DIGITS, 0):
                    found.append(name)
        return found

    def _predictions(self, *, has_modes: bool) -> list[Column]:
        found, endpoints = [], list(self.translation.observations.endpoints)
        for name in self.translation.observations.predictions:
            file = "predictions.txt" if len(endpoints) == 1 else f"predictions_{name}.txt"
            for table in self._tables(file):
                with self._matching(table):
                    found += self._predicted(table, name, endpoints.index(name), has_modes)
        return found

    def _predicted(self, table: Columns, name: str, number: int, has_modes: bool) -> list[Column]:
        fit, places = self.translation.fit, {label: k for k, label in enumerate(self.effects.ids)}
        rows = np.flatnonzero(fit.records.observed & (fit.records.endpoint == number))
        subjects = np.array([places.get(label, -1) for label in table.labels("id")])
        order, times = np.argsort(subjects, kind="stable"), table.numbers(["time"]).value[:, 0]
        counts = np.bincount(fit.records.subject[rows], minlength=len(places))
        for label, count in zip(places, counts.tolist(), strict=True):
            if (given := int((subjects == places[label]).sum())) != count:
                raise InputError(f"it has {given} rows of subject {label}, and the data {count}")
        if not np.array_equal(subjects[order], fit.records.subject[rows]) or not np.allclose(
            times[order], fit.records.time[rows], rtol=_SIX_DIGITS
        ):
            raise InputError("its rows are not the dataset's observations")
        own = TableFile(table.path.name, _lines(table)[order], subjects[order], rows)
        columns = []
        for title in table.titles:
            if title not in ("popPred", "indivPred_mode" * has_modes):
                if title.startswith(("indivPred", "indWRes", "popPred")):
                    reason = NotCompared(
                        "it rests on averaged parameters or covariates, or is a residual"
                    )
                    columns.append(Column(title, own, exact(np.nan * rows), reason))
                continue
            values, doubt = table.numbers([title])[order, 0], ""
            if title == "popPred" and not table.has("popPred_medianCOV"):
                doubt = "it is not established which covariates this version's popPred has"
            values = Printed(values.value, values.error + _ABSOLUTE * bool(fit.solver_error))
            meaning = Variable(f"prediction {name}", "zero" if title == "popPred" else "reported")
            columns.append(Column(title, own, values, meaning, doubt))
        return columns

    def _likelihoods(self, table: Columns) -> Iterator[Likelihoods]:
        labels, scaled = table.labels("id"), self.translation.observations.on_other_scales
        places = {label: k for k, label in enumerate(self.effects.ids)}
        if set(labels) != places.keys():
            raise InputError(f"its subjects are not those of {self.effects.table.path.name}")
        subjects = np.array([places[label] for label in labels])
        doubt = ""
        if scaled:
            doubt = f"it is not established on which scale Monolix takes the density of {scaled[0]}"
        if len(labels) > len(places):
            doubt = "it is not established how Monolix shares a likelihood among occasions"
        if not (methods := list(filter(table.has, ("importanceSampling", "linearization")))):
            raise InputError("it has no column importanceSampling or linearization")
        if others := [k for k in table.titles if k.lower() not in map(str.lower, ("id", *methods))]:
            self._unmatched[table.path.name] = (
                f"its column {others[0]} is not known, and is not compared"
            )
        for method in methods:
            own, criteria = table.numbers([method])[:, 0], dict[str, Printed]()
            for totals in self._tables("LogLikelihood/logLikelihood.txt", "criteria"):
                criteria = _criteria(totals, method)
            error = criteria.get("standardError", criteria.get("stdError", exact(0)))
            yield Likelihoods(
                table.path.name,
                Printed(np.bincount(subjects, own.value), np.bincount(subjects, own.error)),
                criteria.get("OFV", criteria.get("-2LL")),
                method == "linearization",
                float(np.nan_to_num(error.value)),
                doubt,
                np.bincount(self.translation.data.subject, self.translation.observations.jacobians),
            )


def _criteria(table: Columns, method: str) -> dict[str, Printed]:
    """Each has digits of its own, and the standard error may be left empty."""
    rows = zip(table.rows, table.texts("criteria"), table.texts(method), strict=True)
    return {
        name: printed([table.sheet.number(line, text)])[0]
        for (line, _), name, text in rows
        if text and text.lower() not in MISSING
    }
