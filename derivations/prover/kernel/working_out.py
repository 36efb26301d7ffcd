"""Trusted: carrying out the operators in an expression, innermost first, each by its own theory."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import (
    BINDERS,
    OPERATORS,
    MatrixDerivative,
    MatrixOperator,
    ScalarOperator,
    bound_by,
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
)
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness

type Rule = Callable[[Expression, Definiteness], Expression]
"""Gives what an operator comes to wherever that is defined. Its operand is worked out already."""

RULES: dict[type, Rule] = {
    sp.Derivative: calculus.derivative,
    MatrixDerivative: calculus.matrix_derivative,
    sp.Subs: limits.substitution,
    sp.Limit: limits.limit,
    sp.Sum: sums.summed,
    sp.Integral: integrals.integrated,
    ScalarOperator: expectations.moment,
    MatrixOperator: expectations.moment,
}


class Working:
    """Call it with expressions. They equal what it returns wherever `conditions` hold."""

    def __init__(self, claim: Claim, keep: tuple[type, ...] = ()) -> None:
        """The kinds of node in `keep` are left as they are, though not their parts."""
        self.facts, self.keep = Definiteness(claim), keep
        self._written: list[Condition] = []
        self._brought_in: list[Condition] = []

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(dict.fromkeys([*self._written, *self._brought_in]))

    def __call__(self, node: Expression) -> Expression:
        if not node.has(*OPERATORS, sp.BlockMatrix):
            self._written += self.facts.needed_for(node)
            return node
        if isinstance(node, OPERATORS):
            return self._carried_out(node)
        if isinstance(node, (sp.Pow, sp.log)):  # before SymPy cancels what is divided by
            parts = [self(part) for part in node.args]
            self._written += self.facts.needed_at(node.func(*parts, evaluate=False))
            return node.func(*parts)
        node = with_parts(node, self)
        if sp.BlockMatrix not in self.keep and blocks.is_due(node):
            node = self(blocks.multiplied_out(node, self.facts))
        self._written += self.facts.needed_at(node)
        return node

    def _carried_out(self, node: Expression) -> Expression:
        rule = next((own for kind, own in RULES.items() if isinstance(node, kind)), None)
        if isinstance(node, BINDERS):
            node = node.func(self._inside(node), *map(self._range, node.args[1:]))
        else:
            node = with_parts(node, self)
        if rule and isinstance(node, OPERATORS) and not isinstance(node, self.keep):
            node = rule(node, self.facts)
        self._brought_in += self.facts.needed_for(node)
        return node

    def _range(self, part: Expression) -> Expression:
        return self(part) if part.has(*OPERATORS) else part

    def _inside(self, binder: Expression) -> Expression:
        """A condition on a variable that ranges cannot be stated outside."""
        inner = Working(self.facts.claim, self.keep)
        operand, bound = inner(binder.args[0]), bound_by(binder)
        for condition in inner.conditions:
            if isinstance(binder, sp.Subs):
                point = dict(zip(binder.variables, binder.point, strict=True))
                self._brought_in += self.facts.needed_to_meet(condition.at(point))
            elif not condition.expression.free_symbols & bound:
                self._brought_in.append(condition)
            elif condition not in inner._written and condition.must_be != "finite":
                raise OutOfScope(f"{binder} is worked out only where {condition}")
        return operand


def worked_claim(claim: Claim) -> Claim:
    """An equivalent one, wherever `conditions_of` its expressions hold."""
    worked = claim.changed(Working(claim))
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
    for expression in dict.fromkeys(expressions):
        working(expression)
    return working.conditions
