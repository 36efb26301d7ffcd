"""Array arithmetic, recorded as a list of steps that NumPy or a compiled loop can play back.

Run on wires in place of arrays, the jets and formulas write their own tape, so no rule of
differentiation is stated a second time and nothing is compiled for a particular model.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from etaproof.derivations.functions import PRIMITIVES
from etaproof.numerics.arithmetic.primitives import FOR_DERIVATIVES, in_floats
from etaproof.numerics.inputs import Floats

_BINARY = ("add", "multiply", "subtract", "divide", "power", "less", "less_equal", "equal")
OPERATIONS = (*_BINARY, "where", *PRIMITIVES, *FOR_DERIVATIVES)
Steps = NDArray[np.uint32]
"""Each row has a place in `OPERATIONS`, three registers to read, and one to write."""
_REWRITTEN: dict[str, Any] = {
    "negative": lambda a: a * -1.0,
    "greater": lambda a, b: np.less(b, a),
    "greater_equal": lambda a, b: np.less_equal(b, a),
    "not_equal": lambda a, b: 1.0 - np.equal(a, b),
    "logical_not": lambda a: 1.0 - a,
    **dict.fromkeys(("logical_and", "bitwise_and"), lambda a, b: a * b),
    "logical_or": lambda a, b: a + b - a * b,
}


@dataclass(frozen=True)
class Recording:
    """The inputs have the first registers, in the order in which their wires were made."""

    size: int
    numbers: dict[int, float]
    setup: Steps
    """What rests on the fixed inputs alone, and so is played once."""
    steps: Steps
    results: Steps


class Tape:
    def __init__(self) -> None:
        self._steps: dict[tuple[int, ...], int] = {}
        self._numbers: dict[float, int] = {}
        self._size = 0

    def wire(self) -> Wire:
        self._size += 1
        return Wire(self, self._size - 1)

    def register(self, value: Any) -> int:
        if isinstance(value, Wire):
            return value.register
        if float(value) not in self._numbers:
            self._numbers[float(value)] = self.wire().register
        return self._numbers[float(value)]

    def record(self, operation: str, *values: Any) -> Wire:
        read = [*map(self.register, values)] * 3
        read = sorted(read[:2]) * 2 if operation in ("add", "multiply") else read
        step = (OPERATIONS.index(operation), *read[:3])
        if step not in self._steps:
            self._steps[step] = self.wire().register
        return Wire(self, self._steps[step])

    def finished(self, results: Sequence[Any], inputs: int, varying: int) -> Recording:
        """Only the first `varying` inputs change between plays. Registers are used again."""
        outputs = list(map(self.register, results))
        needed, steps = set(outputs), []
        for step, target in reversed(self._steps.items()):
            if target in needed:
                needed.update(step[1:])
                steps.append((*step, target))
        moving, setup, loop = set(range(varying)), list[Any](), list[Any]()
        for step in reversed(steps):
            is_moving = not moving.isdisjoint(step[1:4])
            moving.update(step[4:] * is_moving)
            (loop if is_moving else setup).append(step)
        kept = [*range(inputs), *self._numbers.values(), *(step[4] for step in setup)]
        places, free, size = {old: new for new, old in enumerate(kept)}, list[int](), len(kept)
        last_read = {read: k for k, step in enumerate(loop) for read in step[1:4]}
        last_read |= dict.fromkeys([*kept, *outputs], -1)
        for k, step in enumerate(loop):
            places[step[4]] = free.pop() if free else size
            size = max(size, places[step[4]] + 1)
            free += [places[read] for read in set(step[1:4]) if last_read[read] == k]

        def placed(steps: list[Any]) -> Steps:
            rows = [(code, *(places[k] for k in registers)) for code, *registers in steps]
            return np.array(rows, dtype=np.uint32).reshape(-1, 5)

        numbers = {places[register]: number for number, register in self._numbers.items()}
        written = np.array([places[k] for k in outputs], dtype=np.uint32)
        return Recording(size, numbers, placed(setup), placed(loop), written)


class Wire(NDArrayOperatorsMixin):
    """Stands for an array whose values are not known yet."""

    def __init__(self, tape: Tape, register: int) -> None:
        self.tape, self.register = tape, register

    def applied(self, name: str, *values: Any) -> Wire:
        return self.tape.record(name, *values)

    def __array_ufunc__(self, function: Any, method: str, *values: Any, **options: Any) -> Any:
        name, last = function.__name__, values[-1]
        if name in _REWRITTEN:
            return _REWRITTEN[name](*values)
        if name == "power" and not isinstance(last, Wire) and last in (-3, -2, -1, 2, 3):
            whole = math.prod([values[0]] * (abs(int(last)) - 1), start=values[0])
            return whole if last > 0 else 1.0 / whole
        neutral = {"multiply": 1, "add": 0}.get(name)
        others = [value for value in values if isinstance(value, Wire) or value != neutral]
        return others[0] if len(others) < len(values) else self.tape.record(name, *values)

    def __array_function__(self, function: Any, _: Any, values: Any, options: Any) -> Any:
        return 1 if function is np.ndim else self.tape.record(function.__name__, *values)


def numpy_calls(steps: Steps, registers: Floats) -> list[Callable[[], Any]]:
    """Each plays one step on `registers`, which is (registers, members)."""
    rows, calls = list(registers), list[Callable[[], Any]]()
    for code, a, b, c, target in steps.tolist():
        name = OPERATIONS[code]
        if name in _BINARY:
            calls.append(partial(getattr(np, name), rows[a], rows[b], rows[target]))
        else:
            function: Any = np.where if name == "where" else in_floats(name)
            count = {"where": 3, "polygamma": 2}.get(name, 1)
            calls.append(
                partial(_store, rows[target], function, (rows[a], rows[b], rows[c])[:count])
            )
    return calls


def _store(target: Floats, function: Callable[..., Any], arguments: Sequence[Floats]) -> None:
    target[...] = function(*arguments)
