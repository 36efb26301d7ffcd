"""Sampled conditional means, against the true ones."""

from collections.abc import Sequence

import numpy as np

from etaproof.auditing.findings import Subject
from etaproof.auditing.recomputing import Recomputation
from etaproof.numerics.inference.sampling import Conditional
from etaproof.numerics.inputs import Floats
from etaproof.runs.run import Etas
from etaproof.runs.verdicts import SubjectVerdict

ERRORS = 5.0
"""Standard errors of the sampling that a difference may have. Twice as many make a fault."""
_FEWEST_SAMPLES, _OWN_SAMPLES = 10, 2048
_BIAS = 0.1  # conditional SDs: a tool averages over iterations in which the estimates still move
_MEDIAN_ERROR = 1.25  # √(π/2): a median's standard error over a mean's


def _gaps(reported: Etas, true: Conditional, names: Sequence[str]) -> dict[str, Floats]:
    """Each on a scale where one draw has about the SD 1, or less."""
    sd, eta = np.sqrt(true.cov.diagonal(axis1=1, axis2=2)), reported.eta
    change = eta.value - true.mean
    beyond = (
        np.sign(change) * np.maximum(np.abs(change) - eta.error - reported.shared_error, 0) / sd
    )
    gaps = {f"the mean of {name}": gap for name, gap in zip(names, beyond.T, strict=True)}
    for i, j in np.transpose(np.tril_indices(len(names))).tolist() if reported.cov else ():
        assert reported.cov
        own, scale = reported.cov.value[:, i, j], sd[:, i] * sd[:, j]
        if i == j:  # in logs, since a variance that is too small can be off by no more than itself
            ratio = np.maximum(own, np.finfo(float).tiny) / scale
            gaps[f"the variance of {names[i]}"] = np.where(scale > 0, np.log(ratio) / 2, 0)
        else:
            gap = (own - true.cov[:, i, j]) / scale / 3
            gaps[f"the covariance of {names[i]} and {names[j]}"] = gap
    if reported.objective:
        gaps["the objective"] = (reported.objective.value - true.objective) / 2
    return gaps


def check_means(work: Recomputation) -> list[Subject]:
    step, reported, seen = work.step, work.reported, work.step.counted
    true = work.best.conditional(
        samples=_OWN_SAMPLES if work.problem.is_exact else _OWN_SAMPLES // 4
    )
    error = np.sqrt(1 / max(step.estimator.samples, 1) + 1 / true.effective_samples)
    with np.errstate(all="ignore"):
        gaps = _gaps(reported, true, step.shown)
    labels, table = list(gaps), np.nan_to_num(list(gaps.values()), posinf=1e9, neginf=-1e9)
    # Sampling errors cancel over the subjects, so a shift that they share shows far sooner.
    shifts = np.abs(np.median(table[:, seen], axis=1))
    shift = shifts.max() / (np.median(error) * _MEDIAN_ERROR / np.sqrt(seen.sum()) + _BIAS / ERRORS)
    subjects = []
    for i, (label, own) in enumerate(zip(step.ids, np.abs(table).T / error[:, None], strict=True)):
        score, what = own.max(), labels[own.argmax()]
        if score <= ERRORS < shift:
            score, what = shift, f"over all subjects, {labels[shifts.argmax()]}"
        verdict = SubjectVerdict.DIFFERENT_QUANTITY
        detail = f"{what} is {score:.3g} standard errors from the true one"
        if step.estimator.samples < _FEWEST_SAMPLES or not np.isfinite(reported.eta.value[i]).all():
            verdict = SubjectVerdict.UNDECIDED
            detail = "the mean is no number, or is of too few samples to test"
        elif score <= ERRORS:
            verdict, detail = SubjectVerdict.AGREES, ""
        elif doubt := work.doubts.get(i):
            verdict, detail = SubjectVerdict.UNDECIDED, f"{detail}, but {doubt}"
        elif score <= 2 * ERRORS or i in work.best.other_modes:
            verdict = SubjectVerdict.UNDECIDED
            detail += ", as a chain that mixes badly can be"
        is_fault = verdict == SubjectVerdict.DIFFERENT_QUANTITY
        found = reported.eta.value[i], true.mean[i], detail, is_fault
        subjects.append(Subject(label, verdict, *found, 0.0, true.cov[i], true.objective[i]))
    return subjects
