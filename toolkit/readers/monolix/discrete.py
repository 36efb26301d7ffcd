"""Monolix's counts, categories and events."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import lark
import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.discrete import Event, Ordered
from etaproof.numerics.model.endpoints import Endpoint, Likelihood
from etaproof.numerics.model.records import latest, starts
from etaproof.readers.monolix.keywords import find, known, require_known
from etaproof.readers.monolix.project import listed, literal
from etaproof.readers.monolix.scope import Scope

_SCALES = {"": "normal", "log": "logNormal", "logit": "logitNormal", "probit": "probitNormal"}


def counted_or_categorical(scope: Scope, name: str, tree: Any, values: Floats) -> Endpoint:
    """The braces hold options, and formulas like those of an EQUATION block."""
    program, given = scope.program, literal(tree)
    outside = dict(program.current)
    if given["type"] == "count":
        program.current["k"] = scope.column("k", values)
    for statement in _statements(scope, name, tree):
        scope.structure.statement(statement)
    program.require_closed()
    found = {key[2:]: value for key, value in program.current.items() if key.startswith("P ")}
    program.current.clear()
    program.current.update(outside)
    if given["type"] == "categorical":
        return _categorical(scope, list(map(str, listed(given.get("categories")))), found)
    if found.keys() != {"= k"}:
        raise program.refusal(f"a count needs P({name}=k), and no other probability")
    return Likelihood(-2 * found["= k"])


def _statements(scope: Scope, name: str, tree: Any) -> Iterator[Any]:
    """The log of P(Y<=2) becomes a variable, named "P <= 2"."""
    program = scope.program
    for member in tree.children:
        if member.data != "pair":
            if member.data not in ("if_then", "else_if", "otherwise", "end_if"):
                raise program.refusal(f"{literal(member)} is not known here")
            yield member
        elif (key := member.children[0]).data == "call":
            scale, label = _probability(scope, name, key)
            back = scope.transform({"distribution": _SCALES[scale]})[1]
            value = program.define("P", scope.structure.formula(member.children[1]))
            program.assign(f"P {label}", value if scale == "log" else sp.log(back(value)))
        elif find("observations", str(literal(key))):
            known("observations", literal(key), program.place)
        else:
            yield lark.Tree("assignment", member.children)


def _probability(scope: Scope, name: str, tree: Any) -> tuple[str, str]:
    """Its scale, and what it is the probability of."""
    scale, inner = str(tree.children[0]), tree.children[-1]
    scale, inner = ("", tree) if scale == "P" else (scale, inner)
    if scale in _SCALES and getattr(inner, "data", "") == "call" and len(inner.children) == 2:
        function, claim = inner.children
        words = [str(literal(part)) for part in claim.children]
        words = [words[0], "=", words[1]] if claim.data == "pair" else words
        if function == "P" and len(words) == 3 and words[0] == name and words[1] in ("=", "<="):
            return scale, " ".join(words[1:])
    raise scope.program.refusal(
        f"only P({name}=c) and P({name}<=c) are supported, with their log, logit or probit"
    )


def _categorical(scope: Scope, labels: list[str], logs: dict[str, Expression]) -> Endpoint:
    program = scope.program
    if not all(label.removeprefix("-").isdecimal() for label in labels):
        raise program.refusal("categories must be whole numbers")
    labels = sorted(labels, key=int)
    given = {key: sp.exp(program.definitions.get(log, log)) for key, log in logs.items()}
    single = [given.get(f"= {label}") for label in labels]
    if given.keys() - {f"<= {label}" for label in labels[-1:]} == {f"<= {c}" for c in labels[:-1]}:
        cumulative = [given[f"<= {label}"] for label in labels[:-1]]
    elif len(given) == len(labels) - single.count(None) >= len(labels) - 1:
        rest = 1 - sp.Add(*given.values())
        cumulative = list(accumulate(rest if own is None else own for own in single[:-1]))
    else:
        raise program.refusal("each category but one needs a probability, all in one form")
    return Ordered(list(map(int, labels)), [program.define("P", own) for own in cumulative])


def event(scope: Scope, tree: Any, rows: Flags, values: Floats) -> Endpoint:
    """A subject is at risk from its first record of the event, if that is a 0.

    The records that follow its last possible event are taken out of `rows`.
    """
    data, program, given = scope.data, scope.program, literal(tree)
    require_known("observations", given, program.place)
    kind, most = given.get("eventType", "exact"), str(given.get("maxEventNumber", len(rows)))
    if kind not in ("exact", "intervalCensored") or not most.isdecimal() or "hazard" not in given:
        raise program.refusal("an event needs a hazard, and a usual eventType and maxEventNumber")
    if kind != "exact" and most != "1":
        raise program.refusal("repeated events that are interval censored are not supported")
    opening = latest(starts(data.subject))

    def before(flags: Flags) -> np.ndarray:
        """How many of the subject's earlier rows are flagged."""
        counts = np.cumsum(flags) - flags
        return np.asarray(counts - counts[opening])

    happens = rows & (values != 0)
    has_no_start = np.isin(data.subject, data.subject[happens & (before(rows) == 0)])
    has_begun = (before(rows) + rows > 0) | has_no_start
    is_open = before(happens) < int(most)
    data.refuse(happens & ~is_open, "there are more events than maxEventNumber")
    rows &= is_open
    data.doubts.append(
        (np.flatnonzero(rows), "which terms Monolix has for the records of an event")
    )
    pairs = (member.children for member in tree.children if member.data == "pair")
    hazard = next(scope.structure.formula(own) for key, own in pairs if literal(key) == "hazard")
    if not has_begun.all():
        hazard *= scope.column("at risk", has_begun)
    return Event(program.define("h", hazard), interval_censored=kind != "exact", repeated=True)
