"""Trusted: the variable of a sum, product or integral, which only its range says anything of.

The symbol that was written may be declared positive where the range is not, or be used outside too.
"""

from itertools import chain, count
from typing import NamedTuple

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope

RANGED = (sp.Sum, sp.Product, sp.Integral)


class Index(sp.Symbol):  # type: ignore[misc]
    """Equal to no symbol of a claim, whatever its name, so it captures none."""


class Ranged(NamedTuple):
    operand: Expression
    variable: Expression
    low: Expression
    high: Expression


def outermost(node: Expression) -> Ranged:
    """Its last range, over a new variable. Any other ranges stay in the operand."""
    *inner, (old, *ends) = node.limits
    if len(ends) != 2 or not isinstance(old, (sp.Symbol, sp.Idx)) or node.function.is_Matrix:
        raise OutOfScope(f"{node} must be of a scalar, over a symbol, between two limits")
    low, high = ends
    if isinstance(node, sp.Integral):  # the ends themselves have no weight
        known = {"real": low.is_extended_real and high.is_extended_real}
        known["positive"] = _is_size(low) and _is_size(high)
    else:  # SymPy's reversed range runs from high + 1 to low − 1
        known = {"integer": True, "nonnegative": _is_size(low) and _is_size(high + 1)}
        known["positive"] = _is_size(low - 1) and _is_size(high)
    new = sp.Dummy(old.name, **{name: True for name, holds in known.items() if holds})
    operand = node.func(node.function, *inner) if inner else node.function
    return Ranged(operand.xreplace({old: new}), new, low, high)


def _is_size(end: Expression) -> bool:
    """SymPy guesses the sign of an irrational number, so it is not asked for one."""
    is_plain = not end.has(sp.Function, sp.Pow, sp.NumberSymbol, *RANGED)
    return is_plain and bool(end.is_extended_nonnegative)


def with_index(kind: type, ranged: Ranged) -> Expression:
    """A sum or product, whose index has a name that depends only on those inside it."""
    taken = {own.name for own in ranged.operand.atoms(Index)}
    names = chain("ijkl", (f"i{number}" for number in count(1)))
    index = Index(next(name for name in names if name not in taken), integer=True)
    return kind(ranged.operand.xreplace({ranged.variable: index}), (index, ranged.low, ranged.high))
