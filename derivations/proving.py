"""Putting every step of a result, or the claim of a caution, to the prover."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import Moment
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.kernel.logic import chained
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem
from etaproof.derivations.prover.refutation.refuter import Counterexample, counterexample_at
from etaproof.derivations.prover.search.strategy import Strategy
from etaproof.derivations.prover.verdicts import FEW_RULES, Proof, can_be_met, decide
from etaproof.derivations.statements import Borrowed, Caution, Chain, Result, Setting, Step
from etaproof.derivations.vector_integral import VectorIntegral
from etaproof.derivations.verdicts import ProofVerdict, worst_proof

_FACTS = {
    "the Gaussian integral, that exp(−x²/2) integrates to √(2π)": (sp.Integral, VectorIntegral),
    "the moments of normal variables, by Isserlis' theorem": (Moment,),
}


@dataclass(frozen=True)
class Link:
    step: Step
    proof: Proof

    @property
    def is_definition(self) -> bool:
        """Whether its two sides are the same once the setting's names are written out."""
        claim = self.proof.theorem and self.proof.theorem.claim
        return bool(claim and claim.lhs == claim.rhs)


@dataclass(frozen=True)
class Outcome:
    statement: Result | Caution
    verdict: ProofVerdict
    links: tuple[tuple[Link, ...], ...] = ()
    """For a result: the links of each of its chains."""
    counterexample: Counterexample | None = None
    theorems: tuple[Theorem | None, ...] = ()
    """For each chain: that its start stands so to its end, if all its steps are proved."""

    @property
    def as_stated(self) -> bool:
        """A result must be proved, and a caution's claim refuted."""
        return self.verdict == (
            ProofVerdict.REFUTED if isinstance(self.statement, Caution) else ProofVerdict.PROVED
        )

    @property
    def proofs(self) -> list[Proof]:
        return [link.proof for links in self.links for link in links]

    @property
    def cited(self) -> list[str]:
        """What the steps rest on beyond algebra and calculus."""
        if isinstance(own := self.statement, Caution):
            return []
        written = sp.Tuple(*(e for chain in own.chains for e in chain.expressions))
        unfolded = own.setting.unfolded(written)
        return [fact for fact, kinds in _FACTS.items() if unfolded.has(*kinds)]

    @property
    def conditions(self) -> list[Condition]:
        """What the proofs still need, written as the steps are."""
        needed = [condition for proof in self.proofs for condition in proof.conditions]
        if isinstance(self.statement, Caution) or not needed:
            return []
        written = [e for chain in self.statement.chains for e in chain.expressions]
        parts = {part for e in written for part in sp.preorder_traversal(e) if not part.is_Atom}
        setting = self.statement.setting
        folds = {setting.unfolded(part): part for part in sorted(parts, key=sp.default_sort_key)}
        folds = {value: part for value, part in folds.items() if not value.is_Atom}
        shown = [replace(own, expression=own.expression.xreplace(folds)) for own in needed]
        return list(dict.fromkeys(part for own in shown for part in _plainest(own)))


def _plainest(condition: Condition) -> list[Condition]:
    """So that a − b, b − a and their products are asked for once."""
    if condition.must_be != "non-zero" or not condition.expression.is_polynomial():
        return [condition]
    return [Condition(factor, "non-zero") for factor, _ in sp.factor_list(condition.expression)[1]]


def settle(statement: Result | Caution) -> Outcome:
    """Nothing is remembered between calls: each one proves afresh."""
    return _settled(statement, {})


def settle_all(statements: Iterable[Result | Caution]) -> list[Outcome]:
    """A step that several of them borrow is proved once."""
    proved: dict[Claim, Proof] = {}
    return [_settled(statement, proved) for statement in statements]


def _settled(statement: Result | Caution, proved: dict[Claim, Proof]) -> Outcome:
    if isinstance(statement, Caution):
        claim = statement.setting.claim(statement.lhs, statement.relation, statement.rhs)
        found = counterexample_at(claim, statement.point)
        return Outcome(
            statement,
            ProofVerdict.REFUTED if found else ProofVerdict.UNDECIDED,
            counterexample=found,
        )
    prover = _ChainProver(statement.setting, proved)
    links = tuple(map(prover.links, statement.chains))
    theorems = tuple(map(prover.theorem, statement.chains))
    verdicts = [link.proof.verdict for part in links for link in part]
    conditions = dict.fromkeys(own for found in theorems if found for own in found.conditions)
    # Anything follows from conditions that cannot be met.
    if not (statement.conclusions and all(theorems) and can_be_met(prover.here, list(conditions))):
        verdicts.append(ProofVerdict.UNDECIDED)
    return Outcome(statement, worst_proof(verdicts), links, theorems=theorems)


def overall(outcomes: list[Outcome]) -> ProofVerdict:
    return worst_proof(outcome.verdict for outcome in outcomes if not outcome.as_stated)


class _ChainProver:
    def __init__(self, setting: Setting, proved: dict[Claim, Proof]) -> None:
        self.here = setting.claim(sp.S.Zero, "=", sp.S.Zero)
        self._unfolded = setting.unfolded
        self._proved = proved
        self._links: dict[int, tuple[Link, ...]] = {}

    def links(self, chain: Chain) -> tuple[Link, ...]:
        if id(chain) not in self._links:
            pairs = zip(chain.expressions, chain.steps, strict=False)
            self._links[id(chain)] = tuple(Link(step, self._proof(e, step)) for e, step in pairs)
        return self._links[id(chain)]

    def theorem(self, chain: Chain) -> Theorem | None:
        found = [link.proof.theorem for link in self.links(chain) if link.proof.theorem]
        return chained(found) if found and len(found) == len(chain.steps) else None

    def _proof(self, before: Expression, step: Step) -> Proof:
        claim = self.here.about(
            self._unfolded(before), self._unfolded(step.expression), step.relation
        )
        if not self._proved.get(claim):
            self._proved[claim] = self._decided(claim, step)
        return self._proved[claim]

    def _decided(self, claim: Claim, step: Step) -> Proof:
        lemmas = list(filter(None, map(self._lemma, step.using)))
        # A step is expected to hold, so examples are tried only if no proof comes quickly.
        with suppress(OutOfScope, Rejected):
            if theorem := Strategy(FEW_RULES).after_rewriting(claim, lemmas):
                return Proof(ProofVerdict.PROVED, theorem.conditions, theorem=theorem)
        return decide(claim, lemmas=lemmas)

    def _lemma(self, used: Chain | Borrowed) -> Theorem | None:
        if isinstance(used, Chain):
            return self.theorem(used)
        values = {symbol: self._unfolded(value) for symbol, value in used.values.items()}
        theorem = _ChainProver(used.setting, self._proved).theorem(used.chain)
        return theorem and Strategy(FEW_RULES).at_values(theorem, values, self.here)
