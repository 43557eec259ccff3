"""The solve of a model with constraints on decisions, through `program.calibration`."""

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo

from ..base.termination import LimitReached, Termination
from ..constraints.conditions import Condition
from ..fairness.moments import covariances
from ..fairness.scores import MARGIN, BlockMargins
from ..nlp.ipopt import Ipopt
from ..program.calibration import NO_MODEL, Calibration, Reading, Trial
from ..program.outcome import Step
from ..program.start import Guess
from .block import FairnessBlock
from .model_solver import ModelSolver
from .solution import Solution

CALIBRATION_NOISE = 1e-3  # of the objective: two calibrations that both land may differ by this much


class CalibratedSolve:
    """A trial's answer is its `Solution`, and the blocks' conditions under which that was found."""

    def __init__(self, solver: ModelSolver, blocks: list[FairnessBlock], engine: Ipopt) -> None:
        self.solver, self.blocks, self.engine = solver, blocks, engine
        self.applied = [each.applied for each in blocks]
        self.trace: list[Step] = []
        self.passing: list[Trial] = []

    def run(self) -> Solution:
        """Leaves the variables at the answer, and the blocks at its stand-ins."""
        variables = list(self.solver.model.model().component_data_objects(pyo.Var))
        start = [variable.value for variable in variables]
        try:
            last = self._search()
        except LimitReached as limit:
            (last,) = limit.args
        best = min(self.passing, key=lambda trial: trial.objective, default=None)
        if best is None or not self._was_as_built:
            for variable, value in zip(variables, start, strict=True):
                variable.set_value(value, skip_validation=True)
            best = self._or_start(best)
        if best is None:
            failed = replace(last, termination=Termination.FAILED, message=NO_MODEL)
            solution = replace(failed if last.termination.is_solved else last, feasible=False)
            solution.load_values()
        else:
            solution = self._end_at(best)
            if last.termination.is_limit:
                solution = replace(solution, termination=last.termination, message=last.message)
        return replace(solution, trace=self.trace)

    def _search(self) -> Solution:
        """Keeps the trials that pass, and gives the solution to report if there is none."""
        earlier, self._was_as_built = None, False
        if all(each.condition for each in self.blocks):  # as from `to_pyomo`, or from the last solve
            earlier = self._solve([each.condition for each in self.blocks])
            binds = earlier and any(np.abs(each.prices).max() > 1e-6 for each in self.blocks if each.prices is not None)
            if self.passing and earlier and (not binds or self._read(earlier).slack <= 1):
                self._was_as_built = True
                return self._last
        free = self._solve([None] * len(self.blocks))
        if free is None:
            return self._last
        calibration = Calibration(self.applied, free)
        if not calibration.free.passes:
            if earlier:
                calibration.begin_near(earlier)
            calibration.run(self._solve)
            self.trace.append(Step("calibration", 0, f"{calibration.rounds} trials"))
        return free.answer[0]

    def _solve(self, conditions: list[Condition | None]) -> Trial | None:
        self.solver.set_conditions(self.blocks, conditions)
        self._last = solution = self.solver.solve(self.engine, self.engine.deadline, keep_start=True)
        self.trace += solution.trace
        trial = self._trial(solution, conditions) if solution.feasible else None
        if trial and self._read(trial).passes and (solution.termination.is_solved or solution.termination.is_limit):
            self.passing.append(trial)
        if solution.termination.is_limit:
            raise LimitReached(solution)
        return trial if solution.termination.is_solved else None

    def _trial(self, solution: Solution, conditions: list[Condition | None]) -> Trial:
        """At the variables' present values."""
        first, answer = self.blocks[0], (solution, conditions)
        if first.program is None or any(each.program is not first.program for each in self.blocks):
            margins = [each.margins.values(MARGIN).map(BlockMargins).keep() for each in self.blocks]
            return Trial(margins, solution.cost, answer)
        beta = np.array([pyo.value(each) for each in first.margins.coefficients], dtype=float)
        return Trial.of(first.program, self.applied, beta, answer)._replace(objective=solution.cost)

    def _read(self, trial: Trial) -> Reading:
        return Calibration(self.applied, trial).free

    def _or_start(self, best: Trial | None) -> Trial | None:
        """The user's start, which the variables hold, if it is feasible and clearly better."""
        conditions: list[Condition | None] = [None] * len(self.blocks)
        if any(variable.value is None for variable in self._last.variables):
            return best
        self.solver.set_conditions(self.blocks, conditions)
        start = self.solver.as_it_stands()
        if not start.feasible or (best and start.cost > best.objective - CALIBRATION_NOISE * abs(best.objective)):
            return best
        trial = self._trial(start, conditions)
        return trial if self._read(trial).passes else best

    def _end_at(self, trial: Trial) -> Solution:
        """A block that was switched off gets a stand-in around the answer's own covariances, where it is slack."""
        solution, conditions = trial.answer
        solution.load_values()
        parts = zip(self.blocks, self.applied, trial.observe(self.applied), strict=True)
        for k, (fairness, applied, observed) in enumerate(parts):
            stand_in = applied.at_cut(trial.cut).stand_in
            region = None if conditions[k] else applied.constraint.region(observed, stand_in)
            if region is None:
                fairness.set_condition(conditions[k])
                continue
            scores = trial.margins[k].map(BlockMargins.score, stand_in)
            fairness.set_condition(region.moved(covariances(region.moments, scores)))
            prices = np.zeros(1 if fairness.lam else len(fairness.rows))
            fairness.apply_guess(Guess(np.zeros(len(fairness.lam)), prices))
            solution = solution.with_slack_block(fairness)
        return solution
