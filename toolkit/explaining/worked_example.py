"""A worked example: each formula, then its numbers put in, then what it comes to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import OPERATORS
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.results import pearson
from etaproof.derivations.statements import Abbreviation, Setting, over
from etaproof.documents.blocks import Math, in_rows, math, number
from etaproof.documents.notation import is_short

_LOST = 1e-60  # what is left of a sum whose roots, of 70 digits, cancel
_LONGEST_SUBSTITUTION = 110  # characters of text
_LONGEST_SUM = 8  # terms


def has_calculus(expression: Expression) -> bool:
    return bool(expression.has(*OPERATORS))


def _unrounded(value: Expression) -> Expression:
    """The short decimal that it is, but for the rounding of its roots."""
    if value.is_Rational and abs(
        value - (short := sp.Rational(f"{float(value):.7g}"))
    ) < _LOST * abs(short):
        return short
    return value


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
                return sp.S.Zero if is_rounding else _unrounded(found)
        return None

    def givens(self, symbols: Iterable[Expression]) -> list[Math]:
        return in_rows([math(symbol).equals_value(self.values[symbol]) for symbol in symbols])

    def lines(self, expression: Expression, left: Expression | None = None) -> Iterator[Math]:
        """Those of the symbols and the sums that it uses come first, once each."""
        used = expression.atoms(sp.Symbol, sp.MatrixSymbol)
        for symbol, meaning in self.setting.definitions.items():
            if symbol in used and symbol not in self.values:
                yield from self.lines(meaning, symbol)
        for short in sorted(expression.atoms(Abbreviation), key=str):
            if short.has(sp.MatrixSymbol) and not has_calculus(expression):
                yield from self._written_out(short)
        if (value := self.value(expression)) is None or (
            expression in self.values and left is None
        ):
            return
        line, put = math(expression), math(expression, self.values)
        line = line if left is None else math(left).then("=", line)
        if (
            not has_calculus(expression)
            and expression not in self.values
            and len(put.text) <= _LONGEST_SUBSTITUTION
            and put.text not in (number(value).text, math(expression).text)
        ):
            parts = (
                self.values[s] for s in (*used, *expression.atoms(Abbreviation)) if s in self.values
            )
            line = line.then("=" if all(map(is_short, parts)) else "≈", put)
        if left is not None and left in self.setting.definitions:
            self.values[left] = value
        is_constant = expression.is_Number or isinstance(expression, sp.ZeroMatrix)
        yield line if is_constant else line.equals_value(value)

    def _written_out(self, short: Abbreviation) -> Iterator[Math]:
        """A mean, a sum of products or a density, of vectors."""
        if short in self.values or (value := self.value(short)) is None:
            return
        line = math(short)
        if isinstance(short, pearson.Mean):
            (vector,) = short.args
            if vector not in self.values:
                yield math(vector).equals_value(self.value(vector))
            line = _then_sum(line, [self.value(vector)], is_averaged=True)
        elif isinstance(short, pearson.Products):
            for vector in short.args:
                yield from self._written_out(pearson.Mean(vector))
                if (centred := pearson.centred(vector)) not in self.values:
                    self.values[centred] = self.value(centred)
                    yield math(centred).equals_value(self.values[centred])
            line = _then_sum(line, [self.values[pearson.centred(own)] for own in short.args])
        self.values[short] = value
        yield line.equals_value(value)


def _then_sum(line: Math, vectors: Sequence[Expression], *, is_averaged: bool = False) -> Math:
    """The line, and then the sum of the vectors' entrywise products, term by term."""
    count = len(vectors[0])
    if count > _LONGEST_SUM:
        return line
    names = {
        vector: sp.symbols(f"{name}:{count}") for name, vector in zip("ab", vectors, strict=False)
    }
    values = {s: x for vector, own in names.items() for s, x in zip(own, vector, strict=True)}
    total = sp.Add(*map(sp.Mul, *(names[vector] for vector in vectors), strict=True))
    put = math(over(total, sp.Integer(count)) if is_averaged else total, values)
    return line.then("=" if all(map(is_short, vectors)) else "≈", put)
