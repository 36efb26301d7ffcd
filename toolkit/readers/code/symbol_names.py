"""The names that people type for a symbol."""

import re
import unicodedata

NAME = r"\\?[^\W\d][\w\u0302]*"
_LETTERS = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθκλμνξπρστφχψω"
}
_LETTERS |= {name.capitalize(): letter.upper() for name, letter in _LETTERS.items()} | {"eps": "ε"}
_SPELT = re.compile(rf"({'|'.join(_LETTERS)})(_?hat)?((?:[0-9_].*)?)")


def normal_name(name: str) -> str:
    """omega2 is ω2, and eta_hat, etahat and η̂ are one name."""
    name = name.removeprefix("\\").translate(
        str.maketrans("₀₁₂₃₄₅₆₇₈₉\u2126\u00b5ϵ", "0123456789Ωμε")
    )
    name = re.sub(r"_(?=[0-9]+$)", "", name).replace("ᵢ", "_i")
    if spelt := _SPELT.fullmatch(name):
        return _LETTERS[spelt[1]] + "\u0302" * bool(spelt[2]) + spelt[3]
    return re.sub(r"^(.)_?hat", "\\1\u0302", name) if re.fullmatch(r"._?hat(_.*)?", name) else name


_COMMANDS = {
    r"\\(?:text|mathrm|mathbf|boldsymbol|operatorname) *\{([^{}]*)\}": r" \1",
    r"\\([{}])": r"\1",
    r"\\mid(?![a-z])": "|",
    r"\^ *(?:\{ *- *(?:T|\\top) *\}|-T)": "^{-1}'",
    "[∙∗]": "*",
    "½": "(1/2)",
    r"\\(left|right|quad)(?![a-z])|\\[,!\\]|[$&]": " ",
    r"\\(cdot|times)(?![a-z])": "*",
    r"\\(?:wide)?hat *(?:\{ *(\\?[^\W\d]+) *\}|(\\[A-Za-z]+))": r" \1\2_hat",
    r"\\(exp|log|ln|sqrt|det|sin|cos)(?![a-z])": r" \1",
    r"\\top(?![a-z])": "T",
    r"\\[dt]frac": r"\\frac",
    r"\\propto": "∝",
    r"\\leq?(?![a-z])": "<=",
    r"\\geq?(?![a-z])": ">=",
    r"_\{(\w+)\}": r"_\1",
}


def without_latex(text: str) -> str:
    """All but fractions and Greek letters, which the grammar reads."""
    # Word's equations use the mathematical alphabets. A 1 that stands out is a vector of ones.
    text = re.sub(r"\\(?:mathbf|boldsymbol) *\{ *1 *\}", "𝟙", text)
    text = re.sub(
        "(?![𝟙𝟏])[\U0001d400-\U0001d7ff]", lambda m: unicodedata.normalize("NFKC", m[0]), text
    )
    for pattern, plain in _COMMANDS.items():
        text = re.sub(pattern, plain, text)
    return text.strip()


def is_unknown_command(name: str) -> bool:
    return name.startswith("\\") and not _SPELT.fullmatch(name[1:])


def is_word(name: str) -> bool:
    """Whether it is more likely prose than a symbol."""
    words = "so|by|and|the|is|if|we|use|now|let|for|wrt|qed"
    functions = "sum|tan|cot|sec|erf|var|cov|max|min|lim|int"
    return bool(re.fullmatch(f"[A-Za-z]{{4,}}|{words}|{functions}", name))
