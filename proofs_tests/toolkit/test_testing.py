"""What goes into users' own test suites."""

import subprocess
import sys
from importlib.metadata import distribution

import numpy as np
import pytest
from hypothesis import given, strategies as st

import etaproof
from etaproof import InputError, strategies
from etaproof.conformance.contracts import NAMES, contract_named
from etaproof.testing import contract_tests

test_one_line_gives_a_test_for_each_requirement = contract_tests(
    "posterior", etaproof.posterior, strict=True
)

SUITE = """
from etaproof.testing import contract_tests

def floored(z, s2, omega2):
    return omega2 / (omega2 + s2) * z, max(omega2 * s2 / (omega2 + s2), 1e-9)

test_plain = contract_tests("scalar", floored)
test_known = contract_tests(
    "scalar", floored, known_failures={"variance": "has a floor", "limits": "too", "mean": "stale"}
)
"""


def test_failures_name_their_cause_and_known_ones_their_reason(tmp_path):
    (tmp_path / "test_mine.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-rA"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    for expected in (
        "PASSED test_mine.py::test_plain[mean]",
        "FAILED test_mine.py::test_plain[variance]",
        "variance-floor: a floor of 1e-09 on the result",
        "XFAIL test_mine.py::test_known[variance] - has a floor",
        "FAILED test_mine.py::test_known[mean]",
    ):
        assert expected in output


def test_a_known_failure_must_name_a_requirement():
    with pytest.raises(InputError, match="the requirements are answers, mean"):
        contract_tests("scalar", etaproof.scalar_posterior, known_failures={"cov": "no"})


def test_pytest_loads_nothing_of_etaproof_unasked():
    assert [point.group for point in distribution("etaproof").entry_points] == ["console_scripts"]


@given(st.data(), st.sampled_from(NAMES), st.booleans())
def test_the_strategies_give_a_contracts_arguments_with_an_answer(data, name, extreme):
    arguments = data.draw(strategies.arguments(name, extreme=extreme))
    contract = contract_named(name)
    assert list(arguments) == list(contract.arguments)
    assert contract.has_answer({key: np.asarray(value) for key, value in arguments.items()})


@given(strategies.covariances(3, low=4, high=4, least_eigenvalue=0.1))
def test_covariances_keep_to_their_bounds(covariance):
    assert np.diag(covariance).tolist() == [4, 4, 4]
    assert np.linalg.eigvalsh(covariance)[0] > 0.399
