"""A NONMEM dataset's doses and observations, with the items that NM-TRAN would add."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.records import Table, latest, starts
from etaproof.readers.files import Unsupported
from etaproof.readers.nonmem.code import column
from etaproof.readers.nonmem.dataset import Dataset
from etaproof.readers.nonmem.kinetics import Kinetics
from etaproof.runs.run import distinct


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


def compartments(data: Dataset, kinetics: Kinetics, name: str = "CMT") -> Floats:
    """With the output compartment under its own number."""
    own = _item(data, name)
    return np.where(np.isin(np.abs(own), (100, 1000)), np.sign(own) * (kinetics.count + 1), own)


def predicted_compartments(data: Dataset, kinetics: Kinetics) -> Floats:
    """Whose scaled amount F is, at each record."""
    is_sample = event_codes(data, True) == 0
    own = np.where(
        is_sample, np.abs(compartments(data, kinetics)), compartments(data, kinetics, "PCMT")
    )
    return np.where(own == 0, kinetics.observed, own)


def turned_off(data: Dataset, kinetics: Kinetics) -> Flags:
    return (compartments(data, kinetics) < 0) & np.isin(event_codes(data, True), (0, 2))


def groups(data: Dataset) -> Flags:
    """Where an L2 record begins."""
    return data.first | starts(data.columns.get("L2", data.lines))


def covariates(data: Dataset, has_doses: bool, calls: int) -> dict[Expression, Floats]:
    """As code sees them. `calls` is $PK's CALLFL: 1 once a subject, 0 at each new time."""
    first, rows = data.first, np.arange(len(data.lines))
    evid = event_codes(data, has_doses)
    is_called = first | (calls < 0) | (starts(_item(data, "TIME")) & (calls == 0))
    items = {
        "EVID": evid,
        "MDV": 1.0 - observations(data, has_doses),
        "NEWIND": 2.0 - first - (rows == 0),
        "NIREC": np.cumsum(first) * 1.0,
        "NDREC": rows + 1.0 - latest(first),
        "NEWL2": groups(data) * 1.0,
        "A_0FLG": (first | (evid >= 3)) * 1.0,
        "CALLS.NEXT": np.roll(is_called, -1) * 1.0,
        **data.columns,
    }
    own = {column("PK", name): values[latest(is_called)] for name, values in items.items()}
    return own | {column(kind, name): items[name] for kind in ("", "DOSREC") for name in items}


def table_of(
    data: Dataset, kinetics: Kinetics | None, observed: Flags, own: Mapping[Expression, Floats]
) -> Table:
    def refuse(bad: Flags, problem: str) -> None:
        if bad.any():
            raise Unsupported(f"{data.place(int(bad.argmax()))}: {problem} is not supported")

    for name in ("CONT", "RAW_", "MRG_", "RPT_", "REPL_", "CALL"):
        refuse(_item(data, name) != 0, f"the item {name}")
    refuse(_item(data, "MDV") > 1, "an MDV above 1")
    columns: dict[str, Any] = {str(symbol): values for symbol, values in own.items()}
    columns |= {"DV": data.columns["DV"], "MDV": 1.0 - observed, "EVID": 2.0 * ~observed}
    columns["L2"] = np.cumsum(groups(data)) * 1.0
    if (np.diff(_item(data, "TIME"), prepend=0)[~data.first] >= 0).all():
        columns["TIME"] = _item(
            data, "TIME"
        )  # under $PRED it is only for plots, and may run backwards
    if kinetics:
        evid = event_codes(data, True)
        cmt = compartments(data, kinetics)
        output = kinetics.count + 1
        is_dose = (evid == 1) | (evid == 4)
        refuse(is_dose & (cmt == output), "a dose into the output compartment")
        refuse((np.abs(cmt) > output) & (evid != 3), "a CMT that is no compartment of the model")
        columns |= {k: _item(data, k) * is_dose for k in ("AMT", "II", "ADDL", "SS")}
        is_constant = (columns["SS"] != 0) & (columns["II"] == 0)
        columns["RATE"] = _item(data, "RATE") * ((columns["AMT"] != 0) | is_constant)
        columns |= {"EVID": evid, "TIME": _item(data, "TIME")}
        columns["CMT"] = np.where(is_dose & (cmt == 0), kinetics.dosed, cmt)
    ids = np.array(subject_ids(data), dtype=object)[np.cumsum(data.first) - 1]
    return Table(ids, columns, data.place)
