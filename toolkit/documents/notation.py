"""Expressions as a textbook writes them, on one line of plain text."""

import re
from collections.abc import Mapping, Sequence

import sympy as sp
from sympy.printing.precedence import PRECEDENCE, precedence
from sympy.printing.str import StrPrinter

from etaproof.derivations.expressions import Expression
from etaproof.documents.term_order import Arranged, Factors, squared_name

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
RELATIONS = {"=": "=", "<": "<", ">": ">", "<=": "≤", ">=": "≥", "≈": "≈", "∝": "∝"}


def written(expression: Expression, values: Mapping[Expression, Expression] = {}) -> str:
    """With `values`, their numbers stand where their symbols would."""
    printer = Textbook()
    printer.values = values
    return str(printer.doprint(expression)).replace("-", "−").replace("*", " ")


def decimal(value: Expression) -> str:
    """To four digits, unless it has a few more and is then exact. A matrix gets its rows."""
    if isinstance(value, sp.MatrixBase):
        rows = [", ".join(map(decimal, row)) for row in value.tolist()]
        return rows[0] if value.shape == (1, 1) else _enclosed(rows, value.cols)
    return f"{float(value):z.{7 if is_short(value) else 4}g}"


def is_short(value: Expression) -> bool:
    """Whether `decimal` gives it exactly."""
    if isinstance(value, sp.MatrixBase):
        return all(map(is_short, value))
    return bool(value.is_Rational and sp.Rational(f"{float(value):.7g}") == value)


def _enclosed(rows: Sequence[str], columns: int) -> str:
    return f"({', '.join(rows)})" if columns == 1 else f"[{'; '.join(rows)}]"


def written_value(value: Expression) -> str:
    """A number, a vector as (a, b), or a matrix as its rows."""
    if not isinstance(value, sp.MatrixBase):
        return written(value)
    rows = [", ".join(map(written, row)) for row in value.tolist()]
    return _enclosed(rows, value.cols)


class Textbook(Arranged, StrPrinter):  # type: ignore[misc]
    def _base(self, base: Expression) -> str:
        text = self._print(base)
        return text if base.is_symbol and not text.endswith("²") else f"({text})"

    def _bracketed(self, text: str) -> str:
        return f"({text})"

    def _product(self, texts: Sequence[str], of_numbers: bool) -> str:
        inner = [f"({text})" if "/" in re.sub(r"\(.*\)", "", text) else text for text in texts[:-1]]
        return (" × " if of_numbers else " ").join([*inner, *texts[-1:]])

    def _fraction(self, top: Factors, bottom: Factors, matrices: Factors) -> str:
        under = self._factors(bottom)
        is_compound = len(bottom) > 1 or bottom[0].is_Mul
        return f"{self._factors([*top, *matrices])}/{f'({under})' if is_compound else under}"

    def _print(self, node: Expression, **options: object) -> str:
        if self.values and isinstance(node, sp.Basic) and node in self.values:
            text = decimal(self.values[node])
            return f"({text})" if text.startswith("-") else text
        if isinstance(node, sp.Indexed):  # which would print itself
            return self._print_Indexed(node)
        return str(super()._print(node, **options))

    def _print_Pi(self, node: Expression) -> str:
        return "π"

    def _print_Exp1(self, node: Expression) -> str:
        return "exp(1)"

    def _print_Lambda(self, node: Expression) -> str:
        return f"({', '.join(map(str, node.variables))} ↦ {self._print(node.expr)})"

    def _print_Indexed(self, node: Expression) -> str:
        return f"{node.base.name.rstrip('_')}[{', '.join(map(self._print, node.indices))}]"

    def _print_Sum(self, node: Expression) -> str:
        sign = "∑" if isinstance(node, sp.Sum) else "∏"
        ranges = (
            f"{sign}_{{{k}={self._print(a)}}}^{self._base(b)}" for k, a, b in node.limits[::-1]
        )
        return f"({' '.join(ranges)} {self._term(node.function)})"

    _print_Product = _print_Sum

    def _print_MatrixBase(self, node: Expression) -> str:
        return written_value(node)

    def _print_Pow(self, node: Expression) -> str:
        if node.exp is sp.S.Half:
            text = self._print(node.base)
            return f"√{text}" if node.base.is_Atom or node.base.is_Function else f"√({text})"
        if node.exp.is_negative:
            inverted = sp.Pow(node.base, -node.exp)
            return f"1/{self.parenthesize(inverted, PRECEDENCE['Mul'])}"
        if not self.values and (plain := squared_name(node.base, node.exp)) is not None:
            return self._print(plain)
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

    def _print_Identity(self, node: Expression) -> str:
        return "1" if node.rows == 1 else "I"

    def _print_OneMatrix(self, node: Expression) -> str:
        return "𝟙" if node.cols == 1 else "𝟙ᵀ" if node.rows == 1 else "𝟙𝟙ᵀ"

    def _print_Trace(self, node: Expression) -> str:
        return f"{'tr' * (node.arg.shape != (1, 1))}({self._print(node.arg)})"

    def _print_Determinant(self, node: Expression) -> str:
        return f"|{self._print(node.arg)}|"

    def _print_BlockMatrix(self, node: Expression) -> str:
        return f"[{'; '.join(', '.join(map(self._print, row)) for row in node.blocks.tolist())}]"

    def _print_MatrixDerivative(self, node: Expression) -> str:
        return f"∂{self._base(node.args[0])}/∂{node.args[1]}"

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
        return f"∫ {self._print(node.args[0])} d{node.variables[0]}"

    _print_VectorIntegral = _print_Integral

    def _print_Infinity(self, node: Expression) -> str:
        return "∞"
