"""The table's primitives on arrays of floats."""

import math
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any

import numpy as np

from etaproof.derivations.functions import PRIMITIVES

FOR_DERIVATIVES: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "polygamma": lambda order, x: resolve_name("scipy.special:polygamma")(order, x),
    "Hazard": lambda x: math.sqrt(2 / math.pi) / resolve_name("scipy.special:erfcx")(-x / 2**0.5),
}
"""What the primitives' derivatives are written with."""


@cache
def in_floats(name: str) -> Callable[..., Any]:
    """Looked up on first use: SciPy is slow to import, and most models need none of it."""
    return FOR_DERIVATIVES.get(name) or resolve_name(PRIMITIVES[name].in_floats)


def applied(name: str, *arguments: Any) -> Any:
    """An interval or a wire applies the function itself."""
    own = getattr(arguments[-1], "applied", None)
    return own(name, *arguments) if own else in_floats(name)(*arguments)
