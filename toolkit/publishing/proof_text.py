"""What the prover made of the results, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from etaproof.derivations.prover.refuter import Counterexample
from etaproof.derivations.proving import Link, Outcome, overall
from etaproof.derivations.statements import Caution, Chain, Result
from etaproof.publishing.notation import RELATIONS, written, written_value


def proof_text(outcomes: Sequence[Outcome], *, steps: bool) -> str:
    width = max(len(outcome.statement.name) for outcome in outcomes)
    lines = []
    for outcome in outcomes:
        statement = outcome.statement
        title = f"“{statement.title}”" if isinstance(statement, Caution) else statement.title
        lines.append(f"{outcome.verdict:9} {statement.name:{width}}  {title}")
        if steps or not outcome.as_stated:
            lines += ["", *(f"    {line}".rstrip() for line in _details(outcome)), ""]
    results = [outcome for outcome in outcomes if isinstance(outcome.statement, Result)]
    proofs = [proof for outcome in results for proof in outcome.proofs]
    cited = {fact for outcome in results for fact in outcome.cited}
    refuted = sum(o.as_stated for o in outcomes if isinstance(o.statement, Caution))
    lines += [""] * (not steps)
    lines.append(
        f"{overall(list(outcomes)).upper()}: {sum(o.as_stated for o in results)} of {len(results)} "
        f"results ({sum(map(bool, proofs))} steps proved, textbook facts cited: {len(cited)}); "
        f"{refuted} of {len(outcomes) - len(results)} tempting claims refuted, as they should be."
    )
    return "\n".join(lines + ["To see the steps: etaproof prove NAME"] * (not steps))


def counterexample_text(found: Counterexample) -> str:
    values = ", ".join(f"{symbol} = {written_value(v)}" for symbol, v in found.values.items())
    sides = (
        f"the left side is {written_value(found.lhs)} and the right is {written_value(found.rhs)}"
    )
    return f"At {values}, {sides}." if values else f"But {sides}."


def proof_json(outcome: Outcome) -> dict[str, Any]:
    statement = outcome.statement
    facts = {
        "name": statement.name,
        "title": statement.title,
        "kind": "caution" if isinstance(statement, Caution) else "result",
        "verdict": outcome.verdict,
        "assumptions": statement.setting.assumptions,
        "definitions": _definitions(statement),
    }
    if isinstance(statement, Caution):
        found = outcome.counterexample
        return facts | {
            "claim": _claim(statement),
            "counterexample": found and counterexample_text(found),
        }
    chains = [
        {
            "start": written(chain.start),
            "steps": [
                {
                    "relation": RELATIONS[link.step.relation],
                    "expression": written(link.step.expression),
                    "reason": link.step.reason,
                    "status": _status(link),
                }
                for link in links
            ],
        }
        for chain, links in zip(statement.chains, outcome.links, strict=True)
    ]
    figures = {label: float(value) for label, value in statement.figures.items()}
    rest = {"conditions": _conditions(outcome), "cited": outcome.cited, "figures": figures}
    return facts | {"chains": chains} | rest


def _status(link: Link) -> str:
    return "cited" if link.proof is None else link.proof.verdict


def _claim(caution: Caution) -> str:
    return f"{written(caution.lhs)} {RELATIONS[caution.relation]} {written(caution.rhs)}"


def _conditions(outcome: Outcome) -> list[str]:
    return [f"{written(c.expression)} is {c.must_be}" for c in outcome.conditions]


def _definitions(statement: Result | Caution) -> list[str]:
    return [f"{s} = {written(meaning)}" for s, meaning in statement.setting.definitions.items()]


def _details(outcome: Outcome) -> Iterator[str]:
    statement = outcome.statement
    yield statement.setting.assumptions
    if definitions := _definitions(statement):
        yield f"Write {';  '.join(definitions)}."
    if isinstance(statement, Caution):
        yield from ("", f"Claim: {_claim(statement)}")
        yield counterexample_text(outcome.counterexample) if outcome.counterexample else ""
        yield statement.lesson
        return
    for chain, links in zip(statement.chains, outcome.links, strict=True):
        yield from ("", *_chain(chain, links))
    if conditions := _conditions(outcome):
        yield from ("", f"Provided that {'; '.join(conditions)}.")
    if statement.figures:
        yield from (
            "",
            *(f"{name} = {float(value):.6f}" for name, value in statement.figures.items()),
        )


def _chain(chain: Chain, links: Sequence[Link]) -> Iterator[str]:
    yield written(chain.start)
    for link in links:
        yield f"  {RELATIONS[link.step.relation]} {written(link.step.expression)}"
        status = _status(link) if link.proof is None or link.proof else repr(link.proof)
        yield f"      {status}: {link.step.reason}"
