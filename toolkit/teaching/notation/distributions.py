"""Lines such as `η ~ N(0, ω^2)` and `y | η ~ N(Z η, R)`."""

import re

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.kernel.joint_normal import JointNormal, as_matrix
from etaproof.derivations.prover.reading import declaration
from etaproof.readers.code.symbol_names import NAME, normal_name
from etaproof.teaching.notation.macros import JOIN
from etaproof.teaching.notation.moments import moment
from etaproof.teaching.notation.names import Names
from etaproof.teaching.notation.operations import IDENTITY, with_size
from etaproof.teaching.notation.sides import Side, side_of
from etaproof.teaching.notation.syntax import parsed_list

_NAMES = rf"{NAME}(?: *, *{NAME})*"
_LEFT = re.compile(rf"({_NAMES}) *(?:\| *({_NAMES}) *)?")
_RIGHT = re.compile(
    rf"[ {JOIN}]*(?:N|Normal|MVN)(?:_[a-z])?[ {JOIN}]*\((.*)\)"
    r"(?:,? *\(?independent(?:ly)?(?: of \S+)?\)?)?"
)


def read_normal(names: Names, line: str) -> list[tuple[Side, Side]]:
    """It declares a new variable. Of one that is random already, it claims these equalities."""
    before, _, after = line.partition("~")
    left, right = _LEFT.fullmatch(re.sub(f"[◆{JOIN}]", "", before)), _RIGHT.fullmatch(after)
    if not (left and right):
        raise InputError(
            "a distribution is normal, and has a line to itself, as in x ~ N(m, S) or "
            "y | η ~ N(Z η, R)"
        )
    parts = [side_of(own, names) for own in parsed_list(right[1])]
    if len(parts) != 2:
        raise InputError("N takes a mean and a variance, as in x ~ N(0, ω^2)")
    listed, given = ([normal_name(k) for k in re.findall(NAME, own or "")] for own in left.groups())
    earlier, claims = [own.variable for own in names.normal], list[tuple[Side, Side]]()
    for name in listed:
        is_random = name in names.meanings and names.meanings[name].has(*earlier)
        if is_random and (given or not names.is_symbol(name)):
            claims += _claimed(names, name, given, parts)
        else:
            _declare(names, name, given, [own.value for own in parts])
    return claims


def _claimed(
    names: Names, name: str, given: list[str], parts: list[Side]
) -> list[tuple[Side, Side]]:
    value, known = names.meaning(name), list(map(names.meaning, given))
    try:
        is_linear = JointNormal(names.claim(value, "=", value)).is_linear(as_matrix(value))
    except OutOfScope as error:
        raise InputError(str(error)) from None
    if not is_linear:
        raise InputError(f"{name} is not linear in the random variables, so it need not be normal")
    inner = " | ".join(filter(None, [name, ", ".join(given)]))
    moments = (Side(moment(own, [value], known), f"{own}({inner})") for own in ("E", "Var"))
    return list(zip(moments, parts, strict=True))


def _declare(names: Names, name: str, given: list[str], parts: list[Expression]) -> None:
    earlier = {own.variable for own in names.normal}
    if (
        given
        and not earlier & parts[0].free_symbols <= {*map(names.meanings.get, given)} <= earlier
    ):
        raise InputError(
            "after the bar come the random variables in the mean, each declared with ~ before"
        )
    if name.partition("_")[2][-1:] in names.usage.indices - {""}:
        raise InputError(f"{name} is summed over, and only single variables can be random")
    if names.is_free(name):
        sizes = [own.rows for own in parts if own.is_Matrix and own.rows != IDENTITY.rows]
        size = [*map(str, sizes), "d"][0] if any(own.is_Matrix for own in parts) else "1"
        names.declare(name, {"real" if size == "1" else "vector"}, [size] * (size != "1"))
    taken = InputError(f"{name} has a meaning already, so it cannot be given a distribution")
    if not names.is_symbol(name):
        raise taken
    variable = names.meanings[name]
    rows = variable.rows if variable.is_Matrix else sp.S.One
    if (own := declaration(variable, *(with_size(part, rows) for part in parts))) in names.normal:
        return
    if variable in earlier or (names.is_bound and name in names.used):
        raise taken
    names.normal.append(own)
    names.used.add(name)
    names.guessed.discard(name)
    names.claim(variable, "=", variable)  # so that a fault is reported at this line
