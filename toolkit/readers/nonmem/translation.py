"""From a problem's code, parameters and data to a Model and its records."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import sympy as sp

from etaproof.derivations.prover.claim import Expression
from etaproof.numerics.arithmetic.evaluator import Formulas, is_supported
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.model import Dosing, ErrorModel, Likelihood, Model
from etaproof.numerics.model.records import Records, records_of
from etaproof.readers.expressions import as_number
from etaproof.readers.nonmem import events
from etaproof.readers.nonmem.code import Code, amount, column, eta
from etaproof.readers.nonmem.control import Problem
from etaproof.readers.nonmem.dataset import Dataset, items_of
from etaproof.readers.nonmem.kinetics import Kinetics, kinetics_of
from etaproof.readers.nonmem.methods import Method
from etaproof.readers.nonmem.parameters import Parameters
from etaproof.readers.nonmem.recursion import carried_columns, carried_for, settle_unassigned
from etaproof.readers.nonmem.replacements import Replacements
from etaproof.readers.printed import Printed
from etaproof.readers.runs import Fit, Unsupported, usable

_UNREAD = ("LEVEL", "AESINITIAL", "THETAI", "THETAR", "TTDF", "INCLUDE")
_DOSING = {"lag": "ALAG", "bioavailability": "F", "rate": "R", "duration": "D"}
_MOST_SUBMODELS = 50


def _code(
    problem: Problem, parameters: Parameters, kinetics: Kinetics | None = None, submodel: int = 1
) -> Code:
    items = [item for item in items_of(problem) if not item.is_dropped]
    columns = {"MDV": "MDV", **({"EVID": "EVID"} if problem.all("PK") else {})}
    columns |= {label: item.name for item in items for label in (item.name, item.synonym)}
    replace = Replacements(problem, columns, kinetics.names if kinetics else {})
    code = Code(problem, parameters, columns, replace, {"MIXNUM": submodel})
    code.states = kinetics.count if kinetics else 0
    code.program.current["F_FLAG"] = sp.S.Zero
    return code


def _items(code: Code, data: Dataset) -> dict[Expression, Floats]:
    columns = events.covariates(data, not code.problem.all("PRED"), code.calls.get("PK", -1))
    settle_unassigned(code, columns)
    return columns


def _columns(
    code: Code, data: Dataset, items: dict[Expression, Floats], expressions: Sequence[Expression]
) -> dict[Expression, Floats]:
    columns = items | carried_columns(code, carried_for(code, expressions), items, data.first)
    return {s: columns[s] for s in code.program.reached_from(expressions) if s in columns}


def _by_subject(code: Code, data: Dataset | None, expressions: Sequence[Expression]) -> Printed:
    """(subjects, expressions), at each one's first record; one row if the data are not needed."""
    columns = (
        {s: v[data.first] for s, v in _columns(code, data, _items(code, data), expressions).items()}
        if data
        else {}
    )
    definitions = code.program.needed_by(expressions)
    if code.program.reached_from(expressions) - definitions.keys() - columns.keys():
        raise Unsupported(
            f"{code.problem.path}: MU or P rests on data that are not at hand, or on an eta"
        )

    def values(changes: Mapping[Expression, float]) -> Floats:
        with np.errstate(all="ignore"):
            found = map(Formulas({**columns, **changes}, definitions), expressions)
            return np.stack(np.broadcast_arrays(np.zeros(1), *found)[1:], axis=1)

    value = values({})
    moved = ({s: float(definitions[s]) + e} for s, e in code.rounding.items() if s in definitions)
    return Printed(value, sum((np.abs(values(change) - value) for change in moved), 0 * value))


def typical_values(
    problem: Problem, parameters: Parameters, data: Dataset | None, submodel: int = 1
) -> Printed:
    """Each eta's MU, or 0 where it has none. Code that cannot be read may follow the MUs."""
    code = _code(problem, parameters, None, submodel)
    block = "PRED" if problem.all("PRED") else "PK"
    try:
        code.run(block)
    except Unsupported:
        if not set(re.findall(r"(MU_\w+)=", problem.code)) <= code.program.current.keys():
            raise
    count = len(parameters.omega.value)
    return _by_subject(
        code, data, [code.program.current.get(f"MU_{k + 1}", sp.S.Zero) for k in range(count)]
    )


