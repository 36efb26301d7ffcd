"""A table of results, read whole, whose numbers keep their rounding."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.readers.files import LARGEST_RESULTS
from etaproof.readers.tables.datasets import MISSING, subject_label
from etaproof.readers.tables.sheet import Sheet
from etaproof.runs.rounded_numbers import Printed, printed


class Columns:
    """Titles are matched in any letter case."""

    def __init__(
        self, path: Path, header: set[str] | Callable[[list[str]], bool], needed: str = ""
    ) -> None:
        """`header` has titles that must be there, in lower case, or tests a line for the header."""
        if isinstance(header, set):
            needed, header = ", ".join(sorted(header)), header.issubset
        self.path, self.sheet = path, Sheet(path, LARGEST_RESULTS, header, needed)
        self.titles, self.rows = self.sheet.titles, list(self.sheet.rows())
        if not self.rows:
            raise InputError(f"{path} has a header and no rows")

    def has(self, title: str) -> bool:
        return title.lower() in self.sheet.header

    def texts(self, title: str) -> list[str]:
        if not self.has(title):
            raise InputError(f"{self.path} has no column {title}")
        position = self.sheet.position(title.lower())
        return [cells[position].strip() for _, cells in self.rows]

    def labels(self, title: str) -> list[str]:
        return list(map(subject_label, self.texts(title)))

    def numbers(self, titles: Sequence[str]) -> Printed:
        """(rows, titles), with NaN for NA. An empty cell is refused: it shows a row cut short."""
        texts = []
        for title in titles:
            for (line, _), text in zip(self.rows, self.texts(title), strict=True):
                if not text:
                    raise self.sheet.error(line, f"{title} is empty; the file may be cut short")
                texts.append(
                    "nan" if text.lower().lstrip("-") in MISSING else self.sheet.number(line, text)
                )
        found = printed(texts)
        return Printed(
            *(part.reshape(len(titles), len(self.rows)).T for part in (found.value, found.error))
        )

    def variances(self, titles: Sequence[str]) -> Printed:
        """Covariance matrices from columns of SDs, with NaN off the diagonal."""
        sd, is_diagonal = self.numbers(titles), np.eye(len(titles), dtype=bool)
        error = (2 * np.abs(sd.value) + sd.error) * sd.error
        return Printed(
            np.where(is_diagonal, (sd.value * np.abs(sd.value))[:, None], np.nan),
            error[:, None] * is_diagonal,
        )

    def covariate(self, title: str) -> np.ndarray:
        """Numbers if they all are, and else labels."""
        texts = self.texts(title)
        try:
            return np.array(
                ["nan" if t.lower() in MISSING else t.replace(",", ".") for t in texts], dtype=float
            )
        except ValueError:
            return np.array(texts)
