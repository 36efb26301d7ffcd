"""Naming the slip in a wrong step: the one small change that would make it right."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import sympy as sp

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.operators import BINDERS, DERIVATIVES, bound_by
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.refutation.refuter import Point, counterexample_at
from etaproof.derivations.prover.refutation.sampling import Sampler
from etaproof.teaching.steps.assertions import Assertion, Slip
lazy from etaproof.conformance.faults.catalogue import faults_named

Change = Callable[[Expression], Iterator[Expression]]
_POINTS, _MOST_TRIES = 3, 400


def _termwise(node: Expression) -> Iterator[Expression]:
    is_inverse = isinstance(node, sp.Inverse) or (node.is_Pow and node.exp == -1)
    if is_inverse and isinstance(node.args[0], sp.Add):
        yield node.args[0].func(*(term**-1 for term in node.args[0].args))


def _powered_termwise(node: Expression) -> Iterator[Expression]:
    if isinstance(node, (sp.Pow, sp.MatPow)) and isinstance(node.args[0], sp.Add):
        yield node.args[0].func(*(term ** node.args[1] for term in node.args[0].args))


def _reordered(node: Expression) -> Iterator[Expression]:
    if isinstance(node, sp.MatMul):
        scalar, factors = node.as_coeff_matrices()
        for k in range(len(factors) - 1):
            if factors[k].is_square and factors[k + 1].is_square:
                yield sp.MatMul(scalar, *factors[:k], factors[k + 1], factors[k], *factors[k + 2 :])
        if len(factors) > 2 and all(factor.is_square for factor in factors):
            yield sp.MatMul(scalar, *factors[::-1])


def _untransposed(node: Expression) -> Iterator[Expression]:
    if isinstance(node, (sp.MatrixSymbol, sp.Transpose)) and node.is_square:
        yield node.T


def _scaled(*factors: Expression) -> Change:
    return lambda node: (
        factor * node for factor in factors if not isinstance(node, sp.MatrixSymbol)
    )


def _rooted(node: Expression) -> Iterator[Expression]:
    if node.is_Pow and node.base.is_Symbol and node.exp in (2, -2):
        yield node.base ** (node.exp / 2)
    elif node.is_Symbol and (node.is_positive or node.name[0] in "ωσs"):
        yield from (node**2, sp.sqrt(node))


def _negated(node: Expression) -> Iterator[Expression]:
    yield -node


_OWN = {
    "power-of-sum": (
        "A power or a root of a sum was taken term by term, which loses the cross terms."
    ),
    "transpose-lost": "A matrix that need not be symmetric stands where its transpose belongs.",
    "sign-lost-in-a-term": "One term has the wrong sign.",
    "product-order": (
        "Matrices were commuted. AB is not BA, and an inverse or a transpose reverses a product."
    ),
    "factor-of-two": (
        "A factor of 2 was lost or gained, as in a cross term, or between a log density and −2 "
        "times it."
    ),
}
_CHANGES: list[tuple[str, Change]] = [
    ("inverse-of-sum", _termwise),
    ("power-of-sum", _powered_termwise),
    ("product-order", _reordered),
    ("transpose-lost", _untransposed),
    ("factor-of-two", _scaled(sp.Integer(2), sp.S.Half)),
    ("sd-for-variance", _rooted),
    ("sign-lost-in-a-term", _negated),
]


def slip_in(step: Assertion, example: Point) -> Slip | None:
    """A guess from examples: the changed step holds at the counterexample, and at a few more."""
    claim = step.claim
    points = [example, *islice(Sampler(claim).generic(), _POINTS)]
    for name, change in _CHANGES if claim.relation == "=" else ():
        tries = islice(_changed(step.typed, change), _MOST_TRIES)
        if any(_holds(step.meaning(other), points) for other in tries):
            return _named(name)
    return _named("product-order") if _holds_for_numbers(claim, points) else None


def _named(name: str) -> Slip:
    if name in _OWN:
        return Slip(name, _OWN[name])
    return Slip(name, faults_named([name])[0].explanation)


def _changed(claim: Claim, change: Change) -> Iterator[Claim]:
    for key in ("rhs", "lhs"):
        side = getattr(claim, key)
        for new in _variants(side, change):
            yield replace(claim, **{key: new})
        counts = Counter(sp.preorder_traversal(side))
        bound = {own for node in side.atoms(*BINDERS, *DERIVATIVES) for own in bound_by(node)}
        for part in (own for own, count in counts.items() if count > 1):  # one slip, throughout
            if isinstance(part, sp.Expr) and not (
                part.is_Number or part.is_integer or part in bound
            ):
                for new in _safely(change, part):
                    with suppress(ValueError, TypeError, NotImplementedError):
                        yield replace(claim, **{key: side.xreplace({part: new})})


def _safely(change: Change, node: Expression) -> list[Expression]:
    with suppress(ValueError, TypeError):
        return list(change(node))
    return []


def _variants(node: Expression, change: Change) -> Iterator[Expression]:
    yield from _safely(change, node)
    is_leaf = isinstance(node, (sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.Indexed))
    has_one_operand = isinstance(node, (sp.Pow, sp.MatPow, *BINDERS, *DERIVATIVES))
    for k, part in enumerate(() if is_leaf else node.args[:1] if has_one_operand else node.args):
        for new in (
            _variants(part, change) if not (part.is_Number and isinstance(node, sp.Mul)) else ()
        ):
            with suppress(ValueError, TypeError, NotImplementedError):
                yield node.func(*node.args[:k], new, *node.args[k + 1 :])


def _holds(claim: Claim, points: Sequence[Point]) -> bool:
    defined = 0
    for point in points:
        with suppress(Undefined, OutOfScope):
            if counterexample_at(claim, point):
                return False
            defined += 1
    return defined > 1


def _holds_for_numbers(claim: Claim, points: list[Point]) -> bool:
    """A step that is right for 1×1 matrices is wrong only by the order of its factors."""
    whole = [
        node.arg for side in claim.expressions for node in side.atoms(sp.Trace, sp.Determinant)
    ]
    if not any(value.is_Matrix for value in points[0].values()) or any(m.rows != 1 for m in whole):
        return False
    small = [
        {k: v[:1, :1] if v.is_Matrix else sp.S.One if k.is_integer else v for k, v in p.items()}
        for p in points
    ]
    return _holds(claim, small)
