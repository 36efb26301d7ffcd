"""Damaged, oversized and interrupted work ends in a verdict or a message, and leaves nothing."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from garbling import garbled
from nonmem_runs import write_run

import etaproof
from etaproof.derivations.time_limit import time_limit
from etaproof.teaching.classes import mark_class

STEPS = "spd A, B; vector z\nlet K = A (A + B)^-1\nz' K B z = z' (A^-1 + B^-1)^-1 z\n= z' B K' z"


@pytest.fixture
def readers(tmp_path):
    """For each file, what reads it."""
    control = write_run(tmp_path / "nonmem", count=5)
    tables = shutil.copytree(etaproof.example_run(), tmp_path / "tables")
    (steps := tmp_path / "steps.txt").write_text(STEPS)
    (answers := tmp_path / "class.csv").write_text("student,sheet,1a,1b,1c\nA,0,0.1,0.2,0.3\n")
    return {
        **dict.fromkeys(control.parent.iterdir(), lambda: etaproof.audit(control)),
        **dict.fromkeys(tables.iterdir(), lambda: etaproof.audit(tables)),
        steps: lambda: etaproof.check_steps(steps.read_text("utf-8")),
        answers: lambda: mark_class(answers, 0, ["one-effect"]),
    }


@pytest.mark.parametrize("rounds", [12, pytest.param(300, marks=pytest.mark.slow)])
def test_damaged_files_give_a_result_or_a_message(readers, rounds):
    for path, read in readers.items():
        whole, refused = path.read_text("utf-8"), 0
        for seed in range(rounds):
            path.write_text(garbled(whole, random.Random(f"{path.name} {seed}")))
            try:
                with time_limit(60):
                    assert repr(read())
            except etaproof.InputError:
                refused += 1
        path.write_text(whole)
        assert refused or path.suffix == ".lst", f"no damage to {path.name} was noticed"


def test_an_eta_at_the_end_of_the_floats_is_no_pass(tmp_path):
    folder = shutil.copytree(etaproof.example_run(), tmp_path / "run")
    text = (folder / "eta.csv").read_text("utf-8")
    (folder / "eta.csv").write_text(text.replace("0.112287256095137", "1e308"))
    assert etaproof.audit(folder).verdict == "fault"


def test_ids_in_another_encoding_are_not_merged(root, tmp_path):
    rows = ["ID,TIME,AMT,DV,WT", "Müller,0,100,.,70", "Müller,1,0,2,70", "Möller,0,100,.,70"]
    (tmp_path / "data.csv").write_text("\n".join(rows), "cp1252")
    found = etaproof.estimate(root / "examples/oral.toml", tmp_path / "data.csv")
    assert list(found.ids) == ["Müller", "Möller"]


def test_a_separator_at_the_end_of_each_line_changes_nothing(tmp_path):
    folder = shutil.copytree(etaproof.example_run(), tmp_path / "run")
    for path in folder.glob("*.csv"):
        path.write_text(path.read_text("utf-8").replace("\n", ",\n"))
    assert etaproof.audit(folder).reason == etaproof.audit(etaproof.example_run()).reason


PRED = "$PROB\n$INPUT ID DV\n$DATA d.csv\n$THETA 1\n$OMEGA 1\n$SIGMA 1\n$PRED\n"
DOUBLING = "\n".join(f"let a{k + 1} = (a{k} + x)(a{k} - y)" for k in range(60))
TOO_MUCH = {
    "long steps": ("steps", "a.txt", "x = x\n" * 100_000),
    "doubling steps": ("steps", "a.txt", f"{DOUBLING}\na60 = 1"),
    "deep toml": ("estimate", "a.toml", "format = 1\na = " + "[" * 50_000),
    "deep formula": ("estimate", "a.mod", f"{PRED}Y = {'(' * 9000}ETA(1){')' * 9000} + EPS(1)"),
    "deep blocks": ("estimate", "a.mod", PRED + "IF (DV.GT.0) THEN\n" * 9000 + "ENDIF\n" * 9000),
    "tower": ("estimate", "a.mod", f"{PRED}Y = 9**9**9**9 + ETA(1) + EPS(1)"),
    "wide omega": ("estimate", "a.mod", f"{PRED}Y = ETA(1) + EPS(1)\n$OMEGA (0.1)x999999999"),
    "deep json": ("diagnose", "a.json", "[" * 200_000),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_input_past_a_limit_is_refused_within_2_gb_and_20_s_of_processor(name, tmp_path):
    def capped():
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    verb, file, text = TOO_MUCH[name]
    (tmp_path / file).write_text(text)
    (tmp_path / "d.csv").write_text("1,1\n")
    done = subprocess.run(
        [sys.executable, "-m", "etaproof", verb, tmp_path / file],
        capture_output=True,
        encoding="utf-8",
        preexec_fn=capped if os.name == "posix" else None,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr[-500:]
    assert len(done.stderr) < 500


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_file_and_no_child(stop, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, time\nopen('pid', 'w').write(str(os.getpid()))\ntime.sleep(100)"
    )
    words = ["check", "scalar", "--command", f"{sys.executable} slow.py", "--report", "e.html"]
    with subprocess.Popen(
        [sys.executable, "-m", "etaproof", *words],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        child = 0
        while not child and process.poll() is None:
            time.sleep(0.1)
            with suppress(OSError, ValueError):
                child = int((tmp_path / "pid").read_text("utf-8"))
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + stop
    assert {path.name for path in tmp_path.iterdir()} == {"slow.py", "pid"}
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_an_interrupt_while_writing_keeps_the_old_file(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    etaproof.explain("scalar-mean", title="Old").write(old := tmp_path / "a.md")
    document = etaproof.explain("scalar-mean")
    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        document.write(old)
    assert [path.read_text("utf-8")[:5] for path in tmp_path.iterdir()] == ["# Old"]
