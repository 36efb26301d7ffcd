"""Where the tools differ in what a dataset's records mean."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Rules:
    """A late dose is a lagged or an additional one, which has no record at its own time."""

    tool: str
    covariates: Literal["next", "previous"] = "next"
    """Whose covariates apply between two records."""
    first_at_a_tie: Literal["records", "late doses", "doses"] = "records"
    """Records act in their order, unless all doses go before the observations at their time."""
    dose_values: Literal["own record", "when due", "on entry"] = "own record"
    """Which record's covariates give a late dose its parameters.

    When due, an additional dose counts as a record of its own, which no reset cancels. On entry,
    the lag is its own record's, and a modelled rate follows the covariates while it runs.
    """
    steady_state_as_nonmem: bool = False
    """It is worked out from time 0, and then advanced by II less the lag, even backwards."""
    keeps_duration: bool = False
    """Bioavailability scales an infusion's stated rate, and not its duration."""
    allows_negative_bioavailability: bool = True
    limit_truncates: bool = False
    """LIMIT bounds the whole distribution, and not only a censored value."""
    time_runs: bool = False
    """A formula's `time` is `t`, and not the column, which changes only at records."""
    lag_beyond_interval: str = ""
    """This and the next two say why a case is in doubt, if it is."""
    steady_state: str = ""
    bolus_at_observation: str = ""


RULES = {
    "etaproof": Rules("etaproof"),
    "nonmem": Rules(
        "NONMEM",
        first_at_a_tie="late doses",
        dose_values="on entry",
        steady_state_as_nonmem=True,
        allows_negative_bioavailability=False,
        lag_beyond_interval="NONMEM's versions differ, and this follows 7.4",
    ),
    "nlmixr2": Rules(
        "nlmixr2",
        covariates="previous",
        first_at_a_tie="doses",
        dose_values="when due",
        limit_truncates=True,
        time_runs=True,
        lag_beyond_interval="rxode2 5.0 leaves out the earlier doses that are still to enter",
    ),
    "monolix": Rules(
        "Monolix",
        covariates="previous",
        first_at_a_tie="doses",
        keeps_duration=True,
        steady_state="Monolix adds a fixed number of doses in place of a steady state",
        bolus_at_observation="an observation falls at the time of a bolus, and Monolix's order "
        "for them is not established",
    ),
}
