"""Trusted: equations and inequalities of scalars."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.scalar_algebra import (
    is_nonzero,
    is_positive,
    is_real,
    vanishes,
)
from etaproof.derivations.prover.kernel.theorem import (
    Rejected,
    Theorem,
    established,
    require_same_assumptions,
)


def by_scalar_algebra(claim: Claim) -> Theorem:
    """An equation or inequality of scalars, or an equation of matrices written out in full."""
    if not (claim.lhs.is_Matrix and claim.rhs.is_Matrix):
        return by_combination(claim, ())
    if claim.relation != "=" or not sp.Tuple(claim.lhs, claim.rhs).has(sp.ImmutableMatrix):
        raise Rejected("it is no equation of matrices that are written out")
    if not all(map(vanishes, _entries(claim.lhs) - _entries(claim.rhs))):
        raise Rejected("algebra on the entries does not show it")
    return established(claim)


def written_out(setting: Claim, atom: Expression) -> Theorem:
    """The trace or the determinant of a matrix that is written out."""
    if not isinstance(atom, (sp.Trace, sp.Determinant)) or not atom.has(sp.ImmutableMatrix):
        raise Rejected("it is no trace or determinant of a matrix that is written out")
    matrix = _entries(atom.arg)
    value = matrix.trace() if isinstance(atom, sp.Trace) else matrix.det(method="berkowitz")
    return established(setting.about(atom, value))


def _entries(node: Expression) -> Expression:
    if not node.is_Matrix or isinstance(node, sp.MatrixBase):
        return node
    if isinstance(node, (sp.MatAdd, sp.MatMul)):
        return reduce(operator.add if node.is_MatAdd else operator.mul, map(_entries, node.args))
    if isinstance(node, sp.Transpose):
        return _entries(node.arg).T
    if isinstance(node, sp.MatPow) and node.exp.is_Integer and node.exp:
        base = _entries(node.base)
        factor = base if node.exp > 0 else base.adjugate() / base.det(method="berkowitz")
        return reduce(operator.mul, [factor] * abs(node.exp))
    is_plain = isinstance(node, (sp.Identity, sp.ZeroMatrix, sp.OneMatrix))
    if is_plain and node.rows.is_Integer and node.cols.is_Integer:
        return node.as_explicit()
    raise Rejected(f"{node} is not written out")


def by_combination(claim: Claim, parts: Sequence[tuple[Expression, Theorem]]) -> Theorem:
    """The claim is a sum of multiples of theorems, and of what algebra shows.

    An inequality can be added only to an inequality, with a multiplier that is not negative.
    """
    theorems = [theorem for _, theorem in parts]
    require_same_assumptions(claim, theorems)
    if any(own.lhs.is_Matrix or own.rhs.is_Matrix for own in (claim, *(t.claim for t in theorems))):
        raise Rejected("the rule is for scalars")
    larger, smaller = claim.larger_and_smaller
    defined = established(claim, theorems, [own for own, _ in parts])
    inverted = [own.expression for own in defined.conditions if own.must_be == "invertible"]
    signed = Definiteness(replace(claim, invertible=(*claim.invertible, *inverted))).with_signs
    rest, is_strict = larger - smaller, claim.is_strict
    for multiplier, theorem in parts:
        own = theorem.claim
        if own.relation != "=":
            if claim.relation == "=" or not is_positive(signed(multiplier), strictly=False):
                raise Rejected("an inequality cannot be added so")
            is_strict &= not (own.is_strict and is_positive(signed(multiplier)))
        rest -= multiplier * (own.larger_and_smaller[0] - own.larger_and_smaller[1])
    if claim.relation == "=":
        shown = vanishes(signed(rest))
    else:
        shown = is_positive(signed(rest), strictly=is_strict)
        shown = shown or (not is_strict and vanishes(signed(rest)))
        shown = shown and (is_real(signed(smaller)) or is_real(signed(larger)))
    if not shown:
        raise Rejected("algebra on the scalars does not show it")
    return defined


def tangent_of_exp(setting: Claim, x: Expression) -> Theorem:
    """exp x ≥ 1 + x, for a real x, and strictly unless x is 0."""
    if x.is_Matrix or not is_real(signed := Definiteness(setting).with_signs(x)):
        raise Rejected(f"{x} is not shown to be real")
    return established(setting.about(sp.exp(x), 1 + x, ">" if is_nonzero(signed) else ">="))
