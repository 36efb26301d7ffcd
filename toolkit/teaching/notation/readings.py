"""The places at which notation can be read in two ways, and one choice for each of them."""

from dataclasses import dataclass, field

from etaproof.derivations.errors import InputError


class Unreadable(InputError):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")
        self.line, self.reason = line, reason


@dataclass(frozen=True)
class Doubt:
    text: str
    """As typed. The same text is read in the same way throughout."""
    usual: str
    other: str
    advice: str = "add brackets"
    is_even: bool = True
    """Both readings are ordinary. If not, the other only keeps a line from being called wrong."""


@dataclass
class Reading:
    flipped: frozenset[Doubt] = frozenset()
    """Where the other reading is taken."""
    met: dict[Doubt, int] = field(default_factory=dict)
    """With the line of each."""
    line: int = 0

    def takes_other(self, doubt: Doubt) -> bool:
        self.met.setdefault(doubt, self.line)
        return doubt in self.flipped
