"""Each rule of the kernel on its own. Through `prove`, the refuter would hide an unsound one."""

from dataclasses import replace

import pytest
import sympy as sp

from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.kernel.matrices import Flip, Multiple, by_certificate
from etaproof.derivations.prover.kernel.order import by_definiteness
from etaproof.derivations.prover.kernel.polynomial import Alphabet, Polynomial, ShapeMismatch
from etaproof.derivations.prover.kernel.scalars import by_scalar_algebra
from etaproof.derivations.prover.kernel.theorem import Rejected
from etaproof.derivations.prover.kernel.translation import Translation
from etaproof.derivations.prover.search.completion import find_certificate
from etaproof.derivations.prover.search.strategy import Strategy

n, m = sp.symbols("n m", positive=True, integer=True)
P, A, B = (sp.MatrixSymbol(name, n, n) for name in "PAB")
x, y = sp.MatrixSymbol("x", n, 1), sp.MatrixSymbol("y", n, 1)
Z, W, c = sp.MatrixSymbol("Z", m, n), sp.MatrixSymbol("W", n, m), sp.MatrixSymbol("c", 1, 1)
D = sp.MatrixSymbol("D", 2, 2)
a, b = sp.symbols("a b")
r, s = sp.Symbol("r", real=True), sp.Symbol("s", positive=True)
Id, ZERO, ONE = sp.Identity(n), sp.ZeroMatrix(n, n), sp.S.One
dot, square = sp.Trace(x.T * y), sp.Trace(x.T * x)
column = sp.ImmutableMatrix([a, b])


def has_certificate(claim):
    certificate = find_certificate(claim, 40)
    return certificate is not None and by_certificate(claim, certificate).claim == claim


@pytest.mark.parametrize(
    "claim",
    [
        Claim(a, b),
        Claim(column, 2 * column),
        Claim(column, column, ">"),
        Claim(column, a),
        Claim(a, column),
        Claim(A, A),
        Claim(A, a),
        Claim(a, A),
        Claim(r**2, sp.S.Zero, ">"),
        Claim(sp.S.Zero, r**2, "<"),
        Claim(s, 2 * s, ">="),
        Claim(a + 1, a, ">"),
    ],
)
def test_scalar_algebra_rejects_what_is_false_or_not_its_business(claim):
    with pytest.raises(Rejected):
        by_scalar_algebra(claim)


REAL_IN_DISGUISE = (a + 1) ** 2 - a**2 - 2 * a


@pytest.mark.parametrize(
    "claim",
    [
        Claim(column * (a + 1), column * a + column),
        Claim(r**2, sp.S.Zero, ">="),
        Claim(s, 2 * s, "<"),
        Claim(REAL_IN_DISGUISE, sp.S.Zero, ">"),
        Claim(sp.S(2), REAL_IN_DISGUISE, ">"),
    ],
)
def test_scalar_algebra_accepts_what_it_shows(claim):
    theorem = by_scalar_algebra(claim)
    assert (theorem.claim, theorem.conditions) == (claim, ())


@pytest.mark.parametrize("sides", [slice(None), slice(None, None, -1)])
def test_a_division_that_a_substitution_brings_in_is_a_condition(sides):
    hidden = sp.Subs((a**2 - 1) / (a - 1), a, b)
    theorem = Strategy(1).theorem(Claim(*(hidden, b + 1)[sides]))
    assert theorem.conditions == (Condition(b - 1, "non-zero"),)


@pytest.mark.parametrize(
    "claim",
    [
        Claim(P, ZERO, "=", spd=(P,)),
        Claim(P, 2 * P, ">", spd=(P,)),
        Claim(P, ZERO, "<", spd=(P,)),
        Claim(A, ZERO, ">="),
        Claim(Z.T * Z, ZERO, ">"),
    ],
)
def test_definiteness_rejects_what_is_false(claim):
    with pytest.raises(Rejected):
        by_definiteness(claim)


@pytest.mark.parametrize("claim", [Claim(ZERO, P, "<", spd=(P,)), Claim(Z.T * Z, ZERO, ">=")])
def test_definiteness_accepts_what_is_built_so(claim):
    assert by_definiteness(claim).claim == claim


@pytest.mark.parametrize("number", [sp.nan, sp.zoo, sp.oo, -sp.oo, sp.Float(0.5)], ids=str)
def test_no_line_of_a_certificate_may_hold_an_inexact_or_infinite_number(number):
    sound = (Multiple(ONE, (), 0, ()),)
    claim = Claim(A, B, given=((A, B),))
    assert by_certificate(claim, (sound,)).claim == claim
    with pytest.raises(Rejected, match="finite and exact"):
        by_certificate(claim, ((Multiple(number, (), 0, ()),), sound))


def test_a_flip_is_a_difference_and_needs_a_word():
    assert by_certificate(Claim(c, c.T), (Flip((0,)),)).conditions == ()
    for claim, word in [(Claim(c, -c.T), (0,)), (Claim(c, c), ())]:
        with pytest.raises(Rejected):
            by_certificate(claim, (Flip(word),))


