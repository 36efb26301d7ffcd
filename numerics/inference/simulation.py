"""A study repeated: new etas and observations under its own design, and their EBEs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inference.estimates import find_modes
from etaproof.numerics.inference.evaluate_at import at_observations, observations_at
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.discrete import Event
from etaproof.numerics.model.doubts import doubts_at
from etaproof.numerics.model.endpoints import Endpoint, Likelihood, Observations
from etaproof.numerics.model.records import Records, latest, starts
from etaproof.numerics.model.residuals import ENDPOINT

_GRID = np.linspace(0, 1, 129)[1:] ** 1.5
"""Shares of a follow-up. An event's time is interpolated between them."""


@dataclass(frozen=True)
class Simulation:
    """`eta` has a row for each subject. The others have an entry for each observation."""

    eta: Floats
    id: Sequence[str]
    time: Floats
    endpoint: Sequence[str]
    dv: Floats
    cens: Floats
    doubts: Mapping[int, str]
    """By the subject's index: why the model's own tool may compute something else."""
    notes: Sequence[str]


def obstacle_to_simulation(problem: Objective, records: Records) -> str:
    model, endpoints = problem.model, problem.model.endpoints.values()
    restarts = ((np.diff(records.time, prepend=0) < 0) & ~starts(records.subject)).any()
    obstacles = {
        "a likelihood of the model's own cannot be simulated": any(
            isinstance(endpoint, Likelihood) for endpoint in endpoints
        ),
        "a model whose formulas read DV cannot be simulated": any(
            column.name.upper().split(".")[-1] == "DV" for column in model.columns
        ),
        "events cannot be simulated where TIME starts again": restarts and model.integrals,
    }
    return next((text for text, holds in obstacles.items() if holds), "")


def simulation_of(problem: Objective, records: Records, random: np.random.Generator) -> Simulation:
    if obstacle := obstacle_to_simulation(problem, records):
        raise InputError(obstacle)
    eta = _etas(problem, records, random)
    new, names = simulated(problem, records, random, eta), [*problem.model.endpoints, ""]
    own = new.taken(np.flatnonzero(new.observed))
    ids, endpoints = [own.ids[i] for i in own.subject], [names[k] for k in own.endpoint]
    doubts = doubts_at(problem.model, records, eta)
    return Simulation(eta, ids, own.time, endpoints, own.dv, own.censored, doubts, records.notes)


def _etas(problem: Objective, records: Records, random: np.random.Generator) -> Floats:
    return random.standard_normal((len(records.ids), problem.root.shape[1])) @ problem.root.T


@np.errstate(all="ignore")
def simulated(
    problem: Objective, records: Records, random: np.random.Generator, eta: Floats | None = None
) -> Records:
    eta = _etas(problem, records, random) if eta is None else eta
    scores, dv = random.standard_normal(len(records.time)), np.full(len(records.time), np.nan)

    def drawn(endpoint: Endpoint, seen: Observations, score: Floats) -> Floats:
        return np.asarray(endpoint.drawn(seen, score))

    # The wanted rows are named, so that no variance is taken at η = 0.
    for layout, seen in observations_at(problem, records, eta, records.observed):
        rows, is_real = layout.samples.data["row"], np.isfinite(layout.samples.key)
        own = scores[rows]
        for block in problem.blocks(layout, seen):
            block.correlate(own)
        values = problem.by_endpoint(seen, partial(drawn, seen=seen, score=own))
        dv[rows[is_real]] = np.broadcast_to(values, rows.shape)[is_real]
    study = _censored(records, dv)
    for number, endpoint in enumerate(problem.model.endpoints.values()):
        if isinstance(endpoint, Event) and endpoint.interval_censored and not endpoint.repeated:
            events = (
                np.cumsum(has_event := (study.endpoint == number) & (study.dv == 1)) - has_event
            )
            is_over = events > events[latest(starts(study.subject))]
            study = replace(
                study, observed=study.observed & ~(is_over & (study.endpoint == number))
            )
    for number, endpoint in enumerate(problem.model.endpoints.values()):
        if isinstance(endpoint, Event) and not endpoint.interval_censored:
            study = _with_events(problem, records, study, number, eta, random)
    return study


