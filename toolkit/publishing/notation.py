"""Expressions as a textbook writes them, on one line of plain text."""

from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE, precedence
from sympy.printing.str import StrPrinter

from etaproof.derivations.prover.claim import Expression

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_FIRST = ("I", "Ω", "ω²")  # the prior comes before the data in a sum
RELATIONS = {"=": "=", "<": "<", ">": ">", "<=": "≤", ">=": "≥"}


def written(expression: Expression) -> str:
    text: str = _Textbook().doprint(expression)
    return text.replace("-", "−").replace("*", " ")


def written_value(value: Expression) -> str:
    """A number, a vector as (a, b), or a matrix as its rows."""
    if not isinstance(value, sp.MatrixBase):
        return written(value)
    rows = [", ".join(map(written, row)) for row in value.tolist()]
    return f"({', '.join(rows)})" if value.cols == 1 else f"[{'; '.join(rows)}]"


class _Textbook(StrPrinter):  # type: ignore[misc]
    def _base(self, base: Expression) -> str:
        text = self._print(base)
        return text if base.is_symbol and not text.endswith("²") else f"({text})"

    def _signed_sum(self, terms: list[Expression]) -> str:
        texts: list[str] = [self._print(term) for term in terms]
        texts.sort(
            key=lambda text: (text.startswith("-"), not text.lstrip("-1/").startswith(_FIRST))
        )
        return texts[0] + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in texts[1:])

    def _print_Add(self, node: Expression, order: Any = None) -> str:
        return self._signed_sum(node.as_ordered_terms())

    def _print_MatAdd(self, node: Expression) -> str:
        return self._signed_sum(list(node.args))

    def _print_MatMul(self, node: Expression) -> str:
        scalar, factors = node.as_coeff_matrices()
        sign, scalar = ("-", -scalar) if scalar.could_extract_minus_sign() else ("", scalar)
        top, bottom = scalar.as_numer_denom()
        parts = [self.parenthesize(top, PRECEDENCE["Mul"], strict=True)] * (top != 1)
        parts += [f"({self._print(f)})" if f.is_MatAdd else self._print(f) for f in factors]
        under = "" if bottom == 1 else f"/{self.parenthesize(bottom, PRECEDENCE['Mul'])}"
        return sign + " ".join(parts) + under

    def _print_Pow(self, node: Expression, rational: bool = False) -> str:
        if node.exp is sp.S.Half:
            text = self._print(node.base)
            return f"√{text}" if node.base.is_Atom or node.base.is_Function else f"√({text})"
        if node.exp.is_negative:
            inverted = sp.Pow(node.base, -node.exp)
            return f"1/{self.parenthesize(inverted, PRECEDENCE['Mul'])}"
        if node.exp.is_Integer:
            bare = precedence(node.base) >= PRECEDENCE["Func"] and not node.base.is_symbol
            base = self._print(node.base) if bare else self._base(node.base)
            return base + str(node.exp).translate(_RAISED)
        return f"{self._base(node.base)}^{self._base(node.exp)}"

    def _print_MatPow(self, node: Expression) -> str:
        return self._base(node.base) + str(node.exp).translate(_RAISED)

    _print_Inverse = _print_MatPow

    def _print_Transpose(self, node: Expression) -> str:
        bare = isinstance(node.arg, sp.OneMatrix)
        return (self._print(node.arg) if bare else self._base(node.arg)) + "ᵀ"

    def _print_OneMatrix(self, node: Expression) -> str:
        return "𝟙" if node.cols == 1 else "𝟙ᵀ" if node.rows == 1 else "𝟙𝟙ᵀ"

    def _print_Trace(self, node: Expression) -> str:
        return f"({self._print(node.arg)})" if node.arg.shape == (1, 1) else f"tr({node.arg})"

    def _print_HadamardProduct(self, node: Expression) -> str:
        if isinstance(node.args[-1], sp.Identity):
            return f"diag({self._print(node.args[0])})"
        return f"({' ∘ '.join(map(self._print, node.args))})"

    def _print_HadamardPower(self, node: Expression) -> str:
        names = {sp.S.Half: "roots", sp.S.NegativeOne: "reciprocals", sp.Integer(2): "squares"}
        return f"{names.get(node.exp, 'powers')}({self._print(node.base)})"

    def _print_Abbreviation(self, node: Expression) -> str:
        return f"{node.label}({self.stringify(node.args, ', ')})"

    def _print_Abs(self, node: Expression) -> str:
        return f"|{self._print(node.args[0])}|"

    def _print_Derivative(self, node: Expression) -> str:
        def raised(count: int) -> str:
            return str(count).translate(_RAISED) * (count != 1)

        below = "".join(f"∂{variable}{raised(count)}" for variable, count in node.variable_count)
        return f"∂{raised(node.derivative_count)}{self._base(node.expr)}/{below}"

    def _print_Subs(self, node: Expression) -> str:
        places = (
            f"{v} = {self._print(at)}" for v, at in zip(node.variables, node.point, strict=True)
        )
        return f"{self._print(node.expr)} at {', '.join(places)}"

    def _print_Limit(self, node: Expression) -> str:
        inner, variable, point, _ = node.args
        return f"lim({variable} → {self._print(point)}) {self._print(inner)}"

    def _print_Integral(self, node: Expression) -> str:
        return f"∫ {self._print(node.function)} d{node.variables[0]}"

    def _print_Infinity(self, node: Expression) -> str:
        return "∞"
