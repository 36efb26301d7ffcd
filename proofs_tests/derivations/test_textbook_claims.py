"""Claims from the field's textbooks, each with a false neighbour."""

import pytest
import sympy as sp
from sympy import (
    BlockMatrix as Blocks,
    Derivative as D,
    Determinant as det,
    Trace as tr,
    exp,
    log,
    sqrt,
)

from etaproof import prove

d, n, p = sp.symbols("d n p", positive=True, integer=True)
s, w = sp.symbols("s w", positive=True)
a, b, lam = sp.symbols("a b λ", real=True)
A, B, C, P, Q, Om = (sp.MatrixSymbol(name, d, d) for name in "ABCPQΩ")
R, Z, Z2, X = (sp.MatrixSymbol(k, n, m) for k, m in (("R", n), ("Z", d), ("W", d), ("X", p)))
x, z, y, L = (sp.MatrixSymbol(*own) for own in (("x", d, 1), ("z", d, 1), ("y", n, 1), ("L", p, n)))
G = sp.MatrixSymbol("G", d, n)
Id, In, ones = sp.Identity(d), sp.Identity(n), sp.OneMatrix(n, 1)
i, Y, U = (
    sp.Symbol("i", integer=True),
    sp.IndexedBase("Y", real=True),
    sp.IndexedBase("U", real=True),
)
f, g = sp.Function("f", real=True), sp.Function("g", positive=True)
V, J = Z * Om * Z.T + R, Z.T * R.I * Z
COV, GAIN = (Om.I + J).I, Om * Z.T * V.I
HAT, GLS = X * (X.T * X).I * X.T, (X.T * R.I * X).I
REML = V.I - V.I * X * (X.T * V.I * X).I * X.T * V.I
ABSORBED = Z.T * (R.I - R.I * X * GLS * X.T * R.I) * Z + Om.I
JOINT = Blocks([[Om, Om * Z.T], [Z * Om, V]])
GENERAL = Blocks([[A, G], [Z, R]])
EXCHANGEABLE = w * ones * ones.T + s * In
DEVIANCE = (y - Z * x).T * R.I * (y - Z * x) + x.T * Om.I * x


def summed(term):
    return sp.Sum(term, (i, 1, n))


def number(matrix):
    return tr(matrix)


