"""The rules that make a theorem of others, each with what it must refuse."""

from dataclasses import replace

import pytest
import sympy as sp
from kernel_setting import (
    HERE,
    NONE,
    ONE,
    ZERO,
    A,
    B,
    P,
    Q,
    R,
    Z,
    a,
    b,
    c,
    conditions,
    d,
    n,
    proved,
    s,
    x,
)
from sympy import Trace as tr

from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import bounds, logic, order, scalars
from etaproof.derivations.prover.kernel.instances import instance, obligations
from etaproof.derivations.prover.kernel.theorem import Rejected
from etaproof.derivations.prover.search.strategy import Strategy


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
