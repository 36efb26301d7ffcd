"""Formulas as trees, their values, and many ways in which people would type them."""

import sympy as sp
from hypothesis import strategies as st

SPELLINGS = {
    "ω": ["ω", "omega", r"\omega "],
    "σ_e": ["σ_e", "sigma_e", r"\sigma_{e}", r"\sigma_e "],
    "η̂": ["η̂", "eta_hat", r"\hat{\eta}", r"\hat\eta "],
    "ȳ": ["ȳ", "ybar", r"\bar{y}", r"\overline y "],
    "x1": ["x1", "x_1", "x₁", "x_{1}"],
    **{name: [name] for name in ("a", "k", "ka", "e", "t", "d")},
}
DECLARED = "positive ω, σ_e, η̂, ȳ, x1, a, k, ka, e, t, d; function g"
SUM, PRODUCT, RUN, POWER, ATOM = range(5)

trees = st.recursive(
    st.sampled_from(list(SPELLINGS)) | st.integers(2, 5),
    lambda parts: (
        st.tuples(st.sampled_from(["+", "-", "*", "*", "/", "/"]), parts, parts)
        | st.tuples(st.just("^"), parts, st.sampled_from([2, 3, -1, -2, sp.Rational(-1, 2), "k"]))
        | st.tuples(st.sampled_from(["exp", "log", "sqrt", "neg", "g"]), parts)
    ),
    max_leaves=6,
)


def value(tree, symbols):
    if not isinstance(tree, tuple):
        return symbols[tree] if isinstance(tree, str) else sp.S(tree)
    sign, *parts = tree
    a, b = (value(own, symbols) for own in (parts[0], parts[-1]))
    functions = {"exp": sp.exp, "log": sp.log, "sqrt": sp.sqrt, "g": sp.Function("g", real=True)}
    if sign in functions:
        return functions[sign](a)
    return {"+": a + b, "-": a - b, "*": a * b, "/": a / b, "^": a**b, "neg": -a}[sign]


def typed(tree, chance, least=SUM):
    """With the brackets that a careful person would put, and now and then more."""
    text, level = _typed(tree, chance)
    return (
        _bracketed(text, chance)
        if level < least or (level < ATOM and chance.random() < 0.1)
        else text
    )


def _bracketed(text, chance):
    forms = ["({})", "({})", "( {} )", "[{}]", r"\left({}\right)", r"\bigl({}\bigr)"]
    return chance.choice(forms).format(text)


def _typed(tree, chance):
    if not isinstance(tree, tuple):
        return chance.choice(SPELLINGS[tree]) if isinstance(tree, str) else str(tree), ATOM
    sign, a, b = tree[0], tree[1], tree[-1]
    if sign in "+-":
        mark = chance.choice([" + ", "+"] if sign == "+" else [" - ", "-", " − "])
        return typed(a, chance) + mark + typed(b, chance, PRODUCT), SUM
    if sign == "neg":
        return chance.choice("-−") + typed(a, chance, PRODUCT), SUM
    if sign == "*":
        right, mark = (
            typed(b, chance, RUN),
            chance.choice(["*", " * ", "·", r" \cdot ", " ", r"\,"]),
        )
        if mark in (" ", r"\,") and not right[0].isdigit():
            return typed(a, chance, RUN) + mark + right, RUN
        return typed(a, chance, PRODUCT) + mark.replace(r"\,", "×").replace(
            " ", "*", mark == " "
        ) + right, PRODUCT
    if sign == "/":
        if chance.random() < 0.4:
            return rf"\frac{{{typed(a, chance)}}}{{{typed(b, chance)}}}", POWER
        return typed(a, chance, PRODUCT) + chance.choice(["/", " / "]) + typed(
            b, chance, POWER
        ), PRODUCT
    if sign == "^":
        forms = ["^{{{}}}", "^({})", "**({})", *["^{}", "**{}"] * (b in (2, 3, -1, -2))]
        power = chance.choice(forms).format(b)
        return typed(a, chance, ATOM).rstrip() + {"^2": "²", "^-1": "⁻¹"}.get(
            power * (chance.random() < 0.5), power
        ), POWER
    forms = {
        "exp": ["exp({})", r"\exp\left({}\right)", r"\exp\{{{}\}}"],
        "log": ["log({})", "ln({})", r"\log\bigl({}\bigr)"],
        "sqrt": ["sqrt({})", r"\sqrt{{{}}}", "√({})"],
        "g": ["g({})", r"g\left({}\right)"],
    }
    return chance.choice(forms[sign]).format(typed(a, chance)), POWER


MATRICES = {
    "A": ["A", r"\mathbf{A}", r"\bm A ", "𝐀"],
    "B": ["B", r"{\boldsymbol{B}}", r"\mathsf{B}"],
    "Ω": ["Ω", r"\Omega ", r"\bm{\Omega}", r"\boldsymbol\Omega "],
    "Z_i": ["Z_{i}", "Zᵢ", r"\mathbf{Z}_{i}"],
}
_MARKS = {
    "T": ["'", "′", "ᵀ", "^T", "^{T}", r"^\top ", r"^{\mathsf{T}}", r"^\intercal ", r"^{\prime}"],
    "inverse": ["^-1", "^{-1}", "⁻¹", "^(-1)", "**-1"],
}
matrix_trees = st.recursive(
    st.sampled_from(list(MATRICES)),
    lambda parts: (
        st.tuples(st.sampled_from(["+", "-", "*", "*", "tr", "det"]), parts, parts)
        | st.tuples(st.sampled_from([*_MARKS, "half"]), parts)
    ),
    max_leaves=5,
)


def matrix_value(tree, values):
    """With "tr" and "det", that of the first part multiplies the second."""
    if isinstance(tree, str):
        return values[tree]
    a, b = (matrix_value(own, values) for own in (tree[1], tree[-1]))
    return {
        "+": lambda: a + b,
        "-": lambda: a - b,
        "*": lambda: a * b,
        "tr": lambda: a.trace() * b,
        "det": lambda: a.det() * b,
        "T": lambda: a.T,
        "inverse": a.inv,
        "half": lambda: a / 2,
    }[tree[0]]()


def typed_matrix(tree, chance, least=SUM):
    if isinstance(tree, str):
        return chance.choice(MATRICES[tree])
    sign, a, b = tree[0], tree[1], tree[-1]
    if sign in _MARKS:
        text, level = typed_matrix(a, chance, ATOM) + chance.choice(_MARKS[sign]), POWER
    elif sign in "+-":
        text, level = f"{typed_matrix(a, chance)} {sign} {typed_matrix(b, chance, RUN)}", SUM
    elif sign == "*":
        mark = chance.choice(["", "", " ", "*", r"\,"])
        text, level = typed_matrix(a, chance, RUN) + mark + typed_matrix(b, chance, RUN), RUN
    else:
        forms = {
            "tr": ["tr({})", r"\operatorname{{tr}}\left[{}\right]", r"\mathrm{{tr}}({})"],
            "det": ["det({})", r"\det\left({}\right)"],
            "half": ["(1/2)", r"\frac{{1}}{{2}}", r"\tfrac12", "½", "0.5"],
        }
        factor = chance.choice(forms[sign]).format(typed_matrix(a, chance))
        text, level = f" {factor} {typed_matrix(b, chance, RUN)}", PRODUCT
    return _bracketed(text, chance) if level < least else text
