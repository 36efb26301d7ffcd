import csv
import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import right
import wrong

from etaproof import InputError, check, grade, write_cases
from etaproof.conformance.contracts import NAMES

STORED = Path(__file__).parent.parent / "stored"


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    for name in NAMES:
        write_cases(name, folder / name, seed=5)
    return folder


def answered(folder, function, style="{!r}"):
    """The lines of the template, filled in from the files alone as a user would."""
    cases = json.loads((folder / "cases.json").read_text("utf-8"))["cases"]
    header, *rows = csv.reader((folder / "answers-template.csv").read_text("utf-8").splitlines())
    results = {}
    for case in cases:
        try:
            with np.errstate(all="ignore"):
                result = function(*(np.array(value)[()] for value in case["arguments"].values()))
            results[case["id"]] = result if isinstance(result, tuple) else (result,)
        except ValueError, ArithmeticError:
            results[case["id"]] = None

    def cell(case, part, *index):
        if results[case] is None:
            return "NA"
        if part >= len(results[case]):
            return ""
        value = np.asarray(results[case][part], float)
        return style.format(float(value[tuple(int(i) - 1 for i in index[: value.ndim])]))

    for row in rows:
        if "result" in header:
            row[-1] = cell(row[0], int(row[2] == "cov"), *row[3:5])
        else:
            row[2:] = [cell(row[0], part) for part in range(len(row) - 2)]
    return [",".join(row) for row in (header, *rows)]


@pytest.fixture
def graded(sets, tmp_path):
    def run(contract, lines, **options):
        path = tmp_path / "answers.csv"
        path.write_bytes(lines if isinstance(lines, bytes) else "\n".join(lines).encode())
        return grade(sets / contract, path, **options)

    return run


@pytest.fixture(scope="module")
def scalar_lines(sets):
    return answered(sets / "scalar", right.scalar_retained, "{:.9g}")


@pytest.mark.parametrize("contract", NAMES)
def test_the_certified_values_pass_strictly(sets, contract):
    assert grade(sets / contract, sets / contract / "certified" / "values.csv", strict=True)


def test_certified_values_hold_30_digits_for_the_inputs_as_printed(sets):
    inputs, values = (
        pd.read_csv(sets / "scalar" / f, dtype=str) for f in ("inputs.csv", "certified/values.csv")
    )
    for (_, given), mean in zip(inputs.iterrows(), values["mean"], strict=True):
        z, s2, omega2 = (Fraction(given[name]) for name in ("z", "s2", "omega2"))
        assert abs(Fraction(mean) - omega2 * z / (omega2 + s2)) <= abs(Fraction(mean)) / 10**29
        assert mean == "0" or len(Decimal(mean).as_tuple().digits) == 30


def test_the_flat_inputs_are_those_of_the_json(sets):
    cases = {
        c["id"]: c for c in json.loads((sets / "linear" / "cases.json").read_text("utf-8"))["cases"]
    }
    rows = list(csv.DictReader((sets / "linear" / "inputs.csv").read_text("utf-8").splitlines()))
    for row in rows:
        value = np.array(cases[row["case"]]["arguments"][row["argument"]])
        assert value[(int(row["row"]) - 1, int(row["column"]) - 1)[: value.ndim]] == float(
            row["value"]
        )
    assert len(rows) == sum(
        np.size(v) for case in cases.values() for v in case["arguments"].values()
    )


@pytest.mark.slow
@pytest.mark.parametrize("style", ["{!r}", "{:.6g}"])
@pytest.mark.parametrize(
    ("contract", "function"),
    [
        ("posterior", right.posterior_update),
        ("linear", right.linear_svd),
        ("correlation", lambda x, y: np.cov(x, y)[0, 1] / x.std() / y.std()),
        ("posterior", lambda z, R, w: np.linalg.solve(w + R, w @ z)),
        ("posterior", lambda z, R, w: wrong.posterior(z, R, wrong.mispacked(w))),
        ("scalar", lambda z, s2, w: right.scalar_retained(z, s2 + 1e-8, w)),
        ("scalar", lambda z, s2, w: (w / (w + s2)) ** 1.1 * z),
        ("shrinkage", lambda etas, w: 100 * (1 - etas.var(axis=0) / np.diag(w))),
    ],
)
def test_grading_gives_the_verdict_and_causes_that_checking_does(
    sets, graded, contract, function, style
):
    saved = graded(contract, answered(sets / contract, function, style))
    called = check(contract, function, seed=5)
    assert (saved.verdict, saved.causes, saved.convention) == (
        called.verdict,
        called.causes,
        called.convention,
    )


@pytest.mark.parametrize(
    ("style", "verdict"),
    [
        ("{:.5g}", "pass"),
        ("{:.4e}", "pass"),
        ("{:.4g}", "undecided"),
        ("{:.2g}", "undecided"),
        ("{:.6f}", "undecided"),
        ("{:.0f}", "undecided"),
    ],
)
def test_too_few_digits_are_undecided_and_no_fault(sets, graded, style, verdict):
    assert (
        graded("scalar", answered(sets / "scalar", right.scalar_retained, style)).verdict == verdict
    )


