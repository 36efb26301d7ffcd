"""The normal density, and reading a mean and a variance off a product of such densities."""

from dataclasses import dataclass

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.statements import Abbreviation


class Density(Abbreviation):
    """The normal density at x, with a mean and a variance or a covariance matrix."""

    label = "N"
    explanation = "N is the normal density: at a point, with a mean and a (co)variance."

    def meaning(self) -> Expression:
        x, mean, variance = self.args
        if x.is_Matrix:
            squares = sp.Trace(distance(x if mean.is_ZeroMatrix else x - mean, variance))
            return sp.exp(-squares / 2) / sp.sqrt(sp.Determinant(sp.MatMul(2 * sp.pi, variance)))
        return sp.exp(-((x - mean) ** 2) / (2 * variance)) / sp.sqrt(2 * sp.pi * variance)


def density(x: Expression, mean: Expression, variance: Expression) -> Expression:
    return Density(x, mean if x.is_Matrix else sp.S.Zero + mean, variance)


def integral(integrand: Expression, variable: Expression) -> Expression:
    """Over the whole line."""
    return sp.Integral(integrand, (variable, -sp.oo, sp.oo))


def distance(deviation: Expression, covariance: Expression) -> Expression:
    """−2 times the exponent of a multivariate normal density."""
    return sp.MatMul(sp.Transpose(deviation), sp.Inverse(covariance), deviation)


@dataclass(frozen=True)
class Quadratic:
    """xᵀ·precision·x − 2·xᵀ·pull + constant, which is least at precision⁻¹·pull."""

    precision: Expression
    pull: Expression
    constant: Expression


def collected_scalar(form: Expression, x: Expression) -> Quadratic:
    square, linear, constant = sp.Poly(form, x).all_coeffs()
    return Quadratic(sp.expand(square), sp.expand(-linear / 2), sp.expand(constant))


def collected_matrix(form: Expression, x: Expression) -> Quadratic:
    """Multiply out a 1×1 form, and sort its terms by where the vector x stands in them.

    The terms that end in x are taken to mirror those that begin with xᵀ. Nothing here is trusted:
    the derivation that uses the outcome proves it.
    """
    parts: dict[tuple[bool, bool], list[Expression]] = {}
    for term in sp.MatAdd.make_args(form.doit().expand()):
        scalar, factors = term.as_coeff_matrices()
        begins, ends = factors[0] == x.T, factors[-1] == x
        inner = factors[begins : len(factors) - ends]
        parts.setdefault((begins, ends), []).append(sp.MatMul(scalar, *inner).doit())
    total = {place: sp.MatAdd(*terms).doit() for place, terms in parts.items()}
    return Quadratic(total[True, True], -total[True, False], total[False, False])
