"""Refusing records that make no sense, or by which a dose or a sample would be lost."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.continuous import Normal
from etaproof.numerics.model.discrete import Event
from etaproof.numerics.model.expressions import column_and_text
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Records, following, latest, starts

MOST_ADDITIONAL_DOSES = 10_000
KIND_COLUMNS = ("CMT", "DVID", "YTYPE", "OBSID", "ENDPOINT", "ANALYTE")
"""Those by which tools and people tell kinds of observation apart."""
DATE_COLUMNS = ("DATE", "DAT1", "DAT2", "DAT3")
_ROUNDED_RATE = 0.01  # a rate that was typed to three digits is within this of AMT/DUR
_MODELLED = ((-1, "rate"), (-2, "duration"))


def require_order(records: Records) -> None:
    if len(set(records.ids)) < len(records.ids):
        seen: dict[str, int] = {}
        again = next(i for i, label in enumerate(records.ids) if seen.setdefault(label, i) != i)
        records.refuse(
            records.subject == again, "this ID came before; keep a subject's rows together"
        )
    if records.ids[-1].lower() in ("total", "sum", "mean", "average"):
        records.refuse(records.subject == records.subject[-1], "this looks like a row of totals")
    records.refuse(np.isnan(records.time), "TIME is missing")
    goes_on = ~starts(records.subject) & ~records.is_reset
    for name in records.table.columns.keys() & DATE_COLUMNS:
        days = records.table.columns[name]
        days = days[latest(starts(records.subject) | ~np.isnan(days))]
        # Past 24, TIME is no hour of the day, and the date adds nothing.
        is_hourly = np.maximum.reduceat(records.time, np.flatnonzero(starts(records.subject))) <= 24
        is_hourly &= is_hourly.all() or records.time.max() <= 24
        records.refuse(
            goes_on & (np.abs(np.diff(days, prepend=0)) > 0) & is_hourly[records.subject],
            f"{name} changes, and TIME may be the hour of that day; give TIME as the time since "
            f"the subject's first record, and remove {name}",
        )
    backwards = np.diff(records.time, prepend=0) < 0
    records.refuse(backwards & goes_on, "TIME runs backwards, and the record is no reset")


def require_codes(records: Records, evid: Floats) -> None:
    present, refuse = records.table.columns, records.refuse
    for name, values in present.items():
        refuse(np.isinf(values) & (name != "LIMIT"), f"{name} is infinite")
    codes = {"EVID": (0, 4), "MDV": (0, 1), "CENS": (-1, 1), "SS": (0, 3)}
    for name, (low, high) in (codes | {"ADDL": (0, MOST_ADDITIONAL_DOSES)}).items():
        if name in present:
            values = evid if name == "EVID" else records.table.filled(name)
            bad = (values < low) | (values > high) | (values != np.round(values))
            refuse(bad, f"{name} must be a whole number from {low} to {high}")
    refuse(
        (records.amount != 0) & ~records.is_dose, "AMT is given, but EVID says that this is no dose"
    )


def require_doses(records: Records, model: Model, compartment: Floats) -> None:
    refuse, is_dose, rate, states = records.refuse, records.is_dose, records.rate, list(model.odes)
    number = np.abs(compartment) * np.where(is_dose & (compartment < 0), -1, 1)
    is_known = (number >= 0) & (number <= len(states)) & (number == np.round(number))
    refuse(
        (is_dose | records.turns_off) & ~is_known,
        f"CMT must be from 1 to {len(states)}, for {states}",
    )
    refuse(records.amount < 0, "AMT is negative")
    is_steady, has_amount = records.steady != 0, records.amount > 0
    if is_steady.any():
        refuse(is_steady & ~is_dose, "SS is set, but EVID says that this is no dose")
        is_constant = is_steady & ~has_amount & (rate != 0)
        refuse(
            is_constant & ((records.interval != 0) | (records.additional > 0) | (rate == -2)),
            "a steady state without AMT is a constant infusion, and takes no II, ADDL or RATE -2",
        )
        endless = [states.index(state) for state in model.accumulators if state in states]
        refuse(
            is_steady & np.isin(records.compartment, endless),
            "nothing leaves this compartment, so it has no steady state",
        )
    refuse((rate > 0) & ~has_amount & ~is_steady, "an infusion needs an AMT")
    repeats = has_amount & (is_steady | (records.additional > 0))
    refuse(repeats & ~(records.interval > 0), "ADDL and SS need a positive II")
    if (rate < 0).any():
        refuse((rate < 0) & (rate != -1) & (rate != -2), "RATE must be positive, 0, -1 or -2")
        for code, name in _MODELLED:
            has = [getattr(model.dosing.get(state), name, None) is not None for state in states]
            lacks = ~np.take(has, records.compartment, mode="clip")
            refuse(
                is_dose & (rate == code) & lacks, f"RATE is {code}, but the model gives no {name}"
            )
    for name in records.table.columns.keys() & {"DUR", "TINF"} - _read(model):
        own = records.table.filled(name) * is_dose
        refuse(own < 0, f"{name} is negative")
        refuse((own > 0) & (own != records.duration), "DUR and TINF differ")
        differs = np.abs(rate * own - records.amount) > _ROUNDED_RATE * records.amount
        refuse((own > 0) & (rate != 0) & differs, f"RATE and {name} contradict each other")


def _read(model: Model, expressions: list[Expression] | None = None) -> set[str]:
    symbols = model.columns if expressions is None else model.columns_of(expressions)
    return {column_and_text(symbol)[0] for symbol in symbols}


def require_observations(records: Records, model: Model) -> None:
    refuse, observed = records.refuse, records.observed

    def require(expressions: Any, rows: Any) -> None:
        for symbol in model.columns_of(expressions):
            name = symbol if column_and_text(symbol)[1] is None else column_and_text(symbol)[0]
            refuse(rows & np.isnan(records.covariates[symbol]), f"{name} is missing")

    claims = [endpoint.when for endpoint in model.endpoints.values()]
    is_begun = starts(records.subject) | records.is_reset | (records.steady != 0)
    is_late = model.tool_rules.dose_values != "own record" and (
        records.additional.any() or model.has_lag or (records.rate == -1).any()
    )
    require(model.dynamics, True)
    require(model.initial.values(), is_begun)
    require(model.dosing_expressions, records.is_dose | is_late)
    if model.varies_with_eta(claims):
        return require(model.observables, observed)
    for number, (claim, endpoint) in enumerate(zip(claims, model.endpoints.values(), strict=True)):
        require([claim], observed & ((records.endpoint >= number) | (records.endpoint < 0)))
        own = observed & (records.endpoint == number)
        require(endpoint.expressions, own)
        if isinstance(endpoint, Event):
            _require_follow_up(records, endpoint, own)
    names = ", ".join(model.endpoints)
    refuse(observed & (records.endpoint < 0), f"no endpoint is for this observation; see {names}")
    for number in model.autocorrelations:
        own = observed & (records.endpoint == number)
        refuse(own & (records.censored != 0), "a censored value cannot have an autocorrelation")
        before = np.roll(latest(own), 1)
        is_repeat = (
            own[before] & (before < np.arange(len(own))) & (records.time[before] == records.time)
        )
        is_repeat &= before >= latest(starts(records.subject) | records.is_reset)
        refuse(own & is_repeat, "with an autocorrelation, two observations cannot be at one time")
    return None


def _require_follow_up(records: Records, endpoint: Event, own: Flags) -> None:
    first = starts(records.subject)
    has_run = np.cumsum((np.diff(records.time, prepend=0) > 0) & ~first)
    is_at_start = own & (has_run == has_run[latest(first)])
    is_last = following(own) >= following(first)
    records.refuse(
        is_at_start & ((records.dv != 0) | (is_last & (records.time != 0))),
        "the risk of an event begins at the subject's first record; add one with DV 0 at the "
        "start of the follow-up",
    )
    records.refuse(
        own & (records.dv != 0) & ~is_last & (not endpoint.repeated),
        "the follow-up goes on after this event; set repeated = true if events can recur",
    )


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
        looks_dosed = (records.additional > 0) | (records.rate != 0) | (records.interval != 0)
        for name in present.keys() & {"DUR", "TINF"} - _read(model):
            looks_dosed |= table.filled(name) != 0
        refuse(
            looks_dosed & (evid == 0) & np.isnan(records.dv),
            "the record has a dose's RATE, DUR, II or ADDL, but no AMT",
        )
        _require_modelled_infusions(records, model)
    _require_kinds_told_apart(records, model)


def _require_modelled_infusions(records: Records, model: Model) -> None:
    for number, state in enumerate(model.odes):
        own = records.is_dose & (records.compartment == number)
        stated = [
            (code, name)
            for code, name in _MODELLED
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
    rows, table = np.flatnonzero(records.observed), records.table
    read = _read(model, model.observables)
    present = [name for name in KIND_COLUMNS if name in table.columns]
    for name in (name for name in present if name not in read):
        kinds = np.abs(table.filled(name)[rows])
        own, kinds = rows[kinds != 0], kinds[kinds != 0]
        if len(own) and (kinds != kinds[0]).any():
            known = [records.endpoint[own], *(table.filled(k)[own] for k in read & {*present})]
            known += [
                np.nan_to_num(records.covariates[symbol][own])
                for symbol in model.columns_of(model.observables)
                if column_and_text(symbol)[1] is not None
            ]
            _, firsts, classes = np.unique(known, axis=1, return_index=True, return_inverse=True)
            differs = np.zeros(len(records.time), dtype=bool)
            differs[own] = kinds != kinds[firsts[classes.ravel()]]
            records.refuse(
                differs,
                f"observations differ in {name}, and the model does not tell them apart; give "
                f"each kind an endpoint, or remove {name}",
            )


def require_some_dose(records: Records, model: Model, is_translated: bool) -> None:
    if records.is_dose.any():
        return
    states = [state for state in model.slopes if state in model.odes]
    empty = [state for state in model.odes if model.initial.get(state, 0) == 0]
    while fed := [state for state in empty if model.is_fed(state, empty)]:
        empty = [state for state in empty if state not in fed]
    empty = [state for state in states if state in empty]
    if empty and (empty == states or not is_translated):
        raise InputError(
            f"{records.place(0)}: the data have no dose, so {empty[0]} stays empty. Doses go in a "
            "column named AMT; a placebo is a record with EVID 1 and AMT 0"
        )


def without_effect(records: Records, model: Model) -> Iterator[str]:
    def where(rows: Any) -> str:
        others = int(rows.sum()) - 1
        return records.place(int(rows.argmax())) + f" and {others:,} more" * bool(others)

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
    unbounded = observed & (records.censored == 0) & np.isfinite(records.limit)
    if unbounded.any() and not model.tool_rules.limit_truncates:
        yield f"{where(unbounded)}: LIMIT has no effect on a value that is not censored."
    is_normal = any(isinstance(endpoint, Normal) for endpoint in model.endpoints.values())
    if "L2" in present and is_normal and not model.shared_errors:
        yield "L2 has no effect, since the model correlates no endpoints."
