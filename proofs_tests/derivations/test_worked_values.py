"""The 89 figures printed in two course texts, on individual fits and on pairwise eta plots."""

import json
from decimal import Decimal
from fractions import Fraction
from functools import cache

import pytest
import sympy as sp

import etaproof
from etaproof.derivations.exact import Exactly
from etaproof.derivations.results import bolus, matrix, pearson, scalar

PLOTS, FITS = "pairwise-eta-plots", "individual-fits"
FIGURES = {
    (PLOTS, "five_points"): "mean_x 0, mean_y 0.2, dx -1 -0.5 0 0.5 1, dy -1 -0.6 -0.2 0.2 1.6, "
    "xy 1 0.3 0 0.1 1.6, Sxy 3.0, xx 1 0.25 0 0.25 1, Sxx 2.5, yy 1 0.36 0.04 0.04 2.56, "
    "Syy 4.0, r 0.949",
    (PLOTS, "unequal"): "k1 0.8, ebe1 1.6, k2 0.2, ebe2 0.4",
    (PLOTS, "extreme.four"): "mean_x 1, mean_y 0, xy 2 0 0 0, Sxy 2, xx 4 1 0 9, Sxx 14, "
    "yy 1 0 1 0, Syy 2, r 0.378, SxxSyy 28",
    (PLOTS, "extreme.three"): "mean_x 0, mean_y 0, xy 1 0 1, Sxy 2, Sxx 2, Syy 2, r 1.00",
    (PLOTS, "quiz"): "k 0.5, ebe 1.5",
    (FITS, "population"): "CL 5, C10 0.7358",
    (FITS, "sparse"): "lambda 0.200, ebe 0.0800, CL 5.416, C10 0.6770, omega2_plus_s2 0.45, "
    "exponent 1.083287, one_fifth 0.2",
    (FITS, "A"): "lambda 0.200, ebe 0.0400, CL 5.204, C10 0.7063",
    (FITS, "B"): "lambda 0.900, ebe 0.0450, CL 5.230, C10 0.7027, percent_retained 90",
    (FITS, "near"): "lambda 0.200, ebe 0.0100, CL 5.050, C10 0.7284",
    (FITS, "quiz"): "lambda 0.800, ebe 0.200",
}
PRINTED = {
    (text, f"{example}.{name}" + f"[{i}]" * (len(numbers) > 1)): number
    for (text, example), figures in FIGURES.items()
    for name, *numbers in map(str.split, figures.split(", "))
    for i, number in enumerate(numbers)
}


def fractions(text):
    return [Fraction(word) for word in text.split()]


def cloud(xs, ys):
    """Each figure exactly, and r by the numerics too."""
    x, y = fractions(xs), fractions(ys)
    exactly = Exactly({pearson.x: x, pearson.y: y})
    dx, dy = pearson.centred(pearson.x), pearson.centred(pearson.y)
    formulas = {
        "mean_x": pearson.Mean(pearson.x),
        "mean_y": pearson.Mean(pearson.y),
        "r": pearson.r,
    }
    formulas |= {"Sxy": pearson.Sxy, "Sxx": pearson.Sxx, "Syy": pearson.Syy}
    formulas |= {"SxxSyy": pearson.Sxx * pearson.Syy, "dx": dx, "dy": dy}
    formulas |= {
        k: sp.HadamardProduct(*v)
        for k, v in {"xy": (dx, dy), "xx": (dx, dx), "yy": (dy, dy)}.items()
    }
    figures = {}
    for name, formula in formulas.items():
        value = exactly.expression(pearson.SETTING.unfolded(formula))
        entries = enumerate(value) if value.is_Matrix else ()
        figures |= {f"{name}[{i}]": [entry] for i, entry in entries} or {name: [value]}
    figures["r"].append(etaproof.correlation(x, y))
    return figures


def subject(numbers):
    z, s2, omega2 = fractions(numbers)
    given = {scalar.z: z, scalar.s2: s2, scalar.omega2: omega2, bolus.t: 10}
    exactly = Exactly({**bolus.SPARSE_SUBJECT, **given})
    formulas = {"lambda": scalar.retained, "k": scalar.retained, "one_fifth": scalar.retained}
    formulas |= {"percent_retained": 100 * scalar.retained, "ebe": scalar.ebe}
    formulas |= {"omega2_plus_s2": scalar.MARGINAL_VARIANCE, "exponent": bolus.plug_in(bolus.u)}
    formulas |= {"CL": bolus.plug_in(bolus.clearance), "C10": bolus.plug_in(bolus.concentration)}
    figures = {name: [exactly(bolus.SETTING.unfolded(f))] for name, f in formulas.items()}
    numeric = etaproof.scalar_posterior(z, s2, omega2)
    figures["lambda"].append(numeric.retained)
    figures["ebe"].append(numeric.mean)
    return figures


def unequal():
    z, R, omega = [2, 2], [[0.25, 0], [0, 4]], [[1, 0], [0, 1]]
    exactly = Exactly({matrix.z: z, matrix.R: R, matrix.Omega: omega})
    gain, ebe = (exactly.expression(matrix.SETTING.unfolded(f)) for f in (matrix.K, matrix.ebe))
    numeric = etaproof.posterior(z, R, omega).mean
    return {f"k{j + 1}": [gain[j, j]] for j in (0, 1)} | {
        f"ebe{j + 1}": [ebe[j], numeric[j]] for j in (0, 1)
    }


@cache
def computed():
    examples = {
        (PLOTS, "five_points"): cloud("-1 -0.5 0 0.5 1", "-0.8 -0.4 0 0.4 1.8"),
        (PLOTS, "unequal"): unequal(),
        (PLOTS, "extreme.four"): cloud("-1 0 1 4", "-1 0 1 0"),
        (PLOTS, "extreme.three"): cloud("-1 0 1", "-1 0 1"),
        (PLOTS, "quiz"): subject("3 2 2"),
        (FITS, "population"): subject("0 1 0.09"),
        (FITS, "sparse"): subject("0.40 0.36 0.09"),
        (FITS, "A"): subject("0.20 0.36 0.09"),
        (FITS, "B"): subject("0.05 0.01 0.09"),
        (FITS, "near"): subject("0.05 0.36 0.09"),
        (FITS, "quiz"): subject("0.25 0.04 0.16"),
    }
    return {
        (text, f"{example}.{name}"): values
        for (text, example), figures in examples.items()
        for name, values in figures.items()
    }


@pytest.mark.parametrize("key", PRINTED, ids=":".join)
def test_the_figure_is_reproduced_at_its_printed_precision(key):
    printed = Decimal(PRINTED[key])
    assert {Decimal(float(value)).quantize(printed) for value in computed()[key]} == {printed}


def test_there_are_89():
    assert len(PRINTED) == 89


def test_they_are_the_figures_of_the_texts_and_agree_with_their_exact_forms(shared):
    listed = json.loads((shared / "background" / "worked-values.json").read_text("utf-8"))["values"]
    assert {(entry["text"], entry["id"]): entry["printed"] for entry in listed} == PRINTED
    for entry in listed:
        exact = computed()[entry["text"], entry["id"]][0]
        assert abs(sp.N(exact, 30) - sp.Float(entry["decimal"], 30)) < 1e-18
