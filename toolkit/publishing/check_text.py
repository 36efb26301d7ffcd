"""A check's report as plain text."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from etaproof.conformance.faults.diagnosis import Cause
from etaproof.conformance.report import Counterexample, Report
from etaproof.numerics.inputs import Floats
from etaproof.publishing.plain import printable

_WIDTH, _MOST_SHOWN = 100, 150


def check_text(report: Report) -> str:
    heading = f"{report.source.name} against the {report.contract.name} contract"
    sections = [
        [f"{heading}, seed {report.settings.seed}"],
        list(_findings(report)),
        list(_digits(report)),
        list(_causes("Beyond the ordinary range (counts only under --strict):", report.weaknesses)),
        list(counterexample_lines(report.counterexample)) if report.counterexample else [],
        list(_causes("Cause:", report.explanations)),
        [unexplained(report)] if unexplained(report) else [],
        list(report.notes),
        list(_convention(report)),
        [f"{report.verdict.upper()}: {report.reason.splitlines()[0]}"],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def unexplained(report: Report) -> str:
    if report.verdict != "fault":
        return ""
    outputs = [name for name in report.unexplained if name in report.contract.outputs]
    if not report.explanations:
        return "There is no known cause: no fault in the catalogue gives these answers."
    return (
        f"There is no known cause for what is wrong in {' and '.join(outputs)}." if outputs else ""
    )


def counterexample_lines(example: Counterexample) -> Iterator[str]:
    trial = example.trial
    origin = f"case {trial.case.number}, {trial.case.family}"
    kind = "Counterexample" if trial.problem else "No answer"
    yield f"{kind} ({'shrunk from ' * example.is_shrunk}{origin}):"
    yield from _arguments(trial.case.arguments)
    if trial.problem:
        shown = trial.wrong or tuple(trial.answer.values or trial.reference.values)
        for name in shown:
            places = int(np.clip(trial.digits(name) + 4, 6, 17))
            for label, values in (("expected", example.expected), ("observed", example.observed)):
                if name in values:
                    yield f"  {label} {name} = {_number(values[name], places)}"
            if name in trial.wrong:
                yield f"  tolerance {trial.allowed(name)[trial.wrong_entries(name)].max():.1e}"
    if trial.problem == "no refusal":
        yield "  expected NaN or an error: there is no right number"
    if trial.answer.detail:
        yield textwrap.indent(trial.answer.detail, "  ")
    if trial.answer.modified:
        yield f"  changed its argument {' and '.join(trial.answer.modified)}"
    if example.reproduce:
        yield from ("To reproduce:", f"  {example.reproduce}")


def _number(value: object, places: int) -> str:
    array = np.asarray(value)
    if array.ndim:
        return f"[{', '.join(_number(part, places) for part in array)}]"
    return str(array) if array.dtype.kind == "U" else f"{float(array):.{places}g}"


def _arguments(values: Mapping[str, Floats]) -> Iterator[str]:
    for name, value in values.items():
        shown = _number(value, 15) if value.size <= _MOST_SHOWN else f"{value.size} numbers"
        yield f"  {name} = {shown}"


def _findings(report: Report) -> Iterator[str]:
    for finding in report.findings:
        derivation = finding.requirement.derivation
        source = f" [{derivation().name}]" if derivation else ""
        verdict = "n/a" if finding.verdict == "not-applicable" else finding.verdict
        detail = "" if finding.verdict == "pass" else f": {finding.detail.splitlines()[0]}"
        yield f"  {verdict:9} {finding.name:17} {finding.requirement.statement}{source}{detail}"


def _digits(report: Report) -> Iterator[str]:
    if not (ordinary := report.digits):
        return
    yield f"  {'Fewest correct digits':24}{''.join(f'{name:>10}' for name in ordinary)}"
    yield f"  {'the ordinary range':24}{''.join(f'{value:10.1f}' for value in ordinary.values())}"
    for family in report.families if report.verdict != "fault" or report.settings.strict else ():
        if family.grade == "extreme":
            digits = "".join(f"{value:10.1f}" for value in family.digits.values())
            unanswered = f"  {family.unanswered} of {family.cases} unanswered" * bool(
                family.unanswered
            )
            yield f"  {family.name:24}{digits}{unanswered}"


def _causes(heading: str, causes: Sequence[Cause]) -> Iterator[str]:
    yield from [heading] if causes else []
    for cause in causes:
        yield f"  {cause.fault.name}: {cause.evidence}"
        for text in (cause.fault.explanation, f"Fix: {cause.fault.fix}"):
            yield textwrap.fill(text, _WIDTH, initial_indent="    ", subsequent_indent="    ")


def _convention(report: Report) -> Iterator[str]:
    if report.convention:
        yield f"Convention: {report.convention}"
        yield f"Used by: {'; '.join(report.tools) or 'no tool that etaproof knows of'}"
