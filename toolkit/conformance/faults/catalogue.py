"""Every known fault. Where several fit equally well, the earlier is named first."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from etaproof.conformance.contracts import contract_named
from etaproof.conformance.faults import behaviours, extremes, formulas, nonlinear, summaries
from etaproof.conformance.faults.diagnosis import described, wrong_formulas
from etaproof.conformance.faults.entry import Fault, Formula
from etaproof.derivations.errors import InputError
from etaproof.derivations.prover.verdicts import Proof, decide

_FORMULAS = [
    replace(f, ways=[*f.ways, *nonlinear.MORE_WAYS.get(f.name, ())]) for f in formulas.FAULTS
]
ORDINARY = (*_FORMULAS, *summaries.FAULTS, *nonlinear.FAULTS, *behaviours.FAULTS)
FAULTS = (*ORDINARY, *extremes.FAULTS)


def faults_named(names: Iterable[str]) -> list[Fault]:
    """All of them if there is no name."""
    known = {fault.name: fault for fault in FAULTS}
    for name in (name for name in names if name.lower() not in known):
        raise InputError(f"there is no fault named {name!r}; `etaproof faults` lists them")
    return [known[name.lower()] for name in names] or list(FAULTS)


def refutations(fault: Fault) -> Iterator[tuple[str, str, Proof]]:
    """For each of its wrong formulas: the contract, the formula, and what the prover says.

    A formula is wrong if any output is, so the first that is not proved right stands for it.
    """
    for way in (way for way in fault.ways if isinstance(way, Formula)):
        for contract in map(contract_named, way.contracts):
            for name, wrong in wrong_formulas(way, contract).items():
                proof = decide(contract.setting.claim(wrong, "=", contract.outputs[name].forms[0]))
                if not proof:
                    break
            yield contract.name, described(way, contract, name), proof
