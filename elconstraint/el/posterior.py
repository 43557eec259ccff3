"""The Bayesian posterior of one number, with the empirical likelihood exp(−T / 2) as its likelihood."""

from dataclasses import dataclass

import numpy as np

from ..base.blocks import Array, Blocks
from ..base.errors import check_number
from .dual import Sample, solve_multiplier
from .interval import confidence_interval
from .reference import Reference, totals

NODES = 25
TAIL = 30.0  # the T beyond which the posterior's mass, under 1e-7, is left out


@dataclass(frozen=True, repr=False)
class Posterior:
    """A distribution on the evenly spaced `points`, each with its share of the `mass`."""

    points: Array
    mass: Array

    @property
    def mean(self) -> float:
        """The posterior mean."""
        return float(self.points @ self.mass)

    def probability_below(self, value: float) -> float:
        """The probability of lying below `value`."""
        return float(np.interp(value, self.points, self._cumulative(), left=0, right=1))

    def probability_within(self, tolerance: float) -> float:
        """The probability of lying between −tolerance and +tolerance."""
        check_number("tolerance", tolerance, 0, np.inf)
        return self.probability_below(tolerance) - self.probability_below(-tolerance)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The central interval that holds the share `level` of the mass."""
        check_number("level", level, 0, 1, strict=True)
        low, high = np.interp([(1 - level) / 2, (1 + level) / 2], self._cumulative(), self.points)
        return float(low), float(high)

    def __repr__(self) -> str:
        return "Posterior(mean={:.4g}, 95% between {:.4g} and {:.4g})".format(self.mean, *self.interval())

    def _cumulative(self) -> Array:
        return np.cumsum(self.mass) - self.mass / 2


def posterior(sample: Blocks[Sample], reference: Reference) -> Posterior:
    """Under a flat prior. The signed root of T is nearly straight, so a few solves trace all of it."""
    from scipy.interpolate import PchipInterpolator

    size, mass, sums = sample.sum(totals)
    estimate = sums.item() / mass
    low, high = confidence_interval(sample, estimate, TAIL * reference.scale)
    if not low < high:
        return Posterior(np.array([estimate]), np.ones(1))
    nodes, lam, roots = np.linspace(low, high, NODES), np.zeros(1), []
    for node in nodes:
        lam, statistic = solve_multiplier(sample.map(Sample.residuals, np.array([node])), size, lam)
        roots.append(np.sign(node - estimate) * min(statistic / reference.scale, TAIL) ** 0.5)
    points = np.linspace(low, high, 2001)
    likelihood = np.exp(-(PchipInterpolator(nodes, roots)(points) ** 2) / 2)
    return Posterior(points, likelihood / likelihood.sum())
