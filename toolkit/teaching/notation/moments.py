"""E, Var and Cov as they are typed, where a bar may condition or be half of |A|."""

import re
from collections.abc import Iterator, Sequence

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import covariance, expectation

MOMENTS = {"E": "E", "Var": "Var", "var": "Var", "Cov": "Cov", "cov": "Cov"}
_CALL = re.compile(rf"({'|'.join(MOMENTS)})[\s\u2062]*(?=[(\[])")


def with_conditions_marked(text: str) -> str:
    """With ∣ for a bar that conditions."""
    marked = list(text)
    for call in _CALL.finditer(text):
        bars = list(_bars(text, call.end()))
        opens = (re.search(r"(?:[-−–(\[+*·/,]|log|ln)\s*$", text[:bar]) for bar in bars[::2])
        if len(bars) == 1:
            marked[bars[0]] = "∣"
        elif len(bars) % 2 or not all(opens):
            raise InputError(
                f"the bars in {call[1]}(…) are ambiguous; write det(…) or abs(…), and put commas "
                "between the things that are conditioned on"
            )
    return "".join(marked)


def _bars(text: str, opening: int) -> Iterator[int]:
    """Those directly inside the bracket that opens there."""
    depth = 0
    for place, character in enumerate(text[opening:], opening):
        depth += (character in "([{") - (character in ")]}")
        if depth == 0:
            return
        if depth == 1 and character == "|":
            yield place


def moment(
    name: str, operands: Sequence[Expression], given: Sequence[Expression] = ()
) -> Expression:
    if len(operands) > 1 + (name == "Cov"):
        raise InputError(f"{name} takes one formula" + " or two" * (name == "Cov"))
    for own in (*given, *(operands if name != "E" else ())):
        if own.is_Matrix and own.cols != 1:
            raise InputError(f"{name} needs a number or a column where it has {own}")
    if name == "E":
        return expectation(operands[0], given)
    return covariance(operands[0], operands[-1], given)
