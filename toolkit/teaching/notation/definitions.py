"""Equations that give a name its meaning: `K = …`, `l(η) = …`, `ω^2 = …`, `−2 log L = …`."""

import re
from dataclasses import dataclass

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.readers.code.symbol_names import NAME, normal_name, stem_of
from etaproof.teaching.notation.moments import MOMENTS
from etaproof.teaching.notation.names import Function, Names
from etaproof.teaching.notation.operations import alike, as_scalar, number
from etaproof.teaching.notation.readings import Doubt
from etaproof.teaching.notation.sides import Side
from etaproof.teaching.notation.syntax import Factor, Formula, only_factor, whole_number
from etaproof.teaching.notation.usage import name_of
from etaproof.teaching.notation.words import SDS

_LOG_NAMES = re.compile(r"(?i)[lℓq]|ll|ofv|obj|n?log_?(?:l|p|lik|post)[a-z]*")


@dataclass(frozen=True)
class Head:
    """A name as it stands alone on one side."""

    name: str
    parameters: tuple[str, ...] = ()
    logarithm: Expression | None = None
    """The side is this multiple of the name's logarithm."""
    is_squared: bool = False

    @property
    def is_density(self) -> bool:
        return "(" in self.name or self.name in ("p", "L")

    @property
    def is_built_in(self) -> bool:
        """As E(x), log e and π are."""
        is_moment = self.name in MOMENTS and bool(self.parameters)
        return is_moment or self.name == "π" or (self.name == "e" and self.logarithm is not None)

    @property
    def is_log_density(self) -> bool:
        return self.logarithm is not None or bool(_LOG_NAMES.fullmatch(stem_of(self.name)))

    @property
    def variable(self) -> str:
        """What it is a function of, if it says."""
        inner = re.search(rf"\(({NAME})", self.name)
        return inner[1] if inner else next(iter(self.parameters), "")


def head_of(formula: Formula) -> Head | None:
    factors = [own for own in formula[0] if own.kind != "times"]
    logarithm, kinds = None, [own.kind for own in factors]
    if "function" in kinds:
        before, (log, *factors) = (
            factors[: kinds.index("function")],
            factors[kinds.index("function") :],
        )
        text = "".join(own.text for own in before).replace("−", "-")
        if log.text not in ("log", "ln") or not re.fullmatch("-?2?", text):
            return None
        logarithm = number(text + "1" * (not text.endswith("2")))
        if len(factors) == 1 and factors[0].kind == "round" and len(factors[0].parts[0]) == 1:
            factors = [*factors[0].parts[0][0]] if not factors[0].marks else []
    if len(formula) > 1 or not factors or factors[0].kind not in ("name", "density"):
        return None
    first, *rest = factors
    name = first.word if first.kind == "density" else name_of(first)
    if first.marks:
        (mark, *others), is_sd = first.marks, stem_of(name) in SDS
        is_squared = mark.parts and whole_number(mark.parts[0]) == 2
        return (
            Head(name, (), logarithm, True) if is_squared and is_sd and not rest + others else None
        )
    parameters = _parameters(rest[0]) if len(rest) == 1 else ()
    return Head(name, parameters, logarithm) if parameters or not rest else None


def _parameters(bracket: Factor) -> tuple[str, ...]:
    found = [only_factor(part) for part in bracket.parts]
    if bracket.kind != "round" or bracket.marks or bracket.given:
        return ()
    return tuple(name_of(own) for own in found if own and own.kind == "name") * all(
        own and own.kind == "name" for own in found
    )


def is_new(head: Head, formula: Formula, names: Names, may_be_declared: bool) -> bool:
    """Whether `head = formula` can only be a definition."""
    name = head.name
    used = names.named_in(formula)
    if name in used or name in names.functions or head.is_built_in:
        return False
    if not names.is_free(name):
        return may_be_declared and names.is_symbol(name) and name not in names.used
    if "(" in name or len(pieces := names.pieces(name)) == 1:
        return not (re.fullmatch("I_.|𝟙.*|[∂∇].*", name) or name in names.usage.indices)
    advice = f"begin the line with 'let', or write {' '.join(pieces)}"
    doubt = Doubt(name, "a new name", " times ".join(pieces), advice)
    return not used & set(pieces) and not names.reading.takes_other(doubt)


def define(head: Head, side: Side, names: Names) -> None:
    """What was declared of the name, if anything, is then assumed of the formula."""
    value, names.spelt[head.name] = side.value, side.names
    if head.logarithm is not None:
        value = sp.exp(as_scalar(value, "take exp of") / head.logarithm)
    if head.is_squared:
        value = sp.sqrt(as_scalar(value, "take the root of"))
    old = names.meanings.pop(head.name, None)
    if old is not None and old.is_Matrix:
        value = alike(old, value)[1]
    if head.parameters:
        parameters = tuple(names.meaning(normal_name(own)) for own in head.parameters)
        if not all(own.is_symbol for own in parameters):
            raise InputError(f"the arguments of {head.name} must be variables")
        names.functions[head.name] = Function(parameters, value)
    else:
        names.meanings[head.name] = value
    for claim in [] if old is None or names.is_bound else _assumed(old, value, names):
        names.assume(claim)


def _assumed(old: Expression, value: Expression, names: Names) -> list[Claim]:
    facts = Definiteness(names.claim(value, "=", value))
    if old in names.kinds["spd"] and not facts.sign(value):
        return [names.claim(value, ">", sp.S.Zero)]
    if not old.is_Matrix and old.is_positive:
        scalar = as_scalar(value, "give a number the value")
        return [] if facts.meets_assumptions(scalar, old) else [names.claim(scalar, ">", sp.S.Zero)]
    return []
