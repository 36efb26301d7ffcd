"""True claims about matrices, made by applying the textbook's laws to generated expressions."""

import sympy as sp
from hypothesis import strategies as st
from sympy import Determinant, Identity, Inverse, MatAdd, MatMul, Trace, Transpose

from etaproof.derivations.operators import MatrixDerivative
from etaproof.derivations.prover.claim import Claim

d, n = sp.symbols("d n", positive=True, integer=True)
ONE = sp.S.One
s, a = sp.Symbol("s", positive=True), sp.Symbol("a", real=True)
P, Q, A = (sp.MatrixSymbol(name, d, d) for name in "PQA")
R, Z, U = sp.MatrixSymbol("R", n, n), sp.MatrixSymbol("Z", n, d), sp.MatrixSymbol("U", n, d)
x, z, y = sp.MatrixSymbol("x", d, 1), sp.MatrixSymbol("z", d, 1), sp.MatrixSymbol("y", n, 1)
DEFINITE = {d: [P, Q, P.I, MatAdd(P, Q), Identity(d)], n: [R, R.I, Identity(n)]}
LETTERS = {
    (d, d): [P, Q, A, A.T, P.I],
    (n, n): [R, R.I, Identity(n)],
    (n, d): [Z, U],
    (d, ONE): [x, z],
    (n, ONE): [y, sp.OneMatrix(n, 1)],
    (ONE, ONE): [x.T * z, y.T * y],
}
LETTERS |= {shape[::-1]: [m.T for m in own] for shape, own in LETTERS.items() if len({*shape}) > 1}
scalars = st.sampled_from([sp.Integer(2), sp.Integer(-1), s, a])
sizes = st.sampled_from([d, n])


def claim(lhs, rhs, relation="=", **more):
    return Claim(lhs, rhs, relation, spd=(P, Q, R), **more)


@st.composite
def matrices(draw, rows, columns, depth=1):
    kind = draw(st.sampled_from(["letter", *["sum", "product", "multiple", "transpose"] * depth]))
    if kind == "letter":
        return draw(st.sampled_from(LETTERS[rows, columns]))
    if kind == "transpose":
        return Transpose(draw(matrices(columns, rows, depth - 1)))
    inner = draw(st.sampled_from([d, n, ONE])) if kind == "product" else columns
    first = draw(matrices(rows, inner, depth - 1))
    if kind == "multiple":
        return MatMul(draw(scalars), first)
    if kind == "sum":
        return MatAdd(first, draw(matrices(rows, columns, depth - 1)))
    return MatMul(first, draw(matrices(inner, columns, depth - 1)))


def definite(size):
    return st.sampled_from(DEFINITE[size])


def minus(left, right):
    return MatAdd(left, MatMul(-1, right))


@st.composite
def traces(draw):
    size, other = draw(sizes), draw(st.sampled_from([d, n, ONE]))
    M, N = draw(matrices(size, size)), draw(matrices(size, size))
    L, K, D = draw(matrices(size, other)), draw(matrices(other, size)), draw(definite(size))
    c = draw(scalars)
    laws = [
        (Trace(MatAdd(M, MatMul(c, N))), Trace(M) + c * Trace(N)),
        (Trace(MatMul(M, L, K)), Trace(MatMul(K, M, L))),
        (Trace(MatMul(M, N)), Trace(MatMul(Transpose(N), Transpose(M)))),
        (Trace(MatMul(D, M, Inverse(D))), Trace(M)),
        (Trace(MatMul(D, Inverse(MatAdd(D, D)))), size / 2),
        (Trace(MatMul(Trace(M), N)), Trace(M) * Trace(N)),
    ]
    return claim(*draw(st.sampled_from(laws)))


@st.composite
def determinants(draw):
    size, other = draw(sizes), draw(st.sampled_from([d, n, ONE]))
    M, N = draw(matrices(size, size, 0)), draw(matrices(size, size))
    L, K = draw(matrices(size, other, 0)), draw(matrices(other, size, 0))
    D, E, c, det = draw(definite(size)), draw(definite(size)), draw(scalars), Determinant
    laws = [
        (det(MatMul(M, Transpose(N))), det(M) * det(N)),
        (det(MatMul(c, N)), c**size * det(N)),
        (det(MatAdd(Identity(size), MatMul(L, K))), det(MatAdd(Identity(other), MatMul(K, L)))),
        (
            det(MatAdd(D, MatMul(L, K))),
            det(D) * det(MatAdd(Identity(other), MatMul(K, Inverse(D), L))),
        ),
        (sp.log(det(MatMul(s, D, Inverse(E)))), size * sp.log(s) + sp.log(det(D) / det(E))),
        (det(MatAdd(Inverse(D), Inverse(E))), det(MatAdd(D, E)) / det(MatMul(D, E))),
    ]
    return claim(*draw(st.sampled_from(laws)))


