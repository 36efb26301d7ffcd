"""Giving the traces in a claim one spelling, first by the laws alone and then by its relations."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import product
from etaproof.derivations.prover.kernel.polynomial import Word
from etaproof.derivations.prover.kernel.theorem import Theorem
from etaproof.derivations.prover.kernel.traces import TraceEquation, Traces, by_traces, rotations
from etaproof.derivations.prover.search.completion import Completion, Recipe, Terms
from etaproof.derivations.prover.search.words import name_of

type Key = tuple[int, tuple[Word, ...], str]
"""A word's length and its cycles; or, for the empty word, its size."""
type Row = dict[Any, Any]
"""A sum of traces that is zero, by their keys; and by their numbers, the multiples that give it."""

_WORDS_OF_A_RULE = 6


def expanded(claim: Claim) -> list[Theorem]:
    """Each trace as a polynomial in the traces of products."""
    traces = Traces(claim)
    values = {atom: traces.of(own) for atom, own in traces.polynomials.items()}
    atoms = {symbol: _trace(traces, cycle) for cycle, symbol in traces.symbols.items()}
    equations = [TraceEquation(atom, value.xreplace(atoms)) for atom, value in values.items()]
    changed = [own for own in equations if own.lhs != own.rhs]
    return by_traces(claim, changed) if changed else []


def _trace(traces: Traces, cycle: Word) -> Expression:
    """Spelt in a way that does not depend on how the letters are numbered."""
    alphabet, meanings = traces.translation.alphabet, traces.translation.meanings
    names = {k: name_of(meanings[k]) for k in {*cycle, *alphabet.reversed(cycle)}}
    word = min(
        [*rotations(cycle), *rotations(alphabet.reversed(cycle))],
        key=lambda own: (alphabet.shapes[own[0]][0] != 1, [names[k] for k in own]),
    )
    return sp.Trace(product(*(meanings[letter] for letter in word)))


def reduced(claim: Claim, most_rules: int) -> list[Theorem]:
    """Each trace in terms of those of the shortest products that the relations lead to."""
    traces = Traces(claim)
    if not (traces.relations and traces.polynomials):
        return []
    return _Reduction(claim, traces, most_rules).theorems()


class _Reduction:
    """A rule can apply at any rotation of a word, and each way gives a linear relation."""

    def __init__(self, claim: Claim, traces: Traces, most_rules: int) -> None:
        self.claim, self.traces = claim, traces
        self.alphabet, goals = traces.translation.alphabet, list(traces.polynomials.values())
        self.completion = Completion(traces.relations, self.alphabet, goals)
        for _ in range(len(traces.relations) + most_rules):
            if not self.completion.add_rule():
                break
        self.most_words = _WORDS_OF_A_RULE * most_rules
        self.done = 0
        self.sizes: dict[str, Expression] = {}
        self.words: dict[Key, Word] = {}
        self.pivots: dict[Key, Row] = {}
        self.multiples: list[tuple[int, Word, Expression]] = []

    def theorems(self) -> list[Theorem]:
        rows = {
            atom: self._row(self.completion.terms_of(own), own.shape[0])
            for atom, own in self.traces.polynomials.items()
        }
        self._relate_all()
        self._add_longer_words()
        self._relate_all()
        equations, lines = [], list[Recipe]()
        for atom, row in rows.items():
            if self._reduce(row):
                own = self._lines(row)
                equations.append(
                    (atom, self._scalar(row), range(len(lines), len(lines) + len(own)))
                )
                lines += own
        certificate = self.completion.certificate(lines)
        first = len(self.traces.relations) + len(certificate) - len(lines)
        numbered = [TraceEquation(a, b, tuple(first + k for k in ks)) for a, b, ks in equations]
        return by_traces(self.claim, numbered, certificate) if numbered else []

    def _row(self, terms: Terms, size: Expression) -> Row:
        row: Row = {}
        for word, coefficient in terms.items():
            key = len(word), tuple(self.traces.cycles(word)), "" if word else str(size)
            self.words.setdefault(key, word)
            self.sizes[key[2]] = size
            _add(row, coefficient, {key: self.completion.field.one})
        return row

    def _add_longer_words(self) -> None:
        """Two traces may be related only through a longer one that rules take to both."""
        shapes, one = self.alphabet.shapes, self.completion.field.one
        endings = [(), *((letter,) for letter in range(len(shapes)))]
        for lead in sorted(self.completion.rules, key=len):
            rows, columns = shapes[lead[0]][0], shapes[lead[-1]][1]
            for end in endings if len(self.words) < self.most_words else ():
                if (shapes[end[0]] == (columns, rows)) if end else rows == columns:
                    self._row({lead + end: one}, rows)

    def _relate_all(self) -> None:
        while self.done < len(self.words):
            waiting, self.done = list(self.words.values())[self.done :], len(self.words)
            for word in waiting:
                for source, rest in self._rewrites(word):
                    terms: Terms = {}
                    self.completion.add(terms, self.completion.field.one, (), source, rest)
                    size = self.alphabet.shapes[max(terms, key=len)[0]][0]
                    row = self._row(terms, size) | {len(self.multiples): self.completion.field.one}
                    self.multiples.append((source, rest, size))
                    self._reduce(row)
                    if keys := [key for key in row if isinstance(key, tuple) and key[0]]:
                        self.pivots[max(keys)] = row
                    if len(self.words) > self.most_words:
                        break

    def _rewrites(self, word: Word) -> Iterator[tuple[int, Word]]:
        rules = self.completion.rules
        for turned in dict.fromkeys([*rotations(word), *rotations(self.alphabet.reversed(word))]):
            for end in range(1, len(turned) + 1):
                if turned[:end] in rules:
                    yield rules[turned[:end]], turned[end:]

    def _reduce(self, row: Row) -> bool:
        """In place. Whether that changed it."""
        is_changed = False
        while key := max(row.keys() & self.pivots.keys(), default=None):
            _add(row, -row[key] / self.pivots[key][key], self.pivots[key])
            is_changed = True
        return is_changed

    def _lines(self, row: Row) -> list[Recipe]:
        """One for each size of matrix, since only those of one size can be added."""
        by_size: dict[Expression, Recipe] = {}
        for number, coefficient in row.items():
            if isinstance(number, int):
                source, rest, size = self.multiples[number]
                by_size.setdefault(size, []).append((-coefficient, (), source, rest))
        return list(by_size.values())

    def _scalar(self, row: Row) -> Expression:
        terms = []
        for key, coefficient in row.items():
            if isinstance(key, tuple):
                factors = [_trace(self.traces, cycle) for cycle in key[1]] or [self.sizes[key[2]]]
                terms.append(sp.Mul(self.completion.field.to_sympy(coefficient), *factors))
        return sp.Add(*terms)


def _add(row: Row, factor: Any, other: Row) -> None:
    for key, coefficient in other.items():
        row[key] = row[key] + factor * coefficient if key in row else factor * coefficient
        if not row[key]:
            del row[key]
