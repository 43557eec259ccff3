"""Smooth fairness conditions, met by a sequence of convex problems."""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from ..base.blocks import Array
from .anchor import first_anchor
from .approximation import Approximation
from .convex import INFEASIBLE, SOLVED, ConvexSolver

MAX_SOLVES = 100
SETTLED = 1e-6  # the relative change in the objective at which the sequence ends
STILL = SETTLED**0.5  # the relative move of the margins that is worth about as much


class ConvexSequence:
    """Solve `objective` under the convex `constraints` and the conditions. The answer is left in the variables."""

    def __init__(
        self, convex: ConvexSolver, objective: Any, constraints: list[Any], approximations: Sequence[Approximation]
    ) -> None:
        self.convex, self.objective, self.constraints = convex, objective, constraints
        self.approximations = approximations
        self.relaxed: float | None = None  # the optimum without the conditions, if that was solved
        self.is_proved = all(each.condition.is_convex for each in approximations)  # whether the status is global

    def run(self, anchors: list[Array] | None, max_solves: int, visit: Callable[[], None] = lambda: None) -> str:
        """The status. Without `anchors`, begin with the conditions left out. `visit` is called after each solve."""
        last = len(self.convex.trace) + max_solves
        if self.is_proved:
            status = self._solve([np.zeros(each.margins.size) for each in self.approximations])
            self.relaxed = self.objective.value if status in SOLVED and not self.approximations else None
            visit()
            return status
        if anchors is None:
            status = self.convex.solve(self.objective, self.constraints, "without fairness")
            visit()
            known = status in SOLVED and all(each.margins.value is not None for each in self.approximations)
            self.relaxed = self.objective.value if known else None
            self.is_proved = status in INFEASIBLE or (known and max(a.excess() for a in self.approximations) <= 0)
            if self.is_proved or status == cp.USER_LIMIT:
                return status
            anchors = [
                first_anchor(each.margins, each.condition) if known else np.zeros(each.margins.size)
                for each in self.approximations
            ]

        value, violation, pace, last_move = np.inf, np.inf, 1.0, None
        while len(self.convex.trace) < last:
            status = self._solve(anchors)
            visit()
            if status in INFEASIBLE:
                previous, (status, violation) = violation, self._restore(anchors)
                if status not in SOLVED or violation > 0.99 * previous:
                    return cp.INFEASIBLE_INACCURATE if status in SOLVED else status
                anchors = [each.margins.value for each in self.approximations]
                continue
            if status not in SOLVED:
                return cp.UNBOUNDED_INACCURATE if status == cp.UNBOUNDED else status  # only the stand-in is known to be
            moves = [each.margins.value - anchor for each, anchor in zip(self.approximations, anchors, strict=True)]
            previous, value = value, self.objective.value
            # A long sequence is one that solver noise or a kink keeps from settling, so it is asked less.
            patience = 10 ** (max(len(self.convex.trace) - (last - max_solves) - 20, 0) / 20)
            settled = abs(value - previous) <= SETTLED * patience * max(abs(value), 1e-3)
            # Margins that stay at their anchors, where the stand-ins are exact, need no second solve as proof.
            still = previous == np.inf and all(
                np.mean(move**2) <= STILL**2 * anchor.var() for move, anchor in zip(moves, anchors, strict=True)
            )
            if settled or still:
                excesses = [each.excess() for each in self.approximations]
                if max(excesses) <= 0:
                    held_back = any(each.holds_back(value) for each in self.approximations)
                    if settled or not held_back:
                        return cp.OPTIMAL_INACCURATE if held_back else status
                for approximation, excess in zip(self.approximations, excesses, strict=True):
                    approximation.tighter = min(approximation.tighter + settled * max(excess, 0), 0.5)
            move = np.concatenate(moves)
            pace, last_move = _aitken(pace, last_move, move), move
            anchors = [anchor + pace * each for anchor, each in zip(anchors, moves, strict=True)]
        return cp.USER_LIMIT

    def _solve(self, anchors: list[Array]) -> str:
        linear = [c for each, at in zip(self.approximations, anchors, strict=True) for c in each.constraints(at)]
        return self.convex.solve(self.objective, self.constraints + linear, "convex problem")

    def _restore(self, anchors: list[Array]) -> tuple[str, float]:
        """An approximation can be infeasible where the constraint is not, so come as near to it as possible."""
        slacks = [cp.Variable(len(each.condition.names)) for each in self.approximations]
        parts = zip(self.approximations, anchors, slacks, strict=True)
        linear = [c for each, anchor, slack in parts for c in each.constraints(anchor, slack)]
        violation = cp.Minimize(cp.norm1(cp.hstack(slacks)))
        return self.convex.solve(violation, self.constraints + linear, "nearest to feasible"), violation.value


def _aitken(pace: float, last_move: Array | None, move: Array) -> float:
    """How far to move the anchor: less where the sequence oscillates, more where it creeps."""
    if last_move is None or not (change := move - last_move).any():
        return pace
    return float(np.clip(-pace * (last_move @ change) / (change @ change), 0.05, 1.5))
