"""A model from a TOML file."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.model.model import Dosing, ErrorModel, Model, Occasions, compartments
from etaproof.readers.expressions import parsed
from etaproof.readers.tables import read_limited

FORMAT_VERSION = 1
LARGEST_FILE = 200_000
_TABLES = ("omega", "parameters", "pk", "odes", "initial", "dosing", "error", "occasions")
_PK = ("cl", "v", "ka", "q2", "v2", "q3", "v3")


@dataclass(frozen=True)
class ModelFile:
    model: Model
    data: Path | None
    """The dataset that the file names, if it does."""


def read_model(path: Path) -> ModelFile:
    text = read_limited(path, LARGEST_FILE)
    try:
        content = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    return _Reader(path, text).read(content)


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.lines = path, text.split("\n")
        self.places: dict[str, str] = {}

    def place(self, table: str, key: str) -> str:
        """TOML's parser keeps no lines, so the key is looked for under its table's heading."""
        current = ""
        for number, line in enumerate(self.lines, 1):
            if heading := re.match(r"\s*\[\s*([\w.]+)\s*\]", line):
                current = heading[1]
            is_key = current == table and re.match(rf"\s*[\"']?{re.escape(key)}[\"']?\s*=", line)
            if is_key or (heading and current == f"{table}.{key}".strip(".")):
                return f"{self.path}, line {number}"
        return f"{self.path}, {f'{table}.{key}'.strip('.')}"

    @contextmanager
    def at(self, table: str, key: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            is_placed = str(error).startswith(str(self.path))
            raise InputError(
                str(error) if is_placed else f"{self.place(table, key)}: {error}"
            ) from None

    def table(
        self, content: Any, name: str, allowed: Collection[str] | None = None
    ) -> dict[str, Any]:
        """Where the keys are fixed, their letter case does not matter."""
        if not isinstance(content, dict):
            raise InputError(f"{self.place('', name)}: {name} must be a table, [{name}]")
        for key in content if allowed is not None else ():
            if allowed is not None and key.lower() not in allowed:
                raise InputError(
                    f"{self.place(name, key)}: {key} is not one of {', '.join(allowed)}"
                )
        return (
            content if allowed is None else {key.lower(): value for key, value in content.items()}
        )

    def formulas(self, content: Mapping[str, Any], table: str) -> dict[str, Expression]:
        built = {}
        for key, value in content.items():
            with self.at(table, key):
                if isinstance(value, bool) or not isinstance(value, (str, int, float)):
                    raise InputError(f"{key} must be a number, or a formula in quotes")
                if isinstance(value, float) and not np.isfinite(value):
                    raise InputError(f"{key} is not finite")
                built[key] = parsed(str(value))
            for name in (key, *map(str, built[key].free_symbols)):
                if name not in self.places:
                    self.places[name] = self.place(table, key)
        return built

    def read(self, content: dict[str, Any]) -> ModelFile:
        top = self.table(content, "", ("format", "data", "prediction", "covariates", *_TABLES))
        if top.get("format") != FORMAT_VERSION:
            found = f"has format {top['format']!r}" if "format" in top else "states no format"
            raise InputError(
                f"{self.path} {found}; this etaproof reads `format = {FORMAT_VERSION}`"
            )
        for needed in ("omega", "error"):
            if needed not in top:
                raise InputError(f"{self.path} has no [{needed}] table")
        parts: dict[str, Any] = {
            k: self.formulas(self.table(top.get(k, {}), k), k)
            for k in ("parameters", "odes", "initial")
        }
        if "prediction" in parts["parameters"] or "prediction" in parts["odes"]:
            raise InputError(
                f"{self.places['prediction']}: prediction belongs above the first [table]"
            )
        prediction = self._structure(top, parts)
        etas, omega = self._omega(self.table(top["omega"], "omega"), "omega")
        dosing = {
            state: Dosing(
                **self.formulas(
                    self.table(keys, f"dosing.{state}", vars(Dosing())), f"dosing.{state}"
                )
            )
            for state, keys in self.table(top.get("dosing", {}), "dosing").items()
        }
        rest: dict[str, Any] = {
            "error": self._error(top["error"]),
            "occasions": self._occasions(top.get("occasions")),
        }
        try:
            model = Model(
                etas,
                omega,
                prediction,
                dosing=dosing,
                covariates=top.get("covariates", "next"),
                places=self.places,
                **parts,
                **rest,
            )
        except InputError as error:
            raise InputError(
                str(error) if str(error).startswith(str(self.path)) else f"{self.path}: {error}"
            ) from None
        return ModelFile(model, self.path.parent / str(top["data"]) if "data" in top else None)

    def _structure(self, top: Mapping[str, Any], parts: dict[str, Any]) -> Expression:
        """Adds any [pk] states to the ODEs, and returns the prediction."""
        stated = self.formulas({k: v for k, v in top.items() if k == "prediction"}, "")
        if "pk" in top:
            pk = self.formulas(self.table(top["pk"], "pk", _PK), "pk")
            with self.at("", "pk"):
                if not {"cl", "v"} <= pk.keys():
                    raise InputError("[pk] needs cl and v")
                odes = {str(state): slope for state, slope in compartments(**pk).items()}
                for state in odes.keys() & parts["odes"].keys():
                    raise InputError(f"{state} comes from [pk], and is in [odes] too")
            parts["odes"] = odes | parts["odes"]
            stated.setdefault("prediction", sp.Symbol("central") / pk["v"])
        if not stated:
            raise InputError(f"{self.path} needs a prediction, or a [pk] table")
        parts["parameters"]["prediction"] = stated["prediction"]  # so that a variance can name it
        return sp.Symbol("prediction")

    def _omega(self, content: Mapping[str, Any], table: str) -> tuple[list[str], Any]:
        """For each eta its variance, or its covariances with those before it and then that."""
        omega = np.zeros((len(content), len(content)))
        for i, (name, given) in enumerate(content.items()):
            row = given if isinstance(given, list) else [given]
            if not 1 <= len(row) <= i + 1 or not all(type(entry) in (int, float) for entry in row):
                problem = f"{name} must be a variance, or up to {i + 1} numbers that end in it"
                raise InputError(f"{self.place(table, name)}: {problem}")
            omega[i, i + 1 - len(row) : i + 1] = omega[i + 1 - len(row) : i + 1, i] = row
            self.places[name] = self.place(table, name)
        return list(content), omega

    def _error(self, content: Any) -> ErrorModel:
        given = self.table(content, "error", vars(ErrorModel()))
        options = {k: given.pop(k) for k in ("combined", "log_scale", "interaction") if k in given}
        for name in options.keys() - {"combined"}:
            if not isinstance(options[name], bool):
                raise InputError(f"{self.place('error', name)}: {name} must be true or false")
        return ErrorModel(**self.formulas(given, "error"), **options)

    def _occasions(self, content: Any) -> Occasions | None:
        if content is None:
            return None
        given = dict(self.table(content, "occasions"))
        if not isinstance(column := given.pop("column", None), str):
            raise InputError(f'{self.place("", "occasions")}: [occasions] needs column = "NAME"')
        self.places[column] = self.place("occasions", "column")
        return Occasions(column, *self._omega(given, "occasions"))
