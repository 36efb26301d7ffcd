"""Trusted: the joint distribution of a claim's normal variables, given any linear forms."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import OPERATORS
from etaproof.derivations.prover.claim import Claim, Declaration
from etaproof.derivations.prover.kernel.building import product
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.scalar_algebra import vanishes
from etaproof.derivations.prover.kernel.strands import (
    COLUMN,
    FIRST,
    SHUT,
    UNIT,
    Strand,
    collected,
    expanded,
    flipped,
    matrix_of,
    traced,
)

_REAL = sp.Dummy(real=True).assumptions0


class Linear(NamedTuple):
    """The column mean + Σ loadings[j]·eⱼ, where eⱼ is the noise of the jth declaration."""

    mean: Expression
    loadings: tuple[Expression, ...]

    def plus(self, weight: Expression, other: Linear) -> Linear:
        pairs = zip((self.mean, *self.loadings), (other.mean, *other.loadings), strict=True)
        mean, *loadings = (collected(a.shape, [a, product(weight, b)]) for a, b in pairs)
        return Linear(mean, tuple(loadings))


def as_matrix(node: Expression) -> Expression:
    return node if node.is_Matrix else product(node, UNIT)


class JointNormal:
    def __init__(self, claim: Claim) -> None:
        self.facts, self.variables = Definiteness(claim), claim.random
        self.noises = [as_matrix(own.covariance) for own in claim.normal]
        self.forms: list[Linear] = []
        """Of each variable."""
        for k, own in enumerate(claim.normal):
            self._require_normal(own, self.variables[k:])
            mean, loadings = self.linear(own.mean)
            noise = sp.Identity(mean.rows)
            self.forms.append(Linear(mean, (*loadings[:k], noise, *loadings[k + 1 :])))

    def _require_normal(self, declaration: Declaration, undeclared: Sequence[Expression]) -> None:
        x, mean, covariance = declaration
        is_real = isinstance(x, sp.Symbol) and x.assumptions0 == _REAL
        shapes = [as_matrix(own).shape for own in declaration]
        size = shapes[0][0]
        if not (is_real or isinstance(x, sp.MatrixSymbol)) or self.variables.count(x) > 1:
            raise OutOfScope(f"{x} must be a real symbol or a column, and be declared once")
        if shapes != [(size, 1), (size, 1), (size, size)]:
            raise OutOfScope(f"the mean and the covariance of {x} do not fit its shape")
        if sp.Tuple(mean, covariance).has(*OPERATORS):
            raise OutOfScope(f"the mean and the covariance of {x} must be written out")
        if mean.has(*undeclared) or covariance.has(*self.variables):
            raise OutOfScope(f"of {x}, only the mean may be random, through earlier variables")
        self._require_real(mean)
        if not (self.facts.sign(as_matrix(covariance)) or self._is_given_as_variance(covariance)):
            sign = "positive semidefinite" if covariance.is_Matrix else "nonnegative"
            raise OutOfScope(f"{covariance}, the variance of {x}, is not shown to be {sign}")

    def _is_given_as_variance(self, value: Expression) -> bool:
        excesses = (a - b for a, _, b in self.facts.claim.ordered if not a.is_Matrix)
        return not value.is_Matrix and any(vanishes(value - own) for own in excesses)

    def _require_real(self, form: Expression) -> None:
        if not self.facts.is_real(form):
            raise OutOfScope(f"{form} is not shown to be real; give its symbols assumptions")

    def is_linear(self, node: Expression) -> bool:
        terms = expanded(node, self.variables)
        return all(term.exponent == 0 and len(term.random_ends) <= 1 for term in terms)

    def linear(self, node: Expression) -> Linear:
        column = as_matrix(node)
        if column.cols != 1 or not self.is_linear(column):
            raise OutOfScope(f"{node} is not linear in the random variables, so it is not normal")
        found = self._constant(sp.ZeroMatrix(*column.shape))
        for term in expanded(column, self.variables):
            if ends := term.random_ends:
                # With the variable's index in the place of the column's, the term is its factor.
                term = term.relabelled({COLUMN: FIRST}).summed(FIRST, Strand(FIRST, UNIT, SHUT))
                if term.scale != 0:
                    weight = matrix_of(term.relabelled({ends[0]: COLUMN}))
                    found = found.plus(weight, self.forms[ends[0]])
            else:
                found = found.plus(sp.S.One, self._constant(matrix_of(term)))
        return found

    def _constant(self, column: Expression) -> Linear:
        return Linear(column, tuple(sp.ZeroMatrix(column.rows, own.rows) for own in self.noises))

    def covariance(self, x: Linear, y: Linear) -> Expression:
        """Σ LⱼSⱼMⱼᵀ, in which form a variance shows its sign."""
        parts = zip(x.loadings, self.noises, map(flipped, y.loadings), strict=True)
        return collected((x.mean.rows, y.mean.rows), (product(*own) for own in parts))

    def condition_on(self, form: Expression) -> None:
        """With K = Cov(x, z) Var(z)⁻¹, x − Kz is independent of z, and z is known."""
        self._require_real(form)
        z, seen = self.linear(form), self._constant(as_matrix(form))
        variance = self.covariance(z, z)
        if variance.is_ZeroMatrix:
            raise OutOfScope(f"{form} is conditioned on, but is not random or is known already")
        precision, surprise = self._inverse(variance), seen.plus(sp.S.NegativeOne, z)
        self.forms = [
            seen
            if variable == form
            else x.plus(product(self.covariance(x, z), precision), surprise)
            for variable, x in zip(self.variables, self.forms, strict=True)
        ]

    def _inverse(self, variance: Expression) -> Expression:
        """A number that may be zero stays a matrix, or SymPy would cancel it and its condition."""
        is_number = variance.shape == (1, 1) and not variance.has(sp.MatrixSymbol)
        if is_number and not self.facts.needed_to_invert(number := traced(variance)):
            return 1 / number
        return sp.Inverse(variance)
