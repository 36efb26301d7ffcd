"""Means and covariances. The refuter shares their rule, so it is held to an oracle as well."""

from dataclasses import replace
from math import prod

import pytest
import sympy as sp
from claims_of_expectations import true_claims
from hypothesis import given, settings
from sympy import stats

from etaproof import InputError, covariance, expectation, prove, variance
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.claim import Claim, Declaration
from etaproof.derivations.prover.kernel.bounds import cases
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness
from etaproof.derivations.prover.kernel.expectations import moment
from etaproof.derivations.prover.kernel.instances import instance
from etaproof.derivations.prover.kernel.theorem import Rejected
from etaproof.derivations.prover.kernel.working_out import conditions_of
from etaproof.derivations.prover.verdicts import decide

E, Var, Cov, tr = expectation, variance, covariance, sp.Trace
n, d = sp.symbols("n d", positive=True, integer=True)
A, B, P, S = (sp.MatrixSymbol(name, d, d) for name in "ABPS")
R, Z, L = sp.MatrixSymbol("R", n, n), sp.MatrixSymbol("Z", n, d), sp.MatrixSymbol("L", d, n)
x, m, eta = (sp.MatrixSymbol(name, d, 1) for name in ("x", "m", "η"))
y, e = sp.MatrixSymbol("y", n, 1), sp.MatrixSymbol("e", n, 1)
u, v, z, a, b = sp.symbols("u v z a b", real=True)
w, s = sp.symbols("w s", positive=True)

V, C = Z * S * Z.T + R, (S.I + Z.T * R.I * Z).I
K, EBE = S * Z.T * V.I, E(eta, y)
N1, N2 = stats.Normal("N1", 0, sp.sqrt(w)), stats.Normal("N2", 1, s)
N3 = stats.Normal("N3", N1, 2)
MODEL = {x: (m, S), eta: (0, S), y: (Z * eta, R), e: (0, s * sp.Identity(n)), u: (0, w), z: (u, s)}


def setting(*declarations, **assumptions):
    normal = tuple(Declaration(*map(sp.S, own)) for own in declarations)
    return Claim(sp.S.Zero, sp.S.Zero, spd=(S, R), normal=normal, **assumptions)


@pytest.mark.parametrize(
    ("lhs", "right", "wrong"),
    [
        (E(x.T * A * x), tr(A * S) + tr(m.T * A * m), m.T * A * m),
        (Cov(A * x, B * x), A * S * B.T, B * S * A.T),
        (E(x * x.T), S + m * m.T, S),
        (Var(x.T * P * x), 2 * tr(P * S * P * S) + 4 * tr(m.T * P * S * P * m), tr(P * S * P * S)),
        (EBE, K * y, S * Z.T * R.I * y),
        (EBE, C * Z.T * R.I * y, C * Z.T * y),
        (E(eta, Z * eta + e), (s * S.I + Z.T * Z).I * Z.T * (Z * eta + e), eta),
        (Var(eta, y), C, S),
        (Var(EBE), S - C, C),
        (Cov(EBE, eta - EBE), 0, C),
        (E((eta - L * y) * (eta - L * y).T), C + (L - K) * V * (L - K).T, C),
        (E(eta * eta.T, y), EBE * EBE.T + C, EBE * EBE.T),
        (E(Var(eta, y)) + Var(EBE), S, 2 * S),
        (E(sp.exp(u)), sp.exp(w / 2), 1),
        (Var(sp.exp(u)), sp.exp(w) * (sp.exp(w) - 1), sp.exp(w) - 1),
        (E(u, z), w * z / (w + s), z),
        (E(u**12), 10395 * w**6, 945 * w**6),
        (sp.Derivative(Var(z), w), 1, 0),
        (stats.Variance(N1 + N2), w + s**2, w + s),
        (stats.Variance(w / (w + s**2) * (N1 + N2)), w**2 / (w + s**2), w),
        (stats.Expectation(N2**2), 1 + s**2, 1),
        (stats.Covariance(N1, N3), w, 0),
        (E(N1, N3), w * N3 / (w + 4), 0),
    ],
)
def test_a_textbook_result_is_proved_outright_and_its_neighbour_refuted(lhs, right, wrong):
    model = {own: pair for own, pair in MODEL.items() if own in (eta, u) or lhs.has(own)}
    assert repr(prove(lhs, right, [S, R], symmetric=[P], normal=model)) == "proved"
    assert prove(lhs, wrong, [S, R], symmetric=[P], normal=model).verdict == "refuted"


