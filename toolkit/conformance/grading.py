"""Judging answers that were computed elsewhere and saved."""

from pathlib import Path

from etaproof.conformance.answer_sheets import read_answers
from etaproof.conformance.case_sets import MANIFEST, read_cases
from etaproof.conformance.document import Report
from etaproof.conformance.judging import Judge
from etaproof.conformance.outcome import Counterexample, Source
from etaproof.conformance.settings import Settings


def grade(
    folder: str | Path,
    answers: str | Path,
    *,
    strict: bool = False,
    digits: int | None = None,
    expect: str | None = None,
) -> Report:
    """Judge a CSV file of answers to the cases in `folder`, as `check` would have.

    The right values are computed afresh from the inputs, so the certified ones may be withheld.
    """
    made, path = read_cases(Path(folder)), Path(answers)
    settings = Settings(made.seed, strict, digits, expect)
    given, judge = read_answers(path, made), Judge(made.contract, settings, needs_every_case=True)
    judge.take_ordinary([case for case in made.cases if case.is_ordinary], given)
    judge.take_extreme([case for case in made.cases if not case.is_ordinary], given)
    repeat = f"etaproof.grade({str(folder)!r}, {str(answers)!r}{settings.as_keywords()})"
    source = Source.of(path.name, [Path(folder) / MANIFEST, path], repeat)
    trial = judge.deciding_trial()
    return judge.report(source, Counterexample(trial) if trial else None)
