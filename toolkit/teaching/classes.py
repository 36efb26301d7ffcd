"""Marking a class's answers, from a table with a row for each student."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from etaproof.derivations.errors import InputError
from etaproof.documents.blocks import Table
from etaproof.documents.document import Document
from etaproof.readers.tables.datasets import subject_label
from etaproof.readers.tables.sheet import NO_LABELS, Sheet as Cells
from etaproof.teaching.answers import Mark, mark
from etaproof.teaching.exercises import Sheet, sheet
from etaproof.teaching.questions.kinds import KINDS

LARGEST_FILE, MOST_SHEETS = 5_000_000, 1000
_FEWEST_KINDS = 7
"""Stored tables end there. A shorter one is more likely of kinds that should have been named."""


@dataclass(frozen=True)
class Student:
    name: str
    seed: int
    marks: Mapping[str, Mark]

    @property
    def right(self) -> int:
        return sum(own.is_right for own in self.marks.values())


def answers_template(made: Sheet) -> str:
    labels = [label for label, *_ in made.parts()]
    return f"student,sheet,{','.join(labels)}\n,{made.seed}{',' * len(labels)}\n"


def mark_class(path: Path, seed: int, kinds: Sequence[str]) -> list[Student]:
    """The columns are student, each part's label, and `sheet` if the students' seeds differ."""
    table = Cells(path, LARGEST_FILE, {"student", "1a"}.issubset, "student and 1a")
    made = cache(sheet)
    given = [title for title in table.header if re.fullmatch("[0-9]+[a-z]", title)]
    kinds = kinds or list(KINDS)[: max(_FEWEST_KINDS, len({title[:-1] for title in given}))]
    labels = [label for label, *_ in made(seed, tuple(kinds)).parts()]
    for label in sorted(set(given) ^ set(labels)):
        raise table.error(
            table.header_line,
            f"the sheet has the parts {', '.join(labels)}, which {label} is not in both; name the "
            "same exercises as for the sheet",
        )
    students = []
    for line, cells in table.rows():
        name = cells[table.position("student")].strip()
        if name.lower() in NO_LABELS:
            raise table.error(line, "the student's name is missing, or this is a row of totals")
        given_sheet = cells[table.position("sheet")] if "sheet" in table.header else str(seed)
        own = subject_label(given_sheet.strip())
        if not re.fullmatch("[0-9]{1,9}", own):
            raise table.error(line, f"sheet must be the number in the sheet's title, not {own!r}")
        if made.cache_info().currsize > MOST_SHEETS:
            raise table.error(line, f"there may be {MOST_SHEETS:,} different sheets at most")
        marks = {}
        for label, _, part in made(int(own), tuple(kinds)).parts():
            try:
                marks[label] = mark(part, cells[table.position(label)])
            except InputError as error:
                is_blank = not cells[table.position(label)].strip()
                marks[label] = (
                    Mark(False, "blank") if is_blank else Mark(False, "not-read", str(error))
                )
        students.append(Student(name, int(own), marks))
    if not students:
        raise InputError(f"{path} has a header and no rows")
    return students


def marks_rows(students: Sequence[Student]) -> list[list[object]]:
    rows: list[list[object]] = [["student", "right", *students[0].marks]]
    for own in students:
        words = ("right" if m.is_right else m.cause or "wrong" for m in own.marks.values())
        rows.append([own.name, own.right, *words])
    return rows


def marks_document(students: Sequence[Student]) -> Document:
    rows = [["student", "right", "wrong"]]
    for own in students:
        wrong = (
            k + f" ({m.cause})" * bool(m.cause) for k, m in own.marks.items() if not m.is_right
        )
        rows.append([own.name, f"{own.right} of {len(own.marks)}", ", ".join(wrong)])
    return Document("Marks", [Table(rows)])
