"""Special functions that keep their digits where the plain formula does not.

Each states its derivative, so that SymPy can differentiate through it. The result
`special-functions` proves those derivatives from the meanings.
"""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.statements import Abbreviation


class Transfer(Abbreviation):
    """What is left at time t in a pool that empties at rate a, fed at the rate exp(−bt)."""

    label = "E"

    def meaning(self) -> Expression:
        a, b, t = self.args
        return (sp.exp(-a * t) - sp.exp(-b * t)) / (b - a)

    def smooth(self) -> Expression:
        """The same, in a form that has no special case at a = b."""
        a, b, t = self.args
        return t * Moment(0, a * t, b * t)


class Moment(sp.Function):  # type: ignore[misc]
    """The integral of sⁿ exp(−p(1 − s) − qs) for s from 0 to 1."""

    def meaning(self) -> Expression:
        n, p, q = self.args
        earlier = n * Moment(n - 1, p, q).meaning() if n else sp.exp(-p)
        return (earlier - sp.exp(-q)) / (q - p)

    def fdiff(self, argindex: int = 1) -> Expression:
        n, p, q = self.args
        following = Moment(n + 1, p, q)
        return following - self if argindex == 2 else -following


class LogPhi(sp.Function):  # type: ignore[misc]
    """The logarithm of the standard normal distribution function."""

    def meaning(self) -> Expression:
        return sp.log((1 + sp.erf(self.args[0] / sp.sqrt(2))) / 2)

    def fdiff(self, argindex: int = 1) -> Expression:
        return Hazard(*self.args)


class Hazard(sp.Function):  # type: ignore[misc]
    """The standard normal density over its distribution function."""

    def meaning(self) -> Expression:
        (x,) = self.args
        return sp.exp(-(x**2) / 2 - LogPhi(x).meaning()) / sp.sqrt(2 * sp.pi)

    def fdiff(self, argindex: int = 1) -> Expression:
        return -self * (self.args[0] + self)
