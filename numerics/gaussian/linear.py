"""The posterior in the linear model and in information form, by the result `information-form`.

With Ω = FFᵀ and η = Fw, the prior of w is N(0, I), so nothing that may be singular is inverted.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from etaproof.derivations.errors import InputError
from etaproof.numerics import inputs
from etaproof.numerics.inputs import EPSILON, Floats
from etaproof.numerics.results import Posterior

_BLOCK = 200_000  # numbers of input at a time, which bounds the working memory


def linear_posterior(y: ArrayLike, Z: ArrayLike, sigma2: ArrayLike, omega: ArrayLike) -> Posterior:
    """η given y, where y = Zη + ε, η ~ N(0, omega), and the ε are independent N(0, sigma2).

    y is (..., n), with the fixed effects taken off; Z is (..., n, d); omega is (d, d). `sigma2`
    holds variances, and broadcasts against y. An infinite one leaves that observation out, which
    lets subjects with fewer observations be padded.
    """
    omega = inputs.population_covariance(omega)
    y, Z, d = inputs.floats("y", y), inputs.floats("Z", Z), len(omega)
    sigma2 = inputs.floats("sigma2", sigma2)
    if y.ndim < 1 or Z.shape[-2:] != (y.shape[-1], d):
        raise InputError(
            f"omega is {d}×{d}, so y must have shape (..., n) and Z (..., n, {d}); "
            f"they have {y.shape} and {Z.shape}"
        )
    n = y.shape[-1]
    if sigma2.shape[-1:] not in ((), (1,), (n,)):
        raise InputError(f"sigma2 must broadcast against y {y.shape}, but has shape {sigma2.shape}")
    subjects = inputs.common_subjects(y=y.shape[:-1], Z=Z.shape[:-2], sigma2=sigma2.shape[:-1])
    if np.isinf(sigma2).any():  # padding need not hold numbers
        y, Z = np.where(np.isinf(sigma2), 0, y), np.where(np.isinf(sigma2)[..., None], 0, Z)
    inputs.require_finite("y", y, own_axes=1)
    inputs.require_finite("Z", Z, own_axes=2)
    inputs.require_variances("sigma2", sigma2, own_axes=min(1, sigma2.ndim))
    return _in_blocks(_regress, omega, subjects, (y, (n,)), (Z, (n, d)), (sigma2, (n,)))


def information_posterior(h: ArrayLike, information: ArrayLike, omega: ArrayLike) -> Posterior:
    """η given data whose log likelihood is hᵀη − ηᵀ·information·η/2, where η ~ N(0, omega).

    h is (..., d), `information` is (..., d, d) and omega is (d, d). Where z and R exist, h is R⁻¹z
    and the information R⁻¹. It may be singular; it is zero for a subject without data.
    """
    omega = inputs.population_covariance(omega)
    h, J, d = inputs.floats("h", h), inputs.floats("information", information), len(omega)
    if h.shape[-1:] != (d,) or J.shape[-2:] != (d, d):
        raise InputError(
            f"omega is {d}×{d}, so h must have shape (..., {d}) and information (..., {d}, {d}); "
            f"they have {h.shape} and {J.shape}"
        )
    subjects = inputs.common_subjects(h=h.shape[:-1], information=J.shape[:-2])
    inputs.require_finite("h", h, own_axes=1)
    inputs.require_covariances(
        "information", J.reshape(-1, d, d), lambda i: inputs.subject(i, J.shape[:-2])
    )
    return _in_blocks(_inform, omega, subjects, (h, (d,)), (J, (d, d)))


def _in_blocks(
    solve: Callable[..., tuple[Floats, Floats]],
    omega: Floats,
    subjects: tuple[int, ...],
    *arguments: tuple[Floats, tuple[int, ...]],
) -> Posterior:
    count, d = math.prod(subjects), len(omega)
    flat = [np.broadcast_to(a, (*subjects, *own)).reshape(count, *own) for a, own in arguments]
    mean, cov = np.empty((count, d)), np.empty((count, d, d))
    block = max(1, _BLOCK // (d * d + sum(math.prod(own) for _, own in arguments)))
    for first in range(0, count, block):
        part = slice(first, first + block)
        with np.errstate(all="ignore"):
            mean[part], root = solve(omega, *(array[part] for array in flat))
            cov[part] = inputs.symmetric(root @ root.mT)
    result = Posterior(mean.reshape(*subjects, d), cov.reshape(*subjects, d, d))
    lost = ~(np.isfinite(result.mean).all(axis=-1) & np.isfinite(result.cov).all(axis=(-2, -1)))
    inputs.refuse(np.asarray(lost), "the scales{} are too far apart for 64-bit floats")
    return result


def _inform(omega: Floats, h: Floats, J: Floats) -> tuple[Floats, Floats]:
    """The mean, and a root of the covariance."""
    F = root_of(omega, np.sqrt(J.diagonal(axis1=1, axis2=2)))
    J = inputs.symmetric(J)
    upper = _upper_cholesky_of_one_plus(F.mT @ J @ F)
    inverse = _divide_by_upper(np.broadcast_to(np.eye(len(omega)), upper.shape), upper)
    root = _divide_by_upper(F, upper)
    w = _apply(inverse, _apply(root.mT, h))
    mean = _apply(F, w)
    # A small entry of the mean is a difference of large ones. One correction wins back its digits.
    left = _apply(root.mT, h - _apply(J, mean)) - _apply(inverse.mT, w)
    return mean + _apply(root, left), root


def _upper_cholesky_of_one_plus(semidefinite: Floats) -> Floats:
    """Every pivot of I + M is at least 1, however rounding has left M."""
    work = semidefinite + np.eye(semidefinite.shape[1])
    for k in range(work.shape[1]):
        work[:, k, k] = np.maximum(work[:, k, k], 1)
        work[:, k, k:] /= np.sqrt(work[:, k, k, None])
        work[:, k + 1 :, k + 1 :] -= work[:, k, k + 1 :, None] * work[:, k, None, k + 1 :]
    return work


def _regress(omega: Floats, y: Floats, Z: Floats, sigma2: Floats) -> tuple[Floats, Floats]:
    """The mean, and a root of the covariance."""
    exact = sigma2 == 0
    weight = np.where(exact, 0, 1 / np.sqrt(sigma2))
    design, data = Z * weight[:, :, None], y * weight
    F = root_of(omega, np.abs(np.ascontiguousarray(design.T)).max(axis=1, initial=0).T)
    fixed = np.zeros(F.shape[:2])
    for i in np.flatnonzero(exact.any(axis=1)):
        fixed[i], F[i] = _constrained(F[i], y[i, exact[i]], Z[i, exact[i]])
        data[i] -= design[i] @ fixed[i]
    # Least squares on [ZF/σ; I], by QR, which does not square the condition number.
    count, n, d = Z.shape
    columns, target = np.empty((d, n + d, count)), np.zeros((n + d, count))
    columns[:, :n], columns[:, n:], target[:n] = (design @ F).T, np.eye(d)[:, :, None], data.T
    orthogonal, upper = _gram_schmidt(columns)
    inverse = _divide_by_upper(np.broadcast_to(np.eye(d), (count, d, d)), upper)
    w = _apply(inverse, _coordinates(orthogonal, target.copy()))
    # One correction wins back the small entries' digits.
    left = target - np.einsum("krs,sk->rs", columns, w)
    w += _apply(inverse, _coordinates(orthogonal, left))
    return fixed + _apply(F, w), F @ inverse


def _gram_schmidt(columns: Floats) -> tuple[Floats, Floats]:
    """QR of (columns, rows, subjects). The modified form keeps small rows' digits in any order."""
    d, _, count = columns.shape
    orthogonal, upper = columns.copy(), np.zeros((d, d, count))
    for k, own in enumerate(orthogonal):
        largest = np.abs(own).max(axis=0)  # so that no square overflows
        own /= largest
        length = np.sqrt(np.einsum("rs,rs->s", own, own))
        own /= length
        upper[k, k] = largest * length
        upper[k, k + 1 :] = np.einsum("krs,rs->ks", orthogonal[k + 1 :], own)
        orthogonal[k + 1 :] -= upper[k, k + 1 :, None] * own
    return orthogonal, upper.transpose(2, 0, 1)


