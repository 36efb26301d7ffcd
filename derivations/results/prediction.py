"""What the EBE achieves over all subjects, and what it leaves in the residuals."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import MatrixDerivative, expectation, variance
from etaproof.derivations.results import normal
from etaproof.derivations.results.linear import J, V, Z, n, y
from etaproof.derivations.results.matrix import C, Omega, d, ebe, eta
from etaproof.derivations.results.mixed_model import SETTING, K, Sigma
from etaproof.derivations.statements import Result, Setting, chain


def _outer(vector: Expression) -> Expression:
    return sp.MatMul(vector, sp.Transpose(vector))


def least_error() -> Result:
    guess, L = sp.MatrixSymbol("g", d, 1), sp.MatrixSymbol("L", d, n)
    setting = Setting(
        "", {guess: "any prediction of η that is made from y", L: "any linear predictor's weights"}
    )
    chains = (
        chain(expectation(_outer(eta - guess), y))
        .equals(C + _outer(ebe - guess), "η − η̂ has mean 0 given y, so the cross terms vanish")
        .is_at_least(C, "an outer product is semidefinite"),
        chain(expectation(_outer(eta - L * y)))
        .equals(sp.MatAdd(C, sp.MatMul(L - K, V, sp.Transpose(L - K))), "complete the square in L")
        .is_at_least(C, "V is positive definite"),
        chain(expectation(_outer(eta - ebe))).equals(C, "at L = K, nothing is added"),
    )
    title = "No predictor has a smaller mean squared error than the EBE"
    return Result("least-error", title, SETTING.extended(setting), chains)


def total_variance() -> Result:
    total = (
        chain(sp.MatAdd(expectation(variance(eta, y)), variance(expectation(eta, y))))
        .equals(sp.MatAdd(expectation(C), variance(ebe)), "the conditional moments")
        .equals(C + K * V * K.T, "C does not depend on y, and η̂ is linear in it")
        .equals(Omega, "KV = ΩZᵀ, and C = Ω − KZΩ")
    )
    title = "The mean conditional covariance and the EBEs' covariance add up to Ω"
    return Result("total-variance", title, SETTING, (total,))


def em_update() -> Result:
    W, M = sp.MatrixSymbol("W", d, d), sp.MatrixSymbol("M", d, d)
    setting = Setting(
        "W is symmetric positive definite. Over several subjects, M becomes its mean.",
        {W: "the next value of Ω", M: "the conditional mean of ηηᵀ"},
        {M: _outer(ebe) + C},
        spd=(W,),
    )
    size = sp.log(sp.Determinant(W))
    expected = size + sp.Trace(W.I * M)
    chains = (
        chain(expectation(size + sp.Trace(normal.distance(eta, W)), y)).equals(
            expected, "the E step: ηᵀW⁻¹η is the trace of W⁻¹ηηᵀ"
        ),
        chain(MatrixDerivative(expected, W)).equals(
            sp.MatMul(W.I, W - M, W.I), "the M step: this vanishes only at W = M"
        ),
        chain(expected).is_at_least(
            sp.log(sp.Determinant(M)) + d, "its value there, as log det P ≤ tr P − d for P = W⁻¹M"
        ),
        chain(expectation(M)).equals(Omega, "the total variance: the true Ω is a fixed point"),
    )
    title = "The EM update of Ω is η̂η̂ᵀ + C"
    return Result("em-update", title, SETTING.extended(setting), chains)


def epsilon_shrinkage() -> Result:
    residuals = sp.MatrixSymbol("ε̂", n, 1)
    setting = Setting("", {residuals: "the individual residuals"}, {residuals: y - Z * ebe})
    spread = (
        chain(variance(residuals))
        .equals(sp.MatMul(Sigma, V.I, Sigma), "ε̂ is ΣV⁻¹y")
        .equals(Sigma - Z * C * Z.T, "Woodbury's identity")
        .is_at_most(Sigma, "C is positive definite")
    )
    squares = (
        chain(expectation(sp.Trace(normal.distance(residuals, Sigma))) / n, "mean square")
        .equals(1 - sp.Trace(C * J) / n, "the trace of Σ⁻¹ times that covariance")
        .equals(1 - (d - sp.Trace(C * Omega.I)) / n, "J is C⁻¹ − Ω⁻¹")
    )
    title = "The residuals lose as many degrees of freedom as the EBEs retain"
    return Result("epsilon-shrinkage", title, SETTING.extended(setting), (spread, squares))


def more_data() -> Result:
    added = sp.MatrixSymbol("B", d, d)
    setting = Setting("", {added: "a root of the information in further, independent data"})
    chains = (
        chain(C).is_at_most(Omega, "inverting reverses the order, and J is semidefinite"),
        chain(sp.Inverse(Omega.I + J + added.T * added)).is_at_most(C, "likewise for BᵀB"),
    )
    title = "Data never widen the conditional covariance"
    return Result("more-data", title, SETTING.extended(setting), chains)
