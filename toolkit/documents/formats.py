"""A document's blocks as text, Markdown, Word or LaTeX. The first block is its title."""

import base64
import hashlib
import io
import re
import subprocess
import textwrap
from collections.abc import Callable, Sequence
from importlib.resources import files
from string import Template
from zipfile import ZipFile

from etaproof.derivations.errors import InputError
from etaproof.documents.blocks import (
    Aside,
    Block,
    Cell,
    Code,
    Contents,
    Heading,
    Lines,
    Link,
    Math,
    Picture,
    Table,
    VerdictLine,
    sections,
    text_of,
)
from etaproof.documents.plain import printable
from etaproof.documents.typesetting import words

_WIDTH = 96  # characters in a terminal's line, and about as many in a line of small print


def picture_file(picture: Picture) -> str:
    """Named by its content, so that it replaces nothing and any TeX can read the name."""
    return f"etaproof-figures/{hashlib.sha256(picture.png).hexdigest()[:12]}.png"


def picture_inline(picture: Picture) -> str:
    return f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"


def as_text(blocks: Sequence[Block]) -> str:
    def text(block: Block) -> str:
        match block:
            case Heading(level, title):
                rule = "=-"[level - 1 : level] * min(len(title), _WIDTH)
                return f"\n{title}\n{rule}" if rule else f"\n{title}:"
            case Math():
                return f"    {block.text}"
            case Aside():
                return textwrap.indent(textwrap.fill(block.text, _WIDTH - 8), " " * 8)
            case VerdictLine(verdict, reason):
                return f"\n{verdict.upper() if block is blocks[-1] else verdict}: {reason}"
            case Lines(lines):
                return "".join(f"\n{line}" for line in lines)
            case Code():
                return textwrap.indent(block.text, "  ")
            case Picture():
                return f"\n[Figure: {block.text}]"
            case Contents():
                return text(Lines([section.text for section in sections(blocks)]))
            case Table():
                return text(Lines(_aligned(block)))
        return "\n" + textwrap.fill(block, _WIDTH, break_on_hyphens=False, break_long_words=False)

    return printable("\n".join(filter(None, map(text, blocks)))).strip("\n")


def _aligned(table: Table) -> list[str]:
    columns = []
    for cells, is_right in zip(table.columns, table.flush_right, strict=True):
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if is_right else cell.ljust(width) for cell in cells])
    lines = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    return list(filter(None, lines))


