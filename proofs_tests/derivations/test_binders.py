"""Claims that a careless rule would get wrong where a variable is bound, or is a size."""

import pytest
import sympy as sp
from sympy import Derivative, Integral, Limit, Subs, Sum, Trace, oo
from sympy.stats import Expectation, Normal

from etaproof import InputError, expectation, prove
from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.claim import Claim, Declaration
from etaproof.derivations.prover.kernel.binding import stated_outside
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness
from etaproof.derivations.prover.kernel.instances import obligations
from etaproof.derivations.prover.kernel.logic import chained
from etaproof.derivations.prover.kernel.scalars import by_scalar_algebra
from etaproof.derivations.prover.kernel.theorem import Rejected
from etaproof.derivations.prover.kernel.working_out import conditions_of, worked_claim
from etaproof.derivations.prover.refutation.refuter import counterexample_at
from etaproof.derivations.prover.search.strategy import Strategy
from etaproof.derivations.vector_integral import VectorIntegral

n, p = sp.symbols("n p", positive=True, integer=True)
i, m = sp.Symbol("i", integer=True), sp.Symbol("m")
x, t, a, b, mu, nu = sp.symbols("x t a b mu nu", real=True)
A, B, W = (sp.MatrixSymbol(name, n, n) for name in "ABW")
v, M, Y = sp.MatrixSymbol("v", n, 1), sp.MatrixSymbol("M", m, m), sp.IndexedBase("Y", real=True)
RATE = sp.Symbol("k", positive=True)
ABOUT_MU, HALF = {"normal": {x: (mu, 1)}}, sp.S.Half


def slope(top):
    return Derivative(Sum(Trace((i - 100) ** 2 * x * A), (i, 1, top)), x)


def by_covariance(matrix):
    return Derivative(expectation(Trace(v.T * matrix * v)), W)


@pytest.mark.parametrize(
    ("lhs", "rhs", "options"),
    [
        (slope(2 * n), 2 * slope(n), {"spd": [A], "relation": "<="}),
        (Integral(Expectation(Normal("X", mu, 1)), (mu, 0, 1)), mu, {}),
        (Integral(Expectation(Normal("X", mu, 1)), (mu, 0, 1)), HALF, {}),
        (Sum(Expectation(Normal("X", i, 1)), (i, 1, n)), n * (n + 1) / 2, {}),
        (Integral(Derivative(expectation(x**2), mu), (mu, 0, 1)), 0, ABOUT_MU),
        (Sum(expectation(x), (i, 1, n)), n * Y[i], {"normal": {x: (Y[i], 1)}}),
        (Subs(expectation(mu * x), mu, 3), Subs(expectation(nu * x), nu, 3), ABOUT_MU),
        (by_covariance(B), by_covariance(B.T), {"spd": [W], "normal": {v: (0, W)}}),
        (Sum((i**2 + i) / i * HALF**i, (i, 0, oo)), 4, {}),
        (Subs(Integral(sp.exp(-m * x), (x, 0, oo)), m, -1), -1, {"given": [(M, M.T)]}),
        (Sum(Trace(sp.Identity(p)), (sp.Symbol("p"), 1, 3)), 3 * p, {}),
        (sp.Product(2 + sp.cos(2 * sp.pi * t), (t, a, a + 2)), sp.Product(3, (t, a, a + 2)), {}),
        (Derivative(sp.log((-1) ** x), x), sp.I * sp.pi, {}),
        (1 / sp.tan(Derivative(sp.pi * x / 2, x)), 0, {}),
    ],
    ids=range(14),
)
def test_what_the_rules_cannot_follow_is_undecided(lhs, rhs, options):
    assert prove(lhs, rhs, **options).verdict == "undecided"


def test_a_limit_needs_a_divisor_that_is_not_zero_throughout():
    proof = prove(Limit(a * t / (a * t + a * b), t, oo), 1)
    assert proof.verdict != "proved" or "a is non-zero" in repr(proof)
    assert repr(prove(Limit(sp.sin(t) / t, t, 0), 1)) == "proved"


def test_that_a_number_is_a_size_is_kept_when_its_matrix_drops_out():
    search, trace = Strategy(5), Trace(sp.Identity(n - p))
    steps = [Claim(n - p, trace), Claim(trace, sp.S.Zero, ">")]
    whole = chained(list(map(search.theorem, steps)))
    assert list(map(str, whole.conditions)) == ["n - p is a size"]
    assert search.at_values(whole, {p: n + 1}, whole.claim).conditions
    assert not search.at_values(whole, {n: p + 1}, whole.claim).conditions
    assert repr(prove(sp.Determinant(2 * M), 2**m * sp.Determinant(M))) == "proved"


def test_two_sizes_of_one_name_keep_their_matrices_assumptions():
    other = sp.MatrixSymbol("N", *[sp.Symbol("n")] * 2)
    assert prove(Trace(A) + Trace(other), 0, [A, other], relation=">")


