"""Observations that are normal about a prediction, and perhaps censored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import sympy as sp
lazy from scipy.special import ndtr, ndtri

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import likelihood
from etaproof.derivations.results.likelihood import f, side, v, y
from etaproof.derivations.special_functions import LogPhi
from etaproof.numerics.arithmetic.evaluator import lifted
from etaproof.numerics.arithmetic.jets import Jet, Value, value_of, where
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.endpoints import Endpoint, Observations, Problems, Term
from etaproof.numerics.model.expressions import FORMULA

_limit = sp.Symbol("limit", real=True)
_CERTAIN = 30.0  # SDs, beyond which a tail holds under 1e-197
_SYMBOLS = f, v, y, side, _limit


@dataclass(frozen=True)
class ErrorModel:
    """`additive` and `proportional` are variances, and may be expressions."""

    additive: Expression = field(default=0, metadata=FORMULA)
    proportional: Expression = field(default=0, metadata=FORMULA)
    combined: Literal["variances", "sds"] = "variances"
    """Which of the two add up, where there are both."""
    variance: Expression = field(default=None, metadata=FORMULA)
    """Any other residual variance, in place of the above."""
    log_scale: bool = False
    """The error is on log DV, about the log of the prediction. DV itself is not logged."""
    interaction: bool = True
    """Without it, the variance is taken at η = 0."""
    autocorrelation: Expression = field(default=None, metadata=FORMULA)
    """Of two residuals one unit of time apart. At a distance Δt it is this to the power Δt."""

    def __post_init__(self) -> None:
        if self.combined not in ("variances", "sds"):
            raise InputError("combined must be variances or sds")
        if self.variance is not None and (self.additive != 0 or self.proportional != 0):
            raise InputError(
                "the error has a variance, so it takes no additive or proportional part"
            )
        for part in (self.additive, self.proportional):
            if getattr(part, "is_negative", False):
                raise InputError(f"the error has the variance {float(part):g}, which is negative")


@dataclass(frozen=True)
class Normal(Endpoint):
    """An endpoint that is normal about its prediction. CENS and LIMIT can censor it."""

    prediction: Expression = field(metadata=FORMULA)
    error: ErrorModel = field(metadata=FORMULA)
    observed_term: ClassVar[Expression] = likelihood.OBSERVED
    censored_term: ClassVar[Expression] = likelihood.CENSORED

    def __post_init__(self) -> None:
        if not isinstance(self.error, ErrorModel):
            raise InputError(f"error must be an ErrorModel, not {type(self.error).__name__}")

    @cached_property
    def mean(self) -> Expression:
        """On the scale of the error."""
        return sp.log(self.prediction, evaluate=False) if self.error.log_scale else self.prediction

    @cached_property
    def variance(self) -> Expression:
        error, own = self.error, self.prediction
        if error.variance is not None:
            return error.variance
        if error.combined == "sds":
            return (sp.sqrt(error.additive) + sp.sqrt(error.proportional) * own) ** 2
        return error.additive + error.proportional * sp.Pow(own, 2, evaluate=False)

    @property
    def predicted(self) -> Expression:
        return self.prediction

    @property
    def relative(self) -> Sequence[Expression]:
        return [self.prediction] if self.error.log_scale or self.error.additive == 0 else []

    @property
    def taken_at_population(self) -> Sequence[Expression]:
        return () if self.error.interaction else (self.variance,)

    @property
    def remarks(self) -> Sequence[str]:
        scale = "The errors are on the log scale, so y and f are logarithms."
        return [scale] * self.error.log_scale

    def _scaled(self, values: Any) -> Any:
        return np.log(values) if self.error.log_scale else values

    def moments(self, seen: Observations) -> tuple[Any, Value, Value]:
        return self._scaled(seen.dv), seen.at(self.mean), seen.spread(self.variance)

    def _is_certain(self, seen: Observations) -> Any:
        """Censored on the side where the prediction lies far off, even if that is 0."""
        if not np.ndim(seen.side):
            return np.False_
        value, mean, variance = map(value_of, self.moments(seen))
        has_limit = np.isfinite(self._limit(seen))
        return (seen.side * (value - mean) / np.sqrt(variance) > _CERTAIN) & ~has_limit

    def _limit(self, seen: Observations) -> Any:
        return self._scaled(np.maximum(seen.limit, 0) if self.error.log_scale else seen.limit)

    def _finite_moments(self, seen: Observations) -> tuple[Any, Value, Value]:
        """Where the observation is certain, they give the same term without infinities."""
        (value, mean, variance), is_certain = self.moments(seen), self._is_certain(seen)
        if not np.any(is_certain):
            return value, mean, variance
        far = value - seen.side * _CERTAIN
        return value, where(is_certain, far, mean), where(is_certain, 1.0, variance)

    def term(self, seen: Observations) -> Term:
        value, mean, variance = self._finite_moments(seen)
        deviance = lifted(self.observed_term, (f, v, y), [mean, variance, value])
        mean_weight, variance_weight = (
            lifted(weight, (v,), [value_of(variance)]) if isinstance(jet, Jet) else 0.0
            for weight, jet in (
                (likelihood.MEAN_WEIGHT, mean),
                (likelihood.VARIANCE_WEIGHT, variance),
            )
        )
        if np.ndim(seen.side) or np.ndim(seen.limit):
            limit = self._limit(seen)
            has_limit, is_censored = np.isfinite(limit), seen.side != 0
            # The side of the distribution on which the limit lies.
            cut = np.where(is_censored, seen.side, np.where(limit < value_of(mean), 1.0, -1.0))
            inputs = [mean, variance, value, cut, limit]
            for rows, formula in (
                (is_censored & ~has_limit, self.censored_term),
                (is_censored & has_limit, _between()),
            ):
                if np.any(rows):
                    # The lower tail keeps its digits, and the interval may be mirrored into it.
                    mirrored = has_limit & (cut * (value + limit - 2 * value_of(mean)) > 0)
                    ends = np.where(mirrored, limit, value), np.where(mirrored, value, limit)
                    own = [mean, variance, ends[0], np.where(mirrored, -cut, cut), ends[1]]
                    deviance = where(rows, lifted(formula, _SYMBOLS, own), deviance)
                    shape = likelihood.CENSORED if formula is self.censored_term else formula
                    curvature = lifted(_curvature(shape), _SYMBOLS, list(map(value_of, own)))
                    mean_weight = np.where(rows, curvature, mean_weight)
            variance_weight = np.where(is_censored, 0.0, variance_weight)
            if seen.truncates and np.any(has_limit):
                deviance = deviance + where(has_limit, lifted(_kept(), _SYMBOLS, inputs), 0.0)
        return Term(deviance, [(mean_weight, mean)], [(variance_weight, variance)])

    def problems(self, seen: Observations) -> Problems:
        value, mean, variance = self._finite_moments(seen)
        scale = " on the log scale" * self.error.log_scale
        yield ~np.isfinite(value), "DV is not positive, and the error is on the log scale"
        yield ~np.isfinite(mean), f"the prediction has no finite value{scale} at η = 0"
        yield (
            variance == 0,
            "the residual variance is zero at η = 0; add an additive part, or set MDV",
        )
        yield (
            ~np.greater(variance, 0) | np.isinf(variance),
            "the residual variance is not a positive number at η = 0",
        )
        yield (
            (seen.side != 0) & (seen.side * (seen.dv - seen.limit) <= 0),
            "LIMIT must be below DV where CENS is 1, and above it where CENS is -1",
        )

    def drawn(self, seen: Observations, score: Floats) -> Any:
        mean, sd = seen.at(self.mean), np.sqrt(seen.at(self.variance))
        if seen.truncates and np.ndim(seen.limit):
            bound = np.nan_to_num((self._scaled(seen.limit) - mean) / sd, nan=-np.inf)
            cut = np.where(seen.side != 0, seen.side, np.where(bound < 0, 1.0, -1.0))
            inside = -cut * ndtri(ndtr(-cut * score) * ndtr(-cut * bound))
            score = np.where(np.isfinite(bound), inside, score)
        value = mean + sd * score
        return np.exp(value) if self.error.log_scale else value


@cache
def _between() -> Expression:
    ends = {likelihood.upper: side * (y - f), likelihood.lower: side * (_limit - f)}
    return likelihood.BETWEEN.xreplace({end: gap / sp.sqrt(v) for end, gap in ends.items()})


@cache
def _kept() -> Expression:
    """What conditioning on the near side of the limit adds."""
    return 2 * LogPhi(side * (f - _limit) / sp.sqrt(v))


@cache
def _curvature(term: Expression) -> Expression:
    return term.diff(f, 2) / 2
