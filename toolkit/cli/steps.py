"""The command that marks derivations."""

from pathlib import Path
from typing import Annotated

import typer

from etaproof.cli import console
from etaproof.derivations.errors import InputError
lazy from etaproof.documents.files import require_ending, require_writable, write_files
lazy from etaproof.documents.plain import table_csv
lazy from etaproof.readers.files import read_limited
lazy from etaproof.teaching.marking import Marking, class_document, class_rows, marking_json
lazy from etaproof.teaching.steps import LARGEST_FILE, check_steps


def steps(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Derivations, or a folder of them.")
    ],
    csv: console.Marks = None,
    report: console.Report = None,
    as_json: console.Json = False,
) -> None:
    """Check a typed derivation, and find its first wrong step."""
    files, is_one = list[Path](), len(paths) == 1 and not paths[0].is_dir()
    for path in paths:
        inner = sorted(path.iterdir()) if path.is_dir() else None
        files += (
            [path]
            if inner is None
            else [p for p in inner if p.is_file() and p.name[0] != "." and p not in (csv, report)]
        )
    if not files:
        raise InputError(f"{paths[0]} has no files")
    require_ending(csv, ".csv")
    require_writable([csv], files)
    console.require_report(report, files)
    results: dict[str, Marking | str] = {}
    for file in console.progress(files):
        try:
            results[str(file)] = only = check_steps(read_limited(file, LARGEST_FILE), str(file))
        except InputError as error:
            if is_one:
                raise
            results[str(file)] = str(error)
    document = only.document() if is_one else class_document(results)
    table = {csv: table_csv(class_rows(results))} if csv else {}
    write_files((document.files(report) if report else {}) | table)
    each = [
        {"file": k, "error": own} if isinstance(own, str) else marking_json(own)
        for k, own in results.items()
    ]
    facts = each[0] if is_one else {"verdict": document.verdict, "submissions": each}
    unread = any(isinstance(own, str) for own in results.values())
    console.present(document, None, facts if as_json else None, console.BAD_INPUT * unread)
