"""The shrinkage conventions, and which tools follow each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from etaproof.derivations.errors import InputError
from etaproof.numerics.gaussian.shrinkage import CHOICES, Convention, choices_named

EVERY_CONVENTION = tuple(Convention(*words) for words in product(*CHOICES.values()))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Tool:
    keys: Sequence[str]
    """The names that `expect` takes for it."""
    label: str
    words: str
    """The choices that it is known to make."""
    zeros: Sequence[str] = ()
    """If there is more than one that fits."""

    def uses(self, convention: Convention) -> bool:
        known = choices_named(self.words).items()
        agrees = all(getattr(convention, choice) == word for choice, word in known)
        return agrees and (not self.zeros or convention.zeros in self.zeros)


# These tools leave out subjects without observations, but count any other whose etas are zero.
# From the etas alone the two cannot be told apart.
_BY_OBSERVATIONS = ("zeros-kept", "zero-subjects-dropped")
_OLD, _FROM_7_4 = "centred n-1 percent", ("nonmem-7.4", "nonmem-7.5.0")
TOOLS = (
    Tool(["nonmem-7.2"], "NONMEM 7.2 (floor not known)", f"sd {_OLD}", _BY_OBSERVATIONS),
    Tool(["nonmem-7.3"], "NONMEM 7.3", f"sd {_OLD} floored", _BY_OBSERVATIONS),
    Tool(_FROM_7_4, "NONMEM 7.4 to 7.5.0", f"{_OLD} floored", _BY_OBSERVATIONS),
    Tool(["nonmem-7.5.1"], "NONMEM 7.5.1", "centred n percent floored", _BY_OBSERVATIONS),
    Tool(
        ["nonmem-7.6"],
        "NONMEM 7.6.0 (from one run)",
        "uncentred n percent floored",
        _BY_OBSERVATIONS,
    ),
    Tool(["monolix-2024"], "Monolix 2024R1", f"sd {_OLD} unfloored zeros-kept"),
    Tool(["monolix-2018"], "Monolix 2018 (only its scale is known, at second hand)", "variance"),
    Tool(["nlmixr2"], "nlmixr2est 7.0.3", f"{_OLD} unfloored", _BY_OBSERVATIONS),
    Tool(["pharmpy"], "Pharmpy 2.1.1", "centred n-1 fraction unfloored zeros-kept"),
    Tool(["psn"], "PsN (only its scale and its zeros are known)", "sd zero-etas-dropped"),
)


def tools_using(convention: Convention) -> list[str]:
    return [tool.label for tool in TOOLS if tool.uses(convention)]


def allowed_by(expect: str) -> list[Convention]:
    """The conventions that agree with all of a list of words and tools."""
    by_key = {key: tool for tool in TOOLS for key in tool.keys}
    words = expect.lower().replace(",", " ").split()
    try:
        chosen = choices_named(" ".join(word for word in words if word not in by_key))
    except InputError as error:
        raise InputError(f"expect: {error}. The tools are {', '.join(by_key)}") from None
    allowed = [
        convention
        for convention in EVERY_CONVENTION
        if all(getattr(convention, choice) == word for choice, word in chosen.items())
        and all(by_key[word].uses(convention) for word in words if word in by_key)
    ]
    if not words or not allowed:
        raise InputError(f"expect: no convention is {expect!r}")
    return allowed
