"""A Monolix structural model: equations, pkmodel and the PK macros."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics.model.expressions import TIME
from etaproof.readers.code.assignments import Program
from etaproof.readers.code.expressions import as_condition, as_number, built, call
from etaproof.readers.files import Unsupported
from etaproof.readers.monolix.project import Mlxtran, listed, literal

Arguments = dict[str, Any]
_LABELS = ("amount", "concentration", "target", "cmt", "from", "to", "adm", "type")
_DOSING = ("adm", "type", "Tlag", "p", "ka", "Tk0")
_MACROS = {
    "compartment": ("cmt", "amount", "volume", "concentration"),
    "peripheral": ("amount", "volume", "concentration"),
    "effect": ("cmt", "ke0", "concentration"),
    "transfer": ("from", "to", "kt"),
    "elimination": ("cmt", "V", "k", "Cl", "Vm", "Km"),
    "depot": ("target", *_DOSING),
    **dict.fromkeys(("oral", "absorption", "iv"), ("cmt", *_DOSING)),
    "pkmodel": (
        *("Tlag", "p", "ka", "Tk0", "V", "k", "Cl", "Vm", "Km"),
        *("k12", "k21", "k13", "k31", "ke0"),
    ),
}
_LIBRARY = re.compile(r"lib:(?:bolus|infusion|oral[01])_[123]cpt_(\w+)\.txt")
_LIBRARY_NAMES = re.compile("Tlag|Tk0|ka|Vm|Km|Cl|k[123]{2}|k|V[123]?|Q[23]?")


@dataclass(frozen=True)
class Route:
    """How the doses of one administration type reach one state."""

    administration: str
    state: Expression
    lag: Expression
    fraction: Expression
    duration: Expression | None


class Structure:
    def __init__(self) -> None:
        self.program = Program(lambda name: sp.S.Zero)
        self.program.current["t"] = TIME
        self.odes: dict[Expression, Expression] = {}
        self.routes: list[Route] = []
        self._compartments: dict[str, tuple[Expression, Expression]] = {}
        self._rules: dict[str, Callable[..., Expression]] = {
            "name": self.value,
            "call": partial(call, language="monolix"),
            "compared": _compared,
        }
        self._rules |= dict.fromkeys(("string", "group", "pair"), self._no_formula)

    def value(self, name: str) -> Expression:
        known = self.program.current.get(name)
        if known is None:
            return self.program.obstacle(f"{name} is not defined, or is not supported")
        return known

    def _no_formula(self, *_: object) -> Expression:
        return self.program.obstacle("this is no formula")

    def run(self, file: Mlxtran, section: str) -> None:
        statements, program = list(file.statements(section, "PK", "EQUATION")), self.program
        for _, tree in statements:
            if tree.data == "assignment" and (name := str(literal(tree.children[0]))).startswith(
                "ddt_"
            ):
                program.current[name[4:]] = self._state(name[4:])
        for program.place, tree in statements:
            try:
                self._statement(tree.data, tree.children)
            except Unsupported:
                raise
            except InputError as error:
                raise program.refusal(str(error)) from None
        program.require_closed()
        for name, slope in program.current.items():
            if name.startswith("ddt_"):
                self.odes[self._state(name[4:])] += slope

    def initial(self) -> dict[Expression, Expression]:
        given = {state: self.program.current.get(f"{str(state)[2:-1]}_0") for state in self.odes}
        return {state: value for state, value in given.items() if value is not None}

    def _state(self, name: str) -> Expression:
        state = sp.Symbol(f"A({name})")
        self.odes.setdefault(state, sp.S.Zero)
        return state

    def _statement(self, kind: str, parts: list[Any]) -> None:
        program = self.program
        if kind in ("if_then", "else_if"):
            begin = program.begin_if if kind == "if_then" else program.branch
            begin(lambda: as_condition(built(parts[0], self._rules)))
        elif kind == "otherwise":
            program.branch()
        elif kind == "end_if":
            program.end_if()
        elif kind == "call":
            self._macro(str(parts[0]), self._arguments(parts))
        elif parts[1].data == "call" and parts[1].children[0] == "pkmodel":
            self.pkmodel(listed(literal(parts[0])), self._arguments(parts[1].children))
        else:
            program.assign(str(literal(parts[0])), as_number(built(parts[1], self._rules)))

    def _arguments(self, parts: list[Any]) -> Arguments:
        macro, given = str(parts[0]), {}
        if macro not in _MACROS:
            raise self.program.refusal(f"the macro {macro} is not supported")
        for entry in parts[1:]:
            key, value = entry.children if entry.data == "pair" else (entry, entry)
            name = str(literal(key))
            if name not in _MACROS[macro] and not (macro == "peripheral" and _link(name)):
                raise self.program.refusal(f"{name} in {macro} is not supported")
            is_label = name in _LABELS
            given[name] = (
                str(literal(value))
                if is_label
                else self.program.define(name, as_number(built(value, self._rules)))
            )
        return given

    def library(self, name: str, place: str) -> None:
        """A PK model of Monolix's own library, whose name lists its parameters."""
        self.program.place, found = place, _LIBRARY.fullmatch(name)
        names = _LIBRARY_NAMES.findall(found[1]) if found else []
        if not found or "".join(names) != found[1]:
            raise self.program.refusal(
                f"the library model {name} is not known; save its text as a file"
            )
        given = {name.replace("V1", "V"): self.value(name) for name in names}
        for flow, k in (("Q", 2), ("Q2", 2), ("Q3", 3)):
            if (q := given.pop(flow, None)) is not None:
                given |= {
                    f"k1{k}": q / self._need(given, "V"),
                    f"k{k}1": q / self._need(given, f"V{k}"),
                }
        self.pkmodel(["Cc"], given)

    def pkmodel(self, outputs: list[str], given: Arguments) -> None:
        own = f"pkmodel{len(self.odes)}"
        self._compartment(own, {"volume": self._need(given, "V"), "concentration": outputs[0]})
        for k in (k for k in (2, 3) if f"k1{k}" in given):
            self._compartment(f"{own}.{k}", {})
            self._flow(own, f"{own}.{k}", given[f"k1{k}"])
            self._flow(f"{own}.{k}", own, self._need(given, f"k{k}1"))
        self._macro("elimination", given | {"cmt": own})
        self._macro("oral", given | {"cmt": own, "adm": ""})
        for name in outputs[1:]:
            self._macro("effect", given | {"cmt": own, "concentration": name})

    def _need(self, given: Mapping[str, Any], name: str) -> Expression:
        if name not in given:
            raise self.program.refusal(f"{name} is missing here")
        return given[name]

    def _compartment(self, label: str, given: Arguments) -> None:
        state = self._state(given.get("amount", f"cmt {label}"))
        volume = given.get("volume", sp.S.One)
        self._compartments[label] = state, volume
        for key, value in (("amount", state), ("concentration", state / volume)):
            if key in given:
                self.program.assign(given[key], value)

    def _flow(self, source: str, target: str, rate: Expression) -> None:
        leaves, enters = (self._need(self._compartments, label)[0] for label in (source, target))
        flow = self.program.define("k", rate) * leaves
        self.odes[leaves] -= flow
        self.odes[enters] += flow

    def _macro(self, name: str, given: Arguments) -> None:
        label = str(given.get("cmt", "1"))
        if name == "compartment":
            self._compartment(label, given)
        elif name == "transfer":
            self._flow(given.get("from", "1"), given.get("to", "1"), self._need(given, "kt"))
        elif name == "peripheral":
            links = {link: rate for key, rate in given.items() if (link := _link(key))}
            for new in sorted({end for link in links for end in link} - self._compartments.keys()):
                self._compartment(new, given)
            for (source, target), rate in links.items():
                self._flow(source, target, rate)
        elif name == "depot":
            known = self.program.current.get(self._need(given, "target"))
            self._route(known if known in self.odes else self._state(given["target"]), given)
        else:
            state, volume = self._need(self._compartments, label)
            self._on_compartment(name, state, volume, given)

    def _on_compartment(
        self, name: str, state: Expression, volume: Expression, given: Arguments
    ) -> None:
        volume = given.get("V", volume)
        if name == "effect":
            effect = self._state(label := self._need(given, "concentration"))
            self.odes[effect] += self._need(given, "ke0") * (state / volume - effect)
            self.program.assign(label, effect)
        elif name != "elimination":
            self._route(state, given)
        elif "Vm" in given:
            self.odes[state] -= given["Vm"] * state / (volume * self._need(given, "Km") + state)
        else:
            self.odes[state] -= state * (
                given["k"] if "k" in given else self._need(given, "Cl") / volume
            )

    def _route(self, state: Expression, given: Arguments) -> None:
        if "ka" in given:
            target, state = state, self._state(f"depot {len(self.routes) + 1}")
            self.odes[state] -= given["ka"] * state
            self.odes[target] += given["ka"] * state
        kind = str(given.get("adm", given.get("type", "1")))
        lag, share = given.get("Tlag", sp.S.Zero), given.get("p", sp.S.One)
        self.routes.append(Route(kind, state, lag, share, given.get("Tk0")))


def _link(name: str) -> tuple[str, str] | None:
    found = re.fullmatch(r"k([0-9])([0-9])", name) or re.fullmatch(r"k_?([0-9]+)_([0-9]+)", name)
    return (found[1], found[2]) if found else None


def _compared(left: Expression, mark: str, right: Expression) -> Expression:
    return sp.Rel(as_number(left), as_number(right), mark.replace("~", "!"))
