"""Every kind of page, as Chromium shows it on a telephone, on a screen and in print."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import wrong
from nonmem_runs import change_cell, write_run

import etaproof
from etaproof.auditing.document import runs_document
from etaproof.teaching.exercises import sheet
from etaproof.teaching.explorer import explorer_page

# MathML Core's elements, with the number of children that some must have.
ARITY = {"msup": 2, "msub": 2, "mover": 2, "munder": 2, "mfrac": 2, "mroot": 2, "msubsup": 3}
ARITY |= {"munderover": 3} | dict.fromkeys(["mi", "mn", "mo", "mtext", "mspace"], 0)
ROWS = {"math", "mrow", "msqrt", "mstyle", "mtable", "mtr", "mtd"}
A4 = 672  # CSS pixels between the margins
NAMES = ["explain", "methods", "check", "audits", "diagnose", "key", "explore"]
TOO_WIDE = """(selector) => [...document.querySelectorAll(selector)]
    .filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.textContent.slice(0, 80))"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    runs = [write_run(folder / f"a folder with a rather long name {k}") for k in range(2)]
    change_cell(runs[1].with_suffix(".phi"), 4, 2, lambda eta: eta + 0.1)
    random = np.random.default_rng(0)
    etas = {"ID": [f"site-{k}" for k in range(40)]}
    etas |= {f"eta_of_parameter_{k}": random.normal(0, 0.2, 40) for k in range(5)}
    made = {
        "explain": etaproof.explain(),
        "methods": etaproof.methods(etaproof.example_run()),
        "check": etaproof.check("posterior", lambda z, R, omega: wrong.posterior(z, omega, R)),
        "audits": runs_document(list(map(etaproof.audit, runs)), {"c": "c is not there"}, ""),
        "diagnose": etaproof.diagnose(etas, [0.1] * 5, random.uniform(0.01, 0.09, (40, 5))),
        "key": sheet().document(with_answers=True),
    }
    for name, own in made.items():
        own.write(folder / f"{name}.html")
    (folder / "explore.html").write_text(explorer_page(), "utf-8")
    return folder


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", root / "docs", folder], check=True)
    return folder


@pytest.mark.slow
def test_all_mathml_is_valid(pages, site):
    text = "".join(p.read_text("utf-8") for p in (*pages.glob("*.html"), *site.rglob("*.html")))
    equations = re.findall("<math[ >].*?</math>", text, re.S)
    assert len(equations) > 1500
    for equation in equations:
        for node in ElementTree.fromstring(equation).iter():
            assert node.tag in ROWS or len(node) == ARITY[node.tag], equation
            assert node.get("mathvariant", "normal") == "normal", equation
            assert node.tag != "msup" or node[0].text != ")" or node[0].get("minsize"), equation


@pytest.mark.parametrize(
    "name", [pytest.param(own, marks=[pytest.mark.slow] * (own == "explain")) for own in NAMES]
)
def test_a_page_fits_a_telephone_and_loses_nothing_in_print(pages, browser, name):
    page = browser(pages / f"{name}.html")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(TOO_WIDE, "html") == []
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4, "height": 1000})
    assert page.evaluate(TOO_WIDE, "html, .equation, .table") == []
    lost = (
        "[...document.links].map((a) => a.hash).filter((h) => !document.getElementById(h.slice(1)))"
    )
    assert page.evaluate(lost) == []


@pytest.mark.slow
def test_equations_are_set_in_the_pages_own_font(pages, site, browser):
    for path in (pages / "explain.html", site / "derivations/matrix.html"):
        page = browser(path)
        page.evaluate("document.fonts.ready")
        tools = page.context.new_cdp_session(page)
        tools.send("DOM.enable")
        tools.send("CSS.enable")
        where = {
            "nodeId": tools.send("DOM.getDocument")["root"]["nodeId"],
            "selector": "mi, mo, mn",
        }
        nodes = tools.send("DOM.querySelectorAll", where)["nodeIds"]
        texts = page.evaluate(
            "[...document.querySelectorAll('mi, mo, mn')].map((e) => e.textContent)"
        )
        for text, node in dict(zip(texts, nodes, strict=True)).items():
            fonts = tools.send("CSS.getPlatformFontsForNode", {"nodeId": node})["fonts"]
            assert all(font["isCustomFont"] for font in fonts), text
        # A bracket grows with its matrix only in a font that was made for mathematics.
        ratio = """() => { const rows = document.querySelector('mtable');
            return rows.previousSibling.getBoundingClientRect().height / rows.clientHeight }"""
        assert page.evaluate(ratio) > 0.8


@pytest.mark.slow
def test_the_contents_list_every_result(pages, browser):
    page = browser(pages / "explain.html")
    assert page.locator("nav a").all_inner_texts() == page.locator("h2").all_inner_texts() != []


def test_every_subject_is_in_a_table_that_sorts(pages, browser):
    table = browser(pages / "diagnose.html").locator(".sortable").first

    def column(k):
        return table.locator(f"td:nth-child({k})").all_inner_texts()

    assert column(1) == [f"site-{k}" for k in range(40)]
    before = dict(zip(column(1), column(2), strict=True))
    for is_descending in (False, True):
        table.locator("button").nth(1).click()
        values = [float(text.replace("−", "-")) for text in column(2)]
        assert values == sorted(values, reverse=is_descending)
    assert dict(zip(column(1), column(2), strict=True)) == before
    table.locator("button").first.click()
    assert column(1) == list(before)


def test_several_runs_open_with_the_worst_verdict_and_a_line_each(pages, browser):
    page = browser(pages / "audits.html")
    first = page.locator(".verdict").first.inner_text()
    assert first == "fault: of 3 runs, 1 has a fault, 1 passes, 1 could not be read."
    verdicts = page.locator("table").first.locator("td:first-child").all_inner_texts()
    assert verdicts == ["pass", "fault", "not read"]


def test_after_back_the_explorers_numbers_are_those_of_its_sliders(pages, browser):
    page = browser(pages / "explore.html")
    page.locator("#s2").fill("0.09")
    page.goto((pages / "key.html").as_uri())
    page.go_back()
    page.wait_for_timeout(300)
    assert (page.input_value("#s2"), page.inner_text("#retained")) == ("0.09", "0.500")


@pytest.mark.slow
@pytest.mark.parametrize(("word", "name"), [("ETASHRINKSD", "auditing"), ("--subject", "commands")])
def test_the_sites_search_works_from_a_folder(site, browser, word, name):
    page = browser(site / "index.html")
    page.fill(".sidebar-search", word)
    page.press(".sidebar-search", "Enter")
    page.locator(f"ul.search li:nth-child(-n+4) a[href^='{name}.html']").first.click()
    page.wait_for_url(f"**/{name}.html*")
    assert word in page.inner_text(":target")


@pytest.mark.slow
def test_the_site_fits_a_telephone_and_loses_no_equation_in_print(site, browser):
    paths = sorted(site.rglob("*.html"))
    assert paths
    for path in paths:
        page = browser(path)
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate(TOO_WIDE, "html") == [], path
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4, "height": 1000})
        assert page.evaluate(TOO_WIDE, ".equation") == [], path
        page.close()
