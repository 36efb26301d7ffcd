"""Gaussian and exponential integrals, against quadrature and the textbook's values."""

import mpmath
import pytest
import sympy as sp
from claims_of_integrals import b, s, t, true_claims, u, w, x
from hypothesis import given, settings
from sympy import Determinant, Integral, Trace, exp, log, oo, pi, sqrt

from etaproof import InputError, prove
from etaproof.derivations.exact import Exactly
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.operators import MatrixDerivative
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import integrals, vector_integrals
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.verdicts import decide
from etaproof.derivations.vector_integral import VectorIntegral

d, n = sp.symbols("d n", positive=True, integer=True)
i, Y = sp.Symbol("i", integer=True), sp.IndexedBase("Y", real=True)
Omega, A, R = sp.MatrixSymbol("Omega", d, d), sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("R", n, n)
eta, a, mu = (sp.MatrixSymbol(name, d, 1) for name in ("eta", "a", "mu"))
Z, y = sp.MatrixSymbol("Z", n, d), sp.MatrixSymbol("y", n, 1)
SETTING = Claim(sp.S.Zero, sp.S.Zero, spd=(Omega, R))
FACTS = Definiteness(SETTING)


def line(integrand, variable=x):
    return Integral(integrand, (variable, -oo, oo))


def area(integrand, variable=x):
    return Integral(integrand, (variable, 0, oo))


def normal(value, variance):
    return exp(-(value**2) / (2 * variance)) / sqrt(2 * pi * variance)


def bell(vector, precision):
    return exp(-Trace(vector.T * precision * vector) / 2)


def density(vector, covariance):
    return bell(vector, covariance.I) / sqrt((2 * pi) ** vector.rows * Determinant(covariance))


def expected(factor):
    return VectorIntegral(factor * density(eta - mu, Omega), eta)


@pytest.mark.parametrize(
    ("lhs", "true", "false"),
    [
        (line(x**4 * normal(x, w)), 3 * w**2, w**2),
        (line(exp(x) * normal(x - b, w)), exp(b + w / 2), exp(b)),
        (area(normal(log(x) - b, w)), exp(b + w / 2), exp(b + w)),
        (line(normal(b - x, s) * normal(x, w)), normal(b, s + w), normal(b, s * w)),
        (line(line(x * u * normal(u - x, s) * normal(x, w)), u), w, s + w),
        (area(x * exp(-s * x)) / area(exp(-s * x)), 1 / s, 1 / s**2),
        (area(w / (w - s) * (exp(-s * x) - exp(-w * x))), 1 / s, 1 / w),
        (
            line(exp(sp.Sum(Y[i] * x - x**2 / 2, (i, 1, n)))),
            sqrt(2 * pi / n) * exp(sp.Sum(Y[i], (i, 1, n)) ** 2 / (2 * n)),
            sqrt(2 * pi / n),
        ),
        (expected(1), 1, 2),
        (expected(Trace(a.T * eta)), Trace(a.T * mu), 0),
        (expected(Trace(a.T * (eta - mu) * (eta - mu).T * a)), Trace(a.T * Omega * a), 0),
        (
            VectorIntegral(density(eta, Omega) * density(y - Z * eta, R), eta),
            density(y, Z * Omega * Z.T + R),
            density(y, R),
        ),
    ],
    ids=lambda side: str(side)[:30],
)
def test_a_true_claim_is_proved_and_its_neighbour_refuted(lhs, true, false):
    assert prove(lhs, true, [Omega, R])
    assert prove(lhs, false, [Omega, R]).verdict == "refuted"


@pytest.mark.parametrize(
    ("integrand", "low", "high"),
    [
        ((x**3 - b) * exp(b * x - s * x**2), -oo, oo),
        (x**3 * exp(b * x - s * x**2), 1, oo),
        (x**2 * exp(-s * (x - b) ** 2), b, 2),
        (x * exp(-s * x**2), 0, -oo),
        ((x + 1) ** 2 * exp(1 - s * x), b, oo),
        (x**3 * exp(s * x), -oo, 1),
        (x * exp(b * x) + x**2, 3, b),
        (x * 2 ** (-x / s), 0, oo),
        (exp(-s * log(x) ** 2), 0, oo),
    ],
    ids=str,
)
def test_the_rule_agrees_with_quadrature(integrand, low, high):
    point = {b: sp.Rational(-3, 4), s: sp.Rational(3, 2)}
    value = integrals.integrated(Integral(integrand, (x, low, high)), FACTS).xreplace(point)
    ends = [float(sp.S(end).xreplace(point)) for end in (low, high)]
    oracle = mpmath.quad(sp.lambdify(x, integrand.xreplace(point), "mpmath"), ends)
    assert float(value) == pytest.approx(float(oracle), rel=1e-9)


