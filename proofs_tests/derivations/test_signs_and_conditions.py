"""The trusted algebra of scalars and of definiteness, against facts that can be checked by hand."""

import pytest
import sympy as sp

from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness, Sign
from etaproof.derivations.prover.kernel.scalar_algebra import (
    is_nonzero,
    is_positive,
    is_real,
    vanishes,
)
from etaproof.derivations.prover.kernel.translation import Translation
from etaproof.derivations.prover.kernel.working_out import Working, conditions_of

n, m = sp.symbols("n m", positive=True, integer=True)
P, R, A, B, G = (sp.MatrixSymbol(name, n, n) for name in "PRABG")
Z, W, Id = sp.MatrixSymbol("Z", m, n), sp.MatrixSymbol("W", n, m), sp.Identity(n)
a, b = sp.symbols("a b")
r, f = sp.Symbol("r", real=True), sp.Function("f")
s, t = sp.symbols("s t", positive=True)
SETTING = Claim(A, A, spd=(P, R), invertible=(G,))


def sandwich(outer, *middle):
    return sp.MatMul(outer, *middle, sp.Transpose(outer))


@pytest.mark.parametrize(
    ("sign", "matrix"),
    [
        *(
            (Sign.DEFINITE, matrix)
            for matrix in [Id, sp.Transpose(P), P**3, P + Z.T * Z, s * P, G * G.T, G * P * G.T]
        ),
        (Sign.DEFINITE, sandwich(sp.MatAdd(s * P, R), P)),
        *(
            (Sign.SEMIDEFINITE, matrix)
            for matrix in [sp.ZeroMatrix(n, n), r**2 * P, A * A.T, Z * P * Z.T, G * Z.T * Z * G.T]
        ),
        (Sign.SEMIDEFINITE, sandwich(A + r * G)),
        *(
            (Sign.UNKNOWN, matrix)
            for matrix in [G, -P, r * P, P + A, P * R, A * A, G * A * G.T, G * P * R * G.T]
        ),
        (Sign.UNKNOWN, sp.MatPow(P, a)),
        (Sign.UNKNOWN, sandwich(A + a * G)),
        (Sign.UNKNOWN, sandwich(sp.HadamardProduct(A, G))),
    ],
    ids=str,
)
def test_a_matrix_has_the_sign_that_its_construction_ensures(sign, matrix):
    assert Definiteness(SETTING).sign(matrix) is sign


@pytest.mark.parametrize(
    ("expression", "conditions"),
    [
        (a**2 + sp.sqrt(a) + 1 / s + sp.exp(a) + sp.log(s) + sp.floor(r), []),
        (1 / a, ["a is non-zero"]),
        (a**r, ["a is non-zero"]),
        (sp.log(a) + 1 / b, ["a is non-zero", "b is non-zero"]),
        (sp.log(s * a**2 * b), ["a is non-zero", "b is non-zero"]),
        (sp.exp(1 / a), ["a is non-zero"]),
        (sp.tan(a), ["tan(a) is finite"]),
        (sp.Sum(1 / (a + b), (a, 1, n)), ["Sum(1/(i + b), (i, 1, n)) is finite"]),
        (A**2 + G.I + P.I, []),
        (sp.Inverse(A.T), ["A is invertible"]),
        (sp.Inverse(A**2), ["A is invertible"]),
        (sp.Inverse(a * A * G), ["A is invertible", "a is non-zero"]),
        (sp.Inverse(Z * W), ["Z*W is invertible"]),
    ],
    ids=str,
)
def test_the_conditions_are_what_being_defined_needs(expression, conditions):
    assert sorted(map(str, conditions_of(SETTING, [expression]))) == conditions


@pytest.mark.parametrize(
    "matrix",
    [
        sp.MatAdd(Id, P * R),
        sp.MatAdd(P * R, Id),
        s * Id + r**2 * P * R,
        Id + P * Z.T * Z,
        Id + Z.T * Z * P,
    ],
    ids=str,
)
def test_the_identity_plus_a_product_of_two_semidefinite_matrices_is_invertible(matrix):
    assert Definiteness(SETTING).needed_to_invert(matrix) == []