def test_rounding_to_a_few_digits_and_printing_in_full_is_no_fault(sets, graded):
    def rounded(*given):
        return tuple(float(f"{value:.3g}") for value in right.scalar_retained(*given))

    assert graded("scalar", answered(sets / "scalar", rounded)).verdict == "undecided"


def test_few_digits_can_still_show_a_fault(sets, graded):
    lines = answered(sets / "scalar", lambda z, s2, w: s2 / (w + s2) * z, "{:.3g}")
    assert graded("scalar", lines).causes[0] == "weights-swapped"


@pytest.mark.parametrize("keep", [slice(0, -1), slice(0, 1), slice(0, None, 2)])
def test_missing_rows_are_never_a_pass(graded, scalar_lines, keep):
    report = graded("scalar", scalar_lines[keep])
    assert report.verdict == "undecided"
    assert "no answer" in report.reason


def test_one_triangle_is_enough_but_one_gap_is_not(sets, graded):
    lines = answered(sets / "posterior", wrong.posterior)
    upper = [
        i
        for i, line in enumerate(lines[1:], 1)
        if int(line.split(",")[3]) < int(line.split(",")[4])
    ]
    for dropped, verdict in ((set(upper), "pass"), ({upper[0]}, "undecided")):
        assert (
            graded("posterior", [x for i, x in enumerate(lines) if i not in dropped]).verdict
            == verdict
        )


def test_na_in_the_ordinary_range_is_a_fault(graded, scalar_lines):
    header, first, *rest = scalar_lines
    assert (
        graded("scalar", [header, first.rsplit(",", 1)[0] + ",#DIV/0!", *rest]).verdict == "fault"
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda lines: [line.replace(",", ";").replace(".", ",") for line in lines],
        lambda lines: [line.replace(",", "\t").upper() for line in lines],
        lambda lines: [line.replace(",", "   ") for line in lines],
        lambda lines: ["Results, run 3", "", *lines[:9], ",,,", *lines[9:], ""],
        lambda lines: [f'"{i or ""}",' + line for i, line in enumerate(lines)],
        lambda lines: [lines[0], *sorted(lines[1:]), lines[3]],
        lambda lines: [line.replace("e-", "D-").replace(",-", ",−") for line in lines],
        lambda lines: ("\ufeff" + "\r\n".join(lines)).encode(),
        lambda lines: "\r".join(["Résultats", *lines]).encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(graded, scalar_lines, save):
    report = graded("scalar", save(scalar_lines))
    assert (report.verdict, report.digits) == ("pass", graded("scalar", scalar_lines).digits)


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda lines: "\n".join(lines).encode("utf-16-le"), "UTF-16 without"),
        (lambda lines: lines[1:], "no header with the columns case, mean"),
        (lambda lines: [*lines, "kzzzz-1,easy,1,1"], "no case of this set"),
        (lambda lines: [*lines, "1,easy,7,7"], "differs from that on line 2"),
        (lambda lines: [lines[0], "1,easy,0,5,0,25"], "line 2: there are 6 cells"),
        (lambda lines: [lines[0], "1,easy,about 1,1"], "line 2: 'about 1' is not a plain number"),
        (lambda lines: [lines[0], '1,easy,"1,234",0.5'], "thousands separator"),
        (lambda lines: [lines[0] + ",mean"], "two columns named mean"),
    ],
)
def test_a_file_that_cannot_be_read_for_sure_is_refused(graded, scalar_lines, save, message):
    with pytest.raises(InputError, match=message):
        graded("scalar", save(scalar_lines))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"easy"', '"extreme"'), "has been changed"),
        (
            lambda text: text.replace('"format_version": 1', '"format_version": 9'),
            "format version 9",
        ),
        (lambda text: text[:500], "not a case set"),
        (lambda text: "[" * 100_000, "not a case set"),
    ],
)
def test_a_damaged_set_is_refused(sets, tmp_path, change, message):
    (tmp_path / "cases.json").write_text(
        change((sets / "scalar" / "cases.json").read_text("utf-8"))
    )
    with pytest.raises(InputError, match=message):
        grade(tmp_path, sets / "scalar" / "certified" / "values.csv")


def test_a_folder_with_files_in_it_is_not_written_over(tmp_path):
    (tmp_path / "answers.csv").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        write_cases("scalar", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["answers.csv"]


@pytest.mark.parametrize(
    "folder", sorted(filter(Path.is_dir, STORED.iterdir())), ids=lambda folder: folder.name
)
def test_sets_stored_in_earlier_formats_are_still_graded(folder):
    assert grade(folder, folder / "answers.csv", strict=True).verdict == "pass"
