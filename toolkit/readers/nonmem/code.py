"""Abbreviated code, as it runs in an estimation step."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import lark
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.functions import LogPhi
from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.model.model import TIME
from etaproof.readers.assignments import Program
from etaproof.readers.expressions import (
    LONGEST,
    as_condition,
    as_number,
    built,
    call,
    decimal,
    parser,
)
from etaproof.readers.nonmem.control import Problem, Record
from etaproof.readers.nonmem.parameters import Parameters
from etaproof.readers.runs import Unsupported

_COMPARISONS = {"EQ": "==", "EQN": "==", "NE": "!=", "NEN": "!=", "/=": "!="}
_COMPARISONS |= {"LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_SMALL = sp.Rational(28, 10**104)  # what NONMEM's protected functions put for zero


def _whole(x: Expression) -> Expression:
    return sp.Piecewise((-sp.floor(-x), x < 0), (sp.floor(x), True))


def _nonzero(x: Expression) -> Expression:
    return sp.Piecewise((_SMALL, call("abs", x) < _SMALL), (x, True))


_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    "ASIN": lambda x: sp.pi / 2 - sp.acos(x),
    "INT": _whole,
    "MOD": lambda a, b: a - b * _whole(a / b),
    "PHI": lambda x: sp.exp(LogPhi(x)),
    "GAMLN": lambda x: call("loggamma", x),
    "PLOG": lambda x: sp.log(call("max", x, _SMALL)),
    "PLOG10": lambda x: call("log10", call("max", x, _SMALL)),
    "PEXP": lambda x: sp.exp(call("min", x, sp.Integer(100))),
    "PSQRT": lambda x: sp.sqrt(call("max", x, sp.S.Zero)),
    "PDZ": lambda x: 1 / _nonzero(x),
    "PZR": _nonzero,
    "PNP": lambda x: call("max", x, _SMALL),
    "PHE": lambda x: call("min", x, sp.Integer(100)),
    "PNG": lambda x: call("max", x, sp.S.Zero),
}
_PLAIN = ("LOG", "LOG10", "EXP", "SQRT", "SIN", "COS", "TAN", "ACOS", "ATAN", "ABS", "MIN", "MAX")
# Setting one of these changes the likelihood or the kinetics by a rule that is not built.
_RESERVED = re.compile(
    r"YLO|YUP|CT(LO|UP|LW|UW)|I_SS|[TX]SCALE|PRED_IGNORE_DATA\w*|RPT\w*|CORRL2.*"
)
COUNTERS = ("NEWIND", "NIREC", "NDREC")
_CALLS = {"ONCE": 1, "NEW": 0, "EVERY": -1, "NON": -2, "OBS": 0}


def amount(number: int) -> Expression:
    return sp.Symbol(f"A({number})")


def eta(number: int) -> Expression:
    return sp.Symbol(f"ETA({number})")


def column(block: str, name: str) -> Expression:
    """$PK has columns of its own, since it need not be called with every record."""
    return sp.Symbol(f"{'PK' if block == 'PK' else 'DATA'}.{name}")


class Code:
    """Run its blocks in order. `program` then holds each variable's last value."""

    def __init__(
        self,
        problem: Problem,
        parameters: Parameters,
        columns: Mapping[str, str],
        replace: Callable[[str], str],
        constants: Mapping[str, int],
    ) -> None:
        self.problem, self.parameters, self.columns = problem, parameters, columns
        self._replace, self._constants = (
            replace,
            {"ICALL": 2, "COMACT": 0, "NPDE_MODE": 0, "A_0FLG": 1, **constants},
        )
        self.program, self.block, self.states = Program(self._held), "", 0
        self.rounding: dict[Expression, float] = {}
        self.verbatim: list[str] = []
        """The places of lines of Fortran, which are passed over."""
        self.calls: dict[str, int] = {}
        """Each block's CALLFL, where it sets one."""
        self.held: dict[str, Expression] = {}
        """For variables that a record may leave unassigned."""
        self.reads: dict[str, set[Expression]] = {}
        """Each variable's values that the code has used."""
        self.earlier: dict[str, tuple[Expression, str]] = {}
        """For variables that are read before they are assigned, with the place."""
        self.random: set[str] = set()
        """Those of `earlier` that depend on an eta."""
        self.epsilons = [sp.Symbol(f"EPS({k + 1})") for k in range(len(parameters.sigma.value))]
        self._rules = {"name": self._name, "call": self._call, "compared": _compared}

    def run(self, block: str) -> None:
        self.block = block
        for record in self.problem.all(block):
            for place, line in self._statements(record):
                self.program.place = place
                try:
                    self._statement(parser("nonmem/code.lark").parse(line))
                except lark.UnexpectedInput:
                    if self.program.is_reached or re.match(r"(ELSE|END)?\s*IF\b", line):
                        raise self.program.refusal(
                            f"{line[:60]} is no statement that is read"
                        ) from None
                except Unsupported:
                    raise
                except InputError as error:
                    raise self.program.refusal(str(error)) from None
        self.program.require_closed()

    def _statements(self, record: Record) -> Iterator[tuple[str, str]]:
        begun = ""
        for number, text in record.lines:
            place, line = f"{record.path}, line {number}", begun + text.upper()
            begun = line[:-1] if line.endswith("&") and len(line) < LONGEST else ""
            if line.startswith('"'):
                self.verbatim.append(place)
            elif heading := re.fullmatch(r"\((.*)\)", line):
                words = [flag for word, flag in _CALLS.items() if word in heading[1]]
                for flag in re.findall(r"CALLFL\s*=\s*(-?[0-9])", line) or words[:1]:
                    self.calls[record.name] = int(flag)
            elif line and not begun and not re.fullmatch(r"INCLUDE\s+\S*NONMEM_RESERVED\S*", line):
                if len(line := self._replace(line)) > LONGEST:
                    raise Unsupported(
                        f"{place}: a statement may have {LONGEST:,} characters at most"
                    )
                yield place, line

    def _statement(self, tree: Any) -> None:
        program, parts = self.program, tree.children

        def condition() -> Any:
            return as_condition(built(parts[0], self._rules))

        if tree.data in ("guarded", "if_then"):
            program.begin_if(condition)
            if tree.data == "guarded":
                self._statement(parts[1])
                program.end_if()
        elif tree.data == "else_if":
            program.branch(condition)
        elif tree.data == "otherwise":
            program.branch()
        elif tree.data == "end_if":
            program.end_if()
        elif program.is_reached and tree.data == "assignment":
            self._assign(parts[0], as_number(built(parts[1], self._rules)))
        elif program.is_reached and tree.data == "exit":
            program.current.setdefault("exit", sp.S.Zero)
            program.assign("exit", sp.S.One)
        elif program.is_reached and tree.data == "foreign":
            raise program.refusal(f"{parts[0][:40]} is not supported")

    def _assign(self, target: Any, value: Expression) -> None:
        name, *indices = (built(part, self._rules) for part in target.children)
        if not all(index.is_Integer for index in indices):
            raise self.program.refusal(f"a subscript of {name} is not a whole number")
        name = "A_0" if name == "A_INITIAL" else name
        name += f"({','.join(map(str, indices))})" if indices else ""
        if _RESERVED.fullmatch(name) or name in self.columns:
            raise self.program.refusal(f"setting {name} is not supported")
        if name == "CALLFL" and value.is_Integer:
            self.calls[self.block] = int(value)
        self.program.assign(name, value)

    def _held(self, name: str) -> Expression:
        self.program.places.setdefault(f"{name}#held", self.program.place)
        return self.held.setdefault(name, sp.Symbol(f"{name}#held"))

    def _name(self, name: str) -> Expression:
        if name in self.program.current:
            self.reads.setdefault(name, set()).add(self.program.current[name])
            return self.program.current[name]
        if name in self._constants:
            return sp.Integer(self._constants[name])
        if name == "T" and self.block == "DES":
            return TIME
        if name in self.columns or name in COUNTERS:
            return column(self.block, self.columns.get(name, name))
        symbol = sp.Symbol(f"EARLIER.{name}")
        return self.earlier.setdefault(name, (symbol, self.program.place))[0]

    def _call(self, name: str, *parts: Any) -> Expression:
        plain = name[1:] if name[0] == "D" and name[1:] in _PLAIN else name
        if plain in _PLAIN:
            return call(plain, *parts)
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(self.program.define(name, as_number(p)) for p in parts))
        if not all(part.is_Integer and part > 0 for part in map(as_number, parts)):
            return self.program.obstacle(f"{name} is no known function, or its subscript varies")
        return self.element(name, *map(int, parts))

    def element(self, name: str, *indices: int) -> Expression:
        label, parameters = f"{name}({','.join(map(str, indices))})", self.parameters
        arrays = {"THETA": parameters.theta, "OMEGA": parameters.omega, "SIGMA": parameters.sigma}
        arrays |= {"ETA": parameters.omega, "EPS": parameters.sigma, "ERR": parameters.sigma}
        if name == "A" and len(indices) == 1:
            if self.block == "PK" or indices[0] > self.states:
                where = "in $PK" if self.block == "PK" else "for the output compartment"
                return self.program.obstacle(f"{label} {where} is not supported")
            return amount(indices[0])
        if name not in arrays:
            return self._name(label)
        if max(indices) > len(arrays[name].value) or len(indices) > 1 + (
            name in ("OMEGA", "SIGMA")
        ):
            return self.program.obstacle(f"{label} has no value among the run's parameters")
        if name in ("ETA", "EPS", "ERR"):
            return eta(indices[0]) if name == "ETA" else self.epsilons[indices[0] - 1]
        at = (indices[0] - 1,) if name == "THETA" else (max(indices) - 1, min(indices) - 1)
        symbol, entry = sp.Symbol(f"{name}({','.join(str(k + 1) for k in at)})"), arrays[name][at]
        self.program.definitions[symbol] = decimal(float(entry.value))
        self.rounding[symbol] = float(entry.error)
        return symbol


def _compared(left: Any, mark: str, right: Any) -> Any:
    return sp.Rel(as_number(left), as_number(right), _COMPARISONS.get(mark.strip("."), mark))
