from .auditing.audits import audit as audit, example_run as example_run
from .conformance.case_sets import write_cases as write_cases
from .conformance.checking import check as check
from .conformance.grading import grade as grade
from .derivations.errors import InputError as InputError
from .derivations.prover.verdicts import prove as prove
from .diagnostics.diagnoses import diagnose as diagnose
from .estimating.estimates import estimate as estimate, simulate as simulate
from .explaining.methods import methods as methods
from .explaining.results import explain as explain
from .numerics.gaussian.correlation import (
    correlation as correlation,
    leave_one_out_correlation as leave_one_out_correlation,
)
from .numerics.gaussian.linear import (
    information_posterior as information_posterior,
    linear_posterior as linear_posterior,
)
from .numerics.gaussian.posterior import posterior as posterior
from .numerics.gaussian.scalar import scalar_posterior as scalar_posterior
from .numerics.gaussian.shrinkage import Convention as Convention, shrinkage as shrinkage
from .numerics.model.continuous import ErrorModel as ErrorModel, Normal as Normal
from .numerics.model.discrete import (
    Binary as Binary,
    Count as Count,
    Event as Event,
    Ordered as Ordered,
)
from .numerics.model.endpoints import Likelihood as Likelihood
from .numerics.model.expressions import has_text as has_text
from .numerics.model.model import (
    Dosing as Dosing,
    Model as Model,
    Occasions as Occasions,
    compartments as compartments,
)
from .teaching.steps import check_steps as check_steps

__version__: str
