"""Mixtures under each method. The submodels are linear, so matrix algebra gives every answer."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from nonmem_runs import CONTROL, OMEGA, SIGMA, change_cell, faulty
from nonmem_steps import COUNT, LOWER, MU, ROWS, TITLE, Step, cells, table, write_steps

from etaproof import audit
from etaproof.auditing.findings import Subject
from etaproof.auditing.mixtures import pooled
from etaproof.runs.rounded_numbers import exact
from etaproof.runs.run import Etas
from etaproof.runs.verdicts import SubjectVerdict

MIX = "$MIX\nNSPOP = 2\nP(1) = 0.7\nP(2) = 0.3\n$THETA"
SHIFTED = CONTROL.replace("*WT", "*WT + 0.5*(MIXNUM - 1)").replace("$THETA", MIX)
DATA = np.array([row.split(",") for row in ROWS], dtype=float).reshape(COUNT, 3, 5)
METHODS = {
    "FOCE": (TITLE, "METHOD=1 INTERACTION", "OBJ"),
    "Laplace": ("Laplacian Conditional Estimation", "METHOD=1 LAPLACE", "OBJ"),
    "ITS": ("Iterative Two Stage", "METHOD=ITS", "OBJ"),
    "IMP": ("Importance Sampling", "METHOD=IMP", "OBJ"),
    "SAEM": ("Stochastic Approximation Expectation-Maximization", "METHOD=SAEM", "SAEMOBJ"),
    "BAYES": ("MCMC Bayesian Analysis", "METHOD=BAYES", "MCMCOBJ"),
    "FO": ("First Order", "METHOD=0", "OBJ"),
}


def submodel(mu, has_slope_eta=True):
    Z = np.stack([np.ones((COUNT, 3)), DATA[..., 1]], axis=2)
    r = DATA[..., 2] - (Z @ mu[..., None])[..., 0]
    Z[..., 1] *= has_slope_eta
    V = Z @ OMEGA @ Z.mT + SIGMA * np.eye(3)
    gain = OMEGA @ Z.mT @ np.linalg.inv(V)
    objective = np.linalg.slogdet(V)[1] + np.einsum("si,sij,sj->s", r, np.linalg.inv(V), r)
    return (gain @ r[..., None])[..., 0], OMEGA - gain @ Z @ OMEGA, objective


def write_mixture(folder, method, *, unused=False):
    """With `unused`, the second submodel has no eta on the slope, and the same intercept."""
    title, record, label = METHODS[method]
    step, mus = (
        Step(title, record, label=label),
        np.array([MU, MU + np.array([0.5 * (not unused), 0])]),
    )
    eta, cov, objective = map(
        np.array, zip(submodel(mus[0]), submodel(mus[1], not unused), strict=True)
    )
    weights = np.array([[0.7], [0.3]]) * np.exp(-objective / 2)
    chances, step.objective = weights / weights.sum(axis=0), -2 * np.log(weights.sum(axis=0))
    if unused:  # NONMEM writes 0 for that eta, and Ω's entries for its covariances
        eta[1, :, 1], cov[1, :, 1], cov[1, :, :, 1] = 0, OMEGA[1], OMEGA[1]
    eta, cov = eta * (method != "FO"), cov * (method != "FO")
    means = eta + mus * step.has_phis
    mean = np.einsum("ks,ksi->si", chances, means)
    step.eta, step.cov = mean - MU * step.has_phis, np.einsum("ks,ksij->sij", chances, cov)
    if step.has_phis:
        step.cov += np.einsum("ks,ksi,ksj->sij", chances, means - mean, means - mean)
    members = [chances.argmax(axis=0) == k for k in range(2)]
    for k, own in enumerate(members if method != "FO" and not unused else ()):
        step.figures[f"SUBMODEL {k + 1}\n ETABAR:"] = eta[k, own].mean(axis=0)
    control = CONTROL.replace("ETA(2))", "ETA(2)*(2 - MIXNUM))").replace("$THETA", MIX)
    run = write_steps(folder, step, control=control if unused else SHIFTED)
    labels = f"SUBJECT_NO ID SUBPOP PMIX ETA(1) ETA(2) ETC(1,1) ETC(2,1) ETC(2,2) {label}"
    rows = [
        cells(
            [i + 1, i + 1, k + 1],
            [chances[k, i], *means[k, i], *cov[k, i][LOWER]],
            [objective[k, i]],
        )
        for i in range(COUNT)
        for k in range(2)
    ]
    labels = labels.replace("ETA", "PHI").replace("ETC", "PHC") if step.has_phis else labels
    run.with_suffix(".phm").write_text(table(1, title, labels, rows))
    return run


@pytest.mark.parametrize("method", METHODS)
def test_a_mixture_passes_under_each_method(tmp_path, method):
    found = audit(write_mixture(tmp_path, method))
    assert (found.verdict, len(found.tables[0].statistics)) == ("pass", 2 * (method != "FO"))


def test_an_eta_that_a_submodel_does_not_use_is_written_as_zero(tmp_path):
    assert audit(write_mixture(tmp_path, "FOCE", unused=True)).verdict == "pass"


@pytest.mark.parametrize("method", ["FOCE", "ITS"])
@pytest.mark.parametrize(
    ("suffix", "line", "position"),
    [*((".phm", 7, k) for k in (3, 4, 6, 9)), *((".phi", 4, k) for k in (2, 4, 7))],
)
def test_one_changed_number_of_a_mixture_is_located(tmp_path, method, suffix, line, position):
    run = write_mixture(tmp_path, method)
    change_cell(run.with_suffix(suffix), line, position, lambda x: x + 0.01)
    assert faulty(audit(run)) == ["3"]


@pytest.mark.parametrize(("filler", "verdict"), [(-1, "pass"), (0, "pass"), (0.5, "fault")])
def test_a_mixtures_shk_has_a_filler_for_the_p_value(tmp_path, filler, verdict):
    run = write_mixture(tmp_path, "FOCE")
    means = [figure.reported for figure in audit(run).tables[0].statistics]
    rows = [
        cells([kind, k + 1], [filler] * 2 if kind == 3 else means[k])
        for kind in (1, 3)
        for k in (0, 1)
    ]
    run.with_suffix(".shk").write_text(table(1, TITLE, "TYPE SUBPOP ETA(1) ETA(2)", rows))
    assert audit(run).verdict == verdict


@pytest.mark.parametrize(
    ("method", "suffix", "line", "position", "value"),
    [("IMP", ".phi", 4, 4, 0.5), ("FOCE", ".phi", 4, 2, np.nan), ("FOCE", ".phm", 7, 3, np.nan)],
)
def test_a_weighted_mean_must_be_the_submodels(tmp_path, method, suffix, line, position, value):
    run = write_mixture(tmp_path, method)
    change_cell(run.with_suffix(suffix), line, position, lambda _: value)
    assert faulty(audit(run)) == ["3"]


@pytest.mark.parametrize(("position", "name"), [(2, "mean"), (4, "covariance"), (7, "objective")])
def test_without_the_phm_a_difference_is_undecided(tmp_path, position, name):
    run = write_mixture(tmp_path, "FOCE")
    run.with_suffix(".phm").unlink()
    change_cell(run.with_suffix(".phi"), 4, position, lambda x: x + 0.02)
    subjects = audit(run).tables[0].subjects
    assert [s.id for s in subjects if s.verdict != "agrees"] == ["3"]
    assert f"the weighted {name} differs" in subjects[2].detail


def test_a_finding_names_its_submodel_and_its_rule(tmp_path):
    run = write_mixture(tmp_path, "FOCE")
    change_cell(run.with_suffix(".phm"), 7, 4, lambda x: x + 0.05)
    subject = audit(run).tables[0].subjects[2]
    assert (subject.verdict, subject.gain > 0.01) == ("not-stationary", True)
    assert subject.detail.startswith(
        "its eta is not the weighted mean of its submodels'; in submodel 2, ETA(1) is"
    )


@pytest.mark.parametrize(("by", "ids"), [(8e-5, []), (3e-4, ["3"])])
def test_a_probability_must_follow_from_the_objectives(tmp_path, by, ids):
    run = write_mixture(tmp_path, "FO")
    change_cell(run.with_suffix(".phm"), 7, 3, lambda x: x + by)
    found = audit(run)
    assert faulty(found) == ids
    assert ("its probabilities" in found.tables[0].subjects[2].detail) == bool(ids)


def test_a_first_order_mixture_needs_its_phm(tmp_path):
    run = write_mixture(tmp_path, "FO")
    run.with_suffix(".phm").unlink()
    first = audit(run).tables[0].subjects[0]
    assert (first.id, first.verdict, ".phm" in first.detail) == ("1", "undecided", True)


@pytest.mark.parametrize(("share", "verdict"), [(1e-12, "agrees"), (0.5, "not-stationary")])
def test_a_submodel_without_weight_cannot_make_a_fault(share, verdict):
    eta, cov = np.zeros(2), np.eye(2)
    right = Subject("1", SubjectVerdict.AGREES, eta, eta, cov=cov, objective=0.0)
    wrong = replace(right, verdict=SubjectVerdict.NOT_STATIONARY, detail="off", is_fault=True)
    step = SimpleNamespace(ids=["1"], submodels=[0, 0], values=Etas(exact(eta[None])))
    step.fits = [SimpleNamespace(share=[own]) for own in (1 - share, share)]
    (subject,) = pooled(step, [[right], [wrong]])
    assert (subject.verdict, subject.is_fault) == (verdict, verdict != "agrees")
    assert subject.detail.startswith("in submodel 2, off")
    # Unless its better mode would give it one.
    assert pooled(step, [[right], [replace(wrong, gain=60.0)]])[0].is_fault
