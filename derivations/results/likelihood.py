"""One observation's part in a subject's objective, and the information that it carries."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import expectation
from etaproof.derivations.results import normal
from etaproof.derivations.special_functions import LogPhi
from etaproof.derivations.statements import Result, Setting, chain
lazy from etaproof.derivations.results import linear, matrix

y, f, side = sp.symbols("y f c", real=True)
v = sp.Symbol("v", positive=True)

OBSERVED = sp.expand_log(-2 * sp.log(normal.density(y, f, v).meaning() * sp.sqrt(2 * sp.pi)))
"""−2 log density, without log 2π."""
CENSORED: Expression = -2 * LogPhi(side * (y - f) / sp.sqrt(v))
"""For a value known only to be below y (c = 1), or above it (c = −1)."""

upper, lower = sp.symbols("a b", real=True)
BETWEEN: Expression = -2 * LogPhi(upper) - 2 * sp.log(1 - sp.exp(LogPhi(lower) - LogPhi(upper)))
"""For a standard normal value known only to lie between b and a."""

mean, size, hazard, exposure = sp.symbols("μ r h H", positive=True)
POISSON: Expression = -2 * (y * sp.log(mean) - mean - sp.loggamma(y + 1))
NEGATIVE_BINOMIAL: Expression = -2 * (
    sp.loggamma(y + size)
    - sp.loggamma(size)
    - sp.loggamma(y + 1)
    + y * sp.log(mean)
    + size * sp.log(size)
    - (y + size) * sp.log(mean + size)
)
"""For a count with the mean μ and the variance μ + μ²/r."""
NO_EVENT: Expression = 2 * exposure
"""H is the hazard's integral since the record before."""
EVENT_AT_RECORD: Expression = NO_EVENT - 2 * sp.log(hazard)
EVENT_SINCE_RECORD: Expression = -2 * sp.log(1 - sp.exp(-exposure))

_residual = sp.Symbol("e", real=True)


def _expected(expression: Expression) -> Expression:
    """Over y, of a polynomial of degree 2 at most: the residual has mean 0 and variance v."""
    polynomial = sp.Poly(sp.expand(expression.xreplace({y: f + _residual})), _residual)
    return sp.expand(polynomial.nth(0) + polynomial.nth(2) * v)


MEAN_WEIGHT = _expected(OBSERVED.diff(f, 2)) / 2
VARIANCE_WEIGHT = _expected(OBSERVED.diff(v, 2)) / 2
# Each of these is linear in y, whose mean is μ.
POISSON_WEIGHT = sp.factor(POISSON.diff(mean, 2).xreplace({y: mean}) / 2)
NEGATIVE_BINOMIAL_WEIGHT = sp.factor(NEGATIVE_BINOMIAL.diff(mean, 2).xreplace({y: mean}) / 2)

SETTING = Setting(
    "y ~ N(f, v), where the prediction f and the residual variance v both depend on η.",
    {y: "the observation", f: "the prediction of y", v: "the residual variance of y"},
    normal={y: (f, v)},
)


def expected_information() -> Result:
    gi, gj, hi, hj, fij, vij = sp.symbols("g_i g_j h_i h_j f_ij v_ij", real=True)
    s, u = sp.symbols("η_i η_j", real=True)
    # To second order, which is all that a Hessian sees.
    moved = {f: f + gi * s + gj * u + fij * s * u, v: v + hi * s + hj * u + vij * s * u}
    hessian = sp.Subs(sp.Derivative(OBSERVED.xreplace(moved) / 2, s, u), (s, u), (0, 0))
    information = MEAN_WEIGHT * gi * gj + VARIANCE_WEIGHT * hi * hj
    linear_part = (gi * hj + gj * hi) / v**2 - fij / v
    square_part = hi * hj / v**3 - vij / (2 * v**2)
    split = information + linear_part * (y - f) + square_part * ((y - f) ** 2 - v)
    chains = (
        chain(-2 * sp.log(normal.density(y, f, v)) - sp.log(2 * sp.pi)).equals(
            OBSERVED, "take logarithms; log 2π is dropped"
        ),
        chain(hessian).equals(split, "the chain rule, sorted by powers of the residual"),
        chain(expectation(hessian)).equals(information, "y − f has mean 0 and variance v"),
    )
    setting = Setting(
        "g and h are the derivatives of f and of v in η.",
        {s: "one random effect", u: "another, or the same"}
        | {gi: "∂f/∂η_i", gj: "∂f/∂η_j", hi: "∂v/∂η_i", hj: "∂v/∂η_j"}
        | {fij: "f's second derivative", vij: "v's second derivative"},
    )
    title = "The expected information is ggᵀ/v, plus hhᵀ/(2v²) from the interaction"
    return Result("expected-information", title, SETTING.extended(setting), chains)


def linear_reduction() -> Result:
    Z, sigma2, Omega = linear.Z, linear.sigma2, matrix.Omega
    information = MEAN_WEIGHT.xreplace({v: sigma2}) * Z.T * Z
    score = Z.T * (linear.y - Z * matrix.ebe) / sigma2
    chains = (
        chain(sp.Inverse(Omega.I + information)).equals(
            matrix.C, "each g is a row of Z, and h is 0"
        ),
        chain(score).equals(Omega.I * matrix.ebe, "so the BLUP is where the gradient vanishes"),
    )
    title = "For a linear model, the mode and the expected information give the Gaussian result"
    return Result("linear-reduction", title, linear.SETTING, chains)
