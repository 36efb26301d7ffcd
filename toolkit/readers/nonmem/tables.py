"""The files that $TABLE writes, as the columns of a problem's last step."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.derivations.wording import counted, listing
from etaproof.numerics.model.records import Indices
from etaproof.readers.files import LARGEST_RESULTS, Unsupported, located, read_limited
from etaproof.readers.nonmem import CONTROLS, LISTINGS, RESULTS
from etaproof.readers.nonmem.control import Option, Problem
from etaproof.readers.nonmem.dataset import Dataset
from etaproof.readers.nonmem.files import Files
from etaproof.readers.nonmem.methods import Method
from etaproof.readers.nonmem.parameters import Parameters
from etaproof.readers.nonmem.replacements import Replacements
from etaproof.readers.nonmem.table_items import Items, Variables
from etaproof.readers.nonmem.table_records import (
    APPENDED,
    Request,
    eta_number,
    request_of,
    table_records,
)
from etaproof.readers.nonmem.table_text import Block
from etaproof.runs.columns import Column, TableCode, TableFile
from etaproof.runs.run import Step

_SHORTEST_LABEL = 4  # a narrow format cuts a label short, but not to fewer letters


def with_tables(
    step: Step,
    problem: Problem,
    parameters: Parameters,
    data: Dataset,
    method: Method,
    options: list[Option],
    version: str,
    blocks: Callable[[Path], list[Block]],
) -> Step:
    """`step` is the problem's last."""
    if not table_records(problem):
        return step
    try:
        tables = _Tables(Items(step, problem, data, method, options, version, parameters), blocks)
    except InputError as error:
        return replace(step, notes=[*step.notes, f"The tables are not compared: {error}."])
    columns, notes, unmatched = list[Column](), list(step.notes), dict[str, str]()
    missing = [request.file for request in tables.requests if request.file not in tables.paths]
    if missing := list(dict.fromkeys(filter(None, missing))):
        notes.append(f"Not there, and so not compared: {listing(missing)} from $TABLE.")
    for request in (request for request in tables.requests if request.file in tables.paths):
        path = tables.paths[request.file]
        try:
            columns += tables.columns(request, notes)
        except InputError as error:
            if isinstance(error, _Misshapen) and not _other_writers(
                path, problem.path, tables.folders
            ):
                unmatched[path.name] = f"it is set aside: {error}"
            else:
                notes.append(f"The table in {path.name} is set aside: {error}.")
    return replace(step, columns=columns, notes=notes, unmatched=unmatched)


class _Misshapen(Unsupported):
    """A table of another size than the run gives."""


