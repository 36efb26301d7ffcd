"""Arithmetic on what was typed, with shapes checked and matrix products left as they stand."""

import re
from collections.abc import Iterable
from itertools import islice

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.documents.notation import written

LARGEST_EXPONENT, MOST_DIGITS, MOST_PARTS = 20, 40, 3000
_FUNCTIONS = {"exp": sp.exp, "log": sp.log, "ln": sp.log, "sqrt": sp.sqrt, "√": sp.sqrt}
_FUNCTIONS |= {"abs": sp.Abs, "sin": sp.sin, "cos": sp.cos}
TRACES = ("tr", "Tr", "trace")
_OPEN = sp.Symbol("any size", positive=True, integer=True)
IDENTITY = sp.Identity(_OPEN)
"""An identity takes the size of whatever it meets."""


def _shape(value: Expression) -> str:
    return f"{value.rows}×{value.cols}" if value.is_Matrix else "a number"


def as_scalar(value: Expression, use: str) -> Expression:
    if value.is_Matrix and value.shape != (1, 1):
        raise InputError(f"one cannot {use} {written(value)}, which is {_shape(value)}")
    return sp.Trace(value) if value.is_Matrix else value


def with_size(value: Expression, size: Expression) -> Expression:
    return value.xreplace({_OPEN: size})


def alike(a: Expression, b: Expression) -> tuple[Expression, Expression]:
    """Two things that are added or compared, in one shape."""
    if a.is_Matrix and b.is_Matrix:
        a, b = with_size(a, b.rows), with_size(b, a.rows)
    elif a.is_Matrix or b.is_Matrix:
        rows, columns = (a if a.is_Matrix else b).shape
        a, b = (
            x
            if x.is_Matrix
            else sp.ZeroMatrix(rows, columns)
            if x == 0
            else sp.MatMul(x, sp.Identity(1))
            if rows == columns == 1
            else x
            for x in (a, b)
        )
    if _shape(a) != _shape(b):
        raise InputError(f"{written(a)} is {_shape(a)}, and {written(b)} is {_shape(b)}")
    return a, b


def times(a: Expression, b: Expression) -> Expression:
    if not (a.is_Matrix or b.is_Matrix):
        return a * b
    if a.is_Matrix and b.is_Matrix:
        a, b = with_size(a, b.rows), with_size(b, a.cols)
        if a.cols != b.rows and (1, 1) not in (a.shape, b.shape):
            raise InputError(
                f"{written(a)} is {_shape(a)}, so it cannot multiply {written(b)}, which is "
                f"{_shape(b)}"
            )
        a, b = (x if a.cols == b.rows or x.shape != (1, 1) else sp.Trace(x) for x in (a, b))
    # Unevaluated, so that A A⁻¹ still says that A must be invertible.
    factors = [part for x in (a, b) for part in (x.args if isinstance(x, sp.MatMul) else [x])]
    scalar = sp.Mul(*(f for f in factors if not f.is_Matrix))
    matrices = [f for f in factors if f.is_Matrix]
    if scalar == 1 and len(matrices) == 1:
        return matrices[0]
    return sp.MatMul(*[scalar] * (scalar != 1), *matrices)


def chained(factors: Iterable[Expression]) -> Expression:
    result = sp.S.One
    for factor in factors:
        result = times(result, factor)
    return result


def added(parts: Iterable[Expression]) -> Expression:
    total, *terms = parts
    for term in terms:
        total, term = alike(total, term)
        before = total.args if isinstance(total, sp.MatAdd) else [total]
        total = sp.MatAdd(*before, term) if total.is_Matrix else total + term
    return total


def raised(base: Expression, exponent: Expression) -> Expression:
    exponent = as_scalar(exponent, "raise to")
    if exponent.is_Rational and max(abs(exponent.p), exponent.q) > LARGEST_EXPONENT:
        raise InputError(f"an exponent may be {LARGEST_EXPONENT} at most")
    if not base.is_Matrix or base.shape == (1, 1):
        power = as_scalar(base, "") ** exponent
        if any(
            p.exp.is_Rational and abs(p.exp) > 2 * LARGEST_EXPONENT for p in power.atoms(sp.Pow)
        ):
            raise InputError(f"an exponent may be {LARGEST_EXPONENT} at most")
        return power
    if not (base.is_square and exponent.is_Integer):
        why = (
            "a matrix has only whole powers"
            if base.is_square
            else "only a square matrix has powers"
        )
        raise InputError(f"{written(base)} is {_shape(base)}; {why}")
    return sp.Inverse(base) if exponent == -1 else sp.MatPow(base, exponent)


def reciprocal(value: Expression) -> Expression:
    return raised(as_scalar(value, "divide by"), sp.S.NegativeOne)


def transposed(value: Expression, mark: str) -> Expression:
    if not value.has(sp.MatrixExpr):  # it would be a derivative, or a second name
        raise InputError(f"{mark} transposes, and {written(value)} is no matrix")
    return sp.Transpose(value) if value.is_Matrix else value


def number(text: str) -> Expression:
    if re.search("[eE][-+]?[0-9]{3}", text):
        raise InputError(f"{text[:20]} has over {MOST_DIGITS} digits")
    return sp.Rational(text)


def applied(name: str, value: Expression) -> Expression:
    if name == "inv":
        return raised(value, sp.S.NegativeOne)
    if name in ("log", "ln") and isinstance(value, sp.exp):
        return value.exp  # SymPy does not know that a quadratic form is real
    is_square = value.is_Matrix and value.is_square and value.rows != 1
    if name in (*TRACES, "det", "abs") and is_square:
        return sp.Trace(value) if name in TRACES else sp.Determinant(value)
    return _FUNCTIONS.get(name, lambda x: x)(as_scalar(value, f"take {name} of"))


def modest(value: Expression) -> Expression:
    if next(islice(sp.preorder_traversal(value), MOST_PARTS, None), None) is not None:
        raise InputError(
            f"with its definitions written out, a formula may have {MOST_PARTS:,} parts"
        )
    is_long = any(max(abs(n.p), n.q) > 10**MOST_DIGITS for n in value.atoms(sp.Rational))
    if is_long or value.has(sp.zoo, sp.nan):
        raise InputError(
            f"the formula divides by zero, or has a number of over {MOST_DIGITS} digits"
        )
    return value
