"""The values and labels that $THETA, $OMEGA and $SIGMA state."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Floats
from etaproof.readers.nonmem.control import Problem, Record, flat, setting
from etaproof.readers.nonmem.vocabulary import full_name, meant, objection
from etaproof.runs.rounded_numbers import Printed, exact

_NUMBER = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[ED][+-]?[0-9]+)?|[+-]?INF\w*)(.*)")
_MOST_VALUES = 5000
type _Block = tuple[Floats, list[str]]


@dataclass(frozen=True)
class Parameters:
    theta: Printed
    omega: Printed
    sigma: Printed


@dataclass
class _Value:
    numbers: list[float]
    """More than one where they stand in parentheses. NaN for a gap between commas."""
    words: list[str]
    label: str = ""


def stated(problem: Problem) -> Parameters:
    for record in problem.all("MSFI"):
        raise record.refusal("$MSFI takes the values from a file that etaproof does not read")
    theta = []
    for record in problem.all("THETA"):
        for value in _values(record)[0]:
            theta.append(value.numbers[min(1, len(value.numbers) - 1)])
            if not math.isfinite(theta[-1]):
                raise InputError(f"{record.place}: THETA({len(theta)}) has no initial value")
    omega, sigma = (_joined([b for b, _ in _blocks(problem, name)]) for name in ("OMEGA", "SIGMA"))
    thetas, etas, epsilons = (_models_own(problem, name) for name in ("NTHETA", "NETA", "NEPS"))
    return Parameters(
        exact(theta[thetas]), exact(omega[etas, etas]), exact(sigma[epsilons, epsilons])
    )


def _models_own(problem: Problem, count: str) -> slice:
    """The values after that many state the prior."""
    given = setting(problem.options("PRIOR"), count, len(count))
    return slice(_count(problem.all("PRIOR")[0], given) if given.strip("0") else None)


def fixings(problem: Problem, name: str) -> list[str]:
    """For each theta, eta or epsilon: FIXED, SAME or nothing."""
    if name == "THETA":
        thetas = (value for record in problem.all(name) for value in _values(record)[0])
        return ["FIXED" * _has(value.words, "FIXED") for value in thetas]
    found = []
    for record, made in _by_record(problem, name):
        values, options = _values(record)
        flags = ["FIXED" * _has(value.words, "FIXED") for value in values]
        if "SAME" in options or "BLOCK" in options:  # one FIX holds for a whole block
            own = next((word for word in ("SAME", "FIXED") if word in (*options, *flags)), "")
            flags = [own] * sum(len(block) for block, _ in made)
        found += flags
    return found


def block_sizes(problem: Problem, name: str) -> list[int]:
    return [len(block) for block, _ in _blocks(problem, name)]


def labels(problem: Problem) -> dict[str, str]:
    """What the labels of NONMEM 7.5 stand for in code: THETA(CL) for THETA(1), and so on."""
    found: dict[str, str] = {}
    for record, kinds in (("THETA", ["THETA"]), ("OMEGA", ["ETA"]), ("SIGMA", ["EPS", "ERR"])):
        if not any(re.search("=|NAMES", r.text.upper()) for r in problem.all(record)):
            continue
        if record == "THETA":
            names = [name for r in problem.all(record) for name in _names(*_values(r))]
        else:
            names = [name for _, own in _blocks(problem, record) for name in own]
        for number, name in ((k, name) for k, name in enumerate(names, 1) if name):
            found |= {f"{kind}({name})": f"{kind}({number})" for kind in kinds}
            found |= {f"MU_{name}": f"MU_{number}"} if record == "OMEGA" else {}
    return found


def _names(values: Sequence[_Value], options: dict[str, list[str]]) -> list[str]:
    given = options.get("NAMES", [])
    return [value.label or (given[k] if k < len(given) else "") for k, value in enumerate(values)]


def _values(record: Record) -> tuple[list[_Value], dict[str, list[str]]]:
    """The values in order, and the options, each with its list."""
    values, options, label = list[_Value](), dict[str, list[str]](), ""
    items = [item for item in record.items() if item != ","][::-1]
    latest = list[_Value]()
    while items:
        item = items.pop()
        word = "" if isinstance(item, list) else item.upper()
        name = full_name(_section(record), word)
        if name == "NUMBERPOINTS":
            del items[-1 - (items[-1:] == ["="]) :]
        elif items[-1:] == ["="]:
            items.pop()
            label = word
        elif repeat := re.fullmatch(r"X([0-9]*)", word):
            times = repeat[1] or (flat(items.pop()) if items else "")
            values += [_Value(v.numbers, v.words) for v in latest] * (_count(record, times) - 1)
        elif isinstance(item, list) or _NUMBER.match(word):
            whole = _value(record, item if isinstance(item, list) else [item])
            parts = [whole.numbers] if record.name == "THETA" else [[x] for x in whole.numbers]
            latest = [_Value(part, list(whole.words)) for part in parts]
            latest[0].label, label = label, ""
            values += latest
        elif why := objection(_section(record), word, f"{word[:40]} in ${record.name}"):
            raise record.refusal(why, at=word)
        else:
            has_list = name in _LISTED and items and isinstance(items[-1], list)
            options[name] = [flat(x).upper() for x in items.pop() if x != ","] if has_list else []
            for value in latest:
                value.words.append(word)
        if len(values) > _MOST_VALUES:
            raise record.refusal(f"a record may have {_MOST_VALUES:,} values at most")
    return values, options


_LISTED = ("BLOCK", "DIAGONAL", "SAME", "VALUES", "NAMES")


def _section(record: Record) -> str:
    return "THETA" if record.name == "THETA" else "OMEGA"


def _value(record: Record, items: Sequence[Any]) -> _Value:
    value = _Value([], [])
    for before, item in zip([None, *items], map(flat, items), strict=False):
        if number := _NUMBER.match(item.upper()):
            text = number[1][:4] if "INF" in number[1] else number[1].replace("D", "E")
            value.numbers.append(float(text.removesuffix("I")))
            value.words += [number[2]] if number[2] else []
        elif item != ",":
            value.words.append(item.upper())
        elif before == ",":
            value.numbers.append(math.nan)
    if not value.numbers or not all(meant(_section(record), word) for word in value.words):
        raise record.refusal(f"{flat(list(items))[:40]} is no value for ${record.name}")
    return value


def _count(record: Record, text: str) -> int:
    if not re.fullmatch("[0-9]{1,3}", text) or not int(text):
        raise record.refusal(f"{text[:20]!r} must be a whole number from 1 to 999")
    return int(text)


def _has(words: Sequence[str], name: str) -> bool:
    return any(full_name("OMEGA", word) == name for word in words)


def _blocks(problem: Problem, name: str) -> Iterator[_Block]:
    """Each block of variances and covariances, with a label for each row."""
    return (block for _, made in _by_record(problem, name) for block in made)


def omega_comments(problem: Problem) -> list[str]:
    """One for each eta; empty unless its record has one for each row, or one for each entry."""
    found: list[str] = []
    for record, made in _by_record(problem, "OMEGA"):
        own, rows = record.comments, sum(len(block) for block, _ in made)
        if len(made) == 1 and len(own) == rows * (rows + 1) // 2:
            own = [own[k * (k + 3) // 2] for k in range(rows)]
        if not own and "SAME" in record.text.upper():
            own = found[-len(made[0][0]) :] * len(made)
        found += own if len(own) == rows else [""] * rows
    return found


def _by_record(problem: Problem, name: str) -> Iterator[tuple[Record, list[_Block]]]:
    block, rows = None, 0
    for record in problem.all(name):
        values, options = _values(record)
        if "SAME" in options:
            if block is None:
                raise record.refusal("SAME has no block before it")
            made = [(block, [""] * len(block))] * _count(record, (options["SAME"] or ["1"])[0])
        elif "BLOCK" in options:
            block = _block(record, values, options)
            names = options.get("NAMES") or [value.label for value in values if value.label]
            made = [(block, (names + [""] * len(block))[: len(block)])]
        elif not values:
            raise record.refusal(f"${name} states no values")
        else:
            made = [
                (np.array([value.numbers]) ** (1 + _has(value.words, "STANDARD")), [label])
                for value, label in zip(values, _names(values, options), strict=True)
            ]
            block = made[-1][0]
        if (rows := rows + sum(len(part) for part, _ in made)) > 1000:
            raise record.refusal(f"${name} may have 1,000 rows at most")
        yield record, made


def _block(record: Record, values: Sequence[_Value], options: dict[str, list[str]]) -> Floats:
    size = _count(record, (options["BLOCK"] or [""])[0])
    lower, words = np.zeros((size, size)), [*options, *(w for v in values for w in v.words)]
    numbers = [value.numbers[0] for value in values]
    if "VALUES" in options and len(pair := _value(record, options["VALUES"]).numbers) == 2:
        numbers = [pair[i != j] for i in range(size) for j in range(i + 1)]
    if len(numbers) != (needed := size * (size + 1) // 2):
        raise record.refusal(f"BLOCK({size}) needs {needed} values, and has {len(numbers)}")
    lower[np.tril_indices(size)] = numbers
    if _has(words, "CHOLESKY"):
        return lower @ lower.T
    variances = lower.diagonal() ** (1 + _has(words, "STANDARD"))
    others = np.tril(lower, -1) + np.tril(lower, -1).T
    if _has(words, "CORRELATION"):
        others *= np.sqrt(np.abs(np.outer(variances, variances)))
    return np.asarray(others + np.diag(variances))


def _joined(blocks: Sequence[Floats]) -> Floats:
    ends = np.cumsum([0, *map(len, blocks)])
    whole = np.zeros((ends[-1], ends[-1]))
    for block, start, end in zip(blocks, ends, ends[1:], strict=False):
        whole[start:end, start:end] = block
    return whole
