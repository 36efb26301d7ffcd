"""Trusted: carrying out the operators in an expression, innermost first, each by its own theory."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import (
    BINDERS,
    OPERATORS,
    MatrixDerivative,
    MatrixOperator,
    ScalarOperator,
    bound_by,
    is_plain,
    with_parts,
)
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import (
    blocks,
    calculus,
    expectations,
    integrals,
    limits,
    sums,
    vector_integrals,
)
from etaproof.derivations.prover.kernel.binding import (
    require_assumptions_to_reach,
    require_declarations_in_reach,
    stated_outside,
)
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness
from etaproof.derivations.prover.kernel.ranges import RANGED, Ranged, outermost, with_index
from etaproof.derivations.prover.kernel.scalar_algebra import is_positive
from etaproof.derivations.vector_integral import VectorIntegral

type Rule = Callable[[Expression, Definiteness], Expression]
"""Gives what an operator comes to wherever that is defined. Its operand is worked out already."""

RULES: dict[type, Rule] = {
    sp.Derivative: calculus.derivative,
    MatrixDerivative: calculus.matrix_derivative,
    sp.Subs: limits.substitution,
    sp.Limit: limits.limit,
    sp.Sum: sums.summed,
    sp.Product: sums.multiplied,
    sp.Integral: integrals.integrated,
    VectorIntegral: vector_integrals.integrated,
    ScalarOperator: expectations.moment,
    MatrixOperator: expectations.moment,
}


class Working:
    """Call it with expressions. They equal what it returns wherever `conditions` hold."""

    def __init__(self, claim: Claim, keep: tuple[type, ...] = ()) -> None:
        """The kinds of node in `keep` are left as they are, though not their parts."""
        self.facts, self.keep = Definiteness(claim), keep
        self._written: list[Condition] = []
        """For the expressions to be defined."""
        self._brought_in: list[Condition] = []
        """For the rules to hold."""

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(dict.fromkeys([*self._written, *self._brought_in]))

    def __call__(self, node: Expression) -> Expression:
        if is_plain(node):
            self._written += self.facts.needed_for(node)
            return node
        if isinstance(node, OPERATORS):
            claim = self.facts.claim
            require_declarations_in_reach(node, claim)
            # Which block is the pivot depends on what else the claim inverts.
            setting = claim if node.has(sp.BlockMatrix) else claim.about(node, node)
            value, written, brought_in = _carried_out(node, setting, self.keep)
            self._written += written
            self._brought_in += brought_in
            return value
        if isinstance(node, (sp.Pow, sp.log)):  # before SymPy cancels what is divided by
            parts = [self(part) for part in node.args]
            self._written += self.facts.needed_at(node.func(*parts, evaluate=False))
            return _finite(node.func(*parts))
        node = _finite(with_parts(node, self))
        if sp.BlockMatrix not in self.keep and blocks.is_due(node):
            node = self(blocks.multiplied_out(node, self.facts))
        self._written += self.facts.needed_at(node)
        return node

    def _by_its_rule(self, node: Expression) -> Expression:
        require_assumptions_to_reach(node, self.facts.claim)
        rule = next((own for kind, own in RULES.items() if isinstance(node, kind)), None)
        is_ranged, is_kept = isinstance(node, RANGED), isinstance(node, self.keep)
        if is_ranged:
            operand, variable, low, high = outermost(node)
            ranged = Ranged(
                self._inside(node, operand, {variable}), variable, self(low), self(high)
            )
            is_kept &= high is not sp.oo  # a series cannot be written out
            node = node.func(ranged.operand, ranged[1:])
            if not (isinstance(node, sp.Integral) or high is sp.oo):
                node = with_index(node.func, ranged)
                self._written += self.facts.needed_at(node)  # before its terms can cancel
        elif isinstance(node, VectorIntegral):
            operand, old = node.args
            new = sp.MatrixSymbol(f"_{old.name}{sp.Dummy().dummy_index}", *old.shape)
            node = node.func(self._inside(node, operand.xreplace({old: new}), {new}), new)
        elif isinstance(node, BINDERS):
            operand = self._inside(node, node.args[0], bound_by(node))
            node = node.func(operand, *map(self._range, node.args[1:]))
        else:
            node = with_parts(node, self)
        if rule and isinstance(node, OPERATORS) and not is_kept:
            node = _finite(rule(node, self.facts))
            self._brought_in += self.facts.needed_for(node)
            return node if is_ranged else self._with_sums_redone(node)
        self._brought_in += self.facts.needed_for(node)
        return node

    def _with_sums_redone(self, node: Expression) -> Expression:
        """A derivative passes under a sum, and leaves it in another spelling."""
        if isinstance(node, sp.Sum):
            return self(node)
        if isinstance(node, OPERATORS) or not node.has(sp.Sum):
            return node
        return with_parts(node, self._with_sums_redone)

    def _range(self, part: Expression) -> Expression:
        return self(part) if part.has(*OPERATORS) else part

    def _inside(
        self, binder: Expression, operand: Expression, bound: set[Expression]
    ) -> Expression:
        """A condition on a variable that ranges cannot be stated outside, nor one outside used."""
        claim = self.facts.claim
        ordered = tuple(own for own in claim.ordered if not sp.Tuple(*own[::2]).has(*bound))
        inner = Working(replace(claim, ordered=ordered), self.keep)
        operand = inner(operand)
        for condition in inner.conditions:
            if isinstance(binder, sp.Subs):
                point = dict(zip(binder.variables, binder.point, strict=True))
                self._brought_in += self.facts.needed_to_meet(condition.at(point))
            elif not condition.expression.free_symbols & bound:
                self._brought_in.append(condition)
            elif condition in inner._written:
                self._brought_in += stated_outside(
                    condition, binder, next(iter(bound)), inner.facts
                )
            elif condition.must_be != "finite":
                raise OutOfScope(f"{binder} is worked out only where {condition}")
        return operand


@lru_cache(maxsize=512)
def _carried_out(
    node: Expression, claim: Claim, keep: tuple[type, ...]
) -> tuple[Expression, tuple[Condition, ...], tuple[Condition, ...]]:
    working = Working(claim, keep)
    return working._by_its_rule(node), tuple(working._written), tuple(working._brought_in)


def _finite(node: Expression) -> Expression:
    """SymPy would take 1 over an infinite number for 0."""
    if node.has(sp.zoo, sp.nan):
        raise OutOfScope("a part of the claim has no finite value")
    return node


def _with_sums_whole(claim: Claim) -> Claim | None:
    """If it then shows by its signs. Multiplying out would hide that of a sum of squares."""
    operators = sp.Tuple(*claim.expressions).atoms(*OPERATORS, sp.BlockMatrix)
    if claim.relation == "=" or claim.lhs.is_Matrix or set(map(type, operators)) != {sp.Sum}:
        return None
    whole = claim.changed(Working(claim, keep=(sp.Sum,)))
    larger, smaller = whole.larger_and_smaller
    excess = Definiteness(claim).with_signs(larger - smaller)
    return whole if is_positive(excess, strictly=claim.is_strict) else None


def worked_claim(claim: Claim) -> Claim:
    """An equivalent one, wherever `conditions_of` its expressions hold."""
    if all(map(is_plain, claim.expressions)):
        return claim
    worked = _with_sums_whole(claim) or claim.changed(Working(claim))
    hypotheses = [worked.about(left, right) for left, right in worked.given]
    hypotheses += [worked.about(a, b, relation) for a, relation, b in worked.ordered]
    parts = [part for own in hypotheses for part in blocks.implied_by(own)]
    return replace(
        worked,
        given=tuple((own.lhs, own.rhs) for own in parts if own.relation == "="),
        ordered=tuple(own.as_inequality for own in parts if own.relation != "="),
    )


def conditions_of(claim: Claim, expressions: Iterable[Expression]) -> tuple[Condition, ...]:
    """For all of `expressions` to be defined and worked out, given the claim's assumptions."""
    working = Working(claim)
    for expression in expressions:
        working(expression)
    return working.conditions
