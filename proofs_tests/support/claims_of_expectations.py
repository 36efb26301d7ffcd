"""True claims about expectations, made by rewriting one side with a textbook law."""

import sympy as sp
from hypothesis import strategies as st

from etaproof.derivations.operators import covariance, expectation, variance
from etaproof.derivations.prover.claim import Claim, Declaration

n = sp.Symbol("n", positive=True, integer=True)
A, B, S, R = (sp.MatrixSymbol(name, n, n) for name in "ABSR")
x, y, m, c = (sp.MatrixSymbol(name, n, 1) for name in "xymc")
u, v, a = sp.symbols("u v a", real=True)
w, s = sp.symbols("w s", positive=True)

VECTORS = (Declaration(x, m, S), Declaration(y, B * x, R))
SCALARS = (Declaration(u, a, w), Declaration(v, 2 * u + 1, s))
_matrices = st.sampled_from([A, B, A.T, S, A + B, A * B, 2 * A])
_numbers = st.sampled_from([sp.S.One, sp.Integer(-2), sp.Rational(1, 3), a, w])


@st.composite
def _columns(draw):
    """A linear form, with its mean and its factors of x's noise and y's, worked on paper."""
    P, Q, zero = draw(_matrices), draw(_matrices), sp.ZeroMatrix(n, n)
    return draw(
        st.sampled_from(
            [
                (P * x, P * m, P, zero),
                (P * x + c, P * m + c, P, zero),
                (P * y, P * B * m, P * B, P),
                (P * x - Q * y, (P - Q * B) * m, P - Q * B, -Q),
            ]
        )
    )


@st.composite
def _of_vectors(draw):
    (f, f_mean, f_x, f_y), (g, g_mean, g_x, g_y) = draw(_columns()), draw(_columns())
    P, both = draw(_matrices), f_x * S * g_x.T + f_y * R * g_y.T
    gain = S * B.T * (B * S * B.T + R).I
    laws = [
        lambda: (expectation(P * f + g), P * f_mean + g_mean),
        lambda: (covariance(f, g), both),
        lambda: (covariance(P * f, g), P * covariance(g, f).T),
        lambda: (expectation(f * g.T), both + f_mean * g_mean.T),
        lambda: (
            expectation(sp.Trace(g.T * P * f)),
            sp.Trace(P * both) + sp.Trace(g_mean.T * P * f_mean),
        ),
        lambda: (expectation(expectation(f, y)), f_mean),
        lambda: (expectation(P * x, y), P * (m + gain * (y - B * m))),
        lambda: (variance(f), expectation(variance(f, y)) + variance(expectation(f, y))),
    ]
    return Claim(*draw(st.sampled_from(laws))(), spd=(S, R), normal=VECTORS)


@st.composite
def _of_scalars(draw):
    terms = st.sampled_from([u, v, u**2, u * v, v**2 - u, (u - v) ** 3])
    f, g, k = draw(terms) + draw(_numbers), draw(terms), draw(_numbers)
    laws = [
        (expectation(k * f + g), k * expectation(f) + expectation(g)),
        (covariance(f, g), expectation(f * g) - expectation(f) * expectation(g)),
        (variance(f + k * g), variance(f) + 2 * k * covariance(f, g) + k**2 * variance(g)),
        (expectation(expectation(f, v)), expectation(f)),
        (expectation(v * f, v), v * expectation(f, v)),
        (expectation(sp.exp(k * u)), sp.exp(k * a + k**2 * w / 2)),
        # Stein's lemma, with v's dependence on u.
        (covariance(u, f), w * expectation(sp.diff(f, u) + 2 * sp.diff(f, v))),
    ]
    return Claim(*draw(st.sampled_from(laws)), normal=SCALARS)


true_claims = st.one_of(_of_vectors(), _of_scalars())