def shares(problem: Problem, parameters: Parameters, data: Dataset) -> list[Floats | None]:
    """Each submodel's prior probability; a single None where there is no mixture."""
    if not problem.all("MIX"):
        return [None]
    code = _code(problem, parameters)
    code.run("MIX")
    count = code.program.current.get("NSPOP", sp.S.Zero)
    if code.verbatim or not count.is_Integer or not 1 <= count <= _MOST_SUBMODELS:
        raise problem.all("MIX")[0].refusal(
            f"$MIX must set NSPOP to a number up to {_MOST_SUBMODELS}"
        )
    found = _by_subject(code, data, [code.element("P", k + 1) for k in range(count)]).value
    return list(np.broadcast_to(found, (data.first.sum(), count)).T)


def fits_of(
    problem: Problem, parameters: Parameters, data: Dataset, method: Method, observed: Flags
) -> list[Fit]:
    for record in (record for name in _UNREAD for record in problem.all(name)):
        raise record.refusal(f"${record.name} is not supported")
    for record in (r for r in problem.all("INFN") if "PASS" in r.text.upper()):
        raise record.refusal("$INFN passes over the data, and may change them")
    if method.obstacle:
        raise Unsupported(f"{problem.path}: {method.obstacle}")
    kinetics, fits = kinetics_of(problem), []
    for submodel, share in enumerate(shares(problem, parameters, data), 1):
        code = _code(problem, parameters, kinetics, submodel)
        parts = _structure(code, kinetics)
        for place in code.verbatim:
            raise Unsupported(f"{place}: verbatim Fortran is not read")
        if "Y" not in code.program.current:
            raise Unsupported(f"{problem.path} does not define Y")
        fits.append(_fit(code, kinetics, parts, data, method, observed, share))
    return fits


Structure = tuple[
    dict[Expression, Expression], dict[Expression, Expression], dict[Expression, Dosing]
]


def _structure(code: Code, kinetics: Kinetics | None) -> Structure:
    """Runs the code, and gives the ODEs, the initial amounts and the dosing."""
    if kinetics is None:
        code.run("PRED")
        return {}, {}, {}
    code.run("PK")
    pk, every = dict(code.program.current), range(1, kinetics.count + 1)
    odes = kinetics.odes(code)
    initial = {amount(k): pk[f"A_0({k})"] for k in every if f"A_0({k})" in pk}
    dosing = {
        amount(k): Dosing(**given)
        for k in every
        if (given := {key: pk[f"{name}{k}"] for key, name in _DOSING.items() if f"{name}{k}" in pk})
    }
    central = pk.get("SC", 1), kinetics.names.get("CENTRAL")
    scaled = {k: amount(k) / pk.get(f"S{k}", central[0] if k == central[1] else 1) for k in every}
    others = [k for k in every if k != kinetics.observed and "CMT" in code.columns]
    choices = [(scaled[k], sp.Eq(column("ERROR", "CMT"), k)) for k in others]
    code.program.assign("F", sp.Piecewise(*choices, (scaled[kinetics.observed], True)))
    code.run("ERROR")
    return odes, initial, dosing


def _linearised(code: Code, y: Expression) -> tuple[Expression, list[Expression]]:
    """Y at ε = 0, and its derivative in each ε. The definitions lose their epsilons."""
    program, count = code.program, len(code.epsilons)
    slopes = {e: [sp.Integer(i == k) for k in range(count)] for i, e in enumerate(code.epsilons)}
    zeros = dict.fromkeys(code.epsilons, sp.S.Zero)
    for name, value in list(program.definitions.items()):
        if moving := value.free_symbols & slopes.keys():
            program.place = program.places[str(name)]
            partials = {symbol: value.diff(symbol).xreplace(zeros) for symbol in moving}
            if not all(
                is_supported(node) for p in partials.values() for node in sp.preorder_traversal(p)
            ):
                partials = dict.fromkeys(moving, program.obstacle("this has no derivative in EPS"))
            totals = (
                sp.Add(*(p * slopes[s][k] for s, p in partials.items())) for k in range(count)
            )
            slopes[name] = [program.define("H", total) for total in totals]
            program.definitions[name] = value.xreplace(zeros)
    return y.xreplace(zeros), slopes.get(y, [sp.S.Zero] * count)


