"""A NONMEM run, from any of its files."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Flags
from etaproof.readers.files import mismatch
from etaproof.readers.nonmem.control import Option, Problem, setting
from etaproof.readers.nonmem.estimations import (
    Estimation,
    as_defined,
    estimator_of,
    misnumbered,
    quantity_of,
    total_of,
    unknown_rule_of,
)
from etaproof.readers.nonmem.eta_names import eta_labels
from etaproof.readers.nonmem.files import Files
from etaproof.readers.nonmem.fixed_values import with_exact_values
from etaproof.readers.nonmem.listing import Section, shrinkage_table
from etaproof.readers.nonmem.methods import method_of
from etaproof.readers.nonmem.modelling import Modeller
from etaproof.readers.nonmem.outputs import Output, read_outputs
from etaproof.readers.nonmem.parameters import Parameters
from etaproof.runs.run import (
    STEADY_DRIFT,
    Discrepancies,
    Etas,
    Quantity,
    Run,
    Statistic,
    Step,
    Summaries,
    distinct,
)

_CONVENTIONS = {key: key for key in ("7.2", "7.3", "7.4", "7.5.0", "7.5.1")} | {"7.6.0": "7.6"}
# The summaries come from the estimation's last pass, and the .phi from a pass of its own.
_HESSIAN_DRIFT = 4e-4  # where differences give the search its derivatives
_BAYESIAN_DRIFT = 1e-4  # where MU is averaged over the draws


def read_nonmem(path: Path, data: Path | None = None, listing: Path | None = None) -> Run:
    return _Reader(Files(path, listing), data).run()


class _Reader:
    def __init__(self, files: Files, data: Path | None) -> None:
        self.files, self.read = files, list[Path]()
        self.unchecked: dict[str, str] = {}
        self.unreadable: dict[str, InputError] = {}
        self.used: set[Path] = set()
        self.estimates = self._raw_outputs()
        self.phis = self._outputs(files.needed(".phi"))
        self.others = {suffix: self._beside(suffix) for suffix in (".phm", ".shk", ".shm")}
        self.modeller = Modeller(files, data, self.phis, self.read, self.unchecked)
        self.turns = Counter[str]()

    def _raw_outputs(self) -> list[Output]:
        """One that no step needs, or that several runs share, may be in any state."""
        paths, tables = self.files.raw_outputs(), list[Output]()
        for path in paths:
            try:
                tables += self._outputs(path)
            except InputError as error:
                if len(paths) == 1:
                    raise
                self.unreadable[path.name.lower()] = error
        for table in tables if not self.files.beside(".phi") else ():
            table.final()  # a run that was killed is said to be
        return tables

    def _outputs(self, path: Path) -> list[Output]:
        self.read.append(path)
        return read_outputs(path)

    def _beside(self, suffix: str) -> dict[int, Output]:
        path = self.files.beside(suffix)
        try:
            return {table.number: table for table in self._outputs(path)} if path else {}
        except InputError as error:
            if suffix == ".phm" or not path:
                raise
            self._set_aside(path, str(error))
            return {}

    def _set_aside(self, path: Path, why: str) -> None:
        self.unchecked[path.name] = f"it is set aside: {why}"

    def run(self) -> Run:
        files, listing = self.files, self.files.listing
        steps = [self._step(own) for own in map(self._estimation, self.phis) if own]
        # A FILE that other runs share, or an .ext that no step wrote, may hold more tables.
        ext = files.beside(".ext")
        own = (table.number for table in self.estimates if table.path == ext and ext in self.used)
        numbers = {*own, *(listing.sections if listing else ())}
        for number in sorted(numbers - {0} - {phi.number for phi in self.phis}):
            raise InputError(
                f"{files.needed('.phi')} lacks table {number}; it is cut short, or the run was "
                "killed"
            )
        if not steps:
            raise InputError(next(iter(self.unchecked.values()), f"{files.given} has no fit"))
        notes = self._notes()
        last = replace(steps[-1].discrepancies, files=self.unchecked)
        steps[-1] = replace(steps[-1], discrepancies=last)
        version = listing.version if listing else ""
        keys = [f"nonmem-{key}" for start, key in _CONVENTIONS.items() if version.startswith(start)]
        read = [files.control, listing.path if listing else None, *self.read]
        name = str(files.control or files.given)
        known = list(dict.fromkeys(filter(None, read)))
        return Run(name, f"NONMEM {version}".strip(), keys, steps, known, notes)

    def _notes(self) -> list[str]:
        listing, edit, notes = self.files.listing, self.files.edit, []
        unknown = "so the run's version and its printed summaries are not known."
        if not listing:
            notes.append(f"There is no listing, {unknown}")
        elif not listing.has_begun:
            notes.append(f"{listing.path.name} holds no results and is set aside, {unknown}")
        elif not listing.is_finished:
            why = "it ends before the results, so it is cut short or of a later attempt"
            self._set_aside(listing.path, why)
        if edit and edit.matters and self.files.control:
            self.unchecked[self.files.control.name] = f"{edit.detail}; that copy is audited"
        elif edit:
            notes.append(f"{edit.detail} shows. The audit takes the run's final estimates.")
        return notes

    def _estimation(self, phi: Output) -> Estimation | None:
        """None where its estimates went to a file that is not there."""
        index, problems = phi.counter("Problem", 1) - 1, self.files.problems
        problem = problems[index] if 0 <= index < len(problems) else None
        stated = self._options(phi, problem)
        name = Path(self.files.named(stated).replace("\\", "/")).name
        tables = [table for table in self.estimates if table.number == phi.number]
        tables.sort(key=lambda t: (t.method != phi.method, t.path.name.lower() != name.lower()))
        if not tables:
            error = self.unreadable.get(name.lower() or f"{phi.path.stem.lower()}.ext")
            if name.lower() in ("", f"{phi.path.stem.lower()}.ext", "psn.ext"):
                raise error or mismatch(f"{phi.place}: {self.read[0]} has no such table")
            gone = f"the estimates of table {phi.number} went to {name}, which is not there"
            is_there = any(path.name.lower() == name.lower() for path in self.read)
            why = str(error) if error else f"{name} lacks table {phi.number}" if is_there else gone
            self.unchecked[f"{phi.path.name}, table {phi.number}"] = why
            return None
        self.used.add(tables[0].path)
        try:
            section = self._section(phi, tables[0])
        except InputError as error:
            if tables[0].path == self.files.beside(".ext"):
                raise
            # Runs that name one FILE overwrite each other's.
            self._set_aside(tables[0].path, str(error))
            return None
        options = [*(section.options if section else ()), *stated]
        method = method_of(phi.method or (section.method if section else ""), options)
        if stated and phi.method and not self.files.copied and problem:
            asked = method_of("", stated)
            is_other = asked.kind == "CONDITIONAL" and asked.interaction != method.interaction
            if (asked.kind != method.kind or is_other) and not method.obstacle:
                self.unchecked[problem.path.name] = (
                    f"it does not ask for {phi.method}, which was run"
                )
        return Estimation(phi, tables[0], section, problem, options, method)

    def _section(self, phi: Output, ext: Output) -> Section | None:
        listing, total = self.files.listing, ext.final()[1]
        if not listing or not (section := listing.sections.get(phi.number)):
            if listing and listing.is_finished and listing.sections:
                self._set_aside(listing.path, f"it lacks the results of table {phi.number}")
            return None
        if (phi.method and not phi.method.startswith(section.method)) or (
            section.objective and section.objective.differs(total)
        ):
            raise mismatch(
                f"{listing.path} and {ext.path} differ in the method or the objective "
                f"of table {phi.number}"
            )
        if phi.rows != (subjects := section.counts.get("subjects", phi.rows)):
            raise mismatch(
                f"{phi.place}: it has {phi.rows} subjects and {listing.path.name} has {subjects}"
            )
        return section

    def _options(self, phi: Output, problem: Problem | None) -> list[Option]:
        steps = problem.estimations() if problem else []
        place = phi.title.partition("Problem=")[2]
        self.turns[place] += 1
        return steps[(self.turns[place] - 1) % len(steps)] if steps else []

    def _step(self, own: Estimation) -> Step:
        phi, values = own.phi, own.phi.etas()
        assert values.cov
        assert values.objective
        submodels = self._submodels(phi)
        quantity = quantity_of(own, submodels or [values])
        parameters, total = own.ext.last_iteration() if quantity == "last-draw" else own.ext.final()
        d, known = values.eta.value.shape[1], len(parameters.omega.value)
        if own.ext.method != phi.method or not (d == known or (own.has_prior and d < known)):
            raise mismatch(
                f"{phi.place}: its method or its {d} etas are not those of {own.ext.path}"
            )
        if own.problem:
            parameters = with_exact_values(parameters, own.ext, own.problem, self.unchecked)
        parameters = replace(parameters, omega=parameters.omega[:d, :d])
        step = Step(
            estimator_of(own, quantity, parameters),
            phi.path.name,
            distinct([f"{value:.15g}" for value in phi.column("ID").value]),
            [f"ETA({k + 1})" for k in range(d)],
            parameters.omega,
            values,
            submodels,
            observed=np.asarray(values.cov.value.any(axis=(1, 2)) | (values.objective.value != 0)),
            labels=eta_labels(own.problem) if own.problem else {},
            summaries=self._summaries(own, parameters, len(submodels), quantity),
            total=total_of(own, total),
            discrepancies=Discrepancies(misnumbered(phi)),
        )
        return self.modeller.modelled(as_defined(step, own), own, parameters)

    def _submodels(self, phi: Output) -> list[Etas]:
        if not (phm := self.others[".phm"].get(phi.number)):
            return []
        labels = phm.column("SUBPOP").value
        size = max(len(labels) // phi.rows, 1)
        is_alike = np.array_equal(labels, np.tile(np.arange(1, size + 1), phi.rows))
        if (
            not is_alike
            or "PMIX" not in phm.labels
            or phm.etas(slice(1)).eta.value.shape[1] != phi.etas(slice(1)).eta.value.shape[1]
        ):
            raise mismatch(
                f"{phm.place}: it lacks a row for each submodel and each subject of {phi.path.name}"
            )
        return [phm.etas(slice(k, None, size)) for k in range(size)] if size > 1 else []

    def _summaries(
        self, own: Estimation, parameters: Parameters, submodels: int, quantity: Quantity
    ) -> Summaries:
        phi, d = own.phi, len(parameters.omega.value)
        listed = list[Statistic](own.section.statistics if own.section else ())
        for statistic in listed:
            if not statistic.kind.startswith("epsilon") and len(statistic.figures.value) != d:
                raise phi.error(
                    f"it has {d} etas, and {statistic.name} in {statistic.source} has "
                    f"{len(statistic.figures.value)}"
                )
        if shk := self.others[".shk"].get(phi.number):
            is_mixture = bool(submodels) or any(s.submodel for s in listed)
            try:
                listed += shrinkage_table(shk, d, len(parameters.sigma.value), is_mixture, listed)
            except InputError as error:
                self._set_aside(shk.path, str(error))
        if quantity == "last-draw":
            listed = [s for s in listed if not s.kind.startswith(("ebv", "relative"))]
        drift = _HESSIAN_DRIFT if own.method.definition == "hessian" else STEADY_DRIFT
        only_informed = setting(own.options, "ETASTYPE", 5) == "1"
        is_chosen = bool(own.problem and "ETASXI" in own.problem.code)
        included = self._included(phi, submodels, d) if is_chosen or only_informed else None
        return Summaries(
            [] if quantity == "none" else listed,
            eta_drift=max(drift, _BAYESIAN_DRIFT * own.method.is_bayesian),
            only_informed=only_informed,
            included=included,
            skips_constant_etas=not own.method.is_classical,
            spare=shk.path.name if shk else "",
            unknown_rule=unknown_rule_of(own, is_chosen and included is None),
        )

    def _included(self, phi: Output, submodels: int, d: int) -> Flags | None:
        """The .shm has a number for each eta whose whole part is 1 where it is left out."""
        shm, size = self.others[".shm"].get(phi.number), max(submodels, 1)
        positions = shm.positions(r"ETS\([0-9]+\)") if shm else []
        if not shm or (shm.rows, len(positions)) != (phi.rows * size, d):
            return None
        return np.asarray(shm.columns(positions).value < 1).reshape(-1, size, d).swapaxes(0, 1)
