"""The displayed mathematics in a text, and its rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_ENVIRONMENTS = "align|alignat|flalign|equation|eqnarray|gather|multline|displaymath|aligned|split"
_OPENING = re.compile(rf"\\begin\{{((?:{_ENVIRONMENTS})\*?)\}}|\$\$|\\\[|\\.")
_LAYOUT = re.compile(
    rf"\\(?:begin|end)\{{(?:{_ENVIRONMENTS}|alignedat|gathered)\*?\}}(?:\{{[0-9]\}})?"
)
_ROW_END = re.compile(r"\\\\\*?(?:\[[-0-9. ]+[a-z]{2}\])?")


@dataclass(frozen=True)
class Passage:
    line: int
    """On which it begins."""
    text: str
    is_display: bool


def passages(text: str) -> Iterator[Passage]:
    """The displays, and what lies between them. One that is never closed is no display."""
    place, line, searched, unclosed = 0, 1, 0, set[str]()
    while opening := _OPENING.search(text, searched):
        searched = opening.end()
        closing = rf"\end{{{opening[1]}}}" if opening[1] else _CLOSING.get(opening[0], "")
        if not closing or closing in unclosed:
            continue
        if (end := text.find(closing, searched)) < 0:
            unclosed.add(closing)
            continue
        before, inside = text[place : opening.start()], text[searched:end]
        yield Passage(line, before, False)
        line += before.count("\n")
        yield Passage(line, re.sub(r"^\{[0-9]\}", "", _LAYOUT.sub("", inside)), True)
        line += inside.count("\n")
        place = searched = end + len(closing)
    yield Passage(line, text[place:], False)


_CLOSING = {"$$": "$$", r"\[": r"\]"}


def rows(passage: Passage) -> Iterator[tuple[int, str]]:
    """With the line of each. In a display only \\\\ ends a row."""
    parts = [passage.text] if passage.is_display else passage.text.split("\n")
    for k, part in enumerate(parts):
        line = passage.line + k
        for row in _ROW_END.split(part):
            lead = re.match(r"(?:\s|\\label\{[^{}]*\})*", row)
            is_blank = not row.strip() and (passage.is_display or part.strip())
            if lead and not is_blank:
                yield line + lead[0].count("\n"), row.replace("\n", " ")
            line += row.count("\n")
