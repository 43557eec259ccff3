"""Equations (5) and (6): the multiplier λ and the statistic T for the hypothesis that a mean is zero."""

from typing import NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks, sum_of_logs, total, weighted
from ..base.linalg import inner, solve_semidefinite

MAX_STEPS = 100


class Sample(NamedTuple):
    """A block of rows for the estimating equation Σ counts · (values − σ · weights) = 0."""

    values: Array  # columns × rows, already multiplied by any sampling weights
    weights: Array | None = None  # what σ is multiplied by in each row
    counts: Array | None = None  # how many identical rows each stands for

    def residuals(self, mean: Array) -> "Sample":
        return self._replace(values=self.values - weighted(mean[:, None], self.weights))

    def column(self, index: int) -> "Sample":
        return self._replace(values=self.values[index : index + 1])

    @property
    def size(self) -> float:
        return total(self.counts, self.values.shape[1])


class Multiplier(NamedTuple):
    lam: Array
    statistic: float


def pseudo_log(u: Array, size: float, counts: Array | None) -> tuple[float, Array, Array]:
    """Owen's log summed over the rows, and each one's slope and curvature, all times `counts`.

    It is quadratic where a row would get a weight above 1. No solution lies there, so this removes the false roots of
    (6) and changes nothing else. A row whose g is 0 for being outside the sample may have a count above `size`.
    """
    floor: float | Array = 1 / size if counts is None else np.where(counts > 0, counts, 1).clip(max=size) / size
    if (u >= floor).all():
        inverse = 1 / u
        log, slope = sum_of_logs(u, counts), inverse
    else:
        inverse = 1 / np.maximum(u, floor)
        below = np.minimum(u * inverse - 1, 0)
        log, slope = float(weighted(below - below * below / 2 - np.log(inverse), counts).sum()), inverse * (1 - below)
    return log, weighted(slope, counts), weighted(-inverse * inverse, counts)


def _dual_sums(sample: Sample, lam: Array, size: float) -> tuple[float, Array, Array, int]:
    g, _, counts = sample
    tilt = np.dot(lam, g)
    log, slope, curvature = pseudo_log(1 + tilt, size, counts)
    return log, g @ slope, -inner(g * curvature, g), int(np.count_nonzero(weighted(tilt, counts) < 0))


def solve_multiplier(sample: Blocks[Sample], size: float, start: Array) -> Multiplier:
    """Maximise Σ log(1 + λ'g) by damped Newton steps. T is infinite where 0 is outside the hull of the g."""
    lam, length = start, 1.0
    value, gradient, information, negatives = sample.sum(_dual_sums, lam, size)
    if not value >= 0 and lam.any():
        return solve_multiplier(sample, size, np.zeros_like(lam))
    for _ in range(MAX_STEPS):
        if negatives == 0 and value > 0:  # λ separates every row from 0
            break
        step = solve_semidefinite(information, gradient)
        gain = float(step @ gradient)
        if gain < 1e-15 * (1 + value):
            # On the hull's edge the steps also die out, but there the weights fall short of 1.
            if abs(lam @ gradient) > 1e-4 * (1 + value) ** 0.5:
                break
            return Multiplier(lam + step, max(2 * value + gain, 0.0))
        longest = min(2 * length, 1.0)  # far from the hypothesis a full step fails time after time
        for length in longest * 0.25 ** np.arange(20):
            trial = sample.sum(_dual_sums, lam + length * step, size)
            if trial[0] >= value or gain < 1e-7 * (1 + value):  # a tiny gain is lost in rounding
                break
        lam = lam + length * step
        value, gradient, information, negatives = trial
    return Multiplier(lam, np.inf)
