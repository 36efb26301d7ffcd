"""Assignments, IF blocks and loops, turned into definitions that each hold once and for all.

Each assignment makes a new symbol, so a later one never changes what an earlier one meant.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.definitions import reached_from
from etaproof.readers.code.expressions import DEEPEST, as_number
from etaproof.readers.files import Unsupported

MOST_DEFINITIONS = 20_000
Variables = dict[str, Expression]


@dataclass
class _Block:
    before: Variables
    is_open: bool
    """A later branch can still be taken."""
    condition: Expression = sp.false
    """Of the branch that is being read."""
    branches: list[tuple[Expression, Variables]] = field(default_factory=list)


class Program:
    def __init__(self, unassigned: Callable[[str], Expression]) -> None:
        """`unassigned` gives a variable's value on a path that has not assigned it."""
        self._unassigned, self._blocks = unassigned, list[_Block]()
        self.definitions: dict[Expression, Expression] = {}
        self.current: Variables = {}
        self.place = ""
        """Of the statement that is being read, for messages."""
        self.places: dict[str, str] = {}
        self._obstacles: dict[Expression, str] = {}

    @property
    def conditions(self) -> list[Expression]:
        """Of the branches that the statement stands in."""
        return [block.condition for block in self._blocks]

    @property
    def is_reached(self) -> bool:
        return all(condition is not sp.false for condition in self.conditions)

    @property
    def is_taken(self) -> Expression:
        """1 on the paths that lead to the statement, and 0 on any other."""
        passed = [sp.Not(own) for block in self._blocks for own, _ in block.branches]
        return sp.Mul(*map(as_number, [*self.conditions, *passed]))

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

    @property
    def no_value(self) -> Expression:
        """It evaluates to NaN."""
        negative, symbol = sp.symbols("MINUS#ONE NO#VALUE")
        self.definitions |= {negative: sp.S.NegativeOne, symbol: sp.log(negative)}
        return symbol

    def assign(self, name: str, value: Expression) -> None:
        self.current[name] = self.define(name, value)

    def named(self, condition: Expression) -> Expression:
        """As a number, it keeps SymPy from rearranging the logic, which can take very long."""
        is_known = condition in (sp.true, sp.false)
        return condition if is_known else sp.Ne(self.define("IF", as_number(condition)), 0)

    def merge(self, branches: Sequence[tuple[Expression, Mapping[str, Expression]]]) -> None:
        """The variables become those of the first branch whose condition holds."""
        merged = dict(branches[-1][1])
        for name in dict.fromkeys(name for _, variables in branches for name in variables):
            values = [variables.get(name) for _, variables in branches]
            if any(value != values[0] for value in values):
                own = (self._unassigned(name) if value is None else value for value in values)
                choices = zip(own, (condition for condition, _ in branches), strict=True)
                merged[name] = self.define(name, sp.Piecewise(*choices))
        self._become(merged)

    def _become(self, variables: Mapping[str, Expression]) -> None:
        self.current.clear()
        self.current.update(variables)

    def begin_if(self, condition: Callable[[], Expression]) -> None:
        if len(self._blocks) > DEEPEST:
            raise self.refusal(f"blocks may be nested {DEEPEST} deep at most")
        self._blocks.append(_Block(dict(self.current), self.is_reached))
        self.branch(condition)

    def branch(self, condition: Callable[[], Expression] = lambda: sp.true) -> None:
        """ELSE IF, or ELSE. A condition that cannot be reached is not read."""
        if not self._blocks:
            raise self.refusal("no IF is open here")
        block = self._blocks[-1]
        if block.condition is not sp.false:
            block.branches.append((block.condition, dict(self.current)))
            self._become(block.before)
        block.condition = sp.true
        block.condition = self.named(condition()) if block.is_open else sp.false
        block.is_open &= block.condition is not sp.true

    def end_if(self) -> None:
        self.branch()
        self.branch()
        if branches := self._blocks.pop().branches:
            self.merge(branches)

    def require_closed(self) -> None:
        if self._blocks:
            raise self.refusal("an IF is never closed")

    def reached_from(self, expressions: Iterable[Expression]) -> set[Expression]:
        """Every symbol that they use, through any definitions."""
        return reached_from(expressions, self.definitions)

    def needed_by(self, expressions: Iterable[Expression]) -> dict[Expression, Expression]:
        """The definitions that they need. Refuses if one rests on an obstacle."""
        used = self.reached_from(expressions)
        for symbol, problem in self._obstacles.items():
            if symbol in used:
                raise Unsupported(problem)
        return {name: value for name, value in self.definitions.items() if name in used}
