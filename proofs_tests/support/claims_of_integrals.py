"""True claims about integrals, made by rewriting one side by a law that is stated here."""

import sympy as sp
from hypothesis import strategies as st

from etaproof.derivations.prover.claim import Claim

x, u, b = sp.symbols("x u b", real=True)
s, w, t = sp.symbols("s w t", positive=True)

_RATES = st.sampled_from([sp.S.One, sp.S.Half, s, 1 / w, s + w])
_SHIFTS = st.sampled_from([sp.S.Zero, sp.S.One, sp.S(-2), b])
_POLYNOMIALS = st.sampled_from([sp.S.One, x, x**2, x - b, 1 + s * x**2])


@st.composite
def _true_claims(draw):
    rate, shift, scale = draw(_RATES), draw(_SHIFTS), draw(_RATES)
    bell, decay = sp.exp(-rate * (x - draw(_SHIFTS)) ** 2), sp.exp(-rate * x)
    shapes = [(bell, -sp.oo, sp.oo), (decay, 0, sp.oo), (decay, 0, t), (1 / decay, -sp.oo, b)]
    weight, low, high = draw(st.sampled_from(shapes))
    f, g = draw(_POLYNOMIALS) * weight, draw(_POLYNOMIALS) * weight

    def area(integrand, low=low, high=high):
        return sp.Integral(integrand.xreplace({x: u}), (u, low, high))

    def moved(end):
        return end if sp.S(end).is_infinite else (end - shift) / scale

    def at(end):
        return sp.S.Zero if sp.S(end).is_infinite else f.subs(x, end)

    sides = [
        (scale * f + g, scale * area(f) + area(g)),
        (f, scale * area(f.xreplace({x: scale * x + shift}), moved(low), moved(high))),
        (f.diff(x), at(high) - at(low)),
        (f, area(f, low, shift) + area(f, shift, high)),
    ]
    integrand, value = sides[draw(st.integers(0, len(sides) - 1))]
    return Claim(sp.Integral(integrand, (x, low, high)), value)


true_claims = _true_claims()
