"""The commands that judge other software."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from etaproof.cli import console
from etaproof.conformance.contracts import NAMES, contract_name
from etaproof.conformance.settings import SECONDS, Settings
from etaproof.derivations.errors import InputError
from etaproof.derivations.time_limit import require_timeout
from etaproof.documents.shell import quoted
lazy from etaproof.conformance import grading
lazy from etaproof.conformance.case_sets import write_cases
lazy from etaproof.conformance.checking import check_target
lazy from etaproof.conformance.document import Report
lazy from etaproof.conformance.evidence import junit_xml
lazy from etaproof.conformance.targets.program import ProgramTarget
lazy from etaproof.conformance.targets.python_file import PythonFileTarget
lazy from etaproof.documents.files import require_ending, require_writable, write_files

Contract = Annotated[str, typer.Argument(metavar="CONTRACT", help=f"One of {', '.join(NAMES)}.")]
Seed = Annotated[int, typer.Option(help="Another seed gives other cases.")]
Strict = Annotated[bool, typer.Option("--strict", help="Count extreme and degenerate inputs too.")]
Digits = Annotated[
    int | None, typer.Option(help="Require only this many digits, as of an iterative method.")
]
Expect = Annotated[
    str | None, typer.Option(help='The convention to require: "nonmem-7.5.1", or "sd, n-1".')
]
Junit = Annotated[
    Path | None, typer.Option(help="Write the requirements as JUnit XML, to FILE.xml.")
]


def check(
    contract: Contract,
    target: Annotated[
        str | None, typer.Argument(metavar="[TARGET]", help="FILE.py:FUNCTION or MODULE:FUNCTION.")
    ] = None,
    command: Annotated[
        str | None, typer.Option(help='A program that exchanges JSON Lines: "Rscript adapter.R".')
    ] = None,
    strict: Strict = False,
    seed: Seed = 0,
    digits: Digits = None,
    expect: Expect = None,
    timeout: Annotated[float, typer.Option(help="Seconds allowed for each call.")] = SECONDS,
    page: console.Report = None,
    junit: Junit = None,
    as_json: console.Json = False,
) -> None:
    """Judge an implementation against the exact answers, and name the cause if it is wrong."""
    name, settings = contract_name(contract), Settings(seed, strict, digits, expect)
    if (target is None) == (command is None):
        raise InputError("give either a TARGET, such as ebe.py:posterior, or --command")
    _require_outputs(page, junit)
    kind = ProgramTarget if target is None else PythonFileTarget
    with kind(target or command or "", require_timeout(timeout)) as program:
        report = check_target(name, program, settings, "", console.progress)
    _publish(report, page, junit, as_json)


def cases(
    contract: Contract,
    folder: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the files.")],
    seed: Seed = 0,
    as_json: console.Json = False,
) -> None:
    """Write cases as CSV and JSON, for a tool that cannot be called."""
    made = write_cases(contract, folder, seed=seed, progress=console.progress)
    if as_json:
        facts = {"contract": made.contract.name, "seed": seed, "cases": len(made.cases)}
        console.print_json({**facts, "sha256": made.digest, "folder": str(folder)})
        return
    console.print_text(
        f"Wrote {len(made.cases)} cases to {folder}.\n"
        "Answer inputs.csv in a copy of answers-template.csv, and run\n"
        f"  etaproof grade {quoted(str(folder))} answers.csv\n"
        "The right values are in certified/, which grading does not need."
    )


def grade(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `cases` wrote.")],
    answers: Annotated[Path, typer.Argument(metavar="ANSWERS.csv", help="The filled-in template.")],
    strict: Strict = False,
    digits: Digits = None,
    expect: Expect = None,
    page: console.Report = None,
    junit: Junit = None,
    as_json: console.Json = False,
) -> None:
    """Judge saved answers as check would, allowing for the digits that they were printed with."""
    _require_outputs(page, junit)
    report = grading.grade(folder, answers, strict=strict, digits=digits, expect=expect)
    _publish(report, page, junit, as_json)


def _require_outputs(page: Path | None, junit: Path | None) -> None:
    require_ending(junit, ".xml")
    require_writable([junit])
    console.require_report(page)


def _publish(report: Report, page: Path | None, junit: Path | None, as_json: bool) -> NoReturn:
    report = replace(report, source=replace(report.source, repeat=console.repeat()))
    document, facts = report.document(), report.to_json() if junit or as_json else {}
    write_files(
        (document.files(page) if page else {}) | ({junit: junit_xml(facts)} if junit else {})
    )
    console.present(document, None, facts if as_json else None)
