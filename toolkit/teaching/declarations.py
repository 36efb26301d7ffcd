"""Declarations, such as `spd Ω, R`, `z, η: vectors` or `let Z be an n × d matrix`."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from etaproof.derivations.errors import InputError
from etaproof.readers.code.symbol_names import NAME, normal_name
from etaproof.teaching.notation import Notation

_WORDS = {
    "spd": r"positive[- ]definite|spd",
    "symmetric": "symmetric",
    "invertible": "invertible|non-?singular",
    "matrix": "matri(?:x|ces)",
    "vector": "(?:column )?vectors?",
    "nonnegative": "non-?negative",
    "positive": "positive",
    "negative": "negative",
    "real": "scalars?|reals?|numbers?",
}
_SIGNS = {">": "positive", ">=": "nonnegative", "≥": "nonnegative", "<": "negative"}
_TOKEN = re.compile(
    "|".join(rf"(?P<{kind}>(?i:{pattern})\b)" for kind, pattern in _WORDS.items())
    + r"|(?P<sign>>=|[>≥<]) *0 *(?=,|and\b|$)"
    + r"|(?P<filler>(?i:(?:be|is|are)(?: an?)?|let|assume|suppose|with|all|both)\b|[:()])"
    + rf"|(?P<comma>,|and\b)|(?P<name>{NAME}(?:\^2)?)|(?P<other>\S)"
)
_SHAPE = re.compile(
    r"\b([a-z1])(?: ?× ?| x | by )([a-z1])\b|\b(?:of )?(?:length|size) ([a-z])\b"
    r"|(?<=\()([a-z1])x([a-z1])(?=\))"
    r"|(?:(?<=\ba )|(?<=\ban ))([a-z])[- ](?=vector)"
)
_SQUARED_SD = re.compile(r"([ωσsτ].*?)(?:\^2|²)")
_UNCLEAR = "this declaration is not understood; write one kind a line, such as 'spd A, B'"


def declare(notation: Notation, line: str) -> bool:
    """False if the line is no declaration. One that is only partly understood is refused."""
    if re.fullmatch(r"(?i:let )?I (is|be) (the|an) (. ?[×x] ?. )?identity( matrix)?", line):
        return True
    shape = _SHAPE.search(line)
    tokens = [
        (str(m.lastgroup), m[m.lastgroup or 0]) for m in _TOKEN.finditer(_SHAPE.sub(" ", line))
    ]
    kinds = {kind for kind, _ in tokens}
    names = [_plain(text) for kind, text in tokens if kind == "name"]
    is_worded = bool(kinds & _WORDS.keys())
    if not is_worded and ("other" in kinds or not names or not (shape or "sign" in kinds)):
        return False
    is_taken = any(re.search(r"\^|²", name) or not notation.is_free(name) for name in names)
    if not is_worded and not shape and (is_taken or "(" in line):
        return False  # an inequality, to be checked
    is_matrix = not is_worded and not shape and {*names} & {"Ω", "Σ"}  # Ω > 0 may mean spd
    if "other" in kinds or not names or is_matrix or {*names} & {"or", "not", "if", "but"}:
        raise InputError(_UNCLEAR)
    clauses = list(_clauses(tokens, has_shape=bool(shape)))
    for own, said in clauses:
        for name in own:
            is_new = notation.is_free(name) and not re.search(r"\^|²", name)
            if not (is_new or (not shape and notation.can_say_more_of(name, said))):
                raise InputError(
                    f"{name}: only a new name can be declared, once, and before it is used"
                )
    for own, said in clauses:
        for name in own:
            notation.declare(name, said, list(filter(None, shape.groups())) if shape else ())
    return True


def _plain(name: str) -> str:
    """That ω² is positive is said of ω."""
    stem, square = re.findall(r"(.+?)(\^2|²)?$", name)[0]
    whole = normal_name(stem) + square
    return found[1] if (found := _SQUARED_SD.fullmatch(whole)) else whole


def _clauses(
    tokens: list[tuple[str, str]], has_shape: bool
) -> Iterator[tuple[list[str], set[str]]]:
    """Each run of names, with what is said of it: always before it, or always after."""
    for before, (_, word), after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if before[0] == after[0] == "name" and re.match("(?i)be|is|are", word):
            raise InputError(_UNCLEAR)  # as in "let B be a q matrix"
    parted = [token for token in tokens if token[0] != "filler"]
    for (kind, a), (following, b) in pairwise(parted):
        # As in "A is not symmetric", where "not" is no name.
        if kind == following == "name" and re.search("[A-Za-z]{2}", f"{_plain(a)} {_plain(b)}"):
            raise InputError(_UNCLEAR)
    words = (token for token in parted if token[0] != "comma")
    runs = [(is_name, list(run)) for is_name, run in groupby(words, lambda t: t[0] == "name")]
    names = [[_plain(text) for _, text in run] for is_name, run in runs if is_name]
    kinds = [
        {_SIGNS[text] if kind == "sign" else kind for kind, text in run}
        for is_name, run in runs
        if not is_name
    ]
    if len(names) == 1:
        yield names[0], set().union(*kinds)
    elif len(names) == len(kinds) and not has_shape:
        yield from zip(names, kinds, strict=True)
    else:
        raise InputError(_UNCLEAR)
