"""What `prove` says: a line for each result, and the steps of those that were asked for."""

from collections.abc import Sequence

from etaproof.derivations.proving import Outcome, overall
from etaproof.derivations.statements import Caution, Result
from etaproof.documents.blocks import Block, Table, VerdictLine
from etaproof.documents.document import Document
from etaproof.documents.proofs import counterexample_text, derivation


def proofs_document(outcomes: Sequence[Outcome], *, with_steps: bool) -> Document:
    rows, shown = [["", "", ""]], list[Block]()
    for outcome in outcomes:
        own, found = outcome.statement, outcome.counterexample
        rows.append(
            [outcome.verdict, own.name, f"“{own.title}”" if isinstance(own, Caution) else own.title]
        )
        if with_steps or not outcome.as_stated:
            shown += [*derivation(outcome, 2), *([counterexample_text(found)] if found else [])]
            if isinstance(own, Caution):
                shown.append(own.lesson)
            elif own.figures:
                shown.append(
                    Table([["", ""], *([k, f"{float(v):.6f}"] for k, v in own.figures.items())])
                )
    results = [outcome for outcome in outcomes if isinstance(outcome.statement, Result)]
    links = [link for outcome in results for own in outcome.links for link in own if link.proof]
    definitions = sum(link.is_definition for link in links)
    refuted = sum(o.as_stated for o in outcomes if isinstance(o.statement, Caution))
    verdict = overall(list(outcomes))
    hint = ["To see the steps: etaproof prove NAME"] * (not with_steps)
    reason = (
        f"{sum(o.as_stated for o in results)} of {len(results)} results "
        f"({len(links) - definitions} steps proved, and {definitions} that unfold a definition); "
        f"{refuted} of {len(outcomes) - len(results)} tempting claims refuted, as they should be."
    )
    return Document("Proofs", [Table(rows), *shown, *hint, VerdictLine(verdict, reason)], verdict)
