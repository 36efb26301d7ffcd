"""Sums over a symbolic range: what is proved, what is refuted, and what the rule refuses."""

import pytest
import sympy as sp
from claims_of_sums import W, X, Y, b, i, j, m, n, s, true_claims
from hypothesis import given, settings
from sympy import Derivative, Product, Sum, exp, log, oo

from etaproof import prove
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import sums
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.scalar_algebra import is_positive, is_real
from etaproof.derivations.prover.kernel.scalars import by_scalar_algebra
from etaproof.derivations.prover.kernel.theorem import Rejected
from etaproof.derivations.prover.kernel.working_out import RULES, Working
from etaproof.derivations.prover.verdicts import decide

r, p = sp.Symbol("r", real=True), sp.Symbol("p", positive=True, integer=True)
NOTHING = Claim(sp.S.Zero, sp.S.Zero)


def total(term):
    return Sum(term, (i, 1, n))


def mean(term):
    return total(term) / n


SQUARES = total((Y[i] - mean(Y[i])) ** 2)


@pytest.mark.parametrize(
    ("lhs", "true", "false"),
    [
        (total(Y[i] - mean(Y[i])), 0, mean(Y[i])),
        (SQUARES, total(Y[i] ** 2) - n * mean(Y[i]) ** 2, total(Y[i] ** 2) - mean(Y[i]) ** 2),
        (total((Y[i] - b) ** 2), SQUARES + n * (mean(Y[i]) - b) ** 2, SQUARES),
        (total(W[i] * (Y[i] - total(W[i] * Y[i]) / total(W[i]))), 0, 1),
        (total(X[i] * Y[i]), Sum(Y[j] * X[j], (j, 1, n)), total(X[i]) * total(Y[i])),
        (total(Sum((Y[i] - Y[j]) ** 2, (j, 1, n))), 2 * n * SQUARES, n * SQUARES),
        (total(Sum(Y[i, j], (j, 1, m))), Sum(total(Y[i, j]), (j, 1, m)), m * total(Y[i, 1])),
        (total(Y[i + 1] - Y[i]), Y[n + 1] - Y[1], Y[n] - Y[1]),
        (total(i**3), total(i) ** 2, total(i**2)),
        (total(exp(-s * i)), (1 - exp(-s * n)) / (exp(s) - 1), (1 - exp(-s * n)) / (1 - exp(-s))),
        (Sum(exp(-s * i), (i, 0, oo)), 1 / (1 - exp(-s)), 1 / (exp(s) - 1)),
        (Sum(i / 2**i, (i, 1, oo)), 2, 1),
        (Derivative(total((Y[i] - b) ** 2), b), 2 * n * (b - mean(Y[i])), 2 * (b - mean(Y[i]))),
        (Derivative(total(exp(-b * X[i])), b), -total(X[i] / exp(b * X[i])), total(X[i])),
        (log(Product(s * W[i], (i, 1, n))), n * log(s) + total(log(W[i])), total(log(W[i]))),
    ],
    ids=str,
)
def test_a_true_claim_needs_no_conditions_and_its_neighbour_is_refuted(lhs, true, false):
    assert repr(prove(lhs, true)) == "proved"
    assert prove(lhs, false).verdict == "refuted"


@pytest.mark.parametrize(
    "term",
    [i**2 * r**i, (i + b) ** 3, exp(s * (n - i)), i * Y[i + 2], Y[i - 1] / X[i], 1 / (i + s)],
    ids=str,
)
@pytest.mark.parametrize(("low", "high"), [(1, n), (0, n - 1), (2, n + 2), (m, n + m)], ids=str)
def test_the_rule_agrees_with_adding_the_terms(term, low, high):
    def at(expression, size):
        point = {n: size, m: sp.S(2), r: sp.S(-3), b: sp.S(5), s: sp.S.Half}
        written = expression.xreplace(point).doit()
        return written.replace(sp.Indexed, lambda base, k: k**2 + 7 + 3 * (base == X))

    value = sums.summed(Sum(term, (i, low, high)), Definiteness(NOTHING))
    for size in map(sp.S, (1, 3)):
        places = range(at(sp.S(low), size), at(high, size) + 1)
        added = sum(at(term.subs(i, k), size) for k in places)
        assert float(at(value, size)) == pytest.approx(float(added), rel=1e-12)


@pytest.mark.parametrize(
    "node",
    [
        Sum(1, (i, 1, s)),
        Sum(i, (i, sp.S.Half, n)),
        Sum(1, (i, 1, oo)),
        Sum(Y[i], (i, 1, oo)),
        Sum(r**i, (i, 0, oo)),
        Sum((-1) ** i, (i, 0, oo)),
        Sum((-2) ** i, (i, 0, oo)),
        Sum(exp(s * i), (i, 0, oo)),
        Sum(exp(-s * i), (i, -oo, 0)),
        Sum(exp(-s * p), (p, -oo, oo)),
    ],
    ids=str,
)
def test_the_rule_refuses_fractional_limits_and_series_not_shown_to_converge(node):
    with pytest.raises(OutOfScope):
        sums.summed(node, Definiteness(NOTHING))


