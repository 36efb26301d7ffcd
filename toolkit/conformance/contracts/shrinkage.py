"""(etas, omega) to one shrinkage figure an eta, under some convention."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import sympy as sp

from etaproof.conformance.cases import Arguments, Family, Values
from etaproof.conformance.contracts import gaussian
from etaproof.conformance.contracts.base import Argument, Contract, Invariance, Output, Variant
from etaproof.conformance.contracts.families import FAR_UNITS, TELLING
from etaproof.conformance.draws import Draws, typed
from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import pearson, scalar, summaries
from etaproof.numerics.gaussian.shrinkage import Convention, shrinkage
from etaproof.numerics.inputs import Floats
from etaproof.runs.conventions import EVERY_CONVENTION, allowed_by, tools_using


def _population(
    draws: Draws, n: int, variances: Floats, spread: float, digits: int = 12
) -> Arguments:
    """Etas whose SD is `spread` times ω's, or a little less, about a mean that is not zero."""
    d = len(variances)
    pattern = draws.normals(n, d) + np.cos(np.arange(n))[:, None]
    pattern = (pattern - pattern.mean(axis=0)) / np.maximum(pattern.std(axis=0, ddof=1), 0.1)
    etas = (pattern + draws.choices([-0.6, 0.3, 0.5], d)) * draws.magnitudes(0.7, 1, d)
    return {
        "etas": typed(etas * spread * np.sqrt(variances), digits),
        "omega": typed(draws.covariance(variances, 0.4), digits),
    }


def _family(
    n: int, *spreads: float, sizes: tuple[float, ...] = (0.1,), digits: int = 12
) -> Callable[[Draws, int, int], Arguments]:
    def draw(draws: Draws, d: int, turn: int) -> Arguments:
        variances = sizes[turn % len(sizes)] * draws.magnitudes(1, 4, d)
        spread = spreads[turn // len(sizes) % len(spreads)]
        arguments: Arguments = _population(draws, n + turn % 5, variances, spread, digits)
        return arguments

    return draw


def _zero_etas(draws: Draws, d: int, turn: int) -> Arguments:
    arguments = _family(8, 0.6)(draws, d, turn)
    if turn % 3 != 1:
        arguments["etas"][2] = 0  # a subject without observations
    if turn % 3 != 0:
        arguments["etas"][[0, 5], -1] = 0  # subjects without data on one eta
    return arguments


def _awkward(draws: Draws, d: int, turn: int) -> Arguments:
    """As many etas as subjects or more, equal subjects, an outlier, or an eta that is always 0."""
    n = (d, 3, 8, 40, 8)[turn % 5]
    arguments = _family(n, 0.6)(draws, d, 0)
    etas = arguments["etas"]
    if turn % 5 == 2:
        etas[3:6] = etas[0]
    if turn % 5 == 3:
        etas[7] = typed(12 * np.sqrt(arguments["omega"].diagonal()))
    if turn % 5 == 4:
        etas[:, 0] = 0
    return arguments


def _other_units(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    etas, omega = arguments.values()
    T = gaussian.unit_change(draws, len(omega))
    return {"etas": etas @ T, "omega": T @ omega @ T}, np.eye(len(omega))


def _reordered(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    etas, omega = arguments.values()
    T = np.eye(len(omega))[draws.order(len(omega))]
    return {"etas": etas[draws.order(len(etas))] @ T.T, "omega": T @ omega @ T.T}, T


class ShrinkageContract(Contract):
    convention: Convention
    # NONMEM's floor is 1e-10 and not 0. Both count as floored.
    least_tolerance = 2e-10
    conventions, telling = EVERY_CONVENTION, TELLING

    def __init__(self, convention: Convention) -> None:
        self.name, self.convention = "shrinkage", convention
        self.arguments = {"etas": Argument(pearson.x, "nd"), "omega": Argument(scalar.omega2, "dd")}
        self.whole = 100 if convention.unit == "percent" else 1
        spread = summaries.spread(
            centred=convention.centring == "centred", divisor=convention.divisor
        )
        formula = self.whole * summaries.SETTING.unfolded(
            summaries.shrinkage(spread, convention.scale)
        )
        if convention.floor == "floored":
            formula = (formula + sp.Abs(formula, evaluate=False)) / 2
        self.outputs = {"shrinkage": Output("d", [formula], summaries.conventions)}
        corners = (gaussian.LEAST_VARIANCE, 1.0, gaussian.MOST_VARIANCE / 4)
        self.families = (
            Family(TELLING[0], "easy", (1, 1, 2, 2), _family(3, 0.6, digits=2)),
            Family("typical", "moderate", range(1, gaussian.LARGEST_D + 1), _family(12, 0.7, 0.4)),
            Family(TELLING[1], "hard", (2, 2, 3), _zero_etas),
            Family(TELLING[2], "hard", (1, 2, 2), _family(6, 1.6, 3.0, 100.0)),
            Family("any scale", "hard", (1, 2, 3) * 3, _family(5, 1e-2, 0.9, 1e-4, sizes=corners)),
            Family("awkward tables", "hard", (4, 6, 2, 2, 2), _awkward),
            Family("many subjects", "hard", (2, 1), _family(1000, 0.8), is_large=True),
            Family(FAR_UNITS, "extreme", (2, 2), _family(6, 0.6, sizes=(1e-200, 1e200))),
        )
        self.invariances = (
            Invariance("units", "ignores a change of units", summaries.invariances, _other_units),
            Invariance("permutation", "follows a reordering", summaries.invariances, _reordered),
        )
        self.ordinary_range = (
            "1 to 12 etas, 3 to 1,000 subjects, variances in Ω from 1e-6 to 1e6, EBEs from 1e-4 to "
            "100 times as spread as the etas, exact zeros"
        )

    def points(self, arguments: Arguments) -> list[dict[Expression, np.ndarray]]:
        etas, omega = arguments.values()
        if self.convention.zeros == "zero-subjects-dropped":
            etas = etas[etas.any(axis=1)]
        drop = self.convention.zeros == "zero-etas-dropped"
        return [
            {pearson.x: column[column != 0] if drop else column, scalar.omega2: omega[j, j]}
            for j, column in enumerate(etas.T)
        ]

    def scales(self, arguments: Arguments, values: Values) -> Values:
        return {"shrinkage": np.maximum(np.abs(values["shrinkage"]), self.whole)}

    def is_ordinary(self, arguments: Arguments) -> bool:
        etas, omega = arguments.values()
        varies = all(len(set(column[column != 0].tolist())) > 1 for column in etas.T)
        return len(etas) >= 3 and varies and gaussian.is_ordinary_population(omega)

    def ours(self, arguments: Arguments) -> Values:
        return self.ours_under(self.convention, arguments)

    def ours_under(self, convention: Variant, arguments: Arguments) -> Values:
        return {"shrinkage": shrinkage(arguments["etas"], arguments["omega"], convention).values}

    def under(self, convention: Variant) -> Contract:
        return ShrinkageContract(cast(Convention, convention))

    def allowed_by(self, expect: str) -> Sequence[Convention]:
        return allowed_by(expect)

    def tools_using(self, convention: Variant) -> list[str]:
        return tools_using(cast(Convention, convention))


CONTRACT = ShrinkageContract(Convention())
