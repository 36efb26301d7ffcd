"""Refusing records that make no sense."""

from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.discrete import Event
from etaproof.numerics.model.expressions import column_and_text
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Records, following, latest, starts

MOST_ADDITIONAL_DOSES = 10_000
DATE_COLUMNS = ("DATE", "DAT1", "DAT2", "DAT3")
LENGTH_COLUMNS = frozenset(["DUR", "TINF"])
_ROUNDED_RATE = 0.01  # a rate that was typed to three digits is within this of AMT/DUR
MODELLED = ((-1, "rate"), (-2, "duration"))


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
        changes = goes_on & (np.abs(np.diff(days, prepend=0)) > 0)
        records.refuse(
            changes & _may_be_clock_times(records, changes),
            f"{name} changes, and TIME may be the hour of that day; give TIME as the time since "
            f"the subject's first record, and remove {name}",
        )
    backwards = np.diff(records.time, prepend=0) < 0
    records.refuse(backwards & goes_on, "TIME runs backwards, and the record is no reset")


def _may_be_clock_times(records: Records, changes: Flags) -> bool:
    """As 8.5 or as 0830, in most of the subjects whose date changes."""
    time, first = records.time, np.flatnonzero(starts(records.subject))
    is_hourly = np.logical_and.reduceat(time <= 24, first)
    is_hourly &= np.logical_or.reduceat(changes & (time < 24), first) | (time[first] > 0)
    has_minutes = np.logical_and.reduceat(
        (time % 1 == 0) & (time % 100 < 60) & (time <= 2400), first
    )
    is_clock = (is_hourly | (has_minutes & (time[first] >= 500)))[
        np.unique(records.subject[changes])
    ]
    return bool(2 * is_clock.sum() >= len(is_clock))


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
        for code, name in MODELLED:
            has = [getattr(model.dosing.get(state), name, None) is not None for state in states]
            lacks = ~np.take(has, records.compartment, mode="clip")
            refuse(
                is_dose & (rate == code) & lacks, f"RATE is {code}, but the model gives no {name}"
            )
    for name in records.table.columns.keys() & LENGTH_COLUMNS - columns_read(model):
        own = records.table.filled(name) * is_dose
        refuse(own < 0, f"{name} is negative")
        refuse((own > 0) & (own != records.duration), "DUR and TINF differ")
        differs = np.abs(rate * own - records.amount) > _ROUNDED_RATE * records.amount
        refuse((own > 0) & (rate != 0) & differs, f"RATE and {name} contradict each other")


def columns_read(model: Model, expressions: list[Expression] | None = None) -> set[str]:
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
