"""Reading a table of answers as people save it, keeping the digits that each was printed with."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from etaproof.conformance.answers import Answer, checked
from etaproof.conformance.case_sets import LARGEST_FILE, CaseSet
from etaproof.conformance.trials import LEAST_PRINTED_DIGITS
from etaproof.readers.tables.sheet import Sheet

_LONG = ("result", "row", "column", "value")
_NO_NUMBER = re.compile(r"na|n/a|[+-]?nan|null|none|\.|[+-]?inf(inity)?|#[a-z/0]+[!?]?")

Place = tuple[int, str, int, int]
"""The case's number, the result's name, and a row and a column that count from 0."""


@dataclass(frozen=True)
class _Cell:
    line: int
    text: str

    @property
    def number(self) -> Decimal:
        return Decimal("nan" if _NO_NUMBER.fullmatch(self.text) else self.text)


def read_answers(path: Path, made: CaseSet) -> dict[int, Answer]:
    sheet = _Sheet(path, made)
    cells = sheet.cells()
    numbers = {place: cell.number for place, cell in cells.items()}
    first = next(iter(made.contract.outputs))
    # A result that is never a number was not computed. Only the first is required.
    finite = {name for (_, name, _, _), number in numbers.items() if number.is_finite()}
    names = [name for name in made.contract.outputs if name == first or name in finite]
    _mirror_triangle(numbers, made)
    precisions = {name: _Precision.of(numbers, name) for name in names}
    return {
        number: _answer(number, {name: shapes[name] for name in names}, numbers, precisions)
        for number, shapes in sheet.shapes.items()
    }


@dataclass(frozen=True)
class _Precision:
    """The most that any of a result's numbers shows, which says how its short ones were printed."""

    significant: int
    finest: int

    @staticmethod
    def of(numbers: Mapping[Place, Decimal], name: str) -> _Precision:
        shown = [n for place, n in numbers.items() if place[1] == name and n.is_finite()]
        if not any(shown):  # zeros alone show no digits, so the other result speaks for them
            shown = [number for number in numbers.values() if number.is_finite()]
        significant = max((len(n.normalize().as_tuple().digits) for n in shown), default=1)
        return _Precision(significant, min((int(n.as_tuple().exponent) for n in shown), default=0))

    def slack(self, number: Decimal) -> float:
        """A unit in the last place. 0.08 among longer numbers has only lost its trailing zeros."""
        if not number.is_finite():
            return 0.0
        least = min(self.significant, LEAST_PRINTED_DIGITS)
        implied = max(number.adjusted() + 1 - least, self.finest) if number else self.finest
        # In 120000, printed to two digits, the zeros only hold the place.
        own = max(int(number.as_tuple().exponent), self._place_of_last(number))
        return float(f"1e{min(own, implied)}")

    def _place_of_last(self, number: Decimal) -> int:
        return (
            int(number.normalize().as_tuple().exponent) if number == number.to_integral() else -999
        )


def _answer(
    case: int,
    shapes: Mapping[str, tuple[int, ...]],
    numbers: Mapping[Place, Decimal],
    precisions: Mapping[str, _Precision],
) -> Answer:
    values, slack = {}, {}
    for name, shape in shapes.items():
        rows, columns = (*shape, 1, 1)[:2]
        places = [(case, name, i, j) for i in range(rows) for j in range(columns)]
        if missing := [place for place in places if place not in numbers]:
            *_, row, column = missing[0]
            where = f" in row {row + 1}, column {column + 1}" if shape else ""
            detail = f"{name} is missing{where}; write NA where the tool gives no number"
            return Answer(trouble="no answer", detail=detail)
        values[name] = np.reshape([float(numbers[place]) for place in places], shape)
        slack[name] = np.reshape(
            [precisions[name].slack(numbers[place]) for place in places], shape
        )
    return checked(values, {"slack": slack})


def _mirror_triangle(numbers: dict[Place, Decimal], made: CaseSet) -> None:
    """Only if the whole file keeps to one triangle; otherwise a gap is a missing row."""
    for name, output in made.contract.outputs.items():
        places = [place for place in numbers if place[1] == name]
        if (
            output.axes == "dd"
            and len({row > column for *_, row, column in places if row != column}) == 1
        ):
            numbers.update(
                {(case, name, j, i): numbers[case, name, i, j] for case, _, i, j in places}
            )


class _Sheet:
    def __init__(self, path: Path, made: CaseSet) -> None:
        self.made, (first, output) = made, next(iter(made.contract.outputs.items()))
        self.shapes = {case.number: made.contract.shapes(case.arguments) for case in made.cases}
        needed = ["case", *(_LONG if output.axes else [first])]

        def is_header(header: list[str]) -> bool:
            return set(needed) <= set(header) or {"case", *_LONG} <= set(header)

        self.sheet = Sheet(
            path, LARGEST_FILE, is_header, f"{', '.join(needed)}, as the template has"
        )
        self.error = self.sheet.error

    def cells(self) -> dict[Place, _Cell]:
        found: dict[Place, _Cell] = {}
        used = ("case", *_LONG, *self.made.contract.outputs)
        positions = {name: self.sheet.position(name) for name in used if name in self.sheet.header}
        for line, cells in self.sheet.rows():
            row = {name: cells[position].strip().lower() for name, position in positions.items()}
            for place, text in self._entries(line, row):
                cell = _Cell(
                    line, text if _NO_NUMBER.fullmatch(text) else self.sheet.number(line, text)
                )
                earlier = found.setdefault(place, cell)
                if earlier.text != cell.text:
                    raise self.error(line, f"this answer differs from that on line {earlier.line}")
        return found

    def _entries(self, line: int, row: Mapping[str, str]) -> Iterator[tuple[Place, str]]:
        case = self._case(line, row["case"])
        shapes = self.shapes[case]
        if "result" not in row:
            yield from (((case, name, 0, 0), row[name]) for name in shapes if row.get(name))
            return
        if (name := row["result"]) not in shapes:
            raise self.error(line, f"{name!r} is no result; there are {', '.join(shapes)}")
        sizes = (*shapes[name], 1, 1)
        i, j = (
            self._index(line, row, axis, size)
            for axis, size in zip(_LONG[1:3], sizes, strict=False)
        )
        if row["value"]:
            yield (case, name, i, j), row["value"]

    def _case(self, line: int, text: str) -> int:
        number = _whole(text.removeprefix(f"{self.made.tag}-"))
        if number not in self.shapes:
            ids = f"{self.made.tag}-1 to {self.made.tag}-{len(self.shapes)}"
            raise self.error(line, f"{text[:40]!r} is no case of this set, whose ids are {ids}")
        return number

    def _index(self, line: int, row: Mapping[str, str], axis: str, size: int) -> int:
        index = _whole(row[axis] or "1" * (size == 1))
        if not 1 <= index <= size:
            raise self.error(line, f"{axis} is {row[axis][:40]!r}, and must be from 1 to {size}")
        return index - 1


def _whole(text: str) -> int:
    """The number, or 0 if it is not a whole one."""
    match = re.fullmatch(r"([0-9]{1,9})([.,]0*)?", text)
    return int(match[1]) if match else 0
