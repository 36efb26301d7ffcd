"""Code that others wrote, through the adapters in examples/."""

import json

import pytest

import etaproof


@pytest.fixture
def checked(cli, root):
    return lambda *words: json.loads(cli("check", *words, "--json", cwd=root).stdout)


def weaknesses(facts):
    return {cause["name"]: cause["evidence"] for cause in facts["weaknesses"]}


def test_numpy_passes_and_gives_a_number_for_constant_columns(checked):
    facts = checked("correlation", "examples/numpy_corrcoef.py:correlation")
    assert facts["verdict"] == "pass"
    assert "constant-column" in weaknesses(facts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contract", "target", "verdict"),
    [
        ("correlation", "scipy_pearsonr.py:correlation", "pass"),
        ("correlation", "pandas_summaries.py:correlation", "pass"),
        ("shrinkage", "pandas_summaries.py:shrinkage", "convention"),
        ("posterior", "filterpy_update.py:posterior", "pass"),
        ("posterior", "wrong_order.py:posterior", "fault"),
    ],
)
def test_the_python_adapters(checked, contract, target, verdict):
    assert checked(contract, f"examples/{target}")["verdict"] == verdict


@pytest.mark.slow
def test_the_cancellation_in_statsmodels_is_found_unaided(checked):
    target = "linear", "examples/statsmodels_mixedlm.py:random_effects"
    facts = checked(*target)
    assert facts["verdict"] == "pass"
    assert "a variance comes out negative" in weaknesses(facts)["cancellation"]
    assert checked(*target, "--strict")["causes"][0] == "cancellation"


def test_the_r_adapter(checked, rscript):
    rscript("jsonlite")
    assert checked("posterior", "--command", "Rscript examples/adapter.R")["verdict"] == "pass"


def test_jsonlites_default_digits_are_named(cli, root, rscript, tmp_path):
    rscript("jsonlite")
    (tmp_path / "a.R").write_text(
        (root / "examples/adapter.R").read_text("utf-8").replace("digits = NA, ", "")
    )
    assert (
        json.loads(cli("check", "posterior", "--command", "Rscript a.R", "--json").stdout)[
            "causes"
        ][0]
        == "rounded"
    )


@pytest.mark.slow
def test_lme4s_ranef_and_condvar(checked, rscript):
    rscript("jsonlite", "lme4")
    facts = checked("linear", "--command", "Rscript examples/lme4_ranef.R")
    assert (facts["verdict"], list(facts["digits"])) == ("pass", ["mean", "cov"])


@pytest.mark.slow
@pytest.mark.parametrize(("option", "causes"), [("", ["search-never-starts"]), ("interaction", [])])
def test_nlmixr2s_posthoc_needs_interaction(rscript, root, option, causes):
    rscript("jsonlite", "nlmixr2est")
    command = ["Rscript", str(root / "examples" / "nlmixr2_posthoc.R"), option]
    report = etaproof.check("individual", command=command, timeout=120)
    assert (bool(report), report.causes[:1]) == (not causes, causes)
