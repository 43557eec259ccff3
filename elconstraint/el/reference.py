"""What the statistic T is compared with: the paper's χ², or a distribution corrected for a small sample."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from ..base.blocks import Array, Blocks, total, weighted
from ..base.linalg import DEPENDENT, inverse_root
from .dual import Sample

MAX_SKEW_WORK = 2e9  # third moments cost rows × columns³, and leaving them out only makes the test cautious


def chi2_bound(alpha: float, df: int) -> float:
    """The upper α quantile of χ²: infinite at α = 0, zero at α = 1."""
    return float(chdtri(df, alpha)) if df else np.inf


def chi2_p_value(statistic: float, df: int) -> float:
    return float(chdtrc(df, statistic)) if df else float(statistic == 0)


class Reference(NamedTuple):
    """T / scale is taken as Hotelling's T² on `size` rows: a multiple of F, and χ² in the limit."""

    scale: float = 1.0
    size: float = np.inf

    def p_value(self, statistic: float, df: int) -> float:
        if self.size == np.inf or not df:
            return chi2_p_value(statistic / self.scale, df)
        return float(fdtrc(df, self.size - df, statistic / self._per_f(df))) if self.size > df else 1.0

    def bound(self, alpha: float, df: int) -> float:
        if self.size == np.inf or not df:
            return self.scale * chi2_bound(alpha, df)
        return self._per_f(df) * float(fdtri(df, self.size - df, 1 - alpha)) if self.size > df else np.inf

    def _per_f(self, df: int) -> float:
        return self.scale * df * (self.size - 1) / (self.size - df)


def scatter(sample: Sample, mean: Array) -> Array:
    residuals = sample.residuals(mean).values
    return weighted(residuals, sample.counts) @ residuals.T


def _shape_sums(sample: Sample, mean: Array, whiten: Array, skew: bool) -> tuple[float, Array]:
    z = np.dot(whiten.T, sample.residuals(mean).values)
    counted = weighted(z, sample.counts)
    third = [(counted * row) @ z.T for row in z] if skew else []
    return float((counted * z).sum(axis=0) @ (z * z).sum(axis=0)), np.array(third)


def bartlett(sample: Blocks[Sample], estimate: Array) -> Reference:
    """The F distribution, with the factor by which kurtosis and skew raise the mean of T."""
    size, second = sample.sum(lambda block: (block.size, scatter(block, estimate)))
    whiten = inverse_root(second, DEPENDENT)
    fourth, third = sample.sum(_shape_sums, estimate, whiten, size * len(whiten) ** 3 <= MAX_SKEW_WORK)
    return Reference(1 + float(fourth / 2 - np.sum(third**2) / 3) / max(whiten.shape[1], 1), size)


def _left_out(sample: Sample, estimate: Array, mass: float) -> Sample:
    share = (1.0 if sample.weights is None else sample.weights) / mass
    return sample._replace(values=sample.residuals(estimate).values / (1 - np.minimum(share, 0.5)))


def totals(sample: Sample) -> tuple[float, float, Array]:
    """The number of rows, and the denominator and numerators of the estimate."""
    values, weights, counts = sample
    mass = total(counts if weights is None else weighted(weights, counts), values.shape[1])
    return sample.size, mass, weighted(values, counts).sum(axis=1)


def jackknife(sample: Blocks[Sample]) -> Blocks[Sample]:
    """Pseudo-values with the same estimate: each residual is taken from the estimate made without its row."""
    _, mass, sums = sample.sum(totals)
    residuals = sample.map(_left_out, sums / mass, mass)
    _, _, drift = residuals.sum(totals)
    return residuals.map(Sample.residuals, (drift - sums) / mass).keep()
