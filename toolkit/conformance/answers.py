"""What an implementation gave for one case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from etaproof.conformance.cases import Values
from etaproof.numerics.inputs import Floats

type Trouble = Literal[
    "raised", "crashed", "not finite", "wrong shape", "timed out", "never started", "no answer"
]
_NOT_ITS_FAULT = ("timed out", "never started", "no answer")
_NOT_A_NUMBER = {"na": "nan", "null": "nan", "nan": "nan", "inf": "inf", "-inf": "-inf"}
_LONGEST_QUOTE = 120


@dataclass(frozen=True)
class Reply:
    """As it came from the target, in the types that JSON has."""

    returned: object = None
    trouble: Trouble | None = None
    detail: str = ""
    printed: str = ""
    modified: tuple[str, ...] | None = None
    """The arguments that the call changed; None if it was given copies that cannot be seen."""


@dataclass(frozen=True)
class Answer:
    values: Values = field(default_factory=dict)
    """Empty if there was trouble, except that numbers that are not finite are kept."""
    trouble: Trouble | None = None
    detail: str = ""
    printed: str = ""
    modified: tuple[str, ...] | None = None
    slack: Values = field(default_factory=dict)
    """How far printing may have moved each number."""

    @property
    def is_unknown(self) -> bool:
        """Nothing was learnt about the implementation."""
        return self.trouble in _NOT_ITS_FAULT


class _Misshapen(Exception):
    pass


def read_reply(reply: Reply, shapes: Mapping[str, tuple[int, ...]]) -> Answer:
    seen: dict[str, Any] = {"printed": reply.printed, "modified": reply.modified}
    if reply.trouble:
        return Answer({}, reply.trouble, reply.detail, **seen)
    try:
        parts = _by_name(reply.returned, shapes)
        return checked(
            {name: _array(name, part, shapes[name]) for name, part in parts.items()}, seen
        )
    except _Misshapen as problem:
        return Answer({}, "wrong shape", str(problem), **seen)


def checked(values: Values, others: Mapping[str, Any]) -> Answer:
    for name, value in values.items():
        if not np.isfinite(value).all():
            what = "NaN" if np.isnan(value).any() else "infinity"
            return Answer(values, "not finite", f"returned {what} in {name}", **others)
    return Answer(values, **others)


def _by_name(returned: object, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
    first, *others = shapes
    if isinstance(returned, Mapping):
        named = {str(key).lower(): value for key, value in returned.items()}
        if first == "shrinkage" and "values" in named:  # as etaproof's own result has it
            named[first] = named["values"]
        if first not in named:
            raise _Misshapen(f"returned {_quoted(list(named))}, and nothing named {first!r}")
        given = {name: named[name] for name in others if named.get(name) is not None}
        return {first: named[first], **given}
    # With two etas, a list of two numbers is the mean. A pair starts with something of its size.
    if others and isinstance(returned, list) and len(returned) == 2:
        ends_in_matrix = isinstance(returned[1], list) and _count(returned[1]) > 1
        if ends_in_matrix or shapes[first] in ((), (1,)):
            return _by_name(dict(zip(shapes, returned, strict=True)), shapes)
        if returned[1] is None and _count(returned[0]) > 1:
            return {first: returned[0]}
    return {first: returned}


def _count(part: Any) -> int:
    return sum(map(_count, part)) if isinstance(part, list) else 1


def _array(name: str, part: object, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.array(_numbers(part), dtype=float)
    except TypeError, ValueError, OverflowError:
        raise _Misshapen(f"returned {_quoted(part)} for {name}, where numbers were due") from None
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise _Misshapen(f"returned {name} with shape {array.shape}, where {shape} was due")
    return array.reshape(shape)


def _numbers(part: Any) -> Any:
    """JSON has no NaN, so programs write null, or a word in quotes."""
    if isinstance(part, list):
        return [item if type(item) is float else _numbers(item) for item in part]
    if part is None:
        return np.nan
    if isinstance(part, str) and part.lower() in _NOT_A_NUMBER:
        return float(_NOT_A_NUMBER[part.lower()])
    if isinstance(part, bool) or not isinstance(part, (int, float)):
        raise TypeError
    return part


def _quoted(part: object) -> str:
    text = repr(part)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
