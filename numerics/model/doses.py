"""What a dose delivers under a model's parameters, once or at steady state."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from etaproof.numerics.arithmetic.evaluator import Formulas, compared, floor, reciprocal
from etaproof.numerics.arithmetic.jets import Value, is_zero, product, value_of, where
from etaproof.numerics.model.model import Model

MOST_OVERLAP = 1000
"""Intervals that a steady-state dose's lag and infusion may span."""
_DEFAULTS = {"lag": 0.0, "bioavailability": 1.0, "rate": 1.0, "duration": 1.0}


@dataclass(frozen=True)
class Delivery:
    """A bolus, or an infusion. The bolus is NaN under parameters that have no prediction."""

    compartment: Any
    bolus: Value
    rate: Value = 0.0
    duration: Value = 0.0


@dataclass(frozen=True)
class Cycle:
    """A dose every `interval`, or without an interval a constant rate, since ever."""

    dose: Delivery
    interval: Any
    lag: Value
    phase: Value
    """The time since the last dose entered. A negative one is solved backwards."""
    has_entered: Any
    """Otherwise the phase is 0, and the amounts are the trough."""
    clock: Value
    """The time, for the model's formulas, at which that dose entered."""


def parameter(model: Model, at: Formulas, name: str, compartment: Any) -> Value:
    chosen: Value = _DEFAULTS[name]
    for number, state in enumerate(model.slopes):
        formula = getattr(model.dosing.get(state), name, None)
        if formula is not None and np.any(compartment == number):
            chosen = where(compartment == number, at(formula), chosen)
    return chosen


def delivery(model: Model, at: Formulas, dose: Mapping[str, Any]) -> Delivery:
    """Bioavailability scales whichever of an infusion's rate and duration is not stated."""
    compartment, code, stated = dose["compartment"], dose["rate"], dose["duration"]
    share = parameter(model, at, "bioavailability", compartment)
    amount, is_sound = product(share, dose["amount"]), np.True_
    if not model.tool_rules.allows_negative_bioavailability:
        is_sound = compared(share, ">=", 0.0)
    has_duration, has_rate = (code == -2) | (stated > 0), (code != 0) & (code != -2) & (stated == 0)
    rate: Value = 0.0
    duration: Value = 0.0
    if np.any(has_rate):
        own = where(code == -1, parameter(model, at, "rate", compartment), np.abs(code))
        rate, duration = where(has_rate, own, 0.0), where(has_rate, amount * reciprocal(own), 0.0)
        is_sound = is_sound & (np.logical_not(has_rate) | (value_of(own) > 0))
    if np.any(has_duration):
        own = where(code == -2, parameter(model, at, "duration", compartment), stated)
        rate = where(has_duration, amount * reciprocal(own), rate)
        duration = where(has_duration, own, duration)
        is_sound = is_sound & (np.logical_not(has_duration) | (value_of(own) > 0))
    is_sound = is_sound & ((value_of(duration) >= 0) & np.isfinite(value_of(rate)))
    bolus = where(is_sound, where(has_rate | has_duration, 0.0, amount), np.nan)
    return Delivery(compartment, bolus, where(is_sound, rate, 0.0), where(is_sound, duration, 0.0))


def sound_lag(lag: Value) -> tuple[Value, Value]:
    """A dose cannot act before it is given. Returns the lag, and NaN to add where it would."""
    is_sound = compared(lag, ">=", 0.0)
    return where(is_sound, lag, 0.0), where(is_sound, 0.0, np.nan)


def cycle_of(model: Model, at: Formulas, dose: Mapping[str, Any], time: Any) -> Cycle:
    """Of a steady-state record. Neither bioavailability nor lag applies to a constant rate."""
    interval, code, compartment = dose["interval"], dose["rate"], dose["compartment"]
    repeats, own = np.greater(interval, 0), delivery(model, at, dose)
    lag, flaw = sound_lag(where(repeats, parameter(model, at, "lag", compartment), 0.0))
    constant = where(code == -1, parameter(model, at, "rate", compartment), code)
    length = np.where(repeats, interval, 1.0)
    is_covered = value_of(lag + own.duration) < MOST_OVERLAP * length
    bolus = where(repeats, own.bolus, 0.0)
    bolus = where(is_covered, bolus if is_zero(flaw) else bolus + flaw, np.nan)
    own = Delivery(
        compartment,
        bolus,
        where(repeats, own.rate, constant),
        where(repeats & is_covered, own.duration, 0.0),
    )
    lag = where(is_covered, lag, 0.0)
    phase = -floor(-lag * (1 / length)) * length - lag
    has_entered, clock = value_of(phase) > 0, time - phase
    if model.tool_rules.steady_state_as_nonmem:
        is_beyond = compared(lag, ">", length)
        phase, clock = where(is_beyond, length - lag, phase), 0.0
        has_entered = has_entered | is_beyond
    return Cycle(own, interval, lag, phase, has_entered, clock)


def earlier_doses(cycle: Cycle) -> Iterator[tuple[Any, Value, Delivery]]:
    """What a steady state's past doses have yet to deliver: where, how soon, and what.

    The infusions that are under way begin at once, for the time that they have left.
    """
    dose, interval = cycle.dose, cycle.interval
    length = np.where(np.greater(interval, 0), interval, np.inf)
    reach = int(np.max(value_of(cycle.lag + dose.duration) / length))
    # The amounts stand for the time of the record, or for a later one that was solved back from.
    counted = np.maximum(-value_of(cycle.phase), 0)
    for back in range(1, reach + 1):
        begins = cycle.lag - back * interval
        is_new = (value_of(begins) >= 0) & (counted == 0)
        is_left = np.greater(interval, 0) & (is_new | (value_of(begins + dose.duration) > counted))
        rest = replace(
            dose,
            bolus=where(is_new, dose.bolus, 0.0),
            duration=where(is_new, dose.duration, begins + dose.duration),
        )
        yield is_left, where(is_new, begins, 0.0), rest
