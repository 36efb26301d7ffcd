"""Predictions for the population, at each subject's mode, and averaged over its distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics import inputs
from etaproof.numerics.inference.evaluate_at import predicted
from etaproof.numerics.inference.modes import Modes
from etaproof.numerics.inference.sampling import Sampler, solver_accuracy
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.layout import Layout, layouts
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Records


@dataclass(frozen=True)
class Predictions:
    """One entry for each subject and time. The band leaves out the residual error."""

    id: Sequence[str]
    time: Floats
    dv: Floats
    population: Floats
    plug_in: Floats
    averaged: Floats
    low: Floats
    high: Floats
    endpoint: Sequence[str]
    """Its name, where the data alone say which it is."""


def predictions(
    estimates: Modes,
    times: Sequence[float] | None,
    endpoint: str | None,
    level: float,
    seed: int,
    samples: int,
) -> Predictions:
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, not {level!r}")
    model, records = estimates.problem.model, estimates.records
    names, wanted = list(model.endpoints), records.observed
    if endpoint is not None and endpoint not in names:
        raise InputError(f"there is no endpoint {endpoint}; there are {', '.join(names)}")
    if times is not None:
        if endpoint is None and not has_one_prediction(model):
            raise InputError(f"with times, name an endpoint: one of {', '.join(names)}")
        records, wanted = with_times(records, inputs.floats("times", times), model)
        endpoint = endpoint or names[-1]
    elif endpoint is not None:
        wanted = wanted & (records.endpoint == names.index(endpoint))
    return predictions_at(estimates, records, wanted, level, seed, samples, endpoint)


def has_one_prediction(model: Model) -> bool:
    return len({endpoint.predicted for endpoint in model.endpoints.values()}) == 1


def with_times(records: Records, times: Floats, model: Model) -> tuple[Records, Flags]:
    """With a record at each time from a subject's first record on; and which those are.

    `times` is one sequence for all, or a row for each subject.
    """
    count = len(records.ids)
    if times.shape[:-1] not in ((), (count,)) or not times.ndim or not np.isfinite(times).all():
        raise InputError("times must be a sequence of finite numbers")
    if model.calls:
        raise InputError(
            "this model's code runs anew at each record, so further times would change its "
            "predictions; put them in the data"
        )
    subjects = np.repeat(np.arange(count), times.shape[-1])
    own = np.broadcast_to(times, (count, times.shape[-1])).ravel()
    return records.with_rows(subjects, own, model.tool_rules.covariates)


def predictions_at(
    estimates: Modes,
    records: Records,
    wanted: Flags,
    level: float,
    seed: int,
    samples: int,
    endpoint: str | None = None,
) -> Predictions:
    """`records` are the estimates' own, perhaps with more rows."""
    problem, endpoints = estimates.problem, estimates.problem.model.endpoints
    formula = None if endpoint is None else endpoints[endpoint].predicted
    groups, table = list(layouts(records, problem.model, wanted)), np.full((5, len(wanted)), np.nan)
    for sample in Sampler(estimates, seed, samples):
        for members, layout in groups:
            for i in np.flatnonzero(np.isin(sample.subjects, members)):
                own = layout.subjects(np.searchsorted(members, sample.subjects[i : i + 1]))
                fixed = [np.zeros(len(problem.root)), estimates.eta[sample.subjects[i]]]
                etas = np.concatenate([fixed, sample.u[i] @ problem.root.T]).T
                curves = _curves(estimates, own, etas, formula, solver_accuracy(samples))
                table[:, own.samples.data["row"].ravel()] = _summarised(
                    curves, sample.weights[i], level
                )
    ids = [records.ids[subject] for subject in records.subject[wanted]]
    known = [*endpoints, ""]
    names = [endpoint or known[k] for k in records.endpoint[wanted]]
    return Predictions(ids, records.time[wanted], records.dv[wanted], *table[:, wanted], names)  # type: ignore[call-arg]


@np.errstate(all="ignore")
def _curves(
    estimates: Modes, own: Layout, etas: Floats, formula: Expression | None, accuracy: float
) -> Floats:
    """(samples of one subject, sets of etas)."""
    problem, curves = estimates.problem, np.empty((len(own.samples), etas.shape[1]))
    for part, piece in problem.pieces(own, np.zeros(etas.shape[1], dtype=np.intp)):
        seen = problem.observations(piece, np.nan_to_num(etas[:, part]), 0, accuracy)
        curves[:, part] = (
            problem.by_endpoint(seen, partial(predicted, seen=seen))
            if formula is None
            else seen.at(formula)
        )
    return np.where(np.isnan(etas).any(axis=0), np.nan, curves)


def _summarised(curves: Floats, weights: Floats, level: float) -> list[Floats]:
    drawn, weights = curves[:, 2:][:, weights > 0], weights[weights > 0]
    if not len(weights):
        return [curves[:, 0], curves[:, 1], *np.full((3, len(curves)), np.nan)]
    shares = [(1 - level) / 2, (1 + level) / 2]
    band = np.quantile(drawn, shares, axis=1, weights=weights, method="inverted_cdf")
    return [curves[:, 0], curves[:, 1], drawn @ weights, *band]
