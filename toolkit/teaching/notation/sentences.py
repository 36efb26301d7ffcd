"""The statements on a line, without the labels, words and units around them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from etaproof.teaching.notation.latex import REMARK
from etaproof.teaching.notation.macros import JOIN
from etaproof.teaching.notation.words import DROPS_CONSTANTS, KEYWORD, is_remark

MARKS = "=<>≤≥∝≈≡"
RELATION = re.compile(f"[{MARKS}~]")
_LABEL = re.compile(
    r"^(?:\(?[0-9]+[.):]|\(?(?:[a-h]|i+|i?vi*)\)|step [0-9]+[:.)]|\[[0-9]+\]|•)\s+(?![*/+^])"
    r"|(?:\t| {2})[(\[][0-9]+[a-z]?[)\]]$|\{#[\w:-]+\}",
    re.IGNORECASE,
)
_INSIDE = r"(?:[^()\[\]]|\([^()]*\))*+"
_ASIDE = re.compile(rf"(\s+)[(\[]({_INSIDE})[)\]][.,]?$")
_MARKED = re.compile(
    rf"[(\[]\s*{REMARK}{_INSIDE}[)\]][\s.,]*$|{REMARK}+[\s.,]*$"
    rf"|(?<=  ){REMARK}(?:{REMARK}(?! *[{MARKS}]).*|[^{MARKS}]*)$"
    r"|(?:,\s*|  )(?:∀|for )?\s*[ijk] *= *1 *, *(?:2 *, *)?(?:…|\.\.\.) *,? *[\w\u2062]+[.,]?$"
    r"|(?:,\s*|  )∀[\w, ]+$"
)
_END = re.compile(r"(?:[\s.,:∎□✓]|\bQED\b){1,20}$")
_LEADS = (
    "so|hence|thus|therefore|then|finally|now|next|also|and|but|since|because|gives?|giving|yields"
    r"|get|have|obtain|find|that|i\.e\.|follows|the (?:[a-z-]+ ){1,4}(?:is|becomes|equals)"
)
_LEAD = re.compile(rf"(?i)(?:[a-z]{{2,}},? +){{0,12}}(?:{_LEADS})(?:[,:] *| +|$)")
_ARROW = re.compile(
    rf"(<=+>|[⇔⟺])|=+>|-+>|[⇒⟹→∴]|(?<=  ){REMARK}+|(?<=\S),? +(?:which )?(?:so|hence|thus|therefore"
    r"|gives|giving|yields|we get)\b:?"
)
_UNIT = r"(?:h|hrs?|hours?|min|days?|[mdμu]?L|ml|litres?|liters?|[mμunk]g|[mμun]?mol)"
_UNITS = re.compile(
    rf"(?<=[0-9])(?:[ {JOIN}]+{_UNIT}(?:{JOIN}*[/·*]{JOIN}*{_UNIT}){{0,2}}{JOIN}*"
    rf"(?:\^-1|\^\{{-1\}}|⁻¹)?| +1?/{_UNIT})(?= *$| +[=≈/×*+)-]|\))"
)


class Sentence(NamedTuple):
    plain: str
    """Empty for a remark."""
    words: str = ""
    """A remark's."""
    is_equivalent: bool = False


def tidied(text: str) -> str:
    """Without its label, and the words after its formula."""
    text = _MARKED.sub("", _LABEL.sub("", text.strip())).strip()
    if aside := _ASIDE.search(text):
        is_apart = len(aside[1]) > 1 and re.match("[A-Za-z]{4,}( [a-z]{3}|$)", aside[2])
        if is_remark(aside[2] + ":" * bool(is_apart)) and (is_apart or " " in aside[2]):
            text = text[: aside.start()] + " up to a constant" * bool(
                DROPS_CONSTANTS.search(aside[2])
            )
    return text if is_only_words(text) else _END.sub("", text)


def is_only_words(text: str) -> bool:
    is_heading = bool(re.fullmatch("[A-Za-z]{3,}:", text)) and not KEYWORD.match(f"{text} ")
    return is_heading or (is_remark(text) and not RELATION.search(text))


def split(text: str, pattern: str) -> list[str]:
    """Outside brackets."""
    parts, start, depth = list[str](), 0, 0
    for found in re.finditer(rf"[(\[{{]|[)\]}}]|(?P<cut>{pattern})", text):
        if found["cut"] is None:
            depth += 1 if found[0] in "([{" else -1
        elif depth <= 0:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:]]


def sentences(text: str) -> Iterator[Sentence]:
    """One line may have several, with arrows, commas or words between them."""
    if is_only_words(text):
        yield Sentence("", text)
        return
    before, colon, after = re.sub(":(?==)", "\0", text).partition(":")
    if colon and is_remark(f"{before}:") and RELATION.search(after):
        is_set = KEYWORD.match(before) and RELATION.search(before)
        yield Sentence(before) if is_set else Sentence("", before)
        text = after.replace("\0", ":")
    text, *definitions = split(text, r"(?<=\S)[, ]+where +")
    yield from (Sentence(plain) for own in definitions for plain in _listed(f"where {own}"))
    pieces = _ARROW.split(text)
    for arrow, piece in zip([None, *pieces[1::2]], pieces[::2], strict=True):
        piece = _END.sub("", piece.strip())
        if (lead := _LEAD.match(piece)) and not re.match("(?i)assum|suppos|given|if ", piece):
            yield from [Sentence("", lead[0])] * ("zero" in lead[0])
            piece = piece[lead.end() :]
        yield from (Sentence(own, "", bool(arrow)) for own in _listed(piece) if own)


def _listed(text: str) -> list[str]:
    """Equations with commas between them, each with the word that leads the first."""
    parts = [own.strip() for own in split(text, r",(?: *and\b)?|\band\b") if own.strip()]
    if len(parts) < 2 or not all(re.search("(?<![<>])=|[~≈]", own) for own in parts):
        return [text]
    lead = keyword[0] if (keyword := KEYWORD.match(text)) else ""
    led = [own if KEYWORD.match(own) else lead + own for own in parts]
    return sorted(led, key=lambda own: not re.search("~(?!=)", own))  # a model's terms come first


def without_units(lines: Sequence[str]) -> list[tuple[str, list[str]]]:
    """In `= 6.93 h`, h is a unit if the text has no other use for it.

    With each line come the units of its sides that are one number.
    """
    elsewhere = set(re.findall(r"[^\W\d_]+", " ".join(_UNITS.sub("", line) for line in lines)))

    def dropped(found: re.Match[str]) -> str:
        return found[0] * bool(elsewhere & set(re.findall(r"[^\W\d_]+", found[0])))

    def units(line: str) -> list[str]:
        sides = (re.sub("^ *[-−]?[0-9.]*(?=[0-9])", "", own) for own in re.split("[=≈]", line))
        found = (_UNITS.fullmatch(own.rstrip(), 1) for own in sides)
        return [own[0].strip(f" {JOIN}") for own in found if own and not dropped(own)]

    return [(_UNITS.sub(dropped, line), units(line)) for line in lines]