def _fit(
    code: Code,
    kinetics: Kinetics | None,
    structure: Structure,
    data: Dataset,
    method: Method,
    observed: Flags,
    share: Floats | None,
) -> Fit:
    program, (odes, initial, dosing) = code.program, structure
    items = _items(code, data)  # before the epsilons go, since they make a variable random
    y, slopes = _linearised(code, program.current["Y"])
    sigma = code.parameters.sigma.value
    variance = sp.Add(
        *(
            code.element("SIGMA", i + 1, j + 1) * slopes[i] * slopes[j]
            for i, j in np.argwhere(sigma).tolist()
        )
    )
    if "exit" in program.current:  # NONMEM gives up such etas, so they must have no likelihood
        y += program.define(
            "EXIT", sp.sqrt(program.define("EXIT", -program.current["exit"]), evaluate=False)
        )
    flag = sp.Integer(method.y_flag) if method.y_flag else program.current["F_FLAG"]
    own = sp.Piecewise((y, sp.Eq(flag, 2)), (-2 * sp.log(y), True))
    likelihood = Likelihood(own, as_number(sp.Ne(flag, 0))) if flag != 0 else None
    expressions = [y, variance, flag, *odes.values(), *initial.values()]
    expressions += [e for d in dosing.values() for e in vars(d).values() if isinstance(e, sp.Expr)]
    columns = _columns(code, data, items, expressions)
    model = Model(
        [eta(k + 1) for k in range(len(code.parameters.omega.value))],
        usable(code.parameters.omega),
        y,
        ErrorModel(variance=variance, interaction=method.interaction),
        program.needed_by(expressions),
        odes,
        initial,
        dosing,
        places=program.places,
        likelihood=likelihood,
    )
    records = records_of(events.table_of(data, kinetics, observed, columns), model)
    is_constant = records.steady & (data.columns.get("AMT", 0) == 0)
    for number in set(records.compartment[is_constant].tolist()):
        own_dosing = model.dosing.get(amount(number + 1), Dosing())
        if own_dosing.lag != 0 or own_dosing.bioavailability != 1:
            records.refuse(is_constant, "a steady-state infusion is not supported with F or ALAG")
    doubts = _doubts(model, records, data)
    if (
        not method.is_classical
        and not method.interaction
        and model.inputs_of([variance]) & {*model.etas, *odes}
    ):
        problem = "where an EM method without INTERACTION takes the variance is not established"
        doubts = dict.fromkeys(range(len(records.ids)), problem)
    epsilons = [slope if sigma[k, k] else sp.S.Zero for k, slope in enumerate(slopes)]
    return Fit(
        model,
        records,
        code.rounding,
        epsilons,
        kinetics.solver_error if kinetics else 0,
        doubts,
        share,
    )


def _doubts(model: Model, records: Records, data: Dataset) -> dict[int, str]:
    doubts = dict.fromkeys(
        records.subject[records.observed & data.lacks_dv].tolist(), "an observation has a null DV"
    )
    if data.is_translated:
        doubts |= dict.fromkeys(
            range(len(records.ids)), "NM-TRAN rounds the times that it translates"
        )
    etas = dict(
        zip(
            model.etas,
            np.sqrt(model.omega.diagonal() / np.arange(2, len(model.etas) + 2)),
            strict=True,
        )
    )
    at, rows = (
        Formulas({**etas, **records.covariates}, model.parameters),
        np.arange(len(records.time)),
    )
    for number, state in enumerate(model.odes):
        dosing = model.dosing.get(state)
        for expression in (
            filter(None, (dosing.bioavailability, dosing.rate, dosing.duration)) if dosing else ()
        ):
            with np.errstate(all="ignore"):
                values = np.broadcast_to(at(expression), rows.shape)
                lag = np.broadcast_to(at(dosing.lag) if dosing else 0, rows.shape)
            is_own = records.is_dose & (records.compartment == number)
            dose = np.maximum.accumulate(np.where(is_own, rows, 0))[:-1]
            last = (records.time + lag + records.additional * records.interval)[dose]
            is_pending = (
                is_own[dose]
                & (records.subject[dose] == records.subject[1:])
                & (records.time[:-1] < last)
            )
            changed = records.subject[1:][is_pending & (values[1:] != values[dose])]
            problem = "F, R or D changes between a dose's record and its lagged or additional doses"
            doubts |= dict.fromkeys(changed.tolist(), problem)
    return doubts
