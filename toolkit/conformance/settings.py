"""What a check is asked to hold an implementation to."""

from dataclasses import dataclass

from etaproof.derivations.errors import InputError, require_seed

FEWEST_DIGITS, MOST_DIGITS = 3, 12
SECONDS = 20.0
"""For one call. The first includes start-up and any compiling."""


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    strict: bool = False
    digits: int | None = None
    expect: str | None = None

    def __post_init__(self) -> None:
        require_seed(self.seed)
        if self.digits is not None and self.digits not in range(FEWEST_DIGITS, MOST_DIGITS + 1):
            raise InputError(
                f"digits must be from {FEWEST_DIGITS} to {MOST_DIGITS}, not {self.digits}"
            )
        if self.expect is not None and not isinstance(self.expect, str):
            object.__setattr__(self, "expect", str(self.expect))  # a Convention reads as its words

    def as_keywords(self) -> str:
        """The options, other than the seed, as they would follow other arguments in a call."""
        return "".join(f", {k}={v!r}" for k, v in vars(self).items() if v and k != "seed")
