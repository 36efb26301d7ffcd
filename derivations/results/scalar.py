"""One random effect, observed with normal error."""

import sympy as sp

from etaproof.derivations.results import normal
from etaproof.derivations.statements import Result, Setting, aside, chain, less, over

eta, z = sp.symbols("η z", real=True)
omega2, s2 = sp.symbols("ω² s²", positive=True)
retained, ebe, variance = sp.symbols("λ η̂ v")

PRIOR, LIKELIHOOD = normal.density(eta, 0, omega2), normal.density(z, eta, s2)
EXPONENT = sp.Add(*(-2 * e.exp for f in (PRIOR, LIKELIHOOD) for e in f.meaning().atoms(sp.exp)))

_square = normal.collected_scalar(EXPONENT, eta)
MEAN = sp.cancel(_square.pull / _square.precision)
VARIANCE = sp.cancel(1 / _square.precision)
RETAINED = sp.cancel(MEAN / z)
MARGINAL_VARIANCE = sp.cancel(z**2 / (_square.constant - _square.pull * MEAN))

SETTING = Setting(
    "η ~ N(0, ω²), and z | η ~ N(η, s²).",
    {
        eta: "the subject's random effect",
        z: "the estimate of η from the subject's data alone",
        omega2: "the variance of η between subjects",
        s2: "the variance of z about η",
        retained: "the fraction of z that is retained",
        ebe: "the empirical Bayes estimate",
        variance: "the conditional variance",
    },
    {retained: RETAINED, ebe: retained * z, variance: VARIANCE},
)
evidence, posterior = sp.Symbol("p(z)"), sp.Symbol("p(η | z)")
_MEAN, _SPREAD, _OF_EBES = map(sp.Symbol, ("E(η | z)", "Var(η | z)", "Var(η̂)"))
POSTERIOR, MARGINAL = normal.density(eta, ebe, variance), normal.density(z, 0, MARGINAL_VARIANCE)
DENSITIES = SETTING.extended(
    Setting(
        "",
        {
            evidence: "the density of z over all subjects",
            posterior: "the density of η, given z",
            _MEAN: "the mean of η, given z",
            _SPREAD: "the variance of η, given z",
            _OF_EBES: "the variance of the EBEs between subjects",
        },
        {
            evidence: normal.integral(PRIOR * LIKELIHOOD, eta),
            posterior: PRIOR * LIKELIHOOD / evidence,
            _MEAN: normal.integral(eta * posterior, eta),
            _SPREAD: normal.integral((eta - ebe) ** 2 * posterior, eta),
            _OF_EBES: normal.integral(ebe**2 * evidence, z),
        },
    )
)
_ZERO, _ONE = sp.S.Zero, sp.S.One
_FACTORISED = POSTERIOR * MARGINAL


def completed_square() -> Result:
    a, b, c = _square.precision, _square.pull, _square.constant
    square = (
        aside(EXPONENT)
        .equals(
            a * eta**2 - 2 * b * eta + c,
            "multiply out −2 times the exponent of prior times likelihood",
        )
        .equals(a * (eta - b / a) ** 2 + c - b**2 / a, "complete the square in η")
    )
    centre = (
        aside(b / a)
        .equals(MEAN, "the square's centre is a fraction of z")
        .equals(ebe, "that fraction is λ, and the centre is the EBE")
    )
    width = aside(1 / a).equals(variance, "v is 1 over the factor before the square")
    exponent = chain(EXPONENT).equals(
        (eta - ebe) ** 2 / variance + z**2 / MARGINAL_VARIANCE,
        "put in η̂ and v, and simplify what is left",
    )
    densities = chain(PRIOR * LIKELIHOOD).equals(
        _FACTORISED, "split the exponent so; the constants agree as well"
    )
    title = "Prior times likelihood is a normal density in η times one in z"
    chains = (square, centre, width, exponent, densities)
    return Result("scalar-completed-square", title, SETTING, chains)


def marginal() -> Result:
    whole = aside(normal.integral(POSTERIOR, eta)).equals(_ONE, "the Gaussian integral")
    density = (
        chain(evidence)
        .equals(normal.integral(_FACTORISED, eta), "the completed square")
        .equals(MARGINAL, "the first factor integrates to 1")
    )
    title = "Over all subjects, z is normal with the sum of the two variances"
    return Result("scalar-marginal", title, DENSITIES, (whole, density))


