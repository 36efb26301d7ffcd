"""The kinds of exercise. Right answers come from derivations, and wrong ones from faults."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from etaproof.conformance.faults.catalogue import faults_named
from etaproof.conformance.faults.entry import Formula
from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import bolus, cautions, pearson, scalar
from etaproof.derivations.results.scalar import ebe, omega2, retained, s2, variance, z
from etaproof.derivations.statements import Setting
from etaproof.documents.blocks import Block, Table, math, side_by_side
from etaproof.documents.notation import decimal
from etaproof.explaining.worked_example import WorkedExample

_USUAL = {
    "mean": (
        "weights-swapped",
        "sd-for-variance",
        "variance-squared",
        "no-shrinkage",
        "sd-scale-shrinkage",
    ),
    "variance": ("sd-returned", "ebe-variance-returned", "precision-for-covariance"),
    "r": ("not-centred", "mixed-divisors", "not-normalised"),
}


@dataclass(frozen=True)
class Part:
    """One thing to answer: a number, or the letter of one of `options`."""

    prompt: str
    answer: float | str
    worked: Sequence[Block]
    mistakes: Mapping[Any, tuple[str, str]] = field(default_factory=dict)
    """By the answer that each gives: its name and its explanation."""
    options: Sequence[str] = ()


@dataclass(frozen=True)
class Question:
    statement: Sequence[Block]
    parts: Sequence[Part]


def _wrong(output: str, right: Expression, setting: Setting) -> dict[str, Expression]:
    """The first formula of each usual fault, in terms of the inputs."""
    found = {}
    for fault in faults_named(_USUAL[output]):
        ways = (
            w
            for w in fault.ways
            if isinstance(w, Formula) and {"scalar", "correlation"} & set(w.contracts)
        )
        way = next(w for w in ways if output in w.outputs or not w.outputs)
        formula = (
            way.outputs[output] if way.outputs else setting.unfolded(right).xreplace(way.inputs)
        )
        found[fault.name] = setting.unfolded(formula)
    return found


def _number(
    prompt: str, worked: WorkedExample, quantity: Expression, through: Expression, output: str
) -> Part:
    """`through` is the symbol in `quantity` that a fault would get wrong."""
    setting, mistakes = worked.setting, {}
    for name, formula in _wrong(output, through, setting).items():
        changes = (
            {through: formula, retained: formula / z} if through == ebe else {through: formula}
        )
        value = worked.value(quantity.xreplace(changes))
        mistakes[float(value) if value is not None else 0.0] = (
            name,
            faults_named([name])[0].explanation,
        )
    meaning = setting.definitions.get(quantity)
    lines = list(worked.lines(quantity) if meaning is None else worked.lines(meaning, quantity))
    value = worked.value(quantity)
    if value is None:
        raise ArithmeticError("these numbers give no answer")
    return Part(prompt, float(value), lines, mistakes)


def _choice(
    chance: random.Random, prompt: str, right: str, why: str, wrong: Mapping[str, str]
) -> Part:
    options = chance.sample([right, *wrong], len(wrong) + 1)
    letters = dict(zip(options, "ABCDE", strict=False))
    mistakes = {letters[option]: ("", reason) for option, reason in wrong.items()}
    lettered = [f"{letter}. {option}" for option, letter in letters.items()]
    return Part(prompt, letters[right], [why], mistakes, lettered)


def _hundredths(chance: random.Random, low: int, high: int) -> Expression:
    return sp.Rational(chance.randint(low, high), 100)


def _subject(
    chance: random.Random, noise: tuple[int, int], size: tuple[int, int] = (15, 70)
) -> dict[Expression, Expression]:
    sign = chance.choice([1, 1, -1])
    return {
        omega2: _hundredths(chance, 6, 16),
        s2: _hundredths(chance, *noise),
        z: sign * _hundredths(chance, *size),
    }


def _said(point: Mapping[Expression, Expression], *symbols: Expression) -> str:
    return " and ".join(
        f"{symbol} = {decimal(point[symbol]).replace('-', '−')}" for symbol in symbols
    )


def _points(x: Sequence[Expression], y: Sequence[Expression]) -> dict[Expression, Expression]:
    columns = {pearson.x: sp.ImmutableMatrix(x), pearson.y: sp.ImmutableMatrix(y)}
    return columns | {pearson.n: sp.Integer(len(x))}


def _table(x: Sequence[Expression], y: Sequence[Expression]) -> Table:
    rows = [
        [name, *(decimal(v).replace("-", "−") for v in values)]
        for name, values in (("x", x), ("y", y))
    ]
    return Table([["Subject", *map(str, range(1, len(x) + 1))], *rows])


def _r(prompt: str, x: Sequence[Expression], y: Sequence[Expression]) -> Part:
    return _number(prompt, WorkedExample(pearson.SETTING, _points(x, y)), pearson.r, pearson.r, "r")


def correlation(chance: random.Random) -> Question:
    x = [sp.Rational(k, 10) for k in sorted(chance.sample(range(-9, 13), 5))]
    y = [
        value * chance.choice([1, -1, 1, 1]) + sp.Rational(chance.randint(-3, 7), 10) for value in x
    ]
    meaning = _choice(
        chance,
        "What does that number describe?",
        "The plotted estimates, and nothing more.",
        "EBEs are estimates that were shrunk unequally, and five subjects are few.",
        {
            "The correlation in Ω.": cautions.ebe_correlation_is_omegas().lesson,
            (
                "The sign of the correlation in Ω, though not its size."
            ): cautions.ebe_correlation_has_omegas_sign().lesson,
        },
    )
    return Question(
        ["Five subjects have these EBEs of two etas.", _table(x, y)],
        [_r("Find their sample correlation.", x, y), meaning],
    )


def extreme_subject(chance: random.Random) -> Question:
    x = [sp.Rational(k, 2) for k in sorted(chance.sample(range(-3, 5), 3))]
    y = [value + sp.Rational(chance.randint(-1, 2), 2) for value in x]
    x, y = [*x, sp.Integer(chance.randint(4, 6))], [*y, sp.Rational(chance.randint(-2, 1), 2)]
    response = _choice(
        chance,
        "Subject 4 makes the cloud lopsided. What should follow?",
        "A look at that subject's data and information, and at other diagnostics.",
        "The comparison shows how much r rests on one point, and no more than that.",
        {
            "Leaving subject 4 out of the analysis.": (
                "An inconvenient subject may be a valid one, who shows a limit of the model."
            ),
            "The conclusion that the etas are not normal.": (
                "Sparse data, nonlinearity and shrinkage can each skew EBEs whose etas are normal."
            ),
        },
    )
    both = _r("Find r for all four.", x, y), _r("Find r without subject 4.", x[:3], y[:3])
    parts = [*both, response]
    return Question(["One of these four subjects lies far out on x.", _table(x, y)], parts)


def _ebe(worked: WorkedExample, prompt: str = "Find the EBE.") -> Part:
    return _number(prompt, worked, ebe, ebe, "mean")


def one_effect(chance: random.Random) -> Question:
    point = _subject(chance, (2, 60))
    worked = WorkedExample(scalar.SETTING, point)
    parts = [
        _number("Find the fraction retained, λ.", worked, retained, ebe, "mean"),
        _ebe(worked),
        _number("Find the conditional variance.", worked, variance, variance, "variance"),
    ]
    own = f"One subject's data alone give {_said(point, z, s2)}, the variance of z."
    return Question([f"An eta has {_said(point, omega2)}. {own}"], parts)


def two_effects(chance: random.Random) -> Question:
    shared = {
        omega2: sp.Rational(chance.choice([2, 3, 6, 8]), 4),
        z: sp.Rational(chance.randint(2, 6), 2),
    }
    points = [
        shared | {s2: noise}
        for noise in (_hundredths(chance, 10, 45), sp.Rational(chance.randint(5, 12), 2))
    ]
    effect = _choice(
        chance,
        "Subjects differ in how much each of their etas is shrunk. What can that do to the EBEs' "
        "correlation?",
        "It can change it, since the points move relative to each other.",
        "One positive factor for all subjects would leave r as it is; factors of their own need "
        "not.",
        {
            (
                "Nothing, since a correlation ignores scaling."
            ): cautions.subject_shrinkage_keeps_r().lesson,
            "It can only bring it nearer to zero.": cautions.ebe_correlation_is_omegas().lesson,
        },
    )
    statement = (
        f"Two independent etas each have {_said(shared, omega2)}. A subject's data alone give "
        f"{_said(shared, z)} for both, with independent "
        f"errors: {_said(points[0], s2)} for the first, and {_said(points[1], s2)} for the second."
    )
    parts = [
        _ebe(WorkedExample(scalar.SETTING, p), f"Find the EBE of the {k}.")
        for p, k in zip(points, ("first", "second"), strict=True)
    ]
    return Question([statement], [*parts, effect])


def _dosing(chance: random.Random) -> tuple[dict[Expression, Expression], list[Block]]:
    options = {
        bolus.dose: [100, 200, 400],
        bolus.volume: [20, 40, 50],
        bolus.typical: [3, 4, 5, 6],
        bolus.t: [8, 10, 12, 24],
    }
    point = {symbol: sp.Integer(chance.choice(values)) for symbol, values in options.items()}
    dose, volume, typical, hours = point.values()
    formulas = (
        math(s).then("=", math(bolus.SETTING.definitions[s]))
        for s in (bolus.clearance, bolus.u, bolus.concentration)
    )
    words = (
        f"A bolus of D = {dose} mg enters V = {volume} L. The typical clearance is θ = {typical} "
        f"L/h, and the time is t = {hours} h."
    )
    return point, [words, side_by_side(list(formulas))]


def _at_ebe(point: Mapping[Expression, Expression], prompt: str, quantity: Expression) -> Part:
    return _number(
        prompt, WorkedExample(bolus.SETTING, point), bolus.plug_in(quantity), ebe, "mean"
    )


def sparse_profile(chance: random.Random) -> Question:
    point, model = _dosing(chance)
    point |= _subject(chance, (25, 60), (35, 70))
    average = _choice(
        chance,
        "Is that the subject's mean prediction, given its data?",
        "Not in general, since the prediction is not linear in η.",
        "A function at the mean is the mean of that function only if the function is linear.",
        {
            (
                "Yes, since the EBE is the conditional mean of η here."
            ): cautions.plug_in_is_average().lesson
        },
    )
    parts = [
        _ebe(WorkedExample(scalar.SETTING, point)),
        _at_ebe(point, "Find the clearance at the EBE, in L/h.", bolus.clearance),
        _at_ebe(point, "Find the concentration at the EBE, in mg/L.", bolus.concentration),
        average,
    ]
    own = f"A sparsely sampled subject has {_said(point, z, s2)}."
    return Question([*model, f"The eta has {_said(point, omega2)}. {own}"], parts)


def like_ebes(chance: random.Random) -> Question:
    weak = _subject(chance, (30, 60), (30, 70))
    strong = weak | {s2: _hundredths(chance, 1, 2)}
    # B's z is the one, in hundredths, that gives nearly A's EBE.
    strong[z] = sp.Rational(
        round(100 * scalar.MEAN.xreplace(weak) / scalar.RETAINED.xreplace(strong)), 100
    )
    first, second = (WorkedExample(scalar.SETTING, point) for point in (weak, strong))
    lesson = _choice(
        chance,
        "Their fitted curves will look alike. What follows?",
        "Nothing about reliability: A's estimate rests far more on the population.",
        "Support must be judged for each subject, by its own information.",
        {
            "They are equally well estimated.": cautions.equal_ebes_equal_support().lesson,
            (
                "A is the better estimated, since its z is the larger."
            ): "The size of z says nothing of its precision; s² does.",
        },
    )
    afresh = WorkedExample(scalar.SETTING, strong)
    retains = _number("Find the fraction that B retains.", afresh, retained, ebe, "mean")
    parts = [_ebe(first, "Find A's EBE."), _ebe(second, "Find B's EBE."), retains, lesson]
    both = f"subject A has {_said(weak, z, s2)}, and subject B has {_said(strong, z, s2)}"
    return Question([f"With {_said(weak, omega2)}, {both}."], parts)


def near_the_population(chance: random.Random) -> Question:
    point, model = _dosing(chance)
    point |= _subject(chance, (40, 80), (10, 25))
    typical = bolus.SETTING.unfolded(bolus.concentration).xreplace({scalar.eta: 0})
    worked = WorkedExample(bolus.SETTING, point)
    population = Part(
        "Find the population's prediction, at η = 0, in mg/L.",
        float(typical.xreplace(point)),
        list(worked.lines(typical)),
    )
    lesson = _choice(
        chance,
        "The two are close. Does that show that this subject is typical?",
        "No: data this weak leave any subject's EBE near zero.",
        "Little of z is retained, so the fit would be near the population's even for a large z.",
        {
            "Yes: the data have confirmed the population's clearance.": (
                "A fit stays near the population's when the data say little, as well as when "
                "they agree with it."
            )
        },
    )
    own = _at_ebe(point, "Find the prediction at the EBE, in mg/L.", bolus.concentration)
    parts = [population, own, lesson]
    return Question(
        [*model, f"The eta has {_said(point, omega2)}, and a subject has {_said(point, z, s2)}."],
        parts,
    )


KINDS: dict[str, Callable[[random.Random], Question]] = {
    kind.__name__.replace("_", "-"): kind
    for kind in (
        one_effect,
        sparse_profile,
        like_ebes,
        near_the_population,
        two_effects,
        correlation,
        extreme_subject,
    )
}
