"""How closely a solver must follow each state, by the form of the system."""

from functools import cache

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.kinetics.system import System


def are_driven(system: System) -> list[bool]:
    """Linear and not observed. An error in one shows in another state, and is held down there."""
    rows, _ = system.linear_terms(system.slopes, system.states)
    pairs = zip(system.states, rows, strict=True)
    return [row is not None and state not in system.observed for state, row in pairs]


def are_read_linearly(system: System) -> list[bool]:
    curved = [
        node
        for node in system.nodes
        if (node.is_Mul and sum(map(system.moves, node.args)) > 1)
        or node.is_Pow
        or (isinstance(node, sp.Function) and not node.is_Piecewise)
    ]
    return [not any(map(system.rests_on([state]), curved)) for state in system.states]


def needs_depth(system: System, state: Expression, slope: Expression) -> bool:
    """Whether it can decay to next to nothing and still matter, as a tumour that regrows does."""
    definitions, follows = dict(system.definitions), system.rests_on([state])

    @cache
    def is_multiple(node: Expression, of_any: bool) -> bool:
        """Of the state; or, term by term, of it or of another and not resting on it."""
        if node in definitions:
            return is_multiple(definitions[node], of_any)
        if node.is_Atom:
            return bool(node == 0 or node == state or (of_any and node in system.states))
        if node.is_Pow:
            return bool(node.exp.is_Number and node.exp >= 1) and is_multiple(node.base, of_any)
        if node.is_Add or node.is_Piecewise:
            parts = node.args if node.is_Add else [pair[0] for pair in node.args]
            return all(is_multiple(part, of_any) for part in parts)
        own = list(filter(follows, node.args))
        return node.is_Mul and (
            any(is_multiple(part, False) for part in own)
            or (len(own) < 2 and any(is_multiple(part, of_any) for part in own or node.args))
        )

    for name in definitions:  # in order, since a chain of them may be thousands long
        is_multiple(name, False), is_multiple(name, True)
    terms = sp.Add.make_args(slope)
    own = (sp.posify(term)[0] for term in terms if is_multiple(term, False))
    if not all(term.is_nonpositive for term in own):  # it grows, whatever steady source it has
        return all(is_multiple(term, True) for term in terms if system.moves(term))
    return state in system.delicate and is_multiple(slope, True)


def flattening(system: System) -> list[Expression]:
    """The formulas that may level off, so that a sum of them is nothing but rounding."""
    return [
        node
        for node in system.nodes
        if (isinstance(node, sp.Function) and not node.is_Piecewise)
        or (node.is_Pow and node.exp.is_negative and node.base.has(sp.exp))
    ]
