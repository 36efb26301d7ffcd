"""Expressions and words as LaTeX."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import sympy as sp
from sympy.printing.latex import LatexPrinter

from etaproof.derivations.expressions import Expression
from etaproof.documents.notation import decimal
from etaproof.documents.term_order import Arranged, Factors, squared_name

RELATIONS = {"=": "=", "<": "<", ">": ">", "<=": r"\leq", ">=": r"\geq", "≈": r"\approx"}
RELATIONS["∝"] = r"\propto"
_SIGNS = {"−": "-", "×": r"\times", "→": r"\to", "∞": r"\infty", "∂": r"\partial", "±": r"\pm"}
_SIGNS |= {"≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "∝": r"\propto"}
_SIGNS |= {"ℓ": r"\ell", "√": r"\surd", "·": r"\cdot"}
_SIGNS |= {"𝟙": r"\mathbf{1}", "ε": r"\varepsilon", "|": r"\mid", "~": r"\sim", "<": "<", ">": ">"}
_RAISED = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻ⁿ", "0123456789-n", strict=True)) | {"ᵀ": r"\mathsf{T}"}
_LOWERED = dict(zip("₀₁₂₃₄₅₆₇₈₉ᵢⱼₖ", "0123456789ijk", strict=True))
_PIECE = re.compile(
    rf"[{''.join(_RAISED)}]+|[{''.join(_LOWERED)}]+|_[A-Za-z]+|[A-Za-z]{{2,}}(?![\u0302-\u0304])"
    r"|.[\u0302-\u0304]?",
    re.DOTALL,
)
_ESCAPES = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "“": "``", "”": "''", "—": "---"}
_ESCAPES |= {"–": "--", "…": r"\dots{}", "’": "'", "[": "{[}", "]": "{]}", '"': r"\textquotedbl{}"}
_ESCAPES |= {c: f"\\{c}" for c in "#$%&_{}"} | {"-": "-{}", "\u200b": r"\allowbreak{}"}
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΦΨΩ"


def _mathematical(piece: str) -> str | None:
    """For a piece that only mathematics can set."""
    if piece[0] in _RAISED or piece[0] in _LOWERED:
        mark, table = ("^", _RAISED) if piece[0] in _RAISED else ("_", _LOWERED)
        return f"{mark}{{{''.join(table[c] for c in piece)}}}"
    if piece[1:] in _ACCENTS:
        letter = _mathematical(piece[0]) or re.sub("[^A-Za-z]", "", piece[0])
        return rf"\{_ACCENTS[piece[1]]}{{{letter}}}"
    if piece in _SIGNS:
        return _SIGNS[piece]
    if piece in _GREEK_CAPITALS or ("α" <= piece <= "ω" and len(piece) == 1 and piece not in "ος"):
        name = unicodedata.name(piece).split()[-1].lower().replace("lamda", "lambda")
        return f"\\{name.capitalize() if piece in _GREEK_CAPITALS else name}"
    return None


def symbol(name: str) -> str:
    """A name such as η̂, k_a or Var(η | z), for mathematics."""

    def set_(piece: str) -> str:
        if len(piece) > 1 and piece.isascii():
            return f"_{{{piece[1:]}}}" if piece[0] == "_" else rf"\mathrm{{{piece}}}"
        return _mathematical(piece) or piece

    if label := re.fullmatch("(.+)⁽(.*)⁾", name):
        return f"{{{symbol(label[1])}^{{({label[2]})}}}}"
    if name.count("_") > 1 or re.search("_.*[^A-Za-z]$", name):  # one script, for all of them
        stem, _, below = name.partition("_")
        if below.replace("_", "").isalnum() and not set(below) & {*_RAISED, *_LOWERED}:
            return f"{symbol(stem)}_{{{','.join(map(symbol, below.split('_')))}}}"
    spaced = " ".join(map(set_, _PIECE.findall(name)))
    # A space is needed only where it ends a command.
    return re.sub(r"(\\[A-Za-z]+ )(?= *[A-Za-z])| ", r"\1", spaced)


def name(text: str) -> str:
    """A user's name for something, for mathematics. None of it can act as a command."""
    marks = f"[{''.join(_RAISED)}]+|[{''.join(_LOWERED)}]+"
    found, scripts = "", ""
    for piece in re.findall(rf"{marks}|[A-Za-z0-9_]+|.", text.replace('"', ""), re.DOTALL):
        own = _mathematical(piece) if not piece.isascii() else None
        if own and own[0] in "^_":
            # LaTeX refuses a second script of one kind on one letter.
            found, scripts = (
                f"{found}{'{}' * (not found or own[0] in scripts)}{own}",
                scripts + own[0],
            )
            continue
        if re.fullmatch(r"[A-Za-z()\[\]]", piece):
            own = piece
        elif re.fullmatch("[A-Za-z0-9_]+", piece):
            own = rf"\mathrm{{{piece.replace('_', r'\_')}}}"
        elif piece == " " or piece == "′":
            own = r"\ " if piece == " " else "{}'"
        own = own or rf"\text{{{piece if piece in '.,=+/:-' else '?'}}}"
        found, scripts = f"{found} {own}", "^" * (piece == "′")
    return found.removeprefix(" ") or "?"


