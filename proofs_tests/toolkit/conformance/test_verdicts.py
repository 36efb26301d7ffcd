"""Right implementations pass, and wrong ones fail and are named."""

import fitting
import numpy as np
import pytest
import right
import wrong

import etaproof
from etaproof import InputError, check
from etaproof.conformance.contracts import NAMES, contract_named
from etaproof.conformance.faults.catalogue import FAULTS, refutations

seeds = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 20))]
)


@seeds
@pytest.mark.parametrize("name", right.RIGHT)
def test_a_right_implementation_passes_with_room_to_spare(name, seed):
    report = check(name.split("_")[0], right.RIGHT[name], seed=seed)
    assert (report.verdict, report.causes, report.counterexample) == ("pass", [], None)
    rough = [t for t in report.trials if t.case.is_ordinary and t.fewest_digits < 13.5]
    assert all((t.errors[k] < t.allowed(k) / 10).all() for t in rough for k in t.errors)


@seeds
@pytest.mark.parametrize(
    "entry",
    [  # each check takes a second or more, so the usual tests have every third
        pytest.param(own, marks=[pytest.mark.slow] * (k % 3 > 0))
        for k, own in enumerate(wrong.CATALOGUED)
    ],
    ids=str,
)
def test_a_catalogued_fault_is_caught_and_named_first(entry, seed):
    report = check(entry.contract, entry.fresh(), seed=seed, **entry.options)
    assert (report.verdict, report.causes[:1]) == ("fault", [entry.cause])
    assert report.counterexample.trial.problem


@seeds
@pytest.mark.parametrize(
    "name",
    [pytest.param(own, marks=[pytest.mark.slow] * (k % 2)) for k, own in enumerate(wrong.UNLISTED)],
)
def test_an_unlisted_fault_fails_and_no_formula_is_guessed(name, seed):
    contract, function = wrong.UNLISTED[name]
    report = check(contract, function() if isinstance(function, type) else function, seed=seed)
    assert report.verdict == "fault"
    assert set(report.causes) <= {"depends-on-history", "fails-with-many-etas"}
    assert report.causes or "no known cause" in repr(report)


@seeds
@pytest.mark.parametrize("contract", NAMES)
def test_our_own_numerics_pass_strictly(contract, seed):
    named = contract_named(contract)

    def ours(*arguments):
        return named.ours(dict(zip(named.arguments, map(np.asarray, arguments), strict=True)))

    assert check(contract, ours, seed=seed, strict=True)


@seeds
def test_an_independent_individual_fit_passes_and_its_covariance_is_named(seed):
    report = check("individual", fitting.fitter(finish=fitting.with_hessian), seed=seed)
    assert (report.verdict, report.convention) == ("convention", "hessian")


@pytest.mark.slow
def test_an_expected_covariance_must_be_returned_and_be_of_that_kind():
    report = check("individual", fitting.fitter(finish=fitting.with_hessian), expect="expected")
    assert (report.causes[0], report.convention) == ("other-convention", "hessian")
    assert check("individual", fitting.fitter(), expect="expected").verdict == "undecided"


def test_every_fault_in_the_catalogue_has_an_implementation_that_shows_it():
    assert {entry.cause for entry in wrong.CATALOGUED} == {fault.name for fault in FAULTS}
    assert len(FAULTS) >= 25
    assert len(right.RIGHT) >= 15


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_each_wrong_formula_is_refuted_by_the_prover(fault):
    assert [entry for entry in refutations(fault) if entry[2].verdict != "refuted"] == []


@pytest.mark.parametrize(
    "contract", [pytest.param(k, marks=[pytest.mark.slow] * (k == "individual")) for k in NAMES]
)
def test_the_ordinary_cases_are_valid_and_the_same_for_one_seed(contract):
    named = contract_named(contract)
    first, again, other = named.plan(3), named.plan(3), named.plan(4)
    assert all(named.has_answer(case.arguments) for case in first if case.is_ordinary)
    assert repr(first) == repr(again) != repr(other)


def test_a_counterexample_is_small_round_and_true():
    example = check("posterior", lambda z, R, w: np.linalg.solve(w + R, w @ z)).counterexample
    z, R, omega = example.arguments.values()
    assert len(z) == 2
    assert all(np.array_equal(value, value.round()) for value in (z, R, omega))
    np.testing.assert_allclose(example.expected["mean"], wrong.posterior(z, R, omega)[0])
    np.testing.assert_allclose(example.observed["mean"], np.linalg.solve(omega + R, omega @ z))


@pytest.mark.parametrize(
    ("function", "failing"),
    [
        (lambda z, R, w: wrong.posterior(z, R + 1e-3 * np.eye(len(z)), w), "units"),
        (lambda z, R, w: wrong.posterior(z, R, wrong.mispacked(w)), "permutation"),
        (lambda z, R, w: wrong.posterior(z, w, R), "limits"),
        (wrong.with_cov(lambda cov, *_: np.triu(cov)), "symmetry"),
        (wrong.with_cov(lambda cov, *_: -cov), "positive-definite"),
        (wrong.Sampler(), "call-order"),
        (wrong.in_place, "inputs-unchanged"),
    ],
)
def test_each_property_fails_for_what_breaks_it(function, failing):
    verdicts = {finding.name: finding.verdict for finding in check("posterior", function).findings}
    assert verdicts[failing] == "fault"


def test_a_wrong_answer_keeps_the_properties_that_it_has():
    report = check("posterior", wrong.with_cov(lambda cov, *_: 3 * cov))
    assert {f.name for f in report.findings if f.verdict == "fault"} == {"cov", "limits"}


def test_two_faults_are_both_named_and_an_unknown_part_is_admitted():
    def swapped(z, s2, omega2):
        return s2 / (omega2 + s2) * z

    both = check("scalar", lambda *given: (swapped(*given), 1 / right.scalar_retained(*given)[1]))
    assert set(both.causes) == {"weights-swapped", "precision-for-covariance"}
    half = check("scalar", lambda *given: (swapped(*given), 7.0))
    assert "no known cause for what is wrong in variance" in repr(half)


def test_extremes_are_reported_and_count_only_when_strict():
    report = check("scalar", right.scalar_update)
    assert report.verdict == "pass"
    assert report.weaknesses[0].fault.name == "cancellation"
    assert {family.name: family.digits for family in report.families}["very precise data"][
        "variance"
    ] == 0


def test_fewer_digits_can_be_asked_for():
    rough = wrong.with_mean(lambda mean, *_: mean * (1 + 1e-7))
    assert [check("posterior", rough, digits=k).verdict for k in (None, 8, 6)] == [
        "fault",
        "fault",
        "pass",
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: check("gaussian", etaproof.posterior), "no contract named"),
        (lambda: check("posterior"), "either a function or a command"),
        (lambda: check("posterior", "ebe.py"), "must be callable"),
        (lambda: check("posterior", lambda z: z), r"cannot take \(z, R, omega\)"),
        (lambda: check("posterior", etaproof.posterior, expect="sd"), "has none"),
        (lambda: check("posterior", etaproof.posterior, digits=1), "digits must be"),
        (lambda: check("posterior", etaproof.posterior, seed=-1), "seed must be"),
        (lambda: check("posterior", etaproof.posterior, timeout=0), "timeout must be"),
    ],
)
def test_bad_usage_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
