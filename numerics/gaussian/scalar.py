"""The posterior of one random effect."""

import numpy as np
from numpy.typing import ArrayLike

from etaproof.numerics import inputs
from etaproof.numerics.results import ScalarPosterior

_SMALLEST_NORMAL = float(np.finfo(np.float64).smallest_normal)


def scalar_posterior(z: ArrayLike, s2: ArrayLike, omega2: ArrayLike) -> ScalarPosterior:
    """η given z, where η ~ N(0, omega2) and z | η ~ N(η, s2). The arguments broadcast.

    `s2` and `omega2` are variances. Either may be 0 or infinite, but not both alike.
    """
    z, s2 = inputs.floats("z", z), inputs.floats("s2", s2)
    omega2 = inputs.floats("omega2", omega2)
    shape = inputs.common_subjects(z=z.shape, s2=s2.shape, omega2=omega2.shape)
    inputs.require_finite("z", z)
    inputs.require_variances("s2", s2)
    inputs.require_variances("omega2", omega2)
    with np.errstate(all="ignore"):
        retained = np.divide(s2, omega2, out=np.empty(shape))
        retained += 1
        np.reciprocal(retained, out=retained)
        mean, variance = np.empty(shape), np.empty(shape)
        np.multiply(retained, z, out=mean)
        np.multiply(retained, s2, out=variance)
        if not retained.min(initial=1.0) >= _SMALLEST_NORMAL:
            inputs.refuse(
                np.isnan(retained), "s2 and omega2{} are both 0 or both infinite: no limit"
            )
            # λ is below the range of floats, but the variance and the mean need not be.
            faint = retained < _SMALLEST_NORMAL
            z, s2, omega2 = (np.broadcast_to(a, shape)[faint] for a in (z, s2, omega2))
            (zm, ze), (sm, se), (om, oe) = map(np.frexp, (z, s2, omega2))
            retained[faint], variance[faint] = omega2 / s2, omega2
            mean[faint] = np.ldexp(zm * om / sm, ze + oe - se)
    return ScalarPosterior(mean[()], variance[()], retained[()])
