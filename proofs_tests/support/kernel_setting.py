"""The symbols and assumptions that tests of the kernel's rules share."""

import sympy as sp

from etaproof.derivations.prover.claim import Claim
from etaproof.derivations.prover.search.strategy import Strategy

d, n = sp.symbols("d n", positive=True, integer=True)
a, b = sp.symbols("a b", real=True)
s, c = sp.Symbol("s", positive=True), sp.Symbol("c")
P, Q, A, B = (sp.MatrixSymbol(name, d, d) for name in "PQAB")
Z, R, x = sp.MatrixSymbol("Z", n, d), sp.MatrixSymbol("R", n, n), sp.MatrixSymbol("x", d, 1)
ZERO, ONE, NONE, Id = sp.S.Zero, sp.S.One, sp.ZeroMatrix(d, d), sp.Identity(d)
HERE = Claim(ZERO, ZERO, spd=(P, Q, R))


def proved(lhs, relation, rhs, setting=HERE):
    theorem = Strategy(30).theorem(setting.about(lhs, rhs, relation))
    assert theorem
    return theorem


def conditions(theorem):
    return sorted(map(str, theorem.conditions))
