"""A check's outcome as a document."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from etaproof.conformance import evidence
from etaproof.conformance.faults.diagnosis import Cause
from etaproof.conformance.outcome import Outcome
from etaproof.documents.blocks import Block, Cell, Code, Heading, Lines, Link, Table, VerdictLine
from etaproof.documents.document import Document, Presented
from etaproof.documents.evidence import Facts, origin
from etaproof.documents.proofs import derivations
from etaproof.runs.verdicts import Verdict


class Report(Outcome, Presented):
    def to_json(self) -> Facts:
        """The evidence, as `--json` prints it."""
        return evidence.evidence(self)

    def document(self) -> Document:
        return Document(_title(self), list(_summary(self)), self.verdict, partial(_details, self))


def _title(report: Outcome) -> str:
    return f"{report.source.name} against the {report.contract.name} contract"


def _summary(report: Outcome) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    for finding in report.findings:
        own = finding.requirement
        detail = "" if finding.verdict == Verdict.PASS else f": {finding.detail.splitlines()[0]}"
        source = Link(name := own.derivation().name, name) if own.derivation else ""
        rows.append([finding.verdict, own.name, own.statement + detail, source])
    yield Lines([f"{_title(report)}, seed {report.settings.seed}"])
    yield Table([["", "Requirement", "What it asks", "Derivation"], *rows])
    if ordinary := report.digits:
        rows = [["the ordinary range", *(f"{value:.1f}" for value in ordinary.values())]]
        for family in (
            report.families if report.verdict != Verdict.FAULT or report.settings.strict else ()
        ):
            if family.grade == "extreme":
                left = f" ({family.unanswered} of {family.cases} unanswered)" * bool(
                    family.unanswered
                )
                rows.append([family.name + left, *_digits(family.digits, report)])
        yield Table([["Fewest correct digits", *ordinary], *rows])
    yield from _causes(
        "Beyond the ordinary range, which counts only under --strict", report.weaknesses
    )
    if report.counterexample:
        title, *lines = evidence.counterexample_lines(report.counterexample)
        yield from (Heading(3, title.rstrip(":")), Code("\n".join(lines)))
    yield from _causes("Cause", report.explanations)
    notes = [evidence.unexplained(report), *report.notes]
    if report.convention:
        tools = "; ".join(report.tools) or "no tool that etaproof knows of"
        notes += [f"Convention: {report.convention}", f"Used by: {tools}"]
    yield Lines(list(filter(None, notes)))
    yield VerdictLine(report.verdict, report.reason.splitlines()[0])


def _digits(digits: Mapping[str, float], report: Outcome) -> list[str]:
    return [f"{digits[name]:.1f}" if name in digits else "" for name in report.digits]


def _causes(heading: str, causes: Sequence[Cause]) -> Iterator[Block]:
    yield from [Heading(3, heading)] * bool(causes)
    for cause in causes:
        yield Code(f"{cause.fault.name}: {cause.evidence}")
        yield Lines([cause.fault.explanation, f"Fix: {cause.fault.fix}"])


def _details(report: Outcome) -> Iterator[Block]:
    counts = "count too" if report.settings.strict else "are shown, and do not count"
    yield from (Heading(2, "Scope"), evidence.SCOPE)
    yield f"The ordinary range: {report.contract.ordinary_range}. Extreme cases {counts}."
    yield f"Tolerance: {evidence.tolerance_text(report)}"
    hashes = {"the cases": evidence.cases_digest(report), **report.source.hashes}
    yield from origin(report.source.repeat, hashes, report.settings.seed)
    yield Heading(2, "The cases of each requirement")
    rows = [[f.name, _ranges(f.cases), _ranges(f.failed)] for f in report.findings]
    yield Table([["Requirement", "Cases", "Failed"], *rows])
    rows = [
        [f.name, f.grade, *map(str, (f.cases, f.failed, f.unanswered)), *_digits(f.digits, report)]
        for f in report.families
    ]
    titles = [f"Digits of {name}" for name in report.digits]
    yield Table([["Family", "Grade", "Cases", "Failed", "Unanswered", *titles], *rows])
    yield from derivations(evidence.cited(report))
    rows = [["Case", "Family", "Size", "Verdict", *(f"{k} (required)" for k in titles), "Detail"]]
    for case in map(evidence.case_facts, report.trials):
        family = case["family"] + " (extreme)" * (case["grade"] == "extreme")
        sizes = ", ".join(f"{axis} = {size}" for axis, size in case["sizes"].items())
        both = zip(
            _digits(case["digits"], report), _digits(case["required_digits"], report), strict=True
        )
        digits = [own and f"{own} ({required})" for own, required in both]
        rows.append(
            [str(case["case"]), family, sizes, case["verdict"], *digits, case["detail"][:80]]
        )
    yield from (Heading(2, "Every case"), Table(rows))


def _ranges(numbers: Sequence[int]) -> str:
    """1, 2, 3, 7 as 1–3, 7."""
    present = set(numbers)
    starts = [number for number in numbers if number - 1 not in present]
    ends = [number for number in numbers if number + 1 not in present]
    return ", ".join(str(a) if a == b else f"{a}–{b}" for a, b in zip(starts, ends, strict=True))
