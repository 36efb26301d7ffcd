"""Wrong implementations, written as people write them and not from the catalogue's formulas."""

from dataclasses import dataclass, field

import fitting
import numpy as np
import right
import scipy.stats
from numpy.linalg import inv, solve

import etaproof
from etaproof.conformance.contracts import individual

scalar, linear = right.scalar_retained, right.linear_henderson
pearson = right.correlation_numpy


def posterior(z, R, omega):
    return omega @ solve(omega + R, z), omega @ solve(omega + R, R)


@dataclass
class Wrong:
    cause: str | None
    contract: str
    function: object
    options: dict = field(default_factory=dict)

    def fresh(self):
        """Those with a memory are classes, so that each check starts with an empty one."""
        return self.function() if isinstance(self.function, type) else self.function

    def __str__(self):
        return f"{self.contract}-{self.cause}"


def diag(matrix):
    return np.diag(np.diag(matrix))


def with_cov(change, base=posterior):
    def function(*arguments):
        mean, cov = base(*arguments)
        return mean, change(cov, *arguments)

    return function


def with_mean(change, base=posterior):
    def function(*arguments):
        mean, cov = base(*arguments)
        return change(mean, *arguments), cov

    return function


def mispacked(matrix):
    result = np.zeros_like(matrix)
    result[np.triu_indices(len(matrix))] = matrix[np.tril_indices(len(matrix))]
    return result + np.triu(result, 1).T


def in_text_order(vector):
    return vector[sorted(range(len(vector)), key=lambda i: f"ETA{i + 1}")]


def single(z, R, omega):
    return posterior(*(np.float32(argument) for argument in (z, R, omega)))


def in_place(z, R, omega):
    R += omega
    return omega @ solve(R, z)


def squeezed(z, R, omega):
    return omega @ inv(np.squeeze(omega + R)) @ z


def nine_at_most(z, R, omega):
    mean = np.zeros(len(z))
    mean[:9] = posterior(z[:9], R[:9, :9], omega[:9, :9])[0]
    return mean


class Sampler:
    def __init__(self):
        self.random = np.random.default_rng(1)

    def __call__(self, z, R, omega):
        mean, cov = right.posterior_precision(z, R, omega)
        return mean + np.linalg.cholesky(cov) @ self.random.normal(size=len(z))


class CachedByZ(dict):
    def __call__(self, z, R, omega):
        return self.setdefault(z.tobytes(), posterior(z, R, omega))


class CachedGain(dict):
    def __call__(self, z, R, omega):
        key = np.round(np.diag(omega), 15).tobytes(), R.tobytes()
        return self.setdefault(key, omega @ inv(omega + R)) @ z


class WarmStart:
    """One step from wherever the last subject ended."""

    last = 0.0

    def __call__(self, z, s2, omega2):
        self.last += (1 - 1e-6) * (scalar(z, s2, omega2)[0] - self.last)
        return self.last


def fixed_below(z, s2, omega2):
    return scalar(z, s2, omega2 or 1.0)


def sd_ratio(etas, omega):
    return etas.std(axis=0, ddof=1) / np.sqrt(np.diag(omega))


def etaproof_from_zero(*arguments):
    given = dict(zip(individual.CONTRACT.arguments, map(np.asarray, arguments), strict=True))
    return individual.solved(given, starts=1).eta[0]


