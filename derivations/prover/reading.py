"""Checking what a caller passes to `prove`, and making a Claim of it."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from numbers import Integral
from typing import Any, cast, get_args

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanAtom

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import OPERATORS, MatrixDerivative, Moment, bound_by, with_parts
from etaproof.derivations.prover.claim import Claim, Declaration, Relation
from etaproof.derivations.prover.kernel.building import shape_of, sizes_in
from etaproof.derivations.prover.random_symbols import RandomSymbols

LARGEST_EXPONENT = 1000
DEEPEST_NESTING = 100
MOST_NODES = 100_000
_TYPED_DIGITS = 12  # a longer decimal is more likely 1/3 rounded than something typed


def read_claim(
    lhs: Any,
    rhs: Any,
    relation: Relation,
    spd: Iterable[Any],
    symmetric: Iterable[Any],
    invertible: Iterable[Any],
    given: Iterable[Any],
    normal: Any = None,
) -> Claim:
    if relation not in (known := get_args(Relation.__value__)):
        raise InputError(f"relation is {relation!r}; it must be one of {known}")
    listed = given.args if isinstance(given, sp.And) else _listed(given)
    stats = RandomSymbols()
    hypotheses = [_hypothesis(f"given[{k}]", own, stats) for k, own in enumerate(listed)]
    sides = _matched(_side("lhs", lhs, stats), _side("rhs", rhs, stats))
    declarations = _declarations({} if normal is None else normal, stats)
    claim = Claim(
        *sides,
        relation,
        _square_symbols("spd", spd),
        _square_symbols("symmetric", symmetric),
        _square_symbols("invertible", invertible),
        tuple((own.lhs, own.rhs) for own in hypotheses if own.relation == "="),
        tuple(own.as_inequality for own in hypotheses if own.relation != "="),
        declarations,
    )
    named = sp.Tuple(*claim.expressions, *claim.spd, *claim.symmetric, *claim.invertible)
    shapes: dict[str, Any] = {}
    for matrix in named.atoms(sp.MatrixSymbol):
        if shapes.setdefault(matrix.name, matrix.shape) != matrix.shape:
            raise InputError(f"there are two matrices named {matrix.name}, of different shapes")
    require_consistent(claim)
    real = {own: sp.Symbol(own.name, real=True) for own in claim.random if _is_unassuming(own)}
    return with_sizes_as_numbers(claim.changed(lambda side: side.xreplace(real)))


def _is_unassuming(symbol: Expression) -> bool:
    return isinstance(symbol, sp.Symbol) and symbol == sp.Symbol(symbol.name)


def _declarations(normal: Any, stats: RandomSymbols) -> tuple[Declaration, ...]:
    if not isinstance(normal, Mapping):
        raise InputError("normal must be a dict, such as {x: (mean, covariance)}")
    found = []
    for variable, pair in normal.items():
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise InputError(f"normal[{variable}] must be a pair of a mean and a covariance")
        parts = (_side(f"normal[{variable}]", part, stats) for part in pair)
        found.append(declaration(variable, *parts))
    theirs = [
        declaration(variable, *(_side(str(variable), part, stats) for part in parts))
        for variable, *parts in stats.declarations
    ]
    return (*theirs, *found)


def declaration(variable: Any, mean: Expression, covariance: Expression) -> Declaration:
    """With its shapes checked. 0 stands for a zero matrix, and a 1×1 matrix for its entry."""
    if isinstance(variable, sp.MatrixSymbol) and variable.cols == 1:
        size = variable.rows
        mean, covariance = _fitted(mean, variable), _fitted(covariance, sp.Identity(size))
        shapes: list[Any] = [(size, 1), (size, size)]
    elif isinstance(variable, sp.Symbol):
        if variable.assumptions0 not in (sp.Dummy().assumptions0, sp.Dummy(real=True).assumptions0):
            raise InputError(f"{variable} is normal, so it can be assumed real and nothing more")
        mean, covariance = (
            sp.Trace(own) if own.is_Matrix and own.shape == (1, 1) else own
            for own in (mean, covariance)
        )
        shapes = ["a scalar"] * 2
    else:
        raise InputError(f"{variable!r} cannot be normal; only a symbol or a column symbol can")
    for name, part, shape in zip(("mean", "covariance"), (mean, covariance), shapes, strict=True):
        if (own := shape_of(part) or "a scalar") != shape:
            raise InputError(f"the {name} of {variable} must be {shape}, and is {own}")
    return Declaration(variable, mean, covariance)


def require_consistent(claim: Claim) -> None:
    """Whatever is not declared is a constant, so a slip here would change what is claimed."""
    everything = sp.Tuple(*claim.expressions)
    symbols = everything.atoms(sp.Symbol, sp.MatrixSymbol)
    for k, (variable, mean, covariance) in enumerate(claim.normal):
        if sum(own.name == variable.name for own in symbols) > 1 or variable in claim.random[:k]:
            raise InputError(f"the random variable {variable} shares its name with another symbol")
        if later := [own for own in claim.random[k:] if mean.has(own)]:
            raise InputError(f"the mean of {variable} has {later[0]}, which must be declared first")
        if covariance.has(*claim.random):
            raise InputError(f"the covariance of {variable} must not be random")
    for node in sorted(everything.atoms(Moment), key=str):
        if not sp.Tuple(*node.operands).has(*claim.random):
            raise OutOfScope(f"nothing in {node} is declared to be random")


def with_sizes_as_numbers(claim: Claim) -> Claim:
    """A scalar that has the name of a matrix's size is that size."""
    named = sp.Tuple(*claim.expressions)
    sides = sizes_in(named).free_symbols
    sizes = {own.name: own for own in sorted(sides, key=sp.srepr)}
    twins = {own: sizes[own.name] for own in named.atoms(sp.Symbol) - sides if own.name in sizes}
    for node in named.atoms(*OPERATORS):
        for variable in bound_by(node) & twins.keys():
            raise OutOfScope(f"{variable} varies in {node}, but is the name of a matrix's size")
    return claim.changed(lambda side: side.xreplace(twins)) if twins else claim


