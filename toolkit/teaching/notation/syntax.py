"""A line of plain notation as terms and factors, before any name has a meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import lark

from etaproof.derivations.errors import InputError
from etaproof.readers.code.symbol_names import NAME, normal_name
from etaproof.teaching.notation.moments import with_conditions_marked

LONGEST_LINE, DEEPEST = 600, 20
BRACKETS = ("round", "square", "curly")
_RELATIONS = {"==": "=", "≤": "<=", "≥": ">=", "~=": "≈"}
_DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_NAMES = rf" *◆?{NAME}(?:\^2)?(?: *, *◆?{NAME}(?:\^2)?)* *"
_DENSITY = re.compile(
    rf"(?<![A-Za-z_])(?:[pPfLlℓ] *\({_NAMES}[|;]{_NAMES}\)|p *\((?![^()]*[²^]){_NAMES}\))"
)
_LIMIT = r"\{([^{}]*)\}|\(([^()]*)\)|([^\W_⁰¹²³]+(?:_[a-z])?|∞)"
_RANGE = re.compile(
    rf"(?:(?<![A-Za-z_])(sum|prod|Sum)(?![a-z0-9])|([∑∏]|[ΣΠ](?=_[{{(][^)}}]*=)))"
    rf"(?:_ *(?:{_LIMIT}))?(?: *\^ *(?:{_LIMIT}))?"
)
_SHOWN = str.maketrans("∣⟦⟧⟬⟭", "|||‖‖", "⟪⟫◆\u2062")


@dataclass(frozen=True)
class Factor:
    """Or a sign, a * or a / among the factors of a term, or a mark after one."""

    kind: str
    """A name from the grammar, in small letters."""
    word: str = ""
    parts: tuple[Formula, ...] = ()
    given: tuple[Formula, ...] = ()
    """What follows a bar that conditions."""
    marks: tuple[Factor, ...] = ()
    """Powers, transposes and percent signs. A power's one part is its exponent."""
    is_tight: bool = False
    """No space stands before it."""
    text: str = ""


type Term = tuple[Factor, ...]
type Formula = tuple[Term, ...]


@dataclass(frozen=True)
class Parsed:
    first: Formula | None
    """None if the line goes on from the one before."""
    rest: tuple[tuple[str, Formula], ...]

    @property
    def sides(self) -> list[Formula]:
        return [*filter(None, [self.first]), *(side for _, side in self.rest)]


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open(
        "formulas.lark",
        rel_to=__file__,
        parser="lalr",
        start=["line", "formulas"],
        propagate_positions=True,
    )


@lru_cache(maxsize=1024)
def parsed(text: str) -> Parsed:
    text, tree = _tree(text, "line")
    parts = [
        _RELATIONS.get(part, str(part)) if isinstance(part, lark.Token) else _formula(part, text)
        for part in tree.children
    ]
    first: Any = parts.pop(0) if parts and not isinstance(parts[0], str) else None
    return Parsed(first, tuple(zip(parts[::2], parts[1::2], strict=True)))  # type: ignore[arg-type]


def parsed_list(text: str) -> tuple[Formula, ...]:
    """Formulas with commas between them."""
    text, tree = _tree(text, "formulas")
    return tuple(_formula(part, text) for part in tree.children)


def shown(*factors: Factor) -> str:
    return "".join(" " * (not own.is_tight) + own.text for own in factors).strip()


def grouped(*terms: Term, is_tight: bool = False) -> Factor:
    text = f"({' '.join(shown(*term) for term in terms)})"
    return Factor("curly", parts=(terms,), text=text, is_tight=is_tight)


def only_factor(formula: Formula) -> Factor | None:
    return formula[0][0] if len(formula) == len(formula[0]) == 1 else None


def whole_number(formula: Formula) -> int | None:
    """If it is typed as one, with or without brackets."""
    if (only := only_factor(formula)) and only.kind in BRACKETS and not only.marks:
        return whole_number(only.parts[0])
    text = "".join(own.text for term in formula for own in term).replace("−", "-")
    return int(text) if re.fullmatch("[-+]?[0-9]{1,9}", text) else None


def terms_in(formula: Formula) -> Iterator[Term]:
    """Its own, and those at every depth inside them."""
    for term in formula:
        yield term
        for factor in term:
            for own in (factor, *factor.marks):
                for part in (*own.parts, *own.given):
                    yield from terms_in(part)


