"""A run's structural and error models as equations, with its estimates."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.wording import counted
from etaproof.documents.blocks import Block, Cell, Heading, Math, Table
from etaproof.documents.plain import number
from etaproof.explaining.model_definitions import Definitions, Indicator, shown_name
from etaproof.explaining.model_notation import condition, equation, formula, joined, words
from etaproof.numerics.model.continuous import Normal
from etaproof.numerics.model.endpoints import Endpoint, Likelihood
from etaproof.numerics.model.expressions import FORMULA, expressions_in
from etaproof.runs.own_names import column_names, own_name
from etaproof.runs.run import Fit, Step

_MOST_DEFINITIONS = 400  # a loop that is written out gives thousands
_F, _PREDICTION = sp.Symbol("f"), sp.Symbol("the prediction")
_DOSING = {"lag": 0, "bioavailability": 1, "rate": None, "duration": None}


def model_section(step: Step) -> Iterator[Block]:
    yield Heading(2, "Model")
    if not step.fits:
        why = f": {step.why_no_fits}" * bool(step.why_no_fits)
        yield f"The model is not given here, since the audit did not evaluate one{why}."
    estimates: dict[Expression, Expression] = {}
    first: list[Block] = []
    for k, fit in enumerate(step.fits, 1):
        if len(fit.model.parameters) > _MOST_DEFINITIONS:
            count = counted(len(fit.model.parameters), "assignment")
            yield f"The model's code runs to {count}, which are too many to set out here."
            break
        own = _Equations(step, fit)
        blocks, estimates = list(own.blocks()), estimates | own.definitions.estimates
        if len(step.fits) > 1:
            yield Heading(3, f"Submodel {k}")
            yield from _share(fit)
        if first:
            yield "It has the equations of submodel 1, but for these:"
            blocks = _differences(blocks, first)
        yield from blocks
        first = first or blocks
    yield from _estimates(step, estimates)


def _share(fit: Fit) -> Iterator[str]:
    if fit.share is not None and np.ptp(fit.share) == 0:
        yield f"A subject belongs to it with the prior probability {fit.share[0]:.6g}."


def _differences(blocks: list[Block], first: list[Block]) -> list[Block]:
    """Every line of an equation of which any line differs."""
    groups: list[dict[str, list[Block]]] = [{}, {}]
    for group, own in zip(groups, (blocks, first), strict=True):
        left = ""
        for line in (block for block in own if isinstance(block, Math)):
            left = line.text.partition(" = ")[0] if line.text[0] != " " else left
            group.setdefault(left, []).append(line)
    return [line for k, lines in groups[0].items() if lines != groups[1].get(k) for line in lines]


class _Equations:
    def __init__(self, step: Step, fit: Fit) -> None:
        self.model = model = fit.model
        self.states = [state for state in model.odes if state in model.slopes]
        self.dosing = [
            (name, state, value)
            for state in self.states
            if state in model.dosing
            for name, usual in _DOSING.items()
            if (value := getattr(model.dosing[state], name)) != usual
            and str(value) != "DOSE.LENGTH"  # which only repeats the data
        ]
        roots = [
            *(value for *_, value in self.dosing),
            *(model.odes[state] for state in self.states),
            *(model.initial[state] for state in self.states if state in model.initial),
            *expressions_in(model.endpoints),
        ]
        names = column_names(fit.records).items()
        self.columns = {k: re.sub('(.*) == "(.*)"', r"[\1 = \2]", name) for k, name in names}
        self.definitions = Definitions(model, roots, self.columns)
        self.written: list[Expression] = []

    def _equation(self, left: Math, value: Expression) -> Iterator[Math]:
        self.written.append(plain := self.definitions.plain(value))
        return equation(left, plain)

    def _of(self, word: str, inner: Math) -> Math:
        return Math(f"{word}({inner.text})", rf"\text{{{word}}}\left({inner.latex}\right)")

    def _name(self, symbol: Expression) -> Math:
        return formula(self.definitions.plain(symbol))

    def blocks(self) -> Iterator[Block]:
        model, equations = self.model, self.definitions.equations
        kinetics, errors = list(self._kinetics()), list(self._errors())
        used = set().union(*(value.free_symbols for value in self.written))
        for name in reversed(equations):
            used |= equations[name].free_symbols if name in used else set()
        amounts = {self.definitions.plain(state) for state in self.states}
        parts: list[list[Block]] = [[], []]
        for name, value in equations.items():
            amounts |= {name} if value.free_symbols & amounts else set()
        for name in sorted(used & equations.keys(), key=self.definitions.places.__getitem__):
            parts[name in amounts] += equation(formula(name), equations[name])
        if parts[0]:
            yield "As etaproof reads the run's model, a subject with the random effects η has"
        yield from (*parts[0], *kinetics)
        yield from ["The quantities that follow from the amounts are"] * bool(parts[1])
        yield from (*parts[1], *errors)
        columns = sorted({k for k in self.columns.values() if sp.Symbol(k) in used})
        remarks = {
            f"The dataset gives {', '.join(columns)}.": columns,
            "A numbered input is a covariate or a regressor of the dataset.": any(
                name.startswith("input ") for name in columns
            ),
            "A condition in square brackets is 1 where it holds, and 0 elsewhere.": any(
                value.has(Indicator) for value in (*self.written, *equations.values())
            )
            or any(name.startswith("[") for name in columns),
            "The dataset's records may turn compartments on and off.": model.switched.keys()
            & {*self.states},
            "The code also runs at times between records, or keeps values from one record to the "
            "next, in ways that these equations do not show.": model.calls
            or any(own.name.startswith("previous ") for own in used),
            "Some residuals are correlated, which these equations do not show.": model.shared_errors
            or model.autocorrelations,
        }
        yield from filter(None, [" ".join(text for text, holds in remarks.items() if holds)])

    def _kinetics(self) -> Iterator[Block]:
        if not self.states:
            return
        yield "Between doses, the amounts in the compartments change with time t as"
        for state in self.states:
            own = self._name(state)
            text = own.text if own.text.startswith("A(") or len(own.text) < 4 else f"({own.text})"
            left = Math(f"d{text}/dt", rf"\frac{{d\,{own.latex}}}{{dt}}")
            yield from self._equation(left, self.model.odes[state])
        initial = {k: v for k, v in self.model.initial.items() if k in self.states and v != 0}
        if initial or self.dosing:
            yield "The amounts start at 0, and doses enter in full as the data give them, but for"
        for state, value in initial.items():
            yield from self._equation(self._of("initial", self._name(state)), value)
        for name, state, value in self.dosing:
            yield from self._equation(self._of(name, self._name(state)), value)

    def _errors(self) -> Iterator[Block]:
        endpoints = self.model.endpoints
        for k, (name, own) in enumerate(endpoints.items()):
            which = "An observation y" if not k else "Any other observation y"
            if own.when != 1:
                yield f"{which} belongs to the endpoint {name} where"
                when = self.definitions.plain(sp.Ne(own.when, 0, evaluate=False))
                self.written.append(when)
                yield condition(when)
                which = "It then"
            yield from self._endpoint(which, own)
            if own.when == 1:
                break

    def _endpoint(self, which: str, own: Endpoint) -> Iterator[Block]:
        if isinstance(own, Normal):
            is_log = own.error.log_scale
            how = "has a log that is normal about log f" if is_log else "is normal about f"
            yield f"{which} {how}, with"
            yield from self._equation(formula(_F), own.prediction)
            variance = self.definitions.plain(own.variance)
            self.written.append(variance)
            left = self._of("Var", Math("log y", r"\log y") if is_log else Math("y", "y"))
            prediction = self.definitions.plain(own.prediction)
            if own.error.variance is None:
                variance = self.definitions.plain(Normal(_PREDICTION, own.error).variance)
                prediction = self.definitions.plain(_PREDICTION)
            is_part = not prediction.is_Number
            yield from equation(left, variance.xreplace({prediction: _F} if is_part else {}))
        elif isinstance(own, Likelihood):
            yield f"{which} has a likelihood of the model's own:"
            yield from self._equation(
                joined(Math("−2", "-2"), words("log likelihood")), own.deviance
            )
        else:
            yield f"{which} is of the kind {type(own).__name__.lower()}, with"
            for field in (f for f in fields(own) if f.metadata == FORMULA and f.name != "when"):
                values = list(expressions_in(getattr(own, field.name)))
                for k, value in enumerate(values, 1):
                    label = field.name.replace("_", " ") + f" {k}" * (len(values) > 1)
                    yield from self._equation(words(label), value)


def _estimates(step: Step, estimates: Mapping[Expression, Expression]) -> Iterator[Block]:
    def numbers_in(symbol: Expression) -> list[str]:
        parts = own_name(symbol).replace(",", "(").rstrip(")").split("(")
        return [part.zfill(4).replace("THETA", "") for part in parts] if len(parts) > 1 else []

    rows: list[list[Cell]] = [
        [formula(sp.Symbol(shown_name(k))), own_name(k), number(float(estimates[k]), ".7g")]
        for k in sorted(estimates, key=numbers_in)
    ]
    if rows:
        yield "The run's final estimates and fixed values are"
        is_renamed = any(shown_name(k) != own_name(k) for k in estimates)
        header = ["Symbol", "In the run", "Value"] if is_renamed else ["Name", "Value"]
        yield Table([header, *(row[-len(header) :] for row in rows)])
    if not len(omega := step.omega.value):
        return
    etas = step.fits[0].model.etas if step.fits else map(sp.Symbol, step.names)
    symbols = [formula(sp.Symbol(shown_name(eta))) for eta in etas][: len(omega)]
    yield "The random effects η are normal about 0. Their covariance Ω has the variances"
    rows = [
        [symbol, label, number(value, ".7g")]
        for symbol, label, value in zip(symbols, step.shown, omega.diagonal(), strict=True)
    ]
    yield Table([["Symbol", "In the run", "Variance"], *rows])
    pairs = np.argwhere(np.tril(omega, -1)).tolist()
    yield "and these covariances; any others are 0." if pairs else "and no covariances."
    if pairs:
        rows = [[symbols[j], symbols[i], number(omega[i, j], ".7g")] for i, j in pairs]
        yield Table([["Of", "With", "Covariance"], *rows])
