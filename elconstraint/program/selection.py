"""The cut-off that gives the positive decision to a set share of the rows."""

from dataclasses import dataclass

import numpy as np

from ..base.blocks import Array, Blocks
from ..data.spread import Distribution, distribution, pool

BINS, REACH = 4096, 8.0  # of arcsinh(margin), which is fine near zero and still holds margins of 1,000
TIED = 1e-9  # margins this close may change places by rounding, so no cut goes between them
FURTHEST = 30  # a cut beyond this has no probability to be saved as


@dataclass(frozen=True)
class Selection:
    """`rate` is the share of the rows' weight, `mass`, that is selected."""

    rate: float
    mass: Blocks[Array | None]

    def cut(self, margins: Blocks[Array]) -> float:
        """Midway between the two margins at which the share above is nearest to the rate.

        A histogram finds the neighbourhood, and only its rows are gathered and sorted.
        """
        bins = margins.map(_bins).keep()
        by_bin = bins.sum(lambda block, mass: np.bincount(block, mass, BINS), self.mass)
        filled = np.flatnonzero(by_bin)
        wanted = (1 - self.rate) * by_bin.sum()
        middle = np.searchsorted(np.cumsum(by_bin[filled]), wanted)
        low, high = filled[[max(middle - 1, 0), min(middle + 1, len(filled) - 1)]]
        values, mass = pool(margins.collect(_between, bins, self.mass, low, high))
        gaps = np.flatnonzero(np.diff(values) > TIED)
        if not len(gaps):  # a constant model selects all or none
            return float(values[0] + (1 if self.rate < 0.5 else -1))
        best = gaps[np.argmin(np.abs(by_bin[:low].sum() + np.cumsum(mass)[gaps] - wanted).round(9))]
        return float(np.clip((values[best] + values[best + 1]) / 2, -FURTHEST, FURTHEST))


def _bins(margins: Array) -> Array:
    return ((np.arcsinh(margins) + REACH) * (BINS / 2 / REACH)).clip(0, BINS - 1).astype(np.intp)


def _between(margins: Array, bins: Array, mass: Array | None, low: int, high: int) -> Distribution:
    inside = (bins >= low) & (bins <= high)
    return distribution(margins[inside], None if mass is None else mass[inside])
