import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from etaproof import ErrorModel, InputError, Model, compartments, estimate
from etaproof.readers.code.expressions import parsed

STORED = Path(__file__).parent.parent / "stored"


@pytest.fixture
def files(root, tmp_path):
    """The example, with its model and its data each changed by a function."""

    def write(model=str, data=str):
        for name, change in (("oral.toml", model), ("oral.csv", data)):
            content = change((root / "examples" / name).read_text("utf-8"))
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        return tmp_path / "oral.toml"

    return write


def swap(old, new):
    return lambda text: text.replace(old, new) if old in text else pytest.fail(f"no {old}")


def test_the_file_is_the_model_that_python_would_build(files, root):
    a, b, c, wt, central = sp.symbols("a b c wt central")
    v, omega = 30 * wt / 70 * sp.exp(c), [[0.4, 0, 0], [0, 0.09, 0.02], [0, 0.02, 0.04]]
    odes = compartments(ka=1.2 * sp.exp(a), cl=3 * (wt / 70) ** 0.75 * sp.exp(b), v=v)
    frame = pd.read_csv(root / "examples" / "oral.csv")
    built = estimate(Model([a, b, c], omega, central / v, ErrorModel(0.01, 0.02), odes=odes), frame)
    np.testing.assert_allclose(estimate(files()).eta, built.eta, atol=1e-12)


def test_a_model_stored_in_format_1_means_what_it_did():
    """It uses every table."""
    found = estimate(STORED / "model-format-1.toml")
    assert found.names == ["eta_cl", "eta_v", "kappa[1]", "kappa[2]"]
    assert found.confirm("A", 15).error < 1e-9
    model = found.problem.model
    assert list(map(str, model.odes)) == ["depot", "central", "effect"]
    assert (model.covariates, model.error.interaction) == ("previous", False)
    assert model.dosing[sp.Symbol("depot")].lag == sp.Rational(1, 4)
    assert model.omega[1].tolist() == [0.01, 0.04, 0, 0]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";").replace(".", ",").replace(";,", ";."),
        lambda text: text.replace(",", "\t").lower(),
        lambda text: "#" + text.replace(",", "  "),
        lambda text: "Study 7\n\n" + text.replace(",.", ",NA").replace("\n2,0", "\n,,,,,\n2,0"),
        lambda text: text.replace(",.", ",").replace("\n1,1,", "\n1.0,1,"),
        lambda text: "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(text.splitlines())),
        lambda text: "C," + text.replace("\n", "\n.,").rstrip(".,") + "c outlier,4,1,.,99,0,66\n",
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: text.replace(",.,1,", ",.,101,"),
    ],
)
def test_data_as_people_save_them_give_the_same_result(files, save):
    clean, saved = estimate(files()), estimate(files(data=save))
    assert (saved.ids, saved.eta.tolist()) == (clean.ids, clean.eta.tolist())


