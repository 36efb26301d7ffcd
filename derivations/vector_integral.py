"""An integral over every value of a vector, whatever its size."""

from typing import Any

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.derivations.operators import ScalarOperator


class VectorIntegral(ScalarOperator):
    """Of a scalar, over all of ℝᵈ. The variable is a d×1 MatrixSymbol."""

    def __new__(cls, integrand: Expression, variable: Expression) -> Any:
        integrand = sp.sympify(integrand, strict=True)
        if not isinstance(variable, sp.MatrixSymbol) or variable.cols != 1:
            raise InputError(f"the variable {variable} must be a MatrixSymbol with one column")
        if integrand.is_Matrix:
            raise InputError("the integrand must be a scalar; write a 1×1 product as its Trace")
        return sp.Basic.__new__(cls, integrand, variable)

    @property
    def variables(self) -> tuple[Expression]:
        return (self.args[1],)

    @property
    def free_symbols(self) -> set[Expression]:
        integrand, variable = self.args
        return set(integrand.free_symbols - {variable})
