"""Whole derivations as people type them: solving, derivatives, sums, numbers and LaTeX."""

import tomllib
from pathlib import Path

import pytest

from etaproof import InputError, check_steps

HERE = Path(__file__).parent
SHORT = [
    row.split(maxsplit=1)
    for row in (HERE / "short_derivations.txt").read_text("utf-8").splitlines()[1:]
]
SOLUTIONS = tomllib.loads((HERE / "solutions.toml").read_text("utf-8"))


@pytest.mark.parametrize(("expected", "text"), SHORT)
def test_a_short_derivation_gets_its_verdict(expected, text):
    try:
        found = check_steps(text.replace("⏎", "\n")).verdict
    except InputError:
        found = "refused"
    assert found == expected


@pytest.mark.parametrize(
    "solution",
    [
        *SOLUTIONS["first"],
        *(pytest.param(own, marks=pytest.mark.slow) for own in SOLUTIONS["second"]),
    ],
)
def test_a_solution_is_accepted_or_stopped_at_its_error(solution):
    marking, line = check_steps(solution["text"]), solution.get("line")
    found = marking.verdict, marking.deciding and marking.deciding.line
    assert found == ("refuted" if line else "proved", line), marking


def test_a_refusal_shows_both_readings():
    with pytest.raises(InputError, match=r"line 2: .*x² σ²/2 = .*, or x²/\(2 σ²\) = "):
        check_steps("σ > 0\nx^2/2 σ^2 = x^2 σ^2/2")


def test_readings_that_agree_need_no_refusal():
    assert check_steps("a/b c + 1 = 1 + a/b c").verdict == "proved"
    assert check_steps("a/b c + 1 = 2 + a/b c").verdict == "refuted"


def test_the_verdict_names_the_start_and_the_condition():
    text = repr(check_steps("a x = a b\nx = b"))
    assert "starting from a x = a b (line 1)" in text
    assert "Line 2: provided that a is non-zero" in text
    assert "only the steps were checked" in text


def test_a_report_shows_each_line_as_it_was_read(tmp_path):
    marking = check_steps("spd Ω\nlet h = log|Ω|^(-1/2)\nsum_{j=1}^n y_j^2 h = h sum_j y_j^2")
    rows = [(line, formula.text, role) for line, formula, role in marking.as_read().rows[1:]]
    assert rows[:2] == [("1", "Ω", "d×d, spd"), ("2", "h = log(1/√(|Ω|))", "defined")]
    marking.write(tmp_path / "page.html")
    assert "<math" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    "text",
    ["\\newcommand\\a" + " " * 10**6 + "x", "x = x\n" + "+ 0\n" * 10**5, "x = x\n" * 10**5],
    ids=["spaces", "one line", "many lines"],
)
def test_a_huge_text_is_refused(text):
    with pytest.raises(InputError):
        check_steps(text)


def test_a_counterexample_names_the_entries_of_a_sum():
    assert "y[1] = " in repr(check_steps("sum_{j=1}^n y_j = n"))
