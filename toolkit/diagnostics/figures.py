"""Each figure of the report, from a diagnosis, as a Matplotlib figure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from etaproof.derivations.errors import InputError
from etaproof.diagnostics.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    WIDTH,
    Look,
    dots,
    legend,
    name_points,
    panels,
    short,
    styled,
)
from etaproof.diagnostics.findings import Findings
from etaproof.diagnostics.fits import LEVEL, Curves
from etaproof.diagnostics.pairs import Pair
from etaproof.diagnostics.support import CONVENTION, INFORMATIVE
from etaproof.documents.plain import number
from etaproof.numerics.gaussian.bands import correlations as correlations_of
from etaproof.numerics.inputs import Floats

__all__ = ["correlations", "covariate", "individual_fits", "marginals", "pair", "support"]
_MOST_ELLIPSES, _MOST_LEVELS = 20, 6
_DRAWS = {"posterior": "true posterior", "gaussian": "Gaussian approximation"}


def _ellipse(centre: Floats | float, cov: Floats, share: float) -> Floats:
    values, vectors = np.linalg.eigh(cov)
    turn = np.linspace(0, 2 * np.pi, 80)
    radii = np.sqrt(-2 * np.log(1 - share) * np.maximum(values, 0))
    return np.asarray(centre + (np.c_[np.cos(turn), np.sin(turn)] * radii) @ vectors.T)


@styled
def correlations(found: Findings, pairs: Sequence[Pair] | None = None) -> Figure:
    """For each pair: the EBEs' correlation, Ω's, and the expected one with its band."""
    pairs, shown = found.pairs if pairs is None else pairs, found.study.shown
    if not pairs:
        raise InputError("there is only one eta, so there are no pairs")
    height = 0.9 + len(pairs) * (0.4 if len(pairs) < 8 else 0.2)
    figure = Figure(figsize=(WIDTH, height))
    panel = figure.add_axes((0.27, 0.5 / height, 0.7, 1 - 0.85 / height))
    rows, ends = np.arange(len(pairs)), np.array([own.band for own in pairs])
    panel.axvline(0, color="#cccccc", linewidth=0.8, zorder=0)
    if np.isfinite(ends).any():
        panel.barh(
            rows, ends[:, 1] - ends[:, 0], 0.6, ends[:, 0], color="#BFDCEC", label="95% band"
        )
    looks: dict[tuple[str, str], Look] = {
        ("expected", "expected of EBEs"): {"marker": "|", "color": BLUE, "ms": 12, "mew": 2},
        ("model", "Ω's"): {"marker": "D", "color": GREY, "markerfacecolor": "white"},
        ("observed", "these EBEs'"): {"marker": "o", "color": RED},
    }
    for (key, label), look in looks.items():
        if np.isfinite(values := [getattr(own, key) for own in pairs]).any():
            panel.plot(values, rows, linestyle="", label=label, clip_on=False, **look)
    panel.set_yticks(rows, [" and ".join(short(shown(k), 14) for k in own.etas) for own in pairs])
    panel.set(xlim=(-1, 1), ylim=(len(pairs) - 0.5, -0.5), xlabel="correlation")
    legend(figure, [panel])
    return figure


@styled
def pair(found: Findings, first: str | int = 0, second: str | int = 1) -> Figure:
    """Two etas, by name or index: the EBEs, draws from each subject, and r without each subject."""
    study, names = found.study, list(found.study.names)
    places: dict[str | int, int] = {
        k: j for j, name in enumerate(names) for k in (j, study.shown(name))
    }
    places |= {name: j for j, name in enumerate(names)}
    both = sorted({places[k] for k in (first, second) if k in places})
    if len(both) != 2:
        raise InputError(f"a pair is two of {', '.join(names)}")
    chosen = np.array(both)
    (x, y), square = study.eta[:, chosen].T, np.ix_(chosen, chosen)
    own = next(p for p in found.pairs if list(p.etas) == [names[k] for k in chosen])
    has_cov = study.cov is not None and np.isfinite(study.cov[:, *chosen]).any()
    has_draws = found.draws is not None and has_cov
    figure, axes = panels(3 if has_draws else 2, 3, 3.2, top=0.5)
    dots(axes[0], x, y, BLUE, "EBE")
    title = f"EBEs: r = {number(own.observed)}"
    if np.isfinite(own.expected):
        title += (
            f"\nexpected {number(own.expected)} ({number(own.band[0])} to {number(own.band[1])})"
        )
    axes[0].set_title(title)
    if has_draws and found.draws is not None and study.cov is not None:
        rows = np.flatnonzero(np.isfinite(study.cov[:, *chosen]))
        rows = rows[:: -(-len(rows) // _MOST_ELLIPSES)]
        rings = [_ellipse(study.eta[i, chosen], study.cov[i][square], 0.5) for i in rows]
        label = (
            f"50% region of {'each subject' if len(rows) == len(x) else f'{len(rows)} subjects'}"
        )
        axes[0].add_collection(
            LineCollection(rings, colors=BLUE, linewidths=0.5, alpha=0.4, label=label)
        )
        drawn = found.draws[..., chosen].reshape(-1, 2)
        dots(axes[1], drawn[:, 0], drawn[:, 1], ORANGE, "draw")
        axes[1].set_title(
            f"Draws: r = {number(correlations_of(np.cov(drawn.T))[0, 1])}\nfrom the "
            f"{_DRAWS[found.draw_method]}"
        )
        axes[1].sharex(axes[0])
        axes[1].sharey(axes[0])
    for panel in axes[:-1]:
        kind = "EBE" if panel is axes[0] else "draw"
        across, up = (f"{kind} of {short(study.shown(name), 24)}" for name in own.etas)
        panel.set(xlabel=across, ylabel=up)
        if study.omega is not None:
            label = f"Ω's 95% ellipse, r = {number(own.model)}"
            panel.plot(
                *_ellipse(0, study.omega[square], 0.95).T, "--", color=GREY, lw=1, label=label
            )
    order = np.arange(1.0, len(x) + 1)
    dots(axes[-1], order, own.without, BLUE)
    axes[-1].axhline(np.nan_to_num(own.observed), color=GREY, linewidth=0.8)
    axes[-1].set_title("r without each subject\nin turn; the line is with all")
    axes[-1].set(xlabel="subjects, in the data's order", ylabel="correlation r")
    axes[-1].margins(0.12)
    axes[-1].locator_params("x", integer=True)
    name_points(axes[0], x, y, own.influential, study.ids, "moves r most")
    name_points(axes[-1], order, own.without, own.influential, study.ids, "moves r most")
    legend(figure, axes)
    return figure


@styled
def marginals(found: Findings) -> Figure:
    """Each eta's EBEs and draws, under the population's density."""
    study, words = found.study, ", ".join(str(CONVENTION).split(", ")[:3])
    figure, axes = panels(len(study.names), 3, 2.4, top=0.5, left=0.6)
    for j, (panel, own) in enumerate(zip(axes, found.marginals, strict=True)):
        reach = 1.05 * (np.nanmax([np.abs(study.eta[:, j]).max(), 3 * own.omega]) or 1)
        edges = np.linspace(-reach, reach, 22 if len(study.ids) < 500 else 62)
        heights = np.histogram(study.eta[:, j], edges, density=True)[0]
        panel.stairs(heights, edges, fill=True, color="#8FC1DD", label="EBEs")
        if found.draws is not None:
            shares = np.histogram(found.draws[..., j], edges)[0] / found.draws[..., j].size
            label = f"draws from the {_DRAWS[found.draw_method]}"
            panel.stairs(shares / np.diff(edges), edges, color=ORANGE, linewidth=1.5, label=label)
        title = f"skewness {number(own.skewness)}"
        if study.omega is not None:
            x = np.linspace(-reach, reach, 200)
            density = np.exp(-((x / own.omega) ** 2) / 2) / own.omega / np.sqrt(2 * np.pi)
            panel.plot(x, density, "--", color=GREY, label="N(0, ω²)")
            title = f"shrinkage {number(own.shrinkage, '.1f')}% ({words})\n{title}"
        panel.set(title=title, xlabel=f"η: {short(study.shown(own.name), 24)}", ylabel="density")
    legend(figure, axes)
    return figure


@styled
def support(found: Findings) -> Figure:
    """Each subject's fraction retained, against its EBE."""
    study = found.study
    if np.isnan(found.retained).all():
        raise InputError("support needs Ω and the conditional covariances")
    figure, axes = panels(len(study.names), 3, 2.4)
    for j, (panel, own) in enumerate(zip(axes, found.marginals, strict=True)):
        x, y = study.eta[:, j], found.retained[:, j]
        panel.axhline(
            INFORMATIVE, color=GREY, linewidth=0.8, linestyle=":", label="above this, informative"
        )
        dots(panel, x, y, BLUE, "subject")
        ends = [[c.weak, c.strong] for c in found.contrasts if c.eta == j]
        for rows in ends:
            panel.plot(x[rows], y[rows], color="#BFDCEC", linewidth=2, zorder=0.5)
        panel.set_title(
            "" if own.informative is None else f"{own.informative:,} of {len(x):,} informative"
        )
        panel.set(xlabel=f"EBE of {short(study.shown(own.name))}", ylabel="fraction retained")
        panel.set_ylim(min(np.nanmin(y), 0) - 0.05, 1.08)
        named = [i for rows in ends for i in rows]
        name_points(panel, x, y, named, study.ids, "similar EBEs, different amounts of information")
    legend(figure, axes)
    return figure


