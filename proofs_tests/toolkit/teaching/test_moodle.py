"""A sheet as Moodle imports it, and as it then grades answers."""

import html
import re
from xml.etree import ElementTree

import pytest

from etaproof.teaching.answers import mark
from etaproof.teaching.exercises import Sheet, sheet
from etaproof.teaching.moodle import moodle_xml
from etaproof.teaching.questions.parts import Calculation, Choice, Question, choice


def exported(made):
    category, *questions = ElementTree.fromstring(moodle_xml(made).encode())
    assert category.findtext("category/text") == f"etaproof/Sheet {made.seed}"
    return [(part, own) for (*_, part), own in zip(made.parts(), questions, strict=True)]


@pytest.fixture(scope="module")
def pairs():
    return exported(sheet(2))


def words(element, path):
    return html.unescape(re.sub("<.*?>", "", element.findtext(path))).strip()


def graded(question, typed):
    """The first answer whose absolute tolerance takes it in decides."""
    for answer in question.findall("answer"):
        gap = abs(float(typed) - float(answer.findtext("text")))
        if gap <= float(answer.findtext("tolerance")) + 1e-14:
            return answer.get("fraction") == "100", words(answer, "feedback/text")
    return False, ""


def test_numbers_are_graded_as_our_marking_grades_them(pairs):
    for part, question in (pair for pair in pairs if isinstance(pair[0], Calculation)):
        assert question.get("type") == "numerical"
        for value in (part.answer, *part.mistakes):
            near = [f"{value * k:.8g}" for k in (1.000901, 0.999103, 1.001107, 0.998893, 1.30001)]
            for typed in (f"{value:#.4g}", f"{value:#.3g}", *near):
                own = mark(part, typed)
                assert graded(question, typed) == (own.is_right, own.explanation), typed


def test_a_choice_has_one_right_option_and_feedback_on_each_other(pairs):
    for part, question in (pair for pair in pairs if isinstance(pair[0], Choice)):
        assert question.get("type") == "multichoice"
        for letter, answer in zip(part.options, question.findall("answer"), strict=True):
            own = mark(part, letter)
            assert words(answer, "text") == part.options[letter]
            assert answer.get("fraction") == ("100" if own.is_right else "0")
            assert words(answer, "feedback/text") == own.explanation


def test_each_question_has_its_numbers_and_its_working_and_sorts_into_place(pairs):
    names = [question.findtext("name/text") for _, question in pairs]
    assert names == sorted(set(names))
    for part, question in pairs:
        asked, working = (words(question, f"{k}/text") for k in ("questiontext", "generalfeedback"))
        assert re.search(r"\d", asked.partition(part.prompt)[0])
        assert working
        assert isinstance(part, Choice) or re.search(r"\\\[ .* \\\]", working)
        assert "\\" not in re.sub(r"\\\[ .* \\\]", "", asked + working)


def test_text_stays_text():
    awkward = "<b>a & b</b> ]]>"
    part = choice("AB", awkward, awkward, awkward, {"no": awkward})
    ((_, question),) = exported(Sheet(0, [Question(list, [part])]))
    for path in ("questiontext", "generalfeedback", "answer", "answer[2]/feedback"):
        assert words(question, f"{path}/text") == awkward


def test_the_file_must_be_named_as_xml(cli, tmp_path):
    assert cli("exercises", "-o", "q.md", "--moodle", "q.html").returncode == 2
    assert not list(tmp_path.iterdir())
