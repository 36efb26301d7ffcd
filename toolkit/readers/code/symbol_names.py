"""The names that people type for a symbol."""

import re
import unicodedata

ACCENTS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304"}
NAME = r"[^\W\d][\w\u0302-\u0304]*(?:⁽[-+0-9a-z]+⁾)?"
GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
GREEK |= {name.capitalize(): letter.upper() for name, letter in GREEK.items()} | {"eps": "ε"}
_LOOK_ALIKES = str.maketrans("₀₁₂₃₄₅₆₇₈₉\u2126\u00b5ϵϕϑ\u0305", "0123456789Ωμεφθ\u0304")
_LOWERED = "ᵢⱼₖₗₘₙₚₛₜₐₑ"
_ACCENT = "|".join(ACCENTS)
_PARTS = re.compile(
    rf"({'|'.join(GREEK)}|.)(?:_?({_ACCENT})|([\u0302-\u0304]))?((?:[0-9_⁽].*?)?)(?:_({_ACCENT}))?"
)


def plain_letters(text: str) -> str:
    """One spelling for each letter, accent and subscript. Word uses the mathematical alphabets."""
    text = re.sub("(?![𝟙𝟏])[\U0001d400-\U0001d7ffℎ]", _unstyled, text)
    text = re.sub(f"[{_LOWERED}]+", lambda found: f"_{_unstyled(found)}\u2062", text)
    return unicodedata.normalize("NFD", text).translate(_LOOK_ALIKES).replace("=\u0338", "≠")


def _unstyled(found: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", found[0])


def normal_name(name: str) -> str:
    """omega2 is ω2, and eta_hat, etahat and η̂ are one name."""
    name = plain_letters(name).removeprefix("\\").replace("\u2062", "")
    if parts := _PARTS.fullmatch(name):
        letter, before, mark, rest, after = parts.groups()
        name = GREEK.get(letter, letter) + ACCENTS.get(before or after, mark or "") + rest
    name = re.sub("(?<=_)[A-Za-z]+", lambda part: GREEK.get(part[0], part[0]), name)
    return re.sub(r"^([^_]*)_(?=[0-9]+$)", r"\1", name)


def stem_of(name: str) -> str:
    """Without accents, digits, subscripts and superscripts."""
    return re.split("[0-9_⁽\u0302-\u0304]", name)[0]
