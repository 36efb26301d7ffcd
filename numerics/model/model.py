"""A nonlinear mixed-effects model with its population parameters, as SymPy expressions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, NoReturn

import numpy as np
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.definitions import substituted, symbols_in
from etaproof.numerics.inputs import Floats, floats, population_covariance
from etaproof.numerics.model.calls import Calls, amount_before
from etaproof.numerics.model.continuous import ErrorModel, Normal
from etaproof.numerics.model.endpoints import Endpoint, Likelihood
from etaproof.numerics.model.expressions import (
    FORMULA,
    TIME,
    expressions_in,
    mapped,
    plain_expression,
    plain_symbol,
)
from etaproof.numerics.model.residuals import ENDPOINT, SharedErrors, between_endpoints
from etaproof.numerics.model.rules import RULES, Rules

MOST_ETAS, MOST_STATES, MOST_ENDPOINTS = 64, 50, 50


@dataclass(frozen=True)
class Dosing:
    """How doses enter one compartment."""

    lag: Expression = field(default=0, metadata=FORMULA)
    bioavailability: Expression = field(default=1, metadata=FORMULA)
    rate: Expression = field(default=None, metadata=FORMULA)
    """For records with RATE = −1."""
    duration: Expression = field(default=None, metadata=FORMULA)
    """For records with RATE = −2."""


@dataclass(frozen=True)
class Occasions:
    """Effects that are drawn anew for each value of a column."""

    column: str
    etas: Sequence[Expression]
    omega: Any


class _Implied(dict[str, Endpoint]):
    """The endpoints that `prediction`, `error` and `likelihood` stand for."""


def is_on(state: Expression) -> Expression:
    """1 while a compartment that records turn on and off is on."""
    return sp.Symbol(f"{state} is on")


@dataclass(frozen=True, eq=False)
class Model:
    """Symbols are matched by name. `t` is time, and a name that nothing defines is a data column.

    `parameters` gives numbers or expressions, which may use etas, columns, states and each other.
    `odes` gives each state's derivative; a record's CMT counts them in that order, from 1.
    `prediction` and `error` make one normal endpoint; or else `endpoints` gives them by name, and
    `correlations` those of their residuals by pairs of names. `rules` names the tool whose rules
    the records follow.
    """

    etas: Sequence[Expression]
    omega: Any
    prediction: Expression = field(default=None, metadata=FORMULA)
    error: ErrorModel | None = field(default=None, metadata=FORMULA)
    parameters: Mapping[Expression, Expression] = field(default_factory=dict, metadata=FORMULA)
    odes: Mapping[Expression, Expression] = field(default_factory=dict, metadata=FORMULA)
    initial: Mapping[Expression, Expression] = field(default_factory=dict, metadata=FORMULA)
    dosing: Mapping[Expression, Dosing] = field(default_factory=dict, metadata=FORMULA)
    occasions: Occasions | None = None
    covariates: Literal["next", "previous"] | None = None
    """Whose covariates apply between two records, if not by the rules."""
    places: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Where each name is first used, for messages."""
    likelihood: Likelihood | None = field(default=None, metadata=FORMULA)
    endpoints: Mapping[str, Endpoint] = field(default_factory=dict)
    correlations: Mapping[tuple[str, str], Expression] | SharedErrors | None = field(
        default=None, metadata=FORMULA
    )
    rules: str = "etaproof"
    calls: Calls | None = field(default=None, metadata=FORMULA, repr=False)
    switched: Mapping[Expression, bool] = field(default_factory=dict, repr=False)
    """The states that records turn on and off, and whether each starts on."""
    labels: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What reports call the etas that have only numbers for names."""

    def __post_init__(self) -> None:
        def put(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        put("etas", tuple(map(plain_symbol, self.etas)))
        put("omega", _covariance(self.omega, self.etas))
        put("endpoints", self._endpoints())
        for name in ("prediction", "error", "likelihood", "correlations", "calls"):
            put(name, mapped(getattr(self, name), plain_expression, name))
        for name in ("parameters", "odes", "initial", "dosing"):
            plain = mapped(getattr(self, name), plain_expression, name)
            put(name, {plain_symbol(key): value for key, value in plain.items()})
        if own := self.occasions:
            etas = tuple(map(plain_symbol, own.etas))
            put("occasions", Occasions(own.column, etas, _covariance(own.omega, etas)))
        self._require_consistent()

    def _endpoints(self) -> Mapping[str, Endpoint]:
        if self.endpoints and not isinstance(self.endpoints, _Implied):
            if any(part is not None for part in (self.prediction, self.error, self.likelihood)):
                raise InputError("with endpoints, a model takes no prediction, error or likelihood")
            if not isinstance(self.endpoints, Mapping) or not all(
                isinstance(endpoint, Endpoint) for endpoint in self.endpoints.values()
            ):
                raise InputError("endpoints must be a dict of names and endpoints, such as Normal")
            return mapped(self.endpoints, plain_expression, "endpoints")
        prediction = plain_expression(self.prediction, "the prediction")
        own: dict[str, Endpoint] = {}
        if self.likelihood:
            own["likelihood"] = replace(self.likelihood, prediction=prediction)
        own["prediction"] = Normal(prediction, self.error)  # type: ignore[arg-type]
        return _Implied({name: mapped(part, plain_expression) for name, part in own.items()})

    def changed(self, change: Callable[[Expression], Expression]) -> Model:
        """With this done to each of its expressions."""
        model = mapped(self, lambda expression, _: change(expression))
        if isinstance(self.endpoints, _Implied):
            return model
        return replace(model, endpoints=mapped(self.endpoints, lambda e, _: change(e)))

    def refuse(self, name: object, problem: str) -> NoReturn:
        place = self.places.get(str(name))
        raise InputError(f"{place}: {problem}" if place else problem)

    def _require_consistent(self) -> None:
        occasional = self.occasions.etas if self.occasions else ()
        seen = {TIME}
        for name in (*self.etas, *occasional, *self.parameters, *self.odes):
            if name in seen:
                self.refuse(name, f"{name} is defined twice" if name != TIME else "t is time")
            seen.add(name)
        sizes = len(self.etas), len(self.odes) + len(self.integrals), len(self.endpoints)
        if np.greater(sizes, (MOST_ETAS, MOST_STATES, MOST_ENDPOINTS)).any():
            raise InputError(
                f"a model may have {MOST_ETAS} etas and {MOST_STATES} states at most, and "
                f"{MOST_ENDPOINTS} endpoints"
            )
        if self.covariates not in (None, "next", "previous"):
            self.refuse("covariates", "covariates must be next or previous")
        if not isinstance(self.rules, str) or self.rules not in RULES:
            self.refuse("rules", f"rules must be one of {', '.join(RULES)}")
        for state in (*self.initial, *self.dosing):
            if state not in self.odes:
                self.refuse(state, f"{state} is no state; there are {list(self.odes)}")
        fixed = [*self.initial.values(), *self.dosing_expressions]
        for name in self.inputs_of(fixed) & self.odes.keys():
            self.refuse(
                name, f"an initial amount or a dosing parameter depends on the state {name}"
            )
        is_correlated = self.shared_errors or self.autocorrelations
        for name, endpoint in self.endpoints.items():
            if (self.integrals or is_correlated) and self.varies_with_eta([endpoint.when]):
                self.refuse(name, f"the data alone must say which observations are of {name}")

    @cached_property
    def tool_rules(self) -> Rules:
        rules = RULES[self.rules]
        return replace(rules, covariates=self.covariates or rules.covariates)

    @cached_property
    def _inputs(self) -> dict[Expression, frozenset[Expression]]:
        uses = {name: symbols_in(value) for name, value in self.parameters.items()}
        inputs: dict[Expression, frozenset[Expression]] = {}
        try:
            for name in TopologicalSorter(uses).static_order():
                own = (inputs[part] for part in uses[name]) if name in uses else [[name]]
                inputs[name] = frozenset().union(*own)
        except CycleError as error:
            circle = error.args[1]
            self.refuse(
                circle[0], f"these are defined by each other: {', '.join(map(str, circle[1:]))}"
            )
        return inputs

    def inputs_of(self, expressions: Iterable[Expression]) -> set[Expression]:
        """The etas, states, columns and time that they depend on, through any definitions."""
        inputs = self._inputs
        return {i for e in expressions for s in symbols_in(e) for i in inputs.get(s, [s])}

    @cached_property
    def called(self) -> set[Expression]:
        """The symbols that only a call gives."""
        return self.calls.symbols(list(self.odes)) if self.calls else set()

    @cached_property
    def _from_solver(self) -> set[Expression]:
        return {*self.etas, *self.odes, *self.integrals, *self.called}

    def varies_with_eta(self, expressions: Iterable[Expression]) -> bool:
        """Or may do so, through the amounts or a call."""
        return not self._from_solver.isdisjoint(self.inputs_of(expressions))

    def columns_of(self, expressions: Iterable[Expression]) -> list[Expression]:
        """What the records must give, but for time."""
        own = self.inputs_of(expressions) - self._from_solver - {TIME}
        return sorted(own, key=lambda symbol: symbol.name)

    @cached_property
    def columns(self) -> list[Expression]:
        """Every data column that the model reads."""
        every = [*self.odes.values(), *self.initial.values(), *self.dynamics]
        own = self.columns_of([*every, *self.dosing_expressions, *self.observables])
        return [name for name in own if name not in {ENDPOINT, *map(is_on, self.switched)}]

    @cached_property
    def observables(self) -> list[Expression]:
        """What is evaluated at each observation."""
        own = (e for endpoint in self.endpoints.values() for e in endpoint.expressions)
        return [*own, *expressions_in(self.shared_errors)]

    @cached_property
    def dosing_expressions(self) -> list[Expression]:
        return list(expressions_in(self.dosing))

    @cached_property
    def dynamics(self) -> list[Expression]:
        """What is evaluated between records."""
        return [*self.slopes.values(), *expressions_in(self.calls)]

    @cached_property
    def integrals(self) -> dict[Expression, Expression]:
        return {k: v for own in self.endpoints.values() for k, v in own.integrals.items()}

    @cached_property
    def slopes(self) -> dict[Expression, Expression]:
        """The derivatives of the states that anything depends on."""
        every = {**self.odes, **self.integrals}
        for state in filter(self.is_fed, self.switched):
            every[state] *= is_on(state)
        used = [*self.observables, *self.dosing_expressions, *self.initial.values()]
        used += expressions_in(self.calls)
        if self.calls:  # a dose into any state may have a call, which changes later ones
            used += [k for k in self.odes if self.switched.get(k, True) or not self.is_fed(k)]
        needed: list[Expression] = []
        while True:
            inputs = self.inputs_of([*used, *(every[state] for state in needed)])
            found = [state for state in every if {state, amount_before(state)} & inputs]
            if found == needed:
                return {state: every[state] for state in needed}
            needed = found

    @cached_property
    def accumulators(self) -> list[Expression]:
        """The states that only add up, such as an AUC. They have no steady state, and need none."""
        found: list[Expression] = []
        while True:
            used = self.inputs_of(slope for k, slope in self.slopes.items() if k not in found)
            if not (more := [k for k in self.slopes if k not in used and k not in found]):
                return found
            found += more

    @cached_property
    def has_lag(self) -> bool:
        return any(dosing.lag != 0 for dosing in self.dosing.values())

    def is_called(self, expressions: Iterable[Expression]) -> bool:
        """Whether they rest on something that only a call gives."""
        return not self.called.isdisjoint(self.inputs_of(expressions))

    def is_fed(self, state: Expression, empty: Iterable[Expression] = ()) -> bool:
        """Whether it can gain anything but doses, while it and the `empty` states hold nothing."""
        zeros = dict.fromkeys([state, *empty], sp.S.Zero)
        try:
            return bool(substituted(zeros, [self.odes[state]], self.parameters)[0][0] != 0)
        except TypeError, ValueError:  # SymPy will not compare what has no value there
            return True

    @cached_property
    def shared_errors(self) -> SharedErrors | None:
        given = self.correlations
        if isinstance(given, SharedErrors):
            return given
        return between_endpoints(given, self.endpoints) if given else None

    @cached_property
    def autocorrelations(self) -> dict[int, Expression]:
        """By the endpoint's number."""
        return {
            k: own.error.autocorrelation
            for k, own in enumerate(self.endpoints.values())
            if isinstance(own, Normal) and own.error.autocorrelation is not None
        }

    @cached_property
    def taken_at_population(self) -> list[Expression]:
        """The parts of the residual error that have no interaction."""
        own = [e for endpoint in self.endpoints.values() for e in endpoint.taken_at_population]
        shared = self.shared_errors
        return own + list(expressions_in(shared if shared and not shared.interaction else None))

    @cached_property
    def has_information(self) -> bool:
        """Otherwise only the Hessian is defined."""
        parts = [endpoint.without_information for endpoint in self.endpoints.values()]
        return all(part is not None and not self.varies_with_eta(part) for part in parts)

    def with_occasions(self, levels: Sequence[float]) -> Model:
        """The same model with etas of its own for each occasion."""
        if self.occasions is None:
            return self
        column, shared = sp.Symbol(self.occasions.column), self.occasions.etas
        if (total := len(self.etas) + len(levels) * len(shared)) > MOST_ETAS:
            raise InputError(
                f"{column} has {len(levels)} values, for {total} etas; the limit is {MOST_ETAS}"
            )
        own = {(eta, level): sp.Symbol(f"{eta}[{level:g}]") for level in levels for eta in shared}
        chosen = {
            eta: sp.Add(*(sp.Piecewise((own[eta, k], sp.Eq(column, k)), (0, True)) for k in levels))
            for eta in shared
        }
        omega, d = np.zeros((total, total)), len(self.etas)
        omega[:d, :d] = self.omega
        omega[d:, d:] = np.kron(np.eye(len(levels)), self.occasions.omega)
        changes = {"etas": [*self.etas, *own.values()], "parameters": {**self.parameters, **chosen}}
        return replace(self, omega=omega, occasions=None, **changes)  # type: ignore[arg-type]