EQUATIONS = {
    "trace-linear": (tr(a * A + B), a * tr(A) + tr(B), tr(A) + a * tr(B)),
    "trace-cyclic": (tr(A * B * C), tr(C * A * B), tr(B * A * C)),
    "trace-transpose": (tr(A.T * B), tr(B.T * A), tr(A * B)),
    "trace-symmetric": (tr(P * Q * Om), tr(Q * P * Om), tr(P * Q) * tr(Om)),
    "trace-identity": (tr(sp.MatAdd(In, In)), 2 * n, 2),
    "trace-quadratic": (x.T * A * x, tr(A * x * x.T), tr(A) * number(x.T * x)),
    "trace-outer": (tr(x * z.T * x * z.T), number(x.T * z) ** 2, tr(x * x.T) * tr(z * z.T)),
    "trace-similar": (tr(sp.MatMul(P, A, P.I)), tr(A), tr(A.T * P)),
    "trace-hat": (tr(In - HAT), n - p, n),
    "trace-hat-squared": (tr(sp.MatMul(HAT, HAT.T)), p, p**2 + 1),
    "trace-reml": (tr(REML * V), n - p, n - p - d),
    "trace-gain": (tr(GAIN * Z), d - tr(COV * Om.I), n - tr(COV * Om.I)),
    "trace-shares": (tr(P * (P + Q).I) + tr((P + Q).I * Q), d, 1),
    "trace-residual": (tr(R * V.I), n - d + tr(COV * Om.I), tr(COV * Om.I)),
    "trace-centring": (tr(In - ones * ones.T / n), n - 1, n),
    "trace-exchangeable": (tr(EXCHANGEABLE.I), (n - 1) / s + 1 / (s + n * w), n / (s + w)),
    "trace-coefficient": (tr(A + B) * C, tr(A) * C + tr(B) * C, tr(A) * C),
    "det-product": (det(A * B * A.T), det(A) ** 2 * det(B), det(A) * det(B)),
    "det-inverse": (det(A.I), 1 / det(A), det(A)),
    "det-multiple": (det(-a * A), (-a) ** d * det(A), -a * det(A)),
    "det-common-factor": (det(A + A * B), det(A) * det(Id + B), det(A) * det(B)),
    "det-sylvester": (det(In + Z * G), det(Id + G * Z), det(Id + G * G.T)),
    "det-rank-one": (det(P + x * z.T), det(P) * (1 + number(z.T * P.I * x)), det(P)),
    "det-lemma": (det(V), det(R) * det(Om) * det(Om.I + J), det(R) * det(Om.I + J)),
    "det-lemma-scaled": (
        det(Z * Om * Z.T + s * In),
        s**n * det(Id + Om * Z.T * Z / s),
        s**d * det(Id + Om * Z.T * Z / s),
    ),
    "det-exchangeable": (det(EXCHANGEABLE), s ** (n - 1) * (s + n * w), s**n * (s + n * w)),
    "det-posterior": (det(COV) * det(V), det(Om) * det(R), det(Om)),
    "det-lost": (det(Id - GAIN * Z), det(R) / det(V), det(V) / det(R)),
    "logdet-product": (log(det(P * Q)), log(det(P)) + log(det(Q)), log(det(P + Q))),
    "logdet-multiple": (log(det(s * P)), d * log(s) + log(det(P)), log(s) + log(det(P))),
    "logdet-inverse": (log(det(P.I)), -log(det(P)), 1 / log(det(P) + 1)),
    "logdet-foce": (log(det(V)), log(det(R)) + log(det(Id + Om * J)), log(det(Id + Om * J))),
    "logdet-reml": (
        log(det(V)) + log(det(X.T * V.I * X)),
        log(det(R)) + log(det(Om)) + log(det(X.T * R.I * X)) + log(det(ABSORBED)),
        log(det(R)) + log(det(X.T * R.I * X)) + log(det(ABSORBED)),
    ),
    "det-root": (sqrt(det(2 * sp.pi * P)), (2 * sp.pi) ** (d / 2) * sqrt(det(P)), sqrt(det(P))),
    "block-product": (
        Blocks([[X, Z]]).T * Blocks([[X, Z]]),
        Blocks([[X.T * X, X.T * Z], [Z.T * X, Z.T * Z]]),
        Blocks([[X.T * X, X.T * Z], [-Z.T * X, Z.T * Z]]),
    ),
    "block-inverse": (
        JOINT.I,
        Blocks([[Om.I + J, -Z.T * R.I], [-R.I * Z, R.I]]),
        Blocks([[Om.I, -Z.T * R.I], [-R.I * Z, R.I]]),
    ),
    "block-det": (det(GENERAL), det(R) * det(A - G * R.I * Z), det(R) * det(A + G * R.I * Z)),
    "block-det-first": (det(GENERAL), det(A) * det(R - Z * A.I * G), det(A) * det(R)),
    "block-det-joint": (det(JOINT), det(Om) * det(R), det(Om) * det(V)),
    "block-triangular": (
        det(Blocks([[A, G], [sp.ZeroMatrix(n, d), Z * G]])),
        det(A) * det(Z * G),
        det(A),
    ),
    "block-trace": (tr(GENERAL + s * sp.Identity(d + n)), tr(A) + tr(R) + s * (d + n), tr(A)),
    "block-form": (
        Blocks([[x], [y]]).T * JOINT.I * Blocks([[x], [y]]),
        DEVIANCE,
        x.T * Om.I * x + y.T * V.I * y,
    ),
    "by-vector-linear": (D(z.T * x, x), z, x),
    "by-vector-deviance": (D(DEVIANCE, x), 2 * (Om.I + J) * x - 2 * Z.T * R.I * y, 2 * J * x),
    "by-vector-hessian": (D(DEVIANCE, x, 2), 2 * (Om.I + J), Om.I + J),
    "by-vector-jacobian": (D(A * x, x), A.T, A),
    "by-vector-log": (D(log(number(x.T * P * x)), x), 2 / number(x.T * P * x) * P * x, P * x),
    "by-matrix-form": (D(x.T * A * z, A), x * z.T, z * x.T),
    "by-matrix-logdet": (D(log(det(A)), A), A.I.T, A.I),
    "by-matrix-det": (D(det(A), A), det(A) * A.I.T, A.I.T),
    "by-matrix-inverse": (D(tr(A.I * B), A), -(A.I * B * A.I).T, -A.I * B * A.I),
    "by-matrix-sandwich": (D(tr(Z * B * Z.T), Z), Z * (B + B.T), 2 * Z * B),
    "by-matrix-em": (
        D(n * log(det(Om)) + tr(Om.I * P), Om),
        n * Om.I - Om.I * P * Om.I,
        n * Om.I + Om.I * P * Om.I,
    ),
    "by-scalar-inverse": (D((A + s * B).I, s), -(A + s * B).I * B * (A + s * B).I, -B),
    "by-scalar-twice": (
        D(log(det(P + s * Q)), s, 2),
        -tr((P + s * Q).I * Q * (P + s * Q).I * Q),
        -(tr((P + s * Q).I * Q) ** 2),
    ),
    "by-scalar-exchangeable": (D(log(det(EXCHANGEABLE)), w), n / (s + n * w), 1 / (s + n * w)),
    "unknown-function": (
        D((b - f(a)) ** 2 / g(a) + log(g(a)), a),
        -2 * (b - f(a)) * f(a).diff(a) / g(a) + (1 - (b - f(a)) ** 2 / g(a)) * g(a).diff(a) / g(a),
        -2 * (b - f(a)) * f(a).diff(a) / g(a),
    ),
    "unknown-function-twice": (
        D((b - f(a)) ** 2 / 2, a, 2),
        f(a).diff(a) ** 2 - (b - f(a)) * f(a).diff(a, 2),
        f(a).diff(a) ** 2,
    ),
    "unknown-chain": (D(f(a * b), a) * a, D(f(a * b), b) * b, D(f(a * b), b)),
}
SPD = [P, Q, Om, R]


