"""python benchmarks/digits.py: rewrite docs/digits.md with the digits that each library keeps."""

import runpy
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import etaproof

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "digits.md"
MARK = "<!-- Everything below is written by benchmarks/digits.py. -->"


def adapter(package, file, function):
    return f"{package} {version(package)}", runpy.run_path(ROOT / "examples" / file)[function]


def lme4():
    if not shutil.which("Rscript"):
        sys.exit("The page includes lme4, so Rscript with lme4 and jsonlite must be on PATH.")
    number = subprocess.check_output(["Rscript", "-e", "cat(format(packageVersion('lme4')))"])
    return f"lme4 {number.decode()}", ["Rscript", str(ROOT / "examples" / "lme4_ranef.R")]


def targets():
    yield (
        "posterior",
        [
            ("etaproof", etaproof.posterior),
            adapter("numpy", "numpy_solve.py", "posterior"),
            adapter("filterpy", "filterpy_update.py", "posterior"),
        ],
    )
    yield (
        "linear",
        [
            ("etaproof", etaproof.linear_posterior),
            adapter("statsmodels", "statsmodels_mixedlm.py", "random_effects"),
            lme4(),
        ],
    )
    yield (
        "correlation",
        [
            ("etaproof", etaproof.correlation),
            adapter("numpy", "numpy_corrcoef.py", "correlation"),
            adapter("scipy", "scipy_pearsonr.py", "correlation"),
            adapter("pandas", "pandas_summaries.py", "correlation"),
        ],
    )


def column(contract, target):
    how = {"function": target} if callable(target) else {"command": target}
    report = etaproof.check(contract, **how)
    cells = {"Verdict": report.verdict, "The ordinary range": _digits(report.digits)}
    for family in (family for family in report.families if family.grade == "extreme"):
        trials = [trial for trial in report.trials if trial.case.family == family.name]
        if not trials[0].reference.values:
            text = "gives a number" if family.failed else "refuses"
        elif all(trial.answer.trouble for trial in trials):
            text = "no answer"
        else:
            text = _digits(family.digits)
        cells[family.name[0].upper() + family.name[1:]] = text
    return cells


def _digits(digits):
    return " / ".join(f"{value:.1f}" for value in digits.values())


def tables():
    for contract, entries in targets():
        columns = {name: column(contract, target) for name, target in entries}
        yield from ("", f"## `{contract}`", "", f"| | {' | '.join(columns)} |")
        yield "|---" * (len(columns) + 1) + "|"
        for row in columns["etaproof"]:
            yield f"| {row} | {' | '.join(cells[row] for cells in columns.values())} |"


if __name__ == "__main__":
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text("\n".join([introduction + MARK, *tables(), ""]), encoding="utf-8")
