"""Writing one determinant of a claim in terms of others.

A sum can be turned into another matrix with a related determinant, by taking out a factor or by
Sylvester's identity. Two determinants are related if such moves lead from both to one matrix.
Matrices are compared by their values at one point, and only what is found is proved.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import determinants, logic
from etaproof.derivations.prover.kernel.conditions import Sign
from etaproof.derivations.prover.kernel.polynomial import Polynomial
from etaproof.derivations.prover.kernel.scalars import by_combination
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem
from etaproof.derivations.prover.search.points import generic_values
from etaproof.derivations.prover.search.words import Words, name_of

type Equal = Callable[[Claim], Theorem | None]
_MOST_MOVES, _MOST_TERMS = 2, 6


@dataclass(frozen=True)
class _Move:
    """From before·(I + left·right) to I + right·left, or from before·left·after to left."""

    before: Polynomial | None
    left: Polynomial
    right: Polynomial | None = None
    after: Polynomial | None = None


@dataclass(frozen=True)
class _Path:
    start: Expression
    end: Polynomial
    moves: tuple[_Move, ...] = ()


def by_laws(claim: Claim) -> list[Theorem]:
    found = []
    for matrix in _matrices(claim):
        with suppress(Rejected):
            found.append(determinants.law_for(claim, matrix))
    return found


def _matrices(claim: Claim) -> list[Expression]:
    atoms = sp.Tuple(claim.lhs, claim.rhs).atoms(sp.Determinant)
    return sorted((atom.arg for atom in atoms), key=sp.default_sort_key)


def by_moves(claim: Claim, equal: Equal) -> list[Theorem]:
    """At most one equation, since it may bring in determinants that are to be looked at too."""
    matrices = _matrices(claim)
    for exactly in generic_values(replace(claim, given=(), ordered=())) if matrices else ():
        with suppress(Undefined):
            found = _Search(claim, equal, exactly).relation(matrices)
            return [found] if found else []
    return []


class _Search:
    def __init__(self, claim: Claim, equal: Equal, exactly: Exactly) -> None:
        self.claim, self.equal, self.exactly = claim, equal, exactly
        self.words = Words(claim)

    def relation(self, matrices: list[Expression]) -> Theorem | None:
        paths = [_Path(own, self.words.of(own)) for own in matrices]
        reached: dict[Expression, _Path] = {}
        for depth in range(_MOST_MOVES + 1):
            fresh = []
            for path in paths:
                if self._falls_apart(path) and (found := self._followed(path)):
                    return found
                value = self.exactly.expression(self.words.expression(path.end))
                other = reached.get(value) or reached.get(value.T)
                if other is None:
                    reached[value] = path
                    fresh.append(path)
                elif other.start != path.start and (found := self._joined(path, other)):
                    return found
            paths = [own for path in fresh * (depth < _MOST_MOVES) for own in self._onward(path)]
        return None

    def _falls_apart(self, path: _Path) -> bool:
        """Whether a law takes the matrix that it ends at to simpler ones."""
        matrix = self.words.expression(path.end)
        if matrix.rows == 1 or not path.end.terms:
            return True
        (word, _), *others = path.end.terms.items()
        is_square = all(self.words.alphabet.shapes[k] == matrix.shape for k in word)
        return not others and (is_square or not path.moves) and matrix != path.start

    def _onward(self, path: _Path) -> Iterator[_Path]:
        for move in self._moves(path.end) if 1 < len(path.end.terms) <= _MOST_TERMS else ():
            end = move.left
            if move.right:
                end = Polynomial.identity(move.right.shape[0]) + move.right * move.left
            yield _Path(path.start, self.words.cancelled(end), (*path.moves, move))

    def _moves(self, matrix: Polynomial) -> Iterator[_Move]:
        words, terms, shape = self.words, dict(matrix.terms), matrix.shape
        for is_left in (True, False):
            for letter in dict.fromkeys(word[is_left - 1] for word in terms if word):
                factor = words.alphabet.product((letter,))
                inside = [(w[1:] if is_left else w[:-1], c) for w, c in terms.items()]
                if factor.shape == shape and all(w and w[is_left - 1] == letter for w in terms):
                    rest = words.sum(shape, inside)
                elif inverse := words.inverse(factor):
                    rest = words.cancelled(inverse * matrix if is_left else matrix * inverse)
                else:
                    continue
                yield _Move(factor, rest) if is_left else _Move(None, rest, after=factor)
        for size in range(1, len(terms)):
            for kept in combinations(terms, size):
                part = Polynomial(shape, {word: terms[word] for word in kept})
                others = matrix - part
                if (len(kept) == 1 or len(others.terms) == 1) and (inverse := words.inverse(part)):
                    yield from self._turns(part, words.cancelled(inverse * others))

    def _turns(self, part: Polynomial, rest: Polynomial) -> Iterator[_Move]:
        """The matrix is part·(I + rest). What all of rest begins with can go to its end."""
        size, first = part.shape[0], next(iter(rest.terms), ())
        yield _Move(part, Polynomial.identity(size) + rest)
        for cut in range(1, len(first) + 1):
            if all(word[:cut] == first[:cut] for word in rest.terms):
                left = self.words.alphabet.product(first[:cut])
                right = ((word[cut:], c) for word, c in rest.terms.items())
                yield _Move(part, left, Polynomial.of((left.shape[1], size), right))

    def _followed(self, path: _Path) -> Theorem | None:
        """det(start) = factors · det(end)."""
        claim, expression, matrix = self.claim, self.words.expression, path.start
        lemmas = []
        for move in path.moves:
            inner = expression(move.left)
            if move.right:
                swap = determinants.sylvester(claim, inner, expression(move.right))
                inner = swap.claim.lhs.arg
            outer = [own and expression(own) for own in (move.before, move.after)]
            factors = [_whole(own) for own in (outer[0], inner, outer[1]) if own is not None]
            lemmas += [self._same(matrix, sp.MatMul(*factors))]
            lemmas += [determinants.law_for(claim, sp.MatMul(*factors))]
            lemmas += [self._same(_whole(inner), inner), *([swap] if move.right else [])]
            matrix = swap.claim.rhs.arg if move.right else inner
            for own in filter(None, outer):
                lemmas += [self._same(_whole(own), own)]
        lemmas.append(self._same(matrix, expression(path.end)))
        proved = [own for own in lemmas if own]
        is_whole = len(proved) == len(lemmas)
        return logic.congruence(claim, sp.Determinant(path.start), proved) if is_whole else None

    def _same(self, matrix: Expression, other: Expression) -> Theorem | None:
        """Their determinants are equal, since they are."""
        if matrix == other:
            return logic.by_assumption(self.claim.about(sp.S.Zero, sp.S.Zero))
        equation = self.equal(self.claim.about(matrix, other))
        return equation and logic.congruence(self.claim, sp.Determinant(matrix), [equation])

    def _joined(self, first: _Path, second: _Path) -> Theorem | None:
        """The determinant of which less is known is put in terms of the other."""
        kept, dropped = sorted((first, second), key=lambda path: self._rank(path.start))
        ends = [self.words.expression(path.end) for path in (kept, dropped)]
        link = [self._same(ends[1], ends[0])]
        if link[0] is None:
            link = [self._same(ends[1], turned := sp.Transpose(ends[0]))]
            link.append(determinants.law_for(self.claim, turned))
        old, new = self._followed(kept), self._followed(dropped)
        if not (old and new and link[0]):
            return None
        new = logic.chained(
            [new, logic.congruence(self.claim, new.claim.rhs, [k for k in link if k])]
        )
        ratio = new.claim.rhs / old.claim.rhs
        claim = self.claim.about(new.claim.lhs, ratio * old.claim.lhs)
        return by_combination(claim, [(sp.S.One, new), (-ratio, old)])

    def _rank(self, matrix: Expression) -> tuple[int, int]:
        return Sign.DEFINITE - self.words.facts.sign(matrix), len(name_of(matrix))


def _whole(matrix: Expression) -> Expression:
    """A product as one factor, which the law for products then keeps together."""
    return sp.MatAdd(matrix) if isinstance(matrix, sp.MatMul) else matrix
