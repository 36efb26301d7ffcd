"""Each rule just inside and just outside its reach. Each expected value is derived."""

from dataclasses import replace

import pytest
import sympy as sp
from kernel_setting import (
    HERE,
    NONE,
    ZERO,
    A,
    B,
    Id,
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
from sympy import BlockMatrix, Derivative, Integral, Limit, Subs, Sum, Trace, exp, oo
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof import covariance, expectation, prove
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.operators import MatrixDerivative
from etaproof.derivations.prover.claim import Declaration
from etaproof.derivations.prover.kernel import binding, blocks, bounds, calculus, limits, scalars
from etaproof.derivations.prover.kernel.conditions import Condition, Definiteness, Sign
from etaproof.derivations.prover.kernel.instances import obligations
from etaproof.derivations.prover.kernel.integrals import integrated
from etaproof.derivations.prover.kernel.linearity import is_shown_positive, separated, split_power
from etaproof.derivations.prover.kernel.ranges import Ranged, outermost, with_index
from etaproof.derivations.prover.kernel.theorem import Rejected, established
from etaproof.derivations.prover.kernel.traces import TraceEquation, by_traces, traces_in
from etaproof.derivations.prover.kernel.working_out import Working, conditions_of, worked_claim
from etaproof.derivations.vector_integral import VectorIntegral

t, u = sp.symbols("t u", real=True)
i, m = sp.Symbol("i", integer=True), sp.Symbol("m")
Y, f = sp.IndexedBase("Y", real=True), sp.Function("f", real=True)
M, v, w = sp.MatrixSymbol("M", m, m), sp.MatrixSymbol("v", d, 1), sp.MatrixSymbol("w", d, 1)
BELL = exp(-Trace(x.T * P * x))
WHOLE = BlockMatrix([[A, Z.T], [Z, R]])


def facts():
    return Definiteness(HERE)


def random(*declarations):
    return replace(HERE, normal=tuple(Declaration(*own) for own in declarations))


def worked(node, setting=HERE):
    return Working(setting)(node)


def cancelling(divisor):
    return sp.Mul(divisor, 1 / divisor, evaluate=False)


def first_power(base):
    return sp.MatPow(base, 1) if base.is_Matrix else sp.Pow(base, 1, evaluate=False)


@pytest.mark.parametrize(
    ("expressions", "needed"),
    [
        ([1 / u, 1 / Derivative(a * b * t, t)], "a b u"),
        ([1 / u, b + Derivative(t, t)], "u"),
        ([Sum(Y[i], (i, 1, n + Derivative(b, t) / a))], "a"),
        ([Subs(cancelling(t) + cancelling(t - u), t, a)], "a a-u"),
        ([sp.Inverse(MatrixDerivative(t * A, t))], "A"),
        ([Limit(cancelling(a) + cancelling(b * t + b) + cancelling(u), t, 1)], "a b u"),
    ],
)
def test_no_condition_is_lost_to_a_later_one(expressions, needed):
    found = conditions_of(HERE, expressions)
    assert {str(own.expression).replace(" ", "") for own in found} >= set(needed.split())


def test_a_sum_that_is_kept_keeps_the_conditions_of_its_terms():
    working = Working(HERE, keep=(Sum,))
    working(Sum(Derivative(t * Y[i] + 1 / a, t), (i, 1, n)))
    assert working.conditions == (Condition(a, "non-zero"),)


@pytest.mark.parametrize(
    ("node", "value"),
    [
        (Subs(t**2, t, Derivative(a * b, a)), b**2),
        (MatrixDerivative(Trace(x.T * x) * w.T, x), 2 * x * w.T),
        (Limit(exp(-sp.Abs(t)), t, oo), 0),
        (Limit(sp.sin(first_power(t + a)), t, 0), sp.sin(a)),
        (Sum(f(i + 1), (i, 0, n - 1)) - Sum(f(i), (i, 1, n)), 0),
        (MatrixDerivative(x.T * A, x), A),
        (MatrixDerivative(A, t), NONE),
        (Derivative(t * Trace(t * A), t), 2 * t * Trace(A)),
        (sp.Product(s * exp(i), (i, 1, n)) / s**n, exp(n / 2) * exp(n**2 / 2)),
        (Integral((2 * t + 2) ** s / (t + 1) ** s, (t, 0, 1)), 2**s),
    ],
)
def test_operators_come_to_their_values(node, value):
    found = worked(node)
    assert found == value or prove(found, value)


def test_a_sum_has_one_spelling_after_a_derivative():
    slope = Derivative(a * Sum(exp(2 * t * Y[i]), (i, 1, n)), t)
    assert worked(slope) == worked(2 * a * Sum(Y[i] * exp(2 * t * Y[i]), (i, 1, n)))


def test_a_term_may_have_a_pole_that_its_sum_names():
    (needed,) = conditions_of(HERE, [Sum(Derivative(t * sp.tan(a * i), t), (i, 1, n))])
    assert needed.must_be == "finite"
    assert worked(Sum(Subs(t + sp.tan(a * t) - sp.tan(a * i), t, i), (i, 1, 3))) == 6


def test_a_sum_is_kept_whole_only_where_that_shows_its_sign():
    assert worked_claim(HERE.about(Sum(2, (i, 1, n)), ZERO)).lhs == 2 * n
    assert prove(Sum(i**2, (i, 0, n)), 0, relation=">")


@pytest.mark.parametrize(
    "node",
    [
        Subs(sp.sin(t) / t, t, 0),
        Derivative(Trace(sp.Identity(n)), n),
        MatrixDerivative(n * R, n),
        MatrixDerivative(Trace(A), A.T),
        Derivative(f(t, Trace(A)), t),
        Limit(sp.log(1 + t), t, 0),
        Limit(exp(sp.log(1 + t) ** 2), t, 0),
    ],
    ids=str,
)
def test_what_no_rule_covers_is_refused(node):
    with pytest.raises(OutOfScope):
        worked(node)


def test_a_rule_refuses_what_is_malformed():
    ends = [sp.Basic.__new__(Integral, t, sp.Tuple(t, 0, end)) for end in (sp.zoo, sp.nan)]
    for rule, node in [
        *((integrated, own) for own in ends),
        (calculus.derivative, Derivative(t * sp.Product(Trace(i * A), (i, 1, n)), t)),
        (limits.limit, sp.Basic.__new__(Limit, t, t, t + 1, sp.Symbol("+"))),
        (calculus.derivative, Derivative(t * Subs(Derivative(f(u), u) * Trace(u * A), u, a), t)),
        (lambda own, _: outermost(own), sp.Basic.__new__(Sum, A, sp.Tuple(i, 1, n))),
    ]:
        with pytest.raises(OutOfScope):
            rule(node, facts())


@pytest.mark.parametrize("ends", [(1, oo), (-oo, 1)])
def test_a_series_is_not_taken_to_be_smooth(ends):
    assert not calculus.is_smooth(Sum(t * Y[i], (i, *ends)), {t})


def test_what_is_given_of_a_variable_is_not_used_where_it_varies():
    inner, setting = Integral(exp(-(a - t) * u), (u, 0, oo)), replace(HERE, ordered=((a, ">", t),))
    assert prove(worked(inner, setting), 1 / (a - t))
    with pytest.raises(OutOfScope):
        worked(Subs(inner, t, b), setting)


def test_declarations_must_be_in_reach_of_an_integral_over_vectors():
    mean = expectation(Trace(v.T * v))
    with pytest.raises(OutOfScope):
        binding.require_declarations_in_reach(VectorIntegral(mean * BELL, x), random((v, x, P)))
    for node, setting in [
        (VectorIntegral(mean * BELL, x), random((v, w, P))),
        (mean * VectorIntegral(BELL, x), random((v, x, P))),
        (MatrixDerivative(mean, x), random((v, x, P))),
        (MatrixDerivative(expectation(v * v.T), s), random((v, x, s * P))),
        (Subs(mean, t, 1), HERE),
    ]:
        assert binding.require_declarations_in_reach(node, setting) is None


@pytest.mark.parametrize(
    "node",
    [Limit(VectorIntegral(BELL**s, x), s, -1), Limit(Integral(exp(-s * t), (t, 0, oo)), s, 0, "-")],
)
def test_a_limit_may_not_leave_the_assumptions_of_an_integral(node):
    with pytest.raises(OutOfScope):
        binding.require_assumptions_to_reach(node, HERE)


@pytest.mark.parametrize(
    ("condition", "outside"),
    [
        (Condition(sp.tan(t), "finite"), []),
        (Condition(s + exp(t), "non-zero"), []),
        (Condition(s + sp.sqrt(t), "non-zero"), []),
        (Condition(sp.log(t), "non-zero"), []),
        (Condition(a * b * t + u, "non-zero"), [Condition(u, "non-zero")]),
    ],
)
def test_under_a_limit_a_divisor_need_only_be_other_than_the_zero_function(condition, outside):
    assert binding.stated_outside(condition, Limit(t, t, 1), t, facts()) == outside


def test_an_instance_may_not_hide_a_variable_in_an_expectation():
    theorem, setting = proved(Derivative(c * t, t), "=", c), random((u, t, s))
    assert len(obligations(theorem, {c: b}, setting)) == 3  # that P, Q and R are definite
    with pytest.raises(Rejected):
        obligations(theorem, {c: expectation(u)}, setting)


def test_a_size_in_a_condition_stays_a_size():
    with pytest.raises(Rejected):
        obligations(established(HERE, used=[sp.Inverse(M)]), {m: sp.Integer(-1)}, HERE)


def test_a_size_that_is_not_declared_is_a_positive_integer():
    known = facts()
    signed = known.with_signs(m + Trace(M)) - known.with_signs(Trace(M))
    assert (signed.is_positive, signed.is_integer) == (True, True)


def test_signs_reach_the_entry_of_a_form_and_a_zeroth_power():
    assert facts().with_signs(MatrixElement(x.T * P * x, 0, 0)).is_nonnegative
    assert facts().sign(sp.MatPow(Z.T * Z, 0)) is Sign.DEFINITE


def test_a_multiple_of_the_identity_is_inverted_as_a_matrix():
    setting = random((v, sp.ZeroMatrix(d, 1), s * Id), (w, v, s * Id))
    assert conditions(proved(expectation(v, given=w), "=", w / 2, setting)) == []


def test_moments_at_a_fixed_size_and_of_zero():
    pair, cov = sp.MatrixSymbol("p", 2, 1), sp.MatrixSymbol("C", 2, 2)
    assert prove(covariance(pair, pair), cov, spd=[cov], normal={pair: (0, cov)})
    none = sp.ZeroMatrix(d, 1)
    assert worked(covariance(v, u**2), random((u, ZERO, s), (v, none, P))) == none
    assert worked(expectation(first_power(u)), random((u, a, s))) == a
    assert worked(expectation(u, given=u), random((t, a, s), (u, t, b**2))) == u


def test_an_expectation_may_be_given_a_value():
    setting = replace(random((u, a, s)), given=((expectation(u), b),))
    assert worked(expectation(u), setting) == a


def test_a_covariance_must_be_written_out():
    with pytest.raises(OutOfScope):
        worked(expectation(u), random((u, a, Sum(Y[i] ** 2, (i, 1, n)))))


def test_blocks_that_are_zero_keep_their_shapes():
    corner = BlockMatrix([[A, sp.ZeroMatrix(d, n)], [sp.ZeroMatrix(n, d), R]])
    for node in (sp.MatAdd(corner, corner), sp.MatMul(corner, corner)):
        assert worked(node).blocks[1, 0] == sp.ZeroMatrix(n, d)
    assert worked(first_power(WHOLE)) == WHOLE
    assert worked(sp.MatMul(BlockMatrix([[A, B]]), BlockMatrix([[P], [Q]]))).is_MatAdd


def test_the_pivot_is_a_block_that_is_known_to_be_invertible():
    assert conditions_of(HERE, [sp.Determinant(WHOLE)]) == ()
    node = Derivative(t * sp.Determinant(BlockMatrix([[A, B], [B, A.T]])), t)
    needed = conditions_of(HERE.about(node, Trace(sp.Inverse(A.T))), [node])
    assert conditions_of(HERE, [sp.Inverse(A)]) == needed
    other = Derivative(t * sp.Determinant(BlockMatrix([[A, P], [P, B]])), t)
    assert conditions_of(HERE.about(other, Trace(B.I)), [other]) == (Condition(B, "invertible"),)


@pytest.mark.parametrize("relation", [">", ">="])
def test_definite_blocks_need_a_definite_pivot(relation):
    parts = blocks.enough_for(HERE.about(WHOLE, sp.ZeroMatrix(d + n, d + n), relation))
    assert [own.relation for own in parts] == ["=", ">", relation]
    crossed = BlockMatrix([[Z.T, A], [R, Z]])
    with pytest.raises(OutOfScope):
        blocks.enough_for(HERE.about(crossed, sp.ZeroMatrix(d + n, d + n), relation))


def test_what_is_given_of_blocks_is_given_of_each():
    zero = sp.ZeroMatrix(d + n, d + n)
    setting = replace(HERE, given=((BlockMatrix([[A, B]]), BlockMatrix([[P, Q]])),))
    assert worked_claim(setting).given == ((A, P), (B, Q))
    assert (A, ">", NONE) in worked_claim(replace(HERE, ordered=((WHOLE, ">", zero),))).ordered


@pytest.mark.parametrize(
    ("assumed", "kept"),
    [
        ("positive", (a, ">", ZERO)),
        ("nonnegative", (a, ">=", ZERO)),
        ("negative", (ZERO, ">", a)),
        ("nonpositive", (ZERO, ">=", a)),
    ],
)
def test_a_solution_inherits_its_symbols_sign(assumed, kept):
    own = sp.Symbol("A", **{assumed: True})
    (case,) = bounds.cases(replace(HERE, given=((own, a), (b**2, u**2))))
    assert (case.claim.ordered, case.claim.given) == ((kept,), ((b**2, u**2),))


def test_bounds_that_may_cross_are_known_not_to():
    other = sp.Symbol("r", positive=True)
    (case,) = bounds.cases(replace(HERE, ordered=((a, ">", s), (other, ">", a))))
    assert case.claim.ordered == ((other, ">", s),)
    assert bounds.cases(replace(HERE, given=((a, -a),)))[0].forth == {a: 0}


def test_one_side_that_is_written_out_is_enough():
    unit = sp.ImmutableMatrix.eye(2)
    for sides in [(unit, sp.Identity(2)), (sp.Identity(2), unit)]:
        assert conditions(scalars.by_scalar_algebra(HERE.about(*sides))) == []
    assert scalars.tangent_of_exp(HERE, s).claim.relation == ">"


def test_traces_are_listed_outermost_first_with_the_entries_of_forms():
    entry = MatrixElement(x.T * x, 0, 0)
    claim = HERE.about(Trace(Trace(A) * B) + entry, x[0, 0])
    found = traces_in(claim)
    assert (found[0], set(found[1:])) == (Trace(Trace(A) * B), {Trace(A), entry})


def test_the_first_zero_of_a_certificate_may_be_used():
    claim = replace(HERE, lhs=Trace(A), rhs=Trace(B), given=((A, B),))
    (theorem,) = by_traces(claim, [TraceEquation(Trace(A), Trace(B), (0,))])
    assert theorem.claim == claim
    with pytest.raises(Rejected):
        by_traces(HERE.about(Trace(A), Trace(B)), [TraceEquation(Trace(A), Trace(B), (0,))])


@pytest.mark.parametrize(
    ("node", "absent"),
    [
        (Sum(x[i, 0], (i, 0, d - 1)), sp.Basic.__new__(MatrixElement, x, d, ZERO)),
        (Sum(1 / (a - i), (i, 1, n - 1)), 1 / (a - n)),
    ],
)
def test_a_sum_gains_no_term_that_may_have_no_value(node, absent):
    assert not worked(node).has(absent)


def test_a_sum_is_not_taken_through_a_pole():
    assert worked(Sum(1 / i, (i, -n, -1))).subs(n, 3).doit() == sp.Rational(-11, 6)


def test_nested_sums_have_different_integer_indices():
    node = Y[0]
    for _ in range(6):
        index = sp.Dummy()
        node = with_index(Sum, Ranged(Y[index] * node, index, sp.S.One, n))
    indices = {own for nested in node.atoms(Sum) for own in nested.variables}
    assert [own.is_integer for own in indices] == [True] * 6


def test_sympy_is_not_asked_for_the_sign_of_an_end_that_is_a_sum():
    assert not outermost(Integral(t, (t, 0, Sum(s, (i, 1, n))))).variable.is_positive


def test_powers_of_the_variable_are_counted_however_they_are_written():
    assert split_power(sp.Mul(t, t**2, evaluate=False), t) == (3, [])
    assert separated(first_power(t + a), t) == {t: 1, 1: a}


def test_a_multiple_of_what_is_given_as_positive_is_positive():
    assert is_shown_positive(a - b, Definiteness(replace(HERE, ordered=((2 * a, ">", 2 * b),))))
