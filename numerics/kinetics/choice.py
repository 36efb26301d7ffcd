"""Which propagator a model gets."""

from copy import copy
from functools import lru_cache

import sympy as sp

from etaproof.numerics.kinetics.closed_forms import ClosedForm
from etaproof.numerics.kinetics.matrix_exponential import MatrixExponential
from etaproof.numerics.kinetics.odes import Odes
from etaproof.numerics.kinetics.pieces import InPieces
from etaproof.numerics.kinetics.propagators import Propagator
from etaproof.numerics.kinetics.switches import Switched
from etaproof.numerics.kinetics.system import System
from etaproof.numerics.model.model import Model, is_on


def propagator_of(model: Model) -> Propagator:
    """A closed form if there is one, a matrix exponential if it is linear, or an integrator.

    A system that switches, or whose formulas follow time, gets one of them for each smooth piece.
    """
    delicate = model.inputs_of(e for own in model.endpoints.values() for e in own.relative)
    delicate |= {state for state, amount in model.initial.items() if amount != 0}
    system = System.of(model.slopes, model.parameters, model.inputs_of(model.observables), delicate)
    flags = {*map(is_on, model.switched), *model.called}
    # A copy, since an integrator learns whether its model is stiff.
    return copy(_chosen(system, not flags.isdisjoint(model.inputs_of(model.slopes.values()))))


@lru_cache(maxsize=64)
def _chosen(system: System, rates_vanish: bool) -> Propagator:
    switched = Switched(system)
    if switched.state_features or any(switch.follows_states for switch in switched.switches):
        return InPieces(switched, Odes(switched.smooth))
    if not switched.switches and not switched.features:
        return _smooth(system, rates_vanish)
    return InPieces(switched, _smooth(switched.smooth, rates_vanish=True))


def _smooth(system: System, rates_vanish: bool) -> Propagator:
    """The closed forms of several compartments divide by rates, which a switch may make 0."""
    rows, named = system.linear_terms(system.slopes, system.states)
    linear = [row for row in rows if row is not None]
    if len(linear) < len(rows):
        return Odes(system)
    matrix = sp.Matrix([[row.get(state, 0) for state in system.states] for row in linear])
    inputs = [sp.Dummy() if row.get(None, 0) != 0 else None for row in linear]
    named |= {name: row[None] for name, row in zip(inputs, linear, strict=True) if name is not None}
    closed = None if rates_vanish and len(rows) > 1 else ClosedForm.matching(matrix, inputs)
    propagator = closed or MatrixExponential(matrix, inputs)
    propagator.constants |= named
    return propagator
