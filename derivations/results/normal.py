"""The normal density, and reading a mean and a variance off a product of such densities."""

from dataclasses import dataclass

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.statements import Abbreviation

INTEGRATES_TO_ONE = "a normal density integrates to 1"
MOMENTS = "the two parameters of a normal density are its mean and its (co)variance"
LINEAR_MAP = "the covariance of Ax is A Cov(x) Aᵀ"


class Density(Abbreviation):
    """The normal density at x, with a mean and a variance."""

    label = "N"

    def meaning(self) -> Expression:
        x, mean, variance = self.args
        return sp.exp(-((x - mean) ** 2) / (2 * variance)) / sp.sqrt(2 * sp.pi * variance)


def density(x: Expression, mean: Expression, variance: Expression) -> Expression:
    return Density(x, sp.S.Zero + mean, variance)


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
