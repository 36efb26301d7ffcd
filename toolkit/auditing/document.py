"""An audit as a document: the verdict, the statistics, then the subjects that need a look."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from etaproof.auditing import findings
from etaproof.auditing.evidence import DERIVATIONS, SCOPE, TOLERANCE
from etaproof.auditing.findings import Findings
from etaproof.derivations.wording import counted
from etaproof.documents.blocks import Block, Cell, Heading, Lines, Link, Table, VerdictLine
from etaproof.documents.document import Document
from etaproof.documents.evidence import hashes_of, origin
from etaproof.documents.plain import label_sentences, number
from etaproof.documents.proofs import derivations
from etaproof.runs.verdicts import Verdict, worst

_MOST_SUBJECTS, _ETAS_ACROSS = 15, 5
_RUNS = {
    Verdict.FAULT: ("has a fault", "have a fault"),
    Verdict.UNDECIDED: ("is undecided", "are undecided"),
    Verdict.CONVENTION: ("follows an unusual convention", "follow an unusual convention"),
    Verdict.PASS: ("passes", "pass"),
    "not read": ("could not be read", "could not be read"),
}


def audit_document(audit: Findings, repeat: str = "") -> Document:
    def details() -> Iterator[Block]:
        yield from _every_value(audit)
        yield from _closing([audit], repeat)

    return Document(f"Audit of {audit.run.name}", list(_summary(audit)), audit.verdict, details)


def runs_document(audits: Sequence[Findings], unread: Mapping[str, str], repeat: str) -> Document:
    """Of several runs. `unread` has the error of each that could not be read."""
    rows: list[list[Cell]] = [
        [audit.verdict, Link(audit.run.name, f"run-{k}"), audit.reason]
        for k, audit in enumerate(audits, 1)
    ]
    rows += [["not read", run, error] for run, error in unread.items()]
    verdict = worst([*(audit.verdict for audit in audits), *[Verdict.UNDECIDED] * bool(unread)])
    counts = [(sum(row[0] == kind for row in rows), said) for kind, said in _RUNS.items()]
    tally = ", ".join(f"{count:,} {said[count > 1]}" for count, said in counts if count)

    def details() -> Iterator[Block]:
        for k, audit in enumerate(audits, 1):
            yield Heading(2, f"Run {k}: {audit.run.name}", f"run-{k}")
            for own in (*_summary(audit), *_every_value(audit)):
                yield replace(own, level=own.level + 1) if isinstance(own, Heading) else own
        yield from _closing(audits, repeat)

    runs = counted(len(rows), "run")
    blocks: list[Block] = [VerdictLine(verdict, f"of {runs}, {tally}."), Table([[""] * 3, *rows])]
    return Document(f"Audit of {runs}", blocks, verdict, details)


def _summary(audit: Findings) -> Iterator[Block]:
    run, first = audit.run, audit.tables[0].step
    yield VerdictLine(audit.verdict, f"{audit.reason}.")
    yield Lines(
        [f"{run.name} ({run.tool})", *run.notes, *label_sentences(first.names, first.shown)]
    )
    for k, table in enumerate(audit.tables, 1):
        yield Heading(2, f"Table {k}: " * (len(audit.tables) > 1) + table.method)
        yield Lines([*(cause.detail for cause in table.causes), *table.step.notes])
        yield from _statistics(table)
        yield from _conventions(table, every=False)
        yield from _subjects(table)
        if rows := [[c.verdict, c.name, c.source, c.detail] for c in table.checks]:
            yield Table([["", "Check", "From", "Finding"], *rows])


def numbers(values: Iterable[float], digits: int = 5) -> list[str]:
    return [number(value, f".{digits}g") for value in values]


def _statistics(table: findings.Table) -> Iterator[Block]:
    groups: dict[tuple[str, ...], list[list[Cell]]] = {}
    firsts = {(f.name, f.verdict): f for f in reversed(table.statistics)}
    notes: dict[str, list[str]] = {}
    for figure in table.statistics:
        if figure.verdict != Verdict.FAULT and firsts[figure.name, figure.verdict] is not figure:
            continue  # a .shk file repeats the listing
        statistic, names = figure.statistic, tuple(table.step.shown)
        if statistic.kind.startswith("epsilon"):
            names = tuple(f"EPS({k + 1})" for k in range(len(figure.reported)))
        rows = groups.setdefault(("IWRES",) if statistic.of_residuals else names, [])
        rows.append([figure.verdict, figure.name, statistic.source, *numbers(figure.reported)])
        rows.append(["", "", "recomputed", *numbers(figure.recomputed)])
        notes.setdefault(figure.detail, []).append(figure.name)
    for names, rows in groups.items():
        yield from Table([["", "Statistic", "From", *names], *rows]).split(3, _ETAS_ACROSS)
    yield Lines([f"{', '.join(dict.fromkeys(own))}: {why}." for why, own in notes.items() if why])


def _conventions(table: findings.Table, *, every: bool) -> Iterator[Block]:
    """Of each statistic of shrinkage; or only those in use on the SD scale."""
    for figure in {f.name: f for f in table.statistics if f.is_eta_shrinkage}.values():
        rows = [[words, tools, *numbers(values)] for words, values, tools in figure.conventions]
        if np.isfinite(figure.recomputed).any() and (every or rows[0][0].startswith("sd")):
            rows[1:] = [row for row in rows[1:] if every or (row[1] and row[0].startswith("sd"))]
            rows[0][0] = "→ " * figure.verdict.is_right + rows[0][0]
            yield f"{figure.name} under each convention, in percent and never floored:"
            yield from Table([["Convention", "Used by", *table.step.shown], *rows]).split(
                2, _ETAS_ACROSS
            )


def _subjects(table: findings.Table) -> Iterator[Block]:
    """The faults first, and the largest gains first among them."""
    flagged = [subject for subject in table.subjects if not subject.verdict.is_right]
    flagged.sort(key=lambda subject: (not subject.is_fault, -subject.gain))
    lines = [table.tally] if table.subjects else []
    if len(flagged) > 1 and len({s.detail for s in flagged}) == 1:
        lines.append(f"For all {len(flagged):,}, {flagged[0].detail}.")
        flagged = []
    if sum(s.is_fault for s in flagged) > max(len(table.subjects) / 2, 2):
        lines.append(
            "Most differ, which points to the model, the estimates or the data, not the search."
        )
    yield Lines(lines)
    if rows := [[s.id, s.verdict, s.detail] for s in flagged[:_MOST_SUBJECTS]]:
        yield Table([["Subject", "Verdict", "Finding"], *rows])
    if len(flagged) > _MOST_SUBJECTS:
        yield f"… and {len(flagged) - _MOST_SUBJECTS:,} more; --json and --report give them all."


def _every_value(audit: Findings) -> Iterator[Block]:
    for k, table in enumerate(audit.tables, 1):
        of_table = f" of table {k}" * (len(audit.tables) > 1)
        if table.statistics:
            rows = []
            for own in table.statistics:
                allowed = ", ".join(numbers(own.tolerance, 1))
                rows.append([own.verdict, own.name, own.statistic.source, own.convention, allowed])
            yield Heading(2, f"Definitions and tolerances{of_table}")
            yield Table([["", "Statistic", "From", "Definition", "Tolerance"], *rows])
            yield from _conventions(table, every=True)
        if table.subjects:
            yield Heading(2, f"Every subject{of_table}")
            yield from _every_subject(table)


def _every_subject(table: findings.Table) -> Iterator[Block]:
    step, given = table.step, table.step.values.objective
    rows: list[list[Cell]] = [
        ["Subject", "Verdict", "From", *step.shown, *["Objective"] * bool(given)]
    ]
    for i, own in enumerate(table.subjects):
        found = np.nan if own.objective is None else own.objective
        objectives = numbers([given.value[i], found] if given else [], 7)
        rows.append([own.id, own.verdict, step.source, *numbers(own.reported), *objectives[:1]])
        rows.append(["", "", "recomputed", *numbers(own.recomputed), *objectives[1:]])
    yield from Table(rows).split(3, _ETAS_ACROSS)
    notes: dict[str, list[str]] = {}
    for own in table.subjects:
        notes.setdefault(own.detail, []).append(own.id)
    notes.pop("", None)
    yield Lines([f"Subject{'s' * (len(k) > 1)} {', '.join(k)}: {why}." for why, k in notes.items()])


def _closing(audits: Sequence[Findings], repeat: str) -> Iterator[Block]:
    yield from (Heading(2, "Scope"), SCOPE, TOLERANCE)
    yield from origin(repeat, hashes_of(file for audit in audits for file in audit.run.files))
    yield from derivations(DERIVATIONS)
