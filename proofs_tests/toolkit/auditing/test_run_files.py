"""A run's files together: steps that lie apart, leftovers, edits, and sums."""

import shutil

import numpy as np
import pytest
from nonmem_runs import CONTROL, OMEGA, faulty, replace_in, summaries, write_run
from nonmem_steps import (
    COUNT,
    COV,
    ETA,
    OBJECTIVE,
    RESIDUALS,
    TITLE,
    Step,
    cells,
    importance,
    table,
    write_steps,
)

import etaproof
from etaproof import audit

FIGURES = summaries(ETA, COV, RESIDUALS, 1)


def check(found, name):
    return next(own for t in found.tables for own in t.checks if name in (own.source, own.name))


def test_a_step_may_send_its_estimates_to_a_file_of_its_own(tmp_path):
    first = Step("Iterative Two Stage", "METHOD=ITS FILE=its.txt", file="its.txt")
    run = write_steps(tmp_path, first, Step(record="METHOD=1 INTER FILE=run1.ext"))
    assert [own.verdict for own in audit(run).tables] == ["pass", "pass"]
    (tmp_path / "its.txt").unlink()
    found = audit(run)
    assert (found.verdict, "its.txt, which is not there" in found.reason) == ("undecided", True)
    assert {s.verdict for s in found.tables[0].subjects} == {"agrees"}


def test_tables_that_hold_no_fit_and_repeated_labels_do_no_harm(tmp_path):
    run = write_steps(tmp_path, Step())
    lines = run.with_suffix(".ext").read_text("utf-8").splitlines(keepends=True)
    chain = "TABLE NO.     0: Chain Method Processing: Problem=1\n"
    run.with_suffix(".ext").write_text("".join([chain, *lines[:3], lines[1], *lines[3:]]))
    title = "Importance Sampling of Variance-Covariance (SIR)"
    with run.with_suffix(".phi").open("a") as file:
        file.write(table(2, title, "SUBJECT_NO ID PHI(1) WEIGHT", [cells([1, 1], [0.1, 0.2])]))
    assert audit(run).verdict == "pass"


@pytest.mark.parametrize("name", ["run1.txt", "run1.rep", "run1.out"])
def test_a_listing_is_known_by_its_content(tmp_path, name):
    step = Step(figures={"ETABAR:": 1.1 * ETA.mean(axis=0)})
    run = write_steps(tmp_path, step, listing=name)
    assert [audit(path).verdict for path in (run, tmp_path / name)] == ["fault", "fault"]


@pytest.mark.parametrize(("share", "verdict"), [(0, "pass"), (0.2, "pass"), (0.9, "undecided")])
def test_a_listing_without_results_is_set_aside(tmp_path, share, verdict):
    listing = write_run(tmp_path).with_suffix(".lst")
    text = listing.read_text("utf-8")
    listing.write_text(text[: int(len(text) * share)])
    found = audit(listing)
    assert (found.verdict, "set aside" in repr(found)) == (verdict, True)
    assert {s.verdict for s in found.tables[0].subjects} == {"agrees"}


def test_steps_without_numbers_are_counted_as_nonmem_7_1_has_them(tmp_path):
    listing = write_run(tmp_path, version="7.1.0").with_suffix(".lst")
    replace_in(listing, " #TBLN:      1\n", "")
    found = audit(listing)
    assert (found.verdict, len(found.tables[0].statistics)) == ("pass", 10)


def write_shk(run, figures, width=2):
    kinds = {"ETABAR:": 1, "SE:": 2, "ETASHRINKSD(%)": 4}
    rows = [cells([kind, 1], [*figures[label], 0][:width]) for label, kind in kinds.items()]
    labels = "TYPE SUBPOP " + " ".join(f"ETA({k + 1})" for k in range(width))
    run.with_suffix(".shk").write_text(table(1, TITLE, labels, rows))


@pytest.mark.parametrize("listing", ["run1.lst", ""])
def test_a_stale_shk_is_set_aside_and_a_wrong_figure_in_one_is_a_fault(tmp_path, listing):
    run = write_steps(tmp_path, Step(figures={"ETABAR:": FIGURES["ETABAR:"]}), listing=listing)
    write_shk(run, FIGURES)
    assert audit(run).verdict == "pass"
    write_shk(run, FIGURES | {"SE:": 1.01 * FIGURES["SE:"]})
    assert audit(run).verdict == "fault"
    for figures, width in ((summaries(1.2 * ETA, COV, RESIDUALS, 1), 2), (FIGURES, 3)):
        write_shk(run, figures, width)
        found = audit(run)
        assert (found.verdict, check(found, "run1.shk").detail[:15]) == (
            "undecided",
            "it is set aside",
        )


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("*TIME", "*TIME**2", "$PRED in run1.mod, line 7,"),
        ("*TIME", "*TIME*1.0000001", "$PRED in run1.mod, line 7,"),
        ("WT MDV", "WT DROP", "$INPUT in run1.mod"),
        ("IGNORE=@", "IGNORE=@ IGNORE=(ID.EQ.99)", "$DATA in run1.mod"),
        ("METHOD=1 INTERACTION", "METHOD=IMP", "$ESTIMATION in run1.mod"),
    ],
)
def test_a_control_stream_edited_since_the_run_does_not_pass(tmp_path, old, new, named):
    replace_in(run := write_run(tmp_path), old, new)
    found = audit(run)
    assert (found.verdict, named in found.reason) == ("undecided", True)
    assert {s.verdict for s in found.tables[0].subjects} == {"agrees"}


