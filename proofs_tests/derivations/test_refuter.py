"""A counterexample meets every assumption, and a verdict rests on one or on a theorem."""

import pytest
import sympy as sp

from etaproof import InputError, prove
from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import OutOfScope
from etaproof.derivations.prover import verdicts
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import theorem
from etaproof.derivations.prover.kernel.conditions import Condition
from etaproof.derivations.prover.kernel.scalars import by_scalar_algebra
from etaproof.derivations.prover.refutation.refuter import Counterexample, counterexample_at
from etaproof.derivations.prover.search import strategy
from etaproof.derivations.prover.search.completion import find_certificate
from etaproof.derivations.time_limit import OutOfTime

A, B, ZERO = sp.MatrixSymbol("A", 2, 2), sp.MatrixSymbol("B", 2, 2), sp.ZeroMatrix(2, 2)
a, b = sp.symbols("a b")
s, f, M, S = sp.Symbol("s", positive=True), sp.Function("f"), sp.ImmutableMatrix, sp.S
DEFINITE, SINGULAR = M([[1, 1], [1, 2]]), M([[1, 1], [1, 1]])
INDEFINITE, LOPSIDED = M([[1, 2], [2, 1]]), M([[2, 1], [0, 2]])
_TWO = sp.MatrixSymbol("T", 2, 2)
BEYOND_THE_RULES = sp.Trace(_TWO) ** 2 - sp.Trace(_TWO**2), 2 * sp.Determinant(_TWO)
"""True of 2×2 matrices alone."""


@pytest.mark.parametrize(
    ("claim", "conditions", "symbol", "inside", "outside"),
    [
        (Claim(s, -s), [], s, S(1), [S(-1), S(0)]),
        (Claim(A, -A, spd=(A,)), [], A, DEFINITE, [SINGULAR, INDEFINITE, LOPSIDED, -DEFINITE]),
        (Claim(A, -A, symmetric=(A,)), [], A, INDEFINITE, [LOPSIDED]),
        (Claim(A, -A, invertible=(A,)), [], A, DEFINITE, [SINGULAR]),
        (Claim(A, -A, given=((A, A.T),)), [], A, SINGULAR, [LOPSIDED]),
        (Claim(A, -A), [Condition(A, "invertible")], A, LOPSIDED, [SINGULAR]),
        (Claim(a, a + 1), [Condition(a, "non-zero")], a, S(1), [S(0)]),
        (Claim(a, a + 1), [Condition(sp.sin(a), "finite")], a, S(0), []),
        (Claim(sp.sqrt(a), S(5), ">"), [], a, S(4), [S(-4)]),
        (Claim(S(-5), sp.sqrt(a), ">"), [], a, S(4), [S(-4)]),
    ],
)
def test_only_a_point_that_meets_the_assumptions_refutes(
    claim, conditions, symbol, inside, outside
):
    assert counterexample_at(claim, {symbol: inside}, conditions).values == {symbol: inside}
    for value in outside:
        with pytest.raises(Undefined):
            counterexample_at(claim, {symbol: value}, conditions)


@pytest.mark.parametrize(
    ("value", "failing"),
    [
        (S(3), "= < <="),
        (S(2), "< >"),
        (S(1), "= > >="),
        (2 * M.eye(2) + DEFINITE, "= < <="),
        (2 * M.eye(2) + SINGULAR, "= < <= >"),
        (2 * M.eye(2) - SINGULAR, "= < > >="),
        (2 * M.eye(2) + INDEFINITE, "= < <= > >="),
        (2 * M.eye(2) + LOPSIDED, "= < <= > >="),
    ],
    ids=str,
)
def test_each_relation_fails_exactly_where_it_is_false(value, failing):
    left, right = (A, 2 * sp.Identity(2)) if value.is_Matrix else (a, S(2))
    relations = ["=", "<", "<=", ">", ">="]
    found = [r for r in relations if counterexample_at(Claim(left, right, r), {left: value})]
    assert found == failing.split()


def test_a_definite_matrix_with_irrational_entries_is_no_counterexample():
    assert counterexample_at(Claim(sp.sqrt(2) * A, ZERO, ">"), {A: DEFINITE}) is None


def test_a_counterexample_holds_and_shows_both_sides():
    found = counterexample_at(Claim(f(a), a), {f: sp.Lambda(b, b**2), a: S(3)})
    assert (found.lhs, found.rhs) == (9, 3)
    assert str(Counterexample({}, S(1), S(2))) == "the left side is 1 and the right side is 2"
    assert str(Counterexample({a: S(3), A: LOPSIDED}, M([1, 2]), M([3, 4]))) == (
        "at a = 3, A = [[2, 1], [0, 2]], the left side is [1, 2] and the right side is [3, 4]"
    )


