"""Trusted: integrals."""

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.kernel.conditions import Definiteness


def integrated(node: Expression, facts: Definiteness) -> Expression:
    return node
