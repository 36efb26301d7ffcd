"""A Python function, called in this process."""

import dataclasses
import inspect
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.conformance.answers import Reply
from etaproof.conformance.cases import Arguments
from etaproof.derivations.errors import InputError
from etaproof.derivations.time_limit import OutOfTime, time_limit
from etaproof.numerics.inputs import Floats

_KEPT = 2000  # characters of what a call prints or raises
_DEEPEST, _MOST_NUMBERS = 6, 100_000
STOPPED = Reply(trouble="no answer", detail="not run, because the target had stopped answering")


class FunctionTarget:
    def __init__(self, function: Callable[..., object], timeout: float) -> None:
        if not callable(function):
            raise InputError(f"function must be callable, and is a {type(function).__name__}")
        self.function, self.timeout, self.stopped = function, timeout, False
        name = str(getattr(function, "__name__", ""))
        self.name = name if name.isidentifier() else "function"
        self.files: Sequence[Path] = []
        self.by_name = False
        with suppress(TypeError):  # built-in functions have no source
            source = Path(inspect.getsourcefile(function) or "")
            self.files = [source] if source.is_file() else []

    def expect(self, names: Sequence[str]) -> None:
        try:
            signature = inspect.signature(self.function)
            # Parameters that have the contract's own names get their arguments in any order.
            self.by_name = set(names) <= {
                p.name for p in signature.parameters.values() if p.kind is not p.POSITIONAL_ONLY
            }
            signature.bind(**dict.fromkeys(names)) if self.by_name else signature.bind(*names)
        except TypeError as error:
            raise InputError(f"{self.name} cannot take ({', '.join(names)}): {error}") from None
        except ValueError:  # some built-in functions have no signature to read
            return

    def call(self, arguments: Arguments) -> Reply:
        if self.stopped:
            return STOPPED
        passed = {k: value.copy() if value.ndim else value.item() for k, value in arguments.items()}
        printed = _Beginning()
        try:
            quietly = warnings.catch_warnings(action="ignore")
            with redirect_stdout(printed), quietly, time_limit(self.timeout):
                call = self.function
                reply = Reply(_plain(call(**passed) if self.by_name else call(*passed.values())))
        except OutOfTime:
            self.stopped, reply = True, timed_out(self.timeout)
        except (Exception, SystemExit) as error:
            reply = Reply(
                trouble="raised", detail=f"raised {type(error).__name__}: {error}"[:_KEPT]
            )
        modified = tuple(
            k for k, value in passed.items() if not np.array_equal(value, arguments[k])
        )
        return dataclasses.replace(reply, printed=printed.getvalue(), modified=modified)

    def revive(self) -> bool:
        return False

    def reproduction(self, arguments: Arguments) -> str:
        return python_call(self.name, arguments, by_name=self.by_name)


def timed_out(seconds: float, more: str = "") -> Reply:
    return Reply(trouble="timed out", detail=f"timed out, with no answer in {seconds:g} s{more}")


def python_call(name: str, arguments: Arguments, *, by_name: bool) -> str:
    def written(value: Floats) -> str:
        if not value.size:
            return f"np.zeros({value.shape})"
        return f"np.array({value.tolist()})" if value.ndim else repr(value.item())

    parts = (f"{key}=" * by_name + written(value) for key, value in arguments.items())
    return f"{name}({', '.join(parts)})"


class _Beginning(io.StringIO):
    """Keeps the start of what is written to it."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, _KEPT - self.tell())])
        return len(text)


def _plain(value: Any, depth: int = 0) -> Any:
    """In the types that JSON has. What is no number becomes its description."""
    if value is None or type(value) in (float, int, bool):
        return value
    if depth < _DEEPEST:
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        elif hasattr(value, "_asdict") and "mean" in value._fields:
            value = value._asdict()
        if isinstance(value, Mapping):
            return {str(key): _plain(item, depth + 1) for key, item in value.items()}
        if isinstance(value, (tuple, list)):
            return [_plain(item, depth + 1) for item in value[:_MOST_NUMBERS]]
        with suppress(TypeError, ValueError):
            array = np.ma.filled(value, np.nan) if np.ma.is_masked(value) else np.asarray(value)
            if array.dtype.kind == "c" and not array.imag.any():
                array = array.real
            if array.dtype.kind in "iufO" and array.size <= _MOST_NUMBERS:
                return array.astype(float).tolist()
    return repr(value)[:_KEPT]
