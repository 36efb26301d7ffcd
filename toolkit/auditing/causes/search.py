"""The order in which causes are tried: those with the fewest free values first."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from etaproof.auditing.causes import catalogue, cells, comparison, wording
from etaproof.auditing.causes.better_modes import better_modes
from etaproof.auditing.causes.comparison import Comparison, is_convincing
from etaproof.auditing.causes.fitting import Fitted
from etaproof.auditing.causes.identities import misplaced
from etaproof.auditing.causes.inquiry import PROBES, Inquiry
from etaproof.auditing.causes.whole_run import from_catalogue, from_columns
from etaproof.auditing.findings import Cause, Subject, Table
from etaproof.auditing.recomputing import Recomputation
from etaproof.numerics import effort
from etaproof.runs.run import Step
from etaproof.runs.verdicts import SubjectVerdict, Verdict

NOT_FOUND = "not-found"
_FRUITLESS_ROUNDS, _MOST_LISTED = 2, 15
_OVERRUN = 1.5  # a batch is planned from one subject's work, and a far-off value may take more


@np.errstate(over="ignore", invalid="ignore")
def find_causes(table: Table, works: Sequence[Recomputation]) -> list[Cause]:
    data = [c for c in table.checks if c.name == "Data" and c.verdict == Verdict.FAULT]
    if data and (ids := [subject.id for subject in table.subjects if subject.is_fault]):
        detail = f"The dataset is not the one that {data[0].source} shows: {data[0].detail}."
        return [Cause("changed-data", detail, ids)]
    with suppress(effort.TooCostly):
        return _searched(table.step, works, table.subjects)
    return []


def _searched(
    step: Step, works: Sequence[Recomputation], subjects: Sequence[Subject]
) -> list[Cause]:
    if not works or (len(works) > 1 and not step.submodels):
        return []
    flagged = [
        i
        for i, own in enumerate(subjects)
        if (own.is_fault or own.verdict == SubjectVerdict.UNDECIDED)
        and own.verdict != SubjectVerdict.BETTER_MODE
        and step.counted[i]
        and np.isfinite(own.reported).all()
    ]
    found = _causes(step, works, subjects, flagged) if flagged and _can_be_traced(step) else []
    return [*found, *better_modes(step, works, subjects)]


def _can_be_traced(step: Step) -> bool:
    estimator = step.estimator
    if step.quantity == "none":
        is_defined = not (estimator.is_individual or estimator.objective_doubt)
        return estimator.is_first_order and bool(step.values.objective) and is_defined
    return step.quantity in ("mode", "mean") and not estimator.is_bayesian


def _causes(
    step: Step, works: Sequence[Recomputation], subjects: Sequence[Subject], flagged: list[int]
) -> list[Cause]:
    # Where nothing is sure to be wrong, there is most often no cause to find.
    work = comparison.WORK * (1 if any(subjects[i].is_fault for i in flagged) else 0.5)
    found, inquiry = list[Cause](), None
    try:
        with effort.limited_to(_OVERRUN * work):
            inquiry = Inquiry(Comparison(step, works, work), subjects, np.array(flagged))
            for stage in (misplaced, from_catalogue, from_columns, _from_records):
                if inquiry.before and (own := stage(inquiry)):
                    found += own
                    if stage in (from_catalogue, from_columns):
                        return found  # any others would have to be tried under that change
                    inquiry.set_aside(own)
    except effort.TooCostly:
        if inquiry is None:
            return [Cause(NOT_FOUND, "This model is too slow for any cause to be tried.")]
        inquiry.comparison.ran_out = True
    assert inquiry
    return [*found, _not_found(inquiry)] if inquiry.before else found


def _not_found(inquiry: Inquiry) -> Cause:
    ids = [inquiry.step.ids[i] for i in inquiry.before]
    detail = (
        f"No cause was found for {wording.subjects_named(ids)}. Tried, one at a time: "
        f"{catalogue.TRIED}; {cells.TRIED}."
    )
    if inquiry.has_unconfirmed:
        detail += " Some changes fit, but too few values differ to rule out a coincidence."
    if inquiry.comparison.ran_out:
        detail += " The search's work is limited, and not all were tried for every subject."
    return Cause(NOT_FOUND, detail, ids)


def _from_records(inquiry: Inquiry) -> list[Cause]:
    """Each subject by itself, in rounds that grow for as long as they find something."""
    fitter, waiting, size, fruitless = inquiry.fitter, inquiry.in_turn(), PROBES, 0
    found: dict[int, list[Fitted]] = {}
    partly: set[int] = set()
    while waiting and fruitless < _FRUITLESS_ROUNDS and inquiry.comparison.left > 0:
        groups = {i: [*fitter.sheet.whole(i), *fitter.sheet.single(i)] for i in waiting[:size]}
        every = [own for group in groups.values() for own in group]
        tried = fitter.affordable(every, 1.0)
        partly |= {own.subject for own in every[len(tried) :]}
        fitted, known = fitter.fit(tried), len(found)
        for i, group in groups.items():
            ways = [own for own in fitted if own.cells.subject == i]
            trials = len(group) * len(groups)
            if any(is_convincing(inquiry.evidence(own), trials) for own in ways):
                found[i] = sorted(ways, key=lambda own: (own.cells.unknowns, own.cells.order))
            inquiry.has_unconfirmed |= bool(ways) and i not in found
        waiting, size, fruitless = waiting[size:], 4 * size, fruitless + (len(found) == known)
        if len(tried) < len(every):
            break
    inquiry.comparison.ran_out |= bool(waiting)
    return _listed(inquiry, dict(sorted(found.items())), partly)


def _listed(inquiry: Inquiry, found: dict[int, list[Fitted]], partly: set[int]) -> list[Cause]:
    ids, causes, rest = inquiry.step.ids, [], dict[str, list[str]]()
    for k, (i, ways) in enumerate(found.items()):
        name = wording.name_of(own.cells.name for own in ways)
        if k < _MOST_LISTED:
            words = [wording.change_of(own, inquiry.comparison.records) for own in ways]
            detail = wording.reproduced([ids[i]], inquiry.flagged, words)
            detail += " Not all of this subject's records were tried." * (i in partly)
            causes.append(Cause(name, detail, [ids[i]]))
        else:
            rest.setdefault(name, []).append(ids[i])
    for name, own in rest.items():
        detail = f"Likewise for {wording.subjects_named(own)}: {name.replace('-', ' ')}."
        causes.append(Cause(name, detail, own))
    return causes
