"""A compiled solver for stiff or long ODE systems, in which each subject takes its own steps.

It extrapolates the linearly implicit Euler method, which keeps its order under any approximate
Jacobian. So the states' own small Jacobian serves for all their derivatives in the etas too.
SciPy's solvers share their steps among subjects and call Python at each, and took 20 to 100 times
as long on real stiff models.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from etaproof.numerics.arithmetic.tape import LANES, applied, play
from etaproof.numerics.jit import compiled

_MOST_STEPS, _SHORTEST = 3000, 1e-13


@cache
def solver() -> Callable[..., None]:
    def signature(types: Any) -> Any:
        whole, real = types.uint32, types.float64
        return types.void(
            *(whole[:, ::1],) * 4, real[:, ::1], real[:, :, ::1], real[::1], types.int64, real
        )

    return compiled(_solve, (play, applied, _invert, _advance), signature)


def _invert(matrix: Any) -> None:
    """In place, for (n, n, lanes). A poor pivot only makes a step fail, and be shortened."""
    n = len(matrix)
    factor = np.empty(LANES)
    for k in range(n):
        for s in range(LANES):
            factor[s], matrix[k, k, s] = 1 / matrix[k, k, s], 1.0
        for j in range(n):
            for s in range(LANES):
                matrix[k, j, s] *= factor[s]
        for i in range(n):
            if i != k:
                for s in range(LANES):
                    factor[s], matrix[i, k, s] = matrix[i, k, s], 0.0
                for j in range(n):
                    for s in range(LANES):
                        matrix[i, j, s] -= factor[s] * matrix[k, j, s]


def _advance(registers: Any, slopes: Any, inverse: Any, length: Any, change: Any) -> None:
    """One Euler step. Register 0 is the time, and the states' registers follow it."""
    n, parts = slopes.shape
    for p in range(parts):
        for i in range(n):
            for s in range(LANES):
                change[i, s] = 0.0
            for j in range(n):
                source = slopes[j, p]
                for s in range(LANES):
                    change[i, s] += inverse[i, j, s] * registers[source, s]
        for i in range(n):
            for s in range(LANES):
                registers[1 + i * parts + p, s] += length[s] * change[i, s]
    for s in range(LANES):
        registers[0, s] += length[s]


def _solve(
    steps: Any,
    jacobian_steps: Any,
    slopes: Any,
    jacobian: Any,
    registers: Any,
    state: Any,
    floor: Any,
    order: int,
    accuracy: float,
) -> None:
    """Carries `state` (states, derivatives, lanes) from 0 to 1; it is NaN in a lane that fails.

    `slopes` and `jacobian` give the registers in which the two lists of steps leave those.
    """
    n, parts, _ = state.shape
    size, flat = n * parts, state.reshape(n * parts, LANES)
    now, length, short = np.zeros(LANES), np.ones(LANES), np.empty(LANES)
    error, peak, change = np.empty(LANES), np.zeros((n, LANES)), np.empty((n, LANES))
    matrix, inverse = np.empty((n, n, LANES)), np.empty((n, n, LANES))
    table = np.empty((order, size, LANES))
    for turn in range(_MOST_STEPS):
        for row in range(order):
            for s in range(LANES):
                registers[0, s], short[s] = now[s], length[s] / (row + 1)
            for k in range(size):
                for s in range(LANES):
                    registers[1 + k, s] = flat[k, s]
            for substep in range(row + 1):
                play(steps, registers)
                if row == 0:
                    play(jacobian_steps, registers)
                if substep == 0:
                    for i in range(n):
                        for j in range(n):
                            for s in range(LANES):
                                if row == 0:
                                    entry = registers[jacobian[i, j], s]
                                    matrix[i, j, s] = entry if np.isfinite(entry) else 0.0
                                inverse[i, j, s] = (i == j) - short[s] * matrix[i, j, s]
                    _invert(inverse)
                _advance(registers, slopes, inverse, short, change)
            # Aitken and Neville's scheme. The best value ends in row 0, and the next best in row 1.
            for k in range(size):
                for s in range(LANES):
                    table[row, k, s] = registers[1 + k, s]
            for back in range(row - 1, -1, -1):
                weight = (back + 1) / (row - back)
                for k in range(size):
                    for s in range(LANES):
                        later = table[back + 1, k, s]
                        table[back, k, s] = later + weight * (later - table[back, k, s])
        for s in range(LANES):
            error[s] = 0.0
        for i in range(n):
            for s in range(LANES):
                peak[i, s] = max(peak[i, s], abs(state[i, 0, s]))
                change[i, s] = floor[s] + peak[i, s] / 100 + abs(table[0, i * parts, s])
            for k in range(i * parts, (i + 1) * parts):
                for s in range(LANES):
                    gap = (table[0, k, s] - table[1, k, s]) / (change[i, s] + abs(table[0, k, s]))
                    error[s] += gap * gap
        is_done = True
        for s in range(LANES):
            ratio = np.sqrt(error[s] / size) / accuracy
            if length[s] > 0 and ratio <= 1:
                now[s] += length[s]
                for k in range(size):
                    flat[k, s] = table[0, k, s]
            growth = min(0.8 / max(ratio, 1e-30) ** (1 / order), 8.0) if ratio < 1e9 else 0.1
            left = 1 - now[s]
            length[s] = min(length[s] * max(growth, 0.1), left) if left > 1e-15 else 0.0
            if length[s] > 0 and (length[s] < min(_SHORTEST, left) or turn == _MOST_STEPS - 1):
                flat[0, s], length[s] = np.nan, 0.0
            is_done = is_done and length[s] == 0
        if is_done:
            return
