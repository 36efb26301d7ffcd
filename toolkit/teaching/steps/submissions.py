"""What each line of a derivation is: a declaration, a definition, a premise, a remark or steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.readers.code.symbol_names import NAME, normal_name
from etaproof.teaching.notation.declarations import declare
from etaproof.teaching.notation.definitions import define, head_of
from etaproof.teaching.notation.distributions import read_normal
from etaproof.teaching.notation.lines import Typed
from etaproof.teaching.notation.names import Names
from etaproof.teaching.notation.readings import Reading, Unreadable
from etaproof.teaching.notation.sentences import MARKS
from etaproof.teaching.notation.sides import Side, side_of
from etaproof.teaching.notation.syntax import parsed
from etaproof.teaching.notation.words import DROPS_CONSTANTS, KEYWORD
from etaproof.teaching.steps.as_read import Statement, changes
from etaproof.teaching.steps.assertions import Assertion, step_of
from etaproof.teaching.steps.chains import Chain

_UP_TO = re.compile(
    rf"[,(]?\s*up to (?:an? )?(?:additive )?const(?:ant)?s?(?: +in +◆?({NAME}))?\)?", re.IGNORECASE
)
_TO_ZERO = re.compile(
    r"(?i)(?!.*\b(?:not|never)\b)(?=.*\b(?:set|equat|put|solv|slope|deriv|gradient|score))"
    r".*\b(?:zero|to 0|vanish)"
)
_CHANGES_THE_VALUE = re.compile(
    r"(?i)deriv|differenti|gradient|(?:multiply|divid)\w* by|tak\w+ log"
)
_CLAIM_IN_WORDS = re.compile(
    r"\b(?:is|equals|becomes|gives|(?:simplifies|reduces) to)(?: therefore| then| just)? "
    r"(?=.*[1-9/^+*²])(?!.*\b(?!percent|omega|sigma|theta|lambda)[a-z]{4})"
)


class Reader:
    def __init__(self, chain: Chain | None = None) -> None:
        self.chain = chain or Chain(Names())
        self.names = self.chain.names
        self.statements: list[Statement] = []
        """What the lines that are no steps were read as."""
        self.remarks: list[int] = []
        self._last_remark = ""
        self._objectives: tuple[Expression, ...] = ()
        """Of which the last remark says that the next equation sets a derivative to zero."""

    def copy(self, reading: Reading) -> Reader:
        """To go on with other lines."""
        return Reader(replace(self.chain, names=self.names.copy(reading), derivative=None))

    def bind(self) -> None:
        """What has been read is a problem, and what comes next an answer to it."""
        self.chain = Chain(self.names, variable=self.chain.variable)
        self.names.is_bound = True
        self.names.used |= self.names.meanings.keys()

    def read(self, lines: Sequence[Typed], *, is_whole: bool = True) -> list[Assertion]:
        """Unless they are the whole text, later ones may use what the last one defines."""
        self.names.usage.add(_UP_TO.sub("", line.plain) for line in lines)
        found = list[Assertion]()
        for line in lines:
            before, self.names.reading.line = self.names.snapshot(), line.number
            self.chain.previous = None if line.is_fresh else self.chain.previous
            try:
                found += self._line(line, is_last=is_whole and line is lines[-1])
            except InputError as error:
                raise Unreadable(line.number, str(error)) from None
            except TypeError, ValueError, NotImplementedError:
                raise Unreadable(line.number, "SymPy cannot work with this") from None
            self.statements += changes(line.number, before, self.names)
        return found

    def _line(self, line: Typed, *, is_last: bool) -> Iterator[Assertion]:
        up_to = _UP_TO.search(line.plain)
        text, variable = _UP_TO.sub("", line.plain).strip(" :"), up_to and (up_to[1] or "")
        keyword = KEYWORD.match(text)
        kind, rest = (keyword.lastgroup, text[keyword.end() :]) if keyword else (None, text)
        if not line.plain:
            yield from self._remark(line)
        elif not text or text.lower() == "exactly":
            self.chain.variable = "" if text else variable or "η"
        elif re.search("~(?!=)", text):
            for left, right in read_normal(self.names, rest):
                yield step_of(line, left, "=", right, self.names)
        elif not self._declares(text, kind, rest):
            kind, rest = "let" if ":=" in rest else kind, re.sub(":=|=:|≡", "=", rest)
            if not (kind and (self._defines(rest, kind) or self._gives(rest, kind))):
                yield from self._steps(replace(line, plain=rest), kind, variable, is_last=is_last)

    def _steps(
        self, line: Typed, kind: str | None, up_to: str | None, *, is_last: bool
    ) -> list[Assertion]:
        remark, self._last_remark = self._last_remark, ""
        if _CHANGES_THE_VALUE.search(remark) and not set(line.plain) & set(MARKS):
            raise InputError("say what this formula equals, as in 'dl/dη = …'")
        up_to = "" if up_to is None and DROPS_CONSTANTS.search(remark) else up_to
        steps = list(self.chain.steps(line, up_to, is_last=is_last))
        if kind == "solve" and steps and not steps[-1].is_equation:
            raise InputError("only equations are solved; begin an inequality with 'given'")
        self.remarks += [line.number] * (not steps and self.chain.previous is None)
        if steps and steps[-1].is_equation:
            is_announced = kind == "solve" and not self.names.is_bound
            role = "start" if is_announced else steps[-1].role
            steps[-1] = replace(steps[-1], role=role, objectives=self._objectives)
            self._objectives = ()
        return steps

    def _declares(self, text: str, kind: str | None, rest: str) -> bool:
        if kind and re.search("(?<![<>])=", rest):
            return False
        if kind != "given" or not set(rest) & set(MARKS):
            return declare(self.names, rest if kind else text)
        listed = map(normal_name, re.findall(NAME, rest))
        is_known = "," not in rest and not all(map(self.names.is_free, listed))
        return not is_known and declare(self.names, rest)

    def _remark(self, line: Typed) -> Iterator[Assertion]:
        """After a derivative, "set this to zero" begins an equation."""
        is_to_zero = _TO_ZERO.match(line.text) and not self.names.is_bound
        if is_to_zero and self.chain.derivative:
            step = step_of(line, self.chain.derivative, "=", Side(sp.S.Zero, "0"), self.names)
            self.chain.derivative = None
            yield replace(step, role="start")
            return
        if _CLAIM_IN_WORDS.search(line.text):
            raise InputError("words state a result; write it as an equation, or put it after #")
        self.remarks.append(line.number)
        self._last_remark = line.text
        if is_to_zero and re.search("(?i)deriv|different|gradient|score", line.text):
            self._objectives = tuple(map(self.names.formula_of, self.names.spelt))

    def _defines(self, text: str, kind: str) -> bool:
        """After a word such as `let`."""
        found, names = parsed(text), self.names
        head = head_of(found.first) if found.first else None
        if not head or [relation for relation, _ in found.rest] != ["="]:
            if kind == "let" and head and len(found.rest) > 1 and names.is_free(head.name):
                raise InputError("a definition gives one formula to a new name; leave out 'let'")
            return False
        is_unused = names.is_symbol(head.name) and head.name not in names.used
        is_free = names.is_free(head.name) and not head.is_built_in
        if not (is_free or (is_unused and kind != "given")):
            return False
        side = side_of(found.rest[0][1], names)
        if head.name in side.names:
            return False
        define(head, side, names)
        self.chain.let = head.name, side
        return True

    def _gives(self, text: str, kind: str) -> bool:
        """Any word but `given` and its like can only give a variable a value or a bound."""
        found, names = parsed(text), self.names
        heads = [head_of(side) for side in found.sides]
        relations = [relation for relation, _ in found.rest]
        about = heads[:1] if "=" in relations else heads
        is_of_variable = any(head and names.is_symbol(head.name) for head in about)
        if names.is_bound or not (kind == "given" or (kind == "let" and is_of_variable)):
            return False
        if found.first is None or not relations or {"∝", "≈"} & set(relations):
            raise InputError("what is given is an equation or an inequality, such as 0 < λ < 1")
        sides = [side_of(own, names).value for own in found.sides]
        symbols = set(map(str, sp.Tuple(*sides).free_symbols))
        if symbols & names.usage.indices:
            raise InputError("nothing can be given for all values of an index; use a definition")
        for relation, (left, right) in zip(relations, pairwise(sides), strict=True):
            names.assume(names.claim(left, relation, right))
        names.guessed -= symbols
        return True
