"""The type of a formula, and the error for one that no rule covers."""

from typing import Any

type Expression = Any
"""A SymPy scalar or matrix expression. SymPy ships no usable annotations."""


class OutOfScope(Exception):
    """The claim holds something that no rule of the prover covers."""