STRICT = {"strict": True}
fit = fitting.fitter
CATALOGUED = [
    Wrong("no-interaction", "individual", fit(frozen=True)),
    Wrong("log-variance-dropped", "individual", fit(log_variance=0)),
    Wrong("combined-error-form", "individual", fit(sds=True)),
    Wrong("censoring", "individual", fit(censored=1)),
    Wrong("phi-for-eta", "individual", fit(finish=lambda mode, theta, _: mode + np.log(theta))),
    Wrong(
        "search-never-starts", "individual", lambda m, t, w, s, r: fit()(m, t, w, s, r) * (s[0] > 0)
    ),
    Wrong("eta-never-moves", "individual", fit(free=slice(3))),
    Wrong("search-stops-early", "individual", fit(tolerance=0.05)),
    Wrong("local-mode", "individual", etaproof_from_zero, STRICT),
    Wrong("sd-for-variance", "individual", lambda m, t, w, s, r: fit()(m, t, w, s**0.5, r)),
    Wrong("factor-of-two", "individual", fit(finish=lambda *a: fitting.with_hessian(*a, factor=1))),
    Wrong("sd-for-variance", "scalar", lambda z, s2, w: scalar(z, s2**0.5, w**0.5)),
    Wrong("sd-for-variance", "linear", lambda y, Z, s, w: linear(y, Z, s**0.5, w)),
    Wrong("variance-squared", "scalar", lambda z, s2, w: w**2 / (w**2 + s2**2) * z),
    Wrong("weights-swapped", "scalar", lambda z, s2, w: scalar(z, w, s2)),
    Wrong("weights-swapped", "posterior", lambda z, R, w: R @ solve(w + R, z)),
    Wrong("product-order", "posterior", lambda z, R, w: solve(w + R, w @ z)),
    Wrong("elementwise", "posterior", lambda z, R, w: (w / (w + R)) @ z),
    Wrong("omega-off-diagonal-dropped", "posterior", lambda z, R, w: posterior(z, R, diag(w))),
    Wrong("data-off-diagonal-dropped", "posterior", lambda z, R, w: posterior(z, diag(R), w)),
    Wrong("one-eta-at-a-time", "posterior", lambda z, R, w: np.diag(w) / np.diag(w + R) * z),
    Wrong("precision-for-covariance", "linear", lambda y, Z, s, w: linear(y, Z, s, inv(w))),
    Wrong("precision-for-covariance", "posterior", with_cov(lambda c, z, R, w: inv(w) + inv(R))),
    Wrong("inverse-of-sum", "posterior", lambda z, R, w: w @ (inv(w) + inv(R)) @ z),
    Wrong("unweighted-data", "posterior", lambda z, R, w: solve(inv(w) + inv(R), z)),
    Wrong("factor-of-two", "posterior", with_cov(lambda cov, *_: cov / 2)),
    Wrong("no-shrinkage", "scalar", lambda z, s2, w: z),
    Wrong("no-shrinkage", "linear", lambda y, Z, s, w: solve(Z.T @ Z, Z.T @ y)),
    Wrong("data-ignored", "posterior", lambda z, R, w: 0 * z),
    Wrong("sign-reversed", "linear", lambda y, Z, s, w: linear(-y, Z, s, w)),
    Wrong("sd-scale-shrinkage", "scalar", lambda z, s2, w: z * (w / (w + s2)) ** 0.5),
    Wrong("sd-returned", "scalar", with_cov(lambda v, *_: v**0.5, scalar)),
    Wrong("ebe-variance-returned", "scalar", with_cov(lambda v, z, s2, w: w - v, scalar)),
    Wrong("covariance-off-diagonal-dropped", "posterior", with_cov(lambda cov, *_: diag(cov))),
    Wrong("covariance-scale", "linear", with_cov(lambda cov, y, Z, s, w: cov / s, linear)),
    Wrong("residual-variance-left-out", "linear", lambda y, Z, s, w: linear(y, Z, 1.0, w)),
    Wrong("observation-count", "linear", lambda y, Z, s, w: linear(y, Z, s * len(y), w)),
    Wrong("jitter", "posterior", lambda z, R, w: w @ solve(w + R + 1e-10 * np.eye(len(z)), z)),
    Wrong("jitter", "scalar", lambda z, s2, w: w / (w + s2 + 1e-12) * z),
    Wrong("triangle-order", "posterior", lambda z, R, w: posterior(z, R, mispacked(w))),
    Wrong("triangle-order", "linear", with_cov(lambda cov, *_: mispacked(cov), linear)),
    Wrong("etas-reordered", "posterior", with_mean(lambda mean, *_: in_text_order(mean))),
    Wrong("etas-reordered", "posterior", lambda z, R, w: posterior(in_text_order(z), R, w)),
    Wrong("variance-floor", "scalar", lambda z, s2, w: scalar(z, max(s2, 1e-8), w)),
    Wrong("variance-floor", "scalar", with_cov(lambda v, *_: max(v, 1e-6), scalar)),
    Wrong("clipping", "posterior", with_mean(lambda m, *_: np.clip(m, -10, 10))),
    Wrong("clipping", "scalar", lambda z, s2, w: min(w / (w + s2), 0.999) * z),
    Wrong("no-data-zero-covariance", "linear", with_cov(lambda c, y, Z, *_: c * Z.any(), linear)),
    Wrong("rounded", "posterior", lambda *a: [np.round(part, 6) for part in posterior(*a)]),
    Wrong("rounded", "correlation", lambda x, y: float(f"{pearson(x, y):.4g}")),
    Wrong("single-precision", "posterior", single),
    Wrong("draw-for-mean", "posterior", Sampler),
    Wrong("depends-on-history", "posterior", CachedByZ),
    Wrong("depends-on-history", "scalar", WarmStart),
    Wrong("modifies-inputs", "posterior", in_place),
    Wrong("fails-with-one-eta", "posterior", squeezed),
    Wrong("fails-with-many-etas", "posterior", nine_at_most),
    Wrong("not-centred", "correlation", lambda x, y: x @ y / np.sqrt((x @ x) * (y @ y))),
    Wrong("mixed-divisors", "correlation", lambda x, y: np.cov(x, y)[0, 1] / x.std() / y.std()),
    Wrong("not-normalised", "correlation", lambda x, y: np.cov(x, y)[0, 1]),
    Wrong("sign-lost", "correlation", lambda x, y: pearson(x, y) ** 2),
    Wrong("rank-correlation", "correlation", lambda x, y: scipy.stats.spearmanr(x, y).statistic),
    Wrong("zeros-dropped", "correlation", lambda x, y: pearson(x[x * y != 0], y[x * y != 0])),
    Wrong("other-convention", "shrinkage", lambda e, w: 1 - sd_ratio(e, w), {"expect": "n"}),
    Wrong("omega-scale", "shrinkage", lambda e, w: 100 * (1 - e.std(axis=0) / np.diag(w))),
    Wrong("retained-returned", "shrinkage", sd_ratio),
    Wrong("cancellation", "scalar", right.scalar_update, STRICT),
    Wrong("cancellation", "correlation", right.correlation_one_pass, STRICT),
    Wrong("ill-conditioned-inverse", "posterior", right.posterior_precision, STRICT),
    Wrong("zero-variance", "scalar", fixed_below, STRICT),
    Wrong(
        "depends-on-units", "scalar", with_cov(lambda v, z, s, w: w * s / (w + s), scalar), STRICT
    ),
    Wrong(
        "no-observations",
        "linear",
        lambda y, *a: etaproof.linear_posterior(y, *a) if len(y) else 1 / 0,
        STRICT,
    ),
    Wrong(
        "constant-column",
        "correlation",
        lambda x, y: etaproof.correlation(x, y) if np.ptp(x) else -1.0,
        STRICT,
    ),
]


