"""Deciding a claim: a theorem from the kernel, an exact counterexample, or neither."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim, Relation
from etaproof.derivations.prover.kernel.building import sizes_in
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.kernel.polynomial import ShapeMismatch
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem
from etaproof.derivations.prover.kernel.working_out import conditions_of, worked_claim
from etaproof.derivations.prover.reading import read_claim
from etaproof.derivations.prover.refutation.refuter import Counterexample, Point, counterexample_at
from etaproof.derivations.prover.refutation.sampling import Sampler
from etaproof.derivations.prover.search.strategy import Strategy
from etaproof.derivations.time_limit import OutOfTime, require_timeout, time_limit
from etaproof.derivations.verdicts import ProofVerdict

SECONDS = 10.0
# Most true claims need under 30 rules. The long search comes after the refuter has had its turn.
FEW_RULES, _MANY_RULES = 60, 2000


@dataclass(frozen=True)
class Proof:
    """What came of a claim."""

    verdict: ProofVerdict
    conditions: tuple[Condition, ...] = ()
    """When proved: what must also hold, because the assumptions were not shown to ensure it."""
    counterexample: Counterexample | None = None
    reason: str = ""
    """When undecided: why."""
    theorem: Theorem | None = None

    def __repr__(self) -> str:
        if self.conditions:
            return f"proved, provided that {' and '.join(map(str, self.conditions))}"
        detail = self.counterexample or self.reason
        return f"{self.verdict}: {detail}" if detail else self.verdict

    def __bool__(self) -> bool:
        """So that `assert prove(...)` passes only for a proof."""
        return self.verdict == ProofVerdict.PROVED


def prove(
    lhs: Expression,
    rhs: Expression,
    spd: Iterable[Expression] = (),
    *,
    relation: Relation = "=",
    symmetric: Iterable[Expression] = (),
    invertible: Iterable[Expression] = (),
    given: Iterable[Any] = (),
    normal: Mapping[Expression, tuple[Expression, Expression]] | None = None,
    timeout: float = SECONDS,
) -> Proof:
    """Prove or refute that `lhs` equals `rhs`, for real matrices of every size.

    The sides are SymPy scalar or matrix expressions. `spd`, `symmetric` and `invertible` list
    matrix symbols; scalar symbols carry their own assumptions. `given` holds equations and
    inequalities: SymPy's own, pairs of equal sides, or triples such as `(A, ">=", B)`.
    `normal={x: (mean, covariance)}` makes scalars and columns random, for `expectation`,
    `variance` and `covariance`. A scalar's second entry is its variance, not its SD. A mean may
    be linear in the variables before it; given their means, the variables are independent.
    The verdict is "undecided" after `timeout` seconds.
    """
    require_timeout(timeout)
    try:
        claim = read_claim(lhs, rhs, relation, spd, symmetric, invertible, given, normal)
    except OutOfScope as limit:
        return Proof(ProofVerdict.UNDECIDED, reason=str(limit))
    return decide(claim, timeout)


def decide(claim: Claim, timeout: float = SECONDS, lemmas: Sequence[Theorem] = ()) -> Proof:
    attempt = _Attempt(claim, lemmas)
    try:
        with time_limit(timeout):
            return attempt.run()
    except OutOfTime:
        reason = f"neither a proof nor a counterexample was found in {timeout:g} s"
    except OutOfScope as limit:
        reason = str(limit)
    except RecursionError:
        reason = "the claim is nested too deeply"
    except (ValueError, TypeError, NotImplementedError, sp.polys.BasePolynomialError) as error:
        reason = f"SymPy cannot work with a part of the claim: {type(error).__name__}"
    if attempt.counterexample:
        return Proof(ProofVerdict.REFUTED, counterexample=attempt.counterexample)
    return Proof(ProofVerdict.UNDECIDED, reason=reason)


def can_be_met(setting: Claim, conditions: Sequence[Condition]) -> bool:
    """Whether an example is found that meets the assumptions and the conditions."""
    if not (conditions or setting.hypotheses):
        return True
    named = setting.about(sp.Tuple(*(own.expression for own in conditions)), sp.S.Zero)
    for point in Sampler(named).generic():
        with suppress(Undefined):
            return counterexample_at(setting.assumptions, point, conditions) is None
    return False


class _Attempt:
    def __init__(self, claim: Claim, lemmas: Sequence[Theorem]) -> None:
        self.claim, self.lemmas = claim, lemmas
        self.counterexample: Counterexample | None = None
        self.obstacle = "no proof was found, and it held at every example tried"

    def run(self) -> Proof:
        sampler = Sampler(self.claim)
        defined = self._try_first_defined(sampler.generic())
        theorem = None if self.counterexample else self._theorem(FEW_RULES)
        if theorem is None or self._asks_more_than_values(theorem):
            self._look_for_counterexample(sampler)
        if not self.counterexample:
            theorem = theorem or self._theorem(_MANY_RULES)
        # Anything follows from conditions that cannot be met, so a proof needs one example.
        if theorem and theorem.conditions and not self.counterexample:
            defined = self._try_first_defined(sampler.generic(), theorem.conditions)
        if self.counterexample:
            return Proof(ProofVerdict.REFUTED, counterexample=self._shown(self.counterexample))
        if not defined:
            reason = "no example was found that meets the assumptions and gives both sides a value"
            return Proof(ProofVerdict.UNDECIDED, reason=reason)
        if theorem is None:
            return Proof(ProofVerdict.UNDECIDED, reason=self.obstacle)
        sizes = {Condition(side, "a size") for side in sizes_in(*self.claim.expressions)}
        conditions = tuple(own for own in theorem.conditions if own not in sizes)
        return Proof(ProofVerdict.PROVED, conditions, theorem=theorem)

    def _shown(self, found: Counterexample) -> Counterexample:
        """Without the random variables that are averaged over."""
        if self.claim.normal:
            with suppress(OutOfScope):
                worked = worked_claim(self.claim)
                idle = set(self.claim.random) - sp.Tuple(worked.lhs, worked.rhs).free_symbols
                return replace(
                    found, values={k: v for k, v in found.values.items() if k not in idle}
                )
        return found

    def _asks_more_than_values(self, theorem: Theorem) -> bool:
        """Whether the sides can be defined, and so could differ, where a condition fails."""
        if not theorem.conditions:
            return False
        own = conditions_of(self.claim, self.claim.expressions)
        return not set(theorem.conditions) <= set(own)

    def _theorem(self, most_rules: int) -> Theorem | None:
        try:
            return Strategy(most_rules).after_rewriting(self.claim, self.lemmas)
        except OutOfScope as limit:
            self.obstacle = f"{limit}; it held at every example tried"
        except Rejected, ShapeMismatch:
            self.obstacle = "the kernel accepted no proof, and it held at every example tried"
        return None

    def _try_first_defined(
        self, points: Iterable[Point], conditions: Iterable[Condition] = ()
    ) -> bool:
        for point in points:
            with suppress(Undefined):
                self.counterexample = counterexample_at(self.claim, point, conditions)
                return True
        return False

    def _fails_at_any(self, points: Iterable[Point]) -> bool:
        for point in points:
            with suppress(Undefined):
                if found := counterexample_at(self.claim, point):
                    self.counterexample = found
                    return True
        return False

    def _look_for_counterexample(self, sampler: Sampler) -> None:
        self._fails_at_any(sampler.small_first())
        while self.counterexample and self._fails_at_any(
            sampler.simpler(self.counterexample.values)
        ):
            pass