@st.composite
def blocks(draw):
    D, M = draw(definite(d)), draw(matrices(n, n, 0))
    B, C, top, bottom = (draw(matrices(*own, 0)) for own in ((d, n), (n, d), (d, ONE), (n, ONE)))
    whole, rest = sp.BlockMatrix([[D, B], [C, M]]), minus(M, MatMul(C, Inverse(D), B))
    zero, stacked = sp.ZeroMatrix(d, n), sp.BlockMatrix([[top], [bottom]])
    lower = sp.BlockMatrix([[Identity(d), zero], [MatMul(C, Inverse(D)), Identity(n)]])
    applied = [[MatAdd(MatMul(u, top), MatMul(v, bottom))] for u, v in ((D, B), (C, M))]
    last = sp.BlockMatrix([[zero], [Identity(n)]])
    laws = [
        (whole, MatMul(lower, sp.BlockMatrix([[D, B], [zero.T, rest]]))),
        (Determinant(whole), Determinant(D) * Determinant(rest)),
        (MatMul(whole, stacked), sp.BlockMatrix(applied)),
        (MatMul(Transpose(last), Inverse(whole), last), Inverse(rest)),
        (Trace(MatMul(whole, whole)), Trace(MatMul(D, D)) + 2 * Trace(B * C) + Trace(M * M)),
    ]
    return claim(*draw(st.sampled_from(laws)))


@st.composite
def derivatives(draw):
    v, X, t = sp.MatrixSymbol("v", d, 1), sp.MatrixSymbol("X", n, d), sp.Symbol("t", positive=True)
    M, L, D, E = (draw(own) for own in (matrices(d, d), matrices(d, n), definite(d), definite(d)))
    b, N = draw(matrices(d, ONE)), draw(matrices(n, n, 0))
    path, by = MatAdd(D, MatMul(t, E)), MatrixDerivative
    laws = [
        (by(Trace(MatMul(v.T, M, v)), v), MatMul(MatAdd(M, Transpose(M)), v)),
        (by(sp.exp(Trace(MatMul(v.T, b))), v), MatMul(sp.exp(Trace(MatMul(v.T, b))), b)),
        (by(MatMul(M, v), v), Transpose(M)),
        (by(Trace(MatMul(L, X)), X), Transpose(L)),
        (by(Trace(MatMul(N, X, M, X.T)), X), MatAdd(N * X * M, MatMul(N.T, X, Transpose(M)))),
        (by(Inverse(path), t), MatMul(-1, Inverse(path), E, Inverse(path))),
        (sp.Derivative(sp.log(Determinant(path)), t), Trace(MatMul(Inverse(path), E))),
    ]
    return claim(*draw(st.sampled_from(laws)))


@st.composite
def orders(draw):
    size, other = draw(sizes), draw(sizes)
    D, E, F = draw(definite(size)), draw(definite(size)), draw(definite(other))
    L, K = draw(matrices(size, other, 0)), draw(matrices(size, other, 0))
    gram, gap = MatMul(L, F, Transpose(L)), minus(L, K)
    u, w = (draw(matrices(size, ONE, 0)) for _ in range(2))
    uw, uu, ww = (Trace(MatMul(Transpose(i), D, j)) for i, j in ((u, w), (u, u), (w, w)))
    between = ((a, ">", sp.S.Zero), (s, ">", a))
    laws = [
        claim(Inverse(MatAdd(D, gram)), Inverse(D), "<="),
        claim(Inverse(MatAdd(D, E)), Inverse(D), "<"),
        claim(MatMul(gap, F, Transpose(gap)).doit().expand(), sp.ZeroMatrix(size, size), ">="),
        claim(Trace(MatAdd(D, gram)), Trace(D), ">="),
        claim(Determinant(MatAdd(D, E)), Determinant(D), ">"),
        claim(uw**2, uu * ww, "<="),
        claim(MatMul(a, D), MatAdd(MatMul(s, D), gram), "<", ordered=between),
        claim(a**2 * s, a * s**2, "<", ordered=between),
    ]
    return draw(st.sampled_from(laws))
