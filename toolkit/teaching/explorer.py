"""One page with sliders. Its formulas, and the code that evaluates them, are the derivations'."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import bolus, matrix, scalar
from etaproof.documents.blocks import math
from etaproof.documents.mathml import mathml
from etaproof.documents.pages import page, render

_SUBJECTS = 400
_NAMES = {scalar.omega2: "omega2", scalar.s2: "s2", scalar.z: "z", scalar.eta: "eta", bolus.t: "t"}
_PAIR = o1, o2, rho, r1, r2, tau = sp.symbols("o1 o2 rho r1 r2 tau", positive=True)
_NORMALS = sp.symbols("u1 u2 e1 e2")


def _covariance(first: Expression, second: Expression, correlation: Expression) -> Expression:
    shared = correlation * sp.sqrt(first * second)
    return sp.ImmutableMatrix([[first, shared], [shared, second]])


def _explicit(node: Expression, values: Mapping[Expression, Expression]) -> Expression:
    """For two etas, entry by entry."""
    if node in values:
        return values[node]
    parts = [_explicit(part, values) for part in node.args] if node.has(sp.MatrixSymbol) else []
    if isinstance(node, sp.Inverse):
        return _inverse(parts[0])
    if isinstance(node, sp.Transpose):
        return parts[0].T
    if isinstance(node, sp.Trace):
        return parts[0].trace()
    if isinstance(node, sp.MatAdd):
        return sum(parts[1:], parts[0])
    return sp.prod(parts) if isinstance(node, sp.MatMul) else node.func(*parts) if parts else node


def _inverse(square: Expression) -> Expression:
    (a, b), (c, d) = square.tolist()
    return sp.ImmutableMatrix([[d, -b], [-c, a]]) / (a * d - b * c)


def _function(expressions: Sequence[Expression]) -> str:
    """The body of a JavaScript function of one object, `p`, that returns an array."""
    named = sp.Tuple(*expressions).xreplace({s: sp.Symbol(name) for s, name in _NAMES.items()})
    steps, results = sp.cse(list(named))
    lines = [f"const {{{', '.join(sorted(map(str, named.free_symbols)))}}} = p;"]
    lines += [f"const {name} = {sp.jscode(value)};" for name, value in steps]
    return "\n".join([*lines, f"return [{', '.join(map(sp.jscode, results))}];"])


def explorer_page(seed: int = 0) -> str:
    one, two = bolus.SETTING, matrix.SETTING
    dosing = {
        symbol: bolus.SPARSE_SUBJECT[symbol] for symbol in (bolus.dose, bolus.volume, bolus.typical)
    }
    posterior = scalar.POSTERIOR
    omega, noise = _covariance(o1, o2, rho), _covariance(r1, r2, tau)
    eta = omega.cholesky(hermitian=False) * sp.Matrix(_NORMALS[:2])
    values = {matrix.Omega: omega, matrix.R: noise}
    values |= {matrix.a: sp.Matrix([1, 0]), matrix.b: sp.Matrix([0, 1])}
    values[matrix.z] = eta + noise.cholesky(hermitian=False) * sp.Matrix(_NORMALS[2:])
    expected = matrix.ebe_correlation().chains[-1].end
    gain_form = matrix.mean_forms().forms()["gain"]
    functions = {
        "subject": [one.unfolded(s) for s in (scalar.retained, scalar.ebe, scalar.variance)],
        "densities": [one.unfolded(d) for d in (scalar.PRIOR, scalar.LIKELIHOOD, posterior)],
        "concentration": [one.unfolded(bolus.concentration).xreplace(dosing)],
        "point": [*eta, *_explicit(gain_form, values)],
        "expected": [_explicit(two.unfolded(expected), values)],
    }
    spread = matrix.ebe_covariance().chains[0]
    groups = {
        "scalar": (one, (scalar.retained, scalar.ebe, scalar.variance)),
        "bolus": (one, (bolus.clearance, bolus.u, bolus.concentration)),
        "matrix": (two, (matrix.C, matrix.ebe)),
    }
    shown = {
        name: [math(s).then("=", math(setting.definitions[s])) for s in symbols]
        for name, (setting, symbols) in groups.items()
    }
    shown["matrix"].append(math(spread.start).then("=", math(spread.end)))
    script = render(
        __package__,
        "explorer.js",
        functions={name: _function(parts) for name, parts in functions.items()},
        normals=np.random.default_rng(seed).normal(size=(_SUBJECTS, 4)).round(4).tolist(),
    )
    body = render(
        __package__,
        "explorer.html.jinja",
        formulas={name: [mathml(own.latex) for own in parts] for name, parts in shown.items()},
        subjects=_SUBJECTS,
        dosing=[dosing[symbol] for symbol in (bolus.dose, bolus.volume, bolus.typical)],
    )
    return page("Shrinkage, with sliders", body, script, render(__package__, "explorer.css"))