def words(text: str) -> str:
    """Any text, for pdfLaTeX. None of it can act as a command."""

    def set_(piece: str) -> str:
        if (own := _mathematical(piece)) is not None:
            return f"${{}}{own}$" if own[0] in "^_" else f"${{{own}}}$"
        return "".join(
            _ESCAPES.get(c) or (c if " " <= c <= "~" or "À" <= c <= "ÿ" else f"(U+{ord(c):04X})")
            for c in piece
        )

    # A path or a checksum may be broken anywhere.
    spaced = (
        word if len(word) < 30 else "\u200b".join(re.findall(".{1,8}", word))
        for word in text.split()
    )
    return "".join(map(set_, _PIECE.findall(" ".join(spaced))))


def latex(expression: Expression, values: Mapping[Expression, Expression] = {}) -> str:
    """With `values`, their numbers stand where their symbols would."""
    printer = Textbook({"ln_notation": False})
    printer.values = values
    return str(printer.doprint(expression))


def _matrix(rows: Iterable[Iterable[str]]) -> str:
    """Not a pmatrix, whose brackets become loose parts in MathML, and so lose their exponent."""
    entries = r" \\ ".join(map(" & ".join, rows))
    return rf"\left(\begin{{matrix}} {entries} \end{{matrix}}\right)"


def latex_value(value: Expression) -> str:
    if isinstance(value, sp.MatrixBase) and value.shape != (1, 1):
        return _matrix(map(latex_value, row) for row in value.tolist())
    return scientific(decimal(value))


def scientific(digits: str) -> str:
    return re.sub(r"e\+?(-?)0*([0-9]+)", r" \\times 10^{\1\2}", digits)


