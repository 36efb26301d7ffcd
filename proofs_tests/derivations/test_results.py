from dataclasses import replace

import mpmath
import pytest
import sympy as sp

from etaproof import InputError
from etaproof.derivations.catalogue import statements
from etaproof.derivations.exact import Exactly
from etaproof.derivations.prover.refutation.refuter import counterexample_at
from etaproof.derivations.proving import _ChainProver, overall, settle
from etaproof.derivations.results import bolus, cautions, matrix, mixed_model, scalar
from etaproof.derivations.statements import Result, Setting, aside, chain
from etaproof.explaining.examples import example_for

Q = sp.Rational


@pytest.mark.parametrize("statement", statements(), ids=lambda statement: statement.name)
def test_every_result_is_proved_and_every_caution_refuted(statement):
    outcome = settle(statement)
    assert outcome.as_stated
    if isinstance(statement, Result):
        claims = [statement.setting.claim(c.start, c.relation, c.end) for c in statement.chains]
        assert [theorem.claim for theorem in outcome.theorems] == claims
        # The example meets the assumptions and the conditions, and no step fails there.
        point = example_for(statement, {})
        for proof in outcome.proofs:
            assert counterexample_at(proof.theorem.claim, point, proof.conditions) is None


@pytest.mark.parametrize(
    "statement", statements(["scalar", "matrix", "linear"]), ids=lambda s: s.name
)
def test_the_gaussian_results_need_nothing_beyond_their_assumptions(statement):
    nonzero_variances = 4 if statement.name == "ebe-correlation" else 0
    assert len(settle(statement).conditions) == nonzero_variances


def test_names_are_unique_and_an_unknown_one_is_refused():
    assert len({statement.name for statement in statements()}) == len(statements())
    with pytest.raises(InputError, match="try woodbury"):
        statements(["woodberry"])


def test_completing_the_square_gives_the_textbook_posterior():
    omega2, s2, z = scalar.omega2, scalar.s2, scalar.z
    assert omega2 * z / (omega2 + s2) == scalar.MEAN
    assert omega2 * s2 / (omega2 + s2) == scalar.VARIANCE
    assert omega2 + s2 == scalar.MARGINAL_VARIANCE
    assert matrix.SETTING.unfolded(matrix.C) == sp.Inverse(matrix.Omega.I + matrix.R.I)


def test_a_wrong_step_is_refuted_and_a_result_without_a_claim_is_undecided():
    gain = chain(matrix.K)
    wrong = Result("w", "", matrix.SETTING, (gain.equals(matrix.S.I * matrix.Omega, "commute"),))
    empty = Result("e", "", matrix.SETTING, (gain,))
    lemma = Result("a", "", matrix.SETTING, (aside(matrix.K).equals(matrix.K, "the same"),))
    assert overall([settle(wrong), settle(empty)]) == "refuted"
    assert {settle(empty).verdict, settle(lemma).verdict} == {"undecided"}


def test_nothing_is_proved_from_assumptions_that_cannot_be_met():
    never = Setting("", {}, ordered=((scalar.z, ">", sp.S.One), (sp.S.Zero, ">", scalar.z**2)))
    steps = chain(scalar.z).equals(scalar.z, "the same")
    assert settle(Result("n", "", never, (steps,))).verdict == "undecided"


def test_only_a_step_that_writes_a_name_out_is_a_definition():
    steps = chain(matrix.K).equals(matrix.Omega * matrix.S.I, "K").equals(matrix.C * matrix.R.I, "")
    (links,) = settle(Result("d", "", matrix.SETTING, (steps,))).links
    assert [link.is_definition for link in links] == [True, False]


def test_a_result_is_not_borrowed_at_values_that_break_its_assumptions():
    """The determinant lemma needs an invertible Ω."""
    lemma = mixed_model.determinant_lemma().at("lemma", {matrix.Omega: -matrix.Omega})
    prover = _ChainProver(mixed_model.SETTING, {})
    assert prover._lemma(lemma) is None
    assert prover._lemma(replace(lemma, values={matrix.Omega: 2 * matrix.Omega}))


def test_a_false_lemma_cannot_carry_a_step():
    lemma = chain(scalar.s2).equals(scalar.omega2, "wishful")
    step = chain(scalar.retained).equals(sp.S.Half, "by the lemma", lemma)
    assert settle(Result("w", "", scalar.SETTING, (step,))).verdict == "refuted"


@pytest.mark.parametrize(
    ("caution", "lhs"),
    [
        (cautions.ebe_correlation_is_omegas, Q(-2, 5)),
        (cautions.ebe_correlation_has_omegas_sign, Q(-1, 7)),
        (cautions.components_move_toward_zero, Q(169, 136)),
    ],
)
def test_the_cautions_give_their_known_values(caution, lhs):
    assert settle(caution()).counterexample.lhs == lhs


def test_the_integrals_agree_with_quadrature():
    values = {scalar.z: Q(2, 5), scalar.s2: Q(9, 25), scalar.omega2: Q(9, 100)}
    joint = scalar.SETTING.unfolded(scalar.PRIOR * scalar.LIKELIHOOD).xreplace(values)
    density = sp.lambdify(scalar.eta, joint, "mpmath")
    total, first, second = (
        mpmath.quad(lambda e, k=k: e**k * density(e), [-4, 0, 4]) for k in range(3)
    )
    exactly = Exactly(values)
    marginal = scalar.SETTING.unfolded(scalar.marginal().chains[1].end)
    assert total == pytest.approx(float(exactly(marginal)), rel=1e-12)
    assert first / total == pytest.approx(float(exactly(scalar.MEAN)), rel=1e-12)
    assert second / total - (first / total) ** 2 == pytest.approx(float(exactly(scalar.VARIANCE)))
    mean_clearance = bolus.SETTING.unfolded(bolus.MEAN_CLEARANCE).xreplace(bolus.SPARSE_SUBJECT)
    assert abs(bolus.averaged(bolus.clearance, bolus.SPARSE_SUBJECT) - mean_clearance) < 1e-18


def test_the_averaged_prediction_differs_little_at_the_inflection_and_much_later():
    figures = {name: float(value) for name, value in bolus.averaging().figures.items()}
    assert round(figures["plug-in C(10 h)"], 6) == 0.676962
    assert round(figures["averaged C(10 h)"], 6) == 0.679497
    assert figures["averaged C(30 h)"] > 1.2 * figures["plug-in C(30 h)"]
