"""(model, theta, omega, sigma, records) to one subject's mode, and optionally its covariance."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import cast

import mpmath
import numpy as np
import sympy as sp

from etaproof.conformance.cases import Arguments, Family, Values
from etaproof.conformance.contracts import families as named
from etaproof.conformance.contracts.base import Argument, Contract, Invariance, Output, Variant
from etaproof.conformance.contracts.gaussian import within
from etaproof.conformance.draws import Draws, typed
from etaproof.derivations.errors import InputError
from etaproof.derivations.results import compartments as derived, likelihood
from etaproof.numerics.inference.estimates import Estimates, find_modes
from etaproof.numerics.inference.evaluate_at import at_observations
from etaproof.numerics.inference.objective import Objective
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.continuous import ErrorModel
from etaproof.numerics.model.dataset import records_of
from etaproof.numerics.model.model import Dosing, Model, compartments
from etaproof.numerics.model.records import Records, Table
from etaproof.numerics.results import DEFINITIONS, Definition

MODELS = {
    "iv1": {"cl": 5.0, "v": 50.0},
    "oral1": {"cl": 3.0, "v": 30.0, "ka": 1.5},
    "oral1-lag": {"cl": 3.0, "v": 30.0, "ka": 1.0, "lag": 0.2},
    "iv2": {"cl": 4.0, "v": 20.0, "q2": 6.0, "v2": 50.0},
}
"""Each model's parameters in order, with values about which the cases are drawn."""
COLUMNS = TIME, AMT, RATE, DV, EVID, CENS = "TIME", "AMT", "RATE", "DV", "EVID", "CENS"
_TIMES = (1.0, 2.0, 4.0, 7.0, 12.0, 20.0)
_STARTS = 60
_CLEAR = 20.0  # in the ordinary range, any other mode's objective is at least this much higher
_NEAR = 2.5  # and the subject's curve is within this factor of the population's
_ERRORS = ((0.01, 0.0), (0.0, 0.04), (0.004, 0.02))
Change = Callable[[Model], Model]


def _problem(arguments: Arguments) -> tuple[Model, Records]:
    name, theta, omega, sigma, rows = arguments.values()
    if len(theta) != len(MODELS[str(name)]) or not (theta > 0).all():
        raise InputError("theta does not fit the model")
    own = {key: sp.Symbol(key) for key in MODELS[str(name)]}
    etas = [sp.Symbol(f"eta_{key}") for key in own]
    parameters = {
        s: float(value) * sp.exp(eta)
        for s, value, eta in zip(own.values(), theta, etas, strict=True)
    }
    dosing = {"depot": Dosing(lag=own.pop("lag"))} if "lag" in own else {}
    prediction, error = sp.Symbol("central") / own["v"], ErrorModel(*sigma.tolist())
    model = Model(etas, omega, prediction, error, parameters, compartments(**own), dosing=dosing)
    table = Table(
        np.ones(len(rows)), dict(zip(COLUMNS, rows.T, strict=True)), lambda row: f"row {row + 1}"
    )
    return model, records_of(table, model)


