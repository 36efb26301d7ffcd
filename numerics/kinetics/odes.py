"""Nonlinear ODEs, for many subjects at once, with their derivatives in the etas as further states.

SciPy solves them: DOP853 where a few steps are enough, and otherwise VODE's BDF, which is for stiff
systems. VODE is given each subject's own small Jacobian for all of its derivatives too, which
makes its matrix a narrow band. With a band, SciPy's LSODA mistakes stiff systems for easy ones.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy  # its parts load on first use
from threadpoolctl import ThreadpoolController

from etaproof.numerics.arithmetic import boundaries, jets
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.arithmetic.jets import Jet, Value, value_of
from etaproof.numerics.inputs import Floats
from etaproof.numerics.kinetics import state_roles
from etaproof.numerics.kinetics.paths import Path
from etaproof.numerics.kinetics.propagators import Span
from etaproof.numerics.kinetics.right_side import Keys, RightSide, recorded
from etaproof.numerics.kinetics.system import System
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.records import Indices

_MOST_STEPS, _LONGEST_WAIT = 10_000, 31
_EXPLICIT_STEPS, _EXPLICIT_STEPS_NEAR_PULSES = 60, 25
"""Beyond these, VODE takes over. DOP853's long steps can misjudge the foot of a pulse."""
_EXPLICIT_NUMBERS, _IMPLICIT_NUMBERS = 40_000, 600
"""Of the states and derivatives that share their steps. More spare Python; fewer spare steps."""
_DEEP_FLOOR, _TIGHT_FLOOR, _LOOSE_FLOOR = 1e-30, 1e-6, 1e-2
"""Shares of a state's size at the start, below which its errors count as absolute."""
_LEAST_SIZE = 1e-9  # of what may flow into a state, for one that starts at nearly 0 and at rest
_UNIT_RANGE = 1e-30  # no state has a scale below this share of the largest
_CANCELLED = 1e-10
_MULTISTEP = 0.2  # VODE's errors add up to more than DOP853's, so it is asked for less
_NOISE = 100.0  # what a solver's error may come to, in its tolerances
_PROBES = 0.01, 0.25, 0.5, 1.0
_EARLIEST, _AT_START = 1e-9, 1e-12  # of the solver's stretched variable, and of the span
_STRETCH = 10
"""Time goes as this power of the solver's variable where a slope starts infinite, as t^-0.9."""
_thread_pools = cache(ThreadpoolController)


class Odes:
    is_linear = is_direct = False
    has_inputs = True

    def __init__(self, system: System) -> None:
        is_driven = np.array(state_roles.are_driven(system))
        pairs = zip(system.states, system.slopes, strict=True)
        is_deep = [state_roles.needs_depth(system, *pair) for pair in pairs] & ~is_driven
        self.floors = np.select([is_driven, is_deep], [_LOOSE_FLOOR, _DEEP_FLOOR], _TIGHT_FLOOR)
        self.is_passive = is_driven & state_roles.are_read_linearly(system)
        self.system, self.constants = system.hoisted()
        self.flattening = state_roles.flattening(self.system)
        self.wait = self.patience = 0
        """How many more spans go straight to VODE, and how many did so last."""

    @property
    def is_quick(self) -> bool:
        return not self.patience

    def __call__(self, span: Span, wanted: Sequence[int]) -> list[Value]:
        problem = _Problem(self, span)
        final = problem.solved().reshape(len(problem.keys), len(span.amounts), *problem.shape)
        return [
            jets.from_parts(
                dict(zip(problem.keys, final[:, i], strict=True)), curved=problem.curved
            )
            for i in wanted
        ]

    def path(self, span: Span) -> Path:
        """Of the values alone."""
        return _Problem(self, span, with_derivatives=False).path()


