"""Checking a typed derivation, a step at a time."""

import time
from contextlib import suppress

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.verdicts import Proof, decide
from etaproof.derivations.time_limit import OutOfTime, time_limit
from etaproof.derivations.verdicts import ProofVerdict
from etaproof.teaching.marking import Checked, Marking
from etaproof.teaching.slips import slip_in
from etaproof.teaching.submissions import assertions

LARGEST_FILE = 200_000
_READING, _EACH, _NAMING, _ALL = 5.0, 3.0, 2.0, 20.0  # seconds


def check_steps(text: str, name: str = "the derivation") -> Marking:
    """Check a derivation in plain notation, one step a line, up to the first wrong one."""
    if not isinstance(text, str) or len(text) > LARGEST_FILE:
        raise InputError(f"{name} must be text, of {LARGEST_FILE:,} characters at most")
    try:
        with time_limit(_READING):
            claims, defined = assertions(text, name)
    except OutOfTime, RecursionError, OverflowError, MemoryError:
        raise InputError(f"{name} has a formula that is too large to work with") from None
    steps, deadline = [], time.monotonic() + _ALL
    for assertion in claims:
        seconds, slip = min(_EACH, deadline - time.monotonic()), None
        proof = Proof(
            ProofVerdict.UNDECIDED, reason=f"the {_ALL:g} s for a submission were used up"
        )
        if seconds > 0.1:
            proof = decide(assertion.claim, seconds)
        if proof.counterexample:
            # The slip is a courtesy: what SymPy cannot rearrange goes without one.
            with suppress(OutOfTime, OutOfScope, TypeError, ValueError), time_limit(_NAMING):
                slip = slip_in(assertion, proof.counterexample.values)
        steps.append(Checked(assertion, proof, slip))
        if proof.counterexample:
            break
    return Marking(name, steps, defined)
