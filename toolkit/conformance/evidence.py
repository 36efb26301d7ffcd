"""A check's outcome as JSON and as JUnit XML."""

from collections.abc import Iterator, Mapping, Sequence
from xml.etree import ElementTree

import numpy as np

from etaproof.conformance.case_sets import CaseSet
from etaproof.conformance.cases import listed
from etaproof.conformance.contracts.base import Derivation
from etaproof.conformance.faults.diagnosis import Cause
from etaproof.conformance.outcome import Counterexample, Outcome
from etaproof.conformance.reference import SAFETY
from etaproof.conformance.trials import Trial, as_digits
from etaproof.derivations.proving import settle
from etaproof.documents import SCHEMA_VERSION
from etaproof.documents.evidence import Facts, plain_values, provenance
from etaproof.documents.proofs import proof_json
from etaproof.numerics.inputs import Floats
from etaproof.runs.verdicts import Verdict

_MOST_SHOWN = 150  # numbers in an argument
SCOPE = (
    "This is evidence for a validation, and is not itself one. It says how the implementation "
    "answered these cases on this day, and nothing about other inputs, other versions, or fitness "
    "for a purpose."
)


def evidence(report: Outcome) -> Facts:
    """In the types that JSON has. The derivations that it cites are proved afresh."""
    contract, results = report.contract, {builder: builder() for builder in cited(report)}
    facts = {
        "schema_version": SCHEMA_VERSION,
        "verdict": report.verdict,
        "reason": report.reason,
        "scope": SCOPE,
        "contract": contract.name,
        "target": report.source.name,
        "causes": report.causes,
        "explanations": _causes(report.explanations),
        "unexplained": unexplained(report),
        "weaknesses": _causes(report.weaknesses),
        "counterexample": report.counterexample and _counterexample(report.counterexample),
        "convention": report.convention and str(report.convention),
        "tools": list(report.tools),
        "notes": list(report.notes),
        "digits": _rounded(report.digits),
        "ordinary_range": contract.ordinary_range,
        "tolerance": tolerance_text(report),
        "requirements": [
            {
                "name": finding.name,
                "statement": finding.requirement.statement,
                "derivation": (builder := finding.requirement.derivation) and results[builder].name,
                "verdict": finding.verdict,
                "detail": finding.detail,
                "cases": list(finding.cases),
                "failed": list(finding.failed),
            }
            for finding in report.findings
        ],
        "families": [
            {**vars(family), "digits": _rounded(family.digits)} for family in report.families
        ],
        "cases": [case_facts(trial) for trial in report.trials],
        "derivations": [proof_json(settle(result)) for result in results.values()],
        "seed": report.settings.seed,
        "settings": dict(vars(report.settings)),
        "repeat": report.source.repeat,
        "hashes": {"cases": cases_digest(report), "files": dict(report.source.hashes)},
        **provenance(),
    }
    plain: Facts = plain_values(facts)
    return plain


def cited(report: Outcome) -> list[Derivation]:
    return list(filter(None, dict.fromkeys(f.requirement.derivation for f in report.findings)))


def cases_digest(report: Outcome) -> str:
    return CaseSet(report.contract, report.settings.seed, [t.case for t in report.trials]).digest


def junit_xml(facts: Facts) -> str:
    """What was not decided is an error and not a skip, so that no CI takes it for a pass."""
    kinds = {"fault": "failure", "undecided": "error", "not-applicable": "skipped"}
    verdicts = [requirement["verdict"] for requirement in facts["requirements"]]
    counts = {"failures": "fault", "errors": "undecided", "skipped": "not-applicable"}
    totals = {"tests": str(len(verdicts))} | {k: str(verdicts.count(v)) for k, v in counts.items()}
    name = f"etaproof.{facts['contract']}"
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name=name, timestamp=facts["created"])
    properties = ElementTree.SubElement(suite, "properties")
    for key in ("target", "verdict", "seed", "repeat", "scope"):
        ElementTree.SubElement(properties, "property", name=key, value=str(facts[key]))
    story = [f"{cause['name']}: {cause['evidence']}" for cause in facts["explanations"]]
    story += [facts["counterexample"]["text"]] if facts["counterexample"] else []
    for requirement in facts["requirements"]:
        test = ElementTree.SubElement(suite, "testcase", classname=name, name=requirement["name"])
        if kind := kinds.get(requirement["verdict"]):
            outcome = ElementTree.SubElement(test, kind, message=requirement["detail"])
            outcome.text = None if kind == "skipped" else "\n".join(story)
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return xml.decode() + "\n"


