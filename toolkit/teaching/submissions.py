"""A typed derivation, as the claims that its lines make."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import Moment
from etaproof.derivations.prover.claim import Claim
from etaproof.readers.code.symbol_names import NAME, normal_name
from etaproof.teaching.declarations import declare
from etaproof.teaching.lines import MARKS, typed_lines
from etaproof.teaching.notation import LONGEST_LINE, Line, Notation, no_function
from etaproof.teaching.operations import RULES, chained

MOST_LINES = 200
_WORDS = re.compile(r"(?:[A-Za-z]+|[α-ωΑ-Ω])\u0302?[0-9]*(?:_[A-Za-z0-9]+)*")
_UP_TO = re.compile(
    rf"[,(]?\s*up to (?:an? )?(?:additive )?const(?:ant)?s? in ({NAME})\)?", re.IGNORECASE
)
_CONSTANT = re.compile(r"[+−-]\s*const(?:ant)?s?\b\.?(?=\s*(?:$|[-+−=∝]))", re.IGNORECASE)
_DERIVATIVE = re.compile(r"\bd\s*/\s*d|\\frac\s*\{\s*d[^}]*\}\s*\{\s*d\s*[^}\s]|∂")
_NORMAL = re.compile(
    rf"(?:(?i:let|given|assume|suppose):? +)?({NAME}) *(?:\| *({NAME}(?: *, *{NAME})*) *)?"
    r"~ *N *\((.*)\)"
)
_SIGN = re.compile(rf"{NAME}(?: *, *{NAME})* *(?:>=|[>≥<]) *0")
_Parts = tuple[Claim, Expression | None, bool]


@dataclass(frozen=True)
class Assertion:
    line: int
    text: str
    typed: Claim
    variable: Expression | None = None
    """If there is one, only the dependence on it is claimed."""
    is_ratio: bool = False
    """The sides differ by a constant factor, and not by a constant term."""

    @property
    def claim(self) -> Claim:
        return self.meaning(self.typed)

    def meaning(self, claim: Claim) -> Claim:
        """Two sides differ by a constant if they change alike between any two values."""
        if (variable := self.variable) is None:
            return claim
        second = (
            sp.MatrixSymbol(f"{variable.name}₂", *variable.shape)
            if variable.is_Matrix
            else sp.Symbol(f"{variable.name}₂", **variable.assumptions0)
        )
        other = claim.changed(lambda own: own.xreplace({variable: second}))
        lhs, rhs = other.lhs, other.rhs
        claim = replace(  # what is given holds of both values
            claim,
            given=tuple(dict.fromkeys(claim.given + other.given)),
            ordered=tuple(dict.fromkeys(claim.ordered + other.ordered)),
        )
        if self.is_ratio:
            return replace(claim, lhs=claim.lhs * rhs, rhs=claim.rhs * lhs)
        return replace(claim, lhs=claim.lhs - lhs, rhs=claim.rhs - rhs)


def assertions(text: str, place: str) -> tuple[list[Assertion], list[str]]:
    """The claims, and the names that a plain equation was taken to define."""
    lines = typed_lines(text)
    if len(lines) > MOST_LINES or any(len(line.text) > LONGEST_LINE for line in lines):
        raise InputError(
            f"{place} is over the limits of {MOST_LINES} lines of {LONGEST_LINE} characters"
        )
    reader, found = _Reader([line.plain for line in lines]), list[Assertion]()
    for line in lines:
        reader.previous = None if line.is_fresh else reader.previous
        try:
            found += (
                Assertion(line.number, line.text, *parts) for parts in reader.read(line.plain)
            )
        except InputError as error:
            raise InputError(f"{place}, line {line.number}: {error}") from None
        except TypeError, ValueError, NotImplementedError:
            raise InputError(f"{place}, line {line.number}: SymPy cannot work with this") from None
    for name in sorted(reader.notation.functions()):
        number = next((line.number for line in lines if name in line.plain), lines[0].number)
        raise InputError(f"{place}, line {number}: {no_function(name)}")
    if not found:
        raise InputError(f"{place} has no step; write one such as (a + b)^2 = a^2 + 2ab + b^2")
    return found, reader.defined


class _Reader:
    def __init__(self, lines: Sequence[str]) -> None:
        names = {normal_name(word) for line in lines for word in _WORDS.findall(line)}
        self.notation = Notation(
            name for name in names if len(re.sub("[0-9\u0302]|_.*", "", name)) == 1
        )
        self.previous: Expression | None = None
        self.defined: list[str] = []
        self.has_constant = False
        """Whether `previous` ended in + const."""
        self.variable = ""
        """In force for all later lines, once a line of its own has named it."""

    def read(self, line: str) -> Iterator[_Parts]:
        up_to = _UP_TO.search(line)
        rest = _UP_TO.sub("", line).strip(" :")
        if up_to and not rest:
            self.variable = up_to[1]
        elif rest.lower() == "exactly":
            self.variable = ""
        elif "~" in (spelt := re.sub(r"∼|\\sim(?![a-z])", "~", rest)):
            self._declare_normal(spelt)
        elif defined := re.fullmatch(
            rf"(?:let|define|where|write|put) +({NAME}) *:?= *(.*)|({NAME}) *:= *(.*)",
            rest,
            re.IGNORECASE,
        ):
            self._define(*filter(None, defined.groups()))
        elif given := re.fullmatch(
            rf"(?:given|assume|suppose):? +(.*[{MARKS}].*)", rest, re.IGNORECASE
        ):
            may_declare = not re.search("^given|[^<>]=", rest, re.IGNORECASE)
            if not (may_declare and declare(self.notation, rest)):
                self._give(given[1])
        elif not declare(self.notation, rest):
            yield from self._steps(rest, up_to[1] if up_to else self.variable, bool(up_to))

    def _define(self, name: str, text: str = "") -> None:
        line, name = self.notation.line(text), normal_name(name)
        if line.first is None or line.rest or name in self.notation.meanings:
            raise InputError(
                f"a definition gives one formula to a new name, and {name} is known or has none"
            )
        self.notation.meanings[name] = line.first

    def _give(self, text: str) -> None:
        if _SIGN.fullmatch(text) and declare(self.notation, text):
            return
        line = self.notation.line(text)
        if line.first is None or "∝" in text:
            raise InputError("what is given is an equation or an inequality, such as 0 < λ < 1")
        for (_, left), (relation, right) in pairwise([("", line.first), *line.rest]):
            claim = self.notation.claim(left, relation, right)
            if relation == "=":
                self.notation.given.append((claim.lhs, claim.rhs))
            else:
                self.notation.ordered.append(claim.as_inequality)

    def _declare_normal(self, text: str) -> None:
        if not (found := _NORMAL.fullmatch(text)) or text.count("~") > 1:
            raise InputError(
                "a distribution is normal, and has a line to itself, as in x ~ N(m, S) or "
                "y | η ~ N(Z η, R)"
            )
        given = [normal_name(name) for name in re.findall(NAME, found[2] or "")]
        self.notation.declare_normal(normal_name(found[1]), found[3], given)

    def _line(self, text: str) -> Line:
        """`name = formula` defines a new name, and goes on from the formula."""
        if _DERIVATIVE.search(text):
            raise InputError("derivatives are not read; write the result as a step of its own")
        if re.search(r"\^ *1 */", text):
            raise InputError("an exponent that is a fraction needs brackets, as in x^(1/2)")
        if re.search(r"\s[(\[][0-9]+[)\]]$", text):
            raise InputError("a label at the end needs two spaces before it, and a factor a *")
        named, known = re.match(rf"({NAME}) *[=∝](?!=)", text), set(self.notation.meanings.values())
        if named and self.notation.is_new(named[1], text[named.end() :]):
            line, self.previous = self.notation.line(text[named.end() :]), None
            if line.first is not None:
                self.notation.meanings[normal_name(named[1])] = line.first
                self.defined.append(normal_name(named[1]))
            return line
        line = self.notation.line(text)
        sides = [line.first, *(side for _, side in line.rest)]
        is_bare = all(side is not None and side.is_Atom for side in sides)
        is_ordered = any(relation not in "=∝" for relation, _ in line.rest)
        if is_bare and is_ordered and any(s.is_Symbol and s not in known for s in sides if s):
            raise InputError(
                "of a number, only its sign can be declared, as in 'x, y > 0'; to assume more, "
                "begin the line with 'given'"
            )
        return line

    def _steps(self, text: str, variable: str, is_up_to: bool) -> Iterator[_Parts]:
        line = self._line(_CONSTANT.sub("", text))
        steps, sides = list(line.rest), re.split(f"[{MARKS}]+", text)[-len(line.rest) - 1 :]
        constants = [bool(_CONSTANT.search(side)) for side in sides]
        if line.first is not None and not steps and self.previous is not None:
            steps = [("=", line.first)]  # a formula alone goes on from the one before
        elif line.first is not None:
            self.previous, self.has_constant = line.first, constants[0]
        elif self.previous is None:
            raise InputError("there is nothing before this for it to go on from")
        name = variable or "η"
        for (relation, side), has_constant in zip(steps, constants[-len(steps) :], strict=False):
            before, self.previous = self.previous, side
            is_loose = is_up_to or relation == "∝" or has_constant or self.has_constant
            self.has_constant = has_constant
            # A step without the variable would hold trivially, so it is checked exactly.
            varies = normal_name(name) in map(str, sp.Tuple(before, side).free_symbols)
            if relation not in "=∝" or not (is_loose or (variable and varies)):
                yield self.notation.claim(before, relation, side), None, False
            elif varies:
                yield self._in_variable(before, relation, side, name)
            else:
                raise InputError(
                    f"neither side has {name}; name the variable, as in 'up to a constant in x'"
                )

    def _in_variable(self, lhs: Expression, relation: str, rhs: Expression, name: str) -> _Parts:
        variable = self.notation.meanings[normal_name(name)]
        claim = self.notation.claim(lhs, "=", rhs)
        if sp.Tuple(*claim.expressions).has(Moment):
            raise InputError("a step with E, Var or Cov must hold exactly, not up to a constant")
        if relation == "∝":
            if claim.lhs.is_Matrix or not (claim.lhs != 0 and claim.rhs != 0):
                raise InputError("∝ stands between two numbers that are not zero")
            moving = [[f for f in sp.Mul.make_args(side) if f.has(variable)] for side in (lhs, rhs)]
            if not all(isinstance(factor, sp.exp) for factors in moving for factor in factors):
                return claim, variable, True
            lhs, rhs = (sp.Add(*(factor.args[0] for factor in factors)) for factors in moving)
        sides = _varying(lhs, variable), _varying(rhs, variable)
        return self.notation.claim(sides[0], "=", sides[1]), variable, False


def _varying(side: Expression, variable: Expression) -> Expression:
    """Without its constant terms, for which the prover may have no rule, as for log|Ω|."""
    if isinstance(side, sp.Trace) and side.arg.shape == (1, 1):
        return _varying(side.arg, variable)
    if not side.has(variable):
        return sp.ZeroMatrix(*side.shape) if side.is_Matrix else sp.S.Zero
    if isinstance(side, sp.Add):
        return RULES["sum"](*(p for term in side.args for p in ("+", _varying(term, variable))))
    moving = [factor for factor in side.args if factor.has(variable)]
    if isinstance(side, sp.Mul) and len(moving) == 1 and isinstance(moving[0], (sp.Add, sp.Trace)):
        return chained(_varying(f, variable) if f is moving[0] else f for f in side.args)
    return side
