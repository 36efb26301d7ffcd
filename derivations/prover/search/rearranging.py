"""Untrusted: an equation of scalars as a multiple of a given one, or of a function of its sides."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import logic, scalars
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem
from etaproof.derivations.prover.kernel.working_out import conditions_of, worked_claim

_FUNCTIONS: tuple[Callable[[Expression], Expression], ...] = (
    lambda side: sp.log(side, evaluate=False),
    lambda side: sp.exp(side, evaluate=False),
    lambda side: sp.Pow(side, sp.S.Half, evaluate=False),
    lambda side: sp.Pow(side, 2, evaluate=False),
)


def by_rearranging(claim: Claim) -> Theorem | None:
    if claim.relation != "=" or claim.lhs.is_Matrix or not claim.given:
        return None
    worked = worked_claim(claim)
    gap, allowed = _factored(worked), set(conditions_of(worked, worked.expressions))
    for known in _consequences(worked):
        with suppress(Rejected, OutOfScope):
            if (other := _factored(known.claim)) != 0:
                found = scalars.by_combination(worked, [(sp.factor(gap / other), known)])
                # Any claim is a multiple of the given one, if that is divided by.
                if set(found.conditions) <= allowed | set(known.conditions):
                    return found if worked == claim else logic.by_working_out(claim, found)
    return None


def _factored(equation: Claim) -> Expression:
    return sp.factor(sp.expand_log((equation.lhs - equation.rhs).doit(deep=False), factor=True))


def _consequences(claim: Claim) -> Iterator[Theorem]:
    for left, right in (own for own in reversed(claim.given) if not own[0].is_Matrix):
        yield (known := logic.by_assumption(claim.about(left, right)))
        for function in _FUNCTIONS if left != 0 and right != 0 else ():
            with suppress(Rejected, OutOfScope):
                yield logic.congruence(claim, function(left), [known])
