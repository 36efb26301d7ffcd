"""Trusted: what must hold for an expression to be defined, less what the assumptions ensure."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Literal

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import BINDERS
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import difference
from etaproof.derivations.prover.kernel.ranges import outermost
from etaproof.derivations.prover.kernel.scalar_algebra import is_nonzero, is_positive, is_real
from etaproof.derivations.prover.kernel.translation import Translation

_POSITIVE = sp.Dummy(positive=True).assumptions0
_FINITE = (
    AppliedUndef,
    sp.exp,
    sp.sin,
    sp.cos,
    sp.sinh,
    sp.cosh,
    sp.asin,
    sp.acos,
    sp.erf,
    sp.Abs,
    sp.sign,
)
_MAYBE_INFINITE = (sp.Function, sp.Sum, sp.Product, sp.Integral)
_OF_MATRICES = (sp.Trace, sp.Determinant, MatrixElement)


@dataclass(frozen=True)
class Condition:
    expression: Expression
    must_be: Literal["invertible", "non-zero", "finite", "a size"]

    def __str__(self) -> str:
        return f"{self.expression} is {self.must_be}"

    def at(self, values: Mapping[Expression, Expression]) -> Condition:
        return Condition(self.expression.xreplace(values), self.must_be)


class Sign(IntEnum):
    """What is known of a symmetric matrix's eigenvalues."""

    UNKNOWN = 0
    SEMIDEFINITE = 1
    DEFINITE = 2


def matrix_scalars(node: Expression) -> list[Expression]:
    """The traces, determinants and entries that a scalar is a formula of."""
    if isinstance(node, _OF_MATRICES):
        return [node]
    return list(dict.fromkeys(own for part in node.args for own in matrix_scalars(part)))


def _parts(node: Expression) -> Iterator[Expression]:
    for argument in () if isinstance(node, BINDERS) else node.args:
        yield from _parts(argument)
    yield node


@lru_cache(maxsize=4096)
def _needed_for(assumptions: Claim, expression: Expression) -> tuple[Condition, ...]:
    facts = Definiteness(assumptions.about(expression, expression))
    return tuple(own for node in dict.fromkeys(_parts(expression)) for own in facts.needed_at(node))


@lru_cache(maxsize=4096)
def _symbol_for(assumptions: Claim, atom: Expression) -> Expression:
    known = Definiteness(assumptions.about(atom, atom))._known_of(atom)
    return sp.Dummy(**dict.fromkeys(known, True))


@lru_cache(maxsize=4096)
def _plain_sizes(node: Expression) -> frozenset[Expression]:
    """Symbols that are the size of a matrix, but are not declared to be positive integers."""
    own = (side for side in _doubtful_sides(node) if side.is_Symbol)
    return frozenset(own).union(*map(_plain_sizes, node.args))


def _doubtful_sides(node: Expression) -> list[Expression]:
    sides = sp.Tuple(*node.shape) if isinstance(node, sp.MatrixExpr) else ()
    return [side for side in sides if not _is_size(side)]


def _is_size(number: Expression) -> bool:
    return bool(number.is_positive and number.is_integer)


