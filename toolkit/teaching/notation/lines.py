"""A derivation's lines, without comments, and joined where one runs on."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from etaproof.derivations.errors import InputError
from etaproof.teaching.notation.displays import Passage, passages, rows
from etaproof.teaching.notation.latex import REMARK, plain_notation
from etaproof.teaching.notation.macros import Macro, expanded, macros_in
from etaproof.teaching.notation.readings import Unreadable
from etaproof.teaching.notation.sentences import (
    MARKS,
    RELATION,
    is_only_words,
    sentences,
    split,
    tidied,
    without_units,
)
from etaproof.teaching.notation.syntax import LONGEST_LINE

MOST_LINES = 200
_TOO_LONG = f"a line may have {LONGEST_LINE} characters at most"
_COMMENT = re.compile(r"#.*|//.*|(?<![\\0-9])(?<![0-9] )%.*|(?<=\s)(?:%|<-+|←) +[A-Za-z]{2}.*")
_JOINED = "\u2063"
"""Before a row that goes on with the formula of the one above."""


@dataclass(frozen=True)
class Typed:
    number: int
    text: str
    plain: str
    """Empty for a remark."""
    is_fresh: bool = False
    """It begins a new chain, and does not go on from the line before."""
    is_after_gap: bool = False
    is_equivalent: bool = False
    """It is said to imply the equation before it, too."""


def typed_lines(text: str) -> list[Typed]:
    text = "\n".join(row.strip() for row in text.removeprefix("\ufeff").splitlines())
    macros, text = macros_in(re.sub(r"(?m)^% *etaproof:|^([%#]).*", r"\1", text))
    return lines_of(passages(text), macros)


def lines_of(parts: Iterable[Passage], macros: Mapping[str, Macro]) -> list[Typed]:
    joined = list[Typed]()
    for passage in parts:
        for line in _display(passage, macros) if passage.is_display else _plain(passage, macros):
            if joined and _runs_on(joined[-1].plain, line.plain):
                last = joined.pop()
                text, plain = f"{last.text} {line.text}", f"{last.plain} {line.plain}"
                line = replace(last, text=text, plain=plain)
            if len(line.plain) > 2 * LONGEST_LINE:
                raise Unreadable(line.number, _TOO_LONG)
            joined.append(line)
            _require_few(joined)
    lines = _require_few([part for line in joined for part in _statements(line)])
    bare, units = list[Typed](), set[str]()
    for line, (plain, own) in zip(lines, without_units([k.plain for k in lines]), strict=True):
        units = {*own, *(units if RELATION.match(plain) else ())}
        if len(units) > 1:
            raise Unreadable(line.number, "units are not converted; write the factor out")
        bare.append(replace(line, plain=plain))
    return bare


def _require_few(lines: list[Typed]) -> list[Typed]:
    if len(lines) > MOST_LINES:
        raise Unreadable(lines[MOST_LINES].number, f"the limit is {MOST_LINES} lines")
    return lines


def _statements(line: Typed) -> Iterator[Typed]:
    text = line.plain.replace(_JOINED, "")
    if text.startswith(REMARK):  # words stand for the left side
        text = text.lstrip(f"{REMARK} ")
        is_label = text[:1] in [*"=∝≈"]
        line, text = replace(line, is_fresh=is_label), text[is_label:]
    for own in sentences(text.strip()):
        shown = own.words or line.text
        yield replace(line, text=shown, plain=own.plain, is_equivalent=own.is_equivalent)
        line = replace(line, is_fresh=False, is_after_gap=False) if own.plain else line


def _plain(passage: Passage, macros: Mapping[str, Macro]) -> Iterator[Typed]:
    found = list(rows(passage))
    for k, (number, row) in enumerate(found):
        is_after_gap = bool(k) and not found[k - 1][1].strip()
        # Only the layout tells a new chain's first formula from a step without its = sign.
        goes_on = any(RELATION.match(own.lstrip(" \t&")) for _, own in found[k + 1 : k + 2])
        for part in filter(None, split(_COMMENT.sub("", row).replace("\\;", " "), ";")):
            if plain := tidied(_converted(number, part, macros, is_latex=False)):
                is_fresh = is_after_gap and goes_on and not RELATION.search(plain)
                yield Typed(number, part.strip(), plain, is_fresh, is_after_gap)


def _display(passage: Passage, macros: Mapping[str, Macro]) -> Iterator[Typed]:
    text = re.sub(r"(?m)(?<!\\)%.*|^#$", "", passage.text)
    typed = list(rows(replace(passage, text=text)))
    if len(typed) > MOST_LINES:
        raise Unreadable(passage.line, f"the limit is {MOST_LINES} lines")
    cells = [[_converted(k, own, macros, is_latex=True) for own in _cells(row)] for k, row in typed]
    goes_on = [bool(RELATION.match(tidied(first))) for first, *_ in cells]
    for k, ((number, row), (first, *others)) in enumerate(zip(typed, cells, strict=True)):
        if plain := tidied(first):
            is_alone = not RELATION.search(plain) and not is_only_words(plain)
            if k and re.match("[-−+×·]", plain) and (is_alone or row.lstrip().startswith("&")):
                plain = f"{_JOINED}{plain}"
            elif k and is_alone and not any(goes_on[k + 1 : k + 2]):
                raise Unreadable(number, "a row must have a relation, or begin with a sign")
            yield Typed(number, row.strip(), plain, is_fresh=is_alone, is_after_gap=not k)
        for other in (own for own in others if own and not own.lstrip("( ").startswith(REMARK)):
            if not RELATION.search(other):
                raise Unreadable(number, r"a remark in a column of its own goes in \text{…}")
            if any(goes_on):
                raise Unreadable(number, "chains that stand side by side are not read")
            yield Typed(number, row.strip(), tidied(other))


def _cells(row: str) -> list[str]:
    """A pair of columns holds one equation."""
    cells = re.split(r"(?<!\\)&", re.sub(r"&\s*+(=|<|>|\\[a-z]+)\s*+&", r"&\1 ", row))
    return [" ".join(cells[k : k + 2]) for k in range(0, len(cells), 2)]


def _converted(number: int, text: str, macros: Mapping[str, Macro], *, is_latex: bool) -> str:
    try:
        if len(text := re.sub(r"\s{3,}", "   ", text)) > 4 * LONGEST_LINE:
            raise InputError(_TOO_LONG)
        return plain_notation(expanded(text, macros), is_latex=is_latex)
    except InputError as error:
        raise Unreadable(number, str(error)) from None


def _runs_on(before: str, line: str) -> bool:
    if is_only_words(before):
        return False
    is_rest = RELATION.search(before) and not RELATION.search(line) and re.match(r"[-−–]\s", line)
    is_open = before[-1] in f"+-−–*·×{MARKS}" or before.count("(") > before.count(")")
    return bool(is_open or line[0] in f"+×·{_JOINED}" or is_rest)
