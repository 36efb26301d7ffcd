"""Shrinkage as it is measured on a set of EBEs, under each convention."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import scalar
from etaproof.derivations.results.pearson import Mean, Products, dot, n, ones, x
from etaproof.derivations.results.scalar import omega2
from etaproof.derivations.statements import Result, Setting, chain, less

SETTING = Setting(
    "x holds the EBEs of one eta for n subjects, and 𝟙 holds n ones.",
    {x: "the EBEs", n: "the number of subjects", omega2: scalar.SETTING.meanings[omega2]},
)


def spread(*, centred: bool, divisor: str) -> Expression:
    """The EBEs' variance, with `divisor` "n" or "n-1"."""
    return (Products(x, x) if centred else dot(x, x)) / {"n": n, "n-1": n - 1}[divisor]


def shrinkage(variance: Expression, scale: str) -> Expression:
    """As a fraction, on the `scale` "sd" or "variance"."""
    return 1 - {"sd": sp.sqrt(variance / omega2), "variance": variance / omega2}[scale]


def conventions() -> Result:
    usual, by_n = spread(centred=True, divisor="n-1"), spread(centred=True, divisor="n")
    v = sp.Symbol("v", nonnegative=True)
    chains = (
        chain(by_n).equals(sp.Mul((n - 1) / n, usual, evaluate=False), "only the divisor differs"),
        chain(spread(centred=False, divisor="n")).equals(
            by_n + Mean(x) ** 2, "not centring adds the square of the mean"
        ),
        chain(shrinkage(v, "variance")).equals(
            less(sp.S.One, sp.Pow(less(sp.S.One, shrinkage(v, "sd")), 2, evaluate=False)),
            "the ratio of variances is the ratio of SDs, squared",
        ),
    )
    setting = SETTING.extended(Setting("", {v: "the EBEs' variance, by any convention"}))
    return Result("shrinkage-conventions", "How the conventions differ", setting, chains)


def invariances() -> Result:
    k, Q = sp.Symbol("k", positive=True), sp.MatrixSymbol("Q", n, n)
    setting = Setting(
        "Q is orthogonal and keeps 𝟙, as a permutation does.",
        {k: "the eta's unit", Q: "a reordering of the subjects"},
        given=((Q.T * Q, sp.Identity(n)), (Q * ones, ones)),
    )
    ratios = [spread(centred=centred, divisor="n") / omega2 for centred in (True, False)]
    changed = {x: k * Q * x, omega2: k**2 * omega2}
    chains = tuple(chain(r.xreplace(changed)).equals(r, "k cancels, and QᵀQ = I") for r in ratios)
    title = "Shrinkage ignores the eta's unit and the order of the subjects"
    return Result("shrinkage-units", title, SETTING.extended(setting), chains)
