"""A derivation's lines, without comments and labels, and joined where one runs on."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from etaproof.derivations.errors import InputError
from etaproof.teaching.notation.displays import Passage, passages, rows
from etaproof.teaching.notation.latex import REMARK, Macro, expanded, macros_in, plain_notation
from etaproof.teaching.notation.readings import Unreadable
from etaproof.teaching.notation.syntax import LONGEST_LINE
from etaproof.teaching.notation.words import is_remark

MARKS = "=<>≤≥∝≈≡"
_RELATION = re.compile(f"[{MARKS}~]")
_COMMENT = re.compile(r"#.*|//.*|(?<![\\0-9])(?<![0-9] )%.*|(?<=\s)(?:%|<-+|←|--) +[A-Za-z]{2}.*")
_LABEL = re.compile(
    r"^(?:\(?[0-9]+[.):]|\(?(?:[a-z]|[ivx]+)\)|step [0-9]+[:.)]|\[[0-9]+\]|•)\s+(?![*/+^])"
    r"|(?:\t| {2})\s*[(\[][0-9]+[a-z]?[)\]]$",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"(\s+)[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]][.,]?$")
_END = re.compile(r"(?:[\s.,:∎□✓]|\bQED\b)+$")
_LEADS = (
    "so|hence|thus|therefore|then|finally|now|next|also|and|but|since|because|gives?|giving|yields"
    r"|get|have|obtain|find|that|i\.e\.|follows"
)
_LEAD = re.compile(rf"(?i)(?:[a-z]{{2,}},? +)*(?:{_LEADS})(?:[,:] *| +|$)")
_ARROW = re.compile(
    r"(<=+>|[⇔⟺])|=+>|-+>|[⇒⟹→∴]|(?<=\S),? +(?:which )?(?:so|hence|thus|therefore|gives|giving"
    r"|yields|we get)\b:?"
)
_KEYWORD = re.compile(r"(?i)(?:let|define|given|assume|suppose|where|with):? +")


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
    text = re.sub(r"(?m)^[ \t]*% *etaproof:", "", "\n".join(text.splitlines()))
    macros, text = macros_in(re.sub(r"(?m)^[ \t]*[%#].*", "#", text))
    return lines_of(passages(text), macros)


def lines_of(parts: Iterable[Passage], macros: Mapping[str, Macro]) -> list[Typed]:
    lines = list[Typed]()
    for passage in parts:
        for line in _display(passage, macros) if passage.is_display else _plain(passage, macros):
            if lines and _runs_on(lines[-1].plain, line.plain):
                last = lines.pop()
                text, plain = f"{last.text} {line.text}", f"{last.plain} {line.plain}"
                line = replace(last, text=text, plain=plain)
            lines.append(line)
    return [part for line in lines for part in _statements(line)]


def _plain(passage: Passage, macros: Mapping[str, Macro]) -> Iterator[Typed]:
    found = list(rows(passage))
    for k, (number, row) in enumerate(found):
        is_after_gap = bool(k) and not found[k - 1][1].strip()
        # Only the layout tells a new chain's first formula from a step without its = sign.
        goes_on = any(_RELATION.match(own.lstrip(" \t&")) for _, own in found[k + 1 : k + 2])
        for part in _split(_COMMENT.sub("", row).replace("\\;", " "), ";"):
            if plain := _tidied(_converted(number, part, macros, is_latex=False)):
                is_fresh = is_after_gap and goes_on and not _RELATION.search(plain)
                yield Typed(number, part.strip(), plain, is_fresh, is_after_gap)


def _display(passage: Passage, macros: Mapping[str, Macro]) -> Iterator[Typed]:
    text = re.sub(r"(?m)(?<!\\)%.*|^#$", "", passage.text)
    found = [
        (
            number,
            row.strip(),
            [_converted(number, own, macros, is_latex=True) for own in _cells(row)],
        )
        for number, row in rows(replace(passage, text=text))
    ]
    goes_on = [bool(_RELATION.match(_tidied(cells[0]))) for *_, cells in found]
    for k, (number, row, (first, *others)) in enumerate(found):
        if plain := _tidied(first):
            is_alone = not _RELATION.search(plain) and not is_remark(plain)
            is_rest = re.match("[-−+×·]", plain) and (is_alone or row.startswith("&"))
            if k and is_rest:
                plain = f"{JOINED}{plain}"
            elif k and is_alone and not any(goes_on[k + 1 : k + 2]):
                raise Unreadable(number, "a row must have a relation, or begin with a sign")
            yield Typed(number, row, plain, is_fresh=is_alone, is_after_gap=not k)
        for other in others:
            if _RELATION.search(other) and not other.startswith((REMARK, "(")):
                if any(goes_on):
                    raise Unreadable(number, "chains that stand side by side are not read")
                yield Typed(number, row, _tidied(other))
            elif other and not re.match(rf"{REMARK}|[(\[|]|[A-Za-z]{{3}}", other):
                raise Unreadable(number, r"a remark in a column of its own goes in \text{…}")


JOINED = "\u2063"
"""Before a row that goes on with the formula of the one above."""


def _cells(row: str) -> list[str]:
    """A pair of columns holds one equation."""
    cells = re.split(r"(?<!\\)&", re.sub(r"&\s*(=|<|>|\\[a-z]+)\s*&", r"&\1 ", row))
    return [" ".join(cells[k : k + 2]) for k in range(0, len(cells), 2)]


def _converted(number: int, text: str, macros: Mapping[str, Macro], *, is_latex: bool) -> str:
    try:
        if len(text) > 4 * LONGEST_LINE:
            raise InputError(f"a line may have {LONGEST_LINE} characters at most")
        return plain_notation(expanded(text, macros), is_latex=is_latex)
    except InputError as error:
        raise Unreadable(number, str(error)) from None


def _tidied(text: str) -> str:
    """Without its label, and the words before or after its formula."""
    text = _LABEL.sub("", re.sub(r"\{#[\w:-]+\}", "", text).strip())
    text = re.sub(rf"^{REMARK}|[(\[]\s*{REMARK}.*[)\]][\s.,]*$|{REMARK}[\s.,]*$", "", text).strip()
    aside = _ASIDE.search(text)
    if aside and (len(aside[1]) > 1 or " " in aside[2]):
        is_words = re.match(r"[A-Za-z]{2,}[ ,]+[A-Za-z]{3}|[A-Za-z]{4,}$", aside[2])
        if is_remark(aside[2]) or (is_words and is_remark(f"{aside[2]}:")):
            text = text[: aside.start()]
    return text if is_remark(text) and not _RELATION.search(text) else _END.sub("", text)


def _runs_on(before: str, line: str) -> bool:
    if is_remark(before) and not _RELATION.search(before):
        return False
    is_rest = _RELATION.search(before) and not _RELATION.search(line) and re.match(r"[-−–]\s", line)
    is_open = before[-1] in f"+-−–*·×{MARKS}" or before.count("(") > before.count(")")
    return bool(is_open or line[0] in f"+×·{JOINED}" or is_rest)


def _split(text: str, pattern: str) -> list[str]:
    """Outside brackets."""
    parts, start, depth = list[str](), 0, 0
    for found in re.finditer(rf"[(\[{{]|[)\]}}]|(?P<cut>{pattern})", text):
        if found["cut"] is None:
            depth += 1 if found[0] in "([{" else -1
        elif depth <= 0:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:]]


def _statements(line: Typed) -> Iterator[Typed]:
    """One line may have several, with arrows, commas or words between them."""
    text = line.plain.replace(JOINED, "")
    if is_remark(text) and not _RELATION.search(text):
        yield replace(line, plain="")
        return
    before, colon, after = re.sub(":(?==)", "\0", text).partition(":")
    if colon and is_remark(f"{before}:") and _RELATION.search(after):
        is_set = re.match("(?i)set|solve", before) and _RELATION.search(before)
        yield replace(line, text=before, plain=before if is_set else "")
        text = after.replace("\0", ":")
    text, *definitions = _split(text, r"(?<=\S)[, ]+where +")
    for own in definitions:
        yield from (replace(line, plain=plain) for plain in _listed(f"where {own}"))
    pieces = _ARROW.split(text)
    for arrow, piece in zip([None, *pieces[1::2]], pieces[::2], strict=True):
        piece = _END.sub("", piece.strip())
        if (lead := _LEAD.match(piece)) and not re.match("(?i)assum|suppos|given|if ", piece):
            if re.search(r"\bzero\b", lead[0]):
                yield replace(line, text=lead[0], plain="")
            piece = piece[lead.end() :]
        for plain in _listed(piece) if piece else ():
            yield replace(line, plain=plain, is_equivalent=bool(arrow))
            line = replace(line, is_fresh=False, is_after_gap=False)


def _listed(text: str) -> list[str]:
    """Equations with commas between them, each with the word that leads the first."""
    parts = [own.strip() for own in _split(text, r",(?: *and\b)?|\band\b") if own.strip()]
    if len(parts) < 2 or not all(re.search("(?<![<>])=|[~≈]", own) for own in parts):
        return [text]
    keyword = _KEYWORD.match(text)
    lead = keyword[0] if keyword else ""
    return [own if _KEYWORD.match(own) else lead + own for own in parts]
