"""The rules that make a theorem of others, and the laws, each with what it must refuse."""

from dataclasses import replace

import pytest
import sympy as sp
from sympy import Determinant as det, Trace as tr

from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.operators import MatrixDerivative
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import blocks, bounds, determinants, logic, order, scalars
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness, Sign
from etaproof.derivations.prover.kernel.instances import instance, obligations
from etaproof.derivations.prover.kernel.matrices import Multiple
from etaproof.derivations.prover.kernel.scalar_algebra import is_positive, vanishes
from etaproof.derivations.prover.kernel.theorem import Rejected
from etaproof.derivations.prover.kernel.traces import TraceEquation, by_traces
from etaproof.derivations.prover.kernel.translation import Translation
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.search.strategy import Strategy

d, n = sp.symbols("d n", positive=True, integer=True)
a, b = sp.symbols("a b", real=True)
s, c = sp.Symbol("s", positive=True), sp.Symbol("c")
P, Q, A, B = (sp.MatrixSymbol(name, d, d) for name in "PQAB")
Z, R, x = sp.MatrixSymbol("Z", n, d), sp.MatrixSymbol("R", n, n), sp.MatrixSymbol("x", d, 1)
ZERO, ONE, NONE, Id = sp.S.Zero, sp.S.One, sp.ZeroMatrix(d, d), sp.Identity(d)
HERE = Claim(ZERO, ZERO, spd=(P, Q, R))


def proved(lhs, relation, rhs, setting=HERE):
    theorem = Strategy(30).theorem(setting.about(lhs, rhs, relation))
    assert theorem
    return theorem


def conditions(theorem):
    return sorted(map(str, theorem.conditions))


@pytest.mark.parametrize(
    ("lhs", "relation", "rhs", "holds"),
    [
        (A, "=", B, True),
        (B, "=", A, True),
        (A, "=", P, False),
        (a, ">", b, True),
        (b, "<=", a, True),
        (b, ">", a, False),
        (a, "=", b, False),
        (P, ">=", Q, True),
        (P, ">", Q, False),
        (A, ">=", A, False),
        (A, ">=", B, False),
    ],
)
def test_an_assumption_is_a_theorem_and_nothing_stronger_is(lhs, relation, rhs, holds):
    claim = Claim(lhs, rhs, relation, given=((A, B),), ordered=((a, ">", b), (P, ">=", Q)))
    if holds:
        assert logic.by_assumption(claim).claim == claim
    else:
        with pytest.raises(Rejected):
            logic.by_assumption(claim)


def test_a_chain_has_its_strongest_relation_and_all_its_conditions():
    same = proved((a**2 - 1) / (a - 1), "=", a + 1)
    weak, strict = proved(a + 1, "<=", a + 1 + b**2), proved(a + 1 + b**2, "<", a + 2 + b**2)
    whole = logic.chained([same, weak, strict])
    assert whole.claim == HERE.about(same.claim.lhs, strict.claim.rhs, "<")
    assert logic.chained([same, weak]).claim.relation == "<="
    back = proved(a + 1, "=", same.claim.lhs)
    assert conditions(logic.chained([back, same])) == ["a - 1 is non-zero"]
    assert [logic.joined(own) for own in ([">=", ">"], ["=", ">="], ["="])] == [">", ">=", "="]


@pytest.mark.parametrize(
    "second",
    [
        (a + 2, "<", a + 3),
        (a + 1, ">", a),
        (a + 1, ">=", a),
        (a + 1, "<", a + 2, Claim(ZERO, ZERO)),
    ],
)
@pytest.mark.parametrize("relation", ["<", "<="])
def test_a_chain_may_not_jump_or_turn_or_change_its_assumptions(relation, second):
    with pytest.raises(Rejected):
        logic.chained([proved(a, relation, a + 1), proved(*second)])


def test_equals_are_put_for_equals_in_turn_with_their_conditions():
    first, second = proved(a + 1, "=", (a**2 - 1) / (a - 1)), proved(a**2, "=", a**2)
    found = logic.congruence(HERE, sp.exp(a + 1) / b, [second, first])
    assert found.claim == HERE.about(sp.exp(a + 1) / b, sp.exp(first.claim.rhs) / b)
    assert conditions(found) == ["a - 1 is non-zero", "b is non-zero"]


