"""A Monolix run, from its project or from anything in its results folder."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Floats
from etaproof.readers.files import Unsupported, located, mismatch, read_limited
from etaproof.readers.monolix import POPULATION
from etaproof.readers.monolix.dataset import Dataset
from etaproof.readers.monolix.project import LARGEST_FILE, Mlxtran
from etaproof.readers.monolix.translation import Translation
from etaproof.readers.tables.columns import Columns
from etaproof.runs.rounded_numbers import Printed
from etaproof.runs.run import Estimator, Etas, Run, Statistic, Step, Summaries, distinct, usable

# For each suffix of a column: what it holds. The chains run 50 iterations at the least, and
# SAEM's start before it has converged.
_TABLES = {
    "mode": Estimator("Conditional mode", "mode"),
    "mean": Estimator("Conditional mean", "mean", samples=50),
    "saem": Estimator("Conditional mean from SAEM's last iterations", "mean", samples=20),
}


def results_folder(project: Mlxtran) -> Path:
    found = re.search(r"^\s*exportpath\s*=\s*['\"](.*)['\"]", project.text, re.MULTILINE)
    name = found[1] if found else project.path.stem
    for inner in (name, re.split(r"[\\/]", name)[-1]):
        path = located(project.path.parent, f"{inner}/{POPULATION}")
        if path:
            return path.parent
    raise InputError(
        f"{project.path}: {name}/{POPULATION} is not there, so the run did not finish or its "
        "results were moved"
    )


def _project_of(folder: Path) -> Mlxtran | None:
    for path in sorted([*folder.resolve().parent.glob("*.mlxtran"), *folder.glob("*.mlxtran")]):
        with suppress(InputError):
            if results_folder(project := Mlxtran(path)).samefile(folder):
                return project
    return None


def read_monolix(path: Path, data: Path | None = None) -> Run:
    """`path` is the project, or the results folder."""
    project = _project_of(path) if path.is_dir() else Mlxtran(path)
    folder = results_folder(project) if project and not path.is_dir() else path
    population = Columns(folder / POPULATION, {"parameter", "value"})
    values = population.numbers(["value"])[:, 0]
    for k in np.flatnonzero(~np.isfinite(values.value))[:1]:
        raise population.sheet.error(population.rows[k][0], "the estimate is no number")
    estimates = {name: values[k] for k, name in enumerate(population.texts("parameter"))}
    effects = Columns(folder / "IndividualParameters" / "estimatedRandomEffects.txt", {"id"})
    found = (re.fullmatch(r"eta_(.+)_(?:mode|mean|SAEM)", title) for title in effects.titles)
    names = list(dict.fromkeys(match[1] for match in found if match))
    spreads = _spreads(project, names, estimates)
    names = [
        name for name in names if name in spreads or np.nan_to_num(_values(effects, name)).any()
    ]
    if not names or not set(names) <= spreads.keys():
        raise mismatch(f"{population.path} lacks the omega of an eta in {effects.path}")
    labels = effects.labels("id")
    firsts = np.sort(np.unique(labels, return_index=True)[1])  # occasions repeat a subject's row
    ids, omega = [labels[k] for k in firsts], _omega(names, spreads, estimates, project)
    files = [population.path, effects.path, *([project.path] if project else [])]
    titles = [f"eta_{name}" for name in names]
    base = Step(_TABLES["mode"], effects.path.name, ids, titles, omega, Etas(omega))
    own = [t for t in effects.titles if t.lower() != "id" and not t.startswith(("eta_", "gamma_"))]
    base = replace(base, covariates={title: effects.covariate(title)[firsts] for title in own})
    base = _modelled(project, estimates, data, base, names, files)
    if len(ids) < len(labels):
        rule = "Monolix's formula with occasions is not established"
        base = replace(base, summaries=Summaries(unknown_rule=rule))
    statistics = _statistics(folder, names, files)
    steps = []
    for suffix, estimator in _TABLES.items():
        if effects.has(f"eta_{names[0]}_{suffix}"):
            etas = Etas(effects.numbers([f"eta_{name}_{suffix}" for name in names])[firsts])
            if suffix == "mean" and effects.has(f"eta_{names[0]}_sd"):
                etas = replace(
                    etas, cov=effects.variances([f"eta_{name}_sd" for name in names])[firsts]
                )
            summaries = replace(base.summaries, statistics=statistics.pop(suffix, []))
            steps.append(replace(base, estimator=estimator, values=etas, summaries=summaries))
    steps += _draws(folder, base, statistics.pop("conddist", []), files)
    for lacking in (own[0] for own in statistics.values()):
        raise mismatch(f"{lacking.source} has {lacking.name}, and {effects.path} lacks its etas")
    version = _version(folder, len(ids), effects.path)
    keys = ["monolix-2024"] if not version or re.match("202[4-9]|20[3-9]", version) else []
    name = str(project.path if project else folder)
    return Run(name, f"Monolix {version}".strip(), keys, steps, list(dict.fromkeys(files)))


def _values(effects: Columns, name: str) -> Floats:
    titles = [f"eta_{name}_{suffix}" for suffix in _TABLES]
    return effects.numbers(list(filter(effects.has, titles))).value


def _definitions(project: Mlxtran | None) -> dict[str, dict[str, Any]]:
    with suppress(Unsupported):
        found = project.settings("INDIVIDUAL", "DEFINITION") if project else {}
        return {name: given for name, given in found.items() if isinstance(given, dict)}
    return {}


def _spreads(
    project: Mlxtran | None, names: Sequence[str], estimates: Mapping[str, Printed]
) -> dict[str, Printed]:
    """SDs. Monolix's omega is one, and its omega2 a variance."""
    spreads, definitions = {}, _definitions(project)
    for name in names:
        for key, usual, power in (("sd", f"omega_{name}", 1), ("var", f"omega2_{name}", 0.5)):
            given = estimates.get(str(definitions.get(name, {}).get(key)), estimates.get(usual))
            if given is not None and given.value >= 0:
                sd = given.value**power
                spreads[name] = Printed(sd, (given.value + given.error) ** power - sd)
    return spreads


