"""A program that is started once, and exchanges one line of JSON for another."""

import json
import os
import shutil
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self, cast

from etaproof.conformance.answers import Reply
from etaproof.conformance.cases import Arguments, listed
from etaproof.conformance.targets.function import STOPPED, timed_out
from etaproof.conformance.targets.processes import start
from etaproof.derivations.errors import InputError
from etaproof.documents.shell import command_line, quoted, split_command

MOST_OUTPUT = 4_000_000
"""Bytes of standard output for one case. An answer is under 10,000."""
_KEPT = 2000  # characters of what else it prints, and of the end of its standard error
_MOST_RESTARTS = 8  # only for making an input that crashes it smaller


class _Flood(Exception):
    pass


def _close(*pipes: IO[bytes] | None) -> None:
    for pipe in filter(None, pipes):
        with suppress(OSError):
            pipe.close()


class ProgramTarget:
    """Use it in a `with` block, which ends the program and all that it started."""

    def __init__(self, command: str | Sequence[str], timeout: float) -> None:
        """A string is split into words as a shell would, but no shell runs it."""
        try:
            self.argv = split_command(command) if isinstance(command, str) else [*map(str, command)]
        except ValueError as error:
            raise InputError(f"the command cannot be split into words: {error}") from None
        if not self.argv:
            raise InputError("the command is empty")
        self.name, self.timeout = " ".join(map(quoted, self.argv)), timeout
        self.files: Sequence[Path] = [Path(word) for word in self.argv if os.path.isfile(word)]
        self._restarts, self._has_answered = 0, False

    def __enter__(self) -> Self:
        # Windows itself would look only for a .exe, and miss a .bat.
        program = shutil.which(self.argv[0]) or self.argv[0]
        try:
            self._process, self._end_all = start([program, *self.argv[1:]])
        except OSError as error:
            hint = "; put a path with spaces in quotes of its own" * (len(self.argv) > 2)
            raise InputError(f"{self.argv[0]} cannot be started: {error.strerror}{hint}") from None
        self._stopped, self._errors, self._printed = False, b"", ""
        self._talker = ThreadPoolExecutor(1)
        self._listener = threading.Thread(target=self._keep_last_errors, daemon=True)
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._stopped:
            with suppress(subprocess.TimeoutExpired):  # let it tidy up, briefly
                self._talker.submit(_close, self._process.stdin)
                self._process.wait(0.5)
        self._stop()

    def _stop(self) -> None:
        if self._stopped:
            return
        self._stopped = True
        self._end_all()
        self._process.wait()
        self._listener.join(1)
        self._talker.submit(_close, self._process.stdin, self._process.stdout)
        self._talker.shutdown(wait=False)

    def _keep_last_errors(self) -> None:
        with cast(IO[bytes], self._process.stderr) as pipe:
            while chunk := os.read(pipe.fileno(), 65536):
                self._errors = (self._errors + chunk)[-_KEPT:]

    def expect(self, names: Sequence[str]) -> None:
        """A program's arguments cannot be known before it answers."""

    def revive(self) -> bool:
        if self._restarts == _MOST_RESTARTS:
            return False
        self._restarts += 1
        self._stop()
        self.__enter__()
        return True

    def reproduction(self, arguments: Arguments) -> str:
        return f"echo {quoted(json.dumps(listed(arguments)))} | {command_line(self.argv)}"

    def call(self, arguments: Arguments) -> Reply:
        message = self.exchange(listed(arguments))
        if isinstance(message, Reply):
            return message
        if message.get("error"):
            detail = f"reported an error: {message['error']}"[:_KEPT]
            return Reply(trouble="raised", detail=detail, printed=self._printed)
        return Reply(message, printed=self._printed)

    def exchange(self, request: dict[str, Any]) -> dict[str, Any] | Reply:
        """The object that the program answers with, or why there is none."""
        if self._stopped:
            return STOPPED
        self._printed = ""
        try:
            message = self._talker.submit(self._talk, request).result(self.timeout)
        except TimeoutError:
            self._stop()
            hint = "" if self._has_answered else "; does it flush each answer, as one line?"
            return timed_out(self.timeout, hint + self._last_words())
        except _Flood:
            self._stop()
            detail = f"printed over {MOST_OUTPUT:,} bytes without an answer{self._last_words()}"
            return Reply(trouble="timed out", detail=detail)
        if message is not None:
            self._has_answered = True
            return message
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._stop()
        ending = f"ended with status {self._process.returncode}"
        if self._has_answered:
            return Reply(trouble="crashed", detail=f"crashed: it {ending}{self._last_words()}")
        detail = f"the program {ending} before it answered anything{self._last_words()}"
        return Reply(trouble="never started", detail=detail)

    def _last_words(self) -> str:
        streams = {"output": self._printed, "error": self._errors.decode(errors="replace")}
        return "".join(
            f"\nstandard {k}:\n{text.strip()}" for k, text in streams.items() if text.strip()
        )

    def _talk(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """Any line that does not end in a JSON object is taken for something printed."""
        stdin, stdout = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        with suppress(OSError):  # a program that has ended is noticed by its output's end
            stdin.write(json.dumps(request).encode() + b"\n")
            stdin.flush()
        room = MOST_OUTPUT
        while raw := stdout.readline(room):
            room -= len(raw)
            line = raw.decode(errors="replace")
            before, brace, rest = line.partition("{")
            with suppress(ValueError, RecursionError):
                message: dict[str, Any] = json.loads(brace + rest)
                self._printed = (self._printed + before.strip("\ufeff \t"))[:_KEPT]
                return message
            self._printed = (self._printed + line)[:_KEPT]
            if room <= 0:
                raise _Flood
        return None