@pytest.mark.parametrize(
    "matrix",
    [
        Id - P * R,
        P * R - Id,
        r**2 * Id + P * Z.T * Z,
        Id + P * A,
        Id + A * P,
        Id + A,
        A + P * R,
        Id + P * R + A,
        sp.HadamardProduct(Id, A),
    ],
    ids=str,
)
def test_a_sum_that_can_be_singular_stays_a_condition(matrix):
    (condition,) = Definiteness(SETTING).needed_to_invert(matrix)
    assert (condition.expression, condition.must_be) == (matrix, "invertible")


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (sp.S.One, sp.S.One),
        (sp.exp(a / (a + b)) * sp.exp(b / (a + b)), sp.E),
        (sp.exp(1 / (a + 1)) * sp.exp(1 / (a - 1)), sp.exp(2 * a / (a**2 - 1))),
        (sp.E * sp.exp(1 / (a + 1)), sp.exp((a + 2) / (a + 1))),
        ((sp.sqrt(1 + 1 / s) + 1) * (sp.sqrt(1 + 1 / s) - 1), 1 / s),
        (sp.cosh(a * (b + 1)), sp.exp(a * b + a) - sp.sinh(a * b + a)),
        (f(a * (b + 1)), f(a * b + a)),
        (sp.Abs(a * (b + 1)), sp.Abs(a * b + a)),
        (sp.erf(a * (b + 1)), sp.erf(a * b + a)),
        (sp.log(4 * s), 2 * sp.log(2) + sp.log(s)),
        (sp.log(12) / sp.log(2), 2 + sp.log(3) / sp.log(2)),
        (sp.gamma(a) * (b + 1), sp.gamma(a) * b + sp.gamma(a)),
        (sp.exp(sp.gamma(a)) * (sp.gamma(a) + 1), sp.exp(sp.gamma(a)) * (1 + sp.gamma(a))),
    ],
    ids=str,
)
def test_an_identity_vanishes_and_a_near_miss_does_not(lhs, rhs):
    assert vanishes(lhs - rhs)
    assert not any(map(vanishes, [lhs + rhs, lhs - rhs + 1, lhs - rhs * sp.E]))


@pytest.mark.parametrize(
    "expression",
    [
        sp.gamma(a) - sp.gamma(b),
        sp.exp(a) - sp.exp(b),
        sp.exp(a) - 1,
        sp.sqrt(a * b) - sp.sqrt(a) * sp.sqrt(b),
        sp.log(a * b) - sp.log(a) - sp.log(b),
        sp.log(a**2) - 2 * sp.log(a),
    ],
    ids=str,
)
def test_what_differs_from_zero_somewhere_does_not_vanish(expression):
    assert not vanishes(expression)


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        (sp.S.Zero, "nonnegative real"),
        (sp.pi - 3, "positive nonnegative nonzero real"),
        (3 - sp.pi, "nonzero real"),
        (sp.sin(1) ** 2 + sp.cos(1) ** 2 - 1, "nonnegative"),
        (s + sp.pi - 3, "positive nonnegative nonzero real"),
        (s + sp.log(3) - 1, "positive nonnegative nonzero real"),
        (s * (3 - sp.pi), "nonzero real"),
        (s + 3 - sp.pi, "real"),
        (sp.Abs(r), "nonnegative real"),
        (sp.exp(r), "positive nonnegative nonzero real"),
        (r**2 - 2 * r + 1, "nonnegative real"),
        (1 - s / (s + t), "positive nonnegative nonzero real"),
        (a, ""),
        (f(r), ""),
        (sp.Trace(A), ""),
    ],
    ids=str,
)
def test_a_scalar_has_the_properties_that_hold_everywhere(expression, shown):
    found = {
        "positive": is_positive(expression),
        "nonnegative": is_positive(expression, strictly=False),
        "nonzero": is_nonzero(expression),
        "real": is_real(expression),
    }
    assert [name for name, holds in found.items() if holds] == shown.split()


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (1 + sp.Derivative(a**3 * b, a, 2, b), 1 + 6 * a),
        (sp.Derivative(sp.erf(r), r), 2 * sp.exp(-(r**2)) / sp.sqrt(sp.pi)),
        (sp.Derivative(sp.sqrt(s) + sp.log(s), s), 1 / (2 * sp.sqrt(s)) + 1 / s),
        (sp.Derivative((a + sp.I) ** 2, a), 2 * (a + sp.I)),
        (sp.Derivative(s**sp.I, s), sp.I * s**sp.I / s),
        (sp.Subs(sp.Derivative(s**2 * t, s), (s, t), (3, 5)), 30),
        (sp.Limit(a**2, a, 3), 9),
        (sp.Limit((a**2 - 1) / (a - 1), a, 1), 2),
        (sp.Limit((1 - sp.cos(a)) / a**2, a, 0), sp.S.Half),
        (sp.Limit((sp.exp(s * a) - 1) / a, a, 0), s),
        (sp.Limit(sp.sqrt(s) * sp.sin(a) / a, a, 0), sp.sqrt(s)),
        (sp.Limit((2 * r + 1) / (r + 3), r, sp.oo), 2),
        (sp.Limit((2 * r + 1) / (r + 3), r, -sp.oo), 2),
    ],
    ids=str,
)
def test_calculus_gives_the_textbook_value(expression, value):
    assert sp.expand(Working(SETTING)(expression) - value) == 0


