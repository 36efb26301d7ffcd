"""Each kind of observation in a model file: fitted, confirmed and simulated."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from agreement import assert_agree, least
from scipy import special, stats

import etaproof
from etaproof import InputError, diagnose, estimate, simulate

OMEGA2 = [0.3, 0.2]
TIMES = np.array([1.0, 2, 4, 7, 12])
PK = '[pk]\ncl = "3 * exp(a)"\nv = "30 * exp(b)"\n'


@pytest.fixture
def model(tmp_path):
    def write(text, top=""):
        path = tmp_path / "m.toml"
        path.write_text(f"format = 1\n{top}\n[omega]\na = 0.3\nb = 0.2\n{text}")
        return path

    return write


def level(a, b, t=TIMES):
    return 100 / 30 * np.exp(-b - 0.1 * np.exp(a - b) * t)


def dosed(dv, times=TIMES, **columns):
    data = {"TIME": [0, *times], "AMT": [100] + [0] * len(dv), "DV": [np.nan, *dv]}
    return pd.DataFrame({"ID": 1, **data, **{k: [np.nan, *v] for k, v in columns.items()}})


def gaussian(residuals, covariance):
    return -2 * stats.multivariate_normal.logpdf(residuals, cov=covariance)


def interval(f, sd, low, high):
    return np.log(stats.norm.cdf(high, f, sd) - stats.norm.cdf(low, f, sd))


Y = np.array([3.1, 2.5, 2.6, 1.2, 0.9])
COUNTS = [9, 4, 6, 0, 2]
GRADES = [3, 1, 1, 0, 0]
YES = [1, 1, 0, 1, 0]
TWO = (
    '[endpoints.parent]\nwhen = "{}"\nproportional = 0.04\n'
    '[endpoints.effect]\nwhen = "{}"\nprediction = "sqrt(central)"\nvariance = "prediction / 9"\n'
)
PAIRS, BOTH = np.repeat(TIMES[:2], 2), np.array([3.1, 9.9, 2.2, 8.0])
LIMITED = dosed(Y, CENS=[0, -1, 0, 1, 1], LIMIT=[1, 2.9, np.nan, 0.8, np.nan])


def two(a, b, correlation=0.0):
    f = np.column_stack(
        [level(a, b, TIMES[:2]), np.sqrt(level(a, b, TIMES[:2]) * 30 * np.exp(b))]
    ).ravel()
    sd = np.where([1, 0, 1, 0], 0.2 * f, np.sqrt(f) / 3)
    return gaussian(
        BOTH - f, np.kron(np.eye(2), [[1, correlation], [correlation, 1]]) * np.outer(sd, sd)
    )


def limited(a, b, truncates=False):
    f, sd = level(a, b), 0.3
    total = stats.norm.logpdf(Y[[0, 2]], f[[0, 2]], sd).sum() + stats.norm.logcdf(Y[4], f[4], sd)
    total += interval(f[1], sd, Y[1], 2.9) + interval(f[3], sd, 0.8, Y[3])
    kept = stats.norm.logsf([1, 0.8], f[[0, 3]], sd).sum() + stats.norm.logcdf(2.9, f[1], sd)
    return -2 * (total - truncates * kept)


def exposure(a, b, t):
    """The integral of the hazard central / 500."""
    return (level(a, b, 0) - level(a, b, np.asarray(t, float))) * 30 * np.exp(2 * b - a) / 50


def hazard(a, b, t):
    return level(a, b, np.asarray(t, float)) * 30 * np.exp(b) / 500


def graded(a, b):
    cumulative = special.expit(np.array([-np.inf, 1.5, 3, np.inf])[:, None] - level(a, b))
    return -2 * np.log(np.diff(cumulative, axis=0)[[2, 1, 1, 0, 0], range(5)]).sum()


EVENT = PK + '[endpoints.bleed]\ntype = "event"\nhazard = "central / 500"\n'
COUNT = PK + '[endpoints.n]\ntype = "count"\nmean = "central / 15"\n'
KINDS = {
    "two endpoints by DVID": (
        PK + TWO.format("DVID == 1", "DVID == 2"),
        dosed(BOTH, PAIRS, DVID=[1, 2] * 2),
        two,
    ),
    "by CMT": (
        PK + TWO.format("CMT == 'central'", "CMT == 'eff'"),
        dosed(BOTH, PAIRS, CMT=["1", "EFF"] * 2),
        two,
    ),
    "by text": (
        PK + TWO.format("KIND == 'pk'", "KIND != 'pk'"),
        dosed(BOTH, PAIRS, KIND=[" PK", "pd", "pk", "x"]),
        two,
    ),
    "correlated at one time": (
        PK + TWO.format("DVID == 1", "DVID == 2") + "[correlations]\nparent.effect = -0.6",
        dosed(BOTH, PAIRS, DVID=[1, 2] * 2),
        lambda a, b: two(a, b, -0.6),
    ),
    "in L2 groups of one": (
        PK + TWO.format("DVID == 1", "DVID == 2") + "[correlations]\nparent.effect = -0.6",
        dosed(BOTH, PAIRS, DVID=[1, 2] * 2, L2=range(4)),
        two,
    ),
    "with no L2 group": (
        PK + TWO.format("DVID == 1", "DVID == 2") + "[correlations]\nparent.effect = -0.6",
        dosed(BOTH, PAIRS, DVID=[1, 2] * 2, L2=[np.nan] * 4),
        two,
    ),
    "by a flag beside DVID": (
        PK + TWO.format("FLAG == 0", "FLAG == 1"),
        dosed(BOTH, PAIRS, DVID=[1, 2] * 2, FLAG=[0, 1] * 2),
        two,
    ),
    "autocorrelated": (
        PK + '[error]\nproportional = 0.04\nautocorrelation = "0.7 * exp(-b^2)"',
        dosed(Y),
        lambda a, b: gaussian(
            Y - level(a, b),
            0.04
            * np.outer(*[level(a, b)] * 2)
            * (0.7 * np.exp(-b * b)) ** np.abs(TIMES[:, None] - TIMES),
        ),
    ),
    "autocorrelated without interaction": (
        PK + "[error]\nproportional = 0.04\nautocorrelation = 0.7\ninteraction = false",
        dosed(Y),
        lambda a, b: gaussian(
            Y - level(a, b),
            0.04 * np.outer(*[level(0, 0)] * 2) * 0.7 ** np.abs(TIMES[:, None] - TIMES),
        ),
    ),
    "LIMIT": (PK + "[error]\nadditive = 0.09", LIMITED, limited),
    "LIMIT as nlmixr2": (
        PK + "[error]\nadditive = 0.09",
        LIMITED,
        lambda a, b: limited(a, b, True),
    ),
    "binary": (
        PK + '[endpoints.r]\ntype = "binary"\nprobability = "central / (central + 50)"',
        dosed(YES),
        lambda a, b: -2 * stats.bernoulli.logpmf(YES, 1 / (1 + 0.1 / hazard(a, b, TIMES))).sum(),
    ),
    "ordered": (
        PK + '[parameters]\nc = "central / 30 / exp(b)"\n[endpoints.g]\ntype = "ordered"\n'
        'categories = [0, 1, 3]\ncumulative = ["expit(1.5 - c)", "expit(3 - c)"]',
        dosed(GRADES),
        graded,
    ),
    "Poisson": (
        COUNT,
        dosed(COUNTS),
        lambda a, b: -2 * stats.poisson.logpmf(COUNTS, hazard(a, b, TIMES) * 100 / 3).sum(),
    ),
    "negative binomial": (
        COUNT + "dispersion = 0.5",
        dosed(COUNTS),
        lambda a, b: (
            -2 * stats.nbinom.logpmf(COUNTS, 2, 2 / (2 + hazard(a, b, TIMES) * 100 / 3)).sum()
        ),
    ),
    "an event": (
        EVENT,
        dosed([0, 1], [3, 9]),
        lambda a, b: 2 * exposure(a, b, 9) - 2 * np.log(hazard(a, b, 9)),
    ),
    "repeated events": (
        EVENT + "repeated = true",
        dosed([1, 1, 0], [3, 4, 20]),
        lambda a, b: 2 * exposure(a, b, 20) - 2 * np.log(hazard(a, b, [3, 4])).sum(),
    ),
    "an event between visits": (
        EVENT + "interval_censored = true",
        dosed([0, 1], [3, 9]),
        lambda a, b: -2 * np.log(np.exp(-exposure(a, b, 3)) - np.exp(-exposure(a, b, 9))),
    ),
    "a likelihood of its own": (
        PK + '[endpoints.y]\ntype = "likelihood"\ndeviance = "5 * log(1 + (DV - central / 30)^2)"',
        dosed(Y),
        lambda a, b: 5 * np.log(1 + (Y - level(a, b) * np.exp(b)) ** 2).sum(),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_mode_is_that_of_the_likelihood_written_by_hand_and_is_confirmed(model, kind):
    text, data, deviance = KINDS[kind]
    path = model(text, 'rules = "nlmixr2"' * ("nlmixr2" in kind))
    found = estimate(path, data)
    eta = found.eta[0]
    assert eta == pytest.approx(least(deviance, OMEGA2), abs=2e-7)
    constant = found.minus_two_log_likelihood - found.objective
    assert found.deviance + constant == pytest.approx(deviance(*eta) + (eta**2 / OMEGA2).sum())
    precise = found.confirm(1, 12)
    assert precise.error < 1e-9
    assert found.cov[0] == pytest.approx(np.array(precise.cov.tolist(), float), abs=1e-8)
    assert_agree(path, data, 1e-10)


@pytest.mark.parametrize("kind", [k for k in KINDS if "own" not in k and "interaction" not in k])
def test_simulated_data_have_no_mean_score_and_the_stated_information(model, kind):
    """Both hold only where the draws follow the density, and the information is its own."""
    from etaproof.numerics.inference.evaluate_at import at_points
    from etaproof.numerics.inference.objective import Objective
    from etaproof.numerics.inference.simulation import simulated
    from etaproof.readers.load_problem import load_problem

    text, data, _ = KINDS[kind]
    if "LIMIT" in kind:  # one limit of quantification, as an assay has
        data = dosed(
            Y, CENS=[0, 0, 0, 1, 0], LIMIT=[0.9 if "nlmixr2" in kind else np.nan] * 5
        ).iloc[:5]
    task, count = load_problem(model(text, 'rules = "nlmixr2"' * ("nlmixr2" in kind)), data), 4000
    problem, eta = Objective(task.model), np.zeros((count, 2))
    design = task.records.of_subjects(np.zeros(count, dtype=int))
    point = at_points(problem, simulated(problem, design, np.random.default_rng(1), eta), eta)
    spread = point.slope.T @ point.slope / count
    assert (np.abs(point.slope.mean(axis=0)) <= 4 * np.sqrt(spread.diagonal() / count)).all()
    kinds = ["hessian", *["expected"] * (task.model.has_information and "LIMIT" not in kind)]
    for name in kinds:
        mean = point.informations[name].mean(axis=0)
        assert np.abs(mean - spread).max() < 0.1 * spread.max()


@pytest.mark.parametrize("shape", [0.3, 1, 2.5])
def test_a_weibull_hazard_needs_no_compartment(model, shape):
    text = f'[parameters]\nk = "{shape} * exp(b)"\n[endpoints.death]\ntype = "event"\n'
    path = model(text + 'hazard = "exp(a) * k / 10 * (t / 10)^(k - 1)"')

    def deviance(a, b):
        k = shape * np.exp(b)
        return -2 * stats.weibull_min.logpdf(7, k, scale=10 * np.exp(-a / k))

    found = estimate(path, {"ID": [1, 1], "TIME": [0, 7], "DV": [0, 1]}, starts=1)
    assert found.eta[0] == pytest.approx(least(deviance, OMEGA2), abs=1e-6)


def test_a_weibull_hazard_of_the_drug_is_confirmed(model):
    path = model(EVENT.replace("central / 500", "central / 500 / sqrt(t)"))
    assert estimate(path, dosed([1], [3])).confirm(1, 10).error < 1e-7


@pytest.mark.parametrize("error", ["proportional = 0.04", "additive = 0.04\nlog_scale = true"])
def test_a_censored_sample_where_nothing_is_predicted_changes_nothing(model, error):
    path = model(f"{PK}[dosing.central]\nlag = 0.5\n[error]\n{error}")
    found = estimate(path, dosed([0.1, *Y], [0.2, *TIMES], CENS=[1] + [0] * 5))
    assert found.eta == pytest.approx(estimate(path, dosed(Y)).eta)
    assert found.confirm(1, 12).error < 1e-9


def test_a_subject_with_no_likelihood_at_zero_gets_its_mode_nearby(model):
    path = model(PK + '[dosing.central]\nlag = "1.2 * exp(b)"\n[error]\nproportional = 0.04')

    def deviance(a, b):
        f = level(a, b, TIMES - 1.2 * np.exp(b))
        return (np.log(f**2) + (Y - f) ** 2 / 0.04 / f**2).sum()

    edge = np.log(1 / 1.2)  # the data ask for a longer lag than the first sample allows
    expected = [*least(lambda a: deviance(a, edge), OMEGA2[:1]), edge]
    assert estimate(path, dosed(Y)).eta[0] == pytest.approx(expected, abs=1e-6)


def test_time_runs_in_nlmixr2s_formulas_and_is_a_column_in_others(model):
    text = '[odes]\nx = "time * exp(a)"\n[endpoints.y]\nprediction = "x"\nadditive = 1'
    data = dosed([2], [2]).assign(AMT=0, EVID=[2, 0])
    assert estimate(model(text, 'rules = "nlmixr2"'), data).eta[0, 0] == pytest.approx(0)
    assert "Running time is t" in estimate(model(text), data).notes[0]


def test_simulate_gives_event_times_with_their_distribution(model):
    path = model('[endpoints.death]\ntype = "event"\nhazard = "t / 50 * exp(a)"')
    data = {"ID": np.repeat(range(2000), 2), "TIME": [0, 12] * 2000, "DV": [0] * 4000}
    study = simulate(path, data, seed=1)
    assert (len(study.id), set(study.endpoint)) == (2000, {"death"})
    assert (study.time[study.dv == 0] == 12).all()
    # The integral of the hazard, up to an event, is exponential.
    exposures, has_event = study.time**2 / 100 * np.exp(study.eta[:, 0]), study.dv == 1
    shares = np.expm1(-exposures) / np.expm1(-1.44 * np.exp(study.eta[:, 0]))
    assert stats.kstest(shares[has_event], "uniform").pvalue > 0.01
    assert simulate(path, data, seed=1).time.tolist() == study.time.tolist()


def test_a_joint_model_in_python_is_fitted_predicted_and_diagnosed():
    a, central, kind = sp.symbols("a central DVID")
    size = 1 + etaproof.has_text("SEX", "M")
    endpoints = {
        "pk": etaproof.Normal(central / 30, etaproof.ErrorModel(0.04), when=sp.Eq(kind, 1)),
        "rash": etaproof.Binary(central / (central + 50), when=sp.Eq(kind, 2)),
    }
    odes = etaproof.compartments(cl=3 * size * sp.exp(a), v=30)
    own = etaproof.Model([a], [0.1], odes=odes, endpoints=endpoints)
    one = dosed([2.4, 1, 1.0], [2, 2, 8], DVID=[1, 2, 1])
    data = pd.concat(
        [one.assign(ID=i, SEX="mF"[i % 2], DV=one.DV * [1, 1 + i / 50, 1, 1]) for i in range(8)]
    )
    found = estimate(own, data)
    assert found.predictions().endpoint[:3] == ["pk", "rash", "pk"]
    curve = found.predictions([0, 10], endpoint="rash").population
    assert curve[:4] == pytest.approx(1 / (1 + 0.5 * np.exp([0, 2, 0, 1])))
    with pytest.raises(InputError, match="name an endpoint"):
        found.predictions([0, 10])
    assert diagnose(found).study.ids == found.ids


BAD = [
    (KINDS["binary"][0], dosed([1, 2], [1, 2]), "row 3 .* DV must be one of 0, 1"),
    (KINDS["binary"][0], dosed([1, 1], [1, 2], CENS=[0, 1]), "row 3 .* only a normal endpoint"),
    (KINDS["ordered"][0].replace("1.5", "4"), dosed([1], [1]), "do not rise"),
    (KINDS["ordered"][0].replace("0, 1, 3", "0, 1"), dosed([1], [1]), "cumulative must list 1"),
    (COUNT, dosed([1.5], [1]), "row 2 .* DV must be a count"),
    (COUNT.replace("count", "counts"), dosed([1], [1]), "line 10: type must be one of"),
    (COUNT.replace("mean", "rate"), dosed([1], [1]), "line 11: rate is not one of"),
    (COUNT + "[endpoints.other]\nadditive = 1", dosed([1], [1]), "line 9: say which observations"),
    (EVENT, dosed([1, 1], [1, 2]), "row 2 .* repeated = true"),
    (EVENT, dosed([1], [0]), "row 2 .* the risk of an event begins"),
    (KINDS["by text"][0], dosed([1, 1], [1, 2], KIND=["pk", None]), "row 3 .* KIND is missing"),
    (KINDS["two endpoints by DVID"][0], dosed([1], [1], DVID=[3]), "row 2 .* no endpoint is for"),
    (
        KINDS["correlated at one time"][0],
        dosed([1, 1], [1, 1], DVID=[1, 1]),
        "not positive definite",
    ),
    (
        KINDS["correlated at one time"][0],
        dosed([1, 1], [1, 1], DVID=[1, 2], CENS=[0, 1]),
        "censored",
    ),
    (KINDS["autocorrelated"][0], dosed([1, 1], [1, 1]), "row 3 .* cannot be at one time"),
    (
        KINDS["correlated at one time"][0],
        dosed([1, 1, 1], [3, 3, 3], DVID=[1, 2, 1]),
        "replicates of one endpoint",
    ),
    (KINDS["by CMT"][0], dosed([1, 1], [1, 1], CMT=[1, 2]), 'no record has CMT "eff"'),
    (KINDS["by text"][0], dosed([1, 1], [1, 2], KIND=["pk", "#N/A"]), "KIND is missing"),
    (
        KINDS["by text"][0].replace("pk'", "p'"),
        dosed([1, 1], [1, 2], KIND=["P", "plasma"]),
        'both "p" and "plasma"',
    ),
    (KINDS["by text"][0], dosed([1, 1], [1, 2], KIND=["PK1", "PD"]), 'no record has KIND "pk"'),
    (
        PK + TWO.format("DVID == 1", "").replace('when = ""', ""),
        dosed([1, 1, 1], [1, 2, 3], DVID=[1, 2, 3]),
        "row 4 .* differ in DVID",
    ),
    (COUNT, dosed([1, 1], [900, 1030]).assign(TIME=[800, 900, 1030], DATE=[1, 1, 2]), "DATE chan"),
    (
        '[odes]\nx = "exp(a) - x"\n[endpoints.y]\nprediction = "x"\nadditive = 1',
        dosed(Y).rename(columns={"AMT": "Dose_mg"}),
        "DOSE_MG is not read",
    ),
    (KINDS["LIMIT"][0], dosed([1], [1], CENS=[1], LIMIT=[2]), "row 2 .* LIMIT must be below"),
]


@pytest.mark.parametrize(("text", "data", "message"), BAD, ids=[row[2] for row in BAD])
def test_what_makes_no_sense_is_refused_with_its_place(model, text, data, message):
    with pytest.raises(InputError, match=message):
        estimate(model(text), data)


def test_what_has_no_effect_is_noted(model):
    data = pd.concat([LIMITED.assign(SEX="F"), LIMITED[1:].assign(ID=2, SEX="F")])
    data = data.assign(DATE=1)
    data = pd.concat([data, dosed([99], [1]).assign(ID=3, SEX="F", II=12, TINF=0, Steady=1)])
    found = estimate(model(PK + "[error]\nadditive = \"1 + (SEX == 'M')\""), data)
    for words in (
        'No record has SEX "M"',
        "(subject 2): the subject has observations and no dose",
        "LIMIT has no effect",
        "II has no effect",
        "Subject 3 has an eta beyond 5 SDs",
        "STEADY is not read",
        "DATE has no effect",
    ):
        assert any(words in note for note in found.notes)
