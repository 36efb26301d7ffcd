"""Terms and factors as a SymPy expression: how far each function, sum and division reaches."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.readers.code.symbol_names import stem_of
from etaproof.teaching.notation import operations as do
from etaproof.teaching.notation.calls import called, is_call
from etaproof.teaching.notation.derivatives import differentiated, with_derivatives
from etaproof.teaching.notation.moments import MOMENTS, moment
from etaproof.teaching.notation.names import Names, not_declared
from etaproof.teaching.notation.readings import Doubt
from etaproof.teaching.notation.sums import ends_reach, ranged
from etaproof.teaching.notation.syntax import (
    BRACKETS,
    Factor,
    Formula,
    Term,
    grouped,
    only_factor,
    parsed_list,
    shown,
    whole_number,
)
from etaproof.teaching.notation.usage import name_of

type Unit = tuple[Expression, Term]
"""The value of a term's first factors, and those that are left."""
_PLAIN = ("name", "number")
_ROOTS, _LOGS = ("sqrt", "√"), ("log", "ln")
DECIMAL = "≈"
"""Begins the name of a symbol that stands for a number as typed."""


class Builder:
    def __init__(self, names: Names, rounded: set[str] | None = None) -> None:
        self.names, self.rounded = names, rounded or set()
        self.takes_other = names.reading.takes_other
        self.named, self.indices, self.parts = set[str](), set[str](), list[Expression]()

    def formula(self, formula: Formula) -> Expression:
        terms = list[Term]()
        for typed in formula:
            before = terms.pop() if terms and _is_operator(terms[-1][-1]) else ()  # as in ∑ −x
            terms.append((*before, *self._split(with_derivatives(typed, self.names))))
        for k, term in enumerate(terms[:-1]):
            start = next((j + 1 for j, own in enumerate(term) if _is_operator(own)), len(term))
            if start < len(term) and term[-1].kind not in BRACKETS:
                doubt = Doubt(shown(*term), "this term", "all later terms too", is_even=False)
                if self.takes_other(doubt):
                    terms[k:] = [(*term[:start], grouped(term[start:], *terms[k + 1 :]))]
                    break
        return self._kept(do.added(map(self.term, terms)))

    def _kept(self, value: Expression) -> Expression:
        self.parts.append(do.modest(value))
        return value

    def _split(self, term: Term) -> Iterator[Factor]:
        """In AB' only B is transposed."""
        for factor in term:
            if factor.kind != "name":
                yield factor
                continue
            *first, last = self.names.pieces(name_of(factor))
            bold = "◆" * factor.word.startswith("◆")
            for k, piece in enumerate(first):
                yield Factor("name", bold + piece, is_tight=bool(k) or factor.is_tight, text=piece)
            text = factor.text[len("".join(first)) :]
            yield replace(
                factor, word=bold + last, is_tight=bool(first) or factor.is_tight, text=text
            )

    def term(self, term: Term) -> Expression:
        result, rest = sp.S.One, term
        while rest:
            first = rest[0]
            if first.kind == "sign":
                result, rest = (
                    do.times(sp.Integer(1 if first.word == "+" else -1), result),
                    rest[1:],
                )
            elif first.kind == "times":
                rest = rest[1:]
            elif first.kind == "over":
                value, rest = self._divisor(term[: -len(rest)], rest[1:])
                result = self._kept(do.times(result, do.reciprocal(value)))
            else:
                value, rest = self._unit(rest)
                result = self._kept(do.times(result, self._kept(value)))
        return result

    def _divisor(self, top: Term, factors: Term) -> Unit:
        if factors[0].kind == "sign":
            value, rest = self._divisor(top, factors[1:])
            return self.term(factors[:1]) * value, rest
        value, rest = self._unit(factors)
        while rest and rest[0].kind in (*_PLAIN, *BRACKETS, "bars", "function"):
            more, after = self._unit(rest)
            if more.is_Matrix or (rest[0].kind == "name" and name_of(rest[0]) in MOMENTS):
                break
            under, next_ = factors[: -len(rest)], rest[: len(rest) - len(after)]
            is_name = rest[0].kind in _PLAIN or rest[0].word in _ROOTS
            is_half = all(own.kind in ("sign", "number") for own in (*top, *under))
            is_loose = under[-1].kind in _PLAIN and is_name and not is_half
            is_tight = rest[0].is_tight and (is_name or rest[0].kind != "function")
            a, b = shown(*under), shown(*next_)
            text = f"/{shown(*under, *next_)}"
            doubt = Doubt(text, f"(…/{a}) {b}", f"…/({a} {b})", is_even=is_tight or is_loose)
            if not self.takes_other(doubt):
                break
            value, rest = do.times(value, more), after
        return value, rest

    def _unit(self, factors: Term) -> Unit:
        first, rest = factors[0], factors[1:]
        if first.kind in ("sign", "times", "over"):
            raise InputError(f"this is no formula: it goes wrong at {shown(*factors)[:20]!r}")
        _require_clear_exponent(first, rest)
        if first.kind == "function":
            return self._applied(first, rest)
        if _is_operator(first):
            return self._operated(first, rest)
        if first.kind == "name" and rest and (unit := self._call(first, rest[0])) is not None:
            _require_clear_exponent(rest[0], rest[1:])
            if name_of(first) == "E" and rest[0].marks[:1] and self._is_mean_of_power(rest[0]):
                return self._unit((first, grouped(rest[:1]), *rest[1:]))
            return self._marked(unit, rest[0].marks), rest[1:]
        if first.kind == "number" and rest and rest[0].kind == "number":
            raise InputError("two numbers stand side by side; put * between them")
        is_fraction = bool(rest) and re.fullmatch(r"\\frac\{[0-9]+\}\{[0-9]+\}", rest[0].text)
        if first.kind == "number" and is_fraction and not first.marks:
            raise InputError(f"{shown(first, rest[0])} is ambiguous; put + or * between them")
        if first.kind == "name":
            return self._named(first), rest
        return self._marked(self._atom(first), first.marks), rest

    def _is_mean_of_power(self, bracket: Factor) -> bool:
        """Textbooks write E(x − μ)² for a mean square."""
        ways = "a power of the mean", "the mean of a power", "write (E[…])^2 or E[(…)^2]"
        doubt = Doubt(f"E{bracket.text}", *ways, is_even=not only_factor(bracket.parts[0]))
        return bool(bracket.marks[0].parts) and not bracket.given and self.takes_other(doubt)

    def _atom(self, factor: Factor) -> Expression:
        if factor.kind == "number":
            value = do.number(factor.word)
            is_rounded = factor.word in self.rounded and value
            return sp.Symbol(DECIMAL + factor.word, positive=True) if is_rounded else value
        if factor.kind == "density":
            if factor.word not in self.names.meanings:
                raise InputError(f"{factor.word} is not defined")
            return self._meaning(factor.word)
        if factor.kind == "derivative":
            return differentiated(self.formula(factor.parts[0]), factor, self.term, self.names)
        if factor.kind == "fraction":
            top, bottom = map(self.formula, factor.parts)
            return do.times(do.reciprocal(bottom), top)
        if len(factor.parts) > 1 or factor.given:
            raise InputError(f"{factor.text} has a comma or a bar, and follows no function")
        value = self.formula(factor.parts[0])
        if factor.kind == "norm" and value.is_Matrix:
            if value.cols != 1:
                raise InputError("a norm is read only of a vector")
            return sp.sqrt(sp.Trace(do.times(sp.Transpose(value), value)))
        return do.applied("abs", value) if factor.kind in ("bars", "norm") else value

    def _meaning(self, name: str) -> Expression:
        self.named.add(name)
        return self.names.meaning(name)

    def _named(self, factor: Factor) -> Expression:
        name, marks, names = name_of(factor), factor.marks, self.names
        power = marks[0].parts[0] if name == "e" and marks and marks[0].parts else None
        is_euler = names.usage.has_exponential and names.is_free("e")
        if power and (whole_number(power) is None or is_euler):
            doubt = Doubt("e^…", "the exponential", "a power of your e", "write exp(…)")
            if names.is_free("e") or "e" in names.guessed or not self.takes_other(doubt):
                exponent = do.as_scalar(self.formula(power), "raise to")
                return self._marked(sp.exp(exponent), marks[1:])
        if name in names.functions:
            if not (function := names.functions[name]):
                raise InputError(f"{name} is a function, so it needs its argument")
            primes = len(list(takewhile(lambda mark: mark.kind == "transpose", marks)))
            primes *= not function.body.is_Matrix
            self.named.add(name)
            return self._marked(called(name, function.parameters, primes, names), marks[primes:])
        if (label := re.fullmatch("(.*)⁽(.*)⁾", name)) and names.is_free(name):
            doubt = Doubt(factor.text, "a name", "a power", "drop the brackets", is_even=False)
            if self.takes_other(doubt):
                exponent = self.formula(parsed_list(label[2])[0])
                return self._marked(do.raised(self._meaning(label[1]), exponent), marks)
        value = self._meaning(name)
        is_typed_as_matrix = factor.word[0] == "◆" or any(m.kind == "transpose" for m in marks)
        if is_typed_as_matrix and not value.has(sp.MatrixExpr):
            if name in names.guessed and (factor.word[0] == "◆" or stem_of(name) not in "fghl"):
                raise InputError(not_declared(name))
            raise InputError(f"{factor.text} is written as a matrix, and {name} is no matrix")
        return self._marked(value, marks)

    def _call(self, factor: Factor, bracket: Factor) -> Expression | None:
        name, names = name_of(factor), self.names
        if name in MOMENTS and names.is_free(name) and bracket.kind in BRACKETS:
            lists = (list(map(self.formula, own)) for own in (bracket.parts, bracket.given))
            operands, given = lists
            for own in (own for own in operands if names.normal and own.is_Symbol):
                if own.name in names.guessed:
                    raise InputError(f"{own} is not declared to be random, or to be a 'scalar'")
            return self._marked(moment(MOMENTS[name], operands, given), factor.marks)
        primes = sum(mark.kind == "transpose" for mark in factor.marks)
        is_matrix = name in names.meanings and names.meanings[name].is_Matrix
        is_power = len(factor.marks) > primes and name not in {
            *names.functions,
            *names.usage.called,
        }
        if bracket.kind != "round" or bracket.given or is_power or (primes and is_matrix):
            return None
        only, value = only_factor(bracket.parts[0]), names.meanings.get(name)
        is_own = only and not only.marks and name_of(only) in names.spelt.get(name, ())
        if is_own and value is not None and len(bracket.parts) == 1 and not factor.marks:
            return self._meaning(name)  # l(η), of an l that is defined in terms of η
        is_derived = primes and name not in names.meanings
        if not (is_call(name, bracket, names) or is_derived):
            return None
        self.named.add(name)
        arguments = list(map(self.formula, bracket.parts))
        if is_transposed := (own := names.functions.get(name)) and own.body.is_Matrix:
            primes = 0
        powers = factor.marks if is_transposed else factor.marks[primes:]
        if any(mark.parts and (whole_number(mark.parts[0]) or 0) < 2 for mark in powers):
            raise InputError(f"{factor.text} could be an inverse function; put the power last")
        return self._marked(called(name, arguments, primes, names), powers)

    def _marked(self, value: Expression, marks: tuple[Factor, ...]) -> Expression:
        for mark in marks:
            if mark.kind == "transpose":
                value = do.transposed(value, mark.word)
            elif mark.kind == "percent":
                doubt = Doubt("%", "a hundredth", "a unit", "write 100% for 100", is_even=False)
                value = value if self.takes_other(doubt) else do.times(sp.Rational(1, 100), value)
            else:
                exponent = mark.parts[0][0][-1]
                if exponent.kind == "name" and len(self.names.pieces(name_of(exponent))) > 1:
                    raise InputError(_OPEN_EXPONENT)
                value = do.modest(do.raised(value, self.formula(mark.parts[0])))
        return value

    def _applied(self, function: Factor, factors: Term) -> Unit:
        name = function.word
        if not factors or any(
            not own.parts or (whole_number(own.parts[0]) or 0) < 2 for own in function.marks
        ):
            raise InputError(f"{function.text} needs something to apply to, in brackets")
        first, rest, outer = factors[0], factors[1:], tuple[Factor, ...]()
        is_closed = first.kind in (*BRACKETS, "bars", "norm", "fraction")
        is_plain = is_closed or (first.kind in _PLAIN and not _is_tight(rest))
        if is_plain and first.marks and self._is_power_outside(function, first):
            _require_clear_exponent(first, rest)
            factors, outer = (replace(first, marks=()), *rest), first.marks
        if name in _LOGS and first.word == "e" and self.names.is_free("e") and not first.marks:
            return sp.S.One, rest
        value, rest = self._unit(factors)
        while not (is_closed or outer) and (more := self._reach(function, factors, rest)):
            value, rest = do.times(value, more[0]), more[1]
        return self._marked(do.applied(name, value), (*outer, *function.marks)), rest

    def _is_power_outside(self, function: Factor, operand: Factor) -> bool:
        """log|Ω|² is the logarithm of a square, and log(x)² the square of a logarithm."""
        name, mark, is_bracketed = function.word, operand.marks[0], operand.kind in BRACKETS
        if not mark.parts or name in (*_ROOTS, "inv", "abs"):
            return is_bracketed
        power = whole_number(mark.parts[0])
        is_even = is_bracketed and name in (*_LOGS, *do.TRACES) and (power or 0) < 2
        ways = ["the power is taken first", f"{name} is taken first"][:: -1 if is_bracketed else 1]
        doubt = Doubt(shown(function, operand), ways[0], ways[1], is_even=is_even)
        return is_bracketed != self.takes_other(doubt)

    def _reach(self, function: Factor, factors: Term, rest: Term) -> Unit | None:
        """The next factor, if a function without brackets applies to it too."""
        is_over = bool(rest) and rest[0].kind == "over"
        if not rest or not (is_over or rest[0].kind in (*_PLAIN, *BRACKETS)):
            return None
        taken = factors[: -len(rest)]
        if taken[0].kind == "function" and taken[-1].kind not in _PLAIN:
            return None
        value, after = self._unit(rest[1:] if is_over else rest)
        is_joined = _is_tight(rest) and function.word not in _ROOTS
        is_usual = is_joined or (taken[0].kind == "number" and rest[0].kind == "name")
        is_even = not is_usual or function.word in _ROOTS
        whole = shown(*factors[: len(factors) - len(after)])
        ways = [f"{function.word}({text})" for text in (shown(*taken), whole)]
        ways = ways[:: -1 if is_usual else 1]
        doubt = Doubt(f"{function.word} {whole}", ways[0], ways[1], is_even=is_even)
        if is_usual == self.takes_other(doubt):
            return None
        return do.reciprocal(value) if is_over else value, after

    def _operated(self, operator: Factor, factors: Term) -> Unit:
        """A sum or a derivative reaches to the end of the term, or to the next of its kind."""
        ends = (k for k in range(1, len(factors)) if ends_reach(operator, factors, k))
        end = next(ends, len(factors))
        operand, rest = factors[:end], factors[end:]
        if not operand or operator.marks:
            raise InputError(f"{operator.text} needs something to apply to")
        if operator.kind == "range":
            value = ranged(operator, operand, self.formula, self.names)
            self.indices.update(map(str, value.variables))
            return value, rest
        if operand[0].kind in BRACKETS and len(operand) > 1:
            variables = [self.term(own[0]) for own in operator.given]
            doubt = Doubt(shown(operator, *operand), "of the whole term", "of the first bracket")
            varies = self.term(operand[1:]).has(*sp.Tuple(*variables).free_symbols)
            if varies and self.takes_other(doubt):
                operand, rest = factors[:1], factors[1:]
        return differentiated(self.term(operand), operator, self.term, self.names), rest


def _is_operator(factor: Factor) -> bool:
    return factor.kind == "range" or (factor.kind == "derivative" and not factor.parts)


def _is_tight(rest: Term) -> bool:
    return bool(rest) and rest[0].is_tight and rest[0].kind in _PLAIN


_OPEN_EXPONENT = "where the exponent ends is ambiguous, as in e^(kt) and (e^k) t; it needs brackets"


def _require_clear_exponent(factor: Factor, rest: Term) -> None:
    if not (rest and factor.marks and factor.marks[-1].word == "open"):
        return
    exponent = factor.marks[-1].parts[0]
    power = whole_number(exponent)
    if rest[0].kind == "over" and rest[0].is_tight:
        if power is None or (abs(power) == 1 and rest[1].kind == "number"):
            raise InputError(
                f"{shown(factor, *rest[:2])} is ambiguous, as between x^(1/2) and (x^1)/2; the "
                "exponent needs brackets"
            )
    elif rest[0].kind in _PLAIN:
        is_euler = factor.word == "e"
        is_signed = exponent[0][0].kind == "sign"
        if (rest[0].is_tight and (power is None or is_euler)) or (is_euler and is_signed):
            raise InputError(_OPEN_EXPONENT)
