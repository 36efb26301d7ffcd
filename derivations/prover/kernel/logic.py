"""Trusted: rules that hold in every theory. They join theorems, and put equals for equals."""

from collections.abc import Sequence
from itertools import pairwise

from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import OPERATORS, with_parts
from etaproof.derivations.prover.claim import Claim, Relation
from etaproof.derivations.prover.kernel import blocks
from etaproof.derivations.prover.kernel.building import shape_of, zero_like
from etaproof.derivations.prover.kernel.theorem import (
    Rejected,
    Theorem,
    established,
    on_conditions,
    require_proofs,
    require_same_assumptions,
)
from etaproof.derivations.prover.kernel.working_out import worked_claim


def by_assumption(claim: Claim) -> Theorem:
    """The claim is one of its own assumptions, or equates something with itself."""
    larger, smaller = claim.larger_and_smaller
    if claim.relation == "=":
        holds = larger == smaller or {(larger, smaller), (smaller, larger)} & set(claim.given)
    else:
        enough = [">"] if claim.is_strict else [">", ">="]
        holds = any((larger, relation, smaller) in claim.ordered for relation in enough)
    if not holds:
        raise Rejected("it is not assumed")
    return established(claim)


def chained(theorems: Sequence[Theorem]) -> Theorem:
    """From a = b, b < c and c ≤ d follows a < d."""
    first, last = theorems[0].claim, theorems[-1].claim
    require_same_assumptions(first, theorems)
    if any(a.claim.rhs != b.claim.lhs for a, b in pairwise(theorems)):
        raise Rejected("each theorem must begin where the one before it ends")
    relation = joined([theorem.claim.relation for theorem in theorems])
    return established(first.about(first.lhs, last.rhs, relation), theorems)


def joined(relations: Sequence[Relation]) -> Relation:
    if {"<", "<="} & set(relations) and {">", ">="} & set(relations):
        raise Rejected("a chain that goes both up and down concludes nothing")
    strongest_first: tuple[Relation, ...] = ("<", ">", "<=", ">=")
    return next((own for own in strongest_first if own in relations), "=")


def congruence(setting: Claim, expression: Expression, lemmas: Sequence[Theorem]) -> Theorem:
    """The expression equals itself with each lemma's right side put for its left, in turn."""
    require_same_assumptions(setting, lemmas)
    value = expression
    for claim in (lemma.claim for lemma in lemmas):
        if claim.relation != "=" or shape_of(claim.lhs) != shape_of(claim.rhs):
            raise Rejected("a lemma must be an equation of two scalars, or of two matrices")
        value = _replaced(value, claim.lhs, claim.rhs)
    return established(setting.about(expression, value), lemmas)


def _replaced(node: Expression, old: Expression, new: Expression) -> Expression:
    if node == old:
        return new
    if isinstance(node, OPERATORS) or node.is_symbol:
        return node
    return with_parts(node, lambda part: _replaced(part, old, new))


def by_equal_sides(claim: Claim, left: Theorem, right: Theorem, rest: Theorem) -> Theorem:
    """`left` and `right` equate the claim's sides with those of `rest`."""
    lhs, rhs = rest.claim.lhs, rest.claim.rhs
    needed = claim.about(claim.lhs, lhs), claim.about(claim.rhs, rhs)
    require_proofs([*needed, claim.about(lhs, rhs, claim.relation)], [left, right, rest])
    return established(claim, [left, right, rest])


def by_working_out(claim: Claim, rest: Theorem) -> Theorem:
    """`rest` is the claim with its operators carried out, and its blocks multiplied out."""
    require_proofs([worked_claim(claim)], [rest])
    return established(claim, [rest])


def by_blocks(claim: Claim, theorems: Sequence[Theorem]) -> Theorem:
    require_proofs(blocks.enough_for(claim), theorems)
    return established(claim, theorems)


def with_condition_met(theorem: Theorem, positive: Theorem) -> Theorem:
    """What is above or below zero is not zero, and is invertible."""
    claim = positive.claim
    require_same_assumptions(theorem.claim, [positive])
    if not claim.is_strict or claim.rhs != zero_like(claim.lhs):
        raise Rejected("it is not a theorem that something is above or below zero")
    left = (
        c
        for c in theorem.conditions
        if c.expression != claim.lhs or c.must_be in ("finite", "a size")
    )
    return on_conditions(theorem.claim, [*left, *positive.conditions])
