"""NONMEM-style data, from a CSV file or from a data frame."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.records import Table
from etaproof.readers.tables import Sheet

LARGEST_FILE = 500_000_000
MISSING = frozenset(["", ".", "na", "nan", "n/a", "none", "<na>"])
_BATCH = 50_000  # rows held as text at a time
_PLAIN = re.compile(r"[-+0-9.eE]*")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


def read_table(data: Any, names: Iterable[str], states: Sequence[str]) -> Table:
    """The ID column and those of `names` that are there. CMT may give `states` by name."""
    wanted = {name.upper() for name in names}
    numbers = {state.lower(): str(i) for i, state in enumerate(states, 1)}
    if isinstance(data, (str, Path)):
        return _from_file(Path(data), wanted, numbers)
    if not (isinstance(data, Mapping) or hasattr(data, "columns")):
        raise InputError(f"data must be a file, a data frame or a dict, not {type(data).__name__}")
    return _from_frame(data, wanted, numbers)


def _from_frame(data: Any, wanted: set[str], states: Mapping[str, str]) -> Table:
    arrays = {}
    for key in data.keys() if isinstance(data, Mapping) else data.columns:
        if (name := str(key).strip().upper()) in wanted | {"ID"}:
            if name in arrays:
                raise InputError(f"the data have two columns named {name}")
            arrays[name] = np.asarray(data[key])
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
                numbers[row] = (
                    np.nan
                    if text in MISSING
                    else float(states.get(text, text) if name == "CMT" else text)
                )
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
    return Table(ids, {k: converted(k, v) for k, v in arrays.items() if k in wanted}, place)


def _from_file(path: Path, wanted: set[str], states: Mapping[str, str]) -> Table:
    sheet = Sheet(path, LARGEST_FILE, lambda header: {"id", "dv"} <= set(header), "ID and DV")
    positions = {
        k: sheet.position(k.lower()) for k in sorted(wanted | {"ID"}) if k.lower() in sheet.header
    }
    rows = sheet.rows()
    if sheet.header[0] == "c":  # NONMEM users' way to leave a record out
        rows = (row for row in rows if row[1][0].strip().upper() != "C")
    parts: dict[str, list[Any]] = {name: [np.empty(0)] for name in (*positions.keys() & wanted, "")}
    ids: list[str] = []
    while batch := list(islice(rows, _BATCH)):
        lines = [line for line, _ in batch]
        parts[""].append(np.array(lines))
        for name, position in positions.items():
            texts = [cells[position] for _, cells in batch]
            if name == "ID":
                ids += _ids(sheet, lines, texts)
            if name in wanted:
                parts[name].append(
                    column_numbers(sheet, name, lines, texts, states if name == "CMT" else {})
                )
    columns = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    line_numbers = columns.pop("").astype(int)
    return Table(
        np.array(ids, dtype=object), columns, lambda row: f"{path}, line {line_numbers[row]}"
    )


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
    labels = {text: subject_label(sheet.label(line, text)) for text, line in first_lines.items()}
    for text in (text for text, label in labels.items() if label.lower() in MISSING):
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
        known[text] = (
            np.nan if word in MISSING else float(sheet.number(line, words.get(word, text)))
        )
        if math.isinf(known[text]):
            raise sheet.error(line, f"{name} is {text[:40]}, which is beyond 64-bit floats")
    commas = [text for text in known if "," in text]
    if commas and all(_THOUSANDS.fullmatch(text.strip()) for text in commas):
        problem = f"in {name}, {commas[0]} may have a decimal comma or a thousands separator"
        raise sheet.error(
            first_lines[commas[0]], f"{problem}; write it with a point, or without a mark"
        )
    return np.array([known[text] for text in texts])
