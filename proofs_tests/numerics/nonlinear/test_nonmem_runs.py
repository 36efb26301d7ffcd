"""Real NONMEM fits, recomputed from their data and final estimates."""

import numpy as np
import pandas as pd
import sympy as sp

from etaproof import Dosing, ErrorModel, Model, compartments, estimate

ETAS, central = sp.symbols("ETA1:8"), sp.Symbol("central")


def table(path):
    return pd.read_csv(path, sep=r"\s+", skiprows=1)


def final_estimates(stem):
    row = table(stem.with_suffix(".ext")).set_index("ITERATION").loc[-1000000000]
    return (
        row.filter(like="THETA").tolist(),
        row["SIGMA(1,1)"],
        from_triangle(row.filter(like="OMEGA")),
    )


def from_triangle(values):
    values = np.asarray(values)
    d = int(np.sqrt(2 * values.shape[-1]))
    matrices, lower = np.zeros((*values.shape[:-1], d, d)), np.tril_indices(d)
    matrices[..., *lower] = matrices[..., *lower[::-1]] = values
    return matrices


def assert_reproduced(found, stem):
    """NONMEM's estimates are printed to six digits, and its search stops near 1e-5."""
    theirs = table(stem.with_suffix(".phi"))
    assert found.ids == theirs["ID"].astype(str).tolist()
    seen = found.observations > 0  # for the others NONMEM prints zeros
    np.testing.assert_allclose(found.eta, theirs.filter(like="ETA"), rtol=0, atol=1e-4)
    np.testing.assert_allclose(
        found.cov[seen], from_triangle(theirs.filter(like="ETC"))[seen], 0, 1e-5
    )
    np.testing.assert_allclose(found.objective, theirs["OBJ"], rtol=0, atol=1e-3)


def test_phenobarbital_with_many_doses_and_interaction(shared):
    stem = shared / "runs" / "pheno_nm742" / "pheno_real"
    (cl, v, low), sigma2, omega = final_estimates(stem)
    weight, apgar = sp.symbols("WGT APGR")
    v = v * weight * sp.Piecewise((1 + low, apgar < 5), (1, True)) * sp.exp(ETAS[1])
    odes = compartments(cl=cl * weight * sp.exp(ETAS[0]), v=v)
    model = Model(ETAS[:2], omega, central / v, ErrorModel(proportional=sigma2), odes=odes)
    assert_reproduced(estimate(model, stem.with_name("pheno.dta")), stem)


def test_two_compartments(shared):
    stem = shared / "runs" / "bolus_2cpt_ode" / "runODE032"
    (*logs, sd), _, omega = final_estimates(stem)
    cl, v, q2, v2 = (sp.exp(log + eta) for log, eta in zip(logs, ETAS, strict=False))
    odes = compartments(cl=cl, v=v, q2=q2, v2=v2)
    model = Model(ETAS[:4], omega, central / v, ErrorModel(proportional=sd**2), odes=odes)
    data = pd.read_csv(stem.with_name("Bolus_2CPT.csv")).query("SD != 0").drop(columns=["SS", "II"])
    assert_reproduced(estimate(model, data), stem)


def test_steady_state_with_a_lag_and_occasions(shared):
    stem = shared / "runs" / "mox_iov_ss_lag" / "mox1"
    (cl, v, ka, lag), sigma2, omega = final_estimates(stem)

    def by_visit(first, second):
        visit = sp.Symbol("VISI")
        return sp.Piecewise((first, sp.Eq(visit, 3)), (second, sp.Eq(visit, 8)), (0, True))

    v = v * sp.exp(ETAS[1])
    cl, ka = cl * sp.exp(ETAS[0] + by_visit(*ETAS[3:5])), ka * sp.exp(ETAS[2] + by_visit(*ETAS[5:]))
    prediction = sp.Piecewise((sp.log(central / v), central > 0), (sp.log(0.025), True))
    odes, dosing = compartments(cl=cl, v=v, ka=ka), {"depot": Dosing(lag=lag)}
    model = Model(ETAS, omega, prediction, ErrorModel(sigma2), odes=odes, dosing=dosing)
    data = pd.read_csv(stem.with_name("mox_simulated.csv")).drop(columns=["CMT", "EVID"])
    assert_reproduced(estimate(model, data, starts=1), stem)
