"""Topics as lecture notes, and single results as a textbook sets them out, with examples."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import sympy as sp

from etaproof.derivations.catalogue import INTRODUCTIONS, TOPICS, spelt, statements
from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.proving import Outcome, overall, settle_all
from etaproof.derivations.statements import Caution, Chain, Result
from etaproof.documents.blocks import Block, Contents, Heading, Table, math
from etaproof.documents.document import Document
from etaproof.documents.proofs import derivation, parts_of, written_in
from etaproof.explaining.examples import example_for, inputs_of, own_for, own_values
from etaproof.explaining.lecture import Lecture
from etaproof.explaining.worked_example import WorkedExample, has_calculus

TRUST = (
    "Each step marked proved was proved again for this text. One marked definition only "
    "writes a name out. The numbers are computed exactly, and shown to four digits "
    "where ≈ says so."
)
_MOST_WORKED, _FEWEST_LISTED = 3, 4
_LONGEST_LEFT = 40  # characters of a left side that shares its line with the working


def explain(*names: str, title: str = "", **values: object) -> Document:
    """Results or topics by name, or all of them. `values` are the worked examples' numbers.

    A topic is set out as a lecture note. For example
    `explain("scalar-mean", z=0.25, s2=0.04, omega2=0.16)`.
    """
    chapters, own = _chapters(names), own_values(values)
    chosen = [statement for _, group in chapters for statement in group]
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
    outcomes = {outcome.statement.name: outcome for outcome in settle_all(chosen)}
    contents: list[Block] = [Contents()] * (len(outcomes) >= _FEWEST_LISTED)
    is_one_topic = len(chapters) == 1 and bool(chapters[0][0])
    blocks: list[Block] = [] if is_one_topic else [TRUST, *contents]
    for topic, group in chapters:
        derived: Callable[[Outcome, int], Iterator[Block]] = derivation
        level = 2
        if topic:
            lecture = Lecture(topic, group)
            derived = lecture.derivation
            if is_one_topic:
                title = title or INTRODUCTIONS[topic].title
                blocks += [*lecture.opening(), TRUST, *contents]
            else:
                level = 3
                blocks += [Heading(2, INTRODUCTIONS[topic].title), *lecture.opening()]
        for outcome in (outcomes[statement.name] for statement in group):
            blocks += [*derived(outcome, level), *_numbers(outcome, own, level + 1)]
    return Document(title or "Derivations", blocks, overall(list(outcomes.values())))


def _chapters(names: Sequence[str]) -> list[tuple[str, list[Result | Caution]]]:
    """Each topic with its results. A result that is in none of them has no topic's name."""
    asked = {spelt(name): statements([name]) for name in names or TOPICS}
    in_topics = {own.name for name in asked.keys() & TOPICS for own in asked[name]}
    chapters, taken = [], set[str]()
    for name, group in asked.items():
        if name in TOPICS:
            missing = [own for own in INTRODUCTIONS[name].needs if own not in in_topics]
            chapters.append((name, [*(statements(missing) if missing else []), *group]))
            taken.update(missing)
        elif name not in in_topics:
            chapters.append(("", group))
    return [(topic, group) for topic, group in chapters if topic or group[0].name not in taken]


def _numbers(outcome: Outcome, own: Mapping[str, Expression], level: int) -> Iterator[Block]:
    if isinstance(outcome.statement, Caution):
        yield from _counterexample(outcome.statement, outcome)
    else:
        needed = [condition for proof in outcome.proofs for condition in proof.conditions]
        yield Heading(level, "Example")
        yield from _example(outcome.statement, example_for(outcome.statement, own, needed))


def _example(result: Result, point: Mapping[Expression, Expression]) -> Iterator[Block]:
    worked = WorkedExample(result.setting, point)
    yield "Take"
    # A size is given only if a formula counts with it.
    written = parts_of(result.setting, written_in(result))
    counts = {e for own in written if isinstance(own, (sp.Add, sp.Mul, sp.Pow)) for e in own.args}
    inputs = inputs_of(result)
    yield from worked.givens([*inputs, *sorted((counts & point.keys()) - {*inputs}, key=str)])
    yield "Then"
    # A form that has a label is one that people compute; a chain to a number only bounds something.
    chains = sorted(result.conclusions, key=lambda chain: (not chain.label, chain.end.is_Number))
    formulas = dict.fromkeys(pair for chain in chains[:_MOST_WORKED] for pair in _formulas(chain))
    yield from dict.fromkeys(line for pair in formulas for line in worked.lines(*pair))
    if result.figures:
        yield Table(
            [["Figure", "Value"], *([k, f"{float(v):.6f}"] for k, v in result.figures.items())]
        )


def _formulas(chain: Chain) -> list[tuple[Expression, Expression | None]]:
    """What to compute, each with the left side that it gives a value to."""
    sides = [chain.start, *(step.expression for step in chain.steps if step.relation == "=")]
    plain = [side for side in sides[1:] if not has_calculus(side)]
    pairs: list[tuple[Expression, Expression | None]]
    if plain and chain.start.is_symbol:
        return [(plain[-1], chain.start)]
    if plain and has_calculus(chain.start):  # which nobody evaluates but by its closed form
        pairs = [(plain[0], chain.start)]
        if len(math(chain.start).text) > _LONGEST_LEFT:
            pairs = [(plain[0], None), (chain.start, None)]
        pairs += [(plain[-1], None)] * (len(plain) > 1)
    else:
        pairs = [(sides[0], None), (sides[-1], None)]
    constants = (sp.Number, sp.ZeroMatrix, sp.Identity)
    return [(e, left) for e, left in pairs if left is not None or not isinstance(e, constants)]


def _counterexample(caution: Caution, outcome: Outcome) -> Iterator[Block]:
    if found := outcome.counterexample:
        worked = WorkedExample(caution.setting, caution.point)
        if caution.point:
            yield "But take"
            yield from worked.givens(caution.point)
            yield "Then"
        else:
            yield "But"
        for side, value in (caution.lhs, found.lhs), (caution.rhs, found.rhs):
            if not side.is_Number:
                lines = list(worked.lines(side)) if caution.point else []
                yield from lines or [math(side).equals_value(value)]
    yield caution.lesson
