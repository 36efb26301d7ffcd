"""Exact values at one point, by which a search tells what is worth proving."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.refutation.refuter import counterexample_at
from etaproof.derivations.prover.refutation.sampling import Sampler


def generic_values(claim: Claim) -> Iterator[Exactly]:
    """At points where each matrix that the claim inverts is invertible."""
    inverses = sp.Tuple(*claim.expressions).atoms(sp.MatPow)
    for point in Sampler(claim).generic():
        exactly = Exactly({k: v for k, v in point.items() if isinstance(k, sp.Expr)})
        with suppress(Undefined):
            for inverse in inverses:
                exactly(inverse)
            yield exactly


def is_false_at_a_point(claim: Claim) -> bool:
    with suppress(OutOfScope):
        for point in Sampler(claim).generic():
            with suppress(Undefined):
                return counterexample_at(claim, point) is not None
    return False
