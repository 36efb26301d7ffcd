"""One side of a relation: its value, and what is needed of how it was typed."""

import re
from dataclasses import dataclass, replace

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.teaching.notation.formulas import Builder
from etaproof.teaching.notation.names import Names
from etaproof.teaching.notation.syntax import (
    Formula,
    shown,
    terms_in,
)


@dataclass(frozen=True)
class Side:
    value: Expression
    text: str = ""
    names: frozenset[str] = frozenset()
    """As typed, with no definition written out."""
    with_decimals: Expression | None = None
    """With a symbol for each number that may have been rounded."""
    parts: tuple[Expression, ...] = ()
    """The value of each of its terms and factors, at every depth."""


def side_of(formula: Formula, names: Names, *, is_rounded: bool = False) -> Side:
    """It `is_rounded` after ≈."""
    builder = Builder(names)
    value = builder.formula(formula)
    typed = _as_decimal(formula, is_rounded=is_rounded)
    numbers = [own for term in terms_in(typed) for own in term if own.kind == "number"]
    rounded = {own.word for own in numbers if re.search("[.eE%]", own.word + own.text[-1:])}
    rounded -= {own.word for own in numbers if own.text.endswith("%") and own.word == "100"}
    blurred = Builder(names, rounded).formula(typed) if rounded else None
    free = {own.name for own in value.free_symbols if isinstance(own, sp.Symbol)}
    for index in sorted(builder.indices & free):
        raise InputError(f"{index} stands both inside a sum and outside it; add brackets")
    text = " ".join(shown(*term) for term in formula)
    return Side(value, text, frozenset(builder.named), blurred, tuple(builder.parts))


def _as_decimal(formula: Formula, *, is_rounded: bool) -> Formula:
    """A whole number that stands alone. After ≈ it may have one digit, or zeros that only fill."""
    (term, *others), text = formula, shown(*formula[0])
    pattern = r"[0-9]+( ?[×*·] ?10\W.*)?" if is_rounded else "[0-9]{2,}"
    if others or not re.fullmatch(f"[-−]? ?{pattern}", text):
        return formula
    k = int(term[0].kind == "sign")
    own = replace(term[k], word=term[k].word + ("e0" if is_rounded else "."))
    return ((*term[:k], own, *term[k + 1 :]),)
