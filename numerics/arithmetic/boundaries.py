"""Noting the comparisons that depend on the etas. Where one changes, a result may have a kink."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from etaproof.numerics.arithmetic.jets import Jet, Value

_NOTED: ContextVar[list[Jet] | None] = ContextVar("boundaries", default=None)


@contextmanager
def noted_in(found: list[Jet] | None) -> Iterator[None]:
    """Each entry is 0 on its boundary. With None, nothing is noted."""
    token = _NOTED.set(found)
    try:
        yield
    finally:
        _NOTED.reset(token)


def are_noted() -> bool:
    return _NOTED.get() is not None


def note(left: Value, right: Value) -> None:
    found = _NOTED.get()
    if found is not None and (isinstance(left, Jet) or isinstance(right, Jet)):
        found.append(left - right)
