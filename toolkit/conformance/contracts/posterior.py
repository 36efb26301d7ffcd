"""(z, R, omega) for one subject, to the mean and optionally the covariance."""

import numpy as np

from etaproof.conformance.cases import Arguments, Values
from etaproof.conformance.contracts import gaussian
from etaproof.conformance.contracts.base import Argument, Invariance, Output
from etaproof.conformance.draws import Draws
from etaproof.derivations.results import matrix, scalar
from etaproof.numerics.gaussian.posterior import posterior
from etaproof.numerics.inputs import Floats


def subject(draws: Draws, regime: gaussian.Regime) -> Arguments:
    d = len(regime.omega)
    rank = max(1, d // 2) if regime.least < 0.1 else None
    R = draws.covariance(regime.variances * regime.ratios, regime.least, rank)
    if regime.rho is not None:
        R = gaussian.correlated(R.diagonal(), regime.rho)
    if regime.ties in (1, 3):
        R = np.diag(R.diagonal()) if regime.ties == 1 else regime.omega
    z = gaussian.with_ties(regime.reach * draws.sample(regime.omega + R), regime.ties)
    return {"z": z, "R": R, "omega": regime.omega}


def is_ordinary(z: Floats, R: Floats, omega: Floats) -> bool:
    return (
        gaussian.is_ordinary_population(omega)
        and gaussian.within(
            R.diagonal() / omega.diagonal(), gaussian.LEAST_RATIO, gaussian.MOST_RATIO
        )
        and gaussian.is_well_correlated(R)
        and gaussian.within(np.abs(z) / np.sqrt((omega + R).diagonal()), 0, 7 * gaussian.FARTHEST)
    )


def _transformed(arguments: Arguments, T: Floats) -> tuple[Arguments, Floats]:
    z, R, omega = arguments.values()
    return {"z": T @ z, "R": T @ R @ T.T, "omega": T @ omega @ T.T}, T


def _other_units(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    return _transformed(arguments, gaussian.unit_change(draws, len(arguments["z"])))


def _reordered(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    d = len(arguments["z"])
    return _transformed(arguments, np.eye(d)[draws.order(d)])


class PosteriorContract(gaussian.GaussianContract):
    def __init__(self) -> None:
        self.name = "posterior"
        self.arguments = {
            "z": Argument(matrix.z, "d"),
            "R": Argument(matrix.R, "dd"),
            "omega": Argument(matrix.Omega, "dd"),
        }
        self.outputs = {
            "mean": Output.of("d", matrix.mean_forms),
            "cov": Output.of("dd", matrix.covariance_forms, is_covariance=True),
        }
        self.families = gaussian.families(subject)
        self.invariances = (
            Invariance("units", "follows a change of units", matrix.change_of_units, _other_units),
            Invariance("permutation", "follows a reordering", matrix.change_of_units, _reordered),
        )
        self.ordinary_range = f"1 to {gaussian.LARGEST_D} etas, {gaussian.ORDINARY_RANGE}"
        self.limits, self.bounds = scalar.retained_limits, matrix.covariance_bounds

    def is_ordinary(self, arguments: Arguments) -> bool:
        return is_ordinary(*arguments.values())

    def ours(self, arguments: Arguments) -> Values:
        return vars(posterior(*arguments.values()))


CONTRACT = PosteriorContract()
