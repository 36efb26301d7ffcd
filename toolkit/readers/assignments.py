"""Assignments and IF blocks, turned into definitions that each hold once and for all.

Each assignment makes a new symbol, so a later one never changes what an earlier one meant.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from etaproof.derivations.prover.claim import Expression
from etaproof.readers.expressions import DEEPEST, as_number
from etaproof.readers.runs import Unsupported

MOST_DEFINITIONS = 20_000


@dataclass
class _Block:
    outer: Any
    """The condition under which the whole block is reached."""
    untaken: Any
    """That no branch so far was taken."""


class Program:
    def __init__(self, unassigned: Callable[[str], Expression]) -> None:
        """`unassigned` gives a variable's value on a path that has not assigned it."""
        self._unassigned, self._blocks = unassigned, list[_Block]()
        self.definitions: dict[Expression, Expression] = {}
        self.current: dict[str, Expression] = {}
        self.condition: Any = sp.true
        self.place = ""
        """Of the statement that is being read, for messages."""
        self.places: dict[str, str] = {}
        self._obstacles: dict[Expression, str] = {}

    @property
    def is_reached(self) -> bool:
        return self.condition is not sp.false

    def refusal(self, problem: str) -> Unsupported:
        return Unsupported(f"{self.place}: {problem}")

    def define(self, name: str, value: Expression) -> Expression:
        if value.is_Atom:
            return value
        if len(self.definitions) > MOST_DEFINITIONS:
            raise self.refusal(f"a model may have {MOST_DEFINITIONS:,} assignments at most")
        symbol = self._fresh(name)
        self.definitions[symbol] = value
        return symbol

    def _fresh(self, name: str) -> Expression:
        symbol = sp.Symbol(f"{name}#{len(self.places)}")
        self.places[str(symbol)] = self.place
        return symbol

    def obstacle(self, problem: str) -> Expression:
        """A value that is not known. It matters only if the model turns out to need it."""
        symbol = self._fresh("unknown")
        self._obstacles[symbol] = f"{self.place}: {problem}"
        return symbol

    def assign(self, name: str, value: Expression) -> None:
        if self.condition is not sp.true:
            before = self.current[name] if name in self.current else self._unassigned(name)
            value = sp.Piecewise((self.define(name, value), self.condition), (before, True))
        self.current[name] = self.define(name, value)

    def begin_if(self, condition: Callable[[], Any]) -> None:
        if len(self._blocks) > DEEPEST:
            raise self.refusal(f"blocks may be nested {DEEPEST} deep at most")
        self._blocks.append(_Block(self.condition, sp.true))
        self.branch(condition)

    def branch(self, condition: Callable[[], Any] = lambda: sp.true) -> None:
        """ELSE IF, or ELSE. A condition that cannot be reached is not read."""
        if not self._blocks:
            raise self.refusal("no IF is open here")
        block = self._blocks[-1]
        is_open = block.outer is not sp.false and block.untaken is not sp.false
        own = condition() if is_open else sp.false
        if own not in (sp.true, sp.false):
            # As a number, it keeps SymPy from rearranging the logic, which can take very long.
            own = sp.Ne(self.define("IF", as_number(own)), 0)
        self.condition = sp.And(block.outer, block.untaken, own)
        block.untaken = sp.And(block.untaken, sp.Not(own))

    def end_if(self) -> None:
        if not self._blocks:
            raise self.refusal("no IF is open here")
        self.condition = self._blocks.pop().outer

    def require_closed(self) -> None:
        if self._blocks:
            raise self.refusal("an IF is never closed")

    def reached_from(self, expressions: Iterable[Expression]) -> set[Expression]:
        """Every symbol that they use, through any definitions."""
        waiting, found = [s for e in expressions for s in e.free_symbols], set[Expression]()
        while waiting:
            if (symbol := waiting.pop()) not in found:
                found.add(symbol)
                waiting += self.definitions.get(symbol, sp.S.Zero).free_symbols
        return found

    def needed_by(self, expressions: Iterable[Expression]) -> dict[Expression, Expression]:
        """The definitions that they need. Refuses if one rests on an obstacle."""
        used = self.reached_from(expressions)
        for symbol, problem in self._obstacles.items():
            if symbol in used:
                raise Unsupported(problem)
        return {name: value for name, value in self.definitions.items() if name in used}
