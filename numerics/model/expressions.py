"""What a user gives for a model's parts, as plain SymPy expressions."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.functions import is_supported

TIME = sp.Symbol("t")
DV = sp.Symbol("DV")
FORMULA = {"formula": True}
"""Marks a dataclass's field that holds expressions: one, None, or tuples and mappings of them."""


def decimal(value: float) -> Expression:
    """Exactly the number that it prints as."""
    return sp.Rational(repr(float(value)))


def plain_symbol(name: Any) -> Expression:
    if not isinstance(name, (str, sp.Symbol)):
        raise InputError(f"{name!r} must be a SymPy symbol or a name")
    return sp.Symbol(str(name))


def plain_expression(value: Any, what: str) -> Expression:
    """With plain symbols, and each float as the decimal that was typed. A condition is 1 or 0."""
    if isinstance(value, Real) and not isinstance(value, (bool, sp.Basic)):
        value = sp.Float(float(value))
    if isinstance(value, sp.logic.boolalg.Boolean) and not isinstance(value, sp.Expr):
        value = sp.Piecewise((1, value), (0, True))
    if not isinstance(value, sp.Expr):
        raise InputError(
            f"{what} must be a SymPy expression or a number, not {type(value).__name__}"
        )
    try:
        return _plain(value)
    except InputError as error:
        raise InputError(f"{what} {error}") from None


@lru_cache(maxsize=50_000, typed=True)
def _plain(value: Expression) -> Expression:
    changes, value = {}, value.replace(_is_split_exponential, _rejoined)
    for node in sp.preorder_traversal(value):
        is_lost = node.is_Float and (math.isinf(node) or (float(node) == 0 and not node.is_zero))
        if is_lost or not is_supported(node):
            raise InputError(f"holds {node}, which a model cannot use")
        if node.is_Float:
            changes[node] = sp.Rational(repr(float(node)))
        elif node.is_Symbol and node != plain_symbol(node):
            changes[node] = plain_symbol(node)
    return value.xreplace(changes)


def _is_split_exponential(node: Expression) -> bool:
    """SymPy makes exp(20 t − 802.0) into 5e-349 exp(20 t), which floats cannot hold."""
    number = node.args[0] if node.is_Mul else sp.S.One
    is_extreme = number.is_Float and not 1e-100 < abs(number) < 1e100
    return bool(is_extreme and any(isinstance(part, sp.exp) for part in node.args))


def _rejoined(node: Expression) -> Expression:
    number, *parts = node.args
    parts.remove(power := next(part for part in parts if isinstance(part, sp.exp)))
    shift = sp.Rational(repr(float(sp.log(abs(number)))))
    return sp.Mul(sp.sign(number), sp.exp(power.args[0] + shift), *parts)


def mapped[Part](part: Part, change: Callable[[Any, str], Expression], what: str = "") -> Part:
    """With each of its expressions changed. `change` is also told which one it has."""
    result: Any
    if is_dataclass(part) and not isinstance(part, type):
        names = (field.name for field in fields(part) if field.metadata == FORMULA)
        changes = {k: mapped(getattr(part, k), change, f"{what}.{k}".strip(".")) for k in names}
        result = replace(part, **changes)
    elif isinstance(part, Mapping):
        result = {key: mapped(value, change, f"{what}[{key}]") for key, value in part.items()}
    elif isinstance(part, (list, tuple)):
        result = tuple(mapped(value, change, what) for value in part)
    else:
        result = None if part is None else change(part, what)
    return result  # type: ignore[no-any-return]


def expressions_in(part: Any) -> Iterator[Expression]:
    if is_dataclass(part):
        part = [getattr(part, field.name) for field in fields(part) if field.metadata == FORMULA]
    if isinstance(part, (Mapping, list, tuple)):
        for value in part.values() if isinstance(part, Mapping) else part:
            yield from expressions_in(value)
    elif isinstance(part, sp.Basic):
        yield part


def has_text(column: str, text: str) -> Expression:
    """1 on the records whose `column` holds this text, in any letter case, and 0 on the others."""
    return sp.Symbol(f'{column} == "{text}"')


def column_and_text(symbol: Expression) -> tuple[str, str | None]:
    """The name of the data column behind a symbol, in upper case, and any text it is to hold."""
    column, mark, text = symbol.name.partition(' == "')
    return column.upper(), text[:-1] if mark else None
