"""One to three compartments, with or without a depot, over a time in which no input changes.

The amounts split into modes, each of which decays at one rate. So the solution is the solution for
one mode, the rates, and the matrices that pick out each mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.special_functions import Hazard, LogPhi, Moment, Transfer
from etaproof.derivations.statements import Borrowed, Chain, Result, Setting, aside, chain

t = sp.Symbol("t", nonnegative=True)
ka, uptake, rate = sp.symbols("k_a k_in λ", positive=True)
k10, k12, k21, k13, k31 = MICRO = sp.symbols("k₁₀ k₁₂ k₂₁ k₁₃ k₃₁", positive=True)
depot, depot_input = sp.symbols("D r_D", real=True)
AMOUNTS, INPUTS = sp.symbols("A₁ A₂ A₃", real=True), sp.symbols("r₁ r₂ r₃", real=True)
RATES = sp.symbols("λ₁ λ₂ λ₃", real=True)
_ZERO = sp.S.Zero

DEPOT = depot * sp.exp(-ka * t) + depot_input * Transfer(ka, _ZERO, t)


def held(amount: Expression, inflow: Expression, decay: Expression) -> Expression:
    """What a mode has of its own start and its own constant input."""
    return amount * sp.exp(-decay * t) + inflow * Transfer(decay, _ZERO, t)


def absorbed(decay: Expression, share: Expression = sp.S.One) -> Expression:
    """What a mode has from the depot."""
    early, steady = Transfer(decay, ka, t), Transfer(decay, _ZERO, t)
    return share * uptake * depot * early + share * uptake * depot_input * (steady - early) / ka


def rate_matrix(count: int) -> Expression:
    """dA/dt is this times A, for the central compartment and count − 1 peripheral ones."""
    out = k10 + sum([k12, k13][: count - 1])
    return sp.ImmutableMatrix([[-out, k21, k31], [k12, -k21, 0], [k13, 0, -k31]])[:count, :count]


def characteristic(count: int) -> list[Expression]:
    """The sum of the rates, the sum of their products in pairs, and so on. No term is negative."""
    return [sp.expand(c) for c in rate_matrix(count).charpoly().all_coeffs()[1:]]


def _pair(total: Expression, product: Expression, larger: Expression) -> list[Expression]:
    """The smaller root comes from the product, since the difference would cancel."""
    return [(total + sp.sqrt(total**2 - 4 * product)) / 2, product / larger]


def _depressed(c1: Expression, c2: Expression, c3: Expression) -> tuple[Expression, Expression]:
    """The squared radius of the cubic's roots about their mean, and their product about it."""
    return (c1**2 - 3 * c2) / 9, 2 * c1**3 / 27 - c1 * c2 / 3 + c3


def _radius_and_angle(c1: Expression, c2: Expression, c3: Expression) -> list[Expression]:
    square, product = _depressed(c1, c2, c3)
    cosine = product / (2 * square ** sp.Rational(3, 2))
    return [sp.sqrt(square), sp.acos(cosine, evaluate=False) / 3]


def _deflated(c2: Expression, c3: Expression, root: Expression) -> tuple[Expression, Expression]:
    return (c2 - c3 / root) / root, c3 / root


def rates(count: int) -> dict[Expression, Expression]:
    """Each may use those before it."""
    coefficients = characteristic(count)
    if count < 3:
        roots = coefficients if count == 1 else _pair(coefficients[0], coefficients[1], RATES[0])
        return dict(zip(RATES, roots, strict=False))
    c1, c2, c3 = coefficients
    radius, angle = _radius_and_angle(c1, c2, c3)
    largest = c1 / 3 + 2 * radius * sp.cos(angle, evaluate=False)
    return dict(zip(RATES, [largest, *_pair(*_deflated(c2, c3, RATES[0]), RATES[1])], strict=True))


def picker(matrix: Expression, identity: Expression, count: int, mode: int) -> Expression:
    """Lagrange's polynomial for one mode, of the rate matrix."""
    product = identity
    for other in RATES[:mode] + RATES[mode + 1 : count]:
        product = product * (matrix + other * identity) / (other - RATES[mode])
    return product


@dataclass(frozen=True)
class Solution:
    amounts: list[Expression]
    """After a time t: central first, then the peripheral ones."""
    constants: dict[Expression, Expression]
    """What the amounts use that does not depend on time, in terms of the micro constants."""


@cache
def solution(count: int) -> Solution:
    constants, amounts = rates(count), [_ZERO] * count
    for mode, decay in enumerate(RATES[:count]):
        entries = picker(rate_matrix(count), sp.eye(count), count, mode)
        for row in range(count):
            shares = [sp.Symbol(f"P{mode}{row}{j}") if count > 1 else 1 for j in range(count)]
            constants |= dict(zip(shares, entries.row(row), strict=True)) if count > 1 else {}
            start, inflow = (
                sum(map(sp.Mul, shares, part, strict=False)) for part in (AMOUNTS, INPUTS)
            )
            amounts[row] += held(start, inflow, decay) + absorbed(decay, shares[0])
    return Solution(amounts, constants)


