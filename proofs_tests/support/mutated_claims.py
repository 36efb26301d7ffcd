"""Small changes to an expression, most of which make a true claim false."""

import sympy as sp

from etaproof.derivations.operators import OPERATORS


def parts_of(node):
    """Those that can change: no size, and nothing that an operator ranges over."""
    if isinstance(node, sp.BlockMatrix):
        inner = list(node.blocks)
    elif isinstance(node, OPERATORS):
        inner = node.args[:1]
    elif isinstance(node, (sp.Pow, sp.MatPow)):
        inner = [node.base]
    else:
        is_leaf = node.is_symbol or (node.is_Matrix and not node.has(sp.MatrixSymbol))
        inner = () if is_leaf or isinstance(node, sp.MatrixBase) else node.args
    yield node
    yield from (part for own in inner if isinstance(own, sp.Expr) for part in parts_of(own))


def with_one_changed(node, old, new):
    if node == old:
        return new
    if isinstance(node, sp.BlockMatrix):
        return sp.BlockMatrix(
            [[with_one_changed(k, old, new) for k in row] for row in node.blocks.tolist()]
        )
    for k, part in enumerate(node.args):
        if isinstance(part, sp.Expr) and old in list(parts_of(node))[1:] and old in parts_of(part):
            return node.func(*node.args[:k], with_one_changed(part, old, new), *node.args[k + 1 :])
    return node


def mutated(expression, chance):
    """With one part doubled, negated, transposed, inverted or reversed."""
    part = chance.choice(list(parts_of(expression)))
    if not part.is_Matrix:
        options = [2 * part, -part, part**2, part + 1]
    else:
        options = [sp.MatMul(2, part), sp.MatMul(-1, part)]
        if part.rows == part.cols:
            options += [sp.Transpose(part), sp.Inverse(part)]
            if part.is_MatMul and all(f.rows == f.cols for f in part.as_coeff_matrices()[1]):
                options.append(sp.MatMul(*part.args[::-1]))
    return with_one_changed(expression, part, chance.choice(options))
