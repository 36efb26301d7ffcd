"""Variables that keep their value from one record to the next, worked out as data columns.

Where no condition assigns it, NM-TRAN sets a variable that depends on an eta to zero. Any other
keeps the value that it had on the record before, even if that was another subject's.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import sympy as sp

from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.model import TIME
from etaproof.readers.nonmem.code import Code
from etaproof.readers.runs import Unsupported

_MOST_PASSES = 30


def _is_random(code: Code, value: Expression) -> bool:
    used = code.program.reached_from([value])
    return TIME in used or any(str(s).startswith(("ETA(", "EPS(", "A(")) for s in used)


def settle_unassigned(code: Code, columns: Mapping[Expression, Floats]) -> None:
    """Defines what each variable is on a record where no condition assigns it."""
    program = code.program

    def is_ever_unassigned(value: Expression, held: Expression) -> bool:
        unknown = dict.fromkeys(program.reached_from([value]) - program.definitions.keys(), 0.0)
        with np.errstate(all="ignore"):
            at = Formulas({**unknown, **columns, held: np.nan}, program.definitions)
            return bool(np.isnan(at(value)).any())

    for name, held in code.held.items():
        last = program.current[name]
        # Read while it still holds the record before's value, a random variable is a recursion.
        early = (value for value in code.reads.get(name, ()) if not _is_random(code, value))
        if _is_random(code, last) and not any(is_ever_unassigned(value, held) for value in early):
            program.definitions[held] = sp.S.Zero
        else:
            own = sp.Symbol(f"EARLIER.{name}"), program.places.get(str(held), program.place)
            program.definitions[held] = code.earlier.setdefault(name, own)[0]
    code.random = {
        name for name in code.earlier if _is_random(code, program.current.get(name, sp.S.Zero))
    }


def carried_for(code: Code, expressions: Iterable[Expression]) -> dict[Expression, Expression]:
    """Each carried value that they need, with what gives it on the record before."""
    program, expressions = code.program, list(expressions)
    carried: dict[Expression, Expression] = {}
    while True:
        used = program.reached_from([*expressions, *carried.values()])
        new = {k: v for k, v in code.earlier.items() if v[0] in used and v[0] not in carried}
        if not new:
            return carried
        for name, (symbol, place) in new.items():
            if name not in program.current:
                raise Unsupported(f"{place}: {name} is not defined, or is not supported")
            if name in code.random:
                problem = "depends on an eta and is carried over between records"
                raise Unsupported(f"{place}: {name} {problem}, which is not supported")
            if code.calls.get("PK", -1) >= 0 or code.calls.get("ERROR", -1) >= 0:
                raise Unsupported(f"{place}: carrying {name} over is not supported with CALLFL")
            carried[symbol] = program.current[name]


def carried_columns(
    code: Code,
    carried: Mapping[Expression, Expression],
    columns: Mapping[Expression, Floats],
    first: Flags,
) -> dict[Expression, Floats]:
    """All subjects step through their records together, until each starts as the last one ends."""
    definitions = code.program.needed_by(carried.values())
    used = code.program.reached_from(carried.values()) & columns.keys()
    begins = np.flatnonzero(first)
    lengths = np.diff(begins, append=len(first))
    values = np.zeros((len(carried), len(first) + 1))
    for _ in range(_MOST_PASSES if carried else 0):
        state = values[:, begins].copy()
        for turn in range(lengths.max()):
            live = lengths > turn
            rows = begins[live] + turn
            values[:, rows] = state[:, live]
            known = {s: columns[s][rows] for s in used} | dict(
                zip(carried, state[:, live], strict=True)
            )
            with np.errstate(all="ignore"):
                for row, value in zip(
                    state, map(Formulas(known, definitions), carried.values()), strict=True
                ):
                    row[live] = value
        if np.array_equal(values[:, begins[1:]], state[:, :-1], equal_nan=True):
            break
        values[:, begins[1:]] = state[:, :-1]
    else:
        if carried:
            names = ", ".join(str(symbol).partition(".")[2] for symbol in carried)
            raise Unsupported(f"{code.problem.path}: {names} is carried across too many subjects")
    return dict(zip(carried, values[:, :-1], strict=True))