@settings(max_examples=8, deadline=None)
@given(true_claims)
def test_a_generated_claim_is_proved(claim):
    assert decide(claim)


# The oracle: each variable is written out in independent standard normals.
U = sp.symbols("u:6", real=True)
ROOT_S, ROOT_R = sp.Matrix([[2, 0], [1, 1]]), sp.Matrix([[1, 0, 0], [2, 1, 0], [-1, 1, 3]])
CONSTANTS = {
    A: sp.Matrix([[1, 2], [-3, 5]]),
    Z: sp.Matrix([[1, 0], [2, -1], [1, 3]]),
    m: sp.Matrix([1, -2]),
    S: ROOT_S * ROOT_S.T,
    R: ROOT_R * ROOT_R.T,
    w: sp.Integer(9),
}
X = CONSTANTS[m] + ROOT_S * sp.Matrix(U[:2])
WRITTEN_OUT = {
    x: X,
    y: CONSTANTS[Z] * X + ROOT_R * sp.Matrix(U[2:5]),
    u: (CONSTANTS[m].T * X)[0] + 1 + 3 * U[5],
}
JOINT = setting((x, m, S), (y, Z * x, R), (u, tr(m.T * x) + 1, w))


class WithSymbols(Exactly):
    def scalar(self, node):
        if node.is_Pow or isinstance(node, sp.exp):
            return node.func(*map(self, node.args))
        return super().scalar(node)


def written_out(node):
    value = WithSymbols(CONSTANTS | WRITTEN_OUT).expression(node)
    return value if value.is_Matrix else sp.Matrix([value])


def averaged(matrix):
    def mean(entry):
        terms = sp.Poly(entry, *U).terms()
        return sum(c * prod(0 if k % 2 else prod(range(1, k, 2)) for k in ks) for ks, c in terms)

    return matrix.applyfunc(mean)


def by_rule(node):
    return written_out(moment(node, Definiteness(JOINT)))


@pytest.mark.parametrize(
    "formula",
    [
        x * y.T,
        A * x * x.T * A * x * m.T,
        sp.Transpose(Z * x * u + y) * Z,
        tr(A * x * x.T) * tr(y.T * Z * x),
        sp.MatPow(x * x.T + A, 2),
        tr(x * m.T + A) * u**2 * A,
        sp.MatMul(sp.ZeroMatrix(d, d), x) + x,
    ],
)
def test_a_mean_agrees_with_the_oracle(formula):
    assert by_rule(E(formula)) == averaged(written_out(formula))


@pytest.mark.parametrize(
    ("f", "g"),
    [(A * x - x, y + Z * m), (u, x * m.T * A * x), (x.T * A * x, y.T * Z * x), (u * x, u**2)],
)
def test_a_covariance_agrees_with_the_oracle(f, g):
    left, right = written_out(f), written_out(g).T
    assert by_rule(Cov(f, g)) == averaged(left * right) - averaged(left) * averaged(right)


@pytest.mark.parametrize(
    ("formula", "forms"),
    [(x, [y]), (y, [u, A * x]), (u * tr(m.T * A * x), [tr(m.T * x) + u]), (u * x, [u])],
)
def test_a_conditional_mean_leaves_an_error_that_what_is_seen_does_not_predict(formula, forms):
    found, seen = by_rule(E(formula, forms)), sp.Matrix.vstack(*map(written_out, forms))
    for test in (1, *seen, seen[0] * seen[-1]):
        assert averaged((written_out(formula) - found) * test).is_zero_matrix
    for unseen in seen.jacobian(U).nullspace():
        assert (found.jacobian(U) * unseen).expand().is_zero_matrix


