"""Which theory to try, and in which order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import blocks, bounds, logic, order, scalars
from etaproof.derivations.prover.kernel.building import difference, zero_like
from etaproof.derivations.prover.kernel.conditions import Definiteness, Sign, matrix_scalars
from etaproof.derivations.prover.kernel.instances import Values, instance, obligations
from etaproof.derivations.prover.kernel.matrices import by_certificate
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem
from etaproof.derivations.prover.kernel.working_out import worked_claim
from etaproof.derivations.prover.search import determinants, traces
from etaproof.derivations.prover.search.completion import find_certificate
from etaproof.derivations.prover.search.known_inequalities import inequalities_for
from etaproof.derivations.prover.search.order import Forms, as_one_trace
from etaproof.derivations.prover.search.points import is_false_at_a_point
from etaproof.derivations.prover.search.rearranging import by_rearranging
from etaproof.derivations.prover.search.signs import showing_sign

type Parts = list[tuple[Expression, Theorem]]
type Lemmas = Callable[[Claim], Sequence[Theorem]]
_MOST_ROUNDS = 24
_FEW_RULES = 8


class Strategy:
    def __init__(self, most_rules: int) -> None:
        """`most_rules` bounds each search for a certificate."""
        self.most_rules = most_rules

    def theorem(self, claim: Claim) -> Theorem | None:
        if (worked := worked_claim(claim)) != claim:
            rest = self._plain(worked)
            return rest and logic.by_working_out(claim, rest)
        return self._plain(claim)

    def after_rewriting(self, claim: Claim, lemmas: Sequence[Theorem]) -> Theorem | None:
        found = _rewritten(claim, lemmas, self.theorem) if lemmas else self.theorem(claim)
        found = found or by_rearranging(claim)
        return found and self._with_fewer_conditions(found)

    def _with_fewer_conditions(self, theorem: Theorem) -> Theorem:
        for node in (
            own.expression
            for own in theorem.conditions
            if own.must_be in ("invertible", "non-zero")
        ):
            with suppress(OutOfScope):
                if known := next(
                    filter(
                        None,
                        map(Strategy(_FEW_RULES)._unless_false, _signs_to_try(theorem.claim, node)),
                    ),
                    None,
                ):
                    fewer = logic.with_condition_met(theorem, known)
                    theorem = fewer if set(fewer.conditions) < set(theorem.conditions) else theorem
        return theorem

    def at_values(self, theorem: Theorem, values: Values, setting: Claim) -> Theorem | None:
        premises = self._all(obligations(theorem, values, setting))
        return None if premises is None else instance(theorem, values, setting, premises)

    def _all(self, claims: Sequence[Claim]) -> list[Theorem] | None:
        found = []
        for claim in claims:
            if (theorem := self.theorem(claim)) is None:
                return None
            found.append(theorem)
        return found

    def _plain(self, claim: Claim) -> Theorem | None:
        """For a claim whose operators are worked out."""
        if (parts := blocks.enough_for(claim)) != [claim]:
            theorems = self._all(parts)
            return logic.by_blocks(claim, theorems) if theorems else None
        if cases := bounds.cases(claim):
            with suppress(Rejected):
                if theorems := self._all([case.claim for case in cases]):
                    return bounds.by_cases(claim, theorems)
        if found := _at_once(claim):
            return found
        if lemmas := _written_out(claim) or _from_what_is_given(claim):
            return _rewritten(claim, lemmas, self._plain)
        if claim.relation != "=":
            return self._matrix_order(claim) if claim.lhs.is_Matrix else self._scalar_order(claim)
        atoms = sp.Tuple(claim.lhs, claim.rhs).atoms(sp.Trace, sp.Determinant)
        is_in_words = all(atom.args[0].shape == (1, 1) for atom in atoms)
        if is_in_words and (found := self.equal(claim)):
            return found
        return self._in_one_spelling(claim, self.equal) if atoms or _has_entries(claim) else None

    def equal(self, claim: Claim) -> Theorem | None:
        has_matrices = any(side.has(sp.MatrixExpr) for side in claim.expressions)
        certificate = find_certificate(claim, self.most_rules) if has_matrices else None
        with suppress(Rejected):  # SymPy's field may take two spellings of a trace for one
            return None if certificate is None else by_certificate(claim, certificate)
        return None

    def _in_one_spelling(
        self, claim: Claim, last: Callable[[Claim], Theorem | None], rounds: int = _MOST_ROUNDS
    ) -> Theorem | None:
        """Rewrites its determinants and traces for as long as that changes them."""
        if found := _at_once(claim):
            return found
        if claim.lhs.is_Matrix and claim.lhs.shape == (1, 1) and claim.relation == "=":
            return self._as_scalars(claim)
        stages: list[Lemmas] = [
            determinants.by_laws,
            traces.expanded,
            partial(determinants.by_moves, equal=self.equal),
            partial(traces.reduced, most_rules=min(_FEW_RULES, self.most_rules)),
            partial(traces.reduced, most_rules=self.most_rules),
        ]
        for stage in stages if rounds else ():
            if lemmas := stage(claim):
                return _rewritten(
                    claim, lemmas, partial(self._in_one_spelling, last=last, rounds=rounds - 1)
                )
        return last(claim)

    def _as_scalars(self, claim: Claim) -> Theorem | None:
        """Of two 1×1 matrices."""
        left, right = (
            by_certificate(claim.about(own, sp.Trace(own)), ()) for own in (claim.lhs, claim.rhs)
        )
        rest = self._in_one_spelling(claim.about(left.claim.rhs, right.claim.rhs), self.equal)
        return rest and logic.by_equal_sides(claim, left, right, rest)

    def _matrix_order(self, claim: Claim) -> Theorem | None:
        excess, relation = difference(*claim.larger_and_smaller), claim.as_inequality[1]
        if isinstance(claim.lhs, sp.MatrixBase):
            return None
        for form in Forms(claim, self.most_rules).showing(excess, _sign_needed(claim)):
            if equation := self.theorem(claim.about(excess, form)):
                sign = order.by_definiteness(claim.about(form, zero_like(form), relation))
                return order.by_difference(claim, logic.chained([equation, sign]))
        if excess.shape == (1, 1):
            left, right = (
                by_certificate(claim.about(own, sp.Trace(own)), ())
                for own in (claim.lhs, claim.rhs)
            )
            rest = self._plain(claim.about(left.claim.rhs, right.claim.rhs, claim.relation))
            return rest and logic.by_equal_sides(claim, left, right, rest)
        return None

    def _scalar_order(self, claim: Claim) -> Theorem | None:
        has_atoms = matrix_scalars(claim.lhs - claim.rhs)
        found = self._by_signs(claim)
        return found or (self._in_one_spelling(claim, self._by_signs) if has_atoms else None)

    def _by_signs(self, claim: Claim, *, is_nested: bool = False) -> Theorem | None:
        excess = difference(*claim.larger_and_smaller)
        ways: list[tuple[Claim, Parts]] = [
            (claim.about(excess, sp.S.Zero, claim.as_inequality[1]), [])
        ]
        if found := self._through(claim, *ways[0], _scalar_forms):
            return found
        for multiplier, known in inequalities_for(claim, self._unless_false):
            rest = excess - multiplier * difference(*known.claim.larger_and_smaller)
            relation = ">=" if known.claim.is_strict else claim.as_inequality[1]
            ways.append((claim.about(rest, sp.S.Zero, relation), [(multiplier, known)]))
            if found := self._through(claim, *ways[-1], _scalar_forms):
                return found
        for rest_claim, parts in (way for way in ways if not is_false_at_a_point(way[0])):
            if found := self._through(claim, rest_claim, parts, self._traces):
                return found
            with suppress(Rejected):
                further = partial(self._by_signs, is_nested=True)
                if (
                    parts
                    and not is_nested
                    and (found := self._in_one_spelling(rest_claim, further))
                ):
                    return scalars.by_combination(claim, [*parts, (sp.S.One, found)])
        return None

    def _traces(self, needed: Claim) -> Iterator[Expression]:
        if (matrix := as_one_trace(needed.lhs)) is not None:
            forms = Forms(needed, self.most_rules).showing(matrix, _sign_needed(needed))
            yield from map(sp.Trace, forms)

    def _through(
        self,
        claim: Claim,
        rest: Claim,
        parts: Parts,
        forms: Callable[[Claim], Iterator[Expression]],
    ) -> Theorem | None:
        """The claim is the sum of the parts and the rest, whose sign one of its forms shows."""
        for form in forms(rest):
            with suppress(Rejected):
                if equation := self._unless_false(claim.about(rest.lhs, form)):
                    return scalars.by_combination(claim, [*parts, (sp.S.One, equation)])
        return None

    def _unless_false(self, claim: Claim) -> Theorem | None:
        """For a guess, on which a long search would most often be lost."""
        return None if is_false_at_a_point(claim) else self.theorem(claim)


def _scalar_forms(needed: Claim) -> Iterator[Expression]:
    signed = Definiteness(needed).with_signs
    back = {signed(atom): atom for atom in matrix_scalars(needed.lhs)}
    masked = needed.lhs.xreplace({atom: symbol for symbol, atom in back.items()})
    if not needed.is_strict:
        yield sp.S.Zero
    if (form := showing_sign(masked, needed.is_strict)) is not None:
        yield form.xreplace(back)


def _signs_to_try(claim: Claim, node: Expression) -> Iterator[Claim]:
    above, below = (claim.about(node, zero_like(node), own) for own in (">", "<"))
    if not node.is_Matrix:
        yield from (
            (above, below) if claim.ordered else [above] * (node.is_Add and bool(node.is_real))
        )
    elif isinstance(node, sp.MatAdd):
        with suppress(Rejected):
            by_certificate(claim.about(node, sp.Transpose(node)), ())
            yield above


def _written_out(claim: Claim) -> list[Theorem]:
    for atom in matrix_scalars(sp.Tuple(claim.lhs, claim.rhs)):
        with suppress(Rejected):
            return [scalars.written_out(claim, atom)]
    return []


def _from_what_is_given(claim: Claim) -> list[Theorem]:
    """A sum, a trace or a determinant that a given equation can be solved for."""
    sides = sp.Tuple(claim.lhs, claim.rhs)
    for left, right in (own for own in claim.given if not own[0].is_Matrix):
        for atom in sorted((left - right).atoms(sp.Sum, sp.Trace, sp.Determinant), key=str):
            slope = (left - right).coeff(atom)
            if slope != 0 and not (value := sp.expand_mul(atom - (left - right) / slope)).has(atom):
                if sides.has(atom):
                    known = logic.by_assumption(claim.about(left, right))
                    return [scalars.by_combination(claim.about(atom, value), [(1 / slope, known)])]
                break
    return []


def _sign_needed(claim: Claim) -> Sign:
    return Sign.DEFINITE if claim.is_strict else Sign.SEMIDEFINITE


def _has_entries(claim: Claim) -> bool:
    return bool(matrix_scalars(sp.Tuple(claim.lhs, claim.rhs)))


def _at_once(claim: Claim) -> Theorem | None:
    for rule in (logic.by_assumption, scalars.by_scalar_algebra, order.by_definiteness):
        with suppress(Rejected):
            return rule(claim)
    return None


def _rewritten(
    claim: Claim, lemmas: Sequence[Theorem], then: Callable[[Claim], Theorem | None]
) -> Theorem | None:
    left, right = (logic.congruence(claim, side, lemmas) for side in (claim.lhs, claim.rhs))
    rest = then(claim.about(left.claim.rhs, right.claim.rhs, claim.relation))
    return rest and logic.by_equal_sides(claim, left, right, rest)
