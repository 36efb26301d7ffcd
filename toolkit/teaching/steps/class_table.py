"""What came of a class's derivations."""

from collections.abc import Mapping
from dataclasses import replace

from etaproof.derivations.verdicts import ProofVerdict, worst_proof
from etaproof.documents.blocks import Table, VerdictLine
from etaproof.documents.document import Document
from etaproof.teaching.steps.marking import Marking, summary


def class_rows(results: Mapping[str, Marking | str]) -> list[list[str]]:
    """Text stands for a file that could not be read."""
    rows = [["verdict", "file", "finding", "wrong line", "slip", "goal"]]
    for name, own in results.items():
        if isinstance(own, str):
            rows.append(["not read", name, own.removeprefix(name).lstrip(",: "), "", "", ""])
            continue
        wrong = own.deciding if own.verdict == ProofVerdict.REFUTED else None
        line, slip = (str(wrong.line), wrong.slip.name if wrong.slip else "") if wrong else ("", "")
        goal = {None: "", True: "reached", False: "not reached"}[own.is_goal_reached]
        rows.append([own.verdict, name, summary(own), line, slip, goal])
    return rows


def class_document(results: Mapping[str, Marking | str]) -> Document:
    verdicts = (getattr(own, "verdict", ProofVerdict.UNDECIDED) for own in results.values())
    columns = [own for own in zip(*class_rows(results), strict=True) if any(own[1:])]
    columns.append(columns.pop(2))  # the finding is the widest
    return Document("Derivations", [Table(list(zip(*columns, strict=True)))], worst_proof(verdicts))


def feedback(name: str, result: Marking | str) -> Document:
    if isinstance(result, str):
        closing = VerdictLine(ProofVerdict.UNDECIDED, f"It could not be read. {result}")
        return Document(f"The steps of {name}", [closing])
    return replace(result, name=name).document()