def test_what_holds_at_a_point_is_not_put_inside_a_derivative():
    setting = Claim(ZERO, ZERO, given=((a**2, b),))
    lemma, slope = logic.by_assumption(setting.about(a**2, b)), sp.Derivative(a**2, a)
    assert logic.congruence(setting, slope + a**2, [lemma]).claim.rhs == slope + b


def test_only_an_equation_of_like_things_rewrites():
    for lemma in (proved(2 * s, ">", s), proved(x.T * x, "=", tr(x.T * x))):
        with pytest.raises(Rejected):
            logic.congruence(HERE, s, [lemma])
    setting = Claim(ZERO, ZERO, given=((a, ZERO),))
    with pytest.raises(Rejected):
        logic.congruence(setting, 1 / a, [logic.by_assumption(setting.about(a, ZERO))])


def test_a_rule_takes_only_the_theorems_that_it_needs():
    same, less = proved(a, "=", a), proved(a, "<", a + 1)
    more, wrong = proved(a + 1, "=", a + 1), HERE.about(a, a + 1)
    assert logic.by_equal_sides(less.claim, same, more, less).claim == less.claim
    for attempt in (
        lambda: logic.by_equal_sides(wrong, same, more, less),
        lambda: logic.by_equal_sides(wrong, same, same, same),
        lambda: logic.by_equal_sides(HERE.about(a + 1, a), same, same, same),
        lambda: logic.by_working_out(wrong, same),
        lambda: logic.by_blocks(wrong, [same]),
        lambda: logic.by_blocks(wrong, []),
        lambda: bounds.by_cases(wrong, []),
        lambda: bounds.by_cases(replace(wrong, ordered=((a, ">", ZERO),)), [same]),
        lambda: order.by_difference(HERE.about(P, NONE, "<"), proved(P, ">", NONE)),
        lambda: order.by_difference(HERE.about(P, NONE, ">"), proved(P, ">=", NONE)),
        lambda: order.by_difference(HERE.about(P, NONE), proved(P, ">=", NONE)),
    ):
        with pytest.raises(Rejected):
            attempt()


def test_a_condition_is_met_only_by_a_proof_that_it_is_above_zero():
    low = a**2 - 2 * a + 2
    theorem = scalars.by_scalar_algebra(HERE.about((1 + b) / low, 1 / low + b / low))
    assert conditions(theorem) == [f"{low} is non-zero"]
    assert conditions(logic.with_condition_met(theorem, proved(low, ">", ZERO))) == []
    assert logic.with_condition_met(theorem, proved(s, ">", ZERO)).conditions == theorem.conditions
    for other in (proved(low, ">=", ZERO), proved(low, ">", -ONE)):
        with pytest.raises(Rejected):
            logic.with_condition_met(theorem, other)


@pytest.mark.parametrize(
    ("claimed", "multiplier", "known", "holds"),
    [
        ((2 * a, ">", 2 * b), 2, ">", True),
        ((2 * a, ">", 2 * b), 2, ">=", False),
        ((2 * a + s, ">", 2 * b), 2, ">=", True),
        ((2 * b, "<=", 2 * a), 2, ">=", True),
        ((2 * a, "=", 2 * b), 2, ">=", False),
        ((2 * b, ">", 2 * a), -2, ">", False),
        ((b**2 * a, ">", b**3), b**2, ">", False),
        ((b**2 * a, ">=", b**3), b**2, ">", True),
        ((2 * a, ">=", 2 * b + s), 2, ">", False),
        ((2 * b, "=", 2 * a), -2, "=", True),
        ((2 * b, "=", 2 * a), 2, "=", False),
        ((2 * a, ">", 2 * b), 2, "=", False),
    ],
)
def test_a_sum_of_inequalities_is_strict_only_if_a_part_is(claimed, multiplier, known, holds):
    setting = (
        Claim(ZERO, ZERO, given=((a, b),))
        if known == "="
        else Claim(ZERO, ZERO, ordered=((a, known, b),))
    )
    parts = [(sp.S(multiplier), logic.by_assumption(setting.about(a, b, known)))]
    claim = setting.about(claimed[0], claimed[2], claimed[1])
    if holds:
        assert scalars.by_combination(claim, parts).claim == claim
    else:
        with pytest.raises(Rejected):
            scalars.by_combination(claim, parts)


