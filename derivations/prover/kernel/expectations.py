"""Trusted: means and covariances of formulas in jointly normal variables."""

from collections.abc import Iterator, Sequence

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import Moment
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import product
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.joint_normal import JointNormal, as_matrix
from etaproof.derivations.prover.kernel.strands import (
    FIRST,
    SECOND,
    SHUT,
    Strand,
    Term,
    collected,
    expanded,
    flipped,
    matrix_of,
    merged,
    traced,
)


def moment(node: Expression, facts: Definiteness) -> Expression:
    if not isinstance(node, Moment):
        raise OutOfScope(f"the prover has no rule for {node}")
    claim = facts.claim
    if any(_is_random(own, claim) for own in (*claim.hypotheses, *claim.spd, *claim.invertible)):
        raise OutOfScope(
            "something is assumed of a random variable's value; to condition on a variable, do so "
            "inside the expectation"
        )
    joint = JointNormal(claim)
    for form in node.given:
        joint.condition_on(form)
    operands = map(as_matrix, node.operands)
    value = _mean(joint, *operands) if node.arity == 1 else _covariance(joint, *operands)
    return value if node.is_Matrix else traced(value)


def _is_random(node: Expression, claim: Claim) -> bool:
    parts = node.given if isinstance(node, Moment) else node.args
    return node in claim.random or any(_is_random(part, claim) for part in parts)


def _covariance(joint: JointNormal, x: Expression, y: Expression) -> Expression:
    if joint.is_linear(x) and joint.is_linear(y):
        return joint.covariance(joint.linear(x), joint.linear(y))
    means = product(sp.S.NegativeOne, _mean(joint, x), flipped(_mean(joint, y)))
    return collected(means.shape, [_mean(joint, product(x, flipped(y))), means])


def _mean(joint: JointNormal, matrix: Expression) -> Expression:
    terms = expanded(matrix, joint.variables)
    return collected(matrix.shape, (matrix_of(own) for t in terms for own in _averaged(joint, t)))


def _averaged(joint: JointNormal, term: Term) -> Iterator[Term]:
    """For a linear u, E[exp(u) g(x)] = exp(E u + Var(u)/2) E[g(x + Cov(x, u))]."""
    means = [own.mean for own in joint.forms]
    if term.exponent != 0:
        u = joint.linear(term.exponent)
        shifts = (joint.covariance(own, u) for own in joint.forms)
        means = [collected(pair[0].shape, pair) for pair in zip(means, shifts, strict=True)]
        factor = sp.exp(traced(u.mean) + traced(joint.covariance(u, u)) / 2)
        term = Term(term.scale * factor, term.strands)
    waiting = [term]
    while waiting:
        yield from (own for own in waiting if not own.random_ends)
        waiting = merged(
            new for own in waiting if own.random_ends for new in _paired(joint, means, own)
        )


def _paired(joint: JointNormal, means: Sequence[Expression], term: Term) -> Iterator[Term]:
    """Isserlis' theorem, a step at a time: a variable gives its mean, or pairs with another."""
    x = term.random_ends[0]
    term = next(term.marked(x, FIRST))
    yield term.summed(FIRST, Strand(FIRST, means[x], SHUT))
    for y in dict.fromkeys(term.random_ends):
        link = Strand(FIRST, joint.covariance(joint.forms[x], joint.forms[y]), SECOND)
        if not link.matrix.is_ZeroMatrix:
            yield from (own.summed(FIRST, link).summed(SECOND) for own in term.marked(y, SECOND))
