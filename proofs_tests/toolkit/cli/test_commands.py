import json
import shlex
import subprocess
import sys

import pytest

from etaproof.documents import shell

SECONDS = 4 if sys.platform == "linux" else 20  # the first call includes the start
RIGHT = "def f(z, s2, omega2):\n    return omega2 / (omega2 + s2) * z\n"


def test_prove_lists_everything_and_shows_the_steps_of_what_is_named(cli):
    facts = json.loads(cli("prove", "--json").stdout)
    assert (facts["schema_version"], facts["verdict"]) == (1, "proved")
    assert {result["verdict"] for result in facts["results"]} == {"proved", "refuted"}
    done = cli("prove", "ebe-covariance", "plug-in-is-average")
    assert done.returncode == 0
    for words in ("Proved: η̂ is Kz", "= Ω − C", "the left side is 5 exp(2/25)"):
        assert words in done.stdout


def test_faults_shows_a_formulas_refutation(cli):
    assert "refuted: posterior: mean is (Ω + R)⁻¹ Ω z" in cli("faults", "product-order").stdout


@pytest.mark.parametrize(
    ("source", "status", "verdict"),
    [
        (RIGHT, 0, "pass"),
        (
            "import os; print('loaded')\n"
            + RIGHT.replace("return", "os.write(1, b'{}\\n'); return"),
            0,
            "pass",
        ),
        ("from helper import f", 0, "pass"),
        (RIGHT.replace("omega2 /", "s2 /"), 1, "fault"),
        ("import os\n" + RIGHT.replace("return", "z < 0 and os.abort(); return"), 1, "fault"),
        (RIGHT.replace("return", "z < 0 and 9**9**9; return"), 3, "undecided"),
    ],
)
def test_the_exit_status_and_json_follow_the_verdict(cli, tmp_path, source, status, verdict):
    (tmp_path / "my code").mkdir()
    (tmp_path / "my code" / "numerics.py").write_text(source)
    (tmp_path / "my code" / "helper.py").write_text(RIGHT)
    done = cli("check", "scalar", "my code/numerics.py:f", "--json", "--timeout", SECONDS)
    facts = json.loads(done.stdout)
    assert (done.returncode, facts["verdict"]) == (status, verdict)
    assert (facts["counterexample"] is None) == (verdict == "pass")
    assert sorted(path.name for path in (tmp_path / "my code").iterdir()) == [
        "helper.py",
        "numerics.py",
    ]


def pasted_code(line):
    return (
        line.partition("-c ")[2][1:-1].replace("''", "'")
        if shell.IS_WINDOWS
        else shlex.split(line)[2]
    )


def test_the_lines_to_paste_reproduce_the_counterexample_and_the_report(cli, tmp_path):
    (tmp_path / "it's.py").write_text(RIGHT.replace("omega2 /", "s2 /"))
    words = ["check", "scalar", "it's.py:f", "--json", "--report", "e.html", "--junit", "e.xml"]
    facts = json.loads(cli(*words).stdout)
    assert facts["repeat"] == shell.command_line(["etaproof", *words[:4]])
    assert "weights-swapped" in (tmp_path / "e.html").read_text("utf-8")
    assert "weights-swapped" in (tmp_path / "e.xml").read_text("utf-8")
    pasted = [sys.executable, "-c", pasted_code(facts["counterexample"]["reproduce"])]
    observed = float(subprocess.check_output(pasted, cwd=tmp_path))
    assert observed == facts["counterexample"]["observed"]["mean"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("prove nonsense", "no result named 'nonsense'"),
        ("faults nonsense", "no fault named 'nonsense'"),
        ("check nonsense good.py:f", "no contract named"),
        ("check scalar", "either a TARGET"),
        ("check scalar good.py", "must be FILE.py:FUNCTION"),
        ("check scalar absent.py:f", "no file absent.py"),
        ("check scalar absent:f", "No module named 'absent'"),
        ("check scalar good.py:g", "no function named g"),
        ("check scalar broken.py:f", "SyntaxError"),
        ("check correlation good.py:f", "cannot take (x, y)"),
        ("check scalar good.py:f --report good.py", "must end in .html"),
        ("check scalar good:f --junit good.py", "must end in .xml"),
        ("check scalar good.py:f --report absent/e.html", "no folder absent"),
        ("check scalar --command absent", "cannot be started"),
        ("cases scalar -o .", "not an empty folder"),
        ("grade . answers.csv", "has no cases.json"),
    ],
)
def test_bad_input_gives_status_2_and_changes_nothing(cli, tmp_path, words, message):
    files = {"good.py": RIGHT, "broken.py": "def f(:"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = cli(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()} == files


def test_cases_then_grade(cli):
    assert cli("cases", "correlation", "-o", "set one").returncode == 0
    assert cli("grade", "set one", "set one/certified/values.csv").returncode == 0
    assert cli("grade", "set one", "set one/answers-template.csv").returncode == 3
    assert (
        cli(
            "grade", "set one", "set one/certified/values.csv", "--report", "set one/cases.json"
        ).returncode
        == 2
    )


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "etaproof", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not any(name in imports for name in ("numpy", "sympy", "numba", "hypothesis"))
