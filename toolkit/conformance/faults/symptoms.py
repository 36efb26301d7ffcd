"""Recognising patterns across many answers. Each function is a `Symptom.recognise`."""

from collections.abc import Callable, Sequence

import numpy as np

from etaproof.conformance.requirements import examine, repeatability
from etaproof.conformance.trials import Trial
from etaproof.numerics.inputs import EPSILON, Floats

_SINGLE = float(np.finfo(np.float32).eps)


def _answered(trials: Sequence[Trial], name: str) -> list[Trial]:
    return [trial for trial in trials if name in trial.errors]


def _agree(a: Floats, b: Floats, allowed: Floats | float = 0.0) -> bool:
    """Allowing for a trip through 15 printed digits."""
    return a.shape == b.shape and bool((np.abs(a - b) <= allowed + 1e-14 * np.abs(a)).all())


def permuted(trials: Sequence[Trial], name: str) -> str | None:
    def is_permutation(trial: Trial) -> bool:
        given, right = trial.answer.values[name], trial.reference.values[name]
        return _agree(np.sort(given, None), np.sort(right, None), trial.allowed(name).max())

    answered = _answered(trials, name)
    fits = answered and all(map(is_permutation, answered))
    return "the right numbers in another order" if fits else None


def rounded(trials: Sequence[Trial], name: str) -> str | None:
    answered = _answered(trials, name)

    def fits(trial: Trial, decimals: int | None, significant: int | None) -> bool:
        """Each entry is the right one rounded in one of the two ways."""
        value = trial.answer.values[name]
        with np.errstate(all="ignore"):
            units = [] if decimals is None else [10.0**-decimals]
            if significant:
                units.append(10.0 ** (np.floor(np.log10(np.abs(value))) + 1 - significant))
            steps = [np.where(value == 0, 0, value / unit) for unit in units]
        entries = [
            (np.abs(step - np.round(step)) <= 1e-14 * np.abs(step))
            & (trial.errors[name] <= unit / 2 + trial.allowed(name))
            for unit, step in zip(units, steps, strict=True)
        ]
        return bool(np.any(entries, axis=0).all())

    ways: list[tuple[int | None, int | None, str]] = []
    ways += [(k, None, f"{k} decimals") for k in range(13)]
    ways += [(None, k, f"{k} significant digits") for k in range(1, 13)]
    # jsonlite rounds to decimals, except that it gives very small and large numbers an exponent.
    ways += [(k, k + 1, f"{k} decimals or {k + 1} significant digits") for k in range(13)]
    for decimals, significant, words in ways:
        if answered and all(fits(trial, decimals, significant) for trial in answered):
            return f"the right answer, to {words}"
    return None


def single_precision(trials: Sequence[Trial], name: str) -> str | None:
    def fits(trial: Trial) -> bool:
        value, right = trial.answer.values[name], trial.reference.values[name]
        with np.errstate(over="ignore"):
            is_single = _agree(value, value.astype(np.float32).astype(float))
        return is_single and _agree(
            value, right, trial.reference.tolerances[name] * _SINGLE / EPSILON
        )

    answered = _answered(trials, name)
    typical_digits = np.median([trial.digits(name) for trial in answered] or [0])
    if typical_digits > 5 and all(map(fits, answered)):
        return "every answer is a 32-bit number, right to 32-bit precision"
    return None


def drawn(trials: Sequence[Trial], name: str) -> str | None:
    """The errors, in conditional SDs, look like standard normal numbers and differ on a repeat."""
    if name != "mean" or not unrepeatable(trials, name):
        return None
    scores = np.concatenate(
        [
            (trial.errors[name] / np.sqrt(np.atleast_2d(covariance).diagonal())).ravel()
            for trial in _answered(trials, name)
            for _, covariance in [trial.reference.values.values()]
        ]
    )
    # Half of |N(0, 1)| is under 0.67. The bounds hold for as few as 100 independent scores.
    fits = 0.45 < np.median(scores) < 0.95 and scores.max() < 6
    return "the answers scatter about the right mean by one conditional SD" if fits else None


def stale(trials: Sequence[Trial], name: str) -> str | None:
    """Each wrong answer was given before, to other arguments, and was right then."""
    given: set[bytes] = set()
    for trial in (answered := _answered(trials, name)):
        key = trial.answer.values[name].tobytes()
        if name not in trial.wrong:
            given.add(key)
        elif key not in given:
            return None
    # A constant that is right now and then, such as zero, is no memory.
    varied = len({t.answer.values[name].tobytes() for t in answered if name in t.wrong}) > 1
    nonzero = all(trial.answer.values[name].any() for trial in answered if name in trial.wrong)
    return "each wrong answer is the right one to an earlier case" if varied and nonzero else None


def unrepeatable(trials: Sequence[Trial], name: str) -> str | None:
    failed = examine(repeatability(), trials).failed if _answered(trials, name) else ()
    return f"case {failed[0]} repeats an earlier one, and got another answer" if failed else None


def modified(trials: Sequence[Trial], what: str) -> str | None:
    names = dict.fromkeys(name for trial in trials for name in trial.answer.modified or ())
    return f"{' and '.join(names)} changed during a call" if what == "modified" else None


def _failures_by_size(trials: Sequence[Trial], what: str) -> list[tuple[int, bool]]:
    return [
        (trial.reference.contract.sizes(trial.case.arguments)["d"], what in trial.amiss)
        for trial in trials
        if not trial.answer.is_unknown
    ]


def _confined(outcomes: list[tuple[int, bool]], inside: Callable[[int], bool]) -> bool:
    """Most cases of these sizes fail, and no other does."""
    within = [failed for d, failed in outcomes if inside(d)]
    others = [failed for d, failed in outcomes if not inside(d)]
    return len(within) > 2 and sum(within) > 0.7 * len(within) and bool(others) and not any(others)


def only_one_eta(trials: Sequence[Trial], what: str) -> str | None:
    fits = _confined(_failures_by_size(trials, what), lambda d: d == 1)
    return "it fails at d = 1, and at no other size" if fits else None


def only_many_etas(trials: Sequence[Trial], what: str) -> str | None:
    outcomes = _failures_by_size(trials, what)
    least = min(d for d, failed in outcomes if failed)
    # Up to four etas, many faults have nothing to show in.
    fits = least > 4 and _confined(outcomes, lambda d: d >= least)
    return f"it fails from d = {least} up, and at no smaller size" if fits else None
