"""Values that a step took from the control stream as typed, and that the .ext only rounds."""

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.readers.nonmem.control import Problem
from etaproof.readers.nonmem.edits import RETYPED
from etaproof.readers.nonmem.outputs import Output
from etaproof.readers.nonmem.parameters import Parameters, fixings, stated
from etaproof.runs.rounded_numbers import Printed

_OTHER_SOURCES = ("THETAI", "THETAR", "MSFI", "CHAIN", "ANNEAL", "LEVEL")


def with_exact_values(
    final: Parameters, ext: Output, problem: Problem, unchecked: dict[str, str]
) -> Parameters:
    """A fixed value that the control stream no longer has is entered in `unchecked`."""
    is_evaluation = "(Evaluation)" in ext.method and ext.number == 1
    has_chain = any(str(o.value).upper() == "CHAIN" for o in problem.options("ESTIMATION"))
    fixed = ext.fixed()
    if has_chain or any(map(problem.all, _OTHER_SOURCES)):
        return final
    try:
        typed = stated(problem)
    except InputError:
        return final
    parts = []
    for name, own in vars(final).items():
        given = getattr(typed, name)
        if given.value.shape != own.value.shape:
            parts.append(own)
            continue
        is_fixed = getattr(fixed, name).value == 1 if fixed else np.zeros(own.value.shape, bool)
        is_exact = (is_fixed | is_evaluation) & ~own.differs(given)
        parts.append(
            Printed(*np.where(is_exact, [given.value, given.error], [own.value, own.error]))
        )
        # The .ext marks a BLOCK SAME as fixed, though it follows a block that is not.
        is_typed = is_fixed & ("SAME" not in fixings(problem, name.upper()))
        is_typed |= (given.value == 0) & (given.value.ndim == 2)  # such a 0 is never estimated
        is_changed = own.differs(Printed(given.value, RETYPED * np.abs(given.value)))
        for at in np.argwhere(is_typed & is_changed)[:1]:
            label = f"{name.upper()}({','.join(map(str, at + 1))})"
            unchecked[problem.path.name] = (
                f"{problem.path.name} has {given.value[*at]:.6g} for {label}, and the run has "
                f"{own.value[*at]:.6g}; the run's value is audited"
            )
    return Parameters(*parts)
