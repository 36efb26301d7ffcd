"""A decimal is right if it is right to the digits typed.

Nothing here gives a verdict. It proposes the exact claim that a step is a rounding of.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import islice, product

import sympy as sp
from sympy.solvers.solveset import NonlinearError

from etaproof.derivations.expressions import Expression
from etaproof.derivations.intervals import sign_of
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.teaching.notation.formulas import DECIMAL
from etaproof.teaching.notation.operations import alike
from etaproof.teaching.notation.sides import Side
from etaproof.teaching.steps.assertions import Assertion

type Values = Mapping[Expression, Expression]
_MOST_TRIES, _MOST_COEFFICIENTS = 16, 8


class Rounding:
    def __init__(self) -> None:
        self._met: list[Expression] = []
        """The parts of all formulas so far, of which a later decimal may be the rounded value."""
        self._rounded: dict[str, Expression] = {}

    def note(self, parts: Iterable[Expression]) -> None:
        self._met += (own for own in parts if not own.is_Matrix)

    def exact_claims(self, step: Assertion, values: Values) -> Iterator[Claim]:
        """The step with exact numbers for some of its decimals. Each rounds to its decimal."""
        lhs, rhs = alike(*_sides(step))
        decimals = _decimals(sp.Tuple(lhs, rhs))
        is_exact = step.variable is None
        if not decimals or step.typed.relation != "=" or not (is_exact or step.relation == "="):
            return
        numbers = {value for own in set(self._met) if (value := at(own, values)).is_number}
        options = [[*self._meant_by(own, numbers), _typed(own)] for own in decimals]
        if _is_lone(lhs) and (carried := _decimals(lhs)[0]).name in self._rounded:
            options[decimals.index(carried)] = [self._rounded[carried.name]]  # not rounded twice
        free = _standing_alone(step, lhs, rhs)
        for choice in islice(product(*options), _MOST_TRIES):
            exact = dict(zip(decimals, choice, strict=True))
            if free:
                others = {own: value for own, value in exact.items() if own not in free}
                gap = at(Working(step.typed)((lhs - rhs).xreplace(others)), values)
                found = _solved(gap if is_exact else gap.diff(step.variable), free)
                if all(rounds_to(value, own) for own, value in found.items()):
                    exact |= found
                    self._rounded |= {own.name: value for own, value in found.items()}
            if any(value != _typed(own) for own, value in exact.items()):
                yield step.meaning(step.typed.about(lhs.xreplace(exact), rhs.xreplace(exact)))

    def _meant_by(self, decimal: Expression, numbers: set[Expression]) -> list[Expression]:
        """One digit is too few to tell what was rounded, unless a step has said so."""
        found = [self._rounded[decimal.name]] if decimal.name in self._rounded else []
        if _digits(decimal) > 1:
            found += sorted((own for own in numbers if rounds_to(abs(own), decimal)), key=str)
        return [own for own in dict.fromkeys(map(abs, found)) if own != _typed(decimal)]


def at(expression: Expression, values: Values) -> Expression:
    for _ in values:  # one value may be a formula of others
        expression = expression.xreplace(values)
    return expression


def rounds_to(value: Expression, decimal: Expression) -> bool:
    """A tie may go either way."""
    gaps = (_unit(decimal) / 2 + sign * (value - _typed(decimal)) for sign in (1, -1))
    return bool(value.is_real) and all(gap == 0 or (sign_of(gap) or 0) > 0 for gap in gaps)


def is_within_rounding(step: Assertion, values: Values) -> bool:
    """Whether errors in the last of three or more digits could explain why two numbers differ."""
    lhs, rhs = _sides(step)
    if lhs.is_Matrix or rhs.is_Matrix or _is_lone(rhs):
        return False
    gap = at(Working(step.typed)(lhs - rhs), values)
    typed = {own: _typed(own) for own in _decimals(gap)}
    if not (middle := gap.xreplace(typed)).is_number:
        return False
    moved = (typed | {k: v + _unit(k) / 2} for k, v in typed.items() if _digits(k) > 2)
    return bool(abs(middle.n()) <= sum(abs((gap.xreplace(own) - middle).n()) for own in moved))


def _sides(step: Assertion) -> tuple[Expression, Expression]:
    """One decimal may be exact on the left, and rounded on the right."""
    rhs = _blurred(step.right)
    others = {own: sp.Symbol(own.name, nonnegative=True) for own in _decimals(rhs)}
    return _blurred(step.left), rhs.xreplace(others)


def _blurred(side: Side) -> Expression:
    return side.value if side.with_decimals is None else side.with_decimals


def _decimals(expression: Expression) -> list[Expression]:
    return sorted(
        (own for own in expression.atoms(sp.Symbol) if own.name[0] == DECIMAL), key=sp.srepr
    )


def _typed(decimal: Expression) -> Expression:
    return sp.Rational(decimal.name[1:])


def _digits(decimal: Expression) -> int:
    return len(Decimal(decimal.name[1:]).as_tuple().digits)


def _unit(decimal: Expression) -> Expression:
    """Of its last digit. The zeros that end a whole number need not count."""
    number = Decimal(decimal.name[1:])
    return sp.Integer(10) ** (number if "." in decimal.name else number.normalize()).as_tuple()[2]


def _is_lone(side: Expression) -> bool:
    """A decimal, with at most a sign and a power of ten."""
    scale, rest = side.as_coeff_Mul()
    return _decimals(side) == [rest] and str(abs(scale.p) * scale.q).rstrip("0") == "1"


def _standing_alone(step: Assertion, lhs: Expression, rhs: Expression) -> list[Expression]:
    """The decimals that are results, as in `= 0.692` and `= 25.4 η^2 − 28.6 η`."""
    is_scalar = not (lhs.is_Matrix or (step.variable is not None and step.variable.is_Matrix))
    for side in [rhs, *[lhs] * step.has_own_left] if is_scalar else ():
        own = _decimals(side)
        if _is_lone(side) or 0 < len(own) < min(len(side.free_symbols), _MOST_COEFFICIENTS):
            return own
    return []


def _solved(gap: Expression, decimals: list[Expression]) -> dict[Expression, Expression]:
    """The values that make it zero whatever its variables are, if only one set of them does."""
    numerator, equations = sp.expand(sp.numer(sp.together(gap))), defaultdict(list)
    for term in sp.Add.make_args(numerator):
        fixed, varying = term.as_independent(*gap.free_symbols - {*decimals}, as_Add=False)
        equations[varying].append(fixed)
    with suppress(NonlinearError):
        for found in sp.linsolve([sp.Add(*own) for own in equations.values()], decimals):
            pairs = [pair for pair in zip(decimals, found, strict=True) if pair[0] != pair[1]]
            return dict(pairs) if all(value.is_number for _, value in pairs) else {}
    return {}
