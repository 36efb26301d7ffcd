"""A system of ODEs, and what can be told from its form."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.definitions import Definitions, depending_on, symbols_in
from etaproof.numerics.model.expressions import TIME

Terms = dict[Expression | None, Expression]
"""The coefficient of each variable, and under None the rest."""


@dataclass(frozen=True)
class System:
    states: tuple[Expression, ...]
    slopes: tuple[Expression, ...]
    definitions: tuple[tuple[Expression, Expression], ...]
    """Those that rest on time or a state, in order. Any other symbol is constant over a span."""
    observed: frozenset[Expression]
    """The states that an observation or a switch reads."""
    delicate: frozenset[Expression]
    """Those whose smallest values may matter: with an initial amount, or a relative error."""

    @staticmethod
    def of(
        slopes: Definitions,
        definitions: Definitions,
        observed: Iterable[Expression],
        delicate: Iterable[Expression],
    ) -> System:
        moving = depending_on([TIME, *slopes], slopes.values(), definitions)
        own = (frozenset(names).intersection(slopes) for names in (observed, delicate))
        return System(tuple(slopes), tuple(slopes.values()), tuple(moving.items()), *own)

    @cached_property
    def nodes(self) -> list[Expression]:
        """Each part of its formulas that rests on time or a state, once."""
        own = [*self.slopes, *dict(self.definitions).values()]
        every = dict.fromkeys(node for e in own for node in sp.preorder_traversal(e))
        return list(filter(self.moves, every))

    @cached_property
    def moving(self) -> frozenset[Expression]:
        return frozenset([TIME, *self.states, *dict(self.definitions)])

    def moves(self, node: Expression) -> bool:
        return not self.moving.isdisjoint(symbols_in(node))

    def rests_on(self, variables: Iterable[Expression]) -> Callable[[Expression], bool]:
        """A test of whether an expression does."""
        own = set(variables)
        own |= depending_on(own, dict(self.definitions), dict(self.definitions)).keys()
        return lambda node: not own.isdisjoint(symbols_in(node))

    def linear_terms(
        self, expressions: Sequence[Expression], variables: Sequence[Expression]
    ) -> tuple[list[Terms | None], dict[Expression, Expression]]:
        """None for one that is not linear in them with constant coefficients.

        The coefficients may use the names that come with them.
        """
        named: dict[Expression, Expression] = {}
        known: dict[Expression, Terms | None] = dict.fromkeys([TIME, *self.states])
        known |= {variable: {variable: sp.S.One} for variable in variables}

        def name(coefficient: Expression) -> Expression:
            named[symbol := sp.Dummy()] = coefficient
            return symbol

        def terms(node: Expression) -> Terms | None:
            if not self.moves(node):
                return {None: node}
            if node.is_Symbol:
                return known[node]
            if node.is_Mul:
                moving, fixed = sp.sift(node.args, self.moves, binary=True)
                inner = terms(moving[0]) if len(moving) == 1 else None
                return inner and {key: sp.Mul(*fixed, part) for key, part in inner.items()}
            is_choice = node.is_Piecewise and not any(self.moves(pair[1]) for pair in node.args)
            if not (node.is_Add or is_choice):
                return None
            parts = [terms(pair[0] if is_choice else pair) for pair in node.args]
            found = [part for part in parts if part is not None]
            if len(found) < len(parts):
                return None
            keys = dict.fromkeys(key for part in found for key in part)
            columns = {key: [part.get(key, sp.S.Zero) for part in found] for key in keys}
            if node.is_Add:
                return {key: sp.Add(*column) for key, column in columns.items()}
            conditions = [pair[1] for pair in node.args]
            return {
                key: name(sp.Piecewise(*zip(column, conditions, strict=True)))
                for key, column in columns.items()
            }

        for symbol, definition in self.definitions:
            known[symbol] = terms(definition)
        return list(map(terms, expressions)), named

    def hoisted(self) -> tuple[System, dict[Expression, Expression]]:
        """With a name for each constant part, and what those names stand for."""
        constants = {}

        @cache
        def lifted_out(node: Expression) -> Expression:
            if node.is_Number or node in self.moving:
                return node
            if isinstance(node, sp.Expr) and not self.moves(node):
                constants[name := sp.Dummy()] = node
                return name
            parts = node.args
            if node.is_Add or node.is_Mul:
                moving, fixed = sp.sift(parts, self.moves, binary=True)
                parts = [*moving, node.func(*fixed)]
            return rebuilt(node, map(lifted_out, parts))

        definitions = tuple((name, lifted_out(value)) for name, value in self.definitions)
        slopes = tuple(map(lifted_out, self.slopes))
        return replace(self, slopes=slopes, definitions=definitions), constants


def rebuilt(node: Expression, parts: Iterable[Expression]) -> Expression:
    """Without SymPy's own rewriting of functions, which can bring in what a model cannot use."""
    parts = tuple(parts)
    if parts == node.args:
        return node
    is_kept = isinstance(node, (sp.Function, sp.Max, sp.Min)) and not node.is_Piecewise
    return node.func(*parts, evaluate=False) if is_kept or node.is_Pow else node.func(*parts)
