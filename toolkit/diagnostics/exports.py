"""A diagnosis as JSON and as CSV tables."""

import numpy as np

from etaproof.diagnostics import support
from etaproof.diagnostics.findings import Findings
from etaproof.diagnostics.sentences import missing, opening
from etaproof.documents.evidence import Facts, nullable
from etaproof.documents.plain import table_csv

_CURVES = ("x", "population", "ebe", "data_only", "averaged", "low", "high")


def _numbers(result: object, *names: str) -> Facts:
    return {name: nullable(getattr(result, name)) for name in names}


def _tables(found: Findings) -> dict[str, list[Facts]]:
    tables: dict[str, list[Facts]] = {"pairs": [], "etas": [], "subjects": [], "contrasts": []}
    for part in found.parts:
        study, ids = part.study, part.study.ids
        where = {"submodel": study.submodel}
        tables["pairs"] += [
            {"etas": list(own.etas), **where}
            | _numbers(own, "observed", "model", "expected", "band", "gaussian_band")
            | {"band_method": part.band_method or None}
            | {"influential": [{"id": ids[i], "without": own.without[i]} for i in own.influential]}
            for own in part.pairs
        ]
        tables["etas"] += [
            {"name": own.name, **where, "convention": str(support.CONVENTION)}
            | _numbers(own, "omega", "shrinkage", "expected_shrinkage", "skewness")
            | {"informative": own.informative, "outlying": [ids[i] for i in own.outlying]}
            | {"label": study.shown(own.name)}
            for own in part.marginals
        ]
        weak = set(part.near_for_lack_of_data)
        without = np.reshape([own.without for own in part.pairs], (-1, len(ids))).T
        rows = zip(ids, *map(nullable, (study.eta, part.retained, without)), strict=True)
        tables["subjects"] += [
            {"id": label, **where, "eta": eta, "retained": kept, "r_without": r}
            | {"near_for_lack_of_data": i in weak}
            for i, (label, eta, kept, r) in enumerate(rows)
        ]
        tables["contrasts"] += [
            {"eta": study.names[c.eta], **where, "weak": ids[c.weak], "strong": ids[c.strong]}
            for c in part.contrasts
        ]
    return tables


def diagnosis_json(found: Findings) -> Facts:
    parts = found.parts
    return {
        "title": found.study.title,
        "summary": [sentence for part in parts for sentence in opening(part)],
        "notes": [note for part in parts for note in missing(part)],
        "seed": found.seed,
        **_tables(found),
        "fits": [
            {"id": part.study.ids[own.subject], "axis": own.axis}
            | _numbers(own, "observed_x", "observed", *_CURVES)
            for part in parts
            for own in part.fits
        ],
    }


def diagnosis_csvs(found: Findings) -> dict[str, str]:
    """By file name."""
    tables, rows = _tables(found), dict[str, list[Facts]]()
    rows["pairs"] = [
        dict(zip(("first", "second", "low", "high"), own["etas"] + own["band"], strict=True))
        | {k: own[k] for k in ("submodel", "observed", "model", "expected", "band_method")}
        for own in tables["pairs"]
    ]
    rows["etas"] = [own | {"outlying": " ".join(own["outlying"])} for own in tables["etas"]]
    for part in found.parts:
        study = part.study
        titles = ["id", "submodel", *study.names, *(f"retained({name})" for name in study.names)]
        titles += [f"r_without({','.join(pair.etas)})" for pair in part.pairs]
        for own in (own for own in tables["subjects"] if own["submodel"] == study.submodel):
            cells = own["id"], study.submodel, *own["eta"], *own["retained"], *own["r_without"]
            last = {"near_for_lack_of_data": own["near_for_lack_of_data"]}
            rows.setdefault("subjects", []).append(dict(zip(titles, cells, strict=True)) | last)
        rows.setdefault("fits", []).extend(
            {"id": study.ids[own.subject]} | dict(zip(_CURVES, values, strict=True))
            for own in part.fits
            for values in nullable(np.transpose([getattr(own, k) for k in _CURVES]))
        )
    return {f"{name}.csv": _csv(table) for name, table in rows.items() if table}


def _csv(rows: list[Facts]) -> str:
    titles = list(dict.fromkeys(title for row in rows for title in row))
    return table_csv([titles, *(map(row.get, titles) for row in rows)])
