import signal
import threading
import time

import pytest
import sympy as sp

from etaproof import InputError, prove

n, m = sp.symbols("n m", positive=True, integer=True)
P, R, A, B, C = (sp.MatrixSymbol(name, n, n) for name in "PRABC")
x, y, z, w = (sp.MatrixSymbol(name, n, 1) for name in "xyzw")
Z, V, Id = sp.MatrixSymbol("Z", m, n), sp.MatrixSymbol("V", m, m), sp.Identity(n)
a, b = sp.symbols("a b")
s, t = sp.symbols("s t", positive=True)
ones, f, SPD = sp.OneMatrix(n, 1), sp.Function("f"), [P, R, V]
centring, bracket = Id - ones * ones.T / n, A * B - B * A

TRUE = [
    ((P.I + R.I).I * R.I, P * (P + R).I),
    ((P.I + Z.T * V.I * Z).I, P - P * Z.T * (Z * P * Z.T + V).I * Z * P),
    ((P.I + Z.T * Z / s).I * Z.T / s, P * Z.T * (Z * P * Z.T + s * sp.Identity(m)).I),
    (P * (P + R).I * R, R * (P + R).I * P),
    ((Id + R * P.I).I, P * (P + R).I),
    (x.T * R.I * z + z.T * R.I * x, 2 * x.T * R.I * z),
    (x.T * y * z.T * w, z.T * w * x.T * y),
    (x * y.T * z, x * z.T * y),
    (x.T * y, sp.Trace(y.T * x)),
    (sp.Trace(x.T * y) * A * z, A * z * y.T * x),
    (centring * centring, centring),
    (centring * (x + a * ones), centring * x),
    ((sp.sqrt(s) * A + B) ** 2, s * A * A + sp.sqrt(s) * (A * B + B * A) + B * B),
    (sp.sqrt(s**2 + 2 * s * t + t**2), s + t),
    (sp.sin(a) ** 2 + sp.cos(a) ** 2, 1),
    (sp.log(s * t), sp.log(s) + sp.log(t)),
    (sp.exp(s / (s + t)) * sp.exp(t / (s + t)), sp.E),
    (sp.Limit(s / (s + t), t, sp.oo), 0),
    (sp.Limit(sp.sin(a) / a, a, 0), 1),
    (sp.Derivative(sp.exp(a * b), a), b * sp.exp(a * b)),
    ((a + 0.1) ** 2, a**2 + 0.2 * a + 0.01),
    (sp.Matrix([[a, 1]]) * sp.Matrix([a + 1, -a]), a**2),
]
FALSE = [
    (P * R, R * P),
    ((P * R).T, P * R),
    ((P + R).I * P, P * (P + R).I),
    ((A + B).I, A.I + B.I),
    (A.T, A),
    (x * y.T, y * x.T),
    (x.T * A * y, y.T * A * x),
    (Z * (Z.T * Z).I * Z.T, sp.Identity(m)),
    (sp.Trace(A * B), sp.Trace(A) * sp.Trace(B)),
    (sp.sqrt(a**2), a),
    (sp.log(a * b), sp.log(a) + sp.log(b)),
    (f(a) + f(b), f(a + b)),
    (sp.Max(a, 1000), 1000),
    (a * (1 + sp.Rational(1, 10**40)), a),
    (sp.Sum(b, (b, 1, n)), n**2 / 2),
]


@pytest.mark.parametrize(("lhs", "rhs"), TRUE, ids=str)
def test_true_claims_are_proved_without_conditions(lhs, rhs):
    proof = prove(lhs, rhs, spd=SPD)
    assert (proof.verdict, proof.conditions) == ("proved", ())


@pytest.mark.parametrize(("lhs", "rhs"), FALSE, ids=str)
def test_false_claims_get_a_counterexample_that_sympy_confirms(lhs, rhs):
    proof = prove(lhs, rhs, spd=SPD)
    assert proof.verdict == "refuted"
    assert not proof
    values = dict(proof.counterexample.values)
    body = values.pop(f, None)
    sides = [sp.sympify(side).xreplace(values) for side in (lhs, rhs)]
    left, right = ((side.replace(f, body) if body else side).doit() for side in sides)
    if left.is_Matrix:
        left, right = left.as_explicit(), right.as_explicit()
    assert left != right
    assert all(values[matrix].is_positive_definite for matrix in SPD if matrix in values)


def test_counterexamples_are_small():
    values = prove(P * R, R * P, spd=SPD).counterexample.values
    assert values[n] == 2
    assert all(entry.is_Integer and abs(entry) <= 3 for entry in [*values[P], *values[R]])


def test_an_identity_of_all_2_by_2_matrices_is_refuted_at_3_by_3():
    proof = prove(bracket**2 * C, C * bracket**2)
    assert proof.counterexample.values[n] == 3


def test_agreement_at_every_example_is_not_a_proof():
    D, E, F = (sp.MatrixSymbol(name, 2, 2) for name in "DEF")
    square = (D * E - E * D) ** 2
    assert prove(square * F, F * square).verdict == "undecided"


