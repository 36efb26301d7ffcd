"""A study repeated: new etas and observations under its own design, and their EBEs."""

from dataclasses import replace

import numpy as np

from etaproof.numerics.inference.estimates import find_modes
from etaproof.numerics.inference.evaluate_at import at_observations
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.records import Records


def can_simulate(problem: Objective, records: Records) -> bool:
    """Not with censoring, a likelihood of the model's own, or a prediction that reads DV."""
    model = problem.model
    reads_dv = any(str(column).upper().split(".")[-1] == "DV" for column in model.columns)
    return not (model.likelihood or reads_dv or records.censored.any())


def simulated(problem: Objective, records: Records, random: np.random.Generator) -> Records:
    model, root = problem.model, problem.root
    eta = random.standard_normal((len(records.ids), root.shape[1])) @ root.T
    mean, variance = at_observations(problem, records, eta, [model.mean, model.variance])
    with np.errstate(all="ignore"):
        dv = mean + np.sqrt(variance) * random.standard_normal(len(mean))
        dv = np.exp(dv) if model.error.log_scale else dv
    return replace(records, dv=dv, observed=records.observed & np.isfinite(dv))


def simulated_ebes(
    problem: Objective, records: Records, repeats: int, random: np.random.Generator
) -> Floats:
    """(subjects, repeats, etas), each found from η = 0 alone, as the tools find them."""
    count = len(records.ids)
    study = simulated(problem, records.of_subjects(np.repeat(np.arange(count), repeats)), random)
    return find_modes(problem, study, 1).reached.reshape(count, repeats, -1)
