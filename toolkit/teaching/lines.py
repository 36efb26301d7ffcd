"""A submission's lines, without comments and labels, and joined where one runs on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from etaproof.readers.code.symbol_names import without_latex

MARKS = "=<>≤≥∝"
_LABEL = re.compile(
    r"^(?:\(?[0-9]+[.)]|\(?[a-z]\)|step [0-9]+:)\s+(?![*/+^])|(?:\t| {2})\s*\([0-9]+\)$|[.,]$",
    re.IGNORECASE,
)
_DENSITY = re.compile(r"^(?:[-−]\s*2?\s*)?(?:log|ln)?\s*[pfL]\([^()=]*\|[^()=]*\)\s*[=∝]")


@dataclass(frozen=True)
class Typed:
    number: int
    text: str
    plain: str
    is_fresh: bool = False
    """It begins a new chain, and does not go on from the line before."""


def typed_lines(text: str) -> list[Typed]:
    """Lines are parted by line ends or semicolons. # begins a comment."""
    rows = text.replace("\\;", " ").splitlines()
    lines: list[Typed] = []
    for line in _parts(rows):
        if lines and _runs_on(lines[-1].plain, line.plain):
            last = lines.pop()
            line = replace(
                last, text=f"{last.text} {line.text}", plain=f"{last.plain} {line.plain}"
            )
        lines.append(line)
    return lines


def _parts(rows: list[str]) -> Iterator[Typed]:
    for k, row in enumerate(rows):
        # Only the layout tells a new chain's first formula from a step without its = sign.
        opens = (
            k and not rows[k - 1].strip() and "".join(rows[k + 1 : k + 2]).lstrip()[:1] in [*MARKS]
        )
        for part in filter(None, map(str.strip, row.partition("#")[0].split(";"))):
            plain, named = _DENSITY.subn("", without_latex(_LABEL.sub("", part)))
            if plain:
                is_fresh = bool(named or (opens and not set(plain) & set(MARKS)))
                yield Typed(k + 1, part, plain.strip(), is_fresh)


def _runs_on(before: str, line: str) -> bool:
    is_rest = set(before) & set(MARKS) and not set(line) & set(MARKS) and re.match(r"[-−–]\s", line)
    return bool(before[-1] in f"+-−–*·{MARKS}" or line[0] == "+" or is_rest)
