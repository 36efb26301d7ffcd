"""A derivation's steps in order, up to the first wrong one: identities, equations and values."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import DERIVATIVES, bound_by
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import zero_like
from etaproof.derivations.prover.verdicts import Proof
from etaproof.derivations.verdicts import ProofVerdict
from etaproof.teaching.notation.derivatives import derivative_by
from etaproof.teaching.notation.readings import Doubt, Reading
from etaproof.teaching.notation.sides import Side
from etaproof.teaching.steps import solving
from etaproof.teaching.steps.assertions import Assertion, Checked
from etaproof.teaching.steps.deciding import Decider, Prover, undecided, value_in
from etaproof.teaching.steps.solving import Solving

_TAKEN = Proof(ProofVerdict.PROVED)
_UNFINISHED = "it is no identity; if it is an equation to solve, begin it with 'solve'"


class Judge:
    def __init__(self, prover: Prover, reading: Reading, *, is_bound: bool = False) -> None:
        """If it `is_bound` by a problem, every equation must follow from that one's premises."""
        self.decide, self.reading, self.is_bound = Decider(prover), reading, is_bound
        self.solving: Solving | None = None
        self._slopes: dict[Expression, Assertion] = {}
        """By its variable: that the last first derivative is zero."""

    def checked(self, steps: Sequence[Assertion]) -> list[Checked]:
        found = list[Checked]()
        for k, step in enumerate(steps):
            self.reading.line = step.line
            self.decide.rounding.note((*step.left.parts, *step.right.parts))
            self._note_slope(step)
            try:
                own = self._judged(step, steps[k + 1 :])
            except OutOfScope, TypeError, ValueError, sp.polys.BasePolynomialError:
                own = Checked(step, undecided("SymPy cannot work with it"))
            if own:
                found.append(own)
                if own.proof.counterexample:
                    break
        return found

    def _note_slope(self, step: Assertion) -> None:
        nodes = step.left.value.atoms(*DERIVATIVES)
        if len(nodes) == 1 and getattr(node := nodes.pop(), "derivative_count", 1) == 1:
            zero = replace(step, relation="=", right=Side(sp.S.Zero, "0"), variable=None)
            (variable,) = bound_by(node)
            self._slopes[variable] = replace(zero, typed=_zero(step, step.left.value))

    def _judged(self, step: Assertion, later: Sequence[Assertion]) -> Checked | None:
        current = self.solving
        if step.role == "start":
            self.solving = solving.begun(step, later)
            return Checked(step, _TAKEN, taken_as="the start")
        if step.role != "step":
            return self._solution(step, later)
        if bare := self._without_stationarity(step):
            return self._alone(bare)
        alone = self._alone(step)
        if alone.proof or self.is_bound:
            return alone
        if put := self._put_in(step, later):
            return put
        if not current:
            return self._as_start(alone, later) or self._as_root(step) or alone
        following = self._following(current, step)
        is_apart = step.is_after_gap or step.right.value == 0 or not current.is_about(step)
        if following.proof or not (current.is_done and is_apart):
            return following
        return self._as_start(alone, later) or following

    def _alone(self, step: Assertion) -> Checked:
        return self.decide.step(step, self.decide, self.solving)[0]

    def _following(self, current: Solving, step: Assertion) -> Checked:
        def prove(claim: Claim) -> Proof:
            return current.follows(current.renamed(claim), self.decide)

        found, claim = self.decide.step(step, prove, current)
        claim = current.renamed(claim)
        if found.proof and step.is_equivalent:
            back = solving.implied(claim, current.latest, current.unknown, self.decide)
            found = found if back else replace(found, proof=back)
        if found.proof:
            current.advance(claim, step)
        equation = (current.start.typed.lhs, current.start.typed.rhs)
        judged = replace(current.renamed(step.typed), given=(*step.typed.given, equation))
        return replace(found, assertion=replace(step, typed=judged), start=current.start)

    def _without_stationarity(self, step: Assertion) -> Assertion | None:
        """Where a derivative is zero, any multiple of it would pass for its formula."""
        if not (step.derivative and step.is_equation and (step.typed.given or self.solving)):
            return None
        zero = _zero(step, step.derivative.value)
        is_zero = self.solving.follows(zero, self.decide) if self.solving else self.decide(zero)
        if not is_zero or step.right.value == 0 or step.left.value == 0:
            return None
        varied = set().union(*map(bound_by, step.derivative.value.atoms(*DERIVATIVES)))
        kept = tuple(own for own in step.typed.given if not sp.Tuple(*own).has(*varied))
        return replace(step, typed=replace(step.typed, given=kept))

    def _solution(self, step: Assertion, later: Sequence[Assertion]) -> Checked | None:
        """None if it is only a definition."""
        current, (unknown,) = self.solving, solving.variables_of(step.left.value)
        is_sure = step.role == "answer"
        if self.is_bound:
            is_asked = any(side.has(unknown) for side in step.typed.hypotheses)
            found = self._alone(step) if is_asked else None
            return found if found and (found.proof or is_sure or not later) else None
        if not current or unknown not in solving.variables(current.start.typed):
            return self._as_root(step) if is_sure else None
        is_last = not current.is_done and solving.begun(current.start, later).unknown != unknown
        found = self._following(current, step)
        return found if found.proof or is_sure or is_last else None

    def _as_root(self, step: Assertion) -> Checked | None:
        """After a derivative by η, `η = …` is meant as its root."""
        for unknown in solving.isolated(step.typed).keys() & self._slopes.keys():
            slope = self._slopes[unknown]
            found = self._following(current := Solving(slope, unknown, slope.typed), step)
            if found.proof:
                self.solving = current
                return found
            reason = f"it is no root of the derivative on line {slope.line}; write its equation"
            return Checked(step, undecided(reason))
        return None

    def _put_in(self, step: Assertion, later: Sequence[Assertion]) -> Checked | None:
        """`ω = 0.3`, where nothing so far says what ω is."""
        for symbol, value in value_in(step.typed).items() if step.has_own_left else ():
            is_unknown = self.solving.is_about(step) if self.solving else symbol in self._slopes
            is_fixed = symbol in self.decide.values or sp.Tuple(*step.typed.given).has(symbol)
            if is_unknown or is_fixed or not sp.check_assumptions(value, against=symbol):
                return None
            if not later:
                return Checked(step, undecided(f"no equation before it gives {symbol}"))
            self.decide.values[symbol] = value
            return Checked(step, _TAKEN, taken_as="given")
        return None

    def _as_start(self, alone: Checked, later: Sequence[Assertion]) -> Checked | None:
        """An equation that is no identity starts a chain only if that ends in a solution."""
        step = alone.assertion
        is_plain = solving.is_plainly_an_equation(step)
        if not step.is_equation or step.relation == "≈" or not (is_plain or step.has_own_left):
            return None
        begun, is_odd = solving.begun(step, later), solving.looks_like_an_identity(step.typed)
        is_clear = not is_odd and (is_plain or solving.has_like_sides(step.typed))
        is_score = step.derivative is not None and step.right.value == 0
        is_meant = is_score or (is_clear and begun.unknown is not None)
        if not (is_meant or self._goes_on(begun, later)):
            return None
        if begun.unknown is None:
            self.solving = begun if is_clear or is_score else None
            return Checked(step, undecided(_UNFINISHED)) if self.solving else None
        ways = "a claim for all values", "an equation to solve", "begin it with 'solve'"
        if is_odd and not is_score and not self.reading.takes_other(Doubt(step.text, *ways)):
            return None
        self.solving = begun
        slope = self._said_to_be_zero(step, begun.unknown)
        if slope and not solving.implied(slope, step.typed, begun.unknown, self.decide):
            reason = "it does not set the derivative to zero; if that is meant, write 'solve'"
            return Checked(step, undecided(reason))
        return Checked(step, _TAKEN, taken_as="the start")

    def _said_to_be_zero(self, step: Assertion, unknown: Expression) -> Claim | None:
        if unknown in self._slopes and step.right.value == 0:
            return self._slopes[unknown].typed
        found = [own for own in step.objectives if own.has(unknown)]
        return _zero(step, derivative_by(found[-1], unknown)) if found else None

    def _goes_on(self, begun: Solving, later: Sequence[Assertion]) -> bool:
        """Whether the next equation that is no identity follows from it."""
        for step in later:
            if value_in(step.typed) and not begun.is_about(step):
                return begun.unknown is not None
            if not self.decide(step.claim):
                return bool(self._following(replace(begun), step).proof)
        return False


def _zero(step: Assertion, value: Expression) -> Claim:
    return step.typed.about(value, zero_like(value))
