"""One constraint's stand-in, and where a model stands in it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ..base.blocks import Array, Blocks, weighted
from ..base.linalg import solve_semidefinite
from ..checks import Observation
from ..constraints.conditions import Box, Condition, Likelihood
from ..el import Sample
from ..fairness.moments import Moment
from ..fairness.scores import BlockMargins, Smooth
from .applied import AppliedConstraint

# The band inside a bound in which decisions have landed on it, as a share of the room. A test's is kept between these
# numbers of standard errors: a wider one would give away accuracy, and whole rows would step over a narrower one.
BAND, BAND_IN_ERRORS, WIDEST_BAND = 0.09, (0.1, 0.18), 0.34


class Covariances(NamedTuple):
    """Of some scores with a region's columns."""

    values: Array
    variance: Array  # of their sums over the rows


class StandIn:
    """The constraint's region on a smooth score. Offsets are in standard errors, as they were at the first model."""

    def __init__(self, applied: AppliedConstraint, region: Condition, margins: Blocks[BlockMargins]) -> None:
        self.applied, self.region = applied, region
        values, variance = self._smooth_covariances(margins, applied.stand_in)
        self.errors = np.sqrt(variance.diagonal()).clip(min=1e-12 * region.spreads) / region.sizes
        self.slack_offset = values / self.errors  # at which that model is in the middle of the region
        self.band = BAND
        if isinstance(region, Likelihood):
            self.band = min(np.clip(BAND, *np.divide(BAND_IN_ERRORS, np.sqrt(region.bound))), WIDEST_BAND)
        self.aim = 1 - 0.45 * self.band

    def condition(self, offset: Array, cut: float) -> Condition:
        return replace(self.region, score=self.applied.at_cut(cut).stand_in).moved(offset * self.errors)

    def read(
        self, margins: Blocks[BlockMargins], observed: Observation, room_used: float, offset: Array | None, cut: float
    ) -> Array:
        """Three rows: the offset, the smooth covariance as seen from it, and what that would be were it the true one.

        The last two agree when the true covariance lies in the middle of the band. A model that was found under no
        offset is given the one that its own two covariances suggest.
        """
        smooth = self._smooth_covariances(margins, self.applied.at_cut(cut).stand_in)
        true = self._covariances(observed.sample)
        seen = None if offset is None else smooth.values - offset * self.errors
        if isinstance(self.region, Box):
            matched, pace = self._in_box(self.region, observed, smooth, true)
        else:
            matched, pace = self._in_test(self.region, room_used, seen, smooth, true), 1.0
        matched = matched / self.aim
        if seen is None:
            return np.outer([1, 0, 0], (smooth.values - matched) / self.errors)
        return np.array([smooth.values - seen, pace * seen, pace * matched]) / self.errors

    def _in_box(self, box: Box, observed: Observation, smooth: Covariances, true: Covariances) -> tuple[Array, float]:
        """A box is in the true score's units, and that score moves further, so the steps are shorter."""
        now = self.applied.constraint.region(observed, box.score)  # a ratio allows more where more are selected
        assert isinstance(now, Box)
        shrunk = np.divide(box.room, now.room, out=np.ones(len(now.room)), where=now.room > 0)
        pace = np.sqrt(np.trace(smooth.variance) / max(np.trace(true.variance), 1e-300))
        return true.values * shrunk, float(np.clip(pace, 0.05, 1))

    def _in_test(
        self, test: Likelihood, room_used: float, seen: Array | None, smooth: Covariances, true: Covariances
    ) -> Array:
        """As far along the way to the stand-in's edge as the true covariance is to its own."""

        def reach(covariance: Array, variance: Array) -> float:
            """The root of Wald's statistic over the bound."""
            sums = covariance * test.sizes
            return float(np.sqrt(abs(sums @ solve_semidefinite(variance, sums)) / test.bound))

        # T's edge is not Wald's, but a solver that ends near the one has ended on the other.
        edge = 1.0 if seen is None else np.clip(reach(seen, smooth.variance), 0.85, 1.5)
        share = min(room_used, 3 * reach(*true))  # T is infinite outside the hull
        return true.values * edge * share / max(reach(true.values, smooth.variance), 1e-300)

    def _smooth_covariances(self, margins: Blocks[BlockMargins], score: Smooth) -> Covariances:
        scores = margins.map(BlockMargins.score, score).keep()
        return self._covariances(lambda moment: moment.sample(scores))

    def _covariances(self, sample: Callable[[Moment], Blocks[Sample]]) -> Covariances:
        values, variances = [], []
        for moment in self.region.moments:
            sums, squares = sample(moment).sum(_sums)
            values.append(sums / moment.size)
            variances.append(squares - np.outer(sums, values[-1]))
        return Covariances(np.concatenate(values), block_diag(*variances) if variances[1:] else variances[0])


def _sums(sample: Sample) -> tuple[Array, Array]:
    counted = weighted(sample.values, sample.counts)
    return counted.sum(axis=1), counted @ sample.values.T