def off_when(condition, base=posterior):
    """Off by one part in a thousand, in one corner."""
    return with_mean(lambda mean, *given: mean * (1.001 if condition(*given) else 1), base)


def ratios(R, omega):
    return np.diag(R) / np.diag(omega)


UNLISTED = {
    "slightly off": ("posterior", with_mean(lambda mean, *_: mean * (1 + 1e-9))),
    "an odd power": ("scalar", lambda z, s2, w: (w / (w + s2)) ** 1.1 * z),
    "at d = 7": ("posterior", off_when(lambda z, R, w: len(z) == 7)),
    "precise corner": ("posterior", off_when(lambda z, R, w: ratios(R, w).min() < 2e-4)),
    "vague corner": ("posterior", off_when(lambda z, R, w: ratios(R, w).max() > 5e3)),
    "a band of ratios": ("scalar", off_when(lambda z, s2, w: 100 < s2 / w < 500, scalar)),
    "far below": ("scalar", off_when(lambda z, s2, w: z < -100 * (w + s2) ** 0.5, scalar)),
    "far above": ("scalar", off_when(lambda z, s2, w: z > 100 * (w + s2) ** 0.5, scalar)),
    "equal variances": ("scalar", off_when(lambda z, s2, w: s2 == w, scalar)),
    "zero taken as missing": ("posterior", with_mean(lambda mean, z, *_: mean * (z != 0))),
    "negative correlations": ("posterior", lambda z, R, w: posterior(z, R, np.abs(w))),
    "a short cache key": ("posterior", CachedGain),
    "few observations": ("linear", off_when(lambda y, Z, s, w: len(y) < len(w), linear)),
    "many observations": ("linear", lambda y, Z, s, w: linear(y[:100], Z[:100], s, w)),
    "precise linear": ("linear", off_when(lambda y, Z, s, w: s < 2e-4 * w[0, 0], linear)),
    "one covariance": (
        "linear",
        with_cov(lambda c, *_: c * (1 + 1e-3 * np.eye(len(c), k=9)), linear),
    ),
    "many points": ("correlation", lambda x, y: pearson(x[:1000], y[:1000])),
    "ties merged": ("correlation", lambda x, y: pearson(*np.unique([x, y], axis=1))),
    "faint r": ("correlation", lambda x, y: pearson(x, y) * (abs(pearson(x, y)) > 1e-3)),
    "a cut-off inverse": ("posterior", lambda z, R, w: w @ np.linalg.pinv(w + R, 1e-8) @ z),
    "a tiny determinant": ("posterior", off_when(lambda z, R, w: np.linalg.det(w + R) < 1e-55)),
    "a tiny mean": ("scalar", with_mean(lambda mean, *_: mean * (abs(mean) > 1e-10), scalar)),
    "orientation guessed": (
        "shrinkage",
        lambda e, w: 1 - sd_ratio(e.T if len(e) == len(w) else e, w),
    ),
    "duplicates merged": ("shrinkage", lambda e, w: 1 - sd_ratio(np.unique(e, axis=0), w)),
    "n + 1": ("shrinkage", lambda e, w: 1 - e.var(axis=0, ddof=-1) / np.diag(w)),
}
