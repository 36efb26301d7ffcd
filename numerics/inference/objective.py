"""Each subject's objective and its derivatives, for many subjects and etas at once.

Subjects lie along the last axis. With Ω = FFᵀ and η = Fu, the objective is the data's −2 log
likelihood plus uᵀu, which needs no inverse of Ω.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from etaproof.derivations.results import likelihood
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.evaluator import Formulas, lifted
from etaproof.numerics.arithmetic.jets import Jet, value_of
from etaproof.numerics.gaussian.linear import root_of
from etaproof.numerics.inputs import Floats
from etaproof.numerics.kinetics.event_solver import Course
from etaproof.numerics.kinetics.propagators import Exponential, flow_of
from etaproof.numerics.model.layout import Layout
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Indices
from etaproof.numerics.results import DEFINITIONS

FINEST = 5e-9
"""The relative tolerance of an integrator, where a result depends on it."""
_ENTRIES = 18_000  # of one array at a time, so that the work stays in cache
_LEAST_SUBJECTS = 400  # with fewer, the time goes to Python and not to arithmetic
_MOST_NUMBERS = 20_000_000  # in all the amounts and their derivatives, which bounds the memory
_SYMBOLS = likelihood.f, likelihood.v, likelihood.y
_CENSORED_CURVATURE = likelihood.CENSORED.diff(likelihood.f, 2) / 2


@dataclass(frozen=True)
class Terms:
    """What one observation adds to the objective. Only imitations of faults use others."""

    observed: Any = likelihood.OBSERVED
    censored: Any = likelihood.CENSORED


@dataclass
class Local:
    """The data's part: −2 log likelihood, half its gradient in η, and informations in η."""

    deviance: Floats
    gradient: Floats
    informations: dict[str, Floats]


