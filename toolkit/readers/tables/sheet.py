"""Delimited text as people save it."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from etaproof.derivations.errors import InputError
from etaproof.readers.files import read_limited

NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]{1,3})?")
NO_LABELS = ("", "total", "sum", "mean", "average")
"""In a column of IDs or names, these show a gap or a row of totals."""
CELL_ERROR = re.compile(r"#(N/?[AVDB]|[\w/¡¿ ]{3,14}[!?]|#+)")
"""A spreadsheet's, in any language. It begins a row of data, and no comment."""
_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 50  # lines
_LONGEST_NUMBER = 400  # characters: 1e-300 written without an exponent


class Sheet:
    """A table whose header is the first line that `is_header` accepts, under any separator."""

    def __init__(
        self, path: Path, limit: int, is_header: Callable[[list[str]], bool], needed: str
    ) -> None:
        self.path, self._text = path, read_limited(path, limit)
        self._marks: dict[str, tuple[int, str]] = {}
        lines = islice(self._lines(), _HEADER_WITHIN)
        for self.header_line, line in enumerate(lines, 1):
            for self._separator in _SEPARATORS:
                cells = next(self._split([line.lstrip("#")]), (0, []))[1]
                self.titles = [cell.strip() for cell in cells]
                self.header = [title.lower() for title in self.titles]
                if is_header(self.header):
                    return
        raise InputError(f"{path} has no header with the columns {needed}")

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")

    def position(self, name: str) -> int:
        if name and self.header.count(name) > 1:  # row names come first, and empty columns last
            raise self.error(self.header_line, f"there are two columns named {name}")
        return self.header.index(name)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """With line numbers, and as wide as the header; without comments and blank rows."""
        width = len(self.header)
        for count, cells in self._split(islice(self._lines(), self.header_line, None)):
            line = self.header_line + count
            if not any(cells) or (
                cells[0].startswith(("#", "```"))
                and not (CELL_ERROR.fullmatch(cells[0].strip()) and self._holds_numbers(cells[1:]))
            ):
                continue
            if len(cells) != width:
                if any(map(str.strip, cells[width:])):
                    raise self.error(
                        line,
                        f"there are {len(cells)} cells under {width} headings; look for a decimal "
                        "comma without quotes, or for row names without a heading",
                    )
                if not any(map(str.strip, cells)):
                    continue
                if self._separator == " ":
                    raise self.error(
                        line, f"there are only {len(cells)} cells under {width} headings"
                    )
                cells = (cells + [""] * width)[:width]
            if (
                cells[-1].strip().lower() != self.header[-1]
                or [c.strip().lower() for c in cells] != self.header
            ):
                yield line, cells

    def _holds_numbers(self, cells: list[str]) -> bool:
        is_whole = self._separator != " " or len(cells) == len(self.header) - 1
        return is_whole and any(NUMBER.fullmatch(cell.strip().lower()) for cell in cells)

    def number(self, line: int, text: str) -> str:
        """A cell's number with a decimal point. A file must keep to one decimal mark."""
        plain = text.strip().lower().replace("−", "-").replace("d", "e")  # Fortran writes 1.5D-3
        if len(plain) > _LONGEST_NUMBER or not NUMBER.fullmatch(plain):
            raise self.error(
                line, f"{text[:40]!r} is not a plain number, such as -0.125 or 1.25e-4"
            )
        self._marks.update({mark: (line, text) for mark in ".," if mark in plain})
        if len(self._marks) == 2:
            (at, example), (other, _) = self._marks[","], self._marks["."]
            problem = f"{example} has a comma, but line {other} has a decimal point"
            raise self.error(at, f"{problem}; use one mark, and no thousands separator")
        return plain.replace(",", ".")

    def _lines(self) -> Iterator[str]:
        return (match[0] for match in re.finditer(r".*\n|.+", self._text))

    def _split(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        if self._separator == " ":
            lines = (line.expandtabs(1).strip() for line in lines)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield reader.line_num, cells
        except csv.Error as error:
            raise self.error(self.header_line + reader.line_num, str(error)) from None
