"""What the three Gaussian contracts share: the regimes of their cases, and their scales."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from etaproof.conformance.cases import Arguments, Case, Family, Grade, Values
from etaproof.conformance.contracts import families as named
from etaproof.conformance.contracts.base import Contract
from etaproof.conformance.draws import Draws, typed
from etaproof.numerics.inputs import Floats

LARGEST_D = 12
LEAST_VARIANCE, MOST_VARIANCE = 1e-6, 1e6
LEAST_RATIO, MOST_RATIO = 1e-4, 1e4
LEAST_EIGENVALUE = 1e-3
FARTHEST = 1e3
ORDINARY_RANGE = (
    "variances in Ω from 1e-6 to 1e6, data variances from 1e-4 to 1e4 times those, correlation "
    "matrices with no eigenvalue under 0.001, data out to 1,000 times their usual size, exact "
    "zeros and ties"
)


@dataclass(frozen=True)
class Regime:
    """A population, and how good a subject's data are."""

    omega: Floats
    ratios: Floats
    """For each eta, the data's variance over the population's."""
    reach: float = 1.0
    """The size of the data, over their usual size."""
    least: float = 0.1
    """The least eigenvalue of the correlations in the data's errors."""
    digits: int = 12
    ties: int | None = None
    """Which pattern of exact zeros and ties to impose."""
    rho: float | None = None
    """The correlation of the data's errors, for two etas."""

    @property
    def variances(self) -> Floats:
        """Ω's, with a stand-in for any that is zero."""
        own = self.omega.diagonal()
        return np.where(own > 0, own, own.max() or 1.0)


type Pattern = Callable[[Draws, int, int], Regime]
_CORNERS = (LEAST_VARIANCE, 1.0, MOST_VARIANCE)


def _usual(draws: Draws, d: int, size: float = 1.0, least: float = 0.1) -> Floats:
    """Variances within a factor of 10 of `size`, towards 1."""
    factors = draws.magnitudes(1, 10, d)
    factors[0] = 1
    return draws.covariance(size * factors if size < 1 else size / factors, least)


def _round_numbers(draws: Draws, d: int, turn: int) -> Regime:
    variances = draws.choices([0.04, 0.09, 0.16, 0.25, 0.5, 2.0, 4.0], d)
    ratios = draws.choices([0.25, 0.5, 2.0, 4.0], d)
    return Regime(draws.covariance(variances, 0.4), ratios, least=0.4, digits=2)


def _typical(draws: Draws, d: int, turn: int) -> Regime:
    return Regime(draws.covariance(draws.magnitudes(0.02, 2, d)), draws.magnitudes(0.1, 10, d))


def _any_scale(draws: Draws, d: int, turn: int) -> Regime:
    middle = draws.magnitude(30 * LEAST_VARIANCE, MOST_VARIANCE / 30)
    ratio = draws.magnitude(3 * LEAST_RATIO, MOST_RATIO / 3)
    omega = draws.covariance(middle * draws.magnitudes(1 / 30, 30, d))
    return Regime(omega, ratio * draws.magnitudes(1 / 3, 3, d))


