"""Nonlinear ODEs, for many subjects and with their derivatives.

Each subject's interval is mapped to [0, 1], so an interval whose length depends on an eta needs
nothing special. Easy systems go to SciPy as one, with shared steps. A model that once needs many
steps goes to the compiled solver from then on.
"""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp
from scipy.integrate import DOP853

from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.arithmetic.jets import Jet, Key, Value, value_of
from etaproof.numerics.arithmetic.tape import LANES, Tape
from etaproof.numerics.inputs import Floats
from etaproof.numerics.kinetics import extrapolation
from etaproof.numerics.kinetics.propagators import Span
from etaproof.numerics.model.model import TIME

_EASY_STEPS, _MOST_STEPS = 25, 5000
_NEGLIGIBLE = 1e-9  # of a subject's largest amount; below it, errors count as absolute


@dataclass(frozen=True)
class _Recording:
    tape: Tape
    arrays: list[Any]
    """The solver's first four arguments."""


class Integrated:
    is_linear = False

    def __init__(self, states: Sequence[Expression], slopes: Sequence[Expression]) -> None:
        self.states, self.inputs = states, [sp.S.Zero] * len(states)
        self.constants: dict[Expression, Expression] = {}
        self.slopes = [self._with_constants(slope) for slope in slopes]
        self.uses_time = any(slope.has(TIME) for slope in self.slopes)
        self.is_hard = False
        self.recordings: dict[Any, _Recording | None] = {}

    def _with_constants(self, node: Expression) -> Expression:
        """What neither a state nor time is in gets computed once, outside the solver."""
        if node.is_Number or node in (TIME, *self.states):
            return node
        if isinstance(node, sp.Expr) and not node.has(TIME, *self.states):
            name = sp.Dummy()
            self.constants[name] = node
            return name
        parts = node.args
        if node.is_Add or node.is_Mul:
            moving, fixed = sp.sift(parts, lambda part: part.has(TIME, *self.states), binary=True)
            parts = [*moving, node.func(*fixed)]
        return node.func(*map(self._with_constants, parts)) if parts else node

    def __call__(self, span: Span, wanted: Sequence[int]) -> list[Value]:
        given = [*span.amounts, *span.rates, span.start, span.elapsed, *span.constants.values()]
        shape = np.broadcast_shapes(*(np.shape(value_of(value)) for value in given))
        flat = [
            jets.linear(lambda p: np.broadcast_to(p, shape).ravel(), v)
            if np.ndim(value_of(v))
            else v
            for v in given
        ]
        system = _System(self, list(span.constants), flat, int(np.prod(shape)))
        final = system.solved(span.accuracy).reshape(len(self.states), len(system.keys), *shape)
        return [system.jet(final[i]) for i in wanted]


