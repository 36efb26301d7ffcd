"""The parts of a document, before it is set in any format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from etaproof.derivations.expressions import Expression
from etaproof.derivations.verdicts import AnyVerdict
from etaproof.documents import notation, typesetting

_LONGEST_ROW = 60  # characters of formulas that stand side by side
_NUMBERS = re.compile(r"(?:[-−+—.,%±() 0-9]|(?<=[0-9])e| to ){0,26}")


@dataclass(frozen=True)
class Math:
    text: str
    latex: str

    def then(self, relation: str, other: Math) -> Math:
        return Math(
            f"{self.text} {notation.RELATIONS[relation]} {other.text}",
            f"{self.latex} {typesetting.RELATIONS[relation]} {other.latex}",
        )

    def equals_value(self, value: Expression) -> Math:
        return self.then("=" if notation.is_short(value) else "≈", number(value))


AGAIN = Math("…", r"\dots")
"""For a left side that is too long to repeat."""


def math(expression: Expression, values: Mapping[Expression, Expression] = {}) -> Math:
    return Math(notation.written(expression, values), typesetting.latex(expression, values))


def number(value: Expression) -> Math:
    return Math(notation.decimal(value).replace("-", "−"), typesetting.latex_value(value))


def side_by_side(parts: Sequence[Math]) -> Math:
    return Math(",  ".join(p.text for p in parts), r", \qquad ".join(p.latex for p in parts))


def in_rows(parts: Iterable[Math]) -> list[Math]:
    """A few to a line."""
    rows: list[list[Math]] = []
    for part in parts:
        if not rows or sum(len(own.text) + 3 for own in (*rows[-1], part)) > _LONGEST_ROW:
            rows.append([])
        rows[-1].append(part)
    return list(map(side_by_side, rows))


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    anchor: str = ""


@dataclass(frozen=True)
class Aside:
    """A step's reason, or another short remark on what stands above it."""

    text: str


@dataclass(frozen=True)
class VerdictLine:
    verdict: AnyVerdict
    text: str


@dataclass(frozen=True)
class Lines:
    """Findings or notes, each on a line of its own."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Code:
    """Text whose lines and spaces are kept."""

    text: str


@dataclass(frozen=True)
class Picture:
    png: bytes
    text: str
    """What it shows."""


@dataclass(frozen=True)
class Link:
    text: str
    anchor: str
    """Of a heading."""


@dataclass(frozen=True)
class Contents:
    """Stands for a list of the document's sections."""


type Cell = str | Math | Link


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[Cell]]
    """The first is the header, which is left out if it is blank."""
    is_sortable: bool = False

    @property
    def columns(self) -> list[list[str]]:
        return [list(map(text_of, column)) for column in zip(*self.rows, strict=True)]

    def split(self, kept: int, across: int) -> list[Table]:
        """To fit on paper. Each part has the first `kept` columns, and `across` of the others."""
        parts = (slice(k, k + across) for k in range(kept, len(self.rows[0]), across))
        return [replace(self, rows=[[*row[:kept], *row[k]] for row in self.rows]) for k in parts]

    @property
    def flush_right(self) -> list[bool]:
        """The columns of numbers."""
        return [any(own) and all(map(_NUMBERS.fullmatch, own)) for _, *own in self.columns]


type Block = str | Math | Heading | Aside | VerdictLine | Lines | Code | Picture | Contents | Table
"""Text is a paragraph, and mathematics an equation on a line of its own."""


def sections(blocks: Iterable[Block]) -> list[Heading]:
    return [block for block in blocks if isinstance(block, Heading) and block.level == 2]
