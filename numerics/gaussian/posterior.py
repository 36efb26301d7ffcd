"""The posterior of a vector of random effects, given an estimate of it with a known error."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from etaproof.derivations.errors import InputError
from etaproof.numerics import inputs
from etaproof.numerics.gaussian.elimination import (
    COMPILED_TILE,
    compiled_eliminate_all,
    eliminate_all,
)
from etaproof.numerics.gaussian.linear import linear_posterior
from etaproof.numerics.inputs import Floats
from etaproof.numerics.results import Posterior

# Below both of these, NumPy has finished before a compiled loop could be loaded from disk.
_MANY_SUBJECTS, _MANY_ENTRIES = 250_000, 8_000_000
_BLOCK, _NUMPY_TILE = 500_000, 40_000  # entries of R
_MOST_THREADS = 4  # beyond this, memory is the limit


def posterior(z: ArrayLike, R: ArrayLike, omega: ArrayLike) -> Posterior:
    """η given z, where η ~ N(0, omega) and z | η ~ N(η, R).

    z is (..., d), R is (..., d, d) and omega is (d, d); the leading axes are subjects, and
    broadcast. R and omega are covariances, and may be singular, though not in a common direction.
    An infinite variance in R says that the subject has no data on that eta.
    """
    omega = np.ascontiguousarray(inputs.population_covariance(omega))
    z, R, d = inputs.floats("z", z), inputs.floats("R", R), len(omega)
    if z.shape[-1:] != (d,) or R.shape[-2:] != (d, d):
        raise InputError(
            f"omega is {d}×{d}, so z must have shape (..., {d}) and R (..., {d}, {d}); "
            f"they have {z.shape} and {R.shape}"
        )
    subjects = inputs.common_subjects(z=z.shape[:-1], R=R.shape[:-2])
    count = math.prod(subjects)
    z = np.broadcast_to(z, (*subjects, d)).reshape(count, d)
    R = np.broadcast_to(R, (*subjects, d, d)).reshape(count, d, d)
    mean, cov = np.empty((count, d)), np.empty((count, d, d))
    block = max(1, _BLOCK // d**2)
    large = count >= _MANY_SUBJECTS or R.size >= _MANY_ENTRIES
    use_compiled = large or compiled_eliminate_all.cache_info().currsize > 0
    run = compiled_eliminate_all() if use_compiled else eliminate_all
    tile = COMPILED_TILE if use_compiled else max(1, _NUMPY_TILE // d**2)

    def solve_block(first: int) -> None:
        part = slice(first, first + block)
        _Block(z[part], R[part], omega, subjects, first).solve(run, tile, mean[part], cov[part])

    if large:
        with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
            list(pool.map(solve_block, range(0, count, block)))
    else:
        for first in range(0, count, block):
            solve_block(first)
    return Posterior(mean.reshape(*subjects, d), cov.reshape(*subjects, d, d))


class _Block:
    """Consecutive subjects, few enough that copies of them cost little."""

    def __init__(
        self, z: Floats, R: Floats, omega: Floats, subjects: tuple[int, ...], first: int
    ) -> None:
        self.z, self.R, self.omega = np.ascontiguousarray(z), np.ascontiguousarray(R), omega
        self.subjects, self.first = subjects, first

    def solve(self, run: Callable[..., None], tile: int, mean: Floats, cov: Floats) -> None:
        plain, solved = np.ones((2, len(mean)), dtype=bool)
        with np.errstate(all="ignore"):
            run(self.z, self.R, self.omega, mean, cov, plain, solved, min(tile, len(mean)))
        if not plain.all():
            doubtful = np.flatnonzero(~plain)
            self._examine(doubtful)
            R = inputs.symmetric(self.R[doubtful])
            mended = inputs.semidefinite(R)
            changed = (mended != R).any(axis=(1, 2))
            for i, own in zip(doubtful[changed], mended[changed], strict=True):
                again = posterior(self.z[i], own, self.omega)
                mean[i], cov[i], solved[i] = again.mean, again.cov, True
            for i in doubtful[solved[doubtful] & ~np.isfinite(mean[doubtful]).all(axis=1)][:1]:
                raise InputError(f"z{self._whose(i)} is too many SDs out for 64-bit floats")
        for i in np.flatnonzero(~solved):
            whitened = self._by_whitening(int(i))
            mean[i], cov[i] = whitened.mean, whitened.cov

    def _whose(self, i: int) -> str:
        return inputs.subject(self.first + i, self.subjects)

    def _examine(self, doubtful: np.ndarray) -> None:
        for i in doubtful[~np.isfinite(self.z[doubtful]).all(axis=1)][:1]:
            raise InputError(f"z{self._whose(i)} holds NaN or infinity")
        inputs.require_covariances(
            "R", self.R[doubtful], lambda i: self._whose(doubtful[i]), infinite=True
        )

    def _by_whitening(self, i: int) -> Posterior:
        """Where R is lost in the rounding of a singular Ω + R, treat z as a linear model's data."""
        seen = np.isfinite(self.R[i].diagonal())
        R = self.R[i][np.ix_(seen, seen)]
        try:
            root = np.linalg.cholesky(R)
            if (root.diagonal() ** 2 < 4 * len(R) * inputs.EPSILON * R.diagonal()).any():
                raise np.linalg.LinAlgError
        except np.linalg.LinAlgError:
            raise InputError(
                f"R{self._whose(i)} and omega are singular in a common direction, at least to "
                "working precision, and there no limit exists"
            ) from None
        whiten = np.linalg.inv(root)
        design = whiten @ np.eye(len(seen))[seen]
        return linear_posterior(whiten @ self.z[i][seen], design, 1.0, self.omega)
