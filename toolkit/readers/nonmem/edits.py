"""Whether a control stream is still the one that its listing shows was run."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from etaproof.readers.files import Unsupported
from etaproof.readers.nonmem.control import CODE, Problem, setting
from etaproof.readers.nonmem.dataset import RESERVED, Item, items_of
from etaproof.readers.nonmem.methods import method_of
from etaproof.readers.nonmem.parameters import fixings, stated

_MODEL = (
    *(*CODE, "SUBROUTINES", "MODEL", "ABBREVIATED", "INFN", "BIND", "LEVEL"),
    *("THETAI", "THETAR", "PRIOR", "SIMULATION"),
)
_COMPARISONS = {"<": ".LT.", "<=": ".LE.", ">": ".GT.", ">=": ".GE.", "==": ".EQ.", "/=": ".NE."}
RETYPED = 1e-5
"""PsN writes the values again, to six digits."""


@dataclass(frozen=True)
class Edit:
    detail: str
    matters: bool
    """It states another model, other data or another method, and not only other initial values."""


def first_edit(now: Sequence[Problem], run: Sequence[Problem]) -> Edit | None:
    """Layout, comments and a dataset's folder do not count, since PsN and its like change them."""
    control, listing = now[0].path.name, run[0].path.name
    if len(now) != len(run):
        return Edit(f"{control} has {len(now)} problems, and {listing} shows {len(run)}", True)
    harmless = None
    for own, copy in zip(now, run, strict=True):
        for name in _MODEL:
            if line := _first_difference(own, copy, name):
                return Edit(f"${name} in {control}{line} is not what {listing} shows was run", True)
        with suppress(Unsupported):  # where it matters, the model's translation says so
            if _inputs(own, own.code) != _inputs(copy, own.code):
                return Edit(f"$INPUT in {control} is not what {listing} shows was run", True)
            if _selection(own) != _selection(copy):
                return Edit(f"$DATA in {control} does not select what {listing} shows", True)
            if _methods(own) != _methods(copy):
                return Edit(f"$ESTIMATION in {control} is not what {listing} shows was run", True)
        with suppress(Unsupported, ValueError):
            pairs = zip(vars(stated(own)).values(), vars(stated(copy)).values(), strict=True)
            for a, b in pairs:
                is_matrix = a.value.ndim == 2
                if a.value.shape != b.value.shape or (
                    is_matrix and ((a.value == 0) != (b.value == 0)).any()
                ):
                    return Edit(f"{control} has other parameters than {listing} shows", True)
                if not np.allclose(a.value, b.value, RETYPED, 0):
                    harmless = Edit(f"{control} has other initial values than {listing}", False)
            if any(fixings(own, k) != fixings(copy, k) for k in ("THETA", "OMEGA", "SIGMA")):
                return Edit(f"{control} fixes other parameters than {listing} shows", True)
    return harmless


def _plain(text: str) -> str:
    """With one spelling for each comparison, and for each routine in $SUBROUTINES."""
    text = re.sub(r"\b(ADVAN|TRANS)\s*=\s*(?:\1)?", r"\1", text)
    return re.sub(r"[<>=/]=|[<>]", lambda mark: _COMPARISONS[mark[0]], text)


def _first_difference(own: Problem, copy: Problem, name: str) -> str:
    def words(problem: Problem) -> list[tuple[int, str]]:
        lines = (line for record in problem.all(name) for line in record.lines)
        return [
            (k, word) for k, text in lines for word in re.findall(r"[^\s,&]", _plain(text.upper()))
        ]

    for here, there in zip_longest(words(own), words(copy), fillvalue=(0, "")):
        if here[1] != there[1]:
            return f", line {here[0]}," if here[0] else ", at its end,"
    return ""


def _inputs(problem: Problem, code: str) -> dict[int, Item]:
    """By position, the items that can have a part in a result."""
    text = code + "".join(record.text.upper() for record in problem.all("DATA"))
    return {
        k: item
        for k, item in enumerate(items_of(problem))
        if (item.name in RESERVED or item.name in text or item.synonym in text) and item.name
    }


def _selection(problem: Problem) -> set[str]:
    options = problem.options("DATA", ["IGNORE", "NULL", "RECORDS"])[1:]
    return {
        option.name[:3] + part
        for option in options
        if option.name[:3] in ("ACC", "NUL", "REC", "TRA") or isinstance(option.value, list)
        for part in "".join(map(str, option.value or "")).upper().split(",")
    }


def _methods(problem: Problem) -> Sequence[object]:
    found = []
    for options in problem.estimations():
        own, is_evaluation = method_of("", options), setting(options, "MAXEVALS") == "0"
        counting = setting(options, "ETASTYPE", 5) == "1"
        found.append(
            (own.kind, own.interaction, own.definition, own.y_flag, is_evaluation, counting)
        )
    return found
