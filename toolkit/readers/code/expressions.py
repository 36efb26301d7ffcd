"""A formula as typed, to a SymPy expression. The text is parsed by a grammar, and never run."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import lark
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.functions import NAMED, Language
from etaproof.numerics.model.expressions import decimal, has_text

LONGEST, DEEPEST = 10_000, 50
_LARGEST_EXACT_POWER = 2000  # bits
_LARGEST_ARGUMENT = 20_000  # in operations: some functions write theirs out twice


@dataclass(frozen=True)
class _Text:
    text: str


def parsed(text: str) -> Expression:
    if len(text) > LONGEST:
        raise InputError(f"a formula may have {LONGEST:,} characters at most")
    try:
        tree = parser("code/expressions.lark").parse(text)
    except lark.UnexpectedInput as error:
        at = error.pos_in_stream or 0
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        where = "it ends too soon" if ended else f"it goes wrong at {text[at : at + 15]!r}"
        raise InputError(f"{text[:80]!r} is no formula: {where}") from None
    return as_number(built(tree))


@cache
def parser(grammar: str) -> lark.Lark:
    return lark.Lark.open(f"../{grammar}", rel_to=__file__, parser="lalr", propagate_positions=True)


def as_number(part: Expression) -> Expression:
    """A condition counts as 1 where it holds, and as 0 elsewhere."""
    if isinstance(part, _Text):
        raise InputError('text can only be compared with a column, as in SEX == "M" or SEX != "M"')
    return part if isinstance(part, sp.Expr) else sp.Piecewise((1, part), (0, True))


def as_condition(part: Expression) -> Expression:
    return sp.Ne(as_number(part), 0) if isinstance(part, (sp.Expr, _Text)) else part


def built(
    tree: Any, own: Mapping[str, Callable[..., Expression]] = {}, depth: int = 0
) -> Expression:
    """`own` has the rules in which another language's formulas differ from these."""
    if isinstance(tree, lark.Token):
        return str(tree)
    if depth > DEEPEST:
        raise InputError(f"a formula may be nested {DEEPEST} deep at most")
    parts = [built(child, own, depth + 1) for child in tree.children]
    try:
        result = (own.get(tree.data) or _RULES[tree.data])(*parts)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the formula has no value: {error}") from None
    if (
        isinstance(result, sp.Expr)
        and result.is_number
        and not (result.is_Rational or _is_float(result))
    ):
        raise InputError("a part of the formula is a constant with no finite real value")
    return result


def _is_float(number: Expression) -> bool:
    try:
        return math.isfinite(float(number))
    except TypeError, OverflowError:
        return False


def _sum(first: Expression, *rest: Expression) -> Expression:
    return sp.Add(as_number(first), *map(_with_sign, rest[::2], rest[1::2], strict=True))


def _with_sign(sign: str, part: Expression) -> Expression:
    return as_number(part) if sign == "+" else -as_number(part)


def _product(first: Expression, *rest: Expression) -> Expression:
    pairs = zip(rest[::2], map(as_number, rest[1::2]), strict=True)
    return sp.Mul(as_number(first), *(part if mark == "*" else 1 / part for mark, part in pairs))


def _raised(base: Expression, exponent: Expression) -> Expression:
    base, exponent = as_number(base), as_number(exponent)
    coefficient = base.as_coeff_Mul()[0]
    bits = max(abs(coefficient.p), coefficient.q).bit_length() if coefficient.is_Rational else 1
    if exponent.is_Rational and abs(exponent) * bits > _LARGEST_EXACT_POWER:
        raise ValueError(f"the exponent {float(exponent):g} is too large")
    # Left to itself, SymPy would look for exact roots of the numbers, which can take very long.
    return sp.Pow(base, exponent, evaluate=bool(exponent.is_Integer))


def call(name: str, *parts: Expression, language: Language = "model file") -> Expression:
    key = name.lower()
    if key in ("if", "ifelse") and len(parts) == 3:
        return sp.Piecewise(
            (as_number(parts[1]), as_condition(parts[0])), (as_number(parts[2]), True)
        )
    functions, arguments = NAMED[language], list(map(as_number, parts))
    if (function := functions.get(key)) is None or function.arguments not in (None, len(parts)):
        known = f"if(condition, a, b), {', '.join(functions)}"
        raise InputError(f"{name} with {len(parts)} arguments is no function; there are {known}")
    nodes = (node for argument in arguments for node in sp.preorder_traversal(argument))
    if next(islice(nodes, _LARGEST_ARGUMENT, None), None) is not None:
        raise InputError(f"the argument of {name} is too long, once written out; name its parts")
    return function.build(*arguments)


def _compared(left: Expression, mark: str, right: Expression) -> Expression:
    column, text = (right, left) if isinstance(left, _Text) else (left, right)
    if isinstance(text, _Text) and isinstance(column, sp.Symbol) and mark in ("==", "!="):
        return sp.Rel(has_text(column.name, text.text), 1, mark)
    return sp.Rel(as_number(left), as_number(right), mark)


_RULES: dict[str, Callable[..., Expression]] = {
    "any": lambda *parts: sp.Or(*map(as_condition, parts)),
    "all": lambda *parts: sp.And(*map(as_condition, parts)),
    "negated": lambda part: sp.Not(as_condition(part)),
    "compared": _compared,
    "text": lambda quoted: _Text(quoted[1:-1]),
    "sum": _sum,
    "product": _product,
    "with_sign": _with_sign,
    "raised": _raised,
    "number": lambda text: decimal(float(text.lower().replace("d", "e"))),
    "name": sp.Symbol,
    "call": call,
}
