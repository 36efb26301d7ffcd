"""The one table of functions that a model may use.

`PRIMITIVES` says how each arithmetic computes a function. `FUNCTIONS` builds the others from those,
and says what each language calls them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import mpmath as mp
import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.special_functions import LogPhi

Language = Literal["model file", "nonmem", "monolix"]


@dataclass(frozen=True)
class Primitive:
    symbolic: Expression
    """SymPy's function, which also gives its derivatives."""
    in_floats: str
    """The path of an array function."""
    in_digits: Callable[[Any], Any]
    turns: tuple[float, float] | None = None
    """A point where it turns or has a pole, and their spacing. It is monotone between them."""
    domain: tuple[float, float] = (-math.inf, math.inf)


PRIMITIVES = {
    primitive.symbolic.__name__: primitive
    for primitive in (
        Primitive(sp.exp, "numpy.exp", mp.exp),
        Primitive(sp.log, "numpy.log", mp.log, domain=(0, math.inf)),
        Primitive(sp.sin, "numpy.sin", mp.sin, (math.pi / 2, math.pi)),
        Primitive(sp.cos, "numpy.cos", mp.cos, (0.0, math.pi)),
        Primitive(sp.tan, "numpy.tan", mp.tan, (math.pi / 2, math.pi)),
        Primitive(sp.tanh, "numpy.tanh", mp.tanh),
        Primitive(sp.atan, "numpy.arctan", mp.atan),
        Primitive(sp.acos, "numpy.arccos", mp.acos, domain=(-1, 1)),
        Primitive(sp.floor, "numpy.floor", mp.floor),
        Primitive(sp.erf, "scipy.special.erf", mp.erf),
        Primitive(
            sp.loggamma,
            "scipy.special.gammaln",
            mp.loggamma,
            (1.4616321449683623, 1e300),
            (0, math.inf),
        ),
        Primitive(LogPhi, "scipy.special.log_ndtr", lambda x: mp.log(mp.ncdf(x))),
    )
}


@dataclass(frozen=True)
class Function:
    name: str
    """In model files. Empty for one that only NONMEM has."""
    build: Callable[..., Expression]
    nonmem: str = ""
    """Its names there, with spaces between."""
    monolix: str = ""
    arguments: int | None = 1
    """None for any number."""


def _abs(x: Expression) -> Expression:
    return sp.Abs(x, evaluate=False)  # SymPy would bring in re()


def _loggamma(x: Expression) -> Expression:
    return sp.loggamma(x, evaluate=False)  # SymPy would work out a huge factorial


def _min(*parts: Expression) -> Expression:
    return sp.Min(*parts, evaluate=False)


def _max(*parts: Expression) -> Expression:
    return sp.Max(*parts, evaluate=False)


def _log10(x: Expression) -> Expression:
    return sp.log(x) / sp.log(10)


def _truncated(x: Expression) -> Expression:
    return sp.Piecewise((-sp.floor(-x), x < 0), (sp.floor(x), True))


def _nonzero(x: Expression) -> Expression:
    return sp.Piecewise((_SMALL, _abs(x) < _SMALL), (x, True))


# What NONMEM's protected functions put for zero, and the largest exponent that they allow.
_SMALL, _LARGE = sp.Rational(28, 10**104), sp.Integer(100)

FUNCTIONS = (
    Function("exp", sp.exp, "EXP DEXP", "exp"),
    Function("log", sp.log, "LOG DLOG", "log"),
    Function("ln", sp.log),
    Function("log10", _log10, "LOG10 DLOG10", "log10"),
    Function("sqrt", sp.sqrt, "SQRT DSQRT", "sqrt"),
    Function("logit", lambda p: sp.log(p / (1 - p)), "", "logit"),
    Function("expit", lambda x: 1 / (1 + sp.exp(-x)), "", "invlogit"),
    Function("sin", sp.sin, "SIN DSIN", "sin"),
    Function("cos", sp.cos, "COS DCOS", "cos"),
    Function("tan", sp.tan, "TAN DTAN", "tan"),
    Function("asin", lambda x: sp.pi / 2 - sp.acos(x), "ASIN DASIN", "asin"),
    Function("acos", sp.acos, "ACOS DACOS", "acos"),
    Function("atan", sp.atan, "ATAN DATAN", "atan"),
    Function("sinh", lambda x: (sp.exp(x) - sp.exp(-x)) / 2, "", "sinh"),
    Function("cosh", lambda x: (sp.exp(x) + sp.exp(-x)) / 2, "", "cosh"),
    Function("tanh", sp.tanh, "", "tanh"),
    Function("erf", sp.erf),
    Function("normcdf", lambda x: sp.exp(LogPhi(x)), "PHI", "normcdf"),
    Function("loggamma", _loggamma, "GAMLN", "gammaln"),
    Function("factln", lambda x: _loggamma(x + 1), "", "factln"),
    Function("abs", _abs, "ABS DABS", "abs"),
    Function("min", _min, "MIN DMIN", "min", None),
    Function("max", _max, "MAX DMAX", "max", None),
    Function("floor", sp.floor, "", "floor"),
    Function("ceil", lambda x: -sp.floor(-x), "", "ceil"),
    Function("trunc", _truncated, "INT"),
    Function("mod", lambda a, b: a - b * sp.floor(a / b), arguments=2),
    Function("rem", lambda a, b: a - b * _truncated(a / b), "MOD", "rem", 2),
    Function("", lambda x: sp.log(_max(x, _SMALL)), "PLOG"),
    Function("", lambda x: _log10(_max(x, _SMALL)), "PLOG10"),
    Function("", lambda x: sp.exp(_min(x, _LARGE)), "PEXP"),
    Function("", lambda x: sp.sqrt(_max(x, sp.S.Zero)), "PSQRT"),
    Function("", lambda x: 1 / _nonzero(x), "PDZ"),
    Function("", _nonzero, "PZR"),
    Function("", lambda x: _max(x, _SMALL), "PNP"),
    Function("", lambda x: _min(x, _LARGE), "PHE"),
    Function("", lambda x: _max(x, sp.S.Zero), "PNG"),
)

NAMED: dict[Language, dict[str, Function]] = {
    "model file": {f.name: f for f in FUNCTIONS if f.name},
    "nonmem": {name.lower(): f for f in FUNCTIONS for name in f.nonmem.split()},
    "monolix": {name: f for f in FUNCTIONS for name in f.monolix.split()},
}
"""By their names in lower case."""

_STRUCTURE = (
    *(sp.Symbol, sp.Add, sp.Mul, sp.Pow, sp.Max, sp.Min, sp.Abs),
    *(sp.Piecewise, sp.functions.elementary.piecewise.ExprCondPair),
    *(sp.And, sp.Or, sp.Not, sp.ITE, sp.Rel, sp.logic.boolalg.BooleanAtom),
    *(primitive.symbolic for primitive in PRIMITIVES.values()),
)


def is_supported(node: Expression) -> bool:
    """Whether every arithmetic can evaluate it, given its arguments."""
    if node.is_Number or node.is_NumberSymbol:
        return bool(node.is_finite)
    return isinstance(node, _STRUCTURE)
