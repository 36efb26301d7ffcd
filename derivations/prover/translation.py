"""Trusted: a claim as a noncommutative polynomial, with the relations that its letters obey."""

import operator
from functools import reduce

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.polynomial import Alphabet, Polynomial

ONE = sp.S.One
_ENTRY_OF_1X1 = (sp.Trace, sp.Determinant, MatrixElement)


class Translation:
    """Every polynomial in `relations` is zero wherever the claim's sides are defined."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.alphabet = Alphabet()
        self.relations: list[Polynomial] = []
        self._letters: dict[Expression, Polynomial] = {}
        self._inverses: list[tuple[Polynomial, Polynomial]] = []
        self._multiples: list[tuple[Polynomial, dict[Expression, Polynomial]]] = []

    def goal(self) -> Polynomial:
        """lhs − rhs. The relations are complete once this has been called."""
        goal = self.of(self.claim.lhs) - self.of(self.claim.rhs)
        for left, right in self.claim.given:
            self._relate(self.of(left) - self.of(right))
        if self.claim.given:  # an equation can be cancelled by an inverse that nobody wrote
            for symbol in self.claim.spd + self.claim.invertible:
                self._inverse(self.of(symbol))
        self._let_multiples_commute()
        return goal

    def of(self, node: Expression) -> Polynomial:
        """The polynomial of a matrix expression. A scalar counts as a 1×1 matrix."""
        if not isinstance(node, sp.MatrixExpr):
            return self._scalar(node)
        if isinstance(node, sp.MatrixSymbol):
            return self._letter(node, symmetric=node in self.claim.spd + self.claim.symmetric)
        if isinstance(node, sp.Identity):
            return Polynomial.identity(node.rows)
        if isinstance(node, sp.ZeroMatrix):
            return Polynomial(node.shape, {})
        if isinstance(node, sp.OneMatrix):
            return self._ones(node.rows) * self.alphabet.transposed(self._ones(node.cols))
        if isinstance(node, sp.Transpose):
            return self.alphabet.transposed(self.of(node.arg))
        if isinstance(node, sp.MatAdd):
            return reduce(operator.add, map(self.of, node.args))
        if isinstance(node, sp.MatMul):
            scalar, factors = node.as_coeff_matrices()
            return self._times(scalar, reduce(operator.mul, map(self.of, factors)))
        if isinstance(node, sp.MatPow) and node.exp.is_Integer:
            return self._power(node.base, int(node.exp))
        raise OutOfScope(f"the prover has no rule for {type(node).__name__} in {node}")

    def _scalar(self, node: Expression) -> Polynomial:
        if not node.is_commutative:
            raise OutOfScope(f"{node} cannot be a coefficient of matrices")
        if not node.has(sp.MatrixSymbol):
            return Polynomial.identity(ONE).scaled(node)
        if isinstance(node, _ENTRY_OF_1X1) and node.args[0].shape == (1, 1):
            return self.of(node.args[0])
        if node.is_Add or node.is_Mul:
            return reduce(operator.add if node.is_Add else operator.mul, map(self.of, node.args))
        if node.is_Pow and node.exp.is_Integer:
            return self._power(node.base, int(node.exp))
        return Polynomial.identity(ONE).scaled(node)

    def _power(self, base: Expression, exponent: int) -> Polynomial:
        factor = self.of(base) if exponent >= 0 else self._inverse_of(base)
        return reduce(operator.mul, [factor] * abs(exponent), Polynomial.identity(factor.shape[0]))

    def _inverse_of(self, node: Expression) -> Polynomial:
        if isinstance(node, sp.MatMul):
            scalar, factors = node.as_coeff_matrices()
            # A product of square matrices is invertible only if each factor is.
            if all(factor.rows == factor.cols for factor in factors):
                inverses = [self._inverse_of(factor) for factor in reversed(factors)]
                return self._times(1 / scalar, reduce(operator.mul, inverses))
        return self._inverse(self.of(node))

    def _inverse(self, matrix: Polynomial) -> Polynomial:
        transposed = self.alphabet.transposed(matrix)
        for known, inverse in self._inverses:
            if known.equals(matrix):
                return inverse
            if known.equals(transposed):
                return self.alphabet.transposed(inverse)
        symmetric = matrix.shape == (1, 1) or matrix.equals(transposed)
        inverse = self.alphabet.new_letter(matrix.shape, symmetric=symmetric)
        self._inverses.append((matrix, inverse))
        for product in (matrix * inverse, inverse * matrix):
            self._relate(product - Polynomial.identity(matrix.shape[0]))
        return inverse

    def _letter(self, node: Expression, *, symmetric: bool) -> Polynomial:
        if node not in self._letters:
            self._letters[node] = self.alphabet.new_letter(node.shape, symmetric=symmetric)
        return self._letters[node]

    def _ones(self, size: Expression) -> Polynomial:
        if size == 1:
            return Polynomial.identity(ONE)
        column = sp.OneMatrix(size, 1)
        if column not in self._letters:
            ones = self._letter(column, symmetric=False)
            self._relate(self.alphabet.transposed(ones) * ones - self.of(size))
        return self._letters[column]

    def _times(self, scalar: Expression, matrix: Polynomial) -> Polynomial:
        """A scalar that is made of 1×1 products becomes a letter for that multiple of I."""
        plain, mixed = scalar.as_independent(sp.MatrixSymbol, as_Add=False)
        value, matrix = self.of(mixed), matrix.scaled(plain)
        if set(value.terms) <= {()}:
            return matrix.scaled(value.terms.get((), sp.S.Zero))
        rows, columns = matrix.shape
        if rows == 1 or columns == 1:
            return value * matrix if rows == 1 else matrix * value
        by_size = next((sizes for known, sizes in self._multiples if known.equals(value)), None)
        if by_size is None:
            by_size = {ONE: value}
            self._multiples.append((value, by_size))
        return self._multiple(by_size, rows) * matrix

    def _multiple(self, by_size: dict[Expression, Polynomial], size: Expression) -> Polynomial:
        if size not in by_size:
            by_size[size] = self.alphabet.new_letter((size, size), symmetric=True)
        return by_size[size]

    def _let_multiples_commute(self) -> None:
        for _, by_size in self._multiples:
            for number, (rows, columns) in list(enumerate(self.alphabet.shapes)):
                letter = self.alphabet.product((number,))
                left, right = self._multiple(by_size, rows), self._multiple(by_size, columns)
                self._relate(left * letter - letter * right)

    def _relate(self, zero: Polynomial) -> None:
        for relation in (zero, self.alphabet.transposed(zero)):
            if relation.terms and relation not in self.relations:
                self.relations.append(relation)
