"""python benchmarks/speed.py [numerics] [features] [fits] [solver]: timings beside peers."""

import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from feature_speed import features
from timing import best_of, duration, print_machine, print_table, ratio

import etaproof

random = np.random.default_rng(0)


def covariances(count, d):
    roots = random.normal(size=(count, d, d + 1))
    return roots @ roots.mT


def numpy_posterior(z, R, omega):
    """One batched solve gives the mean and the covariance. It checks nothing."""
    both = omega @ np.linalg.solve(omega + R, np.concatenate([R, z[..., None]], axis=-1))
    return both[..., -1], both[..., :-1]


def numpy_linear(y, Z, sigma2, omega):
    cov = np.linalg.inv(Z.mT @ Z / sigma2 + np.linalg.inv(omega))
    return cov @ (Z.mT @ y[..., None]) / sigma2, cov


def numpy_scalar(z, s2, omega2):
    retained = omega2 / (omega2 + s2)
    return retained * z, retained * s2, retained


def numpy_leave_one_out(x, y):
    return [np.corrcoef(np.delete(x, k), np.delete(y, k))[0, 1] for k in range(len(x))]


def workloads():
    """Small ones first, while no compiled loop has been loaded."""
    sizes = [(1, 3), (100, 3), (10_000, 3), *((1_000_000, d) for d in (2, 3, 4, 5, 6))]
    for count, d in sizes:
        given = random.normal(size=(count, d)), covariances(count, d), covariances(1, d)[0]
        yield f"`posterior`, {count:,} × d = {d}", etaproof.posterior, numpy_posterior, given
    for count in (100, 100_000):
        data = random.normal(size=(count, 10)), random.normal(size=(count, 10, 3))
        given = *data, 0.5, covariances(1, 3)[0]
        yield (
            f"`linear_posterior`, {count:,} × 10 × 3",
            etaproof.linear_posterior,
            numpy_linear,
            given,
        )
    given = random.normal(size=1_000_000), random.exponential(size=1_000_000), 0.09
    yield "`scalar_posterior`, 1,000,000", etaproof.scalar_posterior, numpy_scalar, given
    for n in (100, 1_000_000):
        yield f"`correlation`, {n:,}", etaproof.correlation, np.corrcoef, random.normal(size=(2, n))
    ours, given = etaproof.leave_one_out_correlation, random.normal(size=(2, 1000))
    yield "`leave_one_out_correlation`, 1,000", ours, numpy_leave_one_out, given


def numerics():
    for name, ours, peer, given in workloads():
        mine, theirs = best_of(partial(ours, *given), partial(peer, *given))
        tracemalloc.start()
        ours(*given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield (
            name,
            duration(mine),
            duration(theirs),
            ratio(theirs / mine),
            f"{peak / 1e6:.1f} MB",
        )


if __name__ == "__main__":
    print_machine()
    chosen = sys.argv[1:] or ["numerics", "features", "fits", "solver"]
    if "numerics" in chosen:
        print_table(["Call", "etaproof", "NumPy", "Speed-up", "Peak memory"], numerics())
    if "features" in chosen:
        print_table(["Job", "Library, later call", "Whole process", "Its memory"], features())
    for name, script in (("fits", "estimate_speed.py"), ("solver", "solver_speed.py")):
        if name in chosen:  # in a process of its own, which has one thread
            subprocess.run([sys.executable, Path(__file__).with_name(script)], check=True)
