"""The confidence interval of one column: the two σ at which T(σ) meets its bound."""

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from .dual import Sample
from .reference import scatter, totals
from .region import confidence_limit

NEWTON_STEPS = 12


def confidence_interval(sample: Blocks[Sample], estimate: float, bound: float) -> tuple[float, float]:
    if bound == np.inf:
        return -np.inf, np.inf
    centre = np.array([estimate])
    (_, mass, _), squares = sample.sum(lambda block: (totals(block), scatter(block, centre).item()))
    ends = []
    for side in (-1.0, 1.0):
        reach = side * (bound * squares) ** 0.5
        end = _newton(sample, estimate, bound, reach / mass, -reach / squares) if reach else None
        ends.append(confidence_limit(sample, centre, np.array([-side]), bound).item() if end is None else end)
    return ends[0], ends[1]


def _edge_sums(sample: Sample, point: float, lam: float) -> Array:
    values, weights, counts = sample
    g = values[0] - (point if weights is None else point * weights)
    u = 1 + lam * g
    if u.min(initial=1) <= 0:
        return np.full(5, np.nan)
    inverse = 1 / u
    counted = weighted(inverse, counts)
    pull, lever = counted * g, weighted(counted, weights)
    logs = weighted(np.log(u), counts).sum()
    return np.array([logs, counted @ g, pull @ (g * inverse), lever.sum(), lever @ inverse])


def _newton(sample: Blocks[Sample], estimate: float, bound: float, step: float, turn: float) -> float | None:
    """Solve (5) = bound and (6) together, from Wald's limit. Fast, but a few rows can defeat it: then None."""
    point, lam, side = estimate, 0.0, step
    for _ in range(NEWTON_STEPS):
        logs, first, second, lever, bent = sample.sum(_edge_sums, point + step, lam + turn).tolist()
        if not second > 0:  # some row was given a negative weight
            step, turn = step / 2, turn / 2
            continue
        point, lam = point + step, lam + turn
        slope = first * bent / second + lam * lever
        if not slope * side < 0 < (point - estimate) * side:
            return None
        step = (logs + first * first / second - bound / 2) / slope
        turn = (first - bent * step) / second
        if abs(step) < 1e-5 * abs(point - estimate) and abs(turn) < 1e-5 * abs(lam):
            return point + step
    return None
