"""The data that a run simulated and then fitted, from a table that it wrote."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from etaproof.readers.nonmem.control import Problem
from etaproof.readers.nonmem.dataset import Dataset, items_of
from etaproof.readers.nonmem.table_items import assigned_in
from etaproof.readers.nonmem.table_records import request_of, table_records
from etaproof.readers.nonmem.table_text import Block

SIMULATED = "the simulated observations are known only to the digits of a table"


def with_simulated_values(
    data: Dataset, problem: Problem, subproblem: int, blocks_in: Callable[[str], list[Block]]
) -> Dataset:
    """It needs a table with labels, DV, and every record of every subproblem."""
    simulation, items, rows = problem.all("SIMULATION")[0], items_of(problem), len(data.lines)
    assigned = assigned_in(problem, ("PRED", "PK", "ERROR"))
    if any({item.name, item.synonym} & assigned for item in items if item.name != "DV"):
        raise simulation.refusal("the run fitted data in which it simulated more than DV")
    options = list(simulation.options(["NSUBPROBLEMS", "SUBPROBLEMS"]))
    if any(option.is_("BOOTSTRAP") for option in options):
        raise simulation.refusal("the run fitted subjects that it drew from its dataset")
    stated = [str(o.value) for o in options if re.match("N?SUB", o.name)]
    count = max(int(stated[0]), 1) if stated and re.fullmatch("[0-9]{1,9}", stated[0]) else 1
    labels = {"DV", *(item.synonym for item in items if item.name == "DV")}
    for record in table_records(problem):
        request = request_of(record, {*assigned, *(item.name for item in items)}, 0, str)
        blocks = blocks_in(request.file) if request.file and not request.sorted_by else []
        sizes = {len(block.cells) / max(len(block.labels), 1) for block in blocks}
        if not labels.intersection(blocks[0].labels if blocks else ()):
            continue
        if (len(blocks), sizes) not in ((count, {rows}), (1, {rows * count})):
            continue
        block = blocks[min(max(subproblem, 1), len(blocks)) - 1]
        if not (places := [k for k, label in enumerate(block.labels) if label in labels]):
            continue
        size = rows * len(block.labels)
        start = size * (min(max(subproblem, 1), len(block.cells) // size) - 1)
        own = block.part(start, size).column(places[0], len(block.labels)).value
        if np.isfinite(own).all():
            return replace(data, columns=data.columns | {"DV": own}, lacks_dv=np.zeros(rows, bool))
    raise simulation.refusal("the run fitted data that it simulated, and no table has their DV")
