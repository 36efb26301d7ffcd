"""How a whole text uses its names, which tells ab from a times b, and f(x) from f times x."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from etaproof.derivations.errors import InputError
from etaproof.readers.code.symbol_names import NAME, normal_name, stem_of
from etaproof.teaching.notation.operations import TRACES
from etaproof.teaching.notation.syntax import (
    Factor,
    Term,
    only_factor,
    parsed,
    terms_in,
    whole_number,
)
from etaproof.teaching.notation.words import KEYWORD

_OF_NUMBERS = ("exp", "log", "ln", "sqrt", "√", "sin", "cos")


@dataclass
class Usage:
    letters: set[str] = field(default_factory=set)
    """Names of one letter, with any accent or subscript."""
    bare: set[str] = field(default_factory=set)
    """Somewhere without a bracket after them."""
    called: set[str] = field(default_factory=set)
    """Somewhere before a bracket that no factor would have, as in f(x)."""
    varied: set[str] = field(default_factory=set)
    """The arguments of functions, and what derivatives are taken by."""
    has_exponential: bool = False
    numbers: set[str] = field(default_factory=set)
    """Somewhere where no matrix can stand."""
    matrices: set[str] = field(default_factory=set)
    """Somewhere where only a matrix would."""
    declares_matrices: bool = False
    indices: set[str] = field(default_factory=set)
    ranges: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    counts: set[str] = field(default_factory=set)
    """At which a sum ends."""

    def add(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.declares_matrices |= bool(re.search(r"(?i)\b(?:spd|matri[xc]|vector)", line))
            keyword = KEYWORD.match(line)
            with suppress(InputError):
                text = re.sub(":=|≡|~ *N", "=", line[keyword.end() :] if keyword else line)
                for side in parsed(text).sides:
                    for term in terms_in(side):
                        self._add_term(term)
        pieces = [own for word in self.bare for own in _letters_of(word, self.letters)]
        self.bare.update(pieces)
        self.counts.update("n" * bool(self.indices - self.ranges.keys()))

    def _add_term(self, term: Term) -> None:
        for before, factor, after in zip((None, *term), term, (*term[1:], None), strict=False):
            if factor.kind == "range":
                self._add_range(factor, term)
            elif factor.kind == "fraction":
                self.numbers |= names_in(factor.parts[1][0]) if len(factor.parts[1]) == 1 else set()
            elif factor.kind == "name":
                self._add_name(factor, after)
            if before and (before.kind == "over" or before.word in _OF_NUMBERS):
                self.numbers |= names_in([factor], outside_determinants=True)
            if before and before.word in (*TRACES, "det", "inv"):
                self.matrices |= names_in([factor])
            is_called = after and after.kind == "round" and factor.kind == "name"
            if any(mark.kind == "transpose" for mark in factor.marks) and not is_called:
                self.matrices |= names_in([factor])

    def _add_name(self, factor: Factor, after: Factor | None) -> None:
        name = name_of(factor)
        for own in (name, normal_name(name.removeprefix("d"))):  # as in dx
            if len(stem_of(own)) == 1 and (own == name or own not in ("o", "e")):
                self.letters.add(own)
        is_raised = any(mark.kind == "power" for mark in factor.marks)
        if not after or after.kind != "round" or is_raised:
            self.bare.add(name)
        elif is_argument_list(after):
            self.called.add(name)
            self.varied |= names_in([after])
        exponents = (mark.parts[0] for mark in factor.marks[:1] if mark.parts)
        self.has_exponential |= name == "e" and any(whole_number(own) is None for own in exponents)
        if re.fullmatch("d[^eo]", name) or (name in ("d", "∂") and after and after.kind == "name"):
            self.varied.add(name[1:] or name_of(after or factor))

    def _add_range(self, factor: Factor, term: Term) -> None:
        _, index, low, high = factor.word.split(";")
        self.indices.add(index := index or implied_index(term))
        if high:
            self.ranges.setdefault(index, set()).add((low, high.strip("\u2062")))
            self.counts.update(map(normal_name, re.findall(NAME, high)))


def _letters_of(word: str, letters: set[str]) -> list[str]:
    return list(word) if set(word) <= letters else []


def name_of(factor: Factor) -> str:
    return normal_name(factor.word.removeprefix("◆"))


def names_in(factors: Iterable[Factor], *, outside_determinants: bool = False) -> set[str]:
    found = [own for term in terms_in((tuple(factors),)) for own in term]
    if outside_determinants and any(own.kind == "bars" or own.word == "det" for own in found):
        return set()
    return {name_of(own) for own in found if own.kind == "name"}


def is_argument_list(bracket: Factor) -> bool:
    """Nobody puts a lone factor in brackets."""
    only = only_factor(bracket.parts[0])
    if len(bracket.parts) > 1 or not only or only.marks:
        return len(bracket.parts) > 1
    return only.kind == "number" or (only.kind == "name" and len(stem_of(name_of(only))) == 1)


def implied_index(term: Iterable[Factor]) -> str:
    """Of a sum that names none: the one subscript among i, j and k that its terms have."""
    found = {own[-1] for own in names_in(term) if re.search("_[ijk]$", own)}
    return found.pop() if len(found) == 1 else ""
