"""Telling prose from names."""

import re

from etaproof.readers.code.symbol_names import normal_name, stem_of

_SHORT = "so by and the is if we use now let for wrt qed of to it in on as at are get set its our"
_PROSE = {*_SHORT.split(), "that", "what", "add", "but", "see", "eq"}
_UNKNOWN_FUNCTIONS = "tan|cot|sec|erf|var|cov|max|min|lim|int|const|(?:ln|tr)[a-z]"
_FUNCTIONS = ("sqrt", "trace", "prod", "const")
_KEYWORDS = re.compile(
    r"(?i)(?:let|assum|suppos|given|where|with|define|if|and|up to|const|exactly|spd|symmetric"
    r"|invertible|non-?singular|matri[xc]|vector|column|(?:non-?)?negative|positive|scalar|real"
    r"|number|function|for)(?:e|es|s|ing|ants?)?\b"
)


def is_word(name: str) -> bool:
    """Whether it is more likely prose, or a function that is not known, than a symbol."""
    return _is_prose(name) or bool(re.fullmatch(_UNKNOWN_FUNCTIONS, name))


def _is_prose(word: str) -> bool:
    is_long = bool(re.fullmatch("[A-Za-z][a-z]{3,}", stem_of(normal_name(word))))
    return word.lower() in _PROSE or (is_long and word.isalpha() and word not in _FUNCTIONS)


def is_remark(text: str, *, is_text: bool = False) -> bool:
    """Whether it is a sentence that declares nothing. With `is_text`, it was marked as words."""
    words = re.findall(r"[^\W\d]\w*", text)
    if not words or _KEYWORDS.match(text.lstrip("([ ")):
        return False
    if is_text:
        return len(words) > 1 or (_is_prose(words[0]) and not text.isalpha())
    is_title = len(stem_of(normal_name(words[0]))) > 1 and words[0].istitle()
    opens = _is_prose(words[0]) or (is_title and sum(map(_is_prose, words[1:4])) > 1)
    if not (opens and text.lstrip("([* ").startswith(words[0])):
        return False
    is_sentence = any(word.lower() in _PROSE for word in words) or text.endswith(":")
    return is_sentence or (words[0].istitle() and not re.search(r"[-+*/^(]", text.strip("*()")))
