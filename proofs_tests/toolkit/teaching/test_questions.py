"""Each kind of question, solved afresh from its numbers as they are printed."""

import re

import numpy as np
import pytest

from etaproof.documents.formats import as_text
from etaproof.teaching.exercises import sheet
from etaproof.teaching.questions.kinds import KINDS, drawn
from etaproof.teaching.questions.parts import Calculation, Choice

NUMBER = r"-?\d+(?:\.\d+)?"


class Printed:
    def __init__(self, kind, seed):
        self.question = drawn(kind, seed)
        *self.calculations, self.last = self.question.parts
        prompts = [part.prompt for part in self.question.parts]
        self.lines = as_text([*self.question.statement(), *prompts]).replace("−", "-")
        self.text = " ".join(self.lines.split())

    def __call__(self, *names):
        return [float(own) for name in names for own in self.after(rf"\b{name} = ")]

    def after(self, words):
        return [float(own) for own in re.findall(rf"{words}({NUMBER})", self.text)]

    def row(self, name):
        return np.array(re.search(rf"^{name}  +(.*)", self.lines, re.M)[1].split(), float)

    def array(self, name):
        entries = re.search(rf"\b{name} = [\[(](.*?)[\])]", self.text)[1]
        return np.array([row.split(",") for row in entries.split(";")], float).squeeze()


def questions(kind, count=40):
    return [Printed(kind, seed) for seed in range(count)]


# Each solution has a value for the right answer, and one for some words of each feedback.


def fractions(omega2, s2, n=1):
    kept = n * omega2 / (n * omega2 + s2)
    return {
        "": kept,
        "exchanged": 1 - kept,
        "SDs were used": n * omega2**0.5 / (n * omega2**0.5 + s2**0.5),
        "squared again": n * omega2**2 / (n * omega2**2 + s2**2),
        "as one observation": omega2 / (omega2 + s2),
        "prior was left out": 1,
        "√λ": kept**0.5,
    }


def changed(solution, function):
    return {words: function(value) for words, value in solution.items()}


def ebes(omega2, s2, z, n=1):
    return changed(fractions(omega2, s2, n), lambda kept: kept * z)


def variances(omega2, s2, n=1):
    v = 1 / (1 / omega2 + n / s2)
    return {
        "": v,
        "conditional SD": v**0.5,
        "between subjects": omega2 - v,
        "precision": 1 / v,
        "as one observation": 1 / (1 / omega2 + 1 / s2),
    }


def correlations(x, y):
    return {
        "": np.corrcoef(x, y)[0, 1],
        "means were not": x @ y / np.sqrt(x @ x * (y @ y)),
        "n − 1": np.cov(x, y)[0, 1] / x.std() / y.std(),
        "is the covariance": np.cov(x, y)[0, 1],
    }


def one_effect(own):
    omega2, s2, z = own("ω²", "s²", "z")
    return [fractions(omega2, s2), ebes(omega2, s2, z), variances(omega2, s2)]


def predictions(own):
    """The population's concentration, and the EBE with its clearance and concentration."""
    dose, volume, typical, t = own("D", "V", "θ", "t")
    etas = ebes(*own("ω²", "s²", "z"))
    clearances = changed(etas, lambda eta: typical * np.exp(eta))
    population, concentrations = (
        changed(each, lambda clearance: dose / volume * np.exp(-clearance * t / volume))
        for each in ({"": typical}, clearances)
    )
    return population, etas, clearances, concentrations


def like_ebes(own):
    omega2, weak, strong, first, second = own("ω²", "s²", "z")
    return [ebes(omega2, weak, first), ebes(omega2, strong, second), fractions(omega2, strong)]


def two_effects(own):
    omega2, z, *noises = own("ω²", "z", "s²")
    return [ebes(omega2, s2, z) for s2 in noises]


def extreme_subject(own):
    x, y = own.row("x"), own.row("y")
    return [correlations(x, y), correlations(x[:3], y[:3])]


def shrinkage(own):
    (omega2, s2), x = own("ω²", "s²"), own.row("x")
    spread, kept = x.var(ddof=1), fractions(omega2, s2)
    scales = {"variance scale": 1 - spread / omega2, "SD scale": 1 - (spread / omega2) ** 0.5}
    measured = [
        scales
        | {
            "": 1 - (spread / omega2) ** power,
            "divided by n,": 1 - (x.var() / omega2) ** power,
            "not taken off": 1 - (x @ x / (len(x) - 1) / omega2) ** power,
            "ratio of the spreads": (spread / omega2) ** power,
            "SD was divided by ω²": 1 - spread**0.5 / omega2,
            "variance was divided by ω,": 1 - spread / omega2**0.5,
        }
        for power in (0.5, 1)
    ]
    expected = changed(kept, lambda k: 1 - k**0.5) | {"variance scale": 1 - kept[""]}
    return [
        changed(each, lambda value: 100 * value) | {"is the fraction": each[""]}
        for each in (*measured, expected)
    ]


def n_observations(own):
    (omega2, sigma2, n), y = own("ω²", "σ²", "n"), own.row("y")
    assert len(y) == n
    return [
        fractions(omega2, sigma2, n),
        ebes(omega2, sigma2, y.mean(), n),
        variances(omega2, sigma2, n),
    ]


