"""Each kind of question by its name, and drawing one."""

import random
from collections.abc import Callable
from contextlib import suppress

from etaproof.teaching.questions import correlation, one_eta, percentages, predictions, two_etas
from etaproof.teaching.questions.parts import Question

# Lecturers mark stored answers by a sheet's number. So a new kind goes last, and no kind may change
# what it draws, in which order, or which draws it refuses.
KINDS: dict[str, Callable[[random.Random], Question]] = {
    "one-effect": one_eta.one_effect,
    "sparse-profile": predictions.sparse_profile,
    "like-ebes": one_eta.like_ebes,
    "near-the-population": predictions.near_the_population,
    "two-effects": two_etas.two_effects,
    "correlation": correlation.correlation,
    "extreme-subject": correlation.extreme_subject,
    "shrinkage": percentages.shrinkage,
    "n-observations": one_eta.n_observations,
    "two-by-two": two_etas.two_by_two,
}


def drawn(kind: str, seed: int) -> Question:
    chance = random.Random(f"{kind} {seed}")
    while True:
        with suppress(ArithmeticError):  # unsuitable numbers, or none: r of a level line
            return KINDS[kind](chance)