@pytest.mark.parametrize(
    ("ran", "now", "is_moved"),
    [
        ("$THETA 1 FIX 1 0.1\n$OMEGA 1 1", "$THETA 1 1 FIX 0.1\n$OMEGA 1 1", True),
        ("$THETA 1 1 1\n$OMEGA 1 FIX 1", "$THETA 1 1 1\n$OMEGA 1 1 FIX", True),
        ("$THETA (1 FIX) 1 1\n$OMEGA 1 1", "$THETA 1 FIXED 1 1\n$OMEGA 1\n$OMEGA 1", False),
        (
            "$THETA 1 1 1\n$OMEGA BLOCK(2) FIX 2 1 2",
            "$THETA 1 1 1\n$OMEGA BLOCK(2) 2 1 2 FIX",
            False,
        ),
    ],
)
def test_a_fix_counts_by_the_parameter_that_it_holds(tmp_path, ran, now, is_moved):
    stated = "$THETA 1 1 0.1\n$OMEGA BLOCK(2) 0.1 0.01 0.1"
    step = Step() if "BLOCK" in ran else Step(omega=np.diag(OMEGA.diagonal()))
    run = write_steps(tmp_path, step, control=CONTROL.replace(stated, ran))
    replace_in(run, ran, now)
    files = [c.detail for c in audit(run).tables[0].checks if c.source == "run1.mod"]
    assert ["fixes other parameters" in own for own in files] == [True] * is_moved


def test_layout_comments_and_initial_values_are_no_edit_of_the_model(tmp_path):
    run = write_run(tmp_path)
    run.write_text(
        CONTROL.lower()
        .replace(" + ", "+")
        .replace("mdv", "mdv age")
        .replace("1 1 0.1", "1.2 1 0.1 ; updated")
    )
    found = audit(run)
    assert (found.verdict, "other initial values" in found.run.notes[0]) == ("pass", True)


@pytest.mark.parametrize("step", [Step, importance])
@pytest.mark.parametrize("row", [5, COUNT - 1])
def test_a_subject_taken_out_of_the_results_and_the_data_is_missed(tmp_path, step, row):
    run = write_steps(tmp_path, step(), listing="")
    for path, first, count in (
        (run.with_suffix(".phi"), row + 2, 1),
        (tmp_path / "data.csv", 3 * row + 1, 3),
    ):
        lines = path.read_text("utf-8").splitlines(keepends=True)
        path.write_text("".join(lines[:first] + lines[first + count :]))
    found = audit(run)
    assert (found.verdict, check(found, "run1.ext").verdict) == ("fault", "fault")


@pytest.mark.parametrize(
    ("record", "verdict"), [("METHOD=1 INTER", "fault"), ("METHOD=1 INTER MCETA=9", "undecided")]
)
def test_a_total_that_is_not_the_sum_is_a_finding(tmp_path, record, verdict):
    found = audit(write_steps(tmp_path, Step(record=record, total=OBJECTIVE.sum() + 0.02)))
    assert (found.verdict, faulty(found)) == (verdict, [])
    assert f"{OBJECTIVE.sum():.8g}" in check(found, "run1.ext").detail


def test_a_phi_of_another_run_is_said_to_be(tmp_path):
    run = write_run(tmp_path / "own")
    shutil.copy(write_run(tmp_path / "other", seed=1).with_suffix(".phi"), run.parent)
    found = audit(run)
    assert (found.verdict, "another run" in check(found, "run1.ext").detail) == ("fault", True)


def test_a_dataset_with_other_observations_leaves_the_subjects_undecided(tmp_path):
    data = write_run(tmp_path).with_name("data.csv")
    data.write_text(data.read_text("utf-8").replace(",0\n", ",1\n", 1))
    assert "89 observations and the listing has 90" in audit(tmp_path).reason


def test_a_tolerance_as_wide_as_its_statistic_settles_nothing(tmp_path):
    (tmp_path / "eta.csv").write_text("ID,a\n1,0.3\n2,-0.2\n3,0.1\n4,0.1\n5,-0.1\n")
    (tmp_path / "omega.csv").write_text(f"a\n{OMEGA[0, 0]}\n")
    (tmp_path / "shrink.csv").write_text(",a\nkurtosis,-1.1\nsd,0.19494\n")
    assert [f.verdict for f in audit(tmp_path).tables[0].statistics] == ["undecided"] * 2


