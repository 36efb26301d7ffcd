"""What one step claims, where constants may have been dropped."""

from dataclasses import dataclass, replace
from typing import Literal

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import Moment
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.verdicts import Proof
from etaproof.teaching.notation.lines import Typed
from etaproof.teaching.notation.names import Names
from etaproof.teaching.notation.operations import added, chained
from etaproof.teaching.notation.readings import Doubt
from etaproof.teaching.notation.sides import Side

type Constant = Literal["term", "factor", "term and factor", "direction"]
"""What may differ between two sides. With "direction" they only rise and fall together."""
type Scale = Literal["density", "log", ""]


@dataclass(frozen=True)
class Assertion:
    line: int
    text: str
    left: Side
    relation: str
    right: Side
    typed: Claim
    variable: Expression | None = None
    """If there is one, only the dependence on it is claimed."""
    constant: Constant = "term"
    role: Literal["step", "start", "answer", "guess"] = "step"
    """A start is announced as an equation to solve. An answer is a definition such as that of η̂,
    which claims something only while an equation is being solved for η. A guess may be one."""
    derivative: Side | None = None
    """The one that its chain works out."""
    objectives: tuple[Expression, ...] = ()
    """It is said to set the derivative of one of them to zero."""
    has_own_left: bool = False
    is_after_gap: bool = False
    is_equivalent: bool = False

    @property
    def claim(self) -> Claim:
        return self.meaning(self.typed)

    @property
    def is_equation(self) -> bool:
        return self.typed.relation == "=" and self.variable is None

    def meaning(self, claim: Claim) -> Claim:
        """Two sides differ by a constant if they change alike between any two values."""
        if self.variable is None:
            return claim
        places = [
            self._at(claim, self.variable, mark) for mark in "₂₃"[: 1 + ("and" in self.constant)]
        ]
        every, second, third = [claim, *places], places[0], places[-1]
        whole = replace(  # what is given holds of each value
            claim,
            given=tuple(dict.fromkeys(own for place in every for own in place.given)),
            ordered=tuple(dict.fromkeys(own for place in every for own in place.ordered)),
        )
        if self.constant == "factor":
            return whole.about(claim.lhs * second.rhs, claim.rhs * second.lhs)
        left, right = claim.lhs - second.lhs, claim.rhs - second.rhs
        if self.constant == "term":
            return whole.about(left, right)
        if self.constant == "direction":
            return whole.about(left * right, sp.S.Zero, ">=")
        return whole.about(left * (claim.rhs - third.rhs), right * (claim.lhs - third.lhs))

    @staticmethod
    def _at(claim: Claim, variable: Expression, mark: str) -> Claim:
        other = (
            sp.MatrixSymbol(variable.name + mark, *variable.shape)
            if variable.is_Matrix
            else sp.Symbol(variable.name + mark, **variable.assumptions0)
        )
        return claim.changed(lambda own: own.xreplace({variable: other}))


@dataclass(frozen=True)
class Slip:
    name: str
    """As in the fault catalogue, where it has an entry."""
    explanation: str


@dataclass(frozen=True)
class Checked:
    assertion: Assertion
    proof: Proof
    slip: Slip | None = None
    start: Assertion | None = None
    """The equation that it was judged under."""
    taken_as: Literal["", "the start", "given", "rounded"] = ""

    @property
    def line(self) -> int:
        return self.assertion.line


def step_of(line: Typed, left: Side, relation: str, right: Side, names: Names) -> Assertion:
    is_bare = left.value.is_Atom and right.value.is_Atom and relation not in "=∝≈"
    if is_bare and (left.names | right.names) & names.guessed:
        raise InputError(
            "of a number, only its sign can be declared, as in 'x, y > 0', before it is used; to "
            "assume more, begin the line with 'given'"
        )
    claim = names.claim(left.value, "=" if relation in "∝≈" else relation, right.value)
    step = Assertion(line.number, line.text, left, relation, right, claim)
    return replace(step, is_after_gap=line.is_after_gap, is_equivalent=line.is_equivalent)