class _System:
    """Its arrays are (states, derivatives, subjects)."""

    def __init__(
        self, flow: Integrated, names: list[Expression], given: list[Value], count: int
    ) -> None:
        self.flow, self.names, self.given, n = (
            flow,
            names,
            given[len(flow.states) :],
            len(flow.states),
        )
        etas = sorted({i for value in given if isinstance(value, jets.Jet) for i in value.first})
        self.curved = jets.is_curved(given)
        pairs = combinations_with_replacement(etas, 2) if self.curved else ()
        self.keys: list[Key] = [(), *((i,) for i in etas), *pairs]
        self.shape = n, len(self.keys), count
        self.initial = self._packed(given[:n])
        self.failed = ~np.isfinite(self.initial).all(axis=(0, 1))
        self.initial[:, :, self.failed] = 0

    def jet(self, parts: Floats) -> Value:
        return jets.from_parts(dict(zip(self.keys, parts, strict=True)), curved=self.curved)

    def _packed(self, values: Sequence[Value]) -> Floats:
        packed = np.empty(self.shape)
        for row, value in zip(packed, values, strict=True):
            parts = jets.parts_of(value)
            for k, key in enumerate(self.keys):
                row[k] = parts.get(key, 0.0)
        return packed

    def _raw_slopes(
        self, share: Any, states: Sequence[Value], given: Sequence[Value]
    ) -> list[Value]:
        """In the model's time. `given` is the rates, the start, the length and the constants."""
        n, flow = len(states), self.flow
        values = dict(zip([*flow.states, *self.names], [*states, *given[n + 2 :]], strict=True))
        values |= {TIME: given[n] + given[n + 1] * share} if flow.uses_time else {}
        pairs = zip(map(Formulas(values, {}), flow.slopes), given, strict=False)
        return [slope if jets.is_zero(rate) else slope + rate for slope, rate in pairs]

    def slopes(self, share: float, state: Floats) -> Floats:
        states, elapsed = (
            list(map(self.jet, state.reshape(self.shape))),
            self.given[self.shape[0] + 1],
        )
        slopes = self._raw_slopes(float(share), states, self.given)
        if isinstance(elapsed, Jet):
            packed = self._packed([slope * elapsed for slope in slopes])
        else:
            packed = self._packed(slopes)
            packed *= elapsed
        if not np.isfinite(packed.sum()):  # one subject's overflow must not stop the others
            broken = ~np.isfinite(packed).all(axis=(0, 1))
            self.failed |= broken
            packed[:, :, broken] = 0
        return packed.ravel()

    def solved(self, accuracy: float) -> Floats:
        slopes = self.slopes(0.0, self.initial).reshape(self.shape)
        hopeless = self.failed.copy()
        sizes = np.abs(self.initial[:, :1])
        largest = np.maximum(sizes, np.abs(slopes[:, :1])).max(axis=0)
        least = _NEGLIGIBLE * np.where(largest > 0, largest, 1)
        floor, final = np.broadcast_to(sizes / 100 + least, self.shape), None
        if not self.flow.is_hard:
            final = self._explicitly(accuracy, floor, slopes, _EASY_STEPS)
        # A trial step may have gone where a slope has no value, so those subjects get a second try.
        if final is None or (self.failed & ~hopeless).any():
            if recording := self._recording():
                self.flow.is_hard, self.failed = True, hopeless
                final = self._compiled(recording, accuracy, least[0])
            elif final is None:
                final = self._explicitly(accuracy, floor, slopes, _MOST_STEPS)
        return np.where(
            self.failed | (final is None), np.nan, self.initial if final is None else final
        )

    def _explicitly(
        self, accuracy: float, floor: Floats, slopes: Floats, most: int
    ) -> Floats | None:
        """None if it needs more steps than that."""
        speed = (
            np.abs(slopes[:, 0]).sum(axis=0)
            / (
                np.abs(self.initial[:, 0]).sum(axis=0)
                + np.abs(slopes[:, 0]).sum(axis=0) / 100
                + 1e-300
            )
        ).max()
        first_step = min(1.0, 4 * accuracy ** (1 / 8) / max(speed, 1e-9))
        state, absolute = self.initial.ravel(), accuracy * floor.ravel()
        solver = DOP853(
            self.slopes, 0.0, state, 1.0, rtol=accuracy, atol=absolute, first_step=first_step
        )
        for _ in range(most):
            solver.step()
            if solver.status != "running":
                break
        return solver.y.reshape(self.shape) if solver.status == "finished" else None

    def _recording(self) -> _Recording | None:
        """None for a model with a function that no tape has."""
        forms = tuple(
            () if jets.is_zero(value) else tuple(jets.parts_of(value)) for value in self.given
        )
        key = (tuple(self.keys), forms)
        if key not in self.flow.recordings:
            try:
                self.flow.recordings[key] = self._recorded(forms)
            except NotImplementedError:
                self.flow.recordings[key] = None
        return self.flow.recordings[key]

    def _recorded(self, forms: Sequence[Sequence[Key]]) -> _Recording:
        tape, n = Tape(), self.shape[0]

        def wired(keys: Sequence[Key]) -> Value:
            return (
                jets.from_parts({key: tape.wire() for key in keys}, curved=self.curved)
                if keys
                else 0.0
            )

        def registers(states: list[Value], given: list[Value], keys: Sequence[Key]) -> Any:
            slopes = (
                jets.product(slope, given[n + 1])
                for slope in self._raw_slopes(share, states, given)
            )
            # The solver changes the states while it reads the slopes, so none may be a state.
            return np.array(
                [
                    [tape.register(jets.parts_of(slope).get(key, 0.0) + 0.0) for key in keys]
                    for slope in slopes
                ],
                dtype=np.uint32,
            )

        share, states, given = (
            tape.wire(),
            [wired(self.keys) for _ in range(n)],
            list(map(wired, forms)),
        )
        slopes, count = registers(states, given, self.keys), len(tape.steps)
        own = [Jet(value_of(state), {i: 1.0}, None) for i, state in enumerate(states)]
        jacobian = registers(own, list(map(value_of, given)), [(i,) for i in range(n)])
        steps = np.array(tape.steps, dtype=np.uint32).reshape(-1, 5)
        return _Recording(tape, [steps[:count], steps[count:], slopes, jacobian])

    def _compiled(self, recording: _Recording, accuracy: float, floor: Floats) -> Floats:
        (n, parts, count), tape, solve = self.shape, recording.tape, extrapolation.solver()
        given = [
            part
            for value in self.given
            if not jets.is_zero(value)
            for part in jets.parts_of(value).values()
        ]
        inputs, final = np.array(np.broadcast_arrays(*given, floor)), self.initial.copy()
        order = int(np.clip(1.5 - 0.7 * math.log10(accuracy), 3, 8))
        lengths = np.broadcast_to(value_of(self.given[n + 1]), count)
        is_moving = sum(np.abs(part) for part in jets.parts_of(self.given[n + 1]).values()) > 0
        live = np.flatnonzero(is_moving & ~self.failed)
        live = live[np.argsort(lengths[live], kind="stable")]  # neighbours wait for each other

        def run(blocks: list[np.ndarray]) -> None:
            registers = np.zeros((tape.size, LANES))
            registers[list(tape.numbers.values())] = np.array(list(tape.numbers))[:, None]
            for block in blocks:
                lanes = np.resize(block, LANES)
                own, state = inputs.take(lanes, axis=1), self.initial.take(lanes, axis=2)
                registers[1 + n * parts :][: len(given)] = own[:-1]
                solve(*recording.arrays, registers, state, own[-1], order, accuracy)
                final[:, :, lanes] = np.where(np.isnan(state[0, 0]), np.nan, state)

        blocks = np.split(live, range(LANES, len(live), LANES)) if len(live) else []
        workers = max(min(os.cpu_count() or 1, len(blocks)), 1)
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(run, (blocks[k::workers] for k in range(workers))))
        return final
