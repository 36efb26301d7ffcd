"""A layout's correlated observations, gathered into blocks that are jointly normal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from etaproof.derivations.expressions import Expression
from etaproof.numerics.arithmetic import jets
from etaproof.numerics.arithmetic.evaluator import compared, power
from etaproof.numerics.arithmetic.jets import Value, value_of, where
from etaproof.numerics.inputs import Floats
from etaproof.numerics.model.endpoints import Observations
from etaproof.numerics.model.expressions import TIME
from etaproof.numerics.model.layout import Rows
from etaproof.numerics.model.model import Model
from etaproof.numerics.model.records import Indices
from etaproof.numerics.model.residuals import SINGULAR


@dataclass(frozen=True)
class Blocks:
    """The joint density is that of the blocks, over that of each sample that they count twice.

    So a chain of pairs, each sharing a sample with the next, gives an autocorrelation.
    """

    members: Indices
    """(blocks, subjects, members): places among the samples, or −1."""
    covariance: Value
    """(blocks, subjects, members, members), with the identity's entries where there is none."""

    def gathered(self, value: Value, shape: tuple[int, ...]) -> Value:
        return _gathered(self.members, value, shape)

    def counts(self, shape: tuple[int, ...]) -> Floats:
        """How many blocks each sample is in."""
        places = (self.members * shape[1] + np.arange(shape[1])[:, None])[self.members >= 0]
        return np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape).astype(float)

    def correlate(self, scores: Floats) -> None:
        """Gives independent standard normal scores the blocks' correlations, in place."""
        covariance = value_of(self.covariance)
        sd = np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))
        correlation = covariance / sd[..., None] / sd[..., None, :]
        is_sound = np.linalg.eigvalsh(np.nan_to_num(correlation))[..., :1, None] > SINGULAR
        roots = np.linalg.cholesky(np.where(is_sound, correlation, np.eye(sd.shape[-1])))
        subjects = np.arange(scores.shape[1])[:, None] + 0 * self.members[0]
        # A block's first score is left as it is, so a chain can be drawn pair by pair.
        for members, root in zip(self.members, np.where(is_sound, roots, np.nan), strict=True):
            drawn = np.einsum("sij,sj->si", root, scores[members, subjects])
            scores[members[members >= 0], subjects[members >= 0]] = drawn[members >= 0]


def _gathered(members: Indices, value: Value, shape: tuple[int, ...]) -> Value:
    places = np.maximum(members, 0) * shape[1] + np.arange(shape[1])[:, None]
    return jets.linear(
        lambda part: np.where(members >= 0, np.broadcast_to(part, shape).take(places), 0.0), value
    )


def blocks_of(model: Model, samples: Rows, seen: Observations, variance: Value) -> Iterator[Blocks]:
    shape = samples.time.shape

    def own(name: str) -> Any:
        return np.where(np.isfinite(samples.key), samples.data[name], -1)

    def completed(members: Indices, covariances: Value) -> Blocks:
        eye = np.eye(members.shape[-1])
        is_pair = (members[..., None] >= 0) & (members[..., None, :] >= 0) & (eye == 0)
        diagonal = where(members >= 0, _gathered(members, variance, shape), 1.0)
        spread = jets.linear(lambda p: np.asarray(p)[..., None] * eye, diagonal)
        whole = where(is_pair, covariances, 0.0) + spread
        return Blocks(members, whole + np.zeros(is_pair.shape))

    if model.autocorrelations:
        earlier, rho = own("earlier"), 0.0
        later = np.where(earlier >= 0, np.arange(shape[0])[:, None], -1)
        for number, expression in model.autocorrelations.items():
            rho = where(own("endpoint") == number, seen.at(expression), rho)
        before = np.maximum(earlier, 0)
        gap = np.where(earlier >= 0, samples.time - jets.rows_at(samples.time, before), 1.0)
        spread = power(variance * jets.rows_at(variance, before), TIME, 0.5)
        covariance = where(compared(rho, ">=", 0.0), power(rho, TIME, gap) * spread, np.nan)
        yield completed(
            np.stack([earlier, later], axis=-1),
            jets.linear(lambda p: np.broadcast_to(p, shape)[..., None, None], covariance),
        )
    if (shared := model.shared_errors) and own("member").max() > 0:
        block, member = own("block"), own("member")
        members = np.full((block.max() + 1, shape[1], member.max() + 1), -1)
        sample, subject = np.nonzero(block >= 0)
        members[block[sample, subject], subject, member[sample, subject]] = sample

        def gather(expression: Expression) -> Value:
            return _gathered(members, seen.spread(expression), shape)

        groups = np.where(members >= 0, _gathered(members, own("group"), shape), -1)
        yield completed(members, shared.covariances(gather, groups.astype(np.intp)))
