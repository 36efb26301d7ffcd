"""One subject in mpmath, a record at a time.

It shares only the model and the derived formulas with the fast path, so each tests the other.
Numbers in the data mean the decimals that they print as.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.functions import LogPhi, Transfer
from etaproof.derivations.prover.claim import Expression
from etaproof.derivations.results import compartments as derived
from etaproof.derivations.results import likelihood
from etaproof.numerics.inference.estimates import Estimates
from etaproof.numerics.kinetics.propagators import ClosedForm, flow_of
from etaproof.numerics.model.model import TIME, Dosing, Model
from etaproof.numerics.model.records import Records

MOST_DIGITS = 100
_MOST_STEPS, _MOST_CYCLES = 40, 5000


@dataclass(frozen=True)
class PreciseMode:
    """In mpmath's numbers."""

    eta: list[Any]
    cov: Any
    """By the expected information."""
    deviance: Any
    error: float
    """How far the fast path's mode is from this one."""


@dataclass(frozen=True)
class _Dose:
    time: Any
    compartment: int
    amount: Any
    duration: Any


def _number(value: float) -> Any:
    return mp.mpf(repr(float(value)))


def _transfer(a: Any, b: Any, t: Any) -> Any:
    return mp.exp(-a * t) * (t if a == b else mp.expm1((a - b) * t) / (a - b))


@lru_cache(maxsize=1024)
def _compiled(expression: Expression) -> tuple[list[Expression], Callable[..., Any]]:
    """Every symbol is replaced by a dummy, so no name that a user chose gets into the source."""
    symbols = list(expression.free_symbols)
    plain = expression.replace(Transfer, sp.Function("transfer")).replace(
        LogPhi, sp.Function("log_phi")
    )
    names = {"transfer": _transfer, "log_phi": lambda x: mp.log(mp.ncdf(x))}
    return symbols, sp.lambdify(symbols, plain, [names, "mpmath"], dummify=True, docstring_limit=0)


class _Scope(dict[Expression, Any]):
    def __init__(
        self, values: Mapping[Expression, Any], definitions: Mapping[Expression, Expression]
    ) -> None:
        super().__init__(values)
        self.definitions = definitions

    def __missing__(self, symbol: Expression) -> Any:
        value = self[symbol] = self(self.definitions[symbol])
        return value

    def __call__(self, expression: Expression) -> Any:
        symbols, function = _compiled(sp.S.Zero + expression)
        return mp.mpf(function(*(self[symbol] for symbol in symbols)))

    def with_(self, values: Mapping[Expression, Any]) -> "_Scope":
        return _Scope({**self, **values}, self.definitions)