def with_column(name, value, row=1):
    def change(text):
        lines = text.splitlines()
        return "\n".join(
            f"{x},{name if i == 0 else value if i == row else 0}" for i, x in enumerate(lines)
        )

    return change


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (swap("1,6,.", "1,1.5,."), r"line 6 \(subject 1\): TIME runs backwards"),
        (swap("4,0,300", "1,0,300"), "line 14 .* this ID came before"),
        (swap("\n4,0", "\nTotal,0"), "line 14 .* a row of totals"),
        (swap("4.9", "BLQ"), "line 3: 'BLQ' is not a plain number"),
        (swap("7.1,0,82", "7.1,0,."), "line 4 .* WT is missing"),
        (swap("1,0,300,.,1", "1,0,300,.,0"), "EVID says that this is no dose"),
        (swap("1,0,300,.,1", "1,0,-300,.,1"), "AMT is negative"),
        (swap("1,0,300,.,1", "1,0,300,.,7"), "EVID must be a whole number from 0 to 4"),
        (lambda text: text.replace(",", ";").replace("300", "1,000"), "thousands separator"),
        (swap("TIME", "HOURS"), "no TIME column"),
        (swap("WT", "DV"), "two columns named dv"),
        (swap("4.9", "4,9"), "line 3: there are 7 cells"),
        (with_column("CMT", 3), "CMT must be from 1 to 2"),
        (with_column("RATE", -2), "the model gives no duration"),
        (with_column("ADDL", 3), "need a positive II"),
        (with_column("SS", 4), "SS must be a whole number from 0 to 3"),
        (with_column("DUR", -2), "DUR is negative"),
        (lambda text: with_column("RATE", 9)(with_column("TINF", 2)(text)), "RATE and TINF contra"),
        (with_column("SS", 1, 2), "line 3 .* this is no dose"),
        (swap("1,0,300,.,1", "1,0,.,.,1"), "line 2 .* AMT is missing"),
        (
            lambda text: with_column("MDV", 0)(text).replace("1,0,300,.", "1,0,300,2"),
            "line 2 .* its own record",
        ),
        (
            lambda text: with_column("CENS", 1, 2)(text).replace("4.9", "."),
            "line 3 .* hold the limit",
        ),
        (
            lambda text: with_column("ADDL", 3)(text).replace("1,0,300,.,1", "1,0,.,.,."),
            "line 2 .* but no AMT",
        ),
        (lambda text: text.replace("AMT", "DOSE").replace("EVID", "E"), "DOSE is not read"),
        (lambda text: text.replace("AMT", "D").replace("EVID", "E"), "no dose, so depot stays"),
        (
            lambda text: with_column("YTYPE", "pd", 2)(text).replace("82,0", "82,pk"),
            "differ in YTYPE",
        ),
        (lambda text: with_column("DAT2", "2020-01-02", 4)(text), "line 5 .* DAT2 changes"),
        (swap("\n1,0,300", "\n#N/A,0,300"), "line 2: ID is missing"),
        (lambda text: with_column("DVID", 1, 2)(text).replace("82,0", "82,2"), "differ in DVID"),
        (with_column("DVID", 1, 2), "differ in DVID"),
        (
            lambda text: with_column("DATE", "2020-01-02", 4)(text).replace("3,24,", "3,25,"),
            "DATE changes",
        ),
        (lambda text: text.splitlines()[0], "no records"),
        (lambda text: "", "no header"),
        (lambda text: text.encode("utf-16-le"), "UTF-16 without"),
    ],
)
def test_a_bad_record_is_refused_with_its_line(files, data, message):
    with pytest.raises(InputError, match=message):
        estimate(files(data=data))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (swap("exp(eta_cl)", "exp(eta_cll)"), "line 12: eta_cll is not defined"),
        (swap("1.2 * exp", "1.2 exp"), "line 11: .* is no formula"),
        (swap("1.2 * exp(eta_ka)", "__import__(1)"), "line 11: __import__ .* is no function"),
        (swap("1.2 * exp(eta_ka)", "9^9^9^9"), "line 11: .* too large"),
        (swap("1.2 * exp(eta_ka)", "(" * 200 + "1" + "+a)" * 200), "nested"),
        (swap("1.2 * exp(eta_ka)", "1/0"), "line 11: .* no finite real value"),
        (swap("1.2 * exp(eta_ka)", "2 * KA"), "defined by each other"),
        (swap("KA = ", "eta_v = "), "eta_v is defined twice"),
        (swap("[0.02, 0.04]", "[0.2, 0.04]"), "omega is not positive semidefinite"),
        (swap("eta_ka = 0.4", "eta_ka = [0, 0.4]"), "line 6: eta_ka must be a variance"),
        (swap("format = 1", "format = 2"), "has format 2"),
        (swap("additive", "addative"), "line 21: addative is not one of"),
        (swap("additive = 0.01", "additive = -0.01"), "negative"),
        (swap("[error]", "[dosing.gut]\nlag = 1\n[error]"), "gut is no state"),
        (swap("[pk]", "[pk"), "not valid TOML"),
        (swap('cl = "CL"\n', ""), r"\[pk\] needs cl and v"),
        (
            swap("[error]\nadditive = 0.01", "[dosing.depot]\nlag = 0.7\n[error]"),
            r"line 3 \(subject 1\): the residual variance is zero",
        ),
        (swap("[error]", "[dosing.depot]\nduration = 1\n[error]"), "line 2 .* no record uses it"),
        (swap("format = 1", 'format = 1\nrules = "saem"'), "rules must be one of"),
        (swap("1.2 * exp(eta_ka)", "1 + 'M'"), "line 11: text can only be compared"),
        (swap("1.2 * exp(eta_ka)", "if(WT == 'heavy', 1, 2)"), 'no record has WT "heavy"'),
        (swap("1.2 * exp(eta_ka)", "mod(" * 40 + "WT" + ", 3)" * 40), "line 11: .* too long"),
        (swap('data = "oral.csv"', ""), "there are no data"),
    ],
)
def test_a_bad_model_is_refused_with_its_line(files, model, message):
    with pytest.raises(InputError, match=message):
        estimate(files(model))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2**-1", 0.5),
        ("1 - 2 - 3", -4),
        ("8 / 4 / 2", 1),
        ("1e-1 * x", 0.3),
        ("if(x > 2 and not x == 4, 1, 0) + (x <= 2)", 1),
        ("max(x, 5, 1) + abs(-x)", 8),
        ("LOG10(1000)", 3),
    ],
)
def test_formulas_mean_what_they_usually_do(text, value):
    assert float(parsed(text).subs("x", 3)) == pytest.approx(value)


def test_the_command_prints_json_and_keeps_ids_as_text(files, cli, tmp_path):
    model = files(data=swap("\n4,0", "\n=1+1,0"))
    done = cli(
        "estimate", model, "--json", "--draws", 2, "-o", "etas.csv", "--predictions", "p.csv"
    )
    subjects = json.loads(done.stdout)["subjects"]
    assert done.returncode == 0
    assert [s["eta"] for s in subjects] == estimate(model).eta.tolist()
    assert (subjects[3]["id"], subjects[3]["status"]) == ("=1+1", "no-observations")
    assert np.shape(subjects[0]["conditional"]["draws"]) == (2, 3)
    assert pd.read_csv(tmp_path / "etas.csv")["ID"][3] == "'=1+1"
    assert len(pd.read_csv(tmp_path / "p.csv")) == 9
    assert cli("estimate", model, "-o", "oral.csv").returncode == 2


def test_a_subject_that_did_not_converge_makes_the_status_3(cli, tmp_path):
    text = 'format = 1\nprediction = "1"\n[omega]\ne = 1\n[error]\nvariance = "exp(-e^4)"\n'
    (tmp_path / "endless.toml").write_text(text)  # the objective falls without bound
    (tmp_path / "d.csv").write_text("ID,DV\n7,1\n")
    done = cli("estimate", "endless.toml", "--data", "d.csv", "--json")
    assert (done.returncode, json.loads(done.stdout)["subjects"][0]["eta"]) == (3, [None])
