"""Entries of the fault catalogue, as JSON and as a document."""

from collections.abc import Iterable

from etaproof.conformance.faults.catalogue import refutations
from etaproof.conformance.faults.entry import Fault
from etaproof.documents.blocks import Aside, Block, Code, Heading
from etaproof.documents.document import Document
from etaproof.documents.evidence import Facts
from etaproof.documents.proofs import counterexample_text


def fault_json(fault: Fault, *, refute: bool) -> Facts:
    facts: Facts = {"name": fault.name, "contracts": fault.contracts}
    facts |= {"explanation": fault.explanation, "fix": fault.fix}
    if refute:
        facts["formulas"] = [
            {
                "contract": contract,
                "formula": formula,
                "verdict": proof.verdict,
                "counterexample": proof.counterexample
                and counterexample_text(proof.counterexample),
            }
            for contract, formula, proof in refutations(fault)
        ]
    return facts


def faults_document(entries: Iterable[Facts]) -> Document:
    blocks: list[Block] = []
    for own in entries:
        blocks += [Heading(3, f"{own['name']} ({', '.join(own['contracts'])})")]
        blocks += [Code(f"{own['explanation']}\nFix: {own['fix']}")]
        for wrong in own.get("formulas", ()):
            blocks += [Code(f"{wrong['verdict']}: {wrong['contract']}: {wrong['formula']}")]
            blocks += [Aside(str(wrong["counterexample"]))]
    return Document("Faults", blocks)
