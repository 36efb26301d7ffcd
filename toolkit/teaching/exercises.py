"""A sheet of exercises from a seed, its key, and the marking of an answer."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from etaproof.derivations.errors import InputError, require_seed
from etaproof.documents.blocks import Block, Heading, Table
from etaproof.documents.document import Document
from etaproof.documents.plain import number
from etaproof.teaching.questions import KINDS, Part, Question

TOLERANCE = 1e-3
"""Of the answer. It allows for rounding to four digits along the way."""
_APART = 1.2e-2  # so that even an answer of three digits shows which it is
_SAME = 1e-9  # a percentage, divided by 100, is not quite the float of its decimal
INSTRUCTIONS = "Give numbers to four significant digits, and for a choice its letter."


@dataclass(frozen=True)
class Mark:
    is_right: bool
    cause: str = ""
    explanation: str = ""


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
                blocks += [Heading(2, f"Question {label[:-1]}"), *question.statement]
            blocks += [f"({label}) {part.prompt}", *(_key(part) if with_answers else part.options)]
        return Document(f"{'Answers' if with_answers else 'Exercises'}, sheet {self.seed}", blocks)


def sheet(seed: int = 0, kinds: Sequence[str] = ()) -> Sheet:
    """A question is the same for one seed, whichever others are asked with it."""
    require_seed(seed)
    for kind in set(kinds) - KINDS.keys():
        raise InputError(f"there is no exercise {kind!r}; there are {', '.join(KINDS)}")
    questions = []
    for kind in kinds or KINDS:
        chance = random.Random(f"{kind} {seed}")
        while not _tells_mistakes_apart(question := _drawn(kind, chance)):
            pass
        assert question
        questions.append(question)
    return Sheet(seed, questions)


def _drawn(kind: str, chance: random.Random) -> Question | None:
    try:
        return KINDS[kind](chance)
    except ArithmeticError:  # a correlation of points in a level line
        return None


def _tells_mistakes_apart(question: Question | None) -> bool:
    if question is None:
        return False
    rows = ([float(part.answer), *part.mistakes] for part in question.parts if not part.options)
    return all(
        row[0] and all(abs(a - b) > _APART * max(abs(a), abs(b)) for a, b in combinations(row, 2))
        for row in rows
    )


def answer_text(part: Part) -> str:
    if part.options:
        return part.options["ABCDE".index(str(part.answer))]
    return number(float(part.answer), ".4g")


def _key(part: Part) -> Iterator[Block]:
    yield f"Answer: {answer_text(part)}"
    yield from part.worked
    if part.mistakes:
        rows = [
            [k if part.options else number(k, ".4g"), why] for k, (_, why) in part.mistakes.items()
        ]
        yield Table([["If given", "What went wrong"], *rows])


def mark(part: Part, given: str) -> Mark:
    """Raises InputError for what is no answer of the part's kind."""
    text = given.strip().upper().translate(str.maketrans("−–,", "--."))
    text = re.split("[=≈~]", text)[-1].strip() if not part.options else text
    if part.options:
        if (
            text := re.split(r"[.):]", text.lstrip("("))[0].strip()
        ) != part.answer and text not in part.mistakes:
            raise InputError(
                f"{given[:20]!r} is not one of the letters {', '.join(o[0] for o in part.options)}"
            )
        return Mark(True) if text == part.answer else Mark(False, *part.mistakes[text])
    if ratio := re.fullmatch(r"(-?[0-9]{1,9}) */ *([1-9][0-9]{0,8})", text):
        text = f"{int(ratio[1]) / int(ratio[2]):.9E}"
    if not (
        typed := re.fullmatch(r"([-+]?[0-9]*\.?[0-9]+(?:E[-+]?[0-9]{1,2})?)\.? *(%?)[A-Z/ ]*", text)
    ):
        raise InputError(f"{given[:20]!r} is no number")
    value = float(typed[1]) / (100 if typed[2] else 1)
    digits = len(re.sub(r"E.*|\D", "", typed[1]).lstrip("0"))

    def is_near(target: float) -> bool:
        is_rounded = digits == 3 and abs(float(f"{target:.3g}") - value) < _SAME * abs(value)
        return is_rounded or abs(value - target) <= TOLERANCE * abs(target)

    if is_near(float(part.answer)):
        return Mark(True)
    if 0 < digits < 3 and float(f"{float(part.answer):.{digits}g}") == value:
        return Mark(False, "too-few-digits", "That is right as far as it goes; give four digits.")
    return next(
        (Mark(False, *cause) for k, cause in part.mistakes.items() if is_near(k)), Mark(False)
    )
