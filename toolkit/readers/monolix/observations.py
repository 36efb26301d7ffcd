"""A Monolix project's observation models: which rows each is for, and its error."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
import sympy as sp

from etaproof.derivations.functions import LogPhi
from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.model import ErrorModel, Likelihood
from etaproof.readers.assignments import Program
from etaproof.readers.monolix.dataset import Dataset
from etaproof.readers.monolix.project import Mlxtran, listed
from etaproof.readers.runs import Unsupported

_OUTPUT, _LOW, _HIGH, _IS_BOUNDED = sp.symbols("DATA.OUTPUT DATA.LOW DATA.HIGH DATA.BOUNDED")
_VARIANCES: dict[str, Callable[..., Expression]] = {
    "constant": lambda f, a: a**2,
    "proportional": lambda f, b, c=1: (b * f**c) ** 2,
    "combined1": lambda f, a, b, c=1: (a + b * f**c) ** 2,
    "combined2": lambda f, a, b, c=1: a**2 + (b * f**c) ** 2,
}


class Scope(Protocol):
    program: Program

    def value(self, text: Any) -> Expression: ...

    def transform(
        self, given: Mapping[str, Any]
    ) -> tuple[Callable[..., Any], Callable[..., Any]]: ...


def observation_model(
    project: Mlxtran, data: Dataset, scope: Scope, columns: dict[str, Floats]
) -> tuple[Expression, ErrorModel, Likelihood | None]:
    """Adds the columns that it needs. Several observation types are put on their errors' scales."""
    column, fitted, program = data.used_as("observation")[0], project.settings("FIT"), scope.program
    content, definitions = data.content[column], project.settings("LONGITUDINAL", "DEFINITION")
    types = listed(content.get("yname", content.get("ytype")))
    labels = dict(zip(map(str, listed(content.get("name"))), types, strict=False))
    kinds = [np.array(data.texts(k)) for k in data.used_as("observationtype")]
    raw = np.array([data.numbers(column), data.item("limit", np.nan)])
    scaled, output = np.full(raw.shape, np.nan), np.zeros(raw.shape[1])
    means, variances, models = [], [], list(map(str, listed(fitted.get("model"))))
    for k, (source, name) in enumerate(
        zip(map(str, listed(fitted.get("data"))), models, strict=False)
    ):
        program.place, found = project.place(name), definitions.get(name)
        given: dict[str, Any] = found if isinstance(found, dict) else {}
        forward = scope.transform(given)[0]
        means.append(
            (
                program.define("mean", forward(scope.value(given.get("prediction")))),
                sp.Eq(_OUTPUT, k),
            )
        )
        variances.append((_variance(scope, given, means[-1][0]), sp.Eq(_OUTPUT, k)))
        rows = np.flatnonzero(kinds[0] == labels.get(source, source)) if kinds else slice(None)
        with np.errstate(all="ignore"):
            scaled[:, rows], output[rows] = (
                Formulas({_OUTPUT: raw[:, rows]}, program.definitions)(forward(_OUTPUT)),
                k,
            )
        if (np.isfinite(raw[0, rows]) & ~np.isfinite(scaled[0, rows])).any():
            raise program.refusal(f"an observation lies outside the distribution of {name}")
    if not means:
        raise Unsupported(f"{project.path} has no <FIT> that pairs data with a model")
    mean, variance = (sp.Piecewise(*parts[1:], (parts[0][0], True)) for parts in (means, variances))
    side = data.item("censored")
    is_bounded = (side != 0) & np.isfinite(scaled).all(axis=0)
    columns |= {"DV": scaled[0], "CENS": side * ~is_bounded, str(_OUTPUT): output}
    likelihood = None
    if is_bounded.any():  # such a value is known only to lie between DV and LIMIT
        ends = np.where(is_bounded, np.sort(scaled, axis=0), 0)
        columns |= {str(_LOW): ends[0], str(_HIGH): ends[1], str(_IS_BOUNDED): 1.0 * is_bounded}
        low, high = (
            program.define("end", (end - mean) / sp.sqrt(variance)) for end in (_LOW, _HIGH)
        )
        likelihood = Likelihood(
            -2 * LogPhi(high) - 2 * sp.log(1 - sp.exp(LogPhi(low) - LogPhi(high))), _IS_BOUNDED
        )
    if len(means) == 1 and forward is sp.log:  # then the plots can show it as it was measured
        columns["DV"] = np.where(np.isnan(scaled[0]), np.nan, raw[0])
        return (
            scope.value(given.get("prediction")),
            ErrorModel(variance=variance, log_scale=True),
            likelihood,
        )
    return mean, ErrorModel(variance=variance), likelihood


def _variance(scope: Scope, given: Mapping[str, Any], mean: Expression) -> Expression:
    name, *parameters = given.get("errorModel") or [""]
    try:
        if "autoCorrCoef" not in given:
            return _VARIANCES[name.removesuffix("c")](mean, *map(scope.value, parameters))
    except (KeyError, TypeError, AttributeError):
        pass
    raise scope.program.refusal(
        "only the constant, proportional and combined error models are supported"
    )
