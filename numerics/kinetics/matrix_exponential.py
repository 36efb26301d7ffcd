"""Any linear system with constant coefficients."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.jets import Value, value_of
from etaproof.numerics.kinetics.propagators import Span

_TAYLOR_TERMS, _TAYLOR_REACH = 13, 0.25  # the first term left out is under 1e-19
_MOST_SQUARINGS = 60


class MatrixExponential:
    """The constant inputs ride along as one more state, which stays at 1."""

    is_linear = is_direct = is_quick = True

    def __init__(self, matrix: Expression, inputs: list[Expression | None]) -> None:
        self.size, self.inputs = matrix.rows, inputs
        self.has_inputs = any(name is not None for name in inputs)
        self.entries = {place: sp.Dummy() for place in matrix.todok()}
        self.constants = {symbol: matrix[place] for place, symbol in self.entries.items()}

    def __call__(self, span: Span, wanted: Sequence[int]) -> list[Value]:
        n = self.size
        entries = {place: span.constants[symbol] for place, symbol in self.entries.items()}
        entries |= {(i, n): rate for i, rate in enumerate(span.inflows(self.inputs))}
        exponent = assembled(
            {k: jets.product(v, span.elapsed) for k, v in entries.items()}, n + 1, n + 1
        )
        column = assembled(
            {(i, 0): amount for i, amount in enumerate([*span.amounts, 1.0])}, n + 1, 1
        )
        result = jets.product(_exponential(exponent), column, np.matmul)
        return [jets.linear(lambda part, i=i: part[..., i, 0], result) for i in wanted]


def assembled(entries: Mapping[tuple[int, int], Value], rows: int, columns: int) -> Value:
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
