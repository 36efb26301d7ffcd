"""Each result as a textbook would set it out: statement, symbols, steps and an example."""

from collections.abc import Iterator, Mapping

import sympy as sp

from etaproof.derivations.catalogue import statements
from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.proving import Outcome, overall, settle_all
from etaproof.derivations.statements import Caution, Result
from etaproof.documents.blocks import Block, Contents, Heading, Math, Table, math
from etaproof.documents.document import Document
from etaproof.documents.proofs import derivation
from etaproof.explaining.examples import example_for, inputs_of, own_for, own_values
from etaproof.explaining.worked_example import WorkedExample

TRUST = (
    "Each step marked proved was proved again for this text. One marked definition only "
    "writes a name out. The numbers are computed exactly, and shown to four digits "
    "where ≈ says so."
)
_MOST_WORKED, _FEWEST_LISTED = 3, 4


def explain(*names: str, title: str = "Derivations", **values: object) -> Document:
    """Results or topics by name, or all of them. `values` are the worked examples' numbers.

    For example `explain("scalar-mean", z=0.25, s2=0.04, omega2=0.16)`.
    """
    chosen, own = statements(names), own_values(values)
    symbols = [s for result in chosen if isinstance(result, Result) for s in inputs_of(result)]
    for name, value in own.items():
        if all(own_for(symbol, {name: value}) is None for symbol in symbols):
            known = ", ".join(
                dict.fromkeys(s.name + " (a list)" * bool(s.is_Matrix) for s in symbols)
            )
            raise InputError(
                f"the examples have no {name} that is a "
                f"{'list' if value.is_Matrix else 'number'}; they have "
                f"{known or 'no numbers to set'}"
            )
    outcomes = settle_all(chosen)
    blocks = [block for outcome in outcomes for block in section(outcome, own)]
    contents = [Contents()] * (len(outcomes) >= _FEWEST_LISTED)
    return Document(title, [TRUST, *contents, *blocks], overall(outcomes))


def section(outcome: Outcome, own: Mapping[str, Expression]) -> Iterator[Block]:
    yield from derivation(outcome, 2)
    if isinstance(outcome.statement, Caution):
        yield from _counterexample(outcome.statement, outcome)
    else:
        needed = [condition for proof in outcome.proofs for condition in proof.conditions]
        yield Heading(3, "Example")
        yield from _example(outcome.statement, example_for(outcome.statement, own, needed))


def _example(result: Result, point: Mapping[Expression, Expression]) -> Iterator[Block]:
    worked = WorkedExample(result.setting, point)
    yield "Take"
    yield from worked.givens(inputs_of(result))
    yield "Then"
    # A form that has a label is one that people compute; a chain to a number only bounds something.
    chains = sorted(result.chains, key=lambda chain: (not chain.label, chain.end.is_Number))
    seen = set[Math]()
    for chain in chains[:_MOST_WORKED]:
        sides = [chain.start, *(step.expression for step in chain.steps if step.relation == "=")]
        is_named = chain.start.is_symbol and len(sides) > 1
        pairs = [(sides[-1], chain.start)] if is_named else [(sides[0], None), (sides[-1], None)]
        for expression, left in dict.fromkeys(pairs):
            if not expression.is_Number and not isinstance(expression, sp.ZeroMatrix):
                lines = [line for line in worked.lines(expression, left) if line not in seen]
                seen.update(lines)
                yield from lines
    if result.figures:
        yield Table(
            [["Figure", "Value"], *([k, f"{float(v):.6f}"] for k, v in result.figures.items())]
        )


def _counterexample(caution: Caution, outcome: Outcome) -> Iterator[Block]:
    if found := outcome.counterexample:
        yield "But take" if caution.point else "But"
        yield from WorkedExample(caution.setting, caution.point).givens(caution.point)
        yield from ["Then"] * bool(caution.point)
        sides = (caution.lhs, found.lhs), (caution.rhs, found.rhs)
        yield from (math(side).equals_value(value) for side, value in sides if not side.is_Number)
    yield caution.lesson
