"""Trusted: the only maker of theorems. Each rule checks, and none searches."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.conditions import (
    Condition,
    Definiteness,
    Sign,
    remaining_conditions,
)
from etaproof.derivations.prover.polynomial import Alphabet, Polynomial, ShapeMismatch, Word
from etaproof.derivations.prover.scalar_algebra import (
    is_positive,
    is_real,
    vanishes,
    without_calculus,
)
from etaproof.derivations.prover.translation import Translation

_SEAL = object()


class Rejected(Exception):
    """The rule does not establish the claim. That says nothing of whether the claim is true."""


class Theorem:
    """A claim that holds wherever its conditions do."""

    __slots__ = ("_claim", "_conditions")

    def __init__(self, seal: object, claim: Claim, conditions: Iterable[Condition]) -> None:
        if seal is not _SEAL:
            raise TypeError("only the kernel's rules make a Theorem")
        self._claim, self._conditions = claim, tuple(dict.fromkeys(conditions))

    @property
    def claim(self) -> Claim:
        return self._claim

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self._conditions


@dataclass(frozen=True)
class Multiple:
    """coefficient · left · (the zero numbered `source`) · right"""

    coefficient: Expression
    left: Word
    source: int
    right: Word


@dataclass(frozen=True)
class Flip:
    """A 1×1 word less its transpose. That such words commute follows: vw = (vw)ᵀ = wᵀvᵀ = wv."""

    word: Word


type Line = Flip | tuple[Multiple, ...]
type Certificate = tuple[Line, ...]
"""Zeros, numbered on from the claim's relations, each made of earlier ones, up to the goal."""


def by_certificate(claim: Claim, certificate: Certificate) -> Theorem:
    """An equation of matrices of any size, by expanding the certificate."""
    translation = Translation(claim)
    goal = translation.goal()
    zeros = list(translation.relations)
    try:
        for line in certificate:
            zeros.append(_expanded(line, zeros, translation.alphabet))
    except (ShapeMismatch, IndexError) as error:
        raise Rejected(f"a line of the certificate is malformed: {error}") from None
    reached = zeros[-1] if certificate else Polynomial(goal.shape, {})
    if claim.relation != "=" or not reached.equals(goal):
        raise Rejected("the certificate does not expand to the claim")
    lines = (line for line in certificate if not isinstance(line, Flip))
    return _theorem(claim, *(multiple.coefficient for line in lines for multiple in line))


def by_scalar_algebra(claim: Claim) -> Theorem:
    """An equation or inequality of scalars, or an equation of matrices written out in full."""
    larger, smaller = map(without_calculus, claim.larger_and_smaller)
    if isinstance(larger, sp.MatrixBase) and isinstance(smaller, sp.MatrixBase):
        shown = claim.relation == "=" and all(map(vanishes, larger - smaller))
    elif isinstance(larger, sp.MatrixExpr) or isinstance(smaller, sp.MatrixExpr):
        shown = False
    elif claim.relation == "=":
        shown = vanishes(larger - smaller)
    else:
        is_ordered = is_real(smaller) or is_real(larger)
        shown = is_ordered and is_positive(larger - smaller, strictly="=" not in claim.relation)
    if not shown:
        raise Rejected("algebra on the scalars does not show it")
    return _theorem(claim, larger, smaller)


def by_definiteness(claim: Claim) -> Theorem:
    """A matrix is above zero, by the way in which it is built from positive definite ones."""
    larger, smaller = claim.larger_and_smaller
    needed = Sign.SEMIDEFINITE if "=" in claim.relation else Sign.DEFINITE
    against_zero = claim.relation != "=" and isinstance(smaller, sp.ZeroMatrix)
    if not against_zero or Definiteness(claim).sign(larger) < needed:
        raise Rejected("it is not built from positive definite matrices in a way that shows it")
    return _theorem(claim)


def rewritten(claim: Claim, lemmas: Sequence[Theorem]) -> Claim:
    """The claim, with each lemma's right side put for its left."""
    for lemma in lemmas:
        if replace(claim, lhs=lemma.claim.lhs, rhs=lemma.claim.rhs, relation="=") != lemma.claim:
            raise Rejected("a lemma must be an equation, under the claim's own assumptions")
    rules = {lemma.claim.lhs: lemma.claim.rhs for lemma in lemmas}
    return replace(claim, lhs=claim.lhs.xreplace(rules), rhs=claim.rhs.xreplace(rules))


def by_rewriting(claim: Claim, lemmas: Sequence[Theorem], rest: Theorem) -> Theorem:
    """Equals may be put for equals."""
    if rest.claim != rewritten(claim, lemmas):
        raise Rejected("the theorem given is not the rewritten claim")
    parts = (_theorem(claim), *lemmas, rest)
    return Theorem(_SEAL, claim, (condition for part in parts for condition in part.conditions))


def _theorem(claim: Claim, *also_used: Expression) -> Theorem:
    if any(used.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.Float) for used in also_used):
        raise Rejected("the proof uses a number that is not finite and exact")
    return Theorem(_SEAL, claim, remaining_conditions(claim, (*claim.expressions, *also_used)))


def _expanded(line: Line, zeros: Sequence[Polynomial], alphabet: Alphabet) -> Polynomial:
    if isinstance(line, Flip):
        if not line.word or alphabet.product(line.word).shape != (1, 1):
            raise Rejected("only a 1×1 product equals its transpose")
        return alphabet.product(line.word) - alphabet.product(alphabet.reversed(line.word))
    if not line:
        raise Rejected("a line of the certificate is empty")
    terms = []
    for multiple in line:
        term = zeros[multiple.source].scaled(multiple.coefficient)
        term = alphabet.product(multiple.left) * term if multiple.left else term
        terms.append(term * alphabet.product(multiple.right) if multiple.right else term)
    total = reduce(operator.add, terms)
    return Polynomial(total.shape, {w: c for w, c in total.terms.items() if not vanishes(c)})
