"""An audit as JSON, and what its evidence says of itself."""

from dataclasses import asdict

from etaproof.auditing import means, tolerances
from etaproof.auditing.findings import Figure, Findings, Table
from etaproof.auditing.summaries import SAFETY
from etaproof.derivations.proving import settle
from etaproof.derivations.results import likelihood, objectives, summaries
from etaproof.documents import SCHEMA_VERSION
from etaproof.documents.evidence import Facts, hashes_of, nullable, provenance
from etaproof.documents.proofs import proof_json

SCOPE = (
    "This is evidence for a review, and is not itself one. It says whether the run's individual "
    "results follow from its model, data and final estimates. It says nothing of whether those "
    "estimates are the best, or the model fit for a purpose."
)
TOLERANCE = (
    f"A statistic may differ by its own rounding, plus {SAFETY} times what the rounding of its "
    f"inputs typically causes. Beyond rounding, a mode may differ by {tolerances.SEARCH:g} of "
    "min(ω, 1), or by what costs less in objective than the precision that the run asked for; and "
    f"a covariance by {tolerances.COVARIANCE:g} of itself. An objective may differ by "
    f"{tolerances.OBJECTIVE:g} (1 + √observations), and a cell of a table by its rounding and what "
    "the run's other roundings make of it. Another mode is better if it gains "
    f"{tolerances.LEAST_GAIN:g}; modes come from a search, which may miss one. A sampled mean may "
    f"differ by {means.ERRORS:g} standard errors, and more where its distribution is not Gaussian; "
    f"what all subjects share, by {2 * means.BIAS:g} SD and 3 standard errors."
)
DERIVATIONS = (
    summaries.conventions,
    likelihood.expected_information,
    objectives.laplace,
    objectives.foce,
    objectives.first_order,
)


def audit_evidence(audit: Findings, repeat: str = "") -> Facts:
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": audit.verdict,
        "reason": audit.reason,
        "scope": SCOPE,
        "run": audit.run.name,
        "tool": audit.run.tool,
        "notes": list(audit.run.notes),
        "tolerance": TOLERANCE,
        "tables": [_table(table) for table in audit.tables],
        "derivations": [proof_json(settle(result())) for result in DERIVATIONS],
        "repeat": repeat,
        "hashes": {"files": hashes_of(audit.run.files)},
        **provenance(),
    }


def _table(table: Table) -> Facts:
    step, count = table.step, len(table.subjects)
    covs, objectives = (
        nullable(part.value) if part else [None] * count
        for part in (step.values.cov, step.values.objective)
    )
    return {
        "method": table.method,
        "verdict": table.verdict,
        "quantity": step.quantity,
        "covariance": table.covariance or None,
        "starts": table.starts,
        "etas": list(step.names),
        "labels": step.shown,
        "omega": nullable(step.omega.value),
        "notes": list(step.notes),
        "summary": table.tally if table.subjects else "",
        "statistics": [_figure(figure) for figure in table.statistics],
        "checks": [asdict(check) for check in table.checks],
        "causes": [asdict(cause) for cause in table.causes],
        "subjects": [
            {
                "id": subject.id,
                "verdict": subject.verdict,
                "fault": subject.is_fault,
                "detail": subject.detail,
                "reported": nullable(subject.reported),
                "recomputed": nullable(subject.recomputed),
                "gain": nullable(subject.gain),
                "cov": {"reported": cov, "recomputed": nullable(subject.cov)},
                "objective": {"reported": objective, "recomputed": nullable(subject.objective)},
            }
            for subject, cov, objective in zip(table.subjects, covs, objectives, strict=False)
        ],
    }


def _figure(figure: Figure) -> Facts:
    return {
        **{k: getattr(figure.statistic, k) for k in ("name", "submodel", "source")},
        **{k: getattr(figure, k) for k in ("convention", "verdict", "detail")},
        **{k: nullable(getattr(figure, k)) for k in ("reported", "recomputed", "tolerance")},
        "conventions": [
            {"convention": words, "values": nullable(values), "tools": tools}
            for words, values, tools in (figure.conventions if figure.others else ())
        ],
    }
