"""Random inputs, made from nothing but a source of uniform numbers.

A seeded generator and Hypothesis can then both drive the same families of cases.
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from etaproof.numerics.inputs import Floats

_QUANTILE = NormalDist().inv_cdf


def typed(values: ArrayLike, digits: int = 12) -> Floats:
    """Rounded to a short decimal, which passes unchanged through JSON, CSV and spreadsheets."""
    array = np.asarray(values, dtype=float)
    rounded = [float(f"{value:.{digits}g}") + 0.0 for value in array.ravel().tolist()]
    return np.array(rounded).reshape(array.shape)


class Draws:
    def __init__(self, uniform: Callable[[], float]) -> None:
        """`uniform` gives numbers from 0 up to, but not including, 1."""
        self.uniform = uniform

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.uniform()

    def magnitude(self, low: float, high: float) -> float:
        """Uniform on the log scale."""
        return float(low * (high / low) ** self.uniform())

    def magnitudes(self, low: float, high: float, count: int) -> Floats:
        return np.array([self.magnitude(low, high) for _ in range(count)])

    def choice[Item](self, items: Sequence[Item]) -> Item:
        return items[int(len(items) * self.uniform())]

    def choices(self, items: Sequence[float], *shape: int) -> Floats:
        return np.array([self.choice(items) for _ in range(math.prod(shape))], float).reshape(shape)

    def normals(self, *shape: int) -> Floats:
        # Shifted by a half, so that the simplest draw, 0, gives the simplest number, 0.
        shares = (max((self.uniform() + 0.5) % 1, 1e-9) for _ in range(math.prod(shape)))
        return np.array([_QUANTILE(share) for share in shares]).reshape(shape)

    def order(self, count: int) -> list[int]:
        """A permutation that moves something, if there is anything to move."""
        order = sorted(range(count), key=lambda _: self.uniform())
        return order if order != sorted(order) else order[::-1]

    def covariance(self, variances: Floats, least: float = 0.1, rank: int | None = None) -> Floats:
        """With these variances, and no eigenvalue of the correlation matrix below `least`."""
        d = len(variances)
        loadings = self.normals(d, rank or d + 1)
        loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-9)
        correlations = (1 - least) * np.triu(loadings @ loadings.T, 1)
        sd = np.sqrt(variances)
        covariances: Floats = (correlations + correlations.T) * np.outer(sd, sd)
        return covariances + np.diag(variances)

    def sample(self, covariance: Floats) -> Floats:
        """Roughly a draw from N(0, covariance), which may be singular."""
        return np.sqrt(covariance.diagonal()) * self.normals(len(covariance))