@pytest.mark.parametrize(
    "expression",
    [
        sp.Derivative(sp.Abs(r), r),
        sp.Derivative(1 + sp.floor(r), r),
        sp.Derivative(sp.exp(a), (a, n)),
        sp.Derivative(a, f(a)),
        sp.Derivative(sp.sqrt(sp.I * r - 1), r),
        sp.Derivative(sp.log(sp.I * r - 1), r),
        sp.Subs(s + 1, s, -1),
        sp.Subs(sp.floor(r), r, 1),
        sp.Limit(1 / a, a, 0),
        sp.Limit(a / (a + b), a, 0),
        sp.Limit((a + 1) / a, a, 0),
        sp.Limit(sp.exp(1 / a), a, 0),
        sp.Limit(sp.sqrt(a), a, 0),
        sp.Limit(sp.log(a), a, 0),
        sp.Limit(sp.floor(a) + b, a, 0),
        sp.Limit(1 / a, a, sp.zoo),
        sp.Limit(1 / a, a, sp.I * sp.oo),
    ],
    ids=str,
)
def test_calculus_declines_where_its_rules_may_not_hold(expression):
    with pytest.raises(OutOfScope):
        Working(SETTING)(expression)


@pytest.mark.parametrize(("relation", "sign"), [(">", Sign.DEFINITE), (">=", Sign.SEMIDEFINITE)])
def test_a_given_order_gives_its_own_sign_and_to_no_other_matrix(relation, sign):
    facts = Definiteness(Claim(A, A, spd=(P, R), ordered=((P, relation, R), (s, ">", t))))
    assert facts.sign(P - R) is sign
    assert facts.sign(R - P) is facts.sign(sp.HadamardProduct(A, G)) is Sign.UNKNOWN


@pytest.mark.parametrize(
    ("power", "sign"), [(-1, Sign.DEFINITE), (1, Sign.SEMIDEFINITE), (2, Sign.SEMIDEFINITE)]
)
def test_only_the_inverse_of_a_semidefinite_matrix_is_definite(power, sign):
    assert Definiteness(SETTING).sign(sp.MatPow(Z.T * Z, power)) is sign


@pytest.mark.parametrize(("power", "sign"), [(2, Sign.SEMIDEFINITE), (3, Sign.UNKNOWN)])
def test_only_an_even_power_of_a_symmetric_matrix_has_a_sign(power, sign):
    assert Definiteness(Claim(A, A, symmetric=(A,))).sign(sp.MatPow(A, power)) is sign


@pytest.mark.parametrize("must_be", ["finite", "non-zero"])
@pytest.mark.parametrize("value", [sp.nan, sp.zoo, a * sp.zoo], ids=str)
def test_what_is_undefined_meets_no_condition(value, must_be):
    condition = Condition(value, must_be)
    assert Definiteness(SETTING).needed_to_meet(condition) == [condition]


