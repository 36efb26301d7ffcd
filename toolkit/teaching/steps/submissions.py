"""A derivation's lines, as the claims that they make."""

import copy
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.operators import DERIVATIVES
from etaproof.derivations.prover.claim import Claim
from etaproof.readers.code.symbol_names import NAME, normal_name
from etaproof.teaching.notation.declarations import declare
from etaproof.teaching.notation.definitions import Head, define, head_of, is_new
from etaproof.teaching.notation.distributions import declare_normal
from etaproof.teaching.notation.formulas import Side, side_of
from etaproof.teaching.notation.lines import MARKS, Typed
from etaproof.teaching.notation.names import Names, undecorated
from etaproof.teaching.notation.readings import Doubt, Reading, Unreadable
from etaproof.teaching.notation.syntax import Formula, Term, only_factor, parsed, terms_in
from etaproof.teaching.steps.as_read import Statement, changes
from etaproof.teaching.steps.assertions import Assertion, Scale, up_to_a_constant

MOST_LINES = 200
_UP_TO = re.compile(
    rf"[,(]?\s*up to (?:an? )?(?:additive )?const(?:ant)?s?(?: +in +◆?({NAME}))?\)?", re.IGNORECASE
)
_KEYWORD = re.compile(
    r"(?i)(?:(?P<let>let|define|where|write|put)|(?P<given>given|assume|suppose|with|take)"
    r"|(?P<solve>set(?:ting)?|solve|solving)(?: for \S+)?):? +"
)
_ZERO = re.compile(r"(?i)\b(?:zero|to 0|vanish)")
_ZERO_SIDE = Side(sp.S.Zero, "0")


