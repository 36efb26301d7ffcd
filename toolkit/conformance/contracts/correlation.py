"""(x, y) to Pearson's r."""

from collections.abc import Callable

import numpy as np

from etaproof.conformance.cases import Arguments, Family, Values
from etaproof.conformance.contracts.base import Argument, Contract, Invariance, Output
from etaproof.conformance.contracts.families import CONSTANT, FAR_OFFSETS, FAR_UNITS
from etaproof.conformance.contracts.gaussian import within
from etaproof.conformance.draws import Draws, typed
from etaproof.derivations.results import pearson
from etaproof.numerics.gaussian.correlation import correlation
from etaproof.numerics.inputs import Floats

MOST_POINTS, FARTHEST_OFFSET = 2000, 1e3
_SAME, _OPPOSITE = np.ones((1, 1)), -np.ones((1, 1))


def _cloud(draws: Draws, n: int, rho: float | None = None) -> tuple[Floats, Floats]:
    rho = draws.between(-0.95, 0.95) if rho is None else rho
    x, noise = draws.normals(n), draws.normals(n)
    x[0], noise[1] = x[0] + 1, noise[1] + 1  # so that even the simplest draws are not constant
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def _pair(x: Floats, y: Floats, digits: int = 12) -> Arguments:
    return {"x": typed(x, digits), "y": typed(y, digits)}


def _whole_numbers(draws: Draws, n: int, values: list[float]) -> Arguments:
    x, y = draws.choices(values, n), draws.choices(values, n)
    x[:2], y[-2:] = values[:2], values[-2:]
    return _pair(x, y)


def _round_numbers(draws: Draws, n: int, turn: int) -> Arguments:
    return _whole_numbers(draws, n, [1.0, 2.0, -2.0, -1.0, 4.0, 3.0, 5.0])


def _ties(draws: Draws, n: int, turn: int) -> Arguments:
    if turn % 4 == 3:  # no correlation at all, exactly
        x = np.linspace(1 - n, n - 1, n)
        return _pair(x, x**2)
    return _whole_numbers(draws, n, [[0.0, 1.0], [0.0, 0.1, -0.3], [0.0, -2.0, 0.0, 5.0]][turn % 4])


def _typical(draws: Draws, n: int, turn: int) -> Arguments:
    x, y = _cloud(draws, n)
    return _pair(np.round(x + draws.between(-1, 1), 8), np.round(y + draws.between(-1, 1), 8))


