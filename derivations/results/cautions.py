"""Claims that are easy to believe, each with a small exact case in which it fails."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import bolus, matrix, pearson, scalar
from etaproof.derivations.statements import Caution, Setting

_Q, _M = sp.Rational, sp.ImmutableMatrix


def _correlated(rho: Expression) -> Expression:
    return _M([[1, rho], [rho, 1]])


def _pair(omega: Expression) -> dict[Expression, Expression]:
    axes = {matrix.a: _M([1, 0]), matrix.b: _M([0, 1])}
    return {matrix.Omega: omega, matrix.R: _correlated(_Q(4, 5)), **axes}


def subject_shrinkage_keeps_r() -> Caution:
    k = sp.MatrixSymbol("λ", pearson.n, 1)
    shrunk = [sp.HadamardProduct(k, axis) for axis in (pearson.x, pearson.y)]
    return Caution(
        "subject-shrinkage-keeps-r",
        "Shrinking each subject by its own factor leaves r as it is",
        pearson.SETTING.extended(Setting("", {k: "the fraction that each subject retains"})),
        pearson.correlation(*shrunk),
        "=",
        pearson.r,
        {pearson.x: _M([1, -1, 2, -2]), pearson.y: _M([-1, 1, 2, -2])}
        | {k: _M([_Q(4, 5), _Q(4, 5), _Q(1, 5), _Q(1, 5)])},
        "Subjects with poor data move to the centre, and those with good data then set the slope.",
    )


def ebe_correlation_is_omegas() -> Caution:
    return Caution(
        "ebe-correlation-is-omegas",
        "EBEs correlate as Ω does, at least if all subjects are equally informative",
        matrix.PAIR,
        matrix.correlation_under(matrix.Omega - matrix.C),
        "=",
        matrix.correlation_under(matrix.Omega),
        _pair(_correlated(0)),
        "Errors that correlate in R make the EBEs of independent etas correlate.",
    )


def ebe_correlation_has_omegas_sign() -> Caution:
    ebes, etas = map(matrix.correlation_under, (matrix.Omega - matrix.C, matrix.Omega))
    return Caution(
        "ebe-correlation-has-omegas-sign",
        "The EBEs' correlation has the sign of Ω's",
        matrix.PAIR,
        ebes * sp.sign(etas),
        ">=",
        sp.S.Zero,
        _pair(_correlated(_Q(1, 5))),
        "A cloud of EBEs can slope down where the etas rise together.",
    )


def equal_ebes_equal_support() -> Caution:
    z2, s2 = sp.Symbol("z₂", real=True), sp.Symbol("s₂²", positive=True)
    other = {scalar.z: z2, scalar.s2: s2}
    second = Setting(
        "A second subject has the same EBE.",
        {z2: "the second subject's z", s2: "the second subject's s²"},
        given=((scalar.ebe, scalar.MEAN.xreplace(other)),),
    )
    first = {scalar.omega2: _Q(9, 100), scalar.z: _Q(9, 40), scalar.s2: _Q(9, 25)}
    return Caution(
        "equal-ebes-equal-support",
        "Subjects with equal EBEs are equally well estimated",
        scalar.SETTING.extended(second),
        scalar.retained,
        "=",
        scalar.RETAINED.xreplace(other),
        {**first, z2: _Q(1, 20), s2: _Q(1, 100)},
        "A large z that is mostly lost and a small z that is mostly kept can end in one place.",
    )


def components_move_toward_zero() -> Caution:
    shrunk, raw = (sp.Abs(sp.Trace(matrix.a.T * v), evaluate=False) for v in (matrix.ebe, matrix.z))
    covariances = {matrix.Omega: _correlated(_Q(9, 10)), matrix.R: _M([[_Q(1, 4), 0], [0, 4]])}
    return Caution(
        "components-move-toward-zero",
        "Each component of the EBE is nearer to zero than that of z",
        matrix.PAIR,
        shrunk,
        "<=",
        raw,
        {**covariances, matrix.z: _M([2, -1]), matrix.a: _M([0, 1])},
        "A poorly measured eta follows a correlated, well measured one, even past zero.",
    )


def plug_in_is_average() -> Caution:
    needed = (bolus.typical, scalar.omega2, scalar.z, scalar.s2)
    return Caution(
        "plug-in-is-average",
        "A function at the EBE is the conditional mean of that function",
        bolus.SETTING,
        bolus.plug_in(bolus.clearance),
        "=",
        bolus.MEAN_CLEARANCE,
        {symbol: bolus.SPARSE_SUBJECT[symbol] for symbol in needed},
        "That holds for a linear function. Clearance is convex in η, so its mean is the larger.",
    )


def retained_has_a_limit_at_zero() -> Caution:
    variances = (scalar.s2, scalar.omega2)
    lhs, rhs = (
        sp.Limit(sp.Limit(scalar.retained, first, 0), second, 0)
        for first, second in (variances, variances[::-1])
    )
    return Caution(
        "retained-has-a-limit-at-zero",
        "λ has one limit as both variances vanish",
        scalar.SETTING,
        lhs,
        "=",
        rhs,
        {},
        "It depends on which vanishes faster, so ω² = s² = 0 is refused as input.",
    )
