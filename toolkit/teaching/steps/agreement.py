"""A verdict stands only if each ordinary reading of the text gives it."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.time_limit import OutOfTime, time_limit
from etaproof.derivations.verdicts import ProofVerdict
from etaproof.documents.blocks import text_of
from etaproof.teaching.notation.readings import Doubt, Reading, Unreadable
from etaproof.teaching.steps import as_read
from etaproof.teaching.steps.assertions import Checked, Slip
from etaproof.teaching.steps.marking import Marking
from etaproof.teaching.steps.slips import slip_in

_MOST_READINGS = 32
_LONGEST, _NAMING = 30.0, 2.0  # seconds
_END = 10**9
_SAID = {"proved": "right", "refuted": "wrong", "undecided": "undecided"}


@dataclass(frozen=True)
class Try:
    reading: Reading
    marking: Marking

    @property
    def reached(self) -> int:
        """The first wrong line."""
        wrong = self.marking.deciding
        return wrong.line if wrong and wrong.proof.counterexample else _END


def agreed(mark: Callable[[Reading], Marking], *, defines: bool = False) -> Try:
    """If the text `defines` names for another, the readings must agree on those too."""
    try:
        with time_limit(_LONGEST):
            best = _agreed(mark, defines)
    except OutOfTime, RecursionError, OverflowError, MemoryError:
        raise InputError("it has a formula that is too large to work with") from None
    steps = [replace(own, slip=_slip(own)) for own in best.marking.steps]
    return Try(best.reading, replace(best.marking, steps=steps))


def _slip(step: Checked) -> Slip | None:
    """It is a courtesy: what SymPy cannot rearrange goes without one."""
    if found := step.proof.counterexample:
        with suppress(OutOfTime, OutOfScope, TypeError, ValueError), time_limit(_NAMING):
            return slip_in(step.assertion, found.values)
    return None


def _agreed(mark: Callable[[Reading], Marking], defines: bool) -> Try:
    tries = list[Try]()
    for found in _even_readings(mark):
        first = tries[0] if tries else found
        outcomes = [(own.marking.verdict, own.marking.is_goal_reached) for own in (first, found)]
        differs = defines and first.marking.statements != found.marking.statements
        if outcomes[0] != outcomes[1] or differs:
            raise _disagreement(first, found)
        tries.append(found)
    best = max(tries, key=lambda own: own.reached)
    if best.marking.verdict == ProofVerdict.REFUTED:
        for flipped in _odd_choices(best):
            reading = Reading(best.reading.flipped | flipped)
            try:
                other = Try(reading, mark(reading))
            except InputError:
                continue
            if other.reached > best.reached and all(
                own.proof for own in other.marking.steps if own.line == best.reached
            ):
                raise _disagreement(best, other)
    return best


def _even_readings(mark: Callable[[Reading], Marking]) -> Iterator[Try]:
    """One under which the text makes no sense, as by its shapes, is not an ordinary one."""
    waiting, seen = deque([frozenset[Doubt]()]), {frozenset[Doubt]()}
    errors = list[InputError]()
    while waiting:
        reading, last = Reading(waiting.popleft()), _END
        try:
            found = Try(reading, mark(reading))
        except InputError as error:
            errors.append(error)
        else:
            last = found.reached
            yield found
        doubts = [own for own, line in reading.met.items() if own.is_even and line <= last]
        new = [own for doubt in doubts if (own := reading.flipped | {doubt}) not in seen]
        seen.update(new)
        waiting += new
        if len(seen) - len(waiting) >= _MOST_READINGS and waiting:
            if len(errors) >= _MOST_READINGS:
                raise errors[0]
            doubt, line = next(own for own in reading.met.items() if own[0].is_even)
            raise Unreadable(line, f"{_both(doubt)}, as do too many other places; {doubt.advice}")
    if len(errors) == len(seen):
        raise errors[0]


def _odd_choices(found: Try) -> list[frozenset[Doubt]]:
    """Each alone, and all of a kind together."""
    met = found.reading.met
    doubts = [own for own in reversed(met) if not own.is_even and met[own] <= found.reached]
    kinds = [[d for d in doubts if d.text[0] == own.text[0]] for own in doubts]
    choices = [*(frozenset([own]) for own in doubts), *map(frozenset, kinds)]
    return list(dict.fromkeys(choices))[:_MOST_READINGS]


def _both(doubt: Doubt) -> str:
    return f"{doubt.text} is ambiguous: it reads as {doubt.usual}, or as {doubt.other}"


def _disagreement(first: Try, second: Try) -> Unreadable:
    met = first.reading.met | second.reading.met
    doubt = min(
        first.reading.flipped ^ second.reading.flipped, key=lambda own: (met[own], own.text)
    )
    ways = (first, second) if doubt in second.reading.flipped else (second, first)
    read = [as_read.rows(list(own.marking.statements), own.marking.assertions) for own in ways]
    formulas = [
        [text_of(formula) for _, formula, role in own if "number" not in role] for own in read
    ]
    pair = next((own for own in zip_longest(*formulas) if own[0] != own[1]), (None, None))
    shown = f". That is {pair[0]}, or {pair[1]}" if all(pair) else ""
    verdicts = [_SAID[own.marking.verdict] for own in ways]
    effect = f", which makes the steps {' or '.join(verdicts)}" * (verdicts[0] != verdicts[1])
    return Unreadable(met[doubt], f"{_both(doubt)}{shown}{effect}; {doubt.advice}")
