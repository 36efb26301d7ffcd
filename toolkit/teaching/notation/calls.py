"""A name before a bracket: a function of it, or a factor."""

import re
from collections.abc import Sequence

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import OPERATORS, Moment, bound_by
from etaproof.readers.code.symbol_names import stem_of
from etaproof.teaching.notation.names import Function, Names
from etaproof.teaching.notation.operations import alike, as_scalar
from etaproof.teaching.notation.readings import Doubt
from etaproof.teaching.notation.syntax import Factor
from etaproof.teaching.notation.usage import is_argument_list

_USUAL = ("f", "g", "h")
_SPECIAL = "ΦφΓψζδNP"
"""Each has a meaning of its own, so a claim about it is not one about any function."""


def is_call(name: str, bracket: Factor, names: Names) -> bool:
    if name in names.functions:
        return True
    meaning, usage, is_listed = names.meanings.get(name), names.usage, is_argument_list(bracket)
    is_own = meaning is None or names.is_symbol(name)
    if name in ("I", "π") or (meaning is not None and meaning.is_number):
        return False
    if not is_own or (meaning is not None and meaning.is_Matrix):
        if is_listed and not bracket.marks:
            raise InputError(
                f"{name}{bracket.text} could be a function or a product; write {name}*"
                f"{bracket.text}, or define it with its argument, as in 'let {name}(x) = …'"
            )
        return False
    is_unmet = (meaning is None or name in names.guessed) and name not in usage.bare
    is_long = len(stem_of(name)) > 1 and (bracket.is_tight or is_listed)
    if is_unmet and (is_long or (is_listed and (stem_of(name) in _SPECIAL or "⁽" in name))):
        raise InputError(
            f"{name} is no function that is known here; add the line 'function {name}' for any "
            f"function, or if it multiplies, write {name}*(…)"
        )
    if len(bracket.parts) > 1 or (is_unmet and name in usage.called):
        return True
    advice = f"add the line 'function {name}', or write {name}*(…)"
    is_usual = stem_of(name) in _USUAL
    if name in usage.called or (is_unmet and (is_usual or bracket.is_tight)):
        is_even = name in usage.called or is_usual or bool(re.match("[A-Zu-wφψ]", name))
        doubt = Doubt(f"{name}(…)", "a product", "a function", advice, is_even)
        return names.reading.takes_other(doubt)
    return False


def called(name: str, arguments: Sequence[Expression], primes: int, names: Names) -> Expression:
    if not (function := names.functions.get(name)):
        parameters = tuple(sp.Symbol(f"x{k}′", real=True) for k in range(len(arguments)))
        values = [as_scalar(own, "take an unknown function of") for own in arguments]
        parameters = tuple(values) if len(values) == 1 and values[0].is_Symbol else parameters
        function = Function(parameters, sp.Function(name, real=True)(*parameters))
    if len(arguments) != len(function.parameters):
        raise InputError(f"{name} takes {len(function.parameters)} arguments")
    body = function.body
    if primes:
        if len(arguments) > 1 or function.parameters[0].is_Matrix or body.is_Matrix:
            raise InputError(f"{name}' could be a derivative or a transpose; write ∂{name}/∂x")
        body = sp.Derivative(body, (function.parameters[0], primes))
    pairs = zip(function.parameters, arguments, strict=True)
    values_of = {k: alike(k, v)[1] if k.is_Matrix else as_scalar(v, "put in") for k, v in pairs}
    return _at(body, {k: v for k, v in values_of.items() if k != v}, name)


def _at(body: Expression, values: dict[Expression, Expression], name: str) -> Expression:
    bound = {symbol for node in body.atoms(*OPERATORS) for symbol in bound_by(node)}
    if not values or not (sp.Tuple(*values.items()).has(*bound) or body.has(Moment)):
        return body.xreplace(values)
    if body.has(Moment, sp.Sum) or body.is_Matrix or any(own.is_Matrix for own in values):
        raise InputError(f"{name} cannot be taken at other arguments than it was defined with")
    return sp.Subs(body, tuple(values), tuple(values.values()))
