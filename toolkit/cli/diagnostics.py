"""The command that shows what the data support."""

from pathlib import Path
from typing import Annotated

import typer

from etaproof.cli import audits, console
from etaproof.derivations.errors import InputError
lazy from etaproof.auditing.audits import example_run
lazy from etaproof.diagnostics import diagnoses, exports
lazy from etaproof.diagnostics.document import diagnosis_document
lazy from etaproof.documents.files import write_folder


def diagnose(
    run: Annotated[
        Path | None,
        typer.Argument(metavar="RUN", help="A run as for audit, estimate's output, or a model."),
    ] = None,
    output: console.DocumentFile = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the numbers into a new folder.")
    ] = None,
    subject: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Show this subject's fit.")
    ] = None,
    table: Annotated[
        int | None, typer.Option(help="Which of the run's tables; by default the last.")
    ] = None,
    model: audits.ModelFile = None,
    data: audits.Dataset = None,
    example: audits.Example = False,
    seed: Annotated[int, typer.Option(help="For the band and the draws.")] = 0,
    as_json: console.Json = False,
) -> None:
    """Show what shrinkage does to a run's eta plots and individual fits."""
    if (run is None) != example:
        raise InputError("name a run, or try --example")
    console.require_report(output)
    source = run or example_run()
    found = diagnoses.diagnose(
        source, model=model, data=data, table=table, subjects=subject or (), seed=seed
    )
    if output:  # first, since a report can be written again, and the folder cannot
        diagnosis_document(found, console.repeat()).write(output)
    if csv:
        write_folder(csv, exports.diagnosis_csvs(found))
    if as_json:
        console.print_json(exports.diagnosis_json(found))
    else:
        last = f"Wrote {output}." if output else "-o report.html gives the figures."
        console.print_text(f"{found!r}\n\n{last}")
