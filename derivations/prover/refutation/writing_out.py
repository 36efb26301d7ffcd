"""Finite sums and products written out term by term, with no use of the kernel's rules."""

from collections.abc import Mapping

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.exact import LONGEST_SUM
from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import bound_by, with_parts
from etaproof.derivations.prover.kernel.ranges import outermost


def written_out(node: Expression, point: Mapping[Expression, Expression]) -> Expression:
    """Only limits and indices take the point's values. A range that is then no number is kept."""
    if isinstance(node, sp.Indexed):
        return node.base[tuple(written_out(own, point).xreplace(point) for own in node.indices)]
    if not node.has(sp.Sum, sp.Product, sp.Indexed):
        return node
    if isinstance(node, (sp.Sum, sp.Product)):
        term, index, low, high = outermost(node)
        low, high = low.xreplace(point), high.xreplace(point)
        if low.is_Integer and high.is_Integer:
            if not 0 <= high - low + 1 <= LONGEST_SUM:
                raise Undefined(f"{node} does not run over a short range of integers")
            terms = (_defined(term.xreplace({index: sp.Integer(k)})) for k in range(low, high + 1))
            join = sp.Add if isinstance(node, sp.Sum) else sp.Mul
            return join(*(written_out(own, point) for own in terms))
    outside = {symbol: point[symbol] for symbol in point.keys() - bound_by(node)}
    return _defined(with_parts(node, lambda part: written_out(part, outside)))


def _defined(node: Expression) -> Expression:
    if node.has(sp.zoo, sp.nan):
        raise Undefined("a value is not finite")
    return node
