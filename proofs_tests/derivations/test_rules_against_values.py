"""What the kernel's rules give, against the same thing worked out on explicit matrices."""

from itertools import product

import pytest
import sympy as sp
from sympy import (
    BlockMatrix as Blocks,
    Determinant as det,
    Inverse,
    MatMul,
    MatPow,
    Trace as tr,
    Transpose,
)
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.operators import MatrixDerivative, expectation
from etaproof.derivations.prover.claim import Claim, Declaration
from etaproof.derivations.prover.kernel import blocks, bounds, logic, order, scalars
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.kernel.instances import obligations
from etaproof.derivations.prover.kernel.logic import chained
from etaproof.derivations.prover.kernel.theorem import Rejected, on_conditions
from etaproof.derivations.prover.kernel.traces import TraceEquation, by_traces
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.search.strategy import Strategy

d, n = sp.symbols("d n", positive=True, integer=True)
a, b, t = sp.symbols("a b t", real=True)
i = sp.Symbol("i", integer=True)
A, B = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("B", d, d)
R, Z, c = sp.MatrixSymbol("R", n, n), sp.MatrixSymbol("Z", n, d), sp.MatrixSymbol("c", 1, 1)
x, z, y = sp.MatrixSymbol("x", d, 1), sp.MatrixSymbol("z", d, 1), sp.MatrixSymbol("y", n, 1)
f, M, ZERO, ONE = sp.Function("f"), sp.ImmutableMatrix, sp.S.Zero, sp.S.One
POINT = {A: M([[2, 1], [-1, 3]]), B: M([[1, 4], [2, -3]]), Z: M([[1, 2], [0, -1], [3, 5]])}
POINT |= {R: M([[3, 1, 0], [2, 5, 1], [1, 0, 4]]), x: M([2, -1]), z: M([1, 3]), y: M([1, -2, 4])}
POINT |= {c: M([3]), t: sp.Integer(2), d: sp.Integer(2), n: sp.Integer(3)}
NOTHING = Claim(ZERO, ZERO)


def explicit(node, point):
    """By SymPy's arithmetic on entries."""
    if node in point or not node.args:
        return point.get(node, node)
    parts = [explicit(part, point) for part in node.args]
    rules = {
        tr: lambda m: m.trace(),
        det: lambda m: m.det(),
        Transpose: lambda m: m.T,
        sp.Identity: sp.eye,
        sp.MatAdd: lambda first, *rest: sum(rest, first),
        MatMul: lambda *factors: sp.prod(factors),
        MatPow: lambda m, k: m**k if k >= 0 else (m.adjugate() / m.det()) ** -k,
        MatrixElement: lambda m, j, k: m[j, k],
    }
    return next((rule for kind, rule in rules.items() if isinstance(node, kind)), node.func)(*parts)


def slope_along(node, variable, direction):
    h = sp.Symbol("h")
    moved = explicit(node, POINT | {variable: POINT[variable] + h * direction})
    return moved.diff(h).subs(h, 0)


DOT = tr(x.T * z)


@pytest.mark.parametrize(
    ("node", "variable"),
    [
        (tr(MatMul(Transpose(MatMul(DOT, A)), B)), x),
        (tr(MatMul(Transpose(MatMul(B, A.T, B)), A)), A),
        (tr(MatMul(B, MatPow(A, 3))), A),
        (tr(MatMul(B, MatPow(A, -2))), A),
        (tr(MatMul(B, MatPow(A, 1))), A),
        (det(MatMul(Z.T, R, Z)) * tr(Z * A * Z.T) ** 2, Z),
        (det(x.T * A * x) + MatrixElement(x.T * z, 0, 0) ** 2, x),
        (MatMul(Z, x, c), x),
        (MatMul(y, x.T, z), x),
        (MatMul(DOT, y), x),
        (MatMul(x.T, Z.T), x),
        (MatMul(Inverse(A + x * z.T), x), x),
        (MatMul(t**2, Z, Transpose(MatMul(t, A) + B)), t),
        (MatPow(A + t * B, 2), t),
        (t * det(A + t * B) + tr(t * A) ** 2, t),
    ],
    ids=range(15),
)
def test_a_derivative_is_that_of_the_entries(node, variable):
    is_scalar = not (node.is_Matrix or variable.is_Matrix)
    derivative = (sp.Derivative if is_scalar else MatrixDerivative)(node, variable)
    found = Exactly(POINT).expression(Working(NOTHING)(derivative))
    if not variable.is_Matrix:
        assert found == slope_along(node, variable, 1)
        return
    shape = POINT[variable].shape
    for place in product(*map(range, shape)):
        slope = slope_along(node, variable, sp.SparseMatrix(*shape, {place: 1}).as_mutable())
        if node.is_Matrix:
            assert list(found[place[0], :]) == list(slope)
        else:
            assert found[place] == slope


