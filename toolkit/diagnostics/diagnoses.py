"""From a run, individual estimates or arrays to a diagnosis."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError, require_seed
from etaproof.diagnostics import studies, support
from etaproof.diagnostics.document import diagnosis_document
from etaproof.diagnostics.findings import Findings
from etaproof.diagnostics.pairs import pairs_of
from etaproof.diagnostics.studies import Study
from etaproof.documents.document import Document, Presented
from etaproof.numerics.inference.estimates import Estimates


class Diagnosis(Findings, Presented):
    def document(self) -> Document:
        return diagnosis_document(self)


def diagnose(
    source: Any,
    omega: Any = None,
    cov: Any = None,
    *,
    covariates: Any = None,
    model: str | Path | None = None,
    data: str | Path | None = None,
    table: int | None = None,
    subjects: Sequence[str | int] = (),
    seed: int = 0,
) -> Diagnosis:
    """What the EBEs' plots do and do not show, given how well the data support them.

    `source` is a run's file or folder, what `estimate` returned, or the EBEs themselves: an array
    (subjects, etas), a data frame or a dict of columns. EBEs may come with `omega` (etas, etas),
    `cov` (subjects, etas, etas) and `covariates` (columns); all are variances, never SDs.
    `model` and `data` are as for `audit`, and `table` counts a run's tables from 1. `subjects` are
    the IDs whose fits to show.
    """
    require_seed(seed)
    is_whole = isinstance(source, (str, Path, Estimates))
    if is_whole and any(part is not None for part in (omega, cov, covariates)):
        raise InputError("omega, cov and covariates go with arrays; a run has its own")
    if isinstance(source, (str, Path)):
        parts = studies.of_file(Path(source), model, data, table)
    else:
        parts = [
            studies.of_estimates(source)
            if is_whole
            else studies.of_arrays(source, omega, cov, covariates)
        ]
    wanted = [str(subjects)] if isinstance(subjects, (str, int)) else list(map(str, subjects))
    for label in set(wanted).difference(*(part.ids for part in parts)):
        raise InputError(f"there is no subject {label} with observations")
    first, *others = (_diagnosis(part, wanted, seed) for part in parts)
    return replace(first, others=others)


def _diagnosis(study: Study, wanted: Sequence[str], seed: int) -> Diagnosis:
    retained = support.retained_of(study)
    return Diagnosis(
        study,
        seed,
        *pairs_of(study, np.random.default_rng(seed)),
        retained,
        support.marginals_of(study, retained),
        support.contrasts_of(study, retained),
        support.near_for_lack_of_data(study, retained),
        [list(study.ids).index(label) for label in wanted if label in study.ids],
    )
