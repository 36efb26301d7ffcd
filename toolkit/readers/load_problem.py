"""A model and its data, in any of their forms, ready to be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.model.dataset import records_of, with_switches
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Records
from etaproof.numerics.results import Definition
from etaproof.readers.tables.datasets import read_table
lazy from etaproof.readers.model_files import read_model
lazy from etaproof.readers.nonmem.files import is_control_stream
lazy from etaproof.readers.nonmem.initial_estimates import initial_fit


@dataclass(frozen=True)
class LoadedProblem:
    model: Model
    records: Records
    files: Sequence[Path]
    """Those that were read."""
    definition: Definition = "expected"


def load_problem(model: Model | str | Path, data: object) -> LoadedProblem:
    files = []
    if isinstance(model, (str, Path)):
        files.append(path := Path(model))
        if path.suffix.lower() != ".toml" and is_control_stream(path):
            fit, definition, dataset = initial_fit(path, data)
            return LoadedProblem(fit.model, fit.records, [path, dataset], definition)
        file = read_model(path)
        model, data = file.model, file.data if data is None else data
    files += [Path(data)] if isinstance(data, (str, Path)) else []
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model or a file, not {type(model).__name__}")
    if data is None:
        raise InputError("there are no data: give them, or name a file as `data` in the model")
    if model.tool_rules.time_runs:
        clocks = {name: TIME for name in model.columns if name.name.upper() == "TIME"}
        model = model.changed(lambda formula: formula.xreplace(clocks)) if clocks else model
    occasion = [model.occasions.column] if model.occasions else []
    table = read_table(data, model, occasion)
    for column in occasion:
        if (values := table.columns.get(column.upper())) is None:
            model.refuse(column, f"the data have no column {column}, for the occasions")
        model = model.with_occasions(np.unique(values[~np.isnan(values)]).tolist())
    if not model.etas:
        raise InputError("the model has no etas")
    model = with_switches(model, table)
    return LoadedProblem(model, records_of(table, model), files)