def test_a_proof_shows_its_verdict_and_carries_its_theorem():
    proof = prove((a**2 - 1) / (a - 1) / b, (a + 1) / b)
    assert proof
    assert proof.theorem.claim == Claim((a**2 - 1) / (a - 1) / b, (a + 1) / b)
    assert repr(proof) == "proved, provided that b is non-zero and a - 1 is non-zero"
    assert repr(prove(a, a)) == "proved"
    assert repr(prove(1, 2)) == "refuted: the left side is 1 and the right side is 2"
    undecided = verdicts.Proof("undecided", reason="why")
    assert (bool(undecided), repr(undecided)) == (False, "undecided: why")


def test_each_kind_of_assumption_reaches_the_kernel():
    assert prove(A, A.T, symmetric=[A])
    assert prove(A * A.T, 0, relation=">", invertible=[A])
    with pytest.raises(InputError, match="timeout"):
        prove(a, a, timeout=0)


def test_a_lemma_is_used_and_the_theorem_is_of_the_claim_itself():
    lemma = by_scalar_algebra(Claim(a + 1, (a**2 - 1) / (a - 1)))
    claim = Claim(sp.floor(lemma.claim.lhs**2), sp.floor(lemma.claim.rhs**2))
    proof = verdicts.decide(claim, lemmas=[lemma])
    assert proof.theorem.claim == claim
    assert Condition(a - 1, "non-zero") in proof.conditions


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (OutOfTime(), "in 30 s"),
        (OutOfScope("no rule"), "no rule"),
        (RecursionError(), "nested too deeply"),
        (ValueError(), "ValueError"),
    ],
)
def test_an_interruption_is_undecided_unless_the_claim_was_refuted_before(
    monkeypatch, error, reason
):
    def interrupt(*_):
        raise error

    monkeypatch.setattr(verdicts.Sampler, "small_first", interrupt)
    proof = prove(*BEYOND_THE_RULES, timeout=30)
    assert proof.verdict == "undecided"
    assert reason in proof.reason
    proof = prove(a, a + 1)
    assert (proof.verdict, proof.counterexample.rhs - proof.counterexample.lhs) == ("refuted", 1)


def test_a_claim_that_fails_where_a_certificate_divides_by_zero_is_refuted():
    n = sp.Symbol("n", positive=True, integer=True)
    C, D = sp.MatrixSymbol("C", n, n), sp.MatrixSymbol("D", n, n)
    proof = prove(C, D, given=[(a * C, a * D)])
    assert (proof.verdict, proof.counterexample.values[a]) == ("refuted", 0)


def test_conditions_that_no_example_meets_prove_nothing(monkeypatch):
    never = (Condition(sp.sin(a) ** 2 + sp.cos(a) ** 2 - 1, "non-zero"),)
    monkeypatch.setattr(theorem, "conditions_of", lambda *_: never)
    monkeypatch.setattr(verdicts, "conditions_of", lambda *_: never)
    proof = prove(a, a)
    assert proof.verdict == "undecided"
    assert "no example was found" in proof.reason


@pytest.mark.parametrize(
    ("lhs", "rhs", "reason"),
    [
        (*BEYOND_THE_RULES, "no proof was found"),
        (sp.HadamardProduct(A, B), sp.HadamardProduct(B, A), "HadamardProduct"),
        (a / 3, a * (1 / 3), "0.3333"),
    ],
)
def test_an_undecided_verdict_says_why(lhs, rhs, reason):
    proof = prove(lhs, rhs)
    assert proof.verdict == "undecided"
    assert reason in proof.reason


def test_the_search_goes_past_points_without_a_value_to_the_plainest_counterexample():
    assert prove(1 / (a - 1), 0).counterexample.values == {a: 0}
    assert prove(a + b + 1, 0).counterexample.values == {a: 0, b: 0}


def test_a_proof_that_needs_many_rules_is_found(monkeypatch):
    def only_when_long(claim, most_rules):
        return find_certificate(claim, most_rules) if most_rules > verdicts.FEW_RULES else None

    monkeypatch.setattr(strategy, "find_certificate", only_when_long)
    assert prove((A.I + B.I).I * B.I, A * (A + B).I, spd=[A, B])


def test_a_true_claim_that_no_rule_shows_is_undecided_whatever_is_at_hand():
    lemma, claim = by_scalar_algebra(Claim(a, a)), Claim(*BEYOND_THE_RULES)
    assert verdicts.decide(claim, lemmas=[lemma]).verdict == "undecided"
