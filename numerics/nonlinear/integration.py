"""Nonlinear ODEs, for many subjects and with their derivatives, as one system for SciPy to solve.

Each subject's interval is mapped to [0, 1], so all share the solver's steps, and an interval whose
length depends on an eta needs nothing special.
"""

import warnings
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp
from scipy.integrate import DOP853, odeint

from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.inputs import Floats
from etaproof.numerics.nonlinear import jets
from etaproof.numerics.nonlinear.flows import Span
from etaproof.numerics.nonlinear.formulas import Formulas
from etaproof.numerics.nonlinear.jets import Key, Value, value_of
from etaproof.numerics.nonlinear.model import TIME

_EXPLICIT_STEPS, _IMPLICIT_STEPS = 150, 5000
_LARGEST_BAND = 20_000_000  # numbers in the stiff solver's Jacobian
_NEGLIGIBLE = 1e-9  # of a subject's largest amount; below it, errors count as absolute


class Integrated:
    is_linear = False

    def __init__(self, states: Sequence[Expression], slopes: Sequence[Expression]) -> None:
        self.states, self.inputs = states, [sp.S.Zero] * len(states)
        self.constants: dict[Expression, Expression] = {}
        self.slopes = [self._with_constants(slope) for slope in slopes]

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
        self.flow, self.names, self.given, n = flow, names, given, len(flow.states)
        self.rates, (self.start, self.elapsed) = given[n : 2 * n], given[2 * n : 2 * n + 2]
        self.constants = dict(zip(names, given[2 * n + 2 :], strict=True))
        etas = sorted({i for value in given if isinstance(value, jets.Jet) for i in value.first})
        self.curved = jets.is_curved(given)
        pairs = combinations_with_replacement(etas, 2) if self.curved else ()
        self.keys: list[Key] = [(), *((i,) for i in etas), *pairs]
        self.shape = n, len(self.keys), count
        self.initial = self._packed(given[:n])
        self.failed = ~np.isfinite(self.initial).all(axis=(0, 1))
        self.initial[:, :, self.failed] = 0
        self.uses_time = any(slope.has(TIME) for slope in flow.slopes)

    def jet(self, parts: Floats) -> Value:
        return jets.from_parts(dict(zip(self.keys, parts, strict=True)), curved=self.curved)

    def _packed(self, values: Sequence[Value]) -> Floats:
        packed = np.empty(self.shape)
        for row, value in zip(packed, values, strict=True):
            parts = jets.parts_of(value)
            for k, key in enumerate(self.keys):
                row[k] = parts.get(key, 0.0)
        return packed

    def slopes(self, share: float, state: Floats) -> Floats:
        values = dict(zip(self.flow.states, map(self.jet, state.reshape(self.shape)), strict=True))
        values |= {TIME: self.start + self.elapsed * float(share)} if self.uses_time else {}
        formulas = Formulas(self.constants | values, {})
        pairs = zip(map(formulas, self.flow.slopes), self.rates, strict=True)
        slopes = [slope if jets.is_zero(rate) else slope + rate for slope, rate in pairs]
        if isinstance(self.elapsed, jets.Jet):
            packed = self._packed([slope * self.elapsed for slope in slopes])
        else:
            packed = self._packed(slopes)
            packed *= self.elapsed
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
        floor = np.broadcast_to(
            sizes / 100 + _NEGLIGIBLE * np.where(largest > 0, largest, 1), self.shape
        )
        final = self._explicitly(accuracy, floor, slopes)
        # A trial step may have gone where a slope has no value, so those subjects get a second try.
        again = self.failed & ~hopeless if final is not None else ~hopeless
        final = self.initial.copy() if final is None else final
        if again.any():
            final[:, :, again] = self._part(np.flatnonzero(again))._implicitly(
                accuracy, floor[:, :, again]
            )
        final[:, :, hopeless] = np.nan
        return final

    def _explicitly(self, accuracy: float, floor: Floats, slopes: Floats) -> Floats | None:
        """None if the system seems stiff."""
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
        for _ in range(_EXPLICIT_STEPS):
            solver.step()
            if solver.status != "running":
                break
        return solver.y.reshape(self.shape) if solver.status == "finished" else None

    def _part(self, chosen: np.ndarray) -> "_System":
        given = [
            jets.linear(lambda p: p[chosen], v) if np.ndim(value_of(v)) else v for v in self.given
        ]
        return _System(self.flow, self.names, given, len(chosen))

    def _implicitly(self, accuracy: float, floor: Floats) -> Floats:
        """LSODA, with each subject's numbers side by side so that the Jacobian is banded."""
        n, parts, count = self.shape
        if count == 1 or 3 * count * (n * parts) ** 2 <= _LARGEST_BAND:

            def by_subject(array: Floats) -> Floats:
                return array.reshape(-1, count).T.ravel()

            with warnings.catch_warnings(action="ignore"):
                path, notes = odeint(
                    lambda state, share: by_subject(self.slopes(share, state.reshape(count, -1).T)),
                    by_subject(self.initial),
                    [0.0, 1.0],
                    ml=n * parts - 1,
                    mu=n * parts - 1,
                    rtol=accuracy,
                    atol=accuracy * by_subject(floor),
                    tcrit=[1.0],
                    mxstep=_IMPLICIT_STEPS,
                    full_output=True,
                )
            self.failed |= notes["message"] != "Integration successful." and count == 1
            if count == 1 or notes["message"] == "Integration successful.":
                return np.where(
                    self.failed, np.nan, path[-1].reshape(count, -1).T.reshape(self.shape)
                )
        halves = np.array_split(np.arange(count), 2)
        return np.concatenate(
            [self._part(h)._implicitly(accuracy, floor[:, :, h]) for h in halves], axis=2
        )
