"""Shrinkage of a set of EBEs. There is no one definition, so each figure carries its own."""

import math
from dataclasses import dataclass, fields
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from etaproof.derivations.errors import InputError
from etaproof.numerics import inputs
from etaproof.numerics.gaussian.correlation import deviations
from etaproof.numerics.inputs import Floats


@dataclass(frozen=True)
class Convention:
    """One word for each choice. No word serves two choices, so a list of words names one."""

    scale: Literal["sd", "variance"] = "sd"
    centring: Literal["centred", "uncentred"] = "centred"
    divisor: Literal["n-1", "n"] = "n-1"
    unit: Literal["percent", "fraction"] = "percent"
    floor: Literal["unfloored", "floored"] = "unfloored"
    zeros: Literal["zeros-kept", "zero-etas-dropped", "zero-subjects-dropped"] = "zeros-kept"

    def __post_init__(self) -> None:
        for choice, words in CHOICES.items():
            if getattr(self, choice) not in words:
                raise InputError(
                    f"{choice} is {getattr(self, choice)!r}; it must be one of {words}"
                )

    def __str__(self) -> str:
        return ", ".join(getattr(self, choice) for choice in CHOICES)


CHOICES: dict[str, tuple[str, ...]] = {f.name: get_args(f.type) for f in fields(Convention)}


def choices_named(words: str) -> dict[str, str]:
    """The choices that a list such as "variance, n" makes."""
    chosen: dict[str, str] = {}
    for word in words.lower().replace("centered", "centred").replace(",", " ").split():
        choice = next((choice for choice, known in CHOICES.items() if word in known), None)
        if choice is None:
            options = "; ".join(" or ".join(known) for known in CHOICES.values())
            raise InputError(f"{word!r} is no part of a convention; the parts are {options}")
        if chosen.setdefault(choice, word) != word:
            raise InputError(f"a convention cannot be both {chosen[choice]} and {word}")
    return chosen


@dataclass(frozen=True)
class Shrinkage:
    values: Floats
    """One figure an eta. NaN where ω² is 0, or where too few subjects count."""
    convention: Convention

    def __str__(self) -> str:
        return f"{', '.join(f'{value:.5g}' for value in self.values)} ({self.convention})"


def shrinkage(etas: ArrayLike, omega: ArrayLike, convention: Convention | str = "") -> Shrinkage:
    """One less the EBEs' spread over the population's, for etas (n, d) and the covariance (d, d).

    `convention` may be words such as "variance, n, fraction". Choices not named take the first
    of their words: sd, centred, n-1, percent, unfloored, zeros-kept.
    """
    if isinstance(convention, str):
        convention = Convention(**choices_named(convention))  # type: ignore[arg-type]
    if not isinstance(convention, Convention):
        raise InputError(f"convention must be words or a Convention, not {convention!r}")
    omega, etas = inputs.population_covariance(omega), inputs.floats("etas", etas)
    if etas.ndim != 2 or etas.shape[1] != len(omega):
        raise InputError(
            f"etas must have shape (n, {len(omega)}), to match omega, not {etas.shape}"
        )
    inputs.require_finite("etas", etas, own_axes=1)
    if convention.zeros == "zero-subjects-dropped":
        etas = etas[etas.any(axis=1)]
    ratios = np.array(
        [_sd_ratio(column, omega[j, j], convention) for j, column in enumerate(etas.T)]
    )
    with np.errstate(over="ignore"):
        values = 1 - (ratios if convention.scale == "sd" else ratios**2)
        values *= 100 if convention.unit == "percent" else 1
    return Shrinkage(np.maximum(values, 0) if convention.floor == "floored" else values, convention)


def _sd_ratio(column: Floats, omega2: float, convention: Convention) -> float:
    if convention.zeros == "zero-etas-dropped":
        column = column[column != 0]
    divisor = len(column) - (convention.divisor == "n-1")
    if divisor < 1 or omega2 == 0:
        return math.nan
    centred = convention.centring == "centred"
    spread, exponent = deviations("etas", np.ascontiguousarray(column), centred=centred)
    with np.errstate(over="ignore"):
        return float(np.ldexp(math.sqrt(spread @ spread / divisor) / math.sqrt(omega2), exponent))
