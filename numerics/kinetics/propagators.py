"""What carries the amounts across a time in which no dose is given and no covariate changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.jets import Value


@dataclass(frozen=True)
class Span:
    constants: Mapping[Expression, Value]
    amounts: Sequence[Value]
    """At its start."""
    rates: Sequence[Value]
    """Of the infusions into each state."""
    start: Value
    elapsed: Value
    accuracy: float
    """For an integrator."""
    has_inputs: bool = True
    """Without them, a linear system loses the terms that no amount multiplies."""
    clock_runs: bool = True
    """Otherwise the model's formulas see the time at the start throughout."""
    changes: float = 0.0
    """How many times over a formula of time may change by its own size."""

    def inflows(self, inputs: Sequence[Expression | None]) -> list[Value]:
        """The infusions, and the constants that are a linear system's own inputs."""
        own = (0.0 if k is None or not self.has_inputs else self.constants[k] for k in inputs)
        return list(map(jets.total, self.rates, own, strict=True))


class Propagator(Protocol):
    constants: dict[Expression, Expression]
    """What it needs of the parameters. A value may use the model's symbols, and other keys."""

    @property
    def is_linear(self) -> bool:
        """In the amounts, and solved to rounding."""

    @property
    def is_direct(self) -> bool:
        """A long span costs no more than a short one."""

    @property
    def is_quick(self) -> bool:
        """A span has been found to need few steps."""

    @property
    def has_inputs(self) -> bool:
        """Empty compartments may fill without a dose."""

    def __call__(self, span: Span, wanted: Sequence[int]) -> list[Value]:
        """The amounts numbered in `wanted`, at the span's end."""


def advanced(
    propagator: Propagator, span: Span, wanted: Sequence[int] | None = None
) -> list[Value]:
    wanted = range(len(span.amounts)) if wanted is None else wanted
    if not wanted or jets.is_nothing(span.elapsed):
        return [span.amounts[i] for i in wanted]
    return propagator(span, wanted)


def added(values: Sequence[Value], compartment: Value, change: Value) -> list[Value]:
    if jets.is_zero(change):
        return list(values)
    return [
        jets.total(own, jets.where(compartment == i, change, 0.0)) for i, own in enumerate(values)
    ]
