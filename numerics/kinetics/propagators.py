"""How a model's amounts change over a time in which no dose is given and no covariate changes."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations
from typing import Any, Protocol

import numpy as np
import sympy as sp

from etaproof.derivations.prover.claim import Expression
from etaproof.derivations.results import compartments as derived
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.arithmetic.jets import Value, value_of
from etaproof.numerics.model.model import TIME, Model

_TAYLOR_TERMS, _TAYLOR_REACH = 13, 0.25  # the first term left out is under 1e-19
_MOST_SQUARINGS = 60


@dataclass(frozen=True)
class Span:
    """A time over which nothing changes but the amounts."""

    constants: Mapping[Expression, Value]
    amounts: Sequence[Value]
    """At its start."""
    rates: Sequence[Value]
    """Of the inputs to each state."""
    start: Value
    elapsed: Value
    accuracy: float
    """For an integrator."""


class Flow(Protocol):
    constants: dict[Expression, Expression]
    """What it needs of the parameters. A value may use the model's symbols, and earlier keys."""
    inputs: list[Expression]
    """For a linear system, the part of each derivative that no amount multiplies."""
    is_linear: bool
    is_hard: bool
    """It has been found to need many steps of an integrator."""

    def __call__(self, span: Span, wanted: Sequence[int]) -> list[Value]:
        """The amounts numbered in `wanted`, at the span's end."""


def flow_of(model: Model) -> Flow:
    """A closed form if there is one, a matrix exponential if it is linear, or an integrator."""
    moving = {TIME, *model.odes}

    def unfolded(expression: Expression) -> Expression:
        names = (
            s
            for s in expression.free_symbols & model.parameters.keys()
            if model.inputs_of([s]) & moving
        )
        return expression.xreplace({name: unfolded(model.parameters[name]) for name in names})

    # A copy, since an integrator learns whether its model is hard.
    return copy(_flow(tuple(model.odes), tuple(map(unfolded, model.odes.values()))))


@lru_cache(maxsize=64)
def _flow(states: tuple[Expression, ...], slopes: tuple[Expression, ...]) -> Flow:
    terms = [_linear_terms(slope, states) for slope in slopes]
    if any(row is None for row in terms):
        from etaproof.numerics.kinetics.odes import Integrated

        return Integrated(states, slopes)
    matrix = sp.Matrix([row[:-1] for row in terms if row])
    inputs = [row[-1] for row in terms if row]
    return ClosedForm.matching(matrix, inputs) or Exponential(matrix, inputs)


def _linear_terms(slope: Expression, states: Sequence[Expression]) -> list[Expression] | None:
    """The coefficient of each state, then the rest. None unless all are free of states and time."""
    if not slope.has(TIME, *states):
        return [sp.S.Zero] * len(states) + [slope]
    if slope in states:
        return [sp.Integer(slope == state) for state in (*states, None)]
    if slope.is_Add:
        parts = [_linear_terms(term, states) for term in slope.args]
        return None if None in parts else [sp.Add(*column) for column in zip(*parts, strict=True)]
    moving = [factor for factor in slope.args if factor.has(TIME, *states)]
    if slope.is_Mul and len(moving) == 1 and (inner := _linear_terms(moving[0], states)):
        return [slope.xreplace({moving[0]: sp.S.One}) * part for part in inner]
    return None


class ClosedForm:
    """A central compartment with up to two peripheral ones, and perhaps a depot."""

    is_linear, is_hard = True, False

    def __init__(
        self,
        matrix: Expression,
        inputs: list[Expression],
        depot: int | None,
        body: Sequence[int],
    ) -> None:
        centre, *outer = body
        solution, self.inputs = derived.solution(len(body)), inputs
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
    def matching(matrix: Expression, inputs: list[Expression]) -> "ClosedForm | None":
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
        for i, (amount, rate) in self.symbols.items():
            values[amount], values[rate] = span.amounts[i], span.rates[i]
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


class Exponential:
    """Any linear system. The constant inputs ride along as one more state, which stays at 1."""

    is_linear, is_hard = True, False

    def __init__(self, matrix: Expression, inputs: list[Expression]) -> None:
        self.size, self.inputs = matrix.rows, inputs
        self.entries = {place: sp.Dummy() for place in matrix.todok()}
        self.constants = {symbol: matrix[place] for place, symbol in self.entries.items()}

    def __call__(self, span: Span, wanted: Sequence[int]) -> list[Value]:
        n = self.size
        entries = {place: span.constants[symbol] for place, symbol in self.entries.items()}
        entries |= {(i, n): rate for i, rate in enumerate(span.rates)}
        exponent = _assembled(
            {k: jets.product(v, span.elapsed) for k, v in entries.items()}, n + 1, n + 1
        )
        column = _assembled(
            {(i, 0): amount for i, amount in enumerate([*span.amounts, 1.0])}, n + 1, 1
        )
        result = jets.product(_exponential(exponent), column, np.matmul)
        return [jets.linear(lambda part, i=i: part[..., i, 0], result) for i in wanted]


def _assembled(entries: Mapping[tuple[int, int], Value], rows: int, columns: int) -> Value:
    """A stack of matrices from their entries."""

    def fill(*parts: Any) -> Any:
        matrices = np.zeros((*np.broadcast_shapes(*map(np.shape, parts)), rows, columns))
        for (i, j), part in zip(entries, parts, strict=True):
            matrices[..., i, j] = part
        return matrices

    return jets.linear(fill, *entries.values())


def _exponential(matrices: Value) -> Value:
    """Taylor's series and repeated squaring, on jets: SciPy's has no second derivatives."""
    norms = np.abs(value_of(matrices)[..., :-1]).sum(axis=-2).max(axis=-1)[..., None, None]
    halvings = np.clip(np.frexp(norms / _TAYLOR_REACH)[1], 0, None)
    small = matrices * np.where(halvings > _MOST_SQUARINGS, np.nan, 0.5**halvings)
    result = identity = np.eye(value_of(matrices).shape[-1])
    for term in range(_TAYLOR_TERMS, 0, -1):
        result = jets.product(small, result, np.matmul) * (1 / term) + identity
    for done in range(halvings[halvings <= _MOST_SQUARINGS].max(initial=0)):
        result = jets.where(halvings > done, jets.product(result, result, np.matmul), result)
    return result
