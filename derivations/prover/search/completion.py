"""Untrusted: looking for a certificate by noncommutative Gröbner completion.

Each zero becomes a rule that rewrites its leading word into smaller ones. Where two leading words
overlap, the two ways of rewriting give a new zero. This goes on, shortest overlaps first, until the
goal rewrites to nothing. It need not end, so the caller bounds the work.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import sympy as sp
from sympy.polys.fields import sfield

from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.matrices import Certificate, Flip, Line, Multiple
from etaproof.derivations.prover.kernel.polynomial import Alphabet, Polynomial, Word
from etaproof.derivations.prover.kernel.scalar_algebra import vanishes
from etaproof.derivations.prover.kernel.translation import Translation

type Terms = dict[Word, Any]
type Recipe = list[tuple[Any, Word, int, Word]]
"""A sum of multiples of zeros, as the kernel's `Multiple` but with coefficients in the field."""


def find_certificate(claim: Claim, most_rules: int) -> Certificate | None:
    """A certificate for the claim, if one turns up before `most_rules` rules have been made."""
    translation = Translation(claim)
    goal = translation.goal()
    completion = Completion(translation.all_relations(), translation.alphabet, [goal])
    return completion.run(completion.terms_of(goal), most_rules)


def word_order(word: Word) -> tuple[int, Word]:
    return len(word), word


class Completion:
    def __init__(
        self, relations: Sequence[Polynomial], alphabet: Alphabet, others: Sequence[Polynomial] = ()
    ) -> None:
        """The coefficients of `others` are in its field too."""
        polynomials, self.alphabet = [*others, *relations], alphabet
        coefficients = list({c: None for p in polynomials for c in p.terms.values()})
        if all(c.is_Rational for c in coefficients):
            self.field, values = sp.QQ, [sp.QQ.from_sympy(c) for c in coefficients]
        else:
            field, values = sfield(coefficients)
            self.field = field.to_domain()
        self._values = dict(zip(coefficients, values, strict=True))
        self.zeros = list(map(self.terms_of, relations))
        self.first_line = len(self.zeros)
        self.lines: list[Flip | Recipe] = []
        self.rules: dict[Word, int] = {}
        self.flipped: set[Word] = set()
        self.queue: list[tuple[int, int, Recipe]] = []
        self.tickets = count()
        for source in range(len(self.zeros)):
            self._schedule(0, [(self.field.one, (), source, ())])

    def terms_of(self, polynomial: Polynomial) -> Terms:
        values = self._values
        return {word: values[c] for word, c in polynomial.terms.items() if values[c]}

    def run(self, goal: Terms, most_rules: int) -> Certificate | None:
        remainder, taken = dict(goal), list[tuple[Any, Word, int, Word]]()
        for _ in range(most_rules):
            taken += self.reduce(remainder)
            if not remainder:
                break
            self._add_flips(remainder)
            if not self.add_rule():
                break
        # Roots and the like are independent symbols to the field, but not to the kernel.
        if all(vanishes(self.field.to_sympy(c)) for c in remainder.values()):
            last = [(-c, left, source, right) for c, left, source, right in taken]
            return self.certificate([last]) if last else ()
        return None

    def _schedule(self, length: int, recipe: Recipe) -> None:
        heapq.heappush(self.queue, (length, next(self.tickets), recipe))

    def _record(self, line: Flip | Recipe, terms: Terms) -> int:
        self.lines.append(line)
        self.zeros.append(terms)
        return len(self.zeros) - 1

    def add(self, terms: Terms, factor: Any, left: Word, source: int, right: Word) -> None:
        for word, coefficient in self.zeros[source].items():
            key = left + word + right
            terms[key] = terms.get(key, self.field.zero) + factor * coefficient
            if not terms[key]:
                del terms[key]

    def reduce(self, terms: Terms) -> Recipe:
        """Rewrite `terms` in place as far as the rules go, and return what was added to them."""
        added: Recipe = []
        settled: set[Word] = set()
        while waiting := terms.keys() - settled:
            word = max(waiting, key=word_order)
            for start, end in _spans(word):
                if (source := self.rules.get(word[start:end])) is not None:
                    factor = -terms[word] / self.zeros[source][word[start:end]]
                    added.append((factor, word[:start], source, word[end:]))
                    self.add(terms, *added[-1])
                    break
            else:
                settled.add(word)
        return added

    def add_rule(self) -> bool:
        """Work through the queue until something new is learnt."""
        while self.queue:
            recipe = heapq.heappop(self.queue)[2]
            terms: Terms = {}
            for multiple in recipe:
                self.add(terms, *multiple)
            recipe = recipe + self.reduce(terms)
            # A zero that leads with the empty word says I = 0: the sides are defined nowhere.
            if lead := max(terms, key=word_order, default=()):
                self._install(lead, self._record(recipe, terms))
                self._add_flips(terms)
                return True
        return False

    def _install(self, lead: Word, source: int) -> None:
        for other in list(self.rules):
            if any(other[start:end] == lead for start, end in _spans(other)):
                self._schedule(0, [(self.field.one, (), self.rules.pop(other), ())])
        self.rules[lead] = source
        for other in self.rules:
            for first, second in dict.fromkeys([(lead, other), (other, lead)]):
                self._schedule_overlaps(first, second)

    def _schedule_overlaps(self, first: Word, second: Word) -> None:
        a, b = self.rules[first], self.rules[second]
        for shared in range(1, min(len(first), len(second))):
            if first[-shared:] == second[:shared]:
                recipe: Recipe = [
                    (self.zeros[b][second], (), a, second[shared:]),
                    (-self.zeros[a][first], first[:-shared], b, ()),
                ]
                self._schedule(len(first) + len(second) - shared, recipe)

    def _add_flips(self, terms: Terms) -> None:
        """1×1 words are endless in number, so each is related to its transpose when it is met."""
        shapes, one = self.alphabet.shapes, self.field.one
        for word in terms:
            for start, end in _spans(word):
                if shapes[word[start]][0] == 1 == shapes[word[end - 1]][1]:
                    part = word[start:end]
                    mirror = self.alphabet.reversed(part)
                    if part != mirror and part not in self.flipped:
                        self.flipped |= {part, mirror}
                        source = self._record(Flip(part), {part: one, mirror: -one})
                        self._schedule(len(part), [(one, (), source, ())])

    def certificate(self, last: Sequence[Recipe]) -> Certificate:
        """The lines that those rest on, renumbered, and then those."""
        lines = dict(enumerate([*self.lines, *last], start=self.first_line))
        needed = set(list(lines)[len(self.lines) :])
        for number, line in reversed(lines.items()):
            if number in needed and not isinstance(line, Flip):
                needed.update(source for _, _, source, _ in line)
        kept = sorted(needed & lines.keys())
        renumbered = {old: new for new, old in enumerate(kept, start=self.first_line)}

        def converted(line: Flip | Recipe) -> Line:
            if isinstance(line, Flip):
                return line
            return tuple(
                Multiple(self.field.to_sympy(c), left, renumbered.get(source, source), right)
                for c, left, source, right in line
            )

        return tuple(converted(lines[number]) for number in kept)


def _spans(word: Word) -> Iterator[tuple[int, int]]:
    for length in range(1, len(word) + 1):
        for start in range(len(word) - length + 1):
            yield start, start + length
