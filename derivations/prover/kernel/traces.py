"""Trusted: traces. They are linear, and ignore a product's rotation and its transposition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import matrix_scalars
from etaproof.derivations.prover.kernel.matrices import Certificate, coefficients_in, zeros_from
from etaproof.derivations.prover.kernel.polynomial import Polynomial, Word
from etaproof.derivations.prover.kernel.scalar_algebra import vanishes
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem, established
from etaproof.derivations.prover.kernel.translation import Translation


def traces_in(claim: Claim) -> list[Expression]:
    """With any entry of a 1×1 matrix, which is its trace. One inside another comes after it."""
    sides = sp.Tuple(claim.lhs, claim.rhs)
    entries = (own for own in sides.atoms(MatrixElement) if own.parent.shape == (1, 1))
    found = sorted({*sides.atoms(sp.Trace), *entries}, key=sp.default_sort_key)
    return sorted(found, key=lambda own: -len(own.atoms(sp.Trace, MatrixElement)))


class Traces:
    """The traces of one claim, as polynomials in a symbol for each cycle of letters."""

    def __init__(self, claim: Claim) -> None:
        self.translation = Translation(claim)
        self.polynomials = {own: self.translation.of(own.args[0]) for own in traces_in(claim)}
        self.relations = self.translation.all_relations()
        self.symbols: dict[Word, Expression] = {}

    def of_scalar(self, node: Expression) -> Expression:
        return node.xreplace(
            {
                atom: self.of(self.translation.of(atom.args[0]))
                for atom in matrix_scalars(node)
                if isinstance(atom, sp.Trace) or atom.args[0].shape == (1, 1)
            }
        )

    def of(self, polynomial: Polynomial) -> Expression:
        rows, columns = polynomial.shape
        if rows != columns:
            raise Rejected("only a square matrix has a trace")
        terms, multiples = [], self.translation.multiples
        for word, coefficient in polynomial.terms.items():
            scalars = [self.of(multiples[k][0]) ** multiples[k][1] for k in word if k in multiples]
            cycles = self.cycles(tuple(letter for letter in word if letter not in multiples))
            symbols = [self.symbols.setdefault(cycle, sp.Dummy()) for cycle in cycles]
            terms.append(sp.Mul(self.of_scalar(coefficient), *scalars, *(symbols or [rows])))
        return sp.Add(*terms)

    def cycles(self, word: Word) -> list[Word]:
        """The word's trace is the product of theirs: it falls apart wherever a side is 1."""
        alphabet = self.translation.alphabet
        cuts = [k for k, letter in enumerate(word) if alphabet.shapes[letter][0] == 1]
        cuts = cuts or [0] * bool(word)
        ends = [*cuts[1:], *(cut + len(word) for cut in cuts[:1])]
        parts = [(word + word)[start:end] for start, end in zip(cuts, ends, strict=True)]
        return sorted(min([*rotations(own), *rotations(alphabet.reversed(own))]) for own in parts)


def rotations(word: Word) -> Iterator[Word]:
    return (word[k:] + word[:k] for k in range(len(word)))


@dataclass(frozen=True)
class TraceEquation:
    """lhs − rhs is the sum of the traces of those zeros of a certificate."""

    lhs: Expression
    rhs: Expression
    zeros: tuple[int, ...] = ()


def by_traces(
    claim: Claim, equations: Sequence[TraceEquation], certificate: Certificate = ()
) -> list[Theorem]:
    """The certificate is in the letters and relations of the traces in `claim`."""
    traces = Traces(claim)
    zeros = zeros_from(certificate, traces.relations, traces.translation.alphabet)
    used = [*traces.polynomials, *coefficients_in(certificate)]
    shared = established(claim.assumptions, used=used)
    theorems = []
    for own in equations:
        if (
            own.lhs.is_Matrix
            or own.rhs.is_Matrix
            or not all(0 <= k < len(zeros) for k in own.zeros)
        ):
            raise Rejected("an equation of traces is malformed")
        known = sp.Add(*(traces.of(zeros[k]) for k in own.zeros))
        if not vanishes(traces.of_scalar(own.lhs) - traces.of_scalar(own.rhs) - known):
            raise Rejected("the traces do not come to the same")
        theorems.append(established(claim.about(own.lhs, own.rhs), [shared]))
    return theorems