def _hypothesis(name: str, given: Any, stats: RandomSymbols) -> Claim:
    if isinstance(given, Relational):
        given = given.lhs, given.rel_op.replace("==", "="), given.rhs
    elif isinstance(given, (BooleanAtom, bool)):  # SymPy has settled it from the symbols' own signs
        if not given:
            raise InputError(f"{name} is false whatever the values")
        given = 0, 0
    parts = list(given) if isinstance(given, (tuple, list)) else []
    relation = parts.pop(1) if len(parts) == 3 else "="
    if (
        len(parts) != 2
        or not isinstance(relation, str)
        or relation not in get_args(Relation.__value__)
    ):
        raise InputError(
            f"{name} must be an equation, an inequality, a pair of equal sides, or a triple "
            'such as (A, ">=", B)'
        )
    return Claim(*_matched(*(_side(name, side, stats) for side in parts)), cast(Relation, relation))


def _side(name: str, side: Any, stats: RandomSymbols) -> Expression:
    if isinstance(side, sp.MatrixBase):
        side = side.as_immutable()
    elif isinstance(side, float):
        side = sp.Float(side)
    elif isinstance(side, (Integral, Fraction)) and not isinstance(side, bool):
        side = sp.Rational(int(side.numerator), int(side.denominator))
    if not isinstance(side, sp.Expr):
        raise InputError(
            f"{name} must be a SymPy expression or a number, not {type(side).__name__}"
        )
    _require_modest(name, side)
    side = stats.read(side)
    for node in side.atoms(sp.Sum, sp.Product, sp.Integral, sp.Limit, sp.Subs):
        if node.args[0].is_Matrix:
            raise OutOfScope(f"the prover has no rule for a {type(node).__name__} of matrices")
    for symbol in side.atoms(sp.Symbol):
        if not symbol.is_commutative:
            raise InputError(f"{name} has the noncommutative symbol {symbol}; use a MatrixSymbol")
    return _shaped(side.xreplace({number: _as_typed(number) for number in side.atoms(sp.Float)}))


