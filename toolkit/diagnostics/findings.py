"""Everything that a diagnostic report shows, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from etaproof.diagnostics import support
from etaproof.diagnostics.fits import Curves, curves_of
from etaproof.diagnostics.pairs import Pair
from etaproof.diagnostics.studies import Study
from etaproof.numerics.inputs import Floats

MOST_FITS = 24


@dataclass(frozen=True, repr=False)
class Findings:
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
    others: Sequence[Findings] = ()
    """Of a mixture's further submodels."""

    @property
    def parts(self) -> list[Findings]:
        return [self, *self.others]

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
        groups: list[Sequence[Sequence[int]]] = [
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
