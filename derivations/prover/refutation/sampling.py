"""Untrusted: proposing exact points for a claim, small ones first."""

import random
from collections.abc import Iterator
from functools import partial
from itertools import islice, product

import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.refutation.given import meeting_what_is_given
from etaproof.derivations.prover.refutation.refuter import Point

# Some identities hold for all 2×2 matrices and fail at 3×3, and so on upwards.
_LARGEST_SIZE = 6
_SIZES_PER_LEVEL = 12
_LAST_RESORTS = (sp.S.Zero, sp.S.One, sp.S.NegativeOne, sp.Integer(2), sp.sqrt(2), -sp.pi, sp.I)


class Sampler:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.random = random.Random(0)
        everything = sp.Tuple(*claim.expressions)
        shaped = everything.atoms(sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.OneMatrix)
        self.sides = {side for matrix in shaped for side in matrix.shape}
        self.sizes = _sorted({symbol for side in self.sides for symbol in side.free_symbols})
        self.matrices = _sorted(everything.atoms(sp.MatrixSymbol))
        self.scalars = _sorted(everything.free_symbols - {*self.sizes, *self.matrices})
        self.functions = {call.func: len(call.args) for call in everything.atoms(AppliedUndef)}
        for symbol in [*self.scalars, *self.functions]:
            if not isinstance(symbol, (sp.Symbol, UndefinedFunction)):
                raise OutOfScope(f"no example values can be made for {symbol}")

    def generic(self) -> Iterator[Point]:
        """Points with no size of 1, at which a false claim most likely fails."""
        sizes = list(islice(self._sizes(range(2, 5)), 27))
        sizes.sort(key=lambda choice: -len(set(choice.values())))
        for spread in (7, 0, 1) if self.claim.given else (7, 30, 1, 0):
            for choice in sizes:
                yield self._point(choice, spread)

    def small_first(self) -> Iterator[Point]:
        levels = range(1, _LARGEST_SIZE + 1) if self.sizes else [1]
        spreads = (
            (0, 1, 1, 2, 2, 3, 9, 9) if self.matrices else (0, *[1, 2, 3] * 5, *[9, 99, 9999] * 15)
        )
        for level in levels:
            choices = (c for c in self._sizes(range(1, level + 1)) if level in c.values())
            for choice in list(islice(choices, _SIZES_PER_LEVEL)) or [{}] * (not self.sizes):
                for spread in spreads if level <= 3 else spreads[-2:]:
                    yield self._point(choice, spread)

    def simpler(self, point: Point) -> Iterator[Point]:
        """The point with one number made plainer."""
        for symbol in self.scalars:
            for value in _plainer(point[symbol]):
                yield {**point, symbol: value}
        for symbol in self.matrices:
            matrix, mirrored = point[symbol], symbol in self.claim.spd + self.claim.symmetric
            for i, j in product(range(matrix.rows), range(matrix.cols)):
                for value in _plainer(matrix[i, j]) if i >= j or not mirrored else ():
                    changed = matrix.as_mutable()
                    changed[i, j] = changed[(j, i) if mirrored else (i, j)] = value
                    yield {**point, symbol: changed.as_immutable()}

    def _sizes(self, allowed: range) -> Iterator[dict[Expression, Expression]]:
        for values in product(allowed, repeat=len(self.sizes)):
            choice = dict(zip(self.sizes, map(sp.Integer, values), strict=True))
            sides = [side.xreplace(choice) for side in self.sides]
            if all(side.is_Integer and side > 0 for side in sides):
                yield choice

    def _point(self, sizes: dict[Expression, Expression], spread: int) -> Point:
        """A spread of 0 gives ones, identities and unit vectors: most given equations hold."""
        point = dict(sizes)
        for symbol in self.matrices:
            rows, columns = (int(side.xreplace(sizes)) for side in symbol.shape)
            point[symbol] = sp.ImmutableMatrix(self._matrix(symbol, rows, columns, spread))
        for symbol in self.scalars:
            point[symbol] = self._scalar(symbol, spread)
        for function, count in sorted(self.functions.items(), key=str):
            point[function] = self._function(function, count, spread)
        return meeting_what_is_given(self.claim, point)

    def _function(self, function: Expression, count: int, spread: int) -> Expression:
        variables = sp.symbols(f"x:{count}")
        draw = partial(self.random.randint, 1, 3)
        slope = sp.Add(*(draw() * v for v in variables))
        value = function(*(sp.Dummy(real=True) for _ in variables))
        body = (slope + 1) ** 4 + draw() * slope**2 + 1 + self.random.randint(0, spread)
        if value.is_nonpositive or value.is_nonnegative:
            return sp.Lambda(variables, body if value.is_nonnegative else -body)
        return sp.Lambda(variables, body + sp.Mul(*variables) ** 3 - draw() * slope - 4)

    def _matrix(self, symbol: Expression, rows: int, columns: int, spread: int) -> Expression:
        if spread == 0:
            return sp.eye(rows, columns)
        # Diagonal matrices commute, so they meet given equations that others do not.
        diagonal = bool(self.claim.given) and spread == 2
        entries = [
            [
                0 if diagonal and i != j else self.random.randint(-spread, spread)
                for j in range(columns)
            ]
            for i in range(rows)
        ]
        if symbol in self.claim.spd + self.claim.symmetric:
            entries = [[entries[max(i, j)][min(i, j)] for j in range(rows)] for i in range(rows)]
        if symbol in self.claim.spd:
            for i, row in enumerate(entries):
                row[i] = sum(map(abs, row)) + 1
        return sp.Matrix(entries) / (100 if spread == 9 and self.random.random() < 0.5 else 1)

    def _scalar(self, symbol: Expression, spread: int) -> Expression:
        def candidates() -> Iterator[Expression]:
            for _ in range(12 if spread else 0):
                top = self.random.randint(-spread - 1, spread + 1)
                yield sp.Rational(top, self.random.choice([1, 1, self.random.randint(1, spread)]))
            yield from (sp.S.One, *_LAST_RESORTS)

        allowed = (value for value in candidates() if sp.check_assumptions(value, against=symbol))
        return next(allowed, sp.S.One)


def _plainer(value: Expression) -> list[Expression]:
    ladder = [sp.Integer(k) for k in (0, 1, -1, 2, -2, 3)]
    return ladder[: ladder.index(value)] if value in ladder else ladder


def _sorted(symbols: set[Expression]) -> list[Expression]:
    return sorted(symbols, key=sp.default_sort_key)
