"""The sample correlation of any number of points."""

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.statements import Abbreviation, Chain, Result, Setting, chain

n = sp.Symbol("n", positive=True, integer=True)
x, y = sp.MatrixSymbol("x", n, 1), sp.MatrixSymbol("y", n, 1)
ones = sp.OneMatrix(n, 1)
r = sp.Symbol("r")


def dot(u: Expression, v: Expression) -> Expression:
    return sp.Trace(sp.MatMul(sp.Transpose(u), v))


class Mean(Abbreviation):
    label = "mean"
    explanation = "mean(·) is the mean of a vector's entries."

    def meaning(self) -> Expression:
        return dot(ones, *self.args) / n


class Products(Abbreviation):
    """The sum of products of two vectors' deviations from their means."""

    label = "S"
    explanation = "S(·, ·) is the sum of products of two vectors' deviations from their means."

    def meaning(self) -> Expression:
        return dot(*map(centred, self.args))


def centred(u: Expression) -> Expression:
    return sp.MatAdd(u, sp.MatMul(-Mean(u), ones))


def correlation(u: Expression, v: Expression) -> Expression:
    return _ratio(Products(u, v), Products(u, u), Products(v, v))


def _ratio(uv: Expression, uu: Expression, vv: Expression) -> Expression:
    return uv / sp.sqrt(uu * vv)


def _from_totals(count: Expression, u: Expression, v: Expression, uv: Expression) -> Expression:
    return uv - u * v / count


def _one_pass(u: Expression, v: Expression) -> Chain:
    totals = _from_totals(n, dot(ones, u), dot(ones, v), dot(u, v))
    return chain(Products(u, v)).equals(totals, "multiply out, with 𝟙ᵀ𝟙 = n")


Sxy, Sxx, Syy = Products(x, y), Products(x, x), Products(y, y)
SETTING = Setting(
    "x and y hold n real numbers each, for any n. Neither is constant. 𝟙 holds n ones.",
    {
        x: "the first coordinate of each point",
        y: "the second coordinate of each point",
        n: "the number of points",
        r: "the sample correlation",
    },
    {r: correlation(x, y)},
)


def forms() -> Result:
    sums = [_one_pass(u, v) for u, v in ((x, y), (x, x), (y, y))]
    chains = (
        chain(r, "centred").equals(correlation(x, y), "the definition"),
        sums[0],
        chain(r, "one pass").equals(_ratio(*(s.end for s in sums)), "each sum likewise", *sums),
    )
    return Result("correlation-forms", "r from deviations, or from raw sums", SETTING, chains)


def _changed(u: Expression, v: Expression, a: Expression, b: Expression, reason: str) -> Chain:
    """r(u, v), where u's deviations are a times x's, and v's are b times y's."""
    sums = [
        chain(Products(u, v)).equals(a * b * Sxy, reason),
        chain(Products(u, u)).equals(a**2 * Sxx, reason),
        chain(Products(v, v)).equals(b**2 * Syy, reason),
    ]
    return chain(correlation(u, v)).equals(_ratio(*(s.end for s in sums)), reason, *sums)


def scaling() -> Result:
    a, b = sp.symbols("a b", positive=True)
    setting = Setting("a and b are positive.", {a: "the factor on x", b: "the factor on y"})
    scaled = _changed(a * x, b * y, a, b, "the factors come out of each sum, and cancel")
    title = "Shrinking every subject alike, on each axis, leaves r as it is"
    chains = (scaled.equals(r, "the definition"),)
    return Result("correlation-scaling", title, SETTING.extended(setting), chains)


def shift() -> Result:
    (a, b), one = sp.symbols("a b", real=True), sp.S.One
    setting = Setting("", {a: "the shift of x", b: "the shift of y"})
    shifted = _changed(x + a * ones, y + b * ones, one, one, "the mean moves with the points")
    chains = (shifted.equals(r, "the definition"),)
    return Result(
        "correlation-shift", "A shift leaves r as it is", SETTING.extended(setting), chains
    )


def reversal() -> Result:
    flipped = _changed(-x, y, -sp.S.One, sp.S.One, "the sign survives only above the line")
    title = "Reversing one axis changes the sign of r"
    return Result("correlation-reversal", title, SETTING, (flipped.equals(-r, "the definition"),))


def order() -> Result:
    Q = sp.MatrixSymbol("Q", n, n)
    setting = Setting(
        "Q is orthogonal and keeps 𝟙, as a permutation does.",
        {Q: "a reordering of the points"},
        given=((Q.T * Q, sp.Identity(n)), (Q * ones, ones)),
    )
    reordered = _changed(Q * x, Q * y, sp.S.One, sp.S.One, "Q changes no mean and no product")
    mirrored = chain(Products(y, x)).equals(Sxy, "a 1×1 product equals its transpose")
    chains = (
        reordered.equals(r, "the definition"),
        chain(correlation(y, x)).equals(r, mirrored.steps[0].reason, mirrored),
    )
    title = "r ignores the order of the points, and of the axes"
    return Result("correlation-order", title, SETTING.extended(setting), chains)


xk, yk = sp.symbols("x_k y_k", real=True)


def leave_one_out() -> Result:
    def without(u: Expression, v: Expression, uk: Expression, vk: Expression) -> Chain:
        totals = _from_totals(n - 1, dot(ones, u) - uk, dot(ones, v) - vk, dot(u, v) - uk * vk)
        own = n / (n - 1) * (uk - Mean(u)) * (vk - Mean(v))
        return (
            chain(totals)
            .equals(_one_pass(u, v).end - own, "collect the terms with the point in them")
            .equals(Products(u, v) - own, "the one-pass form, read backwards")
        )

    sums = [without(x, y, xk, yk), without(x, x, xk, xk), without(y, y, yk, yk)]
    left_out = chain(_ratio(*(s.start for s in sums)), "downdated").equals(
        _ratio(*(s.end for s in sums)), "each sum likewise", *sums
    )
    setting = Setting(
        "Point k is taken out of each raw sum.",
        {
            xk: "the first coordinate of the point left out",
            yk: "the second coordinate of the point left out",
        },
    )
    title = "r without one point follows from the full sums and that point's deviations"
    return Result("leave-one-out", title, SETTING.extended(setting), (sums[0], left_out))
