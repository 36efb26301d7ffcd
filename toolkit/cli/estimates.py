"""The command that fits each subject."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from etaproof.cli import console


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
        Path | None, typer.Option("--output", "-o", help="Write a CSV row a subject.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Write population, plug-in and averaged predictions as CSV.")
    ] = None,
    as_json: console.Json = False,
) -> None:
    """Find each subject's conditional mode, under given population parameters."""
    with console.reporting_errors(as_json):
        from etaproof.numerics.inference.estimates import find_modes
        from etaproof.numerics.inference.objective import Objective
        from etaproof.publishing import estimate_text as text
        from etaproof.publishing.files import require_writable, write_file
        from etaproof.publishing.plain import table_csv
        from etaproof.readers.load_problem import load_problem

        task = load_problem(model, data)
        require_writable([output, predictions], task.files)
        definition = cast(Any, (covariance or task.definition).lower())
        with console.progress_bar() as progress:
            found = find_modes(Objective(task.model), task.records, starts, definition, progress)
        sampled = found.conditional(draws=draws, seed=seed) if conditional or draws else None
        curves = found.predictions(seed=seed) if predictions else None
        confirmed = {subject: found.confirm(subject) for subject in confirm or ()}
        if output:
            write_file(output, text.estimate_csv(found, sampled))
        if predictions:
            write_file(predictions, table_csv(vars(curves)))
        if as_json:
            console.print_json(text.estimate_json(found, sampled, curves, confirmed))
        else:
            print(text.estimate_text(found, sampled, confirmed))
        console.finish("pass" if found.converged.all() and not found.doubts else "undecided")