class _Tables:
    def __init__(self, items: Items, blocks: Callable[[Path], list[Block]]) -> None:
        self.items, self.problem = items, items.problem
        self.files = Files(self.problem.path)
        self.requests = self._requests(self.problem)
        phi = self.files.beside(".phi")
        self.folders = list(dict.fromkeys(p.parent for p in (phi, self.problem.path) if p))
        found = ((r.file, located(f, r.file)) for r in self.requests for f in self.folders[::-1])
        self.paths = {name: path for name, path in found if name and path}
        self.synonyms = {k: v for request in self.requests for k, v in request.synonyms.items()}
        """One that a record defines holds in the others too."""
        self._blocks = blocks
        present = (request for request in self.requests if request.file in self.paths)
        labels = [
            self._meant(k) for r in present for k in (*self._named(r), *r.excluded_by, *r.sorted_by)
        ]
        labels += ["MDVRES"] * bool(self.paths)
        self.variables = Variables(items, list(dict.fromkeys(filter(items.is_variable, labels))))
        self.codes = [
            TableCode(fit.model, fit.records, fit.rounding, fit.variables)
            for fit in self.variables.fits
        ]

    def _named(self, request: Request) -> list[str]:
        """By the record, or by its file if the record has been edited since."""
        with suppress(InputError):
            return [*request.labels, *self._blocks(self.paths[request.file])[-1].labels]
        return request.labels

    def _requests(self, problem: Problem) -> list[Request]:
        replaced = Replacements(problem, self.items.data_items, {})
        known, etas = set(self.items.known), len(self.items.step.names)
        requests = []
        for record in table_records(problem):
            requests.append(request_of(record, known, etas, replaced))
            known |= requests[-1].synonyms.keys()
        return requests

    def _meant(self, label: str) -> str:
        """One name for each item, however a record or a file spells it."""
        label = self.synonyms.get(label, label)
        number = None if label in self.items.known else eta_number(label)
        names = (item.name for item in self.items.inputs if item.synonym == label != "ID")
        return f"ETA({number})" if number else next(names, label)

    def _labels(self, request: Request) -> list[str]:
        labels = list(map(self._meant, request.labels))
        if "NOAPPEND" not in request.options:
            labels = [*(label for label in labels if label not in APPENDED[1:]), *APPENDED]
        has_errors = request.options.get("VARCALC") in ("1", "3")
        return [
            own
            for label in labels
            for own in (label, *[f"{label}_SE"] * (has_errors and self.items.is_variable(label)))
        ]

    def _rows(self, request: Request) -> tuple[Indices, str]:
        """The dataset's, in the table's order; and any doubt about that order."""
        first, options = self.items.data.first, request.options
        ends = {"FIRSTONLY": first, "LASTONLY": np.roll(first, -1)}
        ends["FIRSTLASTONLY"] = first | ends["LASTONLY"]
        chosen = next((own for name, own in ends.items() if name in options), first | True)
        for label in request.excluded_by:
            chosen = chosen & (self._values(label) == 0)
        rows = np.flatnonzero(chosen)
        if not request.sorted_by:
            return rows, ""
        keys = np.array([self._values(label)[rows] for label in request.sorted_by])
        has_ties = np.unique(keys, axis=1).shape[1] < len(rows)
        doubt = "the order of rows that tie under BY is not established" * has_ties
        return rows[np.lexsort(keys[::-1])], doubt

    def _values(self, label: str) -> np.ndarray:
        if (label := self._meant(label)) in self.items.data_items:
            return self.items.data_items[label]
        if (self.items.records < 0).any():
            raise Unsupported(f"its rows depend on {label}, at records that the estimation skips")
        values = self.variables.at_records(label, self.items.step.values.eta.value)
        return values[self.items.records]

    def columns(self, request: Request, notes: list[str]) -> list[Column]:
        path, (rows, doubt) = self.paths[request.file], self._rows(request)
        if path.suffix.lower() in RESULTS:
            raise Unsupported("that file holds the estimation's results")
        blocks = self._blocks(path)
        readings = [(block, own) for block in blocks for own in self._readings(request, block)]
        other = [(blocks[-1], list(map(self._meant, blocks[-1].labels)))]
        block, labels = self._located(request, readings or other, len(rows))
        if unknown := [word for word in request.unknown if word not in labels]:
            doubt = f"{listing(unknown)} in $TABLE is not known"
            notes.append(f"For {path.name}, {doubt}.")
        records, fitted = self.items.records[rows], self.items.step.fits[0].records
        if not np.array_equal(self.items.records, np.arange(len(fitted.time))):
            doubt = "how a table shows the records of XVID, or of MDV over 99, is not established"
        if not (kept := records >= 0).all():
            left = counted(int((~kept).sum()), "row")
            notes.append(f"Not compared in {path.name}: {left} that the estimation skips.")
        table = TableFile(
            path.name,
            block.row_lines(len(labels))[kept],
            fitted.subject[records[kept]],
            records[kept],
            self.codes,
            partial(_other_writers, path, self.problem.path, self.folders),
            doubt,
            bool(readings),
        )
        # NONMEM works the residuals out once, under the options of the first record.
        options = {*request.options, *(self.requests[0].options.keys() & {"WRESCHOL"})}
        shown = block.labels if len(block.labels) == len(labels) else labels
        return [
            Column(
                shown[k],
                table,
                block.column(k, len(labels))[kept],
                *self.items.meaning(label, rows[kept], self.variables, options),
                self.items.is_only_observed(label),
            )
            for k, label in enumerate(labels)
        ]

    def _later(self, request: Request) -> list[Request]:
        """The records whose tables follow this one's in its file."""
        place = next(k for k, own in enumerate(self.requests) if own is request)
        later = [own for own in self.requests[place + 1 :] if own.file == request.file]
        start = self.problem.records[0].lines[0][0]
        for problem in (p for p in self.files.problems if p.records[0].lines[0][0] > start):
            own = [other for other in self._requests(problem) if other.file == request.file]
            if own and "FORWARD" not in own[0].options:
                raise Unsupported("a later problem writes over it")
            later += own
        return later

    def _located(
        self, request: Request, candidates: Sequence[tuple[Block, list[str]]], count: int
    ) -> tuple[Block, list[str]]:
        """Among the tables of a file, with the label of each column."""
        asked, later = self._labels(request), self._later(request)
        blocks = self._blocks(self.paths[request.file])
        found = [
            (block.part(start, size), labels)
            for block, labels in candidates
            if (size := count * len(labels)) and len(block.cells) % size == 0
            for start in range(0, len(block.cells), size)
        ]
        sharing = [own for own in self.requests if own.file == request.file]
        if len(sharing) > 1 and len(blocks) == 1:  # nothing marks where each table begins
            sizes = [len(self._rows(own)[0]) * len(self._labels(own)) for own in sharing]
            place = next(k for k, own in enumerate(sharing) if own is request)
            if sum(sizes) == len(blocks[0].cells):
                return blocks[0].part(sum(sizes[:place]), sizes[place]), asked
        after = sum(self._labels(own) == asked for own in later)
        may_be_more = "FORWARD" in sharing[0].options or len(sharing) > 1
        may_be_more |= bool(later or self.problem.all("SIMULATION"))
        if len(found) <= after or (len(found) > 1 and not may_be_more):
            block, labels = candidates[-1]
            raise _Misshapen(
                f"it has {counted(len(block.cells) // max(len(labels), 1), 'row')} and this run "
                f"gives {count:,}, so it is cut short or of another run"
            )
        return found[-1 - after]

    def _readings(self, request: Request, block: Block) -> Iterator[list[str]]:
        """The labels of the block's columns, if it can be this record's table."""
        asked, given = self._labels(request), list(map(self._meant, block.labels))
        sure = [label for label in asked if label not in request.unknown]
        if given and {k for k in sure if not k.endswith("_SE")} <= {*given} <= {*asked}:
            yield given
        elif not given:
            width = block.lines.count(block.lines[0])
            yield sure if width == len(sure) else asked
        elif len(given) == len(asked):
            yield from [asked] * all(map(_may_show, given, asked, strict=True))
        elif _run_together(block.labels, asked):
            yield asked


