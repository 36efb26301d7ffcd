"""What the prover made of a result: its steps for a document, and as JSON."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Relation
from etaproof.derivations.prover.kernel.logic import joined
from etaproof.derivations.prover.refutation.refuter import Counterexample
from etaproof.derivations.proving import Link, Outcome, settle
from etaproof.derivations.statements import Abbreviation, Caution, Chain, Result, Setting
from etaproof.documents.blocks import AGAIN, Aside, Block, Cell, Heading, Math, Table, in_rows, math
from etaproof.documents.evidence import Facts
from etaproof.documents.notation import RELATIONS, written, written_value

_SHORT, _LONG = 14, 90  # characters of a left side that is repeated, and of a line that is broken


def counterexample_text(found: Counterexample) -> str:
    values = ", ".join(
        f"{written(symbol)} = {written_value(v)}" for symbol, v in found.values.items()
    )
    sides = (
        f"the left side is {written_value(found.lhs)} and the right is {written_value(found.rhs)}"
    )
    return f"At {values}, {sides}." if values else f"But {sides}."


def proof_json(outcome: Outcome) -> Facts:
    statement = outcome.statement
    facts = {
        "name": statement.name,
        "title": statement.title,
        "kind": "caution" if isinstance(statement, Caution) else "result",
        "verdict": outcome.verdict,
        "assumptions": statement.setting.assumptions,
        "definitions": [f"{k} = {written(v)}" for k, v in statement.setting.definitions.items()],
    }
    if isinstance(statement, Caution):
        found = outcome.counterexample
        sides = written(statement.lhs), RELATIONS[statement.relation], written(statement.rhs)
        return facts | {
            "claim": " ".join(sides),
            "counterexample": found and counterexample_text(found),
        }
    chains = []
    for chain, links in zip(statement.chains, outcome.links, strict=True):
        steps = [
            {"relation": RELATIONS[link.step.relation], "expression": written(link.step.expression)}
            | {"reason": link.step.reason, "status": link.proof.verdict}
            | {"is_definition": link.is_definition}
            for link in links
        ]
        chains.append({"start": written(chain.start), "steps": steps})
    figures = {label: float(value) for label, value in statement.figures.items()}
    rest = {"conditions": _conditions(outcome), "cited": outcome.cited, "figures": figures}
    claims = [_claim(chain).text for chain in statement.conclusions]
    return facts | {"claims": claims, "chains": chains} | rest


def _claim(chain: Chain) -> Math:
    """Of a run of steps with one relation, only the last is needed."""
    line = math(chain.start)
    for relation, steps in groupby(chain.steps, lambda step: step.relation):
        line = line.then(relation, math(list(steps)[-1].expression))
    return line


def _conditions(outcome: Outcome) -> list[str]:
    return [f"{written(c.expression)} is {c.must_be}" for c in outcome.conditions]


def derivations(results: Iterable[Callable[[], Result]]) -> Iterator[Block]:
    """For the end of a report that rests on them."""
    yield Heading(2, "Derivations")
    yield "Each step marked proved was proved again for this report."
    for result in results:
        yield from derivation(settle(result()), 3)


def derivation(outcome: Outcome, level: int) -> Iterator[Block]:
    """A result with its steps, or a tempting claim."""
    statement, setting = outcome.statement, outcome.statement.setting
    if isinstance(statement, Caution):
        yield Heading(level, f"Not so: “{statement.title}”", statement.name)
        yield f"The claim {statement.name} is {outcome.verdict}. {setting.assumptions}"
        yield from _symbols(setting, [statement.lhs, statement.rhs])
        yield "It is tempting to say that"
        yield math(statement.lhs).then(statement.relation, math(statement.rhs))
        return
    chains = statement.chains
    yield Heading(level, statement.title, statement.name)
    yield f"The result {statement.name} is {outcome.verdict}. {setting.assumptions}"
    yield from _symbols(setting, [e for chain in chains for e in chain.expressions])
    yield Heading(level + 1, "Claim")
    yield from map(_claim, statement.conclusions)
    if conditions := _conditions(outcome):
        yield f"This holds provided that {'; '.join(conditions)}."
    yield Heading(level + 1, "Steps")
    for chain, links in zip(chains, outcome.links, strict=True):
        yield from _steps(chain, links)


def _symbols(setting: Setting, expressions: Iterable[Expression]) -> Iterator[Block]:
    """Those that the expressions use, with what defines them."""
    waiting, used = list(expressions), set[Expression]()
    while waiting:
        new = set(sp.preorder_traversal(waiting.pop())) - used
        used |= new
        waiting += [setting.definitions[symbol] for symbol in new if symbol in setting.definitions]
    rows: list[list[Cell]] = [[math(k), v] for k, v in setting.meanings.items() if k in used]
    if rows:
        yield Table([["Symbol", "Meaning"], *rows])
    yield from sorted({own.explanation for own in used if isinstance(own, Abbreviation)} - {""})
    if defined := [math(s).then("=", math(e)) for s, e in setting.definitions.items() if s in used]:
        yield "Write"
        yield from in_rows(defined)


def _steps(chain: Chain, links: Sequence[Link]) -> Iterator[Block]:
    start = math(chain.start)
    relation: Relation = "="
    for turn, link in enumerate(links):
        step, right = link.step, math(link.step.expression)
        relation = joined([relation, step.relation])
        if len(start.text) <= _SHORT:
            yield start.then(relation, right)
        elif turn == 0 and len(start.text) + len(right.text) <= _LONG:
            yield start.then(step.relation, right)
        else:
            yield from [start] * (turn == 0)
            yield AGAIN.then(step.relation, right)
        status = "Definition" if link.is_definition else link.proof.verdict.capitalize()
        yield Aside(f"{status}: {step.reason}." + ("" if link.proof else f" It is {link.proof!r}."))
