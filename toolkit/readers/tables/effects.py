"""The shapes in which R and etaproof write etas, Ω and conditional covariances."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Flags
from etaproof.readers.files import mismatch
from etaproof.readers.tables.columns import Columns
from etaproof.readers.tables.sheet import NO_LABELS
from etaproof.runs.rounded_numbers import Printed, symmetric
from etaproof.runs.run import ID_TITLES, Etas

_OBJECTIVES = ("obji", "obj", "objective")
_NOT_ETAS = re.compile(
    r"status|observations|other_modes|kink|doubt|(cov|retained|z|mean|mean_error|sd)\(.*\)"
)


@dataclass(frozen=True)
class Effects:
    path: Path
    ids: Sequence[str]
    names: Sequence[str]
    values: Etas
    covariates: Mapping[str, np.ndarray] = field(default_factory=dict)
    observed: Flags | None = None


def _by_subject(path: Path) -> tuple[Columns, str]:
    def is_header(titles: list[str]) -> bool:
        return any(titles[1:]) and bool(set(titles) & set(ID_TITLES[:-1]) or not titles[0])

    table = Columns(path, is_header, "ID, or row names, and the values")
    return table, next(filter(table.has, ID_TITLES))


def _require_once(table: Columns, keys: Sequence[Hashable]) -> None:
    counts = Counter[Hashable]()
    for (line, _), key in zip(table.rows, keys, strict=True):
        counts[key] += 1
        if counts[key] > 1:
            raise table.sheet.error(line, f"{key} comes twice")
        if str(key).lower() in NO_LABELS:
            raise table.sheet.error(line, "the ID is missing, or this is a row of totals")


def read_effects(path: Path) -> Effects:
    table, key = _by_subject(path)
    if table.has("condval"):
        return _long_effects(table)
    ids = table.labels(key)
    _require_once(table, ids)
    rest = [t for t in table.titles if t.lower() not in (*ID_TITLES, *_OBJECTIVES)]
    rest = [t for t in rest if not _NOT_ETAS.fullmatch(t.lower())]
    # Where some titles say that they are etas, the others are covariates.
    names = [title for title in rest if re.search(r"(?<![a-z])eta", title.lower())] or rest
    if not names:
        raise InputError(f"{path} has no column of etas")
    objective = next(
        (table.numbers([title])[:, 0] for title in _OBJECTIVES if table.has(title)), None
    )
    has_cov = table.has(f"cov({names[0]},{names[0]})")
    values = Etas(
        table.numbers(names), _wide_covariances(table, names) if has_cov else None, objective
    )
    observed = (
        table.numbers(["observations"]).value[:, 0] > 0 if table.has("observations") else None
    )
    return Effects(
        path, ids, names, values, {t: table.covariate(t) for t in rest if t not in names}, observed
    )


def _grid(
    table: Columns, outer: Sequence[str], inner: Sequence[str], own: Sequence[tuple[str, str]]
) -> np.ndarray:
    """The row for each pair of an outer and an inner label."""
    _require_once(table, own)
    places = {pair: k for k, pair in enumerate(own)}
    for label, name in (pair for pair in product(outer, inner) if pair not in places):
        raise mismatch(f"{table.path} lacks {name} for subject {label}")
    return np.array([[places[label, name] for name in inner] for label in outer])


def _long_effects(table: Columns) -> Effects:
    """lme4's as.data.frame(ranef(fit))."""
    if table.has("grpvar") and len(set(table.texts("grpvar"))) > 1:
        raise InputError(f"{table.path} has several grouping factors; write the rows of one")
    labels, terms = table.labels("grp"), table.texts("term")
    ids, names = list(dict.fromkeys(labels)), list(dict.fromkeys(terms))
    rows, cov = _grid(table, ids, names, list(zip(labels, terms, strict=True))), None
    if table.has("condsd"):
        variances = table.variances(["condsd"])[rows, 0, 0]
        cov = symmetric(variances, [(k, k) for k in range(len(names))], len(names))
    return Effects(table.path, ids, names, Etas(table.numbers(["condval"])[rows, 0], cov))


