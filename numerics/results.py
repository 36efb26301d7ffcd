"""What the posterior functions return."""

from dataclasses import dataclass

from etaproof.numerics.inputs import Floats


@dataclass(frozen=True)
class ScalarPosterior:
    """Each field has the arguments' common shape, and is a float if they are all scalars."""

    mean: Floats
    variance: Floats
    retained: Floats


@dataclass(frozen=True)
class Posterior:
    mean: Floats
    """(..., d): the EBEs."""
    cov: Floats
    """(..., d, d): the conditional covariances."""
