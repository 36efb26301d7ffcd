import numpy as np
import pytest

from etaproof import InputError, check
from etaproof.runs.conventions import EVERY_CONVENTION


def following(words, floor=0.0):
    """Written apart from etaproof's own shrinkage."""

    def figures(etas, omega):
        if "zero-subjects-dropped" in words:
            etas = etas[np.abs(etas).sum(axis=1) > 0]
        for column, variance in zip(etas.T, np.diag(omega), strict=True):
            column = column[column != 0] if "zero-etas-dropped" in words else column
            column = column - column.mean() if "centred" in words else column
            ratio = np.sum(column**2) / (len(column) - ("n-1" in words)) / variance
            figure = (1 - ratio ** (0.5 if "sd" in words else 1)) * (
                100 if "percent" in words else 1
            )
            yield max(figure, floor) if "floored" in words else figure

    return lambda etas, omega: list(figures(etas, omega))


@pytest.mark.parametrize(
    "convention",
    [
        pytest.param(c, marks=[pytest.mark.slow] * bool(i % 7))
        for i, c in enumerate(EVERY_CONVENTION)
    ],
    ids=str,
)
def test_each_convention_is_told_from_every_other(convention):
    seed = EVERY_CONVENTION.index(convention)
    report = check("shrinkage", following(str(convention).split(", ")), seed=seed)
    assert (report.verdict, report.convention) == ("convention", convention)


def test_the_tools_are_named_and_nonmems_floor_counts_as_one():
    report = check("shrinkage", following(["sd", "centred", "n", "percent", "floored"], 1e-10))
    assert report.tools == ["NONMEM 7.5.1"]
    assert "Pharmpy 2.1.1" in check("shrinkage", following(["centred", "n-1"])).tools


@pytest.mark.parametrize(
    ("expect", "verdict"),
    [
        ("monolix-2024", "pass"),
        ("SD, n-1", "pass"),
        ("nonmem-7.4", "fault"),
        ("nlmixr2 variance", "fault"),
    ],
)
def test_any_but_the_expected_convention_is_a_fault(expect, verdict):
    report = check("shrinkage", following(["sd", "centred", "n-1", "percent"]), expect=expect)
    assert report.verdict == verdict
    assert report.causes == ["other-convention"] * (verdict == "fault")
    assert str(report.convention) == "sd, centred, n-1, percent, unfloored, zeros-kept"


def test_a_wrong_figure_has_no_convention():
    report = check("shrinkage", lambda etas, omega: np.abs(following(["centred"])(etas, omega)))
    assert (report.verdict, report.convention) == ("fault", None)


@pytest.mark.parametrize("expect", ["nonmem", "", "monolix-2024 variance"])
def test_an_expectation_that_names_no_convention_is_refused(expect):
    with pytest.raises(InputError, match="expect"):
        check("shrinkage", following([]), expect=expect)
