"""A Python function named on the command line.

It runs in a process of its own, where it can hang, crash or print without harm to the verdict, and
where its imports overlap with ours. Run as a module, this file is that process.
"""

import importlib
import importlib.util
import json
import math
import os
import sys
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.conformance.answers import Reply
from etaproof.conformance.cases import Arguments, listed
from etaproof.conformance.targets.function import FunctionTarget, python_call
from etaproof.conformance.targets.program import ProgramTarget
from etaproof.derivations.errors import InputError
from etaproof.documents.shell import IS_WINDOWS, command_line


class PythonFileTarget(ProgramTarget):
    def __init__(self, spec: str, timeout: float) -> None:
        self.source, _, self.function = spec.rpartition(":")
        if not self.source or not all(part.isidentifier() for part in self.function.split(".")):
            raise InputError(
                f"the target must be FILE.py:FUNCTION or MODULE:FUNCTION, not {spec!r}"
            )
        if _is_file(self.source) and not os.path.isfile(self.source):
            raise InputError(f"there is no file {self.source}")
        # -P keeps the working folder off the path until our own imports are done.
        argv = [sys.executable, "-P", "-B", "-m", __name__, self.source, self.function]
        super().__init__(argv, timeout)
        self.name, self.files = spec, [Path(self.source)] * _is_file(self.source)

    def expect(self, names: Sequence[str]) -> None:
        message = self.exchange({"expect": list(names)})
        if isinstance(message, Reply):
            raise InputError(f"{self.name} cannot be loaded: {message.detail}")
        if "refusal" in message:
            raise InputError(message["refusal"])
        self.files = [Path(file) for file in message["files"]]
        self._by_name = message["by_name"]

    def call(self, arguments: Arguments) -> Reply:
        shapes = [value.shape for value in arguments.values()]
        message = self.exchange({"arguments": listed(arguments), "shapes": shapes})
        if isinstance(message, Reply):
            return message
        return Reply(**{**message, "modified": tuple(message["modified"])})

    def reproduction(self, arguments: Arguments) -> str:
        first, dot, rest = self.function.partition(".")
        if _is_file(self.source):
            path = _literal(self.source)
            load = f"import runpy; f = runpy.run_path({path})[{_literal(first)}]{dot}{rest}"
        else:
            load = f"import {self.source}; f = {self.source}.{self.function}"
        call = python_call("f", arguments, by_name=self._by_name)
        code = f"import numpy as np; {load}; print({call})"
        return command_line(["python", "-c", code])


def _literal(text: str) -> str:
    """A literal that needs no escaping in the shell. PowerShell 5 would drop a double quote."""
    escaped = text.encode("unicode_escape").decode().replace('"', r"\x22").replace("'", r"\x27")
    return f"'{escaped}'" if IS_WINDOWS else f'"{escaped}"'


def _is_file(source: str) -> bool:
    return source.lower().endswith(".py") or not all(p.isidentifier() for p in source.split("."))


def _load(source: str, function: str) -> FunctionTarget:
    sys.path.insert(0, os.getcwd())
    try:
        if _is_file(source):
            path = Path(source).resolve()
            sys.path.insert(0, str(path.parent))
            name = path.stem if path.stem not in sys.modules else f"checked_{path.stem}"
            spec = importlib.util.spec_from_file_location(name, path)
            if spec is None or spec.loader is None:
                raise ImportError("it is not a Python file; for another language use --command")
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"{source} cannot be loaded: {type(error).__name__}: {error}") from None
    try:
        found: Any = reduce(getattr, function.split("."), module)
    except AttributeError:
        raise InputError(f"{source} has no function named {function}") from None
    target = FunctionTarget(found, math.inf)
    if file := getattr(module, "__file__", None):
        target.files = list(dict.fromkeys([Path(file), *target.files]))
    return target


def _serve(source: str, function: str) -> None:
    # The exchange gets descriptors of its own, out of reach of the function's input and output.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.argv = [source]
    try:
        target = _load(source, function)
        for line in requests:
            request = json.loads(line)
            if "expect" in request:
                target.expect(request["expect"])
                message: dict[str, Any] = {"files": [str(file) for file in target.files]}
                message["by_name"] = target.by_name
            else:
                given = zip(request["arguments"].items(), request["shapes"], strict=True)
                arrays = {k: np.array(v).reshape(shape) for (k, v), shape in given}
                message = vars(target.call(arrays))
            print(json.dumps(message), file=replies, flush=True)
    except InputError as error:
        print(json.dumps({"refusal": str(error)}), file=replies, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
