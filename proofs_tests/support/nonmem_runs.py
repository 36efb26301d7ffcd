"""A NONMEM run of our own making: a linear model, whose right answers are plain matrix algebra."""

import math
from statistics import NormalDist

import numpy as np

TITLE = "First Order Conditional Estimation with Interaction"
CONTROL = """$PROBLEM a line for each subject
$INPUT ID TIME DV WT MDV
$DATA data.csv IGNORE=@
$PRED
MU_1 = THETA(1) + THETA(3)*WT
MU_2 = THETA(2)
Y = MU_1 + ETA(1) + (MU_2 + ETA(2))*TIME + EPS(1)
$THETA 1 1 0.1
$OMEGA BLOCK(2) 0.1 0.01 0.1
$SIGMA 0.1
$ESTIMATION METHOD=1 INTERACTION
"""
THETA, SIGMA = np.array([1.23456789, -0.456789123, 0.0345678912]), 0.0876543219
OMEGA = np.array([[0.234567891, 0.0456789123], [0.0456789123, 0.123456789]])


def solved(count=30, seed=0):
    """The data's rows; and each subject's MU, mode, covariance, objective and IWRES."""
    random, rows, subjects = np.random.default_rng(seed), [], []
    for i in range(1, count + 1):
        times, weight = np.round(np.sort(random.uniform(0, 2, 3)), 2), int(random.integers(50, 90))
        Z, mu = np.c_[np.ones(3), times], np.array([THETA[0] + THETA[2] * weight, THETA[1]])
        true = mu + random.multivariate_normal([0, 0], OMEGA)
        y = np.round(Z @ true + random.normal(0, SIGMA**0.5, 3), 3)
        rows += [f"{i},{t},{value},{weight},0" for t, value in zip(times, y, strict=True)]
        V, r = Z @ OMEGA @ Z.T + SIGMA * np.eye(3), y - Z @ mu
        gain = OMEGA @ Z.T @ np.linalg.inv(V)
        objective = np.linalg.slogdet(V)[1] + r @ np.linalg.solve(V, r)
        residuals = (r - Z @ gain @ r) / SIGMA**0.5
        subjects.append((mu, gain @ r, OMEGA - gain @ Z @ OMEGA, objective, residuals))
    return rows, *map(np.array, zip(*subjects, strict=True))


def summaries(eta, cov, residuals, ddof):
    n, left = len(eta), cov.mean(axis=0).diagonal() / OMEGA.diagonal()
    se, ratio = eta.std(axis=0) / math.sqrt(n), eta.var(axis=0, ddof=ddof) / OMEGA.diagonal()
    return {
        "ETABAR:": eta.mean(axis=0),
        "SE:": se,
        "N:": [n, n],
        "P VAL.:": [2 * NormalDist().cdf(-abs(z)) for z in eta.mean(axis=0) / se],
        "ETASHRINKSD(%)": np.maximum(100 - 100 * ratio**0.5, 1e-10),
        "ETASHRINKVR(%)": np.maximum(100 - 100 * ratio, 1e-10),
        "EBVSHRINKSD(%)": 100 - 100 * (1 - left) ** 0.5,
        "EBVSHRINKVR(%)": 100 * left,
        "RELATIVEINF(%)": 100 / (OMEGA @ np.linalg.inv(OMEGA - cov.mean(axis=0))).diagonal(),
        "EPSSHRINKSD(%)": [100 - 100 * np.mean(residuals**2) ** 0.5],
    }


def write_run(
    folder, *, count=30, seed=0, version="7.4.4", ddof=1, form=" {: .5E}", title=TITLE, phis=False
):
    """Gives the control stream. With `phis`, the .phi holds MU + ETA, as an EM method's does."""
    folder.mkdir(exist_ok=True)
    rows, mu, eta, cov, objective, residuals = solved(count, seed)
    mark, lower = form[0], np.tril_indices(2)

    def table(labels, lines):
        head = f"TABLE NO.     1: {title}: Problem=1 Subproblem=0 Superproblem1=0 Iteration1=0"
        body = [
            f"{mark.join(f'{k:13}' for k in keys)}{''.join(map(form.format, row))}{mark}{last!r}"
            for keys, row, last in lines
        ]
        return "\n".join([head, f" {mark.join(labels.split())}", *body]) + "\n"

    final, total = [*THETA, SIGMA, *OMEGA[lower]], float(objective.sum())
    labels = "ITERATION THETA1 THETA2 THETA3 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2) OBJ"
    ext = table(labels, [([0], [0.1] * 7, total + 9), ([-1000000000], final, total)])
    labels = "SUBJECT_NO ID ETA(1) ETA(2) ETC(1,1) ETC(2,1) ETC(2,2) OBJ"
    phi = table(
        labels.replace("ETA", "PHI").replace("ETC", "PHC") if phis else labels,
        [
            ([i + 1] * 2, [*(eta + mu * phis)[i], *cov[i][lower]], float(objective[i]))
            for i in range(count)
        ],
    )
    figures = [
        f" {label:<14}" + "".join(f"{v:12d}" if label == "N:" else f" {v: .4E}" for v in values)
        for label, values in summaries(eta, cov, residuals, ddof).items()
    ]
    listing = [
        CONTROL,
        f"1NONLINEAR MIXED EFFECTS MODEL PROGRAM (NONMEM) VERSION {version}",
        f" NO. OF DATA RECS IN DATA SET: {len(rows)}\n TOT. NO. OF OBS RECS: {len(rows)}",
        f" TOT. NO. OF INDIVIDUALS: {count}\n #TBLN:      1\n #METH: {title}\n #TERM:",
        *figures,
        f" #TERE:\n #OBJV:********      {total:.3f}       ********\n",
    ]
    files = {"run1.mod": CONTROL, "run1.ext": ext, "run1.phi": phi, "run1.lst": "\n".join(listing)}
    for name, text in (files | {"data.csv": "\n".join(["ID,TIME,DV,WT,MDV", *rows, ""])}).items():
        (folder / name).write_text(text)
    return folder / "run1.mod"


def change_cell(path, line, position, change, mark=None):
    """`line` and `position` count from 0. The new number keeps six digits."""
    lines = path.read_text("utf-8").split("\n")
    cells = lines[line].split(mark)
    cells[position] = f"{change(float(cells[position])):.5E}"
    lines[line] = (mark or " ").join(cells)
    path.write_text("\n".join(lines))


def replace_in(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new))


def faulty(found):
    return [subject.id for table in found.tables for subject in table.subjects if subject.is_fault]
