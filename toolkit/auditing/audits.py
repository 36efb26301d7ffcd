"""From a run's files to a verdict on each figure and each subject."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from etaproof.auditing import mixtures
from etaproof.auditing.causes import find_causes
from etaproof.auditing.columns import check_columns
from etaproof.auditing.document import audit_document
from etaproof.auditing.draws import check_draws
from etaproof.auditing.file_checks import check_files, without_stale
from etaproof.auditing.findings import Check, Findings, Subject, Table
from etaproof.auditing.means import check_means
from etaproof.auditing.modes import ModeCheck
from etaproof.auditing.objectives import check_objectives
from etaproof.auditing.recomputing import TOO_COSTLY, Recomputation
from etaproof.auditing.summaries import check_figures
from etaproof.auditing.tolerances import OBJECTIVE
from etaproof.derivations.errors import InputError
from etaproof.documents.document import Document, Presented
from etaproof.numerics import effort
from etaproof.numerics.inference.estimates import Progress
from etaproof.numerics.inputs import Flags
from etaproof.readers.locate_run import read_run
from etaproof.runs.rounded_numbers import Printed, exact
from etaproof.runs.run import Etas, Run, Step
from etaproof.runs.verdicts import SubjectVerdict, Verdict

_EFFORT, _EFFORT_OF_A_SUBJECT, _EFFORT_OF_CAUSES = 20.0, 0.005, 5.0
_EFFORT_OF_COLUMNS = 2.0  # beyond what the subjects leave
_SHARE_OF_SEARCH = 1 / 2.8  # of the limit: a search may overrun, and the nearest modes need theirs
_NOT_SOUGHT = "better modes were not looked for, as that is slow here; --thorough does"
_ZERO = 1e-8  # what a search may leave of an eta that only the prior pulls on
_FIVE_DIGITS = 1e-5  # the least to which a tool's covariance without data must be its Ω


class Audit(Findings, Presented):
    def document(self) -> Document:
        return audit_document(self)


def audit(
    path: str | Path,
    *,
    model: str | Path | None = None,
    data: str | Path | None = None,
    progress: Progress | None = None,
    thorough: bool = False,
) -> Audit:
    """Check a finished run's summaries and subjects, from any of its files or from its folder.

    `data` stands in for the dataset that the run names. `model` is a model file for a run of plain
    tables, where its folder does not hold just one. `thorough` lifts the limit on the work.
    """
    run = read_run(path, model=model, data=data)
    if not all(step.has_omega for step in run.steps):
        raise InputError(f"{run.name} has no table of Ω, named like omega.csv, and no model file")
    limit = math.inf if thorough else _EFFORT + _EFFORT_OF_A_SUBJECT * len(run.steps[0].ids)
    fits = len({id(fit) for step in run.steps for fit in step.fits})
    allowance = _SHARE_OF_SEARCH * limit / max(fits, 1)
    auditor = _Auditor(run, progress, effort.spent() + limit, allowance)
    with effort.limited_to(limit + _EFFORT_OF_COLUMNS):
        done = list(map(auditor.table, run.steps))
        # Causes come last, so that no verdict goes short of work for them.
        with effort.limited_to(math.inf if thorough else _EFFORT_OF_CAUSES):
            return Audit(run, [replace(own, causes=find_causes(own, works)) for own, works in done])


def example_run() -> Path:
    """The folder of an nlmixr2 fit of the theophylline data, which comes with etaproof."""
    return Path(__file__).with_name("example")


@dataclass(frozen=True)
class _Auditor:
    run: Run
    progress: Progress | None
    end: float
    """The effort at which the work on subjects stops."""
    allowance: float
    known: dict[int, Recomputation] = field(default_factory=dict)
    """The latest work on each Fit, by its id, since steps may share one."""
    too_costly: set[int] = field(default_factory=set)

    # A damaged number gives NaN, which no verdict passes.
    @np.errstate(over="ignore", invalid="ignore")
    def table(self, step: Step) -> tuple[Table, Sequence[Recomputation]]:
        subjects, definition = list[Subject](), ""
        pairs = zip(step.fits, step.submodels or [step.values] * len(step.fits), strict=False)
        works = [
            Recomputation(step, fit, part, self.progress, self.known.get(id(fit)), self.allowance)
            for fit, part in pairs
        ]
        try:
            with effort.limited_to(self.end - effort.spent()):
                if self.too_costly & set(map(id, step.fits)):
                    raise effort.TooCostly
                if len(works) > 1 and not step.submodels:
                    works = [replace(own, reported=Etas(exact(own.best.reached))) for own in works]
                if works:
                    subjects, definition = _recomputed(step, works)
        except InputError as error:  # the model has no value at some record
            step, works = replace(step, why_no_fits=str(error), fits=[]), []
        except effort.TooCostly:
            self.too_costly.update(map(id, step.fits) if step.quantity in ("mode", "mean") else ())
            step, works = replace(step, why_no_fits=TOO_COSTLY, fits=[]), []
        self.known.update(
            {id(work.fit): work for work in works if step.quantity in ("mode", "mean")}
        )
        subjects = _with_contradictions(step, subjects or _unchecked(step))
        all_agree = all(subject.verdict.is_right for subject in subjects)
        with effort.unlimited():  # a few evaluations, without which no subject's work would count
            figures, stale = without_stale(step, check_figures(self.run, step, works, all_agree))
        checks = [*stale, *check_files(step, works, subjects)]
        checks += [*check_columns(step, works), *check_draws(step, works)]
        starts = min((w.best.starts for w in works if step.quantity == "mode"), default=None)
        checks += [Check("Better modes", step.source, Verdict.UNDECIDED, _NOT_SOUGHT)] * (
            starts == 0
        )
        return Table(step, figures, subjects, definition, checks, starts=starts), works


def _recomputed(step: Step, works: Sequence[Recomputation]) -> tuple[list[Subject], str]:
    definition = ""
    if step.quantity in ("none", "last-draw"):
        return check_objectives(step, works), ""
    if step.quantity == "mean":
        parts = [check_means(work) for work in works]
    else:
        checks = [ModeCheck(work) for work in works]
        parts, definition = [check.subjects() for check in checks], checks[0].definition
    return parts[0] if len(parts) == 1 else mixtures.pooled(step, parts), definition


def _unchecked(step: Step) -> list[Subject]:
    verdict, detail = SubjectVerdict.UNDECIDED, step.why_no_fits
    rows = zip(step.ids, step.values.eta.value, strict=True) if step.quantity != "draw" else ()
    return [Subject(label, verdict, eta, eta * np.nan, detail) for label, eta in rows]


def _with_contradictions(step: Step, subjects: list[Subject]) -> list[Subject]:
    for i in np.flatnonzero(~step.counted).tolist():
        etas = subjects[i].reported, np.zeros(len(step.names))
        empty = Subject(step.ids[i], SubjectVerdict.NO_OBSERVATIONS, *etas)
        subjects[i] = replace(empty, cov=step.omega.value, objective=0.0)
    conflicts = {**_impossible(step, step.values), **step.discrepancies.subjects}
    for part in step.submodels:
        conflicts = {**_impossible(step, part), **mixtures.conflicts_in(step), **conflicts}
    for i, conflict in conflicts.items():
        own = subjects[i]
        verdict = own.verdict if own.is_fault else SubjectVerdict.DIFFERENT_QUANTITY
        detail = f"{conflict}; {own.detail}" if own.is_fault else conflict
        subjects[i] = replace(own, verdict=verdict, detail=detail, is_fault=True)
    return subjects


def _impossible(step: Step, values: Etas) -> dict[int, str]:
    """Values that are wrong whatever the model."""
    found: dict[str, Flags | np.bool] = {}
    is_empty = ~step.counted & (step.quantity == "mode")
    is_off = (~(np.abs(values.eta.value) <= values.eta.error + _ZERO)).any(axis=1)
    if values.cov:
        cov, omega = values.cov, step.omega
        is_given = np.isfinite(cov.value).any(axis=0) | np.eye(len(step.names), dtype=bool)
        is_given |= step.estimator.writes_every_covariance
        found["a covariance is no number"] = (is_given & ~np.isfinite(cov.value)).any(axis=(1, 2))
        is_off |= cov.value.any(axis=(1, 2)) & cov.differs(
            Printed(omega.value, omega.error + _FIVE_DIGITS * np.abs(omega.value))
        ).any(axis=(1, 2))
    if values.objective:
        found["the objective is no number"] = ~np.isfinite(values.objective.value)
        is_off |= np.abs(values.objective.value) > OBJECTIVE
    rule = "its etas and objective should be 0, and its covariance 0 or Ω"
    found[f"it has no observations, so {rule}"] = is_empty & is_off
    has_eta = np.isfinite(values.eta.value).all(axis=1) | is_empty
    rows = {problem: np.flatnonzero(holds & has_eta).tolist() for problem, holds in found.items()}
    return {i: problem for problem, own in rows.items() for i in own}
