"""Reading what `sympy.stats` writes. It computes nothing here: its conditional means are wrong."""

import sympy as sp
lazy from sympy import stats
lazy from sympy.stats.compound_rv import CompoundDistribution
lazy from sympy.stats.crv_types import NormalDistribution
lazy from sympy.stats.rv import RandomSymbol

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import covariance, expectation, variance, with_parts
from etaproof.derivations.prover.claim import Declaration


class RandomSymbols:
    """Those of one claim."""

    def __init__(self) -> None:
        self._found: dict[Expression, Declaration] = {}
        self._other_names: set[str] = set()

    @property
    def declarations(self) -> list[Declaration]:
        """Each comes after those in its mean."""
        names = [own.variable.name for own in self._found.values()]
        for name in names:
            if names.count(name) > 1 or name in self._other_names:
                raise OutOfScope(f"the random symbol {name} shares its name with another symbol")
        return list(self._found.values())

    def read(self, node: Expression) -> Expression:
        if not any(map(_is_from_stats, sp.preorder_traversal(node))):
            self._other_names |= {own.name for own in node.atoms(sp.Symbol, sp.MatrixSymbol)}
            return node
        if not _is_from_stats(node):
            return with_parts(node, self.read)
        if type(node) is RandomSymbol:
            return self._variable(node)
        # A further argument is an event that is conditioned on.
        if type(node) is stats.Expectation and len(node.args) == 1:
            return expectation(self.read(node.args[0]))
        if type(node) is stats.Variance and len(node.args) == 1:
            return variance(self.read(node.args[0]))
        if type(node) is stats.Covariance and len(node.args) == 2:
            return covariance(*map(self.read, node.args))
        raise OutOfScope(
            f"this {type(node).__name__} of sympy.stats is not read; only scalar Normal, and "
            "Expectation, Variance and Covariance without a condition, are"
        )

    def _variable(self, node: Expression) -> Expression:
        distribution: Expression = getattr(node.pspace, "distribution", None)
        if type(distribution) is CompoundDistribution:  # a parameter is random
            distribution = distribution.args[0]
        if type(distribution) is not NormalDistribution:
            raise OutOfScope(f"{node} is not normal, and no other distribution is known")
        mean, sd = map(self.read, distribution.args)
        if sd.has(*(own.variable for own in self._found.values())):
            raise OutOfScope(f"{node} is not normal, since its SD is random")
        variable = sp.Symbol(node.symbol.name, real=True)
        return self._found.setdefault(node, Declaration(variable, mean, sd**2)).variable


def _is_from_stats(node: Expression) -> bool:
    return str(type(node).__module__).startswith("sympy.stats.")
