"""Fixed and random effects together: Henderson's mixed-model equations."""

import sympy as sp

from etaproof.derivations.operators import variance
from etaproof.derivations.results import mixed_model
from etaproof.derivations.results.linear import J, V, Z, n, y
from etaproof.derivations.results.matrix import C, Omega, ebe, eta
from etaproof.derivations.results.mixed_model import NO_ETA, K, Sigma
from etaproof.derivations.statements import Result, Setting, chain

p = sp.Symbol("p", positive=True, integer=True)
X, W = sp.MatrixSymbol("X", n, p), sp.MatrixSymbol("W", p, p)
beta, estimate = sp.MatrixSymbol("β", p, 1), sp.MatrixSymbol("β̂", p, 1)
_SHARED = mixed_model.SETTING

SETTING = Setting(
    "η ~ N(0, Ω), and y | η ~ N(Xβ + Zη, Σ). Ω and Σ are symmetric positive definite.",
    {
        **_SHARED.meanings,
        y: "the observations",
        X: "the design of the fixed effects",
        beta: "the fixed effects",
        p: "the number of fixed effects",
        estimate: "the generalised least-squares (GLS) estimate of β",
        W: "the covariance of β̂",
        C: "the conditional covariance if β were known",
    },
    {own: _SHARED.definitions[own] for own in (V, J, C, K)}
    | {W: sp.Inverse(X.T * V.I * X), estimate: W * X.T * V.I * y, ebe: K * (y - X * estimate)},
    spd=_SHARED.spd,
    normal={eta: (NO_ETA, Omega), y: (X * beta + Z * eta, Sigma)},
)
COEFFICIENTS = sp.BlockMatrix(
    [[X.T * Sigma.I * X, X.T * Sigma.I * Z], [Z.T * Sigma.I * X, J + Omega.I]]
)


def equations() -> Result:
    solved = chain(sp.MatMul(COEFFICIENTS, sp.BlockMatrix([[estimate], [ebe]]))).equals(
        sp.BlockMatrix([[X.T * Sigma.I * y], [Z.T * Sigma.I * y]]),
        "the second row defines η̂; in the first, Σ⁻¹(I − ZK) is V⁻¹",
    )
    title = "The GLS estimate and the BLUP solve Henderson's equations"
    return Result("henderson-equations", title, SETTING, (solved,))


def prediction_error() -> Result:
    error = C + K * X * W * X.T * K.T
    chains = (
        chain(variance(estimate)).equals(W, "y has the covariance V, and XᵀV⁻¹X is W⁻¹"),
        chain(variance(ebe - eta), "covariance")
        .equals(error, "the error with β known is uncorrelated with y, and so with β̂")
        .is_at_least(C, "W is positive definite"),
        chain(sp.Inverse(COEFFICIENTS)).equals(
            sp.BlockMatrix([[W, -W * X.T * K.T], [-K * X * W, error]]),
            "the Schur complement of the last block is XᵀV⁻¹X",
        ),
    )
    title = "The prediction errors' covariances are blocks of the inverse of Henderson's matrix"
    return Result("henderson-covariance", title, SETTING, chains)


def gauss_markov() -> Result:
    L = sp.MatrixSymbol("L", p, n)
    setting = Setting(
        "Ly is unbiased for β: LX = I.",
        {L: "the weights of any linear estimate"},
        given=((L * X, sp.Identity(p)),),
    )
    gap = L - W * X.T * V.I
    best = (
        chain(variance(L * y))
        .equals(L * V * L.T, "y has the covariance V")
        .equals(
            sp.MatAdd(W, sp.MatMul(gap, V, sp.Transpose(gap))), "LX = I, so the cross terms vanish"
        )
        .is_at_least(W, "V is positive definite")
    )
    title = "No linear unbiased estimate has a smaller covariance than the GLS one"
    return Result("gauss-markov", title, SETTING.extended(setting), (best,))
