"""Untrusted: proposing exact points for a claim, small ones first."""

import random
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, product

import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction

from etaproof.derivations.evaluation import Undefined
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.refutation.given import meeting_what_is_given
from etaproof.derivations.prover.refutation.refuter import Point
from etaproof.derivations.prover.refutation.writing_out import entries_in, written_out
from etaproof.derivations.vector_integral import VectorIntegral

# Some identities hold for all 2×2 matrices and fail at 3×3, and so on upwards.
_LARGEST_SIZE = 6
_SIZES_PER_LEVEL = 12
_GENERIC_SPREAD = 7
_LAST_RESORTS = (sp.S.Zero, sp.S.One, sp.S.NegativeOne, sp.Integer(2), sp.sqrt(2), -sp.pi, sp.I)


class Sampler:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.random = random.Random(0)
        everything = sp.Tuple(*claim.expressions)
        shaped = everything.atoms(sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.OneMatrix)
        self.sides = {side for matrix in shaped for side in matrix.shape}
        self.sizes = _sorted({symbol for side in self.sides for symbol in side.free_symbols})
        free = {own for own in everything.free_symbols if not isinstance(own, sp.Indexed)}
        bound = {own.args[1] for own in everything.atoms(VectorIntegral)} - free
        self.matrices = _sorted(everything.atoms(sp.MatrixSymbol) - bound)
        self.bases = everything.atoms(sp.IndexedBase)
        labels = {base.label for base in self.bases}
        self.scalars = _sorted(free - {*self.sizes, *self.matrices, *labels})
        places = [own.limits for own in everything.atoms(sp.Sum, sp.Product)]
        places += [own.indices for own in everything.atoms(sp.Indexed)]
        self.counts = sp.Tuple(*places).free_symbols & free
        self.functions = {call.func: len(call.args) for call in everything.atoms(AppliedUndef)}
        for symbol in [*self.scalars, *self.functions]:
            if not isinstance(symbol, (sp.Symbol, UndefinedFunction)):
                raise OutOfScope(f"no example values can be made for {symbol}")

    def generic(self) -> Iterator[Point]:
        """Points with no size of 1, at which a false claim most likely fails."""
        sizes = list(islice(self._sizes(range(2, 5)), 27))
        sizes.sort(key=lambda choice: -len(set(choice.values())))
        spreads = [_GENERIC_SPREAD, *((0, 1) if self.claim.given else (30, 1, 0))]
        for spread in spreads + [2, 3, 5, 9] * (0 if self.sizes else 6):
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
                # An equation that fails does so almost everywhere, and an inequality need not.
                more = (3, 9) * 12 * (level == 2 and self.claim.relation != "=")
                for spread in spreads + more if level <= 3 else spreads[-2:]:
                    yield self._point(choice, spread)

    def simpler(self, point: Point) -> Iterator[Point]:
        """The point with one number made plainer."""
        for symbol in [*self.scalars, *(own for own in point if isinstance(own, sp.Indexed))]:
            for value in _plainer(point[symbol]):
                changed = {**point, symbol: value}
                yield self._with_entries(changed, 0) if symbol in self.counts else changed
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
        if self.bases:
            return self._meeting_what_is_given(self._with_entries(point, spread))
        return meeting_what_is_given(self.claim, point)

    def _written_out(self, point: Point) -> Claim:
        counts = {symbol: point[symbol] for symbol in self.counts}
        with suppress(Undefined):
            return self.claim.changed(lambda side: written_out(side, counts))
        return self.claim

    def _with_entries(self, point: Point, spread: int) -> Point:
        """With a value for each entry, such as Y[2], that the claim reads there, and no other."""
        counts, entries = {symbol: point[symbol] for symbol in self.counts}, set[Expression]()
        with suppress(Undefined):
            found = entries_in(sp.Tuple(*self.claim.expressions), counts)
            entries = {own for own in found if all(at.is_Integer for at in own.indices)}
        return {k: v for k, v in point.items() if not isinstance(k, sp.Indexed)} | {
            own: point[own] if own in point else self._scalar(own, spread)
            for own in sorted(entries, key=lambda own: (str(own.base), own.indices))
        }

    def _meeting_what_is_given(self, point: Point) -> Point:
        """Each entry is moved as a scalar. The counts stay, since they fix the entries."""
        if not (self.claim.given or self.claim.ordered):
            return point
        names = {k: sp.Dummy(str(k), **k.assumptions0) for k in point if isinstance(k, sp.Indexed)}
        counts = {symbol: point[symbol] for symbol in self.counts.difference(self.sizes)}
        claim = self._written_out(point).changed(lambda side: side.xreplace(names | counts))
        if sp.Tuple(*claim.expressions).has(sp.Indexed):
            return point
        moved = meeting_what_is_given(claim, {names.get(k, k): v for k, v in point.items()})
        return {symbol: moved[names.get(symbol, symbol)] for symbol in point}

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
        if symbol in self.claim.spd and spread in (3, 9) and self.random.random() < 0.5:
            root = sp.Matrix(entries)  # strongly correlated, as what follows never is
            return root * root.T + sp.eye(rows) / spread
        if symbol in self.claim.spd + self.claim.symmetric:
            entries = [[entries[max(i, j)][min(i, j)] for j in range(rows)] for i in range(rows)]
        if symbol in self.claim.spd:
            for i, row in enumerate(entries):
                row[i] = sum(map(abs, row)) + 1
        return sp.Matrix(entries) / (100 if spread == 9 and self.random.random() < 0.5 else 1)

    def _scalar(self, symbol: Expression, spread: int) -> Expression:
        def candidates() -> Iterator[Expression]:
            for _ in range(12 if spread and symbol in self.counts else 0):
                fewest = 3 if spread == _GENERIC_SPREAD else 0
                yield sp.Integer(self.random.randint(fewest, min(spread + 1, _LARGEST_SIZE)))
            for _ in range(12 if spread and symbol not in self.counts else 0):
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
