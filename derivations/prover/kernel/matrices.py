"""Trusted: equations of matrices of any size, by expanding a certificate."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.polynomial import Alphabet, Polynomial, ShapeMismatch, Word
from etaproof.derivations.prover.kernel.scalar_algebra import vanishes
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem, established
from etaproof.derivations.prover.kernel.translation import Translation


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
    translation = Translation(claim)
    goal = translation.goal()
    zeros = zeros_from(certificate, translation.all_relations(), translation.alphabet)
    reached = zeros[-1] if certificate else Polynomial(goal.shape, {})
    if claim.relation != "=" or not reached.equals(goal):
        raise Rejected("the certificate does not expand to the claim")
    return established(claim, used=coefficients_in(certificate))


def zeros_from(
    certificate: Certificate, relations: Sequence[Polynomial], alphabet: Alphabet
) -> list[Polynomial]:
    zeros = list(relations)
    try:
        for line in certificate:
            zeros.append(_expanded(line, zeros, alphabet))
    except (ShapeMismatch, IndexError) as error:
        raise Rejected(f"a line of the certificate is malformed: {error}") from None
    return zeros


def coefficients_in(certificate: Certificate) -> list[Expression]:
    lines = (line for line in certificate if not isinstance(line, Flip))
    return [multiple.coefficient for line in lines for multiple in line]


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
