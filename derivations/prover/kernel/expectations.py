"""Trusted: expectations."""

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.kernel.conditions import Definiteness


def moment(node: Expression, facts: Definiteness) -> Expression:
    return node
