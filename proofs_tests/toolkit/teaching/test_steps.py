"""Typed derivations. Each right one was worked on paper, and each error is planted in one."""

import csv
import json

import pytest

from etaproof import InputError, check_steps

RIGHT = {
    "square": """(a + b)^2 = (a + b)(a + b)
= a^2 + ab + ba + b^2
= a^2 + 2ab + b^2""",
    "precision": """omega, s > 0
(z/s^2) / (1/s^2 + 1/omega^2)
= (z/s^2) / ((omega^2 + s^2)/(s^2 omega^2))
= z omega^2 / (omega^2 + s^2)""",
    "unicode": """Let ω and s be positive
λ := ω²/(ω² + s²)
λ·s² = ω²s²/(ω² + s²)
     = (1 − λ)ω²
     = (1/ω² + 1/s²)⁻¹""",
    "gain": """spd Omega, R
vector z
(Omega^-1 + R^-1)^-1 R^-1 z
= (R (Omega^-1 + R^-1))^-1 z
= (R Omega^-1 + I)^-1 z
= ((R + Omega) Omega^-1)^-1 z
= Omega (Omega + R)^-1 z""",
    "program": """Ω, R: symmetric positive definite   # both d by d
K = Ω*inv(Ω + R)
Ω - K*Ω == (I - K)*Ω
(I - K)*Ω == R*inv(Ω + R)*Ω
R*inv(Ω + R)*Ω == inv(inv(Ω) + inv(R))""",
    "density": """positive omega, s
up to a constant in eta
-(z - eta)^2/(2 s^2) - eta^2/(2 omega^2) - log(2 pi s omega)
= -eta^2/(2 s^2) + z eta/s^2 - eta^2/(2 omega^2)
= -(1/2)(1/s^2 + 1/omega^2) eta^2 + z eta/s^2
= -(1/2)(1/s^2 + 1/omega^2)(eta - z omega^2/(omega^2 + s^2))^2""",
    "quadratic": """spd Ω, R; z, η: vectors
let P = Ω^-1 + R^-1
(z - η)' R^-1 (z - η) + η' Ω^-1 η + log(det(Ω))
= η' R^-1 η - 2 η' R^-1 z + η' Ω^-1 η + const
= η' P η - 2 η' R^-1 z + const
= (η - P^-1 R^-1 z)' P (η - P^-1 R^-1 z) + const""",
    "rectangular": """let Z be an n × d matrix
Omega: d × d spd
V: n × n spd
1. Z^T V^{-1} (Z Omega Z^T + V) = Z^T V^{-1} Z Omega Z^T + Z^T
2. = (Z^T V^{-1} Z + Omega^{-1}) Omega Z^T""",
    "transposes": """matrices A, B, C
(AB + C)'
(AB)' + C'
B'A' + C'""",
    "likelihood": """s2, omega2 > 0
exp(-(z - eta)**2/(2*s2)) * exp(-eta**2/(2*omega2))
= exp(-(z - eta)**2/(2*s2) - eta**2/(2*omega2))
∝ exp(z*eta/s2 - eta**2*(1/s2 + 1/omega2)/2)""",
}
PLANTED = [
    ("square", 1, "(a + b)(a + b)", "a^2 + b^2", "power-of-sum"),
    ("square", 3, "2ab", "ab", "factor-of-two"),
    ("square", 2, "+ b^2", "- b^2", "sign-lost-in-a-term"),
    ("precision", 3, "/ ((omega^2 + s^2)/(s^2 omega^2))", "(s^2 + omega^2)", "inverse-of-sum"),
    ("precision", 4, "(omega^2 + s^2)", "(omega^2 + s)", "sd-for-variance"),
    ("unicode", 4, "λ)ω²", "λ)ω", "sd-for-variance"),
    ("unicode", 4, "1 − λ", "1 + λ", "sign-lost-in-a-term"),
    ("gain", 4, "(R (Omega^-1 + R^-1))^-1", "(Omega + R) R^-1", "inverse-of-sum"),
    ("gain", 5, "R Omega^-1", "Omega^-1 R", "product-order"),
    ("gain", 7, "Omega (Omega + R)^-1", "(Omega + R)^-1 Omega", "product-order"),
    ("program", 3, "(I - K)*Ω", "Ω*(I - K)", "product-order"),
    ("program", 5, "inv(inv(Ω) + inv(R))", "Ω + R", "inverse-of-sum"),
    ("density", 4, "z eta/s^2", "z eta/(2 s^2)", "factor-of-two"),
    ("density", 5, "1/omega^2", "1/omega", "sd-for-variance"),
    ("density", 6, "eta - z", "eta + z", "sign-lost-in-a-term"),
    ("quadratic", 4, "- 2 η'", "- η'", "factor-of-two"),
    ("quadratic", 6, "P^-1 R^-1", "R^-1 P^-1", "product-order"),
    ("rectangular", 5, "+ Omega^{-1}", "- Omega^{-1}", "sign-lost-in-a-term"),
    ("transposes", 4, "B'A'", "A'B'", "product-order"),
    ("transposes", 3, "C'", "C", "transpose-lost"),
    ("likelihood", 4, "omega2)/2", "omega2)", "factor-of-two"),
]