def _at_ratio(*ratios: float, sizes: Sequence[float] = _CORNERS) -> Pattern:
    def pattern(draws: Draws, d: int, turn: int) -> Regime:
        omega = _usual(draws, d, sizes[turn % len(sizes)])
        return Regime(omega, np.full(d, ratios[turn // len(sizes) % len(ratios)]))

    return pattern


def _mixed(draws: Draws, d: int, turn: int) -> Regime:
    return Regime(_usual(draws, d), draws.magnitudes(LEAST_RATIO, MOST_RATIO, d))


def _outlying(draws: Draws, d: int, turn: int) -> Regime:
    ratio = (1.0, LEAST_RATIO, MOST_RATIO)[turn // 3 % 3]
    reach = FARTHEST if turn < 9 else draws.magnitude(4, FARTHEST)
    return Regime(_usual(draws, d, _CORNERS[turn % 3]), np.full(d, ratio), reach)


def _near_zero(draws: Draws, d: int, turn: int) -> Regime:
    ratios = draws.magnitudes(0.1, 10, d) if turn < 6 else np.full(d, MOST_RATIO)
    return Regime(_usual(draws, d, _CORNERS[turn % 3]), ratios, (1e-6, 1e-3)[turn // 3 % 2])


def _unlike_variances(draws: Draws, d: int, turn: int) -> Regime:
    reach = (3e4, 1e5, MOST_VARIANCE)[turn % 3]
    variances = np.geomspace(1 / reach, reach, d)[draws.order(d)]
    return Regime(draws.covariance(variances, 0.7), draws.magnitudes(0.5, 2, d), least=0.7)


def _one_correlation(draws: Draws, d: int, turn: int) -> Regime:
    rho, variances = (0.998, -0.998, 1e-5, -1e-7)[turn % 4], draws.magnitudes(0.1, 1, 2)
    ratios = draws.magnitudes(0.3, 3, 2)
    if turn < 4:
        return Regime(correlated(variances, rho), ratios)
    return Regime(draws.covariance(variances), ratios, rho=rho)


def correlated(variances: Floats, rho: float) -> Floats:
    return np.where(np.eye(2), variances, rho * np.sqrt(variances.prod()))


def _correlated(draws: Draws, d: int, turn: int) -> Regime:
    least = 1.01 * LEAST_EIGENVALUE
    variances, ratios = draws.magnitudes(0.1, 1, d), draws.magnitudes(0.1, 10, d)
    if turn % 2:
        return Regime(draws.covariance(variances), ratios, least=least)
    return Regime(draws.covariance(variances, least, rank=max(1, d // 2)), ratios)


def _tied(draws: Draws, d: int, turn: int) -> Regime:
    omega = draws.covariance(draws.choices([0.25, 1.0], d), 0.3)
    shapes = (omega, np.diag(omega.diagonal()), np.eye(d), (np.eye(d) + 1) / 8)
    if d > 2:
        omega[0, 1:] = omega[1:, 0] = 0
    ratios = np.ones(d) if turn % 3 == 0 else draws.choices([0.5, 2.0], d)
    return Regime(shapes[turn % 4], ratios, ties=turn % 5)


def _far_units(draws: Draws, d: int, turn: int) -> Regime:
    size = (1e-30, 1e30, 1e-200, 1e200)[turn % 4]
    return Regime(_usual(draws, d, size), draws.magnitudes(0.1, 10, d))


def _unlike_units(draws: Draws, d: int, turn: int) -> Regime:
    variances = np.geomspace(1e-8, 1e8, d)[draws.order(d)]
    return Regime(draws.covariance(variances), draws.magnitudes(1e-3, 1e3, d))


def _nearly_singular(draws: Draws, d: int, turn: int) -> Regime:
    omega = draws.covariance(draws.magnitudes(0.1, 1, d), (1e-8, 1e-12)[turn % 2], rank=1)
    return Regime(omega, draws.magnitudes(0.1, 10, d), digits=15)


def _singular(draws: Draws, d: int, turn: int) -> Regime:
    loadings = draws.choices([-1.5, -0.5, 0.5, 1.0, 2.0], d)
    return Regime(np.outer(loadings, loadings), draws.magnitudes(0.1, 10, d))


def _zero_variance(draws: Draws, d: int, turn: int) -> Regime:
    variances = draws.magnitudes(0.1, 1, d)
    variances[(0, d // 2)[turn % 2]] = 0
    return Regime(draws.covariance(variances), draws.magnitudes(0.1, 10, d))


_EVERY_D = tuple(range(1, LARGEST_D + 1))
_PATTERNS: tuple[tuple[str, Grade, Sequence[int], Pattern], ...] = (
    ("round numbers", "easy", (1, 1, 2, 2, 2, 3, 3, 4), _round_numbers),
    ("typical", "moderate", _EVERY_D * 2, _typical),
    ("any scale", "hard", _EVERY_D + _EVERY_D[:4] * 5, _any_scale),
    (named.PRECISE, "hard", (1, 1, 1, 2, 2, 2, 3, 6, 12), _at_ratio(LEAST_RATIO)),
    (named.VAGUE, "hard", (1, 1, 1, 2, 2, 2, 12, 6, 3), _at_ratio(MOST_RATIO)),
    ("mixed precision", "hard", (2, 2, 2, 3, 3, 4, 5, 8), _mixed),
    ("outlying data", "hard", (2, 3, 2) * 3 + (1, 1, 1, 1, 4, 6, 11), _outlying),
    ("data near zero", "hard", (1, 2, 3, 3, 2, 1, 1), _near_zero),
    ("many etas, far units", "hard", (LARGEST_D,) * 3, _at_ratio(1.0)),
    ("unlike variances", "hard", (2, 2, 2, 3, 3), _unlike_variances),
    ("correlations near 1, 0", "hard", (2,) * 8, _one_correlation),
    ("strong correlation", "hard", (2, 2, 3, 3, 5, 5, 10, 10), _correlated),
    ("zeros and ties", "hard", (1, 2, 3, 4, 2, 3, 3) * 3, _tied),
    (
        named.VERY_PRECISE,
        "extreme",
        (1, 2, 3) * 3,
        _at_ratio(1e-8, 1e-12, 1e-18, sizes=(1, 0.1, 10)),
    ),
    (named.VERY_VAGUE, "extreme", (1, 2, 3) * 2, _at_ratio(1e10, 1e18, sizes=(1, 0.1, 10))),
    (named.FAR_UNITS, "extreme", (2, 3, 1, 2), _far_units),
    (named.UNLIKE_UNITS, "extreme", (2, 3, 6), _unlike_units),
    (named.NEARLY_SINGULAR, "extreme", (2, 2, 3, 3), _nearly_singular),
    (named.SINGULAR, "extreme", (2, 3), _singular),
    (named.ZERO_VARIANCE, "extreme", (1, 3, 2, 4), _zero_variance),
    ("exact data", "extreme", (1, 2), _at_ratio(0.0, sizes=(1,))),
)


def families(subject: Callable[[Draws, Regime], Arguments]) -> list[Family]:
    """Every regime, with `subject` drawing the data."""

    def family(name: str, grade: Grade, sizes: Sequence[int], pattern: Pattern) -> Family:
        def draw(draws: Draws, d: int, turn: int) -> Arguments:
            regime = pattern(draws, d, turn)
            return {k: typed(v, regime.digits) for k, v in subject(draws, regime).items()}

        return Family(name, grade, sizes, draw)

    return [family(*row) for row in _PATTERNS]


def with_ties(data: Floats, ties: int | None) -> Floats:
    """Data that are all zero, partly zero, or all alike."""
    patterns = {0: data * 0, 1: data * (np.arange(len(data)) % 2), 2: data * 0 + data[:1]}
    return data if ties is None else patterns.get(ties, data)


def unit_change(draws: Draws, d: int) -> Floats:
    return np.diag(draws.choices([0.1, 1.0, 10.0], d) * draws.choice([0.1, 10.0]))


def within(values: Floats | np.float64, low: float, high: float) -> bool:
    """To the rounding of typed numbers."""
    return bool(np.all((values >= low * (1 - 1e-9)) & (values <= high * (1 + 1e-9))))


def is_well_correlated(covariance: Floats) -> bool:
    sd = np.sqrt(covariance.diagonal())
    return bool(np.linalg.eigvalsh(covariance / np.outer(sd, sd))[0] >= LEAST_EIGENVALUE)


def is_ordinary_population(omega: Floats) -> bool:
    return within(omega.diagonal(), LEAST_VARIANCE, MOST_VARIANCE) and is_well_correlated(omega)


class GaussianContract(Contract):
    """The outputs are a mean and a covariance, and the last argument is the prior's covariance."""

    def prior(self, arguments: Arguments) -> Floats:
        return list(arguments.values())[-1]

    def scales(self, arguments: Arguments, values: Values) -> Values:
        """Conditional SDs, or the mean itself where that is larger."""
        (first, mean), (second, cov) = values.items()
        variances = np.abs(np.atleast_2d(cov).diagonal())
        # Where no doubt is left, the population's spread is the only scale that there is.
        sd = np.sqrt(np.where(variances > 0, variances, self.prior(arguments).max() or 1.0))
        return {
            first: np.maximum(np.abs(mean), sd.reshape(mean.shape)),
            second: np.outer(sd, sd).reshape(cov.shape),
        }

    def limit(self, case: Case) -> Values:
        (first, second), prior = self.outputs, self.prior(case.arguments)
        if case.family == named.VAGUE:
            return {first: np.zeros(prior.shape[1:]), second: prior}
        if case.family == named.PRECISE and "z" in case.arguments:
            return {first: case.arguments["z"], second: prior * 0}
        return {}
