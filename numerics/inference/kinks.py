"""Minima where the objective has no gradient, as when a lag time equals a sampling time.

The objective is smooth between boundaries, at which a comparison in the model or the order of two
events changes. Newton steps find the lowest point on one side. It is a mode if no side across the
boundaries that hold it leads further down.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from etaproof.numerics.arithmetic import boundaries, jets
from etaproof.numerics.arithmetic.jets import Jet
from etaproof.numerics.inference.objective import FINEST, FLAT, ROUNDING, Local, Objective
from etaproof.numerics.inputs import Flags, Floats
from etaproof.numerics.model.layout import Layout
from etaproof.numerics.model.records import Indices

_MOST_STEPS, _SWEEPS, _MOST_BOUNDARIES = 80, 30, 8
_FAR = 1e3  # population SDs, for a boundary that is not there
_PARALLEL = 1 - 1e-9  # the cosine from which two boundaries are one, but for rounding
_NEAR, _JUST_ACROSS = 3.0, 2e-3  # conditional SDs
_LEAST_ANGLE = 1e-6  # between two boundaries, for a step to cross one and not the other
_SHARPER = 1e-4  # a smaller gap between two sides' sharpness may be the solver's error


class Nearest(NamedTuple):
    """The boundaries nearest to each point. Arrays have the points first, and all is in u."""

    distances: Floats
    """With their derivatives, they are positive on this side."""
    normals: Floats
    curvatures: Floats


@dataclass
class _Points:
    """Arrays have the points first. All is in u, and the derivatives are of half the objective."""

    u: Floats
    value: Floats
    slope: Floats
    hessian: Floats
    sharpness: Floats
    """log|precision|, by the expected information."""
    distances: Floats
    normals: Floats
    curvatures: Floats

    def __getitem__(self, which: Indices | Flags) -> _Points:
        return _Points(*(array[which] for array in vars(self).values()))

    def __setitem__(self, which: Indices, other: _Points) -> None:
        for field in fields(self):
            getattr(self, field.name)[which] = getattr(other, field.name)


@dataclass(frozen=True)
class Settled:
    u: Floats
    """(rank, points)."""
    is_mode: Flags
    across: Floats
    """(points, boundaries, rank): half the gradient just across each that holds it; or NaN."""
    is_kink: Flags


class KinkSearch:
    def __init__(self, objective: Objective, layout: Layout, accuracy: float) -> None:
        """A mode is kept `accuracy` inside its own side, in population SDs."""
        self.objective, self.layout, self.margin = objective, layout, accuracy
        self.rank = objective.root.shape[1]
        self.count = min(self.rank + 2, _MOST_BOUNDARIES)

    def settled(self, subjects: Indices, u: Floats) -> Settled:
        # Exactly on a boundary, it is not known which side the values are from.
        here = self._at(
            subjects, u.T + self.margin / 7 * np.sqrt(np.arange(2, self.rank + 2) / self.rank)
        )
        is_mode, is_kink = np.zeros((2, len(subjects)), dtype=bool)
        across = np.full((len(subjects), self.count, self.rank), np.nan)
        live, damping = np.flatnonzero(self._is_sound(here)), np.zeros(len(subjects))
        for _ in range(_MOST_STEPS):
            if not len(live):
                break
            step, holds, is_convex = self._step(here[live], damping[live])
            is_short = np.abs(step).max(axis=1) < 3 * self.margin
            is_still = is_short & (damping[live] == 0)
            still, moving = live[is_still], live[~is_short]
            stays = self._look_across(subjects, here, still, holds[is_still], across, is_kink)
            is_mode[still] = stays & is_convex[is_still]
            trial = self._at(subjects[moving], here.u[moving] + step[~is_short])
            allowed = self._noise(here[moving]) + 4 * self.margin * _length(here.slope[moving])
            is_lower = (trial.value <= here.value[moving] + allowed) & self._is_sound(trial)
            here[moving[is_lower]] = trial[is_lower]
            size = 1 + np.abs(here.hessian[moving]).max(axis=(1, 2)) / 10
            eased = np.where(damping[moving] > size, damping[moving] / 8, 0)
            damping[moving] = np.where(is_lower, eased, np.maximum(8 * damping[moving], size))
            live = np.concatenate([moving, still[~stays]])
        return Settled(here.u.T, is_mode, across, is_kink & is_mode)

    def _noise(self, points: _Points) -> Floats:
        share = ROUNDING if self.objective.is_exact else 100 * FINEST
        return np.asarray(share * (np.abs(points.value) + self.layout.height))

    def _is_sound(self, points: _Points) -> Flags:
        total = points.value + points.slope.sum(axis=1) + points.hessian.sum(axis=(1, 2))
        return np.asarray(np.isfinite(total))

    def _look_across(
        self,
        subjects: Indices,
        here: _Points,
        still: Indices,
        holds: Flags,
        across: Floats,
        is_kink: Flags,
    ) -> Flags:
        """Moves each to a side that is better, or else notes the other sides. True if it stays."""
        stays, (point, boundary) = np.ones(len(still), dtype=bool), np.nonzero(holds)
        across[still], is_kink[still] = np.nan, False
        if not len(point):
            return stays
        own = here[still[point]]
        # This direction crosses one boundary, and keeps its distance from the others.
        duals = np.linalg.pinv(own.normals * holds[point][:, :, None], rcond=_LEAST_ANGLE)
        turn = np.arange(len(point))
        length = own.distances[turn, boundary] + self.margin
        shift = -duals[turn, :, boundary] * length[:, None]
        other = self._at(subjects[still[point]], own.u + shift)
        is_sound = self._is_sound(other)
        other[np.flatnonzero(~is_sound)] = own[~is_sound]
        smooth = 4 * _length(shift) * (_length(own.slope) + _length(other.slope)) + self._noise(own)
        is_level = is_sound & (np.abs(other.value - own.value) <= smooth)
        # Its step runs along the boundary by the shift times the curvature, even if it stays.
        step = self._step(other, np.zeros(len(point)))[0]
        away, along = -np.vecdot(step, own.normals[turn, boundary]), _length(step)
        leaves = (away > 30 * self.margin) | (
            along > self.margin * (30 + 4 * _length(other.hessian))
        )
        # Of two sides that meet, the one whose data say less gives the more cautious covariance.
        is_wider = other.sharpness < own.sharpness - _SHARPER
        is_better = (other.value < own.value - smooth) | (is_level & (leaves | is_wider))
        stays[point[is_better]] = False
        here[still[point[is_better]]] = other[is_better]
        across[still[point], boundary] = np.where(is_sound[:, None], other.slope, np.nan)
        bends = _length(other.slope - own.slope) > 10 * _length(shift) * _length(own.hessian)
        is_kink[still[point[bends | ~is_level]]] = True
        return stays

    def _step(self, points: _Points, damping: Floats) -> tuple[Floats, Flags, Flags]:
        """Newton's, kept on this side; which boundaries hold it; and whether it is of a minimum."""
        normals = points.normals
        forces, step = np.zeros(points.distances.shape), np.zeros(points.u.shape)
        size = 1 + np.abs(points.hessian).max(axis=(1, 2), keepdims=True)
        for _ in range(3):
            # Along a boundary that holds, only the curvature within it matters.
            holding = normals * (forces > 0)[:, :, None]
            hessian = points.hessian - np.einsum("lm,lmij->lij", forces, points.curvatures)
            values, vectors = np.linalg.eigh(hessian + 100 * size * holding.mT @ holding)
            sizes = np.maximum(np.abs(values), FLAT) + damping[:, None]
            inverse = (vectors / sizes[:, None]) @ vectors.mT
            bend = np.einsum("li,lmij,lj->lm", step, points.curvatures, step) / 2
            room = (
                points.distances + bend - self.margin - np.minimum(_length(step), 0.1)[:, None] ** 3
            )
            # The term that was added pulls toward the boundary, and so changes nothing on it.
            slope = points.slope + 100 * size[:, 0] * np.einsum("lmi,lm->li", holding, room)
            step, forces = _within(inverse, slope, normals, room)
            step /= np.maximum(_length(step), 1)[:, None]
        return step, forces > 0, values[:, 0] > 0

    @np.errstate(all="ignore")
    def evaluated(self, subjects: Indices, u: Floats) -> tuple[Local, Nearest]:
        """To the second order, at (rank, points)."""
        objective, count = self.objective, len(subjects)
        local, eta = objective.empty(count, 2), objective.root @ u
        near = Nearest(*(np.zeros((count, self.count, *[self.rank] * k)) for k in range(3)))
        near.distances[:] = _FAR
        for part, piece in objective.pieces(self.layout, subjects):
            with boundaries.noted_in(found := list[Jet]()):
                objective.fill(local, part, piece, objective.observations(piece, eta[:, part], 2))
            if found:
                self._fill_nearest(found, *(whole[part] for whole in near))
        return local, near

    @np.errstate(all="ignore")
    def steps_across(self, local: Local, near: Nearest) -> Floats:
        """(points, boundaries, rank): the cheapest step to just across each near one; or NaN."""
        steps, which = np.full(near.normals.shape, np.nan), near.distances < _FAR
        if not which.any():
            return steps
        precision = self.objective.whitened(local.informations["expected"]).T
        is_sound = np.isfinite(precision).all(axis=(1, 2), keepdims=True)
        toward = -near.normals @ np.linalg.pinv(np.where(is_sound, precision, 0), hermitian=True)
        sd = np.sqrt(-np.vecdot(toward, near.normals))
        toward /= sd[..., None]
        bend = np.einsum("lmi,lmij,lmj->lm", toward, near.curvatures, toward)
        root = np.sqrt(np.maximum(sd**2 - 2 * bend * near.distances, 0))
        length = 2 * near.distances / (sd + root)
        length = np.where(which & (length < _NEAR), length * 1.01 + _JUST_ACROSS, np.nan)
        return np.asarray(toward * length[..., None])

    @np.errstate(all="ignore")
    def _at(self, subjects: Indices, u: Floats) -> _Points:
        objective, root = self.objective, self.objective.root
        local, near = self.evaluated(subjects, u.T)
        hessian, expected = (
            objective.whitened(local.informations[k]).T for k in ("hessian", "expected")
        )
        value, slope = local.deviance + (u**2).sum(axis=1), u + local.gradient.T @ root
        return _Points(u, value, slope, hessian, np.linalg.slogdet(expected)[1], *near)

    def _fill_nearest(
        self, found: list[Jet], distances: Floats, normals: Floats, curvatures: Floats
    ) -> None:
        root, members, turn = self.objective.root, len(distances), np.arange(len(distances))
        heights = [len(np.atleast_2d(jet.value)) for jet in found]
        every = jets.stacked([*found, 0.0], [*heights, 1], members)
        if not isinstance(every, Jet):
            return
        gradients = sum(part[..., None] * root[i] for i, part in every.first.items())
        scale = np.where(every.value < 0, -1, 1) / np.linalg.norm(gradients, axis=-1)
        gaps, directions = every.value * scale, gradients * scale[..., None]
        gaps = np.where(np.isfinite(gaps + directions.sum(axis=-1)), gaps, np.inf)
        for k in range(self.count):
            row = gaps.argmin(axis=0)
            is_there = gaps[row, turn] < _FAR
            if not is_there.any():
                break
            distances[is_there, k] = gaps[row, turn][is_there]
            normals[is_there, k] = directions[row, turn][is_there]
            for (i, j), part in (every.second or {}).items():
                own = np.nan_to_num(
                    np.where(is_there, (part * scale)[row, turn], 0), posinf=0, neginf=0
                )
                pair = np.outer(root[i], root[j])
                curvatures[:, k] += own[:, None, None] * (pair if i == j else pair + pair.T)
            # Behind it, or the same again.
            gaps[(directions * normals[:, k]).sum(axis=-1) > _PARALLEL] = np.inf


def _length(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt((vectors**2).sum(axis=tuple(range(1, vectors.ndim)))))


def _within(inverse: Floats, slope: Floats, normals: Floats, room: Floats) -> tuple[Floats, Floats]:
    """The least of a quadratic where normals·step + room ≥ 0, by Hildreth's method."""
    step, forces = -np.einsum("lij,lj->li", inverse, slope), np.zeros(room.shape)
    pushes = normals @ inverse
    stiffness = np.maximum((pushes * normals).sum(axis=-1), 1e-300)
    for _ in range(_SWEEPS):
        before = forces.copy()
        for k in range(room.shape[1]):
            slack = room[:, k] + (normals[:, k] * step).sum(axis=1)
            force = np.maximum(forces[:, k] - slack / stiffness[:, k], 0)
            step += (force - forces[:, k])[:, None] * pushes[:, k]
            forces[:, k] = force
        if np.allclose(forces, before, rtol=ROUNDING, atol=0):
            break
    return step, forces
