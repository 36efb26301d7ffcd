"""The checked reference for empirical Bayes estimates and shrinkage in mixed-effects models."""

# Each name is imported on first use, so that nobody waits for a library that they don't need.
lazy from importlib import metadata as _metadata

lazy from etaproof.auditing.audits import audit as audit, example_run as example_run
lazy from etaproof.conformance.case_sets import write_cases as write_cases
lazy from etaproof.conformance.checking import check as check
lazy from etaproof.conformance.grading import grade as grade
lazy from etaproof.derivations.errors import InputError as InputError
lazy from etaproof.derivations.operators import (
    covariance as covariance,
    expectation as expectation,
    variance as variance,
)
lazy from etaproof.derivations.prover.verdicts import prove as prove
lazy from etaproof.diagnostics.diagnoses import diagnose as diagnose
lazy from etaproof.estimating.estimates import estimate as estimate, simulate as simulate
lazy from etaproof.explaining.methods import methods as methods
lazy from etaproof.explaining.results import explain as explain
lazy from etaproof.numerics.gaussian.correlation import (
    correlation as correlation,
    leave_one_out_correlation as leave_one_out_correlation,
)
lazy from etaproof.numerics.gaussian.linear import (
    information_posterior as information_posterior,
    linear_posterior as linear_posterior,
)
lazy from etaproof.numerics.gaussian.posterior import posterior as posterior
lazy from etaproof.numerics.gaussian.scalar import scalar_posterior as scalar_posterior
lazy from etaproof.numerics.gaussian.shrinkage import (
    Convention as Convention,
    shrinkage as shrinkage,
)
lazy from etaproof.numerics.model.continuous import ErrorModel as ErrorModel, Normal as Normal
lazy from etaproof.numerics.model.discrete import (
    Binary as Binary,
    Count as Count,
    Event as Event,
    Ordered as Ordered,
)
lazy from etaproof.numerics.model.endpoints import Likelihood as Likelihood
lazy from etaproof.numerics.model.expressions import has_text as has_text
lazy from etaproof.numerics.model.model import (
    Dosing as Dosing,
    Model as Model,
    Occasions as Occasions,
    compartments as compartments,
)
lazy from etaproof.teaching.steps.checking import check_steps as check_steps

__all__ = [name for name in dir() if not name.startswith("_")]


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _metadata.version(__name__)
