"""One constraint's stand-in, and where a model stands in it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ..base.blocks import Array, Blocks, weighted
from ..checks import Observation
from ..constraints.conditions import Box, Condition
from ..el import Sample
from .applied import AppliedConstraint

WIDEST, WIDEST_IN_ERRORS = 0.09, 0.18  # of the band inside a bound in which decisions have landed on it


class Covariances(NamedTuple):
    """Of some scores with a region's columns."""

    values: Array
    variance: Array  # of their sums over the rows


class StandIn:
    """The constraint's region on a smooth score. Offsets are in standard errors, as they were at the first model."""

    def __init__(self, applied: AppliedConstraint, region: Condition, margins: Blocks[Array]) -> None:
        self.applied, self.region = applied, region
        variance = self._covariances(margins.map(applied.stand_in).keep()).variance
        self.errors = np.sqrt(variance.diagonal()).clip(min=1e-12 * region.spreads) / region.sizes
        radius = 0 if isinstance(region, Box) else np.sqrt(region.bound)
        self.band = WIDEST if radius * WIDEST < WIDEST_IN_ERRORS else WIDEST_IN_ERRORS / radius  # a share of the room

    def condition(self, offset: Array, cut: float) -> Condition:
        return replace(self.region, score=self.applied.at_cut(cut).stand_in).moved(offset * self.errors)

    def read(
        self, margins: Blocks[Array], observed: Observation, room_used: float, offset: Array | None, cut: float
    ) -> Array:
        """Three rows: the offset, the smooth covariance as seen from it, and what that would be were it the true one.

        The last two agree when the true covariance lies in the middle of the band.
        A model that was not found under an offset is given the nearest one at which it is inside the region.
        """
        region = self.region
        smooth = self._covariances(margins.map(self.applied.at_cut(cut).stand_in).keep())
        true = self._covariances(observed.scores)
        nearest = smooth.values * (1 - 1 / max(region.reach(*smooth), 1))
        centre = nearest if offset is None else offset * self.errors
        seen, edge, pace = smooth.values - centre, 1.0, 1.0
        if isinstance(region, Box):  # its limits are in the true score's units, and that moves further
            pace = np.sqrt(np.trace(smooth.variance) / max(np.trace(true.variance), 1e-300)).clip(0.05, 1)
        elif offset is not None:  # T's edge is not Wald's, but a solver that ends near it has ended on it
            edge = np.clip(region.reach(seen, smooth.variance), 0.85, 1.5)
        share = min(room_used, 3 * region.reach(*true)) / (1 - 0.45 * self.band)  # T is infinite outside the hull
        matched = true.values * edge * share / max(region.reach(true.values, smooth.variance), 1e-300)
        return np.array([centre, pace * seen, pace * matched]) / self.errors

    def _covariances(self, scores: Blocks[Array]) -> Covariances:
        values, variances = [], []
        for moment in self.region.moments:
            sums, squares = moment.sample(scores).sum(_sums)
            values.append(sums / moment.size)
            variances.append(squares - np.outer(sums, values[-1]))
        return Covariances(np.concatenate(values), block_diag(*variances))


def _sums(sample: Sample) -> tuple[Array, Array]:
    counted = weighted(sample.values, sample.counts)
    return counted.sum(axis=1), counted @ sample.values.T
