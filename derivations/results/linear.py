"""The linear mixed model for one subject, with any number of observations and of effects."""

from dataclasses import replace

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import expectation, variance
from etaproof.derivations.results import matrix, normal
from etaproof.derivations.results.matrix import C, Id, Omega, d, ebe, eta
from etaproof.derivations.statements import Result, Setting, aside, chain

n = sp.Symbol("n", positive=True, integer=True)
sigma2 = sp.Symbol("σ²", positive=True)
y, Z, V = sp.MatrixSymbol("y", n, 1), sp.MatrixSymbol("Z", n, d), sp.MatrixSymbol("V", n, n)
J, h = sp.MatrixSymbol("J", d, d), sp.MatrixSymbol("h", d, 1)
_inverse = sp.Inverse

EXPONENT = normal.distance(eta, Omega) + (y - Z * eta).T * (y - Z * eta) / sigma2
_square = normal.collected_matrix(EXPONENT, eta)

SETTING = Setting(
    "y = Zη + ε, with η ~ N(0, Ω) and ε ~ N(0, σ²I). Z has any shape and any rank.",
    {
        y: "the subject's observations, less their fixed effects",
        n: "the number of observations",
        Z: "the design of the random effects",
        sigma2: "the residual variance",
        V: "the marginal covariance of y",
        J: "the information in the data",
        h: "the information times the data-only estimate",
    }
    | {symbol: matrix.SETTING.meanings[symbol] for symbol in (eta, d, Omega, C, ebe)},
    {
        V: Z * Omega * Z.T + sigma2 * sp.Identity(n),
        J: _square.precision - Omega.I,
        h: _square.pull,
        C: _inverse(_square.precision),
        ebe: C * _square.pull,
    },
    spd=(Omega,),
)


def completed_square() -> Result:
    centred = normal.distance(eta - ebe, C)
    exponent = (
        chain(EXPONENT)
        .equals(
            sp.MatMul(eta.T, _square.precision, eta) - 2 * eta.T * h + _square.constant,
            "multiply out; the two cross terms are 1×1, so each equals the other",
        )
        .equals(centred + _square.constant - normal.distance(ebe, C), "complete the square")
        .equals(centred + normal.distance(y, V), "what is left over has no η in it")
    )
    moments = (
        chain(variance(y)).equals(V, "η and ε are independent"),
        chain(expectation(eta, y)).equals(ebe, "η − η̂ is uncorrelated with y, and so independent"),
        chain(variance(eta, y)).equals(C, "it is the covariance of η − η̂"),
    )
    title = "Given y, η has mean η̂ and covariance C; y has covariance V"
    random = {eta: (sp.ZeroMatrix(d, 1), Omega), y: (Z * eta, sigma2 * sp.Identity(n))}
    return Result(
        "linear-completed-square", title, replace(SETTING, normal=random), (exponent, *moments)
    )


_SCALED = _inverse(sigma2 * Id + Omega * Z.T * Z)


def mean_forms() -> Result:
    push = aside(C.I * Omega * Z.T).equals(Z.T * V / sigma2, "multiply out both sides")
    forms = (
        chain(ebe, "scaled").equals(_SCALED * Omega * Z.T * y, "take σ²Ω into the inverse"),
        chain(ebe, "henderson").equals(C * Z.T * y / sigma2, "as the completed square gave it"),
        chain(ebe, "marginal").equals(
            Omega * Z.T * V.I * y, "the first line, times C on the left and V⁻¹y on the right"
        ),
        chain(ebe, "residuals").equals(
            Omega * Z.T * (y - Z * ebe) / sigma2, "V⁻¹y is the residuals over σ²"
        ),
    )
    title = "The BLUP from the mixed-model equations is the one from the marginal covariance"
    return Result("linear-mean", title, SETTING, (push, *forms))


def woodbury() -> Result:
    gain = Omega * Z.T * V.I
    lost = Id - gain * Z
    forms = (
        chain(C, "scaled").equals(sigma2 * _SCALED * Omega, "take σ²Ω into the inverse"),
        chain(C, "henderson").equals(_inverse(Omega.I + Z.T * Z / sigma2), "precisions add"),
        chain(C, "marginal")
        .equals(C * (C.I - Z.T * Z / sigma2) * Omega, "the bracket is Ω⁻¹")
        .equals(Omega - C * Z.T * Z * Omega / sigma2, "multiply out")
        .equals(Omega - gain * Z * Omega, "CZᵀ/σ² is ΩZᵀV⁻¹, as for the mean"),
        chain(C, "residuals").equals(
            Omega - Omega * Z.T * (Z * Omega - Z * C * Z.T * Z * Omega / sigma2) / sigma2,
            "the same, with V⁻¹ = (I − ZCZᵀ/σ²)/σ²",
        ),
        chain(C, "joseph").equals(
            lost * Omega * lost.T + sigma2 * gain * gain.T, "multiply out, and collect V"
        ),
    )
    title = "Woodbury's identity: the conditional covariance, by inverting d×d or n×n"
    return Result("woodbury", title, SETTING, forms)


def information_form() -> Result:
    F = sp.MatrixSymbol("F", d, d)
    setting = Setting(
        "F is any matrix with FFᵀ = Ω.", {F: "a root of Ω"}, given=((F * F.T, Omega),)
    )
    covariance = (
        chain(C)
        .equals(_inverse(Omega.I + J), "precisions add")
        .equals(F * _inverse(Id + F.T * J * F) * F.T, "take F out on both sides")
        .equals(INFORMATION_COVARIANCE, "move F through the inverse")
    )
    mean = chain(ebe).equals(INFORMATION_MEAN, "the covariance times h")
    title = "Forms that invert neither Ω nor the information"
    return Result("information-form", title, SETTING.extended(setting), (covariance, mean))


INFORMATION_COVARIANCE: Expression = _inverse(Id + Omega * J) * Omega
INFORMATION_MEAN: Expression = INFORMATION_COVARIANCE * h


def invariances() -> Result:
    T, Q = sp.MatrixSymbol("T", d, d), sp.MatrixSymbol("Q", n, n)
    k = sp.Symbol("k", positive=True)
    setting = Setting(
        "T is invertible, and Q is orthogonal, as a permutation is.",
        {T: "a change of η's coordinates", Q: "a reordering of the observations", k: "y's unit"},
        invertible=(T,),
        given=((Q.T * Q, sp.Identity(n)),),
    )
    changed = {Omega: T * Omega * T.T, Z: k * Q * Z * T.I, y: k * Q * y, sigma2: k**2 * sigma2}
    covariance, mean = (SETTING.unfolded(symbol).xreplace(changed) for symbol in (C, ebe))
    chains = (
        chain(covariance)
        .equals(_inverse(T.T.I * C.I * T.I), "k cancels, and QᵀQ = I")
        .equals(T * C * T.T, "invert the product"),
        chain(mean).equals(T * ebe, "the covariance as above, then cancel"),
    )
    title = "The BLUP follows η's units and order, and ignores those of y"
    return Result("linear-units", title, SETTING.extended(setting), chains)


def covariance_bounds() -> Result:
    zero = sp.ZeroMatrix(d, d)
    bounds = (
        chain(C.T).equals(C, "the inverse of a symmetric matrix is symmetric"),
        chain(C).exceeds(zero, "it inverts a definite matrix plus a semidefinite one"),
    )
    return Result("linear-bounds", "C is symmetric and positive definite", SETTING, bounds)
