"""A chain of equations, each of which follows from the one before."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import OPERATORS
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.verdicts import Proof
from etaproof.teaching.notation.names import undecorated
from etaproof.teaching.steps.assertions import Assertion

type Decide = Callable[[Claim], Proof]


@dataclass
class Solving:
    start: Assertion
    unknown: Expression | None
    latest: Claim
    is_done: bool = False

    def renamed(self, claim: Claim) -> Claim:
        """People go over from η to η̂ on the way."""
        own = {str(symbol): symbol for symbol in variables(self.start.typed)}
        twins = {
            symbol: own[plain]
            for symbol in variables(claim) - {*own.values()}
            if (plain := undecorated(symbol.name)) in own
        }
        return claim.about(claim.lhs.xreplace(twins), claim.rhs.xreplace(twins), claim.relation)

    def is_about(self, step: Assertion) -> bool:
        return self.unknown in variables(self.renamed(step.typed))

    def follows(self, claim: Claim, decide: Decide) -> Proof:
        proof = implied(self.latest, claim, self.unknown, decide)
        if not proof and self.latest != self.start.typed:  # it may go back to an earlier one
            return implied(self.start.typed, claim, self.unknown, decide)
        return proof

    def advance(self, claim: Claim, step: Assertion) -> None:
        if step.has_own_left and step.is_equation:
            self.latest = claim
            found = isolated(claim)
            self.is_done |= bool(found) if self.unknown is None else self.unknown in found

    def solution(self, known: Callable[[Expression], Expression]) -> dict[Expression, Expression]:
        """A guess at the unknown's value, to tell what a decimal is the rounding of."""
        if self.unknown is None or self.latest.lhs.is_Matrix or self.unknown.is_Matrix:
            return {}
        with suppress(OutOfScope, NotImplementedError):
            gap = known(Working(self.latest)(self.latest.lhs - self.latest.rhs))
            if (
                gap.free_symbols == {self.unknown}
                and len(found := sp.solve(gap, self.unknown)) == 1
            ):
                return {self.unknown: found[0]}
        return {}


def implied(known: Claim, claim: Claim, unknown: Expression | None, decide: Decide) -> Proof:
    """One may divide by what is free of the unknown. That it is not 0 is then a condition."""
    claim = replace(claim, given=(*claim.given, (known.lhs, known.rhs)))
    proof = decide(claim)
    if proof or claim.relation != "=" or claim.lhs.is_Matrix or known.lhs.is_Matrix:
        return proof
    with suppress(OutOfScope):
        gaps = [sp.factor(Working(claim)(own.lhs - own.rhs)) for own in (claim, known)]
        divisor = sp.denom(sp.factor(gaps[0] / gaps[1])) if gaps[1] != 0 else sp.S.One
        needed = Definiteness(claim).needed_to_invert(divisor)
        is_allowed = needed and unknown is not None and not divisor.has(unknown)
        if is_allowed and (found := decide(claim.about(divisor * claim.lhs, divisor * claim.rhs))):
            return replace(found, conditions=tuple(dict.fromkeys((*found.conditions, *needed))))
    return proof


def variables(claim: Claim) -> set[Expression]:
    return variables_of(claim.lhs) | variables_of(claim.rhs)


def variables_of(side: Expression) -> set[Expression]:
    return {own for own in side.free_symbols if isinstance(own, (sp.Symbol, sp.MatrixSymbol))}


def isolated(claim: Claim) -> dict[Expression, Expression]:
    """A variable that stands alone on one side, or squared, with the other side."""
    found = {}
    for side, other in ((claim.rhs, claim.lhs), (claim.lhs, claim.rhs)):
        own = side.base if side.is_Pow and side.exp == 2 else side
        if isinstance(own, (sp.Symbol, sp.MatrixSymbol)) and not other.has(own):
            found[own] = other
    return found if claim.relation == "=" else {}


def begun(start: Assertion, later: Sequence[Assertion]) -> Solving:
    """Its unknown is what a later line isolates: by choice under a hat, as a formula, and on the
    left. Of lines that give numbers, all but the last only put them in."""
    solving = Solving(start, None, start.typed)
    if not start.is_equation:
        return solving
    found = [
        ((step.role != "answer", value.is_number, value != claim.rhs, -k * value.is_number), symbol)
        for k, step in enumerate(later)
        if step.has_own_left and step.is_equation
        for claim in [solving.renamed(step.typed)]
        for symbol, value in isolated(claim).items()
        if _depends(start.typed, symbol)
    ]
    solving.unknown = min(found, key=lambda own: own[0])[1] if found else None
    return solving


def _depends(equation: Claim, symbol: Expression) -> bool:
    if equation.lhs.is_Matrix or symbol not in variables(equation):
        return symbol in variables(equation)
    return bool(sp.expand_mul(equation.lhs - equation.rhs).has(symbol))


def is_plainly_an_equation(step: Assertion) -> bool:
    """It sets something to zero, or else has unlike sides, of which the left is no mere name."""
    if step.right.value == 0:
        return True
    claim, is_named = step.typed, len(step.left.names) == 1 and not step.left.value.is_symbol
    is_worked = any(not isinstance(own, sp.Sum) for own in claim.lhs.atoms(*OPERATORS))
    is_named = is_named and step.left.text.isalpha()
    return step.has_own_left and not (is_named or is_worked or has_like_sides(claim))


def looks_like_an_identity(claim: Claim) -> bool:
    """One with a slip has the same variables on both sides, or terms that cancel."""
    if has_like_sides(claim) and len(variables(claim)) > 1:
        return True
    if sp.Tuple(claim.lhs, claim.rhs).has(*OPERATORS):
        return False
    typed = [*sp.Add.make_args(claim.lhs), *(-own for own in sp.Add.make_args(claim.rhs))]
    totals = defaultdict[Expression, Expression](int)
    for term in (own for part in typed for own in sp.Add.make_args(part.doit().expand())):
        number, rest = term.as_coeff_mmul() if term.is_Matrix else term.as_coeff_Mul()
        totals[rest] += number
    return any(total == 0 and rest.free_symbols for rest, total in totals.items())


def has_like_sides(claim: Claim) -> bool:
    return variables_of(claim.lhs) == variables_of(claim.rhs)
