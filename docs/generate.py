"""Writes the pages that come from the code. A test fails when they are stale."""

import dataclasses
import inspect
from pathlib import Path

import typer.main

import etaproof
from etaproof.cli import app
from etaproof.conformance.faults.catalogue import FAULTS
from etaproof.derivations.catalogue import TOPICS
from etaproof.documents.blocks import Contents
from etaproof.documents.formats import as_markdown
from etaproof.readers.vocabulary import tools, vocabulary

NOTICE = "<!-- Written by docs/generate.py. -->"


def commands() -> str:
    lines = ["# Commands", "", str(app.info.epilog)]
    for name, command in typer.main.get_command(app).commands.items():
        lines += ["", f"## {name}", "", command.help, "", "| Argument | Meaning |", "|---|---|"]
        for own in command.params:
            is_option = own.opts[0].startswith("-")
            label = ", ".join(own.opts) if is_option else own.metavar or own.name.upper()
            default = f" By default {own.default}." if own.default not in (None, False) else ""
            lines.append(f"| `{label}` | {own.help or ''}{default} |")
    return "\n".join(lines) + "\n"


def api() -> str:
    lines = ["# API", "", "Each name is an attribute of `etaproof`."]
    for name in sorted(etaproof.__all__, key=str.lower):
        own = getattr(etaproof, name)
        if inspect.isfunction(own) or dataclasses.is_dataclass(own):
            # Without annotations, whose printed form differs between Pythons.
            given = inspect.signature(own).parameters.values()
            call = inspect.Signature([p.replace(annotation=p.empty) for p in given])
        else:
            call = ""
        lines += ["", f"## {name}", "", f"```text\n{name}{call}\n```", "", inspect.getdoc(own)]
    return "\n".join(lines) + "\n"


def faults() -> str:
    """The page's own introduction, and then the table."""
    text = Path(__file__).with_name("faults.md").read_text("utf-8")
    rows = (f"| `{f.name}` | {', '.join(f.contracts)} | {f.explanation} |\n" for f in FAULTS)
    return "".join([*text.partition("|---|---|---|\n")[:2], *rows])


def pages() -> dict[str, str]:
    found = {"commands.md": commands(), "api.md": api(), "faults.md": faults()}
    found |= {f"{tool}-index.md": vocabulary(tool).as_markdown() for tool in tools()}
    for topic in TOPICS:
        document = etaproof.explain(topic)
        found[f"derivations/{topic}.md"] = as_markdown(
            [b for b in document.whole() if not isinstance(b, Contents)]
        )
    return {name: f"{text}\n{NOTICE}\n" for name, text in found.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, "utf-8")
