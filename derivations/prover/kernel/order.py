"""Trusted: the order of symmetric matrices."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import difference, product, transposed, zero_like
from etaproof.derivations.prover.kernel.conditions import Definiteness, Sign
from etaproof.derivations.prover.kernel.theorem import (
    Rejected,
    Theorem,
    established,
    require_proofs,
)


def by_definiteness(claim: Claim) -> Theorem:
    """A matrix is above zero, by the way in which it is built from positive definite ones."""
    larger, smaller = claim.larger_and_smaller
    needed = Sign.DEFINITE if claim.is_strict else Sign.SEMIDEFINITE
    against_zero = claim.relation != "=" and isinstance(smaller, sp.ZeroMatrix)
    if not against_zero or Definiteness(claim).sign(larger) < needed:
        raise Rejected("it is not built from positive definite matrices in a way that shows it")
    return established(claim)


def by_difference(claim: Claim, excess: Theorem) -> Theorem:
    """A > B means that A − B > 0."""
    larger, smaller = claim.larger_and_smaller
    if claim.relation == "=" or not larger.is_Matrix:
        raise Rejected("the rule is for an inequality of matrices")
    relation = claim.as_inequality[1]
    require_proofs(
        [claim.about(difference(larger, smaller), zero_like(larger), relation)], [excess]
    )
    return established(claim, [excess])


def cauchy_schwarz(setting: Claim, u: Expression, weight: Expression, v: Expression) -> Theorem:
    """tr(UᵀPU) tr(VᵀPV) ≥ tr(UᵀPV)², for a semidefinite P."""
    facts = Definiteness(setting)
    if not (facts.sign(weight) and facts.is_real(u) and facts.is_real(v)) or u.shape != v.shape:
        raise Rejected("it needs a semidefinite weight, and two real matrices of one shape")
    uu, vv, uv = (sp.Trace(product(transposed(a), weight, b)) for a, b in ((u, u), (v, v), (u, v)))
    return established(setting.about(uu * vv, uv**2, ">="))


def determinant_grows(order: Theorem) -> Theorem:
    """From A ≥ B, with B semidefinite, follows det A ≥ det B; and likewise if it is strict."""
    claim = order.claim
    larger, smaller = claim.larger_and_smaller
    if claim.relation == "=" or not larger.is_Matrix or not Definiteness(claim).sign(smaller):
        raise Rejected("it needs a matrix above a semidefinite one")
    sides = map(sp.Determinant, (claim.lhs, claim.rhs))
    return established(claim.about(next(sides), next(sides), claim.relation), [order])


def log_det_below_trace(setting: Claim, p: Expression, q: Expression) -> Theorem:
    """tr(PQ) − d ≥ log det PQ, for definite P and Q, as x − 1 ≥ log x at each eigenvalue."""
    facts = Definiteness(setting)
    if min(facts.sign(p), facts.sign(q)) < Sign.DEFINITE or p.shape != q.shape:
        raise Rejected("it needs two positive definite matrices of one size")
    logs = sp.log(sp.Determinant(p)) + sp.log(sp.Determinant(q))
    return established(setting.about(sp.Trace(product(p, q)) - p.rows, logs, ">="))
