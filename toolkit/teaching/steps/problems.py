"""A lecturer's problem: its declarations, premises and goals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.prover.verdicts import can_be_met
from etaproof.readers.code.symbol_names import ACCENTS, NAME, normal_name
from etaproof.teaching.notation.lines import Typed, typed_lines
from etaproof.teaching.notation.readings import Doubt, Reading, Unreadable
from etaproof.teaching.notation.sides import side_of
from etaproof.teaching.notation.syntax import parsed
from etaproof.teaching.steps.agreement import agreed
from etaproof.teaching.steps.assertions import Checked
from etaproof.teaching.steps.deciding import Prover
from etaproof.teaching.steps.goals import Goal
from etaproof.teaching.steps.judging import Judge
from etaproof.teaching.steps.marking import Marking
from etaproof.teaching.steps.submissions import Reader

_OWN_LINE = re.compile(
    r"(?i) *(?:(task):|(show(?: that)?|find)\b:?|at least ([0-9]{1,3}) steps?\b)(.*)"
)
_FORM = re.compile(r"(?i)[, ]{1,9}(?:and +)?(free of|in terms of|as a number)\b")
_FEWEST_STEPS = 2


@dataclass(frozen=True)
class Problem:
    task: str
    goals: Sequence[Goal]
    reader: Reader
    """As the problem leaves it."""
    fewest_steps: int

    def shortfalls(self, steps: Sequence[Checked], reader: Reader) -> list[str]:
        """Why a goal is not reached, for each that is not."""
        right = [own.assertion for own in steps if own.proof]
        own = {k: v for k, v in reader.names.spelt.items() if k not in self.reader.names.spelt}
        found = ((goal, goal.shortfall(right, own, self.fewest_steps)) for goal in self.goals)
        return [f"“{goal.text}”: {reason}" for goal, reason in found if reason]


def read_problem(text: str) -> Problem:
    rows, task, goal_lines, fewest = text.splitlines(), list[str](), list[Typed](), _FEWEST_STEPS
    for k, row in enumerate(rows):
        if found := _OWN_LINE.match(row):
            rows[k], rest = "", found[4].strip()
            task += [rest] * bool(found[1])
            if found[3] and rest.partition("#")[0].strip(" ."):
                raise Unreadable(k + 1, "the number of steps has a line to itself")
            fewest = int(found[3] or fewest)
            if found[2]:
                goal_lines.append(Typed(k + 1, row.partition("#")[0].strip(), rest))
    if not goal_lines:
        raise InputError("it has no goal; add a line such as 'show a = b' or 'find x, free of y'")
    lines, prover = typed_lines("\n".join(rows)), Prover()
    made: dict[frozenset[Doubt], Problem] = {}

    def mark(reading: Reading) -> Marking:
        reader = Reader().copy(reading)
        reader.names.usage.add(_FORM.split(own.plain)[0] for own in goal_lines)
        for step in (own for own in reader.read(lines) if own.role in ("step", "start")):
            raise Unreadable(step.line, "a problem has no steps; begin a premise with 'given'")
        reader.names.used |= reader.names.meanings.keys()
        goals = [_goal(line, reader) for line in goal_lines]
        shown = [goal.shown for goal in goals if goal.shown]
        made[reading.flipped] = Problem(" ".join(task), goals, reader, fewest)
        steps = Judge(prover, reading, is_bound=True).checked(shown)
        return Marking("", steps, statements=reader.statements, assertions=shown)

    found_try = agreed(mark, defines=True)
    problem, wrong = made[found_try.reading.flipped], found_try.marking.deciding
    if wrong and (wrong.proof.counterexample or not wrong.assertion.is_equation):
        raise Unreadable(wrong.line, f"the goal is {wrong.proof!r}")
    names = problem.reader.names
    if not can_be_met(names.claim(sp.S.Zero, "=", sp.S.Zero), ()):
        raise InputError("no example is found that meets its premises")
    problem.reader.bind()
    for goal in (own for own in problem.goals if own.start.value.is_symbol and not own.shown):
        names.meanings.setdefault(goal.start.value.name + ACCENTS["hat"], goal.start.value)
    return problem


def _goal(line: Typed, reader: Reader) -> Goal:
    try:
        (formula, *clauses), names = _FORM.split(line.plain.partition("#")[0]), reader.names
        lines = [replace(own, number=line.number) for own in typed_lines(formula)]
        if line.text[0] in "sS":
            steps = reader.read(lines) if len(lines) == 1 and not clauses else []
            if len(steps) != 1:
                raise InputError("'show' takes one relation between two formulas that are known")
            return Goal(line.text, steps[0].left, steps[0])
        found = parsed(lines[0].plain) if len(lines) == 1 else None
        if not found or found.rest or not found.first:
            raise InputError("'find' takes one formula, as in 'find η, free of λ'")
        goal = Goal(line.text, side_of(found.first, names))
        for kind, listed in zip(clauses[::2], clauses[1::2], strict=True):
            own = frozenset(_listed(listed))
            for name in sorted(own - {*names.meanings, *names.functions}):
                if not names.has_a_usual_meaning(name):
                    raise InputError(f"the problem has no {name}")
            if kind.lower() == "free of":
                goal = replace(goal, without=goal.without | own)
            else:
                goal = replace(goal, within=own if goal.within is None else goal.within & own)
    except InputError as error:
        raise Unreadable(line.number, getattr(error, "reason", str(error))) from None
    return goal


def _listed(text: str) -> Iterator[str]:
    for line in typed_lines(re.sub(r"\band\b|\^2|²", " ", text)):
        yield from map(normal_name, re.findall(NAME, line.plain))
