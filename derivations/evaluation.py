"""Walking a derived expression with numbers in it. A subclass supplies the arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import reduce
from typing import Any

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope


class Undefined(ArithmeticError):
    """The expression has no value at this point: a matrix is singular, or a denominator is zero."""


class Evaluation(ABC):
    """Call it with expressions. What they have in common is computed once."""

    def __init__(self, values: Mapping[Expression, Any]) -> None:
        self.point = dict(values)
        for symbol, value in values.items():
            if isinstance(symbol, sp.MatrixSymbol):
                sides = zip(symbol.shape, value.shape, strict=True)
                self.point.update({side: self.number(n) for side, n in sides if side.is_Symbol})
        self._known = dict(self.point)

    def __call__(self, node: Expression) -> Any:
        if node not in self._known:
            is_matrix = isinstance(node, sp.MatrixExpr)
            self._known[node] = self._matrix(node) if is_matrix else self.scalar(node)
        return self._known[node]

    def _matrix(self, node: Expression) -> Any:
        if isinstance(node, sp.MatAdd):
            return reduce(self.add, map(self, node.args))
        if isinstance(node, sp.MatMul):
            return self._product(node)
        if isinstance(node, sp.Transpose):
            return self.transposed(self(node.arg))
        if isinstance(node, sp.Inverse):
            return self.inverse(self(node.arg))
        if isinstance(node, sp.MatPow) and node.exp.is_Integer and node.exp:
            base = self(node.base if node.exp > 0 else sp.Inverse(node.base))
            return reduce(self.multiply, [base] * abs(int(node.exp)))
        if isinstance(node, sp.HadamardProduct):
            return reduce(self.multiply_entries, map(self, node.args))
        if isinstance(node, sp.HadamardPower) and node.exp.is_Rational:
            return self.raise_entries(self(node.base), node.exp)
        if isinstance(node, (sp.Identity, sp.ZeroMatrix, sp.OneMatrix)):
            rows, columns = (self.size(side) for side in node.shape)
            diagonal = int(not isinstance(node, sp.ZeroMatrix))
            return self.filled(rows, columns, diagonal, int(isinstance(node, sp.OneMatrix)))
        return self.other_matrix(node)

    def _product(self, node: Expression) -> Any:
        matrices, scalars = sp.sift(node.args, lambda a: isinstance(a, sp.MatrixExpr), binary=True)
        factors = [self(matrix) for matrix in matrices]
        if node.cols == 1 and node.rows != 1:  # from the vector's end, no large matrix is formed
            product = reduce(lambda right, left: self.multiply(left, right), reversed(factors))
        else:
            product = reduce(self.multiply, factors)
        return reduce(self.scaled, map(self, scalars), product)

    def other_matrix(self, node: Expression) -> Any:
        raise OutOfScope(f"{type(node).__name__} cannot be evaluated")

    @abstractmethod
    def scalar(self, node: Expression) -> Any: ...
    @abstractmethod
    def number(self, value: int) -> Any: ...
    @abstractmethod
    def size(self, node: Expression) -> int: ...
    @abstractmethod
    def filled(self, rows: int, columns: int, diagonal: int, elsewhere: int) -> Any: ...
    @abstractmethod
    def add(self, a: Any, b: Any) -> Any: ...
    @abstractmethod
    def multiply(self, a: Any, b: Any) -> Any: ...
    @abstractmethod
    def multiply_entries(self, a: Any, b: Any) -> Any: ...
    @abstractmethod
    def raise_entries(self, a: Any, exponent: Expression) -> Any: ...
    @abstractmethod
    def scaled(self, a: Any, factor: Any) -> Any: ...
    @abstractmethod
    def transposed(self, a: Any) -> Any: ...
    @abstractmethod
    def inverse(self, a: Any) -> Any: ...
