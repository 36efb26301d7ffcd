"""Hypothesis strategies that draw from the same families as `etaproof.check` does."""

from typing import Any

import numpy as np
from hypothesis import assume, strategies as st

from etaproof.conformance.contracts import contract_named
from etaproof.conformance.draws import Draws
from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Floats

_STEPS = 2**20


def _draws(draw: st.DrawFn) -> Draws:
    steps = st.integers(0, _STEPS - 1)
    return Draws(lambda: draw(steps) / _STEPS)


@st.composite
def arguments(
    draw: st.DrawFn, contract: str, *, extreme: bool = False, max_size: int = 4
) -> dict[str, Any]:
    """A contract's arguments by name and in order, as floats and arrays that have an answer.

    They lie in the ordinary range, or with `extreme` beyond it. `max_size` bounds the number of
    etas; for `correlation`, five times it bounds the number of points.
    """
    named = contract_named(contract)
    largest = max_size * (5 if named.name == "correlation" else 1)
    choices = [
        (family, size, turn)
        for family in named.families
        for turn, size in enumerate(family.sizes)
        if (family.grade == "extreme") == extreme and size <= largest and not family.is_large
    ]
    if not choices:
        raise InputError(f"max_size is {max_size}, and no case is that small")
    family, size, turn = draw(st.sampled_from(choices))
    drawn = family.draw(_draws(draw), size, turn)
    assume(named.has_answer(drawn))
    return {name: value if value.ndim else value.item() for name, value in drawn.items()}


@st.composite
def covariances(
    draw: st.DrawFn, d: int, *, low: float = 1e-2, high: float = 1e2, least_eigenvalue: float = 0.01
) -> Floats:
    """Symmetric positive definite (d, d) arrays, with variances from `low` to `high`.

    `least_eigenvalue` is that of the correlation matrix.
    """
    draws = _draws(draw)
    return np.asarray(draws.covariance(draws.magnitudes(low, high, d), least_eigenvalue))
