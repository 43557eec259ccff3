"""From the multipliers of a condition to the price of the constraint behind it, in the units of that one's bound."""

import numpy as np

from ..base.blocks import Array, Blocks, weighted
from ..checks import Check, ConstraintResult
from ..constraints.conditions import Box, Condition
from ..fairness.moments import MomentRows, covariances
from ..fairness.scores import Decision, Sigmoid
from .applied import AppliedConstraint

SHARPNESS = 7  # over the margins' spread: this sigmoid's slope is a kernel a quarter as wide as they are


@np.errstate(all="ignore")
def price_of(
    applied: AppliedConstraint,
    condition: Condition,
    multipliers: Array,
    check: Check | ConstraintResult,
    margins: Blocks[Array],
) -> float:
    """The rise in the objective for each unit by which `check.bound` is tightened."""
    if not multipliers.any():
        return 0.0
    constraint, direction = applied.constraint, multipliers
    if isinstance(condition, Box) and (condition.lower < condition.upper).all():
        # The covariances that bind shrink in step with the constraint's room, whatever its bound is measured in.
        score = applied.at_cut(getattr(condition.score, "cut", None)).score
        binding = covariances(condition.moments, margins.map(score))
        step, sides = 1e-6 * abs(check.bound), (check.measure, check.statistic)
        wide, narrow = (constraint.room_used(Check(*sides, check.bound + h, True, True)) for h in (step, -step))
        multipliers = multipliers * binding * np.log(np.divide(narrow, wide)) / (2 * step)
    if isinstance(applied.score, Decision) and np.isfinite(multipliers).all():
        multipliers = multipliers / _leverage(condition, direction, margins)
    return constraint.price(multipliers, check)


def _leverage(condition: Condition, multipliers: Array, margins: Blocks[Array]) -> float:
    """How far the decisions move through their region, as their stand-in moves through its own.

    Tightening shifts the margins of the groups that bind. Decisions follow at the density of those margins at the
    cut-off, and the sigmoid at its mean slope. A test also measures each of the two in its own standard error.
    """
    score, is_box = condition.score, isinstance(condition, Box)
    assert isinstance(score, Sigmoid)
    rows, first, second = margins.sum(lambda z: (len(z), z.sum(), z @ z))
    kernel = Sigmoid(max(SHARPNESS / np.sqrt(second / rows - (first / rows) ** 2), SHARPNESS / 2), score.cut)
    # A test has one multiplier, so its columns count alike.
    weights = (multipliers / condition.sizes) ** 2 if is_box else 1 / (condition.sizes * condition.spreads**2)
    parts = zip(condition.moments, condition.split(weights), strict=True)
    sums = sum(moment.rows.sum(_slope_sums, margins, own, score, kernel) for moment, own in parts)
    total, slope, density, smooth, smooth_squared, hard = np.asarray(sums)
    spreads = np.sqrt((smooth_squared - smooth**2 / total) / (hard - hard**2 / total))
    return float(density / slope * (1 if is_box else spreads))


def _slope_sums(rows: MomentRows, margins: Array, by_column: Array, score: Sigmoid, kernel: Sigmoid) -> Array:
    weights, smooth = weighted(by_column @ rows.columns**2, rows.counts), score(margins)
    quantities = score.slope(smooth), kernel.slope(kernel(margins)), smooth, smooth**2, margins > score.cut
    return np.array([weights.sum(), *(weights @ each for each in quantities)])
