"""The right answer to one case, and how far from it a sound implementation may be."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from etaproof.conformance.cases import Arguments, Values
from etaproof.conformance.contracts.base import Contract
from etaproof.conformance.rounding import in_floats
from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import EPSILON

SAFETY = 200
"""Tolerance over typical error. It covers the chance in the estimate and the constants in sound
algorithms; the worst of the right implementations in the tests uses under a tenth of it."""
_NUDGES = 3


def exact_ratios(
    contract: Contract, points: list[dict[Expression, np.ndarray]]
) -> dict[str, list[tuple[int, int]]]:
    """Each output's entries, row by row, as numerator and denominator. May raise Undefined."""
    entries: dict[str, list[tuple[int, int]]] = {name: [] for name in contract.outputs}
    for point in points:
        exactly = Exactly(point, round_roots=True)
        for name, output in contract.outputs.items():
            tops, bottom = exactly.ratios(output.forms[0])
            entries[name] += [(top, bottom) for top in tops]
    return entries


class Reference:
    def __init__(
        self, contract: Contract, arguments: Arguments, *, ordinary: bool, digits: int | None = None
    ) -> None:
        """`digits` takes the place of the contract's least tolerance."""
        self.contract, self.arguments, self.ordinary = contract, arguments, ordinary
        self.least = 10.0**-digits if digits else contract.least_tolerance
        self.shapes = contract.shapes(arguments)
        self.values: Values = {}
        """Correctly rounded; empty where the right answer is that there is none."""
        with suppress(Undefined):
            self.values = self._exactly(arguments)

    def _exactly(self, arguments: Arguments) -> Values:
        if self.contract.is_searched:
            return self.contract.ours(arguments) if self.contract.has_answer(arguments) else {}
        ratios = exact_ratios(self.contract, self.contract.points(arguments))
        return {
            name: np.array([top / bottom for top, bottom in entries]).reshape(self.shapes[name])
            for name, entries in ratios.items()
        }

    @cached_property
    def scales(self) -> Values:
        return self.contract.scales(self.arguments, self.values)

    @cached_property
    def tolerances(self) -> Values:
        """In the ordinary range, what any textbook form meets; beyond it, what the best does."""
        if self.contract.is_searched:
            return {name: self.least * scale for name, scale in self.scales.items()}
        errors = self.textbook_errors if self.ordinary else self._sensitivity()
        return {name: self.least * self.scales[name] + SAFETY * errors[name] for name in errors}

    @cached_property
    def textbook_errors(self) -> Values:
        """The typical rounding error of the least accurate of the proved forms."""
        try:
            _, errors = in_floats(self.contract, self.arguments)
        except Undefined:
            return {name: np.full(shape, np.inf) for name, shape in self.shapes.items()}
        return {name: np.maximum(error, error.T) for name, error in errors.items()}

    def _sensitivity(self) -> Values:
        """How far the exact answer moves when each input moves by an ulp."""
        random = np.random.RandomState(0)
        moves = {name: np.zeros(shape) for name, shape in self.shapes.items()}
        for _ in range(_NUDGES):
            nudged = {}
            for name, value in self.arguments.items():
                steps = random.choice([-1.0, 1.0], value.shape)
                if self.contract.arguments[name].axes == "dd":
                    steps = np.triu(steps) + np.triu(steps, 1).T
                nudged[name] = value * (1 + EPSILON * steps)
            with suppress(Undefined):
                for name, moved in self._exactly(nudged).items():
                    moves[name] = np.maximum(moves[name], np.abs(moved - self.values[name]))
        return moves
