"""A one-compartment bolus, with a log-normal random effect on clearance."""

from collections.abc import Mapping

import mpmath
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import normal, scalar
from etaproof.derivations.results.scalar import POSTERIOR, ebe, eta, omega2, s2, variance, z
from etaproof.derivations.statements import Result, Setting, aside, chain, over

dose, volume, typical, t = sp.symbols("D V θ t", positive=True)
clearance, concentration, u = sp.symbols("CL C u")

SETTING = scalar.SETTING.extended(
    Setting(
        "A dose D enters a volume V at time 0, and is cleared at the rate CL.",
        {
            dose: "the dose",
            volume: "the volume",
            typical: "the typical clearance",
            t: "the time since the dose",
            clearance: "the subject's clearance",
            u: "the time in units of V/CL",
            concentration: "the concentration",
        },
        {
            clearance: typical * sp.exp(eta),
            u: clearance * t / volume,
            concentration: dose / volume * sp.exp(-u),
        },
    )
)
SPARSE_SUBJECT = {
    dose: sp.Integer(100),
    volume: sp.Integer(50),
    typical: sp.Integer(5),
    omega2: sp.Rational(9, 100),
    z: sp.Rational(2, 5),
    s2: sp.Rational(9, 25),
}
_ZERO = sp.S.Zero


def plug_in(quantity: Expression) -> Expression:
    """The quantity at the EBE."""
    return SETTING.unfolded(quantity).xreplace({eta: ebe})


def averaged(quantity: Expression, values: Mapping[Expression, Expression]) -> Expression:
    """The quantity's conditional mean, to 20 digits by quadrature."""
    weighted, centre, spread = (
        SETTING.unfolded(part).xreplace(values) for part in (quantity * POSTERIOR, ebe, variance)
    )
    with mpmath.workdps(25):
        # Beyond 12 SDs lies under 1e-32 of the weight.
        cuts = [sp.N(centre + k * sp.sqrt(spread), 25) for k in (-12, -4, 0, 4, 12)]
        integrand = sp.lambdify(eta, weighted, "mpmath")
        return sp.Float(mpmath.quad(integrand, cuts, method="gauss-legendre"), 20)


def solution() -> Result:
    chains = (
        chain(sp.Derivative(concentration, t)).equals(
            -clearance / volume * concentration, "differentiate: elimination is first-order"
        ),
        chain(sp.Limit(concentration, t, 0)).equals(dose / volume, "the dose fills the volume"),
    )
    return Result("bolus-concentration", "C(t) solves the bolus model", SETTING, chains)


def sensitivity() -> Result:
    slope = (
        chain(sp.Derivative(concentration, eta))
        .equals(-u * concentration, "the chain rule; u is its own derivative in η")
        .is_below(_ZERO, "more clearance always means less drug")
    )
    title = "The concentration's sensitivity to η"
    return Result("bolus-sensitivity", title, SETTING, (slope,))


def informative_time() -> Result:
    rate = clearance / volume * concentration
    chains = (
        chain(sp.Derivative(u * concentration, t)).equals(
            rate * (1 - u), "the product rule, on the size of the sensitivity"
        ),
        chain(rate).exceeds(_ZERO, "so the size rises while u < 1, and falls after"),
        chain(sp.Subs(u, t, volume / clearance)).equals(sp.S.One, "the turn comes at t = V/CL"),
    )
    title = "Under additive error, a sample says most about η at t = V/CL"
    return Result("bolus-informative-time", title, SETTING, chains)


MEAN_CLEARANCE = plug_in(clearance) * sp.exp(variance / 2)


def _figures() -> dict[str, Expression]:
    figures = {}
    for hours in (10, 30):
        values = {**SPARSE_SUBJECT, t: sp.Integer(hours)}
        at_ebe = SETTING.unfolded(plug_in(concentration)).xreplace(values)
        figures[f"plug-in C({hours} h)"] = at_ebe
        figures[f"averaged C({hours} h)"] = averaged(concentration, values)
    return figures


def averaging() -> Result:
    mean, named = MEAN_CLEARANCE, sp.Symbol("E(CL | z)")
    tilted = aside(clearance * POSTERIOR).equals(
        mean * normal.density(eta, ebe + variance, variance), "complete the square again"
    )
    expected = chain(named).equals(mean, "that density integrates to 1")
    gap = (
        chain(sp.log(over(mean, plug_in(clearance)), evaluate=False))
        .equals(variance / 2, "the logarithm of the extra factor")
        .exceeds(_ZERO, "so the plug-in clearance is always the smaller")
    )
    curvature = chain(sp.Derivative(concentration, (eta, 2))).equals(
        u * (u - 1) * concentration,
        "the curvature, which sets the gap in C to first order in v, vanishes at t = V/CL",
    )
    example = "The figures take D = 100, V = 50, θ = 5, ω² = 0.09, z = 0.4 and s² = 0.36."
    title = "The prediction at the EBE is not the average prediction"
    setting = SETTING.extended(
        Setting(
            example,
            {named: "the mean clearance, given z"},
            {named: normal.integral(clearance * POSTERIOR, eta)},
        )
    )
    return Result("bolus-averaging", title, setting, (tilted, expected, gap, curvature), _figures)
