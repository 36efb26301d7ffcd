"""Questions on the sample correlation of EBEs."""

import random
from collections.abc import Sequence
from decimal import Decimal

from etaproof.derivations.results import pearson
from etaproof.documents.plain import number
from etaproof.teaching.questions.arithmetic import column
from etaproof.teaching.questions.givens import printed, table
from etaproof.teaching.questions.parts import Calculation, Question, choice, shuffled
from etaproof.teaching.questions.quantities import Quantity, faulty

_FEEDBACK = {
    "not-centred": "The means were not taken off before the products were summed.",
    "mixed-divisors": "The covariance was divided by n − 1, but the variances by n.",
    "not-normalised": "That is the covariance. Divide it by both SDs.",
}
_R = Quantity(pearson.SETTING, pearson.r, faulty("correlation", "r", pearson.r, _FEEDBACK))


def _r(prompt: str, x: Sequence[Decimal], y: Sequence[Decimal]) -> Calculation:
    return _R.asked(prompt, {pearson.x: column(x), pearson.y: column(y)})


def correlation(chance: random.Random) -> Question:
    x = [Decimal(k) / 10 for k in sorted(chance.sample(range(-9, 13), 5))]
    y = [own * chance.choice([1, -1, 1, 1]) + Decimal(chance.randint(-3, 7)) / 10 for own in x]
    letters = shuffled(chance, 3)
    r = _r("Find their sample correlation.", x, y)
    signs = ("positive", "negative") if r.answer > 0 else ("negative", "positive")
    meaning = choice(
        letters,
        "What does their sample correlation describe?",
        "These estimates, and nothing more.",
        "EBEs are shrunken estimates of the etas, and five subjects are few.",
        {
            "The correlation in Ω.": "Ω describes the etas of the whole population. These are "
            "estimates, for five subjects, and shrinkage can change their correlation.",
            "The sign of the correlation in Ω, though not its size.": "Chance or shrinkage can "
            f"make the EBEs' correlation {signs[0]}, as here, where the etas' is {signs[1]}.",
        },
    )
    return Question(
        lambda: ["Five subjects have these EBEs of two etas.", table("Subject", x=x, y=y)],
        [r, meaning],
    )


def extreme_subject(chance: random.Random) -> Question:
    x = [Decimal(k) / 2 for k in sorted(chance.sample(range(-3, 5), 3))]
    y = [own + Decimal(chance.randint(-1, 2)) / 2 for own in x]
    x.append(Decimal(chance.randint(4, 6)))
    y.append(Decimal(chance.randint(-2, 1)) / 2)
    letters = shuffled(chance, 3)
    whole = _r("Find the sample correlation r for all four.", x, y)
    rest = _r("Find the sample correlation r without subject 4.", x[:3], y[:3])
    response = choice(
        letters,
        "A colleague calls subject 4 an outlier. What should follow?",
        "A look at that subject's data and information, and at other diagnostics.",
        f"r is {number(whole.answer)} with subject 4, and {number(rest.answer)} without. That "
        "shows how much r rests on one point, and no more.",
        {
            "Leaving subject 4 out of the analysis.": "An inconvenient subject may be a valid "
            "one, who shows a limit of the model.",
            "The conclusion that the etas are not normal.": "Four subjects cannot show that, and "
            "EBEs need not look normal even when their etas are.",
        },
    )
    words = (
        f"Four subjects have these EBEs of two etas. Subject 4 lies {printed(x[3] - x[2])} beyond "
        "the others on x."
    )
    return Question(lambda: [words, table("Subject", x=x, y=y)], [whole, rest, response])
