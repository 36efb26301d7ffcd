"""The command that marks derivations."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from etaproof.cli import console
from etaproof.derivations.errors import InputError
lazy from etaproof.documents.files import (
    require_ending,
    require_new_folder,
    require_writable,
    write_files,
    write_folder,
)
lazy from etaproof.documents.plain import table_csv
lazy from etaproof.readers.files import read_limited
lazy from etaproof.teaching.steps import class_table, marking
lazy from etaproof.teaching.steps.checking import LARGEST_FILE, check_steps, problem_in


def steps(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Derivations or manuscripts, or a folder of them."),
    ],
    problem: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The declarations, premises and goal that were set."),
    ] = None,
    with_reading: Annotated[
        bool, typer.Option("--as-read", help="Show each line as it was read.")
    ] = False,
    feedback: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="A new folder, for a page on each derivation."),
    ] = None,
    csv: console.Marks = None,
    report: console.Report = None,
    as_json: console.Json = False,
) -> None:
    """Check a typed derivation, and find its first wrong step."""
    files = _files(paths, [own for own in (problem, csv, report) if own])
    inputs, is_one = [*files, *filter(None, [problem])], files == paths[:1]
    if feedback:
        require_new_folder(feedback)
    require_ending(csv, ".csv")
    require_writable([csv, report, feedback], inputs)
    console.require_report(report)
    asked = problem_in(read_limited(problem, LARGEST_FILE), str(problem)) if problem else None
    results: dict[str, marking.Marking | str] = {}
    for file in console.progress(files):
        try:
            text = read_limited(file, LARGEST_FILE)
            results[str(file)] = only = check_steps(text, str(file), problem=asked)
        except InputError as error:
            if is_one:
                raise
            results[str(file)] = str(error)
        except Exception as error:  # one file must not cost a class its marks
            if is_one:
                raise
            results[str(file)] = f"a bug in etaproof stopped it: {error!r}"
    document = (
        only.document(with_reading=with_reading) if is_one else class_table.class_document(results)
    )
    contents = document.files(report) if report else {}
    contents |= {csv: table_csv(class_table.class_rows(results))} if csv else {}
    write_files(contents)
    if feedback:
        write_folder(feedback, _pages(results))
    each = [
        {"file": k, "error": own} if isinstance(own, str) else marking.marking_json(own)
        for k, own in results.items()
        if as_json
    ]
    facts = each[0] if is_one and each else {"verdict": document.verdict, "submissions": each}
    unread = any(isinstance(own, str) for own in results.values())
    console.present(document, None, facts if as_json else None, console.BAD_INPUT * unread)


def _files(paths: list[Path], others: list[Path]) -> list[Path]:
    """Of a folder, all but the hidden ones and those that the command has another use for."""
    files, taken = list[Path](), {own.resolve() for own in others}
    for path in paths:
        inner = (p for p in sorted(path.iterdir()) if p.is_file()) if path.is_dir() else ()
        files += [p for p in inner if p.name[0] != "." and p.resolve() not in taken]
        files += [path] * (not path.is_dir())
    if not files:
        raise InputError(f"{paths[0]} has no files")
    return list(dict.fromkeys(files))


def _pages(results: dict[str, marking.Marking | str]) -> dict[str, str]:
    """Files of one name are told apart by their folders. No page shows a whole path."""
    counts, pages = Counter(Path(name).stem.lower() for name in results), dict[str, str]()
    for k, (name, result) in enumerate(results.items(), 1):
        file = Path(name)
        is_unique = counts[file.stem.lower()] == 1
        page = Path(f"{file.stem if is_unique else f'{file.parent.name}-{file.stem}-{k}'}.html")
        shown = result.replace(name, file.name) if isinstance(result, str) else result
        pages[page.name] = str(class_table.feedback(file.name, shown).files(page)[page])
    return pages
