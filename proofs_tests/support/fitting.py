"""The `individual` contract as someone else might write it, with switches for their mistakes."""

import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm


def concentrations(model, parameters, records):
    cl, v, third, fourth = (*parameters, 0, 0)[:4]
    if model == "iv2":
        rates = np.array([[-(cl + third) / v, third / fourth], [third / v, -third / fourth]])
        central = 0
    else:
        rates, central = (
            (np.array([[-cl / v]]), 0)
            if model == "iv1"
            else (np.array([[-third, 0], [third, -cl / v]]), 1)
        )
    values, vectors = map(np.real, np.linalg.eig(rates))  # NumPy 2.5 gives them as complex
    weights = vectors[central] * np.linalg.inv(vectors)[:, 0] / v
    doses, times = records[records[:, 4] == 1], records[records[:, 4] == 0, 0]
    total = np.zeros(len(times))
    for start, amount, rate, *_ in doses:
        since = np.maximum(times - start - (fourth if model == "oral1-lag" else 0), 0)[:, None]
        if rate:
            running = np.minimum(since, amount / rate)
            total += (
                rate * np.expm1(values * running) / values * np.exp(values * (since - running))
            ) @ weights
        else:
            total += amount * (np.exp(values * since) * (since > 0)) @ weights
    return total


def fitter(
    frozen=False,
    log_variance=1,
    censored=2,
    sds=False,
    tolerance=1e-7,
    free=slice(None),
    finish=None,
):
    def fit(model, theta, omega, sigma, records):
        y, is_censored = records[records[:, 4] == 0][:, [3, 5]].T
        root, scale = np.linalg.cholesky(omega), np.sqrt(np.diag(omega))
        moving = np.zeros(len(theta))
        moving[free] = 1

        def moments(eta):
            f = concentrations(model, theta * np.exp(eta), records)
            basis = concentrations(model, theta, records) if frozen else f
            return f, (np.sqrt(sigma[0]) + np.sqrt(sigma[1]) * basis) ** 2 if sds else sigma[
                0
            ] + sigma[1] * basis**2

        def objective(scaled):
            eta = scaled * scale * moving
            f, v = moments(eta)
            terms = log_variance * np.log(v) + (y - f) ** 2 / v
            terms = (
                np.where(is_censored, -censored * norm.logcdf((y - f) / np.sqrt(v)), terms)
                if is_censored.any()
                else terms
            )
            return terms.sum() + np.sum(np.linalg.solve(root, eta) ** 2)

        options = {"gtol": tolerance}
        mode = (
            minimize(objective, np.zeros(len(theta)), jac="3-point", options=options).x
            * scale
            * moving
        )
        return finish(mode, theta, lambda eta: objective(eta / scale)) if finish else mode

    return fit


def with_hessian(mode, theta, objective, factor=2):
    steps = 1e-4 * np.eye(len(mode))
    signs = ((1, 1), (1, -1), (-1, 1), (-1, -1))
    hessian = [
        [sum(p * q * objective(mode + p * a + q * b) for p, q in signs) / 4e-8 for a in steps]
        for b in steps
    ]
    return mode, factor * np.linalg.inv(hessian)
