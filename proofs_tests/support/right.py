"""Right implementations, each written in its own way. None may raise an alarm."""

import math
import statistics
from fractions import Fraction

import numpy as np
import scipy.linalg
import scipy.stats
from numpy.linalg import cholesky, eigh, inv, lstsq, pinv, solve


def scalar_retained(z, s2, omega2):
    retained = omega2 / (omega2 + s2)
    return retained * z, retained * s2


def scalar_precision(z, s2, omega2):
    variance = 1 / (1 / omega2 + 1 / s2)
    return variance * z / s2, variance


def scalar_one_minus(z, s2, omega2):
    lost = s2 / (omega2 + s2)
    return (1 - lost) * z, (1 - (1 - lost)) * omega2


def scalar_update(z, s2, omega2):
    return z - s2 * z / (omega2 + s2), omega2 - omega2**2 / (omega2 + s2)


def scalar_logistic(z, s2, omega2):
    return z / (1 + math.exp(math.log(s2) - math.log(omega2)))


def scalar_through_sds(z, s2, omega2):
    rho = math.sqrt(omega2) / math.hypot(math.sqrt(omega2), math.sqrt(s2))
    return {"mean": rho**2 * z, "variance": omega2 * (1 - rho**2)}


def posterior_precision(z, R, omega):
    cov = inv(inv(omega) + inv(R))
    return cov @ inv(R) @ z, cov


def posterior_update(z, R, omega):
    gain = omega @ inv(omega + R)
    return gain @ z, omega - gain @ omega


def posterior_residual(z, R, omega):
    return z - R @ solve(omega + R, z), R - R @ solve(omega + R, R)


def posterior_joseph(z, R, omega):
    gain = solve(omega + R, omega).T
    lost = np.eye(len(z)) - gain
    return gain @ z, lost @ omega @ lost.T + gain @ R @ gain.T


def posterior_joseph_without_transposes(z, R, omega):
    """Looks wrong, and is right at the optimal gain."""
    gain = omega @ inv(omega + R)
    lost = np.eye(len(z)) - gain
    return gain @ z, lost @ omega @ lost + gain @ R @ gain


def posterior_cholesky(z, R, omega):
    factor = scipy.linalg.cho_factor(omega + R)
    return omega @ scipy.linalg.cho_solve(factor, z), omega @ scipy.linalg.cho_solve(factor, R)


def posterior_pseudoinverse(z, R, omega):
    gain = omega @ pinv(omega + R)
    return gain @ z, (np.eye(len(z)) - gain) @ omega


def posterior_pseudoinverse_precision(z, R, omega):
    cov = pinv(pinv(omega) + pinv(R))
    return cov @ (pinv(R) @ z), cov


def posterior_eigen(z, R, omega):
    values, vectors = eigh(omega + R)
    gain = omega @ (vectors / values) @ vectors.T
    return gain @ z, gain @ R


def posterior_diagonalised(z, R, omega):
    ratios, basis = scipy.linalg.eigh(omega, R)
    back, retained = R @ basis, ratios / (1 + ratios)
    return back @ (retained * (basis.T @ z)), back * retained @ back.T


def posterior_least_squares(z, R, omega):
    whiten = inv(cholesky(R))
    design = np.vstack([whiten, inv(cholesky(omega))])
    mean = lstsq(design, np.concatenate([whiten @ z, 0 * z]), rcond=None)[0]
    return mean, inv(design.T @ design)


def posterior_sequential(z, R, omega):
    whiten = inv(cholesky(R))
    return linear_sequential(whiten @ z, whiten, 1.0, omega)


def posterior_ratio(z, R, omega):
    return solve(np.eye(len(z)) + R @ inv(omega), z).reshape(-1, 1)


def posterior_as_lists(z, R, omega):
    return [float(f"{value:.15g}") for value in omega @ solve(omega + R, z)]


def linear_henderson(y, Z, sigma2, omega):
    cov = inv(Z.T @ Z / sigma2 + inv(omega))
    return cov @ Z.T @ y / sigma2, cov


def linear_marginal(y, Z, sigma2, omega):
    gain = omega @ Z.T @ inv(Z @ omega @ Z.T + sigma2 * np.eye(len(y)))
    return gain @ y, omega - gain @ Z @ omega


def linear_marginal_solve(y, Z, sigma2, omega):
    V = Z @ omega @ Z.T + sigma2 * np.eye(len(y))
    return omega @ Z.T @ solve(V, y), omega - omega @ Z.T @ solve(V, Z @ omega)


def linear_woodbury(y, Z, sigma2, omega):
    inverse = (np.eye(len(y)) - Z @ inv(sigma2 * inv(omega) + Z.T @ Z) @ Z.T) / sigma2
    return omega @ Z.T @ inverse @ y, omega - omega @ Z.T @ inverse @ Z @ omega


def linear_relative_factor(y, Z, sigma2, omega):
    root = cholesky(omega / sigma2)
    system = (Z @ root).T @ (Z @ root) + np.eye(len(omega))
    return root @ solve(system, root.T @ Z.T @ y), sigma2 * root @ solve(system, root.T)


def linear_svd(y, Z, sigma2, omega):
    root = cholesky(omega)
    left, values, right = np.linalg.svd(Z @ root, full_matrices=False)
    return root @ right.T @ (values / (values**2 + sigma2) * (left.T @ y))


def linear_sequential(y, Z, sigma2, omega):
    mean, cov = np.zeros(len(omega)), omega
    for value, row in zip(y, Z, strict=True):
        gain = cov @ row / (row @ cov @ row + sigma2)
        mean, cov = mean + gain * (value - row @ mean), cov - np.outer(gain, row @ cov)
    return mean, cov


def correlation_numpy(x, y):
    return np.corrcoef(x, y)[0, 1]


def correlation_scipy(x, y):
    return scipy.stats.pearsonr(x, y).statistic


def correlation_statistics(x, y):
    return statistics.correlation(x, y)


def correlation_one_pass(x, y):
    n, x, y = len(x), x.tolist(), y.tolist()
    top = n * sum(a * b for a, b in zip(x, y, strict=True)) - sum(x) * sum(y)
    return top / math.sqrt(
        (n * sum(a * a for a in x) - sum(x) ** 2) * (n * sum(b * b for b in y) - sum(y) ** 2)
    )


def correlation_scores(x, y):
    return Fraction(np.mean(scipy.stats.zscore(x) * scipy.stats.zscore(y)))


def correlation_welford(x, y):
    mean, sums = np.zeros(2), np.zeros((2, 2))
    for count, point in enumerate(np.column_stack([x, y]), 1):
        step = point - mean
        mean = mean + step / count
        sums += np.outer(step, point - mean)
    return sums[0, 1] / np.sqrt(sums[0, 0] * sums[1, 1])


RIGHT = {
    name: function
    for name, function in list(globals().items())
    if name.split("_")[0] in ("scalar", "posterior", "linear", "correlation")
}
