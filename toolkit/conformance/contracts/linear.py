"""(y, Z, sigma2, omega) for one subject, to the mean and optionally the covariance."""

import numpy as np

from etaproof.conformance.cases import Arguments, Family, Values
from etaproof.conformance.contracts import gaussian
from etaproof.conformance.contracts.base import Argument, Invariance, Output
from etaproof.conformance.contracts.families import NO_OBSERVATIONS
from etaproof.conformance.draws import Draws, typed
from etaproof.derivations.results import linear, matrix, scalar
from etaproof.numerics.gaussian.linear import linear_posterior
from etaproof.numerics.inputs import Floats

MOST_OBSERVATIONS = 120


def _design(draws: Draws, n: int, d: int, regime: gaussian.Regime) -> Floats:
    if regime.digits == 2:
        Z = draws.choices([-1.0, 0.0, 1.0, 2.0, 3.0], n, d)
    elif regime.ties is not None:
        Z = draws.choices([0.0, 1.0], n, d)
        Z[-1] = Z[0]
    else:
        Z = draws.normals(n, d)
        if regime.least < 0.1:  # columns that nearly coincide, as times far from zero do
            Z = Z / 10 + draws.normals(n, 1)
    if regime.digits == 2 or draws.uniform() < 0.5:
        Z[:, 0] = 1
    return Z


def _subject(draws: Draws, regime: gaussian.Regime, n: int | None = None) -> Arguments:
    """One σ² serves all etas, so their unlike precision and units go into Z's columns."""
    d, is_exact = len(regime.omega), not regime.ratios.any()
    if n is None:
        fewer = (1, max(1, d - 1)) if regime.ratios.min() >= gaussian.LEAST_RATIO else ()
        n = draws.choice((d + 2, d + 1, *fewer, 2 * d + 3, d + 5))
    Z, own = _design(draws, n, d, regime), regime.variances * regime.ratios
    if is_exact:
        Z[:d] += 8 * np.eye(d)
    sigma2 = own.max()
    if not is_exact and own.max() > 1e3 * own.min():
        sigma2 = own[0]
        Z *= np.sqrt(sigma2 / own)
    if regime.ratios.min() < 1e-2:  # or n observations would be n times as precise as was meant
        Z /= np.sqrt(n)
    y = regime.reach * (Z @ draws.sample(regime.omega) + np.sqrt(sigma2) * draws.normals(n))
    y = gaussian.with_ties(y, regime.ties)
    return {"y": y, "Z": Z, "sigma2": np.array(sigma2), "omega": regime.omega}


def _special(draws: Draws, d: int, n: int, weight: float = 1.0) -> Arguments:
    regime = gaussian.Regime(draws.covariance(draws.magnitudes(0.1, 1, d)), np.full(d, 2.0))
    arguments = _subject(draws, regime, n)
    return {k: typed(v * weight if k == "Z" else v) for k, v in arguments.items()}


def _many_observations(draws: Draws, n: int, turn: int) -> Arguments:
    return _special(draws, (8, 3, 1, 2)[turn % 4], n)


def _growth_curve(draws: Draws, n: int, turn: int) -> Arguments:
    """A random intercept and slope, in the units of real measurements."""
    Z = np.column_stack([np.ones(n), np.arange(n) * draws.choice([0.5, 1.0, 7.0])]).astype(float)
    omega = draws.covariance(np.array([draws.magnitude(100, 2000), draws.magnitude(1, 50)]))
    sigma2 = np.array(draws.magnitude(200, 3000))
    y = Z @ draws.sample(omega) + np.sqrt(sigma2) * draws.normals(n)
    return {"y": typed(y, 6), "Z": Z, "sigma2": typed(sigma2, 6), "omega": typed(omega, 6)}


def _other_units(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    y, Z, sigma2, omega = arguments.values()
    T, k = gaussian.unit_change(draws, len(omega)), draws.choice([0.1, 10.0])
    changed = k * y, k * Z / T.diagonal(), k**2 * sigma2, T @ omega @ T
    return dict(zip(arguments, changed, strict=True)), T


def _reordered(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    y, Z, sigma2, omega = arguments.values()
    T, rows = np.eye(len(omega))[draws.order(len(omega))], draws.order(len(y))
    changed = y[rows], Z[rows] @ T.T, sigma2, T @ omega @ T.T
    return dict(zip(arguments, changed, strict=True)), T


class LinearContract(gaussian.GaussianContract):
    def __init__(self) -> None:
        self.name = "linear"
        self.arguments = {
            "y": Argument(linear.y, "n"),
            "Z": Argument(linear.Z, "nd"),
            "sigma2": Argument(linear.sigma2),
            "omega": Argument(matrix.Omega, "dd"),
        }
        self.outputs = {
            "mean": Output.of("d", linear.mean_forms),
            "cov": Output.of("dd", linear.woodbury, is_covariance=True),
        }
        many = (40, 50, 70, MOST_OBSERVATIONS)
        self.families = [
            *gaussian.families(_subject),
            Family("growth curves", "hard", (2, 4, 10, 10), _growth_curve),
            Family("many observations", "hard", many, _many_observations),
            Family(
                "no information", "hard", (1, 3), lambda draws, d, _: _special(draws, d, 3, 0.0)
            ),
            Family(NO_OBSERVATIONS, "extreme", (2,), lambda draws, d, _: _special(draws, d, 0)),
        ]
        self.invariances = (
            Invariance("units", "follows a change of units", linear.invariances, _other_units),
            Invariance("permutation", "follows a reordering", linear.invariances, _reordered),
        )
        self.ordinary_range = (
            f"1 to {gaussian.LARGEST_D} etas, 1 to {MOST_OBSERVATIONS} observations, Z of any "
            f"rank, {gaussian.ORDINARY_RANGE}"
        )
        self.limits, self.bounds = scalar.retained_limits, linear.covariance_bounds

    def is_ordinary(self, arguments: Arguments) -> bool:
        _, Z, sigma2, omega = arguments.values()
        if not (sigma2 > 0 and gaussian.is_ordinary_population(omega)):
            return False
        # Entries of Z near 1 make σ²/ω² the ratio. The cases' own Z reaches a few times that.
        signal = omega.diagonal() * np.abs(Z).max(axis=0) ** 2 / sigma2
        return gaussian.within(signal, 0, 1e3 / gaussian.LEAST_RATIO)

    def ours(self, arguments: Arguments) -> Values:
        return vars(linear_posterior(*arguments.values()))


CONTRACT = LinearContract()
