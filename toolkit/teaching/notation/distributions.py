"""Lines such as `η ~ N(0, ω^2)` and `y | η ~ N(Z η, R)`."""

import re

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.prover.reading import declaration
from etaproof.readers.code.symbol_names import NAME, normal_name
from etaproof.teaching.notation.formulas import side_of
from etaproof.teaching.notation.names import Names
from etaproof.teaching.notation.operations import IDENTITY, with_size
from etaproof.teaching.notation.syntax import parsed_list

_NAMES = rf"{NAME}(?: *, *{NAME})*"
_NORMAL = re.compile(
    rf"(?:(?i:let|given|assume|suppose|where|with):? +)?({_NAMES}) *(?:\| *({_NAMES}) *)?"
    r"~ *(?:N|Normal|MVN)(?:_[a-z])? *\((.*)\)(?:,? *\(?independent(?:ly)?(?: of \S+)?\)?)?"
)


def declare_normal(names: Names, line: str, *, is_bound: bool = False) -> None:
    """With `is_bound`, a name that has been used cannot become random."""
    left, _, right = line.partition("~")
    text = re.sub("[◆\u2062]", "", left) + "~" + re.sub(r"^([^(]*)", _unmarked, right)
    if not (found := _NORMAL.fullmatch(text)) or "~" in right:
        raise InputError(
            "a distribution is normal, and has a line to itself, as in x ~ N(m, S) or "
            "y | η ~ N(Z η, R)"
        )
    parts = [side_of(own, names).value for own in parsed_list(found[3])]
    if len(parts) != 2:
        raise InputError("N takes a mean and a variance, as in x ~ N(0, ω^2)")
    earlier = {own.variable for own in names.normal}
    given = {names.meanings.get(normal_name(own)) for own in re.findall(NAME, found[2] or "")}
    if given and not earlier & parts[0].free_symbols <= given <= earlier:
        raise InputError(
            "after the bar come the random variables in the mean, each declared with ~ before"
        )
    for name in map(normal_name, re.findall(NAME, found[1])):
        if name.partition("_")[2][-1:] in names.usage.indices - {""}:
            raise InputError(f"{name} is summed over, and only single variables can be random")
        if names.is_free(name):
            sizes = [own.rows for own in parts if own.is_Matrix and own.rows != IDENTITY.rows]
            size = [*map(str, sizes), "d"][0] if any(own.is_Matrix for own in parts) else "1"
            names.declare(name, {"real" if size == "1" else "vector"}, [size] * (size != "1"))
        elif not names.is_symbol(name):
            raise InputError(f"{name} has a meaning already, so it cannot be given a distribution")
        variable = names.meanings[name]
        rows = variable.rows if variable.is_Matrix else sp.S.One
        own = declaration(variable, *(with_size(part, rows) for part in parts))
        if own in names.normal:
            continue
        if variable in earlier or (is_bound and name in names.used):
            raise InputError(f"{name} has a meaning already, so it cannot be given a distribution")
        names.normal.append(own)
        names.used.add(name)
        names.guessed.discard(name)
        names.claim(variable, "=", variable)  # so that a fault is reported at this line


def _unmarked(found: re.Match[str]) -> str:
    return found[0].replace("\u2062", "")