def test_functions_of_matrices_do_not_commute():
    claim = Claim(sp.exp(A) * sp.exp(B), sp.exp(B) * sp.exp(A))
    with pytest.raises(Rejected):
        by_scalar_algebra(claim)


def test_a_matrix_that_is_written_out_has_its_conditions():
    E = sp.ImmutableMatrix([[1, x], [x, 1]])
    assert "is invertible" in repr(prove(sp.MatMul(sp.Inverse(E), E), sp.eye(2)))
    assert prove(Trace(E), 2)
    assert prove(sp.Determinant(E), 1 - x**2)


def test_a_complex_matrix_is_no_counterexample():
    with pytest.raises(Undefined):
        counterexample_at(Claim(Trace(A.T * A), sp.S.Zero), {A: sp.ImmutableMatrix([[sp.I]])})


def test_what_is_given_may_be_a_conjunction_and_must_be_a_list_otherwise():
    assert prove(x**2, x, relation="<", given=sp.And(x > 0, x < 1))
    for options in ({"given": 5}, {"spd": 5}):
        with pytest.raises(InputError):
            prove(x, x, **options)


def conditions_in(node):
    return sorted(map(str, conditions_of(Claim(x, x), [node])))


@pytest.mark.parametrize(
    ("node", "conditions"),
    [
        (Subs(t / a + 1 / (t - b), t, 2), ["2 - b is non-zero", "a is non-zero"]),
        (Integral(1 / a + t / (b * t), (t, 1, 2)), ["a is non-zero", "b is non-zero"]),
        (Limit(1 / (a * t + 1) + 1 / (t**2 - 2), t, 0), []),
        (Integral(t, (t, 0, 1 / a)), ["a is non-zero"]),
        (Limit(t, t, Derivative(a**2, a)), []),
        (Sum(1 / (i + b), (i, 1, n)) / a, ["Sum(1/(i + b), (i, 1, n)) is finite", "a is non-zero"]),
    ],
    ids=range(6),
)
def test_every_condition_inside_an_operator_comes_out(node, conditions):
    assert conditions_in(node) == conditions


@pytest.mark.parametrize(
    "node",
    [
        Sum(Trace(sp.Identity(i)), (i, -1, n)),
        Limit(1 / (sp.exp(a * t) - sp.exp(b * t)), t, 1),
        Integral(1 / (sp.sin(t) ** 2 + sp.cos(t) ** 2 - 1), (t, 0, 1)),
        VectorIntegral(sp.exp(-Trace(v.T * v)) / Trace(v.T * A * v), v),
        Limit(Integral(sp.exp(-n * x**2), (x, -oo, oo)), n, -1),
        Limit(Integral(sp.exp(-RATE * x), (x, 0, oo)), RATE, 0, "-"),
        Limit(Integral(sp.exp(RATE * x), (x, -oo, 0)), RATE, -oo),
        Limit(VectorIntegral(sp.exp(-RATE * Trace(v.T * v)), v), RATE, -1),
        Derivative(x, x) / Subs(t, t, 0) - 1 / Subs(t, t, 0),
    ],
    ids=range(9),
)
def test_a_condition_or_an_assumption_that_varies_stops_the_work(node):
    with pytest.raises(OutOfScope):
        conditions_in(node)


def test_a_divisor_of_a_limit_needs_one_coefficient_that_is_not_zero():
    facts, limit = Definiteness(Claim(x, x)), Limit(t, t, 0)
    for divisor, needed in ((b * t + b, [Condition(b, "non-zero")]), (b * t + 1, [])):
        assert stated_outside(Condition(divisor, "non-zero"), limit, t, facts) == needed


def test_a_limit_from_within_a_symbols_assumptions_is_taken():
    area = Integral(RATE * sp.exp(-RATE * x), (x, 0, oo))
    assert prove(Limit(area, RATE, 0), 1)
    assert prove(Limit(area, RATE, oo), 1)


def test_what_is_given_is_worked_out_too():
    claim = Claim(a, b, given=((Derivative(x**2, x), a),), ordered=((b, ">", Derivative(x**3, x)),))
    assert worked_claim(claim) == Claim(a, b, given=((2 * x, a),), ordered=((b, ">", 3 * x**2),))


def test_a_lemma_is_not_used_where_a_value_would_be_captured_or_made_random():
    u, setting = sp.MatrixSymbol("u", n, 1), Claim(x, x, normal=(Declaration(x, mu, sp.S.One),))
    slope = Strategy(5).theorem(Claim(Derivative(a * mu, mu), a))
    with pytest.raises(Rejected):  # E[x] is μ
        obligations(slope, {a: expectation(x)}, setting)
    setting = Claim(x, x, normal=(Declaration(v, sp.ZeroMatrix(n, 1), sp.Identity(n)),))
    mean = Strategy(5).theorem(setting.about(expectation(u.T * v), sp.ZeroMatrix(1, 1)))
    assert obligations(mean, {u: 2 * u}, setting) == []
    with pytest.raises(Rejected):
        obligations(mean, {u: v}, setting)
