"""What the prover made of a result: its steps for a document, and as JSON."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
        each = [
            {"relation": RELATIONS[link.step.relation], "expression": written(link.step.expression)}
            | {"reason": link.step.reason, "status": link.proof.verdict}
            | {"is_definition": link.is_definition}
            for link in links
        ]
        chains.append({"start": written(chain.start), "steps": each})
    figures = {label: float(value) for label, value in statement.figures.items()}
    rest = {"conditions": _conditions(outcome), "cited": outcome.cited, "figures": figures}
    claims = [claim(chain).text for chain in statement.conclusions]
    return facts | {"claims": claims, "chains": chains} | rest


def claim(chain: Chain) -> Math:
    """Of a run of steps with one relation, only the last is needed."""
    line = math(chain.start)
    for relation, run in groupby(chain.steps, lambda step: step.relation):
        line = line.then(relation, math(list(run)[-1].expression))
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
    """A result with its steps, or a tempting claim, to be read on its own."""
    statement, setting = outcome.statement, outcome.statement.setting
    used = parts_of(setting, written_in(statement))
    yield from opening(outcome, level, setting.assumptions)
    rows: list[list[Cell]] = [[math(k), v] for k, v in setting.meanings.items() if k in used]
    yield from [Table([["Symbol", "Meaning"], *rows])] * bool(rows)
    yield from explanations(used)
    yield from definitions({k: v for k, v in setting.definitions.items() if k in used})
    if isinstance(statement, Caution):
        yield from temptation(statement)
        return
    yield Heading(level + 1, "Claim")
    yield from map(claim, statement.conclusions)
    yield from proviso(outcome)
    yield Heading(level + 1, "Steps")
    for chain, links in zip(statement.chains, outcome.links, strict=True):
        for blocks in steps(chain, links):
            yield from blocks


def opening(outcome: Outcome, level: int, assumptions: str) -> Iterator[Block]:
    own = outcome.statement
    is_caution = isinstance(own, Caution)
    yield Heading(level, f"Not so: “{own.title}”" if is_caution else own.title, own.name)
    kind = "claim" if is_caution else "result"
    yield f"The {kind} {own.name} is {outcome.verdict}. {assumptions}".strip()


def written_in(statement: Result | Caution) -> list[Expression]:
    if isinstance(statement, Caution):
        given = (side for equation in statement.setting.given for side in equation)
        return [statement.lhs, statement.rhs, *given]
    means = (mean for mean, _ in statement.setting.normal.values())
    return [*(e for chain in statement.chains for e in chain.expressions), *means]


def parts_of(setting: Setting, expressions: Iterable[Expression]) -> set[Expression]:
    """All that stands in the expressions, or in the definitions that they need."""
    waiting, used = list(expressions), set[Expression]()
    while waiting:
        new = set(sp.preorder_traversal(waiting.pop())) - used
        used |= new
        waiting += [setting.definitions[symbol] for symbol in new if symbol in setting.definitions]
    return used


def explanations(used: Iterable[Expression]) -> list[str]:
    return sorted({own.explanation for own in used if isinstance(own, Abbreviation)} - {""})


def definitions(formulas: Mapping[Expression, Expression], words: str = "Write") -> list[Block]:
    rows = in_rows(math(symbol).then("=", math(own)) for symbol, own in formulas.items())
    return [words, *rows] if rows else []


def temptation(caution: Caution) -> list[Block]:
    return [
        "It is tempting to say that",
        math(caution.lhs).then(caution.relation, math(caution.rhs)),
    ]


def proviso(outcome: Outcome) -> list[str]:
    conditions = _conditions(outcome)
    return [f"This holds provided that {'; '.join(conditions)}."] * bool(conditions)


def steps(chain: Chain, links: Sequence[Link]) -> Iterator[list[Block]]:
    """For each step, its lines and its reason."""
    start = math(chain.start)
    relation: Relation = "="
    for turn, link in enumerate(links):
        step, right = link.step, math(link.step.expression)
        relation = joined([relation, step.relation])
        if len(start.text) <= _SHORT:
            lines = [start.then(relation, right)]
        elif turn == 0 and len(start.text) + len(right.text) <= _LONG:
            lines = [start.then(step.relation, right)]
        else:
            lines = [start] * (turn == 0) + [AGAIN.then(step.relation, right)]
        status = "Definition" if link.is_definition else link.proof.verdict.capitalize()
        doubt = "" if link.proof else f" It is {link.proof!r}."
        yield [*lines, Aside(f"{status}: {step.reason}.{doubt}")]