class _Key(dict[str, Floats]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._bytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self._bytes() == other._bytes()

    def _bytes(self) -> tuple[bytes, ...]:
        return tuple(value.tobytes() for value in self.values())


def solved(arguments: Arguments, starts: int = _STARTS, change: Change | None = None) -> Estimates:
    """`change` turns the model into what a faulty implementation solves."""
    return _solved(_Key(arguments), starts, change)


@lru_cache(maxsize=512)
def _solved(arguments: _Key, starts: int, change: Change | None) -> Estimates:
    model, records = _problem(arguments)
    return find_modes(Objective(change(model) if change else model), records, starts)


def values_of(estimates: Estimates, definition: Definition) -> Values:
    return {"mode": estimates.eta[0], "cov": estimates.covariance(definition)[0]}


def _moments(model: Model, records: Records, eta: Floats) -> list[Floats]:
    parts = [lambda endpoint, seen, k=k: endpoint.moments(seen)[k] for k in (1, 2)]
    return list(at_observations(Objective(model), records, eta[None], parts)[:, records.observed])


def _distance(arguments: Arguments) -> float:
    """The largest factor between the subject's curve and the population's."""
    fit = solved(arguments)
    own, typical = (_moments(fit.problem.model, fit.records, k * fit.reached[0])[0] for k in (1, 0))
    with np.errstate(all="ignore"):
        return float(np.exp(np.abs(np.log(own / typical)).max()))


def _is_plain(arguments: Arguments) -> bool:
    return _has_one_mode(arguments) and _distance(arguments) <= _NEAR


def _has_one_mode(arguments: Arguments) -> bool:
    estimates = solved(arguments)
    rivals = [mode for mode in estimates.other_modes.get(0, ()) if mode.excess < _CLEAR]
    is_plain = estimates.converged[0] and not rivals and estimates.observations[0] > 0
    return bool(is_plain and np.allclose(solved(arguments, 1).eta, estimates.eta, atol=1e-6))


def _simulated(
    draws: Draws,
    name: str,
    sigma: Sequence[float],
    rows: list[list[float]],
    digits: int,
    least: float,
) -> Arguments:
    d = len(MODELS[name])
    theta = np.array(list(MODELS[name].values())) * draws.magnitudes(0.8, 1.25, d)
    omega = draws.covariance(draws.choices([0.04, 0.09, 0.16][: 3 - (d > 3)], d), least)
    arguments = {
        "model": np.array(name),
        "theta": typed(theta, digits),
        "omega": typed(omega, digits),
    }
    arguments |= {"sigma": np.array(sigma), "records": np.array(sorted(rows))}
    model, records = _problem(arguments)
    mean, variance = _moments(model, records, draws.sample(omega))
    noise = np.sqrt(variance) * draws.normals(len(mean)).clip(-2, 2)
    arguments["records"][records.observed, COLUMNS.index(DV)] = typed(mean + noise, digits)
    return arguments


def _family(
    names: Sequence[str],
    times: Sequence[float] = _TIMES,
    *,
    doses: int = 1,
    rate: float = 0,
    censor: bool = False,
    far: bool = False,
    digits: int = 4,
    least: float = 1.0,
) -> Callable[[Draws, int, int], Arguments]:
    def draw(draws: Draws, _: int, turn: int) -> Arguments:
        given = [[8.0 * k, 100.0, rate, 0, 1, 0] for k in range(doses)]
        rows = given + [[time, 0, 0, 1, 0, 0] for time in times]
        for _attempt in range(60):
            arguments = _simulated(
                draws, names[turn // 3 % len(names)], _ERRORS[turn % 3], rows, digits, least
            )
            if censor:  # the last two are below a limit
                last = arguments["records"][-2:]
                last[:, COLUMNS.index(DV)] = typed(
                    np.abs(last[:, COLUMNS.index(DV)]).max() * 1.1, 2
                )
                last[:, COLUMNS.index(CENS)] = 1
            if _distance(arguments) > _NEAR**2 if far else _is_plain(arguments):
                break
        return arguments

    return draw


def _flip_flop(draws: Draws, _: int, turn: int) -> Arguments:
    """Precise data that two sets of parameters fit, where the first step leads to the worse."""
    for _attempt in range(200):
        rows = [[0.0, 320, 0, 0, 1, 0], *([time, 0, 0, 0, 0, 0] for time in (1, 2, 5, 9, 24, 48))]
        records, theta = np.array(rows, float), np.array([2.7, 31.0, 0.22])
        # The twin of a subject whose elimination is the faster of its two rates.
        cl, v, ka = theta * np.exp([0.6, -0.5, -0.7] + 0.3 * draws.normals(3))
        curve = (
            320
            * ka
            / (v * ka - cl)
            * (np.exp(-cl / v * records[1:, 0]) - np.exp(-ka * records[1:, 0]))
        )
        records[1:, COLUMNS.index(DV)] = typed(curve, 3)
        arguments = {"model": np.array("oral1"), "theta": theta, "omega": np.diag([0.3, 0.3, 0.6])}
        arguments |= {"sigma": np.array([0.04, 0.0]), "records": records}
        if solved(arguments, 1).deviance[0] > solved(arguments).deviance[0] + 0.1:
            break
    return arguments


def _zero_variance(draws: Draws, d: int, turn: int) -> Arguments:
    arguments = _family(["oral1"])(draws, d, turn)
    return {**arguments, "omega": arguments["omega"] * (np.arange(3) != turn % 3)}


def _other_units(draws: Draws, arguments: Arguments) -> tuple[Arguments, Floats]:
    k = draws.choice([0.01, 1000.0])
    records = arguments["records"] * [k if name in (AMT, RATE, DV) else 1 for name in COLUMNS]
    changed = {**arguments, "records": records, "sigma": arguments["sigma"] * [k**2, 1]}
    return changed, np.eye(len(arguments["theta"]))


class IndividualContract(Contract):
    convention: Definition
    # Searches stop at a tolerance. Established tools land within 1e-4 of the mode, or 1e-3 SD.
    least_tolerance = 1e-3
    is_searched = True
    conventions = DEFINITIONS

    def __init__(self, convention: Definition) -> None:
        self.name, self.convention = "individual", convention
        self.arguments = {
            "model": Argument(None, is_fixed=True),
            "theta": Argument(None, "d"),
            "omega": Argument(None, "dd"),
            "sigma": Argument(None, "s", is_fixed=True),
            "records": Argument(None, "nc"),
        }
        self.outputs = {
            "mode": Output("d", [], derived.one_mode),
            "cov": Output("dd", [], likelihood.expected_information, is_covariance=True),
        }
        late = (1.0, 7.5, 9.0, 15.5, 18.0, 28.0)
        self.families = (
            Family("round numbers", "easy", (1,) * 3, _family(["iv1"], (10.0,), digits=2)),
            Family("typical", "moderate", (1,) * 9, _family(["iv1", "oral1", "iv2"])),
            Family("correlated etas", "hard", (1,) * 3, _family(["oral1"], (1.0, 12.0), least=0.3)),
            Family("infusions", "hard", (1,) * 3, _family(["iv1"], rate=40.0)),
            Family("repeated doses", "hard", (1,) * 3, _family(["oral1"], late, doses=3)),
            Family(
                "lag time", "hard", (1,) * 3, _family(["oral1-lag"], (0.8, 1.5, 3.0, 7.0, 20.0))
            ),
            Family("censored", "hard", (1,) * 3, _family(["iv1"], censor=True)),
            Family("far from typical", "extreme", (1,) * 3, _family(["iv1"], far=True)),
            Family(named.TWO_MODES, "extreme", (1,) * 3, _flip_flop),
            Family(named.ZERO_VARIANCE, "extreme", (1,) * 2, _zero_variance),
        )
        statement = "ignores the unit of amount"
        self.invariances = (
            Invariance("units", statement, likelihood.expected_information, _other_units),
        )
        self.bounds = likelihood.expected_information
        self.ordinary_range = (
            f"the models {', '.join(MODELS)}; additive, proportional and combined error with "
            "interaction; infusions, repeated doses and censored values; one clear mode, whose "
            "curve is within a factor of 2.5 of the population's"
        )

    def allowed_by(self, expect: str) -> Sequence[Variant]:
        if expect.lower() not in DEFINITIONS:
            raise InputError(f"expect must be one of {', '.join(DEFINITIONS)}, not {expect!r}")
        return [cast(Definition, expect.lower())]

    def under(self, convention: Variant) -> Contract:
        return IndividualContract(cast(Definition, convention))

    def ours_under(self, convention: Variant, arguments: Arguments) -> Values:
        return values_of(solved(arguments), cast(Definition, convention))

    def tools_using(self, convention: Variant) -> list[str]:
        tools = {
            "expected": ["NONMEM's FOCE with interaction"],
            "gauss-newton": ["nlmixr2's phiC (seen with additive error)"],
            "hessian": ["NONMEM's Laplace"],
        }
        return tools[str(convention)]

    def scales(self, arguments: Arguments, values: Values) -> Values:
        variances = values["cov"].diagonal()
        sd = np.sqrt(np.where(variances > 0, variances, arguments["omega"].max()))
        # A covariance moves with the mode, and is often found by differences.
        return {"mode": np.maximum(np.abs(values["mode"]), sd), "cov": 5 * np.outer(sd, sd)}

    def is_ordinary(self, arguments: Arguments) -> bool:
        shapes_fit = (
            arguments["records"].shape[1] == len(COLUMNS) and arguments["records"][0, 1] > 0
        )
        return (
            shapes_fit and within(arguments["omega"].diagonal(), 0.01, 1) and _is_plain(arguments)
        )

    def ours(self, arguments: Arguments) -> Values:
        if arguments["records"].shape[1] != len(COLUMNS) or len(arguments["sigma"]) != 2:
            raise InputError("the records or sigma have the wrong width")
        return self.ours_under(self.convention, arguments)

    def searched_digits(self, arguments: Arguments, digits: int) -> dict[str, np.ndarray]:
        mode = solved(arguments).confirm("1", digits)
        text = np.vectorize(
            lambda number: mpmath.nstr(number, digits, strip_zeros=False), otypes=[str]
        )
        return {
            "mode": text(np.array(mode.eta, object)),
            "cov": text(np.array(mode.cov.tolist(), object)),
        }


CONTRACT = IndividualContract("expected")
