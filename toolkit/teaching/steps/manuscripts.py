"""Each displayed chain of a LaTeX, Markdown or Quarto file, with declarations in comments."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

lazy from markdown_it import MarkdownIt

from etaproof.derivations.errors import InputError
from etaproof.teaching.notation.displays import Passage, passages
from etaproof.teaching.notation.lines import lines_of
from etaproof.teaching.notation.macros import COMMAND, Macro, macros_in
from etaproof.teaching.notation.readings import Reading
from etaproof.teaching.notation.usage import Usage
from etaproof.teaching.steps.agreement import agreed
from etaproof.teaching.steps.assertions import Checked
from etaproof.teaching.steps.deciding import Prover, undecided
from etaproof.teaching.steps.judging import Judge
from etaproof.teaching.steps.marking import Marking
from etaproof.teaching.steps.solving import Solving, has_like_sides, variables_of
from etaproof.teaching.steps.submissions import Reader

ENDINGS = (".tex", ".md", ".qmd", ".rmd")
MOST_DISPLAYS = 1000
_TEX_COMMENT = re.compile(
    r"\\begin\{(verbatim|comment|lstlisting|minted)\*?\}(?s:.*?)(?:\\end\{\1\*?\}|\Z)"
    r"|\\end\{document\}(?s:.*)|\\iffalse\b(?s:.*?)(?:\\else\b|\\fi\b|\Z)"
    r"|\\(?:url|href)\{[^{}\n]*\}|\\verb\|[^|\n]*\||\\.|%(?P<text>.*)"
)
_MD_COMMENT = re.compile(r"`[^`\n]*`|<!--(?P<text>(?s:.*?))(?:-->|\Z)|(?m:^[ \t]*%(?P<tex>.*))")
_OTHER_FILE = r"\\(?:input|include|subfile|(?:sub)?import)\b *(?:\{[^{}]*\}|\S+)|\{\{< *include \S*"
_DISPLAY = r"\\begin\{(?!subeq)[A-Za-z]*(?:align|eq|gather|multline|math)\w*\*?\}|\$\$|(?<!\\)\\\["
_ENVIRONMENT = re.compile(r"\\(?:re)?newenvironment\{(\w+)\}.*")
_FOR_NEXT = ("skip", "given", "solve")


def check_manuscript(text: str, name: str) -> Marking | None:
    """None for a file with no display."""
    text, comments = _without_comments(text, is_latex=name.lower().endswith(".tex"))
    macros, text = macros_in(text)
    text = _with_short_openings(text, macros)
    parts = list(passages(text))
    displays = [own for own in parts if own.is_display and own.text.strip(" \n$")]
    if not displays:
        return None
    if len(displays) + len(comments) > MOST_DISPLAYS:
        raise InputError(f"it has more than {MOST_DISPLAYS:,} displays and declarations")
    manuscript, order = _Manuscript(macros, displays), ""
    for part in sorted([*comments, *displays], key=lambda own: own.line):
        word = "" if part.is_display else part.text.strip().lower()
        if word == "reset":
            manuscript.reset()
        elif word in _FOR_NEXT:
            order = word
        elif not part.is_display:
            manuscript.add(part, "")
        else:
            manuscript.add(part, order)
            order = ""
    unread = sorted([*manuscript.unread, *_not_followed(parts, macros)])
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
    def __init__(self, macros: Mapping[str, Macro], displays: list[Passage]) -> None:
        self.macros, self._whole = macros, Usage()
        for part in (own for own in displays if re.search("sum|prod", own.text)):
            with suppress(InputError):  # it is listed in its turn
                self._whole.add(line.plain for line in lines_of([part], macros))
        self.reset()
        self.markings, self.skipped = list[Marking](), list[int]()
        self.unread = list[tuple[int, str]]()

    def reset(self) -> None:
        """What a sum ends at is a whole number, even before that sum."""
        self.reader = Reader()
        self.solving: Solving | None = None
        self.reader.names.usage.counts |= self._whole.counts

    def add(self, part: Passage, order: str) -> None:
        """One that cannot be read leaves the names as they were."""
        if order == "skip":
            self.skipped.append(part.line)
            return
        prover, states = Prover(), {}

        def mark(reading: Reading) -> Marking:
            lines = lines_of([part], self.macros)
            told = len(lines) if order == "given" else int(bool(order))
            lines[:told] = [replace(own, plain=f"{order} {own.plain}") for own in lines[:told]]
            reader, judge = states[reading.flipped] = (
                self.reader.copy(reading),
                Judge(prover, reading),
            )
            judge.solving = self.solving and replace(self.solving)
            found = reader.read(lines, is_whole=False)
            steps = [_leniently(own, reader) for own in judge.checked(found)]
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
            self.reader, judge = states[found.reading.flipped]
            own = judge.solving
            self.solving = own if own and own.start.role == "start" and not own.is_done else None
            self.markings.append(found.marking)


def _leniently(step: Checked, reader: Reader) -> Checked:
    """A paper displays its model's equations too, and these are no identities."""
    own = step.assertion
    is_named = (own.left.names | own.right.names) & reader.names.spelt.keys()
    has_more = variables_of(own.right.value) > variables_of(own.left.value)
    is_claim = step.start or has_like_sides(own.typed) or (is_named and not has_more)
    if not step.proof.counterexample or is_claim or not own.has_own_left:
        return step
    reason = "it is no identity in the names as read; if it is assumed, mark it 'etaproof: given'"
    return replace(step, proof=undecided(reason))


