"""Exercises, their marking, and the page with sliders."""

import csv
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import etaproof
from etaproof.documents import notation
from etaproof.teaching.answers import Mark, mark
from etaproof.teaching.classes import answers_template, mark_class
from etaproof.teaching.exercises import options, sheet
from etaproof.teaching.explorer import explorer_page
from etaproof.teaching.questions.kinds import KINDS

STORED = Path(__file__).parent.parent / "stored"


def stated(made, *names):
    text = " ".join(repr(made.document()).split()).replace("−", "-")
    return [float(re.search(rf"\b{name} = (-?\d+\.?\d*)", text)[1]) for name in names]


def test_each_usual_mistake_gets_its_own_explanation():
    def typed(value):
        return value if isinstance(value, str) else f"{value:.4g}"

    for seed in range(25):
        for _, _, part in sheet(seed).parts():
            assert mark(part, typed(part.answer)).is_right
            for wrong, mistake in part.mistakes.items():
                assert mark(part, typed(wrong)) == Mark(False, mistake.cause, mistake.explanation)


def test_a_percentage_may_have_its_sign_but_is_no_fraction():
    part = sheet(0, ["shrinkage"]).questions[0].parts[1]
    assert mark(part, f"{part.answer:.4g}").is_right
    assert mark(part, f"{part.answer:.4g} %").is_right
    assert "in percent" in mark(part, f"{part.answer / 100:.4g}").explanation
    assert mark(part, f"{part.answer:.2g}%").cause == "too-few-digits"


def test_a_stored_table_of_seven_questions_is_marked_by_its_sheet_numbers():
    """It has the right answers to sheets 0 to 59, as the keys of version 0.1.0 gave them."""
    students = mark_class(STORED / "answers-seven-questions.csv", 0, ())
    assert [(own.right, len(own.marks)) for own in students] == [(22, 22)] * 60


@pytest.mark.parametrize("kinds", [["near-the-population"], list(KINDS)[1:9]])
def test_a_table_for_other_kinds_is_refused_unless_they_are_named(kinds, tmp_path):
    (path := tmp_path / "a.csv").write_text(
        answers_template(sheet(0, kinds)).replace("\n,", "\nA,")
    )
    assert mark_class(path, 0, kinds)[0].right == 0
    with pytest.raises(etaproof.InputError, match="name the same exercises"):
        mark_class(path, 0, ())


def test_marking_typesets_nothing(tmp_path, monkeypatch):
    """Typesetting a sheet takes as long as marking twenty."""
    (path := tmp_path / "a.csv").write_text(answers_template(sheet()).replace("\n,", "\nA,"))
    monkeypatch.setattr(notation, "Textbook", None)
    assert len(mark_class(path, 0, ())[0].marks) == 34


def test_answers_are_read_as_people_type_them():
    made = sheet(0, ["one-effect", "sparse-profile"])
    omega2, s2 = (round(100 * value) for value in stated(made, "ω²", "s²"))
    kept = f"{omega2 / (omega2 + s2):.4g}"
    for typed in (f"{omega2}/{omega2 + s2}", f"λ = {kept}", f"≈{kept}", kept.replace(".", ",")):
        assert mark(made.questions[0].parts[0], typed).is_right
    choice = made.questions[1].parts[-1]
    assert [mark(choice, option).is_right for option in options(choice)].count(True) == 1


def test_a_seed_gives_one_sheet_and_the_sheet_has_no_answers():
    first, again, other = (repr(sheet(seed).document()) for seed in (1, 1, 2))
    assert first == again != other.replace("sheet 2", "sheet 1")
    assert "Answer" not in first


def test_a_class_is_marked(cli, tmp_path):
    words = ("exercises", "one-effect", "--seed", 3)
    outputs = ("-o", "q.html", "--key", "k.md", "--template", "a.csv", "--moodle", "q.xml")
    assert cli(*words, *outputs).returncode == 0
    assert len(ElementTree.parse(tmp_path / "q.xml").findall("question[@type='numerical']")) == 3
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