@pytest.mark.parametrize("name", RIGHT)
def test_right_derivations_are_accepted(name):
    marking = check_steps(RIGHT[name])
    assert marking.verdict == "proved", marking
    assert marking.steps[-1].line == len(RIGHT[name].splitlines())


@pytest.mark.parametrize(("name", "line", "right", "wrong", "slip"), PLANTED)
def test_a_planted_error_is_stopped_at_its_line_and_named(name, line, right, wrong, slip):
    lines = RIGHT[name].splitlines()
    assert right in lines[line - 1]
    lines[line - 1] = lines[line - 1].replace(right, wrong)
    marking = check_steps("\n".join(lines))
    assert (marking.verdict, marking.deciding.line) == ("refuted", line), marking
    assert marking.deciding.slip.name == slip


@pytest.mark.parametrize(
    "text",
    [
        "sqrt(x^2) = x",
        "log(x^2) = 2 log(x)",
        "matrix A; A' = A",
        "symmetric A, B; (AB)' = AB",
        "x + y + eta = x + 2 eta + const",
        "x^2 > 0; x^2 >= x",
        "m = (a + b)^2; m = a^2 + b^2",
        "vectors x, y; x y' = y x'",
        "matrices A, B; det(A + B) = det(A) + det(B)",
        "2^3^2 = 64",
        "-x^2 = (-x)^2",
        "a/b/c = a/(b/c)",
        r"\frac{a}{b} = \frac{b}{a}",
        "s2 = 1e-4; s2 < 0",
        "η ∝ abs(η)",
        "w, s > 0\n1/(1/s + 1/w)\ns + w\n= w + s",
        "matrix Z, spd Ω; Z' = Z",
        "A invertible, S symmetric; A' = A",
        "let μ be real, σ > 0; sqrt(μ^2) = μ",
        "let x be a nonnegative real; |a| = a",
        "exp(x) < 0; y + y = 2y",
        "x^2 >= 0; sqrt(x^2) = x",
        "exp(-(η - a)^2) ∝ exp(-η^2 + 2aη) = 1 + exp(-η^2 + 2aη)",
        "η = η + 1 = η + const",
        "η exp(η) ∝ exp(η)",
        "w, s > 0; up to a constant in η; η + s = η; 1/(1/s + 1/w) = s + w",
        "spd R; vectors z, η; exp(-(z - η)' R^-1 (z - η)/2) ∝ exp(z' R^-1 η - η' R^-1 η)",
        "spd A, B; up to a constant in A; tr(A) = 2 tr(A)",
        "a/b * c = a/(b c)",
        "f(a + b) = f(a) + f(b)",
        r"\frac{d}{dx} x^2 = x",
    ],
)
def test_what_is_false_is_not_plainly_proved(text):
    marking = check_steps(text)
    assert marking.verdict != "proved" or marking.steps[-1].proof.conditions, marking


@pytest.mark.parametrize(
    "text",
    [
        r"$\frac{1}{a} + \frac{1}{b} = \frac{a + b}{a \cdot b}$",
        r"\hat{\eta} = 2z; \left(\hat\eta\right)^{2} = 4 z^2",
        r"\omega>0; \sqrt{\omega^2} = \omega",
        "omega > 0, s > 0; log(omega s) = log omega + log s",
        "a(b + c) = ab + ac",
        "2.5e-1 = 1/4",
        "(a + b)^2\n= a^2 + 2ab\n+ b^2",
        "(a - b)^2 =\na^2 + b^2\n- 2ab",
        "p ∝ exp(-(η - a)^2)\n∝ exp(-η^2 + 2aη)",
        "log p(η | y) = -(η - a)^2 + const\n= -η^2 + 2aη",
        "(1) -(a - b) = b - a\n(b) (x + 1)^2 = x^2 + 2x + 1   (2)",
        "Let I be the identity matrix; spd Ω; Ω Ω^{-T} = I",
        "let a be a vector; a^Ta = a'a",
        "x_1 + x₁ = 2 x1",
        "ω^2 > 0, s > 0; log|ω s| = log(ω) + log(s)",
        "½ ∙ 𝑥 = x/2",
        "3 (1 - η)^2 exp(η + 1) ∝ (η^2 - 2η + 1) exp(η)",
        "spd R; vectors z, η; 3 exp(-(z - η)' R^-1 (z - η)/2) ∝ exp(z' R^-1 η - η' R^-1 η/2)",
    ],
)
def test_other_ways_of_typing_are_read(text):
    assert check_steps(text).verdict == "proved"


