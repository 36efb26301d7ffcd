"""One subject's amounts under running infusions, and at steady state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import mpmath as mp
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.definitions import depending_on
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.model import Model
from etaproof.numerics.reference.integration import Vector, affine_parts, linear_solution, solution
from etaproof.numerics.reference.scope import Number, Scope

_TIMED_STEPS = 16  # where formulas follow time, since a step can see only its own points
_FIRST_CYCLES, _STRETCH = 20, 4


@dataclass
class Infusion:
    state: int
    rate: Number
    left: Number
    """The amount."""
    is_modelled: bool = False


def _is_linear(model: Model, slopes: Sequence[Expression]) -> bool:
    own = {*model.slopes, TIME}
    moving = depending_on(own, slopes, model.parameters)
    own |= moving.keys()
    return TIME not in model.inputs_of(slopes) and not any(
        e.diff(symbol).free_symbols & own
        for e in (*slopes, *moving.values())
        for symbol in e.free_symbols & own
    )


class Kinetics:
    def __init__(self, model: Model) -> None:
        self.model, self.states, slopes = model, list(model.slopes), list(model.slopes.values())
        own = {*self.states, TIME}
        moving = depending_on(own, slopes, model.parameters)
        own |= moving.keys()
        nodes = {n for e in (*slopes, *moving.values()) for n in sp.preorder_traversal(e)}
        nodes = {node for node in nodes if node.free_symbols & own}
        self.outcomes = [n for n in nodes if n.is_Relational or isinstance(n, sp.floor)]
        self.outcomes += [n.args[0] > 0 for n in nodes if isinstance(n, sp.Abs)]
        choices = (n.args for n in nodes if isinstance(n, (sp.Max, sp.Min)))
        self.outcomes += [a > b for args in choices for a in args for b in args if a != b]
        self.is_timed = TIME in model.inputs_of(slopes)
        self.is_linear = not self.outcomes and _is_linear(model, slopes)
        self.settling = [
            i for i, state in enumerate(self.states) if state not in model.accumulators
        ]
        self.is_quadrature = (
            self.is_timed
            and not self.outcomes
            and model.inputs_of(slopes).isdisjoint(model.accumulators)
            and _is_linear(model, [slopes[i] for i in self.settling])
        )
        """Only states that add up follow time, as the integral of a Weibull hazard does."""

    def _slopes(
        self,
        scope: Scope,
        infusions: Sequence[Infusion],
        time: Number,
        amounts: Vector,
        only: Sequence[int] | None = None,
    ) -> tuple[Vector, Scope]:
        at = scope.with_values({**dict(zip(self.states, amounts, strict=True)), TIME: time})
        return [
            at(slope) + sum(own.rate for own in infusions if own.state == i)
            if only is None or i in only
            else mp.mpf(0)
            for i, slope in enumerate(self.model.slopes.values())
        ], at

    def flowed(
        self,
        scope: Scope,
        amounts: Vector,
        infusions: Sequence[Infusion],
        time: Number,
        length: Number,
    ) -> Vector:
        """No infusion may end within it. Takes from what they have left."""
        for own in infusions:
            own.left -= own.rate * length
        if not length or not amounts:
            return amounts
        if self.is_linear:
            parts = affine_parts(lambda a: self._slopes(scope, infusions, time, a)[0], len(amounts))
            return linear_solution(*parts, amounts, length)
        if self.is_quadrature:
            return self._summed(scope, amounts, infusions, time, length)

        def slopes(now: Number, state: Vector) -> tuple[Vector, tuple[Number, ...]]:
            found, at = self._slopes(scope, infusions, now, state)
            return found, tuple(map(at, self.outcomes))

        return solution(slopes, amounts, time, length, _TIMED_STEPS if self.is_timed else 1)

    def _summed(
        self,
        scope: Scope,
        amounts: Vector,
        infusions: Sequence[Infusion],
        time: Number,
        length: Number,
    ) -> Vector:
        """By tanh-sinh quadrature, which a power of the time since the start does not slow."""

        def linear(state: Vector) -> Vector:
            slopes, _ = self._slopes(scope, infusions, time + length / 2, state, self.settling)
            return slopes

        parts = affine_parts(linear, len(amounts))

        def slope(i: int, share: Number) -> Number:
            passed = length * share**_STRETCH
            state = linear_solution(*parts, amounts, passed) if self.settling else amounts
            slopes, _ = self._slopes(scope, infusions, time + passed, state, [i])
            return slopes[i] * length * _STRETCH * share ** (_STRETCH - 1)

        return [
            amount if i in self.settling else amount + mp.quad(partial(slope, i), [0, 1])
            for i, amount in enumerate(linear_solution(*parts, amounts, length))
        ]

    def _run(
        self, scope: Scope, amounts: Vector, infusions: list[Infusion], time: Number, length: Number
    ) -> Vector:
        """Those that end are taken from the list."""
        for own in sorted(infusions, key=lambda own: own.left / own.rate):
            if (step := own.left / own.rate) <= length:
                amounts = self.flowed(scope, amounts, infusions, time, step)
                time, length = time + step, length - step
                infusions[:] = [other for other in infusions if other is not own]
        return self.flowed(scope, amounts, infusions, time, length)

    def periodic(
        self,
        scope: Scope,
        initial: Vector,
        dose: Infusion,
        interval: Number,
        clock: Number,
        phase: Number | None,
    ) -> tuple[Vector, list[Infusion]]:
        """That long after a dose, or at the trough. A dose with the rate 0 is a bolus."""

        def after(trough: Vector, length: Number, newest: int = 0) -> tuple[Vector, list[Infusion]]:
            amounts, running = list(trough), list[Infusion]()
            if not dose.rate:
                amounts[dose.state] += dose.left * (not newest)
            while (
                dose.rate
                and (left := dose.left - dose.rate * interval * (newest + len(running))) > 0
            ):
                running.append(replace(dose, left=left))
            return self._run(scope, amounts, running, clock, length), running

        trough = self._returning(lambda amounts: after(amounts, interval)[0], initial)
        amounts, running = after(trough, 0, 1) if phase is None else after(trough, phase)
        return [a if i in self.settling else initial[i] for i, a in enumerate(amounts)], running

    def equilibrium(self, scope: Scope, initial: Vector, inflow: Infusion, clock: Number) -> Vector:
        def moved(amounts: Vector) -> Vector:
            slopes, _ = self._slopes(scope, [inflow], clock, amounts)
            return [amount + slope for amount, slope in zip(amounts, slopes, strict=True)]

        def approached(amounts: Vector) -> Vector:
            def slopes(_: Number, state: Vector) -> tuple[Vector, None]:
                return self._slopes(scope, [inflow], clock, state)[0], None

            return solution(slopes, amounts, 0, mp.mpf(5), 1)

        return self._returning(moved, initial, approached)

    def _returning(
        self,
        change: Callable[[Vector], Vector],
        initial: Vector,
        approach: Callable[[Vector], Vector] | None = None,
    ) -> Vector:
        """The amounts that it leaves as they are."""

        def whole(own: Sequence[Number]) -> Vector:
            known = dict(zip(self.settling, own, strict=True))
            return [known.get(i, amount) for i, amount in enumerate(initial)]

        def gaps(own: Sequence[Number]) -> Vector:
            after = change(whole(own))
            return [after[i] - amount for i, amount in zip(self.settling, own, strict=True)]

        if self.is_linear:
            return whole(_balanced(gaps, [initial[i] for i in self.settling]))
        near = initial
        with mp.workdps(15):
            for _ in range(_FIRST_CYCLES):
                near = (approach or change)(near)
        try:
            start = [near[i] for i in self.settling]
            return whole(list(mp.findroot(lambda *own: gaps(own), start, solver="mdnewton")))
        except ValueError, ZeroDivisionError:
            raise InputError("the reference solver found no steady state") from None


def _balanced(gaps: Callable[[Vector], Vector], start: Vector) -> Vector:
    """Where the affine gaps are 0. A total that they conserve stays as it starts."""
    if not start:
        return []
    digits = mp.mp.dps
    rows, constant = map(mp.matrix, affine_parts(gaps, len(start)))
    if abs(mp.det(rows)) > mp.mpf(10) ** -(digits // 2):
        return list(mp.lu_solve(rows, -constant))
    with mp.extradps(2 * digits):
        rows, constant = map(mp.matrix, affine_parts(gaps, len(start)))
        damped = mp.eye(len(start)) / mp.mpf(10) ** (3 * digits // 2) - rows
        return list(mp.matrix(start) + mp.lu_solve(damped, rows * mp.matrix(start) + constant))
