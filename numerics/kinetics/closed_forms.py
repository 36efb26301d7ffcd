"""The derived solutions of the usual compartment models."""

from collections.abc import Sequence
from itertools import permutations

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import compartments as derived
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.arithmetic.jets import Value
from etaproof.numerics.kinetics.propagators import Span


class ClosedForm:
    """A central compartment with up to two peripheral ones, and perhaps a depot."""

    is_linear = is_direct = is_quick = True

    def __init__(
        self,
        matrix: Expression,
        inputs: list[Expression | None],
        depot: int | None,
        body: Sequence[int],
    ) -> None:
        centre, *outer = body
        solution, self.inputs = derived.solution(len(body)), inputs
        self.has_inputs = any(name is not None for name in inputs)
        micro = [sp.expand(-sum(matrix[i, centre] for i in body))]
        micro += [matrix[pair] for i in outer for pair in ((i, centre), (centre, i))]
        self.constants = dict(zip(derived.MICRO, micro, strict=False)) | solution.constants
        self.formulas = dict(zip(body, solution.amounts, strict=True))
        self.symbols = {i: (derived.AMOUNTS[k], derived.INPUTS[k]) for k, i in enumerate(body)}
        if depot is not None:
            self.constants |= {
                derived.ka: -matrix[depot, depot],
                derived.uptake: matrix[centre, depot],
            }
            self.formulas[depot] = derived.DEPOT
            self.symbols[depot] = derived.depot, derived.depot_input

    @staticmethod
    def matching(matrix: Expression, inputs: list[Expression | None]) -> ClosedForm | None:
        size = matrix.rows
        for order in permutations(range(size)) if size <= 4 else ():
            for depot, body in ((None, order), (order[0], order[1:])):
                if 1 <= len(body) <= 3 and _is_mammillary(matrix, depot, body):
                    return ClosedForm(matrix, inputs, depot, body)
        return None

    def __call__(self, span: Span, wanted: Sequence[int]) -> list[Value]:
        values = {
            derived.depot: 0.0,
            derived.depot_input: 0.0,
            derived.uptake: 0.0,
            **span.constants,
        }
        inflows = span.inflows(self.inputs)
        for i, (amount, rate) in self.symbols.items():
            values[amount], values[rate] = span.amounts[i], inflows[i]
        formulas = Formulas({**values, derived.t: span.elapsed}, {})
        return [formulas(self.formulas[i]) for i in wanted]


def _is_mammillary(matrix: Expression, depot: int | None, body: Sequence[int]) -> bool:
    centre, *outer = body
    links = {pair for i in outer for pair in ((i, centre), (centre, i))}
    links |= set() if depot is None else {(centre, depot)}
    present = {
        (i, j)
        for i in range(matrix.rows)
        for j in range(matrix.rows)
        if i != j and matrix[i, j] != 0
    }
    if present != links or (depot is not None and matrix[depot, depot] == 0):
        return False
    # With flows both ways, and no loss on the way back, the decay rates are real and distinct.
    has_sign = not any(matrix[pair].could_extract_minus_sign() for pair in links)
    return has_sign and all(sp.expand(matrix[i, i] + matrix[centre, i]) == 0 for i in outer)
