"""Evaluating expressions without rounding. This is the reference that everything is held to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.polys.matrices import DomainMatrix
from sympy.polys.matrices.exceptions import DMNonInvertibleMatrixError

from etaproof.derivations.evaluation import Evaluation, Undefined
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.intervals import is_certainly_nonzero, sign_of

Number = int | float | Fraction
_ROOT_DIGITS = 70
LONGEST_SUM = 1000


@dataclass(frozen=True)
class ExactMatrix:
    """Entries over one denominator, which spares a gcd at every operation."""

    numerators: DomainMatrix
    denominator: int

    @staticmethod
    def of_numbers(rows: Sequence[Sequence[Number]], columns: int) -> ExactMatrix:
        ratios = [[entry.as_integer_ratio() for entry in row] for row in rows]
        common = math.lcm(*{bottom for row in ratios for _, bottom in row})
        integers = [
            [sp.ZZ.dtype(top * (common // bottom)) for top, bottom in row] for row in ratios
        ]
        return ExactMatrix(DomainMatrix(integers, (len(rows), columns), sp.ZZ), common)

    @staticmethod
    def of_matrix(matrix: Expression) -> ExactMatrix:
        rows = matrix.tolist()
        if all(entry.is_Rational for entry in matrix):
            fractions = [[Fraction(entry.p, entry.q) for entry in row] for row in rows]
            return ExactMatrix.of_numbers(fractions, matrix.cols)
        entries = [[sp.EX.from_sympy(_finite(entry)) for entry in row] for row in rows]
        return ExactMatrix(DomainMatrix(entries, matrix.shape, sp.EX), 1)

    @property
    def shape(self) -> tuple[int, int]:
        return tuple(self.numerators.shape)

    def to_matrix(self) -> Expression:
        if self.numerators.domain != sp.ZZ:
            return sp.ImmutableMatrix(self.numerators.to_Matrix() / self.denominator)
        rational = self.numerators.to_field() * sp.QQ(1, self.denominator)
        return rational.to_Matrix().as_immutable()

    def times(self, factor: int) -> DomainMatrix:
        """The numerators, multiplied by an integer."""
        return self.numerators if factor == 1 else self.numerators * factor


class Exactly(Evaluation):
    """Scalars evaluate to SymPy numbers, and matrices to ExactMatrix.

    Values are SymPy numbers and matrices, Python numbers (a float stands for the binary fraction
    that it holds), or arrays or lists of rows. A flat list is a column.
    """

    def __init__(self, values: Mapping[Expression, Any], *, round_roots: bool = False) -> None:
        """With `round_roots`, a root is a fraction with 70 right digits, which is much faster."""
        super().__init__({symbol: _exact(symbol, value) for symbol, value in values.items()})
        self._round_roots = round_roots

    def expression(self, node: Expression) -> Expression:
        """The value as a SymPy number or explicit matrix."""
        value = self(node)
        return value.to_matrix() if isinstance(value, ExactMatrix) else value

    def ratios(self, node: Expression) -> tuple[list[int], int]:
        """The entries of a rational value, row by row, as integers over one denominator."""
        value = self(node)
        if isinstance(value, ExactMatrix):
            return [int(top) for top in value.numerators.to_list_flat()], value.denominator
        return [int(value.p)], int(value.q)

    def scalar(self, node: Expression) -> Expression:
        if isinstance(node, sp.Indexed):
            return self._indexed(node)
        if node.is_Symbol:
            raise KeyError(f"no value was given for {node}")
        if node.is_Atom:
            return _finite(node)
        if isinstance(node, sp.Trace):
            return self.expression(node.arg).trace()
        if isinstance(node, sp.Determinant):
            return self.expression(node.arg).det()
        if isinstance(node, MatrixElement):
            return self._entry(node)
        if isinstance(node, (sp.Sum, sp.Product)):
            return self._written_out(node)
        if isinstance(node, sp.Piecewise) and not node.has(sp.MatrixSymbol):
            return self._branch(node)
        is_known = isinstance(node, (sp.Add, sp.Mul, sp.Pow, sp.Function, sp.Max, sp.Min))
        if not is_known or any(isinstance(argument, sp.MatrixExpr) for argument in node.args):
            raise OutOfScope(f"{type(node).__name__} cannot be evaluated exactly")
        arguments = [self(argument) for argument in node.args]
        if node.is_Pow and arguments[1].is_negative and not is_certainly_nonzero(arguments[0]):
            raise Undefined(f"{node.base} is zero")
        if (
            node.is_Pow
            and self._round_roots
            and not node.exp.is_Integer
            and arguments[0].is_Rational
            and arguments[0] > 0
        ):
            return sp.Rational(sp.Float(arguments[0], _ROOT_DIGITS) ** arguments[1])
        if node.is_Add or node.is_Mul or all(a.is_Rational for a in arguments):
            try:
                return _finite(node.func(*arguments))
            except ValueError as error:
                raise Undefined(str(error)) from None
        return _of_irrationals(node.func, arguments)

    def _branch(self, node: Expression) -> Expression:
        for value, condition in node.args:
            tests = condition.atoms(sp.core.relational.Relational)
            truths = {test: test.func(_sign(self(test.lhs) - self(test.rhs)), 0) for test in tests}
            if condition.xreplace(truths) is sp.true:
                return self(value)
        raise Undefined("no branch applies")

    def _entry(self, node: Expression) -> Expression:
        matrix, row, column = self.expression(node.parent), self(node.i), self(node.j)
        if row not in range(matrix.rows) or column not in range(matrix.cols):
            raise Undefined(f"{node} is outside the matrix")
        return matrix[row, column]

    def _indexed(self, node: Expression) -> Expression:
        """A value for the base stands for each entry that has none of its own."""
        entry = node.base[tuple(map(self, node.indices))]
        if (value := self.point.get(entry, self.point.get(node.base))) is None:
            raise Undefined(f"no value was given for {entry}")
        return value

    def _written_out(self, node: Expression) -> Expression:
        *inner, (index, low, high) = node.limits
        term = node.func(node.function, *inner) if inner else node.function
        low, high = self(low), self(high)
        if not (low.is_Integer and high.is_Integer and 0 <= high - low + 1 <= LONGEST_SUM):
            raise Undefined(f"{node} does not run over a short range of integers")
        terms = (Exactly({**self.point, index: i})(term) for i in range(low, high + 1))
        return (sp.Add if isinstance(node, sp.Sum) else sp.Mul)(*terms)

    def other_matrix(self, node: Expression) -> ExactMatrix:
        if isinstance(node, sp.MatrixBase):
            return ExactMatrix.of_matrix(node.applyfunc(self))
        if isinstance(node, sp.BlockMatrix):
            rows = (sp.Matrix.hstack(*map(self.expression, row)) for row in node.blocks.tolist())
            return ExactMatrix.of_matrix(sp.Matrix.vstack(*rows))
        raise OutOfScope(f"{type(node).__name__} cannot be evaluated exactly")

    def number(self, value: int) -> Expression:
        return sp.Integer(value)

    def size(self, node: Expression) -> int:
        return int(self(node))

    def filled(self, rows: int, columns: int, diagonal: int, elsewhere: int) -> ExactMatrix:
        inside, outside = sp.ZZ(diagonal), sp.ZZ(elsewhere)
        entries = [[inside if i == j else outside for j in range(columns)] for i in range(rows)]
        return ExactMatrix(DomainMatrix(entries, (rows, columns), sp.ZZ), 1)

    def add(self, a: ExactMatrix, b: ExactMatrix) -> ExactMatrix:
        common = math.lcm(a.denominator, b.denominator)
        total = a.times(common // a.denominator) + b.times(common // b.denominator)
        return ExactMatrix(total, common)

    def multiply(self, a: ExactMatrix, b: ExactMatrix) -> ExactMatrix:
        return ExactMatrix(a.numerators * b.numerators, a.denominator * b.denominator)

    def multiply_entries(self, a: ExactMatrix, b: ExactMatrix) -> ExactMatrix:
        return ExactMatrix.of_matrix(a.to_matrix().multiply_elementwise(b.to_matrix()))

    def raise_entries(self, a: ExactMatrix, exponent: Expression) -> ExactMatrix:
        return ExactMatrix.of_matrix(a.to_matrix().applyfunc(lambda entry: entry**exponent))

    def scaled(self, a: ExactMatrix, factor: Expression) -> ExactMatrix:
        if factor.is_Rational:
            return ExactMatrix(a.times(int(factor.p)), a.denominator * int(factor.q))
        return ExactMatrix.of_matrix(a.to_matrix() * factor)

    def transposed(self, a: ExactMatrix) -> ExactMatrix:
        return ExactMatrix(a.numerators.transpose(), a.denominator)

    def inverse(self, a: ExactMatrix) -> ExactMatrix:
        if a.numerators.domain != sp.ZZ:
            matrix = a.to_matrix()
            if not is_certainly_nonzero(determinant := matrix.det(method="berkowitz")):
                raise Undefined("a matrix is singular")
            return ExactMatrix.of_matrix(matrix.adjugate() / determinant)
        try:
            adjugate, determinant = a.numerators.inv_den()
        except DMNonInvertibleMatrixError:
            raise Undefined("a matrix is singular") from None
        shared = math.gcd(a.denominator, int(determinant)) * (1 if determinant > 0 else -1)
        return ExactMatrix(adjugate * (a.denominator // shared), int(determinant) // shared)


def _of_irrationals(function: Expression, arguments: list[Expression]) -> Expression:
    """SymPy would decide signs here by a numerical guess, so it is not asked to evaluate."""
    first = arguments[0]
    if function in (sp.Max, sp.Min):
        for other in arguments[1:]:
            first = other if (_sign(other - first) > 0) == (function is sp.Max) else first
        return first
    if function is sp.sign:
        return sp.Integer(_sign(first))
    if function in (sp.re, sp.im, sp.conjugate) and all(
        a.is_Rational for a in first.as_real_imag()
    ):
        return function(first)
    if function is sp.log and not is_certainly_nonzero(first):
        raise Undefined("the logarithm of zero")
    value = function(*arguments, evaluate=False)
    if not (is_certainly_nonzero(value) or is_certainly_nonzero(value + 1)):
        raise Undefined(f"{function.__name__} has no value that can be vouched for")
    return value


def _sign(number: Expression) -> int:
    sign = sign_of(number)
    if sign is None:
        raise Undefined("a number has no sign that can be vouched for")
    return sign


def _finite(number: Expression) -> Expression:
    if number.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds):
        raise Undefined("a value is not finite")
    return number


def _exact(symbol: Expression, value: Any) -> Any:
    if isinstance(value, sp.MatrixBase):
        return ExactMatrix.of_matrix(value)
    if isinstance(value, (sp.Basic, ExactMatrix)):
        return value
    shape = getattr(value, "shape", ())  # an array knows its columns even when it has no rows
    listed = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(symbol, sp.MatrixSymbol):
        return sp.Rational(*listed.as_integer_ratio())
    rows = [row if isinstance(row, Sequence) else [row] for row in listed]
    return ExactMatrix.of_numbers(rows, len(rows[0]) if rows else math.prod(shape[1:]))
