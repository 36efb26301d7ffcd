"""The inputs that an implementation is tried on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from etaproof.conformance.draws import Draws
from etaproof.numerics.inputs import Floats

type Arguments = Mapping[str, Floats]
"""By name, in the contract's order. A scalar is an array without axes."""

type Values = Mapping[str, Floats]
"""Results by name."""

type Grade = Literal["easy", "moderate", "hard", "extreme"]
"""The first three make up the ordinary range."""


@dataclass(frozen=True)
class Family:
    name: str
    grade: Grade
    sizes: Sequence[int]
    """One case is made for each: the number of etas, or of points."""
    draw: Callable[[Draws, int, int], Arguments]
    """Takes the size and the case's turn in the family, by which corners are visited in order."""
    is_large: bool = False
    """Its cases hold more numbers than Hypothesis can draw."""


@dataclass(frozen=True)
class Twin:
    """Marks a case as an earlier one changed so that its answer is `transform` times that one's."""

    requirement: str
    of: int
    transform: Floats


@dataclass(frozen=True)
class Case:
    number: int
    family: str
    grade: Grade
    arguments: Arguments
    twin: Twin | None = None

    @property
    def is_ordinary(self) -> bool:
        return self.grade != "extreme"

    @property
    def size(self) -> int:
        return sum(value.size for value in self.arguments.values())


def listed(values: Mapping[str, Floats]) -> dict[str, Any]:
    """As JSON holds them: numbers, lists, and lists of rows."""
    return {name: np.asarray(value).tolist() for name, value in values.items()}