class Textbook(Arranged, LatexPrinter):  # type: ignore[misc]
    def _bracketed(self, text: str) -> str:
        return rf"\left({text}\right)"

    def _product(self, texts: Sequence[str], of_numbers: bool) -> str:
        return (r" \times " if of_numbers else r" \, ").join(texts)

    def _fraction(self, top: Factors, bottom: Factors, matrices: Factors) -> str:
        over, under = (self._factors(part or [sp.S.One], bare=True) for part in (top, bottom))
        return rf"\frac{{{over}}}{{{under}}}" + (f" {self._factors(matrices)}" if matrices else "")

    def _print(self, node: Expression, **options: object) -> str:
        if self.values and isinstance(node, sp.Basic) and node in self.values:
            text = latex_value(self.values[node])
            return self._bracketed(text) if text.startswith("-") else text
        return str(super()._print(node, **options))

    def _print_Symbol(self, node: Expression, style: str = "") -> str:
        return symbol(node.name)

    _print_MatrixSymbol = _print_Symbol

    def _print_Indexed(self, node: Expression) -> str:
        places = ",".join(map(self._print, node.indices))
        return f"{{{symbol(node.base.name.rstrip('_'))}}}_{{{places}}}"

    def _print_Sum(self, node: Expression) -> str:
        return self._bracketed(super()._print_Sum(node))

    def _raised(self, base: Expression, exponent: str) -> str:
        text = self._print(base)
        is_function = isinstance(base, (sp.OneMatrix, sp.Function)) or hasattr(base, "label")
        is_bare = base.is_symbol or is_function
        is_bare = is_bare and not re.search(r"\^\{\d\}$|^e\^|\\times", text)
        is_bare = is_bare or isinstance(base, sp.Trace)
        return f"{text if is_bare else self._bracketed(text)}^{{{exponent}}}"

    def _print_Pow(self, node: Expression) -> str:
        if node.exp.is_negative and node.exp.is_Number:
            return self._print_Mul(sp.Mul(1, node, evaluate=False))
        if node.exp is sp.S.Half:
            return rf"\sqrt{{{self._print(node.base)}}}"
        if not self.values and (plain := squared_name(node.base, node.exp)) is not None:
            return self._print(plain)
        return self._raised(node.base, self._print(node.exp))

    def _print_MatPow(self, node: Expression) -> str:
        return self._raised(node.base, str(node.exp))

    _print_Inverse = _print_MatPow

    def _print_Transpose(self, node: Expression) -> str:
        return self._raised(node.arg, r"\mathsf{T}")

    def _print_exp(self, node: Expression, exp: str | None = None) -> str:
        inner = self._print(node.args[0])
        return rf"\exp{self._bracketed(inner)}" if "frac" in inner else f"e^{{{inner}}}"

    _print_ExpBase = _print_exp

    def _print_Identity(self, node: Expression) -> str:
        return "I"

    def _print_ZeroMatrix(self, node: Expression) -> str:
        return "0"

    def _print_OneMatrix(self, node: Expression) -> str:
        return symbol("𝟙" if node.cols == 1 else "𝟙ᵀ" if node.rows == 1 else "𝟙𝟙ᵀ")

    def _print_Trace(self, node: Expression) -> str:
        name = "" if node.arg.shape == (1, 1) else r"\operatorname{tr}"
        return name + self._bracketed(self._print(node.arg))

    def _print_Determinant(self, node: Expression) -> str:
        return rf"\left|{self._print(node.arg)}\right|"

    def _print_BlockMatrix(self, node: Expression) -> str:
        return self._print_MatrixBase(node.blocks)

    def _print_MatrixDerivative(self, node: Expression) -> str:
        operand, variable = map(self._print, node.args)
        return rf"\frac{{\partial}}{{\partial {variable}}} {self._bracketed(operand)}"

    def _print_Integral(self, node: Expression) -> str:
        """Over all of the variable's values."""
        return rf"\int {self._term(node.args[0])} \, d{self._print(node.variables[0])}"

    _print_VectorIntegral = _print_Integral

    def _print_Moment(self, node: Expression) -> str:
        lists = (dict.fromkeys(node.operands), node.given)
        inner = r" \mid ".join(", ".join(map(self._print, own)) for own in lists if own)
        return rf"\mathrm{{{node.label}}}{self._bracketed(inner)}"

    def _print_Abbreviation(self, node: Expression) -> str:
        parts = list(map(self._print, node.args))
        inner = f"{parts[0]}; {', '.join(parts[1:])}" if node.label == "N" else ", ".join(parts)
        return symbol(node.label) + self._bracketed(inner)

    def _print_MatrixBase(self, node: Expression) -> str:
        return _matrix(map(self._print, row) for row in node.tolist())

    def _print_Derivative(self, node: Expression) -> str:
        def power(count: int) -> str:
            return f"^{{{count}}}" * (count != 1)

        under = r" \, ".join(
            rf"\partial {self._print(v)}{power(k)}" for v, k in node.variable_count
        )
        over, inner = rf"\partial{power(node.derivative_count)}", self._print(node.expr)
        if node.expr.is_Symbol:
            return rf"\frac{{{over} {inner}}}{{{under}}}"
        return rf"\frac{{{over}}}{{{under}}} {self._bracketed(inner)}"

    def _print_Subs(self, node: Expression) -> str:
        places = (
            f"{self._print(v)} = {self._print(at)}"
            for v, at in zip(node.variables, node.point, strict=True)
        )
        return rf"\left[{self._print(node.expr)}\right]_{{{', '.join(places)}}}"

    def _print_Limit(self, node: Expression) -> str:
        inner, variable, point, _ = node.args
        return rf"\lim_{{{self._print(variable)} \to {self._print(point)}}} {self._term(inner)}"
