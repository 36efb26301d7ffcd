"""A chain of formulas with relations between them, as the steps that it claims."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.operators import DERIVATIVES
from etaproof.derivations.prover.kernel.building import sizes_in
from etaproof.readers.code.symbol_names import normal_name, stem_of
from etaproof.teaching.notation.definitions import Head, define, head_of, is_new
from etaproof.teaching.notation.lines import Typed
from etaproof.teaching.notation.names import Names, undecorated
from etaproof.teaching.notation.readings import Doubt
from etaproof.teaching.notation.sides import Side, side_of
from etaproof.teaching.notation.syntax import Formula, Term, only_factor, parsed, terms_in
from etaproof.teaching.notation.words import SDS
from etaproof.teaching.steps.assertions import (
    Assertion,
    Scale,
    alters_a_constant,
    step_of,
    up_to_a_constant,
)

_ESTIMATES = ("ebe", "blup", "map", "mode", "answer", "solution")


@dataclass
class Chain:
    names: Names
    previous: Side | None = None
    derivative: Side | None = None
    """The one that this chain works out."""
    let: tuple[str, Side] | None = None
    """What the line before defined with `let`."""
    variable: str = ""
    """In force for all later lines, once a line of its own has named it."""
    scale: Scale = ""
    argument: str = ""
    """Of the last density that was named."""
    is_loose: bool = False
    """Whether `previous` is known only up to a constant."""
    loose_names: frozenset[str] = frozenset()

    def steps(self, line: Typed, up_to: str | None, *, is_last: bool) -> Iterator[Assertion]:
        """`up_to` is the variable that the line's "up to a constant" names, if it has that."""
        found = parsed(self._unmarked(line.plain))
        first, links, (let, self.let) = found.first, list(found.rest), (self.let, None)
        # `= …` goes on from a definition, unless it uses that in the chain above.
        if let and first is None and let[0] not in self.names.named_in(links[0][1]):
            self.previous, self.is_loose = let[1], False
        if first is not None and not links and self.previous is not None:
            links.append(("=", first))  # a formula alone goes on from the one before
            first = None
        has_own_left = first is not None
        if first is not None:
            self.previous, self.derivative, self.scale = None, None, ""
            yield from self._begin(line, first, links, is_last=is_last)
            has_own_left = len(links) == len(found.rest)
        elif self.previous is None and not self.scale:
            raise InputError("there is nothing before this for it to go on from")
        for k, (relation, formula) in enumerate(links):
            left, was_loose = self.previous, self.is_loose
            head = head_of(formula) if k == len(links) - 1 and relation == "=" else None
            if left and head and self._names_the_result(head, left):
                define(head, left, self.names)
                self.names.defined.append(head.name)
            elif (right := self._move_to(formula, relation)) and left:
                step = step_of(line, left, relation, right, self.names)
                step = replace(
                    step, has_own_left=has_own_left and not k, derivative=self.derivative
                )
                yield from self._loosened(step, up_to, is_loose=was_loose or self.is_loose)

    def _unmarked(self, text: str) -> str:
        if re.search(r"\s[(\[][0-9]+[)\]]$", text):
            raise InputError("a label at the end needs two spaces before it, and a factor a *")
        bullet = Doubt("- ", "a minus sign", "a bullet", "drop the bullet or space", is_even=False)
        if text.startswith("- ") and self.names.reading.takes_other(bullet):
            return text[2:]
        is_scaled = re.search(r"[×*·] *100(?![\d.]| *%)|(?<![\d.])100(?: *[×*·(]| +[^\W\d])", text)
        return text.removesuffix("%") if is_scaled and text.count("%") == 1 else text

    def _begin(
        self, line: Typed, first: Formula, links: list[tuple[str, Formula]], *, is_last: bool
    ) -> Iterator[Assertion]:
        """If the first link only defines a name, it is taken off."""
        if head := head_of(first):
            self.scale = "log" if head.is_log_density else "density" if head.is_density else ""
            self.argument = head.variable or self.argument
        while head and links and self._has_unknown_density(links[0][1]):
            links.pop(0)  # as in p(η|y) ∝ p(y|η) p(η) = …
        relation, formula = links[0] if links else ("", first)
        may_be_declared = not is_last or len(links) > 1
        is_equal = relation in ("=", "∝", "≈")
        if not (head and is_equal and is_new(head, formula, self.names, may_be_declared)):
            self._move_to(first, "=")
        elif side := self._move_to(links.pop(0)[1], "="):
            define(head, side, self.names)
            self.names.defined.append(head.name)
            if relation == "∝" or self.is_loose:
                self.loose_names |= {head.name}
            else:
                yield from self._as_solution(line, head, relation, side)

    def _as_solution(
        self, line: Typed, head: Head, relation: str, side: Side
    ) -> Iterator[Assertion]:
        """η̂ = … and EBE = … may be meant as the solution for η, and so may t_max = … for t."""
        is_estimate = head.name.lower() in _ESTIMATES
        plain = self.usual_variable(self.names.meanings) if is_estimate else undecorated(head.name)
        is_sure = plain != head.name
        plain = plain if is_sure else stem_of(head.name) * ("_" in head.name)
        is_squared = head.is_squared
        if self.names.is_free(plain) and plain[:-1] in SDS and plain.endswith("2"):  # sigma2_hat
            plain, is_squared = plain[:-1], True
        if self.names.is_symbol(plain):
            unknown = self.names.meanings[plain]
            left = Side(unknown**2 if is_squared else unknown, head.name)
            shapes = {getattr(own, "shape", None) for own in (unknown, side.value)}
            if not side.value.has(unknown) and len(shapes) == 1:
                step = step_of(line, left, relation, side, self.names)
                yield replace(step, role="answer" if is_sure else "guess", has_own_left=True)

    def _names_the_result(self, head: Head, left: Side) -> bool:
        """As in 1/σ² + 1/ω² = τ."""
        name = head.name
        is_plain = head == Head(name) and self.names.pieces(name) == [name]
        is_known = name in ("π", "e") or self.names.has_a_usual_meaning(name)
        is_known |= name in map(str, sizes_in(left.value))
        return is_plain and self.names.is_free(name) and not (is_known or left.value.is_Atom)

    def _has_unknown_density(self, formula: Formula) -> bool:
        found = (own for term in terms_in(formula) for own in term if own.kind == "density")
        return any(own.word not in self.names.meanings for own in found)

    def _move_to(self, formula: Formula, relation: str) -> Side | None:
        """None for a side that only names densities, from which nothing can be checked."""
        if self.previous is None and self._has_unknown_density(formula):
            self.scale = self.scale or "density"
            return None
        kept = tuple(term for term in formula if not self._is_constant(formula, term))
        self.previous = side = side_of(kept or formula, self.names, is_rounded=relation == "≈")
        is_derivative = side.value.has(*DERIVATIVES)  # in which a dropped constant would not show
        if is_derivative:
            self.derivative, self.variable = side, ""
        self.is_loose = len(kept) < len(formula)
        self.is_loose |= bool(side.names & self.loose_names) and not is_derivative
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
        return self.scale == "log" or self.names.reading.takes_other(doubt)

    def usual_variable(self, free: Container[str]) -> str:
        """That of the density, or else the one name among η, θ, β, b and u that is there."""
        found = [own for own in "θβbu" if own in free]
        if self.argument in free and self.argument not in "yz":
            return self.argument
        return found[0] if len(found) == 1 and "η" not in self.names.meanings else "η"

    def _loosened(self, step: Assertion, up_to: str | None, *, is_loose: bool) -> list[Assertion]:
        free = {str(own): own for own in sp.Tuple(step.left.value, step.right.value).free_symbols}
        name = normal_name(up_to or self.variable) or self.usual_variable(free)
        is_loose = is_loose or up_to is not None or step.relation == "∝"
        # A step without the variable would hold trivially, so it is checked exactly.
        if step.relation not in "=∝" or not (is_loose or (self.variable and name in free)):
            return [step]
        if name not in free:
            raise InputError(
                f"neither side has {name}; name the variable, as in 'up to a constant in x'"
            )
        if not (up_to or self.variable) and alters_a_constant(step, free[name]):
            raise InputError(
                f"a term that is free of {name} changes, so what is constant is ambiguous; add "
                f"'up to a constant in {name}', or name another variable"
            )
        if self.scale == "density" and step.left.names & self.loose_names:
            step = replace(step, relation="∝")
        return up_to_a_constant(step, free[name], self.scale, self.names)
