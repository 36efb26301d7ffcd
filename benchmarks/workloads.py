"""Simulated studies for timing `estimate`. Parameters are exp(θ + η), and error is additive."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import sympy as sp
from scipy.special import wrightomega

from etaproof import ErrorModel, Model, compartments


def oral_curve(ka, cl, v, dose, t):
    return dose * ka / (v * ka - cl) * (np.exp(-cl / v * t) - np.exp(-ka * t))


def saturable_curve(vm, km, v, dose, t):
    """The closed form of Michaelis-Menten elimination, through Wright's omega function."""
    start = dose / v / km
    return km * wrightomega(np.log(start) + start - vm * t / (v * km))


@dataclass(frozen=True)
class Workload:
    kind: str
    subjects: int
    theta: tuple
    omega2: tuple
    dose: float
    sd: float
    times: tuple

    def model(self):
        etas, central = sp.symbols("eta1:4"), sp.Symbol("central")
        a, b, v = (sp.exp(theta + eta) for theta, eta in zip(self.theta, etas, strict=True))
        if self.kind == "oral":
            odes = compartments(ka=a, cl=b, v=v)
        else:
            odes = {central: -a * central / (b * v + central)}
        return Model(etas, self.omega2, central / v, ErrorModel(additive=self.sd**2), odes=odes)

    def toml(self):
        structure = '[pk]\nka = "a"\ncl = "b"\nv = "v"'
        if self.kind != "oral":
            structure = '[odes]\ncentral = "-a * central / (b * v + central)"'
        lines = ["format = 1", 'data = "data.csv"', 'prediction = "central / v"', "[omega]"]
        lines += [f"eta_{name} = {value}" for name, value in zip("abv", self.omega2, strict=True)]
        lines += ["[error]", f"additive = {self.sd**2}", structure, "[parameters]"]
        lines += [f'{k} = "exp({v} + eta_{k})"' for k, v in zip("abv", self.theta, strict=True)]
        return "\n".join(lines)

    def newton_step(self, etas, data):
        """The etas' error, as the Gauss-Newton step to the mode under the closed form."""
        times, dv = (
            data.loc[data["EVID"] == 0, k].to_numpy().reshape(len(etas), -1) for k in ("TIME", "DV")
        )
        # A complex step differentiates without cancellation.
        slopes = np.stack([self.curve(etas + 1e-20j * e, times).imag * 1e20 for e in np.eye(3)], 1)
        pull = (
            slopes @ (dv - self.curve(etas, times))[:, :, None] / self.sd**2
            - (etas / self.omega2)[:, :, None]
        )
        return np.linalg.solve(
            slopes @ slopes.mT / self.sd**2 + np.diag(1 / np.array(self.omega2)), pull
        )

    def curve(self, etas, times):
        curve = oral_curve if self.kind == "oral" else saturable_curve
        return curve(*np.exp(self.theta + etas).T[:, :, None], self.dose, times)

    def data(self, seed=0):
        random, count, width = np.random.default_rng(seed), self.subjects, len(self.times) + 1
        times = np.sort(self.times * random.uniform(0.85, 1.15, (count, width - 1)), axis=1)
        truth = self.curve(random.normal(size=(count, 3)) * np.sqrt(self.omega2), times)
        dv, is_dose = truth + self.sd * random.normal(size=times.shape), np.arange(width) == 0
        columns = {"TIME": np.insert(times, 0, 0, axis=1), "DV": np.insert(dv, 0, 0, axis=1)}
        return pd.DataFrame(
            {"ID": np.repeat(np.arange(1, count + 1), width)}
            | {name: values.ravel() for name, values in columns.items()}
            | {"AMT": np.tile(is_dose * self.dose, count), "EVID": np.tile(is_dose * 1, count)}
        )


ORAL = Workload("oral", 10_000, (0.45, 1, 3.45), (0.6, 0.3, 0.1), 320, 0.7, (0.5, 1, 2, 5, 9, 24))
SATURABLE = Workload("mm", 1000, (3, 1, 3.5), (0.09, 0.09, 0.04), 400, 0.3, (0.5, 2, 6, 12, 18, 24))
FLIP_FLOP = Workload("oral", 1000, (-1.5, 1, 3.45), (0.6, 0.3, 0.3), 320, 0.2, (1, 2, 5, 9, 24, 48))
