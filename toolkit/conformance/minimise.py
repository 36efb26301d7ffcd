"""Making a failing case smaller and rounder, for as long as it fails in the same way."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from etaproof.conformance.answers import read_reply
from etaproof.conformance.cases import Arguments
from etaproof.conformance.contracts.base import Contract
from etaproof.conformance.draws import typed
from etaproof.conformance.reference import Reference
from etaproof.conformance.targets import Target
from etaproof.conformance.trials import Trial
from etaproof.numerics.inputs import Floats

_MOST_CALLS, _MOST_SECONDS = 120, 10.0
_MARGIN = 10  # times the tolerance, so that the example does not fail by a hair
_PLAINEST = (0.0, 1.0, 2.0, -1.0, 3.0, 4.0, 0.5)


def minimised(trial: Trial, target: Target, digits: int | None) -> Trial:
    contract, calls = trial.reference.contract, 0
    deadline, tried = time.monotonic() + _MOST_SECONDS, set()
    margin, most_digits = min(_excess(trial), _MARGIN), trial.fewest_digits + 2
    improved = True
    while improved:
        improved = False
        for arguments in _simpler(contract, trial.case.arguments):
            key = b"|".join(value.tobytes() for value in arguments.values())
            if key in tried or not _is_allowed(contract, arguments, trial.case.is_ordinary):
                continue
            tried.add(key)
            if (calls := calls + 1) > _MOST_CALLS or time.monotonic() > deadline:
                return trial
            reference = Reference(
                contract, arguments, ordinary=trial.case.is_ordinary, digits=digits
            )
            answer = read_reply(target.call(arguments), reference.shapes)
            if answer.trouble == "no answer" and trial.problem == "crashed" and target.revive():
                answer = read_reply(target.call(arguments), reference.shapes)
            if answer.is_unknown:
                return trial
            smaller = Trial(replace(trial.case, arguments=arguments, twin=None), reference, answer)
            is_alike = smaller.amiss[:1] == trial.amiss[:1] and smaller.problem == trial.problem
            if is_alike and _excess(smaller) >= margin and smaller.fewest_digits <= most_digits:
                trial, improved = smaller, True
                break
    return trial


def _excess(trial: Trial) -> float:
    ratios = ((trial.errors[name] / trial.allowed(name)).max() for name in trial.wrong)
    return float(max(ratios, default=_MARGIN))


def _is_allowed(contract: Contract, arguments: Arguments, ordinary: bool) -> bool:
    return contract.has_answer(arguments) and (not ordinary or contract.is_ordinary(arguments))


def _simpler(contract: Contract, arguments: Arguments) -> Iterator[Arguments]:
    """Fewer numbers first, then shorter ones, then plainer ones."""
    axes = {name: argument.axes for name, argument in contract.arguments.items()}
    for axis, size in contract.sizes(arguments).items():
        if contract.is_searched and axis != "n":  # the model fixes its other sizes
            continue
        everything = np.arange(size)
        keeps = [everything[:k] for k in (1, 2, 3, size // 2)] + [everything[size // 2 :]]
        keeps += [np.delete(everything, i) for i in range(size if size <= 12 else 0)]
        for keep in (keep for keep in keeps if 0 < len(keep) < size):
            yield {name: _taken(value, axes[name], axis, keep) for name, value in arguments.items()}
    free = {k: v for k, v in arguments.items() if not contract.arguments[k].is_fixed}
    for places in (1, 2, 3):
        yield from _if_changed(arguments, {k: typed(v, places) for k, v in free.items()})
    for name, value in free.items():
        if _cost(value) > 2 * value.size:
            whole = [np.ones(value.shape), np.arange(1.0, value.size + 1).reshape(value.shape)]
            if axes[name] == "dd":
                whole = [np.eye(len(value)), np.diag(value.diagonal()), np.eye(len(value)) + 1]
            for other in (*whole, typed(value, 1), typed(value, 2), typed(value, 3)):
                yield from _if_changed(arguments, {name: other})
    for name, value in free.items() if not contract.is_searched else ():  # too slow to try
        for index in product(*map(range, value.shape)):
            for number in _plainer(float(value[index])):
                changed = value.copy()
                changed[index] = changed[index[:: -1 if axes[name] == "dd" else 1]] = number
                yield from _if_changed(arguments, {name: changed})


def _taken(value: Floats, axes: str, axis: str, keep: np.ndarray) -> Floats:
    for position, letter in enumerate(axes):
        value = value.take(keep, position) if letter == axis else value
    return value


def _if_changed(arguments: Arguments, changes: Arguments) -> Iterator[Arguments]:
    # An argument of nothing but zeros is a special case, which may fail for a reason of its own.
    if any(arguments[name].any() and not value.any() for name, value in changes.items()):
        return
    if sum(map(_cost, changes.values())) < sum(_cost(arguments[name]) for name in changes):
        yield {**arguments, **changes}


def _plainer(number: float) -> list[float]:
    if not number:
        return []
    power = np.copysign(10.0 ** round(np.log10(abs(number))), number)
    return [
        *_PLAINEST[:4],
        *(float(typed(v, k)) for v, k in ((power, 1), (number, 1), (number, 2))),
    ]


def _cost(values: np.ndarray) -> float:
    """Falls with every change that is tried, so the search ends."""

    def of(number: float) -> float:
        if number in _PLAINEST:
            return _PLAINEST.index(number) / 2
        mantissa, exponent = f"{abs(number):.14e}".split("e")
        digits = mantissa.replace(".", "").rstrip("0")
        return 2 + 2 * len(digits) + (digits != "1") + min(abs(int(exponent)), 9) / 10

    return sum(map(of, values.ravel().tolist()))
