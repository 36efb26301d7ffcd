"""The formulas of a smooth system that could rise and fall between two steps of a solver."""

from collections.abc import Sequence
from enum import IntEnum

import sympy as sp

from etaproof.derivations.expressions import Expression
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


class StateFormulas:
    """A solver sees a formula that only rises, as a saturable term does, but may miss a peak."""

    def __init__(self, system: System) -> None:
        self.system, self.definitions = system, dict(system.definitions)
        self.follows, self._forms = system.rests_on(system.states), dict[Expression, _Form]()
        for name in self.definitions:  # in order, since a chain of them may be thousands long
            self._form(name)
        pairs = zip(system.states, system.slopes, strict=True)
        self.clocks = [state for state, slope in pairs if slope != 0 and not self.follows(slope)]

    def _form(self, node: Expression) -> _Form:
        if node not in self._forms:
            self._forms[node] = self._worked_out(node) if self.follows(node) else _Form.CONSTANT
        return self._forms[node]

    def _worked_out(self, node: Expression) -> _Form:
        if node.is_Symbol:
            return self._form(self.definitions[node]) if node in self.definitions else _Form.PLAIN
        forms = list(map(self._form, node.args))
        if node.is_Add and _Form.PEAKED not in forms and _is_difference(node):
            return _Form.SHIFTED
        if isinstance(node, sp.log) and _Form.PEAKED not in forms:
            return _Form.SHIFTED
        is_squared = node.is_Pow and (not node.exp.is_Number or abs(node.exp) > 1)
        is_squared |= node.is_Mul and forms.count(_Form.SHIFTED) > 1
        is_wave = isinstance(node, (sp.sin, sp.cos, sp.tan))
        if is_wave or (is_squared and max(forms) == _Form.SHIFTED):
            return _Form.PEAKED
        # What a function or a quotient gives no longer passes 0 where its argument does.
        is_bent = (_is_function(node) or node.is_Pow) and max(forms) == _Form.SHIFTED
        return _Form.PLAIN if is_bent else max(forms)

    def may_peak(self, argument: Expression) -> bool:
        """Of a switch."""
        is_timed = self.system.rests_on([TIME, *self.clocks])
        return self._form(argument) == _Form.PEAKED or is_timed(argument)

    @property
    def narrow(self) -> list[Expression]:
        steep = [
            node
            for node in filter(self.follows, self.system.nodes)
            if _is_function(node) or (node.is_Pow and not node.exp.is_positive)
        ]
        found = narrow_in(self.clocks, self.system)
        found += [node for node in steep if self._form(node) == _Form.PEAKED]
        # Two steps in one state can make a window.
        steps = [k for k in steep if _is_function(k) and self._form(k.args[0]) == _Form.SHIFTED]
        for state in self.system.states:
            own = list(filter(self.system.rests_on([state]), steps))
            found += own if len(own) > 1 else []
        return list(dict.fromkeys(found))


def _is_difference(node: Expression) -> bool:
    return len({term.could_extract_minus_sign() for term in node.args}) > 1
