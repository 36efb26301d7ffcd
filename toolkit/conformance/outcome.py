"""The outcome of a check."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from etaproof.conformance.contracts.base import Contract, Variant
from etaproof.conformance.faults.diagnosis import Cause
from etaproof.conformance.requirements import Finding
from etaproof.conformance.settings import Settings
from etaproof.conformance.trials import Trial
from etaproof.documents.evidence import hashes_of
from etaproof.runs.verdicts import Verdict


@dataclass(frozen=True)
class Source:
    """Where the answers came from."""

    name: str
    hashes: Mapping[str, str]
    """SHA-256 by file."""
    repeat: str
    """The command or call that gives this report again."""

    @staticmethod
    def of(name: str, files: Iterable[Path], repeat: str) -> Source:
        """Files under the working folder are named from there."""
        here = Path.cwd()
        named = (file.relative_to(here) if file.is_relative_to(here) else file for file in files)
        return Source(name, hashes_of(named), repeat)


@dataclass(frozen=True)
class Counterexample:
    """The input that decides a verdict other than a pass, and what came of it."""

    trial: Trial
    is_minimised: bool = False
    reproduce: str = ""

    @property
    def arguments(self) -> Mapping[str, object]:
        return self.trial.case.arguments

    @property
    def expected(self) -> Mapping[str, object]:
        return self.trial.reference.values

    @property
    def observed(self) -> Mapping[str, object]:
        return self.trial.answer.values


@dataclass(frozen=True)
class FamilySummary:
    name: str
    grade: str
    cases: int
    failed: int
    unanswered: int
    digits: Mapping[str, float]
    """The fewest correct digits, by output. An output that was never returned is absent."""


@dataclass(frozen=True, repr=False)
class Outcome:
    verdict: Verdict
    reason: str
    contract: Contract
    source: Source
    settings: Settings
    findings: Sequence[Finding]
    trials: Sequence[Trial]
    explanations: Sequence[Cause]
    """Every known fault that reproduces what failed, the best first."""
    unexplained: Sequence[str]
    weaknesses: Sequence[Cause]
    """Known faults beyond the ordinary range, where they do not count."""
    counterexample: Counterexample | None
    convention: Variant | None
    tools: Sequence[str]
    notes: Sequence[str]

    @property
    def causes(self) -> list[str]:
        return [cause.fault.name for cause in self.explanations]

    @cached_property
    def digits(self) -> dict[str, float]:
        """The fewest correct digits in the ordinary range, by output."""
        return fewest_digits([trial for trial in self.trials if trial.case.is_ordinary])

    @property
    def families(self) -> list[FamilySummary]:
        groups: dict[str, list[Trial]] = {}
        for trial in self.trials:
            groups.setdefault(trial.case.family, []).append(trial)
        found = []
        for name, own in groups.items():
            failed = sum(trial.problem is not None for trial in own)
            unanswered = sum(trial.answer.is_unknown for trial in own)
            digits = fewest_digits(own, list(self.digits))
            found.append(
                FamilySummary(name, own[0].case.grade, len(own), failed, unanswered, digits)
            )
        return found

    def __bool__(self) -> bool:
        """So that `assert check(...)` fails for a fault, and for what was not decided."""
        return self.verdict.is_right


def fewest_digits(trials: Sequence[Trial], names: Sequence[str] | None = None) -> dict[str, float]:
    known = [trial for trial in trials if not trial.answer.is_unknown]
    if names is None:
        names = list(dict.fromkeys(name for trial in known for name in trial.errors))
    return {name: min(trial.digits(name) for trial in known) for name in names if known}
