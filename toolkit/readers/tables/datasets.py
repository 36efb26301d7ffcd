"""NONMEM-style data, from a CSV file or from a data frame."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.dataset import EVENT_COLUMNS
from etaproof.numerics.model.dataset_checks import DATE_COLUMNS
from etaproof.numerics.model.dataset_losses import KIND_COLUMNS
from etaproof.numerics.model.expressions import column_and_text, has_text
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Table
from etaproof.readers.tables.sheet import CELL_ERROR, NUMBER, Sheet

LARGEST_FILE = 500_000_000
MISSING = frozenset(["", ".", "na", "nan", "n/a", "none", "<na>"])
_FIRST_KIND = 900_001  # for a word in CMT that names no state, so that no number means it too
_BATCH = 50_000  # rows held as text at a time
_PLAIN = re.compile(r"[-+0-9.eE]*")
_LEFT_OUT = re.compile(r"\s*[Cc]\b")
_CLOCK = re.compile(r"[ T][0-9]{1,2}:.*")  # after a date
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True)
class _Wanted:
    """Columns, by upper-case name."""

    numbers: set[str]
    texts: set[str]
    compartments: Mapping[str, str]
    """The number that each word in CMT stands for."""


Texts = dict[str, np.ndarray]


def read_table(data: object, model: Model, more: Iterable[str]) -> Table:
    """The ID column, and those that the model, the schedule or `more` name, if present."""
    read = [column_and_text(symbol) for symbol in model.columns]
    compared = [(column, text) for column, text in read if text is not None]
    numbers = {column for column, text in read if text is None} | {name.upper() for name in more}
    labels = {*KIND_COLUMNS, *DATE_COLUMNS, "L2"} - {"CMT"} - numbers
    states = {_label(str(state)): str(k) for k, state in enumerate(model.odes, 1)}
    kinds = [text for column, text in compared if column == "CMT" and not _label(text).isdigit()]
    compartments = {_label(text): str(k) for k, text in enumerate(kinds, _FIRST_KIND)} | states
    texts = (labels | {column for column, _ in compared}) - {"CMT"}
    wanted = _Wanted((numbers | {*EVENT_COLUMNS}) - labels, texts, compartments)
    if isinstance(data, (str, Path)):
        table, found = _from_file(Path(data), wanted)
    elif isinstance(data, Mapping) or hasattr(data, "columns"):
        table, found = _from_frame(data, wanted)
    else:
        raise InputError(f"data must be a file, a data frame or a dict, not {type(data).__name__}")
    columns, notes = dict(table.columns), []
    for name, cells in found.items():
        raw, places = np.unique(cells, return_inverse=True)
        undated = (_CLOCK.sub("", text) if name in DATE_COLUMNS else text for text in raw.tolist())
        own = np.array(list(map(_label, undated)), dtype=object)
        is_missing, stated = _are_missing(own), [t for c, t in compared if c == name]
        is_missing &= ~np.isin(own, list(map(_label, stated)))  # "None" can be a category
        if name in labels:
            codes = np.unique(own, return_inverse=True)[1]
            columns[name] = np.where(is_missing, np.nan, codes)[places]
        for text in stated:
            holds = np.where(is_missing, np.nan, own == _label(text))[places]
            columns[has_text(name, text).name.upper()] = holds
        notes += _unmatched(name, stated, sorted(set(own[~is_missing])), table.place(0))
    for text in (text for column, text in compared if column == "CMT" and "CMT" in columns):
        number = float(compartments.get(_label(text), _label(text)))
        columns[has_text("CMT", text).name.upper()] = 1.0 * (np.abs(columns["CMT"]) == number)
    if "CMT" in columns:
        words = {float(number): word for word, number in compartments.items() if word not in states}
        held = [words.get(k, f"{k:.0f}") for k in np.unique(np.abs(table.filled("CMT"))).tolist()]
        notes += _unmatched("CMT", list(words.values()), held, table.place(0))
    return replace(table, columns=columns, notes=notes)


def _label(text: str) -> str:
    return subject_label(text.strip()).casefold()


def _are_missing(labels: Iterable[str]) -> Flags:
    own = (k in MISSING or k in ("null", "nat") or CELL_ERROR.fullmatch(k.upper()) for k in labels)
    return np.fromiter(map(bool, own), bool)


def _unmatched(name: str, stated: Sequence[str], present: Sequence[str], place: str) -> list[str]:
    """A text that no record has may be a slip. It surely is if the column has a code of its own."""
    asked = set(map(_label, stated))
    for text, own in product(sorted(asked & {*present}), present):
        short, long = sorted([text, own], key=len)
        if (
            own not in asked
            and len(short) == 1
            and long.isalpha()
            and len(long) > 3
            and long[0] == short
        ):
            problem = f'{name} holds both "{short}" and "{long[:40]}"; if they are the same'
            raise InputError(f"{place}: {problem}, write them alike, and if not, rename one")
    absent = [text for text in stated if _label(text) not in present]
    if not absent:
        return []
    listed = ", ".join(text[:20] for text in present[:6]) or "nothing"
    problem = (
        f'no record has {name} "{absent[0][:40]}", which the model asks for; it holds {listed}'
    )
    is_coded = all(len(own) == 1 for own in present) and len(present) > 1
    is_coded |= bool(present) and all(map(NUMBER.fullmatch, present))
    is_alike = any(
        own.startswith(text) or text.startswith(own) or sorted(own) == sorted(text)
        for text in map(_label, absent)
        for own in present
        if len(present) > 1 or max(len(own), len(text)) > 3  # and not stage I for stage II
    )
    if len(absent) == len(stated) and (is_coded or is_alike):
        raise InputError(f"{place}: {problem}")
    return [f"N{problem[1:]}."]


def _from_frame(data: Any, wanted: _Wanted) -> tuple[Table, Texts]:
    arrays, unread, states = {}, [], wanted.compartments
    for key in data.keys() if isinstance(data, Mapping) else data.columns:
        if (name := str(key).strip().upper()) in wanted.numbers | wanted.texts | {"ID"}:
            if name in arrays:
                raise InputError(f"the data have two columns named {name}")
            arrays[name] = np.asarray(data[key])
        else:
            unread.append(name)
    if "ID" not in arrays:
        raise InputError("the data have no ID column")
    ids = arrays["ID"]
    for name, values in arrays.items():
        if values.ndim != 1 or values.shape != ids.shape:
            raise InputError(f"the column {name} has shape {values.shape}, and ID has {ids.shape}")

    def place(row: int) -> str:
        return f"row {row + 1} of the data"

    def converted(name: str, values: np.ndarray) -> Floats:
        if values.dtype.kind in "biuf":
            return values.astype(float)
        texts = [str(value).strip().lower() for value in values.tolist()]
        numbers = np.full(len(texts), np.nan)
        for row, text in enumerate(texts):
            try:
                known = states.get(text, text) if name == "CMT" else text
                numbers[row] = np.nan if text in MISSING else float(known)
            except ValueError:
                raise InputError(
                    f"{place(row)}: {name} is {text[:40]!r}, which is no number"
                ) from None
        return numbers

    ids = ids if ids.dtype.kind in "iuf" else ids.astype(str)
    absent = (
        np.isnan(ids) if ids.dtype.kind in "iuf" else np.isin(np.char.lower(ids), list(MISSING))
    )
    if absent.any():
        raise InputError(f"{place(int(absent.argmax()))}: ID is missing")
    numbers = {k: converted(k, v) for k, v in arrays.items() if k in wanted.numbers}
    texts = {k: np.array(list(map(str, arrays[k]))) for k in wanted.texts & arrays.keys()}
    return Table(ids, numbers, place, unread=unread), texts


def _from_file(path: Path, wanted: _Wanted) -> tuple[Table, Texts]:
    sheet = Sheet(path, LARGEST_FILE, lambda header: {"id", "dv"} <= set(header), "ID and DV")
    positions = {
        k: sheet.position(k.lower())
        for k in sorted(wanted.numbers | wanted.texts | {"ID"})
        if k.lower() in sheet.header
    }
    rows = sheet.rows()
    if sheet.header[0] == "c":  # NONMEM users' way to leave a record out
        rows = (row for row in rows if not _LEFT_OUT.match(row[1][0]))
    parts: dict[str, list[Any]] = {
        name: [np.empty(0)] for name in (*positions.keys() & wanted.numbers, "")
    }
    ids: list[str] = []
    words: dict[str, list[str]] = {name: [] for name in positions.keys() & wanted.texts}
    while batch := list(islice(rows, _BATCH)):
        lines = [line for line, _ in batch]
        parts[""].append(np.array(lines))
        for name, position in positions.items():
            texts = [cells[position] for _, cells in batch]
            if name == "ID":
                ids += _ids(sheet, lines, texts)
            if name in words:
                words[name] += map(str.strip, texts)
            if name in wanted.numbers:
                states = wanted.compartments if name == "CMT" else {}
                parts[name].append(column_numbers(sheet, name, lines, texts, states))
    columns = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    line_numbers = columns.pop("").astype(int)
    table = Table(np.array(ids, dtype=object), columns, lambda k: f"{path}, line {line_numbers[k]}")
    unread = [title.upper() for title in sheet.titles if title.upper() not in positions]
    return replace(table, unread=unread), {
        name: np.array(own, dtype=object) for name, own in words.items()
    }


def subject_label(text: str) -> str:
    """110, 110.0 and 1.1000E+02 are one subject."""
    if re.fullmatch(r"[0-9]{1,15}(,0|\.[0-9]*([eE]\+?[01]?[0-9])?)", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text


def _first_lines(lines: Sequence[int], texts: Sequence[str]) -> dict[str, int]:
    return dict(zip(reversed(texts), reversed(lines), strict=True))


def _ids(sheet: Sheet, lines: Sequence[int], texts: Sequence[str]) -> list[str]:
    first_lines = _first_lines(lines, texts)
    labels = {text: subject_label(text.strip()) for text in first_lines}
    for text in (
        text
        for text, label in labels.items()
        if label.lower() in MISSING or CELL_ERROR.fullmatch(label)
    ):
        raise sheet.error(first_lines[text], "ID is missing")
    return [labels[text] for text in texts]


def column_numbers(
    sheet: Sheet,
    name: str,
    lines: Sequence[int],
    texts: Sequence[str],
    words: Mapping[str, str] = {},
) -> Floats:
    plain = None
    if not words and _PLAIN.fullmatch("".join(texts)):  # the usual column, at once
        with suppress(ValueError):
            plain = np.array(["nan" if text in ("", ".") else text for text in texts], dtype=float)
    if plain is not None and not np.isinf(plain).any():
        # One number stands for them all, since the file must keep to one decimal mark.
        for k in islice((k for k, text in enumerate(texts) if "." in text and text != "."), 1):
            sheet.number(lines[k], texts[k])
        return plain
    known = {}
    first_lines = _first_lines(lines, texts)
    for text, line in reversed(first_lines.items()):
        word = text.strip().lower()
        try:
            plain_text = "nan" if word in MISSING else sheet.number(line, words.get(word, text))
        except InputError as error:
            raise InputError(f"{error} (in {name})") from None
        known[text] = float(plain_text)
        if math.isinf(known[text]):
            raise sheet.error(line, f"{name} is {text[:40]}, which is beyond 64-bit floats")
    commas = [text for text in known if "," in text]
    if commas and all(_THOUSANDS.fullmatch(text.strip()) for text in commas):
        problem = f"in {name}, {commas[0]} may have a decimal comma or a thousands separator"
        raise sheet.error(
            first_lines[commas[0]], f"{problem}; write it with a point, or without a mark"
        )
    return np.array([known[text] for text in texts])
