"""A few subjects' curves: the population's, the EBE's, the data's alone, and the average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.diagnostics.studies import Study
from etaproof.numerics.inference.evaluate_at import at_observations, data_only_etas, predicted
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inference.predictions import has_one_prediction, predictions_at, with_times
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Records, starts

LEVEL = 0.9
_POINTS, _INTEGRATED_POINTS = 160, 30


@dataclass(frozen=True)
class Curves:
    """One subject. The curves have a value for each of `x`."""

    subject: int
    axis: str
    observed_x: Floats
    observed: Floats
    is_continuous: bool
    """Otherwise `x` is only the observations', as where they are of several kinds."""
    x: Floats
    population: Floats
    ebe: Floats
    data_only: Floats
    """NaN where the data alone do not determine every eta."""
    averaged: Floats
    low: Floats
    high: Floats


def curves_of(study: Study, chosen: Sequence[int], seed: int) -> list[Curves]:
    own = study.subjects(np.array(chosen, dtype=np.intp))
    problem, records = own.problem, own.records
    if not (problem and records and chosen):
        return []
    found = own.modes()
    grid = _grid(problem, records)
    rows, wanted = grid or (records, records.observed)
    sampled = predictions_at(found, rows, wanted, LEVEL, seed, own.samples)
    alone = data_only_etas(problem, records, found.reached, own.columns)
    ebe, data_only = (
        at_observations(problem, rows, np.nan_to_num(eta), [predicted], wanted)[0]
        for eta in (own.whole_eta, alone)
    )
    data_only[np.isnan(alone.sum(axis=1))[rows.subject]] = np.nan
    axis, x = _axis(problem.model, records)
    lines = (rows.time if grid else x)[wanted], sampled.population, ebe[wanted], data_only[wanted]
    table = np.array([*lines, sampled.averaged, sampled.low, sampled.high])
    curves = []
    for k, subject in enumerate(chosen):
        seen, part = records.observed & (records.subject == k), table[:, rows.subject[wanted] == k]
        is_one_formula = not problem.model.odes and has_one_prediction(problem.model)
        is_continuous = bool(grid or (is_one_formula and (np.diff(part[0]) > 0).all()))
        curves.append(Curves(subject, axis, x[seen], records.dv[seen], is_continuous, *part))
    return curves


def _varies(values: Floats, records: Records) -> bool:
    """Between one subject's observations."""
    seen = records.observed
    return bool((starts(values[seen]) & ~starts(records.subject[seen])).any())


def _predictions(model: Model) -> list[Expression]:
    return [endpoint.predicted for endpoint in model.endpoints.values()]


def _axis(model: Model, records: Records) -> tuple[str, Floats]:
    if records.time.any():
        return "time", records.time
    moving = [
        k for k in model.columns_of(_predictions(model)) if _varies(records.covariates[k], records)
    ]
    if len(moving) == 1:
        return str(moving[0]).rpartition(".")[2], records.covariates[moving[0]]
    counts = np.cumsum(records.observed, dtype=float)
    before: Floats = (counts - records.observed)[starts(records.subject)]
    return "observation", np.asarray(counts - before[records.subject], dtype=float)


def _grid(problem: Objective, records: Records) -> tuple[Records, Flags] | None:
    """Rows between the observations, where the model says what lies there."""
    model, first = problem.model, starts(records.subject)
    own = set(model.columns_of(_predictions(model))) - set(model.columns_of(model.dynamics))
    is_timed = model.odes or TIME in model.inputs_of(_predictions(model))
    is_ordered = (np.diff(records.time, prepend=0)[~first] >= 0).all()
    is_one_curve = has_one_prediction(model) and not model.calls
    if not (is_timed and is_ordered and is_one_curve) or any(
        _varies(records.covariates[k], records) for k in own
    ):
        return None
    last = np.zeros(len(records.ids), dtype=np.intp)
    last[records.subject[records.observed]] = np.flatnonzero(records.observed)
    # Closer together early on, where absorption and distribution happen.
    shares = np.linspace(0, 1, _POINTS if problem.is_exact else _INTEGRATED_POINTS) ** 1.5
    begins, ends = records.time[first, None], records.time[last, None]
    rows, is_new = with_times(records, begins + (ends - begins) * shares, model)
    fixed = {k: records.covariates[k][last][rows.subject] for k in own}
    rows = replace(rows, covariates={**rows.covariates, **fixed})
    return rows, is_new | (rows.observed & ~is_new)
