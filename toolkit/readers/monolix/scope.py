"""What the parts of a Monolix model are read with: its names, its columns and its scales."""

import re
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.special_functions import LogPhi
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.expressions import decimal
from etaproof.readers.monolix.dataset import Dataset
from etaproof.readers.monolix.keywords import known
from etaproof.readers.monolix.structure import Structure

type Change = Callable[[Expression], Expression]


class Scope:
    def __init__(self, data: Dataset) -> None:
        each = (data.item("amount") > 0) * (1 + data.item("additionaldose").clip(0))
        each[data.item("steadystate") != 0] = len(each)
        self.data, self.structure = data, Structure(int(np.bincount(data.subject, each).max()))
        self.program = self.structure.program
        self.columns: dict[str, Floats] = {}
        """Each has a value for each of the dataset's rows."""

    def value(self, text: object) -> Expression:
        is_number = re.fullmatch(r"[+-]?[0-9]*\.?[0-9]+\.?([eE][+-]?[0-9]{1,2})?", str(text))
        return decimal(float(str(text))) if is_number else self.structure.value(str(text))

    def column(self, label: str, values: np.ndarray) -> Expression:
        name = f"DATA.{label}#{len(self.columns)}"
        self.columns[name] = np.asarray(values, dtype=float)
        return sp.Symbol(name)

    def transform(self, given: Mapping[str, Any]) -> tuple[Change, Change]:
        """To the scale on which a value is normal, and back."""
        low, high = self.value(given.get("min", 0)), self.value(given.get("max", 1))
        scales: dict[str, tuple[Change, Change]] = {
            "normal": (lambda x: x, lambda x: x),
            "logNormal": (sp.log, sp.exp),
            "logitNormal": (
                lambda x: sp.log((x - low) / (high - x)),
                lambda x: low + (high - low) / (1 + sp.exp(-x)),
            ),
            "probitNormal": (self._probit, lambda x: sp.exp(LogPhi(x))),
        }
        name = given.get("distribution")
        return scales[known("distributions", name, self.program.place, f"distribution={name}")]

    def _probit(self, typical: Expression) -> Expression:
        value: Expression = self.program.definitions.get(typical, typical)
        if not value.is_Number or not 0 < value < 1:
            raise self.program.refusal(
                "probitNormal is supported only for a parameter's typical value"
            )
        return decimal(NormalDist().inv_cdf(float(value)))
