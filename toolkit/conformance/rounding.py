"""Evaluating a derived formula in floats, and estimating what rounding can do to it.

Every input and every operation is given a random error of the size that sound float code commits,
and the errors are carried through the formula to first order. A few such runs give the typical
error of the result. This follows the formula's own cancellations, where a worst-case bound is
often a million times too wide to tell right from wrong.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy as sp

from etaproof.conformance.cases import Arguments, Values
from etaproof.conformance.contracts.base import Contract
from etaproof.derivations.evaluation import Evaluation, Undefined
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.numerics.inputs import EPSILON, Floats

RUNS = 8
_UNIT_ROUNDOFF = EPSILON / 2


@dataclass(frozen=True)
class Rounded:
    value: Floats
    """A matrix; a scalar is 1×1."""
    errors: Floats
    """One for each run, along the first axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def typical_error(self) -> Floats:
        error: Floats = np.abs(self.errors).mean(axis=0)
        return error


@cache
def _pool() -> Floats:
    return np.random.RandomState(0).standard_normal(2**17) * _UNIT_ROUNDOFF


class InFloats(Evaluation):
    def __init__(self, values: Mapping[Expression, Floats]) -> None:
        self._used = 0
        columns = {s: v if v.ndim == 2 else v.reshape(-1, 1) for s, v in values.items()}
        super().__init__({s: self._rounded(value, 0.0, value) for s, value in columns.items()})

    def _noise(self, size: Floats) -> Floats:
        count, pool = RUNS * size.size, _pool()
        self._used = 0 if self._used + count > len(pool) else self._used
        drawn = (
            pool[self._used : self._used + count] if count <= len(pool) else np.resize(pool, count)
        )
        self._used += count
        return drawn.reshape(RUNS, *size.shape) * size

    def _rounded(self, value: Floats, carried: Any, size: Floats) -> Rounded:
        return Rounded(value, carried + self._noise(size))

    def scalar(self, node: Expression) -> Rounded:
        if node.is_number:
            return self.number(float(node))
        if isinstance(node, sp.Trace) and self(node.arg).shape == (1, 1):
            entry: Rounded = self(node.arg)
            return entry
        if node.is_Pow and node.exp.is_number:
            return self.raise_entries(self(node.base), node.exp)
        parts: list[Rounded] = [self(argument) for argument in node.args]
        if node.is_Add or node.is_Mul:
            return reduce(self.add if node.is_Add else self.multiply_entries, parts)
        if isinstance(node, sp.Abs):
            return Rounded(np.abs(parts[0].value), parts[0].errors)
        raise OutOfScope(f"{node} cannot be evaluated in floats")

    def number(self, value: float) -> Rounded:
        return Rounded(np.full((1, 1), float(value)), np.zeros((RUNS, 1, 1)))

    def size(self, node: Expression) -> int:
        return int(self(node).value.item())

    def filled(self, rows: int, columns: int, diagonal: int, elsewhere: int) -> Rounded:
        value = np.where(np.eye(rows, columns), float(diagonal), float(elsewhere))
        return Rounded(value, np.zeros((RUNS, rows, columns)))

    def add(self, a: Rounded, b: Rounded) -> Rounded:
        size = np.abs(a.value) + np.abs(b.value)
        return self._rounded(a.value + b.value, a.errors + b.errors, size)

    def multiply(self, a: Rounded, b: Rounded) -> Rounded:
        carried = a.errors @ b.value + a.value @ b.errors
        return self._rounded(a.value @ b.value, carried, np.abs(a.value) @ np.abs(b.value))

    def multiply_entries(self, a: Rounded, b: Rounded) -> Rounded:
        value = a.value * b.value
        return self._rounded(value, a.errors * b.value + a.value * b.errors, value)

    def scaled(self, a: Rounded, factor: Rounded) -> Rounded:
        return self.multiply_entries(a, factor)

    def raise_entries(self, a: Rounded, exponent: Expression) -> Rounded:
        value = a.value ** float(exponent)
        relative = a.errors / np.where(a.value == 0, 1, a.value)
        return self._rounded(value, float(exponent) * value * relative, value)

    def transposed(self, a: Rounded) -> Rounded:
        return Rounded(a.value.T, a.errors.mT)

    def inverse(self, a: Rounded) -> Rounded:
        """Each column, or each row, solves a system that is off by a rounding of the whole matrix.

        That covers LU, Cholesky, QR, eigenvalues and the SVD, scaled or not.
        """
        try:
            value = np.asarray(np.linalg.inv(a.value), float)
        except np.linalg.LinAlgError:
            raise Undefined("a matrix is singular") from None
        sizes, norm = np.abs(value), np.abs(a.value).sum(axis=1).max(initial=0)
        whole = np.full(value.shape, norm)
        by_column = value @ self._noise(whole * sizes.max(axis=0, initial=0))
        by_row = self._noise(whole * sizes.max(axis=1, initial=0)[:, None]) @ value
        return Rounded(value, by_column + by_row - value @ a.errors @ value)


def in_floats(
    contract: Contract, arguments: Arguments, forms: int | None = None
) -> tuple[Values, Values]:
    """The outputs by their first form, and the worst typical error among that many forms."""
    points, shapes = contract.points(arguments), contract.shapes(arguments)
    values, errors = {}, {}
    with np.errstate(all="ignore"):
        evaluations = [InFloats(point) for point in points]
        for name, output in contract.outputs.items():
            results = [[at(form) for at in evaluations] for form in output.forms[:forms]]
            worst = np.max([[result.typical_error for result in row] for row in results], axis=0)
            values[name] = np.reshape([result.value for result in results[0]], shapes[name])
            errors[name] = np.where(np.isnan(worst), np.inf, worst).reshape(shapes[name])
    return values, errors
