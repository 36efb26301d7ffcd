"""Mutation scores of the proof checker, the Gaussian numerics and the verdict logic.

    python benchmarks/mutation.py [group ...] [--keep FOLDER] [--workers N]

Needs mutmut 3 and the `test` extra. The checkout is only read: mutmut works on a scratch copy.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = {
    "toolkit": "etaproof",
    "derivations": "etaproof/derivations",
    "numerics": "etaproof/numerics",
}
KILLED, SURVIVED, TIMED_OUT = (1, 3), (0, 5, 33), (24, -24, 36, 152, 255)  # mutmut's exit codes

# Each mutant runs in a fork of a process that has run the tests once, so a cached answer would
# hide it. Shrinking a failure only costs time.
CONFTEST = """

settings.register_profile("mutation", settings.default, phases=["explicit", "generate"])
settings.load_profile("mutation")


def pytest_sessionstart():
    for name, module in list(sys.modules.items()):
        for value in list(vars(module).values()) if ".prover." in name else ():
            if hasattr(value, "cache_clear"):
                value.cache_clear()
"""


@dataclass(frozen=True)
class Group:
    """Modules, and quick tests of them. A survivor costs a run of every test that reaches it."""

    folder: str
    modules: tuple[str, ...]
    tests: tuple[str, ...]
    left_out: tuple[str, ...] = ()


PROVER_TESTS = tuple(
    f"derivations/test_{name}.py"
    for name in (
        *(
            "rules_against_values",
            "ranges_against_values",
            "joining_theorems",
            "laws",
            "edges_of_rules",
            "kernel_rules",
            "signs_and_conditions",
        ),
        *("binders", "sums", "integrals", "expectations", "textbook_claims"),
        *("refuter", "prover", "soundness"),
    )
)
SLOW_PROVER_TESTS = ("long_search",)
GAUSSIAN_TESTS = (
    "numerics/gaussian/test_gaussian_edges.py",
    "numerics/gaussian/test_scalar.py",
    "numerics/gaussian/test_gaussian.py",
    "numerics/gaussian/test_linear.py",
)
# numba cannot compile the functions through which mutmut switches its mutants.
COMPILING_TESTS = ("compiled", "large_call", "loads_neither")
KERNEL = {
    "logic": "theorem logic instances working_out binding",
    "algebra": "matrices polynomial translation building conditions scalar_algebra",
    "theories": "scalars bounds traces determinants blocks order calculus limits",
    "ranges": "ranges linearity sums integrals vector_integrals",
    "moments": "expectations joint_normal strands",
}
GROUPS = {
    **{
        name: Group(
            "derivations/prover/kernel", tuple(modules.split()), PROVER_TESTS, SLOW_PROVER_TESTS
        )
        for name, modules in KERNEL.items()
    },
    "refuter": Group(
        "derivations/prover/refutation", ("refuter", "writing_out"), PROVER_TESTS, SLOW_PROVER_TESTS
    ),
    "proving": Group("derivations/prover", ("verdicts",), PROVER_TESTS, SLOW_PROVER_TESTS),
    "gaussian": Group(
        "numerics/gaussian", ("scalar", "posterior", "linear"), GAUSSIAN_TESTS, COMPILING_TESTS
    ),
    "elimination": Group("numerics/gaussian", ("elimination",), GAUSSIAN_TESTS, COMPILING_TESTS),
    "judging": Group(
        "conformance", ("judging", "outcome"), ("toolkit/conformance/test_judging.py",)
    ),
    "auditing": Group(
        "auditing",
        ("modes", "means", "objectives", "file_checks", "tolerances", "mixtures"),
        tuple(
            f"toolkit/auditing/test_{name}.py"
            for name in ("allowances", "methods", "run_files", "mixtures", "made_runs")
        ),
        ("command", "example", "manuals", "several_runs", "stays_text", "cut_short"),
    ),
}


def lay_out(group: Group, scratch: Path) -> None:
    """mutmut names a mutant by its path, so the three folders become one package."""
    skipped = shutil.ignore_patterns("__pycache__")
    for source, target in {**PACKAGES, "proofs_tests": "proofs_tests"}.items():
        shutil.copytree(ROOT / source, scratch / target, ignore=skipped, dirs_exist_ok=True)
    with (scratch / "proofs_tests/conftest.py").open("a") as conftest:
        conftest.write(CONFTEST)
    options = ["--import-mode=importlib", "--assert=plain", "--tb=no", "-p", "no:cacheprovider"]
    options += ["-m", "not slow", "-k", " and ".join(f"not {name}" for name in group.left_out)]
    settings = {
        "source_paths": ["etaproof"],
        "only_mutate": [f"etaproof/{group.folder}/{module}.py" for module in group.modules],
        "also_copy": ["proofs_tests"],
        "pytest_add_cli_args": options,
        "pytest_add_cli_args_test_selection": [f"proofs_tests/{test}" for test in group.tests],
        "timeout_multiplier": 3.0,
        "timeout_constant": 2.0,
        "track_dependencies": False,
        "use_git_change_detection": False,
    }
    lines = [
        "[tool.pytest.ini_options]",
        'pythonpath = ["proofs_tests/support"]',
        'filterwarnings = ["error::RuntimeWarning"]',
        'markers = ["slow"]',
        "[tool.mutmut]",
        *(f"{name} = {json.dumps(value)}" for name, value in settings.items()),
    ]
    (scratch / "pyproject.toml").write_text("\n".join(lines) + "\n")


def mutate(scratch: Path, workers: int, *mutants: str) -> None:
    command = [sys.executable, "-m", "mutmut", "run", "--max-children", str(workers), *mutants]
    quiet = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"}
    log = scratch / "mutmut.log"
    with log.open("w") as stream:
        done = subprocess.run(
            command, cwd=scratch, env=os.environ | quiet, stdout=stream, stderr=stream
        )
    if done.returncode:
        sys.exit(f"mutmut failed:\n{log.read_text()[-3000:]}")


def exit_codes(group: Group, module: str, scratch: Path) -> dict[str, int | None]:
    record = scratch / "mutants/etaproof" / group.folder / f"{module}.py.meta"
    return json.loads(record.read_text())["exit_code_by_key"]


def row(name: str, codes: list[int | None]) -> str:
    killed, timed_out, survived = (
        sum(code in kind for code in codes) for kind in (KILLED, TIMED_OUT, SURVIVED)
    )
    other = len(codes) - killed - timed_out - survived
    counts = "".join(f"{count:>10}" for count in (len(codes), killed, timed_out, survived, other))
    return f"{name:<36}{counts}{(killed + timed_out) / len(codes):>10.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--keep", type=Path, help="a new folder, to look at the survivors in")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.groups) - GROUPS.keys():
        parser.error(f"no group is named {', '.join(sorted(unknown))}")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists, and mutmut would reuse the results in it")
    titles = ("mutants", "killed", "timed out", "survived", "other", "score")
    print(f"{'module':<36}" + "".join(f"{title:>10}" for title in titles), flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.groups or GROUPS:
            group, scratch = GROUPS[name], (options.keep or Path(temporary)) / name
            lay_out(group, scratch)
            mutate(scratch, options.workers)
            for module in group.modules:
                codes = list(exit_codes(group, module, scratch).values())
                print(row(f"{group.folder}/{module}", codes), flush=True)


if __name__ == "__main__":
    main()
