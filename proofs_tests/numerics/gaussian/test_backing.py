"""No numeric function without a result behind it."""

import inspect
from pathlib import Path

import oracle
import pytest

import etaproof
from etaproof.derivations.catalogue import TOPICS

PUBLIC = [
    name
    for name in etaproof.__all__
    if inspect.isfunction(function := getattr(etaproof, name))
    and function.__module__.startswith("etaproof.numerics")
    and name not in ("compartments", "has_text")  # they write formulas, and compute nothing
]


def test_the_oracle_knows_exactly_the_public_numeric_functions():
    assert sorted(PUBLIC) == sorted(oracle.RESULTS_BEHIND)


@pytest.mark.parametrize("name", PUBLIC)
def test_each_is_tested_against_results_that_are_proved_with_the_rest(name):
    proved = {builder for builders in TOPICS.values() for builder in builders}
    assert set() < set(oracle.RESULTS_BEHIND[name]) <= proved
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    assert f"oracle.{name}" in tests
