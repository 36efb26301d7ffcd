"""Sums that are worked out, against their terms added up; and what a range says of its variable."""

import pytest
import sympy as sp
from sympy import Integral, Product, Sum, oo
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.linearity import is_shown_positive
from etaproof.derivations.prover.kernel.ranges import outermost
from etaproof.derivations.prover.kernel.working_out import Working
from etaproof.derivations.prover.search.strategy import Strategy
from etaproof.derivations.vector_integral import VectorIntegral

i, j, m = sp.symbols("i j m", integer=True)
n = sp.Symbol("n", positive=True, integer=True)
x, a, b = sp.symbols("x a b", real=True)
s, z = sp.Symbol("s", positive=True), sp.Symbol("z")
f, ZERO = sp.Function("f", real=True), sp.S.Zero
NOTHING = Claim(ZERO, ZERO)


def added_up(node, point):
    """With f(k) = 3k² + k + 1, by Python's own loops. A reversed range has SymPy's meaning."""
    node = node.replace(f, lambda k: 3 * k**2 + k + 1)
    if not isinstance(node, (Sum, Product)):
        parts = [added_up(part, point) for part in node.args]
        return node.func(*parts) if parts else point.get(node, node)
    *inner, (index, low, high) = node.limits
    term = node.func(node.function, *inner) if inner else node.function
    low, high = int(added_up(low, point)), int(added_up(high, point))
    sign, span = (1, range(low, high + 1)) if high >= low - 1 else (-1, range(high + 1, low))
    terms = [added_up(term, point | {index: sp.Integer(k)}) for k in span]
    return sign * sp.Add(*terms) if isinstance(node, Sum) else sp.Mul(*terms) ** sign


@pytest.mark.parametrize(
    "node",
    [
        Sum(f(i), (i, 2, 5)),
        Sum(f(i), (i, 3, 2)),
        Sum(f(i), (i, 5, 2)),
        Sum(f(i), (i, 1, n + 40)),
        Sum(f(i + 2), (i, m, n)),
        Sum(1 / f(i), (i, 2, n - 2)),
        Sum(1 / (i + s), (i, 1, m + 1)),
        Sum(s ** (i**2), (i, 0, n)),
        Sum(i * s ** (2 * i + 1), (i, 1, m)),
        Sum(f(i * j), (j, 1, i), (i, 1, n)),
        Sum(f(i * j), (j, i, n), (i, 1, n)),
        Sum(f(i + j**2), (j, i, n), (i, 1, m)),
        Product(s * (i**2 + 1), (i, 1, n)),
    ],
    ids=range(13),
)
def test_a_sum_keeps_its_value(node):
    worked = Working(NOTHING)(node)
    for point in ({n: 1, m: -2}, {n: 4, m: 3}):
        point = {k: sp.Integer(v) for k, v in point.items()} | {s: sp.Rational(5, 2)}
        assert sp.N(added_up(worked, point)) == pytest.approx(sp.N(added_up(node, point)))


@pytest.mark.parametrize(
    "node",
    [Sum(a**-i, (i, 0, n)), Sum(a**i, (i, 0, m)), Sum(a ** (s * i), (i, 0, n))],
    ids=range(3),
)
def test_a_ratio_that_may_be_zero_has_a_closed_form_only_if_its_powers_rise(node):
    assert Working(NOTHING)(node).has(Sum)


@pytest.mark.parametrize(
    ("node", "known"),
    [
        (Sum(x, (i, 1, n)), "positive"),
        (Sum(x, (i, 0, n)), "nonnegative"),
        (Sum(x, (i, 1, n - 2)), "nonnegative"),
        (Sum(x, (i, 1, n - 3)), "real"),
        (Sum(x, (i, -1, n)), "real"),
        (Integral(x, (x, 0, s)), "positive"),
        (Integral(x, (x, s, a)), "real"),
        (Integral(x, (x, 0, z)), None),
        (Integral(x, (x, z, 0)), None),
        *((Integral(x, (x, 0, end)), "real") for end in (sp.log(2), sp.sqrt(2) - 1, sp.pi - 3)),
    ],
    ids=range(12),
)
def test_a_variable_has_only_the_sign_that_its_range_gives_it(node, known):
    variable, kinds = outermost(node).variable, ("positive", "nonnegative", "real")
    assert next((own for own in kinds if getattr(variable, f"is_{own}")), None) == known


@pytest.mark.parametrize("integrand", [x**x, a**x, (x**2 + 1) ** x, sp.sin(x)], ids=range(4))
def test_only_a_positive_constant_to_a_power_is_an_exponential(integrand):
    with pytest.raises(OutOfScope):
        Working(NOTHING)(Integral(integrand, (x, 1, 2)))


@pytest.mark.parametrize(
    ("scalar", "relation", "holds"),
    [
        (a - b, ">", True),
        (a - b, ">=", False),
        (a - b + s**2 * x**2, ">", True),
        (s / (a - b), ">", True),
        (-s / (b - a) ** 2, ">", False),
        (s / (b - a) ** 2, ">", True),
        (x * (a - b), ">", False),
    ],
)
def test_a_rate_is_positive_only_by_a_strict_inequality(scalar, relation, holds):
    facts = Definiteness(Claim(ZERO, ZERO, ordered=((a, relation, b),)))
    assert is_shown_positive(scalar, facts) == holds


def test_an_entry_of_a_1_by_1_product_is_integrated_as_its_trace():
    v = sp.MatrixSymbol("v", n, 1)
    whole = VectorIntegral(sp.exp(-MatrixElement(v.T * v, 0, 0) / 2), v)
    assert Strategy(9).theorem(Claim(whole, (2 * sp.pi) ** (n / 2)))
    with pytest.raises(OutOfScope):
        Working(NOTHING)(VectorIntegral(sp.exp(-(v[0, 0] ** 2)), v))
    with pytest.raises(OutOfScope):
        Working(NOTHING)(Sum(f(i), (i, 1, oo)))


@pytest.mark.parametrize(
    ("formula", "point", "value"),
    [
        (a + b * x**2 * sp.exp(-s * x), oo, a),
        (x * sp.exp(-s * x), oo, 0),
        ((3 - sp.exp(s * x)) / (2 + x * sp.exp(x)), -oo, sp.Rational(3, 2)),
        (sp.exp(s * x), oo, None),
        (sp.exp(-s * x), -oo, None),
        (sp.exp(a * x), oo, None),
        (sp.exp(x**2 - x), oo, None),
        (x + sp.exp(-x), oo, None),
        (sp.cosh(x) * sp.exp(-x / 2), oo, None),
        (sp.exp(-x) / (a + sp.exp(-x)), oo, None),
        (1 / (x + sp.exp(x)) + sp.exp(x), oo, None),
        (sp.exp(1 / x) * x, 0, None),
    ],
    ids=range(12),
)
def test_only_what_decays_is_dropped_from_a_limit(formula, point, value):
    node = sp.Limit(formula, x, point)
    if value is None:
        with pytest.raises(OutOfScope):
            Working(NOTHING)(node)
    else:
        assert Working(NOTHING)(node) == value


def test_a_value_is_put_into_a_derivative_of_an_unknown_function_but_not_for_a_size():
    slope = sp.Derivative(f(x), x)
    assert Working(NOTHING)(sp.Subs(x * slope, x, 2)) == 2 * sp.Subs(slope, x, 2)
    with pytest.raises(OutOfScope):
        Working(NOTHING)(sp.Subs(sp.Trace(sp.MatrixSymbol("A", n, n)), n, 2))
