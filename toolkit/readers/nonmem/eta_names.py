"""What a control stream calls its etas, for reports."""

import re
from collections import Counter

from etaproof.derivations.errors import InputError
from etaproof.readers.nonmem.control import CODE, Problem
from etaproof.readers.nonmem.parameters import omega_comments
from etaproof.readers.nonmem.replacements import Replacements

_ETA = re.compile(r"\bETA\([0-9]+\)")
_ASSIGNMENT = re.compile(r"(?:^|\))([A-Z]\w*)=(?!=)(.*)")
_COMMENT = re.compile(
    r"(?i)[\W\d]*+(?:P\]\W*)?+(?!(?:OMEGA|ETA)\W*\d)([A-Z][\w/ .-]{0,15}?)\s*(?:;.*)?"
)


def eta_labels(problem: Problem) -> dict[str, str]:
    """By its label; or else by the variable that it belongs to, or its comment in $OMEGA."""
    try:
        columns = re.findall(r"\w+", " ".join(r.text for r in problem.all("INPUT")).upper())
        replaced, comments = Replacements(problem, columns, {}), omega_comments(problem)
    except InputError:  # where it matters, the model's translation says what is wrong
        return {}
    variables = _variables(problem, replaced)
    found = dict(variables)
    for k, match in enumerate(map(_COMMENT.fullmatch, comments), 1):
        own = variables.get(eta := f"ETA({k})", "")
        # A comment that fits another eta's variable has been left behind by an edit.
        is_stale = match and own and match[1].upper().endswith(tuple(variables.values()))
        if match and not is_stale and not (own and own in match[1].upper()):
            found[eta] = match[1]
    labels = {eta: re.sub(r"^ETA\(|\)$", "", label) for label, eta in replaced.pairs.items()}
    found |= {
        eta: name for eta, name in labels.items() if _ETA.fullmatch(eta) and name[0].isalpha()
    }
    shared = Counter(found.values())
    return {eta: name if shared[name] == 1 else f"{name}: {eta}" for eta, name in found.items()}


def _variables(problem: Problem, replaced: Replacements) -> dict[str, str]:
    """For each eta, the one variable that uses it; or the one that uses it and no other eta."""
    code = "\n".join(line for name in CODE for r in problem.all(name) for _, line in r.lines)
    copies, uses = dict[str, str](), dict[str, set[str]]()
    for line in code.upper().replace("&\n", "").split("\n"):
        match = _ASSIGNMENT.search(re.sub(r"\s", "", replaced(line)))
        if match and match.start() == 0 and _ETA.fullmatch(match[2]):  # as in ETCL = ETA(1)
            copies[match[1]] = match[2]
        elif match and match[1] not in ("Y", "IPRED"):
            words = (copies.get(k, k) for k in re.findall(rf"{_ETA.pattern}|\w+", match[2]))
            uses.setdefault(match[1], set()).update(filter(_ETA.fullmatch, words))
    found = {}
    for eta in set(_ETA.findall(" ".join(copies.values()))).union(*uses.values()):
        users = [name for name, etas in uses.items() if eta in etas]
        alone = [name for name in users if len(uses[name]) == 1]
        if len(names := alone or users or [k for k in copies if copies[k] == eta]) == 1:
            found[eta] = names[0]
    shared = Counter(found.values())
    return {eta: name for eta, name in found.items() if shared[name] == 1}
