"""The command line. Its imports are lazy, so that each command loads only what it needs."""

import atexit
import gc
import os
import signal
import sys
lazy from importlib.metadata import version

import typer

from etaproof.cli import (
    audits,
    conformance,
    console,
    diagnostics,
    estimates,
    explanations,
    proofs,
    steps,
    teaching,
)

app = typer.Typer(
    help="The checked reference for empirical Bayes estimates (etas) and shrinkage.",
    epilog="Exit status: 0 proved or passed; 1 refuted or a fault; 2 bad input; 3 undecided.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    proofs.prove,
    conformance.check,
    conformance.cases,
    conformance.grade,
    proofs.faults,
    estimates.estimate,
    audits.audit,
    diagnostics.diagnose,
    explanations.explain,
    steps.steps,
    teaching.exercises,
    teaching.explore,
):
    app.command()(console.reporting_errors(command))


def _print_version(asked: bool) -> None:
    if asked:
        console.print_text(f"etaproof {version('etaproof')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    # Unwinding, where the default would just die, ends child programs and removes drafts.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def main() -> None:
    # SymPy makes millions of small objects and few cycles; collecting less often saves a tenth.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # nor are they worth collecting on the way out
    for stream in filter(None, (sys.stdout, sys.stderr)):  # whatever the locale asks for
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="etaproof")
    except OSError as error:  # while Typer prints its help
        console.complain(str(error))
        os._exit(console.BAD_INPUT)
