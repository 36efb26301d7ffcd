"""No claim is both proved and refuted. ETAPROOF_CLAIMS sets how many are made for each theory."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import claims_of_expectations
import claims_of_integrals
import claims_of_matrices as of_matrices
import claims_of_sums
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from mutated_claims import mutated

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.refutation.refuter import counterexample_at
from etaproof.derivations.prover.refutation.sampling import Sampler
from etaproof.derivations.prover.search.strategy import Strategy

COUNT = int(os.environ.get("ETAPROOF_CLAIMS", "24"))
THEORIES = {
    "traces": of_matrices.traces(),
    "determinants": of_matrices.determinants(),
    "blocks": of_matrices.blocks(),
    "derivatives": of_matrices.derivatives(),
    "orders": of_matrices.orders(),
    "sums": claims_of_sums.true_claims,
    "integrals": claims_of_integrals.true_claims,
    "expectations": claims_of_expectations.true_claims,
}


def outcome(claim):
    """Straight from the kernel and from the refuter. `prove` would let one hide the other."""
    theorem = None
    with suppress(OutOfScope):
        theorem = Strategy(12).after_rewriting(claim, ())
    with suppress(OutOfScope):
        sampler = Sampler(claim)
        for point in chain(
            islice(sampler.generic(), 2), islice(sampler.small_first(), 4, 4 if theorem else 20)
        ):
            with suppress(Undefined):
                if counterexample_at(claim, point, theorem.conditions if theorem else ()):
                    return "both" if theorem else "refuted"
    return "proved" if theorem else "undecided"


@pytest.mark.parametrize("theory", THEORIES)
def test_no_claim_is_both_proved_and_refuted(theory):
    seen = Counter()

    @settings(max_examples=COUNT // 4, suppress_health_check=list(HealthCheck))
    @given(THEORIES[theory], st.randoms(use_true_random=True))
    def check(claim, chance):
        found = outcome(claim)
        assert found in ("proved", "undecided")
        seen["true", found] += 1
        for side in ("lhs", "rhs", "rhs"):
            with suppress(OutOfScope):
                mutant = replace(claim, **{side: mutated(getattr(claim, side), chance)})
                found = outcome(mutant)
                assert found != "both", mutant
                seen["mutated", found] += 1

    check()
    print(theory, dict(seen))
    assert seen["true", "proved"] > 2 * seen["true", "undecided"]
    assert seen["mutated", "refuted"] > seen["mutated", "undecided"]
