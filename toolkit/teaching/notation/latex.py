"""LaTeX as plain notation. A command that is not known stays, so that the grammar refuses it."""

import re
from collections.abc import Callable

from etaproof.derivations.errors import InputError
from etaproof.readers.code.symbol_names import ACCENTS, GREEK, NAME, plain_letters
from etaproof.teaching.notation.macros import COMMAND, JOIN, argument
from etaproof.teaching.notation.words import has_prose

REMARK = "⁇"
"""Where words were."""
_FUNCTIONS = "exp log ln det sin cos tr Var Cov var cov"
_WITHOUT_EFFECT = "nonumber notag displaystyle textstyle limits nolimits allowbreak qedhere !"
_SIZES = "left right middle big Big bigg Bigg"
_WORDS = {
    **GREEK,
    **{f"var{name}": GREEK[name] for name in ("epsilon", "phi", "theta", "rho", "Omega", "Sigma")},
    **{name: f"{JOIN}{name}{JOIN}" for name in _FUNCTIONS.split()},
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
    "forall": "∀",
    "ldots": "…",
    "dots": "…",
    "cdots": "…",
    "{": "(",
    "}": ")",
    "E": f"{JOIN}E",
    "_": "_",
}
_UPRIGHT = "mathrm mathsf mathit mathtt mathnormal operatorname"
_TEXT = "mbox text textrm textit textnormal"
_BOLD = ("mathbf", "bm", "boldsymbol", "pmb", "vec", "textbf")
_ACCENTS = {**ACCENTS, **{f"wide{name}": ACCENTS[name] for name in ("hat", "tilde")}}
_ACCENTS["overline"] = ACCENTS["bar"]


def plain_notation(text: str, *, is_latex: bool = False) -> str:
    """In true LaTeX a subscript without braces is one character, and ~ is a space."""
    text = plain_letters(text).replace("∙", "*").replace("∗", "*").replace("∣", "|")
    text = text.replace("\u2061", JOIN).replace("\u200b", "")
    text = re.sub(r"\\(left|right)\s*\.", "", text.replace("∼", r"\sim ").replace("𝟏", "𝟙"))
    if is_latex:
        text = re.sub(r"(?<!\\)_([A-Za-z0-9])(?=[A-Za-z0-9])", r"_{\1}", text.replace("~", " "))
    text = _without_commands(text).replace("½", r"\frac{1}{2}").replace("{}", "")
    for pattern, plain in _RESPELT:
        text = re.sub(pattern, plain, text)
    return _NUMBER_OR_LIST.sub(_with_point, text.replace("{,}", ",")).strip(f" \t{JOIN}")


_NUMBER_OR_LIST = re.compile(
    rf"(?<!exp)(?<!log)(?<!ln)(?<!sqrt)(?<=[^\W\d]){JOIN}*[(\[][^()\[\]]*|(?<![\w.,])([0-9]+),([0-9]+)(?![0-9.]*,)"
)


def _with_point(found: re.Match[str]) -> str:
    """A comma between digits is a decimal comma, except among a function's arguments."""
    if found[1] and found[1] != "0" and len(found[1]) <= len(found[2]) == 3:
        raise InputError(f"the comma in {found[0]} is ambiguous; use a point, or leave it out")
    return f"{found[1]}.{found[2]}" if found[1] else found[0]


def _subscript(found: re.Match[str]) -> str:
    parted = re.sub("(?<=[0-9]) *, *(?=[0-9])", "_", found[1])
    return f"_{re.sub(f'[ ,◆{JOIN}]', '', parted)}{JOIN}"


_LETTER = r"[^\W\d_²][\u0302-\u0304]?"
_SUBSCRIPT = rf"_(?:\{{[^{{}}]*\}}|[A-Za-z0-9]+|{_LETTER})"
_RESPELT: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"[$&]", " "),
    (r"(?<=[0-9]) x (?=[0-9])", " × "),
    (r"\b(EXP|LOG|SQRT)(?=\()", lambda own: own[0].lower()),
    (r"(?<=_\{[a-z]) *[·.•] *(?=\})", ""),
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
    while call := COMMAND.search(text, place):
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
                if value[:1] == "\\" and value[1:] in _WITH_ARGUMENTS:  # as in \hat\bm\eta
                    inner, end = argument(text, end)
                    value += f"{{{inner}}}"
                arguments.append(_without_commands(value))
                place = end
            done.append(rule(*arguments))
            if name.endswith("brace") and text[place : place + 1] in ("_", "^"):
                place = argument(text, place + 1)[1]
    return "".join([*done, text[place:]])


def _upright(inner: str) -> str:
    word = inner.strip(f" {JOIN}")
    return f"{JOIN}{word}{JOIN}" if re.fullmatch(r"[\w⊤]+", inner) else f" {inner} "


def _text(inner: str) -> str:
    """A name, a keyword of the notation, or a remark. One that gives a reason ends the row."""
    words = inner.strip(f" {JOIN}")
    if re.fullmatch(r"\(?(?:[ivx]+|[a-z]|[0-9]+)\)", words) or has_prose(words):
        return REMARK * (1 + bool(re.match(r"\(?(?:since|because|by|using|as)\b", words)))
    if re.match(r"(?:if|for|provided)\b", words):
        raise InputError(f"'{words}' begins a condition; state it beforehand, with 'given'")
    return _upright(inner)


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
    if re.fullmatch(r"\+? *[cC](?:onst)?", why.strip(f" {JOIN}")):
        raise InputError("for equality up to a constant, write + const")
    return ":" * (why.strip(f" {JOIN}") == "def") + sign


_WITH_ARGUMENTS: dict[str, tuple[int, Callable[..., str]]] = {
    **dict.fromkeys(("frac", "dfrac", "tfrac", "cfrac"), (2, r"\frac{{{}}}{{{}}}".format)),
    **dict.fromkeys(_UPRIGHT.split(), (1, _upright)),
    **dict.fromkeys(_TEXT.split(), (1, _text)),
    **dict.fromkeys(_BOLD, (1, _bold)),
    **{name: (1, _accented(mark)) for name, mark in _ACCENTS.items()},
    **dict.fromkeys(
        [
            "intertext",
            "shortintertext",
            "label",
            "tag",
            "hspace",
            "vspace",
            "phantom",
            "hphantom",
            "vphantom",
        ],
        (1, lambda _: " "),
    ),
    **dict.fromkeys(("boxed", "ensuremath", "underbrace", "overbrace"), (1, lambda inner: inner)),
    "overset": (2, _over),
    "stackrel": (2, _over),
    "sqrt": (1, lambda inner: f"{JOIN}sqrt{{{inner}}}"),
    "eqref": (1, lambda _: "(equation)"),
    "mathcal": (1, _styled("cal")),
    "mathbb": (1, lambda inner: "𝟙" if inner == "1" else _styled("bb")(inner)),
}
