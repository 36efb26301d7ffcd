"""Trusted: derivatives. SymPy differentiates the scalar functions, and never sees a matrix.

An unknown function is taken to be smooth. A matrix's entries vary independently, even where it is
then assumed symmetric.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import sympy as sp
from sympy.core.function import AppliedUndef

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.kernel.building import product, sizes_in, total, transposed
from etaproof.derivations.prover.kernel.conditions import Definiteness, matrix_scalars
from etaproof.derivations.prover.kernel.scalar_algebra import ELEMENTARY


def derivative(node: Expression, _: Definiteness) -> Expression:
    """Of a scalar by scalars."""
    value = node.expr
    for variable, count in node.variable_count:
        if value.is_Matrix or not isinstance(variable, sp.Symbol) or not count.is_Integer:
            raise OutOfScope(f"the prover has no rule for {node}")
        for _turn in range(count):
            value = _Differential(variable, value).gradient(value)
    return value


def matrix_derivative(node: Expression, _: Definiteness) -> Expression:
    operand, variable = node.args
    differential = _Differential(variable, operand)
    if not variable.is_Matrix:
        return total(node.shape, (product(t.right, t.left) for t in differential.terms(operand)))
    if not operand.is_Matrix or operand.shape == (1, 1):
        return differential.gradient(sp.Trace(operand) if operand.is_Matrix else operand)
    terms = differential.terms(operand if operand.cols == 1 else transposed(operand))
    return total(node.shape, (transposed(term.as_factor_of_change()) for term in terms))


@dataclass(frozen=True)
class _Term:
    """Of the change in a matrix, as the variable changes by H.

    It is left·H·right, left·Hᵀ·right, or left·tr(rightᵀH). A scalar H has only the last kind.
    """

    kind: Literal["plain", "transposed", "scaled"]
    left: Expression
    right: Expression

    def between(self, before: Expression, after: Expression) -> _Term:
        if self.kind == "scaled":
            return replace(self, left=product(before, self.left, after))
        return _Term(self.kind, product(before, self.left), product(self.right, after))

    def mirrored(self) -> _Term:
        if self.kind == "scaled":
            return replace(self, left=transposed(self.left))
        kind: Literal["plain", "transposed"] = "transposed" if self.kind == "plain" else "plain"
        return _Term(kind, transposed(self.right), transposed(self.left))

    def gradient_of_trace(self) -> Expression:
        if self.kind == "scaled":
            return _times(sp.Trace(self.left), self.right)
        around = product(self.right, self.left)
        return transposed(around) if self.kind == "plain" else around

    def as_factor_of_change(self) -> Expression:
        """The J for which the term is J·H, where both the term and H are columns."""
        if self.kind == "plain":
            return product(sp.Trace(self.right), self.left)
        return product(self.left, transposed(self.right))


def _times(scalar: Expression, value: Expression) -> Expression:
    return product(scalar, value) if value.is_Matrix else scalar * value


class _Differential:
    def __init__(self, variable: Expression, operand: Expression) -> None:
        self.variable = variable
        sides = sizes_in(operand)
        if not isinstance(variable, (sp.Symbol, sp.MatrixSymbol)) or sides.has(variable):
            raise OutOfScope(f"no derivative is taken by {variable}")

    def gradient(self, scalar: Expression) -> Expression:
        """By the chain rule, through each trace and determinant."""
        variable = self.variable
        for own in scalar.atoms(sp.Sum, sp.Product, sp.Subs):
            if sp.Tuple(*matrix_scalars(own.args[0])).has(*own.variables):
                raise OutOfScope("no sum of traces or determinants is differentiated")
        masks = {atom: sp.Dummy() for atom in matrix_scalars(scalar)}
        masked, back = scalar.xreplace(masks), {mask: atom for atom, mask in masks.items()}
        if not is_smooth(masked, {variable, *back}):
            raise OutOfScope("only elementary functions are differentiated")
        parts = [] if variable.is_Matrix else [sp.diff(masked, variable)]
        weights = {
            atom: sp.diff(masked, mask) for atom, mask in masks.items() if atom.has(variable)
        }
        for own in sp.Tuple(*parts, *weights.values()).atoms(sp.Derivative, sp.Sum):
            if own.has(*back):
                raise OutOfScope("no unknown function or sum of matrices is differentiated")
        parts = [part.xreplace(back) for part in parts]
        for atom, weight in weights.items():
            parts += [_times(weight.xreplace(back), part) for part in self._of_atom(atom)]
        return total(variable.shape, parts) if variable.is_Matrix else sp.Add(*parts)

    def _of_atom(self, atom: Expression) -> list[Expression]:
        matrix = atom.args[0]
        if isinstance(atom, sp.Trace) or matrix.shape == (1, 1):
            return [term.gradient_of_trace() for term in self.terms(matrix)]
        if not isinstance(atom, sp.Determinant):
            raise OutOfScope(f"{atom} is not differentiated")
        before, after = sp.Inverse(matrix), sp.Identity(matrix.rows)  # Jacobi's formula
        terms = (term.between(before, after) for term in self.terms(matrix))
        return [_times(atom, term.gradient_of_trace()) for term in terms]

    def terms(self, node: Expression) -> Iterator[_Term]:
        if not node.has(self.variable):
            return
        rows, columns = map(sp.Identity, node.shape)
        if node == self.variable:
            yield _Term("plain", rows, columns)
        elif isinstance(node, sp.MatAdd):
            yield from (term for part in node.args for term in self.terms(part))
        elif isinstance(node, sp.Transpose):
            yield from (term.mirrored() for term in self.terms(node.arg))
        elif isinstance(node, sp.MatMul):
            scalar, factors = node.as_coeff_matrices()
            if scalar.has(self.variable):
                yield _Term("scaled", product(*factors), self.gradient(scalar))
            for k, factor in enumerate(factors):
                before, after = (
                    product(scalar, rows, *factors[:k]),
                    product(*factors[k + 1 :], columns),
                )
                yield from (term.between(before, after) for term in self.terms(factor))
        elif isinstance(node, sp.MatPow) and node.exp == -1:
            before = product(sp.S.NegativeOne, node)
            yield from (term.between(before, node) for term in self.terms(node.base))
        elif isinstance(node, sp.MatPow) and node.exp.is_Integer:
            factor = node.base if node.exp > 0 else sp.Inverse(node.base)
            yield from self.terms(sp.MatMul(rows, *[factor] * abs(node.exp)))
        else:
            raise OutOfScope(f"{node} is not differentiated")


def is_smooth(node: Expression, variables: set[Expression]) -> bool:
    """In those variables, wherever it is defined."""
    if not node.has(*variables) or isinstance(node, sp.Symbol):
        return True
    is_root = node.is_Pow and not node.exp.is_Integer
    if (is_root or isinstance(node, sp.log)) and _may_cross_a_cut(node.args[0], variables):
        return False
    if isinstance(node, sp.Sum):
        is_fixed = not sp.Tuple(*node.limits).has(*variables, sp.oo, -sp.oo)
        return is_fixed and is_smooth(node.function, variables)
    if isinstance(node, (sp.Derivative, sp.Subs)):  # of an unknown function, and so left as it is
        points = getattr(node, "point", ())
        return all(is_smooth(part, variables) for part in (node.expr, *points))
    is_known = isinstance(node, (*ELEMENTARY, sp.erf, AppliedUndef))
    return is_known and all(is_smooth(part, variables) for part in node.args)


def _may_cross_a_cut(argument: Expression, variables: set[Expression]) -> bool:
    """Whether it may wind about 0 as a real variable moves."""
    powers = (own for own in argument.atoms(sp.Pow) if own.exp.has(*variables))
    return argument.has(sp.I) or any(not own.base.is_positive for own in powers)
