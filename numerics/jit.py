"""Loops that are written once, and run either by NumPy or compiled.

Run as Python, `for s in each(0, m)` takes one turn, with s a slice, so that the body is a NumPy
operation on whole arrays. Compiled, it is a plain loop that the compiler vectorises.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
lazy import numba
lazy from numba.extending import overload, register_jitable


def each(start: int, stop: int) -> Iterable[Any]:
    """The turns must not depend on one another."""
    return (slice(start, stop),)


def pick(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(condition, if_true, if_false)


def compiled(
    function: Callable[..., Any],
    helpers: Iterable[Callable[..., Any]],
    signature: Callable[[Any], Any],
) -> Callable[..., Any]:
    """Compile, or load from numba's cache. `signature` is given the module `numba.types`."""
    overload(each, inline="always")(lambda start, stop: lambda start, stop: range(start, stop))
    overload(pick)(
        lambda condition, if_true, if_false: (
            lambda condition, if_true, if_false: if_true if condition else if_false
        )
    )
    for helper in helpers:
        register_jitable(error_model="numpy")(helper)
    jit = partial(numba.njit, signature(numba.types), nogil=True, error_model="numpy")
    try:
        kernel: Callable[..., Any] = jit(cache=True)(function)
    except RuntimeError:  # numba's way to say that it has nowhere to write its cache
        kernel = jit(cache=False)(function)
    return kernel
