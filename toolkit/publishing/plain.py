"""Users' text, made safe to show, and set in columns or as CSV."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without control characters, by which it could work a terminal or break XML."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def aligned(rows: Sequence[Sequence[str]], left: int = 0) -> list[str]:
    """In columns, the first `left` of them flush left. A row of one cell stands as it is."""
    columns = zip_longest(*(row for row in rows if len(row) > 1), fillvalue="")
    widths = [max(map(len, column)) for column in columns]

    def line(row: Sequence[str]) -> str:
        cells = enumerate(zip(row, widths, strict=False))
        return "  ".join(f"{cell:{'<' if k < left else '>'}{width}}" for k, (cell, width) in cells)

    return [line(row).rstrip() if len(row) > 1 else row[0] for row in rows]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listing(labels: Sequence[str], most: int = 8) -> str:
    return ", ".join(labels[:most]) + f" and {len(labels) - most:,} more" * (len(labels) > most)


def number(value: float, form: str = ".2f") -> str:
    return "—" if math.isnan(value) else format(value, f"z{form}").replace("-", "−")


def table_csv(columns: Mapping[str, Any]) -> str:
    def cells(values: Any) -> Any:
        listed = values.tolist() if hasattr(values, "tolist") else values
        return (
            None if isinstance(x, float) and not math.isfinite(x) else _inert(x) for x in listed
        )

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([map(_inert, columns), *zip(*map(cells, columns.values()), strict=True)])
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    is_risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_risky and not cell[1:].isdigit() else cell


def doubt_sentences(doubts: Mapping[int, str], ids: Sequence[str]) -> list[str]:
    """One for each reason, from the reasons by the subjects' indices."""
    subjects: dict[str, list[str]] = {}
    for index, reason in doubts.items():
        subjects.setdefault(reason, []).append(ids[index])
    return [
        f"In doubt for subject{'s' * (len(own) > 1)} {listing(own)}: {reason}."
        for reason, own in subjects.items()
    ]
