"""Looking for each subject's modes, by damped Newton steps from several starts.

This is a search. It proves nothing about modes that no start leads to.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from etaproof.numerics.gaussian.elimination import eliminate
from etaproof.numerics.inference.kinks import KinkSearch
from etaproof.numerics.inference.objective import FINEST, FLAT, ROUNDING, Local, Objective
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.layout import Layout
from etaproof.numerics.model.records import Indices

ACCURACY, INTEGRATED_ACCURACY = 1e-9, 1e-7
"""At a mode, a Newton step is shorter than this: in η, and in SDs of the population."""
_MOST_STEPS = 200
_LEAST_REACH, _MOST_REJECTIONS = 1e-5, 12  # a descent that fares so badly has likely met a kink
_SCORING_STEPS = 4  # expected information is cheaper than the Hessian, and safer far from a mode
_FIRST_REACH = 2.0  # population SDs
_SAME_BASIN = 0.5**2  # conditional SDs, squared
_SAME_MODE = 1e-4
_START_DISTANCE = 2.0
_MOST_CROSSINGS = 4  # boundaries that one subject's best mode is followed across, in a row
_MOST_ENTRIES = 600_000  # of the Hessians of all the descents that run together
_LEVEL = 1e-6  # two ends whose objectives differ by less may be one mode, reached twice


@dataclass
class Ends:
    """Where descents ended. Each belongs to a subject, counted within the layout."""

    subjects: Indices
    u: Floats
    value: Floats

    def chosen(self, which: Indices | Flags) -> Ends:
        return Ends(self.subjects[which], self.u[:, which], self.value[which])


def _newton_step(precision: Floats, slope: Floats) -> tuple[Floats, Flags]:
    """For precisions (r, r, members), and whether each is positive definite."""
    r, count = slope.shape
    work, is_definite = np.empty((r, r + 1, count)), np.ones(count, dtype=bool)
    work[:, :r], work[:, r] = precision, -slope
    with np.errstate(all="ignore"):
        eliminate(work, r, count, np.empty((r, count)), np.empty(count), is_definite)
        step = work[:, r]
        for k in reversed(range(r)):
            for j in range(k + 1, r):
                step[k] -= work[k, j] * step[j]
            step[k] /= np.sqrt(work[k, k])
    return step, is_definite & np.isfinite(step.sum(axis=0))


def default_starts(rank: int) -> int:
    return min(2 * rank + 9, 33)


def start_points(rank: int, count: int) -> Floats:
    """Zero, a point on each side along each axis, then points spread evenly over the population."""
    axes = _START_DISTANCE * np.kron(np.eye(rank), [1, -1])
    # An additive recurrence on the powers of this root of x^(r+1) = x + 1 fills a cube evenly.
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (rank + 1))
    shares = (0.5 + np.outer(ratio ** -np.arange(1.0, rank + 1), np.arange(1, count))) % 1
    spread = _START_DISTANCE * np.vectorize(NormalDist().inv_cdf, otypes=[float])(shares)
    return np.concatenate([np.zeros((rank, 1)), axes, spread], axis=1)[:, :count]


class Search:
    def __init__(self, objective: Objective, layout: Layout) -> None:
        self.objective, self.layout, self.root = objective, layout, objective.root
        self.count = layout.count
        self._accuracy = ACCURACY if objective.is_exact else INTEGRATED_ACCURACY
        # After a Newton step this short, the next is usually short enough.
        self._close = self._accuracy**0.5 / (10 if objective.is_exact else 4)
        # A state's switch moves only once the state is past it by more than the solver's error.
        margin = self._accuracy * (20 if objective.has_state_switches else 1)
        self.kinks = KinkSearch(objective, layout, margin)
        self._scale = max(1.0, float(np.abs(self.root).sum(axis=1).max(initial=0)))

    def modes(self, starts: Floats, own: Floats | None = None) -> tuple[Examined, Examined]:
        """The best end for each subject, and all other distinct ends.

        `own` gives each subject one more start, which is probably a mode already.
        """
        everyone = np.arange(self.count)
        if own is None:
            ends = self._descended(everyone, np.repeat(starts[:, :1], self.count, 1))
        else:
            ends = self._descended(everyone, own, close=self._close)
        first = self.examined(ends)
        found, rest = list[Ends](), starts[:, int(own is None) :]
        batch = max(1, _MOST_ENTRIES // (self.count * len(self.root) ** 2))
        for k in range(0, rest.shape[1], batch):
            points = rest[:, k : k + batch]
            subjects = np.tile(everyone, points.shape[1])
            found.append(self._descended(subjects, np.repeat(points, self.count, 1), first))
        every, lowest = self._with(first, found), np.full(self.count, np.inf)
        best, others = every.ranked(self.count)
        # Across a kink the objective can fall again, in a basin too small for any of those starts.
        for _ in range(_MOST_CROSSINGS if found else 0):
            is_new, lowest = best.ends.value < lowest - _LEVEL, best.ends.value
            boundary, subjects = np.nonzero(np.isfinite(best.across).any(axis=0) & is_new)
            if not len(subjects):
                break
            ends = self._descended(subjects, best.across[:, boundary, subjects])
            every = self._with(every, [ends])
            best, others = every.ranked(self.count)
        return best, others

    def _with(self, known: Examined, found: list[Ends]) -> Examined:
        """With those ends that are at none of the known ones, which begin with one a subject."""
        count, old = self.count, len(known.step)
        parts = zip(*(vars(ends).values() for ends in (known.ends, *found)), strict=True)
        ends = Ends(*(np.concatenate(part, axis=-1) for part in parts))
        new = _distinct(ends, count)
        if not len(new := new[new >= old]):
            return known
        every = known.joined(self.examined(ends.chosen(new)))
        # Descents that stalled apart may have been settled at one mode.
        ranked = np.argsort(~every.converged[count:], kind="stable") + count
        every = every.chosen(np.concatenate([np.arange(count), ranked]))
        apart = every.ends.u.copy()
        apart[:, :count] += np.where(every.converged[:count], 0, np.inf)
        kept = _distinct(replace(every.ends, u=apart), count)
        return every.chosen(np.concatenate([np.arange(count), kept]))

    def examined(self, ends: Ends) -> Examined:
        """With everything evaluated at the end itself, after any last steps that it needs."""
        result = self._at(ends)
        for close in (self._close / 100, self._accuracy / 100):
            again = np.flatnonzero(~result.converged & (result.step < 1e-3 / self._accuracy))
            if len(again):
                part = result.ends.chosen(again)
                result.replace(again, self._at(self._descended(part.subjects, part.u, close=close)))
        stalled = np.flatnonzero(~result.converged & np.isfinite(result.ends.value))
        if len(stalled) and len(ends.u):
            result.replace(stalled, self._settled(result.ends.chosen(stalled)))
        return result

    def _settled(self, ends: Ends) -> Examined:
        found = self.kinks.settled(ends.subjects, ends.u)
        result = self._at(Ends(ends.subjects, found.u, ends.value))
        result.step[found.is_mode], result.is_kink[:] = 0, found.is_kink
        expected = self.objective.whitened(result.local.informations["expected"])
        result.precision[..., found.is_kink] = expected[..., found.is_kink]
        return result

    def _at(self, ends: Ends) -> Examined:
        local, near = self.kinks.evaluated(ends.subjects, ends.u)
        precision = self.objective.whitened(local.informations["hessian"])
        newton, is_definite = _newton_step(precision, ends.u + self.root.T @ local.gradient)
        # On a boundary, the derivatives say nothing of its other side.
        is_clear = (near.distances > self._accuracy).all(axis=1)
        is_sound = is_definite & np.isfinite(local.deviance) & is_clear
        step = np.where(is_sound, np.abs(newton).max(axis=0, initial=0), np.inf)
        value = local.deviance + (ends.u**2).sum(axis=0)
        return Examined(
            Ends(ends.subjects, ends.u, value),
            local,
            precision,
            step * self._scale / self._accuracy,
            np.zeros(len(value), dtype=bool),
            ends.u[:, None] + self.kinks.steps_across(local, near).T,
        )

    def _descended(
        self, subjects: Indices, u: Floats, known: Examined | None = None, close: float = 0.0
    ) -> Ends:
        """A descent is dropped once it is plainly on its way to the mode in `known`."""
        ends = Ends(subjects, u.copy(), np.full(len(subjects), np.inf))
        live, step = np.arange(len(subjects)), np.zeros(u.shape)
        value, reach = ends.value.copy(), np.full(len(subjects), _FIRST_REACH)
        is_polish, close, roughness = close > 0, close or self._close, 0.0
        order, rejections = 1, np.zeros(len(subjects), dtype=np.intp)
        for turn in range(_MOST_STEPS if len(u) else 0):
            length = np.abs(step).max(axis=0)
            order = 2 if is_polish or order == 2 or self._is_scored(turn, length) else 1
            moved = u + step * np.minimum(1, reach / np.maximum(length, 1e-300))
            is_rough = not (is_polish or self.objective.is_exact)
            accuracy = _accuracy(length if turn else length + 1, order) if is_rough else FINEST
            local = self.objective(self.layout, subjects[live], self.root @ moved, order, accuracy)
            new_value = local.deviance + (moved**2).sum(axis=0)
            new_step, is_newton = self._step(local, moved, order)
            # Below the noise in the objective, a step is taken on trust.
            noise = (
                ROUNDING + (0 if self.objective.is_exact else 1e3 * max(accuracy, roughness))
            ) * (np.abs(new_value) + self.layout.height)
            accepted = (new_value <= value + noise) & np.isfinite(new_value + new_step.sum(axis=0))
            taken, roughness = np.minimum(length, reach), accuracy
            reach = np.where(
                accepted, np.maximum(reach, np.minimum(2 * taken, 2 * _FIRST_REACH)), taken / 4
            )
            u, step = np.where(accepted, moved, u), np.where(accepted, new_step, step)
            value = np.where(accepted, new_value, value)
            arrived = accepted & is_newton & (np.abs(step).max(axis=0) * self._scale < close)
            rejections[live[~accepted]] += 1
            done = arrived | (reach < _LEAST_REACH) | (rejections[live] >= _MOST_REJECTIONS)
            if known is not None:
                joins = known.attracts(subjects[live], u + step, value)
                value, done = np.where(joins, np.inf, value), done | joins
            done |= turn == _MOST_STEPS - 1
            if done.any():
                over, keep = np.flatnonzero(done), np.flatnonzero(~done)
                ends.u[:, live[over]] = u.take(over, 1) + step.take(over, 1) * arrived[over]
                ends.value[live[over]] = value[over]
                live, value, reach = live[keep], value[keep], reach[keep]
                u, step = u.take(keep, 1), step.take(keep, 1)
                if not len(live):
                    break
        return ends

    def _is_scored(self, turn: int, lengths: Floats) -> bool:
        """Second derivatives multiply an integrator's work, so it goes longer without them."""
        if self.objective.is_exact:
            return turn >= _SCORING_STEPS
        is_close = turn >= _SCORING_STEPS + 2 and np.quantile(lengths, 0.9) < 0.05
        return bool(is_close or turn >= 3 * len(self.root))

    def _step(self, local: Local, u: Floats, order: int) -> tuple[Floats, Flags]:
        slope, whitened = u + self.root.T @ local.gradient, self.objective.whitened
        precision = whitened(local.informations["hessian" if order == 2 else "expected"])
        step, is_definite = _newton_step(precision, slope)
        bent = np.flatnonzero(~is_definite & (order == 2))
        if len(bent := bent[np.isfinite(precision[:, :, bent]).all(axis=(0, 1))]):
            # Go downhill along each axis of the Hessian, and off any saddle by a real distance.
            values, vectors = np.linalg.eigh(precision[:, :, bent].T)
            along = np.einsum("lij,il->lj", vectors, slope[:, bent])
            sizes = np.abs(along) / np.maximum(np.abs(values), FLAT)
            sizes = np.where(
                values <= 0, np.maximum(sizes, 0.3 / np.sqrt(1 + np.abs(values))), sizes
            )
            step[:, bent] = np.einsum("lij,lj->il", vectors, -np.copysign(sizes, along))
        return step, is_definite & (order == 2)


