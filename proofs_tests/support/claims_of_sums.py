"""True claims about sums, made by rewriting one side by a law that is stated here."""

import sympy as sp
from hypothesis import strategies as st

from etaproof.derivations.prover.claim import Claim

n, m = sp.symbols("n m", positive=True, integer=True)
i, j, k = sp.symbols("i j k", integer=True)
b, s = sp.Symbol("b", real=True), sp.Symbol("s", positive=True)
X, Y = sp.IndexedBase("X", real=True), sp.IndexedBase("Y", real=True)
W = sp.IndexedBase("W", positive=True)

_CONSTANTS = st.sampled_from([sp.S(2), sp.S(-1), sp.S.Half, b, s, n])
_FACTORS = st.sampled_from([X[i], Y[i], Y[i + 1], W[i], 1 / W[i], i, Y[i] - b, sp.exp(-s * i)])
_TERMS = st.lists(_FACTORS, min_size=1, max_size=2).map(lambda factors: sp.Mul(*factors))
_RANGES = st.sampled_from([(1, n), (0, n - 1), (0, n), (2, n + 1)])


@st.composite
def _true_claims(draw):
    f, g, c, (low, high) = draw(_TERMS), draw(_TERMS), draw(_CONSTANTS), draw(_RANGES)
    count, shift = high - low + 1, draw(st.integers(-2, 2))

    def total(term, index=j):
        return sp.Sum(sp.S(term).xreplace({i: index}), (index, low, high))

    f_mean, g_mean = total(f, k) / count, total(g, k) / count
    sides = [
        (c * f + g, c * total(f) + total(g)),
        (f + c, total(f) + count * c),
        (f, sp.Sum(f.xreplace({i: j - shift}), (j, low + shift, high + shift))),
        (f, sp.Sum(f, (i, low, high + 1)) - f.xreplace({i: high + 1})),
        (f.xreplace({i: i + 1}) - f, f.xreplace({i: high + 1}) - f.xreplace({i: sp.S(low)})),
        ((f - f_mean) * (g - g_mean), total(f * g) - count * f_mean * g_mean),
        (sp.Sum(f * g.xreplace({i: j}), (j, 1, m)), total(f) * sp.Sum(g, (i, 1, m))),
    ]
    term, value = sides[draw(st.integers(0, len(sides) - 1))]
    return Claim(sp.Sum(term, (i, low, high)), value)


true_claims = _true_claims()