@pytest.mark.parametrize(
    "node",
    [
        sp.Derivative(t * A, t),
        sp.Derivative(t**3, (t, n)),
        sp.Derivative(f(t) ** 2, f(t)),
        sp.Derivative(d * tr(A), d),
        MatrixDerivative(d * A, d),
        sp.Derivative(sp.Sum(f(i), (i, 1, n)), n),
        sp.Derivative(sp.Sum(sp.floor(t * i), (i, 1, n)), t),
        sp.Derivative(sp.Sum(f(i * tr(t * A)), (i, 1, n)), t),
        sp.Derivative(sp.Subs(sp.Derivative(f(a), a), a, sp.floor(t)), t),
        sp.Derivative(t * sp.Product(tr(i * A), (i, 1, n)), t),
    ],
    ids=range(10),
)
def test_what_is_not_smooth_or_not_a_variable_has_no_derivative(node):
    with pytest.raises(OutOfScope):
        Working(NOTHING)(node)


WHOLE = Blocks([[A, Z.T], [Z, R]])


@pytest.mark.parametrize("invertible", [(), (A,), (R,)], ids=str)
@pytest.mark.parametrize(
    "node",
    [
        Inverse(WHOLE),
        MatPow(WHOLE, -2),
        MatPow(WHOLE, 2),
        det(WHOLE),
        det(Blocks([[A, sp.ZeroMatrix(d, n)], [Z, R]])),
        tr(WHOLE),
        Transpose(Blocks([[B, Z.T, x]])),
        sp.MatAdd(WHOLE, MatMul(t, sp.Identity(d + n)), sp.ZeroMatrix(d + n, d + n)),
        MatMul(t, sp.Identity(d + n), WHOLE, sp.Identity(d + n)),
        MatMul(WHOLE, MatMul(t, sp.Identity(d + n))),
        MatMul(MatMul(t, sp.Identity(d + n)), WHOLE),
        MatMul(Blocks([[x.T, y.T]]), WHOLE, Blocks([[z], [y]])),
        MatMul(Z, Blocks([[B, Z.T]])),
    ],
    ids=range(13),
)
def test_blocks_that_are_multiplied_out_keep_their_value(node, invertible):
    worked = Working(Claim(ZERO, ZERO, invertible=invertible))(node)
    assert Exactly(POINT).expression(worked) == Exactly(POINT).expression(node)
    inside = sp.Tuple(*worked.blocks) if isinstance(worked, Blocks) else worked
    assert not inside.has(Blocks)


def test_the_pivot_is_a_block_that_is_known_to_be_invertible():
    working = Working(Claim(ZERO, ZERO, invertible=(R,)))
    working(Inverse(WHOLE))
    assert A not in [own.expression for own in working.conditions]


def test_what_is_given_of_blocks_is_given_of_each():
    given = Claim(Blocks([[A, B]]), Blocks([[B, A.T]]))
    assert blocks.implied_by(given) == [Claim(A, B), Claim(B, A.T)]
    weak = Claim(sp.ZeroMatrix(d + n, d + n), WHOLE, "<=")
    assert blocks.implied_by(weak) == [weak]


E, F = M([[1, t], [3, 4]]), M([[0, 1], [t, 2]])


