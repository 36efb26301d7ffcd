"""Every result and caution, in reading order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import (
    bolus,
    cautions,
    compartments,
    henderson,
    intercept,
    likelihood,
    linear,
    matrix,
    mixed_model,
    objectives,
    pearson,
    prediction,
    scalar,
    summaries,
)
from etaproof.derivations.statements import Caution, Result

TOPICS: dict[str, Sequence[Callable[[], Result | Caution]]] = {
    "scalar": (
        scalar.completed_square,
        scalar.marginal,
        scalar.mean_and_mode,
        scalar.mean_forms,
        scalar.conditional_variance,
        scalar.retained_bounds,
        scalar.retained_falls,
        scalar.retained_limits,
    ),
    "shrinkage": (
        scalar.ebe_variance,
        scalar.shrinkage_scales,
        summaries.conventions,
        summaries.invariances,
    ),
    "matrix": (
        matrix.completed_square,
        matrix.gain_identity,
        matrix.mean_forms,
        matrix.covariance_forms,
        matrix.smaller_of,
        matrix.covariance_bounds,
        matrix.diagonal_case,
        matrix.sequential,
        matrix.change_of_units,
        matrix.ebe_covariance,
        matrix.ebe_correlation,
    ),
    "linear": (
        linear.completed_square,
        linear.mean_forms,
        linear.woodbury,
        linear.information_form,
        linear.invariances,
        linear.covariance_bounds,
    ),
    "mixed-model": (
        mixed_model.conditional_moments,
        mixed_model.determinant_lemma,
        mixed_model.posterior_density,
        mixed_model.marginal_likelihood,
        intercept.random_intercept,
        henderson.equations,
        henderson.prediction_error,
        henderson.gauss_markov,
    ),
    "prediction": (
        prediction.least_error,
        prediction.total_variance,
        prediction.more_data,
        prediction.em_update,
        prediction.epsilon_shrinkage,
    ),
    "objectives": (
        objectives.laplace,
        objectives.foce,
        objectives.first_order,
        objectives.agreement,
    ),
    "correlation": (
        pearson.forms,
        pearson.scaling,
        pearson.shift,
        pearson.reversal,
        pearson.order,
        pearson.leave_one_out,
    ),
    "bolus": (bolus.solution, bolus.sensitivity, bolus.informative_time, bolus.averaging),
    "compartments": (
        compartments.one_mode,
        compartments.equal_rates,
        compartments.rate_polynomials,
        compartments.decay_rates,
        compartments.other_rates,
        compartments.two_modes,
        compartments.three_modes,
        compartments.steady_state,
        compartments.special_functions,
    ),
    "likelihood": (likelihood.expected_information, likelihood.linear_reduction),
    "cautions": (
        cautions.subject_shrinkage_keeps_r,
        cautions.ebe_correlation_is_omegas,
        cautions.ebe_correlation_has_omegas_sign,
        cautions.equal_ebes_equal_support,
        cautions.components_move_toward_zero,
        cautions.plug_in_is_average,
        cautions.retained_has_a_limit_at_zero,
    ),
}


@dataclass(frozen=True)
class Introduction:
    title: str
    question: str
    needs: Sequence[str] = ()
    """Results of other topics with which it starts, unless the reader has had them."""


INTRODUCTIONS = {
    "scalar": Introduction(
        "One random effect",
        "A subject's own data give a noisy estimate of its random effect, and the population "
        "says that such effects lie near zero. What is the best estimate from both, and how "
        "certain is it?",
    ),
    "shrinkage": Introduction(
        "Shrinkage",
        "Each EBE is pulled toward zero, so a set of EBEs varies less than the etas do. By how "
        "much, and why do programs report different percentages for it?",
        ["scalar-completed-square"],
    ),
    "matrix": Introduction(
        "Several random effects",
        "A subject has several random effects, which may be correlated, as may the errors of "
        "their estimates. What is the EBE then, and what do data on one effect say of another?",
    ),
    "linear": Introduction(
        "The linear model",
        "A subject may have too few observations to estimate its random effects on their own. "
        "How is the EBE, or best linear unbiased predictor (BLUP), found from the observations?",
    ),
    "mixed-model": Introduction(
        "The linear mixed model",
        "Residuals may be correlated, and the fixed effects unknown. What do a subject's "
        "observations then say of its random effects, how likely are they, and how is the best "
        "linear unbiased predictor (BLUP) found?",
    ),
    "prediction": Introduction(
        "The EBE as a predictor",
        "The EBE misses each subject's random effects by some amount. Could any other predictor "
        "do better, and what do the misses leave in the EBEs' spread and in the residuals?",
    ),
    "objectives": Introduction(
        "The Laplace, FOCE and FO objectives",
        "In a nonlinear model, a subject's likelihood is an integral with no closed form. What "
        "does each method put in its place, and when do they agree?",
    ),
    "correlation": Introduction(
        "The sample correlation",
        "A plot of one eta's EBEs against another's is summed up by their correlation. Which "
        "changes to the points leave it as it is, and how much rests on one subject?",
    ),
    "bolus": Introduction(
        "A bolus with a random clearance",
        "A subject's concentration depends on its random effect through its clearance. When does "
        "a sample say most about that effect, and is the prediction at the EBE the mean one?",
    ),
    "compartments": Introduction(
        "Compartment models in closed form",
        "Drug moves between up to three compartments at rates proportional to its amounts. How "
        "are the amounts found at any time, without solving the equations step by step?",
    ),
    "likelihood": Introduction(
        "The information in an observation",
        "A random effect may change both an observation's prediction and its variance. How much "
        "does the observation say about that effect?",
    ),
    "cautions": Introduction(
        "Tempting claims that are false",
        "Some things seem to follow from the formulas for the EBE, and do not. Which are they, "
        "and for which numbers does each fail?",
    ),
}
DERIVED_IN: dict[tuple[Expression, Expression], str] = dict.fromkeys(
    scalar.SETTING.definitions.items(), "scalar-completed-square"
)
"""For a symbol and its formula, the result to which other topics refer the reader."""


@cache
def by_topic() -> dict[str, list[Result | Caution]]:
    return {topic: [build() for build in builders] for topic, builders in TOPICS.items()}


def spelt(name: str) -> str:
    """As the catalogue has it."""
    return name.lower().replace("_", "-")


def statements(names: Iterable[str] = ()) -> list[Result | Caution]:
    """Those with the given names or topics; all of them if there is none."""
    known = by_topic() | {s.name: [s] for group in by_topic().values() for s in group}
    chosen = {}
    for name in list(names) or TOPICS:
        key = spelt(name)
        if key not in known:
            near = (
                [own for own in known if key in own.split("-")]
                or get_close_matches(key, known, cutoff=0.5)
                or list(TOPICS)
            )
            raise InputError(f"there is no result named {name!r}; try {', '.join(near)}")
        chosen.update({statement.name: statement for statement in known[key]})
    return list(chosen.values())
