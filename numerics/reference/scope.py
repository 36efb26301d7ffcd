"""A model's expressions in mpmath. Numbers in the data mean the decimals that they print as."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import mpmath as mp
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.functions import PRIMITIVES
from etaproof.numerics.arithmetic.definitions import Definitions, in_order, symbols_in

type Number = Any
"""An mpmath number."""
_NAMES = {name: primitive.in_digits for name, primitive in PRIMITIVES.items()}


def number(value: float) -> Number:
    return mp.mpf(repr(float(value)))


@lru_cache(maxsize=20_000)
def _compiled(expression: Expression) -> Callable[..., Any]:
    """Every symbol is replaced by a dummy, so no name that a user chose gets into the source."""
    function: Callable[..., Any] = sp.lambdify(
        symbols_in(expression), expression, [_NAMES, "mpmath"], dummify=True, docstring_limit=0
    )
    return function


class Scope:
    """What has no real value is NaN."""

    def __init__(self, given: Mapping[Expression, Number], definitions: Definitions) -> None:
        self.given, self.definitions, self._known = given, definitions, dict(given)

    def __call__(self, expression: Expression) -> Number:
        expression = sp.S.Zero + expression if not isinstance(expression, sp.Basic) else expression
        for name in in_order([expression], self.definitions, self._known):
            self._known[name] = self._evaluated(self.definitions[name])
        return self._evaluated(expression)

    def _evaluated(self, expression: Expression) -> Number:
        try:
            return mp.mpf(_compiled(expression)(*(self._known[s] for s in symbols_in(expression))))
        except ZeroDivisionError, TypeError, ValueError:
            return mp.nan

    def with_values(self, values: Mapping[Expression, Number]) -> Scope:
        return Scope({**self.given, **values}, self.definitions)
