"""Array arithmetic, recorded as a list of steps that a compiled loop can play back.

Run on wires in place of arrays, the jets and formulas write their own tape, so no rule of
differentiation is stated a second time and nothing is compiled for a particular model.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

LANES = 16
"""Subjects that are played side by side."""
OPERATIONS = (
    *("add", "multiply", "subtract", "divide", "where", "less", "less_equal", "equal", "power"),
    *("exp", "log", "sqrt", "sin", "cos", "tan", "tanh", "arctan", "arccos", "floor", "erf"),
)
_REWRITTEN: dict[str, Any] = {
    "negative": lambda a: a * -1.0,
    "greater": lambda a, b: np.less(b, a),
    "greater_equal": lambda a, b: np.less_equal(b, a),
    "not_equal": lambda a, b: 1.0 - np.equal(a, b),
    "logical_not": lambda a: 1.0 - a,
    **dict.fromkeys(("logical_and", "bitwise_and"), lambda a, b: a * b),
    "logical_or": lambda a, b: a + b - a * b,
}


class Tape:
    """Each wire is a register. The first are given, and each step writes a new one."""

    def __init__(self) -> None:
        self.steps: list[tuple[int, ...]] = []
        self.numbers: dict[float, int] = {}
        self.size, self._known = 0, dict[tuple[int, ...], Wire]()

    def wire(self) -> "Wire":
        self.size += 1
        return Wire(self, self.size - 1)

    def register(self, value: Any) -> int:
        if isinstance(value, Wire):
            return value.register
        if float(value) not in self.numbers:
            self.numbers[float(value)] = self.wire().register
        return self.numbers[float(value)]

    def record(self, operation: str, *values: Any) -> "Wire":
        if operation not in OPERATIONS:
            raise NotImplementedError(operation)
        step = (OPERATIONS.index(operation), *map(self.register, values), 0, 0)[:4]
        if step not in self._known:
            self._known[step] = self.wire()
            self.steps.append((*step, self._known[step].register))
        return self._known[step]


class Wire(NDArrayOperatorsMixin):
    """Stands for an array whose values are not known yet."""

    def __init__(self, tape: Tape, register: int) -> None:
        self.tape, self.register = tape, register

    def __array_ufunc__(self, function: Any, method: str, *values: Any, **options: Any) -> Any:
        name, last = function.__name__, values[-1]
        if name in _REWRITTEN:
            return _REWRITTEN[name](*values)
        if name == "power" and not isinstance(last, Wire) and last in (-3, -2, -1, 2, 3):
            whole = math.prod([values[0]] * (abs(int(last)) - 1), start=values[0])
            return whole if last > 0 else 1.0 / whole
        plain = [value for value in values if isinstance(value, Wire) or value != 1]
        return (
            plain[0] if name == "multiply" and len(plain) == 1 else self.tape.record(name, *values)
        )

    def __array_function__(self, function: Any, _: Any, values: Any, options: Any) -> Any:
        # A condition may hold for some entries and not for others.
        known = {"all": False, "any": True, "ndim": 1}
        name = function.__name__
        return known[name] if name in known else self.tape.record(name, *values)


def play(steps: Any, registers: Any) -> None:
    """For numba. `registers` is (registers, lanes), and a code is a place in `OPERATIONS`."""
    for k in range(len(steps)):
        code, a, b, c, to = steps[k, 0], steps[k, 1], steps[k, 2], steps[k, 3], steps[k, 4]
        if code == 0:
            for s in range(LANES):
                registers[to, s] = registers[a, s] + registers[b, s]
        elif code == 1:
            for s in range(LANES):
                registers[to, s] = registers[a, s] * registers[b, s]
        else:
            for s in range(LANES):
                registers[to, s] = applied(code, registers[a, s], registers[b, s], registers[c, s])


def applied(code: int, x: float, y: float, z: float) -> Any:
    if code < 5:
        return x - y if code == 2 else x / y if code == 3 else y if x != 0 else z
    if code < 8:
        return 1.0 * (x < y if code == 5 else x <= y if code == 6 else x == y)
    if code < 11:
        return x**y if code == 8 else np.exp(x) if code == 9 else np.log(x)
    if code < 14:
        return np.sqrt(x) if code == 11 else np.sin(x) if code == 12 else np.cos(x)
    if code < 17:
        return np.tan(x) if code == 14 else np.tanh(x) if code == 15 else np.arctan(x)
    return np.arccos(x) if code == 17 else np.floor(x) if code == 18 else math.erf(x)
