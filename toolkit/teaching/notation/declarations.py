"""Declarations, such as `spd Ω, R`, `z, η: vectors` or `let Z be an n × d matrix`."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.readers.code.symbol_names import NAME, normal_name, stem_of
from etaproof.teaching.notation.names import Function, Names
from etaproof.teaching.notation.readings import Doubt
from etaproof.teaching.notation.words import SDS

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
_RELATIONS = {"positive": ">", "nonnegative": ">=", "negative": "<"}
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
_LISTED = rf"(?:{NAME}(?: *\([^()]*\))?(?:, *| and )?){{1,9}}+"
_FUNCTIONS = re.compile(
    rf"(?i:(?:unknown )?functions?):? ({_LISTED})"
    r"|(?i:let )?(.+?)(?: is| are| be|:)(?: an?)?(?: unknown| smooth| differentiable)* functions?"
)
_SAY_POSITIVE = "declare with the word 'positive', or put a space between factors"
_SQUARED_SD = re.compile(rf"([{''.join(SDS)}].*?)(?:\^2|²)")
_UNCLEAR = "this declaration is not understood; write one kind a line, such as 'spd A, B'"


def declare(names: Names, line: str) -> bool:
    """False if the line is no declaration. One that is only partly understood is refused."""
    line = re.sub("[◆\u2062]", "", line)
    if re.fullmatch(r"(?i:let )?I(_.)? (is|be) (the|an) (. ?[×x] ?. )?identity( matrix)?", line):
        return True
    if listed := _FUNCTIONS.fullmatch(line):
        _declare_functions(names, listed[1] or listed[2])
        return True
    shape = _SHAPE.search(line)
    sizes = list(filter(None, shape.groups())) if shape else []
    tokens = [
        (str(m.lastgroup), m[m.lastgroup or 0]) for m in _TOKEN.finditer(_SHAPE.sub(" ", line))
    ]
    kinds = {kind for kind, _ in tokens}
    listed_names = [_plain(text) for kind, text in tokens if kind == "name"]
    is_sign = not (kinds & _WORDS.keys() or shape)
    if not kinds & _WORDS.keys() and ("other" in kinds or not listed_names):
        return False
    if is_sign and ("sign" not in kinds or _is_inequality(names, line, listed_names)):
        return False
    is_matrix = is_sign and {*listed_names} & {"Ω", "Σ"}  # Ω > 0 may mean spd
    is_prose = {*listed_names} & {"or", "not", "if", "but"}
    if "other" in kinds or not listed_names or is_matrix or is_prose:
        raise InputError(_UNCLEAR)
    for own, said in list(_clauses(tokens, has_shape=bool(shape))):
        for name in own:
            _declare_one(names, name, _as_meant(names, name, said) if is_sign else said, sizes)
    return True


def _is_inequality(names: Names, line: str, listed: list[str]) -> bool:
    """Whether `x > 0` is a step to be checked."""
    if "(" in line or any(re.search(r"\^|²", name) for name in listed):
        return True
    if "," in line or " and " in line:
        return False
    if len(listed) > 1 or listed[0] in names.meanings.keys() - names.guessed:
        is_repeated = len(listed) == 1 and names.is_symbol(listed[0]) and line.endswith("> 0")
        return not (is_repeated and names.meanings[listed[0]].is_positive)
    pieces = names.pieces(listed[0])
    doubt = Doubt(line, "a declaration", f"a claim about {' '.join(pieces)}", _SAY_POSITIVE)
    return len(pieces) > 1 and names.reading.takes_other(doubt)


def _as_meant(names: Names, name: str, said: set[str]) -> set[str]:
    """Among matrices, R > 0 may say that R is positive definite."""
    has_matrices = names.usage.matrices or names.usage.declares_matrices
    if not (has_matrices and said == {"positive"} and re.fullmatch("[A-ZΑ-Ω]", stem_of(name))):
        return said
    advice = f"write 'spd {name}' or 'positive {name}'"
    doubt = Doubt(f"{name} > 0", "a positive number", "a positive definite matrix", advice)
    return {"spd"} if names.reading.takes_other(doubt) else said


def _declare_one(names: Names, name: str, kinds: set[str], sizes: list[str]) -> None:
    is_own = names.is_symbol(name)
    if is_own and _says_nothing_new(names, name, kinds, sizes):
        return
    relations = [_RELATIONS[kind] for kind in kinds if kind in _RELATIONS]
    if name in names.guessed and relations and len(kinds) == 1 and not names.is_bound:
        names.assume(names.claim(names.meanings[name], relations[0], sp.S.Zero))
        return
    is_new = names.is_free(name) and not re.search(r"\^|²", name)
    if is_new and all(own in names.meanings and own.isupper() for own in name):
        is_new = not any(names.meanings[own].is_Matrix for own in name)  # "AB is invertible"
    # As in `spd G` after `let G be a q × q matrix`.
    says_more = is_own and names.meanings[name].is_Matrix and name not in names.used
    if not (is_new or (says_more and not sizes and kinds and kinds <= names.kinds.keys())):
        raise InputError(f"{name}: only a new name can be declared, once, and before it is used")
    names.declare(name, kinds, sizes)


def _says_nothing_new(names: Names, name: str, kinds: set[str], sizes: list[str]) -> bool:
    fresh, old = Names(), names.meanings[name]
    fresh.usage = names.usage
    fresh.declare(name, kinds, sizes)
    new = fresh.meanings[name]
    if not (new.is_Matrix and old.is_Matrix):
        is_met = not (new.is_Matrix or old.is_Matrix) and sp.check_assumptions(old, against=new)
        if is_met:
            names.guessed.discard(name)
        return bool(is_met)
    has_kinds = all(old in names.kinds[own] + names.kinds["spd"] for own in kinds & {*names.kinds})
    return has_kinds and (new == old or (not sizes and (new.cols == 1) == (old.cols == 1)))


def _declare_functions(names: Names, text: str) -> None:
    for found in re.finditer(rf"(?!and\b)\b({NAME})(?: *\(([^()]*)\))?", text):
        name = normal_name(found[1])
        if not names.is_free(name) and name not in names.functions:
            raise InputError(f"{name} has a meaning already, so it cannot be a function")
        own = [names.meaning(normal_name(part)) for part in re.findall(NAME, found[2] or "")]
        if not all(part.is_Symbol for part in own):
            raise InputError("an unknown function's arguments are names of numbers")
        unknown = Function(tuple(own), sp.Function(name, real=True)(*own)) if own else None
        names.functions.setdefault(name, unknown)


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
