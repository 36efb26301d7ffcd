"""Trusted: sums over a range of integers, and products of positive terms.

A reversed range has SymPy's meaning, that Σ(a..b) = −Σ(b+1..a−1). Every rule here holds for it.
"""

from math import comb

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.kernel.conditions import Definiteness
from etaproof.derivations.prover.kernel.linearity import (
    coefficients,
    is_shown_positive,
    separated,
    split_power,
)
from etaproof.derivations.prover.kernel.ranges import Ranged, outermost, with_index
from etaproof.derivations.prover.kernel.scalar_algebra import is_nonzero, is_positive, vanishes

_MOST_WRITTEN_OUT = 30


def summed(node: Expression, facts: Definiteness) -> Expression:
    """Closed forms, and multiples of sums that have one spelling each."""
    term, old, low, high = outermost(node)
    _require_integers(low, high, facts)
    count = high - low + 1
    if count.is_Integer and 0 <= count <= _MOST_WRITTEN_OUT:
        return sp.Add(*(term.xreplace({old: low + k}) for k in range(count)))
    return _by_linearity(Ranged(term, old, low, high), facts)


def multiplied(node: Expression, facts: Definiteness) -> Expression:
    """A finite product of positive terms is the exponential of the sum of their logarithms."""
    term, index, low, high = ranged = outermost(node)
    _require_integers(low, high, facts)
    if high is sp.oo or not (is_positive(facts.with_signs(term))):
        return with_index(sp.Product, ranged)
    logarithm = summed(sp.Sum(sp.log(term), (index, low, high)), facts)
    return sp.Mul(*(_exponential(own) for own in sp.Add.make_args(sp.expand_mul(logarithm))))


def _exponential(term: Expression) -> Expression:
    """exp(n log a) is aⁿ, by the definition of a power."""
    logs = [own for own in sp.Mul.make_args(term) if isinstance(own, sp.log)]
    return logs[0].args[0] ** (term / logs[0]) if logs else sp.exp(term)


def _require_integers(low: Expression, high: Expression, facts: Definiteness) -> None:
    if not all(facts.with_signs(end).is_integer for end in [low, *[high] * (high is not sp.oo)]):
        raise OutOfScope(f"the limits {low} and {high} are not declared to be integers")


def _by_linearity(ranged: Ranged, facts: Definiteness) -> Expression:
    terms = []
    for part, coefficient in separated(ranged.operand, ranged.variable).items():
        own = ranged._replace(operand=part)
        value = _closed_form(own, facts)
        if value is None and ranged.high is sp.oo:
            raise OutOfScope(f"the series of {part} is not shown to converge")
        terms.append(coefficient * (_in_one_spelling(own, facts) if value is None else value))
    return sp.Add(*terms)


def _closed_form(ranged: Ranged, facts: Definiteness) -> Expression | None:
    """Of a power of the index times a geometric sequence."""
    part, index, low, high = ranged
    power, factors = split_power(part, index)
    first, ratio, count = sp.S.One, sp.S.One, high - low + 1
    for factor in factors:
        base, exponent = (sp.E, factor.exp) if isinstance(factor, sp.exp) else factor.as_base_exp()
        line = coefficients(exponent, index, 1)
        if base.has(index) or line is None:
            return None
        is_rising = line[1].is_Integer and line[1] > 0 and count.is_extended_nonnegative
        if not (is_rising or is_nonzero(facts.with_signs(base))):  # a power of 0 cannot fall
            return None
        first, ratio = first * factor.xreplace({index: low}), ratio * base ** line[1]
    if high is sp.oo and not _is_fraction(ratio, facts):
        return None
    sums = _power_sums(power, ratio, count)
    return first * sp.Add(
        *(comb(power, k) * low ** (power - k) * sums[k] for k in range(power + 1))
    )


def _is_fraction(ratio: Expression, facts: Definiteness) -> bool:
    return is_shown_positive(1 - ratio, facts) and is_shown_positive(1 + ratio, facts)


def _power_sums(highest: int, ratio: Expression, count: Expression) -> list[Expression]:
    """Σ iᵖ rⁱ from 0 to count − 1, for each p. The differences of iᵖ rⁱ telescope."""
    sums: list[Expression] = []
    for p in range(highest + 1):
        if vanishes(ratio - 1):
            lower = sp.Add(*(comb(p + 1, k) * own for k, own in enumerate(sums)))
            sums.append(sp.expand((count ** (p + 1) - lower) / (p + 1)))
        else:
            lower = sp.Add(*(comb(p, k) * own for k, own in enumerate(sums)))
            last = 0 if count is sp.oo else count**p * ratio**count
            sums.append((int(p == 0) - last + ratio * lower) / (1 - ratio))
    return sums


def _in_one_spelling(ranged: Ranged, facts: Definiteness) -> Expression:
    """Y[i + 1] becomes Y[i], and a range becomes 1..n wherever the terms allow."""
    part, index, low, high = ranged
    anywhere = sp.Dummy("i", integer=True)
    places = [at for own in part.atoms(sp.Indexed, AppliedUndef) for at in own.args]
    offsets = [at - index for at in places if at.has(index) and (at - index).is_Integer]
    if shift := min(offsets, default=0):
        moved = part.xreplace({index: anywhere - shift})
        return _by_linearity(Ranged(moved, anywhere, low + shift, high + shift), facts)
    general = part.xreplace({index: anywhere})
    if not (part.has(MatrixElement) or facts.needed_for(general)):  # defined beyond the range too
        return _from_one(general, anywhere, high) - _from_one(general, anywhere, low - 1)
    moved, count = part.xreplace({index: anywhere + low - 1}), high - low + 1
    extra, rest = count.as_coeff_Add()
    if extra >= 0 and rest.is_nonnegative:
        return _from_one(moved, anywhere, count)
    return _named(Ranged(moved, anywhere, sp.S.One, count))


def _from_one(part: Expression, index: Expression, high: Expression) -> Expression:
    """A sum to n + 1 or n − 1 is that to n, with a term more or less."""
    extra, rest = high.as_coeff_Add()
    if not extra.is_Integer or abs(extra) > _MOST_WRITTEN_OUT:
        extra, rest = 0, high
    ends = (part.xreplace({index: rest + k + 1}) for k in range(min(extra, 0), max(extra, 0)))
    main = 0 if rest == 0 else _named(Ranged(part, index, sp.S.One, rest))
    return main + sp.sign(extra) * sp.Add(*ends)


def _named(ranged: Ranged) -> Expression:
    """Two finite sums may change places, if neither's limits hold the other's index."""
    spellings = [with_index(sp.Sum, ranged)]
    if isinstance(ranged.operand, sp.Sum):
        inner = outermost(ranged.operand)
        if not sp.Tuple(inner.low, inner.high).has(ranged.variable, sp.oo, -sp.oo):
            within = with_index(sp.Sum, ranged._replace(operand=inner.operand))
            spellings.append(with_index(sp.Sum, inner._replace(operand=within)))
    return min(spellings, key=str)