def test_a_lemma_serves_at_values_that_meet_its_assumptions():
    lemma = proved(sp.MatMul(P.I, P, A), "=", A)
    values = {d: n, P: R + Z * Q * Z.T, Q: R, A: R}
    needed = obligations(lemma, values, HERE)
    assert HERE.about(values[P], sp.ZeroMatrix(n, n), ">") in needed
    found = instance(lemma, values, HERE, [Strategy(5).theorem(own) for own in needed])
    assert (found.claim.rhs, found.conditions) == (R, ())
    with pytest.raises(Rejected):
        instance(lemma, values, HERE, [])
    assert Strategy(5).at_values(lemma, {P: A}, HERE) is None


@pytest.mark.parametrize(
    "values",
    [{s: a}, {a: c}, {a: x}, {A: Z}, {A: c * B}, {d: s}, {d: n - 1}, {b: s}, {a: b}, {A: a}],
    ids=str,
)
def test_a_lemma_is_refused_other_values(values):
    lemma = proved(sp.Derivative(a * b * s * tr(A), b), "=", a * s * tr(A), Claim(ZERO, ZERO))
    with pytest.raises(Rejected):
        obligations(lemma, values, HERE)


def test_a_lemmas_conditions_and_givens_go_with_it():
    setting = Claim(
        ZERO, ZERO, symmetric=(B,), invertible=(A,), given=((A, B),), ordered=((a, ">", b),)
    )
    lemma = logic.by_assumption(setting.about(1 / c, 1 / c))
    assert obligations(lemma, {A: P, B: Q, a: s}, HERE) == [
        HERE.about(Q, Q.T),
        HERE.about(P, Q),
        HERE.about(s, b, ">"),
    ]
    found = Strategy(5).at_values(lemma, {A: Z.T * Z, B: Z.T * Z, a: s, b: ZERO, c: s}, HERE)
    assert conditions(found) == ["Z.T*Z is invertible"]


@pytest.mark.parametrize(
    ("low", "high", "claimed", "holds"),
    [
        (">", ">", (a * (1 - a), ">"), True),
        (">=", ">", (a, ">"), False),
        (">", ">=", (1 - a, ">"), False),
        (">=", ">=", (a * (1 - a), ">="), True),
        (">", ">", (1 - 2 * a, ">"), False),
        (">", ">", (2 * a - 1, ">"), False),
        (">", None, (1 - a, ">"), False),
        (None, ">", (1 - a, ">"), True),
        (None, ">=", (1 - a, ">"), False),
        (None, ">", (a, ">"), False),
    ],
)
def test_bounds_cover_their_range_with_its_ends(low, high, claimed, holds):
    ordered = tuple(own for own in ((a, low, ZERO), (ONE, high, a)) if own[1])
    assert bool(Strategy(5).theorem(Claim(claimed[0], ZERO, claimed[1], ordered=ordered))) == holds


def test_bounds_keep_the_conditions_that_they_do_not_settle():
    claim = Claim((1 - a**2) / (1 - a), 1 + a, ordered=((a, ">", ZERO),))
    assert conditions(Strategy(5).theorem(claim)) == ["1 - a is non-zero"]
    assert conditions(Strategy(5).theorem(Claim(a / b, ONE, given=((a, b),)))) == ["b is non-zero"]
    assert bounds.cases(Claim(a, ZERO, ">", ordered=((a * b, ">", ZERO),))) == []
    assert bounds.cases(Claim(a, ZERO, given=((a * b, ZERO),))) == []
    assert bounds.cases(Claim(a, ZERO, ">", ordered=((a**3 + a, ">", ZERO),))) == []