def test_a_determinant_is_not_blamed_on_the_order_of_factors():
    assert check_steps("spd A, B; det(A + B) = det(A) + det(B)").deciding.slip is None


def test_what_was_taken_for_a_definition_is_stated():
    assert "taken as defined: v" in repr(check_steps("v = a + b = b + a"))


def test_a_condition_is_stated():
    assert "provided that A is invertible" in repr(check_steps("matrix A; A A^-1 = I"))


def test_a_new_chain_may_follow_an_empty_line():
    assert check_steps("a + a\n= 2a\n\nb b\n= b^2").verdict == "proved"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("AB = BA", "line 1: BA is not declared"),
        ("x = x\n1/2x = x/2", "line 2: .*ambiguous"),
        ("(a + b = a", "line 1: this is no formula"),
        ("__import__('os').getcwd() = 1", "no formula"),
        ("x^1000 = x", "exponent may be 20"),
        ("((x^20)^20)^20 = x", "exponent"),
        ("9^9^9^9 = 1", "exponent"),
        ("(" * 200 + "x" + ")" * 200 + " = x", "nested"),
        ("x = x\n" * 300, "200 lines"),
        ("1/0 = 1", "divides by zero"),
        ("vector z; matrix A; z A = A z", "cannot multiply"),
        ("vector z; z + 1 = z", "is a number"),
        ("sd(2x) = 2 sd(x)", "sd is no function"),
        ("a, b > 0; ab < 0; a + b = b + a", "ambiguous"),
        ("x = x\nΦ(-a) = 1 - Φ(a)", "line 2: Φ is no function"),
        ("log10(a b) = a log10(b)", "log10 is no function"),
        ("1/sd(2x) = 1/(2 sd(x))", "ambiguous|no function"),
        ("Var(2x) = 4 Var(x)", "nothing in Var.* is declared to be random"),
        (r"\int x = x \int", "no LaTeX command"),
        ("x > 0; ln x^2 = (ln x)^2", "ambiguous"),
        ("sin 2x = x sin 2", "ambiguous"),
        ("(a + b)^2 = a^2 + 2ab + b^2 (expand)", "looks like a word"),
        ("0 < w < 1", "only its sign"),
        ("x + 1 = 2x + const", "neither side has η"),
        ("1e999999999 = 1", "digits"),
        ("Ω, R are positive semidefinite; ΩR = RΩ", "not understood"),
        ("A is not symmetric; A' = A", "not understood"),
        ("matrices A, B; AB is invertible", "only a new name"),
        ("(f g)' = f' g'", "is no matrix"),
        ("dy/dx = 0", "y is not known to depend on x"),
        ("tan x + tan y = tan (x + y)", "word|no function"),
        ("η^3 = η^2 + const*η", "word"),
        ("e^-2kt = exp(-2k t)", "ambiguous"),
        ("Ω > 0; R > 0; ΩR = RΩ", "not understood"),
        ("1/(a + b)(a - b) = 1/(a^2 - b^2)", "ambiguous"),
        ("x^1/2 = sqrt(x)", "needs brackets"),
        ("# nothing", "has no step"),
        ("= x", "nothing before"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(text, message):
    with pytest.raises(InputError, match=message):
        check_steps(text)


def test_the_command_marks_one_file_and_a_folder(cli, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text(RIGHT["gain"])
    (tmp_path / "in/b.txt").write_text("(a + b)^2\n= a^2 + b^2")
    (tmp_path / "in/c.txt").write_text("(a + ")
    assert cli("steps", "in/a.txt").returncode == 0
    wrong = cli("steps", "in/b.txt", "--json")
    assert (wrong.returncode, json.loads(wrong.stdout)["line"]) == (1, 2)
    assert cli("steps", "in", "--csv", "marks.csv").returncode == 2
    rows = csv.DictReader((tmp_path / "marks.csv").read_text("utf-8-sig").splitlines())
    assert [row["verdict"] for row in rows] == ["proved", "refuted", "not read"]


def test_prove_takes_a_claim_in_the_same_notation(cli):
    assert cli("prove", "spd A, B; (AB)^-1 = B^-1 A^-1").returncode == 0
    assert cli("prove", "spd A, B; (AB)^-1 = A^-1 B^-1").returncode == 1