def _coordinates(orthogonal: Floats, target: Floats) -> Floats:
    """Qᵀ·target, with each part taken off `target` in turn, as Q is not quite orthogonal."""
    found = np.empty((len(orthogonal), target.shape[1]))
    for k, own in enumerate(orthogonal):
        found[k] = np.einsum("rs,rs->s", own, target)
        target -= found[k] * own
    return found.T


def _constrained(F: Floats, y: Floats, Z: Floats) -> tuple[Floats, Floats]:
    """One subject's mean and root of the covariance, given observations without error."""
    design = Z @ F
    sizes = np.abs(design).max(axis=1)
    # Observations that can all be met are met whatever their units. Others get least squares.
    if sizes.all() and np.linalg.matrix_rank(design / sizes[:, None]) == len(design):
        design, y = design / sizes[:, None], y / sizes
    left, values, right = np.linalg.svd(design, full_matrices=len(design) < len(F))
    rank = int((values > max(design.shape) * EPSILON * values[0]).sum())
    mean = F @ right[:rank].T @ (left[:, :rank].T @ y / values[:rank])
    right[:rank] = 0
    return mean, F @ right.T


def root_of(omega: Floats, strength: Floats) -> Floats:
    """For each subject, F with FFᵀ = Ω, by Cholesky with the best measured etas first.

    In that order the large information stays in the leading rows and columns, and does not swamp
    the prior in the others.
    """
    count, d = strength.shape
    rest, F = np.repeat(omega[None], count, axis=0), np.zeros((count, d, d))
    everyone, noise = np.arange(count), 4 * d * EPSILON * omega.diagonal()
    for k in range(d):
        variances = rest.diagonal(axis1=1, axis2=2)
        usable = variances > noise
        sd = np.sqrt(np.where(usable, variances, np.inf))
        # Among etas without data, the one with most of its variance left is the safest pivot.
        with np.errstate(all="ignore"):
            merit = np.where(strength > 0, strength * sd, -omega.diagonal() / variances)
        pivot = np.where(usable, merit, -np.inf).argmax(axis=1)
        F[:, :, k] = column = rest[everyone, pivot] / sd[everyone, pivot, None]
        rest -= column[:, :, None] * column[:, None, :]
        rest[everyone, pivot, :] = rest[everyone, :, pivot] = 0
    return F


def _divide_by_upper(F: Floats, upper: Floats) -> Floats:
    """F·upper⁻¹, by substitution. Only the upper triangle is read."""
    quotient = F.copy()
    for k in range(F.shape[2]):
        quotient[:, :, k] /= upper[:, k, k, None]
        quotient[:, :, k + 1 :] -= quotient[:, :, k, None] * upper[:, None, k, k + 1 :]
    return quotient


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    product: Floats = np.einsum("sij,sj->si", matrices, vectors)
    return product
