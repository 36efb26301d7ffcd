"""A nonlinear mixed-effects model with its population parameters, as SymPy expressions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any, Literal, NoReturn

import numpy as np
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.arithmetic.evaluator import is_supported
from etaproof.numerics.inputs import Floats, floats, population_covariance

TIME = sp.Symbol("t")
MOST_ETAS, MOST_STATES, DEEPEST_DEFINITION = 64, 50, 100


@dataclass(frozen=True)
class Dosing:
    """How doses enter one compartment."""

    lag: Expression = 0
    bioavailability: Expression = 1
    rate: Expression = None
    """For records with RATE = −1."""
    duration: Expression = None
    """For records with RATE = −2."""


@dataclass(frozen=True)
class ErrorModel:
    """`additive` and `proportional` are variances, and may be expressions."""

    additive: Expression = 0
    proportional: Expression = 0
    combined: Literal["variances", "sds"] = "variances"
    """Which of the two add up, where there are both."""
    variance: Expression = None
    """Any other residual variance, in place of the above."""
    log_scale: bool = False
    """The error is on log DV, about the log of the prediction. DV itself is not logged."""
    interaction: bool = True
    """Without it, the variance is taken at η = 0."""


@dataclass(frozen=True)
class Likelihood:
    """For observations that are not normal about the prediction, such as counts."""

    deviance: Expression
    """−2 log likelihood of one observation. It may use the column DV."""
    applies: Expression = 1
    """Not 0 for the observations that it is for. The others follow the error model."""


@dataclass(frozen=True)
class Occasions:
    """Effects that are drawn anew for each value of a column."""

    column: str
    etas: Sequence[Expression]
    omega: Any


@dataclass(frozen=True, eq=False)
class Model:
    """Symbols are matched by name. `t` is time, and a name that nothing defines is a data column.

    `parameters` gives numbers or expressions, which may use etas, columns, states and each other.
    `odes` gives each state's derivative; a record's CMT counts them in that order, from 1.
    """

    etas: Sequence[Expression]
    omega: Any
    prediction: Expression
    error: ErrorModel
    parameters: Mapping[Expression, Expression] = field(default_factory=dict)
    odes: Mapping[Expression, Expression] = field(default_factory=dict)
    initial: Mapping[Expression, Expression] = field(default_factory=dict)
    dosing: Mapping[Expression, Dosing] = field(default_factory=dict)
    occasions: Occasions | None = None
    covariates: Literal["next", "previous"] = "next"
    """Whose covariates apply between two records. NONMEM takes the next one's."""
    places: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Where each name is first used, for messages."""
    likelihood: Likelihood | None = None

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {"etas": tuple(map(_symbol, self.etas))}
        tidy["omega"] = _covariance(self.omega, tidy["etas"])
        tidy["prediction"] = _expression(self.prediction, "the prediction")
        for name in ("parameters", "odes", "initial"):
            given = getattr(self, name).items()
            tidy[name] = {_symbol(k): _expression(value, f"{name}[{k}]") for k, value in given}
        tidy["dosing"] = {
            _symbol(k): _tidied(d, vars(d), f"dosing[{k}]") for k, d in self.dosing.items()
        }
        if not isinstance(self.error, ErrorModel):
            raise InputError(f"error must be an ErrorModel, not {type(self.error).__name__}")
        tidy["error"] = _tidied(self.error, ("additive", "proportional", "variance"), "error")
        if self.likelihood:
            tidy["likelihood"] = _tidied(self.likelihood, vars(self.likelihood), "likelihood")
        if occasions := self.occasions:
            etas = tuple(map(_symbol, occasions.etas))
            tidy["occasions"] = Occasions(
                occasions.column, etas, _covariance(occasions.omega, etas)
            )
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        self._require_consistent()

    def refuse(self, name: object, problem: str) -> NoReturn:
        place = self.places.get(str(name))
        raise InputError(f"{place}: {problem}" if place else problem)

    def _require_consistent(self) -> None:
        names = [
            *self.etas,
            *(self.occasions.etas if self.occasions else ()),
            *self.parameters,
            *self.odes,
        ]
        seen = {TIME}
        for name in names:
            if name in seen:
                self.refuse(name, f"{name} is defined twice" if name != TIME else "t is time")
            seen.add(name)
        if len(self.etas) > MOST_ETAS or len(self.odes) > MOST_STATES:
            raise InputError(f"a model may have {MOST_ETAS} etas and {MOST_STATES} states at most")
        if self.covariates not in ("next", "previous") or self.error.combined not in (
            "variances",
            "sds",
        ):
            raise InputError("covariates must be next or previous, and combined variances or sds")
        if self.error.variance is not None and (self.error.additive or self.error.proportional):
            raise InputError(
                "the error has a variance, so it takes no additive or proportional part"
            )
        for part in (self.error.additive, self.error.proportional):
            if part.is_negative:
                raise InputError(f"the error has the variance {float(part):g}, which is negative")
        for state in (*self.initial, *self.dosing):
            if state not in self.odes:
                self.refuse(state, f"{state} is no state; there are {list(self.odes)}")
        fixed = [*self.initial.values(), *self.dosing_expressions]
        for name in self.inputs_of(fixed) & self.odes.keys():
            self.refuse(
                name, f"an initial amount or a dosing parameter depends on the state {name}"
            )

    @cached_property
    def _inputs(self) -> dict[Expression, frozenset[Expression]]:
        uses = {name: value.free_symbols for name, value in self.parameters.items()}
        inputs, depths = dict[Expression, frozenset[Expression]](), dict[Expression, int]()
        try:
            for name in TopologicalSorter(uses).static_order():
                parts = uses.get(name)
                depths[name] = 1 + max((depths[part] for part in parts or ()), default=0)
                if depths[name] > DEEPEST_DEFINITION:
                    self.refuse(
                        name, f"{name} rests on over {DEEPEST_DEFINITION} levels of definitions"
                    )
                inputs[name] = (
                    frozenset([name])
                    if parts is None
                    else frozenset().union(*(inputs[part] for part in parts))
                )
        except CycleError as error:
            circle = error.args[1]
            self.refuse(
                circle[0], f"these are defined by each other: {', '.join(map(str, circle[1:]))}"
            )
        return inputs

    def inputs_of(self, expressions: Iterable[Expression]) -> set[Expression]:
        """The etas, states, columns and time that they depend on, through any definitions."""
        inputs = self._inputs
        return {
            i
            for e in expressions
            for symbol in e.free_symbols
            for i in inputs.get(symbol, [symbol])
        }

    def columns_of(self, expressions: Iterable[Expression]) -> list[Expression]:
        return sorted(self.inputs_of(expressions) - {TIME, *self.etas, *self.odes}, key=str)

    @property
    def columns(self) -> list[Expression]:
        """Every data column that the model reads."""
        return self.columns_of([*self.dynamics, *self.dosing_expressions, *self.observables])

    @property
    def observables(self) -> list[Expression]:
        """What is evaluated at each observation."""
        own = vars(self.likelihood).values() if self.likelihood else ()
        return [self.prediction, self.variance, *own]

    @property
    def dosing_expressions(self) -> list[Expression]:
        return [
            e for dosing in self.dosing.values() for e in vars(dosing).values() if e is not None
        ]

    @property
    def dynamics(self) -> list[Expression]:
        return [*self.odes.values(), *self.initial.values()]

    @cached_property
    def mean(self) -> Expression:
        """Of an observation, on the scale of its error."""
        return sp.log(self.prediction, evaluate=False) if self.error.log_scale else self.prediction

    @cached_property
    def variance(self) -> Expression:
        error, f = self.error, self.prediction
        if error.variance is not None:
            return error.variance
        if error.combined == "sds":
            return (sp.sqrt(error.additive) + sp.sqrt(error.proportional) * f) ** 2
        return error.additive + error.proportional * sp.Pow(f, 2, evaluate=False)

    def with_occasions(self, levels: Sequence[float]) -> "Model":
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
        omega[:d, :d], omega[d:, d:] = (
            self.omega,
            np.kron(np.eye(len(levels)), self.occasions.omega),
        )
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


def _symbol(name: Any) -> Expression:
    if not isinstance(name, (str, sp.Symbol)):
        raise InputError(f"{name!r} must be a SymPy symbol or a name")
    return sp.Symbol(str(name))


def _expression(value: Any, what: str) -> Expression:
    """With plain symbols, and each float as the decimal that was typed."""
    if isinstance(value, Real) and not isinstance(value, (bool, sp.Basic)):
        value = sp.Float(float(value))
    if not isinstance(value, sp.Expr):
        raise InputError(
            f"{what} must be a SymPy expression or a number, not {type(value).__name__}"
        )
    for node in sp.preorder_traversal(value):
        if not is_supported(node):
            raise InputError(f"{what} holds {node}, which a model cannot use")
    changes = {symbol: _symbol(symbol) for symbol in value.free_symbols}
    return value.xreplace(changes | {n: sp.Rational(repr(float(n))) for n in value.atoms(sp.Float)})


def _tidied(part: Any, names: Iterable[str], what: str) -> Any:
    given = {name: value for name in names if (value := getattr(part, name)) is not None}
    return replace(
        part, **{name: _expression(value, f"{what}.{name}") for name, value in given.items()}
    )


def _covariance(omega: Any, etas: Sequence[Expression]) -> Floats:
    """A flat list is the diagonal."""
    if not etas:
        return np.zeros((0, 0))
    array = floats("omega", omega)
    array = population_covariance(np.diag(np.atleast_1d(array)) if array.ndim < 2 else array)
    if len(array) != len(etas):
        raise InputError(f"omega is {len(array)}×{len(array)}, and there are {len(etas)} etas")
    return array
