"""Targets that misbehave, in this process and in one of their own."""

import sys
import textwrap
import time
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import right
import wrong

from etaproof import InputError, check


def at_three(behaviour):
    return lambda z, R, omega: behaviour(z) if len(z) == 3 else wrong.posterior(z, R, omega)


def spin(_):
    while True:
        try:
            time.sleep(10)
        except Exception:
            continue


@pytest.mark.parametrize(
    ("behaviour", "verdict", "words"),
    [
        (lambda z: 1 / 0, "fault", "raised ZeroDivisionError"),
        (lambda z: sys.exit(0), "fault", "raised SystemExit"),
        (lambda z: (z * np.nan, np.eye(3)), "fault", "returned NaN in mean"),
        (lambda z: z[:2], "fault", r"shape (2,), where (3,) was due"),
        (lambda z: (z, z), "fault", r"cov with shape (3,), where (3, 3) was due"),
        (lambda z: z, "fault", "left out cov"),
        (lambda z: None, "fault", "mean with shape ()"),
        (lambda z: "0.5", "fault", "where numbers were due"),
        (lambda z: z * 1j + 1, "fault", "where numbers were due"),
        (lambda z: {"eta": z}, "fault", "nothing named 'mean'"),
        (spin, "undecided", "timed out"),
    ],
)
def test_misbehaviour_gets_a_verdict_that_says_so_with_the_input(behaviour, verdict, words):
    report = check("posterior", at_three(behaviour), timeout=0.5)
    assert report.verdict == verdict
    assert not report
    assert words in repr(report)
    assert len(report.counterexample.arguments["z"]) == 3


def test_printing_is_kept_off_the_screen_and_noted(capsys):
    report = check("scalar", lambda *given: print("\x1b[2Jhello") or right.scalar_retained(*given))
    assert (report.verdict, capsys.readouterr().out) == ("pass", "")
    assert "hello" in repr(report)
    assert "\x1b" not in repr(report)


class Fit(NamedTuple):
    mean: object
    cov: object
    iterations: int


@pytest.mark.parametrize(
    "wrap",
    [
        lambda mean, cov: [mean.tolist(), cov.tolist()],
        lambda mean, cov: (pd.Series(mean), pd.DataFrame(cov)),
        lambda mean, cov: Fit(mean[:, None], cov, 3),
        lambda mean, cov: {"Mean": mean, "cov": cov, "other": "text"},
        lambda mean, cov: tuple(mean),
        lambda mean, cov: (mean, None),
        lambda mean, cov: (np.squeeze(mean), np.squeeze(cov)),
    ],
)
def test_answers_may_come_in_any_usual_container(wrap):
    assert check("posterior", lambda *given: wrap(*wrong.posterior(*given))).verdict == "pass"


@pytest.fixture
def program(tmp_path):
    """A scalar adapter, with `body` run for each case before it answers."""

    def write(body="", start=""):
        path = tmp_path / "my adapter.py"
        lines = [
            "import json, os, subprocess, sys, time",
            f"open({str(tmp_path / 'starts')!r}, 'a').write('x')",
            start,
            "for line in sys.stdin:",
            "    z, s2, omega2 = (json.loads(line)[k] for k in ('z', 's2', 'omega2'))",
            textwrap.indent(body, "    "),
            "    print(json.dumps({'mean': [omega2 / (omega2 + s2) * z]}), flush=True)",
        ]
        path.write_text("\n".join(lines))
        return [sys.executable, "-S", str(path)]

    return write


def test_a_program_is_started_once_and_its_counterexample_is_minimised(program, tmp_path):
    report = check("scalar", command=program("s2, omega2 = s2**0.5, omega2**0.5"))
    assert report.causes == ["sd-for-variance"]
    assert all(value == round(float(value)) for value in report.counterexample.arguments.values())
    assert (tmp_path / "starts").read_text("utf-8") == "x"


def test_a_programs_chatter_is_noted_and_does_no_harm(program):
    body = "print('working {', 1); print('[1] ', end=''); sys.stderr.write('w' * 5000)"
    report = check("scalar", command=program(body, "print('Welcome')"))
    assert report.verdict == "pass"
    assert "Welcome" in report.notes[0]


@pytest.mark.parametrize(
    ("body", "verdict", "words"),
    [
        ("if z < -50: sys.exit('negative z!')", "fault", "negative z!"),
        ("if z < -50: os.abort()", "fault", "crashed"),
        ('if z < -50: print(\'{"error": "no"}\', flush=True); continue', "fault", "an error: no"),
        ('if z < -50: print(\'{"mean": "NA"}\', flush=True); continue', "fault", "returned NaN"),
        ("sys.exit('no such package')", "undecided", "no such package"),
        ("time.sleep(100)", "undecided", "does it flush"),
        ("while True: print('x' * 999)", "undecided", "printed over 4,000,000 bytes"),
        ("while True: sys.stdout.write('x' * 999)", "undecided", "printed over 4,000,000 bytes"),
        ("if s2 == 0: sys.exit('exact')", "pass", "In extreme case"),
    ],
)
def test_a_program_that_misbehaves_gets_a_verdict_that_says_so(program, body, verdict, words):
    report = check("scalar", command=program(body), seed=1, timeout=2)
    assert report.verdict == verdict
    assert words in repr(report)


def test_a_crashing_input_is_minimised(program):
    example = check("scalar", command=program("if z > 50: os._exit(1)")).counterexample
    assert example.is_minimised
    assert example.arguments["z"] > 50


def test_nothing_that_a_program_started_is_left_running(program, tmp_path):
    # The grandchild's parent has ended, so no walk from the program would find it.
    last = f"import time; time.sleep(6); open({str(tmp_path / 'alive')!r}, 'w')"
    last = f"open({str(tmp_path / 'born')!r}, 'w'); {last}"
    middle = f"import subprocess, sys; subprocess.Popen([sys.executable, '-S', '-c', {last!r}])"
    start = f"subprocess.run([sys.executable, '-S', '-c', {middle!r}])"
    report = check("scalar", command=program("time.sleep(100)", start), timeout=4)
    time.sleep(max((tmp_path / "born").stat().st_mtime + 6.5 - time.time(), 0))
    assert (report.verdict, (tmp_path / "alive").exists()) == ("undecided", False)


@pytest.mark.parametrize("mark", "'\"")
def test_a_command_may_quote_a_path_with_spaces(program, mark):
    assert check("scalar", command=" ".join(f"{mark}{word}{mark}" for word in program()))


@pytest.mark.parametrize("command", ["no-such-program-here", "", "unclosed 'quote"])
def test_a_command_that_cannot_start_is_bad_input(command):
    with pytest.raises(InputError):
        check("scalar", command=command)


def test_parameters_with_the_contracts_names_may_come_in_any_order():
    assert check("scalar", lambda omega2, *, s2, z: right.scalar_retained(z, s2, omega2))
