"""How often the band of `diagnose` holds the EBEs' correlation, when the model is true."""

import sys

import numpy as np
import sympy as sp
from timing import print_table

from etaproof import ErrorModel, Model, compartments
from etaproof.diagnostics.pairs import repeats_for
from etaproof.numerics.gaussian import bands
from etaproof.numerics.inference.estimates import find_modes
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inference.simulation import simulated, simulated_ebes
from etaproof.readers.load_problem import load_problem

a, b, c, t, central = sp.symbols("a b c t central")
LINEAR = Model([a, b], [[1, 0.2], [0.2, 0.5]], a + b * t, ErrorModel(additive=0.5))
SPARSE = Model(
    [a, b, c],
    [0.5, 0.3, 0.6],
    central / (30 * sp.exp(b)),
    ErrorModel(additive=0.01, proportional=0.04),
    odes=compartments(cl=3 * sp.exp(a), v=30 * sp.exp(b), ka=sp.exp(c)),
)


def design(model, count, random):
    """One to three samples a subject, after one dose."""
    rows = []
    for i in range(count):
        times = random.uniform(0.3, 24 if model.odes else 2, random.integers(1, 4))
        rows += [(i, 0, 100, np.nan)] * bool(model.odes) + [(i, x, 0, 1) for x in np.sort(times)]
    return load_problem(
        model, dict(zip(("ID", "TIME", "AMT", "DV"), np.array(rows).T, strict=True))
    ).records


def coverage(model, count, studies, seed=0):
    """For the first two etas: under the Gaussian band, and under the one through the model."""
    random, problem, held = np.random.default_rng(seed), Objective(model), []
    records = design(model, count, random)
    for _ in range(studies):
        found = find_modes(problem, simulated(problem, records, random))
        r = np.corrcoef(found.reached.T)[0, 1]
        pools = (
            bands.gaussian_ebes(model.omega, found.cov[found.converged], random),
            simulated_ebes(problem, records, repeats_for(problem, records), random),
        )
        ends = [bands.band(pool, random)[:, 0, 1] for pool in pools]
        held.append([low <= r <= high for low, _, high in ends])
    return np.mean(held, axis=0)


if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 300
    print_table(
        ["Model", "Subjects", "Gaussian band", "Band through the model"],
        (
            [name, count, *(f"{share:.1%}" for share in coverage(model, count, studies))]
            for name, model in (("Linear", LINEAR), ("Sparse oral", SPARSE))
            for count in (60, 1000)
        ),
    )