@styled
def covariate(found: Findings, name: str) -> Figure:
    """Each eta's EBEs and draws, against one covariate."""
    study = found.study
    if name not in study.covariates:
        raise InputError(
            f"there is no covariate {name}; there are: {', '.join(study.covariates) or 'none'}"
        )
    values = study.covariates[name]
    is_number = values.dtype.kind in "biuf"
    levels, codes = np.unique(values if is_number else values.astype(str), return_inverse=True)
    is_grouped = not is_number or len(levels) <= _MOST_LEVELS
    x = codes + np.random.default_rng(0).uniform(-0.2, 0.2, len(codes)) if is_grouped else values
    figure, axes = panels(len(study.names), 3 if len(study.names) < 7 else 4, 2.0, top=0.1)
    for j, panel in enumerate(axes):
        panel.axhline(0, color=GREY, linewidth=0.8)
        if found.draws is not None:
            drawn = found.draws[:, :5, j]
            alpha = 0.6 if len(x) < 2000 else 0.15
            look: Look = {"color": ORANGE, "ms": 2.5, "mew": 0.5, "alpha": alpha}
            label = f"draw from the {_DRAWS[found.draw_method]}"
            panel.plot(np.repeat(x, drawn.shape[1]), drawn.ravel(), "x", label=label, **look)
        dots(panel, x, study.eta[:, j], BLUE, "EBE")
        panel.set(xlabel=short(name, 30), ylabel=f"η: {short(study.shown(study.names[j]))}")
        if is_grouped:
            panel.set_xticks(
                range(len(levels)), [f"{k:g}" if is_number else short(str(k), 10) for k in levels]
            )
    legend(figure, axes)
    return figure


