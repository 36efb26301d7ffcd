"""Trusted: a theorem, which only the kernel's rules can make."""

from collections.abc import Iterable
from functools import lru_cache

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.kernel.working_out import conditions_of

_SEAL = object()


class Rejected(Exception):
    """The rule does not establish the claim. That says nothing of whether the claim is true.

    The search meets hundreds of these, so a message on its path prints no formula, which is slow.
    """


class Theorem:
    """A claim that holds wherever its conditions do."""

    __slots__ = ("_claim", "_conditions")

    def __init__(self, seal: object, claim: Claim, conditions: Iterable[Condition]) -> None:
        if seal is not _SEAL:
            raise TypeError("only the kernel's rules make a Theorem")
        self._claim, self._conditions = claim, tuple(dict.fromkeys(conditions))

    @property
    def claim(self) -> Claim:
        return self._claim

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self._conditions


def established(
    claim: Claim, premises: Iterable[Theorem] = (), used: Iterable[Expression] = ()
) -> Theorem:
    """For a rule whose checks have passed. The claim and what was `used` must be defined."""
    inherited = [condition for premise in premises for condition in premise.conditions]
    require_exact([claim.lhs, claim.rhs, *(used := tuple(used))])
    return on_conditions(claim, [*conditions_of(claim, (*claim.expressions, *used)), *inherited])


def on_conditions(claim: Claim, conditions: Iterable[Condition]) -> Theorem:
    """For a rule that has worked out all of the conditions itself."""
    return Theorem(_SEAL, claim, conditions)


def require_exact(expressions: Iterable[Expression]) -> None:
    if not all(map(_is_exact, expressions)):
        raise Rejected("the proof uses a number that is not finite and exact")


@lru_cache(maxsize=4096, typed=True)
def _is_exact(node: Expression) -> bool:
    """The end of a range may be infinite."""
    if isinstance(node, (sp.Integral, sp.Sum, sp.Limit)):
        return _is_exact(node.args[0]) and not node.has(sp.nan, sp.zoo, sp.Float)
    is_inexact = isinstance(node, sp.Float) or node in (sp.nan, sp.zoo, sp.oo, -sp.oo)
    return not is_inexact and all(map(_is_exact, node.args))


def require_proofs(claims: Iterable[Claim], theorems: Iterable[Theorem]) -> None:
    if [theorem.claim for theorem in theorems] != list(claims):
        raise Rejected("the theorems given are not of the claims that the rule needs")


def require_same_assumptions(claim: Claim, theorems: Iterable[Theorem]) -> None:
    if any(theorem.claim.assumptions != claim.assumptions for theorem in theorems):
        raise Rejected("a lemma must be under the claim's own assumptions")