@pytest.mark.parametrize(
    ("lhs", "rhs", "conditions"),
    [
        ((Id + A * B).I * A, A * (Id + B * A).I, {Id + A * B, Id + B * A}),
        ((a**2 - 1) / (a - 1), a + 1, {a - 1}),
        (sp.Inverse(a * P + b * P), P.I / (a + b), {a + b, a * P + b * P}),
        (
            (A + x * y.T).I,
            A.I - A.I * x * y.T * A.I / (1 + sp.Trace(y.T * A.I * x)),
            {A, A + x * y.T, 1 + sp.Trace(y.T * A.I * x)},
        ),
    ],
)
def test_what_the_assumptions_do_not_ensure_remains_as_a_condition(lhs, rhs, conditions):
    proof = prove(lhs, rhs, spd=SPD)
    assert proof.verdict == "proved"
    assert {c.expression for c in proof.conditions} <= conditions
    assert len(proof.conditions) >= len(conditions) - 1


def test_definiteness_is_what_discharges_the_inverses():
    assert len(prove((P.I + R.I).I * R.I, P * (P + R).I).conditions) == 4


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (sp.Inverse(sp.MatAdd(A, -A)), B),
        (sp.MatMul(sp.Inverse(x * x.T), x, x.T), Id),
        (1 / (sp.sin(a) ** 2 + sp.cos(a) ** 2 - 1), 2 / (sp.sin(a) ** 2 + sp.cos(a) ** 2 - 1)),
        (a + sp.oo, sp.oo),
        (a * (1 / 3), a / 3),
        (a * (1 + 2**-52), a),
        (sp.Derivative(sp.Abs(s - 1), s), sp.sign(s - 1)),
        (sp.Limit(sp.floor(a), a, 0, "-"), 0),
        (sp.Integral(1 / s, (s, 0, 1)), sp.Integral(1 / s, (s, 0, 1))),
    ],
    ids=str,
)
def test_claims_without_a_value_or_a_rule_are_undecided_with_a_reason(lhs, rhs):
    proof = prove(lhs, rhs)
    assert proof.verdict == "undecided"
    assert proof.reason


TINY, COMPLEX = sp.Rational(1, 10**50), A + a * B


@pytest.mark.parametrize(
    ("lhs", "relation", "rhs", "verdict"),
    [
        (sp.log(1 + TINY), "<", TINY / 2, "refuted"),
        (sp.log(1 + TINY), ">", TINY / 2, "proved"),
        (sp.exp(300) * sp.log(1 + sp.exp(-300)), "<", sp.S.Half, "refuted"),
        (sp.log(1 + sp.exp(-s)), ">", 1 / (1 + sp.exp(s)), "proved"),
        (sp.sign(sp.sin(s) ** 2 + sp.cos(s) ** 2 - 1), "=", 0, "undecided"),
        (COMPLEX * COMPLEX.T, ">=", 0, "undecided"),
        (1 + sp.I, ">", sp.I, "undecided"),
        (sp.Subs(sp.Derivative(sp.log(sp.I * a - 1), a), a, 0), "=", -sp.I, "undecided"),
        (sp.Max(sp.log(a), 0), ">=", 0, "undecided"),
        (sp.exp(A), "=", sp.exp(A), "undecided"),
        (f(a) + f(a, b), "=", 0, "undecided"),
        (sp.Determinant(P), ">=", 1, "refuted"),
    ],
    ids=lambda part: str(part)[:40],
)
def test_rounding_and_complex_values_never_decide_a_claim(lhs, relation, rhs, verdict):
    assert prove(lhs, rhs, SPD, relation=relation).verdict == verdict


def test_given_equations_are_used_and_respected():
    assert prove(A * A * B, B * A * A, given=[(A * B, B * A)]).verdict == "proved"
    assert prove(A * B, A, given=[(A * B, B * A)]).verdict == "refuted"
    assert prove(A, B, given=[(Id, 2 * Id)]).verdict == "undecided"


@pytest.mark.parametrize(
    ("lhs", "relation", "rhs", "verdict"),
    [
        (s / (s + t), "<", 1, "proved"),
        (s / (s + t), ">", sp.S.Half, "refuted"),
        (s**2 + t**2, ">=", 2 * s * t, "proved"),
        (s**2 + t**2, ">", 2 * s * t, "refuted"),
        (P + Z.T * Z, ">", 0, "proved"),
        (Z.T * Z, ">=", 0, "proved"),
        (Z.T * Z, ">", 0, "refuted"),
        (P * R, ">", 0, "refuted"),
        (P - R, ">", 0, "refuted"),
        (-P, ">=", 0, "refuted"),
    ],
    ids=str,
)
def test_inequalities(lhs, relation, rhs, verdict):
    assert prove(lhs, rhs, SPD, relation=relation).verdict == verdict


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_long_search_ends_undecided_at_the_time_limit(in_thread):
    total = sum(sp.symbols("v:8"))
    proofs = []

    def attempt():
        proofs.append(prove((total + 1) ** 60, (total**2 + 2 * total + 1) ** 30, timeout=0.3))

    started = time.monotonic()
    if in_thread:
        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()
    else:
        attempt()
    assert proofs[0].verdict == "undecided"
    assert "0.3 s" in proofs[0].reason
    assert time.monotonic() - started < 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("__import__('os')", 1), "lhs must be a SymPy expression"),
        ((A, x), "differ in shape"),
        ((A, 1), "differ in shape"),
        ((A, A, [Z]), "not a square MatrixSymbol"),
        ((a**10**9, a), "the limit is 1000"),
        ((sp.Symbol("q", commutative=False), 1), "use a MatrixSymbol"),
    ],
)
def test_bad_claims_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        prove(*arguments)


@pytest.mark.skipif(not hasattr(signal, "getitimer"), reason="Windows has no such timer")
def test_the_shortest_timeout_leaves_no_timer_running():
    for _ in range(20):
        prove(sp.S.One, sp.S.One, timeout=1e-6)
        assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
