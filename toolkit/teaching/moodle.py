"""A sheet as Moodle XML, with a question for each part."""

from etaproof.documents.pages import render
from etaproof.teaching.answers import Target, targets
from etaproof.teaching.exercises import Sheet
from etaproof.teaching.questions.parts import Calculation, Choice


def moodle_xml(made: Sheet) -> str:
    questions = [
        {
            "label": label,
            "part": part,
            "statement": list(question.statement()),
            "working": list(part.working()),
            "targets": [] if isinstance(part, Choice) else _reachable(part),
        }
        for label, question, part in made.parts()
    ]
    return render(__package__, "moodle.xml.jinja", seed=made.seed, questions=questions)


def _reachable(part: Calculation) -> list[Target]:
    """Moodle takes the first answer that fits, as `mark` does, but it cannot count digits."""
    kept: list[Target] = []
    for target in targets(part):
        # What is on the edge of a tolerance stays, since the tolerance is printed rounded.
        if all(abs(target.value - own.value) > 0.99 * own.tolerance for own in kept):
            kept.append(target)
    return kept
