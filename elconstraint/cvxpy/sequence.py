"""solve(method="elconstraint"): a non-convex fairness constraint as a sequence of convex problems."""

import time
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats
from cvxpy.reductions.solution import Solution, failure_solution

from ..base.blocks import Array
from .anchor import first_anchor
from .approximation import Approximation
from .constrain import NonConvexFairness
from .convex import SOLVED, ConvexSolver

SETTLED = 1e-6  # the relative change in the objective at which the sequence ends
INFEASIBLE = (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE)


def solve(
    problem: Any, solver: str | None = None, *, time_limit: float | None = None, max_solves: int = 100, **options: Any
) -> float:
    """Other keywords go to each convex solve. A limit that is hit leaves the status `user_limit`."""
    convex = ConvexSolver(solver, options, time.monotonic() + (np.inf if time_limit is None else time_limit))
    status = _Sequence(problem, convex).run(max_solves)
    values = {variable.id: variable.value for variable in problem.variables()}
    has_point = status in cp.settings.SOLUTION_PRESENT and all(value is not None for value in values.values())
    problem.unpack(Solution(status, None, values, {}, {}) if has_point else failure_solution(cp.INFEASIBLE))
    if not has_point:
        problem._status, problem._value = status, failure_solution(status).opt_val
        if problem._value is not None and isinstance(problem.objective, cp.Maximize):
            problem._value *= -1
    extra = {"solves": convex.solves, "out_of_time": convex.out_of_time}
    problem._solver_stats = SolverStats(convex.name, convex.seconds, None, convex.iterations, extra)
    return problem.value


class _Sequence:
    def __init__(self, problem: Any, convex: ConvexSolver) -> None:
        self.objective, self.convex = problem.objective, convex
        self.marks = [each for each in problem.constraints if isinstance(each, NonConvexFairness)]
        self.others = [each for each in problem.constraints if not isinstance(each, NonConvexFairness)]
        self.approximations = [Approximation(mark.args[0], mark.condition) for mark in self.marks]

    def run(self, max_solves: int) -> str:
        if self.marks and all(mark.start is not None for mark in self.marks):
            anchors = [mark.start for mark in self.marks]
        else:
            status = self.convex.solve(self.objective, self.others)
            if not self.marks or status in (*INFEASIBLE, cp.USER_LIMIT):
                return status
            known = status in SOLVED and all(mark.args[0].value is not None for mark in self.marks)
            if known and max(self._excesses()) <= 0:
                return status
            anchors = [first_anchor(m.args[0], m.condition) if known else np.zeros(m.args[0].size) for m in self.marks]

        value, violation, pace, last_move = np.inf, np.inf, 1.0, None
        while self.convex.solves < max_solves:
            status = self.convex.solve(self.objective, self.others + self._linear(anchors))
            if status in INFEASIBLE:
                status, previous, violation = self._restore(anchors), violation, self.convex.value
                if status not in SOLVED or violation > 0.99 * previous:
                    return cp.INFEASIBLE_INACCURATE if status in SOLVED else status
                anchors = self._margins()
                continue
            if status not in SOLVED:
                return status
            previous, value = value, self.convex.value
            # A long sequence is one that solver noise or a kink keeps from settling, so it is asked less.
            patience = 10 ** (max(self.convex.solves - 20, 0) / 20)
            if abs(value - previous) <= SETTLED * patience * max(abs(value), 1e-3):
                excesses = self._excesses()
                if max(excesses) <= 0:
                    return status
                for approximation, excess in zip(self.approximations, excesses, strict=True):
                    approximation.tighter = min(approximation.tighter + max(excess, 0), 0.5)
            moves = [new - anchor for new, anchor in zip(self._margins(), anchors, strict=True)]
            move = np.concatenate(moves)
            pace, last_move = _aitken(pace, last_move, move), move
            anchors = [anchor + pace * each for anchor, each in zip(anchors, moves, strict=True)]
        return cp.USER_LIMIT

    def _margins(self) -> list[Any]:
        return [mark.args[0].value for mark in self.marks]

    def _excesses(self) -> list[float]:
        return [m.condition.excess(m.condition.scores_of(m.args[0].value)) for m in self.marks]

    def _linear(self, anchors: list[Any], slacks: list[Any] | None = None) -> list[Any]:
        parts = zip(self.approximations, anchors, slacks or [0] * len(anchors), strict=True)
        return [each for approximation, anchor, slack in parts for each in approximation.constraints(anchor, slack)]

    def _restore(self, anchors: list[Any]) -> str:
        """An approximation can be infeasible where the constraint is not, so come as near to it as possible."""
        slacks = [cp.Variable(len(mark.condition.names)) for mark in self.marks]
        return self.convex.solve(cp.Minimize(cp.norm1(cp.hstack(slacks))), self.others + self._linear(anchors, slacks))


def _aitken(pace: float, last_move: Array | None, move: Array) -> float:
    """How far to move the anchor: less where the sequence oscillates, more where it creeps."""
    if last_move is None or not (change := move - last_move).any():
        return pace
    return float(np.clip(-pace * (last_move @ change) / (change @ change), 0.05, 1.5))
