"""Sums and products over an index."""

import re
from collections.abc import Callable

import sympy as sp
from sympy.core.function import AppliedUndef

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.readers.code.symbol_names import stem_of
from etaproof.teaching.notation import operations as do
from etaproof.teaching.notation.names import Names
from etaproof.teaching.notation.syntax import (
    BRACKETS,
    Factor,
    Formula,
    Term,
    parsed_list,
    terms_in,
)
from etaproof.teaching.notation.usage import implied_index


def ranged(
    operator: Factor, operand: Term, built: Callable[[Formula], Expression], names: Names
) -> Expression:
    sign, name, low, high = operator.word.split(";")
    name = name or implied_index(operand)
    if not re.fullmatch("[a-z]", name) or bool(low) != bool(high):
        raise InputError("give a sum its index and its range, as in sum_{j=1}^n")
    ranges = names.usage.ranges.get(name, {("1", "n")})
    if not low and len(ranges) > 1:
        raise InputError(f"{name} has several ranges, so give each sum its own")
    low, high = (low, high) if low else min(ranges)
    index = names.meaning(name)
    if not (index.is_Symbol and index.is_integer):
        raise InputError(f"{name} has another meaning, so it cannot be the index of a sum")
    first, last = (
        sp.oo if end in ("∞", "inf") else built(parsed_list(end)[0]) for end in (low, high)
    )
    term = built((operand,))
    hidden = [*term.atoms(sp.MatrixSymbol, AppliedUndef), *term.atoms(sp.Symbol) - {index}]
    labels = {own.base.label for own in term.atoms(sp.Indexed)}
    for own in (own.name for own in hidden if own not in labels):
        if re.search(rf"{name}(?:[_⁽⁾]|.?$)", own[len(stem_of(own)) :]) or own[1:] == name:
            raise InputError(f"{own} cannot be summed; only numbers such as y_{name} can")
    kind = sp.Sum if sign == "∑" else sp.Product
    return kind(do.as_scalar(term, "sum"), (index, first, last))


def ends_reach(operator: Factor, factors: Term, k: int) -> bool:
    """As the second sum does in ∑ w y / ∑ w."""
    following = factors[k + (factors[k].kind in ("over", "times")) :][:1]
    if not following or operator.kind != "range":
        return False
    is_divisor = factors[k].kind == "over" and following[0].kind in BRACKETS
    found = [own for term in terms_in((following,)) for own in term] if is_divisor else following
    index = operator.word.split(";")[1]
    return any(own.kind == "range" and own.word.split(";")[1] == index for own in found)
