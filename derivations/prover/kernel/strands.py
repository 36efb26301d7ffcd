"""Trusted: a formula as a polynomial in random columns, whose terms may have a factor exp(…).

A term is a product of constant matrices, the strands, with a label on each of their two indices.
A label k ≥ 0 means that the index is summed against the kth random column. So xᵀAx is the one
strand (x, A, x), and xxᵀ is (ROW, I, x) and (x, I, COLUMN). A random scalar is a column of size 1.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.kernel.building import Shape, product, total, transposed

ROW, COLUMN = -1, -2
"""The indices of a term that is a matrix."""
SHUT = -3
"""An index that has only one value."""
FIRST, SECOND = -4, -5
"""Indices that are about to be summed over."""
UNIT = sp.Identity(1)


class Strand(NamedTuple):
    start: int
    matrix: Expression
    end: int

    def starting_at(self, label: int) -> Strand:
        return self if self.start == label else Strand(self.end, flipped(self.matrix), self.start)


class Term(NamedTuple):
    """scale · exp(exponent) · the strands. The exponent is random, or 0."""

    scale: Expression
    strands: tuple[Strand, ...] = ()
    exponent: Expression = sp.S.Zero

    @property
    def random_ends(self) -> list[int]:
        return [label for own in self.strands for label in (own.start, own.end) if label >= 0]

    def relabelled(self, new: Mapping[int, int]) -> Term:
        strands = (Strand(new.get(a, a), matrix, new.get(b, b)) for a, matrix, b in self.strands)
        return self._replace(strands=tuple(strands))

    def marked(self, label: int, mark: int) -> Iterator[Term]:
        """With the mark in the place of the label, at each end that has it in turn."""
        for k, own in enumerate(self.strands):
            others = self.strands[:k] + self.strands[k + 1 :]
            if own.start == label:
                yield self._replace(strands=(own._replace(start=mark), *others))
            if own.end == label:
                yield self._replace(strands=(own._replace(end=mark), *others))

    def summed(self, label: int, *further: Strand) -> Term:
        """Over the index at the two ends that have the label, `further` strands included."""
        met, others = sp.sift(
            (*self.strands, *further), lambda own: label in (own.start, own.end), binary=True
        )
        if len(met) == 1:
            return Term(self.scale * traced(met[0].matrix), tuple(others), self.exponent)
        left, right = met if met[0].end == label else met[::-1]
        left = left if left.end == label else left.starting_at(left.end)
        right = right.starting_at(label)
        scale, matrix = _parted(product(left.matrix, right.matrix))
        if left.start == right.end == SHUT or matrix.is_ZeroMatrix:
            scale *= traced(matrix)
        else:
            others.append(Strand(left.start, matrix, right.end))
        return Term(self.scale * scale, tuple(others), self.exponent)


def expanded(node: Expression, variables: Sequence[Expression]) -> list[Term]:
    one = sp.S.One
    if not node.has(*variables):
        return [Term(one, (Strand(ROW, node, COLUMN),)) if node.is_Matrix else Term(node)]
    if node in variables:
        label = variables.index(node)
        if not node.is_Matrix:
            return [Term(one, (Strand(SHUT, UNIT, label),))]
        return [Term(one, (Strand(ROW, sp.Identity(node.rows), label), Strand(SHUT, UNIT, COLUMN)))]
    if isinstance(node, sp.exp):
        return [Term(one, (), node.exp)]
    if isinstance(node, sp.Add):
        return merged(term for part in node.args for term in expanded(part, variables))
    if isinstance(node, sp.Mul):
        return reduce(_multiplied, (expanded(part, variables) for part in node.args))
    if isinstance(node, (sp.Pow, sp.MatPow)) and node.exp.is_Integer and node.exp > 0:
        return reduce(_multiplied, [expanded(node.base, variables)] * int(node.exp))
    if isinstance(node, sp.Transpose):
        return [t.relabelled({ROW: COLUMN, COLUMN: ROW}) for t in expanded(node.arg, variables)]
    if isinstance(node, sp.Trace):
        terms = expanded(node.arg, variables)
        return merged(t.relabelled({ROW: FIRST, COLUMN: FIRST}).summed(FIRST) for t in terms)
    raise OutOfScope(
        f"no expectation of {node} is known: it is not a polynomial in the random variables, or "
        "one times the exponential of a linear form"
    )


def _multiplied(left: Sequence[Term], right: Sequence[Term]) -> list[Term]:
    return merged(_times(a, b) for a in left for b in right)


def _times(a: Term, b: Term) -> Term:
    are_matrices = all(any(t.marked(ROW, ROW)) for t in (a, b))
    if are_matrices:
        a, b = a.relabelled({COLUMN: FIRST}), b.relabelled({ROW: FIRST})
    term = Term(a.scale * b.scale, a.strands + b.strands, a.exponent + b.exponent)
    return term.summed(FIRST) if are_matrices else term


def merged(terms: Iterable[Term]) -> list[Term]:
    """Like terms become one, and those that are zero go."""
    scales = defaultdict(list)
    for scale, strands, exponent in terms:
        scales[tuple(sorted(strands, key=lambda own: (own.start, own.end))), exponent].append(scale)
    return [Term(scale, *key) for key, own in scales.items() if (scale := sp.Add(*own)) != 0]


def matrix_of(term: Term) -> Expression:
    """Of a term with no random end: one strand, or a column and a row."""
    strands = sorted(term.strands, key=lambda own: ROW not in (own.start, own.end))
    factors = (own.starting_at(at).matrix for own, at in zip(strands, (ROW, SHUT), strict=False))
    return product(term.scale, *factors)


def collected(shape: Shape, matrices: Iterable[Expression]) -> Expression:
    """Their sum, with multiples of one matrix put together."""
    scales = defaultdict(list)
    for own in matrices:
        for scale, matrix in map(_parted, own.args if own.is_MatAdd else [own]):
            scales[matrix].append(scale)
    return total(shape, (product(sp.Add(*own), matrix) for matrix, own in scales.items()))


def flipped(matrix: Expression) -> Expression:
    """Its transpose, with sums and products opened."""
    if isinstance(matrix, sp.MatMul):
        return product(*(flipped(own) if own.is_Matrix else own for own in matrix.args[::-1]))
    if isinstance(matrix, sp.MatAdd):
        return sp.MatAdd(*map(flipped, matrix.args))
    return transposed(matrix)


def traced(matrix: Expression) -> Expression:
    scale, matrix = _parted(matrix)
    if matrix.is_ZeroMatrix:
        return sp.S.Zero
    if isinstance(matrix, sp.MatAdd):
        return scale * sp.Add(*map(traced, matrix.args))
    return scale * (matrix.rows if matrix.is_Identity else sp.Trace(matrix))


def _parted(matrix: Expression) -> tuple[Expression, Expression]:
    if not isinstance(matrix, sp.MatMul):
        return sp.S.One, matrix
    scale, factors = matrix.as_coeff_matrices()
    return scale, product(*factors)