@pytest.mark.parametrize(("lhs", "rhs", "wrong"), EQUATIONS.values(), ids=EQUATIONS)
def test_an_equation_is_proved_and_its_neighbour_refuted(lhs, rhs, wrong):
    assert prove(lhs, rhs, SPD).verdict == "proved"
    assert prove(lhs, wrong, SPD).verdict == "refuted"


BETWEEN = [lam > 0, lam < 1]
INEQUALITIES = {
    "posterior-below-prior": (COV, "<=", Om, []),
    "posterior-below-both": ((P.I + Q.I).I, "<", P, []),
    "update-positive": (Om - GAIN * Z * Om, ">", 0, []),
    "more-data": ((Om.I + J + Z2.T * Z2 / s).I, "<=", COV, []),
    "projection": (HAT, "<=", In, []),
    "reml": (R.I - R.I * X * GLS * X.T * R.I, ">=", 0, []),
    "centring": (ones * ones.T / n, "<=", In, []),
    "gauss-markov": (L * R * L.T, ">=", GLS, [(L * X, sp.Identity(p))]),
    "ols-and-gls": ((X.T * X).I * X.T * R * X * (X.T * X).I, ">=", GLS, []),
    "least-error": ((Id - G * Z) * Om * (Id - G * Z).T + G * R * G.T, ">=", COV, []),
    "inverse-reverses": (P.I, "<=", Q.I, [(P, ">=", Q)]),
    "order-kept": (Z * P * Z.T, ">=", Z * Q * Z.T, [(P, ">", Q)]),
    "plus-inverse": (P + P.I, ">=", 2 * Id, []),
    "least-deviance": (DEVIANCE, ">=", y.T * V.I * y, []),
    "joint": (JOINT, ">", 0, []),
    "trace-order": (tr(COV), "<=", tr(Om), []),
    "trace-product": (tr(P * Q), ">", 0, []),
    "det-order": (det(COV), "<=", det(Om), []),
    "variance-order": (number(x.T * COV * x), "<=", number(x.T * Om * x), []),
    "cauchy-schwarz": (number(x.T * z) ** 2, "<=", number(x.T * x) * number(z.T * z), []),
    "weighted": (number(x.T * z) ** 2, "<=", number(x.T * P * x) * number(z.T * P.I * z), []),
    "frobenius": (tr(Z.T * Z2) ** 2, "<=", tr(Z.T * Z) * tr(Z2.T * Z2), []),
    "scales": (1 - sqrt(lam), "<", 1 - lam, BETWEEN),
    "square": (lam**2, "<", lam, BETWEEN),
    "quarter": (lam * (1 - lam), "<=", sp.Rational(1, 4), []),
    "closed": (lam**2, "<=", lam, [lam >= 0, lam <= 1]),
    "two-symbols": (a / (a + s), "<", b / (b + s), [a > 0, a < b]),
    "mixture": (lam * P + (1 - lam) * Q, ">", 0, BETWEEN),
    "means": (sqrt(s * w), "<=", (s + w) / 2, []),
    "three-squares": (a**2 + b**2 + lam**2, ">=", a * b + b * lam + lam * a, []),
    "tangent": (exp(a), ">=", 1 + a, []),
    "strict-tangent": (exp(s), ">", 1 + s, []),
    "log-det-rises": (log(det(P + Q)), ">", log(det(P)), []),
    "fischer": (det(JOINT), "<=", det(Om) * det(V), []),
    "sample-variance": (summed(Y[i] ** 2), ">=", summed(Y[i]) ** 2 / n, []),
    "sums": (summed(Y[i] * U[i]) ** 2, "<=", summed(Y[i] ** 2) * summed(U[i] ** 2), []),
    "log-rises": (log(s), ">", log(w), [s > w]),
    "inverse-trace": (tr(P) * tr(P.I), ">=", d**2, []),
    "normal-divergence": (tr(Q.I * P) + number(x.T * Q.I * x), ">=", d + log(det(P) / det(Q)), []),
    "divergence": (s / w - 1, ">=", log(s / w), []),
    "more-observations": (n * w / (n * w + s), "<", (n + 1) * w / ((n + 1) * w + s), []),
}


