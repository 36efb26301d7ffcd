"""From cases and answers to a verdict, whether the answers were called for or read."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from etaproof.conformance.answers import Answer
from etaproof.conformance.cases import Case, listed
from etaproof.conformance.contracts.base import Contract, Variant
from etaproof.conformance.document import Report
from etaproof.conformance.faults.diagnosis import Cause, diagnose
from etaproof.conformance.outcome import Counterexample, Source
from etaproof.conformance.reference import Reference
from etaproof.conformance.requirements import COMPLETE, Finding, examine, requirements
from etaproof.conformance.settings import Settings
from etaproof.conformance.trials import Trial
from etaproof.runs.verdicts import Verdict
lazy from etaproof.conformance.faults.catalogue import ORDINARY
lazy from etaproof.conformance.faults.extremes import FAULTS

_AS_GOOD = 1e-9  # smaller gaps are rounding, and favour no convention


class Judge:
    """Give it the ordinary cases' answers, then the extreme ones', then ask for the report."""

    def __init__(
        self, contract: Contract, settings: Settings, *, needs_every_case: bool = False
    ) -> None:
        self.contract, self.settings, self._needs_every_case = contract, settings, needs_every_case
        expect = settings.expect
        self._allowed = contract.conventions if expect is None else contract.allowed_by(expect)
        self._own_convention: Variant | None = None
        self._references: dict[int, Reference] = {}
        self._returned: set[str] = set()
        self.ordinary: list[Trial] = []
        self.extreme: list[Trial] = []
        self.causes: list[Cause] = []

    def prepare(self, cases: Sequence[Case]) -> None:
        """Compute the right answers now, while a program is still starting."""
        for case in () if self.contract.conventions else cases:  # those await a convention
            self._reference(case)

    def _reference(self, case: Case) -> Reference:
        if case.number not in self._references:
            digits = self.settings.digits
            own = Reference(self.contract, case.arguments, ordinary=case.is_ordinary, digits=digits)
            self._references[case.number] = own
        return self._references[case.number]

    def take_ordinary(self, cases: Sequence[Case], answers: Mapping[int, Answer]) -> None:
        self._returned = {name for answer in answers.values() for name in answer.values}
        if self.contract.conventions and self._returned >= self.contract.outputs.keys():
            own = self._own_convention = self._nearest(self.contract.conventions, cases, answers)
            chosen = own if own in self._allowed else self._nearest(self._allowed, cases, answers)
            self.contract = self.contract.under(chosen)
        self.ordinary = self._trials(cases, answers)
        if any(trial.problem for trial in self.ordinary):
            self.causes = diagnose(self.ordinary, ORDINARY)

    def take_extreme(self, cases: Sequence[Case], answers: Mapping[int, Answer]) -> None:
        self.extreme = self._trials(cases, answers)

    def _nearest(
        self, candidates: Sequence[Variant], cases: Sequence[Case], answers: Mapping[int, Answer]
    ) -> Variant:
        """The convention that agrees best. This only proposes: the reference judges."""
        contract, name = self.contract, list(self.contract.outputs)[-1]
        telling = [
            (case.arguments, answers[case.number].values[name])
            for case in cases
            if contract.telling is None or case.family in contract.telling
            if not answers[case.number].trouble and name in answers[case.number].values
        ]

        def misfit(convention: Variant) -> float:
            gaps = (given - contract.ours_under(convention, own)[name] for own, given in telling)
            return sum(float(np.log(np.abs(gap) + _AS_GOOD).sum()) for gap in gaps)

        return min(candidates, key=misfit)

    def _trials(self, cases: Sequence[Case], answers: Mapping[int, Answer]) -> list[Trial]:
        trials = []
        for case in cases:
            answer = answers[case.number]
            if not answer.trouble and (absent := self._returned - answer.values.keys()):
                detail = f"left out {', '.join(absent)}, which it returns for other cases"
                answer = replace(answer, values={}, trouble="wrong shape", detail=detail)
            trials.append(Trial(case, self._reference(case), answer))
        return trials

    def deciding_trial(self) -> Trial | None:
        """The plainest trial that shows a fault, or else the first that got no answer."""
        if failed := [trial for trial in self.ordinary if trial.problem]:
            return min(failed, key=lambda t: (t.problem == "modified", t.case.size, t.case.number))
        if failed := [trial for trial in self.extreme * self.settings.strict if trial.problem]:
            alike = [trial for trial in failed if trial.case.family == failed[0].case.family]
            return min(alike, key=lambda t: (t.problem != "wrong", t.fewest_digits, t.case.size))
        counted = self.ordinary + self.extreme * self.settings.strict
        return next((trial for trial in counted if trial.answer.is_unknown), None)

    def report(self, source: Source, counterexample: Counterexample | None) -> Report:
        trials = self.ordinary + self.extreme
        rules = requirements(self.contract, strict=self.settings.strict)
        findings = [examine(rule, trials) for rule in rules + [COMPLETE] * self._needs_every_case]
        weaknesses = self._weaknesses()
        counted = self.causes or (weaknesses if self.settings.strict else [])
        amiss = dict.fromkeys(what for trial in self.ordinary for what in trial.amiss)
        verdict, reason = self._verdict(findings)
        is_known = verdict.is_right or any(c.fault.name == "other-convention" for c in counted)
        convention = self._own_convention if is_known else None
        return Report(
            verdict,
            reason,
            self.contract,
            source,
            self.settings,
            findings,
            trials,
            explanations=counted,
            unexplained=[what for what in amiss if all(what not in c.explains for c in counted)],
            weaknesses=[] if self.settings.strict else weaknesses,
            counterexample=counterexample,
            convention=convention,
            tools=self.contract.tools_using(convention) if convention else [],
            notes=self._notes(),
        )

    def _weaknesses(self) -> list[Cause]:
        """What is wrong already in the ordinary range says nothing new beyond it."""
        if any(t.problem for t in self.ordinary) or not any(t.problem for t in self.extreme):
            return []
        # Each accounts for other cases, so none fits better than another.
        return sorted(diagnose(self.extreme, FAULTS), key=lambda cause: FAULTS.index(cause.fault))

    def _verdict(self, findings: list[Finding]) -> tuple[Verdict, str]:
        if failed := [finding.name for finding in findings if finding.verdict == Verdict.FAULT]:
            return Verdict.FAULT, f"it does not meet: {', '.join(failed)}"
        if self.settings.expect is not None and self._own_convention is None and self._returned:
            return (
                Verdict.UNDECIDED,
                "the result that the expected convention is about was not returned",
            )
        if open_ := [finding for finding in findings if finding.verdict == Verdict.UNDECIDED]:
            return Verdict.UNDECIDED, open_[0].detail
        count = len(self.ordinary + self.extreme * self.settings.strict)
        reason = f"it meets every requirement in {count} cases"
        if unchecked := self.contract.outputs.keys() - self._returned:
            reason += f"; {', '.join(unchecked)} was not returned, so it was not checked"
        is_open = self._own_convention is not None and self.settings.expect is None
        return Verdict.CONVENTION if is_open else Verdict.PASS, reason

    def _notes(self) -> list[str]:
        notes = []
        if printing := [
            trial for trial in self.ordinary + self.extreme if trial.answer.printed.strip()
        ]:
            first = printing[0]
            notes.append(
                f"It printed in {len(printing)} cases, which does not affect the verdict. For "
                f"{json.dumps(listed(first.case.arguments))[:300]} it printed: "
                f"{first.answer.printed.strip()[:200]}"
            )
        if self.settings.digits:
            notes.append(f"The tolerance was set on request, to {self.settings.digits} digits.")
        if stopped := [t for t in self.extreme if t.answer.trouble in ("crashed", "timed out")]:
            notes.append(f"In extreme case {stopped[0].case.number}, it {stopped[0].answer.detail}")
        return notes
