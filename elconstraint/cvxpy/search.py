"""The search for the best fair point of a user's problem, and what may be claimed for it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from ..base.blocks import Array
from ..constraints.conditions import Condition
from ..fairness.scores import BlockMargins
from ..program.calibration import Calibration, Trial
from ..program.price import price_of
from .approximation import Approximation
from .convex import INFEASIBLE, SOLVED, ConvexSolver
from .fairness import Fairness
from .sequence import ConvexSequence

FEASIBLE = 1e-6  # the violation that one of the user's constraints may have at a point that counts as feasible
SAME = 1e-5  # objectives this close, relatively, are one optimum seen through a solver's noise


class Answer(NamedTuple):
    """A snapshot of the variables and duals."""

    status: str
    cost: float  # the objective, with the sign that makes lower better
    values: list[tuple[Any, Array | None]]
    prices: Sequence[float | None]  # for each fairness constraint


class ConvexSearch:
    """`is_proved` says that the status holds globally, and `is_constant` that the margins ended all alike."""

    def __init__(self, problem: cp.Problem, convex: ConvexSolver, max_solves: int) -> None:
        self.problem, self.convex, self.max_solves = problem, convex, max_solves
        self.marks = [each for each in problem.constraints if isinstance(each, Fairness)]
        self.others = [each for each in problem.constraints if not isinstance(each, Fairness)]
        self.best: Answer | None = None  # of the feasible points seen, the user's start among them
        self.relaxed: float | None = None  # the optimum without fairness, which bounds the one with it
        self.is_proved = self.is_constant = False
        self.free_margins: list[Array] = []  # at that optimum

    def run(self) -> tuple[str, str]:
        """The status, and a warning where it needs one. The answer is left in the variables."""
        self._visit()
        start = self.best
        answer = self._attempt([mark.requirement.anchor for mark in self.marks])
        if start and self._beats(start, answer) and not self.is_proved and answer.status != cp.USER_LIMIT:
            self._restore(start)
            answer = min(answer, self._attempt([mark.margins.value for mark in self.marks]), key=lambda a: a.cost)
        self.is_proved &= answer.status != cp.USER_LIMIT
        self._restore(answer)
        status, doubt = (answer.status, "") if self.is_proved else self._settle(answer)
        if doubt and self.relaxed is not None and (value := self.problem.objective.value) is not None:
            doubt += f" The optimum lies between its {value:.6g} and {self.relaxed:.6g}."
        return status, doubt

    def _settle(self, answer: Answer) -> tuple[str, str]:
        """Put the best feasible point seen in the place of an answer that is worse, and say what is in doubt."""
        best, limited = self.best, answer.status == cp.USER_LIMIT
        if best is None and limited:  # CVXPY counts this status as a solution, so leave no unfair one
            self._restore(answer._replace(values=[(leaf, None) for leaf, _ in answer.values]))
            return answer.status, "The search ended as 'user_limit', with no feasible point yet."
        # A calibration ends anywhere near its bound, so there a better point on the way is no cause for doubt.
        is_calibrated = any(each and each.is_calibrated for each in (m.requirement.applied() for m in self.marks))
        if best and self._beats(best, answer) and not (is_calibrated and answer.status in SOLVED):
            self._restore(best)
            how = "at a worse point" if answer.status in SOLVED else f"as {answer.status!r}"
            doubt = f"The search ended {how}, so this is the best feasible point seen, which may be your start."
            return cp.USER_LIMIT if limited else cp.OPTIMAL_INACCURATE, doubt
        if best and best.cost < answer.cost:  # the answer's duals still serve
            self._restore(answer._replace(values=best.values[: len(self.problem.variables())]))
        if answer.status in SOLVED and self.is_constant:
            return cp.OPTIMAL_INACCURATE, "The only fair model found gives every row the same margin, but for noise."
        if answer.status in SOLVED and self.problem.is_mixed_integer():
            return cp.OPTIMAL_INACCURATE, "With integer variables this point is feasible, but another may be better."
        return answer.status, ""

    def _beats(self, one: Answer, other: Answer) -> bool:
        return one.cost + (0 if self.problem.is_mixed_integer() else SAME) * max(abs(one.cost), 1e-3) < other.cost

    def _attempt(self, anchors: list[Array | None]) -> Answer:
        """A solver that breaks down on the way does not cost the user a feasible point."""
        try:
            return self._find(anchors)
        except cp.SolverError:
            if self.best is None or not self.marks or not self.convex.trace:
                raise
            self.is_proved = False
            return Answer(cp.SOLVER_ERROR, np.inf, [], [None] * len(self.marks))

    def _find(self, anchors: list[Array | None]) -> Answer:
        """Solve under the conditions that are known. If a calibrated constraint then fails, calibrate them all."""
        conditions = [mark.condition() for mark in self.marks]
        answer = self._solve(conditions, anchors)
        applied = {k: mark.requirement.applied() for k, mark in enumerate(self.marks)}
        calibrated = {k: each for k, each in applied.items() if each and each.is_calibrated}
        were_known = any(conditions[k] is not None for k in calibrated)
        if answer.status in SOLVED and all(self.marks[k].check().feasible for k in calibrated):
            self.is_proved &= not were_known
            return answer
        if were_known and answer.status != cp.USER_LIMIT:  # they were calibrated for a model that has since changed
            conditions = [None if k in calibrated else each for k, each in enumerate(conditions)]
            answer = self._solve(conditions, [None] * len(conditions))
        if answer.status not in SOLVED or not calibrated:
            self.is_proved &= not calibrated or answer.status in INFEASIBLE
            return answer._replace(cost=np.inf)
        last = answer

        def trial(answer: Answer) -> Trial:
            return Trial([self.marks[k].blocks().map(BlockMargins) for k in calibrated], answer.cost, answer)

        def solve(stand_ins: list[Condition | None]) -> Trial | None:
            nonlocal last
            if self.convex.out_of_time:
                return None
            self._restore(last)
            by_mark = dict(enumerate(conditions)) | dict(zip(calibrated, stand_ins, strict=True))
            found = self._solve(list(by_mark.values()), [mark.margins.value for mark in self.marks])
            last = found if found.status in SOLVED else last
            return trial(found) if found.status in SOLVED else None

        calibration = Calibration(list(calibrated.values()), trial(answer))
        if calibration.free.passes:
            return answer
        reading, self.is_proved = calibration.run(solve), False
        if reading is not None and not self.convex.out_of_time:
            return reading.answer
        return last._replace(status=cp.USER_LIMIT if self.convex.out_of_time else cp.INFEASIBLE_INACCURATE, cost=np.inf)

    def _solve(self, conditions: list[Condition | None], anchors: list[Array | None]) -> Answer:
        """One sequence of convex problems, from the anchors if all are known."""
        parts = zip(self.marks, conditions, strict=True)
        asked = {k: Approximation(mark.margins, each) for k, (mark, each) in enumerate(parts) if each is not None}
        known = [anchor for k in asked if (anchor := anchors[k]) is not None]
        sequence = ConvexSequence(self.convex, self.problem.objective, self.others, list(asked.values()))
        status = sequence.run(known if len(known) == len(asked) else None, self.max_solves, self._visit)
        self.is_proved = sequence.is_proved
        self.relaxed = self.relaxed if sequence.relaxed is None else sequence.relaxed
        if status not in SOLVED:
            return self._snapshot(status)._replace(cost=np.inf)
        self.is_constant = any(each.is_constant(each.margins.value) for each in asked.values())
        if self.problem.is_mixed_integer() or self.is_constant:
            return self._snapshot(status)
        prices = [_price(mark, asked[k]) if k in asked else 0.0 for k, mark in enumerate(self.marks)]
        return self._snapshot(status)._replace(prices=prices)

    def _visit(self) -> None:
        """Keep the variables' values if they are feasible, and the best so far."""
        variables = self.problem.variables()
        if any(variable.value is None for variable in variables):
            return
        if len(self.convex.trace) == 1:
            self.free_margins = [mark.args[0].value for mark in self.marks]
        with np.errstate(all="ignore"):
            point = self._snapshot(cp.OPTIMAL_INACCURATE)
            if not point.cost < (self.best.cost if self.best else np.inf):
                return
            limits = [*self.others, *self.problem.objective.expr.domain]
            if all(m.value(0) for m in self.marks) and all(np.max(each.violation()) <= FEASIBLE for each in limits):
                self.best = point

    def _snapshot(self, status: str) -> Answer:
        leaves = [*self.problem.variables(), *(dual for each in self.others for dual in each.dual_variables)]
        value = self.problem.objective.value
        cost = np.inf if value is None else -value if isinstance(self.problem.objective, cp.Maximize) else value
        return Answer(status, float(cost), [(leaf, leaf.value) for leaf in leaves], [None] * len(self.marks))

    def _restore(self, answer: Answer) -> None:
        for leaf, value in answer.values:
            leaf.save_value(value)
        for mark, price in zip(self.marks, answer.prices, strict=True):
            mark.price = price


def _price(mark: Fairness, solved: Approximation) -> float:
    applied, multipliers = mark.requirement.applied(), solved.multipliers()
    if applied is None or mark.args[0].ndim == 2:
        return float(np.abs(multipliers).sum())
    return price_of(applied, solved.condition, multipliers, mark.check(), mark.blocks())