SETTING = Setting(
    "A depot empties at the rate k_a, and feeds the central compartment at k_in times its amount. "
    "E(a, b, t) is (exp(−at) − exp(−bt))/(b − a).",
    {
        t: "the time since the inputs last changed",
        ka: "the rate at which the depot empties",
        uptake: "the rate at which it feeds the central compartment, usually k_a",
        rate: "the rate at which one mode decays",
        depot: "the depot's amount at the start",
        depot_input: "the infusion into the depot",
        AMOUNTS[0]: "the mode's amount at the start",
        INPUTS[0]: "the infusion into the mode",
    },
)


def one_mode() -> Result:
    mode = held(AMOUNTS[0], INPUTS[0], rate) + absorbed(rate)
    chains = (
        chain(sp.Derivative(DEPOT, t)).equals(depot_input - ka * DEPOT, "differentiate"),
        chain(sp.Subs(DEPOT, t, 0)).equals(depot, "E starts at 0"),
        chain(sp.Derivative(mode, t)).equals(
            INPUTS[0] + uptake * DEPOT - rate * mode, "differentiate: input, uptake and decay"
        ),
        chain(sp.Subs(mode, t, 0)).equals(AMOUNTS[0], "E starts at 0"),
    )
    title = "A depot and one mode solve their equations; for one compartment, λ is k₁₀"
    return Result("compartment-mode", title, SETTING, chains)


def equal_rates() -> Result:
    limits = (
        chain(sp.Limit(Transfer(rate, ka, t), ka, rate)).equals(
            t * sp.exp(-rate * t), "L'Hôpital's rule"
        ),
        chain(sp.Limit(Transfer(rate, _ZERO, t), rate, 0)).equals(
            t, "without decay, input adds up"
        ),
    )
    return Result("equal-rates", "The solution has a limit as k_a → λ", SETTING, limits)


def special_functions() -> Result:
    p, q, x = sp.symbols("p q x", real=True)

    def rule(function: Expression, variable: Expression) -> Chain:
        stated = function.diff(variable)
        meant = {call: call.meaning() for call in stated.atoms(Moment, Hazard)}
        return chain(sp.Derivative(function.meaning(), variable)).equals(
            stated.xreplace(meant), f"the rule by which {type(function).__name__} is differentiated"
        )

    transfer = Transfer(rate, ka, t)
    smooth = chain(transfer).equals(
        t * (transfer.smooth() / t).meaning(), "E is t times a moment that is smooth at k_a = λ"
    )
    rules = [rule(Moment(n, p, q), variable) for n in (0, 1) for variable in (p, q)]
    chains = (smooth, *rules, rule(LogPhi(x), x), rule(Hazard(x), x))
    title = "The derivatives of the special functions that the numerics use"
    arguments = dict.fromkeys((p, q), "a rate times a time") | {x: "a standard normal deviate"}
    return Result("special-functions", title, SETTING.extended(Setting("", arguments)), chains)


c1, c2, c3 = sp.symbols("c₁ c₂ c₃")
_POLYNOMIAL = "c₁, c₂ and c₃ are the coefficients of a rate matrix's polynomial."

_MICRO_MEANINGS = {
    k10: "the rate of elimination from the central compartment",
    k12: "the rate from the central compartment to the second",
    k21: "the rate from the second compartment to the central one",
    k13: "the rate from the central compartment to the third",
    k31: "the rate from the third compartment to the central one",
}
_COEFFICIENTS = {
    c1: "the sum of the modes' rates",
    c2: "the sum of their products in pairs",
    c3: "the product of three modes' rates",
}
_RATE_MEANINGS = {
    own: f"the rate of the {order} mode"
    for own, order in zip(RATES, ("first", "second", "third"), strict=True)
}
_SIZE = "the number of compartments"


def _cubic(x: Expression) -> Expression:
    return x**3 - c1 * x**2 + c2 * x - c3


def rate_polynomials() -> Result:
    chains, definitions, meanings = [], dict[Any, Any](), dict(_MICRO_MEANINGS)
    for count, index in ((2, "₂"), (3, "₃")):
        M, identity = sp.MatrixSymbol(f"M{index}", count, count), sp.Identity(count)
        named = sp.symbols("a₁ a₂" if count == 2 else "b₁ b₂ b₃")
        definitions |= {M: rate_matrix(count)} | dict(
            zip(named, characteristic(count), strict=True)
        )
        meanings |= {M: f"the rate matrix of {count} compartments"}
        meanings |= dict.fromkeys(named, f"a coefficient of the polynomial of {M}")
        chains.append(
            chain(_polynomial_of(M, identity, named)).equals(
                sp.ZeroMatrix(count, count), "multiply out each entry"
            )
        )
    setting = Setting("The k are the rate constants between compartments.", meanings, definitions)
    title = "Each rate matrix solves its own polynomial"
    return Result("compartment-polynomial", title, setting, tuple(chains))


def _polynomial_of(M: Expression, identity: Expression, named: Sequence[Expression]) -> Expression:
    powers = [*(sp.MatPow(M, k) for k in range(len(named), 1, -1)), M, identity]
    return sp.MatAdd(powers[0], *map(sp.MatMul, named, powers[1:], strict=True))


