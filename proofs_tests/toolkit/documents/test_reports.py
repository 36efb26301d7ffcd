"""One document for each feature, in every format; and nothing of a user's written over."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from nonmem_runs import change_cell, replace_in, write_run

import etaproof
from etaproof.documents import shell
from etaproof.documents.document import Document
from etaproof.documents.files import write_files
from etaproof.readers.nonmem.control import problems_in
from etaproof.readers.nonmem.eta_names import eta_labels

ENDINGS = [".html", ".md", ".tex", ".txt", ".docx"]


def written(result, path):
    if path.suffix == ".docx" and not shutil.which("pandoc"):
        pytest.skip("pandoc is not installed")
    result.write(path)
    if path.suffix == ".docx":
        return re.sub("<.*?>", "", zipfile.ZipFile(path).read("word/document.xml").decode())
    return path.read_text("utf-8")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    run = write_run(tmp_path_factory.mktemp("a_run"), count=8)
    change_cell(run.with_suffix(".phi"), 4, 2, lambda _: 0.71717)
    return {
        "swapped": etaproof.check("scalar", lambda z, s2, omega2: z * s2 / (omega2 + s2)),
        "0.71717": etaproof.audit(run),
        "Retained of": etaproof.diagnose([[-1, -1], [0, 0], [1, 1], [4, 0]], [2, 2], [[1, 1]] * 4),
        "line 1 is wrong": etaproof.check_steps("(a + b)^2 = a^2 + b^2"),
    }


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_report_is_in_the_format_of_its_ending(results, tmp_path, ending):
    starts = {".html": "<!doctype html>", ".md": "# ", ".tex": r"\documentclass"}
    for k, (words, result) in enumerate(results.items()):
        text = written(result, tmp_path / f"{k}{ending}")
        assert text.startswith(starts.get(ending, ""))
        assert words in text
        assert all((tmp_path / name).is_file() for name in re.findall(r"etaproof-fig.*?png", text))
        if ending == ".tex" and shutil.which("pdflatex"):
            command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", f"{k}.tex"]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
            assert done.returncode == 0, done.stdout[-1500:]
            assert not re.search(r"Overfull \\hbox \([0-9]{2}", done.stdout)


def test_an_audit_shows_the_files_value_with_each_recomputed_one(tmp_path):
    run = write_run(tmp_path)
    printed = re.search(r"ETASHRINKSD\(%\) +(\S+)", run.with_suffix(".lst").read_text("utf-8"))[1]
    value = f"{float(printed):.5g}"
    assert re.search(
        rf"ETASHRINKSD +run1.lst +{value} .*\n +recomputed +{value[:4]}", repr(etaproof.audit(run))
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "labels"),
    [
        ("CL=MU_1+ETA(1)\nIF (WT>0) V = MU_2+ETA( 2 )\nY=CL+V*TIME", ["CL", "V"]),
        ("E1=ETA(1)\nE2=ETA(2)\nBASE=MU_1+ETA(1)\nY=BASE+(MU_2+E2)*TIME", ["BASE", "E2"]),
        ("F1=MU_1+ETA(1)+(MU_2+ETA(2))*TIME\nY=F1", ["ETA(1)", "ETA(2)"]),
        ("A1=MU_1+THETA(1)*0\nY=A1+ETA(1)+(MU_2+ETA(2))*TIME", ["ETA(1)", "ETA(2)"]),
        (
            "$ABBR REPLACE ETA(SLOPE)=ETA(2)\n$PRED\nS=MU_2+ETA(SLOPE)\nY=MU_1+ETA(1)+S*TIME",
            ["ETA(1)", "SLOPE"],
        ),
        ("E1=ETA(1)\nCL=MU_1+E1\nV=MU_2+0*ETA(1)+&\nETA(2)\nY=CL+V*TIME", ["CL", "V"]),
        (
            "$ABBR REPLACE THETA(WT)=THETA(1,2)\n$PRED\nA1=MU_1+ETA(1)\nY=A1+(MU_2+ETA(2))*TIME",
            ["A1", "ETA(2)"],
        ),
    ],
)
def test_etas_carry_the_models_names(cli, tmp_path, code, labels):
    run = write_run(tmp_path)
    for path in (run, run.with_suffix(".lst")):
        replace_in(path, "Y = MU_1 + ETA(1) + (MU_2 + ETA(2))*TIME", code)
    (table,) = json.loads(cli("audit", run, "--json").stdout)["tables"]
    assert (table["labels"], table["etas"], table["verdict"]) == (
        labels,
        ["ETA(1)", "ETA(2)"],
        "pass",
    )
    for source in (run, etaproof.estimate(run)):
        assert f"The EBEs of {' and '.join(labels)} correlate" in repr(etaproof.diagnose(source))


@pytest.mark.parametrize(
    ("code", "omega", "names"),
    [
        ("CL=1+ETA(1)\nV=1+ETA(2)", "1 ; IVCL\n1 ; 2. IIV_V", "CL V"),
        ("CL=1+ETA(1)\nV=1+ETA(2)", "1 ; V\n1 ; CL", "CL V"),
        (
            "T1=1+ETA(1)\nT2=1+ETA(2)",
            "BLOCK(2) 1 ; BSV_CL\n0 ; both\n1 ; [P] BSV_V",
            "BSV_CL BSV_V",
        ),
        ("K=ETA(1)+ETA(2)", "BLOCK(1) 1 ; IOV\n$OMEGA BLOCK(1) SAME ; OMEGA(2,2)", "IOV ETA(2)"),
        ("CL=ETA(1)+ETA(2)/2\nV=1+ETA(2)", "1 1 ; which?", "CL V"),
        ("Q=ETA(1)/2\nCL=1+ETA(1)\nV=1+ETA(2)", "1 1", "ETA(1) V"),
    ],
)
def test_comments_name_the_etas_that_the_code_does_not(code, omega, names):
    (problem,) = problems_in(f"$PROB\n$PRED\n{code}\n$OMEGA {omega}", Path("a.mod"))
    assert [eta_labels(problem).get(k, k) for k in ("ETA(1)", "ETA(2)")] == names.split()


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_report_is_replaced_until_someone_has_worked_on_it(tmp_path, ending):
    path = tmp_path / f"r{ending}"
    written(Document("First", ["one"]), path)
    if ending != ".docx":  # as Git does on Windows
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "two" in written(Document("Second", ["two"]), path)
    path.write_bytes(
        edited := path.read_bytes().replace(b"two", b"mine").replace(b"word/", b"Word/")
    )
    with pytest.raises(etaproof.InputError, match="may hold your own work"):
        Document("Third", []).write(path)
    assert path.read_bytes() == edited


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("estimate run1.mod -o run1.phi", "must end in .csv"),
        ("estimate run1.mod -o data.csv", "is an input"),
        ("estimate run1.mod -o class.csv", "own work"),
        ("estimate run1.mod -o new.csv --predictions class.csv", "own work"),
        ("exercises -o new.html --template class.csv", "own work"),
        ("steps notes.txt --csv class.csv", "own work"),
        ("audit run1.mod --report run1.lst", "must end in"),
        ("audit run1.mod --report notes.txt", "own work"),
        ("audit run1.mod --report r.pdf", "must end in"),
        ("diagnose run1.mod -o notes.txt", "own work"),
        ("explain scalar-mean -o notes.txt", "own work"),
    ],
)
def test_no_command_replaces_a_users_file(cli, tmp_path, words, message):
    write_run(tmp_path)
    (tmp_path / "class.csv").write_text("student,sheet,1a,1b\nA,0,0.2,0.08\n")
    (tmp_path / "notes.txt").write_text("a + a = 2a\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli(*words.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_command_can_be_run_again(cli, tmp_path):
    write_run(tmp_path)
    for more in ([], ["--conditional"]):
        assert (
            cli("estimate", "run1.mod", "-o", "e.csv", "--predictions", "p.csv", *more).returncode
            == 0
        )
        assert cli("exercises", "--template", "t.csv", "-o", "s.md").returncode == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda path: path.write_bytes(path.read_bytes().replace(b"1", b"7")),
        lambda path: path.write_bytes(path.read_bytes().rstrip() + b" and a note"),
        lambda path: path.chmod(0o444),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "r.html"])
def test_any_edit_keeps_a_file_from_being_replaced(tmp_path, name, change):
    for text in ("a,b\n0,0\n", "a,b\n1,2\n"):
        write_files({tmp_path / name: text})
    change(tmp_path / name)
    with pytest.raises(etaproof.InputError):
        write_files({tmp_path / name: "a,b\n3,4\n"})


def test_a_report_of_estimates_has_every_subject_and_its_sources(cli, tmp_path):
    cli("estimate", write_run(tmp_path, count=40), "--report", "e.txt")
    text = (tmp_path / "e.txt").read_text("utf-8")
    assert re.search(r"(?ms)^40 +3 .*SHA-256 of \S*data.csv", text)


@pytest.mark.skipif(not shutil.which("pandoc"), reason="pandoc is not installed")
@pytest.mark.parametrize("text", ["z^2/s^2 = a~b~", "1. one", "(a) one", "a) one", ": a", "| a"])
def test_text_stays_text_in_quartos_markdown(text):
    command, source = (
        ["pandoc", "-f", "markdown", "-t", "html"],
        Document("T", ["x", text])._repr_markdown_(),
    )
    assert f"<p>{text}</p>" in subprocess.check_output(command, input=source, encoding="utf-8")


def test_repeating_an_audit_writes_nothing(cli):
    facts = json.loads(cli("audit", "--report=r.md", "--example", "--json").stdout)
    assert facts["repeat"] == "etaproof audit --example --json"


def test_a_full_disk_is_bad_input_and_replaces_nothing(tmp_path, monkeypatch):
    paths, write = [tmp_path / f"{k}.md" for k in "abc"], Path.write_bytes
    write_files(dict.fromkeys(paths, "old"))

    def filling(path, content):
        if b"large" in content:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", filling)
    with pytest.raises(etaproof.InputError, match=r"b\.md cannot be written: No space"):
        write_files(dict(zip(paths, ["new", "large", "new"], strict=True)))
    assert [path.read_text("utf-8")[:3] for path in tmp_path.iterdir()] == ["old"] * 3


@pytest.mark.parametrize(("claim", "status"), [("a + a = 2a", 0), ("a + a = a", 1)])
def test_a_closed_pipe_changes_no_verdict(claim, status):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "etaproof", "prove", claim]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/full is Linux's")
@pytest.mark.parametrize("words", [["prove", "a = a", "--json"], ["--version"], ["--help"]])
def test_output_to_a_full_disk_is_no_bug(words):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "etaproof", *words]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert re.fullmatch("etaproof: .*No space left on device\n", done.stderr)


def test_redirected_output_is_utf_8(cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "Var(η̂) = Ω − C" in cli("prove", "ebe-covariance").stdout


WORDS = [
    "a b",
    "it's",
    "’",
    "$HOME",
    "`n",
    "a;b",
    "@x",
    "1e3",
    "-a.b",
    "C:\\x y\\",
    "{'z': [1, 2]}",
    "#",
]


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_powershell_takes_each_word_as_it_is(monkeypatch, tmp_path):
    monkeypatch.setattr(shell, "IS_WINDOWS", True)
    code = "import json, sys; print(json.dumps(sys.argv[1:]))"
    (tmp_path / "a.ps1").write_text(
        shell.command_line([sys.executable, "-c", code, *WORDS]), "utf-8"
    )
    assert json.loads(subprocess.check_output(["pwsh", "-File", tmp_path / "a.ps1"])) == WORDS


def test_on_windows_a_backslash_is_part_of_a_path(monkeypatch):
    monkeypatch.setattr(shell, "IS_WINDOWS", True)
    words = shell.split_command(r'''"C:\Program Files\R\Rscript.exe" a\b#.R 'c d\' "O'Neil"''')
    assert words == [r"C:\Program Files\R\Rscript.exe", r"a\b#.R", "c d\\", "O'Neil"]
    assert shell.command_line(words[::3]) == r"& 'C:\Program Files\R\Rscript.exe' 'O''Neil'"
