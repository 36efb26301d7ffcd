"""A system's conditions on time and the states, taken out so that what is left is smooth."""

from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.definitions import reached_from, symbols_in
from etaproof.numerics.arithmetic.evaluator import compared
from etaproof.numerics.kinetics.narrow_formulas import StateFormulas, narrow_in
from etaproof.numerics.kinetics.system import System, rebuilt
from etaproof.numerics.model.expressions import TIME


@dataclass(frozen=True)
class Switch:
    """Its position is a whole number: a floor, or 1 and 0 for whether a comparison holds."""

    position: Expression
    argument: Expression
    mark: str
    """How the argument is compared with 0. Empty for a floor."""
    follows_states: bool = False
    is_affine: bool = False
    """In time and the states, while the switches inside it stay."""
    may_peak: bool = False
    """It follows the states, and may move and move back many times within one step of a solver."""
    is_nested: bool = False
    """Another switch is inside it."""

    @property
    def definition(self) -> Expression:
        if not self.mark:
            return sp.floor(self.argument, evaluate=False)
        return sp.Piecewise((1, sp.Rel(self.argument, 0, self.mark)), (0, True))

    def position_at(self, argument: Any) -> Any:
        return compared(argument, self.mark, 0.0) * 1.0 if self.mark else np.floor(argument)

    def level(self, position: Any, other: Any) -> Any:
        """The argument's value where it leaves `position` for the side of `other`."""
        return 0.0 if self.mark else position + (other > position)


class Switched:
    def __init__(self, system: System) -> None:
        moving, found = {TIME, *system.states}, dict[tuple[Expression, str], Expression]()
        self.definitions: dict[Expression, Expression] = {}
        """With each switch's position as a symbol."""

        def moves(node: Expression) -> bool:
            return not moving.isdisjoint(symbols_in(node))

        def define(name: Expression, value: Expression) -> Expression:
            self.definitions[name] = value
            moving.update([name] * moves(value))
            return name

        @cache
        def switch(argument: Expression, mark: str) -> Expression:
            return found.setdefault((define(sp.Dummy(), argument), mark), sp.Dummy())

        def either(a: Expression, mark: str, b: Expression) -> Expression:
            a, b = (own if own.is_Number else define(sp.Dummy(), own) for own in (a, b))
            return sp.Piecewise((a, sp.Ne(switch(a - b, mark), 0)), (b, True))

        @cache
        def smooth(node: Expression) -> Expression:
            if not node.args or not system.moves(node):
                return node
            parts = list(map(smooth, node.args))
            if any(map(moves, parts)):
                if node.is_Relational and node.rel_op not in ("==", "!="):
                    return sp.Ne(switch(parts[0] - parts[1], node.rel_op), 0)
                if isinstance(node, sp.floor):
                    return switch(parts[0], "")
                if isinstance(node, sp.Abs):
                    return parts[0] * (2 * switch(parts[0], ">=") - 1)
                if isinstance(node, (sp.Max, sp.Min)):
                    mark = ">=" if isinstance(node, sp.Max) else "<="
                    return reduce(lambda a, b: either(a, mark, b), parts)
            return rebuilt(node, parts)

        for name, value in system.definitions:
            define(name, smooth(value))
        slopes = dict(zip(system.states, map(smooth, system.slopes), strict=True))
        kept = tuple((name, value) for name, value in self.definitions.items() if name in moving)
        whole = replace(system, slopes=tuple(slopes.values()), definitions=kept)
        arguments = [argument for argument, _ in found]
        read = reached_from(arguments, self.definitions)
        self.smooth = System.of(slopes, self.definitions, system.observed | read, system.delicate)
        follows_states = whole.rests_on(system.states)
        terms, _ = whole.linear_terms(arguments, [TIME, *slopes])
        formulas, self.switches = StateFormulas(whole), list[Switch]()
        for ((argument, mark), position), own in zip(found.items(), terms, strict=True):
            may_peak = own is None and formulas.may_peak(argument)
            is_nested = not reached_from([argument], self.definitions).isdisjoint(found.values())
            form = follows_states(argument), own is not None, may_peak, is_nested
            self.switches.append(Switch(position, argument, mark, *form))
        self.features, self.state_features = narrow_in([TIME], whole), formulas.narrow
        every = [*system.slopes, *dict(system.definitions).values()]
        self.constants = {s: s for e in every for s in symbols_in(e) if s not in system.moving}
