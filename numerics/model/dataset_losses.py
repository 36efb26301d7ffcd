"""Records that make sense, but by which a dose or a sample would be lost or have no effect."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.continuous import Normal
from etaproof.numerics.model.dataset_checks import (
    DATE_COLUMNS,
    LENGTH_COLUMNS,
    MODELLED,
    columns_read,
)
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Records, Table, starts

KIND_COLUMNS = ("CMT", "DVID", "YTYPE", "OBSID", "ENDPOINT", "ANALYTE", "PARAMCD", "PCTESTCD")
"""Those by which tools and people tell kinds of observation apart."""
_OTHER_NAMES = {
    "AMT": r"(.*[_ .])?(DOS(E|IS|AGE)?|AMT|AMOUNT)(?!.?GR)([_ .(\[].*|[MU]G)?",
    "RATE": r"(INF|DOSE).*RATE",
    "DUR": r"DURATION|INF.*(DUR|TIME).*",
    "II": r"TAU|.*INTERVAL",
    "ADDL": r"ADDITIONAL.*",
    "SS": r"STEADY.*",
    "CENS": r"B[LQ]{2}|BLOQ|CENSOR.*",
    "CMT": r"ADM|COMP|COMPARTMENT",
}
"""What people also call these columns."""
_MOST_KINDS = 10  # a column with more values numbers the observations, or measures something
_WHERE_DOSES_GO = "Doses go in a column named AMT; a placebo is a record with EVID 1 and AMT 0"


def require_nothing_lost(records: Records, model: Model, evid: Floats) -> None:
    table, refuse, is_dose = records.table, records.refuse, records.is_dose
    present, has_value = table.columns, table.filled("DV") != 0
    if "EVID" not in present:
        both = is_dose & has_value & (table.filled("MDV") == 0)
        refuse(both, "the record has both AMT and DV; add EVID to say which it is")
    if "MDV" in present:
        is_claimed = present["MDV"] == 0
        refuse(is_claimed & (evid == 0) & np.isnan(records.dv), "DV is missing, but MDV is 0")
        refuse(
            is_claimed & (evid != 0) & has_value,
            "MDV says that DV is observed, and EVID that it is not; give the sample its own record",
        )
    is_unmasked = (evid == 0) & (table.filled("MDV") == 0)
    refuse(
        is_unmasked & (records.censored != 0) & np.isnan(records.dv),
        "CENS is set, so DV must hold the limit",
    )
    if model.odes:
        lacks = np.isnan(present["AMT"]) if "AMT" in present else np.ones(len(evid), dtype=bool)
        is_constant = (records.steady != 0) & (records.interval == 0)
        place = "is missing" if "AMT" in present else "is no column of the data"
        refuse(is_dose & lacks & ~is_constant, f"this is a dose, and AMT {place}")
        looks_dosed = (records.additional > 0) | (records.rate != 0)
        for name in present.keys() & LENGTH_COLUMNS - columns_read(model):
            looks_dosed |= table.filled(name) != 0
        refuse(
            looks_dosed & (evid == 0) & np.isnan(records.dv),
            "the record has a dose's RATE, DUR or ADDL, but no AMT",
        )
        _require_modelled_infusions(records, model)
    _require_kinds_told_apart(records, model)


def _require_modelled_infusions(records: Records, model: Model) -> None:
    for number, state in enumerate(model.odes):
        own = records.is_dose & (records.compartment == number)
        stated = [
            (code, name)
            for code, name in MODELLED
            if getattr(model.dosing.get(state), name, None) is not None
        ]
        if stated and not (own & np.isin(records.rate, [code for code, _ in stated])).any():
            code, name = stated[-1]
            records.refuse(
                own if own.any() else records.is_dose,
                f"the model gives a {name} for doses into {state}, and no record uses it; set RATE "
                f"to {code} and CMT to {number + 1} where it applies, or remove it",
            )


def _require_kinds_told_apart(records: Records, model: Model) -> None:
    table = records.table
    readers = [model.observables, *([k.when, *k.expressions] for k in model.endpoints.values())]
    for number, expressions in enumerate(readers, -1):
        rows = np.flatnonzero(records.observed & (records.endpoint == number))
        for name in (
            k for k in KIND_COLUMNS if k in table.columns.keys() - columns_read(model, expressions)
        ):
            kinds = np.abs(table.columns[name][rows])
            is_given = kinds > 0 if name == "CMT" else ~np.isnan(kinds)
            own, kinds = rows[is_given], kinds[is_given]
            if (count := len(np.unique(kinds))) < 2 or (name == "OBSID" and count > _MOST_KINDS):
                continue
            read = (
                np.nan_to_num(records.covariates[k][own]) for k in model.columns_of(expressions)
            )
            known = [0 * kinds, *(k for k in read if len(np.unique(k)) <= max(count, _MOST_KINDS))]
            _, firsts, classes = np.unique(known, axis=1, return_index=True, return_inverse=True)
            differs = np.zeros(len(records.time), dtype=bool)
            differs[own] = kinds != kinds[firsts[classes.ravel()]]
            records.refuse(
                differs,
                f"observations differ in {name}, and the model does not tell them apart; give "
                f"each kind an endpoint, or remove {name}",
            )


def _under_other_names(table: Table) -> dict[str, str]:
    """For a column that the data lack, an unread one that may be meant as it."""
    return {
        name: own
        for name, pattern in _OTHER_NAMES.items()
        for own in reversed(table.unread)
        if name not in table.columns and re.fullmatch(pattern, own)
    }


def require_some_dose(records: Records, model: Model, is_translated: bool) -> None:
    table, has_amounts = records.table, "AMT" in records.table.columns
    if not model.odes or (records.is_dose & (has_amounts | (records.rate != 0))).any():
        return
    is_covariate = any(re.fullmatch(_OTHER_NAMES["AMT"], name) for name in columns_read(model))
    if not is_covariate and (other := _under_other_names(table).get("AMT")):
        raise InputError(
            f"{records.place(0)}: the data have no dose, and the column {other} is not read. Name "
            "it AMT if it gives the doses, or else remove it"
        )
    if model.dosing and not is_translated:
        raise InputError(
            f"{records.place(0)}: the model says how doses enter {next(iter(model.dosing))}, and "
            f"the data have no dose. {_WHERE_DOSES_GO}"
        )
    states = [state for state in model.slopes if state in model.odes]
    empty = [state for state in model.odes if model.initial.get(state, 0) == 0]
    while fed := [state for state in empty if model.is_fed(state, empty)]:
        empty = [state for state in empty if state not in fed]
    empty = [state for state in states if state in empty]
    if empty and (empty == states or not is_translated):
        raise InputError(
            f"{records.place(0)}: the data have no dose, so {empty[0]} stays empty. "
            + _WHERE_DOSES_GO
        )


def _where(records: Records, rows: Any) -> str:
    others = int(rows.sum()) - 1
    return records.place(int(rows.argmax())) + f" and {others:,} more" * bool(others)


def notes(records: Records, model: Model) -> list[str]:
    """What has no effect, or not the one that a user may expect."""
    return [*_on_records(records, model), *_on_columns(records, model), *_on_time(records, model)]


def _on_records(records: Records, model: Model) -> Iterator[str]:
    where = partial(_where, records)
    present, states, observed = records.table.columns, list(model.odes), records.observed
    has_value = records.is_dose & (records.table.filled("DV") != 0)
    if "MDV" not in present and has_value.any():
        yield f"{where(has_value)}: the DV of a dose is no observation."
    if records.is_dose.any():
        idle = [k for k, state in enumerate(states) if state not in model.slopes] if states else []
        lost = records.is_dose & (np.isin(records.compartment, idle) | (not states))
        if lost.any():
            yield f"{where(lost)}: no prediction depends on the dose."
        is_dosed = np.bincount(records.subject, records.is_dose)[records.subject] > 0
        undosed = starts(records.subject) & ~is_dosed
        undosed &= np.bincount(records.subject, observed)[records.subject] > 0
        if states and undosed.any():
            yield f"{where(undosed)}: the subject has observations and no dose."
        for state in model.dosing:
            if not (records.is_dose & (records.compartment == states.index(state))).any():
                yield f"No dose goes into {state}, so its dosing parameters have no effect."
    is_single = (records.interval > 0) & records.is_dose & (records.steady == 0)
    if is_single.any() and not records.additional.any():
        yield f"{where(is_single)}: II has no effect without ADDL or SS."
    unseen = [
        k for k, state in enumerate(states, 1) if state not in model.inputs_of(model.observables)
    ]
    numbers = records.table.filled("CMT")
    if "CMT" not in columns_read(model) and (named := observed & np.isin(numbers, unseen)).any():
        yield f"{where(named)}: CMT names a state that is not predicted, and has no effect."
    unbounded = observed & (records.censored == 0) & np.isfinite(records.limit)
    if unbounded.any() and not model.tool_rules.limit_truncates:
        yield f"{where(unbounded)}: LIMIT has no effect on a value that is not censored."


def _on_columns(records: Records, model: Model) -> Iterator[str]:
    present, states = records.table.columns, model.odes
    is_normal = any(isinstance(endpoint, Normal) for endpoint in model.endpoints.values())
    if "L2" in present and is_normal and not model.shared_errors:
        yield "L2 has no effect, since the model correlates no endpoints."
    for name, other in _under_other_names(records.table).items():
        if states or name == "CENS":
            yield f"The column {other} is not read. Name it {name} if that is what it holds."
    for name in sorted(present.keys() & LENGTH_COLUMNS & columns_read(model)) if states else ():
        yield f"A formula reads {name}, so it is a covariate, and by itself makes no infusion."


def _on_time(records: Records, model: Model) -> Iterator[str]:
    table = records.table
    dates = sorted((table.columns.keys() & DATE_COLUMNS) - columns_read(model))
    if 0 < records.time.max() < 24:
        dates += [name for name in table.unread if re.fullmatch(r".*DATE.*|DAY", name)]
    for name in dates:
        yield f"{name} has no effect: TIME is taken as the time that has passed."
    if "TIME" in columns_read(model, list(model.slopes.values())):
        yield "A slope reads the column TIME, which changes only at records. Running time is t."
    is_late = starts(records.subject) & records.observed & (records.time > 0)
    if is_late.any() and any(
        model.initial.get(k, 0) != 0 or model.is_fed(k, model.odes) for k in model.odes
    ):
        yield (
            f"{_where(records, is_late)}: the amounts start at this first record. To start them "
            "at TIME 0, add a record there with EVID 2."
        )
