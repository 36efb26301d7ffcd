"""From a Monolix project and its estimates to a Model and its records."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.special_functions import LogPhi
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.dataset import records_of
from etaproof.numerics.model.expressions import decimal, expressions_in
from etaproof.numerics.model.model import Dosing, Model
from etaproof.readers.files import Unsupported, located
from etaproof.readers.monolix.dataset import Dataset
from etaproof.readers.monolix.observations import observation_model
from etaproof.readers.monolix.project import Mlxtran, listed
from etaproof.readers.monolix.structure import Structure
from etaproof.readers.tables.datasets import MISSING
from etaproof.runs.rounded_numbers import Printed
from etaproof.runs.run import Fit

_ROUTE, _LENGTH = sp.symbols("DOSE.ROUTE DOSE.LENGTH")
_SOLVER_ERROR = 1e-3  # Monolix's default relative tolerance is no looser


class Translation:
    def __init__(self, project: Mlxtran, estimates: Mapping[str, Printed], data: Dataset) -> None:
        self.project, self.data, self.structure = project, data, Structure()
        self.program, self.files = self.structure.program, list[Path]()
        self.columns: dict[str, Floats] = {}
        self.rounding: dict[Expression, float] = {}
        self.program.place = str(project.path)
        for name, given in project.settings("PARAMETER").items():
            if isinstance(given, dict) and given.get("method") == "FIXED" and name not in estimates:
                self.program.current[name] = self.value(given.get("value"))
        for name, estimate in estimates.items():
            symbol = self.program.current[name] = sp.Symbol(f"estimate {name}")
            self.program.definitions[symbol] = decimal(float(estimate.value))
            self.rounding[symbol] = float(estimate.error)

    def value(self, text: Any) -> Expression:
        is_number = re.fullmatch(r"[+-]?[0-9]*\.?[0-9]+\.?([eE][+-]?[0-9]{1,2})?", str(text))
        return decimal(float(text)) if is_number else self.structure.value(str(text))

    def _column(self, values: np.ndarray) -> Expression:
        name = f"DATA.{len(self.columns)}"
        self.columns[name] = np.asarray(values, dtype=float)
        return sp.Symbol(name)

    def fit(self, names: Sequence[str], omega: Floats) -> Fit:
        structure, program = self.structure, self.program
        self._individual(self._covariates(), names)
        self._longitudinal()
        endpoints = observation_model(self.project, self.data, self, self.columns)
        dosing = {
            state: self._dosing(state) for state in {route.state for route in structure.routes}
        }
        initial = structure.initial()
        expressions = expressions_in([endpoints, structure.odes, initial, dosing])
        model = Model(
            [f"eta {name}" for name in names],
            omega,
            parameters=program.needed_by(expressions),
            odes=structure.odes,
            initial=initial,
            dosing=dosing,
            places=program.places,
            endpoints=endpoints,
            rules="monolix",
        )
        start = program.current.get("t_0", program.current.get("t0")) if structure.odes else None
        if start is not None and not start.is_Number:
            raise Unsupported(f"{self.project.path}: t_0 must be a number")
        begins = None if start is None else float(start)
        table = self.data.table(structure.routes, list(model.odes), self.columns, begins)
        is_solved = any(name.startswith("ddt_") or name == "Km" for name in program.current)
        records = records_of(table, model, is_translated=True)
        return Fit(model, records, self.rounding, (), _SOLVER_ERROR * is_solved)

    def _covariates(self) -> dict[str, Any]:
        """Defines the continuous ones, and gives the others' categories."""
        data, categories = self.data, {}
        for name in data.used_as("covariate"):
            if data.content[name].get("type") == "categorical":
                texts = np.array(data.texts(name))
                categories[name] = data.filled(texts, ~np.isin(np.char.lower(texts), list(MISSING)))
            else:
                values = data.numbers(name)
                self.program.current[name] = self._column(data.filled(values, ~np.isnan(values)))
        self.structure.run(self.project, "COVARIATE")
        for name, given in self.project.settings("COVARIATE", "DEFINITION").items():
            source = (
                categories.get(str(given.get("transform"))) if isinstance(given, dict) else None
            )
            if source is not None and isinstance(given.get("categories"), dict):
                merged = given["categories"].items()
                groups = {old: new for new, olds in merged for old in map(str, listed(olds))}
                categories[name] = np.array([groups.get(text, "") for text in source])
        return categories

    def _individual(self, categories: Mapping[str, Any], names: Sequence[str]) -> None:
        declared, program = self.project.settings("INDIVIDUAL"), self.program
        for name, given in self.project.settings("INDIVIDUAL", "DEFINITION").items():
            program.place = self.project.place(name)
            if name == "correlation":
                continue
            if not isinstance(given, dict) or listed(given.get("varlevel")) not in ([], ["id"]):
                raise program.refusal("variability between occasions is not supported")
            forward, back = self.transform(given)
            normal = (
                self.value(given["mean"])
                if "mean" in given
                else forward(self.value(given.get("typical")))
            )
            covariates = listed(given.get("covariate"))
            coefficients = listed(given.get("coefficient"))
            if len(covariates) == 1 and len(coefficients) > 1:
                coefficients = [coefficients]
            if len(covariates) != len(coefficients):
                raise program.refusal("each covariate needs a coefficient")
            for covariate, betas in zip(map(str, covariates), coefficients, strict=True):
                terms = [self.structure.value(covariate)] if covariate not in categories else []
                if covariate in categories and isinstance(declared.get(covariate), dict):
                    levels = list(map(str, listed(declared[covariate].get("categories"))))
                    if not np.isin(categories[covariate], levels).all():
                        raise program.refusal(
                            f"the data have a category of {covariate} that is not declared"
                        )
                    terms = [self._column(categories[covariate] == level) for level in levels]
                if len(terms) != len(listed(betas)):
                    raise program.refusal(f"{covariate} needs a coefficient for each category")
                pairs = zip(terms, listed(betas), strict=True)
                normal += sp.Add(*(term * self.value(beta) for term, beta in pairs))
            if name not in names and given.keys() & {"sd", "var"}:
                raise program.refusal(f"the results have no random effect for {name}")
            eta = sp.Symbol(f"eta {name}") if name in names else 0
            program.assign(name, back(program.define(name, normal + eta)))
        self.structure.run(self.project, "INDIVIDUAL")

    def transform(
        self, given: Mapping[str, Any]
    ) -> tuple[Callable[..., Expression], Callable[..., Expression]]:
        """To the scale on which a value is normal, and back."""
        low, high = self.value(given.get("min", 0)), self.value(given.get("max", 1))
        known = {
            "normal": (lambda x: x, lambda x: x),
            "lognormal": (sp.log, sp.exp),
            "logitnormal": (
                lambda x: sp.log((x - low) / (high - x)),
                lambda x: low + (high - low) / (1 + sp.exp(-x)),
            ),
            "probitnormal": (self._probit, lambda x: sp.exp(LogPhi(x))),
        }
        if (name := str(given.get("distribution")).lower()) not in known:
            raise self.program.refusal(
                "only continuous values with a usual distribution are supported"
            )
        return known[name]

    def _probit(self, typical: Expression) -> Expression:
        value: Expression = self.program.definitions.get(typical, typical)
        if not value.is_Number or not 0 < value < 1:
            raise self.program.refusal(
                "probitNormal is supported only for a parameter's typical value"
            )
        return decimal(NormalDist().inv_cdf(float(value)))

    def _longitudinal(self) -> None:
        project, data, current = self.project, self.data, self.program.current
        name = project.file("LONGITUDINAL", "", "file")
        if name.startswith("lib:"):
            self.structure.library(name, project.place("file"))
            return
        if name and not (path := located(project.path.parent, name)):
            raise Unsupported(f"{project.path}: the structural model {name} is not there")
        file = Mlxtran(path) if name and path else project
        self.files.append(file.path)
        declared = file.settings("LONGITUDINAL")
        inputs = map(str, listed(declared.get("input")))
        regressors = [k for k in inputs if declared.get(k) == {"use": "regressor"}]
        if "linearInterpolation" in project.text:
            raise Unsupported(f"{project.path}: interpolating regressors is not supported")
        for regressor, column in zip(regressors, data.used_as("regressor"), strict=False):
            values = data.numbers(column)
            current[regressor] = self._column(data.filled(values, ~np.isnan(values)))
        amount, time = data.item("amount"), data.item("time")
        latest = data.filled(np.arange(len(amount)), amount > 0)
        if (
            not data.item("additionaldose").any()
            and (amount[latest] > 0).all()
            and (time[latest] <= time).all()
        ):
            current |= {
                "amtDose": self._column(amount[latest]),
                "tDose": self._column(time[latest]),
            }
        self.structure.run(file, "LONGITUDINAL")

    def _dosing(self, state: Expression) -> Dosing:
        routes = [(k, r) for k, r in enumerate(self.structure.routes, 1) if r.state == state]

        def chosen(part: Callable[[Any], Expression]) -> Expression:
            others = ((part(route), sp.Eq(_ROUTE, k)) for k, route in routes[1:])
            return sp.Piecewise(*others, (part(routes[0][1]), True))

        return Dosing(
            chosen(lambda route: route.lag),
            chosen(lambda route: route.fraction),
            duration=chosen(lambda route: _LENGTH if route.duration is None else route.duration),
        )
