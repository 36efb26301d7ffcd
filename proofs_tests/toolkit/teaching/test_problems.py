"""A submission passes only if it leads from the problem's premises to its goal."""

import csv
import shutil
from pathlib import Path

import pytest

from etaproof import InputError, check_steps

EXAMPLES = Path(__file__).parents[3] / "examples"
PROBLEMS = {path.stem[3:]: path for path in sorted(EXAMPLES.glob("problems/*.txt"))}


def marked(name, text):
    return check_steps(text, problem=PROBLEMS[name].read_text("utf-8"))


def solution(name):
    return (EXAMPLES / "solutions" / PROBLEMS[name].name).read_text("utf-8")


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_model_solution_passes_and_nothing_less(name):
    whole = marked(name, solution(name))
    assert (whole.verdict, whole.is_goal_reached) == ("proved", True), whole
    cut = marked(name, "\n".join(solution(name).splitlines()[:-1]))
    assert (cut.verdict, cut.is_goal_reached) == ("undecided", False), cut


ANSWER = "ω^2 z/(ω^2 + s^2)"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mode", "x = x"),
        ("mode", f"η = {ANSWER}"),
        ("mode", f"let η = {ANSWER}; η + η = 2 η; z z = z^2"),
        ("mode", f"given η = {ANSWER}; η = η"),
        ("mode", f"let m = {ANSWER}; m = z ω^2/(ω^2 + s^2) = z/(1 + s^2/ω^2)"),
        ("mode", "let w = η; η (1/s^2 + 1/ω^2) = z/s^2; η = w"),
        ("mode", "η (1/s^2 + 1/ω^2) = z/s^2; η = (z - η) ω^2/s^2"),
        ("gain", "(Ω^-1 + R^-1)^-1 R^-1 z = Ω (Ω + R)^-1 z"),
        ("gain", "(Ω^-1 + R^-1)^-1 R^-1 z = Ω (Ω + R)^-1 z; Ω R z = Ω (R z)"),
        ("mode", f"dl/dη = 0; η = {ANSWER}"),
        ("gain", "(Ω^-1 + R^-1)^-1 R^-1 z = Ω (Ω + R)^-1 z = (Ω (R + Ω)^-1 z)"),
        ("covariance-of-ebes", "Var(K z) = Ω - C = -C + Ω = I Ω - C + 0"),
        ("concentration", "C = 2 exp(-exp(0.08)) ≈ 0.68"),
        ("informative-time", "t = 1/k; 1/k = k^-1"),
        ("concentration", "C = 1 C = 2 exp(-exp(0.08)) ≈ 0.7"),
        ("spread-of-ebes", "Var(λ z) = λ^2 Var(z) = λ^2 (ω^2 + s^2)"),
        ("spread-of-ebes", "let v = ω^2 + s^2; Var(λ z) = λ^2 Var(z) = λ^2 v"),
    ],
)
def test_right_steps_that_do_not_derive_the_goal_do_not_pass(name, text):
    marking = marked(name, text)
    assert (marking.verdict, marking.is_goal_reached) == ("undecided", False), marking


@pytest.mark.parametrize(
    "text",
    ["given z = 0; η = 0", "solve η - z = 0; η = z", "η - z = 0; η = z", "η̂ = z", "ω = 0.3; x = x"],
)
def test_a_submission_can_assume_nothing(text):
    assert marked("mode", text).verdict == "refuted"


@pytest.mark.parametrize("text", ["z > 0; z = z", "z ~ N(0, 1); z = z", "negative z; z = z"])
def test_a_submission_cannot_say_more_of_the_problems_names(text):
    try:
        verdict = marked("mode", text).verdict
    except InputError:
        verdict = "refuted"
    assert verdict == "refuted"


def test_a_submission_may_repeat_the_problem():
    repeated = "ω, s > 0\nlet l = -(z - η)^2/(2 s^2) - η^2/(2 ω^2)\ngiven dl/dη = 0\n"
    assert marked("mode", repeated + solution("mode").replace("\nη =", "\nη̂ =")).verdict == "proved"


def test_every_clause_of_a_goal_holds():
    problem = "scalars a, b, c\nlet y = a (b + 1)\nfind y, free of a, free of c\nat least 1 step"
    assert not check_steps("y = a b + a", problem=problem).is_goal_reached


def test_the_solution_may_have_a_name_of_its_own():
    for name in ("η_MAP", "η_best", "EBE"):
        assert marked("mode", solution("mode").replace("\nη =", f"\n{name} =")).verdict == "proved"


def test_a_premise_does_not_hide_a_wrong_derivative():
    wrong = solution("mode").replace("= (z - η)/s^2 - η/ω^2", "= η/ω^2 - (z - η)/s^2")
    assert marked("mode", wrong).deciding.line == 1


def test_a_step_beyond_the_goal_does_not_count():
    problem = "a, b > 0\nshow a/(a + b) < 1"
    assert not check_steps("a/(a + b) < 1 < 2", problem=problem).is_goal_reached
    assert check_steps("a < a + b; a/(a + b) < 1", problem=problem).verdict == "proved"


def test_steps_must_point_the_way_of_an_inequality():
    problem = "a, b > 0\nshow a < a + 2b"
    assert check_steps("a < a + b < a + 2b", problem=problem).verdict == "proved"
    assert not check_steps("a <= a + b <= a + 2b", problem=problem).is_goal_reached
    assert check_steps("a + b > a > 0", problem="a, b > 0\nshow a + b > 0").verdict == "proved"
    assert not check_steps("a < a + 3b; a + 2b < a + 3b", problem=problem).is_goal_reached


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ("a > 0", "has no goal"),
        ("at least 3 steps, and show x + x = 2x", "line 1: the number of steps"),
        ("show (a + b)^2 = a^2 + b^2", "line 1: the goal is refuted"),
        ("a + a = 2a\nfind a", "line 1: a problem has no steps"),
        ("let v = a/b c\nfind v, free of a", "line 1: .*ambiguous"),
        ("let v = a + b\nfind v, free of q", "line 2: the problem has no q"),
        ("a > 0\ngiven a + 1 = 0\nfind a", "no example"),
    ],
)
def test_a_faulty_problem_is_refused(problem, message):
    with pytest.raises(InputError, match=f"the problem.*{message}"):
        check_steps("x = x", problem=problem)


def test_a_class_gets_a_table_and_a_page_each(cli, tmp_path):
    (folder := tmp_path / "in").mkdir()
    shutil.copy(PROBLEMS["gain"], folder / "problem.txt")
    texts = [solution("gain"), solution("gain").replace("= Ω (Ω + R)^-1", "= (Ω + R)^-1 Ω")]
    for name, text in zip("abcd", [*texts, "z = z", "<script>("], strict=True):
        (folder / f"{name}.txt").write_text(text, "utf-8")
    words = "steps in --problem in/problem.txt --csv marks.csv --feedback pages"
    assert cli(*words.split()).returncode == 2
    rows = csv.DictReader((tmp_path / "marks.csv").read_text("utf-8-sig").splitlines())
    assert [(row["verdict"], row["wrong line"], row["slip"], row["goal"]) for row in rows] == [
        ("proved", "", "", "reached"),
        ("refuted", "4", "product-order", "not reached"),
        ("undecided", "", "", "not reached"),
        ("not read", "", "", ""),
    ]
    pages = {path.stem: path.read_text("utf-8") for path in (tmp_path / "pages").iterdir()}
    assert "Matrices were commuted" in pages["b"]
    assert "<script>(" not in pages["d"]
