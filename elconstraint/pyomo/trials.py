"""Single calls of a solver on a model with EL blocks, and the verified answers that they have given so far."""

from collections.abc import Callable

import numpy as np

from ..base.blocks import Array, Blocks
from ..base.termination import Termination
from ..constraints.conditions import Likelihood
from ..fairness.scores import MARGIN, Smooth
from .scaled import Attempt, BlockPlaces, Run, Scaled

Engine = Callable[[Scaled, Attempt], Run]
SOLVED = Termination.LOCALLY_OPTIMAL
NO_OPTIMUM = "No start led to an optimum."
PATIENCE = 61  # iterations; not a round number, which a user might pick as a limit
RESTARTS = 5
COLLAPSED = 0.5  # margins within this range are nearly the constant model's
FEW_VARIABLES = 20


class Stopped(Exception):
    """One of the user's limits was reached."""


class Trials:
    def __init__(self, problem: Scaled, engine: Engine) -> None:
        self.problem, self.engine, self.iterations = problem, engine, 0
        self.tests = [fair for fair in problem.fair if isinstance(fair.fairness.condition, Likelihood)]
        self.chi2 = [test.rows[0] for test in self.tests]
        self.found: list[Run] = []
        self.floor = -np.inf  # the objective without the tests, once it is known
        # With about as many sensitive columns as features, the cone falls into pieces.
        lams, variables = sum(len(test.lam) for test in self.tests), len(problem.x_scale)
        self.cone_may_split = lams > 1 and variables <= min(2 * lams + 2, FEW_VARIABLES)

    def run(self, attempt: Attempt) -> Run:
        run = self.engine(self.problem, attempt)
        self.iterations += run.iterations
        if run.termination == Termination.ITERATION_LIMIT and run.iterations == attempt.patience:
            return run._replace(termination=Termination.FAILED, message=NO_OPTIMUM)
        if run.termination in (Termination.ITERATION_LIMIT, Termination.TIME_LIMIT):
            raise Stopped(run)
        return run

    def joint(self, x: Array, y: Array, shares: Array | None = None) -> Run:
        """(8) itself, or with each χ² bound times its share. A verified answer to (8) is remembered."""
        row_bounds = self.problem.row_bounds.copy()
        if shares is not None:
            row_bounds[1, self.chi2] *= shares
        for _ in range(RESTARTS):
            run = self.run(Attempt(x, y, self.problem.bounds, row_bounds, PATIENCE))
            if not np.array_equal(row_bounds, self.problem.row_bounds):
                break
            (x, ratios), y = self.excess(run.x), run.y
            passes = ratios.max(initial=0) <= 1
            if run.termination == Termination.FAILED and passes and self.tests and self._is_at_floor(x):
                run = run._replace(x=x, termination=SOLVED, message="The test passes at the unconstrained loss.")
            if run.termination == SOLVED and not passes:
                return run._replace(termination=Termination.FAILED, message="The solver ended at a false root of (6).")
            if run.termination == SOLVED:
                self.found.append(run)
            # A run that stalled at a feasible point is worth going on with, unless a better one is known.
            if run.termination != Termination.FAILED or not (passes and self.tests) or self.beaten(run):
                break
        return run

    def relaxed(self, x: Array, limits: list[Array]) -> Run:
        """With λ fixed at 0 the λ equation reads Σ g, which is then kept within ± its limit."""
        bounds, row_bounds, x = self.problem.bounds.copy(), self.problem.row_bounds.copy(), x.copy()
        for test, limit in zip(self.tests, limits, strict=True):
            bounds[:, test.lam] = x[test.lam] = 0
            row_bounds[:, test.rows[1:]] = -limit, limit
        return self.run(Attempt(x, None, bounds, row_bounds, 10 * PATIENCE))

    def excess(self, x: Array) -> tuple[Array, Array]:
        """`x` with the true λ, and each true T as a multiple of its bound."""
        problem, x, ratios = self.problem, x.copy(), []
        for test in self.tests:
            condition, scale, chi2 = test.fairness.condition, problem.x_scale[test.lam], test.rows[0]
            assert isinstance(condition, Likelihood)
            lam, statistic = condition.solve(self._scores(x, test, condition.score), x[test.lam] / scale)
            x[test.lam] = lam * scale if np.isfinite(statistic) else 0
            ratios.append(statistic / problem.nlp.row_bounds[1, chi2])
        return x, np.array(ratios)

    def is_routine(self, start: Array, run: Run) -> bool:
        """Whether the run kept away from the tip, on the way to which λ grows and the margins draw together."""
        grown = (np.linalg.norm(run.x[test.lam]) > 3 * np.linalg.norm(start[test.lam]) + 3 for test in self.tests)
        return not (any(grown) or self._collapsed(run.x) or (self.cone_may_split and run.y[self.chi2].max() > 1e-6))

    def keep_if_passing(self, relaxed: Run) -> bool:
        """Remember a relaxation's answer if it passes the tests as it is."""
        (x, ratios), y = self.excess(relaxed.x), relaxed.y.copy()
        if relaxed.termination != SOLVED or ratios.max() > 1:
            return False
        y[np.concatenate([test.rows for test in self.tests])] = 0
        self.found.append(relaxed._replace(x=x, y=y))
        return True

    def beaten(self, run: Run) -> bool:
        return any(self.problem.objective(other.x) < self.problem.objective(run.x) for other in self.found)

    def best(self, default: Run) -> Run:
        return min(self.found, key=lambda run: self.problem.objective(run.x), default=default)

    def _is_at_floor(self, x: Array) -> bool:
        """Without a penalty, a run can drift for ever along a direction that costs nothing."""
        problem = self.problem
        values = problem.constraints(x)
        violation = np.abs(values - values.clip(*problem.row_bounds))
        violation[np.concatenate([test.rows for test in self.tests])] = 0  # `excess` has checked these
        return problem.objective(x) <= self.floor + 1e-6 and violation.max() < 1e-6

    def _collapsed(self, x: Array) -> bool:
        for test in self.tests:
            features = test.fairness.margins.features
            ends = self._scores(x, test, MARGIN).collect(lambda z: (z.min(), z.max()))
            if np.ptp(ends) < COLLAPSED * (features.unit if features else 1):
                return True
        return False

    def _scores(self, x: Array, test: BlockPlaces, score: Smooth) -> Blocks[Array]:
        self.problem.load(x)
        return test.fairness.margins.values(score)