class _Problem:
    """Its arrays are (derivatives, states, members). A member is a subject at one η."""

    def __init__(self, odes: Odes, span: Span, *, with_derivatives: bool = True) -> None:
        self.odes, self.span, n = odes, span, len(span.amounts)
        constants = (span.constants[name] for name in odes.constants)
        values = [*span.amounts, *span.rates, span.start, span.elapsed, *constants]
        values = values if with_derivatives else list(map(value_of, values))
        self.shape = np.broadcast_shapes(*(np.shape(value_of(value)) for value in values))
        self.members, self.given = int(np.prod(self.shape)), values[n:]
        etas = sorted({i for value in values if isinstance(value, Jet) for i in value.first})
        self.curved = jets.is_curved(values)
        pairs = combinations_with_replacement(etas, 2) if self.curved else ()
        self.keys: Keys = ((), *((i,) for i in etas), *pairs)
        initial = np.zeros((len(self.keys), n, *self.shape))
        for i, amount in enumerate(values[:n]):
            for key, part in jets.parts_of(amount).items():
                initial[self.keys.index(key), i] = part
        self.initial = initial.reshape(len(self.keys), n, self.members)
        self.right = self._right_side(self.keys, self.given)
        lengths = jets.parts_of(self.given[n + 1]).values()
        self.is_moving = self._flat(sum(np.abs(part) for part in lengths) != 0) | np.zeros(
            self.members, bool
        )

    def _flat(self, part: Any) -> Any:
        if not np.ndim(part):
            return part
        return (part if part.shape == self.shape else np.broadcast_to(part, self.shape)).ravel()

    def _right_side(self, keys: Keys | None, given: Sequence[Value]) -> RightSide:
        parts = [{} if jets.is_zero(value) else jets.parts_of(value) for value in given]
        forms, names = tuple(map(tuple, parts)), tuple(self.odes.constants)
        recording = recorded(self.odes.system, names, keys, forms, self.span.clock_runs)
        inputs = [self._flat(part) for own in parts for part in own.values()]
        varying = len(self.span.amounts) * (len(keys) if keys else 1)
        return RightSide.given(recording, varying, inputs, self.members)

    @cached_property
    def jacobian(self) -> RightSide:
        return self._right_side(None, list(map(value_of, self.given)))

    def _slopes(self, share: float, state: Floats) -> Floats:
        return self.right(share, state.ravel(), False)[0].reshape(state.shape)

    @cached_property
    def first_slopes(self) -> Floats:
        return self._slopes(0.0, self.initial)

    @cached_property
    def own_sizes(self) -> Floats:
        """By each state's amount and what it gains at first, as (states, members)."""
        amounts, slopes = self.initial[0], [self.first_slopes[0]]
        largest = np.abs(amounts).max(axis=0)
        if not largest.all() or self.span.changes:  # the scale is then that of what is to come
            slopes = [self._slopes(share, self.initial)[0] for share in _PROBES]
        gains = np.where(np.isfinite(slopes) & ~(amounts * slopes < 0), np.abs(slopes), 0).max(0)
        most = gains.max(axis=0)
        # A stiff system's first slope says little of how far it will go, unless it starts empty.
        limit = np.where(largest > 0, np.maximum(largest, _LEAST_SIZE * most), most)
        sizes = np.maximum(np.abs(amounts), np.minimum(gains, limit))
        # No tolerance may be below the rounding of a slope such as 1 + tanh(t − 40).
        terms = self._term_sizes()
        return np.asarray(np.where(sizes < _CANCELLED * terms, terms / 10, sizes))

    def _term_sizes(self) -> Any:
        """How far each state would go on the formulas in its slope, were none to cancel."""
        system, nodes, n = self.odes.system, self.odes.flattening, len(self.span.amounts)
        if not nodes:
            return 0.0
        start, length, *constants = (self._flat(value_of(value)) for value in self.given[n:])
        names = [TIME, *system.states, *self.odes.constants]
        values = dict(zip(names, [start, *self.initial[0], *constants], strict=True))
        plain, sizes = Formulas(values, dict(system.definitions)), np.zeros((n, self.members))
        values |= {node: Jet(plain(node), {k: plain(node)}, None) for k, node in enumerate(nodes)}
        with boundaries.noted_in(None):
            slopes = list(map(Formulas(values, dict(system.definitions)), system.slopes))
        for size, slope in zip(sizes, slopes, strict=True):
            size += sum(np.abs(part) for key, part in jets.parts_of(slope).items() if key)
        return np.nan_to_num(sizes * np.abs(length), posinf=0)

    @cached_property
    def largest(self) -> Floats:
        return np.asarray(np.fmax(self.own_sizes.max(axis=0), 1e-250))

    @cached_property
    def inflows(self) -> Floats:
        """What the other states may put into each, in its own unit."""
        sizes, n = self.own_sizes, len(self.own_sizes)
        rates = self.jacobian(_PROBES[0], self.initial[0].ravel(), False)[0].reshape(n, n, -1)
        rates = np.nan_to_num(np.abs(rates), posinf=0)
        shares = rates * (1 - np.eye(n))[..., None] / (1 + rates[range(n), range(n)])
        inflows = np.zeros(sizes.shape)
        for _ in range(n - 1):
            fed = np.einsum("jil,jl->il", shares, np.maximum(sizes, inflows))
            inflows = np.minimum(fed, self.largest)
        return np.where(self.odes.is_passive[:, None], self.largest, inflows)

    @cached_property
    def sizes(self) -> Floats:
        """Each state's scale. One in a small unit must not take that of one in a large unit."""
        sizes, least = self.own_sizes, _LEAST_SIZE * self.largest
        if (sizes >= least)[~self.odes.is_passive].all():
            return np.asarray(np.maximum(sizes, least))
        sizes = np.maximum(sizes, _LEAST_SIZE * self.inflows)
        return np.where(sizes > 0, np.maximum(sizes, _UNIT_RANGE * self.largest), least)

    @cached_property
    def floors(self) -> Floats:
        floors = np.repeat(_LOOSE_FLOOR * self.sizes[None], len(self.keys), axis=0)
        # Amounts that are all 0 give their derivatives no scale.
        own = _LEAST_SIZE * _LOOSE_FLOOR * np.abs(self.initial).max(axis=1, keepdims=True)
        floors = np.maximum(floors, own)
        floors[0] = self.odes.floors[:, None] * self.sizes
        return np.asarray(floors)

    @cached_property
    def noise(self) -> Floats:
        """How far from 0 the solver's errors may put an amount that has decayed to nothing."""
        floors = np.maximum(self.floors[0], _LEAST_SIZE * self.inflows)
        return np.asarray(_NOISE * self.span.accuracy * floors)

    def solved(self) -> Floats:
        final, odes = self.initial.copy(), self.odes
        is_live = self.is_moving & np.isfinite(self.initial).all(axis=(0, 1))
        final[:, :, self.is_moving & ~is_live] = np.nan
        is_singular = ~np.isfinite(self.first_slopes).all(axis=(0, 1))
        numbers, left = final[:, :, 0].size, [np.flatnonzero(is_live & is_singular)]
        for members in self._batches(
            np.flatnonzero(is_live & ~is_singular), _EXPLICIT_NUMBERS // numbers
        ):
            batch = _Batch(self, members, by_member=False)
            found = None if odes.wait else batch.explicitly()
            if found is None:
                odes.patience = (
                    odes.patience if odes.wait else min(2 * odes.patience + 1, _LONGEST_WAIT)
                )
                odes.wait = odes.wait - 1 if odes.wait else odes.patience
                left.append(members)
            else:
                odes.patience, final[:, :, members] = 0, found
                left.append(members[batch.has_failed])  # a trial step may have strayed too far
        size = max(_IMPLICIT_NUMBERS // numbers, 4)
        for members, stretch in (
            (left[0], _STRETCH),
            (np.concatenate([left[0][:0], *left[1:]]), 1),
        ):
            waiting = self._batches(members, size)
            while waiting:
                batch = _Batch(self, own := waiting.pop(), by_member=True, stretch=stretch)
                found = batch.implicitly()
                if found is None and len(own) > 1:
                    waiting += np.array_split(own, min(len(own), 4))
                else:
                    final[:, :, own] = np.nan if found is None else found
        # An amount that has decayed to nothing must not come out just below it.
        if ((values := final[0]) < 0).any():
            values[(values < 0) & (values > -self.noise)] = 0
        return final

    @cached_property
    def speeds(self) -> Floats:
        """Roughly how many times over each member's amounts change in the span."""
        slopes = np.abs(self.first_slopes[0]).sum(axis=0)
        return np.asarray(slopes / (np.abs(self.initial[0]).sum(axis=0) + slopes / 100 + 1e-300))

    def _batches(self, members: Indices, size: int) -> list[Indices]:
        """Members that share their steps should need similar ones."""
        if len(members) <= size:
            return [members] if len(members) else []
        ordered = members[np.argsort(self.speeds[members], kind="stable")]
        return np.array_split(ordered, -(-len(members) // max(size, 1)))

    def path(self) -> Path:
        n = len(self.span.amounts)
        is_live = self.is_moving & np.isfinite(self.initial).all(axis=(0, 1))
        members, is_cut_short = np.flatnonzero(is_live), np.zeros(self.members, dtype=bool)
        shares, found = [0.0], [self.initial[:, :, members]]
        if len(members):
            is_singular = not np.isfinite(self.first_slopes[:, :, members]).all()
            batch = _Batch(self, members, by_member=True, stretch=_STRETCH if is_singular else 1)
            shares, found = batch.stepped()
            is_cut_short[members] = shares[-1] < 1
        amounts = np.repeat(self.initial[None], len(shares), axis=0)
        amounts[..., members] = found
        slopes = np.nan_to_num(
            list(map(self._slopes, shares, amounts, strict=True)), posinf=0, neginf=0
        )
        noise = self.noise + _NOISE / 10 * self.span.accuracy * np.abs(amounts)
        arrays = (
            part[:, 0].swapaxes(0, 1).reshape(n, len(shares), *self.shape)
            for part in (amounts, slopes, noise)
        )
        return Path(np.array(shares), *arrays, is_cut_short.reshape(self.shape))  # type: ignore[call-arg,arg-type]


class _Batch:
    """Members that one solver takes together. One that has no slope stays where it is."""

    def __init__(
        self, problem: _Problem, members: Indices, *, by_member: bool, stretch: int = 1
    ) -> None:
        self.problem, self.members, self.by_member, self.stretch = (
            problem,
            members,
            by_member,
            stretch,
        )
        is_all = len(members) == problem.members and not by_member
        self.right = problem.right if is_all else problem.right.of_members(members)
        self.shape = (*problem.initial.shape[:2], len(members))
        self.has_failed = np.zeros(len(members), bool)
        self.accuracy = problem.span.accuracy * (_MULTISTEP if by_member else 1)
        self.initial, floors = (
            self._packed(part if is_all else part[:, :, members])
            for part in (problem.initial, problem.floors)
        )
        self.absolute, self.was_clamped, self.any_failed = self.accuracy * floors, False, False
        self.longest = 1 / max(1.0, 2 * stretch * problem.span.changes)

    def _packed(self, state: Floats) -> Floats:
        return np.ascontiguousarray(state.transpose(2, 0, 1) if self.by_member else state).ravel()

    def _unpacked(self, flat: Floats) -> Floats:
        if self.by_member:
            return flat.reshape(-1, *self.shape[:2]).transpose(1, 2, 0)
        return flat.reshape(self.shape)

    def _slopes(self, share: float, flat: Floats, by_member: bool) -> tuple[Floats, bool]:
        share = min(share, 1.0)  # VODE steps past the end, and interpolates
        if self.stretch == 1:
            return self.right(share, flat, by_member)
        share = max(share, _EARLIEST)
        slopes, is_finite = self.right(share**self.stretch, flat, by_member)
        return slopes * (self.stretch * share ** (self.stretch - 1)), is_finite

    def slopes(self, share: float, flat: Floats) -> Floats:
        slopes, is_finite = self._slopes(share, flat, self.by_member)
        if not is_finite:  # most often the root of an amount that a step took just below 0
            is_bad = ~np.isfinite(self._unpacked(slopes)).all(axis=(0, 1))
            clamped, self.was_clamped = flat.copy(), True
            values = self._unpacked(clamped)[0]
            values[(values < 0) & is_bad] = 0
            slopes, _ = self._slopes(share, clamped, self.by_member)
            if share**self.stretch < _AT_START:  # as exp(n log(k t)), with 0/0 in its derivatives
                own = self._unpacked(slopes)[1:]
                own[~np.isfinite(own)] = 0
            if share > 1:
                slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
            self.has_failed |= ~np.isfinite(self._unpacked(slopes)).all(axis=(0, 1))
            self.any_failed = bool(self.has_failed.any())
        if self.any_failed:
            self._unpacked(slopes)[:, :, self.has_failed] = 0
        return slopes

    def _result(self, flat: Floats) -> Floats:
        final = self._unpacked(flat)
        if self.was_clamped:
            noise = self.problem.noise[:, self.members]
            tidy = self._packed(np.where(np.abs(final) < noise, 0, final))
            slopes = self._unpacked(self._slopes(1.0, tidy, self.by_member)[0])
            self.has_failed |= ~np.isfinite(slopes[0]).all(axis=0)
        return np.where(self.has_failed, np.nan, final) if self.has_failed.any() else final

    def explicitly(self) -> Floats | None:
        """None if it needs many steps."""
        speed, longest = self.problem.speeds[self.members].max(), min(1.0, 6 * self.longest)
        solver = scipy.integrate.DOP853(
            self.slopes,
            0.0,
            self.initial,
            1.0,
            max_step=longest,
            rtol=self.accuracy,
            atol=self.absolute,
            first_step=min(longest, 4 * self.accuracy ** (1 / 8) / max(speed, 1e-9)),
        )
        has_pulses = self.problem.odes.flattening
        # On a busy machine, BLAS's threads wait for each other, and a step takes thrice as long.
        with _thread_pools().limit(limits=1, user_api="blas"):
            for _ in range(_EXPLICIT_STEPS_NEAR_PULSES if has_pulses else _EXPLICIT_STEPS):
                solver.step()
                if solver.status != "running":
                    break
        final = self._result(solver.y) if solver.status == "finished" else None
        vars(solver).clear()  # it refers to itself, so its arrays would wait for the collector
        return final

    @cached_property
    def _jacobian(self) -> RightSide:
        return self.problem.jacobian.of_members(self.members)

    def _band(self, share: float, flat: Floats) -> Floats:
        parts, n, count = self.shape
        values = flat.reshape(count, parts, n)[:, 0].ravel()
        share = min(max(share, _EARLIEST), 1.0)
        entries, is_finite = self._jacobian(share**self.stretch, values, True)
        entries *= self.stretch * share ** (self.stretch - 1)
        entries = entries if is_finite else np.nan_to_num(entries, posinf=0, neginf=0)
        entries = entries.reshape(count, n * n) * ~self.has_failed[:, None]
        band, (j, i) = np.zeros((2 * n - 1, count, parts, n)), np.divmod(np.arange(n * n), n)
        band[i - j + n - 1, :, :, j] = entries.T[:, :, None]
        return band.reshape(2 * n - 1, -1)

    def _implicit(self, slopes: Callable[[float, Floats], Floats], longest: float) -> Any:
        width = self.shape[1] - 1
        solver = scipy.integrate.ode(slopes, self._band).set_integrator(
            "vode",
            method="bdf",
            lband=width,
            uband=width,
            rtol=self.accuracy,
            atol=self.absolute,
            max_step=longest,
            nsteps=_MOST_STEPS,
        )
        return solver.set_initial_value(self.initial, 0.0)

    def implicitly(self) -> Floats | None:
        """None if the solver fails."""
        solver = self._implicit(self.slopes, self.longest)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            found = solver.integrate(1.0)
        return self._result(found) if solver.successful() and np.isfinite(found).all() else None

    def stepped(self) -> tuple[list[float], list[Floats]]:
        """Each of the solver's steps. A slope that has no value counts as 0."""

        def slopes(share: float, flat: Floats) -> Floats:
            found, is_finite = self._slopes(share, flat, True)
            return found if is_finite else np.nan_to_num(found, posinf=0, neginf=0)

        solver = self._implicit(slopes, min(self.longest, 1 / 16))
        shares, found = [0.0], [self._unpacked(self.initial)]
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            while shares[-1] < 1 and len(shares) < _MOST_STEPS:
                state = solver.integrate(1.0, step=True)
                state = solver.integrate(1.0) if solver.t > 1 else state
                if not solver.successful():
                    break
                shares.append(solver.t**self.stretch)
                found.append(self._unpacked(state.copy()))
        return shares, found
