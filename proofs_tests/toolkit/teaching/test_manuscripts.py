"""Each display of a LaTeX, Markdown or Quarto file."""

from pathlib import Path

import pytest

from etaproof import check_steps

PAPER = (Path(__file__).parents[3] / "examples/manuscript.tex").read_text("utf-8")
QUARTO = """---
title: Shrinkage
---
<!-- etaproof: omega, s > 0 -->
The weight costs $5, and is

$$
\\lambda = \\frac{\\omega^2}{\\omega^2 + s^2}
$$ {#eq-weight}

```r
cat("$$ 1 = 2 $$")
```
<!-- $$ 1 = 3 $$ -->
$$
\\begin{aligned}
1 - \\lambda &= \\frac{s^2}{\\omega^2 + s^2} \\\\
  &= \\lambda \\frac{s^2}{\\omega^2}
\\end{aligned}
$$
"""


def found(text, name="a.tex"):
    marking = check_steps(text, name)
    wrong = [step.line for step in marking.steps if step.proof.counterexample]
    return marking.verdict, wrong, [line for line, _ in marking.unread]


def test_a_right_manuscript_is_proved():
    assert found(PAPER) == found(PAPER.replace("\n", "\r\n")) == ("proved", [], [])
    assert found(QUARTO, "a.qmd") == ("proved", [], [])


def test_each_wrong_display_is_found_at_its_line():
    text = PAPER.replace(r"\Om + R\right)^{-1} z", r"\Om - R\right)^{-1} z")
    assert found(text.replace(r"\end{document}", "\\[ R \\Om = \\Om R \\]")) == (
        "refuted",
        [17, 21],
        [],
    )
    assert found(QUARTO.replace(r"{s^2}{\omega^2}", r"{s}{\omega^2}"), "a.qmd") == (
        "refuted",
        [18],
        [],
    )


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("% etaproof: skip\n", "\n", 20),
        ("The individual", r"\input{model}", 8),
        ("Its gradient", r"\begin{IEEEeqnarray}{c} 1 = 2 \end{IEEEeqnarray}", 12),
    ],
)
def test_what_is_not_read_is_listed_and_leaves_it_undecided(old, new, line):
    assert found(PAPER.replace(old, new)) == ("undecided", [], [line])


def test_a_models_equation_is_not_called_wrong():
    text = "\\[ a + b = c^2 \\]\n\\[ a + b + 1 = c^2 + 1 \\]"
    assert found(text)[:2] == ("undecided", [])
    assert found("% etaproof: given\n" + text) == ("proved", [], [])


def test_only_marked_comments_declare():
    text = "% etaproof: matrix A\n% symmetric A\n\\[ A^T = A \\]"
    assert found(text) == ("refuted", [3], [])
    assert found(text.replace("% sym", "% etaproof: sym"))[0] == "proved"


def test_names_can_be_forgotten():
    text = "\\[ v = 2a = a + a \\]\n% etaproof: reset\n\\[ v = 3a = a + 2a \\]"
    assert found(text)[0] == "proved"


def test_a_definition_with_two_readings_is_not_carried_on():
    assert found("\\[ v = a/b c \\]\n\\[ x + x = 2x \\]") == ("undecided", [], [1])


def test_a_command_that_calls_itself_is_refused():
    assert found("\\newcommand{\\x}{\\x\\x}\n\\[ \\x = 1 \\]") == ("undecided", [], [2])


WRONG = "(a+b)^2 = a^2+b^2"


@pytest.mark.parametrize(
    ("name", "text", "verdict"),
    [
        ("a.tex", r"\def\be{\begin{equation}}\def\ee{\end{equation}} \be @ \ee", "refuted"),
        ("a.tex", r"\newcommand{\eq}[1]{\[#1\]} \eq{@}", "undecided"),
        ("a.tex", "\\newenvironment{my}{\\[}{\\]}\n\\begin{my} @ \\end{my}", "undecided"),
        ("a.tex", r"\begin{empheq}{align} @ \end{empheq}", "undecided"),
        ("a.tex", r"\iffalse x \else $$@$$ \fi", "refuted"),
        ("a.tex", r"\url{a%20b} $$@$$", "refuted"),
        ("a.tex", r"\input chapter2", "undecided"),
        ("a.md", "```{math}\n@\n```", "refuted"),
        ("a.md", "```{=latex}\n\\[@\\]\n```", "refuted"),
        ("a.md", "> ```math\n> @\n> ```", "refuted"),
        ("a.md", "```r\n$$@$$", "refuted"),
    ],
)
def test_no_display_is_missed(name, text, verdict):
    assert found("$$x + x = 2x$$\n\n" + text.replace("@", WRONG), name)[0] == verdict


def test_the_end_of_a_later_sum_is_a_whole_number():
    assert found(r"\[ v = 2/n_i \] \[ \sum_{j=1}^{n_i} v = 2 \]") == ("proved", [], [])


@pytest.mark.parametrize(("solution", "verdict"), [("y/2", "proved"), ("3y", "refuted")])
def test_solving_goes_on_in_the_next_display(solution, verdict):
    text = "% etaproof: solve\n\\[ y - 2\\eta = 0 \\]\n\\[ \\hat\\eta = @ \\]"
    assert found(text.replace("@", solution))[0] == verdict


def test_a_name_that_is_given_a_wider_formula_is_not_called_wrong():
    assert found(r"\[ v = a + b \] \[ v = a + b/n \]")[:2] == ("undecided", [])
