"""Questions on the EBE of one eta, from one estimate or from n observations."""

import random
from decimal import Decimal

from etaproof.derivations.results import intercept, scalar
from etaproof.derivations.results.linear import sigma2, y
from etaproof.derivations.results.pearson import Mean
from etaproof.derivations.results.scalar import ebe, omega2, retained, s2, variance, z
from etaproof.teaching.questions.arithmetic import Point, column
from etaproof.teaching.questions.givens import OWN_ESTIMATE, hundredths, said, subject, table
from etaproof.teaching.questions.parts import Question, choice, shuffled
from etaproof.teaching.questions.quantities import Quantity, faulty

OF_WEIGHTS = {
    "weights-swapped": "The weights of prior and data were exchanged: 1 − λ was taken for λ.",
    "sd-for-variance": "SDs were used where variances belong.",
    "variance-squared": "Variances were taken for SDs, and squared again.",
}
_OF_EBE = OF_WEIGHTS | {
    "no-shrinkage": "z itself was taken for the EBE: the prior was left out.",
    "sd-scale-shrinkage": "z was multiplied by √λ, and not by λ.",
}
_OF_FRACTION = OF_WEIGHTS | {
    "no-shrinkage": "Only perfect data are retained in full: the prior was left out.",
    "sd-scale-shrinkage": "That is √λ, a ratio of SDs. λ is a ratio of variances.",
}
OF_VARIANCE = {
    "sd-returned": "That is the conditional SD. Square it.",
    "ebe-variance-returned": "That is the variance of the EBEs between subjects. The conditional "
    "variance is the rest of the eta's variance.",
    "precision-for-covariance": "That comes from the precision, which has yet to be inverted.",
}

EBE = Quantity(scalar.SETTING, ebe, faulty("scalar", "mean", scalar.MEAN, _OF_EBE))
RETAINED = Quantity(
    scalar.SETTING,
    retained,
    [(own, mean / z) for own, mean in faulty("scalar", "mean", scalar.MEAN, _OF_FRACTION)],
)
_VARIANCE = Quantity(
    scalar.SETTING, variance, faulty("scalar", "variance", scalar.VARIANCE, OF_VARIANCE)
)


def one_effect(chance: random.Random) -> Question:
    point = subject(chance, (2, 60), (15, 70))
    parts = [
        RETAINED.asked("Find the fraction retained, λ.", point),
        EBE.asked("Find the EBE.", point),
        _VARIANCE.asked("Find the conditional variance.", point),
    ]
    given = f"An eta has {said(point, omega2)}, and a subject has {said(point, z, s2)}."
    return Question(lambda: [f"{given} {OWN_ESTIMATE}"], parts)


def like_ebes(chance: random.Random) -> Question:
    weak = subject(chance, (30, 60), (30, 70))
    strong = weak | {s2: hundredths(chance, 1, 2)}
    # B's z is the one, in hundredths, that gives nearly A's EBE.
    target, kept = EBE.at(weak), RETAINED.at(strong)
    strong[z] = Decimal(round(round(100 * target / kept, 9))) / 100  # an exact half stays one
    lesson = choice(
        shuffled(chance, 3),
        "The two EBEs differ by less than 0.01. What follows?",
        "Nothing about reliability: A's estimate rests far more on the population.",
        "Support must be judged for each subject, by its own information.",
        {
            "They are equally well estimated.": "A's z is mostly lost and B's is mostly kept. "
            "They end in one place, but A's conditional variance is the larger.",
            "A is the better estimated, since its z is further from zero.": "The size of z says "
            "nothing of its precision; s² does.",
        },
    )
    parts = [
        EBE.asked("Find A's EBE.", weak),
        EBE.asked("Find B's EBE.", strong),
        RETAINED.asked("Find the fraction that B retains.", strong),
    ]
    both = f"subject A has {said(weak, z, s2)}, and subject B has {said(strong, z, s2)}"
    return Question(
        lambda: [f"With {said(weak, omega2)}, {both}. {OWN_ESTIMATE}"], [*parts, lesson]
    )


def _of_observations() -> tuple[Quantity, Quantity, Quantity]:
    """The fraction retained, the EBE and its variance. The mean observation stands for z."""
    setting = intercept.SETTING
    ends = {own.label: own.end for own in intercept.random_intercept().chains}
    renamed = {s2: sigma2, z: Mean(y), variance: ends["variance"]}
    counted = {"observation-count": "The mean was weighted as one observation, and not as n."}
    unshrunk = {"no-shrinkage": "That is the mean observation: the prior was left out."}
    mean, spread = (setting.unfolded(ends[label]) for label in ("mean", "variance"))
    kept = setting.unfolded(retained)
    weights = faulty("scalar", "mean", kept, OF_WEIGHTS, renamed | {z: 1})
    means = faulty("scalar", "mean", mean, OF_WEIGHTS | unshrunk, renamed)
    spreads = faulty("scalar", "variance", spread, OF_VARIANCE, renamed)
    return (
        Quantity(setting, retained, weights + faulty("linear", "mean", kept, counted)),
        Quantity(
            setting,
            ends["mean"],
            means + faulty("linear", "mean", mean, counted),
            [(ends["mean"], ebe)],
        ),
        Quantity(
            setting,
            ends["variance"],
            spreads + faulty("linear", "cov", spread, counted),
            [(ends["variance"], variance)],
        ),
    )


_OF_OBSERVATIONS = _of_observations()


def n_observations(chance: random.Random) -> Question:
    variances = {omega2: hundredths(chance, 4, 16), sigma2: hundredths(chance, 20, 60)}
    centre = chance.choice([1, 1, -1]) * chance.randint(3, 7)
    observed = [Decimal(centre + chance.randint(-6, 6)) / 10 for _ in range(chance.randint(3, 6))]
    point: Point = {**variances, y: column(observed)}
    prompts = (
        "Find λ, the fraction of the mean observation that is retained.",
        "Find the EBE.",
        "Find the conditional variance.",
    )
    parts = [own.asked(text, point) for own, text in zip(_OF_OBSERVATIONS, prompts, strict=True)]
    for quantity in _OF_OBSERVATIONS:
        quantity.require_four_digits_suffice(point)
    more = choice(
        shuffled(chance, 3),
        f"What would {2 * len(observed)} observations with the same mean do to the EBE?",
        "Move it toward that mean, but less than double it.",
        "Doubling n doubles nω², which stands both above the line in λ and below it.",
        {
            "Double it.": "The information doubles, but λ does not: n is in its denominator too.",
            "Nothing, since the mean is the same.": "The mean of more observations is more "
            "precise, so more of it is retained.",
        },
    )
    model = (
        f"A subject has n = {len(observed)} observations y = η + ε. The eta has "
        f"{said(variances, omega2)}, and the errors are independent, with "
        f"{said(variances, sigma2)}."
    )
    return Question(lambda: [model, table("Observation", y=observed)], [*parts, more])
