"""What every command does with its outcome, its errors and its progress."""

import errno
import json
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, NoReturn

import typer
lazy from rich.console import Console
lazy from rich.progress import Progress

from etaproof.derivations.errors import InputError
from etaproof.derivations.verdicts import AnyVerdict, ProofVerdict
from etaproof.documents import SCHEMA_VERSION
from etaproof.documents.plain import printable
from etaproof.documents.shell import IS_WINDOWS, command_line
from etaproof.runs.verdicts import Verdict
lazy from etaproof.documents.document import Document, require_format
lazy from etaproof.documents.files import require_writable

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
_FORMATS = ".html, .docx, .md, .qmd, .tex or .txt"
Report = Annotated[Path | None, typer.Option("--report", help=f"Write a report: {_FORMATS}.")]
DocumentFile = Annotated[Path | None, typer.Option("--output", "-o", help=f"Write {_FORMATS}.")]
Marks = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Write the table of marks.")
]

BAD_INPUT, _UNDECIDED = 2, 3
_STATUS: dict[str, int] = {ProofVerdict.PROVED: 0, Verdict.PASS: 0, Verdict.CONVENTION: 0}
_STATUS |= {ProofVerdict.REFUTED: 1, Verdict.FAULT: 1, Verdict.UNDECIDED: _UNDECIDED}
_COLOURS = {0: "blue", 1: "red", _UNDECIDED: "yellow"}
_VERDICT = re.compile(rf"^ *(?:{'|'.join(_STATUS)})(?=  |:)", re.IGNORECASE | re.MULTILINE)
_WRITING = ("--report", "--junit", "--output", "-o", "--csv")


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**options: object) -> None:
        try:
            return command(**options)
        except typer.Exit:
            raise
        except (InputError, OSError) as error:
            message, status = str(error), BAD_INPUT
        except Exception as error:
            # Python's own status for this is 1, which here would accuse the implementation.
            complain(traceback.format_exc().rstrip())
            message = f"a bug in etaproof stopped it, so nothing was decided: {error!r}"
            status = _UNDECIDED
        complain(message)
        if options.get("as_json"):
            print_json({"error": message})
        raise typer.Exit(status)

    return guarded


def _echo(text: str, *, is_error: bool = False, end: str = "\n") -> None:
    """A reader that has gone, as `head` does, changes no verdict."""
    try:
        typer.echo(text + end, nl=False, err=is_error)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2 if is_error else 1)
        if not is_error and error.errno not in (errno.EPIPE, errno.EINVAL):  # EINVAL on Windows
            complain(f"the output cannot be written: {error.strerror}")
            raise typer.Exit(BAD_INPUT) from None


def complain(message: str) -> None:
    _echo(f"etaproof: {printable(message)}", is_error=True)


def print_json(facts: Mapping[str, object]) -> None:
    _echo(json.dumps({"schema_version": SCHEMA_VERSION, **facts}, allow_nan=False))


def print_text(text: str, end: str = "\n") -> None:
    """Verdicts are coloured in a terminal."""

    def coloured(match: re.Match[str]) -> str:
        status = _STATUS.get(match[0].strip().lower(), _UNDECIDED)
        return typer.style(match[0], fg=_COLOURS[status], bold=True)

    _echo(_VERDICT.sub(coloured, text), end=end)


def require_report(path: Path | None, inputs: Iterable[Path] = ()) -> None:
    if path:
        require_format(path)
        require_writable([path], inputs)


def present(
    document: Document,
    report: Path | None,
    facts: Mapping[str, object] | None,
    status: int | None = None,
) -> NoReturn:
    """Write the report, print the facts or else the text, and exit as the verdict says."""
    if report:
        document.write(report)
    print_text(document.summary) if facts is None else print_json(facts)
    raise typer.Exit(status or exit_status(document.verdict))


def exit_status(verdict: AnyVerdict | None) -> int:
    return _STATUS[verdict or Verdict.PASS]


def repeat() -> str:
    """This command without the files that it writes, so that repeating it replaces no evidence."""
    words, given = ["etaproof"], iter(sys.argv[1:])
    for word in given:
        if word in _WRITING:
            next(given, None)
        elif word.partition("=")[0] not in _WRITING and not word.startswith("-o"):
            # PowerShell 5 drops the double quotes in a word, and --command takes either kind.
            words.append(word.replace('"', "'") if IS_WINDOWS and "'" not in word else word)
    return command_line(words)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Call it with how much is done, and of how much. It shows only in a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def progress[Item](items: Sequence[Item]) -> Iterator[Item]:
    with progress_bar() as advance:
        for done, item in enumerate(items):
            advance(done, len(items))
            yield item
