"""A vector of random effects, of any length, observed with normal error."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import expectation, variance
from etaproof.derivations.results import normal, scalar
from etaproof.derivations.statements import Result, Setting, aside, chain

d = sp.Symbol("d", positive=True, integer=True)
Omega, R, S, K, C = (sp.MatrixSymbol(name, d, d) for name in "ΩRSKC")
eta, z, ebe = (sp.MatrixSymbol(name, d, 1) for name in ("η", "z", "η̂"))
Id, _ZERO, _inverse = sp.Identity(d), sp.ZeroMatrix(d, d), sp.Inverse

EXPONENT = normal.distance(eta, Omega) + normal.distance(z - eta, R)
_square = normal.collected_matrix(EXPONENT, eta)

SETTING = Setting(
    "η ~ N(0, Ω), and z | η ~ N(η, R). Ω and R are symmetric positive definite, of any size d.",
    {
        eta: "the subject's random effects",
        d: "the number of random effects",
        z: "the estimate of η from the subject's data alone",
        Omega: "the covariance of η between subjects",
        R: "the covariance of z about η",
        S: "the covariance of z between subjects",
        K: "the gain",
        C: "the conditional covariance",
        ebe: "the empirical Bayes estimate",
    },
    {S: Omega + R, K: Omega * S.I, C: _inverse(_square.precision), ebe: C * _square.pull},
    spd=(Omega, R),
)
_RANDOM = Setting("", {}, normal={eta: (sp.ZeroMatrix(d, 1), Omega), z: (eta, R)})


def at(expression: Expression, changes: dict[Expression, Expression]) -> Expression:
    """The same formula, for other inputs."""
    return SETTING.unfolded(expression).xreplace(changes)


def completed_square() -> Result:
    precision, pull, constant = _square.precision, _square.pull, _square.constant
    centred = normal.distance(eta - ebe, C)
    exponent = (
        chain(EXPONENT)
        .equals(
            sp.MatMul(eta.T, precision, eta) - 2 * eta.T * pull + constant,
            "multiply out; the two cross terms are 1×1, so each equals the other",
        )
        .equals(centred + constant - normal.distance(ebe, C), "complete the square")
        .equals(centred + normal.distance(z, S), "what is left over has no η in it")
    )
    moments = (
        chain(variance(z)).equals(S, "η and z − η are independent"),
        chain(expectation(eta, z)).equals(ebe, "η − η̂ is uncorrelated with z, and so independent"),
        chain(variance(eta, z)).equals(C, "it is the covariance of η − η̂"),
    )
    title = "Given z, η has mean η̂ and covariance C; z has covariance Ω + R"
    return Result("matrix-completed-square", title, SETTING.extended(_RANDOM), (exponent, *moments))


def gain_identity() -> Result:
    gain = (
        chain((Omega.I + R.I).I * R.I)
        .equals(_inverse(R * (Omega.I + R.I)), "a product of inverses inverts the reversed product")
        .equals(_inverse((R + Omega) * Omega.I), "multiply out, then factor on the right")
        .equals(Omega * (Omega + R).I, "invert the product")
    )
    title = "Weighting by precision is taking the prior's share of the total covariance"
    return Result("gain-identity", title, SETTING, (gain,))


def mean_forms() -> Result:
    forms = (
        chain(ebe, "gain").equals(K * z, "the gain identity"),
        chain(ebe, "precision").equals(C * R.I * z, "as the completed square gave it"),
        chain(ebe, "residual").equals(z - R * S.I * z, "ΩS⁻¹ and RS⁻¹ add up to I"),
        chain(ebe, "ratio").equals(_inverse(Id + R * Omega.I) * z, "take Ω into the inverse"),
        chain(ebe, "update").equals((Omega - K * Omega) * R.I * z, "C in its update form"),
    )
    return Result("mean-forms", "The EBE, in each of its forms", SETTING, forms)


def covariance_forms() -> Result:
    forms = (
        chain(C, "product")
        .equals(sp.MatMul(C, R.I, R), "multiply by R⁻¹R")
        .equals(K * R, "the gain identity"),
        chain(C, "precision").equals((Omega.I + R.I).I, "precisions add"),
        chain(C, "update")
        .equals(K * (S - Omega), "the product form, with R = S − Ω")
        .equals(Omega - K * Omega, "multiply out"),
        chain(C, "residual").equals(R - R * S.I * R, "C is the same with Ω and R exchanged"),
        chain(C, "ratio").equals(R - _inverse(Id + Omega * R.I) * R, "take R into the inverse"),
        chain(C, "untransposed").equals(
            (Id - K) * Omega * (Id - K) + K * R * K,
            "without its transposes the next form looks wrong, but (I − K)Ω and KR are both C",
        ),
        chain(C, "joseph")
        .equals((Id - K) * Omega - Omega * K.T + K * S * K.T, "KS = Ω, so the last two cancel")
        .equals((Id - K) * Omega * (Id - K).T + K * R * K.T, "write S as Ω + R, and factor"),
    )
    title = "The conditional covariance, in each of its forms"
    return Result("covariance-forms", title, SETTING, forms)


def smaller_of() -> Result:
    D, A, B = (sp.MatrixSymbol(name, d, d) for name in "DAB")
    setting = Setting(
        "D is any matrix. The numerics take it diagonal, with 1 where Ωⱼⱼ ≤ Rⱼⱼ and 0 elsewhere, "
        "so that each variance is found by subtracting from the smaller of the two.",
        {D: "the choice between Ω and R", A: "the chosen blocks", B: "the chosen columns"},
        {A: D.T * Omega * D + (Id - D).T * R * (Id - D), B: Omega * D - R * (Id - D)},
    )
    columns = S * D - R
    covariance = (
        chain(A - B.T * S.I * B)
        .equals(A - normal.distance(columns, S), "B is SD − R")
        .equals(R - R * S.I * R, "multiply out: every term with D in it cancels")
        .equals(C, "the residual form")
    )
    mean = (
        chain((Id - D).T * z + B.T * S.I * z)
        .equals(z - R * S.I * z, "B is SD − R, and the terms with D cancel")
        .equals(ebe, "the residual form")
    )
    title = "The form that keeps its digits: subtract from the smaller of Ω and R"
    return Result("smaller-of", title, SETTING.extended(setting), (covariance, mean))


def covariance_bounds() -> Result:
    congruent = (
        "S⁻¹ is positive definite, and stays so between an invertible matrix and its transpose"
    )
    bounds = (
        chain(C.T).equals(C, "the inverse of a symmetric matrix is symmetric"),
        chain(C).exceeds(_ZERO, "sums and inverses of positive definite matrices are so too"),
        chain(Omega - C).equals(Omega * S.I * Omega, "the update form").exceeds(_ZERO, congruent),
        chain(R - C).equals(R * S.I * R, "the residual form").exceeds(_ZERO, congruent),
    )
    title = "C is symmetric, positive definite, and smaller than both Ω and R"
    return Result("covariance-bounds", title, SETTING, bounds)


def diagonal_case() -> Result:
    e = sp.MatrixSymbol("e", d, 1)
    omega2, s2, retained, v = scalar.omega2, scalar.s2, scalar.retained, scalar.variance
    setting = Setting(
        "Component e is uncorrelated with the others in both Ω and R, as every one is when they "
        "are diagonal.",
        {e: "the unit vector of one component"}
        | {symbol: scalar.SETTING.meanings[symbol] for symbol in (omega2, s2, retained, v)},
        {symbol: scalar.SETTING.definitions[symbol] for symbol in (retained, v)},
        given=((Omega * e, omega2 * e), (R * e, s2 * e)),
    )
    mean = (
        chain(e.T * ebe)
        .equals(omega2 * e.T * S.I * z, "the gain form, with Ωe = ω²e")
        .equals(retained * e.T * z, "Se = (ω² + s²)e")
    )
    covariance = (
        chain(C * e).equals(s2 * K * e, "the product form, with Re = s²e").equals(v * e, "Ke = λe")
    )
    title = "Uncorrelated components each shrink as a scalar does"
    return Result("diagonal-case", title, SETTING.extended(setting), (mean, covariance))


def sequential() -> Result:
    R2, z2 = sp.MatrixSymbol("R₂", d, d), sp.MatrixSymbol("z₂", d, 1)
    setting = Setting(
        "z₂ | η ~ N(η, R₂) is a second estimate, independent of z given η.",
        {z2: "a second estimate of η", R2: "the covariance of z₂ about η"},
        spd=(R2,),
    )
    pooled = _inverse(Omega.I + R.I + R2.I)
    covariance = chain(at(C, {Omega: C, R: R2})).equals(
        pooled, "the first posterior is the second prior, and precisions add"
    )
    mean = (
        chain(ebe + C * (C + R2).I * (z2 - ebe))
        .equals(
            covariance.start * (C.I * ebe + R2.I * z2), "the gain identity, for the second step"
        )
        .equals(pooled * (R.I * z + R2.I * z2), "C⁻¹η̂ is R⁻¹z")
    )
    title = "Updating twice gives what using all the data at once does"
    return Result("sequential-equals-batch", title, SETTING.extended(setting), (covariance, mean))


def change_of_units() -> Result:
    T = sp.MatrixSymbol("T", d, d)
    setting = Setting(
        "T is invertible. A diagonal T changes the units, and a permutation reorders the etas.",
        {T: "the change of coordinates"},
        invertible=(T,),
    )
    changed = {Omega: T * Omega * T.T, R: T * R * T.T, z: T * z}
    covariance = (
        chain(at(C, changed))
        .equals(_inverse(T.T.I * C.I * T.I), "take T out of each precision")
        .equals(T * C * T.T, "invert the product")
    )
    mean = (
        chain(at(ebe, changed))
        .equals(sp.MatMul(T, C, T.T, T.T.I, R.I, T.I, T, z), "the covariance, as above")
        .equals(T * ebe, "cancel")
    )
    title = "The EBE follows any change of units or order"
    return Result("change-of-units", title, SETTING.extended(setting), (covariance, mean))


def ebe_covariance() -> Result:
    spread = (
        chain(variance(ebe))
        .equals(K * S * K.T, "η̂ is Kz, and z has covariance S")
        .equals(Omega * S.I * Omega, "KS = Ω")
        .equals(Omega - C, "the update form")
    )
    title = "The EBEs' covariance and the conditional covariance add up to Ω"
    return Result("ebe-covariance", title, SETTING.extended(_RANDOM), (spread,))


a, b = sp.MatrixSymbol("a", d, 1), sp.MatrixSymbol("b", d, 1)
PAIR = SETTING.extended(
    Setting("", {a: "the unit vector of one component", b: "the unit vector of another component"})
)


def correlation_under(covariance: Expression) -> Expression:
    """The correlation of components a and b."""
    entry = _entries(covariance)
    return entry[0] / sp.sqrt(entry[1] * entry[2])


def _entries(matrix: Expression) -> list[Expression]:
    return [sp.Trace(sp.MatMul(u.T, matrix, v)) for u, v in ((a, b), (a, a), (b, b))]


def ebe_correlation() -> Result:
    before, after = K * S * K.T, Omega - C
    spread = chain(variance(ebe)).equals(before, "η̂ is Kz, and z has covariance S")
    shrunk = aside(before).equals(after, "KS = Ω, and the update form")
    correlation = chain(correlation_under(before), "expected").equals(
        correlation_under(after), "put that in each entry", shrunk
    )
    title = "The EBEs' correlation is that of Ω − C"
    return Result("ebe-correlation", title, PAIR.extended(_RANDOM), (spread, shrunk, correlation))
