"""Putting a derivation's steps to the prover, in order, up to the first wrong one."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import DERIVATIVES, bound_by
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.verdicts import Proof, decide
from etaproof.derivations.time_limit import OutOfTime, time_limit
from etaproof.derivations.verdicts import ProofVerdict
from etaproof.readers.code.symbol_names import stem_of
from etaproof.teaching.notation.derivatives import derivative_by
from etaproof.teaching.notation.operations import alike
from etaproof.teaching.notation.readings import Doubt, Reading
from etaproof.teaching.notation.words import SDS
from etaproof.teaching.steps import solving
from etaproof.teaching.steps.assertions import Assertion, Checked, Slip
from etaproof.teaching.steps.rounding import Rounding, at, is_within_rounding
from etaproof.teaching.steps.slips import slip_in

_EACH, _NAMING, _ALL = 3.0, 2.0, 20.0  # seconds
_TAKEN = Proof(ProofVerdict.PROVED)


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


def slip_of(step: Assertion, proof: Proof) -> Slip | None:
    """It is a courtesy: what SymPy cannot rearrange goes without one."""
    with suppress(OutOfTime, OutOfScope, TypeError, ValueError), time_limit(_NAMING):
        return slip_in(step, proof.counterexample.values) if proof.counterexample else None
    return None


class Judge:
    def __init__(self, prover: Prover, reading: Reading, *, is_bound: bool = False) -> None:
        """If it `is_bound` by a problem, every equation must follow from that one's premises."""
        self.prover, self.reading, self.is_bound = prover, reading, is_bound
        self.solving: solving.Solving | None = None
        self.values: dict[Expression, Expression] = {}
        """Numbers that lines such as `ω = 0.3` have put in."""
        self.rounding = Rounding()
        self._varied = set[Expression]()
        """What derivatives have been taken by."""

    def checked(self, steps: Sequence[Assertion]) -> list[Checked]:
        found = list[Checked]()
        for k, step in enumerate(steps):
            self.reading.line = step.line
            self.rounding.note((*step.left.parts, *step.right.parts))
            try:
                own = self._judged(step, steps[k + 1 :])
            except OutOfScope, TypeError, ValueError, sp.polys.BasePolynomialError:
                own = Checked(step, undecided("SymPy cannot work with it"))
            nodes = sp.Tuple(step.left.value, step.right.value).atoms(*DERIVATIVES)
            self._varied.update(*map(bound_by, nodes))
            if own:
                found.append(own)
                if own.proof.counterexample:
                    break
        return found

    def _judged(self, step: Assertion, later: Sequence[Assertion]) -> Checked | None:
        current = self.solving
        if step.role == "start":
            self.solving = solving.begun(step, later)
            return Checked(step, _TAKEN, taken_as="the start")
        if step.role != "step":
            return self._solution(step, later)
        alone = self._under(step, self._decide)[0]
        if alone.proof or self.is_bound:
            return alone
        if put := self._put_in(step, later):
            return put
        if current:
            following = self._following(current, step)
            is_apart = step.is_after_gap or not self._has_unknown(current, step)
            if following.proof or not (current.is_done and (is_apart or _is_zero(step))):
                return following
            return self._as_start(alone, later) or following
        return self._as_start(alone, later) or self._unfounded(alone)

    def _solution(self, step: Assertion, later: Sequence[Assertion]) -> Checked | None:
        """None if it is only a definition."""
        current, (unknown,) = self.solving, solving.variables_of(step.left.value)
        if self.is_bound and any(side.has(unknown) for side in step.typed.hypotheses):
            found = self._under(step, self._decide)[0]
            return found if found.proof or step.role == "answer" else None
        if not current or current.unknown != unknown:
            return None
        is_last = not current.is_done and solving.begun(current.start, later).unknown != unknown
        found = self._following(current, step)
        return found if found.proof or step.role == "answer" or is_last else None

    def _decide(self, claim: Claim) -> Proof:
        used = sp.Tuple(*claim.expressions)
        values = tuple(own for own in self.values.items() if used.has(own[0]))
        return self.prover(replace(claim, given=values + claim.given))

    def _under(self, step: Assertion, prove: Callable[[Claim], Proof]) -> tuple[Checked, Claim]:
        """With the exact claim that it makes, where it has rounded numbers."""
        proof = prove(step.claim)
        has_decimals = any(own.with_decimals is not None for own in (step.left, step.right))
        if not proof and has_decimals:
            values = self._values(step)
            for exact in self.rounding.exact_claims(step, values):
                if found := prove(exact):
                    return Checked(step, found, taken_as="rounded"), exact
            if step.is_equation and is_within_rounding(step, values):
                proof = undecided("its numbers are within rounding of right, but not traced")
        is_number = step.right.value.is_Rational
        if proof.counterexample and step.relation == "≈" and not is_number:
            proof = undecided("it is no identity, and approximations are not judged")
        return Checked(step, proof), step.claim

    def _values(self, step: Assertion) -> dict[Expression, Expression]:
        values = dict(self.values)
        for left, right in step.typed.given:
            own = solving.isolated(step.typed.about(left, right))
            values |= _roots(left, own) if right.is_number else {}
        if self.solving:
            values |= self.solving.solution(lambda own: at(own, values))
        return values

    def _following(self, current: solving.Solving, step: Assertion) -> Checked:
        found, claim = self._under(
            step, lambda own: current.follows(current.renamed(own), self._decide)
        )
        claim = current.renamed(claim)
        if found.proof and step.is_equivalent:
            back = solving.implied(claim, current.latest, current.unknown, self._decide)
            found = found if back else replace(found, proof=back)
        if found.proof:
            current.advance(claim, step)
        equation = (current.start.typed.lhs, current.start.typed.rhs)
        judged = replace(current.renamed(step.typed), given=(*step.typed.given, equation))
        return replace(found, assertion=replace(step, typed=judged), start=current.start)

    def _has_unknown(self, current: solving.Solving, step: Assertion) -> bool:
        return current.unknown in solving.variables(current.renamed(step.typed))

    def _put_in(self, step: Assertion, later: Sequence[Assertion]) -> Checked | None:
        """`ω = 0.3`, where nothing so far says what ω is."""
        own = _roots(step.left.value, solving.isolated(step.typed))
        if not (step.has_own_left and step.right.value.is_number and len(own) == 1):
            return None
        ((symbol, value),) = own.items()
        is_unknown = self.solving and self._has_unknown(self.solving, step)
        is_fixed = symbol in self.values or any(
            symbol in solving.variables(step.typed.about(*own)) for own in step.typed.given
        )
        if is_unknown or is_fixed or not sp.check_assumptions(value, against=symbol):
            return None
        if not later or (symbol in self._varied and not self.solving):
            return Checked(
                step,
                undecided(
                    f"no equation before it gives {symbol}; to put a number in, begin with 'given'"
                ),
            )
        self.values[symbol] = value
        return Checked(step, _TAKEN, taken_as="given")

    def _as_start(self, alone: Checked, later: Sequence[Assertion]) -> Checked | None:
        """An equation that is no identity starts a chain only if that ends in a solution."""
        step = alone.assertion
        is_plain = solving.is_plainly_an_equation(step)
        if not step.is_equation or step.relation == "≈" or not (is_plain or step.has_own_left):
            return None
        begun, is_odd = solving.begun(step, later), solving.looks_like_an_identity(step.typed)
        is_clear = not is_odd and (is_plain or solving.has_like_sides(step.typed))
        if not (is_clear and begun.unknown is not None) and not self._goes_on(begun, later):
            return None
        if begun.unknown is None:
            self.solving = begun if is_clear else None
            reason = "it is no identity; if it is an equation to solve, begin it with 'solve'"
            return Checked(step, undecided(reason)) if is_clear else None
        ways = "a claim for all values", "an equation to solve", "begin it with 'solve'"
        if is_odd and not self.reading.takes_other(Doubt(step.text, *ways)):
            return None
        self.solving = begun
        for objective in [own for own in step.objectives if own.has(begun.unknown)][-1:]:
            slope = step.typed.about(*alike(derivative_by(objective, begun.unknown), sp.S.Zero))
            if not solving.implied(slope, step.typed, begun.unknown, self._decide):
                reason = "it is not shown to set a derivative to zero; write that derivative out"
                return Checked(step, undecided(reason))
        return Checked(step, _TAKEN, taken_as="the start")

    def _goes_on(self, begun: solving.Solving, later: Sequence[Assertion]) -> bool:
        """Whether the next equation that is no identity follows from it."""
        for step in later:
            is_value = step.right.value.is_number and solving.isolated(step.typed)
            if is_value and begun.unknown not in solving.variables(step.typed):
                return begun.unknown is not None
            if not self._decide(step.claim):
                before, self.solving = self.solving, replace(begun)
                found = self._following(self.solving, step)
                self.solving = before
                return bool(found.proof)
        return False

    def _unfounded(self, alone: Checked) -> Checked:
        """After a derivative by η, `η = …` is meant as the root of an equation that is left out."""
        step = alone.assertion
        left = step.left.value
        if step.has_own_left and left in self._varied and left in solving.isolated(step.typed):
            reason = f"no equation before it gives {left}; write the one that it solves"
            return Checked(step, undecided(reason))
        return alone


def _is_zero(step: Assertion) -> bool:
    return bool(step.right.value == 0)


def _roots(
    side: Expression, isolated: dict[Expression, Expression]
) -> dict[Expression, Expression]:
    """An SD is the root of its square."""
    if side.is_Pow:
        is_sd = side.base.is_positive or stem_of(str(side.base)) in SDS
        return {k: sp.sqrt(v) for k, v in isolated.items() if is_sd and v.is_positive}
    return {k: v for k, v in isolated.items() if not k.is_Matrix}
