"""Questions on the EBEs of two etas, independent or correlated."""

import random
from collections.abc import Iterator, Mapping
from decimal import Decimal

import numpy as np
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import matrix
from etaproof.derivations.results.scalar import omega2, s2, z
from etaproof.documents.blocks import Block, math, side_by_side
from etaproof.teaching.questions.arithmetic import Point, column, exact
from etaproof.teaching.questions.givens import hundredths, said
from etaproof.teaching.questions.one_eta import EBE, OF_VARIANCE
from etaproof.teaching.questions.parts import Question, choice, shuffled
from etaproof.teaching.questions.quantities import Quantity, faulty


def two_effects(chance: random.Random) -> Question:
    shared = {
        omega2: Decimal(chance.choice([2, 3, 6, 8])) / 4,
        z: Decimal(chance.randint(2, 6)) / 2,
    }
    first = shared | {s2: hundredths(chance, 10, 45)}
    second = shared | {s2: Decimal(chance.randint(5, 12)) / 2}
    effect = choice(
        shuffled(chance, 3),
        "Other subjects have other s², and so are shrunk by other factors. What can that do to "
        "the sample correlation, as the z become EBEs?",
        "It can change it, since the points move relative to each other.",
        "One positive factor for all subjects would leave r as it is; factors of their own need "
        "not.",
        {
            "Nothing, since a correlation ignores scaling.": "It ignores a factor that all "
            "subjects share. Here those with poor data move furthest toward the centre.",
            "It can only bring it nearer to zero.": "It can go either way. If the subjects that "
            "are shrunk least happen to lie near a line, the correlation grows.",
        },
    )
    statement = (
        f"Two independent etas each have {said(shared, omega2)}. A subject's data alone give the "
        f"estimate {said(shared, z)} for both. Its errors are independent, with the variance "
        f"{said(first, s2)} for the first, and {said(second, s2)} for the second."
    )
    parts = [
        EBE.asked("Find the EBE of the first.", first),
        EBE.asked("Find the EBE of the second.", second),
    ]
    return Question(lambda: [statement], [*parts, effect])


_ALONE = {
    "omega-off-diagonal-dropped": "Only Ω's diagonal was used, as if the etas were independent."
}
_OF_MEAN = _ALONE | {
    "product-order": "The product is in the wrong order: the gain is Ω(Ω + R)⁻¹, not (Ω + R)⁻¹Ω.",
    "elementwise": "Ω was divided by Ω + R entry by entry. Multiply by the inverse matrix.",
    "weights-swapped": "Ω and R were exchanged, which gives the part of z that is lost.",
    "no-shrinkage": "z itself was taken for the EBE: the prior was left out.",
}


def _entry(
    output: str, name: Expression, form: Expression, row: int, feedback: Mapping[str, str]
) -> Quantity:
    """An entry in the first column of `name`, which the working finds from `form`."""
    setting = matrix.SETTING
    wrong = faulty("posterior", output, setting.unfolded(form), feedback)
    return Quantity(
        setting,
        MatrixElement(form, row, 0),
        [(mistake, MatrixElement(formula, row, 0)) for mistake, formula in wrong],
        [(matrix.S.I, None), (form, name)],
    )


_GAIN = matrix.mean_forms().at("gain", {}).chain.end
_UPDATE = matrix.covariance_forms().at("update", {}).chain.end
_ENTRIES = {
    "Find the EBE of the first eta.": _entry("mean", matrix.ebe, _GAIN, 0, _OF_MEAN),
    "Find the EBE of the second eta.": _entry("mean", matrix.ebe, _GAIN, 1, _OF_MEAN),
    "Find the conditional variance of the first eta.": _entry(
        "cov", matrix.C, _UPDATE, 0, _ALONE | OF_VARIANCE
    ),
}


def two_by_two(chance: random.Random) -> Question:
    def tenths(low: int, high: int) -> Decimal:
        return Decimal(chance.randint(low, high)) / 10

    # The covariance is below both variances, so Ω is positive definite.
    covariance, zero = chance.choice([1, 1, -1]) * tenths(2, 4), Decimal(0)
    point: Point = {
        matrix.Omega: np.array([[tenths(5, 9), covariance], [covariance, tenths(5, 9)]]),
        matrix.R: np.array([[tenths(8, 20), zero], [zero, tenths(1, 4)]]),
        matrix.z: column([tenths(4, 15), chance.choice([1, -1]) * tenths(4, 15)]),
    }
    parts = [quantity.asked(prompt, point) for prompt, quantity in _ENTRIES.items()]
    for quantity in _ENTRIES.values():
        quantity.require_four_digits_suffice(point)
    reason = choice(
        shuffled(chance, 3),
        "Why does the first EBE depend on the second entry of z?",
        "The etas are correlated, so data on one say something of the other.",
        "With Ω and R both diagonal, each eta would shrink on its own.",
        {
            "The errors of the two estimates are correlated.": "They are not: R is diagonal. "
            "The covariance is in Ω.",
            "The second eta is the better measured.": "It is, but that would tell nothing about "
            "the first eta if Ω were diagonal.",
        },
    )

    def statement() -> Iterator[Block]:
        yield (
            "Two etas have the covariance Ω. A subject's data alone give the estimate z, whose "
            "errors have the covariance R."
        )
        values = exact(point)
        yield side_by_side([math(symbol).equals_value(values[symbol]) for symbol in point])

    return Question(statement, [*parts, reason])