def test_what_is_to_be_finite_may_be_zero_and_needs_its_parts_defined():
    facts = Definiteness(SETTING)
    assert facts.needed_to_meet(Condition(a, "finite")) == []
    for quotient in (1 / a, b / a):
        assert facts.needed_to_meet(Condition(quotient, "finite")) == [Condition(a, "non-zero")]


def test_a_claim_takes_as_invertible_only_what_it_inverts():
    facts = Definiteness(Claim(A.I, G**2))
    assert [facts.is_taken_as_invertible(own) for own in (A, G, P)] == [True, False, False]


def test_two_sums_are_not_one_unknown():
    k = sp.Symbol("k", integer=True)
    assert not vanishes(sp.Sum(f(k), (k, 1, n)) - sp.Sum(f(k) ** 2, (k, 1, n)))
    real = sp.Function("f", real=True)(k)
    assert not vanishes(sp.Sum(real, (k, 1, n)) - sp.Sum(real**3, (k, 1, n)))


def test_what_does_not_commute_has_no_sign():
    assert not is_positive(sp.Symbol("q", commutative=False) ** 2, strictly=False)
    assert not is_positive(sp.exp(A), strictly=False)


@pytest.mark.parametrize(("number", "is_shown"), [(2, True), (1, False)])
def test_a_decay_is_below_its_start_only(number, is_shown):
    assert is_positive(number - 2 * sp.exp(-s)) is is_shown
    assert is_positive(sp.Rational(number, 4) * sp.exp(s) - sp.S.Half) is is_shown


def test_a_growth_is_above_its_start_only():
    assert not is_positive(sp.exp(s) / 2 - 2)
    assert is_positive(2 * sp.exp(s) - 2)


def test_each_letter_of_a_translation_means_what_it_stands_for():
    column = sp.MatrixSymbol("x", n, 1)
    square, form = sp.Trace(column.T * column), sp.Trace(column.T * A * column)
    translation = Translation(SETTING)
    translation.of(1 / square)
    assert translation.meanings[-1] == sp.MatMul(1 / square, sp.Identity(1))
    multiples = [translation.of(sp.MatMul(own, P)) for own in (square, form, square)]
    assert translation.meanings[-1] == sp.MatMul(form, Id)
    assert [multiples[0].equals(own) for own in multiples] == [True, False, True]


@pytest.mark.parametrize(
    ("matrix", "sign"),
    [
        (A - B, Sign.SEMIDEFINITE),
        (B - R, Sign.DEFINITE),
        (B - A, Sign.UNKNOWN),
        (sp.HadamardProduct(A, B), Sign.UNKNOWN),
        (sp.MatMul(sp.HadamardProduct(A, B), P, A), Sign.UNKNOWN),
        (sp.MatPow(Z.T * Z, 1), Sign.SEMIDEFINITE),
        (sp.MatPow(Z.T * Z, 2), Sign.SEMIDEFINITE),
        (sp.Inverse(Z.T * Z), Sign.DEFINITE),
        (sp.MatPow(A + A.T, 2), Sign.SEMIDEFINITE),
        (sp.MatPow(A + A.T, 3), Sign.UNKNOWN),
        (sp.MatPow(A, 2), Sign.UNKNOWN),
    ],
    ids=range(11),
)
def test_a_sign_is_no_stronger_than_what_is_given_and_how_it_is_built(matrix, sign):
    ordered = ((A, ">=", B), (B, ">", R), (s, ">", t))
    assert Definiteness(Claim(A, A, spd=(P, R), ordered=ordered)).sign(matrix) == sign


def test_a_multiple_of_the_identity_has_the_value_of_its_scalar():
    x = sp.MatrixSymbol("x", n, 1)
    translation, dot = Translation(SETTING), sp.Trace(x.T * x)
    translation.of(sp.MatMul(dot, A))
    translation.of(1 / (1 + dot))
    exactly = Exactly({x: [1, 2], A: [[1, 0], [0, 1]]})
    values = [exactly.expression(translation.meanings[k]) for k in translation.multiples]
    assert values == [5 * sp.eye(2), sp.Matrix([[sp.Rational(1, 6)]])]
