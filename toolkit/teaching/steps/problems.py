"""A lecturer's problem: its declarations, premises and goals, and whether steps reach these."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import DERIVATIVES, Moment
from etaproof.derivations.prover.refutation.refuter import counterexample_at
from etaproof.derivations.prover.refutation.sampling import Sampler
from etaproof.derivations.prover.verdicts import can_be_met
from etaproof.readers.code.symbol_names import ACCENTS, NAME, normal_name
from etaproof.teaching.notation.formulas import Side, side_of
from etaproof.teaching.notation.lines import Typed, typed_lines
from etaproof.teaching.notation.readings import Reading, Unreadable
from etaproof.teaching.notation.syntax import parsed
from etaproof.teaching.steps.agreement import agreed
from etaproof.teaching.steps.assertions import Assertion, Checked
from etaproof.teaching.steps.judging import Judge, Prover
from etaproof.teaching.steps.marking import Marking
from etaproof.teaching.steps.submissions import Reader

_OWN_LINE = re.compile(
    r"(?i) *(?:(task):|(show(?: that)?|find)\b:?|at least ([0-9]{1,3}) steps?\b)(.*)"
)
_FORM = re.compile(r"(?i)[, ]+(?:and +)?(free of|in terms of|as a number)\b")
_FEWEST_STEPS = 2


@dataclass(frozen=True)
class Goal:
    text: str
    start: Side
    shown: Assertion | None = None
    """None where the end is to be found."""
    without: frozenset[str] = frozenset()
    within: frozenset[str] | None = None
    """The only names that the end may have."""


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
        found = ((goal, self._shortfall(goal, right, reader)) for goal in self.goals)
        return [f"“{goal.text}”: {reason}" for goal, reason in found if reason]

    def _shortfall(self, goal: Goal, steps: list[Assertion], reader: Reader) -> str:
        path = _reached(goal, steps)
        ends = [side for step in path for side in (step.left, step.right)]
        if not path:
            return f"no step starts from {goal.start.text}"
        if goal.shown and _form(goal.shown.right.value) not in (_form(own.value) for own in ends):
            return f"the steps from {goal.start.text} do not come to {goal.shown.right.text}"
        if not goal.shown and not any(self._has_form(goal, side, reader) for side in ends):
            return f"no step from {goal.start.text} ends in the form that is asked for"
        work = [*path, *(step for step in steps if step not in path and _needs_premises(step))]
        pairs = {frozenset("".join(s.text.split()) for s in (own.left, own.right)) for own in work}
        if sum(len(pair) > 1 for pair in pairs) < self.fewest_steps:
            return f"it is stated, and not derived in {self.fewest_steps} steps or more"
        return ""

    def _has_form(self, goal: Goal, side: Side, reader: Reader) -> bool:
        own = {k: v for k, v in reader.spelt.items() if k not in self.reader.spelt}
        typed = set(side.names)
        for name in reversed(own):  # a student's definitions hide nothing
            typed = (typed - {name}) | own[name] if name in typed else typed
        typed -= {"I", "π", "𝟙", "𝟙_n", *reader.names.usage.indices}
        inside = typed | set(map(str, side.value.free_symbols))
        is_itself = side.value.has(goal.start.value) and goal.start.value.is_symbol
        is_worked = not side.value.has(*DERIVATIVES, Moment) and side.text != goal.start.text
        is_within = goal.within is None or typed <= goal.within
        is_number = goal.within != frozenset() or bool(
            re.fullmatch(r"[-−\d.eE% ]+|\d+/\d+", side.text)
        )
        return is_worked and is_within and is_number and not (is_itself or inside & goal.without)


def read_problem(text: str) -> Problem:
    rows, task, goal_lines, fewest = text.splitlines(), list[str](), list[Typed](), _FEWEST_STEPS
    for k, row in enumerate(rows):
        if found := _OWN_LINE.match(row):
            rows[k], rest = "", found[4].strip()
            task += [rest] * bool(found[1])
            fewest = int(found[3] or fewest)
            if found[2]:
                goal_lines.append(Typed(k + 1, row.partition("#")[0].strip(), rest))
    if not goal_lines:
        raise InputError("it has no goal; add a line such as 'show a = b' or 'find x, free of y'")
    lines, prover = typed_lines("\n".join(rows)), Prover()
    made: dict[frozenset[Any], Problem] = {}

    def mark(reading: Reading) -> Marking:
        reader = Reader().copy(reading)
        reader.names.usage.add(_FORM.split(own.plain)[0] for own in goal_lines)
        for step in (own for own in reader.read(lines) if own.role != "answer"):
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
                names.meaning(name) if name in names.usage.counts else _unknown(name, reader)
            goal = (
                replace(goal, without=own)
                if kind.lower() == "free of"
                else replace(goal, within=own)
            )
    except InputError as error:
        raise Unreadable(line.number, getattr(error, "reason", str(error))) from None
    return goal


def _listed(text: str) -> Iterator[str]:
    for line in typed_lines(re.sub(r"\band\b|\^2|²", " ", text)):
        yield from map(normal_name, re.findall(NAME, line.plain))


def _unknown(name: str, reader: Reader) -> None:
    if not reader.names.has_a_usual_meaning(name):
        raise InputError(f"the problem has no {name}")


def _form(value: Expression) -> Any:
    """What two spellings of one formula share: the order of terms does not count."""
    if isinstance(value, sp.Trace) and value.arg.shape == (1, 1):
        return _form(value.arg)
    if value.is_symbol or not value.args:
        return value
    parts = list(map(_form, value.args))
    if isinstance(value, sp.Add):
        return "sum", frozenset((own, parts.count(own)) for own in parts)
    return type(value), tuple(parts)


def _reached(goal: Goal, steps: list[Assertion]) -> list[Assertion]:
    """The steps that lead on from the goal's start, in a way that the goal allows."""
    sign = goal.shown.relation[0] if goal.shown else "="
    variable = goal.shown.variable if goal.shown else None
    nodes, path, is_growing = {_form(goal.start.value)}, list[Assertion](), True
    while is_growing:
        is_growing = False
        for step in (own for own in steps if own not in path):
            left, right, own = _form(step.left.value), _form(step.right.value), step.relation[0]
            if step.variable is not None and (
                step.variable != variable or (own == "∝") > (sign == "∝")
            ):
                continue
            is_forward = own in f"=≈∝{sign}"
            is_back = own in "=≈∝" or {own, sign} == {"<", ">"}
            if (is_forward and left in nodes) or (is_back and right in nodes):
                nodes |= {left, right}
                path.append(step)
                is_growing = True
    return path


def _needs_premises(step: Assertion) -> bool:
    """Whether it is an equation on the way from the premises, and not true anyhow."""
    bare = replace(step.claim, given=())
    with suppress(OutOfScope):
        for point in Sampler(bare).generic() if step.claim.given else ():
            with suppress(Undefined):
                return counterexample_at(bare, point) is not None
    return False
