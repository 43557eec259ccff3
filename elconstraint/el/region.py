"""The edge of the confidence region (7): how far reweighting the rows within T ≤ bound can move a mean."""

import numpy as np

from ..base.blocks import Array, Blocks, total, weighted
from .dual import Sample


def _along(sample: Sample, direction: Array, centre: float) -> Sample:
    values = np.dot(direction, sample.values)
    return sample._replace(values=values - (centre if sample.weights is None else centre * sample.weights))


def _first_sums(line: Sample) -> tuple[float, float]:
    return total(line.counts, len(line.values)), float(weighted(line.values, line.counts).sum())


def _deviations(line: Sample, mean: float) -> Sample:
    deviations = line.values - mean
    return line._replace(values=deviations if line.counts is None else deviations * (line.counts > 0))


def _extent(line: Sample) -> tuple[float, float]:
    return float(weighted(line.values, line.counts) @ line.values), float(line.values.min(initial=0))


def _tilt_sums(line: Sample, tilt: float) -> Array:
    u = 1 + tilt * line.values
    ratio = line.values / u
    counted = weighted(ratio, line.counts)
    return np.array([weighted(np.log(u), line.counts).sum(), counted.sum(), counted @ ratio])


def extreme_weights(sample: Blocks[Sample], direction: Array, bound: float, centre: float = 0) -> Blocks[Array]:
    """The weights within `bound` that minimise the mean of direction'values − centre·weights.

    They are proportional to 1 / (1 + tilt·x), x being that quantity centred, so one number is sought.
    """
    line = sample.map(_along, direction, centre)
    size, line_sum = line.sum(_first_sums)
    line = line.map(_deviations, line_sum / size).keep()
    squares, lowest = np.transpose(line.collect(_extent))
    tilt = 0.0
    if lowest.min() < 0 and bound > 0:
        tilt = _solve_tilt(line, size, bound, np.sqrt(bound / squares.sum()), -1 / lowest.min())
    return line.map(lambda block: weighted(1 / (1 + tilt * block.values), block.counts))


def _solve_tilt(line: Blocks[Sample], size: float, bound: float, guess: float, high: float) -> float:
    """Newton's method on √T, which is nearly linear, kept inside (0, high)."""
    low, tilt = 0.0, min(guess, high / 2)
    for _ in range(100):
        logs, first, second = line.sum(_tilt_sums, tilt)
        shortfall = -tilt * first / size
        statistic = 2 * logs + 2 * size * np.log1p(shortfall)
        slope = 2 * first - 2 * (first - tilt * second) / (1 + shortfall)
        low, high = (tilt, high) if statistic < bound else (low, tilt)
        following = np.nan
        if statistic > 0 and slope > 0:
            following = tilt + 2 * (np.sqrt(statistic * bound) - statistic) / slope
        if abs(statistic - bound) < 1e-6 * bound and low <= following <= high:
            return float(following)
        tilt = following if low < following < high else (low + high) / 2
        if not low < tilt < high:
            break
    return low


def _reweighted(sample: Sample, weights: Array) -> tuple[Array, float]:
    return sample.values @ weights, float(weighted(weights, sample.weights).sum())


def confidence_limit(sample: Blocks[Sample], estimate: Array, direction: Array, bound: float) -> Array:
    """The point σ of the region { σ : T(σ) ≤ bound } at which direction'σ is least."""
    point = estimate
    is_ratio = any(sample.collect(lambda block: block.weights is not None))
    # A ratio of two reweighted sums is minimised by Dinkelbach's iteration; a plain mean needs one round.
    for _ in range(50 if is_ratio else 1):
        previous = float(direction @ point)
        numerator, denominator = sample.sum(_reweighted, extreme_weights(sample, direction, bound, previous))
        point = numerator / denominator
        if abs(direction @ point - previous) <= 1e-6 * abs(direction @ (point - estimate)):
            break
    return point
