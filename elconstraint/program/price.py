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
    constraint, leverage = applied.constraint, 1.0
    is_range = isinstance(condition, Box) and (condition.lower < condition.upper).all()
    if is_range or isinstance(applied.score, Decision):
        score = applied.at_cut(getattr(condition.score, "cut", None)).score
        found = covariances(condition.moments, margins.map(score))
    if isinstance(applied.score, Decision):
        # A test has one multiplier for all its columns, and each pulls about as its covariance stands out.
        leverage = _leverage(
            condition, multipliers / condition.sizes if is_range else found / condition.spreads**2, margins
        )
    if is_range:
        # The covariances that bind shrink in step with the constraint's room, whatever its bound is measured in.
        step, sides = 1e-6 * abs(check.bound), (check.measure, check.statistic)
        wide, narrow = (constraint.room_used(Check(*sides, check.bound + h, True, True)) for h in (step, -step))
        multipliers = multipliers * found * np.log(np.divide(narrow, wide)) / (2 * step)
    return constraint.price(multipliers / leverage, check)


def _leverage(condition: Condition, pulls: Array, margins: Blocks[Array]) -> float:
    """How far the decisions move through their region, as their stand-in moves through its own.

    Tightening shifts the margins of the groups that bind, by the columns' `pulls`. Decisions follow at the
    density of those margins at the cut-off, and the sigmoid at its mean slope. A test also measures each of the two
    in its own standard error.
    """
    score, is_box = condition.score, isinstance(condition, Box)
    assert isinstance(score, Sigmoid)
    rows, first, second = margins.sum(lambda z: (len(z), z.sum(), z @ z))
    kernel = Sigmoid(max(SHARPNESS / np.sqrt(second / rows - (first / rows) ** 2), SHARPNESS / 2), score.cut)
    parts = zip(condition.moments, condition.split(pulls), strict=True)
    sums = sum(moment.rows.sum(_slope_sums, margins, own, score, kernel) for moment, own in parts)
    total, slope, density, smooth, smooth_squared, hard = np.asarray(sums)
    spreads = np.sqrt((smooth_squared - smooth**2 / total) / (hard - hard**2 / total))
    return float(density / slope * (1 if is_box else spreads))


def _slope_sums(rows: MomentRows, margins: Array, pulls: Array, score: Sigmoid, kernel: Sigmoid) -> Array:
    weights, smooth = weighted((pulls @ rows.columns) ** 2, rows.counts), score(margins)
    quantities = score.slope(smooth), kernel.slope(kernel(margins)), smooth, smooth**2, margins > score.cut
    return np.array([weights.sum(), *(weights @ each for each in quantities)])