def _wide_covariances(table: Columns, names: Sequence[str]) -> Printed:
    """Titles such as cov(a,b), v21 or ETC(2,1)."""
    places: dict[str, tuple[int, int]] = {}
    for (i, a), (j, b) in product(enumerate(names), repeat=2):
        numbered = rf"[a-z]+[_.(]?{i + 1}[_.,]{'?' * (len(names) < 10)}{j + 1}[.)]?"
        pattern = rf"cov\({re.escape(a)},{re.escape(b)}\)|{numbered}"
        places |= {
            title: (i, j) for title in table.titles if re.fullmatch(pattern, title, re.IGNORECASE)
        }
    cov = symmetric(table.numbers(list(places)), list(places.values()), len(names))
    if {(k, k) for k in range(len(names))} - set(places.values()):
        raise InputError(f"{table.path} has no column for each variance, named like v11, v21, v22")
    return cov


def read_covariances(path: Path, names: Sequence[str], ids: Sequence[str]) -> Printed:
    """nlmixr2's phiH holds their inverses, and its phiSE their SDs."""
    table, key = _by_subject(path)
    labels, stem, has_names = table.labels(key), path.stem.lower(), all(map(table.has, names))
    if has_names and not stem.endswith("se"):
        turns = [names[k % len(names)] for k in range(len(labels))]
        known = {name.lower(): name for name in names}
        turns = [known.get(t.lower(), t) for t in table.texts("row")] if table.has("row") else turns
        pairs = list(zip(labels, turns, strict=True))
        cov = table.numbers(names)[_grid(table, ids, names, pairs)]
        if not stem.endswith("h"):
            return cov
        inverse = np.linalg.pinv(np.nan_to_num(cov.value))
        return Printed(inverse, 2 * np.abs(inverse) @ cov.error @ np.abs(inverse))
    _require_once(table, labels)
    rows = _grid(table, ids, ["a row"], [(label, "a row") for label in labels])[:, 0]
    return (table.variances(names) if has_names else _wide_covariances(table, names))[rows]


def read_omega(path: Path, names: Sequence[str]) -> Printed:
    lower = {name.lower() for name in names}
    table = Columns(path, lambda titles: lower <= set(titles) or "vcov" in titles, ", ".join(names))
    if table.has("vcov"):
        omega = _long_omega(table, names)
    else:
        extra = [t for k, t in enumerate(table.titles) if t.lower() not in lower and (t or not k)]
        rows = [text.lower() for text in table.texts(extra[0])] if extra else []
        order = [rows.index(name.lower()) for name in names] if lower <= set(rows) else None
        if len(table.rows) != len(names) or len(extra) > 1:
            raise InputError(
                f"{path} must have a row and a column for each of {', '.join(names)}, and no other"
            )
        omega = table.numbers(names)[
            order or [table.sheet.position(name.lower()) - len(extra) for name in names]
        ]
    value = omega.value
    if (
        not np.isfinite(value).all()
        or omega.differs(Printed(value.T, omega.error.T)).any()
        or value.diagonal().min() < 0
    ):
        raise InputError(
            f"{path} is no covariance matrix: it must be whole and symmetric, with no negative "
            "variance"
        )
    return Printed((value + value.T) / 2, np.where(value == 0, 0, omega.error))


def _long_omega(table: Columns, names: Sequence[str]) -> Printed:
    """lme4's as.data.frame(VarCorr(fit)). A covariance that it does not list is zero."""
    pairs = [
        (a, a if b in ("", "NA") else b)
        for a, b in zip(table.texts("var1"), table.texts("var2"), strict=True)
    ]
    rows = [k for k, pair in enumerate(pairs) if set(pair) <= set(names)]
    places = [(names.index(pairs[k][0]), names.index(pairs[k][1])) for k in rows]
    if len(set(places)) < len(places):
        raise InputError(f"{table.path} has several grouping factors; write the rows of one")
    omega = symmetric(table.numbers(["vcov"])[rows, 0], places, len(names))
    return Printed(
        np.where(np.isnan(omega.value) & ~np.eye(len(names), dtype=bool), 0, omega.value),
        omega.error,
    )
