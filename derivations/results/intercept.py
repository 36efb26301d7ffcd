"""A random intercept, observed n times."""

import sympy as sp

from etaproof.derivations.results import mixed_model
from etaproof.derivations.results.linear import V, Z, n, sigma2, y
from etaproof.derivations.results.matrix import Omega, d
from etaproof.derivations.results.pearson import Mean, dot, ones
from etaproof.derivations.results.scalar import omega2, retained
from etaproof.derivations.statements import Result, Setting, chain

SETTING = Setting(
    "yⱼ = η + εⱼ for j from 1 to n, with η ~ N(0, ω²) and independent εⱼ ~ N(0, σ²). "
    "𝟙 holds n ones.",
    {
        y: mixed_model.SETTING.meanings[y],
        n: mixed_model.SETTING.meanings[n],
        omega2: "the variance of η between subjects",
        sigma2: "the residual variance",
        V: mixed_model.SETTING.meanings[V],
        retained: "the fraction of the subject's mean that is retained",
    },
    {
        V: omega2 * ones * ones.T + sigma2 * sp.Identity(n),
        retained: n * omega2 / (n * omega2 + sigma2),
    },
)
AS_MIXED_MODEL = {
    d: sp.S.One,
    Z: ones,
    Omega: omega2 * sp.Identity(1),
    mixed_model.Sigma: sigma2 * sp.Identity(n),
}


def random_intercept() -> Result:
    lemma = mixed_model.determinant_lemma().at("lemma", AS_MIXED_MODEL)
    inverse = sp.MatMul(
        1 / sigma2, sp.MatAdd(sp.Identity(n), sp.MatMul(-1, retained / n, ones, ones.T))
    )
    chains = (
        chain(omega2 * dot(ones, V.I * y), "mean")
        .equals(omega2 * dot(ones, y) / (n * omega2 + sigma2), "η̂ is ΩZᵀV⁻¹y, and V𝟙 = (nω² + σ²)𝟙")
        .equals(retained * Mean(y), "write λ and the mean out"),
        chain(omega2 - omega2**2 * dot(ones, V.I * ones), "variance").equals(
            (1 - retained) * omega2, "likewise for C = Ω − ΩZᵀV⁻¹ZΩ"
        ),
        chain(V.I).equals(inverse, "multiply by V, with 𝟙ᵀ𝟙 = n"),
        chain(sp.Determinant(V))
        .equals(sp.Determinant(lemma.written(V)), "V is ZΩZᵀ + Σ, at Z = 𝟙 and d = 1")
        .equals(sigma2**n / (1 - retained), "the determinant lemma, at those values", lemma),
        chain(retained).is_below(
            SETTING.unfolded(retained).xreplace({n: n + 1}), "a further observation retains more"
        ),
    )
    title = "A random intercept retains λ = nω²/(nω² + σ²) of the subject's mean"
    return Result("random-intercept", title, SETTING, chains)
