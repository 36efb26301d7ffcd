"""Marking one answer to an exercise."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from etaproof.derivations.errors import InputError
from etaproof.teaching.questions.parts import TOLERANCE, Calculation, Choice, Part


@dataclass(frozen=True)
class Mark:
    is_right: bool
    cause: str = ""
    explanation: str = ""


@dataclass(frozen=True)
class Target:
    """A number that an answer may be meant for."""

    value: float
    mark: Mark
    digits: int | None = None
    """If the value is a rounded one, the answer must be just that, with so many digits."""

    @property
    def tolerance(self) -> float:
        return 0.0 if self.digits else TOLERANCE * abs(self.value)


_FEW_DIGITS = Mark(False, "too-few-digits", "That is right as far as it goes; give four digits.")


def targets(part: Calculation) -> Iterator[Target]:
    """The first that an answer meets gives its mark."""

    def rounded(value: float, mark: Mark, digits: int) -> Target:
        return Target(float(f"{value:.{digits}g}"), mark, digits)

    wrong = ((k, Mark(False, own.cause, own.explanation)) for k, own in part.mistakes.items())
    for value, own in ((part.answer, Mark(True)), *wrong):
        yield Target(value, own)
        yield rounded(value, own, 3)
    yield from (rounded(part.answer, _FEW_DIGITS, digits) for digits in (2, 1))


def mark(part: Part, given: str) -> Mark:
    """Raises InputError for what is no answer of the part's kind."""
    if isinstance(part, Choice):
        letter = re.split(r"[.,):]", given.strip().upper().lstrip("("))[0].strip()
        if letter not in part.options:
            raise InputError(f"{given[:20]!r} is not one of the letters {', '.join(part.options)}")
        mistake = part.mistakes.get(letter)
        return Mark(False, mistake.cause, mistake.explanation) if mistake else Mark(True)
    value, digits = _number(given, part.is_percentage)
    for target in targets(part):
        # A percentage, divided by 100, is not quite the float of its decimal.
        is_near = math.isclose(value, target.value, abs_tol=target.tolerance)
        if is_near and target.digits in (None, digits):
            return target.mark
    return Mark(False)


def _number(given: str, is_percentage: bool) -> tuple[float, int]:
    """Its value, and how many significant digits were typed."""
    text = given.upper().translate(str.maketrans("−–,", "--."))
    text = re.split("[=≈~]", text)[-1].strip()
    if ratio := re.fullmatch(r"(-?[0-9]{1,9}) */ *([1-9][0-9]{0,8})", text):
        text = f"{int(ratio[1]) / int(ratio[2]):.9E}"
    typed = re.fullmatch(r"([-+]?[0-9]*\.?[0-9]+(?:E[-+]?[0-9]{1,2})?)\.? *(%?)[A-Z/ ]*", text)
    if not typed:
        raise InputError(f"{given[:20]!r} is no number")
    value = float(typed[1]) / (100 if typed[2] and not is_percentage else 1)
    return value, len(re.sub(r"E.*|\D", "", typed[1]).lstrip("0"))
