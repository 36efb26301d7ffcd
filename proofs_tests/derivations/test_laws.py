"""The laws of the kernel's theories, each with what it must refuse."""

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
    c,
    conditions,
    d,
    n,
    proved,
    s,
    x,
)
from sympy import Determinant as det, Trace as tr

from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.operators import MatrixDerivative
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import blocks, determinants, order, scalars
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.matrices import Multiple
from etaproof.derivations.prover.kernel.theorem import Rejected
from etaproof.derivations.prover.kernel.traces import TraceEquation, by_traces
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.search.strategy import Strategy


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