def unexplained(report: Outcome) -> str:
    if report.verdict != Verdict.FAULT:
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
    yield f"{kind} ({'reduced from ' * example.is_minimised}{origin}):"
    yield from _arguments(trial.case.arguments)
    if trial.problem:
        shown = trial.wrong or tuple(trial.answer.values or trial.reference.values)
        for name in shown:
            places = int(np.clip(trial.digits(name) + 4, 6, 17))
            for label, values in (("expected", example.expected), ("observed", example.observed)):
                if name in values:
                    yield f"{label} {name} = {_number(values[name], places)}"
            if name in trial.wrong:
                yield f"tolerance {trial.allowed(name)[trial.wrong_entries(name)].max():.1e}"
    if trial.problem == "no refusal":
        yield "expected NaN or an error: there is no right number"
    if trial.answer.detail:
        yield trial.answer.detail
    if trial.answer.modified:
        yield f"changed its argument {' and '.join(trial.answer.modified)}"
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
        yield f"{name} = {shown}"


def tolerance_text(report: Outcome) -> str:
    least = f"{report.trials[0].reference.least:g} of the result's scale"
    if report.contract.is_searched:
        return f"{least}. The reference is the best mode that a search from many starts found."
    return (
        f"{least}, plus {SAFETY} times the typical rounding error of the least accurate proved "
        "form. For extreme cases, that gives way to the change that one ulp in the inputs causes."
    )


def _causes(causes: Sequence[Cause]) -> list[Facts]:
    return [
        {"name": own.fault.name, "evidence": own.evidence, "explains": list(own.explains)}
        | {"explanation": own.fault.explanation, "fix": own.fault.fix}
        for own in causes
    ]


def _counterexample(example: Counterexample) -> Facts:
    trial = example.trial
    return {
        "arguments": listed(trial.case.arguments),
        "expected": listed(trial.reference.values),
        "observed": listed(trial.answer.values),
        "tolerance": listed({name: trial.allowed(name) for name in trial.errors}),
        "problem": trial.problem or trial.answer.trouble,
        "detail": trial.answer.detail,
        "case": trial.case.number,
        "shrunk": example.is_minimised,
        "reproduce": example.reproduce,
        "text": "\n  ".join(counterexample_lines(example)),
    }


def case_facts(trial: Trial) -> Facts:
    marks = [trial.mark(name) for name in trial.errors]
    is_open = trial.answer.is_unknown or Verdict.UNDECIDED in marks
    scales = trial.reference.scales if trial.errors else {}
    verdict = Verdict.UNDECIDED if is_open else Verdict.PASS
    required = {name: as_digits(trial.allowed(name), scales[name]) for name in trial.errors}
    return {
        "case": trial.case.number,
        "family": trial.case.family,
        "grade": trial.case.grade,
        "sizes": trial.reference.contract.sizes(trial.case.arguments),
        "verdict": Verdict.FAULT if trial.problem else verdict,
        "digits": _rounded({name: trial.digits(name) for name in trial.errors}),
        "required_digits": _rounded(required),
        "detail": trial.answer.detail,
    }


def _rounded(digits: Mapping[str, float]) -> dict[str, float]:
    return {name: round(value, 1) for name, value in digits.items()}
