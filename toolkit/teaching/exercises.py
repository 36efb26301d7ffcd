"""A sheet of exercises from a seed, and its key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from etaproof.derivations.errors import InputError, require_seed
from etaproof.documents.blocks import Block, Heading, Table
from etaproof.documents.document import Document
from etaproof.documents.plain import number
from etaproof.teaching.questions.kinds import KINDS, drawn
from etaproof.teaching.questions.parts import Choice, Part, Question

INSTRUCTIONS = "Give numbers to four significant digits, and for a choice its letter."


@dataclass(frozen=True)
class Sheet:
    seed: int
    questions: Sequence[Question]

    def parts(self) -> Iterator[tuple[str, Question, Part]]:
        for k, question in enumerate(self.questions, 1):
            yield from (
                (f"{k}{letter}", question, part)
                for letter, part in zip("abcdef", question.parts, strict=False)
            )

    def document(self, *, with_answers: bool = False) -> Document:
        blocks: list[Block] = [] if with_answers else [INSTRUCTIONS]
        for label, question, part in self.parts():
            if part is question.parts[0]:
                blocks += [Heading(2, f"Question {label[:-1]}"), *question.statement()]
            blocks += [f"({label}) {part.prompt}", *(_key(part) if with_answers else options(part))]
        return Document(f"{'Answers' if with_answers else 'Exercises'}, sheet {self.seed}", blocks)


def sheet(seed: int = 0, kinds: Sequence[str] = ()) -> Sheet:
    """A question is the same for one seed, whichever others are asked with it."""
    require_seed(seed)
    for kind in set(kinds) - KINDS.keys():
        raise InputError(f"there is no exercise {kind!r}; there are {', '.join(KINDS)}")
    return Sheet(seed, [drawn(kind, seed) for kind in kinds or KINDS])


def options(part: Part) -> list[str]:
    if isinstance(part, Choice):
        return [f"{letter}. {text}" for letter, text in part.options.items()]
    return []


def answer_text(part: Part) -> str:
    if isinstance(part, Choice):
        return f"{part.answer}. {part.options[part.answer]}"
    return number(part.answer, ".4g") + "%" * part.is_percentage


def _key(part: Part) -> Iterator[Block]:
    yield f"Answer: {answer_text(part)}"
    yield from part.working()
    rows = [
        [given if isinstance(given, str) else number(given, ".4g"), mistake.explanation]
        for given, mistake in part.mistakes.items()
    ]
    if rows:
        yield Table([["If given", "What went wrong"], *rows])
