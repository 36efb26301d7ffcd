"""Individual estimates as JSON, as a CSV table and as text."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import mpmath
import numpy as np

from etaproof.numerics.inference.estimates import Estimates
from etaproof.numerics.results import DEFINITIONS
from etaproof.publishing.pages import nullable
from etaproof.publishing.plain import aligned, doubt_sentences, listing, printable, table_csv

if TYPE_CHECKING:
    from etaproof.numerics.inference.confirmation import PreciseMode
    from etaproof.numerics.inference.predictions import Predictions
    from etaproof.numerics.inference.sampling import Conditional

SEARCH = "This is a search, and no proof that a mode is the best there is."
_MOST_ROWS = 30


def _statuses(estimates: Estimates) -> list[str]:
    found = np.where(estimates.converged, "converged", "not-converged")
    statuses: list[str] = np.where(estimates.observations == 0, "no-observations", found).tolist()
    return statuses


def estimate_json(
    estimates: Estimates,
    conditional: "Conditional | None",
    predictions: "Predictions | None",
    confirmed: Mapping[str, "PreciseMode"],
) -> dict[str, Any]:
    names = (
        "eta",
        "cov",
        "reached",
        "gradient",
        "deviance",
        "objective",
        "retained",
        "information",
        "h",
        "z",
        "R",
    )
    columns = {"id": list(estimates.ids), "status": _statuses(estimates)}
    columns |= {"observations": estimates.observations.tolist()}
    columns |= {name: nullable(getattr(estimates, name)) for name in names}
    covariances = [nullable(estimates.covariance(name)) for name in DEFINITIONS]
    sampled = (
        {name: nullable(array) for name, array in vars(conditional).items()} if conditional else {}
    )
    subjects = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for i, subject in enumerate(subjects):
        subject["covariances"] = {
            name: each[i] for name, each in zip(DEFINITIONS, covariances, strict=True)
        }
        sides = estimates.one_sided_gradients.get(i)
        subject |= {"kink": sides is not None, "doubt": estimates.doubts.get(i)}
        subject |= {} if sides is None else {"one_sided_gradients": nullable(sides)}
        others = estimates.other_modes.get(i, ())
        subject["other_modes"] = [
            {"eta": mode.eta.tolist(), "excess": mode.excess} for mode in others
        ]
        subject |= (
            {"conditional": {name: each[i] for name, each in sampled.items()}} if sampled else {}
        )
        if subject["id"] in confirmed:
            subject["confirmed"] = _confirmed(confirmed[subject["id"]])
    facts: dict[str, Any] = {
        "etas": list(estimates.names),
        "omega": estimates.problem.model.omega.tolist(),
        "covariance": estimates.definition,
        "starts": estimates.starts,
    }
    facts |= {"note": SEARCH, "notes": list(estimates.notes), "subjects": subjects}
    if predictions:
        table = {
            k: list(v) if k in ("id", "endpoint") else nullable(v)
            for k, v in vars(predictions).items()
        }
        facts["predictions"] = [
            dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)
        ]
    return facts


def _confirmed(mode: "PreciseMode") -> dict[str, Any]:
    return {"eta": [mpmath.nstr(value, 30) for value in mode.eta], "error": mode.error}


def estimate_csv(estimates: Estimates, conditional: "Conditional | None") -> str:
    names = estimates.names
    columns: dict[str, Any] = {"ID": estimates.ids, "status": _statuses(estimates)}
    columns |= {
        "observations": estimates.observations,
        **dict(zip(names, estimates.eta.T, strict=True)),
    }
    for i, j in np.transpose(np.tril_indices(len(names))).tolist():
        columns[f"cov({names[i]},{names[j]})"] = estimates.cov[:, i, j]
    each = {"retained": estimates.retained, "z": estimates.z}
    if conditional:
        each |= {"mean": conditional.mean, "mean_error": conditional.mean_error}
        each["sd"] = np.sqrt(conditional.cov.diagonal(axis1=1, axis2=2))
    for label, values in each.items():
        columns |= {
            f"{label}({name})": column for name, column in zip(names, values.T, strict=True)
        }
    columns["objective"] = estimates.objective
    columns["other_modes"] = [
        len(estimates.other_modes.get(i, ())) for i in range(len(estimates.ids))
    ]
    columns["kink"] = estimates.at_kink.astype(int)
    columns["doubt"] = [estimates.doubts.get(i, "") for i in range(len(estimates.ids))]
    return table_csv(columns)


def estimate_text(
    estimates: Estimates, conditional: "Conditional | None", confirmed: Mapping[str, "PreciseMode"]
) -> str:
    lines = [*_table(estimates, conditional), ""]
    failed = [estimates.ids[i] for i in np.flatnonzero(~estimates.converged).tolist()]
    if failed:
        lines.append(
            f"Not converged, so without an estimate: {', '.join(failed[:_MOST_ROWS])}.\n"
            "The search found no point where the objective is least. Try more --starts, and look "
            "for a formula that has no value or no derivative at some time."
        )
    if kinks := [estimates.ids[i] for i in estimates.one_sided_gradients]:
        lines.append(
            f"At a kink, as when a lag time meets a sample: {listing(kinks)}.\n"
            "The objective has no gradient there, and the SDs are those of one side."
        )
    lines += [*estimates.notes, *doubt_sentences(estimates.doubts, estimates.ids)]
    closest = sorted(estimates.other_modes.items(), key=lambda item: item[1][0].excess)
    if closest:
        who = "1 subject has" if len(closest) == 1 else f"{len(closest)} subjects have"
        lines.append(f"{who} other modes. The closest, by −2 log density:")
        lines += [
            f"  {estimates.ids[i]}: {_vector(m[0].eta)} is {m[0].excess:.3g} higher"
            for i, m in closest[:5]
        ]
    for name, mode in confirmed.items():
        digits = ", ".join(_confirmed(mode)["eta"])
        lines.append(
            f"Subject {name} in mpmath: {digits}; the fast path is within {mode.error:.0e}."
        )
    count, starts = len(estimates.ids), f"{estimates.starts} start{'s' * (estimates.starts > 1)}"
    lines.append(f"{count - len(failed)} of {count} subjects converged, from {starts}. {SEARCH}")
    return printable("\n".join(lines))


def _vector(values: Any) -> str:
    return f"({', '.join(f'{value:.4f}' for value in values)})"


def _table(estimates: Estimates, conditional: "Conditional | None") -> Iterator[str]:
    header = ["ID", "obs", *estimates.names, "objective", *["gap"] * bool(conditional)]
    rows, sds = [header], np.sqrt(estimates.cov.diagonal(axis1=1, axis2=2))
    for i, label in enumerate(estimates.ids[:_MOST_ROWS]):
        each = zip(estimates.eta[i], sds[i], estimates.retained[i], strict=True)
        cells = [f"{eta:.4f} ± {sd:.3f} ({kept:4.0%})" if sd else "0" for eta, sd, kept in each]
        cells += [
            f"{estimates.objective[i]:.3f}",
            *([f"{conditional.total_variation[i]:.3f}"] if conditional else []),
        ]
        rows.append(
            [
                label,
                str(estimates.observations[i]),
                *(c if estimates.converged[i] else "—" for c in cells),
            ]
        )
    yield from aligned(rows)
    if len(estimates.ids) > _MOST_ROWS:
        yield f"… and {len(estimates.ids) - _MOST_ROWS:,} more; -o FILE.csv gives them all."
    yield f"\nMode ± SD by the {estimates.definition} covariance (fraction retained)."
    if conditional:
        yield "The gap is the most by which the Gaussian approximation misjudges any probability."
