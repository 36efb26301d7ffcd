"""(z, s2, omega2) to the mean and optionally the variance."""

from dataclasses import replace

import numpy as np

from etaproof.conformance.cases import Arguments, Values
from etaproof.conformance.contracts import gaussian, posterior
from etaproof.conformance.contracts.base import Argument, Invariance, Output
from etaproof.conformance.draws import Draws
from etaproof.derivations.results import matrix, scalar
from etaproof.numerics.gaussian.scalar import scalar_posterior
from etaproof.numerics.inputs import Floats


def _subject(draws: Draws, regime: gaussian.Regime) -> Arguments:
    z, R, omega = posterior.subject(draws, regime).values()
    return {"z": z.reshape(()), "s2": R.reshape(()), "omega2": omega.reshape(())}


def _other_units(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    T = gaussian.unit_change(draws, 1)
    (z, s2, omega2), k = arguments.values(), T.item()
    return {"z": k * z, "s2": k**2 * s2, "omega2": k**2 * omega2}, T


class ScalarContract(gaussian.GaussianContract):
    def __init__(self) -> None:
        self.name = "scalar"
        self.arguments = {
            "z": Argument(scalar.z),
            "s2": Argument(scalar.s2),
            "omega2": Argument(scalar.omega2),
        }
        self.outputs = {
            "mean": Output.of("", scalar.mean_forms),
            "variance": Output.of("", scalar.conditional_variance, is_covariance=True),
        }
        # Scalar cases are cheap, so there are more of them.
        self.families = [
            replace(family, sizes=[1] * len(family.sizes) * (3 if family.grade == "hard" else 1))
            for family in gaussian.families(_subject)
            if 1 in family.sizes
        ]
        self.invariances = (
            Invariance("units", "follows a change of units", matrix.change_of_units, _other_units),
        )
        self.ordinary_range = (
            "ω² from 1e-6 to 1e6, s² from 1e-4 to 1e4 times that, z from 0 out to 1,000 times its "
            "usual size, equal variances"
        )
        self.limits, self.bounds = scalar.retained_limits, matrix.covariance_bounds

    def is_ordinary(self, arguments: Arguments) -> bool:
        z, s2, omega2 = arguments.values()
        return posterior.is_ordinary(z.reshape(1), s2.reshape(1, 1), omega2.reshape(1, 1))

    def ours(self, arguments: Arguments) -> Values:
        result = scalar_posterior(*arguments.values())
        return {"mean": np.asarray(result.mean), "variance": np.asarray(result.variance)}


CONTRACT = ScalarContract()
