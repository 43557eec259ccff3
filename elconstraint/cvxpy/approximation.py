"""Linear constraints that stand in for a fairness condition near some margins, the anchor.

For row weights p with −2 Σ log(n p) ≤ χ², the constraint Σ p g = 0 is linear and implies (8)'s. The weights
are those that move the covariance furthest towards zero. With several columns the best direction is not
known beforehand, so Σ p g may also move within a polygon inscribed in the region and drawn finest near the
present direction. All of it is linear, which leaves the choice of solver to the user.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from ..blocks import Array, Blocks, weighted
from ..conditions import Box, Condition, Likelihood
from ..el import Sample, extreme_weights
from ..linalg import inverse_root
from ..moments import gathered

ANGLES = np.pi / 2 * 0.6 ** np.arange(14)


def _linearised(margins: Any, condition: Condition, anchor: Array, weights: Array | None, mix: Array) -> Any:
    """mix · Σ weights · g, to first order in the margins. The weights are the rows' counts by default."""
    coefficients = []
    for moment in condition.moments:
        rows = gathered(moment.rows)
        columns = weighted(rows.columns, rows.counts if weights is None else weights)
        coefficients.append(columns - weighted(columns.sum(axis=1, keepdims=True) / moment.size, rows.mass))
    by_score, h = mix @ np.vstack(coefficients), condition.score(anchor)
    by_margin = by_score * condition.score.slope(h)
    return by_margin @ margins + (by_score @ h - by_margin @ anchor)


def box_constraints(margins: Any, box: Box, anchor: Array, tighter: float, slack: Any = 0) -> list[Any]:
    error = box.spreads * np.sqrt(box.sizes)  # rows in units of a standard error suit every solver
    sums = _linearised(margins, box, anchor, None, np.diag(1 / error)) + slack
    lower, upper = box.lower * box.sizes / error, box.upper * box.sizes / error
    equal, inset = lower == upper, tighter * (upper - lower) / 2
    equalities = [sums[equal] == upper[equal]] if equal.any() else []
    ranges = (
        [sums[~equal] >= (lower + inset)[~equal], sums[~equal] <= (upper - inset)[~equal]]
        if not equal.all()
        else []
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
        sample = self._sample(self.condition, anchor)
        counted = weighted(sample.values, sample.counts)
        variance = counted @ sample.values.T
        whiten = inverse_root(variance)
        if whiten.shape[1] < len(variance):  # the constant model has no region, so ask for zero covariance
            zero = np.zeros(len(variance))
            return box_constraints(
                self.margins, Box(self.condition.moments, self.condition.score, zero, zero), anchor, 0, slack
            )
        known = self._position is not None and self._position.value is not None
        direction = whiten.T @ (self._position.value if known else counted.sum(axis=1))
        frame = np.linalg.qr(np.column_stack([direction, np.eye(len(direction))]))[0]
        direction = frame[:, 0] * (np.sign(frame[:, 0] @ direction) or 1)

        bound = self.condition.bound * (1 - self.tighter)
        (weights,) = extreme_weights(Blocks([sample]), whiten @ direction, bound).items
        sums = _linearised(
            self.margins, self.condition, anchor, weights * sample.size / weights.sum(), whiten.T
        )
        arcs = [
            np.cos(a) * direction + sign * np.sin(a) * side
            for side in frame.T[1:]
            for sign in (1, -1)
            for a in ANGLES
        ]
        moves = np.sqrt(bound) * (np.array([-direction, *arcs]) - direction)
        shares = cp.Variable(len(moves), nonneg=True)
        self._position = variance @ whiten @ (np.sqrt(bound) * direction + shares @ moves)
        return [sums + slack == shares @ moves, cp.sum(shares) <= 1]

    @staticmethod
    def _sample(condition: Likelihood, anchor: Array) -> Sample:
        """The g of all moments together."""
        h, blocks = condition.score(anchor), [gathered(moment.rows) for moment in condition.moments]
        values = [rows.sample(h, np.divide(*rows.score_sums(h))).values for rows in blocks]
        return Sample(np.vstack(values), None, blocks[0].counts)
