"""The named checks. One list serves `check`, `grade`, the evidence and pytest."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from etaproof.conformance.cases import Case
from etaproof.conformance.contracts.base import Contract, Derivation
from etaproof.conformance.trials import LEAST_PRINTED_DIGITS, Trial
from etaproof.numerics.inputs import Floats
from etaproof.runs.verdicts import Verdict

type Trials = Mapping[int, Trial]
_OWN_ROUNDING = 1e-9  # of a wrong answer, which can be far larger than the right one


def _ordinary(case: Case) -> bool:
    return case.is_ordinary


@dataclass(frozen=True)
class Requirement:
    name: str
    statement: str
    derivation: Derivation | None
    """None for what any function owes its caller, whatever it computes."""
    judge: Callable[[Trial, Trials], Verdict | None]
    """None where the trial has no bearing. It is asked only about trials that have an outcome."""
    applies: Callable[[Case], bool] = _ordinary
    inapplicable: str = ""
    """Why no trial might bear on it, where that is in order."""


@dataclass(frozen=True)
class Finding:
    requirement: Requirement
    verdict: Verdict
    cases: tuple[int, ...]
    failed: tuple[int, ...]
    detail: str

    @property
    def name(self) -> str:
        return self.requirement.name


COMPLETE = Requirement(
    "complete", "every case is answered", None, lambda *_: Verdict.PASS, lambda _: True
)
"""For saved answers, where a missing row may be one that failed and was left out."""


def requirements(contract: Contract, *, strict: bool) -> list[Requirement]:
    found = [Requirement("answers", "returns finite numbers of the right shape", None, _answers)]
    for name, output in contract.outputs.items():
        absent = f"{name} was not returned" if len(found) > 1 else ""
        judge = partial(_accurate, name)
        statement = f"{name} is within tolerance of the exact value"
        found.append(Requirement(name, statement, output.derivation, judge, inapplicable=absent))
    for rule in contract.invariances:
        applies = partial(_is_twin, rule.name)
        found.append(Requirement(rule.name, rule.statement, rule.derivation, _follows, applies))
    if contract.limits:
        statement = "nears the limits of perfect and of useless data"
        applies = partial(_has_limit, contract)
        found.append(Requirement("limits", statement, contract.limits, _nears_limit, applies))
    for name, output in contract.outputs.items():
        shapes = [("symmetry", "symmetric", _symmetric)] if output.axes == "dd" else []
        shapes += [("positive-definite", "positive definite", _definite)] * output.is_covariance
        for key, adjective, test in shapes:
            judge, absent = partial(test, name), f"{name} was not returned"
            statement = f"{name} is {adjective}"
            found.append(Requirement(key, statement, contract.bounds, judge, inapplicable=absent))
    found.append(repeatability())
    statement, absent = "leaves its arguments as they were", "it works on its own copies"
    found.append(Requirement("inputs-unchanged", statement, None, _unchanged, inapplicable=absent))
    if strict:
        statement = "keeps the digits that extreme and degenerate inputs determine"
        first = next(iter(contract.outputs.values())).derivation
        found.append(Requirement("extremes", statement, first, _keeps_digits, _extreme))
    return found


def repeatability() -> Requirement:
    statement = "answers alike whatever was called before"
    return Requirement("call-order", statement, None, _follows, partial(_is_twin, "call-order"))


def examine(requirement: Requirement, trials: Sequence[Trial]) -> Finding:
    by_number = {trial.case.number: trial for trial in trials}
    relevant = [trial for trial in trials if requirement.applies(trial.case)]
    unknown = [trial for trial in relevant if trial.answer.is_unknown]
    judged = {
        trial.case.number: mark
        for trial in relevant
        if not trial.answer.is_unknown and (mark := requirement.judge(trial, by_number))
    }
    failed = tuple(number for number, mark in judged.items() if mark == Verdict.FAULT)
    blurred = sum(mark == Verdict.UNDECIDED for mark in judged.values())
    answered = any(not trial.answer.trouble for trial in relevant)
    finding = partial(Finding, requirement, cases=tuple(judged), failed=failed)
    if failed:
        troubles = Counter(by_number[number].answer.trouble for number in failed)
        kinds = ", ".join(f"{kind} in {count}" for kind, count in troubles.items() if kind)
        detail = f"fails in {len(failed)} of {len(judged)} cases"
        return finding(verdict=Verdict.FAULT, detail=f"{detail}: {kinds}" if kinds else detail)
    if not judged and answered and requirement.inapplicable:
        return finding(verdict=Verdict.NOT_APPLICABLE, detail=requirement.inapplicable)
    if unknown:
        first = unknown[0]
        detail = f"{len(unknown)} of {len(relevant)} cases have no answer"
        return finding(
            verdict=Verdict.UNDECIDED,
            detail=f"{detail}; case {first.case.number}: {first.answer.detail}",
        )
    if blurred:
        detail = (
            f"too few digits in {blurred} cases: print {LEAST_PRINTED_DIGITS} significant digits"
        )
        return finding(verdict=Verdict.UNDECIDED, detail=f"{detail} or more")
    if not judged:
        return finding(
            verdict=Verdict.UNDECIDED, detail="none of its cases was answered with numbers"
        )
    return finding(verdict=Verdict.PASS, detail=f"{len(judged)} cases")


def _mark(holds: object) -> Verdict:
    return Verdict.PASS if holds else Verdict.FAULT


def _extreme(case: Case) -> bool:
    return not case.is_ordinary


def _is_twin(requirement: str, case: Case) -> bool:
    return case.twin is not None and case.twin.requirement == requirement


def _has_limit(contract: Contract, case: Case) -> bool:
    return bool(contract.limit(case))


def _answers(trial: Trial, _: Trials) -> Verdict | None:
    return _mark(not trial.answer.trouble) if trial.reference.values else None


def _accurate(name: str, trial: Trial, _: Trials) -> Verdict | None:
    return trial.mark(name) if name in trial.errors else None


def _unchanged(trial: Trial, _: Trials) -> Verdict | None:
    return None if trial.answer.modified is None else _mark(not trial.answer.modified)


def _keeps_digits(trial: Trial, _: Trials) -> Verdict:
    if trial.problem:
        return Verdict.FAULT
    return Verdict.UNDECIDED if Verdict.UNDECIDED in map(trial.mark, trial.errors) else Verdict.PASS


# Answers that are each within tolerance have every property below, by the triangle inequality.
# So a property never raises an alarm of its own: it says in what way an implementation is wrong.


def _follows(trial: Trial, trials: Trials) -> Verdict | None:
    assert trial.case.twin
    base, T = trials[trial.case.twin.of], trial.case.twin.transform
    names = trial.errors.keys() & base.errors.keys()
    if not names or not (trial.wrong or base.wrong):
        return Verdict.PASS if names else None

    def holds(name: str) -> bool:
        def carried(matrix: Floats, value: Floats) -> Floats:
            if trial.reference.contract.outputs[name].is_covariance:
                return (matrix @ np.atleast_2d(value) @ matrix.T).reshape(value.shape)
            return (matrix @ np.atleast_1d(value)).reshape(value.shape)

        gap = np.abs(trial.answer.values[name] - carried(T, base.answer.values[name]))
        rounding = _OWN_ROUNDING * np.abs(trial.answer.values[name]).max()
        return bool(
            (gap <= trial.allowed(name) + carried(np.abs(T), base.allowed(name)) + rounding).all()
        )

    return _mark(all(map(holds, names)))


def _nears_limit(trial: Trial, _: Trials) -> Verdict | None:
    """No more than twice as far from the limit as the exact answer is."""
    limit, right = trial.reference.contract.limit(trial.case), trial.reference.values

    def holds(name: str) -> bool:
        scale = trial.reference.scales[name]
        gap = (np.abs(trial.answer.values[name] - limit[name]) - trial.allowed(name)) / scale
        return bool(gap.max() <= 2 * (np.abs(right[name] - limit[name]) / scale).max())

    return _mark(all(map(holds, trial.wrong))) if trial.errors else None


def _symmetric(name: str, trial: Trial, _: Trials) -> Verdict | None:
    if name not in trial.wrong:
        return Verdict.PASS if name in trial.errors else None
    value, allowed = trial.answer.values[name], trial.allowed(name)
    return _mark(
        (np.abs(value - value.T) <= allowed + allowed.T + _OWN_ROUNDING * np.abs(value).max()).all()
    )


def _definite(name: str, trial: Trial, _: Trials) -> Verdict | None:
    if name not in trial.wrong:
        return Verdict.PASS if name in trial.errors else None
    scale = trial.reference.scales[name]
    scaled = np.clip(np.atleast_2d(trial.answer.values[name] / scale), -1e100, 1e100)
    least = np.linalg.eigvalsh(scaled + scaled.T)[0] / 2
    return _mark(least > -np.linalg.norm(trial.allowed(name) / scale))
