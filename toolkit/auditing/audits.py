"""From a run's files to a verdict on each figure and each subject."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.auditing import mixtures
from etaproof.auditing.means import check_means
from etaproof.auditing.modes import OBJECTIVE, ModeCheck
from etaproof.auditing.recomputing import Recomputation, rounding
from etaproof.auditing.report import Audit, Subject, Table
from etaproof.auditing.summaries import check_figures
from etaproof.derivations.errors import InputError
from etaproof.numerics.inference.estimates import Progress
from etaproof.readers.locate_run import read_run
from etaproof.readers.rounded_numbers import Printed, exact
from etaproof.readers.runs import Etas, Run, Step

NO_EBES = "the first-order method estimates no etas, so these zeros are not EBEs"


def audit(
    path: str | Path,
    *,
    model: str | Path | None = None,
    data: str | Path | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Check a finished run's summaries and subjects, from any of its files or from its folder.

    `data` stands in for the dataset that the run names. `model` is a model file for a run of plain
    tables, where its folder does not hold just one.
    """
    run = read_run(path, model=model, data=data)
    if not all(step.has_omega for step in run.steps):
        raise InputError(f"{run.name} has no table of Ω, named like omega.csv, and no model file")
    return Audit(run, [_table(run, step, progress) for step in run.steps])


def example_run() -> Path:
    """The folder of an nlmixr2 fit of the theophylline data, which comes with etaproof."""
    return Path(__file__).with_name("example")


@np.errstate(over="ignore", invalid="ignore")  # a damaged number gives NaN, which no verdict passes
def _table(run: Run, step: Step, progress: Progress | None) -> Table:
    subjects, definition = list[Subject](), ""
    pairs = zip(step.fits, step.submodels or [step.values] * len(step.fits), strict=False)
    works = [Recomputation(step, fit, part, progress) for fit, part in pairs]
    try:
        if len(works) > 1 and not step.submodels:
            works = [replace(work, reported=Etas(exact(work.best.reached))) for work in works]
        if works:
            subjects, definition = _recomputed(step, works)
    except InputError as error:  # the model has no value at some record
        step, works = replace(step, obstacle=str(error), fits=[]), []
    subjects = _with_contradictions(step, subjects or _unchecked(step))
    share = np.mean([subject.is_fault for subject in subjects]) if subjects else 0
    if step.suspicion and share > 0.5:
        raise InputError(step.suspicion)
    if step.mismatch and not 0 < share <= 0.5:
        raise InputError(step.mismatch)
    all_agree = all(subject.verdict in ("agrees", "no-observations") for subject in subjects)
    return Table(step, check_figures(run, step, works, all_agree), subjects, definition)


def _recomputed(step: Step, works: Sequence[Recomputation]) -> tuple[list[Subject], str]:
    if step.quantity == "none":
        return _first_order(step, works), ""
    definition = ""
    if step.quantity == "mean":
        parts = [check_means(work) for work in works]
    else:
        checks = [ModeCheck(work) for work in works]
        parts, definition = [check.subjects() for check in checks], checks[0].definition
    return parts[0] if len(parts) == 1 else mixtures.pooled(step, parts), definition


def _first_order(step: Step, works: Sequence[Recomputation]) -> list[Subject]:
    """The objectives can still be checked, and the EBEs that the run lacks be given."""
    if len(works) > 1 or not step.values.objective:
        return []
    work, reported, subjects = works[0], step.values.objective, []
    values = [at.linearised_objective() for at in work.points]
    allowed = OBJECTIVE * (1 + np.sqrt(work.best.observations)) + reported.error + rounding(values)
    for i, label in enumerate(step.ids):
        subject = Subject(
            label,
            "different-quantity",
            work.eta[i],
            work.best.eta[i],
            NO_EBES,
            objective=values[0][i],
        )
        if not abs(values[0][i] - reported.value[i]) <= allowed[i]:
            detail = (
                f"the first-order objective is {reported.value[i]:.7g}, and should be "
                f"{values[0][i]:.7g}"
            )
            is_sure = (
                i not in work.doubts
                and not work.fit.solver_error
                and bool(work.fit.model.taken_at_population)
            )
            subject = replace(
                subject,
                verdict=subject.verdict if is_sure else "undecided",
                detail=detail,
                is_fault=is_sure,
            )
        subjects.append(subject)
    return subjects


def _unchecked(step: Step) -> list[Subject]:
    verdict, detail = (
        ("different-quantity", NO_EBES) if step.quantity == "none" else ("undecided", step.obstacle)
    )
    rows = zip(step.ids, step.values.eta.value, strict=True) if step.quantity != "draw" else ()
    return [Subject(label, verdict, eta, eta * np.nan, detail) for label, eta in rows]


def _with_contradictions(step: Step, subjects: list[Subject]) -> list[Subject]:
    for i in np.flatnonzero(~step.counted).tolist():
        eta = subjects[i].reported
        subjects[i] = Subject(
            step.ids[i],
            "no-observations",
            eta,
            np.zeros(len(eta)),
            cov=step.omega.value,
            objective=0.0,
        )
    conflicts = {**_impossible(step, step.values), **step.conflicts}
    for part in step.submodels:
        conflicts = {**_impossible(step, part), **mixtures.conflicts_in(step), **conflicts}
    for i, conflict in conflicts.items():
        own = subjects[i]
        verdict, detail = (
            (own.verdict, f"{conflict}; {own.detail}")
            if own.is_fault
            else ("different-quantity", conflict)
        )
        subjects[i] = replace(own, verdict=verdict, detail=detail, is_fault=True)
    return subjects


def _impossible(step: Step, values: Etas) -> dict[int, str]:
    """Values that are wrong whatever the model."""
    count, found = len(step.ids), dict[str, Any]()
    is_empty = ~step.counted & (step.quantity == "mode")
    is_off = (~(np.abs(values.eta.value) <= values.eta.error + 1e-8)).any(axis=1)
    if values.cov:
        cov, omega = values.cov, step.omega
        # An entry that no subject has is one that the tool does not write.
        is_given = np.isfinite(cov.value).any(axis=0) | np.eye(len(step.names), dtype=bool)
        found["a covariance is no number"] = (is_given & ~np.isfinite(cov.value)).any(axis=(1, 2))
        is_off |= cov.value.any(axis=(1, 2)) & cov.differs(
            Printed(omega.value, omega.error + 1e-5 * np.abs(omega.value))
        ).any(axis=(1, 2))
    if values.objective:
        found["the objective is no number"] = ~np.isfinite(values.objective.value)
        is_off |= np.abs(values.objective.value) > OBJECTIVE
    found[
        "it has no observations, so its etas and objective should be 0, and its covariance 0 or Ω"
    ] = is_empty & is_off
    has_eta = np.isfinite(values.eta.value).all(axis=1) | is_empty
    return {
        i: problem
        for problem, holds in found.items()
        for i in np.arange(count)[holds & has_eta].tolist()
    }
