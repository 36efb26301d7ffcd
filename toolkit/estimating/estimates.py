"""From a model and data, in any of their forms, to each subject's estimates or a simulation."""

from pathlib import Path

import numpy as np

from etaproof.derivations.errors import require_seed
from etaproof.numerics.inference.estimates import Estimates, Progress, find_modes
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inference.simulation import Simulation, simulation_of
from etaproof.numerics.model.model import Model
from etaproof.numerics.results import Definition
from etaproof.readers.load_problem import load_problem


def estimate(
    model: Model | str | Path,
    data: object = None,
    *,
    starts: int | None = None,
    covariance: Definition | None = None,
    progress: Progress | None = None,
) -> Estimates:
    """Each subject's conditional mode, under given population parameters.

    `model` is a Model, a TOML file or a NONMEM control stream. `data` is NONMEM-style records: a
    CSV file, a data frame or a dict of columns. `starts` is the number of points to search from;
    the first is η = 0. `covariance` chooses the definition behind `.cov` and `.objective`. It is
    "expected", unless a control stream asks for the Laplace method.
    """
    loaded = load_problem(model, data)
    return find_modes(
        Objective(loaded.model), loaded.records, starts, covariance or loaded.definition, progress
    )


def simulate(model: Model | str | Path, data: object = None, *, seed: int = 0) -> Simulation:
    """New etas and observations, under the design of the records.

    `model` and `data` are as for `estimate`. Each DV only marks an observation, but a censored one
    gives its endpoint's limit. The result has `eta` (subjects, etas), and for each observation its
    `id`, `time`, `endpoint`, `dv` and `cens`. `doubts` and `notes` are as for `estimate`.
    """
    require_seed(seed)
    loaded = load_problem(model, data)
    return simulation_of(Objective(loaded.model), loaded.records, np.random.default_rng(seed))
