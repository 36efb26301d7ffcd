"""The checked reference for empirical Bayes estimates and shrinkage in mixed-effects models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from etaproof.derivations.errors import InputError as InputError

if TYPE_CHECKING:
    from etaproof.auditing.audits import audit as audit
    from etaproof.auditing.audits import example_run as example_run
    from etaproof.conformance.case_sets import write_cases as write_cases
    from etaproof.conformance.checking import check as check
    from etaproof.conformance.grading import grade as grade
    from etaproof.derivations.prover.verdicts import prove as prove
    from etaproof.diagnostics.diagnoses import diagnose as diagnose
    from etaproof.estimating import estimate as estimate
    from etaproof.explaining.methods import methods as methods
    from etaproof.explaining.results import explain as explain
    from etaproof.numerics.gaussian.correlation import correlation as correlation
    from etaproof.numerics.gaussian.correlation import (
        leave_one_out_correlation as leave_one_out_correlation,
    )
    from etaproof.numerics.gaussian.linear import information_posterior as information_posterior
    from etaproof.numerics.gaussian.linear import linear_posterior as linear_posterior
    from etaproof.numerics.gaussian.posterior import posterior as posterior
    from etaproof.numerics.gaussian.scalar import scalar_posterior as scalar_posterior
    from etaproof.numerics.gaussian.shrinkage import Convention as Convention
    from etaproof.numerics.gaussian.shrinkage import shrinkage as shrinkage
    from etaproof.numerics.model.model import Dosing as Dosing
    from etaproof.numerics.model.model import ErrorModel as ErrorModel
    from etaproof.numerics.model.model import Likelihood as Likelihood
    from etaproof.numerics.model.model import Model as Model
    from etaproof.numerics.model.model import Occasions as Occasions
    from etaproof.numerics.model.model import compartments as compartments
    from etaproof.teaching.steps import check_steps as check_steps

# Each name is imported on first use, so that nobody waits for a library that they don't need.
_HOMES = {
    "Convention": "numerics.gaussian.shrinkage",
    "Dosing": "numerics.model.model",
    "ErrorModel": "numerics.model.model",
    "Likelihood": "numerics.model.model",
    "Model": "numerics.model.model",
    "Occasions": "numerics.model.model",
    "audit": "auditing.audits",
    "example_run": "auditing.audits",
    "compartments": "numerics.model.model",
    "diagnose": "diagnostics.diagnoses",
    "estimate": "estimating",
    "check": "conformance.checking",
    "correlation": "numerics.gaussian.correlation",
    "check_steps": "teaching.steps",
    "explain": "explaining.results",
    "methods": "explaining.methods",
    "grade": "conformance.grading",
    "information_posterior": "numerics.gaussian.linear",
    "leave_one_out_correlation": "numerics.gaussian.correlation",
    "linear_posterior": "numerics.gaussian.linear",
    "posterior": "numerics.gaussian.posterior",
    "prove": "derivations.prover.verdicts",
    "scalar_posterior": "numerics.gaussian.scalar",
    "shrinkage": "numerics.gaussian.shrinkage",
    "write_cases": "conformance.case_sets",
}
__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