@pytest.mark.parametrize(("setting", "verdict"), [("", "fault"), ("rounded = true", "undecided")])
def test_typed_values_are_exact_unless_the_file_says_not(tmp_path, setting, verdict):
    eta = (np.array([1.0, 2.0]) - 0.73) / 2
    (tmp_path / "eta.csv").write_text(f"ID,eta\n1,{eta[0]:.9f}\n2,{eta[1]:.9f}\n")
    (tmp_path / "data.csv").write_text("ID,DV\n1,1\n2,2\n")
    model = 'prediction = "0.7 + eta"\n[omega]\neta = 1\n[error]\nadditive = 1'
    (tmp_path / "m.toml").write_text(f"format = 1\n{setting}\n{model}")
    assert etaproof.audit(tmp_path).verdict == verdict


def test_simulated_observations_are_taken_from_a_table(tmp_path):
    records = "$SIMULATION (1)\n$TABLE ID DV NOAPPEND FILE=sim.tab\n$ESTIMATION"
    run = write_steps(tmp_path, Step(), control=CONTROL.replace("$ESTIMATION", records))
    rows = [line.split(",") for line in (tmp_path / "data.csv").read_text("utf-8").split()[1:]]
    (tmp_path / "data.csv").write_text("\n".join(",".join([*r[:2], "0", *r[3:]]) for r in rows))
    assert "no table has their DV" in audit(run).reason
    lines = [f" {float(row[0]): .4E} {float(row[2]): .4E}\n" for row in rows]
    (tmp_path / "sim.tab").write_text("".join(["TABLE NO.  1\n ID DV\n", *lines]))
    assert audit(run).verdict == "pass"
    (tmp_path / "sim.tab").write_text("".join(["TABLE NO.  1\n ID DV\n 1 9\n", *lines[1:]]))
    assert "digits of a table" in audit(run).reason


@pytest.mark.parametrize(
    ("old", "new", "listing"),
    [
        ("1 1 0.1", "1 1 0.1 FIX", "run1.lst"),
        ("BLOCK(2) 0.1 0.01 0.1", "0.1 0.1", "run1.lst"),
        ("BLOCK(2) 0.1 0.01 0.1", "0.1 0.1", ""),
        ("$SIGMA", "$PRIOR NWPRI\n$SIGMA", "run1.lst"),
        ("INTERACTION", "INTERACTION MAXEVAL=0", "run1.lst"),
        (" INTERACTION", "", ""),
        ("METHOD=1", "METHOD=SAEM", ""),
        ("data.csv", "other.csv", "run1.lst"),
    ],
)
def test_other_edits_are_seen_with_or_without_a_listing(tmp_path, old, new, listing):
    replace_in(run := write_steps(tmp_path, Step(), listing=listing), old, new)
    (tmp_path / "other.csv").write_text("1,0,0,70,0")
    found = audit(run)
    assert (found.verdict, check(found, "run1.mod").verdict) == ("undecided", "undecided")
    assert {s.verdict for s in found.tables[0].subjects} == {"agrees"}


@pytest.mark.parametrize("left", ["", "TABLE NO. 2: Importance Sampling\n ITERATION OBJ\n 0 1\n"])
def test_an_ext_that_no_step_wrote_does_no_harm(tmp_path, left):
    run = write_steps(tmp_path, Step(record="METHOD=1 INTER FILE=own.ext", file="own.ext"))
    run.with_suffix(".ext").write_text(left)
    assert audit(run).verdict == "pass"


def test_a_listing_that_the_user_names_is_read_whatever_its_name(tmp_path):
    write_steps(tmp_path, Step(figures={"ETABAR:": 1.1 * ETA.mean(axis=0)}), listing="output.txt")
    assert audit(tmp_path / "output.txt").verdict == "fault"


def test_each_subproblem_takes_its_own_simulated_observations(tmp_path):
    records = "$SIMULATION (1) NSUB=2\n$TABLE ID DV NOAPPEND FILE=sim.tab\n$ESTIMATION"
    run = write_steps(tmp_path, Step(), control=CONTROL.replace("$ESTIMATION", records))
    replace_in(run.with_suffix(".phi"), "Subproblem=0", "Subproblem=2")
    rows = [line.split(",") for line in (tmp_path / "data.csv").read_text("utf-8").split()[1:]]
    lines = [f" {float(r[0]): .4E} {k * float(r[2]): .4E}\n" for k in (2, 1) for r in rows]
    (tmp_path / "sim.tab").write_text("".join(["TABLE NO.  1\n ID DV\n", *lines]))
    assert audit(run).verdict == "pass"


def test_a_shk_that_is_not_the_listings_is_stale_however_near_it_is(tmp_path):
    figures = {label: FIGURES[label] for label in ("ETABAR:", "SE:")}
    run = write_steps(
        tmp_path, Step("Laplacian Conditional Estimation", "METHOD=1 LAPLACE", figures=figures)
    )
    write_shk(run, summaries(1.0005 * ETA, COV, RESIDUALS, 1))
    assert check(audit(run), "run1.shk").verdict == "undecided"
