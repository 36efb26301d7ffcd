"""What came of a typed derivation, in words and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from etaproof.derivations.prover.refutation.refuter import Counterexample
from etaproof.derivations.verdicts import ProofVerdict
from etaproof.derivations.wording import counted
from etaproof.documents.blocks import Block, Heading, Lines, Table, VerdictLine, text_of
from etaproof.documents.document import Document, Presented
from etaproof.documents.evidence import Facts
from etaproof.documents.notation import decimal, written
from etaproof.documents.proofs import counterexample_text
from etaproof.teaching.steps import as_read
from etaproof.teaching.steps.assertions import Assertion, Checked

_NO_CLAIM = ("the start", "given")


@dataclass(frozen=True, repr=False)
class Marking(Presented):
    name: str
    steps: Sequence[Checked]
    """Up to the first wrong one; in a manuscript, of each display."""
    defined: Sequence[str] = ()
    """New names, whose first equations were taken as definitions and so not checked."""
    statements: Sequence[as_read.Statement] = ()
    assertions: Sequence[Assertion] = ()
    remarks: Sequence[int] = ()
    """The lines that were passed over: words, and displays marked to be skipped."""
    task: str = ""
    shortfalls: Sequence[str] | None = None
    """Why each goal that is not reached is not. None without a problem."""
    unread: Sequence[tuple[int, str]] | None = None
    """For a manuscript: each line that could not be read, and why."""

    @property
    def deciding(self) -> Checked | None:
        """The first wrong step, or else the first that could not be decided."""
        failed = [step for step in self.steps if not step.proof]
        return next(
            (step for step in failed if step.proof.counterexample), next(iter(failed), None)
        )

    @property
    def is_goal_reached(self) -> bool | None:
        return None if self.shortfalls is None else not self.shortfalls

    @property
    def verdict(self) -> ProofVerdict:
        if self.deciding:
            return self.deciding.proof.verdict
        is_open = self.shortfalls or self.unread or not _count(self)
        return ProofVerdict.UNDECIDED if is_open else ProofVerdict.PROVED

    def as_read(self) -> Table:
        """Each line as it was understood, with its definitions written out."""
        rows = (
            (line, replace(formula, latex=rf"\displaystyle {formula.latex}"), role)
            for line, formula, role in as_read.rows(self.statements, self.assertions)
        )
        return Table([["Line", "Read as", ""], *rows])

    def document(self, *, with_reading: bool = False) -> Document:
        counts = Counter(own.assertion.text for own in self.steps)
        rows = [
            [_word(own), str(own.line), _sides(own.assertion) if counts[text] > 1 else text]
            for own in self.steps
            for text in [own.assertion.text]
        ]
        closing = VerdictLine(self.verdict, f"{summary(self)}.")

        def reading() -> list[Block]:
            return [Heading(2, "Each line as it was read"), self.as_read()]

        blocks: list[Block] = [*filter(None, [self.task]), *(reading() if with_reading else ())]
        blocks += [Table([[""] * 3, *rows]), Lines(list(_notes(self))), closing]
        details = tuple if with_reading else reading
        return Document(f"The steps of {self.name}", blocks, self.verdict, details)


def _word(step: Checked) -> str:
    return step.taken_as.removeprefix("the ") if step.taken_as in _NO_CLAIM else step.proof.verdict


def _sides(step: Assertion) -> str:
    return f"{step.left.text} {step.relation} {step.right.text}"


def _count(marking: Marking) -> int:
    return sum(own.taken_as not in _NO_CLAIM for own in marking.steps)


def _notes(marking: Marking) -> Iterator[str]:
    for step in marking.steps:
        if text := _detail(step):
            yield f"Line {step.line}: {text}"
        if step.slip:
            yield f"Likely slip: {step.slip.explanation}"
    yield from (f"Line {line} is not read: {reason}" for line, reason in marking.unread or ())
    if not marking.deciding:
        yield from (f"Not reached: {reason}." for reason in marking.shortfalls or ())


def _detail(step: Checked) -> str:
    proof, variable = step.proof, step.assertion.variable
    if proof.counterexample:
        start = f"It does not follow from line {step.start.line}. " if step.start else ""
        return start + _example(step.assertion, proof.counterexample)
    needs = " and ".join(f"{written(c.expression)} is {c.must_be}" for c in proof.conditions)
    remarks = [f"up to a constant in {variable}"] * (variable is not None)
    remarks += ["right to the digits typed"] * (step.taken_as == "rounded")
    return proof.reason or ", ".join(remarks + [f"provided that {needs}"] * bool(needs))


def _example(step: Assertion, found: Counterexample) -> str:
    text, variable = counterexample_text(found), step.variable
    if step.right.with_decimals is not None and not found.values:
        return f"The left side is {decimal(found.lhs)} and the right is {decimal(found.rhs)}."
    if variable is None:
        return text + " These values meet what is given." * bool(step.typed.hypotheses)
    if step.constant != "term":
        at = ", ".join(f"{k} = {written(v)}" for k, v in found.values.items())
        return f"At {at}, the ratio of the sides differs between {variable} and {variable}₂."
    text = text.replace("side is", "side changes by").replace("right is", "right by")
    return f"{text[:-1]}, from {variable}₂ to {variable}."


def summary(marking: Marking) -> str:
    unread = [f"{counted(len(marking.unread), 'line')} not read"] if marking.unread else []
    if step := marking.deciding:
        wrong = [str(own.line) for own in marking.steps if own.proof.counterexample]
        if len(wrong) > 1:
            finding = f"lines {', '.join(wrong)} are wrong"
        elif wrong:
            finding = f"line {step.line} is wrong" + (f" ({step.slip.name})" if step.slip else "")
        else:
            finding = f"no step is shown to be wrong, but line {step.line} could not be decided"
        return "; ".join([finding, *unread])
    count, needs = _count(marking), sum(bool(own.proof.conditions) for own in marking.steps)
    parts = [f"{counted(count, 'step')}, each right" if count else "no step to check"]
    parts += [f"{needs} under a condition"] * bool(needs)
    for own in (own for own in marking.steps if own.taken_as in _NO_CLAIM):
        sides = _sides(own.assertion)
        parts.append(
            f"{'given' if own.taken_as == 'given' else 'starting from'} {sides} (line {own.line})"
        )
    parts += [f"taken as defined: {', '.join(marking.defined)}"] * bool(marking.defined)
    parts += _lines("assumed", [own.line for own in marking.statements if own.role == "given"])
    parts += _lines("passed over", marking.remarks)
    return "; ".join([*parts, *unread, _GOALS[marking.is_goal_reached]])


def _lines(label: str, numbers: Sequence[int]) -> list[str]:
    listed = ", ".join(map(str, dict.fromkeys(numbers)))
    return [f"{label}: line{'s' * (',' in listed)} {listed}"] * bool(listed)


_GOALS = {
    None: "only the steps were checked",
    True: "the goal is reached",
    False: "the goal is not reached",
}


def marking_json(marking: Marking) -> Facts:
    step = marking.deciding
    return {
        "file": marking.name,
        "verdict": marking.verdict,
        "line": step and step.line,
        "slip": step and step.slip and step.slip.name,
        "goal_reached": marking.is_goal_reached,
        "summary": summary(marking),
        "steps": [
            {"line": own.line, "text": own.assertion.text, "verdict": _word(own)}
            | {"detail": _detail(own), "start": own.start and own.start.line}
            | ({"explanation": own.slip.explanation} if own.slip else {})
            for own in marking.steps
        ],
        "read": [
            {"line": int(text_of(line)), "text": formula.text, "latex": formula.latex, "role": role}
            for line, formula, role in as_read.rows(marking.statements, marking.assertions)
        ],
        "shortfalls": list(marking.shortfalls or ()),
        "not_read": [{"line": line, "reason": reason} for line, reason in marking.unread or ()],
        "passed_over": list(marking.remarks),
    }
