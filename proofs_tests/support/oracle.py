"""The derived expression behind each numeric function, evaluated exactly."""

from fractions import Fraction

import numpy as np

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.results import linear, matrix, pearson, scalar, summaries

RESULTS_BEHIND = {
    "scalar_posterior": [scalar.mean_forms, scalar.conditional_variance, scalar.retained_limits],
    "posterior": [matrix.mean_forms, matrix.covariance_forms, matrix.smaller_of],
    "linear_posterior": [linear.mean_forms, linear.woodbury, linear.information_form],
    "information_posterior": [linear.information_form],
    "correlation": [pearson.forms],
    "leave_one_out_correlation": [pearson.leave_one_out],
    "shrinkage": [summaries.conventions],
}
_MEAN, _COV = matrix.mean_forms().forms()["gain"], matrix.covariance_forms().forms()["product"]
_BLUP, _BLUP_COV = linear.mean_forms().forms()["scaled"], linear.woodbury().forms()["scaled"]
_R, _LEFT_OUT = pearson.forms().forms()["centred"], pearson.leave_one_out().forms()["downdated"]


def evaluated(point, *formulas):
    exactly, results = Exactly(point, round_roots=True), []
    for formula in formulas:
        tops, bottom = exactly.ratios(formula)
        shape = exactly(formula).shape if formula.is_Matrix else ()
        value = np.reshape([top / bottom for top in tops], shape)
        results.append(value[:, 0] if formula.is_Matrix and formula.cols == 1 else value)
    return results


def scalar_posterior(z, s2, omega2):
    point = {scalar.z: z, scalar.s2: s2, scalar.omega2: omega2}
    return evaluated(point, scalar.MEAN, scalar.VARIANCE, scalar.RETAINED)


def posterior(z, R, omega):
    return evaluated({matrix.z: z, matrix.R: R, matrix.Omega: omega}, _MEAN, _COV)


def linear_posterior(y, Z, sigma2, omega):
    point = {linear.y: y, linear.Z: Z, linear.sigma2: sigma2, linear.Omega: omega}
    return evaluated(point, _BLUP, _BLUP_COV)


def information_posterior(h, information, omega):
    point = {linear.h: h, linear.J: information, linear.Omega: omega}
    return evaluated(point, linear.INFORMATION_MEAN, linear.INFORMATION_COVARIANCE)


def _or_nan(point, formula):
    try:
        return float(evaluated(point, formula)[0])
    except Undefined:
        return np.nan


def correlation(x, y):
    return _or_nan({pearson.x: x, pearson.y: y}, _R)


def leave_one_out_correlation(x, y):
    points = (
        {pearson.x: x, pearson.y: y, pearson.xk: a, pearson.yk: b}
        for a, b in zip(x, y, strict=True)
    )
    return np.array([_or_nan(point, _LEFT_OUT) for point in points])


def shrinkage(column, omega2, scale, centred, divisor):
    formula = summaries.shrinkage(summaries.spread(centred=centred, divisor=divisor), scale)
    point = {summaries.x: column, summaries.omega2: Fraction(omega2)}
    return _or_nan(point, summaries.SETTING.unfolded(formula))


def scaled_error(got, exact):
    """The worst error of a (mean, covariance), in conditional SDs or the mean's own size."""
    (mean, cov), variances = exact, np.diag(exact[1])
    sd = np.sqrt(np.where(variances > 0, variances, 1e-300))
    return max(
        (np.abs(got[0] - mean) / np.maximum(np.abs(mean), sd)).max(),
        (np.abs(got[1] - cov) / np.outer(sd, sd)).max(),
    )


def one_ulp_effect(function, arguments):
    """How far the exact answer moves when each input moves by an ulp: the worst of a few tries."""
    random, exact, effects = np.random.default_rng(0), function(*arguments), []
    for _ in range(8):
        nudged = []
        for value in map(np.asarray, arguments):
            signs = random.choice([-1.0, 1.0], value.shape)
            if value.ndim == 2 and np.array_equal(value, value.T):
                signs = np.triu(signs) + np.triu(signs, 1).T
            nudged.append(value + signs * np.spacing(value) * (value != 0))
        effects.append(scaled_error(function(*nudged), exact))
    return max(*effects, np.finfo(float).eps)
