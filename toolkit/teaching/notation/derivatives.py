"""Derivatives as they are typed: dl/dη, ∂²l/∂η², d/dη (…), ∇_η l, and the same as fractions."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import MatrixDerivative
from etaproof.documents.notation import written
from etaproof.readers.code.symbol_names import normal_name, stem_of
from etaproof.teaching.notation.names import Names
from etaproof.teaching.notation.operations import as_scalar, times
from etaproof.teaching.notation.readings import Doubt
from etaproof.teaching.notation.syntax import BRACKETS, Factor, Term, grouped, shown, whole_number
from etaproof.teaching.notation.usage import name_of

_SIGNS = ("d", "∂")


def with_derivatives(term: Term, names: Names) -> Term:
    """Each becomes one factor. Its `given` are its variables, and its one part is its operand,
    unless that follows it."""
    done, k = list[Factor](), 0
    while k < len(term):
        factor, found, end = term[k], None, k + 1
        if factor.kind == "fraction" and all(len(part) == 1 for part in factor.parts):
            top, bottom = (part[0] for part in factor.parts)
            if (read := _derivative(top, bottom, names)) and read[1] == len(bottom):
                found = replace(read[0], marks=factor.marks, text=factor.text)
        elif factor.kind == "name" and name_of(factor).startswith("∇"):
            variable = Factor("name", name_of(factor)[2:] or "η", text=name_of(factor)[2:])
            count = _order(factor)
            found = Factor("derivative", given=(((variable,),),) * count, text=factor.text)
        elif factor.kind == "name":
            over = next((j for j in range(k, len(term)) if term[j].kind == "over"), k)
            if read := _derivative(term[k:over], _unbracketed(term[over + 1 :], names), names):
                is_bracketed = term[over + 1].kind in BRACKETS
                end = over + 1 + (1 if is_bracketed else read[1])
                found = replace(read[0], text=shown(*term[k:end]))
        done.append(replace(found, is_tight=factor.is_tight) if found else factor)
        k = end
    return tuple(done)


def _unbracketed(bottom: Term, names: Names) -> Term:
    """As in ∂²l/(∂a ∂b)."""
    first = bottom[0] if bottom else None
    if first and first.kind in BRACKETS and not first.marks and len(first.parts[0]) == 1:
        inner = first.parts[0][0]
        variables, count = _variables(inner, names)
        return inner if variables and count == len(inner) and "∂" in first.text else ()
    return bottom


def _after_sign(factors: Term, names: Names) -> tuple[Factor, Term] | None:
    """The d or ∂ that they begin with, and the rest."""
    if not factors or factors[0].kind != "name":
        return None
    first, word = factors[0], factors[0].word
    if word in (*_SIGNS, "d2", "∂2"):
        return first, factors[1:]
    start = 2 if word.startswith("d2") else 1
    name = normal_name(word[start:])
    is_name = len(stem_of(name)) == 1 or not names.is_free(name)
    if word[0] == "d" and is_name and names.is_free(normal_name(word)) and name[0] != "_":
        own = replace(first, word=word[start:], text=first.text[start:])
        return Factor("name", word[:start]), (own, *factors[1:])
    return None


def _order(sign: Factor) -> int:
    powers = [whole_number(mark.parts[0]) if mark.parts else None for mark in sign.marks]
    order = 2 if sign.word.endswith("2") else powers[0] if powers else 1
    if not order or not 0 < order <= 4 or len(powers) > 1:
        raise InputError("the order of a derivative is a whole number, of 4 at most")
    return order


def _variables(bottom: Term, names: Names) -> tuple[list[Factor], int]:
    """Those of the differentials that it begins with, and how many factors these take."""
    found, rest = list[Factor](), bottom
    while (own := _after_sign(rest, names)) and own[1] and not own[0].marks:
        if own[1][0].kind not in ("name", *BRACKETS) or (found and rest[0].word != bottom[0].word):
            break
        found.append(own[1][0])
        rest = own[1][1:]
    return found, len(bottom) - len(rest)


def _derivative(top: Term, bottom: Term, names: Names) -> tuple[Factor, int] | None:
    variables, count = _variables(bottom, names)
    if not variables or not (own := _after_sign(top, names)):
        return None
    order, operand = _order(own[0]), own[1]
    if len(variables) == 1 < order and variables[0].marks:  # dη² twice by η, and not once by η²
        *kept, last = variables[0].marks
        if last.parts and whole_number(last.parts[0]) == order:
            variables = [replace(variables[0], marks=tuple(kept))] * order
    if len(variables) == 1 and order == 2 and variables[0].word.endswith("2"):  # d2l/dη2
        variables = [replace(variables[0], word=variables[0].word[:-1])] * 2
    if len(variables) != order:
        raise InputError("a derivative has as many differentials below as its order says")
    parts = (((grouped(operand),),),) if operand else ()
    return Factor("derivative", parts=parts, given=tuple(((v,),) for v in variables)), count


def differentiated(
    value: Expression, factor: Factor, variable_of: Callable[[Term], Expression], names: Names
) -> Expression:
    variables = [variable_of(own[0]) for own in factor.given]
    hidden = sp.Tuple(*(part for own in names.normal for part in own[1:]))
    for own in variables:
        plain = own.args[0] if own.is_Pow or isinstance(own, sp.Transpose) else own
        if not isinstance(plain, (sp.Symbol, sp.MatrixSymbol)) or (own.is_Pow and own.exp != 2):
            raise InputError(f"a derivative is taken by a variable, and not by {written(own)}")
        if not (value.has(plain) or hidden.has(plain)) and not value.is_number:
            raise InputError(
                f"{written(value)} is not known to depend on {plain}; define it, or add a line "
                f"such as 'function f({plain})'"
            )
    is_hessian = len(variables) == 2 and len(sp.Tuple(*variables).atoms(sp.MatrixSymbol)) == 1
    try:
        for own in variables:
            is_row = isinstance(own, sp.Transpose)
            variable = own.arg if is_row else own
            is_jacobian = value.is_Matrix and value.shape != (1, 1) and variable.is_Matrix
            value = derivative_by(value, variable)
            if is_jacobian and not (is_row or is_hessian):
                rows = "a row for each entry of the"
                doubt = Doubt(factor.text, f"{rows} variable", f"{rows} function", _LAYOUT)
                is_row = names.reading.takes_other(doubt)
            value = sp.Transpose(value) if is_row and not is_hessian else value
    except OutOfScope as error:
        raise InputError(str(error)) from None
    return value


_LAYOUT = "transpose the variable, as in ∂f/∂x', for a row for each entry of the function"


def derivative_by(value: Expression, variable: Expression) -> Expression:
    if variable.is_Pow:  # by σ²
        return times(1 / (2 * variable.base), derivative_by(value, variable.base))
    if value.is_Matrix and value.shape == (1, 1):
        value = as_scalar(value, "")
    if value.is_Matrix or variable.is_Matrix:
        return MatrixDerivative(value, variable)
    return sp.Derivative(value, variable)
