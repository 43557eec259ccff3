"""Intervals for rates with nearly empty cells, where EL cannot see past the rows that it was given."""

from math import hypot, inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv

from ..base.blocks import Array
from ..el import Posterior
from .joint import FEW

GRID = 2000


class Share(NamedTuple):
    """A rate, and the number of equal and independent rows that it is worth (Korn and Graubard)."""

    rate: float
    size: float

    @property
    def is_sparse(self) -> bool:
        # The slack keeps a cell of exactly FEW rows on one side, whatever the rounding.
        return self.size * min(self.rate, 1 - self.rate) < FEW - 1e-6

    def limits(self, alpha: float) -> tuple[float, float]:
        """Clopper and Pearson's."""
        hits, misses = self.rate * self.size, (1 - self.rate) * self.size
        low = betaincinv(hits, misses + 1, alpha / 2) if hits > 0 else 0
        return float(low), float(betaincinv(hits + 1, misses, 1 - alpha / 2) if misses > 0 else 1)

    def posterior_mass(self) -> Array:
        """Under Jeffreys's prior, in equal steps from 0 to 1."""
        edges = np.linspace(0, 1, GRID + 1)
        return np.diff(betainc(self.rate * self.size + 0.5, (1 - self.rate) * self.size + 0.5, edges))


def gap_limits(group: Share, reference: Share, alpha: float) -> tuple[float, float]:
    """Newcombe's rule: the two rates' margins add in squares."""
    (low, high), (other_low, other_high) = group.limits(alpha), reference.limits(alpha)
    gap = group.rate - reference.rate
    return (
        gap - hypot(group.rate - low, other_high - reference.rate),
        gap + hypot(high - group.rate, reference.rate - other_low),
    )


def ratio_limits(group: Share, reference: Share, alpha: float) -> tuple[float, float]:
    """The ratios ρ at which the same rule puts a limit of group − ρ·reference at zero."""
    inverse = _least_ratio(reference, group, alpha)
    return _least_ratio(group, reference, alpha), 1 / inverse if inverse else inf


def _least_ratio(top: Share, bottom: Share, alpha: float) -> float:
    low, high = top.limits(alpha)[0], bottom.limits(alpha)[1]
    constant, product = low * (2 * top.rate - low), top.rate * bottom.rate
    root = sqrt(max(product**2 - constant * high * (2 * bottom.rate - high), 0))
    return constant / (product + root) if constant else 0.0


def gap_posterior(group: Share, reference: Share) -> Posterior:
    mass = np.convolve(group.posterior_mass(), reference.posterior_mass()[::-1])
    return Posterior(np.arange(1 - GRID, GRID) / GRID, mass)
