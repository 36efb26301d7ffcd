"""Matrix expressions as sums of products, and back, for searches that take them apart."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import Shape, product, total
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.polynomial import Polynomial, Word
from etaproof.derivations.prover.kernel.translation import Translation
from etaproof.derivations.prover.kernel.working_out import conditions_of

type Term = tuple[Word, Expression]


@lru_cache(maxsize=1024)
def name_of(node: Expression) -> str:
    """By which expressions are put in an order. SymPy's `str` is slow, since it sorts."""
    if not node.args or node.is_symbol:
        return str(getattr(node, "name", node))
    return f"{type(node).__name__}({', '.join(map(name_of, node.args))})"


def expression_of(polynomial: Polynomial, meanings: Sequence[Expression]) -> Expression:
    unit = sp.Identity(polynomial.shape[0])
    terms = sorted(polynomial.terms.items(), key=lambda term: (len(term[0]), term[0]))
    return total(polynomial.shape, (product(c, unit, *(meanings[k] for k in w)) for w, c in terms))


class Words:
    def __init__(self, claim: Claim) -> None:
        self.claim, self.facts = claim, Definiteness(claim)
        self.translation = Translation(claim)
        self.alphabet, self.meanings = self.translation.alphabet, self.translation.meanings
        self.translation.all_relations()
        needed = conditions_of(claim, claim.expressions)
        self._inverted = [own.expression for own in needed if own.must_be == "invertible"]

    def of(self, node: Expression) -> Polynomial:
        return self.cancelled(self.translation.of(node))

    def expression(self, polynomial: Polynomial) -> Expression:
        return expression_of(polynomial, self.meanings)

    def word(self, word: Word, size: Expression) -> Polynomial:
        """`size` is that of the empty word."""
        return self.alphabet.product(word) if word else Polynomial.identity(size)

    def sum(self, shape: Shape, terms: Iterable[Term]) -> Polynomial:
        return self.cancelled(Polynomial.of(shape, terms))

    def numbers(self) -> dict[Word, Expression]:
        """The products that are multiples of I, such as A·A⁻¹."""
        pairs = (own.terms for own in self.translation.relations if len(own.terms) == 2)
        return {max(own): -own[()] / own[max(own)] for own in pairs if () in own}

    def cancelled(self, polynomial: Polynomial) -> Polynomial:
        numbers = self.numbers()

        def shortest(word: Word, coefficient: Expression) -> Term:
            for part, value in numbers.items():
                for k in range(len(word) - len(part) + 1):
                    if word[k : k + len(part)] == part:
                        return shortest(word[:k] + word[k + len(part) :], coefficient * value)
            return word, sp.factor(coefficient) if coefficient.is_Add else coefficient

        summed = Polynomial.of(
            polynomial.shape, (shortest(*own) for own in polynomial.terms.items())
        )
        return Polynomial.of(summed.shape, (shortest(*own) for own in summed.terms.items()))

    def inverted_by(self, letter: int) -> Polynomial | None:
        """What the letter is the inverse of."""
        meaning = self.meanings[letter]
        if isinstance(meaning, sp.Transpose):
            found = self.inverted_by(self.alphabet.transposes[letter])
            return found and self.alphabet.transposed(found)
        return self.of(meaning.arg) if isinstance(meaning, sp.Inverse) else None

    def inverse(self, matrix: Polynomial) -> Polynomial | None:
        """None unless it exists wherever the claim's sides do."""
        if matrix.shape[0] != matrix.shape[1] or not matrix.terms:
            return None
        (word, coefficient), *others = matrix.terms.items()
        is_square = all(self.alphabet.shapes[k] == matrix.shape for k in word)
        if others or not is_square or (len(word) == 1 and coefficient == 1):
            found = self.inverted_by(word[0]) if len(word) == 1 and not others else None
            node = self.expression(matrix)
            return found or (self.of(sp.Inverse(node)) if self._is_invertible(node) else None)
        whole = Polynomial.identity(matrix.shape[0]).scaled(1 / coefficient)
        for letter in word:
            if (own := self.inverse(self.alphabet.product((letter,)))) is None:
                return None
            whole = own * whole
        return None if self.facts.needed_to_invert(coefficient) else self.cancelled(whole)

    def _is_invertible(self, node: Expression) -> bool:
        return all(
            any(self.of(own.expression).equals(self.of(known)) for known in self._inverted)
            for own in self.facts.needed_to_invert(node)
        )
