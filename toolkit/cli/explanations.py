"""The command that documents a method."""

from pathlib import Path
from typing import Annotated

import typer

from etaproof.cli import audits, console
from etaproof.derivations.errors import InputError
lazy from etaproof.auditing.audits import example_run
lazy from etaproof.documents.formats import as_markdown
lazy from etaproof.explaining import results
lazy from etaproof.explaining.methods import methods


def explain(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Results or topics, as prove lists them."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every result.")] = False,
    values: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="SYMBOL=VALUE", help="A number for the examples: omega2=0.16."
        ),
    ] = None,
    run: Annotated[Path | None, typer.Option(help="Write a methods section for this run.")] = None,
    subject: Annotated[
        str | None, typer.Option(metavar="ID", help="The run's subject to work through.")
    ] = None,
    model: audits.ModelFile = None,
    data: audits.Dataset = None,
    example: audits.Example = False,
    output: console.DocumentFile = None,
    as_json: console.Json = False,
) -> None:
    """Set out results with their steps and a worked example, or a run's methods section."""
    console.require_report(output)
    if not run and len(names or ()) == 1 and names and Path(names[0]).is_file():
        run, names = Path(names[0]), None
    if sum(map(bool, (names, everything, run, example))) != 1:
        raise InputError(
            "give either some names, or --all, or --run; `etaproof prove` lists the names"
        )
    if run or example:
        if values:
            raise InputError("--set is for the results' examples; a run has its own numbers")
        document = methods(run or example_run(), subject, model=model, data=data)
    else:
        if subject or model or data:
            raise InputError("--subject, --model and --data go with --run")
        given = dict(pair.partition("=")[::2] for pair in values or ())
        document = results.explain(*names or (), **given)
    if output:
        document.write(output)
    if as_json:
        console.print_json({"verdict": document.verdict, "markdown": as_markdown(document.whole())})
    else:
        console.print_text(f"Wrote {output}." if output else repr(document))
    raise typer.Exit(console.exit_status(document.verdict))
