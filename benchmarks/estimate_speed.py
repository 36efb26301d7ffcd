"""python benchmarks/estimate_speed.py: `estimate` beside nlmixr2, one thread each.

Needs Rscript with nlmixr2est on PATH.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_of, duration, print_machine, print_table, ratio
from workloads import FLIP_FLOP, ORAL, SATURABLE

import etaproof

SCRIPT = Path(__file__).with_name("nlmixr2_fit.R")
PEAK = "import resource as r, sys; print(r.getrusage(r.RUSAGE_SELF).ru_maxrss, file=sys.stderr)"


def nlmixr2(study, form, folder, calls):
    """The whole process's time, each call's, and the etas."""
    numbers = map(str, [*study.theta, *study.omega2, study.sd])
    command = [
        "Rscript",
        SCRIPT,
        form,
        folder / "data.csv",
        folder / "etas.csv",
        str(calls),
        *numbers,
    ]
    started = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    whole, each = time.perf_counter() - started, re.findall(r"seconds ([\d.]+)", output)
    return whole, list(map(float, each)), pd.read_csv(folder / "etas.csv").to_numpy()


def our_process(study, folder, *options):
    """The whole process's time and its peak memory in MB. etaproof caches nothing between runs."""
    (folder / "model.toml").write_text(study.toml())
    code = (
        f"import atexit, etaproof.cli; atexit.register(exec, {PEAK!r}, {{}}); etaproof.cli.main()"
    )
    words = ["estimate", folder / "model.toml", "-o", folder / "ours.csv", *options]
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, check=True)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1000


def rows(folder):
    for name, study, forms in (
        ("Oral, 10,000", ORAL, ["linCmt", "formula"]),
        ("Michaelis-Menten, 1,000", SATURABLE, ["ode"]),
        ("Flip-flop, 1,000", FLIP_FLOP, ["formula"]),
    ):
        model, data = study.model(), study.data(seed=7)
        data.to_csv(folder / "data.csv", index=False)
        later = min(min(nlmixr2(study, form, folder, 4)[1][1:]) for form in forms)
        whole, _, theirs = nlmixr2(study, forms[-1], folder, 1)
        jobs = [
            lambda k=k, m=model, d=data: etaproof.estimate(m, d, starts=k).cov for k in (1, None)
        ]
        single, default = best_of(*jobs)
        timings = {
            "one start, later call": (single, later),
            "default search, later call": (default, later),
        }
        timings["default search, whole first process"] = our_process(study, folder)[0], whole
        for what, (mine, peer) in timings.items():
            yield f"{name}: {what}", duration(mine), duration(peer), ratio(peer / mine)
        found, best = (
            etaproof.estimate(model, data, starts=k)
            for k in (None, 200 if study is FLIP_FLOP else 1)
        )
        gaps = np.abs(theirs - found.eta).max(axis=1)
        if study is FLIP_FLOP:
            missed = (found.deviance > best.deviance + 1e-9).sum()
            yield (
                f"{name}: subjects in a worse mode than 200 starts find",
                missed,
                (gaps > 0.01).sum(),
                "",
            )
        else:
            error = np.abs(study.newton_step(found.eta, data)).max()
            yield f"{name}: largest eta error", f"{error:.0e}", f"{gaps[gaps < 0.01].max():.0e}", ""
    for count in (10_000, 100_000):
        replace(ORAL, subjects=count).data().to_csv(folder / "data.csv", index=False)
        seconds, megabytes = our_process(ORAL, folder)
        yield (
            f"Oral, {count:,}: whole process and its memory",
            f"{duration(seconds)}, {megabytes:.0f} MB",
            "",
            "",
        )


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Workload", "etaproof", "nlmixr2", "Speed-up"], rows(Path(scratch)))