def decay_rates() -> Result:
    radius, angle, fast, slow, largest = sp.symbols("ρ θ α β λ₁")
    square, product = _depressed(c1, c2, c3)
    root = c1 / 3 + 2 * radius * sp.cos(angle)
    triple = chain(_cubic(root)).equals(
        2 * radius**3 * sp.cos(3 * angle)
        - product
        + 6 * radius * (radius**2 - square) * sp.cos(angle),
        "the triple angle",
    )
    values = dict(zip((radius, angle), _radius_and_angle(c1, c2, c3), strict=True))
    setting = Setting(
        _POLYNOMIAL,
        {
            **_COEFFICIENTS,
            fast: "the larger rate of two compartments",
            slow: "the smaller rate of two compartments",
            largest: _RATE_MEANINGS[RATES[0]],
            radius: "half the reach of three rates about their mean",
            angle: "the angle in the trigonometric solution of the cubic",
        },
        dict(zip((fast, slow), _pair(c1, c2, fast), strict=True)) | values | {largest: root},
    )
    chains = (
        chain(fast + slow).equals(c1, "multiply out the root"),
        chain(fast * slow).equals(c2, "β is c₂ over α"),
        chain(_cubic(largest)).equals(
            _ZERO,
            "2ρ³ cos 3θ is all that is left beside a constant, which it equals",
            Borrowed(Setting("", {}), triple, {radius: radius, angle: angle}),
        ),
    )
    title = "The rates of two compartments, and one of three, are that polynomial's roots"
    return Result("compartment-rates", title, setting, chains)


def other_rates() -> Result:
    x, (second, third) = sp.Symbol("x", positive=True), sp.symbols("λ₂ λ₃")
    setting = Setting(
        f"{_POLYNOMIAL} x is a root of it: x³ − c₁x² + c₂x = c₃.",
        _COEFFICIENTS
        | {
            x: "the largest rate",
            second: _RATE_MEANINGS[RATES[1]],
            third: _RATE_MEANINGS[RATES[2]],
        },
        dict(zip((second, third), _pair(*_deflated(c2, c3, x), second), strict=True)),
        given=((_cubic(x), _ZERO),),
    )
    chains = (
        chain(x + second + third).equals(c1, "put in c₃ from the cubic"),
        chain(x * (second + third) + second * third).equals(c2, "multiply out the root"),
        chain(x * second * third).equals(c3, "λ₃ is c₃ over the other two"),
    )
    title = "With one rate of three compartments, the other two have the right sums and products"
    return Result("compartment-other-rates", title, setting, chains)


def modes(count: int) -> Result:
    size = sp.Symbol("m", positive=True, integer=True)
    M, identity = sp.MatrixSymbol("M", size, size), sp.Identity(size)
    decays = RATES[:count]
    pickers = [picker(M, identity, count, mode) for mode in range(count)]
    factored = sp.MatMul(*(M + decay * identity for decay in decays))
    sums = [sp.Add(*(sp.Mul(*own) for own in combinations(decays, k + 1))) for k in range(count)]
    vanishing = (
        aside(factored)
        .equals(_polynomial_of(M, identity, sums), "multiply out")
        .equals(sp.ZeroMatrix(size, size), "M solves its own polynomial")
    )
    chains = [vanishing, chain(sp.MatAdd(*pickers)).equals(identity, "the modes make up the whole")]
    for decay, pick in zip(decays, pickers, strict=True):
        gaps = sp.Mul(*(other - decay for other in decays if other != decay))
        own = -decay * pick
        chains.append(
            chain(sp.MatMul(M, pick))
            .equals(sp.MatAdd(sp.MatMul(1 / gaps, factored), own), "add and subtract its own rate")
            .equals(own, "the first term is 0, so this mode decays at its rate", vanishing)
        )
    setting = Setting(
        "M solves the polynomial whose roots are the −λ, as a rate matrix does with its rates.",
        {M: "the rate matrix", size: _SIZE} | _RATE_MEANINGS,
        given=((_polynomial_of(M, identity, sums), sp.ZeroMatrix(size, size)),),
    )
    title = f"{count} compartments split into {count} modes"
    return Result(f"compartment-modes-{count}", title, setting, tuple(chains))


def two_modes() -> Result:
    return modes(2)


def three_modes() -> Result:
    return modes(3)


def steady_state() -> Result:
    size = sp.Symbol("m", positive=True, integer=True)
    flow, gain = sp.MatrixSymbol("Φ", size, size), sp.MatrixSymbol("g", size, 1)
    trough = sp.Inverse(sp.Identity(size) - flow) * gain
    setting = Setting(
        "One dosing interval takes the amounts A to ΦA + g.",
        {
            flow: "what an interval leaves of the amounts",
            gain: "what an interval leaves of its doses",
            size: _SIZE,
        },
    )
    again = chain(flow * trough + gain).equals(trough, "write g as (I − Φ) times the trough")
    return Result("steady-state", "The trough amounts at steady state", setting, (again,))
