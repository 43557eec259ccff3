"""Linear constraints that stand in for a fairness condition near some margins, the anchor.

For row weights p with −2 Σ log(n p) ≤ χ², the constraint Σ p g = 0 is linear and implies (8)'s. The weights
are those that move the covariance furthest towards zero. With several columns the best direction is not
known beforehand, so Σ p g may also move within a polygon inscribed in the region and drawn finest near the
present direction. All of it is linear, which leaves the choice of solver to the user.
"""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..base.blocks import Array, weighted
from ..base.linalg import inverse_root
from ..constraints.conditions import Box, Condition
from ..el import Sample
from ..fairness.moments import gathered

ANGLES = np.pi / 2 * 0.6 ** np.arange(14)


def _linearised(margins: Any, box: Box, anchor: Array, mix: Array) -> Any:
    """mix · Σ g, to first order in the margins."""
    blocks = [gathered(moment.rows) for moment in box.moments]
    by_score, h = mix @ np.vstack([weighted(rows.columns, rows.counts) for rows in blocks]), box.score(anchor)
    by_margin = by_score * box.score.slope(h)
    return by_margin @ margins + (by_score @ h - by_margin @ anchor)


def box_constraints(margins: Any, box: Box, anchor: Array, tighter: float, slack: Any = 0) -> list[Any]:
    error = box.spreads * np.sqrt(box.sizes)  # rows in units of a standard error suit every solver
    sums = _linearised(margins, box, anchor, np.diag(1 / error)) + slack
    lower, upper = box.lower * box.sizes / error, box.upper * box.sizes / error
    equal, inset = lower == upper, tighter * (upper - lower) / 2
    equalities = [sums[equal] == upper[equal]] if equal.any() else []
    ranges = (
        [sums[~equal] >= (lower + inset)[~equal], sums[~equal] <= (upper - inset)[~equal]] if not equal.all() else []
    )
    return equalities + ranges


class Approximation:
    def __init__(self, margins: Any, condition: Condition) -> None:
        self.margins, self.condition = margins, condition
        self.tighter = 1e-5  # the share of the bound given up so that solver noise ends inside it
        self._position: Any = None  # where in the region the last solve put Σ g

    def constraints(self, anchor: Array, slack: Any = 0) -> list[Any]:
        if isinstance(self.condition, Box):
            return box_constraints(self.margins, self.condition, anchor, self.tighter, slack)
        scores = self.condition.scores_of(anchor)
        total, variance = self.condition.sample(scores).sum(_sum_and_variance)
        whiten = inverse_root(variance)
        if whiten.shape[1] < len(variance):  # the constant model has no region, so ask for zero covariance
            zero = np.zeros(len(variance))
            return box_constraints(
                self.margins, Box(self.condition.moments, self.condition.score, zero, zero), anchor, 0, slack
            )
        known = self._position is not None and self._position.value is not None
        direction = whiten.T @ (self._position.value if known else total)
        frame = np.linalg.qr(np.column_stack([direction, np.eye(len(direction))]))[0]
        direction = frame[:, 0] * (np.sign(frame[:, 0] @ direction) or 1)

        bound = self.condition.bound * (1 - self.tighter)
        implied = replace(self.condition, bound=bound).implied(scores, whiten @ direction)
        sums = _linearised(self.margins, implied, anchor, whiten.T)
        arcs = [
            np.cos(a) * direction + sign * np.sin(a) * side for side in frame.T[1:] for sign in (1, -1) for a in ANGLES
        ]
        moves = np.sqrt(bound) * (np.array([-direction, *arcs]) - direction)
        shares = cp.Variable(len(moves), nonneg=True)
        self._position = variance @ whiten @ (np.sqrt(bound) * direction + shares @ moves)
        return [sums + slack == shares @ moves, cp.sum(shares) <= 1]


def _sum_and_variance(sample: Sample) -> tuple[Array, Array]:
    counted = weighted(sample.values, sample.counts)
    return counted.sum(axis=1), counted @ sample.values.T