def _shaped(node: Expression) -> Expression:
    """SymPy takes every derivative for a scalar. Here one that is a matrix becomes one."""
    if not (node.has(sp.Derivative) and node.has(sp.MatrixExpr)):
        return node
    if isinstance(node, sp.Derivative):
        value = _shaped(node.expr)
        for variable, count in node.variable_count:
            if not count.is_Integer or count > DEEPEST_NESTING:
                raise OutOfScope(f"the prover has no rule for {node}")
            for _ in range(count):
                is_matrix = value.is_Matrix or variable.is_Matrix
                value = (MatrixDerivative if is_matrix else sp.Derivative)(value, variable)
        return value
    parts = list(map(_shaped, node.args))
    if all(new.is_Matrix == old.is_Matrix for new, old in zip(parts, node.args, strict=True)):
        return with_parts(node, _shaped)
    matrices = [part for part in parts if part.is_Matrix]
    if isinstance(node, sp.Add) and len(matrices) == len(parts):
        if len({part.shape for part in parts}) == 1:
            return sp.MatAdd(*parts)
    elif isinstance(node, sp.Mul) and len(matrices) == 1:
        return sp.MatMul(*parts)
    raise OutOfScope(
        f"SymPy takes the derivative in {node} for a scalar; put it on a side by itself"
    )


def _require_modest(name: str, side: Expression) -> None:
    waiting, seen = [(side, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        seen += 1
        if depth > DEEPEST_NESTING or seen > MOST_NODES:
            limits = f"{DEEPEST_NESTING} levels of nesting and {MOST_NODES:,} parts"
            raise InputError(f"{name} is larger than the limits of {limits}")
        is_power = isinstance(node, (sp.Pow, sp.MatPow))
        if is_power and node.exp.is_Number and abs(node.exp) > LARGEST_EXPONENT:
            raise InputError(f"{name} has the exponent {node.exp}; the limit is {LARGEST_EXPONENT}")
        waiting += [(argument, depth + 1) for argument in node.args]


def _as_typed(number: Expression) -> Expression:
    """0.1 means 1/10."""
    text = f"{float(number):.{_TYPED_DIGITS}g}"
    if sp.Float(text, precision=number._prec) != number:
        raise OutOfScope(f"{number} looks rounded; write it exactly, with sympy.Rational")
    return sp.Rational(text)


def _matched(lhs: Expression, rhs: Expression) -> tuple[Expression, Expression]:
    """Sides of one shape. 0 stands for a zero matrix, and a 1×1 matrix for its entry."""
    lhs, rhs = _fitted(lhs, rhs), _fitted(rhs, lhs)
    shapes = [shape_of(side) or "a scalar" for side in (lhs, rhs)]
    if shapes[0] != shapes[1]:
        raise InputError(f"the sides differ in shape: {shapes[0]} and {shapes[1]}")
    return lhs, rhs


def _fitted(side: Expression, other: Expression) -> Expression:
    if isinstance(other, sp.MatrixExpr) and not isinstance(side, sp.MatrixExpr):
        if isinstance(other, sp.MatrixBase) and (side == 0 or other.shape == (1, 1)):
            return sp.ImmutableMatrix.ones(*other.shape) * side
        if side == 0:
            return sp.ZeroMatrix(*other.shape)
        if other.shape == (1, 1):
            return sp.MatMul(side, sp.Identity(1))
    return side


def _listed(values: Any) -> tuple[Any, ...]:
    """One thing may stand for a list of it."""
    is_one = isinstance(values, (sp.Basic, str)) or not isinstance(values, Iterable)
    return () if values is None else (values,) if is_one else tuple(values)


def _square_symbols(name: str, symbols: Iterable[Any]) -> tuple[Expression, ...]:
    listed = _listed(symbols)
    for symbol in listed:
        if not isinstance(symbol, sp.MatrixSymbol) or symbol.rows != symbol.cols:
            raise InputError(f"{name} lists {symbol!r}, which is not a square MatrixSymbol")
    return listed
