"""A formula in any style is read as itself, or refused. ETAPROOF_FORMULAS sets how many."""

import os
from collections import Counter

import sympy as sp
from hypothesis import assume, given, reject, settings, strategies as st
from sympy.matrices.exceptions import NonInvertibleMatrixError
from typed_formulas import (
    DECLARED,
    SPELLINGS,
    matrix_trees,
    matrix_value,
    trees,
    typed,
    typed_matrix,
    value,
)

from etaproof import InputError
from etaproof.derivations.exact import Exactly
from etaproof.teaching.notation.lines import typed_lines
from etaproof.teaching.notation.readings import Reading
from etaproof.teaching.steps.submissions import Reader

COUNT = int(os.environ.get("ETAPROOF_FORMULAS", "150"))


def read(reader, text, flipped=()):
    reading = Reading(frozenset(flipped))
    (step,) = reader.copy(reading).read(typed_lines(f"0 = {text}"))
    return step.right.value, [doubt for doubt in reading.met if doubt.is_even]


def is_same(first, second):
    if first == second:
        return True
    gap = (first - second).replace(sp.Function("g", real=True), lambda x: sp.cos(x) + x / 3)
    names = sorted(gap.free_symbols, key=str)
    return abs(gap.n(30, subs={own: 0.31 + k / 7 for k, own in enumerate(names)})) < 1e-9


def test_what_comes_back_is_the_same_formula_or_a_refusal():
    reader, seen = Reader(), Counter()
    reader.read(typed_lines(DECLARED))
    symbols = dict(zip(SPELLINGS, reader.names.meanings.values(), strict=True))

    @settings(max_examples=COUNT)
    @given(trees, st.randoms(use_true_random=True))
    def check(tree, chance):
        meant, text = value(tree, symbols), typed(tree, chance)
        assume(not meant.has(sp.zoo, sp.nan))
        try:
            found, doubts = read(reader, text)
        except InputError:
            seen["refused"] += 1
            return
        # Where two readings are checked, the one that was meant is among them.
        ways = (read(reader, text, own)[0] for own in [doubts, *([doubt] for doubt in doubts)])
        assert is_same(found, meant) or any(is_same(own, meant) for own in ways), text
        seen["read"] += 1

    check()
    print(dict(seen))
    assert seen["read"] > 9 * seen["refused"]


def test_a_matrix_formula_comes_back_with_its_value():
    reader, seen = Reader(), Counter()
    reader.read(typed_lines("matrices A, B, Ω, Z_i"))
    entries = [[2, 1, 0, 3], [1, -2, 5, 7], [3, 4, -1, 1], [-5, 2, 3, 11]]
    matrices = (sp.ImmutableMatrix(2, 2, own) for own in entries)
    values = dict(zip(reader.names.meanings, matrices, strict=True))
    point = {symbol: values[name] for name, symbol in reader.names.meanings.items()}
    exactly = Exactly(point | {next(iter(point)).rows: sp.Integer(2)})

    @settings(max_examples=COUNT)
    @given(matrix_trees, st.randoms(use_true_random=True))
    def check(tree, chance):
        text = typed_matrix(tree, chance)
        try:
            meant, (found, _) = matrix_value(tree, values), read(reader, text)
        except NonInvertibleMatrixError:
            reject()
        except InputError:
            seen["refused"] += 1
            return
        assert exactly.expression(found) == meant, text
        seen["read"] += 1

    check()
    print(dict(seen))
    assert seen["read"] > 9 * seen["refused"]
