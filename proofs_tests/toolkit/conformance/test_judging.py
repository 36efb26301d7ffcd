"""From answers to a verdict, on so few cases that every count can be worked out by hand."""

import hashlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from etaproof.conformance import judging
from etaproof.conformance.answers import Answer
from etaproof.conformance.cases import Case
from etaproof.conformance.contracts import contract_named
from etaproof.conformance.faults.diagnosis import Cause
from etaproof.conformance.faults.extremes import FAULTS
from etaproof.conformance.judging import Judge
from etaproof.conformance.outcome import Counterexample, Source, fewest_digits
from etaproof.conformance.settings import Settings

SOURCE = Source("by hand", {}, "again")
SILENT = Answer(trouble="timed out", detail="took too long")


@cache
def plan(name):
    """One case of each family and each kind of twin, and the cases that the twins refer to."""
    every = contract_named(name).plan(0)
    firsts = {case.family: case for case in reversed(every) if case.size < 100}.values()
    numbers = {case.number for case in firsts} | {case.twin.of for case in firsts if case.twin}
    return [case for case in every if case.number in numbers]


ORDINARY = [case for case in plan("scalar") if case.is_ordinary]
EXTREME = [
    Case(
        900 + i, family, "extreme", {"z": np.array(2.0), "s2": np.array(s2), "omega2": np.ones(())}
    )
    for i, (family, s2) in enumerate([("precise", 1e-20), ("precise", 1e-22), ("vague", 1e20)])
]


def right(case, factor=1.0):
    z, s2, omega2 = case.arguments.values()
    share = omega2 / (omega2 + s2)
    return Answer({"mean": np.array(share * z), "variance": np.array(share * s2 * factor)})


def judged(answer, cases=(*ORDINARY, *EXTREME), contract="scalar", complete=None, **settings):
    options = {} if complete is None else {"needs_every_case": complete}
    judge = Judge(contract_named(contract), Settings(**settings), **options)
    judge.prepare(cases)
    answers = {case.number: answer(case) for case in cases}
    judge.take_ordinary([case for case in cases if case.is_ordinary], answers)
    judge.take_extreme([case for case in cases if not case.is_ordinary], answers)
    trial = judge.deciding_trial()
    return judge.report(SOURCE, trial and Counterexample(trial))


def except_at(*changes):
    by_number = {case.number: answer for case, answer in changes}
    return lambda case: by_number.get(case.number) or right(case)


def decisive(report):
    return report.counterexample and report.counterexample.trial.case.number


@pytest.mark.parametrize("strict", [False, True])
def test_right_answers_pass_and_only_the_cases_that_count_are_counted(strict):
    report = judged(right, strict=strict)
    count = len(ORDINARY) + 3 * strict
    assert (report.verdict, bool(report)) == ("pass", True)
    assert report.reason == f"it meets every requirement in {count} cases"
    assert (report.source, report.settings) == (SOURCE, Settings(strict=strict))
    assert (report.counterexample, report.convention) == (None, None)
    assert report.notes == report.tools == report.weaknesses == report.unexplained == []
    assert report.reason in repr(report)
    assert all(trial.reference.ordinary is trial.case.is_ordinary for trial in report.trials)


def test_the_evidence_holds_the_verdict():
    assert judged(right).to_json()["verdict"] == "pass"


def test_weaknesses_come_in_the_order_of_the_catalogue(monkeypatch):
    causes = [Cause(fault, (), "") for fault in FAULTS]
    monkeypatch.setattr(judging, "diagnose", lambda *_: causes[::-1])
    assert judged(except_at((EXTREME[0], right(EXTREME[0], 2)))).weaknesses == causes


def test_one_wrong_answer_is_a_fault_even_beside_a_missing_one():
    report = judged(except_at((ORDINARY[0], right(ORDINARY[0], 1.37)), (ORDINARY[1], SILENT)))
    assert (report.verdict, bool(report)) == ("fault", False)
    assert (report.reason, report.unexplained) == ("it does not meet: variance", ["variance"])
    assert decisive(report) == ORDINARY[0].number


