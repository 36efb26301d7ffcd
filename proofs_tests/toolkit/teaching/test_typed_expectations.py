"""Distributions, expectations and givens, as a student types them."""

import pytest

from etaproof import InputError, check_steps

QUADRATIC = "spd S; vector m; matrix A; x ~ N(m, S); "
SCALAR = "ω, σ > 0; η ~ N(0, ω^2); y | η ~ N(η, σ^2); "
LINEAR = (
    "let Z be an n × d matrix; spd Ω; let R be an n × n spd matrix; η ~ N(0, Ω); "
    "y | η ~ N(Z η, R); "
)


@pytest.mark.parametrize(
    ("start", "right", "wrong"),
    [
        (QUADRATIC + "E[x' A x] = ", "tr(A S) + m' A m", "m' A m"),
        (QUADRATIC + "Cov(A x) = ", "A S A'", "A S A"),
        (QUADRATIC + "Cov(x, A x) = ", "S A'", "A S"),
        (QUADRATIC + "E[|A| x] = ", "det(A) m", "m"),
        (SCALAR + "E(exp(η)) = ", "exp(ω^2/2)", "1"),
        (SCALAR + "Var(η | y) = ", "1/(1/ω^2 + 1/σ^2)", "ω^2 + σ^2"),
        (SCALAR + "z ~ N(η, σ^2); E[η | y, z] = ", "ω^2 (y + z)/(2ω^2 + σ^2)", "(y + z)/2"),
        (SCALAR + "E[y^2] - E[y]^2 = ", "E[Var(y | η)] + Var(E[y | η])", "Var(y | η)"),
        (LINEAR + "E[η | y] = ", "Ω Z' (Z Ω Z' + R)^-1 y", "Ω Z' R^-1 y"),
        ("s > 0; x ~ N(0, s^2 I); E[x x'] = ", "s^2 I", "s I"),
        ("scalar E; x ~ N(0, 1); E(x + 1) = ", "E x + E", "1"),
        ("E = a + b; E[a - b] = ", "a^2 - b^2", "a - b"),
        ("given 0 < λ < 1; λ^2 < ", "λ", "λ^3"),
        ("given 0 < λ < 1; x ~ N(0, 1 - λ); Var(x) < ", "1", "λ"),
        ("given a + b = 1; a^2 - b^2 = ", "a - b", "b - a"),
        ("given a b > 0; ", "a b + 1 > 1", "a > 0"),
        ("spd A, B; given A >= B; A + B >= ", "2B", "2A"),
    ],
)
def test_the_right_step_is_proved_and_its_neighbour_refuted(start, right, wrong):
    assert check_steps(start + right).verdict == "proved"
    marking = check_steps(start + wrong)
    assert marking.verdict == "refuted"
    assert "is wrong" in repr(marking)


def test_a_slip_is_named_beside_an_expectation():
    assert check_steps(SCALAR + "Var(η) = ω").deciding.slip.name == "sd-for-variance"


def test_what_is_given_holds_at_both_values_of_a_variable():
    steps = "given x^2 = 1; x^3 = x + 2, up to a constant in x"
    assert check_steps(steps).verdict != "refuted"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SCALAR + "E[η | y | y] = 0", "bars in E.* are ambiguous"),
        (QUADRATIC + "E[|A| x | x] = m", "ambiguous"),
        (QUADRATIC + "Var(x x') = S", "a number or a column"),
        (QUADRATIC + "E[x, x] = m", "takes one formula"),
        (QUADRATIC + "E[x +] = m", r"goes wrong at 'E\[x \+\]"),
        (SCALAR + "Var(2w) = 2 Var(w)", "w is not declared to be random"),
        (SCALAR + "η ~ N(0, 1)", "has a meaning already"),
        (SCALAR + "z | y ~ N(η, 1)", "after the bar"),
        (SCALAR + "z ~ N(0, η^2)", "must not be random"),
        (SCALAR + "E[η^2] + η = η + const", "must hold exactly"),
        ("y | θ ~ N(θ, 1)", "after the bar"),
        ("y ~ N(θ, 1); θ ~ N(0, 1)", "must be declared first"),
        ("x > 0; x ~ N(0, 1)", "real and nothing more"),
        ("vector m; x ~ N(m, 1)", "covariance of x must be"),
        ("x ~ N(0)", "a mean and a variance"),
        ("x ~ Gamma(1, 2)", "a distribution is normal"),
        ("given a ∝ b", "an equation or an inequality"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        check_steps(text)