class Objective:
    def __init__(self, model: Model, terms: Terms = Terms()) -> None:
        self.model, self.terms = model, terms
        self.free = np.flatnonzero(model.omega.diagonal() > 0)
        root = (
            root_of(model.omega, np.zeros((1, len(model.omega))))[0]
            if len(self.free)
            else model.omega
        )
        self.root: Floats = root[:, root.any(axis=0)]
        """F, with as many columns as Ω has rank."""
        self.flow = flow_of(model) if model.odes else None
        used = model.inputs_of(model.observables)
        self._wanted = {i: state for i, state in enumerate(model.odes) if state in used}
        states = (len(model.odes) + 1) ** (2 if isinstance(self.flow, Exponential) else 1)
        self._numbers = states * (len(self.free) + 1) * (len(self.free) + 2) // 2
        self.is_exact = self.flow is None or self.flow.is_linear

    def like(self, model: Model) -> "Objective":
        """For a model that differs only in its numbers, and so is as hard to integrate."""
        other = Objective(model, self.terms)
        if other.flow and self.flow:
            other.flow.is_hard = self.flow.is_hard
        return other

    def formulas(
        self, layout: Layout, eta: Floats, order: int, accuracy: float = FINEST
    ) -> Formulas:
        """For evaluating the model's expressions at each sample."""
        rows = eta if layout.is_plain else np.repeat(eta, layout.episodes, axis=1)
        etas = {
            symbol: Jet(row[None], {i: 1.0}, {} if order > 1 else None)
            if order and i in self.free
            else row[None]
            for i, (symbol, row) in enumerate(zip(self.model.etas, rows, strict=True))
        }
        values = {**etas, **layout.samples.covariates}
        if self.flow and self._wanted:
            amounts = Course(self.model, self.flow, layout, etas, accuracy).amounts(
                list(self._wanted)
            )
            values |= dict(zip(self._wanted.values(), amounts, strict=True))
        return Formulas(values, self.model.parameters)

    def pieces(self, layout: Layout, subjects: Indices) -> Iterator[tuple[slice, Layout]]:
        size = max(
            _ENTRIES // layout.height, min(_LEAST_SUBJECTS, 100 * _ENTRIES // layout.height), 1
        )
        size = max(1, min(size, _MOST_NUMBERS // (layout.height * self._numbers)))
        size = -(-len(subjects) // max(1, round(len(subjects) / size)))
        for first in range(0, len(subjects), size):
            yield slice(first, first + size), layout.subjects(subjects[first : first + size])

    def __call__(
        self, layout: Layout, subjects: Indices, eta: Floats, order: int, accuracy: float = FINEST
    ) -> Local:
        """Order 1 gives the expected and Gauss-Newton informations, and 2 the Hessian too."""
        d, count = eta.shape
        kinds = DEFINITIONS[: order and order + 1]
        local = Local(
            np.empty(count),
            np.zeros((d * bool(order), count)),
            {k: np.zeros((d, d, count)) for k in kinds},
        )
        with np.errstate(all="ignore"):
            for part, piece in self.pieces(layout, subjects):
                self._fill(local, part, piece, self.formulas(piece, eta[:, part], order, accuracy))
        return local

    def _fill(self, local: Local, part: slice, layout: Layout, at: Formulas) -> None:
        samples = layout.samples
        f, v = at(self.model.mean), samples.data.get("frozen")
        v = at(self.model.variance) if v is None else v
        term = lifted(self.terms.observed, _SYMBOLS, [f, v, samples.data["dv"]])
        weights = [
            lifted(weight, (likelihood.v,), [value_of(v)]) if isinstance(jet, Jet) else 0.0
            for weight, jet in ((likelihood.MEAN_WEIGHT, f), (likelihood.VARIANCE_WEIGHT, v))
        ]
        side = samples.data.get("censored")
        if side is not None and side.any():
            symbols, inputs = (*_SYMBOLS, likelihood.side), [f, v, samples.data["dv"], side]
            term = jets.where(side != 0, lifted(self.terms.censored, symbols, inputs), term)
            curvature = lifted(_CENSORED_CURVATURE, symbols, [value_of(i) for i in inputs])
            weights = [
                np.where(side != 0, curvature, weights[0]),
                np.where(side != 0, 0, weights[1]),
            ]
        if own := self.model.likelihood:
            applies = value_of(at(own.applies)) != 0
            term = jets.where(applies, at(own.deviance), term)
            # Its expected information is not known. The squared score only paces a search.
            f = jets.where(applies, term * 0.5, f)
            weights = [np.where(applies, 1.0, weights[0]), np.where(applies, 0.0, weights[1])]
        if len(samples.weight) > 1:
            term, weights = term * samples.weight, [weight * samples.weight for weight in weights]
        shape = samples.time.shape
        firsts = None if layout.is_plain else np.cumsum(layout.episodes) - layout.episodes

        def total(*factors: Any) -> Floats:
            whole = [x if np.shape(x) == shape else np.broadcast_to(x, shape) for x in factors]
            sums = np.einsum("ij,ij->j", *whole) if len(whole) > 1 else whole[0].sum(axis=0)
            return sums if firsts is None else np.add.reduceat(sums, firsts)

        local.deviance[part] = total(value_of(term))
        if not isinstance(term, Jet):
            return
        for i, slope in term.first.items():
            local.gradient[i, part] = total(slope) / 2
        for (i, j), curvature in (term.second or {}).items():
            local.informations["hessian"][i, j, part] = local.informations["hessian"][
                j, i, part
            ] = total(curvature) / 2
        plain, expected = (local.informations[k][:, :, part] for k in ("gauss-newton", "expected"))
        for information, jet, weight in ((plain, f, weights[0]), (expected, v, weights[1])):
            for i, slope in jet.first.items() if isinstance(jet, Jet) else ():
                weighted = weight * slope
                for j in (j for j in jet.first if j >= i):
                    information[i, j] = information[j, i] = total(weighted, jet.first[j])
        expected += plain

    def whitened(self, information: Floats) -> Floats:
        """The precision of u: Fᵀ·information·F + I."""
        d, rank = self.root.shape
        half = (self.root.T @ information.reshape(d, -1)).reshape(rank, d, -1)
        precision: Floats = self.root.T @ half
        precision[range(rank), range(rank)] += 1
        return precision

    def at_population(self, layout: Layout) -> tuple[Floats, Floats]:
        """The mean and the variance of each sample at η = 0; 0 and 1 where it is not normal."""
        count, means, variances = len(layout.episodes), [], []
        for part, piece in self.pieces(layout, np.arange(count)):
            with np.errstate(all="ignore"):
                at = self.formulas(
                    piece,
                    np.zeros((len(self.root), count))[:, part],
                    0,
                    1e-3 if self.model.error.interaction else FINEST,
                )
                f, v, own = at(self.model.mean), at(self.model.variance), self.model.likelihood
                applies = np.broadcast_to(
                    at(own.applies) != 0 if own else False, piece.samples.time.shape
                )
                means.append(np.where(applies, 0.0, f))
                variances.append(np.where(applies, 1.0, v))
        return np.concatenate(means, axis=1), np.concatenate(variances, axis=1)
