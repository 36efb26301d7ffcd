import json
import re
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
import right
import wrong

from etaproof import check
from etaproof.conformance.evidence import junit_xml
from etaproof.derivations.results import matrix, scalar
from etaproof.documents.notation import written
from etaproof.documents.pages import as_html

MARKUP = "<script>alert('&')</script>\x00"


def hostile(z, R, omega):
    print(MARKUP)
    if len(z) == 1:
        raise ValueError(MARKUP)
    return wrong.posterior(z, R, omega)[0] * (1 if len(z) < 12 else float("nan"))


@pytest.fixture(scope="module")
def reports():
    return check("linear", right.linear_henderson, seed=7), check("posterior", hostile)


@pytest.fixture(scope="module")
def passing(reports):
    return reports[0].to_json()


@pytest.fixture(scope="module")
def failing(reports):
    return reports[1].to_json()


def html_page(report):
    return as_html("", report.document().whole())


def test_each_requirement_is_traced_to_its_cases_and_a_proved_derivation(passing):
    proved = {result["name"] for result in passing["derivations"] if result["verdict"] == "proved"}
    cases = {case["case"]: case for case in passing["cases"]}
    for requirement in passing["requirements"]:
        own = requirement["name"] in ("answers", "call-order", "inputs-unchanged")
        assert requirement["derivation"] in ({None} if own else proved)
        assert set() < set(requirement["cases"]) <= cases.keys()
    ordinary = [case for case in cases.values() if case["grade"] != "extreme"]
    assert all(case["digits"]["cov"] >= case["required_digits"]["cov"] for case in ordinary)


def test_the_evidence_says_how_to_repeat_it(passing):
    assert passing["repeat"] == "etaproof.check('linear', linear_henderson, seed=7)"
    assert [name[-8:] for name in passing["hashes"]["files"]] == ["right.py"]
    assert {"etaproof", "sympy", "numpy", "python"} <= passing["versions"].keys()


def test_it_is_strict_json_and_never_says_validated(reports):
    for own in reports:
        assert (
            "validated" not in (json.dumps(own.to_json(), allow_nan=False) + html_page(own)).lower()
        )


def test_the_page_is_self_contained_and_a_targets_words_stay_text(reports):
    tags, links, anchors = set(), set(), set()

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.update(value for name, value in attributes if name in ("href", "src"))
            anchors.update(f"#{value}" for name, value in attributes if name == "id")

    page = html_page(reports[1])
    Reader().feed(page)
    assert "&lt;script&gt;" in page
    assert not tags & {"script", "link", "img"}
    assert set() < links <= anchors
    assert not re.search("https?://|url\\((?!data:)", page)


def test_junit_has_a_test_for_each_requirement(failing):
    suite = ElementTree.fromstring(junit_xml(failing)).find("testsuite")
    tests = {test.get("name"): [child.tag for child in test] for test in suite.iter("testcase")}
    assert (tests["answers"], tests["mean"], tests["cov"]) == (["failure"], [], ["skipped"])
    assert (suite.get("tests"), suite.get("failures")) == (str(len(tests)), "1")


def test_in_junit_what_is_undecided_is_not_a_pass():
    facts = check("scalar", command=[sys.executable, "-c", ""]).to_json()
    assert ElementTree.fromstring(junit_xml(facts)).find("testsuite/testcase/error") is not None


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (matrix.Omega * (matrix.Omega + matrix.R).I * matrix.z, "Ω (Ω + R)⁻¹ z"),
        ((matrix.Id - matrix.K).T, "I − Kᵀ"),
        (-matrix.C / 2, "−C/2"),
        (scalar.omega2 - scalar.omega2**2 / (scalar.omega2 + scalar.s2), "ω² − ω⁴/(ω² + s²)"),
        (1 - scalar.retained ** (scalar.s2 / scalar.s2 / 2), "1 − √λ"),
    ],
)
def test_formulas_are_written_as_a_textbook_would(expression, text):
    assert written(expression) == text