def test_a_mean_with_an_exponential_agrees_with_the_generating_function():
    exponent, factor, t = tr(m.T * A * x) - u, u * x, sp.symbols("t:6")
    (line,) = written_out(exponent)
    generating = sp.exp(line.subs(dict.fromkeys(U, 0)) + sum(own**2 for own in t) / 2)
    slopes = {own: line.diff(noise) for own, noise in zip(t, U, strict=True)}

    def mean(entry):
        terms = sp.Poly(entry, *U).terms()
        return sum(c * generating.diff(*zip(t, ks, strict=True)).subs(slopes) for ks, c in terms)

    expected = written_out(factor).applyfunc(mean)
    assert (by_rule(E(sp.exp(exponent) * factor)) - expected).expand().is_zero_matrix


STANDARD = setting((u, 0, 1), (x, m, S))


@pytest.mark.parametrize(
    ("node", "claim", "reason"),
    [
        *(
            (E(own), STANDARD, "not a polynomial")
            for own in (1 / u, sp.log(u), sp.sqrt(u), 2**u, sp.Abs(u), (x * x.T + S).I, x[0, 0])
        ),
        (E(sp.Determinant(x * x.T + S)), STANDARD, "not a polynomial"),
        (E(sp.exp(u**2)), STANDARD, "not linear"),
        (E(sp.exp(sp.exp(u))), STANDARD, "not linear"),
        (E(u, u**2), STANDARD, "not linear"),
        (E(u, sp.I * u), STANDARD, "real"),
        (E(u, a), STANDARD, "not random"),
        (E(u), setting((u, 0, a)), "nonnegative"),
        (E(u), setting((u, 0, a), ordered=((b, ">", a),)), "nonnegative"),
        (E(x), setting((x, m, A)), "semidefinite"),
        (E(u), setting((u, sp.I, 1)), "real"),
        (E(w), setting((w, 0, 1)), "real symbol"),
        (E(u), setting((u, 0, 1), (u, 1, 1)), "once"),
        (E(x), setting((x, m, R)), "shape"),
        (E(u), setting((u, u, 1)), "earlier"),
        (E(u), setting((u, v, 1), (v, 0, 1)), "earlier"),
        (E(v), setting((u, 0, 1), (v, 0, u**2)), "only the mean"),
        (E(v), setting((u, 0, 1), (v, u**2, 1)), "not linear"),
        (E(v), setting((u, 0, 1), (v, E(u), 1)), "written out"),
        (E(u), replace(STANDARD, given=((u, a),)), "assumed of a random"),
        (E(u), replace(STANDARD, ordered=((E(u, u), ">", a),)), "assumed of a random"),
    ],
)
def test_the_rule_refuses(node, claim, reason):
    with pytest.raises(OutOfScope, match=reason):
        moment(node, Definiteness(claim))


def test_a_variance_that_cancels_must_still_be_non_zero():
    assert conditions_of(STANDARD, [E(u, a * u)]) == (Condition(a, "non-zero"),)


def test_an_unknown_function_in_a_declaration_refutes_nothing_true():
    f = sp.Function("f", real=True)
    assert prove(E(u), f(a), normal={u: (f(a), 1)})
    assert prove(E(u**2) + 1, f(a) ** 2, relation=">", normal={u: (f(a), 1)}).verdict != "refuted"


def test_a_theorem_is_used_only_where_the_model_is_the_same():
    old = replace(setting((u, a, w), (v, a, w)), spd=())
    theorem = decide(old.about(E(b * u * v) + z, b * a**2 + z)).theorem
    same = setting((z, 0, 1), (v, 2, w), (u, 2, w))
    used = instance(theorem, {a: sp.Integer(2), u: v, v: u}, same, [])
    assert used.claim.rhs == 4 * b + z
    for values, claim in [
        ({b: u}, old),
        ({v: u}, old),
        ({u: 2 * u}, old),
        ({a: b}, old),
        ({}, setting((u, a, w))),
        ({}, setting((u, a, w), (v, a, w), (b, 0, 1))),
        ({}, setting((a, 0, 1), (u, a, w), (v, a, w))),
    ]:
        with pytest.raises(Rejected):
            instance(theorem, values, claim, [])


