"""What a solver must meet: a user's constraint tied to the rows, with a smooth score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..base.coded import minus_outer
from ..el import Sample, extreme_weights
from ..el.dual import Multiplier, solve_multiplier
from ..fairness.moments import Moment, MomentRows, column_spreads, covariances
from ..fairness.scores import MARGIN, Smooth
from .terms import LikelihoodSums, ScoreSums, Term


@dataclass(frozen=True)
class _OnMoments:
    moments: list[Moment]
    score: Smooth

    @property
    def names(self) -> list[str]:
        return [name for moment in self.moments for name in moment.names]

    @property
    def sizes(self) -> Array:
        """The weight of the rows behind each column."""
        return np.array([moment.size for moment in self.moments for _ in moment.names])

    @property
    def spreads(self) -> Array:
        return column_spreads(self.moments)

    def scores_of(self, margins: Array) -> Blocks[Array]:
        """For all the margins in one array."""
        lengths = self.moments[0].rows.collect(lambda rows: rows.columns.shape[1])
        return Blocks(np.split(self.score(margins), np.cumsum(lengths)[:-1]))

    def split(self, by_column: Array) -> list[Array]:
        return np.split(by_column, np.cumsum([len(moment.names) for moment in self.moments])[:-1])


@dataclass(frozen=True)
class Likelihood(_OnMoments):
    """T ≤ bound, on independent columns: the constraints of (8). With an `offset`, T is (5) at that covariance."""

    bound: float
    offset: Array | None = None
    is_convex = False

    @property
    def holds_at_zero(self) -> bool:
        return self.offset is None

    @property
    def offsets(self) -> list[Array | None]:
        """Each moment's part of the offset."""
        return [None] * len(self.moments) if self.offset is None else [*self.split(self.offset)]

    def moved(self, offset: Array) -> "Likelihood":
        """The same region, around other covariances than zero."""
        return replace(self, offset=offset)

    def in_units(self, unit: float) -> "Likelihood":
        return self if self.offset is None else self.moved(self.offset / unit)

    def excess(self, scores: Blocks[Array]) -> float:
        """How far the condition is from holding, as a share of its bound."""
        return (self.solve(scores).statistic - 1e-7) / self.bound - 1

    def terms(self) -> list[Term]:
        parts = zip(self.moments, self.offsets, strict=True)
        return [Term(LikelihoodSums(self.score, len(m.names), m.size, offset), m.rows) for m, offset in parts]

    def solve(self, scores: Blocks[Array], start: Array | None = None) -> Multiplier:
        """λ and T at these scores."""
        starts = self.split(np.zeros(len(self.names)) if start is None else start)
        parts = zip(self._samples(scores), self.moments, starts, strict=True)
        found = [solve_multiplier(sample, moment.size, begin) for sample, moment, begin in parts]
        return Multiplier(np.concatenate([lam for lam, _ in found]), sum(statistic for _, statistic in found))

    def sample(self, scores: Blocks[Array]) -> Blocks[Sample]:
        """The g of all moments together."""
        first, *rest = self._samples(scores)
        return first.map(lambda *parts: Sample(np.vstack([p.values for p in parts]), None, parts[0].counts), *rest)

    def _samples(self, scores: Blocks[Array]) -> Iterator[Blocks[Sample]]:
        for moment, offset in zip(self.moments, self.offsets, strict=True):
            sample = moment.sample(scores, one_mean=True)
            yield sample if offset is None else sample.map(_less, offset).keep()

    def implied(self, scores: Blocks[Array], direction: Array) -> "Box":
        """Σ p g = 0, for the row weights p within the bound that move direction'g furthest towards zero.

        It is linear in the scores, and whatever meets it passes the test.
        """
        sample = self.sample(scores)
        weights = extreme_weights(sample, direction, self.bound).keep()
        size, mass = sample.sum(lambda block, p: (block.size, p.sum()), weights)
        moments, shares = [], []
        for moment in self.moments:
            means, own = moment.rows.sum(lambda rows, p: (rows.columns @ p, weighted(p, rows.weights).sum()), weights)
            rows = moment.rows.map(_reweighted, weights, means / moment.size, size / mass).keep()
            moments.append(replace(moment, rows=rows))
            shares += [own / moment.size * size / mass] * len(means)
        centre = np.zeros(len(direction)) if self.offset is None else self.offset * shares
        return Box(moments, self.score, centre, centre)


def _less(sample: Sample, offset: Array) -> Sample:
    return sample._replace(values=minus_outer(sample.values, offset, sample.weights))


def _reweighted(rows: MomentRows, weights: Array, means: Array, factor: float) -> MomentRows:
    """Centring the columns anew does the work of centring the scores."""
    return MomentRows(factor * minus_outer(rows.columns * weights, means, rows.mass), None, None)


@dataclass(frozen=True)
class Box(_OnMoments):
    """lower ≤ covariance ≤ upper in each column: (2), and (8) at α = 1. One side may be infinite."""

    lower: Array
    upper: Array

    @property
    def is_convex(self) -> bool:
        return self.score == MARGIN

    @property
    def room(self) -> Array:
        """From the middle to a side, or from zero where only one side is finite."""
        half, nearer = (self.upper - self.lower) / 2, np.minimum(np.abs(self.lower), np.abs(self.upper))
        return np.where(np.isfinite(half), half, nearer)

    @property
    def holds_at_zero(self) -> bool:
        return bool(((self.lower <= 0) & (self.upper >= 0)).all())

    def in_units(self, unit: float) -> "Box":
        """For margins divided by `unit`."""
        return replace(self, lower=self.lower / unit, upper=self.upper / unit)

    def moved(self, offset: Array) -> "Box":
        """The same region, around other covariances than zero."""
        return replace(self, lower=self.lower + offset, upper=self.upper + offset)

    def excess(self, scores: Blocks[Array]) -> float:
        found, noise = covariances(self.moments, scores), 1e-5 * self.spreads / np.sqrt(self.sizes)
        return float(np.max((np.maximum(self.lower - found, found - self.upper) - noise) / (self.room + noise)))

    def terms(self) -> list[Term]:
        return [Term(ScoreSums(self.score, len(moment.names)), moment.rows) for moment in self.moments]

    def reduced(self) -> "Box":
        """Without constant columns and repeated equalities, on which solvers stall."""
        moments, kept = [], []
        for moment, fixed in zip(self.moments, self.split(self.lower == self.upper), strict=True):
            keep = ~fixed & (moment.scatter.diagonal() > 0)
            keep[np.flatnonzero(fixed)[moment.select(np.flatnonzero(fixed)).independent]] = True
            moments += [moment.select(np.flatnonzero(keep))] if keep.any() else []
            kept.append(keep)
        chosen = np.concatenate(kept)
        return replace(self, moments=moments, lower=self.lower[chosen], upper=self.upper[chosen])


Condition = Likelihood | Box
