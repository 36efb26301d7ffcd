"""Ways to put a case to an implementation. None needs SymPy, so a program can start early."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from etaproof.conformance.answers import Reply
from etaproof.conformance.cases import Arguments


class Target(Protocol):
    name: str
    files: Sequence[Path]
    """Those of its source files that are known, for the evidence."""

    def expect(self, names: Sequence[str]) -> None:
        """Raise InputError if it plainly cannot be called with these arguments."""

    def call(self, arguments: Arguments) -> Reply: ...

    def revive(self) -> bool:
        """After a crash: start again, if that can still be afforded."""

    def reproduction(self, arguments: Arguments) -> str:
        """A line to paste that makes this call."""