def compartments(
    *,
    cl: Expression,
    v: Expression,
    ka: Expression = None,
    q2: Expression = None,
    v2: Expression = None,
    q3: Expression = None,
    v3: Expression = None,
) -> dict[Expression, Expression]:
    """The `odes` of a usual model. Its states are depot, central, peripheral2 and peripheral3."""
    depot, central = sp.symbols("depot central")
    odes = {central: -cl / v * central}
    if ka is not None:
        odes = {depot: -ka * depot, central: odes[central] + ka * depot}
    for number, flow, volume in ((2, q2, v2), (3, q3, v3)):
        if (flow is None) != (volume is None):
            raise InputError(f"a peripheral compartment needs both q{number} and v{number}")
        if flow is not None:
            outer = sp.Symbol(f"peripheral{number}")
            odes[outer] = flow / v * central - flow / volume * outer
            odes[central] -= odes[outer]
    return odes


def _covariance(omega: Any, etas: Sequence[Expression]) -> Floats:
    """A flat list is the diagonal."""
    if not etas:
        return np.zeros((0, 0))
    array = floats("omega", omega)
    array = population_covariance(np.diag(np.atleast_1d(array)) if array.ndim < 2 else array)
    if len(array) != len(etas):
        raise InputError(f"omega is {len(array)}×{len(array)}, and there are {len(etas)} etas")
    return array
