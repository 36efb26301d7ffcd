"""Each displayed chain of a LaTeX, Markdown or Quarto file, with declarations in comments."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

lazy from markdown_it import MarkdownIt

from etaproof.derivations.errors import InputError
from etaproof.teaching.notation.displays import Passage, passages
from etaproof.teaching.notation.latex import Macro, macros_in
from etaproof.teaching.notation.lines import lines_of
from etaproof.teaching.notation.readings import Reading
from etaproof.teaching.steps.agreement import agreed
from etaproof.teaching.steps.assertions import Checked
from etaproof.teaching.steps.judging import Judge, Prover, undecided
from etaproof.teaching.steps.marking import Marking
from etaproof.teaching.steps.solving import has_like_sides
from etaproof.teaching.steps.submissions import Reader

ENDINGS = (".tex", ".md", ".qmd", ".rmd")
MOST_DISPLAYS = 1000
_TEX_COMMENT = re.compile(
    r"\\begin\{(verbatim|comment|lstlisting|minted)\*?\}(?s:.*?)(?:\\end\{\1\*?\}|\Z)"
    r"|\\end\{document\}(?s:.*)|\\iffalse\b(?s:.*?)(?:\\fi\b|\Z)|\\.|%(?P<text>.*)"
)
_MD_COMMENT = re.compile(r"`[^`\n]*`|<!--(?P<text>(?s:.*?))(?:-->|\Z)|(?m:^[ \t]*%(?P<tex>.*))")
_OTHER_FILE = re.compile(r"\\(?:input|include|subfile)\s*\{[^{}]*\}|\{\{< *include [^>]*>\}\}")
_UNCLOSED = re.compile(
    r"\\begin\{(?:align|equation|gather|eqnarray|multline|IEEEeqn|dmath)\w*\*?\}|\$\$|(?<!\\)\\\["
)
_FOR_NEXT = ("skip", "given", "solve")


def check_manuscript(text: str, name: str) -> Marking | None:
    """None for a file with no display."""
    text, comments = _without_comments(text, is_latex=name.lower().endswith(".tex"))
    macros, text = macros_in(text)
    parts = list(passages(text))
    displays = [own for own in parts if own.is_display and own.text.strip(" \n$")]
    if not displays:
        return None
    if len(displays) + len(comments) > MOST_DISPLAYS:
        raise InputError(f"it has more than {MOST_DISPLAYS:,} displays and declarations")
    manuscript, order = _Manuscript(macros), ""
    for part in sorted([*comments, *displays], key=lambda own: own.line):
        word = "" if part.is_display else part.text.strip().lower()
        if word == "reset":
            manuscript.reader = Reader()
        elif word in _FOR_NEXT:
            order = word
        elif not part.is_display:
            manuscript.add(part, "")
        else:
            manuscript.add(part, order)
            order = ""
    unread = sorted([*manuscript.unread, *_not_followed(parts)])
    each = manuscript.markings
    return Marking(
        name,
        [step for own in each for step in own.steps],
        [defined for own in each for defined in own.defined],
        [statement for own in each for statement in own.statements],
        [assertion for own in each for assertion in own.assertions],
        sorted([*manuscript.skipped, *(line for own in each for line in own.remarks)]),
        unread=unread,
    )


class _Manuscript:
    def __init__(self, macros: Mapping[str, Macro]) -> None:
        self.macros, self.reader = macros, Reader()
        self.markings, self.skipped = list[Marking](), list[int]()
        self.unread = list[tuple[int, str]]()

    def add(self, part: Passage, order: str) -> None:
        """One that cannot be read leaves the names as they were."""
        if order == "skip":
            self.skipped.append(part.line)
            return
        prover, readers = Prover(), {}

        def mark(reading: Reading) -> Marking:
            lines = lines_of([part], self.macros)
            told = len(lines) if order == "given" else int(bool(order))
            lines[:told] = [replace(own, plain=f"{order} {own.plain}") for own in lines[:told]]
            readers[reading.flipped] = reader = self.reader.copy(reading)
            found = reader.read(lines, is_whole=False)
            steps = Judge(prover, reading).checked(found)
            if len(found) == len(steps) == 1:
                steps = [_alone(steps[0], reader)]
            return Marking(
                "", steps, reader.names.defined, reader.statements, found, reader.remarks
            )

        try:
            found = agreed(mark, defines=True)
        except InputError as error:
            self.unread.append(
                (getattr(error, "line", part.line), getattr(error, "reason", str(error)))
            )
        else:
            self.reader = readers[found.reading.flipped]
            self.markings.append(found.marking)


def _alone(step: Checked, reader: Reader) -> Checked:
    """A paper displays its model's equations too, and these are no identities."""
    own = step.assertion
    is_named = (own.left.names | own.right.names) & reader.spelt.keys()
    if not step.proof.counterexample or is_named or has_like_sides(own.typed):
        return step
    reason = "it is no identity; if it is assumed, put the comment 'etaproof: given' before it"
    return replace(step, proof=undecided(reason))


def _without_comments(text: str, *, is_latex: bool) -> tuple[str, list[Passage]]:
    """Each line keeps its place. Only comments that begin with `etaproof:` are returned."""
    rows = text.splitlines()
    for token in () if is_latex else MarkdownIt().parse("\n".join(rows)):
        if token.type == "fence" and token.map:
            start, end = token.map
            inner = rows[start + 1 : end - 1]
            is_math = token.info.strip() == "math" and end - start > 2
            rows[start:end] = ["$$", *inner, "$$"] if is_math else [""] * (end - start)
    text, comments, line, place = "\n".join(rows), list[Passage](), 1, 0

    def blanked(found: re.Match[str]) -> str:
        nonlocal line, place
        line, place = line + text.count("\n", place, found.start()), found.start()
        said = found["text"] or found.groupdict().get("tex") or ""
        if own := re.match(r"(?i)[\s%]*etaproof:", said):
            comments.append(Passage(line + own[0].count("\n"), said[own.end() :], False))
        return found[0] if re.fullmatch(r"\\.", found[0]) else "\n" * found[0].count("\n")

    return (_TEX_COMMENT if is_latex else _MD_COMMENT).sub(blanked, text), comments


def _not_followed(parts: list[Passage]) -> Iterator[tuple[int, str]]:
    reasons = {_OTHER_FILE: "is not followed; check that file too", _UNCLOSED: "is not read"}
    for part in (own for own in parts if not own.is_display):
        for k, row in enumerate(part.text.split("\n")):
            for pattern, reason in reasons.items():
                if found := pattern.search(row):
                    yield part.line + k, f"{found[0]} {reason}"
