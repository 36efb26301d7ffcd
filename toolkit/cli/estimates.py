"""The command that fits each subject."""

from pathlib import Path
from typing import Annotated, cast

import typer

from etaproof.cli import console
lazy from etaproof.documents.files import require_ending, require_writable, write_files
lazy from etaproof.estimating import document as views
lazy from etaproof.numerics.inference.estimates import find_modes
lazy from etaproof.numerics.inference.objective import Objective
lazy from etaproof.numerics.results import Definition
lazy from etaproof.readers.load_problem import load_problem


def estimate(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A TOML model file, or a NONMEM control stream.")
    ],
    data: Annotated[
        Path | None, typer.Option(help="NONMEM-style CSV; by default the one that the model names.")
    ] = None,
    starts: Annotated[
        int | None, typer.Option(help="Points to search from; 1 is η = 0 alone.")
    ] = None,
    covariance: Annotated[
        str | None, typer.Option(help="expected (the default), gauss-newton or hessian.")
    ] = None,
    conditional: Annotated[
        bool, typer.Option("--conditional", help="Add the true conditional mean and covariance.")
    ] = False,
    draws: Annotated[int, typer.Option(help="Add this many draws a subject to the JSON.")] = 0,
    seed: Annotated[int, typer.Option(help="For the sampling.")] = 0,
    confirm: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Confirm this subject's mode to 30 digits."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a row a subject, to FILE.csv.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Write population, plug-in and averaged predictions as CSV.")
    ] = None,
    report: console.Report = None,
    as_json: console.Json = False,
) -> None:
    """Find each subject's conditional mode, under given population parameters."""
    for path in (output, predictions):
        require_ending(path, ".csv")
    loaded = load_problem(model, data)
    require_writable([output, predictions], loaded.files)
    console.require_report(report, loaded.files)
    definition = cast(Definition, (covariance or loaded.definition).lower())
    with console.progress_bar() as progress:
        found = find_modes(Objective(loaded.model), loaded.records, starts, definition, progress)
    sampled = found.conditional(draws=draws, seed=seed) if conditional or draws else None
    curves = found.predictions(seed=seed) if predictions else None
    confirmed = {subject: found.confirm(subject) for subject in confirm or ()}
    tables = {output: views.estimate_csv(found, sampled)} if output else {}
    tables |= {predictions: views.columns_csv(vars(curves))} if predictions else {}
    document = views.estimate_document(found, sampled, confirmed, loaded.files, console.repeat())
    write_files((document.files(report) if report else {}) | tables)
    facts = views.estimate_json(found, sampled, curves, confirmed) if as_json else None
    console.present(document, None, facts)
