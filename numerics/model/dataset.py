"""What a table's columns mean to a model."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model import dataset_checks as checks, dataset_losses as losses
from etaproof.numerics.model.doubts import with_doubts
from etaproof.numerics.model.expressions import TIME, column_and_text
from etaproof.numerics.model.model import Model, is_on
from etaproof.numerics.model.records import Indices, Records, Table, latest, starts
from etaproof.numerics.model.residuals import ENDPOINT

EVENT_COLUMNS = (
    "TIME",
    "DV",
    "AMT",
    "EVID",
    "MDV",
    "CMT",
    "RATE",
    "II",
    "ADDL",
    "SS",
    "CENS",
    "LIMIT",
    "DUR",
    "TINF",
    "L2",
)
STARTS_STEADY = "STARTS.STEADY"
"""A column that only a tool's reader makes."""


def with_switches(model: Model, table: Table) -> Model:
    """The model, knowing which of its compartments the records turn off."""
    numbers = -table.filled("CMT")
    states = [state for k, state in enumerate(model.odes, 1) if (numbers == k).any()]
    return replace(model, switched=dict.fromkeys(states, True)) if states else model


def records_of(table: Table, model: Model, *, is_translated: bool = False) -> Records:
    """A table that a tool's reader has translated is not searched for a user's slips."""
    count, column = len(table.ids), table.filled
    if not count:
        raise InputError("the data have no records")
    needs_time = model.odes or model.integrals or model.autocorrelations
    if "DV" not in table.columns or (needs_time and "TIME" not in table.columns):
        raise InputError(f"the data have no {'TIME' if 'DV' in table.columns else 'DV'} column")
    covariates = _covariates(table, model)
    read = {symbol.name.upper() for symbol in covariates}
    # A formula that reads AMT takes it for a covariate, and not for a dose.
    amount = column("AMT") * (bool(model.odes) or "AMT" not in read)
    steady, compartment = column("SS"), column("CMT")
    evid = column("EVID") if "EVID" in table.columns else ((amount != 0) | (steady != 0)) * 1.0
    if evid.max() > 100:  # rxode2 writes a bolus into compartment c as 100c + 1
        is_classic = (evid > 100) & (evid < 10_000) & (evid % 100 == 1)
        compartment = np.where(is_classic, evid // 100, compartment)
        evid = np.where(is_classic, 1, evid)
    first, dv, is_dose = starts(table.ids), table.columns["DV"], (evid == 1) | (evid == 4)
    time = table.columns.get("TIME", np.zeros(count))
    group = table.columns.get("L2", time)
    lengths = [column(name) for name in (table.columns.keys() & checks.LENGTH_COLUMNS) - read]
    records = Records(
        ids=_labels(table.ids[first]),
        subject=np.cumsum(first) - 1,
        time=time,
        dv=dv,
        observed=(evid == 0) & (column("MDV") == 0) & ~np.isnan(dv),
        endpoint=np.zeros(count, dtype=np.intp),
        group=np.where(np.isnan(group), -1.0 - np.arange(count), group),
        censored=column("CENS"),
        limit=table.columns.get("LIMIT", np.full(count, np.nan)),
        is_dose=is_dose,
        amount=amount,
        rate=column("RATE"),
        duration=np.max(lengths, axis=0) * is_dose if lengths else np.zeros(count),
        interval=column("II"),
        additional=np.clip(column("ADDL"), 0, checks.MOST_ADDITIONAL_DOSES).astype(np.intp),
        steady=np.where(steady == 3, 1.0, steady),  # 3 only gives NONMEM's solver a first guess
        starts_steady=column(STARTS_STEADY),
        is_reset=evid >= 3,
        compartment=np.clip(np.abs(compartment) - 1, 0, 10**6).astype(np.intp),
        turns_off=(compartment < 0) & ((evid == 0) | (evid == 2)) & bool(model.odes),
        covariates=covariates,
        source=np.arange(count),
        table=table,
    )
    checks.require_order(records)
    checks.require_codes(records, evid)
    if model.odes:
        checks.require_doses(records, model, compartment)
    is_named = (is_dose | ((evid == 2) & (compartment > 0))) & ~records.turns_off
    own: dict[Expression, Any] = {ENDPOINT: _endpoints(records, model)} | {
        is_on(state): _status(records, model, state, is_named) for state in model.switched
    }
    records = replace(records, endpoint=own[ENDPOINT], covariates=covariates | own)
    checks.require_observations(records, model)
    if not is_translated:
        losses.require_nothing_lost(records, model, evid)
        records = replace(records, notes=[*table.notes, *losses.notes(records, model)])
    losses.require_some_dose(records, model, is_translated)
    return with_doubts(records, model)


def _labels(ids: NDArray[Any]) -> list[str]:
    if ids.dtype.kind == "f" and (ids == np.round(ids)).all() and np.abs(ids).max() < 2**62:
        ids = ids.astype(np.int64)
    return list(map(str, ids.tolist()))


def _covariates(table: Table, model: Model) -> dict[Expression, Floats]:
    found = {}
    for symbol in model.columns:
        if symbol.name.upper() not in table.columns:
            name = symbol if column_and_text(symbol)[1] is None else column_and_text(symbol)[0]
            model.refuse(
                symbol, f"{name} is not defined in the model, and is no column of the data"
            )
        found[symbol] = table.columns[symbol.name.upper()]
    return found


def _endpoints(records: Records, model: Model) -> Any:
    claims = [endpoint.when for endpoint in model.endpoints.values()]
    found: Indices = np.full(len(records.time), -1)
    if model.varies_with_eta(claims):
        return found
    at = Formulas({**records.covariates, TIME: records.time}, model.parameters)
    with np.errstate(all="ignore"):
        for number, claim in reversed(list(enumerate(claims))):
            found = np.where(at(claim) != 0, number, found)
    return found


def _status(records: Records, model: Model, state: Expression, is_named: Any) -> Floats:
    """Whether the compartment is on, over the time for which each row's covariates apply."""
    is_own = records.compartment == list(model.odes).index(state)
    begins, initially = starts(records.subject) | records.is_reset, float(model.switched[state])
    turned_on, turned_off = is_own & is_named, is_own & records.turns_off
    after = np.where(turned_on, 1.0, np.where(turned_off, 0.0, initially))
    after = after[latest(begins | turned_on | turned_off)]
    before = np.where(starts(records.subject), initially, np.roll(after, 1))
    if model.is_fed(state) and (dosing := model.dosing.get(state)) is not None and dosing.lag != 0:
        records.refuse(
            is_own & records.is_dose & (before == 0),
            "a lagged dose into a compartment that is off and has another inflow is not supported",
        )
    if model.tool_rules.covariates == "previous":
        return np.asarray(after)
    # A steady state is worked out with its own record's values.
    is_steady = (records.steady != 0) & (begins | (np.diff(records.time, prepend=0) == 0))
    is_stale = (records.steady != 0) & ~is_steady & (before != after) & model.is_fed(state)
    records.refuse(is_stale, "turn the compartment on with EVID 2, before this steady state")
    return np.asarray(np.where(is_steady, after, before))
