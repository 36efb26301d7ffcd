"""The columns of a run's tables, against its etas, its data and its model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from etaproof.auditing.column_cells import WIDEST, Cells, Comparison
from etaproof.auditing.findings import Check
from etaproof.auditing.recomputing import TOO_COSTLY, Recomputation
from etaproof.derivations.errors import InputError
from etaproof.derivations.wording import counted, listing
from etaproof.numerics import effort
from etaproof.numerics.inputs import Flags
from etaproof.runs.columns import Column, Diagnostic, NotCompared, TableFile
from etaproof.runs.run import Step
from etaproof.runs.verdicts import Verdict

_OF_MODEL = ("Variables", "Predictions", "Residuals")
_OF_RESULTS = ("Etas", *_OF_MODEL, "Objectives")


@np.errstate(all="ignore")
def check_columns(step: Step, works: Sequence[Recomputation]) -> list[Check]:
    """A check for each table and kind of column, and one that names the columns left out."""
    tables: dict[TableFile, list[Cells]] = {column.table: [] for column in step.columns}
    why = step.why_no_fits or "the run has no model"
    if tables and works:
        try:
            comparison = Comparison(step, works)
            for column in step.columns:
                if not isinstance(column.meaning, NotCompared):
                    tables[column.table].append(_closest(comparison, column))
            return [check for table in tables for check in _of_table(step, table, tables)]
        except InputError as error:  # the model has no value at some record
            why = str(error)
        except effort.TooCostly:
            why = TOO_COSTLY
    return [Check("Columns", t.name, Verdict.UNDECIDED, f"not compared: {why}") for t in tables]


def _closest(comparison: Comparison, column: Column) -> Cells:
    """Under the formula that most subjects follow, if there are several and one does."""
    meaning, first = column.meaning, comparison.cells(column)
    variants = meaning.variants if isinstance(meaning, Diagnostic) else ()
    others = (comparison.cells(replace(column, meaning=variant)) for variant in variants)
    every = chain([first], others)
    return next((c for c in every if not _is_most(c.differs, c.is_compared, column.table)), first)


def _of_table(
    step: Step, table: TableFile, tables: Mapping[TableFile, Sequence[Cells]]
) -> Iterator[Check]:
    own = tables[table]
    others = [columns for other, columns in tables.items() if other is not table]
    sign, doubt = _of_another_run(table, own, others)
    if sign:
        yield Check("Columns", table.name, Verdict.NOT_APPLICABLE, f"set aside: {sign}")
        return
    between = _only_between_observations(own)
    for kind in ("Data", *_OF_RESULTS):
        if columns := [c for c in own if c.kind == kind and c.is_compared.any()]:
            why = doubt or between * (kind in _OF_MODEL)
            yield Check(kind, table.name, *_judged(columns, step.ids, why))
    reasons: dict[str, list[str]] = {}
    for column in step.columns:
        if column.table is table and isinstance(column.meaning, NotCompared):
            reasons.setdefault(column.meaning.reason, []).append(column.name)
    for one in own:
        if left := int((~one.is_compared).sum()):
            why = f"in {counted(left, 'row')} where no rule gives a value"
            reasons.setdefault(why, []).append(one.column.name)
    if reasons:
        detail = "; ".join(f"{', '.join(names)} ({why})" for why, names in reasons.items())
        yield Check("Not compared", table.name, Verdict.NOT_APPLICABLE, detail)


def _of_another_run(
    table: TableFile, own: Sequence[Cells], others: Sequence[Sequence[Cells]]
) -> tuple[str, str]:
    """What shows that another run wrote the table; or else what makes that possible."""
    wrong = [c for c in own if c.differs.any()]
    if not wrong:
        return "", ""
    writers = listing(table.other_writers(), 3)
    if not table.is_as_asked:
        sign = "it has other columns than this run asks for, and other values"
        is_rerun = all(c.is_slight for c in wrong)
        is_anothers = is_rerun or (
            writers and any(_is_most(c.differs, c.is_compared, table) for c in wrong)
        )
        return (sign, "") if is_anothers else ("", sign)
    shared = f"its name is used by {writers} too"
    is_slight = all(c.is_slight for c in wrong)
    if _differs_throughout(own):
        # Altered etas leave the predictions as they were. Another run's come with their own.
        is_more = any(c.kind != "Etas" and _rests_on_estimates(c) for c in own)
        is_whole = is_more or any(map(_differs_throughout, others))
        if is_whole and writers:
            return f"it differs throughout, and {shared}", ""
        if is_whole and is_slight:
            return f"it differs throughout by under {WIDEST:.1%}, as a rerun's would", ""
        if writers or not any(map(_confirms, others)):
            return "", "the whole table differs, as one that another run left would"
    if writers and any(_is_most(c.differs, c.is_compared, table) for c in wrong):
        return "", f"most subjects differ, and {shared}"
    if is_slight and any(_is_most(c.is_moved(), c.is_compared, table) for c in wrong):
        return "", "most subjects differ a little, as in the table of a rerun"
    return "", ""


def _only_between_observations(columns: Sequence[Cells]) -> str:
    """No objective confirms the model at those rows, and a rule shows in more than one cell."""
    own = [c for c in columns if c.kind in _OF_MODEL]
    count = sum(int(c.differs.sum()) for c in own)
    are_sound = any(c.is_observed.any() for c in own) and not any(
        (c.differs & c.is_observed).any() for c in own
    )
    reason = "every observation agrees, and the tool may have its own rule for the other rows"
    return reason * (count > 1 and are_sound)


def _is_most(chosen: Flags, among: Flags, table: TableFile) -> bool:
    return 2 * len(np.unique(table.subjects[chosen])) > len(np.unique(table.subjects[among]))


def _rests_on_estimates(cells: Cells) -> bool:
    """A zero eta or a flag is the same in every run."""
    values = cells.expected[cells.is_compared]
    return cells.kind in _OF_RESULTS and bool((values != np.round(values)).any())


def _confirms(columns: Sequence[Cells]) -> bool:
    return any(map(_rests_on_estimates, columns)) and not any(c.differs.any() for c in columns)


def _differs_throughout(columns: Sequence[Cells]) -> bool:
    """For most subjects, in each kind of column that rests on the estimates."""
    results = list(filter(_rests_on_estimates, columns))

    def differs(own: Sequence[Cells]) -> bool:
        seen = np.any([c.is_compared & (c.expected != 0) for c in own], axis=0)
        table = own[0].column.table
        if _is_most(np.any([c.differs for c in own], axis=0), seen, table):
            return True
        return _is_most(np.any([c.is_moved() for c in own], axis=0), seen, table)

    kinds = ([c for c in results if c.kind == kind] for kind in _OF_RESULTS)
    return any(c.differs.any() for c in results) and all(map(differs, filter(None, kinds)))


def _doubts(cells: Cells) -> np.ndarray:
    """A rule that most subjects follow is established by the table itself."""
    meaning, table = cells.column.meaning, cells.column.table
    is_open = isinstance(meaning, Diagnostic) and not meaning.is_established
    if is_open and _is_most(cells.differs, cells.is_compared, table):
        return np.full(len(cells.doubts), "the tool's formula is not established", dtype=object)
    return cells.doubts


def _judged(columns: Sequence[Cells], ids: Sequence[str], doubt: str) -> tuple[Verdict, str]:
    wrong = [c for c in columns if c.differs.any()]
    if not wrong:
        names = list(dict.fromkeys(c.column.name for c in columns))
        rows = counted(int(np.any([c.is_compared for c in columns], axis=0).sum()), "row")
        return Verdict.PASS, f"{listing(names, 12)} agree{'s' * (len(names) == 1)} in {rows}"
    sure = [(c, c.differs & (_doubts(c) == "")) for c in wrong]
    one, flags = next(((c, own) for c, own in sure if own.any()), (wrong[0], wrong[0].differs))
    row, count = int(flags.argmax()), sum(int(c.differs.sum()) for c in wrong)
    detail = one.finding(row, ids)
    if why := doubt or _doubts(one)[row]:
        detail += f", but {why}"
    if count > 1:
        detail += f"; {count:,} cells differ in {listing([c.column.name for c in wrong])}"
    return Verdict.UNDECIDED if why else Verdict.FAULT, detail
