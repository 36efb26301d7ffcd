"""The kernel must reject what is not a proof, whatever the search hands it."""

import random
from contextlib import suppress
from dataclasses import replace

import pytest
import sympy as sp
from mutated_claims import mutated

from etaproof.derivations.catalogue import statements
from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.logic import congruence
from etaproof.derivations.prover.kernel.matrices import Flip, Multiple, by_certificate
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem
from etaproof.derivations.prover.kernel.working_out import worked_claim
from etaproof.derivations.prover.refutation.refuter import counterexample_at
from etaproof.derivations.prover.refutation.sampling import Sampler
from etaproof.derivations.prover.search.completion import find_certificate
from etaproof.derivations.prover.search.strategy import Strategy
from etaproof.derivations.statements import Result

n = sp.Symbol("n", positive=True, integer=True)
A, B, x = sp.MatrixSymbol("A", n, n), sp.MatrixSymbol("B", n, n), sp.MatrixSymbol("x", n, 1)


def links(*topics):
    for result in statements(topics):
        for chain in result.chains if isinstance(result, Result) else ():
            befores = [chain.start, *(step.expression for step in chain.steps)]
            for before, step in zip(befores, chain.steps, strict=False):
                if not step.using:
                    yield result.setting.claim(before, step.relation, step.expression)


def alterations(certificate):
    """Each changes the last line's value, or drops what it rests on."""
    *earlier, last = certificate
    yield ()
    for i, term in enumerate(last):
        others = last[:i] + last[i + 1 :]
        yield (*earlier, others)
        for changed in (
            replace(term, coefficient=2 * term.coefficient),
            replace(term, left=(0, *term.left)),
            replace(term, right=(*term.right, 0)),
            replace(term, source=10**6),
        ):
            yield (*earlier, (*others, changed))
    for i, line in enumerate(earlier):
        if not isinstance(line, Flip):
            doubled = tuple(replace(term, coefficient=2 * term.coefficient) for term in line)
            yield (*earlier[:i], doubled, *earlier[i + 1 :], last) if i == len(earlier) - 1 else ()


def test_altered_certificates_are_rejected():
    rejected = 0
    for claim in map(
        worked_claim,
        links("gain-identity", "covariance-forms", "matrix-completed-square", "woodbury"),
    ):
        if certificate := find_certificate(claim, 60):
            assert by_certificate(claim, certificate).claim == claim
            for altered in list(alterations(certificate))[:25]:
                with pytest.raises(Rejected):
                    by_certificate(claim, altered)
                rejected += 1
    assert rejected > 200


def test_a_certificate_proves_no_other_claim():
    claim = next(links("woodbury"))
    certificate = find_certificate(claim, 60)
    for other in (replace(claim, rhs=2 * claim.rhs), replace(claim, relation=">")):
        with pytest.raises(Rejected):
            by_certificate(other, certificate)


def test_only_a_1_by_1_product_may_be_flipped():
    with pytest.raises(Rejected, match="1×1"):
        by_certificate(Claim(A, A.T), (Flip((0,)),))
    with pytest.raises(Rejected, match="malformed"):  # xᵀ x x is no product
        by_certificate(Claim(x.T * x, x.T * x), (Flip((1, 0, 0)),))


def test_a_line_cannot_rest_on_itself():
    with pytest.raises(Rejected):
        by_certificate(Claim(A, B), ((Multiple(sp.S.One, (), 0, ()),),))


def test_dividing_in_a_certificate_leaves_a_condition():
    k = sp.Symbol("k")
    claim = Claim(A, B, given=((k * A, k * B),))
    theorem = by_certificate(claim, find_certificate(claim, 60))
    assert [condition.expression for condition in theorem.conditions] == [k]


def test_a_lemma_must_share_the_claims_assumptions():
    lemma = by_certificate(Claim(A.T, A, spd=(A,)), ())
    with pytest.raises(Rejected, match="assumptions"):
        congruence(Claim(A.T, A), A.T, [lemma])


def test_theorems_come_only_from_the_kernel():
    with pytest.raises(TypeError):
        Theorem(object(), Claim(A, B), ())


def theorem_of(claim):
    """Straight from the kernel, without the refuter's first look."""
    return Strategy(25).theorem(claim)


def is_refuted(claim, conditions):
    for point in list(Sampler(claim).generic())[:4]:
        with suppress(Undefined):
            if counterexample_at(claim, point, conditions):
                return True
    return False


@pytest.mark.slow
def test_no_mutated_claim_is_both_proved_and_refuted():
    chance, outcomes = random.Random(0), []
    for claim in links("scalar", "matrix", "linear", "bolus"):
        for _ in range(3):
            with suppress(OutOfScope):
                mutant = replace(claim, rhs=mutated(claim.rhs, chance))
                theorem = theorem_of(mutant)
                outcomes.append(
                    (bool(theorem), is_refuted(mutant, theorem.conditions if theorem else ()))
                )
    assert (True, True) not in outcomes
    assert outcomes.count((True, False)) > 20
    assert outcomes.count((False, True)) > 150
