"""Symbols that are defined by expressions in other symbols. Chains of them may be very long."""

from collections.abc import Container, Iterable, Mapping
from functools import lru_cache

import sympy as sp

from etaproof.derivations.expressions import Expression

type Definitions = Mapping[Expression, Expression]


@lru_cache(maxsize=50_000)
def symbols_in(expression: Expression) -> tuple[Expression, ...]:
    return tuple(sorted(expression.free_symbols, key=lambda symbol: symbol.name))


def in_order(
    expressions: Iterable[Expression], definitions: Definitions, known: Container[Expression] = ()
) -> list[Expression]:
    """The defined symbols that they need, each after those that it uses."""
    waiting = [(symbol, False) for e in expressions for symbol in symbols_in(e)]
    seen, ordered = set(), []
    while waiting:
        symbol, is_ready = waiting.pop()
        if is_ready:
            ordered.append(symbol)
        elif symbol in definitions and symbol not in known and symbol not in seen:
            seen.add(symbol)
            waiting += [(symbol, True), *((s, False) for s in symbols_in(definitions[symbol]))]
    return ordered


def reached_from(expressions: Iterable[Expression], definitions: Definitions) -> set[Expression]:
    """Every symbol that they use, through any definitions."""
    expressions = list(expressions)
    expressions += [definitions[name] for name in in_order(expressions, definitions)]
    return {symbol for expression in expressions for symbol in symbols_in(expression)}


def depending_on(
    symbols: Iterable[Expression], expressions: Iterable[Expression], definitions: Definitions
) -> dict[Expression, Expression]:
    """Of the definitions that the expressions need, those that rest on the symbols, in order."""
    affected, found = set(symbols), {}
    for name in in_order(expressions, definitions):
        if affected.intersection(symbols_in(definitions[name])):
            affected.add(name)
            found[name] = definitions[name]
    return found


def substituted(
    values: Definitions, expressions: Iterable[Expression], definitions: Definitions
) -> tuple[list[Expression], dict[Expression, Expression]]:
    """The expressions with numbers put for some symbols, and the new definitions that they use."""
    expressions, changes, added = list(expressions), dict(values), {}
    for name, definition in depending_on(values, expressions, definitions).items():
        changes[name] = own = sp.S.Zero + definition.xreplace(changes)
        if not own.is_Atom:
            changes[name] = sp.Symbol(f"{name} at {values}")
            added[changes[name]] = own
    return [expression.xreplace(changes) for expression in expressions], added