@pytest.mark.parametrize(
    ("lhs", "relation", "rhs", "given"), INEQUALITIES.values(), ids=INEQUALITIES
)
def test_an_inequality_is_proved_and_its_reverse_refuted(lhs, relation, rhs, given):
    reverse = relation.translate(str.maketrans("<>", "><"))
    assert prove(lhs, rhs, SPD, relation=relation, given=given).verdict == "proved"
    assert prove(lhs, rhs, SPD, relation=reverse, given=given).verdict == "refuted"


@pytest.mark.parametrize(
    ("name", "conditions"),
    [
        ("trace-cyclic", []),
        ("trace-hat", ["X.T*X is invertible"]),
        ("det-sylvester", []),
        ("det-common-factor", []),
        ("logdet-foce", []),
        ("block-det-first", ["A is invertible"]),
        ("block-inverse", []),
        ("by-matrix-det", ["A is invertible"]),
    ],
)
def test_a_proof_asks_for_no_more_than_it_needs(name, conditions):
    assert list(map(str, prove(*EQUATIONS[name][:2], SPD).conditions)) == conditions


def test_claims_that_hold_only_if_the_matrices_commute_are_refuted():
    assert prove(P * Q + Q * P, 0, SPD, relation=">").verdict == "refuted"
    assert prove(P**2, Q**2, SPD, relation=">=", given=[(P, ">=", Q)]).verdict == "refuted"


def test_what_is_given_of_a_scalar_settles_its_conditions():
    proof = prove((1 - lam**2) / (1 - lam), 1 + lam, given=BETWEEN)
    assert (proof.verdict, proof.conditions) == ("proved", ())
    assert prove(lam * s, (1 - lam) * w, given=[sp.Eq(lam, w / (w + s))])


def test_a_size_is_the_scalar_of_its_name():
    assert prove(tr(HAT), sp.Symbol("p", real=True))
    assert set(prove(tr(HAT), sp.Symbol("p") + 1).counterexample.values) == {X, n, p}


def test_the_search_goes_on_after_the_kernel_rejects_a_certificate():
    square = sp.MatMul(z.T, z)
    left, right = (
        sp.MatMul(exp(tr(sp.MatMul(x.T, sp.MatMul(x, own)))), x)
        for own in (square, sp.Transpose(square))
    )
    assert prove(left, right).verdict == "proved"