@pytest.mark.parametrize(
    ("matrix", "value"),
    [
        (sp.MatMul(s, A, B), s**d * det(A) * det(B)),
        (sp.MatMul(A, Z.T, R, Z), det(A) * det(sp.MatMul(Z.T, R, Z))),
        (sp.MatPow(A, -2), det(A) ** -2),
        (sp.Transpose(A), det(A)),
        (Id, 1),
        (NONE, 0),
        (x.T * x, tr(x.T * x)),
        (sp.MatMul(Z.T, Z), None),
        (A + B, None),
        (sp.MatPow(P, sp.S.Half), None),
    ],
    ids=str,
)
def test_a_determinant_falls_apart_only_into_those_of_squares(matrix, value):
    if value is None:
        with pytest.raises(Rejected):
            determinants.law_for(HERE, matrix)
    else:
        assert determinants.law_for(HERE, matrix).claim == HERE.about(det(matrix), value)


def test_the_inequalities_are_refused_where_their_premises_fail():
    for attempt in (
        lambda: determinants.sylvester(HERE, Z, A),
        lambda: scalars.tangent_of_exp(HERE, c),
        lambda: order.cauchy_schwarz(HERE, x, A, x),
        lambda: order.cauchy_schwarz(HERE, c * x, P, x),
        lambda: order.cauchy_schwarz(HERE, x, P, c * x),
        lambda: order.cauchy_schwarz(HERE, x, P, A),
        lambda: order.determinant_grows(proved(P, ">", -Q)),
        lambda: order.determinant_grows(proved(P, "=", P)),
        lambda: order.log_det_below_trace(HERE, P, Z.T * Z),
        lambda: order.log_det_below_trace(HERE, A, P),
        lambda: order.log_det_below_trace(HERE, R, P),
    ):
        with pytest.raises(Rejected):
            attempt()


def test_the_inequalities_are_the_textbooks():
    u, v = sp.MatrixSymbol("u", d, 1), x
    uu, vv, uv = (tr(sp.MatMul(i.T, P, j)) for i, j in ((u, u), (v, v), (u, v)))
    logs = sp.log(det(P)) + sp.log(det(Q))
    assert order.cauchy_schwarz(HERE, u, P, v).claim == HERE.about(uu * vv, uv**2, ">=")
    assert order.log_det_below_trace(HERE, P, Q).claim == HERE.about(tr(P * Q) - d, logs, ">=")
    assert scalars.tangent_of_exp(HERE, a).claim == HERE.about(sp.exp(a), 1 + a, ">=")
    grown = order.determinant_grows(proved(P, "<", P + Q))
    assert grown.claim == HERE.about(det(P), det(P + Q), "<")


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (tr(A * B * P), tr(B * A * P)),
        (tr(A * B), tr(A.T * B)),
        (tr(A * B), tr(A) * tr(B)),
        (tr(sp.MatAdd(Id, Id)), 2 * n),
        (tr(x * x.T * A * x * x.T), tr(x.T * A * x)),
        (tr(sp.Inverse(x.T * x)), tr(x.T * x)),
        (tr(tr(x.T * x) * A), tr(A)),
        (det(A), tr(A)),
        (A, A),
    ],
    ids=str,
)
def test_traces_keep_their_order_and_their_factors(lhs, rhs):
    with pytest.raises(Rejected):
        by_traces(HERE.about(lhs, rhs), [TraceEquation(lhs, rhs)])


def test_a_traces_zeros_must_be_square_and_must_exist():
    claim = Claim(tr(Z.T * Z), ZERO, given=((a * Z, sp.ZeroMatrix(n, d)),))
    line = (Multiple(1 / a, (1,), 0, ()),)
    (theorem,) = by_traces(claim, [TraceEquation(claim.lhs, ZERO, (2,))], (line,))
    assert (theorem.claim, conditions(theorem)) == (claim, ["a is non-zero"])
    for zeros in ((), (0,), (3,), (-1,), (2, 2)):
        with pytest.raises(Rejected):
            by_traces(claim, [TraceEquation(claim.lhs, ZERO, zeros)], (line,))


