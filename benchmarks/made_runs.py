"""NONMEM-style runs of any size, for timing."""

import numpy as np

from etaproof import estimate
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inference.simulation import simulated
from etaproof.readers.load_problem import load_problem

PK = "KA=THETA(1)*EXP(ETA(1))\nCL=THETA(2)*WT/70*EXP(ETA(2))\nV=THETA(3)*EXP(ETA(3))\nS2=V"
OCCASIONS = "".join(
    f"\nIF (OCC.EQ.{k + 1}) {name}={name}*EXP(ETA({4 + 3 * k + j}))"
    for k in range(3)
    for j, name in enumerate(("KA", "CL", "V"))
)
DES = "$DES\nDADT(1)=-KA*A(1)\nDADT(2)=KA*A(1)-CL*A(2)/(V+A(2)/5)"
MODELS = {
    "Oral": (f"$SUB ADVAN2 TRANS2\n$PK\n{PK}", 3),
    "Michaelis-Menten": (
        f"$SUB ADVAN13 TOL=9\n$MODEL COMP=DEPOT COMP=CENTRAL\n$PK\n{PK}\n{DES}",
        3,
    ),
    "Oral with occasions": (f"$SUB ADVAN2 TRANS2\n$PK\n{PK}{OCCASIONS}\nS2=V", 12),
}


def write_run(folder, model, count):
    """The results are etaproof's own, so they serve for timing and for nothing else."""
    (code, d), random = MODELS[model], np.random.default_rng(0)
    variances = [0.3, 0.2, 0.1, *[0.05] * (d - 3)]
    control = folder / "run.mod"
    control.write_text(
        "$PROB\n$INPUT ID TIME AMT DV WT OCC\n$DATA "
        f"data.csv\n{code}\n$ERROR\nY=F+F*EPS(1)+EPS(2)\n"
        f"$THETA 1.5 3 30\n$OMEGA {' '.join(map(str, variances))}\n$SIGMA .02 .01\n$EST METH=1 "
        "INTER"
    )
    rows = []
    for i in range(1, count + 1):
        weight = random.integers(45, 110)
        for k in range(1 if d == 3 else 3):
            times = np.sort(random.uniform(0.3, 23, random.integers(2, 8) if d == 3 else 3))
            rows += [
                [i, 24 * k + t, 300 * (t == 0), 1, weight, k + 1] for t in (0, *times.round(2))
            ]
    rows = np.array(rows)
    np.savetxt(folder / "data.csv", rows, "%.6g", ",")
    task = load_problem(control, None)
    rows[:, 3] = np.nan_to_num(simulated(Objective(task.model), task.records, random).dv)
    np.savetxt(folder / "data.csv", rows, "%.6g", ",")
    found, lower = estimate(control), np.tril_indices(d)
    pairs = [f"({i + 1},{j + 1})" for i, j in zip(*lower, strict=True)]

    def write(suffix, labels, table):
        title = "TABLE NO. 1: First Order Conditional Estimation with Interaction: Problem=1"
        forms = ["%d"] * (1 + (suffix == ".phi")) + ["%.5E"] * (
            len(labels) - 2 - (suffix == ".phi")
        )
        header = f"{title}\n {' '.join(labels)}"
        np.savetxt(
            control.with_suffix(suffix), table, [*forms, "%.12g"], header=header, comments=""
        )

    labels = ["ITERATION", "THETA1", "THETA2", "THETA3", "SIGMA(1,1)", "SIGMA(2,1)", "SIGMA(2,2)"]
    final = [-1e9, 1.5, 3, 30, 0.02, 0, 0.01, *np.diag(variances)[lower], found.objective.sum()]
    write(".ext", [*labels, *(f"OMEGA{p}" for p in pairs), "OBJ"], [final])
    labels = ["SUBJECT_NO", "ID", *(f"ETA({k + 1})" for k in range(d)), *(f"ETC{p}" for p in pairs)]
    ids = np.arange(1, count + 1)
    write(
        ".phi", [*labels, "OBJ"], np.c_[ids, ids, found.eta, found.cov[:, *lower], found.objective]
    )
    return control
