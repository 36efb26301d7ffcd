"""Questions on what a bolus model predicts at the EBE."""

import math
import random
from decimal import Decimal
from functools import partial

from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import bolus
from etaproof.derivations.results.scalar import ebe, omega2, s2, z
from etaproof.documents import blocks
from etaproof.teaching.questions.givens import OWN_ESTIMATE, said, subject
from etaproof.teaching.questions.one_eta import EBE, RETAINED
from etaproof.teaching.questions.parts import Question, choice, shuffled
from etaproof.teaching.questions.quantities import Quantity

_DOSING = {
    bolus.dose: [100, 200, 400],
    bolus.volume: [20, 40, 50],
    bolus.typical: [3, 4, 5, 6],
    bolus.t: [8, 10, 12, 24],
}


def _at_ebe(quantity: Expression) -> Quantity:
    formula = bolus.plug_in(quantity)
    return EBE.put_into(lambda mean: formula.xreplace({ebe: mean}), "The EBE is wrong.")


_CLEARANCE, _CONCENTRATION = _at_ebe(bolus.clearance), _at_ebe(bolus.concentration)
_POPULATION = Quantity(bolus.SETTING, _CONCENTRATION.formula.xreplace({ebe: 0}))


def _dosing(chance: random.Random) -> dict[Expression, Decimal]:
    return {symbol: Decimal(chance.choice(values)) for symbol, values in _DOSING.items()}


def _statement(point: dict[Expression, Decimal], who: str) -> list[blocks.Block]:
    dose, volume, typical, hours = (said(point, symbol) for symbol in _DOSING)
    formulas = [
        blocks.math(symbol).then("=", blocks.math(bolus.SETTING.definitions[symbol]))
        for symbol in (bolus.clearance, bolus.u, bolus.concentration)
    ]
    return [
        f"A bolus of {dose} mg enters {volume} L. The typical clearance is {typical} L/h, and the "
        f"time is {hours} h.",
        blocks.side_by_side(formulas),
        f"The eta has {said(point, omega2)}, and {who} has {said(point, z, s2)}. {OWN_ESTIMATE}",
    ]


def sparse_profile(chance: random.Random) -> Question:
    point = _dosing(chance) | subject(chance, (25, 60), (35, 70))
    average = choice(
        shuffled(chance, 2),
        "Is the concentration at the EBE the subject's mean concentration, given its data?",
        "Not in general, since the concentration is not linear in η.",
        "Only a linear function is sure to have its mean at the mean of η.",
        {
            "Yes, since the EBE is the conditional mean of η here.": "That would follow if the "
            "concentration were linear in η. It is curved, so the doubt about η moves its mean."
        },
    )
    parts = [
        EBE.asked("Find the EBE.", point),
        _CLEARANCE.asked("Find the clearance at the EBE, in L/h.", point),
        _CONCENTRATION.asked("Find the concentration at the EBE, in mg/L.", point),
    ]
    return Question(partial(_statement, point, "a sparsely sampled subject"), [*parts, average])


def near_the_population(chance: random.Random) -> Question:
    point = _dosing(chance) | subject(chance, (40, 80), (10, 25))
    # The clearances are always near. The concentrations need not be, late after the dose.
    ratio, kept = _CLEARANCE.at(point) / float(point[bolus.typical]), RETAINED.at(point)
    lesson = choice(
        shuffled(chance, 2),
        f"The EBE puts the clearance within {math.ceil(100 * abs(ratio - 1))}% of the typical "
        "one. Does that show that this subject is typical?",
        "No: data this weak pull any subject's EBE most of the way to zero.",
        f"Only {kept:.0%} of z is retained, so the EBE says little about where this subject is.",
        {
            "Yes: the data have confirmed the population's clearance.": "An estimate stays near "
            "the population's when the data say little, as well as when they agree with it."
        },
    )
    parts = [
        _POPULATION.asked("Find the population's prediction, at η = 0, in mg/L.", point),
        _CONCENTRATION.asked("Find the prediction at the EBE, in mg/L.", point),
    ]
    return Question(partial(_statement, point, "a subject"), [*parts, lesson])
