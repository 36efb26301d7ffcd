"""The commands that show what is proved, and what is known to be wrong."""

from typing import Annotated

import typer

from etaproof.cli import console
lazy from etaproof.conformance.faults.catalogue import faults_named
lazy from etaproof.conformance.faults.document import fault_json, faults_document
lazy from etaproof.derivations.catalogue import statements
lazy from etaproof.derivations.proving import settle_all
lazy from etaproof.documents.proofs import proof_json
lazy from etaproof.explaining.proofs import proofs_document
lazy from etaproof.teaching.steps.checking import check_steps
lazy from etaproof.teaching.steps.marking import marking_json


def prove(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Results or topics, or a claim of your own in quotes."
        ),
    ] = None,
    report: console.Report = None,
    as_json: console.Json = False,
) -> None:
    """Prove every result afresh, and refute the tempting claims."""
    console.require_report(report)
    if set("".join(names or ())) & set("=<>≤≥∝≈"):
        marking = check_steps("\n".join(names or ()), "the claim")
        console.present(marking.document(), report, marking_json(marking) if as_json else None)
    outcomes = settle_all(console.progress(statements(names or ())))
    document = proofs_document(outcomes, with_steps=bool(names))
    facts = {
        "verdict": document.verdict,
        "results": [proof_json(o) for o in outcomes if as_json],
    }
    console.present(document, report, facts if as_json else None)


def faults(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Faults, to see their formulas refuted."),
    ] = None,
    as_json: console.Json = False,
) -> None:
    """List the faults that check and grade can name."""
    entries = [fault_json(fault, refute=bool(names)) for fault in faults_named(names or ())]
    console.present(faults_document(entries), None, {"faults": entries} if as_json else None)
