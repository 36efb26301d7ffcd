"""Whether right steps lead to what a problem asks for."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import DERIVATIVES, Covariance, Moment
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.refutation.refuter import counterexample_at
from etaproof.derivations.prover.refutation.sampling import Sampler
from etaproof.teaching.notation.sides import Side
from etaproof.teaching.steps.assertions import Assertion

type Definitions = Mapping[str, frozenset[str]]
"""A student's own, with the names in each."""
_THREE_DIGITS = sp.Rational(5, 1000)


@dataclass(frozen=True)
class Goal:
    text: str
    start: Side
    shown: Assertion | None = None
    """None where the end is to be found."""
    without: frozenset[str] = frozenset()
    within: frozenset[str] | None = None
    """The only names that the end may have. With none, it is a number."""

    def shortfall(self, steps: Sequence[Assertion], own: Definitions, fewest: int) -> str:
        """Why it is not reached, if it is not."""
        path = self._path(steps)
        ends, start = [side for step in path for side in (step.left, step.right)], self.start.text
        if not path:
            return f"no right step has {start} as one side"
        if self.shown and _form(self.shown.right.value) not in [_form(end.value) for end in ends]:
            return f"the steps from {start} do not come to {self.shown.right.text}"
        if self.shown and self.shown.typed.is_strict and not any(s.typed.is_strict for s in path):
            return "no step on the way is a strict inequality"
        if not self.shown and not any(self._has_form(end, own) for end in ends):
            return f"no step from {start} ends in the form that is asked for"
        if self.within == frozenset() and not self._has_digits(path):
            return "the number is needed to three digits"
        others = (step for step in steps if step not in path)
        work = [*self._without_dead_ends(path, own), *filter(self._is_a_help, others)]
        if len(self._different(work)) < fewest:
            return f"it is stated, and not derived in {fewest} steps or more"
        return ""

    def _path(self, steps: Sequence[Assertion]) -> list[Assertion]:
        """The steps that lead on from the start, in a way that the goal allows."""
        sign = self.shown.relation[0] if self.shown else "="
        variable = self.shown.variable if self.shown else None
        waiting = [
            (step, _form(step.left.value), _form(step.right.value))
            for step in steps
            if step.variable is None
            or (step.variable == variable and (step.relation != "∝" or sign == "∝"))
        ]
        nodes, path = {_form(self.start.value)}, list[Assertion]()

        def leads_on(step: Assertion, left: str, right: str) -> bool:
            own = step.relation[0]
            is_back = own in "=≈∝" or {own, sign} == {"<", ">"}
            return (own in f"=≈∝{sign}" and left in nodes) or (is_back and right in nodes)

        while found := next((own for own in waiting if leads_on(*own)), None):
            waiting.remove(found)
            path.append(found[0])
            nodes.update(found[1:])
        return path

    def _without_dead_ends(self, path: list[Assertion], own: Definitions) -> list[Assertion]:
        sides = [side for step in path for side in (step.left, step.right)]
        ends = [self.shown.right] if self.shown else [s for s in sides if self._has_form(s, own)]
        kept = {_form(side.value) for side in (self.start, *ends)}
        links = [(step, {_form(step.left.value), _form(step.right.value)}) for step in path]
        while self.within != frozenset():
            uses = Counter(node for pair in {frozenset(p) for _, p in links} for node in pair)
            if not (dead := {node for node, count in uses.items() if count == 1} - kept):
                break
            links = [link for link in links if not link[1] & dead]
        return [step for step, _ in links]

    def _is_a_help(self, step: Assertion) -> bool:
        """Beside the path: an equation from the premises, or for an inequality another one."""
        is_ordered = self.shown and "=" not in (self.shown.typed.relation, step.typed.relation)
        return bool(is_ordered and step.left.names) or _needs_premises(step)

    def _has_form(self, side: Side, own: Definitions) -> bool:
        typed = set(side.names)
        for name in reversed(list(own)):  # a student's definitions hide nothing
            typed = (typed - {name}) | own[name] if name in typed else typed
        bound = {str(k) for node in side.value.atoms(sp.Sum) for k in node.variables}
        typed -= {"I", "π", "𝟙", "𝟙_n", *bound}
        inside = typed | set(map(str, side.value.free_symbols))
        is_itself = side.value.has(self.start.value) and self.start.value.is_symbol
        is_worked = not side.value.has(*DERIVATIVES, Moment) and side.text != self.start.text
        is_within = self.within is None or typed <= self.within
        is_within &= self.within != frozenset() or _is_number(side)
        return is_worked and is_within and not (is_itself or inside & self.without)

    def _has_digits(self, path: list[Assertion]) -> bool:
        """Whether a number on the way is that close to each formula for it."""
        sides = [side for step in path for side in (step.left, step.right)]
        values = [Working(path[0].typed)(side.value) for side in sides]
        exact = next(own for own in values if own.is_number)
        numbers = (
            side.value
            for side in sides
            if _is_number(side)
            if side.value == exact or len(re.sub(r"\D", "", side.text).lstrip("0")) > 2
        )
        return any(abs(own - exact).n() <= abs(exact).n() * _THREE_DIGITS for own in numbers)

    def _different(self, steps: list[Assertion]) -> set[frozenset[str]]:
        """Another order of terms, another name or a copied premise makes no step."""

        def key(side: Side) -> str:
            is_arithmetic = self.within == frozenset() and not side.names
            return "".join(side.text.split()) if is_arithmetic else _form(side.value)

        pairs = {frozenset([key(own.left), key(own.right)]) for own in steps}
        premises = {frozenset(map(_form, own)) for step in steps for own in step.typed.given}
        return {pair for pair in pairs - premises if len(pair) > 1}


def _is_number(side: Side) -> bool:
    return bool(re.fullmatch(r"[-−]? ?[\d.]+(?:[eE][-+]?\d+|/\d+| ?%| ?[×*] ?10\S+)?", side.text))


def _form(value: Expression) -> str:
    """What two spellings of one formula share: the order of terms does not count."""
    if isinstance(value, sp.Trace) and value.arg.shape == (1, 1):
        return _form(value.arg)
    if isinstance(value, sp.ZeroMatrix):
        return "0"
    if value.is_symbol or not value.args:
        return str(value)
    parts = list(map(_form, value.args))
    if isinstance(value, sp.Add):
        terms = sorted(own for own in parts if own != "0")
        return terms[0] if len(terms) == 1 else f"({'+'.join(terms)})"
    if isinstance(value, sp.MatMul):
        parts = [own for own, part in zip(parts, value.args, strict=True) if not _is_unit(part)]
        return parts[0] if len(parts) == 1 else f"({' '.join(parts)})"
    parts[:2] = sorted(parts[:2]) if isinstance(value, Covariance) else parts[:2]
    return f"{type(value).__name__}({','.join(parts)})"


def _is_unit(factor: Expression) -> bool:
    return isinstance(factor, sp.Identity)


def _needs_premises(step: Assertion) -> bool:
    """Whether it is an equation on the way from the premises, and not true anyhow."""
    bare = replace(step.claim, given=())
    with suppress(OutOfScope):
        for point in Sampler(bare).generic() if step.claim.given else ():
            with suppress(Undefined):
                return counterexample_at(bare, point) is not None
    return False
