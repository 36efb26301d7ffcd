"""A diagnosis as a document: its findings and two tables, and in a file the figures too."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from etaproof.derivations.results import matrix, scalar, summaries
from etaproof.diagnostics import sentences
from etaproof.diagnostics.findings import Findings
from etaproof.diagnostics.support import CONVENTION, INFORMATIVE
from etaproof.documents.blocks import Block, Contents, Heading, Lines, Table
from etaproof.documents.document import Document
from etaproof.documents.evidence import hashes_of, origin
from etaproof.documents.plain import number
from etaproof.documents.proofs import derivations
lazy from etaproof.diagnostics import figures
lazy from etaproof.diagnostics.canvas import picture

_MOST_PAIRS, _MOST_ROWS, _MOST_COVARIATES, _MOST_LABELS = 6, 15, 4, 12
_ROWS_A_PAGE, _FITS_A_PAGE, _ETAS_ACROSS = 33, 12, 3
_DERIVATIONS = (
    matrix.ebe_covariance,
    matrix.ebe_correlation,
    scalar.retained_bounds,
    summaries.conventions,
)
_BANDS = {
    "model": "The band comes from simulating these subjects' designs through the model and "
    "estimating the etas again, so it allows for nonlinearity, and need not be centred on the "
    "expected value.",
    "gaussian": "The band comes from normal draws with those covariances. In a linear model it "
    "holds 95% of studies. With sparse data in a nonlinear model it can hold far fewer, above all "
    "in a large study.",
}


def diagnosis_document(found: Findings, repeat: str = "") -> Document:
    def details() -> Iterator[Block]:
        yield Contents()
        for part in found.parts:
            which = f", in submodel {part.study.submodel}" * bool(part.study.submodel)
            for own in (*_figures(part), *_subjects(part)):
                yield replace(own, text=own.text + which) if isinstance(own, Heading) else own
        yield from derivations(_DERIVATIONS)
        yield from origin(repeat, hashes_of(found.study.files), found.seed)

    blocks = [block for part in found.parts for block in _summary(part)]
    return Document("What the data support", blocks, None, details)


def _summary(found: Findings) -> Iterator[Block]:
    study, words = found.study, ", ".join(str(CONVENTION).split(", ")[:3])
    yield study.title + f", submodel {study.submodel}" * bool(study.submodel)
    yield Lines(sentences.opening(found))
    rows = [
        [
            "Eta",
            "ω (SD)",
            f"Shrinkage % ({words})",
            "Expected % (sd)",
            "Subjects retaining half",
            "Skewness",
        ]
    ]
    for eta in found.marginals:
        percents = (number(value, ".1f") for value in (eta.shrinkage, eta.expected_shrinkage))
        informative = "—" if eta.informative is None else f"{eta.informative:,}"
        name, sd = study.shown(eta.name), number(eta.omega, ".3g")
        rows.append([name, sd, *percents, informative, number(eta.skewness)])
    yield Table(rows)
    rows = [["Pair", "r of EBEs", "", "r in Ω", "Expected", "95% band", "Subject: r without it"]]
    for own in sentences.by_surprise(found.pairs)[:_MOST_ROWS]:
        band = "—" if np.isnan(own.band[0]) else " to ".join(map(number, own.band))
        most = (f"{study.ids[i]}: {number(own.without[i], '.3f')}" for i in own.influential)
        name = ", ".join(map(study.shown, own.etas))
        observed = name, number(own.observed, ".3f"), "outside" * own.is_outside
        rows.append([*observed, number(own.model), number(own.expected), band, ", ".join(most)])
    yield from [Table(rows)] * bool(found.pairs)
    more = [f"These pairs stand out most; --csv gives all {len(found.pairs)}."]
    more *= len(found.pairs) > _MOST_ROWS
    yield Lines([*more, *sentences.pointers(found), *sentences.missing(found)])


def _figures(found: Findings) -> Iterator[Block]:
    study, pairs = found.study, found.pairs
    if pairs:
        yield Heading(2, "Pairs of etas")
        yield (
            "Shrinkage changes a correlation. A subject's EBEs have the covariance Ω − C, where C "
            "is its conditional covariance, so their correlation is not Ω's, even in a large study "
            "with the right model."
        )
        if found.band_method:
            yield (
                f"{_BANDS[found.band_method]} It takes Ω as known: a covariance that was fitted to "
                "these data will lie nearer to the expected value."
            )
        for k in range(0, len(pairs), _ROWS_A_PAGE):
            shown = figures.correlations(found, pairs[k : k + _ROWS_A_PAGE])
            yield picture(shown, "The three correlations of each pair")
        yield (
            "These plots show the pairs that stand out most. "
            * (len(pairs) > _MOST_PAIRS)
            + "Draws from each subject's conditional distribution put back the spread that "
            "shrinkage takes out. Where the data say little they follow Ω by construction, so they "
            "cannot confirm it. "
            * bool(found.draw_method)
            + "Leaving out each subject in turn shows how much r rests on a few; it is no ground "
            "for removing anyone."
        )
        for own in sentences.by_surprise(pairs)[:_MOST_PAIRS]:
            names = " and ".join(map(study.shown, own.etas))
            yield picture(figures.pair(found, *own.etas), f"The EBEs of {names}")
    yield Heading(2, "Each eta")
    yield (
        "Shrinkage is given under one of several conventions, so another tool's figure may differ. "
        "The expected figure comes from the conditional variances. Skewed EBEs can come from "
        "sparse data alone."
    )
    yield picture(figures.marginals(found), "The distribution of each eta")
    if not np.isnan(found.retained).all():
        yield Heading(2, "Information in each subject's data")
        yield (
            "The fraction retained, 1 − C/ω², is 0 where a subject's data say nothing of an eta, "
            f"and 1 where they fix it. From {INFORMATIVE} a subject counts as informative. Similar "
            "EBEs can rest on very different amounts of information."
        )
        yield picture(figures.support(found), "Each subject's fraction retained")
    if covariates := _covariates(found):
        others = ", ".join(covariates[_MOST_COVARIATES:])
        chosen = f" These go most with some eta, and were chosen for that; not shown are {others}."
        yield Heading(2, "Etas against covariates")
        yield "Shrinkage can hide a trend, and can make one." + chosen * bool(others)
        for name in covariates[:_MOST_COVARIATES]:
            yield picture(figures.covariate(found, name), f"The etas against {name}")
    if fits := found.fits:
        some = (
            f"These are {len(fits)} of the {len(study.ids):,} subjects; --subject chooses others. "
        )
        names = ", ".join(study.shown(study.names[j]) for j in figures.etas_in_titles(found))
        yield Heading(2, "Individual fits")
        yield (
            f"{some * (len(fits) < len(study.ids))}The fractions retained are of {names}. The "
            "averaged curve is the mean prediction over the subject's true conditional "
            "distribution, which in a nonlinear model is not the EBE's curve; its band leaves out "
            "residual error. The data-only curve ignores the population, and exists only where the "
            "data determine every eta."
        )
        for k in range(0, len(fits), _FITS_A_PAGE):
            yield picture(
                figures.individual_fits(found, fits[k : k + _FITS_A_PAGE]), "Individual fits"
            )


def _covariates(found: Findings) -> list[str]:
    """Those that vary, with the one that goes most with some eta first."""
    strengths, eta = {}, found.study.eta
    for name, values in found.study.covariates.items():
        is_number = values.dtype.kind in "biuf"
        levels, codes = np.unique(values if is_number else values.astype(str), return_inverse=True)
        if len(levels) > 1 and (is_number or len(levels) <= _MOST_LABELS):
            with np.errstate(all="ignore"):
                strengths[name] = np.nan_to_num(np.abs(np.corrcoef(codes, eta.T)[0, 1:])).max()
    return sorted(strengths, key=lambda name: -strengths[name])


def _subjects(found: Findings) -> Iterator[Block]:
    """A table for every few etas, so that each fits on paper."""
    study, names = found.study, list(map(found.study.shown, found.study.names))
    yield Heading(2, "Every subject")
    influence: list[list[str]] = []
    if found.pairs:
        yield "A subject's influence is the most that any pair's r changes when it is left out."
        changes = np.abs([pair.without - pair.observed for pair in found.pairs])
        labels = [", ".join(map(study.shown, pair.etas)) for pair in found.pairs]
        most = np.nan_to_num(changes).argmax(axis=0).tolist()
        influence.append(["Influence", *(number(changes[k, i], ".4f") for i, k in enumerate(most))])
        influence += [["On the pair", *(labels[k] for k in most)]] * (len(labels) > 1)
    for k in range(0, len(names), _ETAS_ACROSS):
        columns = [["Subject", *study.ids]]
        for j, name in list(enumerate(names))[k : k + _ETAS_ACROSS]:
            columns.append([f"EBE of {name}", *(number(x, ".3g") for x in study.eta[:, j])])
            if not np.isnan(kept := found.retained[:, j]).all():
                columns.append([f"Retained of {name}", *(number(x, ".1%") for x in kept)])
        yield Table(list(zip(*columns, *influence * (k == 0), strict=True)), is_sortable=True)
