"""The formulas of a smooth system that could rise and fall between two steps of a solver."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache

import sympy as sp

from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.kinetics.system import System
from etaproof.numerics.model.expressions import TIME


def _is_function(node: Expression) -> bool:
    return isinstance(node, sp.Function) and not isinstance(node, (sp.Piecewise, sp.log))


def narrow_in(clocks: Sequence[Expression], system: System) -> list[Expression]:
    """Of time, or of states that run like it: all but polynomials and the like."""
    follows = system.rests_on(clocks)
    nodes = list(filter(follows, system.nodes))
    powers = [node for node in nodes if node.is_Pow and node.exp.is_Number and node.exp > 0]
    affine, _ = system.linear_terms([node.base for node in powers], clocks)
    gentle = {node for node, terms in zip(powers, affine, strict=True) if terms is not None}
    return [
        node
        for node in nodes
        if (node.is_Pow and node not in gentle)
        or (node.is_Mul and sum(map(follows, node.args)) > 1)
        or _is_function(node)
    ]


class _Form(IntEnum):
    """How a formula rests on the states."""

    CONSTANT = 0
    SHIFTED = 1
    """Only through what may pass 0, as x − c and log(x) may."""
    PEAKED = 2
    """Only so, and through a square or a wave."""
    PLAIN = 3


def narrow_in_states(system: System) -> list[Expression]:
    """Those that may peak. A solver sees one that only rises, as a saturable term does."""
    follows, definitions = system.rests_on(system.states), dict(system.definitions)
    nodes = list(filter(follows, system.nodes))
    terms, _ = system.linear_terms(nodes, [TIME, *system.states])
    affine = {node for node, own in zip(nodes, terms, strict=True) if own is not None}

    @cache
    def form(node: Expression) -> _Form:
        if not follows(node):
            return _Form.CONSTANT
        if node.is_Symbol:
            return form(definitions[node]) if node in definitions else _Form.PLAIN
        if (node.is_Add and node in affine) or isinstance(node, sp.log):
            return _Form.SHIFTED
        inner = max(map(form, node.args))
        # Inside the system, a switch's position stands for abs, so any power may be a square.
        is_squared = node.is_Pow and (not node.exp.is_Number or abs(node.exp) > 1)
        is_squared |= node.is_Mul and sum(form(k) == _Form.SHIFTED for k in node.args) > 1
        if isinstance(node, (sp.sin, sp.cos, sp.tan)) or (is_squared and inner == _Form.SHIFTED):
            return _Form.PEAKED
        return inner

    for name in definitions:  # in order, since a chain of them may be thousands long
        form(name)
    steep = [k for k in nodes if _is_function(k) or (k.is_Pow and not k.exp.is_positive)]
    steps = [
        k for k in steep if _is_function(k) and form(k) == _Form.SHIFTED and k.args[0] in affine
    ]
    clocks = [
        state
        for state, slope in zip(system.states, system.slopes, strict=True)
        if slope != 0 and not follows(slope)
    ]
    peaks = [node for node in steep if form(node) == _Form.PEAKED]
    return list(dict.fromkeys([*narrow_in(clocks, system), *peaks, *steps * (len(steps) > 1)]))
