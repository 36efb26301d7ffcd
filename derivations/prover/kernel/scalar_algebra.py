"""Trusted: deciding that a scalar expression is zero, or has a sign.

Only rewrites that keep the value wherever it is defined are used: SymPy's automatic evaluation,
`together`, `expand`, `cancel` and `factor`. `simplify`, `limit`, `ask` and `refine` are
not. False always means "not shown".
"""

from collections import defaultdict
from functools import lru_cache

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from etaproof.derivations.expressions import Expression
from etaproof.derivations.intervals import sign_of
from etaproof.derivations.prover.kernel.probe import is_plainly_nonzero
from etaproof.derivations.prover.kernel.ranges import Index, outermost

_WAVES = (TrigonometricFunction, HyperbolicFunction)
ELEMENTARY = (sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log, *_WAVES)


def vanishes(expression: Expression) -> bool:
    """Whether the expression is zero wherever it is defined."""
    if expression.is_Rational:
        return bool(expression == 0)
    if not expression.is_commutative or is_plainly_nonzero(expression):
        return False
    numerator = _canonical(_with_exponentials_joined(expression), {})
    for _ in range(2):  # squaring a root can bring out a new denominator
        numerator = sp.expand(sp.together(numerator).as_numer_denom()[0])
        if numerator == 0:
            return True
    by_exponent = defaultdict(list)
    for term in sp.Add.make_args(numerator):
        powers, others = sp.sift(sp.Mul.make_args(term), _is_exponential, binary=True)
        exponent = sp.cancel(sp.Add(*(sp.expand_log(_exponent(p)) for p in powers)))
        by_exponent[exponent].append(sp.Mul(*others))
    return all(sp.Add(*terms) == 0 for terms in by_exponent.values())


def is_positive(expression: Expression, *, strictly: bool = True) -> bool:
    """Whether the expression is above zero (or not below it) wherever it is defined."""
    if not expression.is_commutative:
        return False
    sign = "is_positive" if strictly else "is_nonnegative"
    return bool(getattr(_signed(expression), sign) or getattr(_factored(expression), sign))


def is_nonzero(expression: Expression) -> bool:
    """Whether the expression is other than zero wherever it is defined."""
    return _signed(expression).is_zero is False or _factored(expression).is_zero is False


@lru_cache(maxsize=512)
def _factored(expression: Expression) -> Expression:
    return _signed(sp.factor(_canonical(expression, {})))


def is_real(expression: Expression) -> bool:
    return bool(_signed(expression).is_real)


def _signed(node: Expression) -> Expression:
    """With each irrational number replaced by a symbol that has its sign, as intervals show it."""
    if node.is_Atom or isinstance(node, sp.MatrixExpr) or not isinstance(node, sp.Expr):
        return node
    if isinstance(node, AppliedUndef):
        return node
    if isinstance(node, sp.Sum):
        return _symbol_for_sum(node)
    if node.is_number:
        return sp.Dummy(
            **{1: {"positive": True}, -1: {"negative": True}}.get(sign_of(node) or 0, {})
        )
    if node.is_Add and (like := _with_sign_of_decay(node)) is not None:
        return sp.Dummy(positive=True) * like
    if node.is_Add or node.is_Mul:
        numbers, others = sp.sift(node.args, lambda part: bool(part.is_number), binary=True)
        return node.func(_signed(node.func(*numbers)), *map(_signed, others))
    return (
        node.func(*map(_signed, node.args))
        if isinstance(node, (*ELEMENTARY, sp.Abs))
        else sp.Dummy()
    )


def _with_sign_of_decay(node: Expression) -> Expression | None:
    """exp x − 1 has the sign of a real x."""
    constant, rest = node.as_coeff_Add()
    power = -rest / constant if constant else rest
    if constant and isinstance(power, sp.exp) and (exponent := _signed(power.exp)).is_real:
        return -constant * exponent
    return None


def _symbol_for_sum(node: Expression) -> Expression:
    """A finite sum has its terms' sign, unless its range may be empty or reversed."""
    term, _, low, high = outermost(node)
    # A symbol that stands for a trace may owe its sign to what the index is declared to be.
    is_masked = node.function.has(sp.Dummy) and not isinstance(node.variables[-1], Index)
    if is_masked or not (low.is_integer and high.is_integer and is_real(term)):
        return sp.Dummy()
    count = high - low + 1
    if is_positive(count) and is_positive(term):
        return sp.Dummy(positive=True)
    if is_positive(count, strictly=False) and is_positive(term, strictly=False):
        return sp.Dummy(nonnegative=True)
    return sp.Dummy(real=True)


def _with_exponentials_joined(expression: Expression) -> Expression:
    """One in each term. Equal exponents then cancel before they are multiplied out."""
    terms = []
    for term in sp.Add.make_args(expression):
        powers, others = sp.sift(sp.Mul.make_args(term), _is_exponential, binary=True)
        terms.append(sp.Mul(sp.exp(sp.Add(*map(_exponent, powers))), *others) if powers else term)
    return sp.Add(*terms) if expression.has(sp.exp) else expression


def _is_exponential(factor: Expression) -> bool:
    return factor is sp.E or isinstance(factor, sp.exp)


def _exponent(power: Expression) -> Expression:
    return sp.S.One if power is sp.E else power.exp


def _canonical(node: Expression, unknowns: dict[Expression, Expression]) -> Expression:
    """Give equal arguments one spelling, and hide whatever is not elementary behind a symbol."""
    if node.is_Atom:
        return node
    if isinstance(node, sp.Sum):
        return unknowns.get(node) or unknowns.setdefault(node, _symbol_for_sum(node))
    if not isinstance(node, (*ELEMENTARY, sp.Abs, sp.erf, AppliedUndef)):
        return unknowns.setdefault(node, sp.Dummy())
    arguments = [_canonical(argument, unknowns) for argument in node.args]
    if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
        return node.func(*arguments)
    if isinstance(node, _WAVES):
        return node.func(sp.expand(*arguments)).rewrite(_WAVES, sp.exp)
    if isinstance(node, sp.exp):
        return sp.exp(sp.cancel(*arguments))
    return sp.expand_log(sp.expand_power_base(node.func(*map(sp.factor, arguments))), factor=True)
