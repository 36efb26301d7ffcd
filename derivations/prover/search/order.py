"""Rewriting a symmetric matrix so that its sign shows: as a sum of terms FᵀPF, with P definite."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import difference, product, total, transposed
from etaproof.derivations.prover.kernel.conditions import Sign
from etaproof.derivations.prover.kernel.polynomial import Polynomial, Word
from etaproof.derivations.prover.kernel.scalar_algebra import is_positive
from etaproof.derivations.prover.search.completion import Completion
from etaproof.derivations.prover.search.points import generic_values
from etaproof.derivations.prover.search.words import Words

_DEEPEST, _RULES, _MOST_TERMS = 4, 12, 40


class Forms:
    def __init__(self, claim: Claim, most_tries: int) -> None:
        self.claim, self.words, self.tries = claim, Words(claim), most_tries
        self.facts, self.alphabet = self.words.facts, self.words.alphabet

    def showing(self, matrix: Expression, needed: Sign) -> Iterator[Expression]:
        """Forms that may equal the matrix, the simplest first."""
        polynomial = self.words.of(matrix)
        for depth in range(_DEEPEST + 1):
            if (form := self._form(polynomial, needed, depth)) is not None:
                yield form
            if depth == 1:
                yield from self._reduced(polynomial, needed, 2)

    def _form(self, matrix: Polynomial, needed: Sign, depth: int) -> Expression | None:
        if len(matrix.terms) > _MOST_TERMS:
            return None
        matrix = self.words.cancelled(matrix)
        if self.facts.sign(plain := self.words.expression(matrix)) >= needed:
            return plain
        if needed is Sign.SEMIDEFINITE and self._is_zero_at_a_point(plain):
            return sp.ZeroMatrix(*matrix.shape)
        if not depth or not matrix.terms or self.tries <= 0:
            return None
        self.tries -= 1
        ways = (
            self._peeled,
            self._assumed,
            self._projection,
            self._complements,
            self._squares,
        )
        forms = (form for way in ways for form in way(matrix, needed, depth - 1))
        return next((form for form in forms if self.facts.sign(form) >= needed), None)

    def _is_zero_at_a_point(self, matrix: Expression) -> bool:
        with suppress(Undefined):
            return bool(self._exactly and self._exactly.expression(matrix).is_zero_matrix)
        return False

    @cached_property
    def _exactly(self) -> Exactly | None:
        return next(generic_values(self.claim), None)

    def _around(self, outer: Polynomial, inner: Expression) -> Expression:
        """outer·inner·outerᵀ"""
        side = self.words.expression(self.words.cancelled(outer))
        if side.is_ZeroMatrix or inner.is_ZeroMatrix:
            return sp.ZeroMatrix(side.rows, side.rows)
        return sp.MatMul(side, inner, transposed(side))

    def _between(self, matrix: Polynomial, left: Word) -> Polynomial:
        """The terms of the form left·P·leftᵀ, as the sum of their P."""
        right, size, cut = self.alphabet.reversed(left), self._inner_size(matrix, left), len(left)
        inner = {
            word[cut : len(word) - cut]: c
            for word, c in matrix.terms.items()
            if len(word) >= 2 * cut and word[:cut] == left and word[len(word) - cut :] == right
        }
        return Polynomial((size, size), inner)

    def _inner_size(self, matrix: Polynomial, left: Word) -> Expression:
        return self.alphabet.shapes[left[-1]][1] if left else matrix.shape[0]

    def _peeled(self, matrix: Polynomial, needed: Sign, depth: int) -> Iterator[Expression]:
        left = next(iter(matrix.terms))[:1]
        inner = self._between(matrix, left)
        is_common = left and len(inner.terms) == len(matrix.terms)
        if is_common and (form := self._form(inner, needed, depth + 1)) is not None:
            yield self._around(self.alphabet.product(left), form)

    def _assumed(self, matrix: Polynomial, needed: Sign, depth: int) -> Iterator[Expression]:
        for larger, relation, smaller in self.claim.ordered:
            if larger.is_Matrix and larger.shape == matrix.shape:
                known = difference(larger, smaller)
                rest = Sign.SEMIDEFINITE if relation == ">" else needed
                if (form := self._form(matrix - self.words.of(known), rest, depth)) is not None:
                    yield total(matrix.shape, [known, form])

    def _projection(self, matrix: Polynomial, needed: Sign, depth: int) -> Iterator[Expression]:
        """A matrix that is a multiple of its own square."""
        if len(matrix.terms) ** 2 > _MOST_TERMS:
            return
        square, word = self.words.cancelled(matrix * matrix), min(matrix.terms, key=len)
        if word in square.terms and square.equals(
            matrix.scaled(c := square.terms[word] / matrix.terms[word])
        ):
            yield self._around(matrix, product(1 / c, sp.Identity(matrix.shape[0])))

    def _reduced(self, matrix: Polynomial, needed: Sign, depth: int) -> Iterator[Expression]:
        completion = Completion(self.words.translation.all_relations(), self.alphabet, [matrix])
        for _ in range(len(completion.zeros) + _RULES):
            completion.add_rule()
        if completion.reduce(terms := completion.terms_of(matrix)):
            found = Polynomial(
                matrix.shape, {w: completion.field.to_sympy(c) for w, c in terms.items()}
            )
            found = (found + self.alphabet.transposed(found)).scaled(sp.S.Half)
            if (form := self._form(found, needed, depth)) is not None:
                yield form

    def _complements(self, matrix: Polynomial, needed: Sign, depth: int) -> Iterator[Expression]:
        """The matrix is A − B·W·Bᵀ, where W inverts a matrix N that is semidefinite."""
        for letter in dict.fromkeys(k for word in matrix.terms for k in word):
            inverted = self.words.inverted_by(letter)
            if inverted and self.facts.sign(self.words.meanings[letter]):
                for weight, side in self._taken_off(matrix, letter):
                    inverse = self.alphabet.product((letter,)).scaled(weight)
                    rest = matrix + side * inverse * self.alphabet.transposed(side)
                    parts = self.words.cancelled(rest), side, inverse, inverted.scaled(1 / weight)
                    yield from self._by_schur(*parts, needed, depth)
                    yield from self._by_projection(*parts, needed, depth)

    def _taken_off(
        self, matrix: Polynomial, letter: int
    ) -> Iterator[tuple[Expression, Polynomial]]:
        """c > 0 and B, such that the terms with the letter W may be −c·B·W·Bᵀ."""
        shape = matrix.shape[0], self.alphabet.shapes[letter][0]
        for word, coefficient in matrix.terms.items():
            half = len(word) // 2
            is_centred = word[half : len(word) - half] == (letter,) and self._is_mirrored(word)
            if is_centred and is_positive(self.facts.with_signs(-coefficient)):
                end = word[half:]
                terms = (
                    (w[: -len(end)], c / coefficient)
                    for w, c in matrix.terms.items()
                    if w[-len(end) :] == end
                )
                yield -coefficient, Polynomial.of(shape, terms)

    def _is_mirrored(self, word: Word) -> bool:
        return self.alphabet.reversed(word) == word

    def _by_schur(
        self, a: Polynomial, b: Polynomial, w: Polynomial, n: Polynomial, needed: Sign, depth: int
    ) -> Iterator[Expression]:
        """A − BWBᵀ has the sign of N − BᵀA⁻¹B, if A is definite."""
        first = self.words.expression(a)
        if not self.facts.sign(first) or not (inverse := self.words.inverse(a)):
            return
        turned = self.alphabet.transposed(b)
        if (form := self._form(n - turned * inverse * b, needed, depth)) is None:
            return
        if needed is Sign.DEFINITE:  # by Woodbury's identity
            yield sp.Inverse(
                total(a.shape, [sp.Inverse(first), self._around(inverse * b, sp.Inverse(form))])
            )
        else:
            lost = Polynomial.identity(a.shape[0]) - b * w * turned * inverse
            yield total(a.shape, [self._around(lost, first), self._around(b * w, form)])

    def _by_projection(
        self, a: Polynomial, b: Polynomial, w: Polynomial, n: Polynomial, needed: Sign, depth: int
    ) -> Iterator[Expression]:
        """If N = GPGᵀ + M and B = HPGᵀ, then HPHᵀ − BWBᵀ is a sum of squares."""
        for word, coefficient in n.terms.items():
            for cut in range(len(word) // 2 + 1) if self._is_mirrored(word) else ():
                size = self._inner_size(n, word[:cut])
                middle = self.words.word(word[cut : len(word) - cut], size).scaled(coefficient)
                outer = self.words.word(word[:cut], size)
                others = self._form(
                    n - Polynomial(n.shape, {word: coefficient}), Sign.SEMIDEFINITE, 0
                )
                inverse = self.words.inverse(middle)
                if others is None or not inverse:
                    continue
                for divided in self._divided(b, self.alphabet.reversed(word[:cut]), size):
                    h = divided * inverse
                    form = self._form(a - h * middle * self.alphabet.transposed(h), needed, depth)
                    if form is not None:
                        lost = self._around(h - b * w * outer, self.words.expression(middle))
                        yield total(a.shape, [form, lost, self._around(b * w, others)])

    def _divided(self, matrix: Polynomial, end: Word, size: Expression) -> Iterator[Polynomial]:
        """Each Q for which the matrix is Q·end."""
        shape, cut = (matrix.shape[0], size), len(end)
        if all(word[len(word) - cut :] == end for word in matrix.terms):
            yield Polynomial.of(shape, ((w[: len(w) - cut], c) for w, c in matrix.terms.items()))
        for word, value in self.words.numbers().items() if end else ():
            if word[-cut:] == end and len(word) > cut:
                yield (matrix * self.alphabet.product(word[:-cut])).scaled(1 / value)

    def _squares(self, matrix: Polynomial, needed: Sign, depth: int) -> Iterator[Expression]:
        """F·P·Fᵀ + F·Nᵀ + N·Fᵀ is a square, less N·P⁻¹·Nᵀ."""
        positive = {
            word: c
            for word, c in matrix.terms.items()
            if self.facts.sign(self.words.expression(Polynomial(matrix.shape, {word: c})))
        }
        starts = dict.fromkeys(w[:cut] for w in positive for cut in range(len(w) // 2, -1, -1))
        for left in starts:
            whole = self._between(matrix, left)
            plain = self._between(Polynomial(matrix.shape, positive), left)
            singles = [Polynomial(plain.shape, {w: c}) for w, c in plain.terms.items()]
            choices = [whole, plain, *singles]
            for middle in (own for k, own in enumerate(choices) if own not in choices[:k]):
                yield from self._completed(matrix, positive, left, middle, needed, depth)

    def _completed(
        self,
        matrix: Polynomial,
        positive: dict[Word, Expression],
        left: Word,
        middle: Polynomial,
        needed: Sign,
        depth: int,
    ) -> Iterator[Expression]:
        size, cut, right = middle.shape[0], len(left), self.alphabet.reversed(left)
        outer = self.words.word(left, size)
        rest = matrix - outer * middle * self.alphabet.transposed(outer)
        cross = Polynomial.of(
            (size, matrix.shape[0]),
            (
                (word[cut:], c / 2 if word[len(word) - cut :] == right else c)
                for word, c in rest.terms.items()
                if word[:cut] == left and word not in positive
            ),
        )
        weight = self.words.expression(middle)
        if cross.terms and self.facts.sign(weight) and (inverse := self.words.inverse(middle)):
            shift = self.alphabet.transposed(cross) * inverse
            twice = outer * cross
            rest = rest - twice - self.alphabet.transposed(twice) - shift * cross
            if (form := self._form(rest, needed, depth)) is not None:
                yield total(matrix.shape, [self._around(outer + shift, weight), form])


def as_one_trace(excess: Expression) -> Expression | None:
    """A symmetric matrix whose trace is the scalar, if that is linear in traces of one size."""
    terms = [
        term.as_independent(sp.Trace, as_Add=False)
        for term in sp.Add.make_args(sp.expand(excess, deep=False))
    ]
    atoms = [atom for _, atom in terms if atom != 1]
    if not atoms or not all(
        isinstance(own, sp.Trace) and own.arg.shape == atoms[0].arg.shape for own in atoms
    ):
        return None
    shape = atoms[0].arg.shape
    parts = (
        product(c / shape[0], sp.Identity(shape[0])) if own == 1 else product(c, own.arg)
        for c, own in terms
    )
    matrix = total(shape, parts)
    return product(sp.S.Half, total(shape, [matrix, transposed(matrix)]))
