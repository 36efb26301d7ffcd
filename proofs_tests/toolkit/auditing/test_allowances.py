"""Where agreement ends and a fault begins. The figures are those of the manual's "Tolerances"."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from nonmem_runs import CONTROL, OMEGA
from nonmem_steps import COUNT, COV, ETA, OBJECTIVE, Step, joint_deviance, write_steps

from etaproof.auditing import tolerances
from etaproof.auditing.file_checks import check_files
from etaproof.auditing.means import check_means
from etaproof.auditing.modes import ModeCheck
from etaproof.auditing.objectives import check_objectives
from etaproof.auditing.recomputing import Recomputation
from etaproof.readers.locate_run import read_run
from etaproof.runs.rounded_numbers import exact
from etaproof.runs.run import Etas

SD = np.sqrt(COV.diagonal(axis1=1, axis2=2))
FIRST = np.arange(COUNT) == 0
NINE = SimpleNamespace(subject=np.zeros(12, int), observed=np.arange(12) < 9)
LAPLACE = {"title": "Laplacian Conditional Estimation", "record": "METHOD=1 LAPLACE"}


def test_a_mode_is_allowed_a_share_of_omega_or_of_one():
    assert tolerances.of_eta(np.array([0.5, 4, 100])) == pytest.approx([4e-4, 8e-4, 5e-3])


def test_a_cost_follows_the_digits_asked_for_between_two_limits():
    costs = [tolerances.of_cost(p, np.array([-11.0]), NINE)[0] for p in (1e-12, 1e-5, 0.1)]
    assert costs == pytest.approx([1e-6, 2e-4, 0.01])


@pytest.mark.parametrize(("kind", "share"), [("expected", 5e-5), ("hessian", 4e-3)])
def test_a_covariance_is_allowed_a_share_of_itself_and_of_its_sds(kind, share):
    cov, scale = np.array([[[4.0, -3], [-3, 9]]]), np.array([[[4, 6], [6, 9]]])
    allowed, solver = tolerances.of_covariance(cov, kind, 1e-6)
    assert allowed == pytest.approx(1e-3 * abs(cov) + share * scale)
    assert solver == pytest.approx(3e-5 * scale)


@pytest.mark.parametrize(("value", "part"), [(-200, 2e-3), (np.inf, 0), (-np.inf, 0), (np.nan, 0)])
def test_an_objective_is_allowed_more_with_more_observations(value, part):
    allowed, solver = tolerances.of_objective(np.array([value]), NINE, 2, 1e-6)
    assert (*allowed, *solver) == pytest.approx((4e-3 + 2 * 4e-3 + part, 1.2e-3))


def work_on(folder, step, *, solver=0.0, doubt="", objective_doubt="", control=CONTROL):
    (read,) = read_run(write_steps(folder, step, control=control)).steps
    (fit,) = read.fits
    fit = replace(fit, solver_error=solver, records=fit.records.doubting(bool(doubt), doubt))
    estimator = replace(read.estimator, objective_doubt=objective_doubt)
    return Recomputation(replace(read, estimator=estimator, fits=[fit]), fit, read.values)


def changed(part, by, **kind):
    step = Step(**kind)
    getattr(step, part)[(0,) * getattr(step, part).ndim] += by
    return step


@pytest.mark.parametrize(
    ("part", "by", "setting", "verdict", "said"),
    [
        ("eta", 0.05, {}, "not-stationary", f"ETA(1) is {ETA[0, 0] + 0.05:.6g}, and the nearest"),
        ("eta", 0.05, {"doubt": "a rule"}, "undecided", ", but a rule"),
        ("eta", 0.05, {"objective_doubt": "a rule"}, "not-stationary", "is lower by"),
        ("eta", 0.05, {"solver": 1e-6}, "not-stationary", "is lower by"),
        ("eta", 0.002, {"solver": 1e-4}, "undecided", "ODE solver"),
        ("eta", np.nan, {}, "undecided", "no number"),
        ("cov", 0.01 * COV[0, 0, 0], {}, "different-quantity", "the variance of ETA(1) is"),
        ("cov", 0.01 * COV[0, 0, 0], {"solver": 1e-3}, "undecided", "ODE solver"),
        ("cov", 0.01 * COV[0, 0, 0], {"solver": 1e-4}, "different-quantity", "should be"),
        ("objective", 0.02, {}, "different-quantity", f"should be {OBJECTIVE[0]:.5g}"[:-1]),
        ("objective", 0.02, {"objective_doubt": "a rule"}, "undecided", ", but a rule"),
        ("objective", 0.02, {"solver": 1e-4}, "undecided", "ODE solver"),
        ("objective", 0.02, {"solver": 1e-5}, "different-quantity", "the objective is"),
    ],
)
def test_a_difference_is_a_fault_unless_a_doubt_covers_it(
    tmp_path, part, by, setting, verdict, said
):
    first, *others = ModeCheck(work_on(tmp_path, changed(part, by), **setting)).subjects()
    assert (first.verdict, first.is_fault) == (verdict, verdict != "undecided")
    assert said in first.detail
    assert {(own.verdict, own.detail) for own in others} == {("agrees", "")}
    assert [own.gain for own in others] == pytest.approx(np.zeros(COUNT - 1), abs=1e-6)


@pytest.mark.parametrize(("share", "verdict"), [(4e-3, "agrees"), (8e-3, "different-quantity")])
def test_a_hessian_by_differences_is_allowed_more(tmp_path, share, verdict):
    step = changed("cov", share * COV[0, 0, 0], **LAPLACE)
    assert ModeCheck(work_on(tmp_path, step)).subjects()[0].verdict == verdict


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({}, ""),
        ({"doubt": "a rule"}, ", but a rule"),
        ({"solver": 1e-4}, ", but the digits in the files or the tool's ODE solver"),
    ],
)
def test_a_first_order_objective_is_a_fault_unless_a_doubt_covers_it(tmp_path, setting, said):
    step = Step("First Order", "METHOD=0", 0 * ETA, 0 * COV, OBJECTIVE + 0.02 * FIRST)
    work = work_on(tmp_path, step, **setting)
    first, second, *_ = check_objectives(work.step, [work])
    assert (first.id, first.is_fault, first.verdict == "undecided") == ("1", not said, bool(said))
    assert first.detail.startswith(f"the objective is {OBJECTIVE[0] + 0.02:.7g}, and should be")
    assert said in first.detail
    assert (second.objective, "not EBEs" in second.detail) == (
        pytest.approx(OBJECTIVE[1], abs=1e-4),
        True,
    )


def test_one_draw_far_beyond_its_distribution_is_undecided(tmp_path):
    noise = np.random.default_rng(1).normal(size=(COUNT, 2, 1))
    noise[0], noise[1] = [[6.5], [0]], [[6.3], [0]]  # χ² of 2 passes 41.4 once in 1e9
    eta = ETA + (np.linalg.cholesky(COV) @ noise)[..., 0]
    work = work_on(tmp_path, Step("NUTS Bayesian Analysis", "METHOD=NUTS", eta, 0 * COV))
    work = replace(work, reported=replace(work.reported, objective=None))
    first, second, *_ = check_objectives(work.step, [work])
    assert (first.id, first.verdict, "is 42." in first.detail) == ("1", "undecided", True)
    assert (second.verdict, "last draws" in second.detail) == ("different-quantity", True)
    assert second.recomputed == pytest.approx(ETA[1], abs=1e-4)


def sampled(
    folder, eta=ETA, cov=COV, objective=None, *, skew=0.0, other_modes=(), doubts=None, **estimator
):
    """The verdicts where the truth is known exactly and the tool took 2,500 independent draws."""
    true = SimpleNamespace(mean=ETA, cov=COV, objective=OBJECTIVE, cov_error=0 * COV)
    true.effective_samples, true.total_variation = np.full(COUNT, 1e12), np.full(COUNT, skew)
    (step,) = read_run(write_steps(folder, Step("Importance Sampling", "METHOD=IMP"))).steps
    work = SimpleNamespace(
        step=replace(step, estimator=replace(step.estimator, **{"samples": 2500} | estimator)),
        reported=Etas(exact(eta), exact(cov), None if objective is None else exact(objective)),
        conditional=true,
        best=SimpleNamespace(reached=ETA, cov=COV, other_modes=other_modes),
        doubts=doubts or {},
    )
    return check_means(work)


def one_changed(part, errors):
    """By that many standard errors, each of which is 0.02 on the scale of one draw."""
    eta, cov, objective, by = ETA.copy(), COV.copy(), OBJECTIVE.copy(), 0.02 * errors
    eta[0, 1] += by * SD[0, 1] * (part == "mean")
    cov[0, 1, 1] *= np.exp(2 * by * (part == "variance"))
    cov[0, [0, 1], [1, 0]] += 2 * by * SD[0].prod() * (part == "covariance")
    objective[0] += 2 * by * (part == "objective")
    return eta, cov, objective


@pytest.mark.parametrize("part", ["mean", "variance", "covariance", "objective"])
@pytest.mark.parametrize("errors", [4.9, -4.9, 5.1, -5.1, 9.9, -9.9, 10.1, -10.1])
def test_five_standard_errors_agree_and_ten_are_a_fault(tmp_path, part, errors):
    first, *others = sampled(tmp_path, *one_changed(part, errors))
    # One heavy draw can widen a variance or move a covariance that far.
    is_firm = part in ("mean", "objective") or (part == "variance" and errors < 0)
    is_fault = abs(errors) > 10 and is_firm
    verdict = "agrees" if abs(errors) < 5 else "different-quantity" if is_fault else "undecided"
    assert (first.verdict, first.is_fault) == (verdict, is_fault)
    assert (f"the {part}" in first.detail) == (f"{abs(errors)} standard" in first.detail)
    assert bool(first.detail) == (verdict != "agrees")
    assert {own.verdict for own in others} == {"agrees"}


@pytest.mark.parametrize(
    ("part", "errors", "setting", "verdict"),
    [
        ("mean", 19, {"skew": 0.2}, "agrees"),  # 1.5 × 0.2 SDs are 15 errors more
        ("mean", 21, {"skew": 0.2}, "undecided"),
        ("mean", 26, {"skew": 0.2}, "different-quantity"),
        ("mean", 100, {"skew": 0.31}, "undecided"),
        ("mean", 100, {"doubts": {0: "a rule"}}, "undecided"),
        ("mean", 100, {"other_modes": (0,)}, "undecided"),
        ("mean", 100, {"is_bayesian": True}, "undecided"),
        ("mean", 100, {"is_independent": False}, "different-quantity"),
        ("mean", 0, {"samples": 9}, "undecided"),
        ("mean", 0, {"samples": 10}, "agrees"),
        ("mean", np.nan, {}, "undecided"),
        ("variance", -50, {"skew": 0.09}, "different-quantity"),
        ("variance", -50, {"skew": 0.11}, "undecided"),
        ("variance", 99, {}, "undecided"),
        ("variance", 101, {}, "different-quantity"),
        ("objective", 50, {"objective_doubt": "a rule"}, "undecided"),
        ("mean", 50, {"objective_doubt": "a rule"}, "different-quantity"),
    ],
)
def test_a_sampled_value_is_a_fault_only_where_a_sampler_can_be_trusted(
    tmp_path, part, errors, setting, verdict
):
    assert sampled(tmp_path, *one_changed(part, errors), **setting)[0].verdict == verdict


@pytest.mark.parametrize(
    ("mean", "variance", "setting", "verdict", "said"),
    [
        (0.078, 1, {}, "agrees", ""),
        (0.085, 1, {}, "undecided", "is too high by 0.085 SD"),
        (-0.12, 1, {}, "undecided", "is too low by 0.12 SD"),
        (-0.13, 1, {}, "different-quantity", "is too low by 0.13 SD"),
        (0.13, 1, {"skew": 0.31}, "undecided", "mixes badly"),
        (0.3, 1, {"is_independent": False}, "undecided", "mixes badly"),
        (0.35, 1, {"is_independent": False}, "different-quantity", "too high"),
        (0.13, 1, {"is_bayesian": True, "samples": 100}, "agrees", ""),
        (0, 1.08, {}, "agrees", ""),
        (0, 1.1, {}, "undecided", "is 1.1 times the true one"),
        (0, 1.15, {}, "different-quantity", "is 1.15 times the true one"),
    ],
)
def test_a_shift_that_all_share_is_allowed_far_less(
    tmp_path, mean, variance, setting, verdict, said
):
    cov = COV * [[variance, 1], [1, 1]]
    subjects = sampled(tmp_path, ETA + mean * SD * [0, 1], cov, **setting)
    assert {own.verdict for own in subjects} == {verdict}
    assert said in subjects[0].detail


def test_a_covariance_of_exactly_zero_is_a_fault_in_one_subject(tmp_path):
    cov = np.where(FIRST[:, None, None], COV * np.eye(2), COV)
    first, second, *_ = sampled(tmp_path, cov=cov, samples=10)
    assert (first.is_fault, "exactly 0" in first.detail, second.verdict) == (True, True, "agrees")
    assert (second.recomputed, second.cov) == (pytest.approx(ETA[1]), pytest.approx(COV[1]))


def test_a_heavy_draw_that_widens_a_variance_may_move_its_mean(tmp_path):
    eta, _, _ = one_changed("mean", 15)
    assert sampled(tmp_path, eta)[0].is_fault
    assert sampled(tmp_path, eta, one_changed("variance", 40)[1])[0].verdict == "undecided"


def test_a_chain_in_which_few_subjects_agree_is_not_trusted_with_one(tmp_path):
    for count, verdict in ((6, "different-quantity"), (10, "undecided")):
        eta = ETA + SD * np.where(np.arange(COUNT) < count, (-1) ** np.arange(COUNT), 0)[:, None]
        assert sampled(tmp_path, eta, is_independent=False)[0].verdict == verdict


def test_a_value_that_cannot_be_recomputed_agrees_with_nothing(tmp_path):
    work = work_on(tmp_path, Step())
    work.point.informations["expected"][0] = np.nan
    assert ModeCheck(work).subjects()[0].verdict != "agrees"


def test_a_mode_at_a_kink_is_no_fault(tmp_path):
    work = work_on(tmp_path, changed("eta", 0.005))
    assert ModeCheck(work).subjects()[0].is_fault
    work.nearest.at_kink[0] = True
    assert "at a kink" in ModeCheck(work).subjects()[0].detail


def test_a_total_may_differ_where_a_subject_has_two_modes(tmp_path):
    work = work_on(tmp_path, Step(total=OBJECTIVE.sum() + 1))
    two = SimpleNamespace(fit=work.fit, best=SimpleNamespace(other_modes=[2]))
    (check,) = check_files(work.step, [two], [SimpleNamespace(id="1", is_fault=False)])
    assert (check.verdict, check.detail.endswith("different modes of 3")) == ("undecided", True)


def last_draw():
    eta = ETA + 0.1 * np.sqrt(OMEGA.diagonal())
    found = Step("MCMC Bayesian Analysis", "METHOD=BAYES", eta, 0 * COV, joint_deviance(eta))
    return replace(found, label="MCMCOBJ")


@pytest.mark.parametrize(
    ("step", "gap", "setting", "faults", "verdict", "said"),
    [
        (Step(), 0.0039, {}, 0, "pass", "add up to its"),  # 1e-4 for each subject
        (Step(), -0.0042, {}, 0, "fault", "no subject differs"),
        (Step(), 1, {}, 1, "fault", "may lie with subject 1"),
        (Step(), 1, {}, 20, "fault", "may lie with subjects 1, 2, 3, 4, 5 and 15"),
        (Step(), 1, {}, 21, "fault", "most subjects differ"),
        (Step(), 1, {"solver": 1e-9}, 0, "undecided", "an ODE solver"),
        (Step(), 1, {"objective_doubt": "a rule"}, 0, "undecided", "but a rule"),
        (Step(**LAPLACE), 1, {}, 0, "undecided", "a Hessian by differences"),
        (Step("Importance Sampling", "METHOD=IMP"), 1, {}, 0, "fault", "an objective was changed"),
        (last_draw(), 1, {}, 0, "undecided", "last iteration"),
    ],
)
def test_a_total_is_held_to_the_sum_of_its_parts(
    tmp_path, step, gap, setting, faults, verdict, said
):
    work = work_on(tmp_path, replace(step, total=step.objective.sum() + gap), **setting)
    subjects = [SimpleNamespace(id=str(i + 1), is_fault=i < faults) for i in range(COUNT)]
    (check,) = check_files(work.step, [work], subjects)
    assert (check.verdict, check.source) == (verdict, "run1.ext")
    assert said in check.detail
