"""Monolix's further tables, right and altered, for a model whose answers are known exactly.

Each subject has two values of y = log V + ε, so its η is normal given them, and so are they.
"""

import numpy as np
import pytest
from monolix_runs import table, write
from scipy import stats

from etaproof import audit

COUNT, DRAWS, OMEGA, SIGMA = 40, 10, 0.3, 0.5
RANDOM = np.random.default_rng(3)
Y = (np.log(10) + RANDOM.normal(0, OMEGA, (COUNT, 1)) + RANDOM.normal(0, SIGMA, (COUNT, 2))).round(
    3
)
SD = (1 / OMEGA**2 + 2 / SIGMA**2) ** -0.5
MEAN = (Y - np.log(10)).sum(axis=1) * SD**2 / SIGMA**2
MARGINAL = stats.multivariate_normal([np.log(10)] * 2, OMEGA**2 + SIGMA**2 * np.eye(2))
RIGHT = {
    "draws": MEAN + SD * RANDOM.normal(size=(DRAWS, COUNT)),
    "drawn": 1.0,
    "mean": 10 * np.exp(MEAN + SD**2 / 2),
    "mode": 10 * np.exp(MEAN),
    "predicted": np.log(10) + MEAN,
    "sampled": -2 * MARGINAL.logpdf(Y),
    "linearised": -2 * MARGINAL.logpdf(Y),
    "total": 0.0,
}
FIRST = np.arange(COUNT) == 0


def audited(folder, **changes):
    own, ids = RIGHT | changes, range(COUNT)

    def by_subject(header, *columns):
        return table(header, zip(ids, *(np.round(c, 7) for c in columns), strict=True))

    def by_draw(header, values):
        return table(header, ((k + 1, i, values[k, i]) for k in range(DRAWS) for i in ids))

    totals = [round(own[name].sum() + own["total"], 5) for name in ("sampled", "linearised")]
    tables = {
        "estimatedRandomEffects": by_subject("id,eta_V_mode,eta_V_mean", MEAN, MEAN),
        "estimatedIndividualParameters": by_subject("id,V_mode,V_mean", own["mode"], own["mean"]),
        "simulatedRandomEffects": by_draw("rep,id,eta_V", own["draws"]),
        "simulatedIndividualParameters": by_draw(
            "rep,id,V", 10 * np.exp(own["draws"]) * own["drawn"]
        ),
    }
    methods = "importanceSampling,linearization"
    results = {f"IndividualParameters/{name}.txt": text for name, text in tables.items()} | {
        "LogLikelihood/individualLL.txt": by_subject(
            f"id,{methods}", own["sampled"], own["linearised"]
        ),
        "LogLikelihood/logLikelihood.txt": table(
            f"criteria,{methods}", [("OFV", *totals), ("standardError", 0.03, "")]
        ),
        "predictions.txt": table(
            "id,time,indivPred_mode", ((i, t, own["predicted"][i]) for i in ids for t in (0, 1))
        ),
    }
    data = table("ID,TIME,Y", ((i, t, Y[i, t]) for i in ids for t in (0, 1)))
    results |= own.get("files", {})
    found = audit(write(folder, data, results=results, model="EQUATION:\nCc = log(V)"))
    return found.verdict, {
        c.name for t in found.tables for c in t.checks if c.verdict == found.verdict
    }


def test_right_tables_pass_and_each_is_checked(tmp_path):
    verdict, names = audited(tmp_path)
    assert verdict == "pass"
    assert names >= {"Draws", "Drawn parameters", "Averaged parameters", "Variables"}
    assert names >= {"Sampled likelihoods", "Linearised likelihoods", "Total likelihood"}


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"draws": RIGHT["draws"] + SD}, "Draws"),
        ({"draws": MEAN + 2 * (RIGHT["draws"] - MEAN)}, "Draws"),
        ({"draws": MEAN + 0.2 * (RIGHT["draws"] - MEAN)}, "Draws"),
        ({"draws": RIGHT["draws"] + 12 * SD * np.eye(DRAWS, COUNT) * FIRST}, "Draws"),
        ({"drawn": 1 + 1e-4 * FIRST}, "Drawn parameters"),
        ({"mean": RIGHT["mean"] * (1 + 0.5 * FIRST)}, "Averaged parameters"),
        ({"mean": RIGHT["mean"] * 1.1}, "Averaged parameters"),
        ({"mode": RIGHT["mode"] * (1 + 0.001 * FIRST)}, "Variables"),
        ({"predicted": RIGHT["predicted"] + 0.01 * FIRST}, "Variables"),
        ({"sampled": RIGHT["sampled"] + 0.15}, "Sampled likelihoods"),
        ({"sampled": RIGHT["sampled"] + 0.6 * FIRST}, "Sampled likelihoods"),
        ({"linearised": RIGHT["linearised"] + 0.02 * FIRST}, "Linearised likelihoods"),
        ({"total": 0.01}, "Total likelihood"),
    ],
)
def test_an_altered_table_is_a_fault(tmp_path, changes, name):
    assert audited(tmp_path, **changes) == ("fault", {name})


def test_a_table_that_lacks_a_subject_is_undecided(tmp_path):
    files = {"LogLikelihood/individualLL.txt": "id,linearization\n0,3.2"}
    assert audited(tmp_path, files=files) == ("undecided", {"Rows"})


@pytest.mark.parametrize("on_data_scale", [False, True])
def test_a_log_normal_likelihood_may_be_on_either_scale(tmp_path, on_data_scale):
    sd = np.hypot(OMEGA, SIGMA)
    density = stats.lognorm.logpdf(14, sd, scale=10) + np.log(14) * (not on_data_scale)
    mode = np.log(1.4) * OMEGA**2 / sd**2
    results = {
        "IndividualParameters/estimatedRandomEffects.txt": f"id,eta_V_mode\n1,{mode}",
        "LogLikelihood/individualLL.txt": f"id,linearization\n1,{-2 * density}",
    }
    observation = "y = {distribution=logNormal, prediction=V, errorModel=constant(a)}"
    path = write(tmp_path, "ID,TIME,Y 1,0,14", None, results, model="", observation=observation)
    assert audit(path).verdict == "pass"


def test_a_column_of_likelihoods_that_is_not_known_is_named(tmp_path):
    rows = [(k, value, value) for k, value in enumerate(RIGHT["linearised"])]
    files = {"LogLikelihood/individualLL.txt": table("id,linearization,quadrature", rows)}
    assert audited(tmp_path, files=files) == ("undecided", {"Rows"})
