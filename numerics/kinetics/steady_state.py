"""The trough amounts at steady state, and the amounts at a time after that trough."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import boundaries, jets
from etaproof.numerics.arithmetic.evaluator import floor, reciprocal, smaller
from etaproof.numerics.arithmetic.jets import Jet, Value, value_of, where
from etaproof.numerics.inputs import Floats
from etaproof.numerics.kinetics.matrix_exponential import assembled
from etaproof.numerics.kinetics.propagators import Propagator, Span, added, advanced
from etaproof.numerics.model.doses import Cycle, Delivery

_CONSTANT_INTERVAL = 1000.0  # an equilibrium is steady at any interval; a long one keeps digits
_MOST_STEPS, _MOST_DOUBLINGS, _MOST_CYCLES = 40, 48, 200
_LEAST_DAMPING = 1e-8  # keeps a total that the system conserves, which makes I − Φ singular
_LEAST_LOSS = 1e-10  # of an amount over one interval; less may be rounding
_BOUNDLESS = 1e7  # times what the first intervals bring: the amounts then grow for ever
_TRACE = 1e-6  # of the largest amount: a smaller one settles on that scale, and not on its own
_UNDAMPED = 1e-4  # of the slowest decay: with more damping, a short step shows no convergence


@dataclass(frozen=True)
class _Interval:
    propagator: Propagator
    base: Span
    dose: Delivery
    length: Any
    """0 for the subjects that it is not for."""

    def after(self, amounts: Sequence[Value], time: Value, is_dosed: Any = True) -> list[Value]:
        """From the trough. Infusions overlap, and one more of them runs early in the interval."""
        dose, nothing = self.dose, [0.0] * len(amounts)
        amounts = added(amounts, dose.compartment, where(is_dosed, dose.bolus, 0.0))
        stretches: list[tuple[Value, Value, Value]] = [(0.0, time, 0.0)]
        if not jets.is_zero(dose.rate):
            always = floor(dose.duration * np.where(self.length > 0, 1 / self.length, 0))
            early = smaller(dose.duration - always * self.length, time)
            stretches = [(0.0, early, always + 1), (early, time - early, always)]
        for since, elapsed, running in stretches:
            rates = added(nothing, dose.compartment, jets.product(dose.rate, running))
            start = jets.total(self.base.start, since) if self.base.clock_runs else self.base.start
            span = replace(self.base, amounts=amounts, rates=rates, start=start, elapsed=elapsed)
            amounts = advanced(self.propagator, span)
        return amounts

    def without_derivatives(self) -> _Interval:
        constants = {name: value_of(value) for name, value in self.base.constants.items()}
        base = replace(self.base, constants=constants, start=value_of(self.base.start))
        return replace(self, base=base, dose=Delivery(*map(value_of, vars(self.dose).values())))


def steady_amounts(
    propagator: Propagator,
    constants: Mapping[Expression, Value],
    cycle: Cycle,
    initial: Sequence[Value],
    settling: Sequence[int],
    accuracy: float,
) -> list[Value]:
    """At the record. States that are not `settling` stay `initial`. NaN where there is none."""
    amounts, repeats = list(initial), np.greater(cycle.interval, 0)
    for rows, clock_runs in ((repeats, True), (~repeats, False)):
        if not rows.any():
            continue
        length = np.where(rows, cycle.interval if clock_runs else _CONSTANT_INTERVAL, 0.0)
        dose = cycle.dose if clock_runs else replace(cycle.dose, duration=length)
        base = Span(constants, (), (), cycle.clock, 0.0, accuracy, clock_runs=clock_runs)
        interval = _Interval(propagator, base, dose, length)
        solve = _linear_trough if propagator.is_linear else _trough
        found = solve(interval, initial, settling) if settling else initial
        if clock_runs:
            found = interval.after(found, where(rows, cycle.phase, 0.0), cycle.has_entered)
        for i in settling:
            amounts[i] = where(rows, found[i], amounts[i])
    return amounts


def _linear_trough(
    interval: _Interval, initial: Sequence[Value], settling: Sequence[int]
) -> list[Value]:
    """By the result `steady-state`. Gauss-Jordan needs no pivoting where mass is lost."""
    every = range(len(initial))
    free = replace(interval, base=replace(interval.base, has_inputs=False), dose=Delivery(0, 0.0))
    kept = {j: free.after([float(i == j) for i in every], free.length) for j in settling}
    gained = interval.after(initial, interval.length)
    rows = [
        [*(float(i == j) - kept[j][i] for j in settling), gained[i] - initial[i]] for i in settling
    ]
    system = list(rows)
    is_unclear = _may_grow([[value_of(kept[j][i]) for j in settling] for i in settling])
    # A state that nothing changes, as while it is off, stays as it is.
    are_idle = [reduce(np.logical_and, (value_of(entry) == 0 for entry in row)) for row in rows]
    for k, is_idle in enumerate(are_idle):
        is_unclear = is_unclear | ((value_of(rows[k][k]) < _LEAST_LOSS) & ~is_idle)
        inverse = where(is_idle, 0.0, reciprocal(rows[k][k]))
        rows[k] = [jets.product(entry, inverse) for entry in rows[k]]
        for i, row in enumerate(rows):
            if i != k:
                rows[i] = [a - jets.product(row[k], b) for a, b in zip(row, rows[k], strict=True)]
    changes = dict(zip(settling, (row[-1] for row in rows), strict=True))
    found = [jets.total(initial[i], changes.get(i, 0.0)) for i in every]
    if not np.any(is_unclear):
        return found
    limits = dict(zip(settling, _limit(system, [initial[i] for i in settling]), strict=True))
    return [where(is_unclear, limits.get(i, amount), amount) for i, amount in enumerate(found)]


def _limit(system: Sequence[Sequence[Value]], initial: Sequence[Value]) -> list[Value]:
    """Where a total is conserved or something grows: after ever twice as many doses, or NaN."""
    n = len(system)
    entries = {(i, j): entry for i, row in enumerate(system) for j, entry in enumerate(row)}
    losses = assembled(entries, n + 1, n + 1)
    matrix = np.eye(n + 1) - losses * np.append(np.ones(n), -1)
    start = value_of(assembled({(i, 0): amount for i, amount in enumerate(initial)}, n + 1, 1))
    is_settled = np.zeros(value_of(matrix).shape[:-2], dtype=bool)
    for _ in range(_MOST_DOUBLINGS):
        twice = jets.product(matrix, matrix, np.matmul)
        before, after = (value_of(own)[..., n:] for own in (matrix, twice))
        matrix = where(is_settled[..., None, None], matrix, twice)
        scale = np.abs(after) + np.abs(start)
        is_close = np.isfinite(after) & (np.abs(after - before) <= _LEAST_LOSS * scale)
        is_settled = is_settled | is_close.all(axis=(-1, -2))
        if is_settled.all():
            break
    changes = (jets.linear(lambda part, i=i: part[..., i, n], matrix) for i in range(n))
    return [where(is_settled, a + b, np.nan) for a, b in zip(initial, changes, strict=True)]


def _may_grow(kept: Sequence[Sequence[Any]]) -> Any:
    """Where no entry of Φ is negative, the pivots tell that."""
    entries = [entry for row in kept for entry in row]
    if not any(np.any(entry < -_LEAST_LOSS) for entry in entries):
        return np.False_
    flat = np.nan_to_num(np.stack(np.broadcast_arrays(*entries), axis=-1))
    values = np.linalg.eigvals(flat.reshape(*flat.shape[:-1], len(kept), len(kept)))
    return np.abs(values).max(axis=-1) > 1 + _LEAST_LOSS


def _trough(interval: _Interval, initial: Sequence[Value], settling: Sequence[int]) -> list[Value]:
    """By Newton's method on the values. Each step after that gains one order of derivatives."""

    def whole(own: Sequence[Value], others: Sequence[Value]) -> list[Value]:
        known = dict(zip(settling, own, strict=True))
        return [known.get(i, other) for i, other in enumerate(others)]

    plain, start = interval.without_derivatives(), list(map(value_of, initial))

    def cycled(own: Sequence[Value], is_live: Any) -> list[Value]:
        live = replace(plain, length=np.where(is_live, plain.length, 0.0))
        after = live.after(whole(own, start), live.length)
        return [after[i] for i in settling]

    with boundaries.noted_in(None):
        first = [start[i] for i in settling]
        values, inverse = _newton(cycled, first, plain.length > 0, plain.base.accuracy)
    given = [*initial, *interval.base.constants.values(), *vars(interval.dose).values()]
    order = any(isinstance(value, Jet) for value in given) + jets.is_curved(given)
    own = [initial[i] - start[i] + values[..., k] for k, i in enumerate(settling)]
    for _ in range(order + bool(order)):
        after = interval.after(whole(own, initial), interval.length)
        gaps = [after[i] - before for i, before in zip(settling, own, strict=True)]
        own = [
            before + sum(gap * inverse[..., k, j] for j, gap in enumerate(gaps))
            for k, before in enumerate(own)
        ]
    # The steps are damped, so a conserved total keeps the derivatives that it starts with. That
    # is wrong where its weights rest on the etas, so such a total is dosed until it settles.
    is_shared = (np.abs(inverse * (1 - np.eye(len(own)))) > _BOUNDLESS / 10).any(axis=(-1, -2))
    if order and is_shared.any():
        is_settled, repeated = _repeated(interval, initial, settling, is_shared)
        own = [where(is_settled, repeated[i], a) for i, a in zip(settling, own, strict=True)]
    return whole(own, initial)


