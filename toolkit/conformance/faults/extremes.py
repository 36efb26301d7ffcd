"""Faults that show only beyond the ordinary range. They count under `strict`."""

from collections.abc import Sequence

import numpy as np

from etaproof.conformance.contracts import families as named
from etaproof.conformance.faults.entry import BY_FORMULA, GAUSSIAN, WITH_MATRICES, Fault, Symptom
from etaproof.conformance.faults.nonlinear import LOCAL_MODE
from etaproof.conformance.reference import SAFETY
from etaproof.conformance.trials import Trial


def _within_rounding(trial: Trial, what: str) -> bool:
    """Whether some textbook form could have lost this much, or this all, to rounding."""
    errors, scales = trial.reference.textbook_errors, trial.reference.scales
    if what in trial.errors:
        return bool((trial.errors[what] <= SAFETY * errors[what] + trial.allowed(what)).all())
    return any((SAFETY * errors[name] > scales[name]).any() for name in errors)


def _lost_in(contracts: Sequence[str], *families: str, to_rounding: bool = False) -> Symptom:
    def recognise(trials: Sequence[Trial], what: str) -> str | None:
        failed = [t for t in trials if t.case.family in families and t.amiss]
        relevant = [trial for trial in failed if what in trial.amiss]
        if not relevant or (to_rounding and not all(_within_rounding(t, what) for t in relevant)):
            return None
        worst = min(failed, key=lambda t: (not _has_negative_variance(t), t.fewest_digits))
        where = f"with {worst.case.family} (case {worst.case.number}),"
        if _has_negative_variance(worst):
            return f"{where} a variance comes out negative"
        if worst.errors:
            return f"{where} it keeps {worst.fewest_digits:.0f} digits"
        return f"{where} it {worst.answer.detail or 'returned a number'}"

    return Symptom(contracts, recognise)


def _has_negative_variance(trial: Trial) -> bool:
    outputs = trial.reference.contract.outputs
    covariances = (v for name, v in trial.answer.values.items() if outputs[name].is_covariance)
    return any((np.atleast_2d(covariance).diagonal() < 0).any() for covariance in covariances)


FAULTS = (
    LOCAL_MODE,
    Fault(
        "cancellation",
        "Nearly equal numbers are subtracted, as in Ω − Ω(Ω + R)⁻¹Ω when the data are precise, or "
        "in Σx² − (Σx)²/n when the mean is large.",
        "Use a form without that difference: see `etaproof prove smaller-of information-form`. "
        "For sums of squares, centre first.",
        [
            _lost_in(
                (*GAUSSIAN, "correlation"),
                *(named.VERY_PRECISE, named.VERY_VAGUE, named.FAR_OFFSETS),
                to_rounding=True,
            )
        ],
    ),
    Fault(
        "ill-conditioned-inverse",
        "A nearly singular matrix is inverted, where the answer itself is well determined.",
        "Factorise Ω + R, or use a root of Ω, and don't invert Ω.",
        [_lost_in(WITH_MATRICES, named.NEARLY_SINGULAR, named.SINGULAR, to_rounding=True)],
    ),
    Fault(
        "zero-variance",
        "An eta whose variance is zero is not handled.",
        "Its EBE and conditional variance are 0, and the others are as without it. "
        "Ω(Ω + R)⁻¹ gives that unaided.",
        [_lost_in((*GAUSSIAN, "individual"), named.ZERO_VARIANCE)],
    ),
    Fault(
        "depends-on-units",
        "Very large or small units overflow, underflow or meet a fixed threshold.",
        "Scale to unit size first, and form ratios before products.",
        [_lost_in(BY_FORMULA, named.FAR_UNITS, named.UNLIKE_UNITS)],
    ),
    Fault(
        "no-observations",
        "A subject without observations is not handled.",
        "Its EBE is 0, and its conditional covariance is Ω.",
        [_lost_in(["linear"], named.NO_OBSERVATIONS)],
    ),
    Fault(
        "constant-column",
        "A number is returned where the correlation is undefined: rounding in the mean makes a "
        "constant column seem to vary.",
        "Test for a column whose least and greatest values are equal, and refuse it or return NaN.",
        [_lost_in(["correlation"], named.CONSTANT)],
    ),
)