def _tree(text: str, start: str) -> tuple[str, Any]:
    if len(text) > LONGEST_LINE:
        raise InputError(f"a line may have {LONGEST_LINE} characters at most")
    if unknown := re.search(r"\\(?!frac(?![a-z]))(?:[A-Za-z]+|.?)", text):
        raise InputError(f"{unknown[0]} is no LaTeX command that is known here")
    if stray := re.search("[∣⟬⟭⟦⟧⟪⟫⟨⟩]", text):
        raise InputError(f"this is no formula: it goes wrong at {stray[0]!r}")
    text = _RANGE.sub(_range, _DENSITY.sub(_density, text))
    text = re.sub(r"(?:‖|(?<![\w)|'])\|\|)([^|‖]+)(?:‖|\|\|)", r"⟬\1⟭", text)
    text = re.sub(r"\|([^|]+)\|", r"⟦\1⟧", with_conditions_marked(text))
    try:
        return text, _parser().parse(text, start)
    except lark.UnexpectedInput as error:
        if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
            raise InputError("this is no formula: it ends too soon") from None
        around = _as_typed(error.get_context(text, 12).splitlines()[0].strip())
        raise InputError(f"this is no formula: it goes wrong at {around!r}") from None


def _as_typed(text: str) -> str:
    text = re.sub("⟨(.);([^;]*);;⟩", r"\1\2 ", text).translate(_SHOWN)
    return re.sub("⟨(.);([^;]*);([^;]*);([^⟩]*)⟩", r"\1_{\2=\3}^{\4}", text)


def _density(found: re.Match[str]) -> str:
    """As one name, whatever its spaces and its spelling of Greek."""
    named = re.sub(NAME, lambda name: normal_name(name[0]), re.sub("[ ◆]", "", found[0]))
    return f"⟪{re.sub('[|;]', '∣', named)}⟫"


def _range(found: re.Match[str]) -> str:
    """As ⟨∑;j;1;n⟩, with nothing for what is left out."""
    sign = "∏" if (found[1] or found[2]) in ("prod", "∏", "Π") else "∑"
    below, above = ("".join(filter(None, found.groups()[k : k + 3])) for k in (2, 5))
    index, _, low = below.partition("=")
    if not above and (ends := re.fullmatch(r"(.+?)(?:\.{2,3}|:| to )(.+)", low)):
        low, above = ends.groups()
    return f"⟨{sign};{index.strip()};{low.strip()};{above.strip()}⟩"


def _formula(tree: Any, text: str, depth: int = 0) -> Formula:
    if depth > DEEPEST:
        raise InputError("the formula is nested too deeply")
    return tuple(tuple(_factor(own, text, depth) for own in t.children) for t in tree.children)


def _factor(node: Any, text: str, depth: int) -> Factor:
    is_token = isinstance(node, lark.Token)
    place = node if is_token else node.meta
    atom, *marks = [node] if is_token else node.children
    own = _atom(atom, text, depth)
    return Factor(
        own.kind,
        own.word,
        own.parts,
        own.given,
        tuple(part for mark in marks for part in _marks(mark, text, depth)),
        is_tight=not text[: place.start_pos].rstrip("\u2062")[-1:].isspace(),
        text=_as_typed(text[place.start_pos : place.end_pos]),
    )


def _atom(node: Any, text: str, depth: int) -> Factor:
    if isinstance(node, lark.Token):
        word = node.strip("⟪⟫⟨⟩").replace("∣", "|")
        return Factor(node.type.lower(), word, text=word.translate(_SHOWN), is_tight=True)
    lists = [node] if node.data == "fraction" else node.children
    parts = [tuple(_formula(own, text, depth + 1) for own in inner.children) for inner in lists]
    typed = _as_typed(text[node.meta.start_pos : node.meta.end_pos])
    return Factor(str(node.data), "", *parts, text=typed, is_tight=True)  # type: ignore[arg-type, misc]


def _marks(node: Any, text: str, depth: int) -> list[Factor]:
    """A power's word is "open" if nothing shows where its exponent ends."""
    if not isinstance(node, lark.Token):
        *exponent, last = node.children[1:]
        higher = _marks(last, text, depth + 1) if getattr(last, "data", "") == "power" else []
        *sign, base = (_atom(own, text, depth) for own in [*exponent, *[last] * (not higher)])
        top = Factor(base.kind, base.word, base.parts, base.given, tuple(higher), True, base.text)
        return [Factor("power", "open" * (not base.parts), (((*sign, top),),))]
    if node.type == "RAISED":
        return [Factor("power", parts=parsed_list(node.translate(_DIGITS)))]
    return [Factor(node.type.lower(), str(node))] * (1 + (node == "″"))
