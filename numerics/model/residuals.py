"""Residuals that are correlated: which observations go together, and their joint density."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.jets import Jet, Value, value_of
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.continuous import Normal
from etaproof.numerics.model.endpoints import Endpoint
from etaproof.numerics.model.expressions import FORMULA

SINGULAR = 1e-12
"""An eigenvalue of correlations below this may be 0 but for rounding."""
Gather = Callable[[Expression], Value]
"""An expression's value at each member of each block, as (blocks, subjects, members)."""


@dataclass(frozen=True)
class SharedErrors:
    """A residual is a sum of epsilons times slopes. The observations of a group share one draw."""

    slopes: Sequence[Expression] = field(metadata=FORMULA)
    sigma: Mapping[tuple[int, int], Expression] = field(metadata=FORMULA)
    """The epsilons' covariances, by their places from 0, on both sides of the diagonal."""
    between_groups: Mapping[int, Sequence[Expression]] = field(
        default_factory=dict, metadata=FORMULA
    )
    """For an epsilon: at a group's first observation, its correlation with each earlier group's."""
    interaction: bool = True
    """Without it, all of these are taken at η = 0."""

    def covariances(self, gather: Gather, groups: Any) -> Value:
        """(blocks, subjects, members, members). `groups` numbers each member's from 0."""
        slopes, total = list(map(gather, self.slopes)), 0.0
        for (a, b), entry in self.sigma.items():
            pairs = jets.product(_down(jets.product(slopes[a], gather(entry))), _across(slopes[b]))
            total = total + jets.product(pairs, self._correlations(a, gather, groups))
        return total

    def _correlations(self, epsilon: int, gather: Gather, groups: Any) -> Value:
        is_same = groups[..., :, None] == groups[..., None, :]
        first, lower = is_same.argmax(axis=-1), 0.0
        for k, expression in enumerate(self.between_groups.get(epsilon, ())[: groups.max()]):
            own = jets.linear(lambda p: np.take_along_axis(p, first, -1), gather(expression))
            is_entry = (groups[..., :, None] > k) & (groups[..., None, :] == k)
            lower = lower + jets.where(is_entry, _down(own), 0.0)
        upper = jets.linear(lambda p: np.swapaxes(p, -1, -2) if np.ndim(p) else p, lower)
        return lower + upper + is_same * 1.0


def _down(value: Value) -> Value:
    return value if jets.is_zero(value) else jets.linear(lambda p: p[..., :, None], value)


def _across(value: Value) -> Value:
    return value if jets.is_zero(value) else jets.linear(lambda p: p[..., None, :], value)


def between_endpoints(
    correlations: Mapping[tuple[str, str], Any], endpoints: Mapping[str, Endpoint]
) -> SharedErrors:
    """From the correlations of pairs of endpoints' residuals."""
    names = [name for name in endpoints if any(name in pair for pair in correlations)]
    for pair in correlations:
        are_normal = all(isinstance(endpoints.get(name), Normal) for name in pair)
        if not are_normal or len(set(pair)) != 2 or pair[::-1] in correlations:
            raise InputError(
                f"a correlation is of two normal endpoints, given once, and not of {pair}"
            )
    normals = [own for name in names if isinstance(own := endpoints[name], Normal)]
    if any(own.error.autocorrelation is not None for own in normals):
        raise InputError("an endpoint cannot have both an autocorrelation and a correlation")
    if len({own.error.interaction for own in normals}) > 1:
        raise InputError("correlated endpoints must all have interaction, or none")
    sigma = {(k, k): sp.S.One for k in range(len(names))}
    for pair, value in correlations.items():
        a, b = map(names.index, pair)
        sigma[a, b] = sigma[b, a] = value
    slopes = [
        sp.Piecewise(
            (sp.sqrt(own.variance), sp.Eq(ENDPOINT, list(endpoints).index(name))), (0, True)
        )
        for name, own in zip(names, normals, strict=True)
    ]
    return SharedErrors(slopes, sigma, interaction=normals[0].error.interaction)


ENDPOINT = sp.Symbol("number of the endpoint")
"""Each record's, from 0."""


def joint_normal(residuals: Value, covariance: Value) -> tuple[Value, Iterator[Any]]:
    """log|V| + rᵀV⁻¹r for stacks of them. NaN where V is not positive definite.

    With it come the informations: two etas, the Gauss-Newton entry, and what the expected adds.
    """
    sd = np.sqrt(value_of(covariance).diagonal(axis1=-2, axis2=-1))
    scale = sd[..., :, None] * sd[..., None, :]
    values, vectors = np.linalg.eigh(np.nan_to_num(value_of(covariance) / scale))
    values = np.where(values > SINGULAR, values, np.nan)
    inverse = (vectors / values[..., None, :]) @ vectors.mT / scale
    r, V = jets.parts_of(residuals), jets.parts_of(covariance)
    nothing, no_matrix = np.zeros(r[()].shape), np.zeros(inverse.shape)

    def times(matrix: Floats, vector: Floats) -> Floats:
        return np.asarray(np.einsum("...ij,...j->...i", matrix, vector))

    def traced(a: Floats, b: Floats) -> Floats:
        return np.asarray(np.einsum("...ij,...ji->...", a, b))

    a = times(inverse, r[()])
    pull = inverse - a[..., :, None] * a[..., None, :]

    def linear_part(key: jets.Key) -> Floats:
        return np.asarray(
            traced(pull, V.get(key, no_matrix)) + 2 * np.vecdot(r.get(key, nothing), a)
        )

    value = np.log(values * sd**2).sum(axis=-1) + np.vecdot(r[()], a) + 0 * V[()].sum(axis=(-1, -2))
    etas = sorted({key[0] for key in (*r, *V) if len(key) == 1})
    if not etas:
        return value, iter(())
    slopes = {i: r.get((i,), nothing) for i in etas}
    scaled = {i: inverse @ V.get((i,), no_matrix) for i in etas}
    pairs = [(i, j) for i in etas for j in etas if i <= j]
    spread = {(i, j): traced(scaled[i], scaled[j]) for i, j in pairs}
    second: dict[jets.Key, Any] | None = None
    if jets.is_curved([residuals, covariance]):
        b = {i: slopes[i] - times(V.get((i,), no_matrix), a) for i in etas}
        second = {
            (i, j): linear_part((i, j)) - spread[i, j] + 2 * np.vecdot(b[i], times(inverse, b[j]))
            for i, j in pairs
        }
    informations = (
        (i, j, np.vecdot(slopes[i], times(inverse, slopes[j])), spread[i, j] / 2) for i, j in pairs
    )
    return Jet(value, {i: linear_part((i,)) for i in etas}, second), informations
