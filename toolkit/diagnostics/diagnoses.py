"""Everything that a diagnostic report shows, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError, require_seed
from etaproof.diagnostics import studies, support
from etaproof.diagnostics.fits import Curves, curves_of
from etaproof.diagnostics.pairs import Pair, pairs_of
from etaproof.diagnostics.studies import Study
from etaproof.numerics.inference.estimates import Estimates
from etaproof.numerics.inputs import Floats

MOST_FITS = 24


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """Subjects are given by their index in `study.ids`."""

    study: Study
    seed: int
    pairs: Sequence[Pair]
    band_method: str
    """Either model (the study was simulated and fitted again) or gaussian; empty without a band."""
    retained: Floats
    marginals: Sequence[support.Marginal]
    contrasts: Sequence[support.Contrast]
    near_for_lack_of_data: Sequence[int]
    asked: Sequence[int] = ()
    """The subjects whose fits were asked for."""
    others: Sequence["Diagnosis"] = ()
    """Of a mixture's further submodels."""

    @cached_property
    def _drawn(self) -> tuple[Floats | None, str]:
        return support.draws_of(self.study, self.seed)

    @property
    def draws(self) -> Floats | None:
        """(subjects, draws, etas) from each subject's conditional distribution."""
        return self._drawn[0]

    @property
    def draw_method(self) -> str:
        """Either posterior (the true distribution) or gaussian; empty without draws."""
        return self._drawn[1]

    @cached_property
    def fits(self) -> list[Curves]:
        """Of those asked for; or those pointed out, and then some of each degree of support."""
        groups: list[Any] = [
            [(contrast.weak, contrast.strong) for contrast in self.contrasts[:3]],
            [(i,) for i in self.near_for_lack_of_data[:4]],
            [(i,) for marginal in self.marginals for i in marginal.outlying[:1]][:4],
            [(i,) for pair in self.pairs if pair.is_outside for i in pair.influential[:1]][:4],
        ]
        chosen = dict.fromkeys(i for group in groups for part in group for i in part)
        rest = [i for i in np.argsort(self.retained.mean(axis=1)).tolist() if i not in chosen]
        spread = np.linspace(0, len(rest) - 1, min(MOST_FITS - len(chosen), len(rest)))
        return curves_of(
            self.study, self.asked or [*chosen, *sorted(rest[round(k)] for k in spread)], self.seed
        )

    def __repr__(self) -> str:
        from etaproof.publishing.diagnosis_text import diagnosis_text

        return diagnosis_text(self)

    def write(self, path: str | Path) -> None:
        """The report, as one HTML file."""
        from etaproof.publishing.diagnosis_page import diagnosis_page
        from etaproof.publishing.files import require_writable, write_file

        require_writable([Path(path)], self.study.files)
        write_file(Path(path), diagnosis_page(self))


def diagnose(
    source: Any,
    omega: Any = None,
    cov: Any = None,
    *,
    covariates: Any = None,
    model: str | Path | None = None,
    data: str | Path | None = None,
    table: int | None = None,
    subjects: Sequence[Any] = (),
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
