"""The command that checks a finished run."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from etaproof.cli import console
from etaproof.derivations.errors import InputError

if TYPE_CHECKING:
    from etaproof.auditing.report import Audit

ModelFile = Annotated[Path | None, typer.Option(help="A model file, for a run of plain tables.")]
Dataset = Annotated[Path | None, typer.Option(help="The dataset, if it is not where the run says.")]
Example = Annotated[bool, typer.Option("--example", help="Use the run that comes with etaproof.")]


def audit(
    runs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="RUN...", help="Any of a run's files, or a folder."),
    ] = None,
    model: ModelFile = None,
    data: Dataset = None,
    example: Example = False,
    page: console.Page = None,
    as_json: console.Json = False,
) -> None:
    """Recompute a NONMEM, Monolix or nlmixr2 run's EBEs and shrinkage, and say what differs."""
    with console.reporting_errors(as_json):
        from etaproof.auditing import audits
        from etaproof.auditing.report import worst
        from etaproof.publishing.audit_text import audit_line
        from etaproof.publishing.files import require_writable
        from etaproof.readers.locate_run import runs_in

        given = [*(runs or ()), *[audits.example_run()] * example]
        if not given:
            raise InputError("name a run, or try --example")
        paths = [
            run for path in given for run in (runs_in(path) if path.is_dir() else []) or [path]
        ]
        require_writable([page], paths)
        done, failed = list["Audit"](), dict[str, str]()
        for path in paths:
            try:
                with console.progress_bar() as progress:
                    done.append(audits.audit(path, model=model, data=data, progress=progress))
            except InputError as error:
                if len(paths) == 1:
                    raise
                failed[str(path)] = str(error)
                console.complain(str(error))
            if not as_json:
                line = f"{'not read':<10}  {path}" if str(path) in failed else audit_line(done[-1])
                console.print_text(line if len(paths) > 1 else repr(done[0]))
        verdict = worst([*(own.verdict for own in done), *["undecided"] * bool(failed)])
        facts = _evidence(done, page) if page or as_json else []
        if as_json:
            errors = [{"run": run, "error": error} for run, error in failed.items()]
            console.print_json(
                facts[0] if len(paths) == 1 else {"verdict": verdict, "runs": facts + errors}
            )
        console.finish("bad-input" if failed else verdict)


def _evidence(done: "list[Audit]", page: Path | None) -> list[dict[str, Any]]:
    from etaproof.publishing.audit_evidence import audit_evidence, audit_page
    from etaproof.publishing.files import require_writable, write_file

    facts = [audit_evidence(own, shlex.join(["etaproof", *sys.argv[1:]])) for own in done]
    if page and facts:
        require_writable([page], [file for own in done for file in own.run.files])
        write_file(page, audit_page(facts))
    return facts
