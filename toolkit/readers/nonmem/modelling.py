"""What a step rests on beyond its results: the dataset, the model and the tables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Flags
from etaproof.readers.files import Unsupported, located
from etaproof.readers.nonmem import events
from etaproof.readers.nonmem.control import Problem
from etaproof.readers.nonmem.dataset import Dataset, data_file, read_dataset
from etaproof.readers.nonmem.estimations import (
    Estimation,
)
from etaproof.readers.nonmem.files import Files
from etaproof.readers.nonmem.outputs import Output
from etaproof.readers.nonmem.parameters import Parameters
from etaproof.readers.nonmem.simulated import SIMULATED, with_simulated_values
from etaproof.readers.nonmem.subjects import less_typical, matched, without_constant_etas
from etaproof.readers.nonmem.table_text import Block, read_blocks
from etaproof.readers.nonmem.tables import with_tables
from etaproof.readers.nonmem.translation import fits_of
from etaproof.runs.run import (
    Fit,
    Step,
)


class Modeller:
    """Each file that it reads is added to `read`, and each that it sets aside to `unchecked`."""

    def __init__(
        self,
        files: Files,
        data: Path | None,
        phis: Sequence[Output],
        read: list[Path],
        unchecked: dict[str, str],
    ) -> None:
        self.files, self.data_path = files, data
        self.read, self.unchecked = read, unchecked
        self.last = {phi.counter("Problem", 1) - 1: phi for phi in phis}
        self.datasets: dict[int, Dataset] = {}
        self.fits: dict[object, list[Fit]] = {}
        self.tables: dict[Path, list[Block]] = {}

    def _dataset(self, problem: Problem, index: int) -> Dataset:
        if index not in self.datasets:
            self.datasets[index] = read_dataset(
                problem, self.data_path or self._data_file(problem, index)
            )
            self.read.append(self.datasets[index].path)
        return self.datasets[index]

    def _data_file(self, problem: Problem, index: int) -> Path:
        """The listing's copy may name it from the folder in which NONMEM ran, or by PsN's name."""
        found = []
        for problems in (self.files.stated, self.files.copied):
            with suppress(Unsupported, IndexError):
                found.append(data_file(problems[index]))
        if len(found) > 1 and found[0].name.lower() != found[1].name.lower():
            why = f"its $DATA names {found[0].name}; the listing's {found[1].name} is audited"
            self.unchecked[self.files.stated[0].path.name] = why
            return found[1]
        return found[0] if found else data_file(problem)

    def modelled(self, step: Step, own: Estimation, parameters: Parameters) -> Step:
        data, phi, problem = None, own.phi, own.problem
        try:
            if problem is None:
                raise Unsupported("the control stream is not there")
            for record in (
                r for p in self.files.problems[: own.index] for r in p.all("SIMULATION")
            ):
                raise record.refusal(
                    "the run may have fitted data that an earlier problem simulated"
                )
            try:
                data = self._dataset(problem, own.index)
            except InputError as error:  # a simulation's dataset is only its design
                raise Unsupported(str(error)) if problem.all("SIMULATION") else error from None
            if problem.all("SIMULATION"):
                data = with_simulated_values(
                    data, problem, phi.counter("Subproblem", 1), self._blocks_in
                )
            count = own.section.counts.get("observations") if own.section else None
            observed = events.observations(data, not problem.all("PRED"), count)
            step = matched(step, phi, data, observed, own.section)
            step = replace(step, fits=self._fits(own, problem, parameters, data, observed))
            if step.submodels and len(step.submodels) != len(step.fits):
                raise phi.error(
                    f"the .phm file has {len(step.submodels)} submodels, and {problem.path} has not"
                )
        except Unsupported as error:
            step = replace(step, why_no_fits=str(error))
        if phi.holds_phis:
            is_averaged = own.method.is_bayesian and step.quantity == "mean"
            chain = own.ext.thetas() if is_averaged else np.empty((0, 0))
            step = less_typical(step, problem, parameters, data, chain)
        step = step if own.method.is_classical else without_constant_etas(step)
        if not (problem and data and step.fits and phi is self.last[own.index]):
            return step
        version = self.files.listing.version if self.files.listing else ""
        return with_tables(
            step, problem, parameters, data, own.method, own.options, version, self._blocks
        )

    def _blocks_in(self, name: str) -> list[Block]:
        path = located(self.files.needed(".phi").parent, name)
        return self._blocks(path) if path else []

    def _blocks(self, path: Path) -> list[Block]:
        if path not in self.tables:
            self.read.append(path)
            self.tables[path] = read_blocks(path)
        return self.tables[path]

    def _fits(
        self,
        own: Estimation,
        problem: Problem,
        parameters: Parameters,
        data: Dataset,
        observed: Flags,
    ) -> list[Fit]:
        """Steps at the same estimates, as SAEM and then IMP with EONLY, get the same objects."""
        method = replace(own.method, kind="", samples=0, precision=0)
        key = (
            own.index,
            own.phi.counter("Subproblem", 0),
            method,
            *(part.value.tobytes() for part in vars(parameters).values()),
        )
        if key not in self.fits:
            try:
                fits = fits_of(problem, parameters, data, method, observed)
            except InputError as error:
                raise Unsupported(str(error)) from None
            self.fits[key] = [
                replace(
                    fit, records=fit.records.doubting(bool(problem.all("SIMULATION")), SIMULATED)
                )
                for fit in fits
            ]
        return self.fits[key]