def mean_and_mode() -> Result:
    density = (
        chain(posterior)
        .equals(PRIOR * LIKELIHOOD / MARGINAL, "z's density")
        .equals(POSTERIOR, "the completed square")
    )
    mean = (
        chain(_MEAN, "mean")
        .equals(normal.integral(eta * POSTERIOR, eta), "the line above")
        .equals(ebe, "η − η̂ times that density is odd about η̂, so it integrates to 0")
        .equals(MEAN, "write out the fraction retained")
    )
    slope = chain(sp.Subs(sp.Derivative(EXPONENT, eta), eta, ebe)).equals(
        _ZERO, "differentiate: the mean is a stationary point"
    )
    curvature = (
        chain(sp.Derivative(EXPONENT, (eta, 2)))
        .equals(2 / variance, "differentiate twice")
        .exceeds(_ZERO, "so that point is the one mode")
    )
    title = "The conditional mean and the conditional mode are both λz"
    return Result("scalar-mean", title, DENSITIES, (density, mean, slope, curvature))


def conditional_variance() -> Result:
    named = (
        chain(_SPREAD, "product over sum")
        .equals(normal.integral((eta - ebe) ** 2 * POSTERIOR, eta), "the completed square")
        .equals(variance, "integrate by parts")
        .equals(VARIANCE, "as the completed square gave it")
    )
    forms = (
        chain(variance, "precision").equals(1 / _square.precision, "precisions add"),
        chain(variance, "data").equals(retained * s2, "the fraction retained of s²"),
        chain(variance, "prior").equals((1 - retained) * omega2, "the fraction lost of ω²"),
        chain(variance, "update").equals(omega2 - omega2**2 / (omega2 + s2), "what z explains"),
        chain(variance, "residual").equals(s2 - s2**2 / (omega2 + s2), "likewise, from s²"),
    )
    title = "The conditional variance, in each of its forms"
    return Result("scalar-variance", title, DENSITIES, (named, *forms))


def mean_forms() -> Result:
    forms = (
        chain(ebe, "retained").equals(MEAN, "write out the fraction retained"),
        chain(ebe, "precision").equals(_square.pull / _square.precision, "weight by precision"),
        chain(ebe, "residual").equals(z - s2 / (omega2 + s2) * z, "take off what is lost"),
    )
    return Result("scalar-mean-forms", "The EBE, in each of its forms", SETTING, forms)


def retained_bounds() -> Result:
    above = chain(retained).exceeds(_ZERO, "both variances are positive")
    below = (
        chain(retained)
        .equals(1 - s2 / (omega2 + s2), "add and subtract s² above the line")
        .is_below(_ONE, "something positive is taken from 1")
    )
    title = "Some of z is always retained, and never all"
    return Result("retained-bounds", title, SETTING, (above, below))


def retained_falls() -> Result:
    slope = (
        chain(sp.Derivative(retained, s2))
        .equals(-omega2 / (omega2 + s2) ** 2, "differentiate")
        .is_below(_ZERO, "a positive number over a square, negated")
    )
    return Result("retained-falls", "Less is retained as the data get noisier", SETTING, (slope,))


def retained_limits() -> Result:
    limits = (
        chain(sp.Limit(retained, s2, 0)).equals(_ONE, "perfect data are taken as they are"),
        chain(sp.Limit(retained, s2, sp.oo)).equals(_ZERO, "useless data are ignored"),
        chain(sp.Limit(retained, omega2, 0)).equals(_ZERO, "so are data on what cannot vary"),
        chain(sp.Limit(retained, omega2, sp.oo)).equals(_ONE, "a flat prior takes nothing away"),
        chain(sp.Limit(variance, s2, 0)).equals(_ZERO, "perfect data leave no doubt"),
        chain(sp.Limit(variance, s2, sp.oo)).equals(omega2, "useless data leave the prior"),
    )
    return Result("retained-limits", "The limits of perfect and of useless data", SETTING, limits)


def ebe_variance() -> Result:
    spread = (
        chain(_OF_EBES)
        .equals(retained**2 * MARGINAL_VARIANCE, "λ² comes out, and z has mean 0")
        .equals(retained * omega2, "λ times the marginal variance is ω²")
    )
    total = chain(spread.end + variance).equals(omega2, "what the EBEs lack is the doubt in each")
    title = "EBEs vary less than the etas that they estimate"
    return Result("ebe-variance", title, DENSITIES, (spread, total))


def shrinkage_scales() -> Result:
    spread = ebe_variance().chains[0]
    scales = (
        chain(less(_ONE, over(_OF_EBES, omega2)), "variance").equals(
            1 - retained,
            "this is the shrinkage, the share of ω² that is lost; Var(η̂) is λω²",
            spread,
        ),
        chain(less(_ONE, sp.sqrt(over(_OF_EBES, omega2), evaluate=False)), "sd").equals(
            1 - sp.sqrt(retained), "this is the same for the SDs", spread
        ),
    )
    title = "Shrinkage is 1 − λ on the variance scale, and 1 − √λ on the SD scale"
    return Result("shrinkage-scales", title, DENSITIES, scales)
