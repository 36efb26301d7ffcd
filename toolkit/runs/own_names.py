"""What a run's own files call the symbols of its model.

A reader numbers each assignment to a variable (CL#3), says whose column a symbol is (PK.WT), and
marks an estimate apart from the variable of that name (estimate ka_pop).
"""

import re

from etaproof.derivations.expressions import Expression
from etaproof.derivations.functions import NAMED
from etaproof.numerics.model.records import Records

_MARKS = re.compile(r"^(?:DATA\.|PK\.|DOSREC\.|estimate )|#\w+(?: at \{.*\})?$")
_INTERMEDIATE = {
    "IF",
    "F_FLAG",
    "H",
    "K",
    "k",
    "P",
    "h",
    "n",
    "s",
    "mean",
    "index",
    "turn",
    "overrun",
    "exit",
}
_BOOKKEEPING = re.compile(
    r"(?:DOSE|EARLIER)\..*|.*#held|.* is on|number of the endpoint|DATA\.(?:OUTPUT|OCCASION)"
    r"|(?:DATA|PK|DOSREC)\.(?:NEWIND|NIREC|NDREC|NEWL2|A_0FLG|CALLS\.NEXT|F\.FROM)"
)


def own_name(symbol: Expression) -> str:
    return _MARKS.sub("", symbol.name)


def is_intermediate(symbol: Expression) -> bool:
    """A reader named it, as a part of a formula."""
    name = own_name(symbol)
    return "#" in symbol.name and (name in _INTERMEDIATE or name.lower() in NAMED["nonmem"])


def turn_of(symbol: Expression) -> int:
    """A later assignment has a higher one. It is 0 for what was assigned only once."""
    number = re.search("#([0-9]+)", symbol.name)
    return int(number[1]) if number else 0


def column_names(records: Records) -> dict[Expression, str]:
    """Of the columns that come from the dataset, and not from a reader's bookkeeping."""
    return {k: own_name(k) for k in records.covariates if not _BOOKKEEPING.fullmatch(k.name)}
