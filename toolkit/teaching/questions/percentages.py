"""A question on shrinkage in percent, as measured on EBEs and as expected from a design."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from etaproof.conformance.faults.catalogue import faults_named
from etaproof.conformance.faults.entry import Behaviour
from etaproof.derivations.results import scalar, summaries
from etaproof.derivations.results.pearson import x
from etaproof.derivations.results.scalar import omega2, retained, s2
from etaproof.documents.blocks import Block
from etaproof.documents.plain import number
from etaproof.numerics.gaussian.shrinkage import Convention
from etaproof.teaching.questions.arithmetic import Point, column
from etaproof.teaching.questions.givens import hundredths, said, table
from etaproof.teaching.questions.one_eta import OF_WEIGHTS
from etaproof.teaching.questions.parts import (
    Calculation,
    Mistake,
    Question,
    Unsuitable,
    choice,
    shuffled,
)
from etaproof.teaching.questions.quantities import Quantity, faulty

_SD, _VARIANCE = Convention("sd"), Convention("variance")
_SPREAD = summaries.spread(centred=True, divisor="n-1")
_MEASURED = {
    own: Quantity(
        summaries.SETTING,
        summaries.shrinkage(_SPREAD, own.scale),
        shown=[(_SPREAD, None), (summaries.shrinkage(_SPREAD, own.scale), None)],
    )
    for own in (_SD, _VARIANCE)
}
_FRACTION = Mistake("other-convention", "That is the fraction. Give it in percent.")
_SCALE = {
    _SD: Mistake("other-convention", "That is on the variance scale. Compare SDs."),
    _VARIANCE: Mistake("other-convention", "That is on the SD scale. Compare variances."),
}


def _expected() -> Quantity:
    ends = {own.label: own.end for own in scalar.shrinkage_scales().chains}
    wrong = faulty("scalar", "mean", scalar.RETAINED, OF_WEIGHTS, {scalar.z: 1})
    found = Quantity(scalar.SETTING, retained, wrong).put_into(
        lambda kept: ends["sd"].xreplace({retained: kept}), "The fraction retained, λ, is wrong."
    )
    return replace(found, wrong=[*found.wrong, (_SCALE[_SD], ends["variance"])])


_EXPECTED = _expected()


def _usual(asked: Convention) -> list[tuple[Mistake, Behaviour, Convention]]:
    """Each with the fault's way to compute it, and the convention to compute it under."""
    other, omega_scale, ratio = (
        [way for way in fault.ways if isinstance(way, Behaviour)]
        for fault in faults_named(["other-convention", "omega-scale", "retained-returned"])
    )
    by_n = Mistake("other-convention", "The sum of squares was divided by n, and not by n − 1.")
    uncentred = Mistake("other-convention", "The mean of the EBEs was not taken off.")
    kept = Mistake("retained-returned", "That is the ratio of the spreads. Take it from 100%.")
    root, square = omega_scale
    mixed, way = (
        ("An SD was divided by ω², and not by ω.", square)
        if asked is _SD
        else ("A variance was divided by ω, and not by ω².", root)
    )
    return [
        (_SCALE[asked], other[0], _VARIANCE if asked is _SD else _SD),
        (by_n, other[0], replace(asked, divisor="n")),
        (uncentred, other[0], replace(asked, centring="uncentred")),
        (Mistake("omega-scale", mixed), way, asked),
        (kept, ratio[0], asked),
    ]


_USUAL = {own: _usual(own) for own in _MEASURED}


def _in_percent(part: Calculation, more: Sequence[tuple[float, Mistake]] = ()) -> Calculation:
    def working() -> Iterator[Block]:
        yield from part.working()
        yield f"That is {number(100 * part.answer, '.4g')}%."

    # Some come from floats, whose last digits differ between platforms.
    found = [*((100 * k, own) for k, own in part.mistakes.items()), *more, (part.answer, _FRACTION)]
    mistakes = {round(value, 9): mistake for value, mistake in found}
    if len(mistakes) < len(found):
        raise Unsuitable("two mistakes give one answer")
    return Calculation(part.prompt, 100 * part.answer, mistakes, working, is_percentage=True)


def _measured(asked: Convention, point: Point) -> Calculation:
    scale = "SD" if asked is _SD else "variance"
    part = _MEASURED[asked].asked(f"Find the shrinkage on the {scale} scale, in percent.", point)
    if part.answer < 0.1:
        raise Unsuitable("these EBEs are hardly shrunk")
    arguments = {"etas": np.array(point[x], float), "omega": np.array([[point[omega2]]], float)}
    mistakes = []
    for mistake, way, convention in _USUAL[asked]:
        assert way.after
        mistakes.append((float(way.after({}, arguments, convention)["shrinkage"][0]), mistake))
    return _in_percent(part, mistakes)


def shrinkage(chance: random.Random) -> Question:
    variances = {omega2: hundredths(chance, 12, 30), s2: hundredths(chance, 15, 60)}
    # Off centre, so that an answer shows whether the mean was taken off.
    sign = chance.choice([1, -1])
    etas = [sign * Decimal(k) / 10 for k in chance.sample(range(-2, 5), 5)]
    point: Point = {**variances, x: column(etas)}
    for quantity in (_EXPECTED, *_MEASURED.values()):
        quantity.require_four_digits_suffice(point)
    parts = [
        _measured(_SD, point),
        _measured(_VARIANCE, point),
        _in_percent(
            _EXPECTED.asked(
                "In a large study of the same eta, each subject's data alone give an estimate "
                f"with the variance {said(variances, s2)}. Find the shrinkage to expect on the SD "
                "scale, in percent.",
                variances,
            )
        ),
    ]
    reported = choice(
        shuffled(chance, 3),
        "Two programs report different shrinkage for these same EBEs and ω². What follows?",
        "Nothing, until each one's convention is known.",
        "The scale, the divisor and the centring each change the figure.",
        {
            "One of them has a fault.": "Both may be right. The SD scale and the variance scale "
            "give different figures for these EBEs.",
            "The one with less shrinkage has the better estimates.": "The estimates are the same. "
            "Only the summary differs.",
        },
    )
    words = (
        f"An eta has {said(variances, omega2)}, and five subjects have these EBEs of it. Measure "
        "their spread about their mean, with the divisor n − 1."
    )
    return Question(lambda: [words, table("Subject", x=etas)], [*parts, reported])
