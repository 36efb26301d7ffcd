"""etaproof's checks as tests in your own pytest suite.

This is a module to import, not a plugin, so it costs nothing in a run that does not use it.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import pytest

from etaproof.conformance.contracts import contract_named
from etaproof.conformance.requirements import requirements
from etaproof.derivations.errors import InputError
from etaproof.runs.verdicts import Verdict
lazy from etaproof.conformance.checking import check
lazy from etaproof.conformance.document import Report


def contract_tests(
    contract: str,
    function: Callable[..., object] | None = None,
    *,
    known_failures: Mapping[str, str] | None = None,
    **options: Any,
) -> Callable[[str], None]:
    """A test for each requirement. Assign it to a name that starts with `test_`.

        test_my_ebe = contract_tests("posterior", my_ebe)

    `known_failures` gives a reason for each requirement that is expected to fail; one that then
    passes fails the test. The other options are those of `etaproof.check`, which runs once.
    """
    strict, known = bool(options.get("strict")), known_failures or {}
    names = [rule.name for rule in requirements(contract_named(contract), strict=strict)]
    for name in known.keys() - set(names):
        raise InputError(f"known_failures lists {name!r}; the requirements are {', '.join(names)}")

    @cache
    def report() -> Report:
        return check(contract, function, **options)

    def marks(name: str) -> list[pytest.MarkDecorator]:
        if name not in known:
            return []
        return [pytest.mark.xfail(reason=known[name], strict=True, raises=pytest.fail.Exception)]

    @pytest.mark.parametrize("requirement", [pytest.param(n, marks=marks(n)) for n in names])
    def test(requirement: str) -> None:
        finding = next(finding for finding in report().findings if finding.name == requirement)
        if finding.verdict == Verdict.NOT_APPLICABLE:
            pytest.skip(finding.detail)
        if finding.verdict != Verdict.PASS:
            summary = f"{finding.verdict}: {finding.requirement.statement}: {finding.detail}"
            pytest.fail(f"{summary}\n\n{report()}", pytrace=False)

    return test