def _repeated(
    interval: _Interval, amounts: Sequence[Value], settling: Sequence[int], rows: Any
) -> tuple[Any, Sequence[Value]]:
    """Dose after dose, until these rows' derivatives stand still too; and which of them do."""
    for _ in range(_MOST_CYCLES):
        before, amounts = amounts, interval.after(amounts, interval.length)
        change, size = (
            reduce(np.maximum, (np.abs(part) for k in own for part in jets.parts_of(k).values()))
            for own in ([amounts[i] - before[i] for i in settling], [amounts[i] for i in settling])
        )
        if ((is_settled := rows & (change <= interval.base.accuracy * size)) == rows).all():
            break
    return is_settled, amounts


def _newton(
    cycled: Callable[[Sequence[Value], Any], list[Value]],
    start: Sequence[Any],
    is_live: Any,
    accuracy: float,
) -> tuple[Floats, Floats]:
    """The fixed point (..., states) that repeated dosing leads to, and (I − Φ)⁻¹ there."""
    n = len(start)
    x = np.stack(np.broadcast_arrays(*cycled(cycled(start, is_live), is_live), is_live)[:n], -1)
    is_live, eye = np.broadcast_to(is_live, x.shape[:-1]), np.eye(n)
    largest = reduce(np.maximum, map(np.abs, start), np.abs(x).max(axis=-1))
    limit, inverse = _BOUNDLESS * largest, np.zeros((*x.shape, n))
    for turn in range(_MOST_STEPS):
        found = cycled([Jet(x[..., i], {i: 1.0}, None) for i in range(n)], is_live)
        after, kept = np.empty(x.shape), np.zeros(inverse.shape)
        for i, value in enumerate(found):
            for key, part in jets.parts_of(value).items():
                (kept[..., i, key[0]] if key else after[..., i])[...] = part
        is_lost = is_live & ~(
            np.isfinite(kept).all(axis=(-1, -2)) & (np.abs(after).max(axis=-1) <= limit)
        )
        is_live = is_live & ~is_lost
        kept = np.where(is_live[..., None, None], kept, 0.0)
        # Damping makes a step follow the course of the dosing, and not go to an unstable point.
        is_present = (x != 0)[..., None] & (x != 0)[..., None, :]
        growth = np.abs(np.linalg.eigvals(kept * is_present)).max(axis=-1) - 1
        damping = np.maximum(max(0.01 * 0.03**turn, _LEAST_DAMPING), 2 * growth)[..., None, None]
        own = np.linalg.pinv((1 + damping) * eye - kept, rcond=0)
        step = np.einsum("...ij,...j->...i", own, after - x)
        new = after + np.einsum("...ij,...j->...i", kept, step)
        new = np.where((x >= 0) & (after >= 0), np.maximum(new, after / 10), new)
        scale = np.abs(x) + _TRACE * np.maximum(np.abs(x).max(axis=-1), largest)[..., None]
        is_settled = (np.abs(new - x) <= np.sqrt(accuracy) / 10 * scale).all(axis=-1)
        is_settled &= damping[..., 0, 0] <= np.maximum(-_UNDAMPED * growth, 100 * accuracy)
        x = np.where(is_lost[..., None], np.nan, np.where(is_live[..., None], new, x))
        inverse = np.where(is_live[..., None, None], own, inverse)
        is_live = is_live & ~is_settled
        if not is_live.any():
            break
    return np.where(is_live[..., None], np.nan, x), inverse