def _widths(table: Table) -> list[int]:
    """In characters. Each column has room for its longest word, and then shares what is left."""

    def width(text: str) -> int:
        return min(len(text) + sum(c.isupper() or c == "−" for c in text) // 2, 45) + 3

    least, most = [], []
    for (header, *cells), is_number in zip(table.columns, table.flush_right, strict=True):
        parts = cells if is_number else [word[:18] for cell in cells for word in cell.split()]
        least.append(max(map(width, [*header.split(), *parts, ""])))
        most.append(max(least[-1], *map(width, [*cells, ""])))
    share = min(max(_WIDTH - 11 - sum(least), 8) / max(sum(most) - sum(least), 1), 1)
    return [round(a + share * (b - a)) for a, b in zip(least, most, strict=True)]


def _escaped(text: str) -> str:
    text = re.sub(r"([\\`*_\[\]$@{~^]|^[#>+:|(-])", r"\\\1", " ".join(printable(text).split()))
    text = re.sub(r"^(\w+)([.)] )", r"\1\\\2", text)  # or it would begin a numbered list
    return re.sub(r"<(?! )", "&lt;", re.sub(r"&(?! )", "&amp;", text))


def as_markdown(blocks: Sequence[Block], address: Callable[[Picture], str] = picture_inline) -> str:
    """Each equation is a $$ block of its own, with no environment around it, as Quarto needs."""
    titles = {b.anchor: b.text for b in blocks if isinstance(b, Heading)}

    def link(text: str, title: str) -> str:  # by GitHub's rule for a heading's anchor
        anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        return f"[{_escaped(text)}](#{anchor})"

    def cell(own: Cell) -> str:
        if isinstance(own, Math):
            return f"${own.latex}$"
        text = link(own.text, titles[own.anchor]) if isinstance(own, Link) else _escaped(own)
        return text.replace("|", r"\|")

    def markdown(block: Block) -> str:
        match block:
            case Heading(level, text):
                return f"{'#' * level} {_escaped(text)}"
            case Math():
                return f"$$\n{block.latex}\n$$"
            case Aside(text):
                return f"*{_escaped(text)}*"
            case VerdictLine(verdict, reason):
                return f"**{verdict}**: {_escaped(reason)}"
            case Lines(lines):
                return "\n\n".join(f"- {_escaped(line)}" for line in lines)
            case Code(text):
                fence = "```" + max(re.findall("`+", text), default="")
                return f"{fence}\n{printable(text)}\n{fence}"
            case Picture():
                return f"![{_escaped(block.text)}]({address(block)})"
            case Contents():
                return "\n".join(f"- {link(own.text, own.text)}" for own in sections(blocks))
            case Table(rows):
                header, *body = (f"| {' | '.join(map(cell, row))} |" for row in rows)
                # Pandoc shares out a page's width as the dashes do.
                rules = zip(_widths(block), block.flush_right, strict=True)
                rule = "|".join("-" * width + ":" * is_right for width, is_right in rules)
                return "\n".join([header, f"|{rule}|", *body])
        return _escaped(block)

    return "\n\n".join(filter(None, map(markdown, blocks))) + "\n"


def as_word(blocks: Sequence[Block]) -> bytes:
    """With few columns to a line, pandoc takes every table's widths from its dashes."""
    source = "--from=markdown+gfm_auto_identifiers-smart-raw_html-raw_tex-implicit_figures"
    command = ["pandoc", source, "--columns=10", "--to=docx", "--output=-"]
    done = subprocess.run(command, input=as_markdown(blocks).encode(), capture_output=True)
    if done.returncode:
        problem = done.stderr.decode(errors="replace")[:300]
        raise InputError(f"pandoc could not write the Word file: {problem}")
    # Its tables' style has 12-point type, in which a row of numbers would not fit.
    style = rb'(?s)(w:styleId="Compact".*?)(</w:style>)', rb'\1<w:rPr><w:sz w:val="16"/></w:rPr>\2'
    with ZipFile(io.BytesIO(done.stdout)) as old, ZipFile(packed := io.BytesIO(), "w") as new:
        for part in old.infolist():
            new.writestr(part, re.sub(*style, old.read(part)))
    return packed.getvalue()


def as_latex(blocks: Sequence[Block]) -> str:
    def latex(block: Block) -> str:
        match block:
            case Heading(level, text):
                kind = ("section*", "subsection", "subsubsection*", "paragraph*")[min(level, 4) - 1]
                return rf"\{kind}{{{words(text)}}}"
            case Math():
                return rf"\shown{{{block.latex}}}"
            case Aside(text):
                return rf"\reason{{{words(text)}}}"
            case VerdictLine(verdict, reason):
                return rf"\textbf{{{verdict}}}: {words(reason)}"
            case Lines(lines):
                items = "".join(f"\\item {words(line)}\n" for line in lines)
                return items and f"\\begin{{itemize}}\n{items}\\end{{itemize}}"
            case Code(text):
                typed = "\\par\n".join(map(words, text.splitlines()))
                return "\\typed{" + typed.replace("'", r"\textquotesingle{}") + "}"
            case Picture():
                return rf"\picturefile{{{picture_file(block)}}}"
            case Contents():
                return r"\tableofcontents"
            case Table():
                return _latex_table(block)
        return words(block)

    template = Template((files(__package__) / "templates/document.tex").read_text("utf-8"))
    return template.safe_substitute(body="\n\n".join(map(latex, blocks)))


def _latex_table(table: Table) -> str:
    def cell(own: Cell) -> str:
        return f"${own.latex}$" if isinstance(own, Math) else words(text_of(own))

    widths = _widths(table)
    columns = "".join(
        f"{'R' if is_right else 'L'}{{{width / max(sum(widths), _WIDTH - 20):.3f}}}"
        for width, is_right in zip(widths, table.flush_right, strict=True)
    )
    header, *body = (" & ".join(map(cell, row)) + r" \\" for row in table.rows)
    size = r"\small" if sum(widths) < _WIDTH - 5 else r"\scriptsize"
    head = [header, r"\hline\endhead"] * any(table.rows[0])
    return "\n".join(
        [rf"{{{size}\begin{{longtable}}[l]{{{columns}}}", *head, *body, r"\end{longtable}}"]
    )
