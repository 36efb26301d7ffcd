"""What all contracts have in common."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from etaproof.conformance.cases import Arguments, Case, Family, Grade, Twin, Values
from etaproof.conformance.draws import Draws, typed
from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.statements import Result, Setting
from etaproof.numerics.gaussian.shrinkage import Convention
from etaproof.numerics.inputs import Floats
from etaproof.numerics.results import Definition

type Derivation = Callable[[], Result]
type Variant = Convention | Definition
"""One of several right answers: a shrinkage convention, or a covariance's definition."""


@dataclass(frozen=True)
class Argument:
    symbol: Expression
    axes: str = ""
    """A letter for each axis: d counts etas, and n observations, points or subjects."""
    is_fixed: bool = False
    """It names or shapes the problem, so neither a neighbour nor minimising changes it."""


@dataclass(frozen=True)
class Output:
    axes: str
    forms: Sequence[Expression]
    """Proved to be equal. The first is the reference; the least accurate sets the tolerance."""
    derivation: Derivation
    is_covariance: bool = False

    @staticmethod
    def of(axes: str, derivation: Derivation, *, is_covariance: bool = False) -> Output:
        return Output(axes, list(derivation().forms().values()), derivation, is_covariance)


@dataclass(frozen=True)
class Invariance:
    """A change of the arguments, and the matrix by which it changes the answer."""

    name: str
    statement: str
    derivation: Derivation
    change: Callable[[Draws, Arguments], tuple[Arguments, Floats]]


class Contract(ABC):
    name: str
    arguments: Mapping[str, Argument]
    outputs: Mapping[str, Output]
    """The first must be returned; the second may be."""
    families: Sequence[Family]
    invariances: Sequence[Invariance]
    ordinary_range: str
    limits: Derivation | None = None
    bounds: Derivation | None = None
    least_tolerance = 1e-12
    """Of a result's scale. It leaves room for answers that travel as 15 digits."""

    is_searched = False
    """The reference comes from etaproof's own search, there being no formula for it."""
    conventions: Sequence[Variant] = ()
    """The definitions of the last output that are all right, if there are several."""
    convention: Variant | None = None
    telling: Sequence[str] | None = None
    """The families that tell the conventions apart, if not all are needed."""

    def allowed_by(self, expect: str) -> Sequence[Variant]:
        raise InputError(f"expect names a convention, and the {self.name} contract has none")

    def under(self, convention: Variant) -> Contract:
        return self

    def ours_under(self, convention: Variant, arguments: Arguments) -> Values:
        return self.ours(arguments)

    def tools_using(self, convention: Variant) -> list[str]:
        return []

    def searched_digits(self, arguments: Arguments, digits: int) -> dict[str, np.ndarray]:
        """Where `is_searched`: the outputs as text, to that many digits."""
        return {}

    @abstractmethod
    def scales(self, arguments: Arguments, values: Values) -> Values:
        """For each entry, the positive size that its error is measured against."""

    @abstractmethod
    def is_ordinary(self, arguments: Arguments) -> bool:
        """Whether arguments that are valid lie in the ordinary range."""

    @abstractmethod
    def ours(self, arguments: Arguments) -> Values:
        """By etaproof's own numerics, which raise InputError for arguments that are not valid."""

    @cached_property
    def setting(self) -> Setting:
        """Gives the symbols in the contract's formulas their meaning."""
        return next(iter(self.outputs.values())).derivation().setting

    def has_answer(self, arguments: Arguments) -> bool:
        try:
            return all(np.isfinite(value).all() for value in self.ours(arguments).values())
        except InputError:
            return False

    def limit(self, case: Case) -> Values:
        """What the results tend to in the direction that the case's family takes."""
        return {}

    def points(self, arguments: Arguments) -> list[dict[Expression, np.ndarray]]:
        """Where to evaluate an output's formula. Several points give one entry each."""
        return [{self.arguments[name].symbol: value for name, value in arguments.items()}]

    def sizes(self, arguments: Arguments) -> dict[str, int]:
        return {
            axis: length
            for name, value in arguments.items()
            for axis, length in zip(self.arguments[name].axes, value.shape, strict=True)
        }

    def shapes(self, arguments: Arguments) -> dict[str, tuple[int, ...]]:
        sizes = self.sizes(arguments)
        return {name: tuple(sizes[a] for a in output.axes) for name, output in self.outputs.items()}

    def plan(self, seed: int) -> list[Case]:
        """Every case for this seed, in the order of calling: easy ones first, extreme ones last."""
        draws, cases = Draws(random.Random(seed).random), list[Case]()

        def add(family: str, grade: Grade, arguments: Arguments, twin: Twin | None = None) -> None:
            cases.append(Case(len(cases) + 1, family, grade, arguments, twin))

        def add_families(*, extreme: bool) -> None:
            for family in self.families:
                for turn, size in enumerate(family.sizes):
                    if (family.grade == "extreme") == extreme:
                        add(family.name, family.grade, family.draw(draws, size, turn))

        add_families(extreme=False)
        bases = [case for case in cases if case.grade == "moderate"]
        for invariance in self.invariances:
            for base in bases[1 :: max(1, len(bases) // 8)]:
                changed, transform = invariance.change(draws, base.arguments)
                twin = Twin(invariance.name, base.number, transform)
                add(
                    invariance.name,
                    "moderate",
                    {k: v if v.dtype.kind == "U" else typed(v) for k, v in changed.items()},
                    twin,
                )
        for base in (bases[0], bases[2], bases[len(bases) // 2 - 1]):
            same = np.eye(self.sizes(base.arguments).get("d", 1))
            again = Twin("call-order", base.number, same)
            add("repeats", "moderate", base.arguments, again)
            for neighbour in self._neighbours(base.arguments):
                add("neighbours", "moderate", neighbour)
            add("repeats", "moderate", base.arguments, again)
        add_families(extreme=True)
        return cases

    def _neighbours(self, arguments: Arguments) -> Iterator[Arguments]:
        """Arguments that differ in one number, which a cache with too short a key confuses."""
        for name, value in arguments.items():
            if self.arguments[name].is_fixed:
                continue
            is_covariance = self.arguments[name].axes == "dd"
            last = (-1,) * value.ndim
            for index, factor in ((last, 1.000001), (last[1:] + (0,)[: value.ndim], 0.97)):
                changed = value.copy()
                changed[index] *= factor
                if is_covariance:
                    changed[index[::-1]] = changed[index]
                yield {**arguments, name: typed(changed)}
