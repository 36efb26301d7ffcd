"""What an implementation must take and return, and the cases that it is tried on."""

from importlib import import_module

from etaproof.derivations.errors import InputError
lazy from etaproof.conformance.contracts.base import Contract

NAMES = ("scalar", "posterior", "linear", "correlation", "shrinkage", "individual")


def contract_name(name: str) -> str:
    if not isinstance(name, str) or name.lower() not in NAMES:
        raise InputError(f"there is no contract named {name!r}; there are {', '.join(NAMES)}")
    return name.lower()


def contract_named(name: str) -> Contract:
    contract: Contract = import_module(f"{__name__}.{contract_name(name)}").CONTRACT
    return contract