@pytest.mark.parametrize(
    "node",
    [
        sp.MatAdd(E, MatMul(t, F, E), sp.Identity(2), sp.OneMatrix(2, 2), sp.ZeroMatrix(2, 2)),
        Transpose(E),
        MatPow(E, 1),
        MatPow(E, 3),
        MatPow(E, -2),
    ],
    ids=range(5),
)
def test_a_matrix_that_is_written_out_has_its_entries(node):
    value = explicit(
        node.replace(sp.OneMatrix, sp.ones).replace(sp.ZeroMatrix, sp.zeros), {E: E, F: F}
    )
    for claim in (Claim(node, M(value)), Claim(M(value), node)):
        assert scalars.by_scalar_algebra(claim).claim == claim
    with pytest.raises(Rejected):
        scalars.by_scalar_algebra(Claim(node, M(value.T + value)))


@pytest.mark.parametrize(
    "other",
    [sp.MatrixSymbol("T", 2, 2), MatPow(E, sp.S.Half), sp.Identity(d), sp.OneMatrix(2, d)],
    ids=range(4),
)
def test_a_symbol_or_a_root_is_not_written_out(other):
    with pytest.raises(Rejected):
        scalars.by_scalar_algebra(Claim(E, other))
    with pytest.raises(Rejected):
        scalars.written_out(NOTHING, 2 * tr(E))


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (tr(Inverse(x.T * z)), 1 / DOT),
        (tr(MatMul(DOT, A)), DOT * tr(A)),
        (tr(x * z.T * A * x * z.T), tr(z.T * A * x) * DOT),
        (tr(A * x * z.T * B * z * x.T), tr(z.T * B * z) * tr(x.T * A * x)),
        (MatrixElement(x.T * z, 0, 0) + det(z.T * x), 2 * DOT),
        (tr(A * B), tr(B * A)),
        (
            tr(MatMul(DOT, A, Inverse(sp.Identity(d)))) + tr(Inverse(Inverse(B))),
            DOT * tr(A) + tr(B),
        ),
    ],
    ids=range(7),
)
def test_the_laws_of_traces_need_no_certificate(lhs, rhs):
    assert explicit(lhs, POINT) == explicit(rhs, POINT)
    (theorem,) = by_traces(Claim(lhs, rhs), [TraceEquation(lhs, rhs)])
    assert theorem.claim == Claim(lhs, rhs)
    for wrong in (TraceEquation(lhs, -rhs), TraceEquation(lhs, c), TraceEquation(c, rhs)):
        with pytest.raises(Rejected):
            by_traces(Claim(lhs, rhs), [wrong])


GRID = [sp.Rational(k, 2) for k in range(-5, 6)]
KINDS = ("real", "positive", "nonnegative", "negative", "nonpositive")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("low", "high"), list(product([">", ">=", ""], repeat=2))[:-1])
def test_the_cases_cover_each_value_that_is_allowed_and_no_other(kind, low, high):
    v = sp.Symbol("a", **{kind: True})
    stated = ((2 * v + 1, low, 2 * b), (sp.Integer(3), high, 2 * v))
    claim = Claim(v, ZERO, ordered=tuple(own for own in stated if own[1]))
    cases = bounds.cases(claim)

    def holds(own, point):
        return all(sp.Rel(p.subs(point), q.subs(point), mark) for p, mark, q in own.ordered)

    def is_covered(case, point):
        new = {u: value.subs(point) for u, value in case.back.items()}
        new = {u: ONE if value is sp.nan else value for u, value in new.items()}  # of one point
        is_allowed = all(
            value.is_finite and sp.check_assumptions(value, against=u) for u, value in new.items()
        )
        return (
            is_allowed
            and case.claim.lhs.subs(point | new) == point[v]
            and holds(case.claim, point | new)
        )

    for point in ({v: p, b: q} for p in GRID for q in (-ONE, ONE, 2 * ONE)):
        if sp.check_assumptions(point[v], against=v):
            assert any(is_covered(case, point) for case in cases) == holds(claim, point)


