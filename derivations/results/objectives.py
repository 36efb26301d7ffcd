"""A subject's objective under the Laplace, FOCE and FO methods. Each leaves out n log 2π."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import MatrixDerivative
from etaproof.derivations.results import mixed_model, normal
from etaproof.derivations.results.linear import V, Z, n, y
from etaproof.derivations.results.matrix import C, Omega, d, ebe, eta
from etaproof.derivations.results.mixed_model import NO_ETA, Sigma
from etaproof.derivations.statements import Result, Setting, chain
from etaproof.derivations.vector_integral import VectorIntegral

G, H = sp.MatrixSymbol("G", n, d), sp.MatrixSymbol("H", d, d)
r, least = sp.MatrixSymbol("r", n, 1), sp.Symbol("L̂", real=True)
_CONSTANT = n * sp.log(2 * sp.pi)
_MEANINGS = {own: mixed_model.SETTING.meanings[own] for own in (eta, d, n, Omega, Sigma)}


def _log_det(matrix: Expression) -> Expression:
    return sp.log(sp.Determinant(matrix))


def _squares(deviation: Expression, covariance: Expression) -> Expression:
    return sp.Trace(normal.distance(deviation, covariance))


def _deviance(residuals: Expression, at: Expression) -> Expression:
    return _log_det(Sigma) + _squares(residuals, Sigma) + _squares(at, Omega)


def _laplace(deviance: Expression, curvature: Expression) -> Expression:
    return deviance + _log_det(Omega) + _log_det(curvature)


def _first_order(residuals: Expression) -> Expression:
    return _log_det(V) + _squares(residuals, V)


def laplace() -> Result:
    setting = Setting(
        "L(η) is −2 log p(y | η) + ηᵀΩ⁻¹η, less n log 2π. The Laplace method puts its expansion "
        "about the mode in its place. H is symmetric positive definite.",
        {
            ebe: "the mode",
            least: "the value of L at the mode",
            H: "half the Hessian of L at the mode",
        }
        | _MEANINGS,
        spd=(Omega, H),
    )
    expansion = least + sp.Trace(sp.MatMul(sp.Transpose(eta - ebe), H, eta - ebe))
    scale = sp.sqrt(sp.Determinant(2 * sp.pi * Omega))
    objective = (
        chain(-2 * sp.log(VectorIntegral(sp.exp(-expansion / 2) / scale, eta)), "objective")
        .equals(
            least - 2 * sp.log(sp.sqrt(sp.Determinant(2 * sp.pi * H.I)) / scale),
            "the Gaussian integral",
        )
        .equals(_laplace(least, H), "the factors 2π cancel")
    )
    return Result("laplace-objective", "The Laplace objective", setting, (objective,))


_LINEARISED = Setting(
    "The predictions are taken as linear in η about one point, and Σ as constant.",
    {
        r: "the residuals where the model is linearised",
        G: "the predictions' derivatives in η at that point",
        V: "the marginal covariance of y, so linearised",
    }
    | _MEANINGS,
    {V: G * Omega * G.T + Sigma},
    spd=(Omega, Sigma),
)


def foce() -> Result:
    setting = Setting(
        "The point is the mode η̂, at which GᵀΣ⁻¹r = Ω⁻¹η̂.",
        {ebe: "the mode", H: "the Gauss-Newton form of half the Hessian"},
        {H: Omega.I + G.T * Sigma.I * G},
        given=((G.T * Sigma.I * r, Omega.I * ebe),),
    )
    objective = (
        chain(_laplace(_deviance(r, ebe), H), "objective")
        .equals(_log_det(V) + _squares(r, Sigma) + _squares(ebe, Omega), "the determinant lemma")
        .equals(_first_order(r + G * ebe), "at the mode, V⁻¹(r + Gη̂) is Σ⁻¹r")
    )
    title = "The FOCE objective is Laplace's with the Gauss-Newton Hessian, and has a marginal form"
    return Result("foce-objective", title, _LINEARISED.extended(setting), (objective,))


def first_order() -> Result:
    joint = normal.density(eta, NO_ETA, Omega) * normal.density(r, G * eta, Sigma)
    objective = (
        chain(-2 * sp.log(VectorIntegral(joint, eta)) - _CONSTANT, "objective")
        .equals(
            -2 * sp.log(normal.density(r, mixed_model.NO_DATA, V)) - _CONSTANT,
            "the marginal likelihood of a linear model",
        )
        .equals(_first_order(r), "take logarithms")
    )
    setting = _LINEARISED.extended(Setting("The point is η = 0.", {}))
    return Result("fo-objective", "The first-order objective", setting, (objective,))


def agreement() -> Result:
    gradient = MatrixDerivative(_deviance(y - Z * eta, eta), eta)
    chains = (
        chain(gradient).equals(2 * C.I * (eta - ebe), "differentiate: the mode is η̂"),
        chain(MatrixDerivative(gradient, eta)).equals(
            2 * C.I, "the Hessian is the Gauss-Newton one, so Laplace's objective is FOCE's"
        ),
        chain(_laplace(_deviance(y - Z * ebe, ebe), C.I))
        .equals(_first_order(y), "FOCE's marginal form has r + Gη̂ = y, so it is FO's")
        .equals(-2 * sp.log(mixed_model.evidence) - _CONSTANT, "the marginal likelihood"),
    )
    title = "In a linear model, the Laplace, FOCE and FO objectives are equal, and exact"
    return Result("objectives-agree", title, mixed_model.DENSITIES, chains)
