"""What can be said of an implementation, a run, a printed statistic or a subject."""

from collections.abc import Iterable

from etaproof.derivations.verdicts import AnyVerdict


class Verdict(AnyVerdict):
    """The worst comes first."""

    FAULT = "fault"
    UNDECIDED = "undecided"
    CONVENTION = "convention"
    PASS = "pass"
    NOT_APPLICABLE = "not-applicable"
    """Only of a requirement that nothing bears on."""

    @property
    def is_right(self) -> bool:
        return self in (Verdict.PASS, Verdict.CONVENTION)


class SubjectVerdict(AnyVerdict):
    AGREES = "agrees"
    NOT_STATIONARY = "not-stationary"
    BETTER_MODE = "better-mode"
    DIFFERENT_QUANTITY = "different-quantity"
    NO_OBSERVATIONS = "no-observations"
    UNDECIDED = "undecided"

    @property
    def is_right(self) -> bool:
        return self in (SubjectVerdict.AGREES, SubjectVerdict.NO_OBSERVATIONS)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min([*verdicts, Verdict.PASS], key=list(Verdict).index)
