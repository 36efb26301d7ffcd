"""Telling prose from names."""

import re

from etaproof.readers.code.symbol_names import normal_name, stem_of

KEYWORD = re.compile(
    r"(?i)(?:(?P<let>let|define|where|write|put|with|take)|(?P<given>given|assume|suppose)"
    r"|(?P<solve>set(?:ting)?|solve|solving)(?: for \S+)?):? +"
)
"""What may lead an equation."""
DROPS_CONSTANTS = re.compile(
    r"(?i)\b(?:drop|ignor|omit|discard|absorb)\w*(?: \w+){0,3} "
    r"(?:constants?|terms (?:free|without))"
    r"|\bconstants? (?:\w+ )?(?:dropped|ignored|omitted)"
)
SDS = ("σ", "ω", "τ", "s")
"""The letters whose squares are variances."""
_SHORT = "so by and the is if we use now let for wrt qed of to it in on as at are get set its our"
_PROSE = {*_SHORT.split(), "that", "what", "add", "but", "see", "eq", "all", "not", "did"}
_UNKNOWN_FUNCTIONS = "tan|cot|sec|erf|var|cov|max|min|lim|int|const|(?:ln|tr)[a-z]"
_FUNCTIONS = ("sqrt", "trace", "prod", "const")
_DECLARING = re.compile(
    r"(?i)(?:let|assum|suppos|given|where|with|define|if|and|up to|const|exactly|spd|symmetric"
    r"|invertible|non-?singular|matri[xc]|vector|column|(?:non-?)?negative|positive|scalar|real"
    r"|number|function|for(?! (?:all|each|every|any)\b))(?:e|es|s|ing|ants?)?\b"
)


def is_word(name: str) -> bool:
    """Whether it is more likely prose, or a function that is not known, than a symbol."""
    return _is_prose(name) or bool(re.fullmatch(_UNKNOWN_FUNCTIONS, name))


def _is_prose(word: str) -> bool:
    is_long = bool(re.fullmatch("[A-Za-z][a-z]{3,}", stem_of(normal_name(word))))
    return word.lower() in _PROSE or (is_long and word.isalpha() and word not in _FUNCTIONS)


def has_prose(text: str) -> bool:
    """Of what was marked as words: whether it is more than a name, and declares nothing."""
    words = re.findall(r"[^\W\d]\w*", text)
    is_name = text.isalpha() and text.lower() not in ("since", "because")
    return any(map(_is_prose, words)) and not (is_name or _DECLARING.match(text.lstrip("([ ")))


def is_remark(text: str) -> bool:
    """Whether it is a sentence that declares nothing."""
    text = text.lstrip("([* ")
    first, *later = re.findall(r"[^\W\d]\w*", text) or [""]
    if not first or not text.startswith(first) or _DECLARING.match(text):
        return False
    is_title = first == "I" or (first.istitle() and len(stem_of(normal_name(first))) > 1)
    if len(first) <= 2 and not re.match(r"\w+[.,]? +(?:[A-Za-z]{2}|\(?[0-9]+\)?\W*$)", text):
        return False  # as in "at + b"
    is_led = is_title and sum(map(_is_prose, later[:4])) > 1 and "identity" not in later
    if not (_is_prose(first) or is_led):
        return False
    is_sentence = any(word.lower() in _PROSE for word in (first, *later)) or text.endswith(":")
    return is_sentence or (is_title and not re.search(r"[-+*/^(]", text.strip("*()")))