def test_one_missing_answer_is_undecided():
    report = judged(except_at((ORDINARY[0], SILENT)))
    assert (report.verdict, bool(report), decisive(report)) == ("undecided", False, 1)
    assert report.reason == f"1 of {len(ORDINARY)} cases have no answer; case 1: took too long"


def test_only_the_first_open_requirement_is_given_as_the_reason():
    report = judged(lambda case: SILENT if case.is_ordinary else right(case))
    assert report.reason == report.findings[0].detail
    blurred = replace(right(ORDINARY[0], 1.01), slack={"variance": np.array(1e9)})
    assert "too few digits" in judged(except_at((ORDINARY[0], blurred))).reason


@pytest.mark.parametrize(
    ("options", "verdict", "case"),
    [
        ({}, "pass", None),
        ({"strict": True}, "undecided", 900),
        ({"complete": True}, "undecided", None),
    ],
)
def test_a_missing_extreme_answer_counts_when_strict_or_saved(options, verdict, case):
    report = judged(except_at((EXTREME[0], SILENT)), **options)
    assert (report.verdict, decisive(report)) == (verdict, case)
    assert report.notes == ["In extreme case 900, it took too long"]


def test_an_output_that_is_never_returned_is_said_to_be_unchecked():
    report = judged(lambda case: Answer({"mean": right(case).values["mean"]}))
    assert report.verdict == "pass"
    assert report.reason.endswith(" cases; variance was not returned, so it was not checked")


def test_an_output_that_is_left_out_now_and_then_is_a_fault():
    report = judged(except_at((ORDINARY[0], Answer({"mean": right(ORDINARY[0]).values["mean"]}))))
    answer = report.counterexample.trial.answer
    assert (report.verdict, answer.trouble, answer.values) == ("fault", "wrong shape", {})
    assert answer.detail.startswith("left out variance,")


def cancelling(case):
    _, s2, omega2 = case.arguments.values()
    return Answer({**right(case).values, "variance": np.array(omega2 - omega2**2 / (omega2 + s2))})


def test_cancellation_is_a_weakness_and_a_cause_only_when_strict():
    cases = [*ORDINARY, *(case for case in plan("scalar") if "precise" in case.family)]
    cases = list({case.number: case for case in [*cases, *EXTREME]}.values())
    lenient, strict = judged(cancelling, cases), judged(cancelling, cases, strict=True)
    assert (lenient.verdict, lenient.causes, decisive(lenient)) == ("pass", [], None)
    assert [cause.fault.name for cause in lenient.weaknesses] == ["cancellation"]
    assert (strict.verdict, strict.causes, strict.weaknesses) == ("fault", ["cancellation"], [])


def test_a_named_fault_leaves_nothing_unexplained_and_no_weakness():
    def swapped(case):
        z, s2, omega2 = case.arguments.values()
        return Answer({**cancelling(case).values, "mean": np.array(z * s2 / (omega2 + s2))})

    report = judged(swapped)
    assert (report.causes[0], report.unexplained, report.weaknesses) == ("weights-swapped", [], [])
    assert report.reason.startswith("it does not meet: mean, ")


def test_the_deciding_case_is_the_first_wrong_one_before_one_that_only_changed_its_input():
    first, second, third = ORDINARY[:3]
    touched = replace(right(first), modified=("z",))
    answer = except_at((first, touched), (second, right(second, 2)), (third, right(third, 2)))
    assert decisive(judged(answer)) == second.number


def test_the_deciding_extreme_case_is_the_worst_wrong_one_of_the_first_failing_family():
    first, second, other = EXTREME
    elsewhere = (other, right(other, 9))
    for answer in (right(first, 1.001), Answer(trouble="raised")):
        changed = except_at((first, answer), (second, right(second, 1.1)), elsewhere)
        assert decisive(judged(changed, strict=True)) == second.number
    assert decisive(judged(except_at(elsewhere), strict=True)) == other.number


def test_the_digits_asked_for_set_the_tolerance_and_are_noted():
    reports = [judged(lambda case: right(case, 1 + 1e-7), digits=k) for k in (8, 6)]
    assert [report.verdict for report in reports] == ["fault", "pass"]
    assert reports[1].notes == ["The tolerance was set on request, to 6 digits."]