def _omega(
    names: Sequence[str],
    spreads: Mapping[str, Printed],
    estimates: Mapping[str, Printed],
    project: Mlxtran | None,
) -> Printed:
    sd, sd_error = (
        np.array([getattr(spreads[name], k) for name in names]) for k in ("value", "error")
    )
    r = np.eye(len(names))
    r_error = np.zeros((len(names),) * 2)
    declared = _definitions(project).get("correlation", {})
    for (i, a), (j, b) in permutations(enumerate(names), 2):
        given = estimates.get(str(declared.get(f"r {a} {b}")), estimates.get(f"corr_{a}_{b}"))
        if given is not None:
            r[i, j], r_error[i, j] = r[j, i], r_error[j, i] = given.value, given.error
    omega = r * np.outer(sd, sd)
    return Printed(
        omega, (np.abs(r) + r_error) * np.outer(sd + sd_error, sd + sd_error) - np.abs(omega)
    )


def _modelled(
    project: Mlxtran | None,
    estimates: Mapping[str, Printed],
    path: Path | None,
    step: Step,
    names: Sequence[str],
    files: list[Path],
) -> Step:
    if project is None:
        return replace(step, why_no_fits="no .mlxtran project names this results folder")
    try:
        data = Dataset(project, path, step.ids)
    except Unsupported as error:
        return replace(step, why_no_fits=str(error))
    try:
        translation = Translation(project, estimates, data)
        fit = translation.fit(names, usable(step.omega))
    except InputError as error:
        return replace(step, why_no_fits=str(error))
    files += [data.path, *translation.files]
    if data.strangers and not data.used_as("observationtype"):
        raise mismatch(f"{step.source} lacks subject {data.strangers[0]} of {data.path}")
    return replace(step, fits=[fit])


def _statistics(
    folder: Path, names: Sequence[str], files: list[Path]
) -> dict[str, list[Statistic]]:
    if not (path := folder / "IndividualParameters" / "shrinkage.txt").exists():
        return {}
    table = Columns(path, {"parameters"})
    rows = table.texts("parameters")
    if not set(names) <= set(rows):
        raise mismatch(f"{path} lacks one of {', '.join(names)}")
    files.append(path)
    order = [rows.index(name) for name in names]
    return {
        title.lower().removeprefix("shrinkage_"): [
            Statistic(title, "shrinkage", table.numbers([title])[order, 0], path.name)
        ]
        for title in table.titles[1:]
    }


def _draws(
    folder: Path, base: Step, statistics: Sequence[Statistic], files: list[Path]
) -> list[Step]:
    """Only their shrinkage is checked. Each draw stands as a subject."""
    if not statistics:
        return []
    step = replace(
        base, covariates={}, fits=[], summaries=replace(base.summaries, statistics=statistics)
    )
    step = replace(step, estimator=Estimator("Draws from the conditional distribution", "draw"))
    if not (path := folder / "IndividualParameters" / "simulatedRandomEffects.txt").exists():
        unknown = np.full((len(base.ids), len(base.names)), np.nan)
        step = replace(step, why_no_fits=f"{path.name} is not there")
        return [replace(step, values=Etas(Printed(unknown, unknown)))]
    table = Columns(path, {"id", "rep"})
    labels = table.labels("id")
    if set(labels) != set(base.ids) or (
        len(labels) % len(base.ids) and not base.summaries.unknown_rule
    ):
        raise mismatch(f"{path} lacks a draw for each subject")
    files.append(path)
    values = Etas(table.numbers(base.names))
    return [replace(step, ids=distinct(labels), source=path.name, values=values)]


def _version(folder: Path, count: int, effects: Path) -> str:
    path = folder / "summary.txt"
    text = read_limited(path, LARGEST_FILE) if path.is_file() else ""
    stated = re.search(r"Number of individuals *: *([0-9]{1,9})", text)
    if stated and int(stated[1]) != count:
        raise mismatch(f"{effects} has {count} subjects and {path.name} has {stated[1]}")
    found = re.search(r"Monolix version *: *(\S+)", text)
    return found[1] if found else ""
