"""The commands for a class."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from etaproof.cli import console
from etaproof.derivations.errors import InputError
lazy from etaproof.documents.blocks import Block, Code
lazy from etaproof.documents.files import require_ending, require_writable, write_files
lazy from etaproof.documents.formats import as_text
lazy from etaproof.documents.plain import table_csv
lazy from etaproof.teaching import classes
lazy from etaproof.teaching.answers import mark
lazy from etaproof.teaching.exercises import INSTRUCTIONS, Sheet, answer_text, options, sheet
lazy from etaproof.teaching.explorer import explorer_page
lazy from etaproof.teaching.moodle import moodle_xml


def exercises(
    kinds: Annotated[
        list[str] | None, typer.Argument(metavar="[KIND]...", help="By default, one of each kind.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The sheet's number; another gives other numbers.")] = 0,
    output: console.DocumentFile = None,
    key: Annotated[
        Path | None, typer.Option(help="Write the answers, in any of those formats.")
    ] = None,
    template: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write a table for a class's answers.")
    ] = None,
    moodle: Annotated[
        Path | None, typer.Option(metavar="FILE.xml", help="Write the sheet as Moodle XML.")
    ] = None,
    answers: Annotated[
        Path | None, typer.Option("--mark", metavar="FILE.csv", help="Mark that table, filled in.")
    ] = None,
    csv: console.Marks = None,
    as_json: console.Json = False,
) -> None:
    """Ask exercises in the terminal, write them with a key, or mark a class's answers."""
    for path in (template, csv):
        require_ending(path, ".csv")
    require_ending(moodle, ".xml")
    require_writable([output, key, template, moodle, csv], filter(None, [answers]))
    if csv and not answers:
        raise InputError("--csv goes with --mark")
    made = sheet(seed, kinds or ())
    students = classes.mark_class(answers, seed, kinds or ()) if answers else []
    contents: dict[Path, str | bytes] = {}
    for path in filter(None, (output, key)):
        contents |= made.document(with_answers=path is key).files(path)
    contents |= {template: classes.answers_template(made)} if template else {}
    contents |= {moodle: moodle_xml(made)} if moodle else {}
    write_files(contents | ({csv: table_csv(classes.marks_rows(students))} if csv else {}))
    if students:
        each = [
            {"student": s.name, "sheet": s.seed, "right": s.right}
            | {"marks": {label: vars(mark) for label, mark in s.marks.items()}}
            for s in students
        ]
        console.present(
            classes.marks_document(students), None, {"students": each} if as_json else None
        )
    elif as_json:
        parts = [
            {"label": k, "prompt": p.prompt, "options": options(p), "answer": p.answer}
            for k, _, p in made.parts()
        ]
        console.print_json({"seed": seed, "text": repr(made.document()), "parts": parts})
    elif contents:
        console.print_text(f"Wrote {', '.join(map(str, contents))}.")
    else:
        _ask(made)


def _ask(made: Sheet) -> None:
    say = console.print_text
    say(f"Sheet {made.seed}. {INSTRUCTIONS}\nAn empty answer shows the working, and q stops.")
    right = asked = 0
    for label, question, part in made.parts():
        opening: list[Block] = [f"Question {label[:-1]}.", *question.statement()]
        prompt: list[Block] = [f"({label}) {part.prompt}", Code("\n".join(options(part)))]
        say("\n" + as_text(opening * (part is question.parts[0]) + prompt))
        found = None
        while found is None:
            say("> ", end="")
            if (given := sys.stdin.readline()).strip().lower() in ("q", "quit") or not given:
                say(f"\n{right} of {asked} right.")
                return
            try:
                found = bool(given.strip()) and mark(part, given)
            except InputError as error:
                say(f"{error}; try again.")
        asked, right = asked + 1, right + bool(found and found.is_right)
        if found and found.is_right:
            say("Right.")
        else:
            why = f"Not so. {found.explanation}\n" if found else ""
            say(f"{why}The answer is: {answer_text(part)}\n{as_text(list(part.working()))}")
    say(f"\n{right} of {asked} right.")


def explore(
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML file to write.")] = Path(
        "explore.html"
    ),
) -> None:
    """Write one offline page on which sliders show what shrinkage does."""
    require_ending(output, ".html", ".htm")
    require_writable([output])
    write_files({output: explorer_page()})
    console.print_text(f"Wrote {output}; open it in a browser.")