def test_fewest_digits_counts_only_answered_cases():
    report = judged(except_at((ORDINARY[0], right(ORDINARY[0], 1.001)), (ORDINARY[1], SILENT)))
    assert list(fewest_digits(report.trials)) == ["mean", "variance"]
    assert fewest_digits(report.trials, ["variance"]) == {"variance": pytest.approx(3)}
    assert fewest_digits(report.trials[1:2], ["variance"]) == {}


def test_printing_and_a_crash_in_the_extremes_are_noted_and_do_not_count():
    loud = replace(right(EXTREME[0]), printed=" hello\n")
    crash = Answer(trouble="crashed", detail="died")
    report = judged(except_at((EXTREME[0], loud), (EXTREME[2], crash)))
    assert report.verdict == "pass"
    assert report.notes == [
        "It printed in 1 cases, which does not affect the verdict. For "
        '{"z": 2.0, "s2": 1e-20, "omega2": 1.0} it printed: hello',
        "In extreme case 902, it died",
    ]


def sd_shrinkage(case, factor=1.0):
    etas, omega = case.arguments.values()
    spread = np.array([column[column != 0].std(ddof=1) for column in etas.T])
    return Answer({"shrinkage": 100 * (1 - factor * spread / np.sqrt(omega.diagonal()))})


SD = "sd centred n-1 percent unfloored zero-etas-dropped"


def shrinkage_judged(answer, **settings):
    cases = [case for case in plan("shrinkage") if case.is_ordinary]
    return judged(answer, cases, "shrinkage", **settings)


@pytest.mark.parametrize(
    ("expect", "verdict"), [(None, "convention"), ("sd", "pass"), ("variance", "fault")]
)
def test_a_convention_is_named_and_passes_only_if_it_was_expected(expect, verdict):
    report = shrinkage_judged(sd_shrinkage, expect=expect)
    assert (report.verdict, bool(report)) == (verdict, verdict != "fault")
    assert set(vars(report.convention).values()) == set(SD.split())
    assert [tool.split()[0] for tool in report.tools] == ["PsN"]


def test_an_answer_that_is_not_finite_does_not_sway_the_convention():
    def answer(case):
        nan = Answer({"shrinkage": sd_shrinkage(case).values["shrinkage"] * np.nan}, "not finite")
        return nan if case.number == 1 else sd_shrinkage(case)

    assert [trial.case.number for trial in shrinkage_judged(answer).trials if trial.problem] == [1]


def test_no_convention_is_named_for_answers_that_follow_none():
    report = shrinkage_judged(lambda case: sd_shrinkage(case, 1.013))
    assert (report.verdict, report.convention, report.tools) == ("fault", None, [])


def test_no_answers_are_undecided_for_that_reason_whatever_is_expected():
    report = shrinkage_judged(lambda _: SILENT, expect="sd")
    assert report.verdict == "undecided"
    assert "have no answer" in report.reason


@pytest.mark.parametrize(
    ("names", "verdict", "reason"),
    [(["mean"], "undecided", "was not returned"), (["mean", "variance"], "pass", "meets every")],
)
def test_an_expected_convention_passes_only_if_its_output_is_returned(names, verdict, reason):
    class WithConventions(type(contract_named("scalar"))):
        conventions = ("only",)

        def allowed_by(self, expect):
            return self.conventions

    judge = Judge(WithConventions(), Settings(expect="only"))
    answers = {case.number: Answer({k: right(case).values[k] for k in names}) for case in ORDINARY}
    judge.take_ordinary(ORDINARY, answers)
    report = judge.report(SOURCE, None)
    assert report.verdict == verdict
    assert reason in report.reason


def test_files_are_hashed_and_named_from_the_working_folder(tmp_path, monkeypatch):
    inside, outside = tmp_path / "work" / "a.py", tmp_path / "b.py"
    inside.parent.mkdir()
    for file in (inside, outside):
        file.write_bytes(b"abc")
    monkeypatch.chdir(inside.parent)
    digest = hashlib.sha256(b"abc").hexdigest()
    assert Source.of("", [inside, outside, Path("absent")], "").hashes == {
        "a.py": digest,
        str(outside): digest,
    }
