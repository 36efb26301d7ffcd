"""Inequalities that may be part of a claim's, each with the multiple of it that would be."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, permutations

import sympy as sp

from etaproof.derivations.expressions import Expression
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel import logic, order, scalars
from etaproof.derivations.prover.kernel.building import difference, product
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.theorem import Rejected, Theorem
from etaproof.derivations.prover.kernel.working_out import Working

type Found = Iterator[tuple[Expression, Theorem]]
type Prover = Callable[[Claim], Theorem | None]


def inequalities_for(claim: Claim, prover: Prover) -> Found:
    excess = sp.expand(difference(*claim.larger_and_smaller), deep=False)
    for larger, relation, smaller in claim.ordered:
        if not larger.is_Matrix:
            yield sp.S.One, logic.by_assumption(claim.about(larger, smaller, relation))
    yield from _tangents(claim, excess)
    yield from _logarithms(claim, excess)
    yield from _cauchy_schwarz(claim, excess)
    yield from _determinants(claim, excess, prover)
    yield from _divergences(claim, excess)
    yield from _of_sums(claim, excess, prover)


def _sorted(atoms: set[Expression]) -> list[Expression]:
    return sorted(atoms, key=sp.default_sort_key)


def _tangents(claim: Claim, excess: Expression) -> Found:
    for atom in _sorted(excess.atoms(sp.exp, sp.log)):
        slope = excess.coeff(atom)
        points = [atom.args[0]] if isinstance(atom, sp.exp) else [atom, -atom]
        for point, sign in zip(points, (1 if len(points) == 1 else -1, 1), strict=False):
            with suppress(Rejected):
                if slope != 0:
                    yield sign * slope, scalars.tangent_of_exp(claim, point)


def _logarithms(claim: Claim, excess: Expression) -> Found:
    """Those of a sum together: L ≥ 1 − exp(−L), so the logarithm rises."""
    logs = [own for own in sp.Add.make_args(excess) if isinstance(own.as_coeff_Mul()[1], sp.log)]
    with suppress(Rejected):
        yield from [(sp.S.One, scalars.tangent_of_exp(claim, -sp.Add(*logs)))] * (len(logs) > 1)


def _cauchy_schwarz(claim: Claim, excess: Expression) -> Found:
    """For a term tr(UᵀPU)·tr(VᵀQV), where Q is P or its inverse."""
    for term in sp.Add.make_args(excess):
        multiplier, rest = term.as_independent(sp.Trace, as_Add=False)
        atoms = [own for own in sp.Mul.make_args(rest) if isinstance(own, sp.Trace)]
        for pair in combinations(atoms, 2):
            for u, weight in _halves(pair[0].arg):
                for v, other in _halves(pair[1].arg):
                    with suppress(Rejected, sp.ShapeError):
                        if u.shape == v.shape:
                            v = v if other == weight else product(other, v)
                            yield multiplier, order.cauchy_schwarz(claim, u, weight, v)


def _halves(matrix: Expression) -> Iterator[tuple[Expression, Expression]]:
    """U and P, if it may be UᵀPU."""
    factors = matrix.as_coeff_matrices()[1] if isinstance(matrix, sp.MatMul) else []
    for cut in range(1, len(factors) // 2 + 1):
        side, middle = product(*factors[-cut:]), factors[cut:-cut]
        if factors[cut - 1].cols == side.rows:
            yield side, product(sp.Identity(side.rows), *middle)
    yield sp.Identity(matrix.rows), matrix


def _of_sums(claim: Claim, excess: Expression, prover: Prover) -> Found:
    """Cauchy–Schwarz, as ΣΣ(uᵢvⱼ − uⱼvᵢ)² ≥ 0. At v = 1, a variance is not negative."""
    squares = [
        own
        for own in _sorted(excess.atoms(sp.Sum))
        if own.function.is_Pow and own.function.exp == 2
    ]
    for first, second in [*combinations(squares, 2), *((own, None) for own in squares)]:
        (index, low, high), other = first.limits[-1], sp.Dummy("j", integer=True)
        u, v = first.function.base, sp.S.One if second is None else second.function.base
        cross = u * v.xreplace({index: other}) - u.xreplace({index: other}) * v
        whole = sp.Sum(cross**2, (index, low, high), (other, low, high))
        value = Working(claim)(whole)
        same, sign = prover(claim.about(value, whole)), prover(claim.about(whole, sp.S.Zero, ">="))
        if same and sign:
            weight = sp.expand(excess).coeff(first) / sp.expand(value).coeff(first)
            yield sp.cancel(weight), logic.chained([same, sign])


def _divergences(claim: Claim, excess: Expression) -> Found:
    for atom in _sorted(excess.atoms(sp.Trace)) if excess.has(sp.Determinant) else ():
        factors = atom.arg.as_coeff_matrices()[1] if atom.arg.is_MatMul else [atom.arg]
        for cut in range(len(factors)):
            with suppress(Rejected):
                halves = (
                    product(sp.Identity(atom.arg.rows), *factors[:cut]),
                    product(*factors[cut:]),
                )
                yield excess.coeff(atom), order.log_det_below_trace(claim, *halves)


def _determinants(claim: Claim, excess: Expression, prover: Prover) -> Found:
    for larger, smaller in permutations(_sorted(excess.atoms(sp.Determinant)), 2):
        multiplier = -excess.coeff(smaller)
        if (
            Definiteness(claim).with_signs(multiplier).is_positive
            and larger.arg.shape == smaller.arg.shape
        ):
            with suppress(Rejected):
                if found := prover(claim.about(larger.arg, smaller.arg, claim.as_inequality[1])):
                    yield multiplier, order.determinant_grows(found)
