"""What a catalogue entry is: a fault, and the ways in which it shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from etaproof.conformance.cases import Arguments, Values
from etaproof.conformance.trials import Trial
from etaproof.derivations.expressions import Expression

GAUSSIAN = ("scalar", "posterior", "linear")
WITH_MATRICES = ("posterior", "linear")
BY_FORMULA = (*GAUSSIAN, "correlation", "shrinkage")
EVERY_CONTRACT = (*BY_FORMULA, "individual")

constant = sp.Symbol("ε", positive=True)
"""In a formula, a number that is not known beforehand. Each of `constants` is tried."""


@dataclass(frozen=True)
class Formula:
    """A wrong formula, in the symbols of the contract's derivations. The prover refutes each."""

    contracts: Sequence[str]
    outputs: Mapping[str, Expression] = field(default_factory=dict)
    inputs: Mapping[Expression, Expression] = field(default_factory=dict)
    """If there are no `outputs`: what is put into the right formulas, by the symbol it replaces."""
    constants: Sequence[Any] = (None,)


@dataclass(frozen=True)
class Behaviour:
    """The right formula, with something done to its arguments first or to its results after."""

    contracts: Sequence[str]
    label: str
    before: Callable[[Arguments, Any], Arguments] | None = None
    after: Callable[[Values, Arguments, Any], Values] | None = None
    constants: Sequence[Any] = (None,)
    """Each is tried as the last argument of the two functions, and fills {} in the label."""


@dataclass(frozen=True)
class Symptom:
    """A pattern across the answers that no one formula gives."""

    contracts: Sequence[str]
    recognise: Callable[[Sequence[Trial], str], str | None]
    """Given the trials and what went wrong (an output's name, "modified" or "trouble"), says what
    it sees, or None."""


type Way = Formula | Behaviour | Symptom


@dataclass(frozen=True)
class Fault:
    name: str
    explanation: str
    fix: str
    ways: Sequence[Way]
    is_last_resort: bool = False
    """Many other faults would show its pattern too, so it is named only if no earlier one fits."""

    @property
    def contracts(self) -> list[str]:
        return [name for name in EVERY_CONTRACT if any(name in way.contracts for way in self.ways)]
