"""A Monolix project's observation models: which rows each is for, and its error."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic.evaluator import Formulas
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.continuous import ErrorModel, Normal
from etaproof.numerics.model.endpoints import Endpoint
from etaproof.readers.code.assignments import Program
from etaproof.readers.code.expressions import as_number
from etaproof.readers.files import Unsupported
from etaproof.readers.monolix.dataset import Dataset
from etaproof.readers.monolix.project import Mlxtran, listed

_OUTPUT = sp.Symbol("DATA.OUTPUT")
_VARIANCES: dict[str, Callable[..., Expression]] = {
    "constant": lambda f, a: a**2,
    "proportional": lambda f, b, c=1: (b * f**c) ** 2,
    "combined1": lambda f, a, b, c=1: (a + b * f**c) ** 2,
    "combined2": lambda f, a, b, c=1: a**2 + (b * f**c) ** 2,
}


class Scope(Protocol):
    program: Program

    def value(self, text: object) -> Expression: ...

    def transform(
        self, given: Mapping[str, Any]
    ) -> tuple[Callable[..., Expression], Callable[..., Expression]]: ...


def observation_model(
    project: Mlxtran, data: Dataset, scope: Scope, columns: dict[str, Floats]
) -> dict[str, Endpoint]:
    """Adds the columns that it needs. Any scale but the log one is applied to the data."""
    column, fitted, program = data.used_as("observation")[0], project.settings("FIT"), scope.program
    content, definitions = data.content[column], project.settings("LONGITUDINAL", "DEFINITION")
    types = listed(content.get("yname", content.get("ytype")))
    labels = dict(zip(map(str, listed(content.get("name"))), types, strict=False))
    kinds = [np.array(data.texts(k)) for k in data.used_as("observationtype")]
    raw = np.array([data.numbers(column), data.item("limit", np.nan)])
    scaled, output = np.full(raw.shape, np.nan), np.zeros(raw.shape[1])
    endpoints, models = dict[str, Endpoint](), list(map(str, listed(fitted.get("model"))))
    for k, (source, name) in enumerate(
        zip(map(str, listed(fitted.get("data"))), models, strict=False)
    ):
        program.place, found = project.place(name), definitions.get(name)
        given: dict[str, Any] = found if isinstance(found, dict) else {}
        forward = scope.transform(given)[0]
        prediction, is_log = scope.value(given.get("prediction")), forward is sp.log
        mean = program.define("mean", forward(prediction))
        error = ErrorModel(variance=_variance(scope, given, mean), log_scale=is_log)
        when = as_number(sp.Eq(_OUTPUT, k)) if len(models) > 1 else sp.S.One
        endpoints[name] = Normal(prediction if is_log else mean, error, when=when)
        rows = np.flatnonzero(kinds[0] == labels.get(source, source)) if kinds else slice(None)
        with np.errstate(all="ignore"):
            scaled[:, rows], output[rows] = (
                Formulas({_OUTPUT: raw[:, rows]}, program.definitions)(forward(_OUTPUT)),
                k,
            )
        if (np.isfinite(raw[0, rows]) & ~np.isfinite(scaled[0, rows])).any():
            raise program.refusal(f"an observation lies outside the distribution of {name}")
        scaled[:, rows] = raw[:, rows] if is_log else scaled[:, rows]
    if not endpoints:
        raise Unsupported(f"{project.path} has no <FIT> that pairs data with a model")
    side = data.item("censored")
    limit = np.where(side != 0, scaled[1], np.nan)
    columns |= {"DV": scaled[0], "CENS": side, "LIMIT": limit, str(_OUTPUT): output}
    return endpoints


def _variance(scope: Scope, given: Mapping[str, Any], mean: Expression) -> Expression:
    name, *parameters = given.get("errorModel") or [""]
    try:
        if "autoCorrCoef" not in given:
            return _VARIANCES[name.removesuffix("c")](mean, *map(scope.value, parameters))
    except KeyError, TypeError, AttributeError:
        pass
    raise scope.program.refusal(
        "only the constant, proportional and combined error models are supported"
    )
