"""Finding the faults that reproduce an implementation's answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from etaproof.conformance.cases import Arguments, Values
from etaproof.conformance.contracts.base import Contract
from etaproof.conformance.faults.entry import Behaviour, Fault, Formula, Symptom, Way, constant
from etaproof.conformance.reference import SAFETY
from etaproof.conformance.rounding import InFloats, in_floats
from etaproof.conformance.trials import Trial
from etaproof.derivations.errors import InputError
from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import matrix
from etaproof.documents.notation import written

type Imitation = Callable[[Trial], tuple[Values, Values]]
"""What a faulty implementation would answer, and the rounding error of that."""

_MOST_EXCUSED = 8
_UNEXPLAINED = 1e-4
"""The share of each discrepancy that a fault may leave unexplained, since the same wrong formula
can be computed in ways that round differently."""


@dataclass(frozen=True)
class Cause:
    fault: Fault
    explains: tuple[str, ...]
    """Outputs by name, "modified" or "trouble"."""
    evidence: str


def diagnose(trials: Sequence[Trial], faults: Sequence[Fault]) -> list[Cause]:
    """Those that explain most come first; then those that are right where the answers are right."""
    contract = trials[0].reference.contract
    amiss = list(dict.fromkeys(what for trial in trials for what in trial.amiss))
    ranked: list[tuple[tuple[int, bool], Cause]] = []
    for fault in faults:
        fits = [
            fit
            for way in fault.ways
            if contract.name in way.contracts
            for fit in _fits(way, contract, trials, amiss)
        ]
        fits.sort(key=lambda fit: (-len(fit.explains), not fit.is_whole))
        best = {what: fit for fit in reversed(fits) for what in fit.explains}
        if best and not (fault.is_last_resort and ranked):
            explains = tuple(what for what in amiss if what in best)
            evidence = "; ".join(dict.fromkeys(best[what].explains[what] for what in explains))
            outputs = len(best.keys() & contract.outputs.keys())
            ranked.append(((-outputs, not fits[0].is_whole), Cause(fault, explains, evidence)))
    return [cause for _, cause in sorted(ranked, key=lambda pair: pair[0])]


def wrong_formulas(way: Formula, contract: Contract) -> dict[str, Expression]:
    """By output, in terms of the contract's arguments alone."""
    if way.outputs:
        return {name: contract.setting.unfolded(formula) for name, formula in way.outputs.items()}
    inputs = {old: contract.setting.unfolded(new) for old, new in way.inputs.items()}
    return {name: output.forms[0].xreplace(inputs) for name, output in contract.outputs.items()}


def described(way: Formula, contract: Contract, name: str) -> str:
    if way.outputs:
        formula = way.outputs[name]
        for symbol in (matrix.K, matrix.S):  # a reader knows these better written out
            formula = formula.xreplace({symbol: matrix.SETTING.definitions[symbol]})
        text = f"{name} is {written(formula)}"
    else:
        formula = sp.Tuple(*way.inputs.values())
        text = ", ".join(
            f"{written(new)} in place of {written(old)}" for old, new in way.inputs.items()
        )
    used = [symbol for symbol in contract.setting.definitions if formula.has(symbol)]
    rights = " and ".join(f"{s} = {written(contract.setting.definitions[s])}" for s in used)
    return f"{text}, where {rights}" if used else text


@dataclass(frozen=True)
class _Fit:
    explains: dict[str, str]
    is_whole: bool
    """The way gives every output as it was returned, the right ones too."""


def _fits(
    way: Way, contract: Contract, trials: Sequence[Trial], amiss: list[str]
) -> Iterator[_Fit]:
    if isinstance(way, Symptom):
        seen = {what: text for what in amiss if (text := way.recognise(trials, what))}
        yield from [_Fit(seen, is_whole=True)] if seen else []
        return
    formulas = wrong_formulas(way, contract) if isinstance(way, Formula) else {}
    returned = [name for name in contract.outputs if any(name in t.errors for t in trials)]
    given = [name for name in returned if name in formulas or not formulas]
    for value in way.constants:
        imitation = _behaving(way, value) if isinstance(way, Behaviour) else _by(formulas, value)
        explained = [
            name for name in given if name in amiss and _reproduces(imitation, trials, name)
        ]
        if explained:
            others = (name for name in given if name not in explained)
            is_whole = all(_reproduces(imitation, trials, name) for name in others)
            yield _Fit(
                {name: _evidence(way, contract, name, value) for name in explained}, is_whole
            )


def _evidence(way: Formula | Behaviour, contract: Contract, name: str, value: Any) -> str:
    if isinstance(way, Behaviour):
        return way.label.format(value)
    return described(way, contract, name) + (
        "" if value is None else f", with {constant} = {value:g}"
    )


def _by(formulas: dict[str, Expression], value: float | None) -> Imitation:
    def imitation(trial: Trial) -> tuple[Values, Values]:
        (point,) = trial.reference.contract.points(trial.case.arguments)
        evaluate = InFloats({**point, constant: np.array(value or 0.0)})
        shapes = trial.reference.shapes
        results = {name: evaluate(formula) for name, formula in formulas.items()}
        return (
            {name: result.value.reshape(shapes[name]) for name, result in results.items()},
            {name: result.typical_error.reshape(shapes[name]) for name, result in results.items()},
        )

    return imitation


def _behaving(way: Behaviour, value: Any) -> Imitation:
    def imitation(trial: Trial) -> tuple[Values, Values]:
        arguments: Arguments = trial.case.arguments
        values = trial.reference.values
        errors: Values = {name: np.zeros(()) for name in values}
        if way.before:
            values, errors = in_floats(trial.reference.contract, way.before(arguments, value), 1)
        return way.after(values, arguments, value) if way.after else values, errors

    return imitation


def _reproduces(imitation: Imitation, trials: Sequence[Trial], name: str) -> bool:
    """No answer may contradict the fault, and a good part of the wrong ones must single it out."""
    answered = [trial for trial in trials if name in trial.errors]
    wrong = sum(name in trial.wrong for trial in answered)
    telling = excused = 0
    for trial in sorted(answered, key=lambda trial: name not in trial.wrong):
        with np.errstate(all="ignore"):
            try:
                values, errors = imitation(trial)
            except Undefined, np.linalg.LinAlgError, InputError:
                continue
            # Where a wrong formula is 0/0, rounding may have given the target any number at all.
            if not np.isfinite(values[name]).all() and (excused := excused + 1) <= _MOST_EXCUSED:
                continue
            scale = trial.reference.scales[name]
            discrepancy = (trial.errors[name] / scale).max()
            own = SAFETY * np.nan_to_num(errors[name], nan=0.0, posinf=np.inf)
            allowed = trial.allowed(name) + own + _UNEXPLAINED * discrepancy * scale
            if not (np.abs(trial.answer.values[name] - values[name]) <= allowed).all():
                return False
            telling += name in trial.wrong and bool((own < trial.errors[name] / 10).any())
    return 4 * telling >= wrong
