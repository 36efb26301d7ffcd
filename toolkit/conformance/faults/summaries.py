"""Faults in a correlation, or in a shrinkage figure."""

from collections.abc import Callable

import numpy as np
import sympy as sp

from etaproof.conformance.cases import Arguments, Values
from etaproof.conformance.faults.entry import Behaviour, Fault, Formula
from etaproof.conformance.faults.nonlinear import OTHER_DEFINITION
from etaproof.derivations.expressions import Expression
from etaproof.derivations.results.pearson import Sxx, Sxy, Syy, dot, n, r, x, y
from etaproof.numerics.gaussian.shrinkage import Convention, shrinkage
from etaproof.numerics.inputs import Floats
from etaproof.runs.conventions import EVERY_CONVENTION


def _r(*formulas: Expression) -> list[Formula]:
    return [Formula(["correlation"], {"r": formula}) for formula in formulas]


def _ranks(arguments: Arguments, _: object) -> Arguments:
    """Tied values share the mean of their ranks."""
    return {
        name: (np.searchsorted(ordered, v, "left") + np.searchsorted(ordered, v, "right")) / 2
        for name, v in arguments.items()
        for ordered in [np.sort(v)]
    }


def _positions(arguments: Arguments, _: object) -> Arguments:
    return {name: values.argsort().argsort().astype(float) for name, values in arguments.items()}


def _without_zeros(arguments: Arguments, _: object) -> Arguments:
    kept = (arguments["x"] != 0) & (arguments["y"] != 0)
    return {name: values[kept] for name, values in arguments.items()}


def _shrinkage(
    label: str, variances: Callable[[Floats], Floats] = np.asarray, *, complement: bool = False
) -> Behaviour:
    def after(_: Values, arguments: Arguments, convention: Convention) -> Values:
        omega = np.diag(variances(arguments["omega"].diagonal()))
        values = shrinkage(arguments["etas"], omega, convention).values
        whole = 100 if convention.unit == "percent" else 1
        return {"shrinkage": whole - values if complement else values}

    return Behaviour(["shrinkage"], label, after=after, constants=EVERY_CONVENTION)


FAULTS = (
    Fault(
        "not-centred",
        "The means were not taken off, which gives the cosine of the angle between x and y.",
        "Subtract each mean first. Etas need not average zero in a sample.",
        _r(dot(x, y) / sp.sqrt(dot(x, x) * dot(y, y)), dot(x, y) / sp.sqrt(Sxx * Syy)),
    ),
    Fault(
        "mixed-divisors",
        "The covariance and the SDs were divided by different counts, n and n − 1.",
        "Use one divisor for all three, or none: it cancels.",
        _r(r * n / (n - 1), r * (n - 1) / n),
    ),
    Fault(
        "not-normalised",
        "A covariance or a slope was returned, or the root was left out.",
        "Divide the sum of products by the root of the product of both sums of squares.",
        _r(
            *(Sxy / bottom for bottom in (n - 1, n, Sxx, Syy, Sxx * Syy)),
            *(count * Sxy / (Sxx * Syy) for count in (n - 1, n)),
        ),
    ),
    Fault(
        "sign-lost",
        "r² or |r| was returned.",
        "Keep the sign of the sum of products, and don't square.",
        _r(r**2, sp.Abs(r, evaluate=False)),
    ),
    Fault(
        "rank-correlation",
        "Spearman's correlation of the ranks was returned.",
        "Correlate the values themselves.",
        [
            Behaviour(["correlation"], "r of the ranks", _ranks),
            Behaviour(["correlation"], "r of the ranks, with ties broken by order", _positions),
        ],
    ),
    Fault(
        "zeros-dropped",
        "Points with a zero coordinate were left out, as if zero meant missing.",
        "Keep every point.",
        [Behaviour(["correlation"], "r without the points that have a zero", _without_zeros)],
    ),
    Fault(
        "other-convention",
        "The figure is right, but under a convention other than the one expected.",
        "Change the choices that differ, or say which convention the figure follows.",
        [_shrinkage("{}"), OTHER_DEFINITION],
    ),
    Fault(
        "omega-scale",
        "The EBEs' spread was compared with ω where ω² belongs, or the reverse.",
        "Divide an SD by ω, and a variance by ω². Ω's diagonal holds ω².",
        [_shrinkage("ω in place of ω², in {}", np.sqrt), _shrinkage("ω⁴ for ω², in {}", np.square)],
    ),
    Fault(
        "retained-returned",
        "The ratio of the spreads was returned, and not one less that ratio.",
        "Shrinkage is what is lost: subtract the ratio from 1.",
        [_shrinkage("the complement of {}", complement=True)],
    ),
)