class PreciseSubject:
    """Without `closed_forms`, every linear system goes through mpmath's matrix exponential."""

    def __init__(
        self, model: Model, records: Records, subject: int, *, closed_forms: bool = True
    ) -> None:
        self.model, self.records, self.states = model, records, list(model.odes)
        self.rows = np.flatnonzero(records.subject == subject).tolist()
        self.observed = [row for row in self.rows if records.observed[row]]
        flow = flow_of(model) if model.odes else None
        self.is_linear = flow is not None and flow.is_linear
        self.closed = flow if closed_forms and isinstance(flow, ClosedForm) else None
        self.definitions = {**model.parameters, **(self.closed.constants if self.closed else {})}
        self.free = np.flatnonzero(model.omega.diagonal() > 0).tolist()
        self.omega = mp.matrix([[_number(model.omega[i, j]) for j in self.free] for i in self.free])
        self._frozen = None if model.error.interaction else self._moments([0] * len(model.etas))

    def moments(self, eta: Sequence[Any]) -> list[tuple[Any, Any]]:
        """Each observation's mean and variance."""
        own = self._moments(eta)
        return (
            own
            if self._frozen is None
            else [(f, v) for (f, _), (_, v) in zip(own, self._frozen, strict=True)]
        )

    def deviance(self, eta: Sequence[Any]) -> Any:
        varying = mp.matrix([eta[i] for i in self.free])
        total = (varying.T * mp.lu_solve(self.omega, varying))[0]
        for scope in self.scopes(self.moments(eta)):
            total += scope(likelihood.CENSORED if scope[likelihood.side] else likelihood.OBSERVED)
        return total

    def scopes(self, moments: Sequence[tuple[Any, Any]]) -> list[_Scope]:
        """For evaluating a formula of the likelihood at each observation."""
        scopes = []
        for row, (f, v) in zip(self.observed, moments, strict=True):
            y, side = _number(self.records.dv[row]), int(self.records.censored[row])
            y = mp.log(y) if self.model.error.log_scale else y
            scopes.append(
                _Scope(
                    {likelihood.f: f, likelihood.v: v, likelihood.y: y, likelihood.side: side}, {}
                )
            )
        return scopes

    def _moments(self, eta: Sequence[Any]) -> list[tuple[Any, Any]]:
        records, model, found = self.records, self.model, []
        etas = dict(zip(model.etas, map(mp.mpf, eta), strict=True))
        amounts, doses, before, episode = list[Any](), list[_Dose](), _Scope({}, {}), -1
        for row in (row for row in self.rows if self.observed and row <= self.observed[-1]):
            now = _number(records.time[row])
            given = {symbol: _number(values[row]) for symbol, values in records.covariates.items()}
            scope = _Scope({**etas, **given, TIME: now}, self.definitions)
            if records.episode[row] != episode:
                episode, doses = records.episode[row], []
                amounts = [scope(model.initial.get(state, 0)) for state in self.states]
            elif self.states:
                between = scope if model.covariates == "next" else before
                amounts = self._advanced(amounts, doses, between, before[TIME], now)
            if self.states and records.is_dose[row]:
                amounts = self._dosed(amounts, doses, scope, row)
            if records.observed[row]:
                at = scope.with_(dict(zip(self.states, amounts, strict=True)))
                found.append((at(model.mean), at(model.variance)))
            before = scope
        return found

    def _dosed(self, amounts: list[Any], doses: list[_Dose], scope: _Scope, row: int) -> list[Any]:
        """Adds the record's doses to those pending, but gives a bolus without lag at once."""
        records, where, now = self.records, int(self.records.compartment[row]), scope[TIME]
        dosing, code = self.model.dosing.get(self.states[where], Dosing()), records.rate[row]
        amount, lag = (
            _number(records.amount[row]) * scope(dosing.bioavailability),
            scope(dosing.lag),
        )
        rate = scope(dosing.rate) if code == -1 else _number(code)
        duration = scope(dosing.duration) if code == -2 else amount / rate if code else 0
        interval, earlier = _number(records.interval[row]), 0
        if records.steady[row]:
            earlier = int((lag + duration) / interval)
            train = [
                _Dose(now + lag - k * interval, where, amount, duration) for k in range(earlier + 1)
            ]
            amounts = self._trough(
                amounts, lambda a: self._advanced(a, train, scope, now, now + interval)
            )
        is_at_once = not lag and not duration
        turns = (
            k for k in range(-earlier, int(records.additional[row]) + 1) if k or not is_at_once
        )
        doses += [_Dose(now + lag + k * interval, where, amount, duration) for k in turns]
        return [a + amount * (is_at_once and i == where) for i, a in enumerate(amounts)]

    def _trough(self, amounts: list[Any], cycle: Callable[[list[Any]], list[Any]]) -> list[Any]:
        if self.is_linear:
            kept, gain = _affine(cycle, len(amounts))
            return list(mp.lu_solve(mp.eye(len(amounts)) - kept, gain))
        for _ in range(_MOST_CYCLES):
            amounts, before = cycle(amounts), amounts
            if mp.norm(mp.matrix(amounts) - mp.matrix(before)) <= 1e3 * mp.eps * mp.norm(amounts):
                return amounts
        raise InputError(f"no steady state was reached in {_MOST_CYCLES} intervals")

    def _advanced(
        self, amounts: list[Any], doses: Sequence[_Dose], scope: _Scope, start: Any, end: Any
    ) -> list[Any]:
        """A pending bolus counts if it falls at `start` or later, and before `end`."""
        near = mp.eps * 100 * (abs(start) + abs(end))  # 3 × 0.1 is 0.3
        edges = {time for dose in doses for time in (dose.time, dose.time + dose.duration)}
        for a, b in pairwise(
            [start, *sorted(t for t in edges if start + near < t < end - near), end]
        ):
            amounts, rates = list(amounts), [mp.mpf(0)] * len(amounts)
            for dose in doses if b > a else ():
                if not dose.duration and (
                    dose.time == a or (a == start and abs(dose.time - a) <= near)
                ):
                    amounts[dose.compartment] += dose.amount
                elif dose.time < (a + b) / 2 < dose.time + dose.duration:
                    rates[dose.compartment] += dose.amount / dose.duration
            amounts = self._flowed(amounts, rates, scope, a, b) if b > a else amounts
        return amounts

    def _flowed(
        self, amounts: list[Any], rates: list[Any], scope: _Scope, start: Any, end: Any
    ) -> list[Any]:
        inputs = {k: v for k, v in scope.items() if k not in self.definitions}

        def slopes(time: Any, state: Sequence[Any]) -> list[Any]:
            at = _Scope(
                {**inputs, **dict(zip(self.states, state, strict=True)), TIME: time},
                self.definitions,
            )
            return [
                at(slope) + rate
                for slope, rate in zip(self.model.odes.values(), rates, strict=True)
            ]

        if closed := self.closed:
            values = {symbol: scope[symbol] for symbol in closed.constants} | {
                derived.t: end - start
            }
            for i, (amount, rate) in closed.symbols.items():
                values |= {amount: amounts[i], rate: rates[i] + scope(closed.inputs[i])}
            at = _Scope(
                {derived.depot: 0, derived.depot_input: 0, derived.uptake: 0, derived.ka: 1}
                | values,
                {},
            )
            return [at(closed.formulas[i]) for i in range(len(amounts))]
        if not self.is_linear:
            return list(mp.odefun(slopes, start, amounts)(end))
        size, (matrix, constant) = (
            len(amounts),
            _affine(lambda state: slopes(start, state), len(amounts)),
        )
        system = mp.zeros(size + 1)
        system[:size, :size], system[:size, size] = matrix, constant
        return list(mp.expm(system * (end - start)) * mp.matrix([*amounts, 1]))[:size]