def _scaled(*sizes: float) -> Callable[[Draws, int, int], Arguments]:
    def draw(draws: Draws, n: int, turn: int) -> Arguments:
        x, y = _cloud(draws, n)
        return _pair(x * sizes[turn % len(sizes)], y * sizes[turn // len(sizes) % len(sizes)])

    return draw


def _any_scale(draws: Draws, n: int, turn: int) -> Arguments:
    return _scaled(*draws.magnitudes(1e-6, 1e6, 2))(draws, n, 1)


def _offset(draws: Draws, n: int, turn: int) -> Arguments:
    x, y = _cloud(draws, n)
    offset = (10, -100, FARTHEST_OFFSET)[turn % 3] * 0.99
    unit = (1.0, 1e-6, 1e6)[turn // 3 % 3]
    return _pair(unit * (x + offset * x.std()), unit * (y + offset * y.std() * (turn % 2)))


def _far_offset(draws: Draws, n: int, turn: int) -> Arguments:
    x, y = _round_numbers(draws, n, turn).values()
    offset = (1e6, 1e9, 1e14)[turn % 3]
    return _pair(x + offset, y + offset, 15)


def _strong_or_faint(draws: Draws, n: int, turn: int) -> Arguments:
    rho = (1.0, -1.0, 0.999, -0.99999, 1 - 1e-8, 1e-2, -1e-4, 1e-7)[turn % 8]
    x, y = _cloud(draws, n, rho if abs(rho) > 0.5 else 0.0)
    if abs(rho) < 0.5 and x.std() > 0:  # take out the sample's own slope, and put this one in
        unit = (x - x.mean()) / x.std()
        y = y + unit * (rho * y.std() - unit @ y / n)
    return _pair(x, y)


def _outlier(draws: Draws, n: int, turn: int) -> Arguments:
    x, y = _cloud(draws, n)
    (x, y)[turn % 2][draws.choice(range(n))] = (8, -30, 1e3, -1e3)[turn // 2 % 4]
    return _pair(x, y)


def _constant(draws: Draws, n: int, turn: int) -> Arguments:
    return _pair(np.full(n, 0.1), np.full(n, 0.7) if turn % 2 == 0 else _cloud(draws, n)[0])


def _rescaled(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    return {k: v * draws.choice([1e-3, 0.1, 100.0]) for k, v in arguments.items()}, _SAME


def _shifted(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    return {k: v + draws.choice([-7.0, 3.0, 20.0]) for k, v in arguments.items()}, _SAME


def _reversed(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    axis = draws.choice("xy")
    return {**arguments, axis: -arguments[axis]}, _OPPOSITE


def _reordered(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    order = draws.order(len(arguments["x"]))
    return {k: v[order] for k, v in arguments.items()}, _SAME


def _exchanged(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    return {"x": arguments["y"], "y": arguments["x"]}, _SAME


class CorrelationContract(Contract):
    def __init__(self) -> None:
        self.name = "correlation"
        self.arguments = {"x": Argument(pearson.x, "n"), "y": Argument(pearson.y, "n")}
        self.outputs = {"r": Output.of("", pearson.forms)}
        self.families = (
            Family("round numbers", "easy", (3, 3, 4, 4, 5, 6), _round_numbers),
            Family("typical", "moderate", (*range(3, 14), 16, 20, 30, 59, 100), _typical),
            Family("many points", "hard", (300, 1001, MOST_POINTS), _typical),
            Family("any scale", "hard", (4, 7, 12, 25) * 3, _any_scale),
            Family("small and large units", "hard", (5, 9, 20) * 3, _scaled(1e-6, 1.0, 1e6)),
            Family("offsets", "hard", (4, 10) * 3 + (50,) * 3, _offset),
            Family("strong and faint", "hard", (3, 4, 10, 30, 7, 8, 20, 12) * 2, _strong_or_faint),
            Family("an outlier", "hard", (5, 40) * 4 + (200, 1200), _outlier),
            Family("zeros and ties", "hard", (3, 5, 8, 5, 20, 30, 12, 8), _ties),
            Family(FAR_OFFSETS, "extreme", (4, 10) * 3, _far_offset),
            Family(FAR_UNITS, "extreme", (6,) * 9, _scaled(1e-200, 1e100, 1e200)),
            Family("two points", "extreme", (2, 2), _typical),
            Family(CONSTANT, "extreme", (3, 3), _constant),
        )
        self.invariances = (
            Invariance("units", "ignores positive scaling", pearson.scaling, _rescaled),
            Invariance("shift", "ignores a shift", pearson.shift, _shifted),
            Invariance("reversal", "changes sign with an axis", pearson.reversal, _reversed),
            Invariance("permutation", "ignores the order of the points", pearson.order, _reordered),
            Invariance("symmetry", "is the same with x and y exchanged", pearson.order, _exchanged),
        )
        self.ordinary_range = (
            "3 to 2,000 points, in units from 1e-6 to 1e6, with means up to 1,000 SDs from zero, "
            "outliers, exact zeros and ties, and r from −1 to 1"
        )

    def scales(self, arguments: Arguments, values: Values) -> Values:
        return {"r": np.ones(())}

    def is_ordinary(self, arguments: Arguments) -> bool:
        return all(
            len(v) >= 3 and within(v.std(), 1e-8, 1e7) and abs(v.mean()) <= 1.1e3 * v.std()
            for v in arguments.values()
        )

    def ours(self, arguments: Arguments) -> Values:
        return {"r": np.array(correlation(*arguments.values()))}


CONTRACT = CorrelationContract()
