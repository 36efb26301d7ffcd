"""Work, counted in the seconds that it roughly takes, so that a limit is the same on any machine.

The callers' weights were fitted to the times of 17 real models, and are good to a factor of 3.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class TooCostly(Exception):
    """The work has passed its limit."""


class _Meter(threading.local):
    spent, end = 0.0, math.inf


_METER = _Meter()


def spend(seconds: float) -> None:
    _METER.spent += seconds


def spent() -> float:
    return _METER.spent


def require_more() -> None:
    """For places at which work can stop. Inside a solver's callback it cannot."""
    if _METER.spent > _METER.end:
        raise TooCostly


def limited_to(seconds: float) -> AbstractContextManager[None]:
    """Within any limit that holds already."""
    return _ending_at(min(_METER.end, _METER.spent + seconds))


def unlimited() -> AbstractContextManager[None]:
    return _ending_at(math.inf)


@contextmanager
def _ending_at(end: float) -> Iterator[None]:
    outer = _METER.end
    _METER.end = end
    try:
        yield
    finally:
        _METER.end = outer