def _affine(function: Callable[[list[Any]], list[Any]], size: int) -> tuple[Any, Any]:
    """The matrix and the constant of an affine function."""
    constant = mp.matrix(function([mp.mpf(0)] * size))
    columns = [list(mp.matrix(function(list(mp.eye(size)[:, j]))) - constant) for j in range(size)]
    return mp.matrix(columns).T, constant


def confirmed(estimates: Estimates, index: int, digits: int) -> PreciseMode:
    """Newton steps on central differences. The fast path's Hessian only sets the pace."""
    name = estimates.ids[index]
    if not isinstance(digits, int) or not 1 <= digits <= MOST_DIGITS:
        raise InputError(f"digits must be a whole number from 1 to {MOST_DIGITS}, not {digits!r}")
    if estimates.problem.model.likelihood:
        raise InputError("confirming needs normal errors, and this model has its own likelihood")
    if not estimates.converged[index]:
        raise InputError(f"subject {name} did not converge, so it has no mode to confirm")
    if (
        estimates.problem.root.shape[1] != len(estimates.problem.free)
        or not estimates.problem.root.size
    ):
        raise InputError("confirming needs an omega that is singular only by zero variances")
    with mp.workdps(3 * digits // 2 + 15):
        subject = PreciseSubject(estimates.problem.model, estimates.records, index)
        free, h = subject.free, mp.mpf(10) ** -(digits // 2 + 5)
        pace = mp.matrix(estimates.covariance("hessian")[index][np.ix_(free, free)].tolist())
        eta = list(map(mp.mpf, estimates.eta[index].tolist()))

        def nudged(i: int, sign: int) -> list[Any]:
            return [value + sign * h * (k == i) for k, value in enumerate(eta)]

        for _ in range(_MOST_STEPS):
            slope = [
                (subject.deviance(nudged(i, 1)) - subject.deviance(nudged(i, -1))) / (4 * h)
                for i in free
            ]
            step = pace * mp.matrix(slope)
            for i, change in zip(free, step, strict=True):
                eta[i] -= change
            if mp.norm(step) < mp.mpf(10) ** -(digits + 2):
                break
        else:
            raise ArithmeticError(
                f"subject {name}'s mode was not confirmed: the steps do not settle"
            )
        sides = [
            [mp.matrix(subject.moments(nudged(i, s)) or [(0, 0)]) for s in (1, -1)] for i in free
        ]
        slopes = [(up - down) / (2 * h) for up, down in sides]
        cov = _expected_covariance(subject, subject.moments(eta), slopes)
        error = max(abs(a - b) for a, b in zip(eta, estimates.eta[index].tolist(), strict=True))
        return PreciseMode(eta, cov, subject.deviance(eta), float(error))


def _expected_covariance(
    subject: PreciseSubject, moments: list[tuple[Any, Any]], slopes: list[Any]
) -> Any:
    precision = subject.omega**-1
    for k, scope in enumerate(subject.scopes(moments)):
        weights = [scope(likelihood.MEAN_WEIGHT), scope(likelihood.VARIANCE_WEIGHT)]
        if scope[likelihood.side]:
            term = lambda f, scope=scope: scope.with_({likelihood.f: f})(likelihood.CENSORED)  # noqa: E731
            weights = [mp.diff(term, scope[likelihood.f], 2) / 2, 0]
        for part, weight in enumerate(weights):
            column = mp.matrix([slope[k, part] for slope in slopes])
            precision += weight * column * column.T
    inverse, cov = precision**-1, mp.zeros(len(subject.model.etas))
    for a, i in enumerate(subject.free):
        for b, j in enumerate(subject.free):
            cov[i, j] = inverse[a, b]
    return cov
