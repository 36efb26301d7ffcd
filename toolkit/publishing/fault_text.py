"""Entries of the fault catalogue, as JSON and as text."""

from collections.abc import Mapping
from typing import Any

from etaproof.conformance.faults.catalogue import refutations
from etaproof.conformance.faults.entry import Fault
from etaproof.publishing.proof_text import counterexample_text


def fault_json(fault: Fault, *, refute: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {"name": fault.name, "contracts": fault.contracts}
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


def fault_text(facts: Mapping[str, Any]) -> str:
    lines = [f"{facts['name']} ({', '.join(facts['contracts'])})"]
    lines += [f"  {facts['explanation']}", f"  Fix: {facts['fix']}"]
    for entry in facts.get("formulas", ()):
        lines.append(f"  {entry['verdict']}: {entry['contract']}: {entry['formula']}")
        lines.append(f"      {entry['counterexample']}")
    return "\n".join(lines)