def test_a_reversed_range_has_sympys_meaning():
    assert sums.summed(Sum(i, (i, 5, 1)), Definiteness(NOTHING)) == -(2 + 3 + 4)


def test_a_ratio_that_may_be_one_is_a_condition():
    working = Working(NOTHING)
    working(total(r**i))
    assert list(map(str, working.conditions)) == ["1 - r is non-zero"]
    with pytest.raises(OutOfScope, match="only where"):
        working(Sum(X[j] ** i, (i, 1, n), (j, 1, m)))


def test_a_given_ratio_converges_only_where_it_is_given():
    series, bounds = Sum(r**i, (i, 0, oo)), ((r, ">", sp.S.Zero), (sp.S.One, ">", r))
    working = Working(Claim(series, series, ordered=bounds))
    assert working(series) == 1 / (1 - r)
    with pytest.raises(OutOfScope, match="converge"):
        working(sp.Subs(series, r, 2))


def test_a_term_that_may_be_undefined_is_not_taken_beyond_its_range():
    value = sums.summed(Sum(1 / Y[i], (i, 2, n)), Definiteness(NOTHING))
    assert value.xreplace({n: 3}).doit() == 1 / Y[2] + 1 / Y[3]
    assert not value.has(Y[1])


@pytest.mark.parametrize("node", [Sum(1 / p, (p, -n, n)), total(Y[i] * (1 + 1 / Y[i]))], ids=str)
def test_a_term_that_may_be_undefined_leaves_a_condition(node):
    working = Working(NOTHING)
    working(node)
    assert "finite" in {condition.must_be for condition in working.conditions}


def test_an_index_captures_no_symbol_of_its_name():
    value = Working(NOTHING)(Sum(X[j] * Y[i] + Sum(Y[i] ** j, (i, 1, n)), (j, i, i)))
    assert value.xreplace({n: 2}).doit() == X[i] * Y[i] + Y[1] ** i + Y[2] ** i


def test_a_product_of_terms_that_may_be_negative_is_left():
    assert isinstance(sums.multiplied(Product(Y[i], (i, 1, n)), Definiteness(NOTHING)), Product)


@pytest.mark.parametrize(
    ("node", "real", "not_negative", "positive"),
    [
        (total(W[i]), True, True, True),
        (total(Y[i] ** 2), True, True, False),
        (Sum(W[i], (i, 2, n)), True, True, False),
        (Sum(W[i], (i, 3, n)), True, False, False),
        (Sum(p, (p, -n, 0)), True, False, False),
        (Sum(W[i], (i, 1, oo)), False, False, False),
        (total(sp.sqrt(Y[i])), False, False, False),
        (1 - exp(-s), True, True, True),
        (exp(-s) - 1, True, False, False),
        (1 - 2 * exp(-s), True, False, False),
    ],
    ids=str,
)
def test_a_sign_needs_both_the_terms_and_the_range(node, real, not_negative, positive):
    shown = is_real(node), is_positive(node, strictly=False), is_positive(node)
    assert shown == (real, not_negative, positive)


def test_a_trace_takes_no_sign_from_what_the_index_is_declared_to_be():
    A = sp.MatrixSymbol("A", m, m)
    with pytest.raises(Rejected):
        by_scalar_algebra(Claim(Sum(sp.Trace(p * A), (p, -n, -1)), sp.S.Zero, ">", spd=(A,)))


def test_a_sum_of_squares_is_not_negative_and_the_mean_makes_it_least():
    assert prove(SQUARES, 0, relation=">=")
    assert prove(total((Y[i] - b) ** 2), SQUARES, relation=">=")
    assert prove(SQUARES, 0, relation=">").verdict == "refuted"


def test_a_counterexample_lists_the_entries_and_meets_the_assumptions():
    assert "n = 2, W = [1, 1]," in repr(prove(total(W[i]) ** 2, total(W[i] ** 2)))
    assert "Y[0..1] = " in repr(prove(Sum(Y[i], (i, 0, n - 1)), total(Y[i])))
    found = prove(total(Y[i] ** 2), 1, given=[(total(Y[i]), 1)]).counterexample
    assert sum(found.values[Y[k + 1]] for k in range(found.values[n])) == 1


def test_the_refuter_does_not_rely_on_the_rule(monkeypatch):
    monkeypatch.setitem(RULES, Sum, lambda node, facts: sp.S.Zero)
    assert prove(total(W[i] * Y[i] ** 3), 0).verdict == "refuted"


@settings(max_examples=10)
@given(true_claims)
def test_a_rewritten_sum_is_proved(claim):
    assert decide(claim)
