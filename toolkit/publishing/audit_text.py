"""An audit in a terminal: a short verdict, the figures, then the subjects that need a look."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from etaproof.auditing.report import Audit, Figure, Subject, Table
from etaproof.conformance.conventions import tools_using
from etaproof.numerics.gaussian.shrinkage import Convention, choices_named
from etaproof.numerics.inputs import Floats
from etaproof.publishing.plain import aligned, counted, listing, printable

_MOST_SUBJECTS = 15
_FINE = ("agrees", "no-observations")


def reason(audit: Audit) -> str:
    figures = [figure for table in audit.tables for figure in table.statistics]
    subjects = [s for table in audit.tables for s in table.subjects]
    verdict = audit.verdict
    names = ", ".join(dict.fromkeys(f.name for f in figures if f.verdict == verdict != "pass"))
    if verdict == "fault":
        ids = list(dict.fromkeys(s.id for s in subjects if s.is_fault))
        parts = [f"{counted(len(ids), 'subject')} ({listing(ids, 5)})"] * bool(ids) + [
            names
        ] * bool(names)
        return f"the recomputation differs for {', and for '.join(parts)}"
    if verdict == "undecided":
        unchecked = [s for s in subjects if s.verdict == "undecided"]
        if unchecked:
            count = len({s.id for s in unchecked})
            return (
                f"nothing is wrong so far, but {counted(count, 'subject')} could not be settled: "
                f"{unchecked[0].detail}"
            )
        if names:
            return (
                f"nothing is wrong so far, but {names} could not be settled: "
                f"{next(f.detail for f in figures if f.verdict == verdict)}"
            )
        return next(
            (s.detail for s in subjects if s.verdict == "different-quantity"), "the run has no EBEs"
        )
    count = len({s.id for s in subjects})
    whole = (
        f"{counted(count, 'subject')} and {counted(len(figures), 'printed statistic')} were "
        "recomputed, and agree"
    )
    return whole + (
        f"; {names} under a convention that is not this version's usual one" if names else ""
    )


def audit_line(audit: Audit) -> str:
    return printable(f"{audit.verdict:<10}  {audit.run.name}: {audit.reason}.")


def audit_text(audit: Audit) -> str:
    lines = [
        f"{audit.verdict}: {audit.reason}.",
        f"{audit.run.name} ({audit.run.tool})",
        *audit.run.notes,
    ]
    for number, table in enumerate(audit.tables, 1):
        lines += [
            "",
            f"{f'Table {number}: ' * (len(audit.tables) > 1)}{table.method}",
            *table.step.notes,
        ]
        lines += [*_figure_lines(table), *_convention_lines(table), *_subject_lines(table)]
    return printable("\n".join(lines))


def numbers(values: Floats) -> list[str]:
    return ["—" if np.isnan(value) else f"{value:.5g}" for value in values]


def label(figure: Figure) -> str:
    return figure.name + (f" (submodel {figure.submodel})" if figure.submodel else "")


def _figure_lines(table: Table) -> Iterator[str]:
    rows, seen = [], set[tuple[str, str]]()
    for figure in table.statistics:
        # A .shk file repeats the listing.
        if (key := (label(figure), figure.verdict)) not in seen:
            rows.append([figure.verdict, label(figure), *numbers(figure.recomputed)])
            if figure.verdict == "fault" or (
                figure.verdict != "pass" and not np.isnan(figure.recomputed).all()
            ):
                rows.append(["", f"  as in {figure.source}", *numbers(figure.reported)])
            if figure.detail and figure.detail != table.step.obstacle:
                rows.append([f"{'':10}  ({figure.detail})"])
        seen.add(key)
    if rows:
        yield from (
            f"  {line}" for line in aligned([["", "recomputed", *table.step.names], *rows], left=2)
        )


def conventions(figure: Figure) -> list[tuple[str, Floats, str]]:
    """Each as its words, the figure under it, and who uses it. The one that matches is first."""
    found = []
    for words, values in {figure.convention: figure.recomputed, **figure.others}.items():
        choices = choices_named(words)
        both = (Convention(**choices | {"floor": floor}) for floor in ("floored", "unfloored"))  # type: ignore[arg-type]
        tools = dict.fromkeys(t for c in both for t in tools_using(c) if "2018" not in t)
        found.append(
            (
                ", ".join(words.split(", ")[:3]),
                values,
                "; ".join(t.partition(" (")[0] for t in tools),
            )
        )
    return found


def _convention_lines(table: Table) -> Iterator[str]:
    firsts = {
        f.submodel: f
        for f in reversed(table.statistics)
        if f.others and "IWRES" not in f.name and f.convention.startswith("sd")
    }
    for figure in reversed(firsts.values()):
        if not np.isnan(figure.recomputed).all():
            own, *others = conventions(figure)
            rows = [own, *(other for other in others if other[2] and other[0].startswith("sd"))]
            yield f"\n  {label(figure)} under each convention, in percent and never floored:"
            lines = aligned([[words, *numbers(values)] for words, values, _ in rows], left=1)
            marks = ["→" if figure.verdict in ("pass", "convention") else " ", *" " * len(rows)]
            yield from (
                f"  {mark} {line}  {row[2]}".rstrip()
                for mark, line, row in zip(marks, lines, rows, strict=False)
            )


def tally(table: Table) -> str:
    counts = Counter(subject.verdict for subject in table.subjects)
    how = {
        "mode": f"modes, with the {table.covariance} covariance",
        "mean": "conditional means, allowing for sampling error",
    }
    compared = (
        f" Compared as {how[table.step.quantity]}."
        if table.step.fits and table.step.quantity in how
        else ""
    )
    if not table.step.values.cov:
        compared = compared.replace(f", with the {table.covariance} covariance", "")
    return (
        "Subjects: "
        f"{', '.join(f'{count:,} {verdict}' for verdict, count in counts.most_common())}.{compared}"
    )


def needing_a_look(table: Table) -> list[Subject]:
    """The faults first, and the largest gains first among them."""
    return sorted(
        (s for s in table.subjects if s.verdict not in _FINE),
        key=lambda s: (not s.is_fault, -s.gain),
    )


def _subject_lines(table: Table) -> Iterator[str]:
    if not table.subjects:
        return
    yield "\n" * bool(table.statistics) + f"  {tally(table)}"
    flagged: Sequence[Subject] = needing_a_look(table)
    if len(flagged) > 1 and len({s.detail for s in flagged}) == 1:
        yield f"  For all {len(flagged):,}, {flagged[0].detail}."
        return
    rows = [[s.id, s.verdict, s.detail] for s in flagged[:_MOST_SUBJECTS]]
    yield from (f"    {line}" for line in aligned(rows, left=3))
    if len(flagged) > _MOST_SUBJECTS:
        yield (
            f"    … and {len(flagged) - _MOST_SUBJECTS:,} more; --json and --report give them all."
        )
    if sum(s.is_fault for s in flagged) > max(len(table.subjects) / 2, 2):
        yield (
            "  Most subjects differ. That points to the model, the estimates or the data, and "
            "not to the search."
        )