def _may_show(shown: str, label: str) -> bool:
    """An eta or an element of an array has several spellings."""
    is_cut = len(shown) >= _SHORTEST_LABEL and label.startswith(shown)
    return shown == label or is_cut or ("(" in label and not eta_number(shown))


def _run_together(shown: Sequence[str], labels: Sequence[str]) -> bool:
    """Labels as wide as their columns have no space between them."""
    rest = "".join(shown)
    for label in (label for label in labels if "(" not in label and label != "DV"):
        _, found, rest = rest.partition(label[:_SHORTEST_LABEL])
        if not found:
            return False
    return len(shown) < len(labels) and max(map(len, shown)) > 2 * _SHORTEST_LABEL


def _other_writers(table: Path, own: Path, folders: Sequence[Path]) -> list[str]:
    """The other control streams and listings nearby that name this file in $TABLE."""
    name = re.compile(rf"(?i)FILE\s*=?\s*['\"]?(?:\S*[/\\])?{re.escape(table.name)}(?![\w.-])")
    found: dict[str, str] = {}
    for folder in dict.fromkeys([table.parent, *folders]):
        for path in sorted(folder.glob("*")):
            if path.stem != own.stem and path.suffix.lower() in (*CONTROLS, *LISTINGS):
                with suppress(InputError):
                    text = read_limited(path, LARGEST_RESULTS, allow_nulls=True)
                    if name.search(re.sub(r";.*", "", text)):
                        found.setdefault(path.stem, path.name)
    return list(found.values())
