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
from ..constraints.conditions import Box, Condition, Likelihood
from ..el import Sample
from ..fairness.moments import Moment, gathered
from .classes import JointLikelihood

ANGLES = np.pi / 2 * 0.6 ** np.arange(14)  # of the polygon's corners, from the present direction
DUST = 1e-7  # margins that have shrunk to this share of their first range are the constant model's


def linear_sums(margins: Any, condition: Condition, moments: list[Moment], anchor: Array, mix: Array) -> Any:
    """mix · Σ g for the columns of `moments` and the condition's score, to first order in the margins."""
    blocks = [gathered(moment.rows) for moment in moments]
    by_score = np.vstack([weighted(np.asarray(rows.columns), rows.counts) for rows in blocks])
    if isinstance(condition, JointLikelihood):
        sums, by_margin = condition.tangent(by_score, anchor)
    else:
        scores = condition.score(anchor)
        sums, by_margin = by_score @ scores, by_score * condition.score.slope(scores)
    return (mix @ by_margin) @ margins + mix @ (sums - by_margin @ anchor)


class Approximation:
    """One condition's stand-ins along a sequence of solves."""

    def __init__(self, margins: Any, condition: Condition) -> None:
        self.margins, self.condition = margins, condition
        self.tighter = 0.0 if condition.is_convex else 1e-5  # the share given up so that solver noise ends inside
        self._dust = 0.0
        self._position: Any = None  # where in the region the last solve put Σ g
        self._duals: list[tuple[Any, Array]] = []  # each constraint, and the matrix from its duals to those of Σ g

    def excess(self) -> float:
        """At the variables' values. T has no scale, so it would read a pattern into a constant model's noise."""
        if self.is_constant(self.margins.value):
            return 0.0
        return self.condition.excess(self.condition.scores_of(self.margins.value))

    def is_constant(self, margins: Array) -> bool:
        """Whether the sequence has slid into the tip of the test's cone, where no other model is in reach."""
        return self.condition.holds_at_zero and np.ptp(margins) < self._dust

    def holds_back(self, value: float) -> bool:
        """Whether the stand-in binds where the condition does not, so that the last point is no optimum under it."""
        pull = sum(np.abs(each.dual_value).sum() for each, _ in self._duals if each.dual_value is not None)
        has_room = self.excess() < -1e-3 and (isinstance(self.condition, Likelihood) or self.tighter > 1e-3)
        return has_room and pull > 1e-5 * abs(value)

    def constraints(self, anchor: Array, slack: Any = 0) -> list[Any]:
        """`slack` is added to each column's sum, in standard errors."""
        if isinstance(self.condition, Box):
            return self._box(self.condition.lower, self.condition.upper, anchor, slack)
        return self._region(self.condition, anchor, slack)

    def multipliers(self) -> Array:
        """As `fitting.prices.multipliers`, in the objective's units. NaN where the solver gives no duals."""
        condition = self.condition
        if any(constraint.dual_value is None for constraint, _ in self._duals):
            return np.full(1, np.nan)
        nu = sum((to_sums @ each.dual_value for each, to_sums in self._duals), np.zeros(len(condition.names)))
        if isinstance(condition, Box):
            return nu * condition.sizes
        # T's gradient is 2λ' times that of the reweighted Σ g, so ν = 2·multiplier·λ.
        scores = condition.scores_of(self.margins.value)
        lam, variance = condition.solve(scores).lam, condition.sample(scores).sum(_sum_and_variance)[1]
        return np.array([max(nu @ variance @ lam, 0) / (2 * lam @ variance @ lam) if lam.any() else 0.0])

    def _box(self, lower: Array, upper: Array, anchor: Array, slack: Any) -> list[Any]:
        condition = self.condition
        error = condition.spreads * np.sqrt(condition.sizes)  # rows in units of a standard error suit every solver
        mix = np.diag(1 / error)
        sums = linear_sums(self.margins, condition, condition.moments, anchor, mix) + slack
        lower, upper = lower * condition.sizes / error, upper * condition.sizes / error
        equal, inset = lower == upper, self.tighter * np.nan_to_num(upper - lower, posinf=2) / 2
        self._duals = [(sums[equal] == upper[equal], mix[:, equal])] if equal.any() else []
        for sign, limit in ((1, upper), (-1, lower)):
            if (held := ~equal & np.isfinite(limit)).any():
                self._duals.append((sign * sums[held] <= (sign * limit - inset)[held], sign * mix[:, held]))
        return [constraint for constraint, _ in self._duals]

    def _region(self, condition: Likelihood, anchor: Array, slack: Any) -> list[Any]:
        self._dust = self._dust or DUST * np.ptp(anchor)
        scores = condition.scores_of(anchor)
        total, variance = condition.sample(scores).sum(_sum_and_variance)
        whiten = inverse_root(variance)
        if whiten.shape[1] < len(variance) or self.is_constant(anchor):  # it has no region, so ask for the centre
            centre = np.zeros(len(variance)) if condition.offset is None else condition.offset
            return self._box(centre, centre, anchor, slack)
        if self._position is not None and self._position.value is not None:
            total = self._position.value
        elif (test := condition.solve(scores)).statistic < 2 * condition.bound:
            total = variance @ test.lam  # near the edge, the anchor's own weights are the best guess
        direction = whiten.T @ total
        frame = np.linalg.qr(np.column_stack([direction, np.eye(len(direction))]))[0]
        direction = frame[:, 0] * (np.sign(frame[:, 0] @ direction) or 1)

        bound = condition.bound * (1 - self.tighter)
        implied = replace(condition, bound=bound).implied(scores, whiten @ direction)
        sums = linear_sums(self.margins, condition, implied.moments, anchor, whiten.T)
        arcs = [
            np.cos(a) * direction + sign * np.sin(a) * side for side in frame.T[1:] for sign in (1, -1) for a in ANGLES
        ]
        moves = np.sqrt(bound) * (np.array([-direction, *arcs]) - direction)
        shares = cp.Variable(len(moves), nonneg=True)
        self._position = variance @ whiten @ (np.sqrt(bound) * direction + shares @ moves)
        equation = sums + slack - shares @ moves == whiten.T @ (implied.upper * implied.sizes)
        self._duals = [(equation, whiten)]
        return [equation, cp.sum(shares) <= 1]


def _sum_and_variance(sample: Sample) -> tuple[Array, Array]:
    counted = weighted(sample.values, sample.counts)
    return counted.sum(axis=1), counted @ sample.values.T
