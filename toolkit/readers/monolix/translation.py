"""From a Monolix project and its estimates to a Model and its records."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.dataset import records_of
from etaproof.numerics.model.expressions import TIME, decimal, expressions_in
from etaproof.numerics.model.model import Dosing, Model, Occasions
from etaproof.numerics.model.records import Indices, Records, latest, starts
from etaproof.readers.files import Unsupported, located
from etaproof.readers.monolix import keywords
from etaproof.readers.monolix.dataset import Dataset
from etaproof.readers.monolix.effects import Effects, levels_of
from etaproof.readers.monolix.events import Events
from etaproof.readers.monolix.observations import Observations
from etaproof.readers.monolix.project import Mlxtran, listed
from etaproof.readers.monolix.scope import Scope
from etaproof.readers.monolix.structure import Route
from etaproof.readers.tables.datasets import MISSING
from etaproof.runs.rounded_numbers import Printed
from etaproof.runs.run import Fit, usable

_ROUTE, _LENGTH, _OCCASION = sp.symbols("DOSE.ROUTE DOSE.LENGTH DATA.OCCASION")
_SOLVER_ERROR = 1e-3  # Monolix's default relative tolerance is no looser


class Translation:
    def __init__(
        self, project: Mlxtran, estimates: Mapping[str, Printed], data: Dataset, effects: Effects
    ) -> None:
        self.project, self.data, self.effects, self.scope = project, data, effects, Scope(data)
        self.structure, self.program = self.scope.structure, self.scope.program
        self.files: list[Path] = []
        self.parameters: dict[str, Expression] = {}
        """The individual ones."""
        self.rounding: dict[Expression, float] = {}
        self.program.place = str(project.path)
        for name, given in project.settings("PARAMETER").items():
            is_fixed = isinstance(given, dict) and str(given.get("method")).upper() == "FIXED"
            if is_fixed and name not in estimates:
                self.program.current[name] = self.scope.value(given.get("value"))
        for name, estimate in estimates.items():
            symbol = self.program.current[name] = sp.Symbol(f"estimate {name}")
            self.program.definitions[symbol] = decimal(float(estimate.value))
            self.rounding[symbol] = float(estimate.error)
        self.turns = self._turns()
        """For each of the dataset's rows, which of its subject's rows of results it belongs to."""
        self.scope.columns[_OCCASION.name] = self.turns.astype(float) + 1
        self._individual(self._covariates())
        self.observations = Observations(project, self._longitudinal(), self.scope)
        model, variables = self._model()
        self.events = Events(data, self.structure, model, self.observations.is_observed)
        records = records_of(self.events.table(self.scope.columns), model, is_translated=True)
        records = self.events.doubting(records)
        records = records.doubting(True, keywords.doubt_about_settings(project))
        solver_error = _SOLVER_ERROR * self._is_integrated(model, records)
        if solver_error:
            reason = "an observation's SD is below the absolute tolerance of Monolix's ODE solver"
            records = records.doubting(self.observations.is_delicate[self.events.lines], reason)
        self.fit = Fit(model, records, self.rounding, (), solver_error, variables=variables)

    def _is_integrated(self, model: Model, records: Records) -> bool:
        """Monolix has closed forms for the macros, while their rates are linear and constant."""
        goes_on = ~starts(records.subject) & ~records.is_reset
        columns = (records.covariates[name] for name in model.columns_of(model.dynamics))
        return (
            any(name.startswith("ddt_") or name == "Km" for name in self.program.current)
            or bool(model.integrals)
            or TIME in model.inputs_of(model.dynamics)
            or any((starts(values) & goes_on).any() for values in columns)
        )

    def _model(self) -> tuple[Model, dict[str, Expression]]:
        structure, program, effects = self.structure, self.program, self.effects
        states = {route.state for route in structure.routes if route.action == "dose"}
        dosing, initial = {state: self._dosing(state) for state in states}, structure.initial()
        endpoints, predictions = self.observations.endpoints, self.observations.predictions
        variables = self.parameters | {f"prediction {k}": own for k, own in predictions.items()}
        expressions = expressions_in([endpoints, structure.odes, initial, dosing, variables])
        omega, d = usable(effects.omega), len(effects.between)
        one = slice(d, d + len(effects.within))
        occasional = [f"gamma {name}" for name in effects.within]
        model = Model(
            [f"eta {name}" for name in effects.between],
            omega[:d, :d],
            parameters=program.needed_by(expressions),
            odes=structure.odes,
            initial=initial,
            dosing=dosing,
            occasions=Occasions(_OCCASION.name, occasional, omega[one, one])
            if occasional
            else None,
            places=program.places,
            endpoints=endpoints,
            rules="monolix",
        )
        return model.with_occasions(range(1, effects.occasions + 1)), variables

    def _turns(self) -> Indices:
        data, effects, columns = self.data, self.effects, self.data.used_as("occasion")
        turns = data.occasion - data.occasion[latest(starts(data.subject))]
        counts = np.bincount(effects.subject)[data.subject]
        is_unmatched = np.bincount(data.subject[starts(data.occasion)])[data.subject] != counts
        if len(columns) == 1 and effects.table.has(columns[0]):
            labels = effects.table.numbers(columns).value[:, 0]
            rows = dict(zip(zip(effects.subject, labels, strict=True), effects.turn, strict=True))
            own = data.numbers(columns[0])
            pairs = zip(data.subject, data.filled(own, ~np.isnan(own)), strict=True)
            turns = np.array([rows.get(pair, -1) for pair in pairs], dtype=np.intp)
            is_unmatched = turns < 0
        if effects.within and len(columns) > 1:
            raise Unsupported(
                f"{self.project.place(columns[1])}: nested occasions are not supported"
            )
        if effects.within:
            data.refuse(is_unmatched, f"{effects.table.path.name} has other occasions")
        return np.asarray(np.clip(turns, 0, counts - 1))

    @property
    def lines(self) -> Indices:
        """For each row of results, the dataset's first row of that occasion, or of that subject."""
        data, effects = self.data, self.effects
        found = np.flatnonzero(starts(data.subject))[effects.subject]
        for line in np.flatnonzero(starts(data.occasion))[::-1]:
            found[effects.rows[data.subject[line]][self.turns[line]]] = line
        return found

    def parameters_at(self, names: Sequence[str], lines: Indices, sums: Floats) -> Floats:
        """(lines, names), like `sums`, which has each parameter's random effects added up."""
        values: dict[Expression, Any] = {
            sp.Symbol(name): own[lines] for name, own in self.scope.columns.items()
        }
        for name, own in zip(names, sums.T, strict=True):
            parts = (own, 0.0) if name in self.effects.between else (0.0, own)
            values |= zip(map(sp.Symbol, (f"eta {name}", f"gamma {name}")), parts, strict=True)
        at = Formulas(values, self.program.definitions)
        with np.errstate(all="ignore"):
            return np.array([at(self.parameters[name]) + 0.0 * lines for name in names]).T

    def _covariates(self) -> dict[str, Any]:
        """Defines the continuous ones, and gives the others' categories."""
        data, categories = self.data, {}
        for name in data.used_as("covariate"):
            if name not in listed(self.project.settings("COVARIATE").get("input", name)):
                continue
            if data.content[name].get("type") == "categorical":
                texts = np.array(data.texts(name))
                is_given = ~np.isin(np.char.lower(texts), list(MISSING))
                categories[name] = data.covariate(name, texts, is_given)
            else:
                values = data.numbers(name)
                values = data.covariate(name, values, ~np.isnan(values))
                self.program.current[name] = self.scope.column(name, values)
        self.structure.run(self.project, "COVARIATE")
        for name, given in self.project.settings("COVARIATE", "DEFINITION").items():
            options = given if isinstance(given, dict) else {}
            for option in options:
                shown = f"the latent covariate {name}" if option.startswith("P ") else option
                keywords.known("covariates", option, self.project.place(name), shown)
            source = categories.get(str(options.get("transform")))
            if source is not None and isinstance(options.get("categories"), dict):
                merged = options["categories"].items()
                groups = {old: new for new, olds in merged for old in map(str, listed(olds))}
                categories[name] = np.array([groups.get(text, "") for text in source])
        return categories

    def _individual(self, categories: Mapping[str, Any]) -> None:
        program, scope = self.program, self.scope
        for name, given in self.project.settings("INDIVIDUAL", "DEFINITION").items():
            program.place = self.project.place(name)
            if name == "correlation":
                continue
            if not isinstance(given, dict):
                raise program.refusal(f"{name} needs a distribution")
            keywords.require_known("parameters", given, program.place)
            forward, back = scope.transform(given)
            centre = scope.value(given.get("mean", given.get("typical")))
            normal = centre if "mean" in given else forward(centre)
            normal += self._covariate_terms(given, categories) + self._random_terms(name, given)
            program.assign(name, back(program.define(name, normal)))
            self.parameters[name] = program.current[name]
        self.structure.run(self.project, "INDIVIDUAL")

    def _random_terms(self, name: str, given: Mapping[str, Any]) -> Expression:
        has = [name in self.effects.between, name in self.effects.within]
        for level in levels_of(given) if given.keys() & {"sd", "var"} else ():
            if level > 1:
                raise self.program.refusal("nested occasions are not supported")
            if not has[level]:
                raise self.program.refusal(f"the results have no random effect for {name}")
        return sp.Add(*map(sp.Symbol, compress([f"eta {name}", f"gamma {name}"], has)))

    def _covariate_terms(
        self, given: Mapping[str, Any], categories: Mapping[str, Any]
    ) -> Expression:
        declared, program, total = self.project.settings("INDIVIDUAL"), self.program, sp.S.Zero
        covariates, coefficients = listed(given.get("covariate")), listed(given.get("coefficient"))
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
                terms = [
                    self.scope.column(f'{covariate} == "{level}"', categories[covariate] == level)
                    for level in levels
                ]
            if len(terms) != len(listed(betas)):
                raise program.refusal(f"{covariate} needs a coefficient for each category")
            pairs = zip(terms, listed(betas), strict=True)
            total += sp.Add(*(term * self.scope.value(beta) for term, beta in pairs))
        return total

    def _longitudinal(self) -> Mlxtran:
        """Returns the file that it is in."""
        project, data = self.project, self.data
        name = project.file("LONGITUDINAL", "", "file")
        if name.startswith("lib:"):
            self.structure.library(name, project.place("file"))
            return project
        if name and not (path := located(project.path.parent, name)):
            raise Unsupported(f"{project.path}: the structural model {name} is not there")
        file = Mlxtran(path) if name and path else project
        keywords.require_known_layout(file)
        self.files.append(file.path)
        declared = file.settings("LONGITUDINAL")
        inputs = map(str, listed(declared.get("input")))
        regressors = [k for k in inputs if declared.get(k) == {"use": "regressor"}]
        for regressor, column in zip(regressors, data.used_as("regressor"), strict=False):
            values = data.numbers(column)
            values = data.filled(values, ~np.isnan(values))
            self.program.current[regressor] = self.scope.column(regressor, values)
        self.structure.run(file, "LONGITUDINAL")
        return file

    def _dosing(self, state: Expression) -> Dosing:
        every = enumerate(self.structure.routes)
        routes = [
            (k, route) for k, route in every if (route.action, route.state) == ("dose", state)
        ]

        def chosen(part: Callable[[Route], Expression]) -> Expression:
            others = ((part(route), sp.Eq(_ROUTE, k)) for k, route in routes[1:])
            return sp.Piecewise(*others, (part(routes[0][1]), True))

        return Dosing(
            chosen(lambda route: route.lag),
            chosen(lambda route: route.fraction),
            duration=chosen(lambda route: _LENGTH if route.duration is None else route.duration),
        )
