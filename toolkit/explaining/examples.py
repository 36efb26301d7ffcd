"""The numbers of a worked example: the usual ones, and the user's own."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices.exceptions import NonInvertibleMatrixError

from etaproof.derivations.errors import InputError
from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import Moment
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.refutation.refuter import counterexample_at
from etaproof.derivations.results.matrix import ebe
from etaproof.derivations.statements import Result
from etaproof.derivations.vector_integral import VectorIntegral
from etaproof.readers.code.symbol_names import normal_name

_SCALARS = {"ω²": 0.09, "s²": 0.36, "z": 0.4, "η": 0.2, "σ²": 0.25}
_SCALARS |= {"D": 100, "V": 50, "θ": 5, "t": 10}
_SCALARS |= {"k": 2, "a": 2, "b": 3, "v": 0.04, "x_k": 1, "y_k": 1.8, "y": 2.5, "f": 2, "λ": 0.1}
_SCALARS |= {"k_a": 1.5, "k_in": 1.5, "A₁": 20, "r₁": 5, "r_D": 0, "λ₁": 1, "λ₂": 0.25, "λ₃": 0.05}
_SCALARS |= {"k₁₀": 0.25, "k₁₂": 0.28125, "k₂₁": 0.5, "k₁₃": 0.16875, "k₃₁": 0.1}  # for those λ
_SCALARS |= {"c₁": 1.3, "c₂": 0.3125, "c₃": 0.0125, "L̂": 4}
_SCALARS |= {"g_i": -1.5, "g_j": 0.5, "h_i": -0.06, "h_j": 0.02, "f_ij": 0.1, "v_ij": 0.01}
_SCALARS |= {"x": 0.5, "p": 0.5, "q": 2}
_MATRICES: dict[str, object] = {
    "Ω": [[1, 0.5], [0.5, 1]],
    "R": [[0.25, 0], [0, 4]],
    "R₂": [[1, 0], [0, 1]],
    "z": [2, 2],
    "z₂": [1, 0],
    "η": [1, 0.5],
    "a": [1, 0],
    "b": [0, 1],
    "e": [1, 0],
    "T": [[2, 0], [1, 1]],
    "D": [[0, 0], [0, 1]],
    "Z": [[1, 0], [1, 1], [1, 2]],
    "M": [[-0.75, 0.5], [0.25, -0.5]],
    "Σ": [[1, 0, 0], [0, 1, 0], [0, 0, 4]],
    "X": [[1], [1], [1]],
    "β": [1],
    "G": [[1, 0], [1, 1], [1, 2]],
    "r": [1, 0, -2],
    "H": [[4, 1], [1, 2]],
    "W": [[2, 0], [0, 1]],
    "B": [[1, 0], [0, 2]],
    "L": [[0.5, 0.5, 0], [0, 0.5, 0]],
    "η̂": [0.5, -0.5],
    "Φ": [[0.2, 0], [0.3, 0.5]],
    "g": [20, 30],
    "x": [-1, -0.5, 0, 0.5, 1],
    "y": [-0.8, -0.4, 0, 0.4, 1.8],
}
_OWN: dict[str, dict[str, object]] = {
    "diagonal-case": {"Ω": [[0.09, 0], [0, 1]], "R": [[0.36, 0], [0, 4]], "z": [0.4, 2]},
    "shrinkage-conventions": {"x": [-0.3, -0.1, 0, 0.2, 0.4]},
    "shrinkage-units": {"x": [-0.3, -0.1, 0, 0.2, 0.4]},
    "compartment-other-rates": {"x": 1},
    "compartment-modes-3": {"M": [[-0.7, 0.5, 0.1], [0.28125, -0.5, 0], [0.16875, 0, -0.1]]},
    "gauss-markov": {"L": [[0.5, 0.5, 0]]},
    "least-error": {"g": [0, 0]},
    "random-intercept": {"y": [0.2, 0.5, 0.8]},
    "information-form": {"Ω": [[1, 0.6], [0.6, 1]]},
}
_SYNONYMS = {"ω2": "ω²", "s2": "s²", "σ2": "σ²", "dose": "D", "volume": "V", "time": "t", "cl": "θ"}
_INTEGRALS = (sp.Integral, VectorIntegral)
_LARGEST = 400  # entries


def own_values(given: Mapping[str, object]) -> dict[str, Expression]:
    """By the symbols' names. A value is a number, a list, or either of them as text."""
    values = {}
    for name, value in given.items():
        try:
            array = np.array(_typed(value) if isinstance(value, str) else value, dtype=float)
        except ValueError, TypeError, RecursionError:
            array = np.array(np.nan)
        if not (np.abs(array) < 1e100).all() or array.ndim > 2 or not 0 < array.size <= _LARGEST:
            raise InputError(
                f"{name} must be a number, such as 0.09, or a list of up to {_LARGEST}, such as "
                "[1, 2] or [[1, 0], [0, 1]]"
            )
        key = normal_name(name.strip().replace("^2", "2").replace("²", "2"))
        values[_SYNONYMS.get(key, _SYNONYMS.get(key.lower(), key))] = _exact(array.tolist())
    return values


