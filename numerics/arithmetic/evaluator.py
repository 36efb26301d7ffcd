"""Evaluating a model's SymPy expressions on arrays, jets, intervals or a tape's wires.

SymPy differentiates each function in them. Expressions are walked and not turned into source, so
no name that a user chose is ever compiled.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial, reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.functions import PRIMITIVES
from etaproof.derivations.special_functions import Moment, Transfer
from etaproof.numerics.arithmetic import boundaries, jets
from etaproof.numerics.arithmetic.definitions import in_order
from etaproof.numerics.arithmetic.jets import Jet, Value, value_of
from etaproof.numerics.arithmetic.primitives import FOR_DERIVATIVES, applied

_COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal}
_COMPARISONS |= {">": np.greater, ">=": np.greater_equal}
_NAMES = {name: partial(applied, name) for name in (*PRIMITIVES, *FOR_DERIVATIVES)}
_x, _y, _z = _INPUTS = sp.symbols("x y z", real=True)
_TRANSFER = Transfer(*_INPUTS).smooth()
_MOMENTS = sp.symbols("m0:3")
_NEAR = 0.25  # closer than this, the moments' recurrence loses digits and their series is short
_SERIES = [(-1) ** k / (math.factorial(k) * (k + 3)) for k in reversed(range(13))]


class Formulas:
    """Call it with expressions. `definitions` are evaluated when they are first needed."""

    def __init__(
        self, values: Mapping[Expression, Value], definitions: Mapping[Expression, Expression]
    ) -> None:
        self._known, self._definitions = dict(values), definitions

    def with_values(self, values: Mapping[Expression, Value]) -> Formulas:
        """For further symbols, which nothing evaluated so far has used."""
        return Formulas({**self._known, **values}, self._definitions)

    def __call__(self, node: Expression) -> Value:
        known = self._known.get(node)
        if known is None:
            known = self._known[node] = self._evaluated(node)
        return known

    def _evaluated(self, node: Expression) -> Value:
        if node.is_Symbol:
            # In order, and not by recursion: a chain of definitions may be thousands long.
            for name in in_order([node], self._definitions, self._known):
                self._known[name] = self(self._definitions[name])
            return self._known[node]
        if node.is_Number or node.is_NumberSymbol:
            return _as_float(node)
        if node.is_Add:
            terms = [term for term in map(self, node.args) if not jets.is_zero(term)]
            return reduce(lambda a, b: a + b, sorted(terms, key=_size)) if terms else 0.0
        if node.is_Mul:
            return self._product(node.args)
        if node.is_Pow:
            return power(self(node.base), node.exp, self(node.exp))
        if isinstance(node, Transfer):
            return lifted(_TRANSFER, _INPUTS, [self(argument) for argument in node.args])
        if isinstance(node, (sp.Piecewise, sp.Abs, sp.floor, sp.Max, sp.Min)):
            return self._chosen(node)
        return lifted(_call_of(node.func), (_x,), [self(node.args[0])])

    def _product(self, factors: Sequence[Expression]) -> Value:
        """Cheap factors first: one that is zero spares the others, and small ones spare work."""
        values = []
        for factor in sorted(factors, key=_is_costly):
            values.append(self(factor))
            if jets.is_zero(values[-1]):
                return 0.0
        return reduce(jets.product, sorted(values, key=_size))

    def _chosen(self, node: Expression) -> Value:
        if isinstance(node, sp.Piecewise):
            result = math.nan
            for value, condition in reversed(node.args):
                result = jets.where(self._holds(condition), self(value), result)
            return result
        first, *rest = map(self, node.args)
        if isinstance(node, sp.Abs):
            return jets.where(compared(first, "<", 0.0), -first, first)
        if isinstance(node, sp.floor):
            return floor(first)
        return reduce(larger if isinstance(node, sp.Max) else smaller, rest, first)

    def _holds(self, condition: Expression) -> Any:
        if condition.is_Relational:
            return compared(self(condition.lhs), condition.rel_op, self(condition.rhs))
        if condition.is_Atom:
            return bool(condition)
        parts = [self._holds(part) for part in condition.args]
        if isinstance(condition, sp.ITE):
            return np.where(*parts)
        if isinstance(condition, sp.Not):
            return np.logical_not(parts[0])
        return reduce(np.logical_and if isinstance(condition, sp.And) else np.logical_or, parts)


def compared(left: Value, mark: str, right: Value) -> Any:
    if mark not in ("==", "!="):
        boundaries.note(left, right)
    return _COMPARISONS[mark](value_of(left), value_of(right))


def larger(a: Value, b: Value) -> Value:
    """NaN if `a` is."""
    return jets.where(compared(a, "<", b), b, a)


def smaller(a: Value, b: Value) -> Value:
    """NaN if `a` is."""
    return jets.where(compared(a, ">", b), b, a)


def floor(value: Value) -> Any:
    whole = applied("floor", value_of(value))
    for edge in (0, 1) if isinstance(value, Jet) else ():
        boundaries.note(value, whole + edge)
    return whole


def reciprocal(value: Value) -> Value:
    return power(value, sp.S.NegativeOne, -1.0)


def power(base: Value, exponent: Expression, value: Value) -> Value:
    if exponent.is_Integer:
        return lifted(_power_of(exponent), (_x,), [base])
    result = lifted(_power_of(_y), (_x, _y), [base, value])
    # Before any dose, a concentration and all its derivatives are 0. So are its powers'.
    return jets.where((value_of(base) == 0) & (value_of(value) > 0), 0.0, result)


def lifted(formula: Expression, symbols: tuple[Expression, ...], inputs: Sequence[Value]) -> Value:
    """The formula of `symbols`, at inputs that may be jets."""
    moving = [value for value in inputs if isinstance(value, Jet)]
    order = 0 if not moving else 2 if jets.is_curved(moving) else 1
    function = _partials(formula, symbols, tuple(isinstance(v, Jet) for v in inputs), order)
    values = [np.float64(v) if type(v) is float else value_of(v) for v in inputs]
    if formula is _TRANSFER:
        a, b, t = values
        values += _moments(a * t, b * t, order)
    partials = function(*values)
    return jets.chained(moving, partials) if moving else partials[0]


@cache
def _partials(
    formula: Expression, symbols: tuple[Expression, ...], moving: tuple[bool, ...], order: int
) -> Callable[..., list[Any]]:
    variables = [symbol for symbol, moves in zip(symbols, moving, strict=True) if moves]
    wanted = [by for k in range(1, order + 1) for by in combinations_with_replacement(variables, k)]
    partials = [formula, *(reduce(sp.diff, by, formula) for by in wanted)]
    if formula is _TRANSFER:
        named = {Moment(n, _x * _z, _y * _z): moment for n, moment in enumerate(_MOMENTS)}
        partials, symbols = [p.xreplace(named) for p in partials], symbols + _MOMENTS[: order + 1]
    function: Callable[..., list[Any]] = sp.lambdify(
        symbols, partials, [_NAMES, {"pi": math.pi}], cse=True, docstring_limit=0
    )
    return function


def _moments(p: Any, q: Any, order: int) -> list[Any]:
    """`Moment(n, p, q)` for n up to the order."""
    gap, start, end = np.broadcast_arrays(np.atleast_1d(q - p), np.exp(-p), np.exp(-q))
    inverse = 1 / gap
    moments = [(start - end) * inverse]
    for n in range(1, order + 1):
        moments.append(((moments[-1] if n == 1 else n * moments[-1]) - end) * inverse)
    near = np.nonzero(np.abs(gap) < _NEAR)
    if len(near[0]):  # downwards from the series, the same recurrence is stable
        gap, end = gap[near], end[near]
        moment = start[near] * np.polyval(_SERIES, gap)
        for n in (2, 1, 0):
            if n <= order:
                moments[n][near] = moment
            moment = (gap * moment + end) / max(n, 1)
    return moments


@cache
def _call_of(function: Expression) -> Expression:
    return function(_x)


@cache
def _power_of(exponent: Expression) -> Expression:
    return _x**exponent


@lru_cache(maxsize=4096)
def _as_float(number: Expression) -> float:
    return float(number)


@lru_cache(maxsize=4096)
def _is_costly(factor: Expression) -> int:
    return 0 if factor.is_Atom else 2 if factor.has(sp.Function, Transfer) else 1


def _size(value: Value) -> int:
    return int(getattr(value_of(value), "size", 0))
