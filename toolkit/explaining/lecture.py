"""A topic as a lecture note: its question, one table of symbols, and results that build up."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from etaproof.derivations.catalogue import DERIVED_IN, INTRODUCTIONS
from etaproof.derivations.expressions import Expression
from etaproof.derivations.proving import Outcome
from etaproof.derivations.statements import Caution, Result
from etaproof.derivations.wording import listing
from etaproof.documents import proofs
from etaproof.documents.blocks import AGAIN, Block, Cell, Heading, Math, Table, math


class Lecture:
    """Call `opening` first, and then `derivation` for each result in its turn."""

    def __init__(self, topic: str, statements: Sequence[Result | Caution]) -> None:
        self._topic, self._statements = topic, statements
        sentences = [_sentences(own) for own in statements]
        self._shared = [words for words in sentences[0] if all(words in s for s in sentences)]
        self._assumed: list[str] = []
        self._defined: dict[str, Expression] = {}

    def opening(self) -> Iterator[Block]:
        used = [proofs.parts_of(own.setting, proofs.written_in(own)) for own in self._statements]
        yield INTRODUCTIONS[self._topic].question
        yield self._symbols(used)
        yield from proofs.explanations(set().union(*used))
        yield from [f"The model throughout: {' '.join(self._shared)}"] * bool(self._shared)

    def _symbols(self, used: Sequence[set[Expression]]) -> Table:
        """A symbol has one row. If it has several meanings, each says where it holds."""
        meanings: dict[Math, dict[str, list[str]]] = {}
        for statement, parts in zip(self._statements, used, strict=True):
            for symbol, meaning in statement.setting.meanings.items():
                if symbol in parts:
                    own = meanings.setdefault(math(symbol), {})
                    own.setdefault(meaning, []).append(statement.name)
        rows: list[list[Cell]] = [[name, _wherever(own)] for name, own in meanings.items()]
        return Table([["Symbol", "Meaning"], *rows])

    def derivation(self, outcome: Outcome, level: int) -> Iterator[Block]:
        """A name is defined just before the step that needs it, so the claim comes last."""
        statement = outcome.statement
        yield from proofs.opening(outcome, level, self._assumptions(statement))
        if isinstance(statement, Caution):
            yield from self._definitions(statement, proofs.written_in(statement))
            yield from proofs.temptation(statement)
            return
        yield Heading(level + 1, "Steps")
        for chain, links in zip(statement.chains, outcome.links, strict=True):
            sides = pairwise(chain.expressions)
            for (before, after), blocks in zip(sides, proofs.steps(chain, links), strict=True):
                if named := list(self._definitions(statement, [before, after])):
                    yield from named
                    yield "Then"
                    if isinstance(blocks[0], Math) and blocks[0].text.startswith(AGAIN.text):
                        yield math(before)
                yield from blocks
        if any(len(chain.steps) > 1 or chain.is_aside for chain in statement.chains):
            yield Heading(level + 1, "Result")
            yield from map(proofs.claim, statement.conclusions)
        yield from proofs.proviso(outcome)

    def _assumptions(self, statement: Result | Caution) -> str:
        own = [words for words in _sentences(statement) if words not in self._shared]
        is_repeated, self._assumed = bool(own) and own == self._assumed, own
        return "The model is as before." if is_repeated else " ".join(own)

    def _definitions(
        self, statement: Result | Caution, expressions: Sequence[Expression]
    ) -> Iterator[Block]:
        """Those that the reader has not seen, or that have changed since."""
        used = proofs.parts_of(statement.setting, expressions)
        sources: dict[str, dict[Expression, Expression]] = {}
        for symbol, formula in statement.setting.definitions.items():
            if symbol in used and self._defined.get(symbol.name) != formula:
                self._defined[symbol.name] = formula
                source = DERIVED_IN.get((symbol, formula), statement.name)
                sources.setdefault(source, {})[symbol] = formula
        for source, formulas in sources.items():
            words = "Write" if source == statement.name else f"The result {source} derives"
            yield from proofs.definitions(formulas, words)


def _sentences(statement: Result | Caution) -> list[str]:
    return list(filter(None, re.split(r"(?<=\.) ", statement.setting.assumptions)))


def _wherever(meanings: dict[str, list[str]]) -> str:
    """The meaning that most results have goes without saying where."""
    first, *others = sorted(meanings, key=lambda meaning: -len(meanings[meaning]))
    is_usual = not others or len(meanings[first]) > len(meanings[others[0]])
    placed = (f"in {listing(meanings[own])}, {own}" for own in [first] * (not is_usual) + others)
    return "; ".join([*[first] * is_usual, *placed])
