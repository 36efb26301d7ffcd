"""Every result and caution, in reading order."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import cache

from etaproof.derivations.errors import InputError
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


@cache
def by_topic() -> dict[str, list[Result | Caution]]:
    return {topic: [build() for build in builders] for topic, builders in TOPICS.items()}


def statements(names: Iterable[str] = ()) -> list[Result | Caution]:
    """Those with the given names or topics; all of them if there is none."""
    known = by_topic() | {s.name: [s] for group in by_topic().values() for s in group}
    chosen = {}
    for name in list(names) or TOPICS:
        key = name.lower().replace("_", "-")
        if key not in known:
            near = (
                [own for own in known if key in own.split("-")]
                or get_close_matches(key, known, cutoff=0.5)
                or list(TOPICS)
            )
            raise InputError(f"there is no result named {name!r}; try {', '.join(near)}")
        chosen.update({statement.name: statement for statement in known[key]})
    return list(chosen.values())
