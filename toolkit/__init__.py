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
    from etaproof.estimating import simulate as simulate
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
    from etaproof.numerics.model.continuous import ErrorModel as ErrorModel
    from etaproof.numerics.model.continuous import Normal as Normal
    from etaproof.numerics.model.discrete import Binary as Binary
    from etaproof.numerics.model.discrete import Count as Count
    from etaproof.numerics.model.discrete import Event as Event
    from etaproof.numerics.model.discrete import Ordered as Ordered
    from etaproof.numerics.model.endpoints import Likelihood as Likelihood
    from etaproof.numerics.model.expressions import has_text as has_text
    from etaproof.numerics.model.model import Dosing as Dosing
    from etaproof.numerics.model.model import Model as Model
    from etaproof.numerics.model.model import Occasions as Occasions
    from etaproof.numerics.model.model import compartments as compartments
    from etaproof.teaching.steps import check_steps as check_steps

# Each name is imported on first use, so that nobody waits for a library that they don't need.
_HOMES = {
    "Binary": "numerics.model.discrete",
    "Convention": "numerics.gaussian.shrinkage",
    "Count": "numerics.model.discrete",
    "Dosing": "numerics.model.model",
    "ErrorModel": "numerics.model.continuous",
    "Event": "numerics.model.discrete",
    "Likelihood": "numerics.model.endpoints",
    "Model": "numerics.model.model",
    "Normal": "numerics.model.continuous",
    "Occasions": "numerics.model.model",
    "Ordered": "numerics.model.discrete",
    "audit": "auditing.audits",
    "check": "conformance.checking",
    "check_steps": "teaching.steps",
    "compartments": "numerics.model.model",
    "correlation": "numerics.gaussian.correlation",
    "diagnose": "diagnostics.diagnoses",
    "estimate": "estimating",
    "example_run": "auditing.audits",
    "explain": "explaining.results",
    "grade": "conformance.grading",
    "has_text": "numerics.model.expressions",
    "information_posterior": "numerics.gaussian.linear",
    "leave_one_out_correlation": "numerics.gaussian.correlation",
    "linear_posterior": "numerics.gaussian.linear",
    "methods": "explaining.methods",
    "posterior": "numerics.gaussian.posterior",
    "prove": "derivations.prover.verdicts",
    "scalar_posterior": "numerics.gaussian.scalar",
    "shrinkage": "numerics.gaussian.shrinkage",
    "simulate": "estimating",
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
