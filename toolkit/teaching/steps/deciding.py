"""Putting one step to the prover, with the numbers that have been put in or rounded."""

import time
from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.refutation.refuter import Counterexample
from etaproof.derivations.prover.verdicts import Proof, decide
from etaproof.derivations.verdicts import ProofVerdict
from etaproof.readers.code.symbol_names import stem_of
from etaproof.teaching.notation.words import SDS
from etaproof.teaching.steps.assertions import Assertion, Checked
from etaproof.teaching.steps.rounding import Rounding, at, is_within_rounding
from etaproof.teaching.steps.solving import Solving, isolated, variables

_EACH, _ALL = 3.0, 20.0  # seconds


def undecided(reason: str) -> Proof:
    return Proof(ProofVerdict.UNDECIDED, reason=reason)


class Prover:
    """For one submission, all of whose readings share its time and its verdicts."""

    def __init__(self) -> None:
        self._deadline, self._known = time.monotonic() + _ALL, dict[Claim, Proof]()

    def __call__(self, claim: Claim) -> Proof:
        if claim not in self._known:
            if (seconds := min(_EACH, self._deadline - time.monotonic())) < 0.1:
                return undecided(f"the {_ALL:g} s for a submission were used up")
            self._known[claim] = decide(claim, seconds)
        return self._known[claim]


class Decider:
    def __init__(self, prover: Prover) -> None:
        self.prover, self.rounding = prover, Rounding()
        self.values: dict[Expression, Expression] = {}
        """Numbers that lines such as `ω = 0.3` have put in."""

    def __call__(self, claim: Claim) -> Proof:
        used = sp.Tuple(*claim.expressions)
        values = tuple(own for own in self.values.items() if used.has(own[0]))
        proof = self.prover(claim := replace(claim, given=values + claim.given))
        signs = _unstated_signs(claim, proof.counterexample) if proof.counterexample else []
        if not signs:
            return proof
        above = tuple(claim.about(own, sp.S.Zero, ">").as_inequality for own in signs)
        again = self.prover(replace(claim, ordered=(*claim.ordered, *above)))
        reason = f"it fails where {' or '.join(map(str, signs))} is negative; declare the signs"
        return again if again.counterexample else undecided(reason)

    def step(
        self, step: Assertion, prove: Callable[[Claim], Proof], solving: Solving | None
    ) -> tuple[Checked, Claim]:
        """With the exact claim that it makes, where it has rounded numbers."""
        proof = prove(step.claim)
        if not proof and any(own.with_decimals is not None for own in (step.left, step.right)):
            values = self._known_values(step, solving)
            for exact in self.rounding.exact_claims(step, values):
                if found := prove(exact):
                    return Checked(step, found, taken_as="rounded"), exact
            if step.is_equation and is_within_rounding(step, values):
                proof = undecided("its numbers are within rounding of right, but not traced")
        if proof.counterexample and step.relation == "≈" and not step.right.value.is_Rational:
            proof = undecided("it is no identity, and approximations are not judged")
        return Checked(step, proof), step.claim

    def _known_values(
        self, step: Assertion, solving: Solving | None
    ) -> dict[Expression, Expression]:
        values = dict(self.values)
        for equation in (step.typed.about(*own) for own in step.typed.given):
            values |= value_in(equation)
        return values | (solving.solution(lambda own: at(own, values)) if solving else {})


def value_in(equation: Claim) -> dict[Expression, Expression]:
    """If it gives a variable a number. An SD is the root of its square."""
    found = {k: v for k, v in isolated(equation).items() if v.is_number and not k.is_Matrix}
    if not equation.lhs.is_Pow:
        return found if equation.rhs.is_number else {}
    return {k: sp.sqrt(v) for k, v in found.items() if _is_sd(k) and v.is_positive}


def _is_sd(symbol: Expression) -> bool:
    return bool(symbol.is_positive) or stem_of(symbol.name) in SDS


def _unstated_signs(claim: Claim, found: Counterexample) -> list[Expression]:
    """Nobody means an SD to be negative, or a logarithm to be complex."""
    own = (k for k in found.values if k in variables(claim) and k.is_Symbol)
    unsigned = [k for k in own if k.is_positive is None]
    if sp.Tuple(found.lhs, found.rhs).has(sp.I):
        return unsigned
    has_root = any(not own.exp.is_Integer for own in claim.rhs.atoms(sp.Pow))
    has_root = has_root or claim.rhs.has(sp.Abs) or claim.lhs.has(sp.Abs)
    return [k for k in unsigned if has_root and _is_sd(k) and found.values[k] < 0]
