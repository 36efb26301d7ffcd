"""Each line as it was read, so that a reader can see that it is what was meant."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.documents.blocks import Math, math
from etaproof.documents.notation import written
from etaproof.teaching.notation.names import Names, Snapshot
from etaproof.teaching.steps.assertions import Assertion


@dataclass(frozen=True)
class Statement:
    """A line that is no step. It is set only when it is shown."""

    line: int
    role: str
    left: Expression
    relation: str = ""
    right: Expression | None = None

    @property
    def formula(self) -> Math:
        left = math(self.left)
        return left if self.right is None else left.then(self.relation, math(self.right))


def changes(line: int, before: Snapshot, names: Names) -> Iterator[Statement]:
    """What a line declared, defined or assumed."""
    now = names.snapshot()
    for name, value in (own for own in now.meanings if own not in before.meanings):
        if not names.is_symbol(name) and value != sp.Symbol(name):
            yield Statement(line, "defined", sp.Symbol(name), "=", value)
        elif not value.is_integer:
            yield Statement(line, _kind(value, names), value)
    for name, function in (own for own in now.functions if own not in before.functions):
        call = sp.Function(name, real=True)(*function.parameters) if function else sp.Symbol(name)
        if function and function.body != call:
            yield Statement(line, "defined", call, "=", function.body)
        else:
            yield Statement(line, "any smooth function", call)
    for left, relation, right in now.assumed:
        if (left, relation, right) not in before.assumed:
            yield Statement(line, "given", left, relation, right)
    for own in names.normal[before.random :]:
        yield Statement(line, "normal, with the mean", sp.Symbol(f"E[{own[0]}]"), "=", own.mean)
        yield Statement(line, "and noise of", sp.Symbol(f"Var({own[0]})"), "=", own.covariance)


def _kind(symbol: Expression, names: Names) -> str:
    if symbol.is_Matrix:
        kinds = [kind for kind, listed in names.kinds.items() if symbol in listed]
        return ", ".join(["×".join(map(written, symbol.shape)), *kinds])
    signs = ("positive", "negative", "nonnegative", "real")
    return f"a {next(own for own in signs if getattr(symbol, f'is_{own}'))} number"


def formula_of(step: Assertion) -> Math:
    return math(step.left.value).then(step.relation, math(step.right.value))


def rows(
    statements: Iterable[Statement], steps: Iterable[Assertion]
) -> list[tuple[str, Math, str]]:
    found: list[tuple[int, str, Math]] = [(own.line, own.role, own.formula) for own in statements]
    for own in steps:
        role = f"up to a constant in {own.variable}" if own.variable is not None else "step"
        found.append((own.line, role, formula_of(own)))
    return [(str(line), formula, role) for line, role, formula in sorted(found, key=lambda r: r[0])]
