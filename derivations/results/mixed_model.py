"""One subject of a linear mixed model with any residual covariance, and its densities."""

import sympy as sp

from etaproof.derivations.operators import expectation, variance
from etaproof.derivations.results import normal
from etaproof.derivations.results.linear import J, V, Z, n, y
from etaproof.derivations.results.matrix import C, Omega, d, ebe, eta
from etaproof.derivations.statements import Result, Setting, aside, chain
from etaproof.derivations.vector_integral import VectorIntegral

Sigma, K = sp.MatrixSymbol("Σ", n, n), sp.MatrixSymbol("K", d, n)
NO_ETA, NO_DATA = sp.ZeroMatrix(d, 1), sp.ZeroMatrix(n, 1)

SETTING = Setting(
    "η ~ N(0, Ω), and y | η ~ N(Zη, Σ). Ω and Σ are symmetric positive definite, and Z has any "
    "shape and any rank.",
    {
        y: "the subject's observations, less their fixed effects",
        n: "the number of observations",
        eta: "the subject's random effects",
        d: "the number of random effects",
        Z: "the design of the random effects",
        Omega: "the covariance of η between subjects",
        Sigma: "the covariance of the residuals",
        V: "the marginal covariance of y",
        J: "the information in the data",
        K: "the gain",
        C: "the conditional covariance",
        ebe: "the empirical Bayes estimate",
    },
    {
        V: Z * Omega * Z.T + Sigma,
        J: Z.T * Sigma.I * Z,
        C: sp.Inverse(Omega.I + J),
        K: C * Z.T * Sigma.I,
        ebe: K * y,
    },
    spd=(Omega, Sigma),
    normal={eta: (NO_ETA, Omega), y: (Z * eta, Sigma)},
)
EXPONENT = normal.distance(eta, Omega) + normal.distance(y - Z * eta, Sigma)
JOINT = normal.density(eta, NO_ETA, Omega) * normal.density(y, Z * eta, Sigma)
POSTERIOR, MARGINAL = normal.density(eta, ebe, C), normal.density(y, NO_DATA, V)
evidence = sp.Symbol("p(y)")
DENSITIES = SETTING.extended(
    Setting("", {evidence: "the marginal likelihood"}, {evidence: VectorIntegral(JOINT, eta)})
)


def determinant_lemma() -> Result:
    det = sp.Determinant
    lemma = (
        chain(det(V), "lemma")
        .equals(det(Sigma) * det(sp.Identity(n) + Sigma.I * Z * Omega * Z.T), "take Σ out")
        .equals(det(Sigma) * det(sp.Identity(d) + Omega * J), "Sylvester's identity")
        .equals(det(Sigma) * det(Omega) / det(C), "take Ω out")
    )
    title = "The determinant of V follows from those of Σ, Ω and C"
    return Result("determinant-lemma", title, SETTING, (lemma,))


def posterior_density() -> Result:
    exponent = aside(EXPONENT).equals(
        normal.distance(eta - ebe, C) + normal.distance(y, V), "complete the square"
    )
    factorised = chain(JOINT).equals(
        POSTERIOR * MARGINAL, "split the exponent so; the constants agree by the determinant lemma"
    )
    bayes = chain(JOINT / evidence).equals(POSTERIOR, "p(y) is the second factor")
    title = "Prior times likelihood, over p(y), is the normal density with mean η̂ and covariance C"
    return Result("posterior-density", title, DENSITIES, (exponent, factorised, bayes))


def marginal_likelihood() -> Result:
    whole = aside(VectorIntegral(POSTERIOR, eta)).equals(sp.S.One, "the Gaussian integral")
    marginal = chain(evidence).equals(
        MARGINAL, "the joint density is that normal density in η times one in y"
    )
    title = "The marginal likelihood is the normal density with covariance V"
    return Result("marginal-likelihood", title, DENSITIES, (whole, marginal))


def conditional_moments() -> Result:
    gain = Omega * Z.T * V.I
    chains = (
        chain(variance(y)).equals(V, "Zη and the residuals are independent"),
        chain(expectation(eta, y), "mean")
        .equals(gain * y, "η − ΩZᵀV⁻¹y is uncorrelated with y, and so independent of it")
        .equals(ebe, "ΩZᵀV⁻¹ is K"),
        chain(variance(eta, y), "covariance")
        .equals(Omega - gain * Z * Omega, "it is the covariance of that difference")
        .equals(C, "Woodbury's identity"),
    )
    title = "Given y, η has the mean η̂ and the covariance C"
    return Result("conditional-moments", title, SETTING, chains)
