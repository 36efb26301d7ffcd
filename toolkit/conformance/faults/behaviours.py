"""Faults in what is done around a right formula: order, limits, precision and memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from etaproof.conformance.cases import Arguments, Values
from etaproof.conformance.faults import symptoms
from etaproof.conformance.faults.entry import (
    BY_FORMULA,
    EVERY_CONTRACT,
    GAUSSIAN,
    WITH_MATRICES,
    Behaviour,
    Fault,
    Symptom,
)
from etaproof.conformance.faults.formulas import SMALL_NUMBERS
from etaproof.numerics.inputs import Floats

_WITH_ETAS = (*WITH_MATRICES, "shrinkage")
_PRIORS, _NOISES = ("omega", "omega2"), ("R", "s2", "sigma2")
_BOUNDS = (1, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 50, 100, 500, 1e3, 1e4, 1e5, 1e6)
_SHARES = (0.05, *SMALL_NUMBERS[:4])
Change = Callable[[Floats, Any], Floats]


def _in(label: str, names: Sequence[str], change: Change, **rest: Any) -> Behaviour:
    def before(arguments: Arguments, constant: Any) -> Arguments:
        return {k: change(v, constant) if k in names else v for k, v in arguments.items()}

    return Behaviour(label=label, before=before, **rest)


def _out(label: str, names: Sequence[str], change: Change, **rest: Any) -> Behaviour:
    def after(values: Values, _: Arguments, constant: Any) -> Values:
        return {k: change(v, constant) if k in names else v for k, v in values.items()}

    return Behaviour(label=label, after=after, **rest)


def _in_covariances(label: str, change: Change, **rest: Any) -> Iterator[Behaviour]:
    """`label` has @ where the covariances that it is done to are named."""
    yield _in(label.replace("@", "both variances"), _PRIORS + _NOISES, change, **rest)
    yield _in(label.replace("@", "the prior's variance"), _PRIORS, change, **rest)
    yield _in(label.replace("@", "the data's variance"), _NOISES, change, **rest)
    yield _out(label.replace("@", "the result"), ("cov", "variance"), change, **rest)


def _repacked(covariance: Floats, how: tuple[int, bool]) -> Floats:
    """The lower triangle, listed by rows and put back by columns, or the other way round."""
    if not covariance.ndim:
        return covariance
    (skip, by_rows), d = how, len(covariance)
    orders = [np.tril_indices(d, -skip), np.triu_indices(d, skip)[::-1]]
    listed, put = orders if by_rows else orders[::-1]
    sd = np.sqrt(covariance.diagonal()) if skip else np.ones(d)
    scaled = covariance / np.outer(sd, sd)
    scaled[put] = scaled[put[::-1]] = scaled[listed]
    return scaled * np.outer(sd, sd)


def _in_text_order(value: Floats, undo: bool) -> Floats:
    order = np.argsort([str(number) for number in range(1, len(value) + 1)])
    return value[np.ix_(*[np.argsort(order) if undo else order] * value.ndim)]


def _floored(covariance: Floats, floor: float) -> Floats:
    is_variance = np.eye(len(covariance), dtype=bool) if covariance.ndim else True
    return np.where(is_variance, np.maximum(covariance, floor), covariance)


def _eigenvalues_floored(covariance: Floats, floor: float) -> Floats:
    values, vectors = np.linalg.eigh(np.atleast_2d(covariance))
    lift = vectors * np.maximum(floor - values, 0) @ vectors.T
    return np.asarray(covariance + lift.reshape(covariance.shape))


def _clipped(value: Floats, bound: Any) -> Floats:
    return np.asarray(np.clip(value, -bound, bound))


def _sds(arguments: Arguments, names: Sequence[str]) -> Floats:
    total = sum(value for name, value in arguments.items() if name in names)
    return np.sqrt(total.diagonal() if np.ndim(total) else total)  # type: ignore[union-attr]


def _mean_clipped(values: Values, arguments: Arguments, sds: float) -> Values:
    return {**values, "mean": _clipped(values["mean"], sds * _sds(arguments, _PRIORS))}


def _data_clipped(names: Sequence[str]) -> Callable[[Arguments, float], Arguments]:
    return lambda given, sds: {**given, "z": _clipped(given["z"], sds * _sds(given, names))}


def _retained_clipped(label: str, low: int, high: int) -> Behaviour:
    def after(values: Values, arguments: Arguments, margin: float) -> Values:
        retained = values["variance"] / arguments["s2"]
        return {
            **values,
            "mean": np.clip(retained, low * margin, 1 - high * margin) * arguments["z"],
        }

    return Behaviour(["scalar"], label, after=after, constants=_SHARES)


def _in_single(arguments: Arguments, _: object) -> Arguments:
    return {name: value.astype(np.float32).astype(float) for name, value in arguments.items()}


def _zero_without_data(values: Values, arguments: Arguments, _: object) -> Values:
    return {**values, "cov": values["cov"] * arguments["Z"].any()}


FAULTS = (
    Fault(
        "triangle-order",
        "A triangle was packed by rows and unpacked by columns, or the reverse. It takes three "
        "etas to show, or four if only the correlations are packed.",
        "Agree on one order. NONMEM lists the lower triangle by rows; R's lower.tri by columns.",
        [
            way
            for part, skip in (("triangle", 0), ("correlations", 1))
            for way in _in_covariances(
                f"the {part} of @ put back in the other order",
                _repacked,
                contracts=WITH_MATRICES,
                constants=[(skip, True), (skip, False)],
            )
        ],
    ),
    Fault(
        "etas-reordered",
        "The etas are in another order. Sorted as text, ETA10 comes before ETA2.",
        "Sort by number, and keep one order in every argument and result.",
        [
            *(
                _in(f"{name} in text order", [name], _in_text_order, **options)
                for name in ("z", "R", "omega")
                for options in [{"contracts": _WITH_ETAS, "constants": (False, True)}]
            ),
            Symptom(_WITH_ETAS, symptoms.permuted),
        ],
    ),
    Fault(
        "variance-floor",
        "Variances below some constant were raised to it. In small units that changes the answer.",
        "Remove the floor. Zero variances need none in the form Ω(Ω + R)⁻¹.",
        [
            way
            for label, change in (("@", _floored), ("the eigenvalues of @", _eigenvalues_floored))
            for way in _in_covariances(
                f"a floor of {{:g}} on {label}", change, contracts=GAUSSIAN, constants=SMALL_NUMBERS
            )
        ],
    ),
    Fault(
        "clipping",
        "Values beyond a bound were cut back to it.",
        "Remove the bound: an outlying subject has an outlying EBE.",
        [
            Behaviour(GAUSSIAN, "the mean held within {:g} ω", None, _mean_clipped, _BOUNDS),
            _out(
                "the mean held within ±{:g}",
                ["mean"],
                _clipped,
                contracts=GAUSSIAN,
                constants=_BOUNDS,
            ),
            _in(
                "the data held within ±{:g}",
                ["z", "y"],
                _clipped,
                contracts=GAUSSIAN,
                constants=_BOUNDS,
            ),
            Behaviour(GAUSSIAN[:2], "z held within {:g} ω", _data_clipped(_PRIORS), None, _BOUNDS),
            Behaviour(
                GAUSSIAN[:2],
                "z held within {:g} SDs",
                _data_clipped(_PRIORS + _NOISES),
                None,
                _BOUNDS,
            ),
            _retained_clipped("λ kept {:g} away from 0 and 1", 1, 1),
            _retained_clipped("λ kept {:g} away from 0", 1, 0),
            _retained_clipped("λ kept {:g} away from 1", 0, 1),
            _out(
                "r kept {:g} away from ±1",
                ["r"],
                lambda r, margin: _clipped(r, 1 - margin),
                contracts=["correlation"],
                constants=SMALL_NUMBERS,
            ),
        ],
    ),
    Fault(
        "no-data-zero-covariance",
        "A subject without information got a covariance of zero, as if it were known exactly.",
        "Such a subject's EBE is 0, and its conditional covariance is Ω.",
        [Behaviour(["linear"], "a covariance of zero where Z is zero", after=_zero_without_data)],
    ),
    Fault(
        "rounded",
        "The answers were rounded.",
        "Return every digit. In R, jsonlite's toJSON keeps 4 decimals unless given digits = NA.",
        [Symptom(EVERY_CONTRACT, symptoms.rounded)],
    ),
    Fault(
        "single-precision",
        "The computation, or its input, is in 32-bit floats, which hold about 7 digits.",
        "Use 64-bit floats throughout. JAX and PyTorch default to 32.",
        [
            Symptom(BY_FORMULA, symptoms.single_precision),
            Behaviour(BY_FORMULA, "the arguments rounded to 32 bits", _in_single),
        ],
    ),
    Fault(
        "draw-for-mean",
        "A random draw from the conditional distribution was returned, and not its mean or mode.",
        "Return the mean. Draws vary as the etas do; EBEs vary less.",
        [Symptom(GAUSSIAN, symptoms.drawn)],
    ),
    Fault(
        "depends-on-history",
        "The answer depends on earlier calls, or on chance.",
        "Keep no state between calls, or key the cache on every number of every argument.",
        [Symptom(EVERY_CONTRACT, symptoms.stale), Symptom(EVERY_CONTRACT, symptoms.unrepeatable)],
    ),
    Fault(
        "modifies-inputs",
        "The caller's arrays were changed, which spoils whatever uses them next.",
        "Copy before working in place: R += omega changes the caller's R.",
        [Symptom(EVERY_CONTRACT, symptoms.modified)],
    ),
    Fault(
        "fails-with-one-eta",
        "Only a single eta goes wrong.",
        "Look for a 1×1 matrix that becomes a number: squeeze(), or R's drop and diag(x).",
        [Symptom(_WITH_ETAS, symptoms.only_one_eta)],
    ),
    Fault(
        "fails-with-many-etas",
        "Only larger numbers of etas go wrong.",
        "Look for a fixed size, or for an index that is read as one character.",
        [Symptom(_WITH_ETAS, symptoms.only_many_etas)],
    ),
)
