"""What an estimation step computes, from its title and its $ESTIMATION options."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from etaproof.numerics.results import Definition
from etaproof.readers.nonmem.control import Option, setting, switch
from etaproof.runs.run import Quantity

_TITLES = {
    "ITS": "ITERATIVE TWO STAGE",
    "IMP": "IMPORTANCE SAMPLING",
    "SAEM": "STOCHASTIC APPROXIMATION",
    "DIRECT": "DIRECT SAMPLING",
    "BAYES": "BAYES",
    "NUTS": "NUTS",
    "CONDITIONAL": "CONDITIONAL",
}


@dataclass(frozen=True)
class Method:
    quantity: Quantity
    interaction: bool
    definition: Definition
    is_classical: bool
    is_first_order: bool = False
    samples: float = 0
    y_flag: int = 0
    """As F_FLAG: 1 if Y is a likelihood, and 2 if it is −2 log of one."""
    obstacle: str = ""


def method_of(title: str, options: Sequence[Option]) -> Method:
    """The title, where there is one, is NONMEM's own word on what it did."""
    title, named = title.upper(), Option(setting(options, "METHOD").replace("IMPMAP", "IMP"))
    kinds = (k for k, words in _TITLES.items() if (words in title if title else named.is_(k)))
    kind = next(kinds, "CONDITIONAL" if not title and named.name == "1" else "ZERO")
    is_classical = kind in ("CONDITIONAL", "ZERO")
    asked = switch(options, "INTERACTION")
    is_automatic = not is_classical and asked is None and setting(options, "AUTO") not in ("", "0")
    interaction = (
        "INTERACTION" in title if title and kind == "CONDITIONAL" else asked or is_automatic
    )
    is_laplace = "LAPLAC" in title or switch(options, "LAPLACIAN") or switch(options, "LAPLACE")
    is_laplace = is_laplace or setting(options, "ETADER", 5) == "3"
    flags = {"PREDICTION": 0, "LIKELIHOOD": 1, "-2LLIKELIHOOD": 2, "-2LOGLIKELIHOOD": 2}
    y_flag = next((flag for o in options for name, flag in flags.items() if o.is_(name)), 0)

    def number(name: str, default: int) -> int:
        given = setting(options, name, 4)
        return int(given) if re.fullmatch("[0-9]{1,9}", given) else default

    # Importance weights are uneven, and a chain's draws are correlated. These allow amply for both.
    samples = {
        "IMP": number("ISAMPLE", 300) / 4,
        "DIRECT": number("ISAMPLE", 300) / 100,
        "SAEM": number("NITER", 1000) * number("ISAMPLE", 2) / 20,
    }
    obstacles = {
        "the means of a Bayesian step are over the population parameters too": kind
        in ("BAYES", "NUTS"),
        "CENTERING is not supported": switch(options, "CENTERING"),
        "the HYBRID method is not supported": "HYBRID" in title or named.is_("HYBRID"),
        "STIELTJES is not supported": switch(options, "STIELTJES"),
        "with FNLETA=2 the etas are imported, and not estimated": number("FNLETA", 1) == 2,
        "a design step has no observations to fit": "OPTIMALITY" in title,
    }
    return Method(
        "mode" if is_classical or kind == "ITS" else "mean",
        bool(interaction),
        "hessian" if is_laplace else "expected",
        is_classical,
        kind == "ZERO",
        samples.get(kind, 0),
        y_flag,
        next((text for text, holds in obstacles.items() if holds), ""),
    )
