"""What the figures share: their colours, their grid of panels, and text that stays text."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
import textalloc
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from PIL import Image

from etaproof.documents.blocks import Picture
from etaproof.numerics.inputs import Floats

# From Okabe and Ito's palette. Each series also has a marker or a dash of its own.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#555555"
WIDTH = 9.0  # inches
_DOTS_AN_INCH, _MOST_AVOIDED = 140, 150
type Look = dict[str, Any]
"""Matplotlib's keywords."""
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.formatter.limits": (-4, 5),
}
_LABELS: Look = {"textsize": 8, "textcolor": RED, "linecolor": RED, "linewidth": 0.6}
_LABELS |= {"margin": 0.015, "min_distance": 0.04, "max_distance": 0.6, "nbr_candidates": 400}
_LABELS |= {"avoid_label_lines_overlap": True, "avoid_crossing_label_lines": True}
_LABELS |= {"path_effects": [withStroke(linewidth=2, foreground="white")]}


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    return matplotlib.rc_context(_STYLE)(draw)


def panels(
    count: int, across: int, height: float, top: float = 0.35, left: float = 0.75
) -> tuple[Figure, list[Axes]]:
    """Margins are in inches, and fixed: Matplotlib's own layout takes longer than the drawing."""
    across = min(across, max(count, 2))
    rows = -(-count // across)
    total = rows * height + 0.3
    figure, width = Figure(figsize=(WIDTH, total)), WIDTH / across
    size, axes = ((width - left - 0.15) / WIDTH, (height - 0.5 - top) / total), []
    for k in range(count):
        x, y = k % across * width + left, total - 0.3 - (k // across + 1) * height + 0.5
        axes.append(figure.add_axes((x / WIDTH, y / total, *size)))
        axes[-1].locator_params(nbins=4)
    return figure, axes


def legend(figure: Figure, axes: Sequence[Axes]) -> None:
    both = (zip(*panel.get_legend_handles_labels(), strict=True) for panel in axes)
    entries = {label: mark for own in both for mark, label in own}
    look: Look = {"loc": "upper center", "borderaxespad": 0.1, "columnspacing": 1.4}
    made = figure.legend(entries.values(), entries, ncols=len(entries), **look)
    for mark in made.legend_handles:
        if mark and mark.get_alpha() and hasattr(mark, "set_markersize"):
            mark.set_alpha(1)
            mark.set_markersize(4)


def dots(panel: Axes, x: Floats, y: Floats, colour: str, label: str | None = None) -> None:
    """Smaller and fainter as there are more."""
    size = np.interp(np.log10(len(x)), [2, 3, 4], [4, 2.5, 1.2])
    alpha = float(np.interp(np.log10(len(x)), [2, 4], [0.85, 0.25]))
    panel.plot(
        x, y, "o", color=colour, markersize=size, alpha=alpha, markeredgewidth=0, label=label
    )


def name_points(
    panel: Axes, x: Floats, y: Floats, rows: Sequence[int], ids: Sequence[str], label: str
) -> None:
    """Rings them, and joins each to its ID. Call it once the panel's limits are final."""
    if not (rows := list(rows)):
        return
    panel.plot(x[rows], y[rows], "o", color=RED, markerfacecolor="none", markersize=7, label=label)
    # In a dense cloud no place is clear of points, so there the labels avoid only the rings.
    avoided = np.flatnonzero(np.isfinite(x + y)) if len(x) <= _MOST_AVOIDED else np.array(rows)
    with warnings.catch_warnings(action="ignore"):  # of a glyph that the font lacks
        texts = [short(ids[i], 14) for i in rows]
        textalloc.allocate(panel, x[rows], y[rows], texts, None, x[avoided], y[avoided], **_LABELS)


def picture(figure: Figure, description: str) -> Picture:
    """A palette of 256 colours loses nothing that shows, and makes the file a third the size."""
    pixels, packed = io.BytesIO(), io.BytesIO()
    with (
        matplotlib.rc_context(_STYLE),
        warnings.catch_warnings(action="ignore"),
    ):  # of a glyph that the font lacks
        figure.savefig(pixels, format="tiff", dpi=_DOTS_AN_INCH)
    Image.open(pixels).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(packed, "png")
    return Picture(packed.getvalue(), description)


def short(text: str, most: int = 18) -> str:
    return text if len(text) <= most else f"{text[: most - 8]}…{text[-7:]}"