def _without_comments(text: str, *, is_latex: bool) -> tuple[str, list[Passage]]:
    """Each line keeps its place. Only comments that begin with `etaproof:` are returned."""
    rows = text.splitlines()
    for token in () if is_latex else MarkdownIt().parse("\n".join(rows)):
        start, end = token.map or (0, 0)
        if token.type == "blockquote_open":
            rows[start:end] = [re.sub("^ *>", "", row) for row in rows[start:end]]
        elif token.type == "fence":
            rows[start:end] = _fenced(rows[start:end], token.info.strip("{=} "), token.markup)
    text, comments, line, place = "\n".join(rows), list[Passage](), 1, 0

    def blanked(found: re.Match[str]) -> str:
        nonlocal line, place
        line, place = line + text.count("\n", place, found.start()), found.start()
        said = found["text"] or found.groupdict().get("tex") or ""
        if own := re.match(r"(?i)[\s%]*etaproof:", said):
            comments.append(Passage(line + own[0].count("\n"), said[own.end() :], False))
        return found[0] if re.fullmatch(r"\\.", found[0]) else "\n" * found[0].count("\n")

    return (_TEX_COMMENT if is_latex else _MD_COMMENT).sub(blanked, text), comments


def _fenced(rows: list[str], language: str, fence: str) -> list[str]:
    """Code is blanked. What is not closed is left, so that no display is lost in it."""
    if len(rows) < 2 or fence not in rows[-1]:
        return rows
    end = {"math": "$$", "latex": "", "tex": ""}.get(language)
    is_raw = end == "$$" or (end == "" and "=" in rows[0])
    return [end or "", *rows[1:-1], end or ""] if is_raw else [""] * len(rows)


def _with_short_openings(text: str, macros: Mapping[str, Macro]) -> str:
    """Many write \\be for \\begin{equation}."""
    short = {
        name: own.body.replace("\n", " ")
        for name, own in macros.items()
        if not own.count and re.fullmatch(r"\s*\\(?:(?:begin|end)\{[\w*]+\}|[][])\s*", own.body)
    }
    return COMMAND.sub(lambda call: short.get(call[1], call[0]), text) if short else text


def _not_followed(parts: list[Passage], macros: Mapping[str, Macro]) -> Iterator[tuple[int, str]]:
    own = [rf"\\{name}\b" for name, macro in macros.items() if re.search(_DISPLAY, macro.body)]
    found = (line for part in parts for line in _ENVIRONMENT.finditer(part.text))
    own += [rf"\\begin\{{{line[1]}\}}" for line in found if re.search(_DISPLAY, line[0])]
    unread = "|".join([_DISPLAY, *own])
    reasons = {_OTHER_FILE: "is not followed; check that file too", unread: "is not read"}
    for part in (own for own in parts if not own.is_display):
        for k, row in enumerate(part.text.split("\n")):
            for pattern, reason in reasons.items():
                if opening := re.search(pattern, row):
                    yield part.line + k, f"{opening[0]} {reason}"