def two_by_two(own):
    omega, R, z = map(own.array, "ΩRz")
    inv, alone = np.linalg.inv, np.diag(omega.diagonal())
    C = inv(inv(omega) + inv(R))
    means = {
        "": C @ inv(R) @ z,
        "Ω's diagonal": alone @ inv(alone + R) @ z,
        "wrong order": inv(omega + R) @ omega @ z,
        "entry by entry": omega / (omega + R) @ z,
        "exchanged": R @ inv(omega + R) @ z,
        "prior was left out": z,
    }
    covariances = {
        "": C,
        "Ω's diagonal": inv(inv(alone) + inv(R)),
        "conditional SD": abs(C) ** 0.5,
        "between subjects": omega - C,
        "precision": inv(C),
    }
    entries = [(means, 0), (means, 1), (covariances, (0, 0))]
    return [{words: value[k] for words, value in each.items()} for each, k in entries]


SOLUTIONS = {
    "one-effect": one_effect,
    "sparse-profile": lambda own: predictions(own)[1:],
    "like-ebes": like_ebes,
    "near-the-population": lambda own: predictions(own)[::3],
    "two-effects": two_effects,
    "correlation": lambda own: [correlations(own.row("x"), own.row("y"))],
    "extreme-subject": extreme_subject,
    "shrinkage": shrinkage,
    "n-observations": n_observations,
    "two-by-two": two_by_two,
}


@pytest.mark.parametrize("kind", KINDS)
def test_answers_are_right_and_each_feedback_says_how_its_number_arises(kind):
    for own in questions(kind):
        parts = [part for part in own.question.parts if isinstance(part, Calculation)]
        for part, solution in zip(parts, SOLUTIONS[kind](own), strict=True):
            assert part.answer == pytest.approx(solution.pop(""))
            for value, mistake in part.mistakes.items():
                said = [v for words, v in solution.items() if words in mistake.explanation]
                assert said, mistake
                assert said == pytest.approx([value] * len(said)), mistake


def test_the_working_ends_in_the_answer():
    for label, _, part in sheet(1).parts():
        if isinstance(part, Calculation):
            last = as_text(list(part.working())[-1:]).replace("−", "-")
            shown = [float(own) for own in re.findall(NUMBER, re.split("[=≈]", last)[-1])]
            assert pytest.approx(part.answer, rel=5e-4) in shown, label


@pytest.mark.parametrize("kind", KINDS)
def test_feedback_speaks_only_of_what_the_question_has(kind):
    own = Printed(kind, 0)
    for part in own.question.parts:
        asked = " ".join([own.text, *(part.options.values() if isinstance(part, Choice) else ())])
        feedback = " ".join(mistake.explanation for mistake in part.mistakes.values())
        if isinstance(part, Choice):
            feedback += as_text(list(part.working()))
        for subject in (r"\bR\b", "Ω", r"\bz\b", "s²", "σ²", "[Cc]learance", "[Ee]rrors"):
            assert re.search(subject, asked) or not re.search(subject, feedback), feedback


def test_a_sparse_subjects_data_say_less_than_the_population():
    for own in questions("sparse-profile"):
        assert fractions(*own("ω²", "s²"))[""] < 0.5


def test_the_clearance_is_as_near_to_the_typical_one_as_is_said():
    for own in questions("near-the-population"):
        kept = fractions(*own("ω²", "s²"))[""]
        (z,), (bound,) = own("z"), own.after("within ")
        assert bound - 1 < 100 * abs(np.expm1(kept * z)) <= bound < 10
        assert kept < 1 / 3
        said = re.search(r"Only (\d+)% of z", as_text(list(own.last.working())))
        assert float(said[1]) == pytest.approx(100 * kept, abs=0.501)


def test_like_ebes_are_alike_and_rest_on_unlike_data():
    for own in questions("like-ebes"):
        omega2, weak, strong, first, second = own("ω²", "s²", "z")
        a, b = (fractions(omega2, s2)[""] for s2 in (weak, strong))
        assert abs(a * first - b * second) < own.after("less than ")[0]
        assert a < 0.5 < b
        assert abs(first) > abs(second)


def test_the_feedback_has_the_sign_of_the_correlation():
    for own in questions("correlation"):
        sign = "positive" if np.cov(own.row("x"), own.row("y"))[0, 1] > 0 else "negative"
        assert any(f"{sign}, as here" in m.explanation for m in own.last.mistakes.values())


def test_the_extreme_subject_is_as_far_out_as_is_said():
    for own in questions("extreme-subject"):
        *others, last = own.row("x")
        assert own.after("lies ") == [last - max(others)]


def test_the_shrinkage_asked_for_is_plainly_there():
    for own in questions("shrinkage", 20):
        assert all(10 <= part.answer < 100 for part in own.calculations)


def test_two_by_two_has_correlated_etas_and_independent_errors():
    for own in questions("two-by-two"):
        omega, R = map(own.array, "ΩR")
        assert omega[0, 1] == omega[1, 0] != 0 == R[0, 1] == R[1, 0]
        assert np.linalg.eigvalsh(omega).min() > 0
        assert R[1, 1] < R[0, 0]
