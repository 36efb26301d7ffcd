"""LaTeX as plain notation. A command that is not known stays, so that the grammar refuses it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from etaproof.derivations.errors import InputError
from etaproof.readers.code.symbol_names import ACCENTS, GREEK, NAME, plain_letters
from etaproof.teaching.notation.words import is_remark

JOIN = "\u2062"
"""Parts two names without the space that would loosen them."""
REMARK = "⁇"
"""Where words were."""
_MOST_EXPANSIONS, _LONGEST = 200, 20_000
_COMMAND = re.compile(r"\\([A-Za-z]+|.)", re.DOTALL)
_DEFINITION = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|(DeclareMathOperator)|def)\*?\s*\{?\\([A-Za-z]+)\}?\s*"
    r"(?:\[([0-9])\]|((?:#[0-9])+))?\s*(?=\{)"
)
_FUNCTIONS = "exp log ln det sin cos tr Var Cov var cov"
_WITHOUT_EFFECT = "nonumber notag displaystyle textstyle limits nolimits allowbreak qedhere !"
_SIZES = "left right middle big Big bigg Bigg"
_WORDS = {
    **GREEK,
    **{f"var{name}": GREEK[name] for name in ("epsilon", "phi", "theta", "rho", "Omega", "Sigma")},
    **{
        name: f"{JOIN}{name}{JOIN}"
        for name in ["exp", "log", "ln", "det", "sin", "cos", "tr", "Var", "Cov", "var", "cov"]
    },
    **dict.fromkeys((size + side for size in _SIZES.split() for side in ("", *"lrm")), ""),
    **dict.fromkeys(_WITHOUT_EFFECT.split(), ""),
    **dict.fromkeys(",;: \n", " "),
    **dict.fromkeys(("quad", "qquad"), "   "),
    **dict.fromkeys(("top", "intercal"), "⊤"),
    **dict.fromkeys(("mid", "vert", "lvert", "rvert"), "|"),
    **dict.fromkeys(("|", "Vert", "lVert", "rVert"), "‖"),
    **dict.fromkeys(("Rightarrow", "Longrightarrow", "implies", "therefore"), "⇒"),
    **dict.fromkeys(("Leftrightarrow", "Longleftrightarrow", "iff"), "⇔"),
    **dict.fromkeys(("le", "leq", "leqslant", "preceq"), "≤"),
    **dict.fromkeys(("ge", "geq", "geqslant", "succeq"), "≥"),
    **dict.fromkeys(("coloneqq", "triangleq"), ":="),
    "lt": "<",
    "gt": ">",
    "prec": "<",
    "succ": ">",
    "approx": "≈",
    "propto": "∝",
    "sim": "~",
    "cdot": "·",
    "times": "×",
    "ast": "*",
    "star": "*",
    "prime": "′",
    "equiv": "≡",
    "%": "%",
    "partial": "∂",
    "nabla": "∇",
    "sum": "∑",
    "prod": "∏",
    "infty": "∞",
    "ell": "ℓ",
    "{": "(",
    "}": ")",
    "E": f"{JOIN}E",
    "_": "_",
}
_UPRIGHT = "mathrm mathsf mathit mathtt mathnormal operatorname mbox text textrm textit textnormal"
_BOLD = ("mathbf", "bm", "boldsymbol", "pmb", "vec", "textbf")
_ACCENTS = {**ACCENTS, **{f"wide{name}": ACCENTS[name] for name in ("hat", "tilde")}}
_ACCENTS["overline"] = ACCENTS["bar"]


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
    start += len(re.compile(r"\s*").match(text, start)[0])  # type: ignore[index]
    if text[start : start + 1] != "{":
        token = _COMMAND.match(text, start)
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
        if not (call := next((c for c in _COMMAND.finditer(text) if c[1] in macros), None)):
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


def plain_notation(text: str, *, is_latex: bool = False) -> str:
    """In true LaTeX a subscript without braces is one character, and ~ is a space."""
    text = plain_letters(text).replace("∙", "*").replace("∗", "*").replace("∣", "|")
    text = re.sub(r"\\(left|right)\s*\.", "", text.replace("∼", r"\sim ").replace("𝟏", "𝟙"))
    if is_latex:
        text = re.sub(r"(?<!\\)_([A-Za-z0-9])(?=[A-Za-z0-9])", r"_{\1}", text.replace("~", " "))
    text = _without_commands(text).replace("½", "(1/2)").replace("{}", "")
    for pattern, plain in _RESPELT:
        text = re.sub(pattern, plain, text)
    return text.strip(f" \t{JOIN}")


def _subscript(found: re.Match[str]) -> str:
    return f"_{re.sub(f'[ ,◆{JOIN}]', '', found[1])}{JOIN}"


_LETTER = r"[^\W\d_²][\u0302-\u0304]?"
_SUBSCRIPT = rf"_(?:\{{[^{{}}]*\}}|[A-Za-z0-9]+|{_LETTER})"
_RESPELT: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"[$&]", " "),
    (r"(?<=t)_(?:\{ *1/2 *\}|\(1/2\))", f"_half{JOIN}"),
    (rf"(?<=[_^])[ {JOIN}]+|{JOIN}+(?=[_^\u0302-\u0304])|(?<=_)◆", ""),
    (rf"(?<![_^}}])(?<!frac)(?<!sqrt)\{{{JOIN}*(◆?{_LETTER}){JOIN}*\}}", rf"{JOIN}\1"),
    (rf"(?<![∑∏ΣΠ])(\^(?:\{{[^{{}}]*\}}|[0-9T⊤*])|[²'])({_SUBSCRIPT})", r"\2\1"),
    (rf"_\{{([\w ,◆{JOIN}\u0302-\u0304]+)\}}{JOIN}*(?=[_^])", lambda own: _subscript(own)[:-1]),
    (rf"_\{{([\w ,◆{JOIN}\u0302-\u0304]+)\}}", _subscript),
    (r"(?<=[^\W\d]|[\u0302-\u0304])\^(?:\*|\{ *\* *\})", f"_star{JOIN}"),
    (r"\^(?:\{ *(′+) *\}|(′))", r"\1\2"),
    (rf"\^(?:\{{ *- *{JOIN}*[T⊤]{JOIN}* *\}}|-[T⊤])", "^{-1}'"),
    (
        rf"((?!e\^){NAME})\^(?:\{{ *\( *([0-9]+|[a-z](?: *[-+] *[0-9])?) *\) *\}}|\(([01])\))",
        lambda own: f"{own[1]}⁽{(own[2] or own[3]).replace(' ', '')}⁾",
    ),
    (r"(?<![\w.])1(?=_[a-z]\b)", "𝟙"),
]


def _without_commands(text: str) -> str:
    done, place = list[str](), 0
    while call := _COMMAND.search(text, place):
        done.append(text[place : call.start()])
        name, place = call[1], call.end()
        if name in _WORDS:
            done.append(_WORDS[name])
        elif name not in _WITH_ARGUMENTS:
            done.append(f"{call[0]} ")
        else:
            place += text[place : place + 1] == "*"
            count, rule = _WITH_ARGUMENTS[name]
            arguments = []
            for _ in range(count):
                value, end = argument(text, place)
                if value[1:] in _WITH_ARGUMENTS:  # as in \hat\bm\eta
                    inner, end = argument(text, end)
                    value += f"{{{inner}}}"
                arguments.append(_without_commands(value))
                place = end
            done.append(rule(*arguments))
    return "".join([*done, text[place:]])


def _upright(inner: str) -> str:
    """A name, a keyword of the notation, or a remark."""
    word = inner.strip(f" {JOIN}")
    if re.fullmatch(r"\(?(?:[ivx]+|[a-z]|[0-9]+)\)", word) or is_remark(word, is_text=True):
        return REMARK
    return f"{JOIN}{word}{JOIN}" if re.fullmatch(r"[\w⊤]+", inner) else f" {inner} "


def _bold(inner: str) -> str:
    letter = inner.strip(f" {JOIN}◆")
    if letter in ("0", "1"):
        return letter.replace("1", "𝟙")
    return re.sub(rf"(?<![\w◆\\])(?={_LETTER})", f"{JOIN}◆", letter) + JOIN


def _accented(mark: str) -> Callable[[str], str]:
    def rule(inner: str) -> str:
        found = re.fullmatch(r"(◆?[^\W\d_]+)((?:[_^].*)?)", inner.strip().replace(JOIN, ""))
        if not found:
            raise InputError(f"an accent goes on a name, and not on {inner.strip()}")
        return f"{JOIN}{found[1]}{mark}{found[2]}{JOIN}"

    return rule


def _styled(style: str) -> Callable[[str], str]:
    """𝒩 and 𝔼 have one meaning each. Other such letters differ from the plain ones."""
    return lambda x: f"{JOIN}{x}{JOIN}" if x.strip() in [*"NE𝟙", "Var"] else f"{JOIN}{x}_{style} "


def _over(why: str, sign: str) -> str:
    """Words over a relation are a remark, unless they make it a definition or set it to hold."""
    if sign.strip() not in [*"=<>≤≥≈∝~"]:
        raise InputError(r"\overset is read only over a relation")
    return ":" * (why.strip(f" {JOIN}") == "def") + sign


_WITH_ARGUMENTS: dict[str, tuple[int, Callable[..., str]]] = {
    **dict.fromkeys(("frac", "dfrac", "tfrac", "cfrac"), (2, r"\frac{{{}}}{{{}}}".format)),
    **dict.fromkeys(_UPRIGHT.split(), (1, _upright)),
    **dict.fromkeys(_BOLD, (1, _bold)),
    **{name: (1, _accented(mark)) for name, mark in _ACCENTS.items()},
    **dict.fromkeys(
        ["label", "tag", "hspace", "vspace", "phantom", "hphantom", "vphantom"], (1, lambda _: " ")
    ),
    **dict.fromkeys(("boxed", "ensuremath"), (1, lambda inner: inner)),
    "overset": (2, _over),
    "stackrel": (2, _over),
    "sqrt": (1, lambda inner: f"{JOIN}sqrt{{{inner}}}"),
    "eqref": (1, lambda _: "(equation)"),
    "mathcal": (1, _styled("cal")),
    "mathbb": (1, lambda inner: "𝟙" if inner == "1" else _styled("bb")(inner)),
}