@pytest.mark.parametrize(
    "claim",
    [
        Claim(sp.MatAdd(Z, sp.ZeroMatrix(m, n)), Z),
        Claim(sp.MatPow(A, 0), Id),
        Claim(sp.MatPow(Z * W, 2), Z * W * Z * W),
        Claim(sp.MatPow(A, -2), sp.MatMul(A.I, A.I)),
        Claim(sp.Inverse(2 * A * B), B.I * A.I / 2),
        Claim(sp.MatMul(sp.Inverse(Z * W), Z, W), sp.Identity(m)),
        Claim(sp.Transpose(A.I), sp.Inverse(A.T)),
        Claim(sp.Transpose(P.I), P.I, symmetric=(P,)),
        Claim(sp.Transpose(c.I), c.I),
        Claim(sp.OneMatrix(m, n) * sp.OneMatrix(n, m), n * sp.OneMatrix(m, m)),
        Claim(sp.MatMul(sp.OneMatrix(1, 2), sp.OneMatrix(2, 1)), sp.S(2)),
        Claim(sp.Transpose(dot * D), dot * D.T),
        Claim(sp.OneMatrix(1, 1), sp.Identity(1)),
        Claim(sp.Determinant(c), sp.Trace(c)),
        Claim(dot**2, x.T * y * x.T * y),
        Claim(1 / dot, sp.Inverse(x.T * y)),
        Claim(dot + square + 2, x.T * (x + y) + 2 * sp.Identity(1)),
        Claim(3 * dot * square, 3 * x.T * y * x.T * x),
        Claim(sp.Trace(A) * (x.T * y), x.T * (sp.Trace(A) * y)),
        Claim(sp.exp(dot) * (A + B), sp.exp(dot) * A + sp.exp(dot) * B),
        Claim(sp.sqrt(dot), sp.sqrt(dot) * sp.Identity(1)),
        Claim(dot * x.T, x.T * y * x.T),
        Claim(dot * x, x * x.T * y),
        Claim(sp.MatMul(sp.Trace(sp.MatAdd(c, -c)), A), ZERO),
        Claim(sp.Transpose(dot * A), dot * A.T),
        Claim(sp.MatMul(Z, sp.MatAdd(dot * A, B)), dot * Z * A + Z * B),
        Claim(sp.MatMul(sp.MatAdd(dot * A, B), x), A * x * x.T * y + B * x),
        Claim(B, ZERO, invertible=(A,), given=((A * B, ZERO),)),
        Claim(B, ZERO, spd=(A,), given=((A * B, ZERO),)),
        Claim(A.T, B.T, given=((A, B),)),
    ],
)
def test_each_construct_means_what_it_does_for_matrices(claim):
    assert has_certificate(claim)
    unit = sp.OneMatrix(*claim.rhs.shape) if claim.rhs.is_Matrix else 1
    assert not has_certificate(replace(claim, rhs=claim.rhs + unit))


@pytest.mark.parametrize(
    "claim",
    [
        Claim(sp.Transpose(P.I), P.I, symmetric=(P,)),
        Claim(sp.Transpose(c.I), c.I),
        Claim(dot * x.T, x.T * y * x.T),
        Claim(dot * x, x * x.T * y),
        Claim(sp.OneMatrix(1, 1), sp.Identity(1)),
    ],
)
def test_what_translation_alone_settles_needs_no_certificate(claim):
    assert by_certificate(claim, ()).claim == claim


@pytest.mark.parametrize(
    "claim",
    [
        Claim(A, A.T),
        Claim(A, A.T, invertible=(A,)),
        Claim(A.I, sp.Transpose(A.I)),
        Claim(A.I, B.I),
        Claim(sp.Inverse(A * B), A.I * B.I),
        Claim(sp.Inverse(2 * A), 2 * A.I),
        Claim(sp.Trace(A) * sp.Trace(B), sp.Trace(A * B)),
        Claim(dot * A, square * A),
        Claim(dot * A, A),
        Claim(dot * A, -dot * A),
        Claim(dot * A, ZERO),
        Claim(sp.sqrt(dot), ONE),
        Claim(sp.OneMatrix(n, n), Id),
        Claim(A, -B, given=((A, B),)),
        Claim(B, ZERO, given=((A * B, ZERO),)),
        Claim(sp.MatMul(sp.MatPow(A, 0), B), ZERO, given=((A * B, ZERO),)),
        Claim(B, ZERO, symmetric=(A,), given=((A * B, ZERO),)),
    ],
)
def test_a_false_equation_has_no_certificate(claim):
    assert not has_certificate(claim)


@pytest.mark.parametrize(
    "node",
    [sp.MatPow(A, sp.S.Half), sp.HadamardProduct(A, B), sp.Symbol("q", commutative=False)],
    ids=str,
)
def test_what_has_no_rule_is_not_translated(node):
    with pytest.raises(OutOfScope, match=r"no rule for (MatPow|Hadamard)|cannot be a coefficient"):
        Translation(Claim(node, node)).goal()


def test_polynomials_keep_to_their_shapes():
    alphabet = Alphabet()
    wide = alphabet.new_letter((m, n), symmetric=False)
    assert (wide * alphabet.transposed(wide)).shape == (m, m)
    assert not Polynomial((m, n), {}).equals(Polynomial((n, m), {}))
    with pytest.raises(ShapeMismatch):
        wide * wide
    with pytest.raises(ShapeMismatch):
        wide + alphabet.transposed(wide)