def _typed(text: str) -> object:
    """As JSON, or as etaproof prints a matrix: [1, 0; 0, 1], with or without the brackets."""
    if "[[" in text.replace(" ", ""):
        return json.loads(text)
    rows = [row.split(",") for row in text.strip(" []()").replace("−", "-").split(";")]
    return rows if len(rows) > 1 else rows[0] if "," in text or "[" in text else rows[0][0]


def _exact(value: Any) -> Expression:
    if not isinstance(value, list):
        return sp.Rational(repr(float(value)))
    return sp.ImmutableMatrix(
        [list(map(_exact, row)) if isinstance(row, list) else _exact(row) for row in value]
    )


def inputs_of(result: Result) -> list[Expression]:
    """What an example must give numbers to."""
    written = (e for chain in result.chains for e in chain.expressions)
    sides = [*written, *(side for equation in result.setting.given for side in equation)]
    unfolded = result.setting.unfolded(sp.Tuple(*sides))
    found = unfolded.atoms(sp.Symbol, sp.MatrixSymbol)
    if unfolded.has(Moment):
        found |= result.setting.unfolded(sp.Tuple(*result.setting.normal.values())).free_symbols
    ranging = {*result.setting.normal, *(own.variables[0] for own in unfolded.atoms(*_INTEGRALS))}
    if ranging:  # a variable that is averaged over needs no value
        working = Working(result.setting.claim(sp.S.Zero, "=", sp.S.Zero))
        found -= ranging - sp.Tuple(*map(working, unfolded)).free_symbols
    sizes = {size for s in found if s.is_Matrix for size in s.shape}
    return sorted(
        (s for s in found - sizes if not s.name.startswith(("η_", "+", "-"))),
        key=str,
    )


def own_for(symbol: Expression, own: Mapping[str, Expression]) -> Expression | None:
    """The user's value, if it is of the symbol's kind. For a matrix, omega means Ω."""
    plain = symbol.name.translate(str.maketrans("₀₁₂₃", "0123"))
    names = [symbol.name, plain, *["ω"] * (symbol.name == "Ω")]
    return next(
        (own[k] for k in names if k in own and bool(own[k].is_Matrix) == bool(symbol.is_Matrix)),
        None,
    )


def example_for(
    result: Result, own: Mapping[str, Expression], conditions: Iterable[Condition] = ()
) -> dict[Expression, Expression]:
    symbols, point = inputs_of(result), dict[Expression, Expression]()
    usual = _OWN.get(result.name, {}) | ({"y": [0.5, 1.5, 2]} if "Z" in map(str, symbols) else {})
    for symbol in symbols:
        default = usual.get(
            symbol.name, (_MATRICES if symbol.is_Matrix else _SCALARS).get(symbol.name)
        )
        if (value := own_for(symbol, own)) is not None or default is not None:
            point[symbol] = _exact(default) if value is None else value
    sizes = _sizes(result, point.items())
    named = {symbol.name: value for symbol, value in point.items()}
    for symbol in set(symbols) - point.keys():
        if symbol.name == "F" and named["Ω"].is_symmetric() and named["Ω"].is_positive_definite:
            point[symbol] = named["Ω"].cholesky()
        else:  # a reordering: the last comes first
            point[symbol] = sp.ImmutableMatrix(sp.eye(sizes[symbol.rows])[:, ::-1])
    if result.name == "foce-objective" and "η̂" not in own:  # the mode
        with suppress(NonInvertibleMatrixError):
            point[ebe] = named["Ω"] * named["G"].T * named["Σ"].inv() * named["r"]
    for name, value in named.items():  # the point that is left out is the last
        if name in ("x_k", "y_k") and name not in own:
            point[sp.Symbol(name, real=True)] = value if name[0] not in own else named[name[0]][-1]
    try:
        counterexample_at(
            result.setting.claim(sp.S.Zero, "=", sp.S.Zero), point | sizes, conditions
        )
    except Undefined as error:
        raise InputError(
            f"the numbers do not suit {result.name}: {error}. {result.setting.assumptions}"
        ) from None
    return point | sizes


def _sizes(
    result: Result, values: Iterable[tuple[Expression, Expression]]
) -> dict[Expression, Expression]:
    sizes: dict[Expression, Expression] = {sp.S.One: sp.S.One}
    for symbol, value in (pair for pair in values if pair[0].is_Matrix):
        for side, count in zip(symbol.shape, value.shape, strict=True):
            if sizes.setdefault(side, sp.Integer(count)) != count:
                names = ", ".join(s.name for s in inputs_of(result) if s.is_Matrix)
                raise InputError(
                    f"{symbol} is {value.rows}×{value.cols}, which does not fit the others of "
                    f"{result.name}; set each of {names}"
                )
    del sizes[sp.S.One]
    return sizes
