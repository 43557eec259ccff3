"""The state of one search: its calls of a solver, and the verified answers that they have given so far."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from ..base.blocks import Array
from ..base.forks import cached_property
from ..base.termination import LimitReached, Termination
from ..constraints.conditions import Likelihood
from ..fairness.scores import MARGIN
from ..program.outcome import Step
from .description import Attempt, Run
from .scaled import Scaled

Engine = Callable[[Scaled, Attempt], Run]
SOLVED = Termination.LOCALLY_OPTIMAL
NO_OPTIMUM = "No start led to an optimum."
PATIENCE = 61  # iterations; a good start needs under 10. Not a round number, which a user might pick as a limit
RESTARTS = 5  # of a run that stalls at a feasible point, each with λ solved afresh
COLLAPSED = 0.5  # margins within this range are nearly the constant model's
FEW_VARIABLES = 20  # with more, random points no longer cover the directions
FEASIBLE = 1e-6  # the violation, in scaled units, that still counts as none


class Search:
    def __init__(self, problem: Scaled, engine: Engine, deadline: float = np.inf) -> None:
        self.problem, self.engine, self.deadline = problem, engine, deadline
        self.stage = ""
        self.trace: list[Step] = []
        self.found: list[Run] = []
        self.floor = -np.inf  # the objective without the tests, once it is known

    @cached_property
    def cone_may_split(self) -> bool:
        """With about as many sensitive columns as features, the feasible cone falls into pieces."""
        lams = sum(len(test.lam) for test in self.problem.tests)
        is_cone = all(test.condition.holds_at_zero for test in self.problem.tests)
        return is_cone and lams > 1 and len(self.problem.x_scale) <= min(2 * lams + 2, FEW_VARIABLES)

    def while_in_time(self, points: Array) -> Iterator[Array]:
        """At least one. Past the deadline, the next call of the solver ends the search."""
        for point in points:
            yield point
            if time.monotonic() > self.deadline:
                return

    def call(self, attempt: Attempt) -> Run:
        run = self._without_constant_rows(attempt)
        self.trace.append(Step(self.stage, run.iterations, run.message))
        if run.termination == Termination.ITERATION_LIMIT and run.iterations == attempt.patience:
            return run._replace(termination=Termination.FAILED, message=NO_OPTIMUM)
        if run.termination.is_limit:
            raise LimitReached(run)
        return run

    def joint(self, x: Array, y: Array | None, shares: Array | None = None, at_bounds: Array | None = None) -> Run:
        """(8) itself, or with each χ² bound times its share. A verified answer to (8) is remembered."""
        problem = self.problem
        row_bounds = problem.row_bounds.copy()
        if shares is not None:
            row_bounds[1, problem.chi2_rows] *= shares
        for _ in range(RESTARTS):
            run = self.call(Attempt(x, y, problem.bounds, row_bounds, PATIENCE, at_bounds))
            if not np.array_equal(row_bounds, problem.row_bounds):
                break
            (x, ratios), y, at_bounds = self.with_true_lam(run.x), run.y, None
            passes = ratios.max(initial=0) <= 1
            if run.termination == Termination.FAILED and passes and problem.tests and self._is_at_floor(x):
                run = run._replace(x=x, termination=SOLVED, message="The test passes at the unconstrained loss.")
            if run.termination == SOLVED and not passes:
                return run._replace(termination=Termination.FAILED, message="The solver ended at a false root of (6).")
            if run.termination == SOLVED:
                self.found.append(run)
            # A run that stalled at a feasible point is worth going on with, unless a better one is known.
            if run.termination != Termination.FAILED or not (passes and problem.tests) or self.is_beaten(run):
                break
        return run

    def unconstrained(self, x: Array, bounds: Array | None = None) -> Run:
        """Without the tests."""
        return self.relaxed(x, [np.full(len(test.lam), np.inf) for test in self.problem.tests], bounds)

    def relaxed(self, x: Array, limits: list[Array], bounds: Array | None = None) -> Run:
        """With λ fixed at 0 the λ equation reads Σ g, which is then kept within ± its limit."""
        bounds = np.array(self.problem.bounds if bounds is None else bounds)
        row_bounds, x = self.problem.row_bounds.copy(), x.copy()
        for test, limit in zip(self.problem.tests, limits, strict=True):
            bounds[:, test.lam] = x[test.lam] = 0
            row_bounds[:, test.rows[1:]] = -limit, limit
        return self.call(Attempt(x, None, bounds, row_bounds, 10 * PATIENCE if limits else None))

    def with_true_lam(self, x: Array) -> tuple[Array, Array]:
        """`x` with the λ that solves (6), and each true T as a multiple of its bound."""
        problem, x, ratios = self.problem, x.copy(), []
        for test in problem.tests:
            condition, scale = test.condition, problem.x_scale[test.lam]
            assert isinstance(condition, Likelihood)
            lam, statistic = condition.solve(test.scores(x / problem.x_scale, condition.score), x[test.lam] / scale)
            x[test.lam] = lam * scale if np.isfinite(statistic) else 0
            ratios.append(statistic / problem.functions.row_bounds[1, test.rows[0]])
        return x, np.array(ratios)

    def completed(self, x: Array) -> tuple[Array, bool]:
        """A point given by the user, with the variables of our own filled in, and whether it is feasible."""
        problem, x = self.problem, x.copy()
        if not np.isfinite(problem.objective(x)):
            return x, False
        for test in problem.tests:
            residuals = problem.constraints(x)[test.mean_rows] / problem.row_scale[test.mean_rows]
            x[test.means] -= residuals * problem.x_scale[test.means]
        x, ratios = self.with_true_lam(x)
        within_bounds = np.abs(x - x.clip(*problem.bounds)).max(initial=0) < FEASIBLE
        return x, bool(within_bounds and ratios.max(initial=0) <= 1 and self._other_rows_hold(x))

    def is_routine(self, start: Array, run: Run) -> bool:
        """Whether the run kept away from the tip, on the way to which λ grows and the margins draw together."""
        norm, problem = np.linalg.norm, self.problem
        grown = any(norm(run.x[test.lam]) > 3 * norm(start[test.lam]) + 3 for test in problem.tests)
        binds_in_pieces = self.cone_may_split and run.y[problem.chi2_rows].max() > 1e-6
        return not (grown or self.is_collapsed(run.x) or binds_in_pieces)

    def is_collapsed(self, x: Array) -> bool:
        return any(
            np.ptp(test.scores(x / self.problem.x_scale, MARGIN).collect(lambda z: (z.min(), z.max())))
            < COLLAPSED * test.unit
            for test in self.problem.tests
        )

    def keep_if_passing(self, relaxed: Run) -> bool:
        """Remember a relaxation's answer if it passes the tests as it is."""
        (x, ratios), y = self.with_true_lam(relaxed.x), relaxed.y.copy()
        if relaxed.termination != SOLVED or ratios.max() > 1:
            return False
        y[np.concatenate([test.rows for test in self.problem.tests])] = 0
        self.found.append(relaxed._replace(x=x, y=y))
        return True

    def is_beaten(self, run: Run) -> bool:
        return any(self.problem.objective(other.x) < self.problem.objective(run.x) for other in self.found)

    def best(self, default: Run) -> Run:
        if len(self.found) == 1:
            return self.found[0]
        return min(self.found, key=lambda run: self.problem.objective(run.x), default=default)

    def _without_constant_rows(self, attempt: Attempt) -> Run:
        """A row in which no variable is free is only checked. A solver would count it against its freedom."""
        problem, free = self.problem, np.not_equal(*attempt.bounds)
        rows, columns = problem.jacobian_index
        constant = np.bincount(rows, free[columns], len(problem.row_scale)) == 0
        if not constant.any() and free.any():
            return self.engine(problem, attempt)
        x = attempt.x.clip(*attempt.bounds)
        values, (lower, upper) = problem.constraints(x), attempt.row_bounds
        broken = constant & ~((lower - FEASIBLE <= values) & (values <= upper + FEASIBLE))
        if broken.any():
            message = f"{problem.functions.row_name(int(broken.argmax()))} has no free variable, and does not hold."
            return Run(x, 0 * problem.row_scale, 0 * x, Termination.INFEASIBLE, message, 0)
        if not free.any():
            return Run(x, 0 * problem.row_scale, 0 * x, SOLVED, "No variable is free.", 0)
        return self.engine(
            problem, attempt._replace(row_bounds=np.where(constant, [[-np.inf], [np.inf]], [lower, upper]))
        )

    def _is_at_floor(self, x: Array) -> bool:
        """Without a penalty, a run can drift for ever along a direction that costs nothing."""
        return self.problem.objective(x) <= self.floor + 1e-6 and self._other_rows_hold(x)

    def _other_rows_hold(self, x: Array) -> bool:
        violations = self.problem.violations(x)
        for test in self.problem.tests:
            violations[test.rows] = 0
        return bool(violations.max(initial=0) < FEASIBLE)