class Reader:
    def __init__(self) -> None:
        self.names = Names()
        self.is_bound = False
        """By a problem, so that nothing more can be assumed."""
        self.statements: list[Statement] = []
        """What the lines that are no steps were read as."""
        self.remarks: list[int] = []
        self.spelt: dict[str, frozenset[str]] = {}
        """The names in each definition."""
        self._previous: Side | None = None
        self._derivative: Side | None = None
        self._let: tuple[str, Side] | None = None
        """What the line before defined with `let`."""
        self._scale: Scale = ""
        self._variable = ""
        """In force for all later lines, once a line of its own has named it."""
        self._argument = ""
        """Of the last density that was named."""
        self._is_loose = False
        """Whether `_previous` is known only up to a constant."""
        self._loose_names: set[str] = set()

    def copy(self, reading: Reading) -> Reader:
        """To go on with other lines."""
        other = copy.copy(self)
        other.names, other.statements, other.remarks = self.names.copy(reading), [], []
        other.spelt, other._loose_names = dict(self.spelt), set(self._loose_names)
        other.names.defined, other._derivative = [], None
        return other

    def bind(self) -> None:
        """What has been read is a problem, and what comes next an answer to it."""
        self.is_bound, self._previous, self._let, self._scale = True, None, None, ""
        self.names.used |= self.names.meanings.keys()

    def read(self, lines: Sequence[Typed], *, is_whole: bool = True) -> list[Assertion]:
        """Unless they are the whole text, later ones may use what the last one defines."""
        if len(lines) > MOST_LINES:
            raise Unreadable(lines[MOST_LINES].number, f"the limit is {MOST_LINES} lines")
        self.names.usage.add(_UP_TO.sub("", line.plain) for line in lines)
        found = list[Assertion]()
        for line in lines:
            before, self.names.reading.line = self.names.snapshot(), line.number
            self._previous = None if line.is_fresh else self._previous
            try:
                found += self._line(line, is_last=is_whole and line is lines[-1])
            except InputError as error:
                raise Unreadable(line.number, str(error)) from None
            except TypeError, ValueError, NotImplementedError:
                raise Unreadable(line.number, "SymPy cannot work with this") from None
            self.statements += changes(line.number, before, self.names)
        return found

    def _line(self, line: Typed, is_last: bool) -> Iterator[Assertion]:
        up_to = _UP_TO.search(line.plain)
        text = _UP_TO.sub("", line.plain).strip(" :")
        keyword = _KEYWORD.match(text)
        kind, rest = (keyword.lastgroup, text[keyword.end() :]) if keyword else (None, text)
        if not line.plain:
            yield from self._remark(line)
        elif not text:
            self._variable = (up_to and up_to[1]) or "η"
        elif text.lower() == "exactly":
            self._variable = ""
        elif re.search("~(?!=)", text):
            declare_normal(self.names, text, is_bound=self.is_bound)
        elif not self._declares(text, kind, rest):
            if ":=" in rest or "=:" in rest:
                kind, rest = "let" if ":=" in rest else kind, re.sub(":=|=:", "=", rest)
            line = replace(line, plain=rest.replace("≡", "="))
            if kind and self._defines(line, kind):
                return
            if kind in ("given", "let") and not self.is_bound:
                self._give(line.plain)
                return
            steps = list(self._steps(line, up_to, is_last))
            if kind == "solve" and steps and not self.is_bound:
                steps[-1] = replace(steps[-1], role="start" if steps[-1].is_equation else "step")
            yield from steps

    def _declares(self, text: str, kind: str | None, rest: str) -> bool:
        if kind and re.search("(?<![<>])=", rest):
            return False
        if kind != "given" or not set(rest) & set(MARKS):
            return declare(self.names, rest if kind else text)
        listed = map(normal_name, re.findall(NAME, rest))
        is_known = "," not in rest and not all(map(self.names.is_free, listed))
        return not is_known and declare(self.names, rest)

    def _remark(self, line: Typed) -> Iterator[Assertion]:
        """ "Set this to zero", after a derivative, begins an equation."""
        if self._derivative and _ZERO.search(line.text) and not self.is_bound:
            yield replace(self._step(line, self._derivative, "=", _ZERO_SIDE), role="start")
            self._derivative = None
        else:
            self.remarks.append(line.number)

    def _defines(self, line: Typed, kind: str) -> bool:
        """After a word such as `let`. A chain that goes on from it is left to be checked."""
        found = parsed(line.plain)
        head = found.first and head_of(found.first)
        if not head or [relation for relation, _ in found.rest] != ["="]:
            if kind == "let" and head and found.rest and self.names.is_free(head.name):
                raise InputError("a definition gives one formula to a new name; leave out 'let'")
            return False
        is_unused = self.names.is_symbol(head.name) and head.name not in self.names.used
        is_free = self.names.is_free(head.name) and not head.is_built_in
        if kind == "let" and not (is_free or self.names.is_symbol(head.name) or self.is_bound):
            raise InputError(f"a definition is of a new name, and {head.name} is defined already")
        if not (is_free or is_unused) or (kind == "given" and not is_free):
            return False
        side = side_of(found.rest[0][1], self.names)
        if head.name in side.names:
            return False
        self._define(head, side)
        self._let = head.name, side
        return True

    def _define(self, head: Head, side: Side) -> None:
        for claim in define(head, side.value, self.names):
            if not self.is_bound:
                self._assume(claim)
        self.spelt[head.name] = side.names

    def _give(self, text: str) -> None:
        found = parsed(text)
        relations = [relation for relation, _ in found.rest]
        if found.first is None or not relations or {"∝", "≈"} & set(relations):
            raise InputError("what is given is an equation or an inequality, such as 0 < λ < 1")
        sides = [side_of(own, self.names).value for own in found.sides]
        if any(str(own) in self.names.usage.indices for own in sp.Tuple(*sides).free_symbols):
            raise InputError("nothing can be given for all values of an index; use a definition")
        for relation, (left, right) in zip(relations, pairwise(sides), strict=True):
            self._assume(self.names.claim(left, relation, right))
        self.names.guessed -= set(map(str, sp.Tuple(*sides).free_symbols))

    def _assume(self, claim: Claim) -> None:
        if claim.relation == "=":
            self.names.given.append((claim.lhs, claim.rhs))
        else:
            self.names.ordered.append(claim.as_inequality)

    def _steps(
        self, line: Typed, up_to: re.Match[str] | None, is_last: bool
    ) -> Iterator[Assertion]:
        if re.search(r"\s[(\[][0-9]+[)\]]$", line.plain):
            raise InputError("a label at the end needs two spaces before it, and a factor a *")
        found = parsed(line.plain)
        first, links, (let, self._let) = found.first, list(found.rest), (self._let, None)
        # `= …` goes on from a definition, unless it uses that in the chain above.
        if let and first is None and let[0] not in self.names.named_in(links[0][1]):
            self._previous, self._is_loose = let[1], False
        if first is not None and not links and self._previous is not None:
            links.append(("=", first))  # a formula alone goes on from the one before
            first = None
        has_own_left = first is not None
        if first is not None:
            self._previous, self._scale = None, ""
            yield from self._begin(line, first, links, is_last)
            has_own_left = len(links) == len(found.rest)
        elif self._previous is None and not self._scale:
            raise InputError("there is nothing before this for it to go on from")
        for k, (relation, formula) in enumerate(links):
            left, was_loose = self._previous, self._is_loose
            head = head_of(formula) if k == len(links) - 1 and relation == "=" else None
            if left and head and self._names_the_result(head, left):
                self._define(head, left)
                self.names.defined.append(head.name)
            elif (right := self._move_to(formula, relation)) and left:
                step = self._step(line, left, relation, right)
                step = replace(step, has_own_left=has_own_left and not k)
                yield from self._loosened(step, up_to, was_loose or self._is_loose)

    def _begin(
        self, line: Typed, first: Formula, links: list[tuple[str, Formula]], is_last: bool
    ) -> Iterator[Assertion]:
        """If the first link only defines a name, it is taken off."""
        if head := head_of(first):
            self._scale = "log" if head.is_log_density else "density" if head.is_density else ""
            self._argument = head.variable or self._argument
        while head and links and self._has_unknown_density(links[0][1]):
            links.pop(0)  # as in p(η|y) ∝ p(y|η) p(η) = …
        is_defining = bool(links) and links[0][0] in "=∝≈"
        if not (
            head
            and is_defining
            and is_new(head, links[0][1], self.names, may_be_declared=not is_last or len(links) > 1)
        ):
            if not self._move_to(first, "=") or not links:
                self.remarks += [line.number] * (self._previous is None)
            return
        relation, formula = links.pop(0)
        side = self._move_to(formula, "=")
        if side is None:
            return
        self._define(head, side)
        self.names.defined.append(head.name)
        if relation == "∝" or self._is_loose:
            self._loose_names.add(head.name)
        plain = undecorated(head.name)
        if plain != head.name and self.names.is_symbol(plain) and relation != "∝":
            unknown = self.names.meanings[plain]
            left = Side(unknown**2 if head.is_squared else unknown, head.name)
            if not side.value.has(unknown) and unknown.is_Matrix == side.value.is_Matrix:
                yield replace(
                    self._step(line, left, relation, side), role="answer", has_own_left=True
                )

    def _names_the_result(self, head: Head, left: Side) -> bool:
        """As in 1/σ² + 1/ω² = τ."""
        is_plain = head == Head(head.name) and self.names.pieces(head.name) == [head.name]
        is_known = head.name in ("π", "e") or self.names.has_a_usual_meaning(head.name)
        return (
            is_plain and self.names.is_free(head.name) and not is_known and not left.value.is_Atom
        )

    def _has_unknown_density(self, formula: Formula) -> bool:
        found = (own for term in terms_in(formula) for own in term if own.kind == "density")
        return any(own.word not in self.names.meanings for own in found)

    def _move_to(self, formula: Formula, relation: str) -> Side | None:
        """None for a side that only names densities, from which nothing can be checked."""
        kept = tuple(term for term in formula if not self._is_constant(formula, term))
        if self._previous is None and self._has_unknown_density(formula):
            self._scale = self._scale or "density"
            return None
        side = side_of(kept or formula, self.names, is_rounded=relation == "≈")
        self._is_loose = len(kept) < len(formula) or bool(side.names & self._loose_names)
        if side.value.has(*DERIVATIVES):
            self._derivative = side
        self._previous = side
        return side

    def _is_constant(self, formula: Formula, term: Term) -> bool:
        own = only_factor((term[1:],)) if term[0].kind == "sign" else None
        if not own or own.kind != "name" or own.marks or not self.names.is_free(own.word):
            return False
        if re.fullmatch("(?i)const(ant)?s?", own.word):
            return True
        if term is not formula[-1] or not re.fullmatch("[cCK]_?[0-9]?", own.word):
            return False
        doubt = Doubt(f"+ {own.word}", "a variable", "any constant", "write + const", is_even=False)
        return self._scale == "log" or self.names.reading.takes_other(doubt)

    def _step(self, line: Typed, left: Side, relation: str, right: Side) -> Assertion:
        is_bare = left.value.is_Atom and right.value.is_Atom and relation not in "=∝≈"
        if is_bare and (left.names | right.names) & self.names.guessed:
            raise InputError(
                "of a number, only its sign can be declared, as in 'x, y > 0', before it is "
                "used; to assume more, begin the line with 'given'"
            )
        claim = self.names.claim(left.value, "=" if relation in "∝≈" else relation, right.value)
        step = Assertion(line.number, line.text, left, relation, right, claim)
        return replace(step, is_after_gap=line.is_after_gap, is_equivalent=line.is_equivalent)

    def _usual_variable(self, free: Container[str]) -> str:
        """That of the density, or else the one name among η, θ, β, b and u that is there."""
        found = [own for own in "θβbu" if own in free]
        if self._argument in free and self._argument not in "yz":
            return self._argument
        return found[0] if len(found) == 1 and "η" not in self.names.meanings else "η"

    def _loosened(
        self, step: Assertion, up_to: re.Match[str] | None, is_loose: bool
    ) -> list[Assertion]:
        free = {str(own): own for own in sp.Tuple(step.left.value, step.right.value).free_symbols}
        named = (up_to and up_to[1]) or self._variable
        name = normal_name(named) if named else self._usual_variable(free)
        is_loose = is_loose or bool(up_to) or step.relation == "∝"
        # A step without the variable would hold trivially, so it is checked exactly.
        if step.relation not in "=∝" or not (is_loose or (self._variable and name in free)):
            return [step]
        if name not in free:
            raise InputError(
                f"neither side has {name}; name the variable, as in 'up to a constant in x'"
            )
        if (
            step.relation == "="
            and self._scale == "density"
            and step.left.names & self._loose_names
        ):
            step = replace(step, relation="∝")
        return up_to_a_constant(step, free[name], self._scale, self.names)
