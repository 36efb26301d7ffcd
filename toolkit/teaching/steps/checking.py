"""Checking a typed derivation, by itself or as the answer to a problem."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from etaproof.derivations.errors import InputError
from etaproof.teaching.notation.lines import typed_lines
from etaproof.teaching.notation.readings import Reading, Unreadable
from etaproof.teaching.steps.agreement import agreed
from etaproof.teaching.steps.deciding import Prover
from etaproof.teaching.steps.judging import Judge
from etaproof.teaching.steps.manuscripts import ENDINGS, check_manuscript
from etaproof.teaching.steps.marking import Marking
from etaproof.teaching.steps.problems import Problem, read_problem
from etaproof.teaching.steps.submissions import Reader

LARGEST_FILE = 2_000_000


def check_steps(
    text: str, name: str = "the derivation", *, problem: str | Problem | None = None
) -> Marking:
    """Check a derivation, one step a line, up to the first wrong one.

    `problem` is the text of a problem that it must solve. With a `name` that ends in .tex, .md or
    .qmd and no problem, the text is a manuscript, each of whose displays is checked.
    """
    asked = problem if isinstance(problem, Problem | None) else problem_in(problem, "the problem")
    with _reading(text, name):
        is_manuscript = not asked and name.lower().endswith(ENDINGS)
        marking = (check_manuscript(text, name) if is_manuscript else None) or _marked(text, asked)
    return replace(marking, name=name)


def problem_in(text: str, name: str) -> Problem:
    with _reading(text, name):
        return read_problem(text)


@contextmanager
def _reading(text: object, name: str) -> Iterator[None]:
    if not isinstance(text, str) or len(text) > LARGEST_FILE:
        raise InputError(f"{name} must be text, of {LARGEST_FILE:,} characters at most")
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}{',' if isinstance(error, Unreadable) else ':'} {error}") from None
    except RecursionError:
        raise InputError(f"{name}: a formula is nested too deeply") from None


def _marked(text: str, problem: Problem | None) -> Marking:
    lines, prover = typed_lines(text), Prover()

    def mark(reading: Reading) -> Marking:
        reader = (problem.reader if problem else Reader()).copy(reading)
        found = reader.read(lines)
        steps = Judge(prover, reading, is_bound=bool(problem)).checked(found)
        marking = Marking("", steps, reader.names.defined, reader.statements, found, reader.remarks)
        if problem:
            return replace(marking, task=problem.task, shortfalls=problem.shortfalls(steps, reader))
        if all(own.taken_as in ("the start", "given") for own in steps):
            raise InputError("it has no step; write one such as (a + b)^2 = a^2 + 2ab + b^2")
        return marking

    return agreed(mark).marking
