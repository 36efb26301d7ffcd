"""LaTeX's commands and their arguments, and those that a text defines for itself."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from etaproof.derivations.errors import InputError

JOIN = "\u2062"
"""Parts two names without the space that would loosen them."""
_MOST_EXPANSIONS, _LONGEST = 200, 20_000
COMMAND = re.compile(r"\\([A-Za-z]+|.)", re.DOTALL)
_DEFINITION = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|(DeclareMathOperator)|def)\*?\s*+\{?\\([A-Za-z]+)\}?\s*+"
    r"(?:\[([0-9])\]|((?:#[0-9])+))?\s*+(?=\{)"
)


@dataclass(frozen=True)
class Macro:
    count: int
    body: str


def macros_in(text: str) -> tuple[dict[str, Macro], str]:
    """Those that the text defines, and the text with only their line ends left."""
    macros, kept, place = dict[str, Macro](), list[str](), 0
    while found := _DEFINITION.search(text, place):
        body, end = argument(text, found.end())
        macro = Macro(
            int(found[3] or len(found[4] or "") // 2),
            rf"\operatorname{{{body}}}" if found[1] else body,
        )
        # One with two meanings is left to be refused where it is used.
        is_clear = macros.get(found[2], macro) == macro
        macros[found[2]] = macro if is_clear else Macro(0, r"\renewcommand ")
        kept += text[place : found.start()], "\n" * text.count("\n", found.start(), end)
        place = end
    return macros, "".join([*kept, text[place:]])


def argument(text: str, start: int) -> tuple[str, int]:
    """What is in the braces that come next, or else the next token; and where that ends."""
    while text[start : start + 1].isspace():
        start += 1
    if text[start : start + 1] != "{":
        token = COMMAND.match(text, start)
        end = token.end() if token else start + 1
        return text[start:end], end
    depth = 0
    for brace in re.compile(r"\\.|[{}]").finditer(text, start, start + _LONGEST):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return text[start + 1 : brace.start()], brace.end()
    raise InputError("a { is not closed")


def expanded(text: str, macros: Mapping[str, Macro]) -> str:
    for _ in range(_MOST_EXPANSIONS):
        if not (call := next((c for c in COMMAND.finditer(text) if c[1] in macros), None)):
            return text
        body, end = macros[call[1]].body, call.end()
        for k in range(macros[call[1]].count):
            value, end = argument(text, end)
            body = body.replace(f"#{k + 1}", _closed(value))
        text = f"{text[: call.start()]}{JOIN}{_closed(body)}{text[end:]}"
        if len(text) > _LONGEST:
            break
    raise InputError("its commands expand without end")


def _closed(text: str) -> str:
    """So that a command at its end does not run into the letters after it."""
    return text + JOIN * bool(re.search(r"\\[A-Za-z]+$", text))
