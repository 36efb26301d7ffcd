"""Trusted: polynomials whose letters are matrices, and so have shapes and do not commute."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.kernel.building import Shape
from etaproof.derivations.prover.kernel.scalar_algebra import vanishes

type Word = tuple[int, ...]
"""A product of letters, by their numbers. The empty word is an identity matrix."""


def _times(a: Expression, b: Expression) -> Expression:
    return b if a is sp.S.One else a if b is sp.S.One else a * b


class ShapeMismatch(Exception):
    """A sum or product of matrices that do not fit."""


@dataclass(frozen=True)
class Polynomial:
    shape: Shape
    terms: Mapping[Word, Expression]

    @staticmethod
    def of(shape: Shape, terms: Iterable[tuple[Word, Expression]]) -> Polynomial:
        collected = defaultdict(list)
        for word, coefficient in terms:
            collected[word].append(coefficient)
        sums = {word: sp.Add(*own) if own[1:] else own[0] for word, own in collected.items()}
        return Polynomial(
            shape, {word: total for word, total in sums.items() if total is not sp.S.Zero}
        )

    @staticmethod
    def identity(size: Expression) -> Polynomial:
        return Polynomial((size, size), {(): sp.S.One})

    def __add__(self, other: Polynomial) -> Polynomial:
        if self.shape != other.shape:
            raise ShapeMismatch(f"{self.shape} plus {other.shape}")
        return Polynomial.of(self.shape, [*self.terms.items(), *other.terms.items()])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other.scaled(sp.S.NegativeOne)

    def __mul__(self, other: Polynomial) -> Polynomial:
        if self.shape[1] != other.shape[0]:
            raise ShapeMismatch(f"{self.shape} times {other.shape}")
        products = (
            (u + v, _times(a, b)) for u, a in self.terms.items() for v, b in other.terms.items()
        )
        return Polynomial.of((self.shape[0], other.shape[1]), products)

    def scaled(self, factor: Expression) -> Polynomial:
        return Polynomial.of(
            self.shape, ((word, _times(factor, c)) for word, c in self.terms.items())
        )

    def equals(self, other: Polynomial) -> bool:
        return self.shape == other.shape and all(map(vanishes, (self - other).terms.values()))


class Alphabet:
    """The letters in use: the shape of each, and which letter is its transpose."""

    def __init__(self) -> None:
        self.shapes: list[Shape] = []
        self.transposes: list[int] = []

    def new_letter(self, shape: Shape, *, symmetric: bool) -> Polynomial:
        letter = len(self.shapes)
        self.shapes += [shape] if symmetric else [shape, (shape[1], shape[0])]
        self.transposes += [letter] if symmetric else [letter + 1, letter]
        return self.product((letter,))

    def product(self, word: Word) -> Polynomial:
        """A word of at least one letter as a polynomial; ShapeMismatch unless its letters fit."""
        first, *others = (Polynomial(self.shapes[letter], {(letter,): sp.S.One}) for letter in word)
        for factor in others:
            first *= factor
        return first

    def reversed(self, word: Word) -> Word:
        """The word's transpose."""
        return tuple(self.transposes[letter] for letter in word[::-1])

    def transposed(self, polynomial: Polynomial) -> Polynomial:
        rows, columns = polynomial.shape
        terms = ((self.reversed(word), c) for word, c in polynomial.terms.items())
        return Polynomial.of((columns, rows), terms)
