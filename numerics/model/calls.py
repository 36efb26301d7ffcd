"""Parameters that are worked out anew at each event, as by NONMEM's calls to $PK."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.model.expressions import FORMULA

DOSE_TIME = sp.Symbol("time of the late dose")
"""At a call for a lagged or additional dose; 0 at the others."""
STATE_TIME = sp.Symbol("time of the last event")
AT_RECORD = sp.Symbol("call is for a record")
MODEL_TIME_NUMBER = sp.Symbol("number of the model time")
"""From 1, at the call for the advance that ends at it; 0 at the others."""


def amount_before(state: Expression) -> Expression:
    """Its amount at `STATE_TIME`."""
    return sp.Symbol(f"{state} at the last event")


def is_past(number: int) -> Expression:
    return sp.Symbol(f"model time {number} is past")


@dataclass(frozen=True)
class Calls:
    """A call gives the parameters for the advance up to its event, and for that event."""

    carried: Mapping[Expression, Expression] = field(default_factory=dict, metadata=FORMULA)
    """Each key has the value that its expression had at the end of the call before."""
    first_values: Mapping[Expression, Expression] = field(default_factory=dict, metadata=FORMULA)
    """Of carried symbols, at a subject's first record; 0 otherwise."""
    model_times: Sequence[Expression] = field(default=(), metadata=FORMULA)
    """Further times at which there is a call."""
    assigned: Mapping[Expression, Expression] = field(default_factory=dict, metadata=FORMULA)
    """What each call makes of a state's amount, before its advance."""
    at_late_doses: bool = False
    """Such a dose has a call of its own. Otherwise it uses the next record's."""
    bound: Mapping[Expression, Literal["dose", "last"]] = field(default_factory=dict)
    """The columns that such a call takes from the dose's record or the last one, not the next."""

    def symbols(self, states: Sequence[Expression]) -> set[Expression]:
        """Those that a call gives values to."""
        flags = map(is_past, range(1, len(self.model_times) + 1))
        own = DOSE_TIME, STATE_TIME, AT_RECORD, MODEL_TIME_NUMBER
        return {*own, *flags, *self.carried, *map(amount_before, states)}
