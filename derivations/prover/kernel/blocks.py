"""Trusted: block matrices. They multiply block by block, and invert through a Schur complement."""

from collections.abc import Sequence
from functools import reduce

import sympy as sp

from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.kernel.building import (
    difference,
    product,
    total,
    transposed,
    zero_like,
)
from etaproof.derivations.prover.kernel.conditions import Definiteness

type Grid = list[list[Expression]]
type Sizes = Sequence[Expression]
_MINUS = sp.S.NegativeOne


def is_due(node: Expression) -> bool:
    """Whether it is an operation on a block matrix."""
    return any(isinstance(part, sp.BlockMatrix) for part in node.args)


def multiplied_out(node: Expression, facts: Definiteness) -> Expression:
    first = next(part for part in node.args if isinstance(part, sp.BlockMatrix))
    rows, columns = _sizes(first)
    if isinstance(node, sp.Transpose):
        return _joined([list(map(transposed, own)) for own in _columns(first.blocks.tolist())])
    if isinstance(node, sp.MatAdd):
        grids = [_split(part, rows, columns) for part in node.args]
        return _joined(
            [
                [total((m, n), (grid[i][j] for grid in grids)) for j, n in enumerate(columns)]
                for i, m in enumerate(rows)
            ]
        )
    if isinstance(node, sp.MatMul):
        scalar, factors = _factors(node)
        whole = reduce(_product, factors)
        return _joined(
            [[product(scalar, own) for own in row] for row in _split(whole, *_sizes(whole))]
        )
    grid = _split(first, rows, rows)
    if isinstance(node, sp.Trace):
        return sp.Add(*(sp.Trace(row[i]) for i, row in enumerate(grid)))
    if isinstance(node, sp.MatPow) and node.exp.is_Integer and node.exp:
        factor = first if node.exp > 0 else _inverse(grid, facts)
        return reduce(_product, [factor] * abs(node.exp))
    if isinstance(node, sp.Determinant):
        return _determinant(grid, facts)
    raise OutOfScope(f"the prover has no rule for {type(node).__name__} of blocks")


def _factors(node: Expression) -> tuple[Expression, list[Expression]]:
    """The scalar and the matrices, without identities that are not needed."""
    whole = product(*node.args) if node.is_MatMul else node
    return whole.as_coeff_matrices() if whole.is_MatMul else (sp.S.One, [whole])


def _sizes(node: Expression) -> tuple[Sizes, Sizes]:
    if isinstance(node, sp.BlockMatrix):
        return list(node.rowblocksizes), list(node.colblocksizes)
    return [node.rows], [node.cols]


def _split(node: Expression, rows: Sizes, columns: Sizes) -> Grid:
    if _sizes(node) == (rows, columns):
        return node.blocks.tolist() if isinstance(node, sp.BlockMatrix) else [[node]]
    scalar, factors = _factors(node)
    if node.is_ZeroMatrix or (rows == columns and all(own.is_Identity for own in factors)):
        return [
            [
                product(scalar, sp.Identity(m))
                if i == j and not node.is_ZeroMatrix
                else sp.ZeroMatrix(m, n)
                for j, n in enumerate(columns)
            ]
            for i, m in enumerate(rows)
        ]
    raise OutOfScope(f"{node} is not cut into blocks of {list(rows)} by {list(columns)}")


def _joined(grid: Grid) -> Expression:
    return grid[0][0] if len(grid) == len(grid[0]) == 1 else sp.BlockMatrix(grid)


def _columns(grid: Grid) -> Grid:
    return [list(column) for column in zip(*grid, strict=True)]


def _product(left: Expression, right: Expression) -> Expression:
    (rows, inner), (other, columns) = _sizes(left), _sizes(right)
    inner = max(inner, other, key=len)
    return _joined(
        [
            [
                total((m, n), map(product, row, column, strict=True))
                for n, column in zip(columns, _columns(_split(right, inner, columns)), strict=True)
            ]
            for m, row in zip(rows, _split(left, rows, inner), strict=True)
        ]
    )


def _schur(grid: Grid) -> Expression:
    """The complement of the first block."""
    if len(grid) != 2:
        raise OutOfScope("only a matrix of 2 × 2 blocks is inverted or has its determinant taken")
    (a, b), (c, d) = grid
    return difference(d, product(c, sp.Inverse(a), b))


def _turned(grid: Grid) -> Grid:
    """With its rows of blocks in reverse order, and its columns too."""
    return [row[::-1] for row in grid[::-1]]


def _is_last_the_pivot(grid: Grid, facts: Definiteness) -> bool:
    """Either choice is right where that block is invertible, which becomes a condition."""
    return not facts.is_taken_as_invertible(grid[0][0]) and facts.is_taken_as_invertible(
        grid[-1][-1]
    )


def _inverse(grid: Grid, facts: Definiteness) -> Expression:
    turn = _turned if _is_last_the_pivot(grid, facts) else list
    inner = sp.Inverse(_schur(grid := turn(grid)))
    (a, b), (c, _) = grid
    right, below = product(sp.Inverse(a), b), product(c, sp.Inverse(a))
    corner = total(a.shape, [sp.Inverse(a), product(right, inner, below)])
    upper, lower = [corner, product(_MINUS, right, inner)], [product(_MINUS, inner, below), inner]
    return _joined(turn([upper, lower]))


def _determinant(grid: Grid, facts: Definiteness) -> Expression:
    for own in (grid, _columns(grid)):
        if all(block.is_ZeroMatrix for i, row in enumerate(own) for block in row[:i]):
            return sp.Mul(*(sp.Determinant(row[i]) for i, row in enumerate(grid)))
    grid = _turned(grid) if _is_last_the_pivot(grid, facts) else grid
    return sp.Determinant(grid[0][0]) * sp.Determinant(_schur(grid))


def enough_for(claim: Claim) -> list[Claim]:
    """Claims about the blocks from which the claim follows; itself, if it has no blocks."""
    larger, smaller = claim.larger_and_smaller
    first = next((own for own in (larger, smaller) if isinstance(own, sp.BlockMatrix)), None)
    if first is None:
        return [claim]
    rows, columns = _sizes(first)
    columns = columns if claim.relation == "=" else rows
    pairs = zip(_split(larger, rows, columns), _split(smaller, rows, columns), strict=True)
    if claim.relation == "=":
        return [own for a, b in pairs for own in map(claim.about, a, b, strict=True)]
    grid = [list(map(difference, a, b, strict=True)) for a, b in pairs]
    pivot, rest = grid[0][0], _schur(grid)
    return [
        claim.about(grid[0][1], transposed(grid[1][0])),
        claim.about(pivot, zero_like(pivot), ">"),
        claim.about(rest, zero_like(rest), ">" if claim.is_strict else ">="),
    ]


def implied_by(claim: Claim) -> list[Claim]:
    """A semidefinite matrix's first block may be singular, so such a claim is left whole."""
    return [claim] if claim.relation in ("<=", ">=") else enough_for(claim)