class Definiteness:
    """What follows from the matrices that a claim assumes positive definite or invertible."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self._assumptions, self._translation = claim.assumptions, Translation(claim)
        self._signs: dict[Expression, Sign] = {}
        self._signed: dict[Expression, Expression] = {}

    def needed_for(self, expression: Expression) -> list[Condition]:
        """For it to be defined."""
        return [] if not expression.args else list(_needed_for(self._assumptions, expression))

    def needed_at(self, node: Expression) -> list[Condition]:
        """For it to be defined where its parts are."""
        if isinstance(node, (sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.OneMatrix)):
            return [Condition(side, "a size") for side in _doubtful_sides(node)]
        is_power = isinstance(node, (sp.Pow, sp.MatPow))
        if (is_power and not node.exp.is_nonnegative) or isinstance(node, sp.log):
            return self.needed_to_invert(node.args[0])
        if isinstance(node, (sp.Sum, sp.Product)):
            term, _, *ends = outermost(node)
            is_finite = all(self.with_signs(end).is_integer for end in ends)
            return [] if is_finite and not self.needed_for(term) else [Condition(node, "finite")]
        if isinstance(node, _MAYBE_INFINITE) and not (isinstance(node, _FINITE) or node.is_finite):
            return [Condition(node, "finite")]
        return []

    def needed_to_meet(self, condition: Condition) -> list[Condition]:
        node = condition.expression
        if node.has(sp.nan, sp.zoo):
            return [condition]
        if condition.must_be == "finite":
            return self.needed_for(node)
        if condition.must_be == "a size":
            return [] if _is_size(node) else [condition]
        return [*self.needed_for(node), *self.needed_to_invert(node)]

    def is_taken_as_invertible(self, matrix: Expression) -> bool:
        """By an assumption, or by the claim's inverting it."""
        powers = sp.Tuple(*self.claim.expressions).atoms(sp.MatPow)
        is_inverted = any(own.base == matrix and own.exp.is_negative for own in powers)
        return is_inverted or not self.needed_to_invert(matrix)

    def with_signs(self, scalar: Expression) -> Expression:
        """With a symbol for each size, trace and determinant, which has what sign is known."""
        if scalar.is_Number:
            return scalar
        for side in _plain_sizes(scalar):
            self._signed.setdefault(side, sp.Dummy(positive=True, integer=True))
        for atom in matrix_scalars(scalar):
            self._signed.setdefault(atom, _symbol_for(self._assumptions, atom))
        return scalar.xreplace(self._signed) if self._signed else scalar

    def _known_of(self, atom: Expression) -> list[str]:
        matrix, sign = atom.args[0], Sign.UNKNOWN
        if not isinstance(atom, MatrixElement) or matrix.shape == (1, 1):
            sign = self.sign(matrix)
        if isinstance(atom, sp.Trace) and isinstance(matrix, sp.MatMul):
            scalar, factors = matrix.as_coeff_matrices()  # tr(PQ) = tr(P^½ Q P^½)
            sign = max(sign, min(self._scalar_sign(scalar), self._sign_of_halves(factors)))
        if sign and isinstance(atom, sp.Determinant) and not self.needed_to_invert(matrix):
            sign = Sign.DEFINITE
        if sign:
            return ["positive" if sign is Sign.DEFINITE else "nonnegative"]
        return ["real"] * self.is_real(matrix)

    def meets_assumptions(self, value: Expression, symbol: Expression) -> bool:
        signed = self.with_signs(value)
        if symbol.assumptions0 == _POSITIVE:
            return is_positive(signed)
        return bool(sp.check_assumptions(signed, against=symbol))

    def is_real(self, node: Expression) -> bool:
        if not node.is_Matrix:
            return is_real(self.with_signs(node))
        if isinstance(node, (sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.OneMatrix)):
            return True
        if isinstance(node, sp.MatPow):
            return bool(node.exp.is_Integer) and self.is_real(node.base)
        is_known = isinstance(node, (sp.MatAdd, sp.MatMul, sp.Transpose))
        return is_known and all(map(self.is_real, node.args))

    def needed_to_invert(self, node: Expression) -> list[Condition]:
        if not isinstance(node, sp.MatrixExpr):
            return self._needed_to_divide(node)
        if node in self.claim.invertible or self.sign(node) is Sign.DEFINITE:
            return []
        if isinstance(node, (sp.Transpose, sp.MatPow)):
            return self.needed_to_invert(node.args[0])
        if isinstance(node, sp.MatMul):
            scalar, factors = node.as_coeff_matrices()
            if all(factor.rows == factor.cols for factor in factors):
                return [c for part in (scalar, *factors) for c in self.needed_to_invert(part)]
        return [] if self._is_shifted_product(node) else [Condition(node, "invertible")]

    def sign(self, node: Expression) -> Sign:
        """Wherever it is defined."""
        if node not in self._signs:
            self._signs[node] = self._sign(node)
        return self._signs[node]

    def _sign(self, node: Expression) -> Sign:
        signs = (
            Sign.DEFINITE if relation == ">" else Sign.SEMIDEFINITE
            for larger, relation, smaller in self.claim.ordered
            if larger.is_Matrix and self._is_same(node, difference(larger, smaller))
        )
        return max([self._built_sign(node), *signs])

    def _is_same(self, left: Expression, right: Expression) -> bool:
        with suppress(OutOfScope):
            return self._translation.of(left).equals(self._translation.of(right))
        return False

    def _built_sign(self, node: Expression) -> Sign:
        if node in self.claim.spd or isinstance(node, sp.Identity):
            return Sign.DEFINITE
        if isinstance(node, sp.ZeroMatrix):
            return Sign.SEMIDEFINITE
        if isinstance(node, sp.Transpose):
            return self.sign(node.arg)
        if isinstance(node, sp.MatPow) and node.exp.is_Integer:
            if sign := self.sign(node.base):
                return Sign.DEFINITE if node.exp <= 0 else sign  # an inverse is not singular
            return self._sign_of_product([node.base] * 2) if node.exp.is_even else sign
        if isinstance(node, sp.MatAdd):
            signs = [self.sign(term) for term in node.args]
            return min(signs) and max(signs)
        if isinstance(node, sp.MatMul):
            scalar, factors = node.as_coeff_matrices()
            return min(self._scalar_sign(scalar), self._sign_of_product(factors))
        return Sign.UNKNOWN

    def _sign_of_product(self, factors: list[Expression]) -> Sign:
        """For a real X, X M Xᵀ is semidefinite if M is, and definite too if X is invertible."""
        if len(factors) <= 1:
            return self.sign(factors[0]) if factors else Sign.DEFINITE
        first, *middle, last = factors
        if not (self._is_same(sp.Transpose(first), last) and self.is_real(first)):
            return Sign.UNKNOWN
        full_rank = first.rows == first.cols and not self.needed_to_invert(first)
        return min(self._sign_of_product(middle), Sign.DEFINITE if full_rank else Sign.SEMIDEFINITE)

    def _is_shifted_product(self, node: Expression) -> bool:
        """I + PQ with P and Q semidefinite: PQ has the eigenvalues of P^½ Q P^½, none negative."""
        if not isinstance(node, sp.MatAdd) or len(node.args) != 2:
            return False
        terms = [(t if t.is_MatMul else sp.MatMul(t)).as_coeff_matrices() for t in node.args]
        for (size, matrices), (scalar, factors) in (terms, terms[::-1]):
            if (
                matrices == [sp.Identity(node.rows)]
                and is_positive(size)
                and self._scalar_sign(scalar)
            ):
                return bool(self._sign_of_halves(factors))
        return False

    def _sign_of_halves(self, factors: list[Expression]) -> Sign:
        """What is known of both P and Q, for the best way to write the product as PQ."""
        cuts = [(factors[:cut], factors[cut:]) for cut in range(1, len(factors))]
        return max((min(map(self._sign_of_product, own)) for own in cuts), default=Sign.UNKNOWN)

    def _needed_to_divide(self, scalar: Expression) -> list[Condition]:
        if scalar.is_Mul:
            return [c for factor in scalar.args for c in self._needed_to_divide(factor)]
        if scalar.is_Pow:
            return self._needed_to_divide(scalar.base)
        if isinstance(scalar, sp.Determinant):
            return self.needed_to_invert(scalar.arg)
        return [] if is_nonzero(self.with_signs(scalar)) else [Condition(scalar, "non-zero")]

    def _scalar_sign(self, scalar: Expression) -> Sign:
        if is_positive(signed := self.with_signs(scalar)):
            return Sign.DEFINITE
        return Sign.SEMIDEFINITE if is_positive(signed, strictly=False) else Sign.UNKNOWN
