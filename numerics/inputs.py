"""Turning arguments into float arrays, and refusing those that make no sense."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from etaproof.derivations.errors import InputError

type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)
ROUNDING = 1e-9
"""Asymmetry or a negative eigenvalue up to this size, in units of the SDs, is taken for rounding:
it is what inverting a matrix with a condition number of 1e7 can leave."""
LARGEST_VARIANCE = 1e307
"""Two of these still add up without overflow."""


def floats(name: str, value: ArrayLike) -> Floats:
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError
        if np.ma.is_masked(value):
            raise InputError(f"{name} has masked values; leave them out or fill them in")
        return array.astype(np.float64, copy=False)
    except InputError:
        raise
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name} must be a rectangular array of real numbers") from None


def subject(position: int, shape: tuple[int, ...], own_axes: int = 0) -> str:
    """Words that name a subject by its index into the arguments, which counts from 0."""
    numbers = tuple(map(int, np.unravel_index(position, shape)))[: len(shape) - own_axes]
    return f" for subject {numbers[0] if len(numbers) == 1 else numbers}" if numbers else ""


def refuse(bad: Flags, message: str, *, own_axes: int = 0) -> None:
    """Raise for the first subject that is flagged. `message` has {} where the subject goes."""
    if bad.any():
        raise InputError(message.format(subject(int(np.argmax(bad)), bad.shape, own_axes)))


def require_finite(name: str, array: Floats, *, own_axes: int = 0) -> None:
    refuse(~np.isfinite(array), f"{name}{{}} holds NaN or infinity", own_axes=own_axes)


def require_variances(name: str, array: Floats, *, own_axes: int = 0) -> None:
    """Zero and infinity are variances."""
    if not array.min(initial=0.0) >= 0:
        refuse(np.isnan(array), f"{name}{{}} is NaN", own_axes=own_axes)
        refuse(array < 0, f"{name}{{}} is negative, and a variance cannot be", own_axes=own_axes)


def common_subjects(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} has {shape}" for name, shape in shapes.items())
        raise InputError(f"the arguments disagree on the number of subjects: {listed}") from None


def population_covariance(omega: ArrayLike) -> Floats:
    """Ω, checked, and made exactly symmetric."""
    array = floats("omega", omega)
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.size:
        raise InputError(f"omega must be one square matrix, but has shape {array.shape}")
    require_covariances("omega", array[None], lambda _: "")
    return np.asarray(semidefinite(symmetric(array)[None])[0])


def semidefinite(matrices: Floats) -> Floats:
    """With correlations pulled in just enough to remove a negative eigenvalue left by rounding."""
    sd = np.sqrt(matrices.diagonal(axis1=1, axis2=2))
    scale, d = sd[:, None] * sd[:, :, None], matrices.shape[1]
    with np.errstate(invalid="ignore"):
        least = np.linalg.eigvalsh(np.nan_to_num(matrices / scale))[:, :1, None]
    is_bent = (least < -4 * d * EPSILON) & ~np.eye(d, dtype=bool)
    return np.where(is_bent, matrices / (1 - np.minimum(least, 0)), matrices)


def symmetric(matrices: Floats) -> Floats:
    return np.where(matrices == matrices.mT, matrices, matrices / 2 + matrices.mT / 2)


def require_covariances(
    name: str, matrices: Floats, whose: Callable[[int], str], *, infinite: bool = False
) -> None:
    """Each of (m, d, d) must be symmetric positive semidefinite, to within rounding.

    With `infinite`, a variance may be infinite, and its row and column then play no part.
    """

    def refuse_any(bad: Flags, problem: str) -> None:
        if bad.any():
            raise InputError(f"{name}{whose(int(np.argwhere(bad)[0, 0]))} {problem}")

    variances = matrices.diagonal(axis1=1, axis2=2)
    if not (np.abs(matrices).max(initial=0.0) <= LARGEST_VARIANCE):
        unknown = np.isposinf(variances) & infinite
        matrices = np.where(unknown[:, None] & np.eye(matrices.shape[1], dtype=bool), 1, matrices)
        refuse_any(np.isnan(matrices), "holds NaN")
        refuse_any(np.isinf(matrices), "holds infinity" + " off its diagonal" * infinite)
        refuse_any(np.abs(matrices) > LARGEST_VARIANCE, f"holds a number above {LARGEST_VARIANCE}")
        matrices = np.where(unknown[:, None] | unknown[:, :, None], 0, matrices)
        variances = matrices.diagonal(axis1=1, axis2=2)
    refuse_any(variances < 0, "is not positive semidefinite: a variance is negative")
    sd = np.sqrt(variances)
    scale = sd[:, None] * sd[:, :, None]
    refuse_any(np.abs(matrices - matrices.mT) > ROUNDING * scale, "is not symmetric")
    indefinite = "is not positive semidefinite: its correlations are impossible"
    refuse_any(np.abs(matrices) > (1 + ROUNDING) * scale, indefinite)
    if matrices.shape[1] > 2:
        correlations = matrices / np.where(scale > 0, scale, 1)
        refuse_any(np.linalg.eigvalsh(correlations)[:, 0] < -ROUNDING, indefinite)
