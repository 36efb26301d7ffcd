"""Solving ODEs to the working precision, by methods that are plain and slow."""

from collections.abc import Callable, Hashable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from operator import mul

import mpmath as mp

from etaproof.derivations.errors import InputError
from etaproof.numerics.reference.scope import Number

Vector = list[Number]
Slopes = Callable[[Number, Vector], tuple[Vector, Hashable]]
"""Also gives the outcomes of the comparisons that it made."""
_MOST_STEPS = 20_000
_SERIES_REACH = 8  # beyond it, a matrix exponential is faster than the series


def affine_parts(function: Callable[[Vector], Vector], size: int) -> tuple[list[Vector], Vector]:
    """The rows of its matrix, and its constant."""
    constant = function([mp.mpf(0)] * size)
    columns = [function([mp.mpf(i == j) for i in range(size)]) for j in range(size)]
    return [[column[i] - constant[i] for column in columns] for i in range(size)], constant


def linear_solution(
    rows: Sequence[Vector], constant: Vector, start: Vector, time: Number
) -> Vector:
    system = [[*row, own] for row, own in zip(rows, constant, strict=True)]
    if max(mp.fsum(map(abs, row)) for row in rows) * abs(time) > _SERIES_REACH:
        whole = mp.matrix([*system, [0] * (len(rows) + 1)])
        return list(mp.expm(whole * time) * mp.matrix([*start, 1]))[:-1]
    # Decimals are many times faster than mpmath's numbers. The series' cancellation costs 6 digits.
    with mp.extradps(6), localcontext(Context(mp.mp.dps, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])):
        scaled = [[Decimal(str(entry * time)) for entry in row] for row in system]
        total = [Decimal(str(amount)) for amount in start]
        term = [*total, Decimal(1)]  # the constant is in the first term alone
        for k in range(1, 10_000):
            term = [sum(map(mul, row, term, strict=False), Decimal()) / k for row in scaled]
            total, before = [a + b for a, b in zip(total, term, strict=True)], total
            if k > _SERIES_REACH and (total == before or any(a.is_nan() for a in total)):
                break
        return list(map(mp.mpmathify, total))


def solution(slopes: Slopes, start: Vector, time: Number, length: Number, steps: int) -> Vector:
    """Gragg's midpoint rule, extrapolated, in at least that many steps.

    A step is halved until it converges and no comparison changes within it. Once it is too short
    to matter, it is taken regardless, which carries it across a switch.
    """
    done, step, state = mp.mpf(0), length / steps, start
    shortest = (abs(time) + abs(length)) * mp.eps * 2**12
    for _ in range(_MOST_STEPS):
        step = min(step, length / steps, length - done, key=abs)
        if abs(step) > shortest:
            new = _extrapolated(slopes, state, time + done, step)
        else:
            new = _moved(state, slopes(time + done + step / 2, state)[0], step)
        if new is None:
            step /= 2
            continue
        if step == length - done:
            return new
        done, step, state = done + step, 2 * step, new
    raise InputError("the reference solver needs too many steps; the system may be stiff")


def _moved(state: Vector, slopes: Vector, step: Number) -> Vector:
    return [value + step * slope for value, slope in zip(state, slopes, strict=True)]


def _extrapolated(slopes: Slopes, start: Vector, time: Number, step: Number) -> Vector | None:
    first, outcomes = slopes(time, start)
    table: list[Vector] = []
    for k in range(1, 5 + mp.mp.dps // 3):
        h, before, state = step / (2 * k), start, _moved(start, first, step / (2 * k))
        for j in range(1, 2 * k + 1):
            own, seen = slopes(time + j * h, state)
            if seen != outcomes or not all(map(mp.isfinite, own)):
                return None
            if j < 2 * k:
                before, state = state, _moved(before, own, 2 * h)
        row = [[(a + b + h * c) / 2 for a, b, c in zip(state, before, own, strict=True)]]
        for back, earlier in enumerate(table, 1):
            weight = 1 / (mp.mpf(k) ** 2 / (k - back) ** 2 - 1)
            row.append([a + (a - b) * weight for a, b in zip(row[-1], earlier, strict=True)])
        table = row
        error = max(abs(a - b) for a, b in zip(row[-1], row[-min(2, k)], strict=True))
        if k > 1 and error <= mp.eps * 2**16 * max(*map(abs, row[-1]), mp.eps):
            return row[-1]
    return None