def test_an_expectation_is_not_put_under_a_derivative_by_its_parameter():
    theorem = decide(Claim(sp.Derivative(sp.Function("f")(b), a), sp.S.Zero)).theorem
    with pytest.raises(Rejected):
        instance(theorem, {b: E(tr(x.T * x))}, setting((x, a * m, S)), [])


def test_no_case_changes_the_model():
    claim = setting((u, a, 1), given=((a, 2 * u),))
    assert cases(claim.about(E(u), a)) == []
    assert [case.claim.random for case in cases(claim.about(u, a))] == [(u,)]


@pytest.mark.parametrize(
    "side",
    [
        stats.Expectation(stats.Exponential("T", 1)),
        stats.Expectation(N1, N1 > 0),
        stats.Variance(N1, N1 > 0),
        stats.Probability(N1 > 0),
        stats.Variance(stats.Normal("T", 0, N1**2 + 1)),
        stats.Variance(N1 - stats.Normal("N1", 0, 2)),
        stats.Expectation(N1 - sp.Symbol("N1", real=True)),
        stats.Expectation(stats.Normal("T", [0, 0], [[1, 0], [0, 1]])[0]),
        Var(a),
    ],
)
def test_what_is_not_read_is_undecided(side):
    proof = prove(side, 0)
    assert proof.verdict == "undecided"
    assert "example" not in proof.reason


@pytest.mark.parametrize(
    ("normal", "message"),
    [
        ([u], "must be a dict"),
        ({u: 1}, r"normal\[u\] must be a pair"),
        ({u: ("0", 1)}, "must be a SymPy expression"),
        ({A: (0, S)}, "A cannot be normal"),
        ({w: (0, 1)}, "real and nothing more"),
        ({x: (1, S)}, "the mean of x"),
        ({x: (m, 1)}, "the covariance of x"),
        ({u: (v, 1), v: (0, 1)}, "declared first"),
        ({u: (0, 1), v: (0, u**2)}, "must not be random"),
        ({sp.Symbol("u"): (0, 1)}, "shares its name"),
    ],
)
def test_a_wrong_declaration_is_named(normal, message):
    with pytest.raises(InputError, match=message):
        prove(E(u), 0, normal=normal)


def test_a_random_symbol_is_real_outside_an_expectation():
    t = sp.Symbol("t")
    assert prove(t**2, E(t), relation=">=", normal={t: (0, 1)})


def test_the_constructors_check_shapes_and_print_as_typed():
    assert str([E(u, [z, v]), Var(x), Cov(u, x, y)]) == "[E[u | z, v], Var(x), Cov(u, x | y)]"
    assert Cov(u, x).shape == (1, d)
    for call in (lambda: Var(A), lambda: E(x, A), lambda: E("x"), lambda: E(u, sp.Eq(z, 1))):
        with pytest.raises(InputError):
            call()


def test_an_exponential_factor_survives_inside_a_trace_and_a_product():
    """E[exp(aᵀx) g(x)] is exp(aᵀa/2) E[g(x + a)] for a standard normal x."""
    size = sp.Symbol("q", positive=True, integer=True)
    v, tilt = sp.MatrixSymbol("v", size, 1), sp.MatrixSymbol("t", size, 1)
    weight, height = sp.exp(sp.Trace(tilt.T * v)), sp.exp(sp.Trace(tilt.T * tilt) / 2)
    T, normal = sp.MatrixSymbol("T", size, size), {v: (0, sp.Identity(size))}
    for operand, value in [
        (sp.Trace(sp.MatMul(weight, T)), height * sp.Trace(T)),
        (sp.MatMul(weight, T, v), height * T * tilt),
        (sp.Trace(sp.MatMul(weight, v, v.T)), height * (size + sp.Trace(tilt.T * tilt))),
    ]:
        assert prove(expectation(operand), value, normal=normal)


def test_a_variance_may_be_given_as_positive_and_must_be_written_out():
    g, p, q = sp.symbols("g p q", real=True)
    assert prove(variance(g), p - q, normal={g: (0, p - q)}, given=[p > q])
    for spread, known in [(p + q, p > q), (q - p, p > q), (sp.Derivative(p**3, p), p > q)]:
        assert (
            prove(variance(g), spread, normal={g: (0, spread)}, given=[known]).verdict
            == "undecided"
        )
