"""Finite sums and products written out term by term, with no use of the kernel's rules."""

from collections.abc import Iterator, Mapping

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import LONGEST_SUM
from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import bound_by, with_parts
from etaproof.derivations.prover.kernel.ranges import outermost

type Values = Mapping[Expression, Expression]


def written_out(node: Expression, point: Values) -> Expression:
    """Only limits and indices take the point's values. A range that is then no number is kept."""
    if isinstance(node, sp.Indexed):
        return node.base[tuple(written_out(own, point).xreplace(point) for own in node.indices)]
    if not node.has(sp.Sum, sp.Product, sp.Indexed):
        return node
    if (terms := _terms(node, point)) is None:
        inside = _without_bound(node, point)
        return _defined(with_parts(node, lambda part: written_out(part, inside)))
    values = (_defined(written_out(term, {**point, **at}).xreplace(at)) for term, at in terms)
    return (sp.Add if isinstance(node, sp.Sum) else sp.Mul)(*values)


def entries_in(node: Expression, point: Values) -> Iterator[Expression]:
    """Those such as Y[2] that are read at the point, even if they then cancel."""
    if isinstance(node, sp.Indexed):
        yield written_out(node, point)
    elif node.has(sp.Indexed):
        if (terms := _terms(node, point)) is None:
            terms, point = [(part, {}) for part in node.args], _without_bound(node, point)
        for term, at in terms:
            yield from entries_in(term, {**point, **at})


def _terms(node: Expression, point: Values) -> list[tuple[Expression, Values]] | None:
    """The term, with each value of its index."""
    if not isinstance(node, (sp.Sum, sp.Product)):
        return None
    term, index, low, high = outermost(node)
    low, high = low.xreplace(point), high.xreplace(point)
    if not (low.is_Integer and high.is_Integer):
        return None
    if not 0 <= high - low + 1 <= LONGEST_SUM:
        raise Undefined(f"{node} does not run over a short range of integers")
    return [(term, {index: sp.Integer(k)}) for k in range(low, high + 1)]


def _without_bound(node: Expression, point: Values) -> Values:
    return {symbol: point[symbol] for symbol in point.keys() - bound_by(node)}


def _defined(node: Expression) -> Expression:
    if node.has(sp.zoo, sp.nan):
        raise Undefined("a value is not finite")
    return node