def up_to_a_constant(
    step: Assertion, variable: Expression, scale: Scale, names: Names
) -> list[Assertion]:
    """On the log `scale`, ∝ drops a term; between densities it drops a positive factor."""
    if sp.Tuple(*step.typed.expressions).has(Moment):
        raise InputError("a step with E, Var or Cov must hold exactly, not up to a constant")
    step, sides = replace(step, variable=variable), (step.left.value, step.right.value)
    if step.relation != "∝":
        return [_by_terms(step, sides, names)]
    if any(side == 0 or (side.is_Matrix and side.shape != (1, 1)) for side in sides):
        raise InputError("∝ stands between two numbers that are not zero")
    lhs, rhs = sides = tuple(sp.Trace(own) if own.is_Matrix else own for own in sides)
    moving = [[own for own in sp.Mul.make_args(side) if own.has(variable)] for side in sides]
    has_exp = any(isinstance(own, sp.exp) for factors in moving for own in factors)
    if not has_exp and scale != "density" and _is_on_log_scale(step, scale, names):
        doubt = Doubt("∝", "up to a term", "up to a term and a factor", _ADVICE, is_even=False)
        if not names.reading.takes_other(doubt):
            return [_by_terms(step, sides, names)]
        step = replace(step, typed=names.claim(lhs, "=", rhs))
        return [replace(step, constant=own) for own in ("direction", "term and factor")]
    signs = [side.as_independent(variable, as_Add=False)[0] for side in sides]
    if (has_exp or scale == "density") and (signs[0] * signs[1]).is_negative:
        return [replace(step, variable=None, typed=names.claim(lhs * rhs, ">=", sp.S.Zero))]
    if all(isinstance(own, sp.exp) for factors in moving for own in factors):
        return [_by_terms(step, tuple(sp.Add(*(f.exp for f in own)) for own in moving), names)]
    return [replace(step, typed=names.claim(lhs, "=", rhs), constant="factor")]


_ADVICE = "between logarithms write = … + const, and keep every factor"


def _is_on_log_scale(step: Assertion, scale: Scale, names: Names) -> bool:
    sides = sp.Tuple(step.left.value, step.right.value)
    if scale or sides.has(sp.Derivative) or not sides.has(sp.Add, sp.log):
        return scale == "log" and not sides.has(sp.Derivative)
    advice = "name the left side, as in 'log p ∝ …', or write = … + const"
    return names.reading.takes_other(Doubt("∝", "up to a factor", "up to a term", advice))


def _by_terms(step: Assertion, sides: tuple[Expression, ...], names: Names) -> Assertion:
    lhs, rhs = (_varying(side, step.variable) for side in sides)
    return replace(step, typed=names.claim(lhs, "=", rhs))


def alters_a_constant(step: Assertion, variable: Expression) -> bool:
    """Whether both sides keep a term that is free of the variable, with different factors."""
    left, right = (_constants(side.value, variable) for side in (step.left, step.right))
    return any(left[own] != right[own] for own in left.keys() & right.keys() if own.free_symbols)


def _constants(side: Expression, variable: Expression) -> dict[Expression, Expression]:
    terms = (own for own in sp.Add.make_args(side) if not own.has(variable))
    scalars = (sp.Mul(*(k for k in sp.Mul.make_args(own) if not k.is_Matrix)) for own in terms)
    return dict(sp.expand_mul(sp.expand_log(sp.Add(*scalars))).as_coefficients_dict())


def _varying(side: Expression, variable: Expression) -> Expression:
    """Without its constant terms, for which the prover may have no rule, as for log|Ω|."""
    if isinstance(side, sp.Trace) and side.arg.shape == (1, 1):
        return _varying(side.arg, variable)
    if not side.has(variable):
        return sp.ZeroMatrix(*side.shape) if side.is_Matrix else sp.S.Zero
    if isinstance(side, sp.Add):
        return added(_varying(term, variable) for term in side.args)
    moving = [factor for factor in side.args if factor.has(variable)]
    if isinstance(side, sp.Mul) and len(moving) == 1 and isinstance(moving[0], (sp.Add, sp.Trace)):
        return chained(_varying(f, variable) if f is moving[0] else f for f in side.args)
    return side
