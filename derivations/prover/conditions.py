"""Trusted: what must hold for an expression to be defined, less what the assumptions ensure."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.scalar_algebra import is_nonzero, is_positive, is_real
from etaproof.derivations.prover.translation import Translation

_FINITE = (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.erf, sp.Abs, sp.sign)
_MAYBE_INFINITE = (sp.Function, sp.Sum, sp.Product, sp.Integral)
_BINDERS = (sp.Limit, sp.Subs, sp.Sum, sp.Product, sp.Integral)


@dataclass(frozen=True)
class Condition:
    expression: Expression
    must_be: Literal["invertible", "non-zero", "finite"]

    def __str__(self) -> str:
        return f"{self.expression} is {self.must_be}"


class Sign(IntEnum):
    """What is known of a symmetric matrix's eigenvalues."""

    UNKNOWN = 0
    SEMIDEFINITE = 1
    DEFINITE = 2


def remaining_conditions(claim: Claim, expressions: Iterable[Expression]) -> tuple[Condition, ...]:
    """The conditions for all of `expressions` to be defined, given the claim's assumptions."""
    facts, found = Definiteness(claim), []
    for node in dict.fromkeys(node for expression in expressions for node in _parts(expression)):
        if isinstance(node, (sp.Pow, sp.MatPow)) and not node.exp.is_nonnegative:
            found += facts.needed_to_invert(node.base)
        elif isinstance(node, sp.log):
            found += facts.needed_to_invert(node.args[0])
        elif isinstance(node, _MAYBE_INFINITE) and not (
            isinstance(node, _FINITE) or node.is_finite
        ):
            found.append(Condition(node, "finite"))
    return tuple(dict.fromkeys(found))


def _parts(node: Expression) -> Iterator[Expression]:
    for argument in () if isinstance(node, _BINDERS) else node.args:
        yield from _parts(argument)
    yield node


class Definiteness:
    """What follows from the matrices that a claim assumes positive definite or invertible."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self._translation = Translation(claim)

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
        if node in self.claim.spd or isinstance(node, sp.Identity):
            return Sign.DEFINITE
        if isinstance(node, sp.ZeroMatrix):
            return Sign.SEMIDEFINITE
        if isinstance(node, sp.Transpose):
            return self.sign(node.arg)
        if isinstance(node, sp.MatPow) and node.exp.is_Integer:
            return self.sign(node.base)
        if isinstance(node, sp.MatAdd):
            signs = [self.sign(term) for term in node.args]
            return min(signs) and max(signs)
        if isinstance(node, sp.MatMul):
            scalar, factors = node.as_coeff_matrices()
            return min(_scalar_sign(scalar), self._sign_of_product(factors))
        return Sign.UNKNOWN

    def _sign_of_product(self, factors: list[Expression]) -> Sign:
        """For a real X, X M Xᵀ is semidefinite if M is, and definite too if X is invertible."""
        if len(factors) <= 1:
            return self.sign(factors[0]) if factors else Sign.DEFINITE
        first, *middle, last = factors
        try:
            mirrored = self._translation.of(sp.Transpose(first)).equals(self._translation.of(last))
        except OutOfScope:
            return Sign.UNKNOWN
        products = first.atoms(sp.MatMul)
        if not mirrored or not all(is_real(part.as_coeff_matrices()[0]) for part in products):
            return Sign.UNKNOWN
        full_rank = first.rows == first.cols and not self.needed_to_invert(first)
        return min(self._sign_of_product(middle), Sign.DEFINITE if full_rank else Sign.SEMIDEFINITE)

    def _is_shifted_product(self, node: Expression) -> bool:
        """I + PQ with P and Q semidefinite: PQ has the eigenvalues of P^½ Q P^½, none negative."""
        if not isinstance(node, sp.MatAdd) or len(node.args) != 2:
            return False
        terms = [(t if t.is_MatMul else sp.MatMul(t)).as_coeff_matrices() for t in node.args]
        for (size, matrices), (scalar, factors) in (terms, terms[::-1]):
            if matrices == [sp.Identity(node.rows)] and is_positive(size) and _scalar_sign(scalar):
                return any(
                    self._sign_of_product(factors[:cut]) and self._sign_of_product(factors[cut:])
                    for cut in range(1, len(factors))
                )
        return False

    def _needed_to_divide(self, scalar: Expression) -> list[Condition]:
        if scalar.is_Mul:
            return [c for factor in scalar.args for c in self._needed_to_divide(factor)]
        if scalar.is_Pow:
            return self._needed_to_divide(scalar.base)
        return [] if is_nonzero(scalar) else [Condition(scalar, "non-zero")]


def _scalar_sign(scalar: Expression) -> Sign:
    if is_positive(scalar):
        return Sign.DEFINITE
    return Sign.SEMIDEFINITE if is_positive(scalar, strictly=False) else Sign.UNKNOWN
