"""A NONMEM dataset's doses and observations, with the items that NM-TRAN would add."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.records import Table, starts
from etaproof.readers.nonmem.code import column
from etaproof.readers.nonmem.dataset import Dataset
from etaproof.readers.nonmem.kinetics import Kinetics
from etaproof.readers.runs import Unsupported, distinct


def subject_ids(data: Dataset) -> list[str]:
    return distinct([f"{value:.15g}" for value in data.columns["ID"][data.first]])


def _item(data: Dataset, name: str) -> Floats:
    return data.columns.get(name, np.zeros(len(data.lines)))


def event_codes(data: Dataset, has_doses: bool) -> Floats:
    if has_doses and "EVID" in data.columns:
        return data.columns["EVID"]
    is_dose = has_doses & ((_item(data, "AMT") != 0) | (_item(data, "SS") != 0))
    return np.where(is_dose, 1.0, 2.0 * (_item(data, "MDV") != 0))


def observations(data: Dataset, has_doses: bool, total: int | None = None) -> Flags:
    """Without MDV, a null DV is read as 0, unless the listing's `total` shows that it was not."""
    observed = (event_codes(data, has_doses) == 0) & (_item(data, "MDV") == 0)
    given = observed & ~data.lacks_dv
    return np.asarray(given if given.sum() == total else observed)


def covariates(data: Dataset, has_doses: bool, calls: int) -> dict[Expression, Floats]:
    """As code sees them. `calls` is $PK's CALLFL: 1 once a subject, 0 at each new time."""
    first, rows = data.first, np.arange(len(data.lines))
    subject = np.cumsum(first)
    items = {
        "EVID": event_codes(data, has_doses),
        "MDV": 1.0 - observations(data, has_doses),
        "NEWIND": 2.0 - first - (rows == 0),
        "NIREC": subject * 1.0,
        "NDREC": rows + 1.0 - rows[first][subject - 1],
        **data.columns,
    }
    is_called = first | (calls < 0) | (starts(_item(data, "TIME")) & (calls == 0))
    latest = np.maximum.accumulate(rows * is_called)
    return {column("", name): values for name, values in items.items()} | {
        column("PK", name): values[latest] for name, values in items.items()
    }


def table_of(
    data: Dataset, kinetics: Kinetics | None, observed: Flags, own: Mapping[Expression, Floats]
) -> Table:
    def refuse(bad: Flags, problem: str) -> None:
        if bad.any():
            raise Unsupported(f"{data.place(int(bad.argmax()))}: {problem} is not supported")

    for name in ("CONT", "RAW_", "MRG_", "RPT_", "REPL_", "CALL"):
        refuse(_item(data, name) != 0, f"the item {name}")
    refuse(_item(data, "MDV") > 1, "an MDV above 1")
    if "L2" in data.columns:
        labels = data.columns["L2"][observed] + 1j * np.cumsum(data.first)[observed]
        is_grouped = np.zeros(len(observed), dtype=bool)
        is_grouped[observed] = ~starts(labels)
        refuse(is_grouped, "an L2 group of several observations")
    columns: dict[str, Any] = {str(symbol): values for symbol, values in own.items()}
    columns |= {"DV": data.columns["DV"], "MDV": 1.0 - observed, "EVID": 2.0 * ~observed}
    if (np.diff(_item(data, "TIME"), prepend=0)[~data.first] >= 0).all():
        columns["TIME"] = _item(
            data, "TIME"
        )  # under $PRED it is only for plots, and may run backwards
    if kinetics:
        evid, cmt, steady = event_codes(data, True), _item(data, "CMT"), _item(data, "SS")
        is_dose = (evid == 1) | (evid == 4)
        refuse(is_dose & (steady == 2), "SS = 2")
        refuse((cmt < 0) & (evid != 3), "turning a compartment off")
        refuse(observed & (cmt > kinetics.count), "observing the output compartment")
        columns |= {k: _item(data, k) * is_dose for k in ("AMT", "II", "ADDL")}
        columns["RATE"] = _item(data, "RATE") * (columns["AMT"] != 0)
        columns |= {"EVID": evid, "TIME": _item(data, "TIME"), "SS": 1.0 * is_dose * (steady != 0)}
        columns["CMT"] = np.where(cmt == 0, kinetics.dosed, cmt) * is_dose
        _with_constant_infusions(
            columns, is_dose & (steady != 0) & (columns["AMT"] == 0), _item(data, "RATE")
        )
    ids = np.array(subject_ids(data), dtype=object)[np.cumsum(data.first) - 1]
    return Table(ids, columns, data.place)


def _with_constant_infusions(columns: dict[str, Any], rows: Flags, rate: Floats) -> None:
    """An infusion that has always run, and ends at its record, is one repeated end to end."""
    rows = rows & (rate > 0)
    own = {
        "TIME": columns["TIME"] - 1,
        "EVID": 4.0,
        "AMT": rate,
        "RATE": rate,
        "II": 1.0,
        "ADDL": 0.0,
    }
    columns |= {name: np.where(rows, values, columns[name]) for name, values in own.items()}
