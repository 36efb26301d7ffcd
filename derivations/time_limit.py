"""Stopping Python code that has run for too long."""

import ctypes
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from etaproof.derivations.errors import InputError

_AGAIN = 0.2  # seconds between interruptions, for code that swallows the first
_LONGEST = 1e8  # timers overflow beyond this


class OutOfTime(BaseException):
    """Not an Exception, so that the interrupted code's own handlers let it through."""


def require_timeout(seconds: float) -> float:
    if not (isinstance(seconds, (int, float)) and 0 < seconds <= 1e6):
        raise InputError(
            f"timeout must be a positive number of seconds, up to 1e6, not {seconds!r}"
        )
    return seconds


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise OutOfTime inside the block once it has run for `seconds`, or an outer limit ends."""
    if seconds <= 0:
        raise OutOfTime
    has_alarm = (
        hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    )
    with (_alarm if has_alarm else _watcher)(min(seconds, _LONGEST)):
        yield


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """A signal also interrupts sleeping and big-integer arithmetic, but only in the main thread."""
    armed = True

    def interrupt(_: int, frame: FrameType | None) -> None:
        # Raised on the way in or out, it would skip the clean-up and leave the timer running.
        if armed and frame and frame.f_globals.get("__name__") not in (__name__, "contextlib"):
            raise OutOfTime

    started = time.monotonic()
    handler = signal.signal(signal.SIGALRM, interrupt)
    outer, interval = signal.getitimer(signal.ITIMER_REAL)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, outer or seconds), _AGAIN)
    try:
        yield
    finally:
        armed = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        if outer:
            left = outer - (time.monotonic() - started)
            signal.setitimer(signal.ITIMER_REAL, max(left, 1e-6), interval)


@contextmanager
def _watcher(seconds: float) -> Iterator[None]:
    thread, finished = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch() -> None:
        wait = seconds
        while not finished.wait(wait):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(OutOfTime))
            wait = _AGAIN

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
