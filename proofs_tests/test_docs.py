"""The examples in the manual run, and print what it says."""

import doctest
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from etaproof.derivations.functions import NAMED
from etaproof.runs.conventions import TOOLS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
    ]


@pytest.mark.parametrize("block", blocks("pycon"))
def test_python_sessions(block, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(block, {}, "manual", None, 0)
    outcome = doctest.DocTestRunner().run(test)
    assert outcome.attempted > outcome.failed == 0


@pytest.mark.parametrize("block", blocks("console"))
def test_commands(block, cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if ".docx" in block and not shutil.which("pandoc"):
        pytest.skip("pandoc is not installed")
    for command, expected in re.findall(r"^\$ etaproof (.*)\n((?:[^$].*\n)*)", block, re.M):
        output = cli(*shlex.split(command)).stdout.replace(os.sep, "/")
        assert doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS), output


@pytest.mark.parametrize("block", blocks("toml"))
def test_model_text_is_from_an_example(block):
    assert any(block in path.read_text("utf-8") for path in ROOT.glob("examples/*.toml"))


def test_the_listed_functions_are_those_of_model_files():
    table = (
        (ROOT / "docs/models.md")
        .read_text("utf-8")
        .split("| Kind | Functions |")[1]
        .split("\n\n")[0]
    )
    assert set(re.findall(r"`(\w+)[`(]", table)) == set(NAMED["model file"])


@pytest.mark.parametrize("block", blocks("python"))
def test_test_suites(block, tmp_path):
    (tmp_path / "test_mine.py").write_text(block)
    command = [sys.executable, "-m", "pytest", "--hypothesis-seed=0"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_known_tool_is_listed():
    page = (ROOT / "docs/shrinkage.md").read_text("utf-8")
    assert all(f"`{key}`" in page for tool in TOOLS for key in tool.keys)


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run python docs/generate.py"


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_notebooks_run_and_show_equations_and_a_figure(path, tmp_path):
    import nbclient
    import nbformat

    book = nbclient.execute(nbformat.read(path, 4), cwd=tmp_path, timeout=120)
    shown = {
        kind for c in book.cells for out in c.get("outputs", ()) for kind in out.get("data", ())
    }
    assert {"text/markdown", "image/png"} <= shown
