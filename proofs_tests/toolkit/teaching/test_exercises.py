"""Exercises, their marking, and the page with sliders."""

import csv
import re
import subprocess
import sys

import numpy as np
import pytest

import etaproof
from etaproof.teaching.exercises import mark, sheet
from etaproof.teaching.explorer import explorer_page


def stated(made, *names):
    text = " ".join(repr(made.document()).split()).replace("−", "-")
    return [float(re.search(rf"\b{name} = (-?\d+\.?\d*)", text)[1]) for name in names]


@pytest.mark.parametrize("seed", range(5))
def test_the_key_is_right_for_the_numbers_as_printed(seed):
    made = sheet(seed, ["one-effect"])
    omega2, z, s2 = stated(made, "ω²", "z", "s²")
    kept = omega2 / (omega2 + s2)
    assert [p.answer for p in made.questions[0].parts] == pytest.approx([kept, kept * z, kept * s2])

    made = sheet(seed, ["sparse-profile"])
    dose, volume, typical, t, omega2, z, s2 = stated(made, "D", "V", "θ", "t", "ω²", "z", "s²")
    clearance = typical * np.exp(z * omega2 / (omega2 + s2))
    expected = [clearance, dose / volume * np.exp(-clearance * t / volume)]
    assert [p.answer for p in made.questions[0].parts[1:3]] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_each_usual_mistake_gets_its_own_explanation(seed):
    def typed(value):
        return value if isinstance(value, str) else f"{value:.4g}"

    for _, _, part in sheet(seed).parts():
        assert mark(part, typed(part.answer)).is_right
        for wrong, (cause, _) in part.mistakes.items():
            found = mark(part, typed(wrong))
            assert (found.is_right, found.cause) == (False, cause)


def test_answers_are_read_as_people_type_them():
    made = sheet(0, ["one-effect", "sparse-profile"])
    omega2, s2 = (round(100 * value) for value in stated(made, "ω²", "s²"))
    kept = f"{omega2 / (omega2 + s2):.4g}"
    for typed in (f"{omega2}/{omega2 + s2}", f"λ = {kept}", f"≈{kept}", kept.replace(".", ",")):
        assert mark(made.questions[0].parts[0], typed).is_right
    choice = made.questions[1].parts[-1]
    assert [mark(choice, option).is_right for option in choice.options].count(True) == 1


def test_a_seed_gives_one_sheet_and_the_sheet_has_no_answers():
    first, again, other = (repr(sheet(seed).document()) for seed in (1, 1, 2))
    assert first == again != other.replace("sheet 2", "sheet 1")
    assert "Answer" not in first


def test_a_class_is_marked(cli, tmp_path):
    words = ("exercises", "one-effect", "--seed", 3)
    assert cli(*words, "-o", "q.html", "--key", "k.md", "--template", "a.csv").returncode == 0
    omega2, z, s2 = stated(sheet(3, ["one-effect"]), "ω²", "z", "s²")
    rows = [
        f"{name};3;{kept:.5f};{kept * z:.5f};{kept * s2:.5f}".replace(".", ",")
        for name, kept in (("=A", omega2 / (omega2 + s2)), ("B", s2 / (omega2 + s2)))
    ]
    header = (tmp_path / "a.csv").read_text("utf-8").splitlines()[0].replace(",", ";")
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    assert cli(*words, "--mark", "a.csv", "--csv", "m.csv").returncode == 0
    first, second = csv.DictReader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines())
    assert (first["student"], first["right"]) == ("'=A", "3")
    assert (second["1a"], second["1b"]) == ("weights-swapped",) * 2


def test_the_terminal_asks_again_and_explains():
    omega2, z, s2 = stated(sheet(0, ["one-effect"]), "ω²", "z", "s²")
    typed = f"what\n{omega2 / (omega2 + s2)}\n{z}\nq\n"
    command = [sys.executable, "-m", "etaproof", "exercises", "one-effect"]
    said = subprocess.run(
        command, input=typed, capture_output=True, encoding="utf-8", timeout=60
    ).stdout
    for words in ("try again", "Right.", "the prior was left out", "1 of 2 right"):
        assert words in said


def test_the_explorer_shows_the_librarys_numbers(browser, tmp_path):
    sliders = {"z": -0.7, "s2": 0.2, "omega2": 0.3, "o1": 0.5, "o2": 1.2, "rho": 0.3}
    sliders |= {"r1": 2, "r2": 0.4, "tau": -0.6}
    probe = f"""(() => {{
        for (const [id, value] of Object.entries({sliders})) {{
            byId(id).value = value;
            byId(id).dispatchEvent(new Event('input', {{bubbles: true}}));
        }}
        const outputs = [...document.querySelectorAll('[data-value]')];
        return [Object.fromEntries(outputs.map((o) => [o.id, +o.dataset.value])), normals];
    }})()"""
    (tmp_path / "e.html").write_text(explorer_page(), "utf-8")
    shown, normals = browser(tmp_path / "e.html").evaluate(probe)

    one = etaproof.scalar_posterior(z=-0.7, s2=0.2, omega2=0.3)
    omega = np.array([[0.5, 0.3 * 0.6**0.5], [0.3 * 0.6**0.5, 1.2]])
    noise = np.array([[2, -0.6 * 0.8**0.5], [-0.6 * 0.8**0.5, 0.4]])
    etas = np.array(normals)[:, :2] @ np.linalg.cholesky(omega).T
    two = etaproof.posterior(
        etas + np.array(normals)[:, 2:] @ np.linalg.cholesky(noise).T, noise, omega
    )
    spread = omega - two.cov.reshape(-1, 2, 2)[0]
    assert shown == pytest.approx(
        {
            "retained": one.retained,
            "ebe": one.mean,
            "variance": one.variance,
            "at-ten": 2 * np.exp(-np.exp(one.mean)),
            "r-true": etaproof.correlation(*etas.T),
            "r-ebes": etaproof.correlation(*two.mean.T),
            "r-expected": spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]),
        },
        rel=1e-10,
    )
