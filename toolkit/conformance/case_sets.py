"""A set of cases as files, for tools that cannot be called."""

import csv
import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.conformance.cases import Case, Twin, listed
from etaproof.conformance.contracts import contract_named
from etaproof.conformance.contracts.base import Contract
from etaproof.conformance.reference import exact_ratios
from etaproof.conformance.settings import Settings
from etaproof.derivations.errors import InputError
from etaproof.derivations.evaluation import Undefined
from etaproof.documents.files import write_folder
from etaproof.readers.files import read_limited

FORMAT_VERSION = 1
MANIFEST = "cases.json"
CERTIFIED_DIGITS = 30
LARGEST_FILE = 50_000_000  # bytes; a set's own files are under 2,000,000


@dataclass(frozen=True)
class CaseSet:
    contract: Contract
    seed: int
    cases: Sequence[Case]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the cases. It names the set, whichever version or machine made it."""
        return _digest(self.contract.name, self.seed, list(map(_record, self.cases)))

    @property
    def tag(self) -> str:
        """Begins each case's id, so that answers to another set are not taken for wrong ones."""
        return f"k{self.digest[:4]}"

    def id_of(self, case: Case) -> str:
        return f"{self.tag}-{case.number}"


def write_cases(
    contract: str,
    folder: str | Path,
    *,
    seed: int = 0,
    progress: Callable[[Sequence[Case]], Iterable[Case]] = iter,
) -> CaseSet:
    """Write the inputs, an empty sheet for the answers and, apart, the certified values."""
    named = contract_named(contract)
    made = CaseSet(named, Settings(seed).seed, named.plan(seed))
    header = {"format_version": FORMAT_VERSION, "contract": named.name, "seed": seed}
    header["sha256"] = made.digest
    certified = [_certified(named, case) for case in progress(made.cases)]
    blanks = [{k: np.full(v, "") for k, v in named.shapes(c.arguments).items()} for c in made.cases]
    records = [{"id": made.id_of(case), **_record(case)} for case in made.cases]
    values = [
        {"id": made.id_of(c), **listed(v)} for c, v in zip(made.cases, certified, strict=True)
    ]
    convention = {"convention": str(named.convention)} if named.conventions else {}
    files = {
        MANIFEST: _json(header, records),
        "inputs.csv": _table(made, "argument", [case.arguments for case in made.cases]),
        "answers-template.csv": _table(made, "result", blanks),
        "certified/values.csv": _table(made, "result", certified),
        "certified/values.json": _json(header | convention, values),
    }
    write_folder(Path(folder), files)
    return made


def read_cases(folder: Path) -> CaseSet:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} has no {MANIFEST}; it must be a folder that `cases` wrote")
    try:
        stored = json.loads(read_limited(path, LARGEST_FILE))
        if stored["format_version"] != FORMAT_VERSION:
            version = stored["format_version"]
            raise InputError(
                f"{path} has format version {version}; this etaproof reads {FORMAT_VERSION}"
            )
        records = [{k: v for k, v in record.items() if k != "id"} for record in stored["cases"]]
        if _digest(stored["contract"], stored["seed"], records) != stored["sha256"]:
            raise InputError(f"{path} has been changed since it was written: its SHA-256 differs")
        contract = contract_named(stored["contract"])
        return CaseSet(contract, stored["seed"], [_case(contract, record) for record in records])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a case set: {type(error).__name__}: {error}") from None


def _record(case: Case) -> dict[str, Any]:
    record = {"number": case.number, "family": case.family, "grade": case.grade}
    record["arguments"] = listed(case.arguments)
    if twin := case.twin:
        record["twin"] = {**vars(twin), "transform": twin.transform.tolist()}
    return record


def _case(contract: Contract, record: Mapping[str, Any]) -> Case:
    arguments = {name: np.array(record["arguments"][name]) for name in contract.arguments}
    for name, value in arguments.items():
        if (
            not value.size and contract.arguments[name].axes == "nd"
        ):  # no rows, so JSON has no width
            arguments[name] = value.reshape(0, len(arguments["omega"]))
    twin = record.get("twin")
    twin = twin and Twin(twin["requirement"], twin["of"], np.array(twin["transform"]))
    return Case(record["number"], record["family"], record["grade"], arguments, twin)


def _digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _certified(contract: Contract, case: Case) -> dict[str, np.ndarray]:
    """For the inputs as they are printed, not for the nearest binary floats."""
    if contract.is_searched:
        return contract.searched_digits(case.arguments, CERTIFIED_DIGITS)
    as_printed = np.vectorize(lambda value: Fraction(repr(float(value))), otypes=[object])
    points = contract.points({name: as_printed(value) for name, value in case.arguments.items()})
    shapes, divide = contract.shapes(case.arguments), Context(CERTIFIED_DIGITS).divide
    try:
        ratios = exact_ratios(contract, points)
    except Undefined:
        return {name: np.full(shape, "NaN") for name, shape in shapes.items()}
    return {
        name: np.reshape([_in_full(divide(*pair)) for pair in entries], shapes[name])
        for name, entries in ratios.items()
    }


def _in_full(number: Decimal) -> str:
    return f"{number:.{CERTIFIED_DIGITS - 1}e}" if number else "0"


def _json(header: Mapping[str, object], cases: Iterable[Mapping[str, object]]) -> str:
    """One case a line."""
    lines = ",\n".join(map(json.dumps, cases))
    return f'{json.dumps(header)[:-1]}, "cases": [\n{lines}\n]}}\n'


def _table(made: CaseSet, kind: str, contents: Sequence[Mapping[str, np.ndarray]]) -> str:
    """A column for each name if all are single numbers, and otherwise a row for each number."""
    is_wide = all(value.ndim == 0 for value in contents[0].values())

    def rows(content: Mapping[str, np.ndarray]) -> Iterator[list[object]]:
        if is_wide:
            yield [value.item() for value in content.values()]
            return
        for name, value in content.items():
            for index in product(*map(range, value.shape)):
                row, column = (*index, 0, 0)[:2]
                yield [name, row + 1, column + 1, value[index].item()]

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        ["case", "grade", *(contents[0] if is_wide else [kind, "row", "column", "value"])]
    )
    for case, content in zip(made.cases, contents, strict=True):
        writer.writerows([made.id_of(case), case.grade, *row] for row in rows(content))
    return text.getvalue()
