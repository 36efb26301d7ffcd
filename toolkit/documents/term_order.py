"""The order in which a textbook writes a sum or a product, whatever it is then set in.

SymPy sorts terms by rules of its own. Here powers of η fall from left to right, the prior comes
before the data, and a fraction's coefficient before what it multiplies.
"""

from collections.abc import Callable, Mapping, Sequence

import sympy as sp

from etaproof.derivations.expressions import Expression

type Factors = Sequence[Expression]
_PRIOR = {"Ω", "ω²"}
_FACTORS = {"d": 1, "k": 1, "n": 1, "λ": 1, "θ": 1, "ω²": 2, "s²": 3, "σ²": 3, "t": 5}
_FACTORS |= {"C": 7, "z": 7, "η": 8, "η̂": 8}


def _names(node: Expression) -> set[str]:
    return {str(symbol) for symbol in node.free_symbols}


def _degree(node: Expression) -> int:
    """In η, roughly."""
    if "η" not in _names(node):
        return 0
    if node.is_Pow and node.exp.is_Integer:
        return _degree(node.base) * int(node.exp)
    if isinstance(node, sp.Mul):
        return sum(map(_degree, node.args))
    return max(map(_degree, node.args)) if isinstance(node, (sp.Add, sp.Transpose)) else 1


def _is_negative(term: Expression) -> bool:
    return (
        _is_negative(term.args[0])
        if isinstance(term, sp.Mul)
        else bool(term.is_Number and term < 0)
    )


def _negated(term: Expression) -> Expression:
    if not isinstance(term, sp.Mul):
        return -term
    rest = term.args[1:] if term.args[0] == -1 else (_negated(term.args[0]), *term.args[1:])
    return rest[0] if len(rest) == 1 else term.func(*rest, evaluate=False)


def _place_in_sum(term: Expression) -> tuple[int, bool, bool, bool, bool]:
    is_plain = term.is_Number or isinstance(term, sp.Identity)
    lacks_prior = not _names(term) & _PRIOR
    return -_degree(term), _is_negative(term), not is_plain, lacks_prior, not term.is_symbol


def _place_in_product(factor: Expression) -> tuple[int, bool, bool]:
    base = factor.base if factor.is_Pow else factor
    own = 0 if base.is_number else _FACTORS.get(str(base), 4) if base.is_Symbol else 6
    if own == 6 and not (base.is_Add or base.is_Mul):  # a function, with a density of η first
        return 9 + (not isinstance(base, sp.exp)), not _degree(base), not _names(factor) & _PRIOR
    return own, bool(_degree(base)), not _names(factor) & _PRIOR


class Arranged:
    """For a SymPy printer, which must say how it sets brackets, products and fractions."""

    values: Mapping[Expression, Expression] = {}
    """Numbers to show in place of symbols."""
    _print: Callable[..., str]
    _bracketed: Callable[..., str]
    _product: Callable[..., str]
    _fraction: Callable[..., str]

    def _print_Add(self, node: Expression, order: str | None = None) -> str:
        if _is_row(node):
            return self._print(sp.Transpose(sp.MatAdd(*(term.T.doit() for term in node.args))))
        terms = sorted(node.args if node.is_Matrix else node.as_ordered_terms(), key=_place_in_sum)
        terms.insert(0, terms.pop(next((k for k, t in enumerate(terms) if not _is_negative(t)), 0)))
        rest = (
            f" - {self._term(_negated(t))}" if _is_negative(t) else f" + {self._print(t)}"
            for t in terms[1:]
        )
        return self._print(terms[0]) + "".join(rest)

    _print_MatAdd = _print_Add

    def _term(self, node: Expression) -> str:
        return self._bracketed(self._print(node)) if isinstance(node, sp.Add) else self._print(node)

    def _print_Mul(self, node: Expression) -> str:
        if _is_negative(node):
            return f"-{self._term(_negated(node))}"
        scalars = sorted((f for f in node.args if not f.is_Matrix), key=_place_in_product)
        top, bottom = [], []
        for factor in (
            part for f in scalars for part in (sp.Mul.make_args(f) if node.is_Matrix else [f])
        ):
            if factor.is_Rational:
                top += [sp.Integer(factor.p)] * (factor.p != 1)
                bottom += [sp.Integer(factor.q)] * (factor.q != 1)
            elif factor.is_Pow and factor.exp.is_negative and factor.exp.is_Number:
                inverted = sp.Pow(factor.base, -factor.exp, evaluate=False)
                bottom.append(factor.base if factor.exp == -1 else inverted)
            else:
                top.append(factor)
        matrices = [f for f in node.args if f.is_Matrix]
        if bottom:
            return self._fraction(top or [sp.S.One] * (not matrices), bottom, matrices)
        return self._factors([*top, *matrices])

    _print_MatMul = _print_Mul

    def _factors(self, factors: Sequence[Expression], *, bare: bool = False) -> str:
        """With `bare`, one sum that stands alone needs no brackets."""
        if bare and len(factors) == 1:
            return self._print(factors[0])
        texts = []
        for own in factors:
            is_loose = (isinstance(own, sp.Add) and not _is_row(own)) or _is_negative(own)
            texts.append(self._bracketed(self._print(own)) if is_loose else self._print(own))
        return self._product(texts, bool(self.values) and not any(f.is_Matrix for f in factors))


def _is_row(node: Expression) -> bool:
    """A sum of transposed vectors, which is set as the transpose of their sum."""
    if not (isinstance(node, sp.MatAdd) and node.rows == 1 and node.cols != 1):
        return False
    return all(term.has(sp.Transpose) for term in node.args)


def squared_name(base: Expression, exponent: Expression) -> Expression | None:
    """The square of ω² is ω⁴."""
    if base.is_Symbol and base.name.endswith("²") and exponent.is_Integer:
        return sp.Pow(sp.Symbol(base.name[:-1]), 2 * exponent)
    return None
