"""What can be said of a claim, and what every kind of verdict has in common."""

from collections.abc import Iterable
from enum import StrEnum


class AnyVerdict(StrEnum):
    """A verdict equals its word and prints as it, in Python and in JSON."""

    def __repr__(self) -> str:
        return repr(self.value)


class ProofVerdict(AnyVerdict):
    """The worst comes first."""

    REFUTED = "refuted"
    UNDECIDED = "undecided"
    PROVED = "proved"


def worst_proof(verdicts: Iterable[ProofVerdict]) -> ProofVerdict:
    return min([*verdicts, ProofVerdict.PROVED], key=list(ProofVerdict).index)
