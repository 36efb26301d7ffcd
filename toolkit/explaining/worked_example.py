"""A worked example: each formula, then its numbers put in, then what it comes to."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import OPERATORS
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.statements import Abbreviation, Setting
from etaproof.documents.blocks import Math, in_rows, math, number
from etaproof.documents.notation import is_short

_LOST = 1e-60  # what is left of a sum whose roots, of 70 digits, cancel
_LONGEST_SUBSTITUTION = 110  # characters of text


class WorkedExample:
    def __init__(self, setting: Setting, point: Mapping[Expression, Expression]) -> None:
        self.setting, self.values = setting, dict(point)
        self._exactly = Exactly(point, round_roots=True)

    def value(self, expression: Expression) -> Expression | None:
        with suppress(Undefined, OutOfScope, KeyError):
            found = self._exactly.expression(
                Working(self.setting.claim(sp.S.Zero, "=", sp.S.Zero))(
                    self.setting.unfolded(expression)
                )
            )
            if all(abs(float(x)) < 1e300 for x in (found if found.is_Matrix else [found])):
                is_rounding = (
                    not found.is_Matrix and expression.is_Add and abs(float(found)) < _LOST
                )
                return sp.S.Zero if is_rounding else found
        return None

    def givens(self, symbols: Iterable[Expression]) -> list[Math]:
        return in_rows([math(symbol).equals_value(self.values[symbol]) for symbol in symbols])

    def lines(self, expression: Expression, left: Expression | None = None) -> Iterator[Math]:
        """Those of the symbols that it uses come first, once each."""
        used = expression.atoms(sp.Symbol, sp.MatrixSymbol)
        for symbol, meaning in self.setting.definitions.items():
            if symbol in used and symbol not in self.values:
                yield from self.lines(meaning, symbol)
        for short in sorted(expression.atoms(Abbreviation) - self.values.keys(), key=str):
            if (
                short.has(sp.MatrixSymbol)
                and short != expression
                and (own := self.value(short)) is not None
            ):
                self.values[short] = own
                yield math(short).equals_value(own)
        if (value := self.value(expression)) is None or (
            expression in self.values and left is None
        ):
            return
        line, put = math(expression), math(expression, self.values)
        line = line if left is None else math(left).then("=", line)
        has_calculus = expression.has(*OPERATORS)
        if (
            not has_calculus
            and len(put.text) <= _LONGEST_SUBSTITUTION
            and put.text not in (number(value).text, math(expression).text)
        ):
            parts = (
                self.values[s] for s in (*used, *expression.atoms(Abbreviation)) if s in self.values
            )
            line = line.then("=" if all(map(is_short, parts)) else "≈", put)
        if left is not None and left in self.setting.definitions:
            self.values[left] = value
        yield line if expression.is_Number else line.equals_value(value)
