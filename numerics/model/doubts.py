"""Subjects whose records a tool may read in more than one way."""

import numpy as np

from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Indices, Records, counting, latest, starts


def with_doubts(records: Records, model: Model) -> Records:
    """With those that hold at any etas."""
    rules, states = model.tool_rules, list(model.odes)
    if rules.steady_state:
        records = records.doubting(records.steady != 0, rules.steady_state)
    if rules.bolus_at_observation:
        shown = model.inputs_of(model.observables)
        direct = [k for k, state in enumerate(states) if state in shown]
        is_bolus = records.is_dose & (records.rate == 0) & (records.duration == 0)
        rows = np.flatnonzero(is_bolus & np.isin(records.compartment, direct))
        lags = _lags(model, records, rows, np.zeros((len(records.ids), len(model.etas))))
        counts = records.additional[rows] + 1
        rows = np.repeat(rows, counts)
        times = (
            records.time[rows] + np.repeat(lags, counts) + counting(counts) * records.interval[rows]
        )
        moments = records.subject + 1j * records.time.round(9)
        is_tied = np.isin(moments, records.subject[rows] + 1j * times.round(9))
        records = records.doubting(is_tied & records.observed, rules.bolus_at_observation)
    if rules.dose_values == "when due":
        first = starts(records.subject)
        is_slow = records.is_dose & ((records.rate != 0) | (records.duration > 0) | model.has_lag)
        is_restart = records.is_reset & (np.diff(records.time, prepend=0) < 0)
        for earlier, later in (
            (is_slow, records.is_reset | records.turns_off),
            (records.is_dose & (records.additional > 0), is_restart),
        ):
            before = np.roll(latest(earlier), 1)
            is_after = earlier[before] & ~first & (records.subject[before] == records.subject)
            reason = f"what {rules.tool} does to a dose under way at a reset is not established"
            records = records.doubting(later & is_after, reason)
    return records


@np.errstate(all="ignore")
def _lags(model: Model, records: Records, rows: Indices, eta: Floats) -> Floats:
    """Of these rows' doses. Infinite where only a call can tell."""
    values = {name: own[rows] for name, own in records.covariates.items()}
    values |= dict(zip(model.etas, eta[records.subject[rows]].T, strict=True))
    at, lags = Formulas({**values, TIME: records.time[rows]}, model.parameters), np.zeros(len(rows))
    for state, dosing in model.dosing.items():
        lag = np.inf if model.is_called([dosing.lag]) else at(dosing.lag)
        lags = np.where(records.compartment[rows] == list(model.odes).index(state), lag, lags)
    return lags


def doubts_at(model: Model, records: Records, *etas: Floats) -> dict[int, str]:
    """By the subject's index: all that hold at any of these etas, each (subjects, etas)."""
    if (reason := model.tool_rules.lag_beyond_interval) and model.has_lag:
        rows = np.flatnonzero((records.steady != 0) & (records.interval > 0))
        is_beyond = np.zeros(len(records.time), dtype=bool)
        for eta in etas:
            is_beyond[rows] |= _lags(model, records, rows, eta) > records.interval[rows]
        verb = (
            "may exceed" if model.is_called(own.lag for own in model.dosing.values()) else "exceeds"
        )
        records = records.doubting(is_beyond, f"a lag {verb} II at steady state, where {reason}")
    doubts = records.doubts
    return {
        i: doubts[label] for i, label in enumerate(records.ids if doubts else ()) if label in doubts
    }