def test_a_symbol_that_is_more_than_a_number_is_not_replaced():
    x_real = sp.Symbol("x", real=True)
    normal = (Declaration(x_real, a, ONE),)
    for claim in (
        Claim(tr(A), ZERO, ordered=((d, ">", 2 * ONE),)),
        Claim(sp.Derivative(f(a), a), ZERO, ordered=((a, ">", ZERO),)),
        Claim(expectation(x_real), ZERO, ordered=((a, ">", ZERO),), normal=normal),
        Claim(x_real, ZERO, ordered=((x_real, ">", ZERO),), normal=normal),
    ):
        assert bounds.cases(claim) == []


def test_the_conditions_of_every_case_are_kept():
    """1 − 2a is not 0 at the end a = 1, which is a case of its own."""
    ordered = ((a, ">", ZERO), (ONE, ">=", a))
    theorem = Strategy(9).theorem(Claim((1 - 4 * a**2) / (1 - 2 * a), 1 + 2 * a, ordered=ordered))
    assert Condition(1 - 2 * a, "non-zero") in theorem.conditions


def test_a_condition_of_a_case_is_stated_in_the_claims_own_symbol():
    claim = Claim(A, B, given=(((a - 2) * A, (a - 2) * B),), ordered=((a, ">", ONE),))
    (condition,) = Strategy(9).theorem(claim).conditions
    assert sp.solve(condition.expression, a) == [2]


def with_a_condition(lhs, rhs, relation="="):
    """A theorem whose proof went by way of a division by t."""
    setting = Claim(ZERO, ZERO, spd=(A, B))
    detour = (
        MatMul(1 / t, MatMul(t, lhs)) if lhs.is_Matrix else sp.Mul(1 / t, t * lhs, evaluate=False)
    )
    steps = [(lhs, detour), (detour, lhs), (lhs, rhs, relation)]
    return chained([Strategy(9).theorem(setting.about(*own)) for own in steps])


def test_a_rule_keeps_the_conditions_of_its_premises():
    same, equal = with_a_condition(a, a), with_a_condition(A, A)
    definite = with_a_condition(A, sp.ZeroMatrix(d, d), ">")
    plain, setting = Strategy(9).theorem(same.claim), same.claim
    for theorem in (
        order.determinant_grows(with_a_condition(A + B, A, ">")),
        order.by_difference(definite.claim, definite),
        logic.congruence(setting, b, [same]),
        logic.by_equal_sides(same.claim, same, plain, plain),
        logic.by_equal_sides(same.claim, plain, same, plain),
        logic.by_equal_sides(same.claim, plain, plain, same),
        logic.by_working_out(same.claim, same),
        logic.by_blocks(equal.claim, [equal]),
        scalars.by_combination(same.claim, [(ONE, same)]),
        scalars.by_combination(same.claim, [(1 / t, plain)]),
        Strategy(9).at_values(same, {a: b}, setting),
        Strategy(9).at_values(plain, {sp.Symbol("w"): 1 / t}, setting),
    ):
        assert list(map(str, theorem.conditions)) == ["t is non-zero"]


def test_a_sign_meets_no_condition_but_that_of_not_being_zero():
    positive = Strategy(9).theorem(Claim(n + a**2, ZERO, ">"))
    for kind in ("finite", "a size"):
        theorem = on_conditions(NOTHING, [Condition(positive.claim.lhs, kind)])
        assert logic.with_condition_met(theorem, positive).conditions == theorem.conditions


def test_an_instance_keeps_its_relation_and_asks_for_its_inverses():
    lemma = Strategy(9).theorem(Claim(a + 1, a, ">", invertible=(A,)))
    found = Strategy(9).at_values(lemma, {a: b, A: B}, NOTHING)
    assert (found.claim, found.conditions) == (Claim(b + 1, b, ">"), (Condition(B, "invertible"),))


@pytest.mark.parametrize("values", [{d: a**2 + 1}, {d: i}, {f(a): b}, {a: A}], ids=range(4))
def test_an_instance_needs_a_size_for_a_size_and_a_scalar_for_a_symbol(values):
    m = sp.Symbol("m")
    lemma = logic.by_assumption(Claim(*[tr(sp.Identity(m)) + f(a)] * 2))
    with pytest.raises(Rejected):
        obligations(lemma, {m if k == d else k: v for k, v in values.items()}, NOTHING)