def _accuracy(lengths: Floats, order: int) -> float:
    """An integrator need not be more accurate than the steps that its results will decide."""
    return float(np.clip(np.median(lengths) ** 2 / 100, 1e-6 if order == 2 else 3e-5, 3e-4))


@dataclass
class Examined:
    ends: Ends
    local: Local
    precision: Floats
    """Half the Hessian of the objective, in u."""
    step: Floats
    """The next Newton step over the accuracy required; infinite where the point is no minimum."""
    is_kink: Flags
    """It is a mode without a gradient. `precision` is then by the expected information."""
    across: Floats
    """(rank, boundaries, ends): a point just across each boundary that is near; or NaN."""

    @property
    def converged(self) -> Flags:
        return self.step < 1

    def attracts(self, subjects: Indices, u: Floats, value: Floats) -> Flags:
        gap = u - self.ends.u.take(subjects, 1)
        pull = np.einsum("ijl,jl->il", self.precision.take(subjects, 2), gap)
        distance = np.einsum("il,il->l", gap, pull)
        is_above = value > self.ends.value[subjects] - _LEVEL
        near: Flags = (distance < _SAME_BASIN) & is_above & self.converged[subjects]
        return near

    def ranked(self, count: int) -> tuple[Examined, Examined]:
        """The best end of each of the `count` subjects, and the others."""
        if len(self.step) == count:
            return self, self.chosen(np.arange(0))
        # An end that is no mode wins only if it is clearly lower than every mode.
        merit = np.nan_to_num(self.ends.value, nan=np.inf) + _LEVEL * ~self.converged
        order = np.lexsort([merit, self.ends.subjects])
        is_best = np.diff(self.ends.subjects[order], prepend=-1) > 0
        return self.chosen(order[is_best]), self.chosen(order[~is_best])

    def _arrays(self) -> list[Any]:
        ends, local, *own = vars(self).values()
        data = local.deviance, local.gradient, *local.informations.values()
        return [*vars(ends).values(), *data, *own]

    def _from(self, arrays: list[Any]) -> Examined:
        subjects, u, value, deviance, gradient, *rest = arrays
        informations = dict(zip(self.local.informations, rest, strict=False))
        local = Local(deviance, gradient, informations)
        return Examined(Ends(subjects, u, value), local, *rest[len(informations) :])

    def chosen(self, which: Indices) -> Examined:
        return self._from([array[..., which] for array in self._arrays()])

    def joined(self, other: Examined) -> Examined:
        return self._from(
            [np.concatenate(pair, -1) for pair in zip(self._arrays(), other._arrays(), strict=True)]
        )

    def replace(self, which: Indices, other: Examined) -> None:
        for mine, theirs in zip(self._arrays(), other._arrays(), strict=True):
            mine[..., which] = theirs


def _distinct(ends: Ends, count: int) -> Indices:
    """The ends after the first `count` that are at no earlier end of their subject."""
    waiting, kept = count + np.flatnonzero(np.isfinite(ends.value[count:])), list[Indices]()
    latest = ends.u[:, :count].copy()
    while True:
        gaps = np.abs(ends.u[:, waiting] - latest[:, ends.subjects[waiting]]).max(axis=0, initial=0)
        waiting = waiting[gaps > _SAME_MODE]
        if not len(waiting):
            return np.concatenate(kept) if kept else waiting
        subjects, firsts = np.unique(ends.subjects[waiting], return_index=True)
        kept.append(waiting[firsts])
        latest[:, subjects] = ends.u[:, kept[-1]]
