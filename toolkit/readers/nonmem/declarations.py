"""What $ABBREVIATED DECLARE and $BIND say of variables and data items."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal

from etaproof.readers.nonmem.control import Problem
from etaproof.readers.nonmem.dataset import RESERVED, items_of

_OTHER_OPTIONS = re.compile(
    r"\b(COMRES|COMSAV|DERIV[12]|DES|REPL\w*|\w*FASTDER|\w*CHECKMU|PROT\w*|FUNC\w*|VECT\w*)\b"
)


@dataclass(frozen=True)
class Declared:
    integers: set[str] = field(default_factory=set)
    arrays: dict[str, float] = field(default_factory=dict)
    """Each one's greatest length. It is infinite where a name gives it."""
    names: set[str] = field(default_factory=set)
    """All of them. They start at 0, and keep their values from one call to the next."""


def declared_in(problem: Problem) -> Declared:
    found = Declared()
    for record in problem.all("ABBREVIATED"):
        for part in re.split(r"\bDECL\w*", record.text.upper())[1:]:
            pattern = r"((?:(?:INTEGER|DOWHILE)\s+)*)([A-Z]\w*)\s*(\([^)]*\))?"
            for kind, name, size in re.findall(pattern, _OTHER_OPTIONS.split(part)[0]):
                found.names.add(name)
                found.integers.update([name] * bool(kind))
                if lengths := re.findall(r"\w+", size):
                    found.arrays[name] = max(float(k) if k.isdigit() else math.inf for k in lengths)
    return found


def bound_items(problem: Problem) -> dict[str, Literal["dose", "last"]]:
    """The items that a call at a lagged or additional dose does not take from the next record."""
    items = [item for item in items_of(problem) if not item.is_dropped]
    bound: dict[str, Literal["dose", "last"]] = {k: "dose" for k in RESERVED if k != "TIME"}
    words = [
        (r, word) for r in problem.all("BIND") for word in re.findall(r"[^\s,]+", r.text.upper())
    ]
    words = [(record, word) for record, word in words if word not in ("DROP", "SKIP")]
    for position, (record, word) in enumerate(words):
        if position >= len(items) or word not in ("-", "DOSE", "NEXT", "LAST"):
            raise record.refusal("$BIND takes DOSE, NEXT, LAST or - for each item of $INPUT")
        name = items[position].name
        if name in RESERVED and word not in ("-", "NEXT" if name == "TIME" else "DOSE"):
            raise record.refusal(f"$BIND cannot give {name} the value {word}")
        if word in ("DOSE", "LAST"):
            bound[name] = "dose" if word == "DOSE" else "last"
    return bound
