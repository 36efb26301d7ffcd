"""A question's numbers, put through derived formulas in decimal arithmetic.

A class needs thousands of draws, for which exact evaluation is too slow. Floats would not do
either: a sheet's number fixes its questions on every platform, and rounding must not decide a draw.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, localcontext
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.evaluation import Evaluation
from etaproof.derivations.expressions import Expression, OutOfScope

type Matrix = NDArray[np.object_]
type Point = Mapping[Expression, Decimal | Matrix]

_DIGITS = 34
_NOISE = 1e-25  # what those digits leave of a sum that cancels


def column(entries: Sequence[Decimal]) -> Matrix:
    return np.array(entries, dtype=object).reshape(-1, 1)


def exact(point: Point) -> dict[Expression, Expression]:
    """For a worked example, with the sizes of the matrices."""
    found = {}
    for symbol, value in point.items():
        if isinstance(value, Decimal):
            found[symbol] = _rational(value)
        else:
            found[symbol] = sp.ImmutableMatrix([list(map(_rational, row)) for row in value])
    return found | {side: sp.Integer(count) for side, count in _sizes(point).items()}


def _sizes(point: Point) -> dict[Expression, int]:
    return {
        side: count
        for symbol, value in point.items()
        if not isinstance(value, Decimal)
        for side, count in zip(symbol.args[1:], value.shape, strict=True)
        if side.is_Symbol
    }


def _rational(value: Decimal) -> Expression:
    return sp.Rational(*value.as_integer_ratio())


class Formulas:
    """Their trees are walked once, and each point then takes only the arithmetic."""

    def __init__(self, *formulas: Expression) -> None:
        recorder = _Recorder()
        self._outputs = list(map(recorder, formulas))
        self._operations = recorder.operations

    def at(self, point: Point, digits: int = _DIGITS) -> list[float]:
        """Each operation is rounded to `digits`. Raises ArithmeticError where there is no value."""
        found: list[Any] = [{**point, **{k: Decimal(n) for k, n in _sizes(point).items()}}]
        with localcontext(prec=digits):
            for function, places in self._operations:
                found.append(function(*[found[place] for place in places]))
        values = (float(found[place]) for place in self._outputs)
        return [value if abs(value) > _NOISE else 0.0 for value in values]


class _Recorder(Evaluation):
    """A value is a place in the list of what has been found. The point is in place 0."""

    def __init__(self) -> None:
        super().__init__({})
        self.operations: list[tuple[Callable[..., Any], Sequence[int]]] = []

    def _record(self, function: Callable[..., Any], *places: int) -> int:
        self.operations.append((function, places))
        return len(self.operations)

    def scalar(self, node: Expression) -> int:
        if node.is_Symbol:
            return self._record(operator.itemgetter(node), 0)
        if node.is_Rational:
            top, bottom = Decimal(int(node.p)), Decimal(int(node.q))
            return self._record(lambda: top / bottom)
        if node.is_Mul:
            return self._record(lambda *factors: math.prod(factors), *map(self, node.args))
        if node.is_Add:
            return self._record(lambda *terms: sum(terms), *map(self, node.args))
        if node.is_Pow:
            return self.raise_entries(self(node.base), node.exp)
        if isinstance(node, sp.exp):
            return self._record(Decimal.exp, self(node.exp))
        if isinstance(node, sp.Trace):
            return self._record(lambda matrix: sum(matrix.diagonal()), self(node.arg))
        if isinstance(node, MatrixElement):
            return self._record(operator.itemgetter((int(node.i), int(node.j))), self(node.parent))
        raise OutOfScope(f"{node} has no place in an exercise")

    def other_matrix(self, node: Expression) -> int:
        if isinstance(node, sp.MatrixSymbol):
            return self._record(operator.itemgetter(node), 0)
        raise OutOfScope(f"{node} has no place in an exercise")

    def number(self, value: int) -> int:
        return self.scalar(sp.Integer(value))

    def size(self, node: Expression) -> int:
        return self._record(int, self(node))

    def filled(self, rows: int, columns: int, diagonal: int, elsewhere: int) -> int:
        def matrix(*shape: int) -> Matrix:
            entries = np.full(shape, elsewhere, dtype=object)
            entries.flat[: shape[1] ** 2 : shape[1] + 1] = diagonal
            return entries

        return self._record(matrix, rows, columns)

    def add(self, a: int, b: int) -> int:
        return self._record(operator.add, a, b)

    def multiply(self, a: int, b: int) -> int:
        return self._record(np.dot, a, b)

    def multiply_entries(self, a: int, b: int) -> int:
        return self._record(operator.mul, a, b)

    def scaled(self, a: int, factor: int) -> int:
        return self._record(operator.mul, a, factor)

    def raise_entries(self, a: int, exponent: Expression) -> int:
        if exponent.q % 2 == 0:  # a square root is far quicker than a power
            root = self._record(_root, a)
            return root if exponent == sp.S.Half else self.raise_entries(root, 2 * exponent)
        return self._record(operator.pow, a, self(exponent))

    def transposed(self, a: int) -> int:
        return self._record(operator.attrgetter("T"), a)

    def inverse(self, a: int) -> int:
        return self._record(_inverse, a)


def _root(value: Decimal | Matrix) -> Decimal | Matrix:
    return value.sqrt() if isinstance(value, Decimal) else np.sqrt(value)


def _inverse(matrix: Matrix) -> Matrix:
    """Of a 2×2 matrix, as it is done by hand."""
    (a, b), (c, d) = matrix.tolist()
    return np.asarray(np.array([[d, -b], [-c, a]], dtype=object) / (a * d - b * c))
