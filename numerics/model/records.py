"""NONMEM-style records, checked against a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etaproof.derivations.errors import InputError
from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.model import Model

Indices = NDArray[np.intp]
EVENT_COLUMNS = ("TIME", "DV", "AMT", "EVID", "MDV", "CMT", "RATE", "II", "ADDL", "SS", "CENS")
ALSO_READ = ("DVID", "LIMIT", "DUR", "TINF")
"""Columns that other tools act on. They are read so that they are not silently ignored."""
MOST_ADDITIONAL_DOSES = 10_000


@dataclass(frozen=True)
class Table:
    """Numbers by upper-case column name, with NaN where a cell is empty."""

    ids: NDArray[Any]
    columns: Mapping[str, Floats]
    place: Callable[[int], str]
    """Names a row, for messages."""


@dataclass(frozen=True)
class Records:
    """One entry a row, but `ids` has one a subject."""

    ids: Sequence[str]
    subject: Indices
    episode: Indices
    """Counts up at each new subject, reset and steady-state dose, where nothing carries over."""
    time: Floats
    dv: Floats
    observed: Flags
    censored: Floats
    is_dose: Flags
    amount: Floats
    rate: Floats
    interval: Floats
    additional: Indices
    steady: Flags
    compartment: Indices
    """Counts from 0."""
    covariates: Mapping[Expression, Floats]
    source: Indices
    """The row of the table."""
    table: Table

    def place(self, row: int) -> str:
        return f"{self.table.place(int(self.source[row]))} (subject {self.ids[self.subject[row]]})"

    def refuse(self, bad: Flags, problem: str) -> None:
        if bad.any():
            raise InputError(f"{self.place(int(np.argmax(bad)))}: {problem}")

    def taken(self, rows: Indices) -> "Records":
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, covariates={k: v[rows] for k, v in self.covariates.items()}, **arrays)  # type: ignore[arg-type]

    def of_subjects(self, chosen: Indices) -> "Records":
        """Any subjects, in any order, and as often as they are named."""
        counts = np.bincount(self.subject)
        own = counts[chosen]
        rows = self.taken(np.repeat((np.cumsum(counts) - counts)[chosen], own) + counting(own))
        subject = np.repeat(np.arange(len(chosen)), own)
        episode = np.cumsum(starts(subject) | starts(rows.episode)) - 1
        return replace(rows, ids=[self.ids[i] for i in chosen], subject=subject, episode=episode)


def counting(counts: Indices) -> Indices:
    """0 to count − 1, for each count in turn."""
    steps: Indices = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return steps


def starts(labels: NDArray[Any]) -> Flags:
    """Where a run of equal labels begins."""
    flags = np.ones(len(labels), dtype=bool)
    flags[1:] = labels[1:] != labels[:-1]
    return flags


def records_of(table: Table, model: Model) -> Records:
    count = len(table.ids)
    if not count:
        raise InputError("the data have no records")
    if "DV" not in table.columns or (model.odes and "TIME" not in table.columns):
        raise InputError(f"the data have no {'TIME' if 'DV' in table.columns else 'DV'} column")
    covariates = _covariates(table, model)
    read = {str(symbol).upper() for symbol in covariates}

    def column(name: str) -> Floats:
        values = table.columns.get(name)
        return np.zeros(count) if values is None else np.where(np.isnan(values), 0, values)

    # A formula that reads AMT takes it for a covariate, and not for a dose.
    amount = column("AMT") * (bool(model.odes) or "AMT" not in read)
    evid = column("EVID") if "EVID" in table.columns else (amount != 0) * 1.0
    # rxode2 writes a bolus into compartment c as 100c + 1.
    classic = (evid > 100) & (evid < 10_000) & (evid % 100 == 1) if evid.max() > 100 else evid < 0
    compartment = np.where(classic, evid // 100, column("CMT")) if classic.any() else column("CMT")
    evid, first, dv = (
        np.where(classic & (evid > 0), 1, evid),
        starts(table.ids),
        table.columns["DV"],
    )
    is_dose, steady, reset = (evid == 1) | (evid == 4), column("SS") != 0, evid >= 3
    records = Records(
        ids=_labels(table.ids[first]),
        subject=np.cumsum(first) - 1,
        episode=np.cumsum(first | reset | steady) - 1,
        time=table.columns.get("TIME", np.zeros(count)),
        dv=dv,
        observed=(evid == 0) & (column("MDV") == 0) & ~np.isnan(dv),
        censored=column("CENS"),
        is_dose=is_dose,
        amount=amount,
        rate=column("RATE"),
        interval=column("II"),
        additional=np.clip(column("ADDL"), 0, MOST_ADDITIONAL_DOSES).astype(np.intp),
        steady=steady,
        compartment=np.clip(compartment - 1, 0, 10**6).astype(np.intp),
        covariates=covariates,
        source=np.arange(count),
        table=table,
    )
    _require_order(records, first, reset)
    _require_codes(records, evid, column)
    _require_observations(records, model, read, evid, column)
    if model.odes:
        _require_doses(records, model, compartment)
    return records


def _labels(ids: NDArray[Any]) -> list[str]:
    if ids.dtype.kind == "f" and (ids == np.round(ids)).all() and np.abs(ids).max() < 2**62:
        ids = ids.astype(np.int64)
    return list(map(str, ids.tolist()))


def _covariates(table: Table, model: Model) -> dict[Expression, Floats]:
    found = {}
    for symbol in model.columns:
        if str(symbol).upper() not in table.columns:
            model.refuse(
                symbol, f"{symbol} is not defined in the model, and is no column of the data"
            )
        found[symbol] = table.columns[str(symbol).upper()]
    return found


def _require_order(records: Records, first: Flags, reset: Flags) -> None:
    if len(set(records.ids)) < len(records.ids):
        seen: dict[str, int] = {}
        again = next(i for i, label in enumerate(records.ids) if seen.setdefault(label, i) != i)
        records.refuse(
            records.subject == again, "this ID came before; keep a subject's rows together"
        )
    if records.ids[-1].lower() in ("total", "sum", "mean", "average"):
        records.refuse(records.subject == records.subject[-1], "this looks like a row of totals")
    records.refuse(np.isnan(records.time), "TIME is missing")
    backwards = np.diff(records.time, prepend=0) < 0
    records.refuse(backwards & ~first & ~reset, "TIME runs backwards, and the record is no reset")


def _require_codes(records: Records, evid: Floats, column: Callable[[str], Floats]) -> None:
    present, refuse = records.table.columns, records.refuse
    for name, values in present.items():
        refuse(np.isinf(values), f"{name} is infinite")
    codes = {
        "EVID": (0, 4),
        "MDV": (0, 1),
        "CENS": (-1, 1),
        "SS": (0, 1),
        "ADDL": (0, MOST_ADDITIONAL_DOSES),
    }
    for name, (low, high) in codes.items():
        if name in present:
            values = evid if name == "EVID" else column(name)
            bad = (values < low) | (values > high) | (values != np.round(values))
            refuse(bad, f"{name} must be a whole number from {low} to {high}")
    for name in ("LIMIT", "DUR", "TINF"):
        if name in present and name not in {str(symbol).upper() for symbol in records.covariates}:
            given = ~np.isnan(present[name]) if name == "LIMIT" else column(name) != 0
            refuse(
                given & (name == "LIMIT" or records.rate == 0),
                f"{name} is not supported; use CENS and RATE",
            )


def _require_observations(
    records: Records, model: Model, read: set[str], evid: Floats, column: Callable[[str], Floats]
) -> None:
    present, refuse, observed = records.table.columns, records.refuse, records.observed
    refuse(
        (records.amount != 0) & ~records.is_dose, "AMT is given, but EVID says that this is no dose"
    )
    if "EVID" not in present:
        both = records.is_dose & (column("DV") != 0) & (column("MDV") == 0)
        refuse(both, "the record has both AMT and DV; add EVID to say which it is")
    if "MDV" in present:
        refuse(
            (evid == 0) & (present["MDV"] == 0) & np.isnan(records.dv),
            "DV is missing, but MDV is 0",
        )
    if model.error.log_scale:
        refuse(
            observed & (records.dv <= 0), "DV is not positive, and the error is on the log scale"
        )
    for name in {"CMT", "DVID"} & present.keys() if not read & {"CMT", "DVID"} else ():
        kinds = np.where(observed, column(name), 0)
        other = (kinds != 0) & (kinds != kinds[np.argmax(kinds != 0)])
        refuse(other, f"observations differ in {name}, which the prediction does not use")
    needs = (
        (model.dynamics, np.ones(len(observed), dtype=bool)),
        (model.dosing_expressions, records.is_dose),
        (model.observables, observed),
    )
    for expressions, rows in needs:
        for symbol in model.columns_of(expressions):
            refuse(rows & np.isnan(records.covariates[symbol]), f"{symbol} is missing")


def _require_doses(records: Records, model: Model, compartment: Floats) -> None:
    refuse, is_dose, rate = records.refuse, records.is_dose, records.rate
    known = (
        (compartment >= 0)
        & (compartment <= len(model.odes))
        & (compartment == np.round(compartment))
    )
    refuse(is_dose & ~known, f"CMT must be from 1 to {len(model.odes)}, for {list(model.odes)}")
    refuse(records.amount < 0, "AMT is negative")
    refuse(records.steady & ~(records.amount > 0), "a steady-state record needs an AMT, and an II")
    refuse((rate > 0) & ~(records.amount > 0), "an infusion needs an AMT")
    repeats = records.steady | (is_dose & (records.additional > 0))
    refuse(repeats & ~(records.interval > 0), "ADDL and SS need a positive II")
    if (rate < 0).any():
        refuse((rate < 0) & (rate != -1) & (rate != -2), "RATE must be positive, 0, -1 or -2")
        for code, name in ((-1, "rate"), (-2, "duration")):
            has = [getattr(model.dosing.get(state), name, None) is not None for state in model.odes]
            lacks = ~np.take(has, records.compartment, mode="clip")
            refuse(
                is_dose & (rate == code) & lacks, f"RATE is {code}, but the model gives no {name}"
            )
