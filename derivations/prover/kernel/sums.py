"""Trusted: sums."""

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.kernel.conditions import Definiteness


def summed(node: Expression, facts: Definiteness) -> Expression:
    return node