def etas_in_titles(found: Findings) -> list[int]:
    """Four fit in a title: those whose support differs most between subjects."""
    return sorted(np.argsort(-found.retained.std(axis=0), kind="stable")[:4].tolist())


@styled
def individual_fits(found: Findings, fits: Sequence[Curves] | None = None) -> Figure:
    """A panel for each of `fits`, which are `found.fits` by default."""
    fits, study = found.fits if fits is None else fits, found.study
    if not fits:
        raise InputError("individual fits need the run's model and data")
    figure, axes = panels(len(fits), 3, 2.3, top=0.48, left=0.7)
    for panel, own in zip(axes, fits, strict=True):
        band = f"{LEVEL:.0%} band"
        if own.is_continuous and len(own.x) > 1:
            panel.fill_between(
                own.x, own.low, own.high, color=ORANGE, alpha=0.22, linewidth=0, label=band
            )
        else:
            panel.vlines(own.x, own.low, own.high, color=ORANGE, alpha=0.4, linewidth=4, label=band)
        for values, label, colour, dash, marker in (
            (own.averaged, "averaged", ORANGE, "-.", "_"),
            (own.population, "population", GREY, "--", "s"),
            (own.ebe, "EBE", BLUE, "-", "+"),
            (own.data_only, "data only", GREEN, ":", "x"),
        ):
            marks = {"linestyle": "", "marker": marker, "markerfacecolor": "none"}
            look: Look = {"color": colour, "linewidth": 1.3, "scaley": label != "data only"}
            look |= {"linestyle": dash} if own.is_continuous and len(own.x) > 1 else marks
            if np.isfinite(values).any():
                panel.plot(own.x, values, label=label, **look)
            if label == "EBE":  # the data-only curve may run far off, and must not set the scale
                panel.plot(own.observed_x, own.observed, "ko", ms=3.5, label="observed", zorder=5)
                panel.set_ylim(panel.get_ylim())
        kept = ", ".join(
            number(found.retained[own.subject, j], ".0%") for j in etas_in_titles(found)
        )
        lacks = "" if np.isfinite(own.data_only).any() else "; no data-only fit"
        panel.set_title(f"Subject {short(study.ids[own.subject])}{lacks}\nretained {kept}")
        panel.set(xlabel=own.axis, ylabel="observation (DV)")
    legend(figure, axes)
    return figure
