"""What a question is made of."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from etaproof.documents.blocks import Block

TOLERANCE = 1e-3
"""Of the answer. It allows for rounding to four digits along the way."""
_APART = 1.2e-2  # so that even an answer of three digits shows which it is

type Blocks = Callable[[], Iterable[Block]]
"""Typesetting is slow, and marking needs none, so text is made when it is asked for."""


class Unsuitable(ArithmeticError):
    """These numbers make no fair question, and others must be drawn."""


@dataclass(frozen=True)
class Mistake:
    cause: str
    """The name of a fault, or nothing for a wrong choice."""
    explanation: str


@dataclass(frozen=True)
class Calculation:
    prompt: str
    answer: float
    mistakes: Mapping[float, Mistake]
    """By the answer that each gives."""
    working: Blocks
    is_percentage: bool = False

    def __post_init__(self) -> None:
        pairs = combinations([self.answer, *self.mistakes], 2)
        if not self.answer or any(abs(a - b) <= _APART * max(abs(a), abs(b)) for a, b in pairs):
            raise Unsuitable("an answer would not show which mistake was made")


@dataclass(frozen=True)
class Choice:
    prompt: str
    answer: str
    mistakes: Mapping[str, Mistake]
    working: Blocks
    options: Mapping[str, str]
    """By their letters, as are the answer and the mistakes."""


type Part = Calculation | Choice


@dataclass(frozen=True)
class Question:
    """Each part can be read with the statement alone, since Moodle shows one at a time."""

    statement: Blocks
    parts: Sequence[Part]


def shuffled(chance: random.Random, count: int) -> str:
    """The letters of a choice's options: first the right one's, and then the wrong ones'."""
    order = chance.sample(range(count), count)
    return "".join("ABCDE"[order.index(k)] for k in range(count))


def choice(letters: str, prompt: str, right: str, why: str, wrong: Mapping[str, str]) -> Choice:
    """`wrong` has each wrong option's feedback."""
    options = dict(sorted(zip(letters, [right, *wrong], strict=True)))
    mistakes = {k: Mistake("", wrong[text]) for k, text in options.items() if text != right}
    return Choice(prompt, letters[0], mistakes, lambda: [why], options)
