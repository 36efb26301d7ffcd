"""A methods section for a run: what its audit found, with one subject worked through."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import sympy as sp

from etaproof.auditing.audits import Audit, audit
from etaproof.auditing.document import numbers
from etaproof.auditing.findings import Table as Findings
from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.proving import overall, settle
from etaproof.derivations.results import likelihood, linear, matrix, normal, summaries
from etaproof.derivations.statements import less, over
from etaproof.derivations.verdicts import ProofVerdict
from etaproof.documents.blocks import (
    Block,
    Cell,
    Heading,
    Math,
    Table,
    math,
    number,
    side_by_side,
)
from etaproof.documents.document import Document
from etaproof.documents.plain import doubt_sentences, number as plain_number
from etaproof.numerics.inference.evaluate_at import at_points, moments_at
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.continuous import Normal
from etaproof.numerics.model.doubts import doubts_at
from etaproof.runs.run import Fit
from etaproof.runs.verdicts import SubjectVerdict, Verdict

_USED = (likelihood.expected_information, summaries.conventions, linear.information_form)
_ETA_I, _EBE_I, _C_I, _J_I = (
    sp.MatrixSymbol(f"{s}ᵢ", *s.shape) for s in (matrix.eta, matrix.ebe, matrix.C, linear.J)
)
_OF_SUBJECT = {matrix.eta: _ETA_I, matrix.ebe: _EBE_I, matrix.C: _C_I, linear.J: _J_I}
_PRIOR = normal.distance(matrix.eta, matrix.Omega)
_L, _MOST_ROWS, _LARGEST_MATRIX = math(sp.Symbol("Lᵢ")), 20, 6


def methods(
    run: str | Path | Audit,
    subject: str | None = None,
    *,
    model: str | Path | None = None,
    data: str | Path | None = None,
) -> Document:
    """A methods section that states what the audit of a run found.

    `run`, `model` and `data` are as for `audit`. `subject` is the ID to work through.
    """
    found = run if isinstance(run, Audit) else audit(run, model=model, data=data)
    table = found.tables[found.run.usual]
    if table.step.quantity not in ("mode", "mean"):
        raise InputError(f"{found.run.name} has no EBEs to describe: {found.reason}")
    proofs = overall([settle(result()) for result in _USED])
    blocks = [
        Heading(2, "Estimator"),
        *_estimator(found, table),
        Heading(2, "Conditional covariance"),
        *_covariance(table),
        Heading(2, "Shrinkage"),
        *_shrinkage(table),
        Heading(2, "Verification"),
        f"The run was audited with etaproof. Its verdict is {found.verdict}: {found.reason}. "
        f"The derivations behind these formulas were {proofs} for this text.",
        *_worked(table, subject),
    ]
    verdict = found.verdict if proofs == ProofVerdict.PROVED else proofs
    return Document("Empirical Bayes estimates", blocks, verdict)


def _is_confirmed(table: Findings) -> bool:
    return {s.verdict for s in table.subjects} - {SubjectVerdict.NO_OBSERVATIONS} == {
        SubjectVerdict.AGREES
    }


def _summed(term: Expression) -> Math:
    own = math(term)
    return Math(f"Σ [{own.text}]", rf"\sum \left[{own.latex}\right]")


def _plus(left: Math, right: Math) -> Math:
    return Math(f"{left.text} + {right.text}", f"{left.latex} + {right.latex}")


def _remarks_on_observations(fit: Fit) -> list[str]:
    model, remarks = fit.model, []
    for endpoint in model.endpoints.values():
        if isinstance(endpoint, Normal) and model.varies_with_eta([endpoint.variance]):
            has = endpoint.error.interaction
            place = "the subject's own ηᵢ (interaction)" if has else "η = 0 (no interaction)"
            remarks.append(f"The variance is taken at {place}.")
        remarks += endpoint.remarks
    if fit.records.censored.any():
        remarks.append(
            "A censored observation adds −2 log of its probability in place of its term."
        )
    if model.shared_errors or model.autocorrelations:
        remarks.append(
            "Observations with correlated residuals r, of covariance V, add log|V| + rᵀV⁻¹r in "
            "place of their terms."
        )
    return list(dict.fromkeys(remarks))


def _estimator(found: Audit, table: Findings) -> Iterator[Block]:
    step = table.step
    kind = "the mode" if step.quantity == "mode" else "the mean, estimated by sampling,"
    method = f" ({table.method})" * ("from a table" not in table.method)
    left = int((~step.counted).sum())
    which = f" with observations; {left:,} more have none" * bool(left)
    claim = "The files present them as follows, which the audit could not confirm:"
    if _is_confirmed(table):
        claim = "Recomputing every subject confirmed that"
    yield (
        f"Individual random effects came from {found.run.tool}{method}, for "
        f"{int(step.counted.sum()):,} subjects{which}. {claim} "
        f"each empirical Bayes estimate η̂ᵢ is {kind} of the subject's conditional distribution "
        "at the final population estimates. "
        "Up to a constant, −2 times the log of that distribution's density is"
    )
    yield _L.then("=", _plus(_summed(likelihood.OBSERVED), math(_PRIOR.xreplace(_OF_SUBJECT))))
    remarks = [
        "The sum is over the subject's observations y, with the prediction f and the residual "
        "variance v; Ω is the covariance of the random effects."
    ]
    for fit in step.fits[:1]:
        remarks += _remarks_on_observations(fit)
        doubts = doubts_at(fit.model, fit.records, np.nan_to_num(step.values.eta.value))
        remarks += doubt_sentences(doubts, fit.records.ids)
    remarks += [
        "In this mixture each submodel has estimates of its own, and the run reports their mean, "
        "weighted by probability."
    ] * bool(step.submodels)
    yield " ".join(remarks)


def _covariance(table: Findings) -> Iterator[Block]:
    step = table.step
    if not step.values.cov:
        yield "The run reports no conditional covariances with these estimates."
    elif step.quantity == "mean" and _is_confirmed(table):
        yield (
            "The conditional covariance Cᵢ is that of the samples from the subject's conditional "
            "distribution."
        )
    elif not table.covariance or not _is_confirmed(table):
        yield (
            "The run reports a conditional covariance Cᵢ for each subject. The audit could not "
            "confirm its definition."
        )
    else:
        yield "The conditional covariance is"
        yield math(_C_I).then(
            "=", math(linear.information_form().chains[0].steps[0].expression.xreplace(_OF_SUBJECT))
        )
        if table.covariance == "hessian":
            yield (
                "where Jᵢ is half the Hessian of the sum in Lᵢ, at η̂ᵢ, as the Laplace method "
                "has it."
            )
            return
        g, h = (sp.MatrixSymbol(name, matrix.d, 1) for name in "gh")
        has_h = table.covariance == "expected" and not step.fits[0].model.taken_at_population
        terms = [likelihood.MEAN_WEIGHT * g * g.T, *[likelihood.VARIANCE_WEIGHT * h * h.T] * has_h]
        yield (
            f"where Jᵢ is the {'expected' if table.covariance == 'expected' else 'Gauss-Newton'} "
            "information at η̂ᵢ,"
        )
        yield math(_J_I).then("=", _summed(sp.MatAdd(*terms) if has_h else terms[0]))
        both = "and g and h are the gradients of f and of v in η."
        yield both if has_h else "and g is the gradient of f in η."


def _shrinkage(table: Findings) -> Iterator[Block]:
    own = (
        f for f in table.statistics if f.statistic.source == table.statistics[0].statistic.source
    )
    figures = [figure for figure in own if figure.is_eta_shrinkage]
    matched = [figure for figure in figures if figure.verdict.is_right]
    if not matched:
        yield (
            "The audit found no eta shrinkage in the run's files."
            if not figures
            else "The audit found no convention that gives the printed shrinkage."
            if any(figure.verdict == Verdict.FAULT for figure in figures)
            else "The run's files do not settle by which convention its shrinkage was computed."
        )
        return
    variance = sp.Symbol("variance", positive=True)
    labels: dict[str, list[str]] = {}
    for figure in matched:
        labels.setdefault(figure.convention, []).append(figure.name)
    for convention, names in labels.items():
        scale, centring, divisor, _, floor, zeros = convention.split(", ")
        spread = summaries.spread(centred=centring == "centred", divisor=divisor)
        yield (
            f"{' and '.join(names)}: shrinkage is on the {'SD' if scale == 'sd' else scale} scale. "
            "The estimates' variance is taken about "
            f"{'their mean' if centring == 'centred' else 'zero'}, "
            f"with the divisor {divisor.replace('-', ' − ')}."
            f"{' A negative figure is printed as 0.' * (floor == 'floored')}"
            f"{' Estimates of exactly 0 are left out.' * (zeros == 'zero-etas-dropped')}"
            f"{' Subjects with all etas 0 are left out.' * (zeros == 'zero-subjects-dropped')}"
        )
        formula = math(sp.Symbol("shrinkage")).then("=", math(summaries.shrinkage(variance, scale)))
        yield side_by_side([formula, math(variance).then("=", math(spread))])
    squares = "S(x, x) is their sum of squares about their mean. "
    whose = "the subjects with observations"
    whose += " that are most probably in the submodel" * bool(table.step.submodels)
    whose += ", if their data bear on it" * table.step.summaries.only_informed
    yield (
        "For one random effect, ω² is its variance, and x holds its n estimates: those of "
        f"{whose}. "
        f"{squares * any(', centred' in convention for convention in labels)}"
        "Other tools and versions use other conventions. In percent, as recomputed:"
    )
    rows = zip(table.step.shown, *(numbers(f.recomputed) for f in matched), strict=True)
    yield Table([["Random effect", *(figure.name for figure in matched)], *rows])


def _matrix(array: Floats) -> Expression:
    return sp.ImmutableMatrix(
        [[sp.Float(x) for x in row] for row in np.atleast_2d(array.T).T.tolist()]
    )


def _worked(table: Findings, label: str | None) -> Iterator[Block]:
    step = table.step
    has_etas = [np.isfinite(own.reported).all() for own in table.subjects]
    rows = np.flatnonzero(step.counted & has_etas).tolist()
    if label is not None and not (rows := [i for i in rows if step.ids[i] == str(label)]):
        raise InputError(f"there is no subject {label} with observations and estimates")
    if not rows:
        return
    i, free = rows[0], np.flatnonzero(step.omega.value.diagonal() > 0)
    k = int(
        np.argmax([part.probability.value[i] for part in step.submodels if part.probability] or [0])
    )
    values, square = (step.submodels or [step.values])[k], np.ix_(free, free)
    eta, omega = values.eta.value[i], step.omega.value
    yield Heading(2, f"Subject {step.ids[i]}")
    names = ", ".join(step.shown[j] for j in free.tolist())
    yield f"For {names}{f', in submodel {k + 1}' * bool(step.submodels)}, the run gives"
    is_small = len(free) <= _LARGEST_MATRIX
    ebe = math(_EBE_I).then("≈", number(_matrix(eta[free])))
    population = math(matrix.Omega).then("≈", number(_matrix(omega[square])))
    yield side_by_side([ebe, population] if is_small else [ebe])
    cov, whose = values.cov.value[i] if values.cov else None, "The run gives its"
    if len(step.fits) == len(step.submodels or [0]):
        yield from _observations(table, i, k, eta)
        if step.quantity == "mode" and not step.submodels and (cov is None or np.isnan(cov).any()):
            cov = table.subjects[i].cov
            whose = f"From the model, with the {table.covariance} information, etaproof finds its"
    if cov is not None:
        is_shown = is_small and np.isfinite(cov).all()
        yield f"{whose} conditional {'covariance as' if is_shown else 'variances Cⱼⱼ.'}"
        yield from [math(_C_I).then("≈", number(_matrix(cov[square])))] if is_shown else []
        yield (
            "The share of each random effect's variance that its data remove, which in a model "
            "with one random effect is the fraction retained, is"
        )
        shares: list[list[Cell]] = [["", ""]]
        for j in free.tolist():
            own = [sp.Float(x) for x in (cov[j, j], omega[j, j])]
            symbols = sp.symbols("Cⱼⱼ Ωⱼⱼ")
            formula = less(sp.S.One, over(*symbols))
            filled = math(formula, dict(zip(symbols, own, strict=True)))
            share = math(formula).then("≈", filled).equals_value(1 - own[0] / own[1])
            shares.append([step.shown[j], share])
        yield Table(shares)
    yield f"The audit's verdict on this subject is: {table.subjects[i].verdict}."


def _observations(table: Findings, i: int, submodel: int, eta: Floats) -> Iterator[Block]:
    fit = table.step.fits[submodel]
    model, problem = fit.model, Objective(fit.model)
    records = fit.records.of_subjects(np.array([i]))
    point, seen = at_points(problem, records, eta[None]), records.observed
    prior = float(((np.linalg.pinv(problem.root) @ eta) ** 2).sum())
    y, f, v = moments_at(problem, records, eta[None])[:, seen]
    if np.isfinite(v).all() and not (model.shared_errors or model.autocorrelations):
        terms = sp.lambdify((likelihood.y, likelihood.f, likelihood.v), likelihood.OBSERVED)(
            y, f, v
        )
        header: list[str | Math] = [
            "Time",
            *map(math, (likelihood.y, likelihood.f, likelihood.v, likelihood.OBSERVED)),
        ]
        body = [
            [plain_number(x, ".5g") for x in row]
            for row in np.c_[records.time[seen], y, f, v, terms][:_MOST_ROWS]
        ]
        yield (
            f"At these estimates, its {'first ' * (len(y) > _MOST_ROWS)}{len(body)} observations "
            "give"
        )
        yield Table([header, *body])
    total = float(point.deviance[0])
    yield "The sum over its observations, and the population's term, make"
    yield _L.then(
        "≈", _plus(number(sp.Float(total - prior)), number(sp.Float(prior)))
    ).equals_value(sp.Float(total))
    if table.step.quantity == "mode" and np.isfinite(step := np.abs(point.step("hessian")).max()):
        yield (
            "A Newton step from there toward the least Lᵢ would change no random effect by more "
            f"than {np.format_float_positional(10.0 ** np.ceil(np.log10(max(step, 1e-6))), 6)}."
        )
