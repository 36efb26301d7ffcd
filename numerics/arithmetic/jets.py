"""Arrays that carry their first and second derivatives in the etas.

A derivative that is zero by the model's structure is simply absent, and costs nothing. Anything
that is not a Jet is a constant.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

type Key = tuple[int, ...]
"""() for the value, (i,) for a first derivative, and (i, j) with i ≤ j for a second."""

type Value = Any
"""A Jet, an array or a float."""


class Jet:
    __slots__ = ("first", "second", "value")
    __array_ufunc__ = None  # so that array * Jet comes here

    def __init__(self, value: Any, first: dict[int, Any], second: dict[Key, Any] | None) -> None:
        """`second` is None where only first derivatives are wanted."""
        self.value, self.first, self.second = value, first, second

    def map(self, change: Callable[[Any], Any]) -> Jet:
        """Apply a linear operation."""
        first = {i: change(part) for i, part in self.first.items()}
        second = None if self.second is None else {k: change(p) for k, p in self.second.items()}
        return Jet(change(self.value), first, second)

    def __add__(self, other: Value) -> Jet:
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.first, self.second)
        first, second = dict(self.first), None if self.second is None else dict(self.second)
        _accumulate(first, other.first.items())
        if second is not None and other.second:
            _accumulate(second, other.second.items())
        return Jet(self.value + other.value, first, second)

    def __mul__(self, other: Value) -> Value:
        return product(self, other)

    def __neg__(self) -> Jet:
        return self.map(operator.neg)

    def __sub__(self, other: Value) -> Value:
        return self + -other

    def __rsub__(self, other: Value) -> Value:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


def is_zero(value: Value) -> bool:
    """Zero by structure, which a plain 0.0 stands for."""
    return type(value) is float and value == 0


def total(a: Value, b: Value) -> Value:
    return b if is_zero(a) else a if is_zero(b) else a + b


def value_of(value: Value) -> Any:
    return value.value if isinstance(value, Jet) else value


def parts_of(value: Value) -> dict[Key, Any]:
    if not isinstance(value, Jet):
        return {(): value}
    return {(): value.value, **{(i,): p for i, p in value.first.items()}, **(value.second or {})}


def from_parts(parts: dict[Key, Any], *, curved: bool) -> Value:
    if len(parts) == 1:
        return parts[()]
    second: Any = {key: part for key, part in parts.items() if len(key) == 2} if curved else None
    return Jet(parts[()], {key[0]: part for key, part in parts.items() if len(key) == 1}, second)


def is_curved(values: Iterable[Value]) -> bool:
    """Whether second derivatives are being carried."""
    return any(isinstance(value, Jet) and value.second is not None for value in values)


def linear(change: Callable[..., Any], *values: Value) -> Value:
    """Apply an operation that is linear in all its arguments together, such as stacking."""
    if not any(isinstance(value, Jet) for value in values):
        return change(*values)
    parts = [parts_of(value) for value in values]
    keys = dict.fromkeys(key for part in parts for key in part)
    changed = {key: change(*(part.get(key, 0.0) for part in parts)) for key in keys}
    return from_parts(changed, curved=is_curved(values))


def where(condition: Any, if_true: Value, if_false: Value) -> Value:
    if isinstance(condition, (bool, np.bool_)):
        return if_true if condition else if_false
    if isinstance(condition, np.ndarray):
        count = np.count_nonzero(condition)
        if count in (0, condition.size):
            return if_true if count else if_false
    return linear(lambda a, b: np.where(condition, a, b), if_true, if_false)


def product(a: Value, b: Value, times: Callable[[Any, Any], Any] = operator.mul) -> Value:
    if is_zero(a) or is_zero(b):
        return 0.0
    if not isinstance(a, Jet):
        return b.map(lambda part: times(a, part)) if isinstance(b, Jet) else times(a, b)
    if not isinstance(b, Jet):
        return a.map(lambda part: times(part, b))
    result = a.map(lambda part: times(part, b.value))
    _accumulate(result.first, ((i, times(a.value, part)) for i, part in b.first.items()))
    if result.second is not None and b.second is not None:
        _accumulate(result.second, ((k, times(a.value, part)) for k, part in b.second.items()))
        _accumulate(result.second, _crossed(a.first, b.first, times))
    return result


def chained(inputs: Sequence[Jet], partials: Sequence[Any]) -> Jet:
    """The chain rule. `partials` has the value, each first derivative, then the upper triangle."""
    value, *rest = partials
    slopes, curvatures = rest[: len(inputs)], iter(rest[len(inputs) :])
    result = Jet(value, {}, {} if is_curved(inputs) else None)
    for jet, slope in zip(inputs, slopes, strict=True):
        _accumulate(result.first, ((i, slope * part) for i, part in jet.first.items()))
        if result.second is not None and jet.second:
            _accumulate(result.second, ((key, slope * part) for key, part in jet.second.items()))
    for a, left in enumerate(inputs if result.second is not None else ()):
        for b in range(a, len(inputs)):
            curvature = next(curvatures)
            if result.second is None or (not np.ndim(curvature) and curvature == 0):
                continue
            weighted = {i: curvature * part for i, part in left.first.items()}
            pairs = (
                ((i, j), p * q)
                for i, p in weighted.items()
                for j, q in left.first.items()
                if i <= j
            )
            _accumulate(result.second, pairs if a == b else _crossed(weighted, inputs[b].first))
    return result


def _crossed(
    left: dict[int, Any], right: dict[int, Any], times: Callable[[Any, Any], Any] = operator.mul
) -> Iterable[tuple[Key, Any]]:
    for i, p in left.items():
        for j, q in right.items():
            yield ((i, j) if i <= j else (j, i)), times(p, q + q if i == j else q)


def _accumulate(totals: dict[Any, Any], terms: Iterable[tuple[Any, Any]]) -> None:
    for key, term in terms:
        totals[key] = totals[key] + term if key in totals else term


def _has_rows(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.ndim == 2 and len(part) > 1


def row(value: Value, index: int) -> Value:
    """Of (rows, members). One row, or a number, stands for every row."""
    return linear(lambda p: p[index : index + 1] if _has_rows(p) else p, value)


def rows_at(value: Value, indices: Any) -> Value:
    """Each member's own rows, where `indices` is (any rows, members)."""
    if not any(map(_has_rows, parts_of(value).values())):
        return value
    if not np.ndim(indices):
        return row(value, int(indices))
    members = np.shape(indices)[1]
    places = np.asarray(indices, dtype=np.intp) * members + np.arange(members)

    def taken(part: Any) -> Any:
        if not _has_rows(part):
            return part
        return np.broadcast_to(part, (len(part), members)).take(places)

    return linear(taken, value)


def stacked(values: Sequence[Value], heights: Sequence[int], members: int) -> Value:
    """One above the other. Each broadcasts to (its height, members)."""
    if len(values) == 1 or all(map(is_zero, values)):
        return values[0]
    ends = np.cumsum(heights).tolist()

    def filled(*parts: Any) -> Any:
        whole = np.empty((ends[-1], members))
        for part, height, end in zip(parts, heights, ends, strict=True):
            whole[end - height : end] = part
        return whole

    return linear(filled, *values)


def is_nothing(value: Value) -> bool:
    """Zero everywhere, and so are its derivatives."""
    if type(value) is float:
        return value == 0
    return not any(map(np.count_nonzero, parts_of(value).values()))
