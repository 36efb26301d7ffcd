"""The correlations that EBEs are expected to show, and how far one study's may stray from them."""

import numpy as np

from etaproof.numerics.inputs import Floats

LEVEL = 0.95
_GAUSSIAN_EBES, _BATCH = 200_000, 100_000
_LEAST_BATCHES, _LEAST_STUDIES = 6, 1000
_INSIDE = 1 - 1e-12  # keeps Fisher's z finite where a correlation is ±1


def correlations(covariance: Floats) -> Floats:
    """NaN beside a variance that is not positive."""
    with np.errstate(all="ignore"):
        sd = np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))
        sd = np.where(sd > 0, sd, np.nan)
        return np.asarray(np.clip(covariance / sd[..., None] / sd[..., None, :], -1, 1))


def expected_correlations(omega: Floats, cov: Floats) -> Floats:
    """By the result `ebe-covariance`, subject i's EBEs have the covariance Ω − Cᵢ."""
    return correlations(omega - cov.mean(axis=0))


def gaussian_draws(cov: Floats, count: int, random: np.random.Generator) -> Floats:
    """(subjects, count, etas) about zero. A negative variance, as rounding makes, counts as 0."""
    sd = np.sqrt(np.abs(cov.diagonal(axis1=1, axis2=2)).max(axis=0))
    sd = np.where(sd > 0, sd, 1)
    values, vectors = np.linalg.eigh(cov / np.outer(sd, sd))
    roots = vectors * np.sqrt(np.maximum(values, 0))[:, None]
    return np.asarray(random.standard_normal((len(cov), count, len(sd))) @ roots.mT * sd)


def gaussian_ebes(omega: Floats, cov: Floats, random: np.random.Generator) -> Floats:
    """EBEs as they fall in a linear model with these subjects' information."""
    return gaussian_draws(omega - cov, max(_GAUSSIAN_EBES // len(cov), 40), random)


def band(ebes: Floats, random: np.random.Generator) -> Floats:
    """The low end, median and high end of r, each (etas, etas), from (subjects, repeats, etas).

    Each simulated study takes one repeat of each subject.
    """
    count, repeats, _ = ebes.shape
    size, products = max(_BATCH // max(count, 50), 1), []
    rows, firsts = ebes.reshape(count * repeats, -1), np.arange(count) * repeats
    for _ in range(max(_LEAST_BATCHES, _LEAST_STUDIES // size)):
        studies = rows.take(firsts + random.integers(repeats, size=(size, count)), axis=0)
        sums = np.ones((1, count)) @ studies
        products.append(studies.mT @ studies - sums.mT @ sums / count)
    # Fisher's z, in which the widening below stays inside ±1.
    z = np.arctanh(correlations(np.concatenate(products)) * _INSIDE)
    low, middle, high = np.quantile(z, [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2], axis=0)
    # Choosing among few repeats understates the spread, and their own mean is uncertain.
    widening = np.sqrt((repeats + 1) / (repeats - 1))
    return np.asarray(np.tanh(middle + widening * (np.array([low, middle, high]) - middle)))
