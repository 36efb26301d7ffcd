"""An answer set beside its reference."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from etaproof.conformance.answers import Answer
from etaproof.conformance.cases import Case, Values
from etaproof.conformance.reference import Reference
from etaproof.numerics.inputs import Floats
from etaproof.runs.verdicts import Verdict

ALL_DIGITS = 16.0
LEAST_PRINTED_DIGITS = 5
_BLUR = 10.0 ** (1 - LEAST_PRINTED_DIGITS)  # the most that a unit in the fifth digit can be


@dataclass(frozen=True)
class Trial:
    case: Case
    reference: Reference
    answer: Answer

    @cached_property
    def errors(self) -> Values:
        """For each result that was returned; empty if there was trouble or no right answer."""
        right = self.reference.values
        if self.answer.trouble or not right:
            return {}
        with np.errstate(over="ignore"):
            return {name: np.abs(value - right[name]) for name, value in self.answer.values.items()}

    def allowed(self, name: str) -> Floats:
        """The largest error that is no fault."""
        return self.reference.tolerances[name] + self.answer.slack.get(name, 0.0)

    def wrong_entries(self, name: str) -> np.ndarray:
        errors = self.errors[name]
        # The full tolerance is costly, and most answers are within its least value.
        beyond = errors > self.reference.least * self.reference.scales[name]
        return np.asarray(errors > self.allowed(name) if beyond.any() else beyond)

    @cached_property
    def wrong(self) -> tuple[str, ...]:
        return tuple(name for name in self.errors if self.wrong_entries(name).any())

    def mark(self, name: str) -> Verdict:
        """An answer that agrees only by the grace of its few digits confirms nothing."""
        if name in self.wrong:
            return Verdict.FAULT
        if name not in self.answer.slack:
            return Verdict.PASS
        clear = self.reference.tolerances[name] + _BLUR * self.reference.scales[name]
        return Verdict.PASS if (self.errors[name] <= clear).all() else Verdict.UNDECIDED

    @cached_property
    def problem(self) -> str | None:
        """The kind of fault that this one call shows, if any."""
        if self.answer.is_unknown:
            return None
        if not self.reference.values:
            is_excused = self.case.is_ordinary or self.answer.trouble in ("raised", "not finite")
            return None if is_excused else "no refusal"
        if self.answer.trouble or self.wrong:
            return self.answer.trouble or "wrong"
        return "modified" if self.answer.modified else None

    @property
    def amiss(self) -> tuple[str, ...]:
        """What a cause has to explain: outputs by name, "trouble" and "modified"."""
        troubled = self.problem not in (None, "wrong", "modified")
        return (*self.wrong, *["trouble"] * troubled, *["modified"] * bool(self.answer.modified))

    def digits(self, name: str) -> float:
        """Correct digits of the worst entry, against its scale."""
        if name not in self.errors:
            return 0.0 if self.problem else ALL_DIGITS
        return as_digits(self.errors[name], self.reference.scales[name])

    @property
    def fewest_digits(self) -> float:
        return min(map(self.digits, self.errors or self.reference.shapes))


def as_digits(errors: Floats, scales: Floats) -> float:
    with np.errstate(all="ignore"):
        worst = float((errors / scales).max())
    return -math.log10(max(worst, 10**-ALL_DIGITS)) if worst < 1 else 0.0
