"""Putting every step of a result, or the claim of a caution, to the prover."""

from dataclasses import dataclass, replace

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.refutation.refuter import Counterexample, counterexample_at
from etaproof.derivations.prover.verdicts import Proof, decide
from etaproof.derivations.statements import Caution, Chain, Result, Setting, Step
from etaproof.derivations.verdicts import ProofVerdict, worst_proof


@dataclass(frozen=True)
class Link:
    step: Step
    proof: Proof | None
    """None for a cited step."""


@dataclass(frozen=True)
class Outcome:
    statement: Result | Caution
    verdict: ProofVerdict
    links: tuple[tuple[Link, ...], ...] = ()
    """For a result: the links of each of its chains."""
    counterexample: Counterexample | None = None

    @property
    def as_stated(self) -> bool:
        """A result must be proved, and a caution's claim refuted."""
        return self.verdict == (
            ProofVerdict.REFUTED if isinstance(self.statement, Caution) else ProofVerdict.PROVED
        )

    @property
    def proofs(self) -> list[Proof]:
        return [link.proof for links in self.links for link in links if link.proof is not None]

    @property
    def cited(self) -> list[str]:
        facts = (link.step.reason for links in self.links for link in links if link.step.cited)
        return list(dict.fromkeys(facts))

    @property
    def conditions(self) -> list[Condition]:
        """What the proofs still need, written as the steps are."""
        needed = [condition for proof in self.proofs for condition in proof.conditions]
        if isinstance(self.statement, Caution) or not needed:
            return []
        chains = self.statement.chains
        written = [e for c in chains for e in (c.start, *(step.expression for step in c.steps))]
        parts = {part for e in written for part in sp.preorder_traversal(e) if not part.is_Atom}
        setting = self.statement.setting
        folds = {setting.unfolded(part): part for part in sorted(parts, key=sp.default_sort_key)}
        return list(
            dict.fromkeys(replace(c, expression=c.expression.xreplace(folds)) for c in needed)
        )


def settle(statement: Result | Caution) -> Outcome:
    """Nothing is remembered between calls: each one proves afresh."""
    if isinstance(statement, Caution):
        claim = statement.setting.claim(statement.lhs, statement.relation, statement.rhs)
        found = counterexample_at(claim, statement.point)
        return Outcome(
            statement,
            ProofVerdict.REFUTED if found else ProofVerdict.UNDECIDED,
            counterexample=found,
        )
    links = tuple(_links(chain, statement.setting) for chain in statement.chains)
    verdicts = {link.proof.verdict for part in links for link in part if link.proof is not None}
    return Outcome(statement, worst_proof(verdicts or [ProofVerdict.UNDECIDED]), links)


def overall(outcomes: list[Outcome]) -> ProofVerdict:
    return worst_proof(outcome.verdict for outcome in outcomes if not outcome.as_stated)


def _links(chain: Chain, setting: Setting) -> tuple[Link, ...]:
    befores = [chain.start, *(step.expression for step in chain.steps)]
    return tuple(
        Link(step, None if step.cited else _proof(before, step, setting))
        for before, step in zip(befores, chain.steps, strict=False)
    )


def _proof(before: Expression, step: Step, setting: Setting) -> Proof:
    lemmas = [decide(setting.claim(lemma.start, "=", lemma.end)).theorem for lemma in step.using]
    proved = [lemma for lemma in lemmas if lemma is not None]
    return decide(setting.claim(before, step.relation, step.expression), lemmas=proved)