@pytest.mark.parametrize(
    ("scalar", "known"),
    [
        (det(P), "positive"),
        (tr(P * Q), "positive"),
        (tr(Z.T * Z * P), "nonnegative"),
        (det(Z.T * Z), "nonnegative"),
        (tr(A.T * A * A.T * A), "nonnegative"),
        (tr(P * Q * P.I * A.T * A), "real"),
        (tr(-P * Q), "real"),
        (det(A), "real"),
        (P[0, 1], "real"),
        (tr(c * P), None),
        (det(sp.MatPow(A, sp.S.Half)), None),
    ],
    ids=str,
)
def test_a_trace_or_a_determinant_has_only_the_sign_that_is_shown(scalar, known):
    symbol = Definiteness(HERE).with_signs(scalar)
    kinds = ("positive", "nonnegative", "real")
    assert next((own for own in kinds if getattr(symbol, f"is_{own}")), None) == known


@pytest.mark.parametrize(
    "node",
    [
        sp.Derivative(tr(A), d),
        sp.Derivative(sp.Abs(tr(s * A)), s),
        sp.Derivative(sp.Function("f")(tr(s * A)), s),
        MatrixDerivative(A[0, 1], A),
        MatrixDerivative(sp.MatPow(P + s * Q, sp.S.Half), s),
        sp.MatAdd(sp.BlockMatrix([[Z, R]]), sp.BlockMatrix([[R, Z]])),
        sp.MatAdd(sp.BlockMatrix([[A, B], [B, A]]), sp.MatrixSymbol("W", 2 * d, 2 * d)),
        det(sp.BlockMatrix([[A, B, P], [B, A, Q], [P, Q, A]])),
    ],
    ids=range(8),
)
def test_what_no_rule_covers_is_not_worked_out(node):
    with pytest.raises(OutOfScope):
        Working(HERE)(node)


def test_blocks_are_definite_only_if_symmetric_with_a_definite_complement():
    def shown(*rows, relation=">"):
        whole = sp.BlockMatrix(rows)
        return bool(Strategy(10).theorem(HERE.about(whole, sp.ZeroMatrix(*whole.shape), relation)))

    assert shown([P, P], [P, P + Q])
    assert shown([P, P], [P, P], relation=">=")
    assert not shown([P, P], [P, P])
    assert not shown([P, P], [NONE, P])
    assert not shown([-P, NONE], [NONE, P], relation=">=")
    given = HERE.about(sp.BlockMatrix([[A, B], [B.T, P]]), sp.ZeroMatrix(2 * d, 2 * d), ">=")
    assert blocks.implied_by(given) == [given]


@pytest.mark.parametrize(
    ("matrix", "sign"),
    [
        (A - B, Sign.SEMIDEFINITE),
        (B - Q, Sign.DEFINITE),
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
    ordered = ((A, ">=", B), (B, ">", Q), (a, ">", b))
    assert Definiteness(replace(HERE, ordered=ordered)).sign(matrix) == sign


def test_a_condition_is_met_only_where_it_has_a_value():
    facts = Definiteness(HERE)
    for condition in (Condition(sp.zoo, "non-zero"), Condition(sp.nan, "finite")):
        assert facts.needed_to_meet(condition) == [condition]
    assert facts.needed_to_meet(Condition(a, "finite")) == []
    assert facts.needed_to_meet(Condition(1 / a, "finite")) == [Condition(a, "non-zero")]


def test_what_scalar_algebra_hides_stays_apart():
    i, f = sp.Symbol("i", integer=True), sp.Function("f", real=True)
    first, second = (sp.Sum(f(i) ** k, (i, 1, n)) for k in (1, 3))
    assert not vanishes(first - second)
    assert not is_positive(sp.exp(A), strictly=False)
    assert not is_positive(sp.exp(s) / 2 - 2)
    assert is_positive(2 * sp.exp(s) - 2)


def test_a_letter_means_what_it_stands_for():
    translation, dot = Translation(HERE), tr(x.T * x)
    translation.of(sp.MatMul(dot, A))
    translation.of(1 / (1 + dot))
    exactly = Exactly({x: [1, 2], A: [[1, 0], [0, 1]]})
    values = [exactly.expression(translation.meanings[k]) for k in translation.multiples]
    assert values == [5 * sp.eye(2), sp.Matrix([[sp.Rational(1, 6)]])]