def _censored(records: Records, dv: Floats) -> Records:
    """An observation's limit is the nearest of its endpoint's that its own value did not pass."""
    side, limit = np.zeros(len(dv)), records.limit
    is_censored = records.observed & (records.censored != 0)
    for endpoint, sign in set(
        zip(records.endpoint[is_censored], records.censored[is_censored], strict=True)
    ):
        is_own = records.observed & (records.endpoint == endpoint)
        limits = np.unique(sign * records.dv[is_own & (records.censored == sign)])
        own = np.append(-np.inf, limits)[np.searchsorted(limits, sign * records.dv, "right")]
        is_beyond = is_own & (sign * dv < own)
        dv, side = np.where(is_beyond, sign * own, dv), np.where(is_beyond, sign, side)
        limit = np.where(is_beyond & (sign * limit >= own), np.nan, limit)
    observed = records.observed & np.isfinite(dv)
    return replace(records, dv=dv, censored=side, limit=limit, observed=observed)


def _with_events(
    problem: Objective,
    design: Records,
    study: Records,
    number: int,
    eta: Floats,
    random: np.random.Generator,
) -> Records:
    """A subject whose follow-up was ended by its event is followed for the longest of any."""
    endpoint = list(problem.model.endpoints.values())[number]
    assert isinstance(endpoint, Event)
    own = np.flatnonzero(design.observed & (design.endpoint == number))
    if not len(own):
        return study
    last = own[np.roll(starts(design.subject[own]), -1)]
    subjects, begins = design.subject[last], design.time[latest(starts(design.subject))[last]]
    lengths = design.time[last] - begins
    lengths = np.where((design.dv[last] == 0) | endpoint.repeated, lengths, lengths.max())
    study = replace(study, observed=study.observed & (study.endpoint != number))

    def observed_at(who: Floats, times: Floats) -> tuple[Records, Flags]:
        rule = problem.model.tool_rules.covariates
        rows, is_new = study.with_rows(np.asarray(who, dtype=np.intp), times, rule)
        names = [
            *problem.model.columns_of(e.when for e in problem.model.endpoints.values()),
            ENDPOINT,
        ]
        marks = {
            k: np.where(is_new, design.covariates[k][own[0]], rows.covariates[k]) for k in names
        }
        kinds, covariates = np.where(is_new, number, rows.endpoint), {**rows.covariates, **marks}
        return replace(
            rows, observed=rows.observed | is_new, endpoint=kinds, covariates=covariates
        ), is_new

    grid = begins[:, None] + lengths[:, None] * _GRID
    rows, is_new = observed_at(np.repeat(subjects, len(_GRID)), grid.ravel())
    exposures = at_observations(problem, rows, eta, [endpoint.exposure], is_new)[0, is_new]
    found = []
    for subject, begin, times, parts in zip(
        subjects, begins, grid, exposures.reshape(grid.shape), strict=True
    ):
        totals = np.append(0, np.cumsum(parts))
        if not 0 <= totals[-1] < 1e6:
            continue
        arrivals = np.sort(random.uniform(0, totals[-1], random.poisson(totals[-1])))
        arrivals = arrivals if endpoint.repeated else arrivals[:1]
        found += [
            (subject, time, 1) for time in np.interp(arrivals, totals, np.append(begin, times))
        ]
        found += [(subject, times[-1], 0)] * (endpoint.repeated or not len(arrivals))
    who, times, values = np.reshape(found, (-1, 3)).T
    rows, is_new = observed_at(who, times)
    rows.dv[is_new] = values
    return rows


def simulated_ebes(
    problem: Objective, records: Records, repeats: int, random: np.random.Generator
) -> Floats:
    """(subjects, repeats, etas), each found from η = 0 alone, as the tools find them."""
    count = len(records.ids)
    study = simulated(problem, records.of_subjects(np.repeat(np.arange(count), repeats)), random)
    return find_modes(problem, study, 1).reached.reshape(count, repeats, -1)