def test_the_vector_rule_agrees_with_quadrature():
    """The matrix of the factor is not symmetric, nor is the mode at zero."""
    factor = Trace(eta.T * A * eta) + Trace(a.T * eta) + 3
    node = VectorIntegral(factor * bell(eta - mu, Omega) * exp(Trace(eta.T * a)), eta)
    point = {Omega: [[2, 1], [1, 3]], A: [[1, 4], [0, -2]], a: [1, -1], mu: [1, 0]}
    exactly = Exactly({symbol: sp.Matrix(value) for symbol, value in point.items()})

    def integrand(p, q):
        square = 2 * (p - 1) ** 2 + 2 * (p - 1) * q + 3 * q**2
        return (p**2 + 4 * p * q - 2 * q**2 + p - q + 3) * mpmath.fp.exp(p - q - square / 2)

    oracle = mpmath.fp.quad(integrand, [-7, 2, 11], [-9, 0, 8])
    value = exactly.expression(vector_integrals.integrated(node, FACTS))
    assert float(value) == pytest.approx(oracle, rel=1e-9)


@pytest.mark.parametrize(
    "node",
    [
        line(x),
        line(exp(-s * x)),
        line(exp(-s * t), t),
        line(exp(s * x**2)),
        line(exp(-b * x**2)),
        line(exp(-(b**2) * x**2)),
        line(exp(-(x**2) + x**3)),
        line(exp(-(x**2)) / x),
        line(exp(-(x**2)) + 1),
        area(exp(-b * x)),
        area(exp(sp.I * x)),
        area(exp(-x) / sqrt(x)),
        area((-2) ** -x),
        Integral(exp(-x), (x, 0, b * oo)),
        Integral(1 / x**2, (x, -1, 1)),
        Integral(exp(-x), x),
    ],
    ids=str,
)
def test_the_rule_refuses_what_it_does_not_show_to_converge(node):
    with pytest.raises(OutOfScope):
        integrals.integrated(node, FACTS)


@pytest.mark.parametrize(
    "integrand",
    [
        sp.S.One,
        bell(eta, -Omega),
        bell(eta, A),
        bell(eta, b * Omega),
        bell(y - Z * eta, R),
        bell(eta, Omega) + 1,
        bell(eta, Omega) * Trace(a.T * eta) ** 3,
        bell(eta, Omega) / Trace(a.T * eta),
        bell(eta, Omega) * exp(Trace(eta.T * eta) ** 2),
        bell(eta, Omega) * exp(eta[0, 0] ** 2),
    ],
    ids=str,
)
def test_the_vector_rule_needs_a_quadratic_with_a_definite_precision(integrand):
    with pytest.raises(OutOfScope):
        vector_integrals.integrated(VectorIntegral(integrand, eta), FACTS)


@pytest.mark.parametrize(
    "node",
    [
        Integral(s * area(exp(-s * x)), (s, -1, 1)),
        Integral(area(exp(-b * x)) * b, (b, -1, 1)),
        sp.Subs(area(exp(-b * x)), b, -1),
        sp.Limit(area(exp(-s * x)), s, -1),
        MatrixDerivative(VectorIntegral(bell(eta, Omega), eta), Omega),
    ],
    ids=str,
)
def test_an_assumption_is_not_used_where_its_symbol_has_left_it(node):
    with pytest.raises(OutOfScope):
        Working(Claim(node, node, spd=(Omega,), ordered=((b, ">", sp.S.Zero),)))(node)


def test_a_rate_that_may_be_zero_is_a_condition():
    working = Working(SETTING)
    working(Integral(exp(b * x), (x, 0, t)))
    assert list(map(str, working.conditions)) == ["b is non-zero"]


def test_a_divergent_integral_is_not_even_equal_to_itself():
    assert prove(area(exp(x)), area(exp(x))).verdict == "undecided"


def test_the_precision_is_collected():
    value = Working(SETTING)(VectorIntegral(bell(eta, Omega.I) * bell(y - Z * eta, R.I), eta))
    assert [own.arg.doit() for own in value.atoms(Determinant)] == [Omega.I + Z.T * R.I * Z]


def test_a_vector_integral_binds_a_column():
    assert VectorIntegral(bell(eta, Omega), eta).free_symbols == {Omega}
    for integrand, variable in ((1, A), (1, x), (eta.T * eta, eta)):
        with pytest.raises(InputError):
            VectorIntegral(integrand, variable)


@settings(max_examples=8)
@given(true_claims)
def test_a_rewritten_integral_is_proved(claim):
    assert decide(claim)


def test_a_bivariate_density_needs_both_bounds_on_its_correlation():
    node = line(line(exp(-(x**2 - 2 * b * x * u + u**2) / (2 * (1 - b**2)))), u)
    assert prove(node**2, 4 * pi**2 * (1 - b**2), given=[b > -1, b < 1])
    for bound in ((b, ">", sp.S.NegativeOne), (sp.S.One, ">", b)):
        with pytest.raises(OutOfScope):
            Working(Claim(node, node, ordered=(bound,)))(node)
