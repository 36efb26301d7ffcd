"""The Gaussian posterior of many subjects at once, by the result `smaller-of`.

Eliminating the first d rows of the symmetric array on the left leaves the one on the right:

    S   B   z                  .   .   .
    Bᵀ  A   −(I − D)z          .   C   −η̂

Subjects lie along the last axis of the work arrays, and only upper triangles are kept.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from etaproof.numerics.inputs import EPSILON, LARGEST_VARIANCE, ROUNDING, Flags, Floats
from etaproof.numerics.jit import compiled, each, pick

# Subjects at a time. The work arrays stay in cache; at a power of two their rows would collide.
COMPILED_TILE = 264
_TINY = 5e-324


def eliminate_all(
    z: Floats,
    R: Floats,
    omega: Floats,
    mean: Floats,
    cov: Floats,
    plain: Flags,
    solved: Flags,
    tile: int,
) -> None:
    """Fill `mean` and `cov`, and clear two flags, which come in set.

    `plain` stays set if z and the mean are finite and R is symmetric positive definite; others need
    a closer look. `solved` stays set unless Ω + R is singular to working precision.
    """
    count, d = z.shape
    work, noise = np.empty((2 * d, 2 * d + 1, tile)), np.empty((d, d, tile))
    sd, floor, scale = np.empty((d, tile)), np.empty((d, tile)), np.empty(tile)
    for first in range(0, count, tile):
        last = min(first + tile, count)
        m, fine = last - first, plain[first:last]
        _load(R[first:last], m, noise, sd, fine)
        _arrange(z[first:last], noise, omega, m, work, fine)
        eliminate(noise, d, m, floor, scale, fine)
        eliminate(work, d, m, floor, scale, solved[first:last])
        _store(work, m, mean[first:last], cov[first:last], fine)


def _load(R: Floats, m: int, noise: Floats, sd: Floats, fine: Flags) -> None:
    d = noise.shape[0]
    for i in range(d):
        for s in each(0, m):
            noise[i, i, s] = R[s, i, i]
        for s in each(0, m):
            sd[i, s] = np.sqrt(noise[i, i, s])
            fine[s] &= (noise[i, i, s] <= LARGEST_VARIANCE) | (noise[i, i, s] == np.inf)
        for j in range(i):
            for s in each(0, m):
                noise[i, j, s] = R[s, i, j]
                noise[j, i, s] = R[s, j, i]
            for s in each(0, m):
                gap = noise[i, j, s] - noise[j, i, s]
                fine[s] &= np.abs(gap) <= ROUNDING * sd[i, s] * sd[j, s]
                noise[j, i, s] += gap / 2


def _arrange(z: Floats, noise: Floats, omega: Floats, m: int, work: Floats, fine: Flags) -> None:
    d = omega.shape[0]
    for i in range(d):
        own = omega[i, i]
        for s in each(0, m):
            work[i, 2 * d, s] = z[s, i]
        for s in each(0, m):
            fine[s] &= np.abs(work[i, 2 * d, s]) < np.inf
            work[d + i, 2 * d, s] = pick(own <= noise[i, i, s], 0.0, -work[i, 2 * d, s])
        for j in range(i, d):
            prior, other = omega[i, j], omega[j, j]
            for s in each(0, m):
                data = noise[i, j, s]
                i_prior, j_prior = own <= noise[i, i, s], other <= noise[j, j, s]
                work[i, j, s] = prior + data
                work[i, d + j, s] = pick(j_prior, prior, -data)
                work[j, d + i, s] = pick(i_prior, prior, -data)
                work[d + i, d + j, s] = pick(i_prior == j_prior, pick(i_prior, prior, data), 0.0)


def eliminate(work: Floats, d: int, m: int, floor: Floats, scale: Floats, fine: Flags) -> None:
    """d steps of Cholesky. An infinite pivot scales its row to zero, which leaves that eta out."""
    rows, columns = work.shape[:2]
    for k in range(d):
        for s in each(0, m):
            floor[k, s] = 4 * d * EPSILON * work[k, k, s] + _TINY  # the rounding in a pivot
    for k in range(d):
        for s in each(0, m):
            fine[s] &= work[k, k, s] >= floor[k, s]
        if k + 1 == columns:
            break
        for s in each(0, m):
            scale[s] = 1 / np.sqrt(work[k, k, s])
        for j in each(k + 1, columns):
            for s in each(0, m):
                work[k, j, s] *= scale[s]
        for i in range(k + 1, rows):
            for j in each(i, columns):
                for s in each(0, m):
                    work[i, j, s] -= work[k, i, s] * work[k, j, s]


def _store(work: Floats, m: int, mean: Floats, cov: Floats, fine: Flags) -> None:
    d = mean.shape[1]
    for i in range(d):
        for s in each(0, m):
            fine[s] &= np.abs(work[d + i, 2 * d, s]) < np.inf
        for s in each(0, m):
            mean[s, i] = 0.0 - work[d + i, 2 * d, s]
            cov[s, i, i] = np.maximum(work[d + i, d + i, s], 0.0)
        for j in range(i + 1, d):
            for s in each(0, m):
                cov[s, i, j] = cov[s, j, i] = work[d + i, d + j, s]


@cache
def compiled_eliminate_all() -> Callable[..., None]:
    def signature(types: Any) -> Any:
        read = [types.Array(types.float64, axes, "C", readonly=True) for axes in (2, 3, 2)]
        written = types.float64[:, ::1], types.float64[:, :, ::1], *[types.boolean[::1]] * 2
        return types.void(*read, *written, types.int64)

    return compiled(eliminate_all, (_load, _arrange, eliminate, _store), signature)
