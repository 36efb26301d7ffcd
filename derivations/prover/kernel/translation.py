"""Trusted: a claim as a noncommutative polynomial, with the relations that its letters obey."""

import operator
from functools import reduce

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.polynomial import Alphabet, Polynomial

ONE = sp.S.One
_ENTRY_OF_1X1 = (sp.Trace, sp.Determinant, MatrixElement)


class Translation:
    """Each relation is zero wherever all that has been translated is defined."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.alphabet = Alphabet()
        self.relations: list[Polynomial] = []
        self.meanings: list[Expression] = []
        """Of each letter."""
        self.multiples: dict[int, tuple[Polynomial, int]] = {}
        """The letters that are I times a power of a 1×1 polynomial."""
        self._known: dict[Expression, Polynomial] = {}
        self._letters: dict[Expression, Polynomial] = {}
        self._inverses: list[tuple[Polynomial, Polynomial]] = []
        self._scalars: list[tuple[Polynomial, Expression, dict[Expression, Polynomial]]] = []

    def goal(self) -> Polynomial:
        return self.of(self.claim.lhs) - self.of(self.claim.rhs)

    def all_relations(self) -> list[Polynomial]:
        """Those of what has been translated so far, and those that are given."""
        for left, right in self.claim.given:
            self._relate(self.of(left) - self.of(right))
        if self.claim.given:  # an equation can be cancelled by an inverse that nobody wrote
            for symbol in self.claim.spd + self.claim.invertible:
                self._inverse(symbol)
        self._let_multiples_commute()
        return list(self.relations)

    def of(self, node: Expression) -> Polynomial:
        """The polynomial of a matrix expression. A scalar counts as a 1×1 matrix."""
        if node not in self._known:
            self._known[node] = self._of(node)
        return self._known[node]

    def _of(self, node: Expression) -> Polynomial:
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
        if not any(own.args[0].shape == (1, 1) for own in node.atoms(*_ENTRY_OF_1X1)):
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
        if isinstance(node, (sp.Identity, sp.Inverse)):
            return self.of(node.arg if isinstance(node, sp.Inverse) else node)
        if isinstance(node, sp.MatMul):
            scalar, factors = node.as_coeff_matrices()
            # A product of square matrices is invertible only if each factor is.
            if all(factor.rows == factor.cols for factor in factors):
                inverses = [self._inverse_of(factor) for factor in reversed(factors)]
                return self._times(1 / scalar, reduce(operator.mul, inverses))
        return self._inverse(node)

    def _inverse(self, node: Expression) -> Polynomial:
        matrix = self.of(node)
        transposed = self.alphabet.transposed(matrix)
        for known, inverse in self._inverses:
            if known.equals(matrix):
                return inverse
            if known.equals(transposed):
                return self.alphabet.transposed(inverse)
        symmetric = matrix.shape == (1, 1) or matrix.equals(transposed)
        if matrix.shape == (1, 1):
            self.multiples[len(self.meanings)] = matrix, -1
        meaning = sp.Inverse(node) if node.is_Matrix else sp.MatMul(1 / node, sp.Identity(1))
        inverse = self._new_letter(meaning, symmetric=symmetric)
        self._inverses.append((matrix, inverse))
        for product in (matrix * inverse, inverse * matrix):
            self._relate(product - Polynomial.identity(matrix.shape[0]))
        return inverse

    def _letter(self, node: Expression, *, symmetric: bool) -> Polynomial:
        if node not in self._letters:
            self._letters[node] = self._new_letter(node, symmetric=symmetric)
        return self._letters[node]

    def _new_letter(self, meaning: Expression, *, symmetric: bool) -> Polynomial:
        self.meanings += [meaning] if symmetric else [meaning, sp.Transpose(meaning)]
        return self.alphabet.new_letter(meaning.shape, symmetric=symmetric)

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
        plain, mixed = scalar.as_independent(*_ENTRY_OF_1X1, as_Add=False)
        value, matrix = self.of(mixed), matrix.scaled(plain)
        if set(value.terms) <= {()}:
            return matrix.scaled(value.terms.get((), sp.S.Zero))
        rows, columns = matrix.shape
        if rows == 1 or columns == 1:
            return value * matrix if rows == 1 else matrix * value
        number = next((k for k, own in enumerate(self._scalars) if own[0].equals(value)), -1)
        if number < 0:
            self._scalars.append((value, mixed, {ONE: value}))
        return self._multiple(number, rows) * matrix

    def _multiple(self, number: int, size: Expression) -> Polynomial:
        value, scalar, by_size = self._scalars[number]
        if size not in by_size:
            self.multiples[len(self.meanings)] = value, 1
            by_size[size] = self._new_letter(sp.MatMul(scalar, sp.Identity(size)), symmetric=True)
        return by_size[size]

    def _let_multiples_commute(self) -> None:
        for scalar in range(len(self._scalars)):
            for number, (rows, columns) in list(enumerate(self.alphabet.shapes)):
                letter = self.alphabet.product((number,))
                left, right = self._multiple(scalar, rows), self._multiple(scalar, columns)
                self._relate(left * letter - letter * right)

    def _relate(self, zero: Polynomial) -> None:
        for relation in (zero, self.alphabet.transposed(zero)):
            if relation.terms and relation not in self.relations:
                self.relations.append(relation)
