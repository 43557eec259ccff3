"""Which solver calls to make, so that a model with EL blocks ends at a good optimum and not at the cone's tip."""

from collections.abc import Callable

import numpy as np

from ..blocks import Array, Blocks
from ..conditions import Likelihood
from ..program import Program, Target
from ..start import boundary_start
from ..terms import LossSum
from .constrain import apply_guess
from .scaled import Attempt, Fair, Run, Scaled

Engine = Callable[[Scaled, Attempt], Run]
SOLVED = "locally_optimal"
PATIENCE = 61  # not a round number, which a user might pick as a limit
RESTARTS = 5
FEW_VARIABLES = 20
COLLAPSED = 0.2  # a range of scores
NO_OPTIMUM = "No start led to an optimum."


class _Stopped(Exception):
    """One of the user's limits was reached."""


def search(problem: Scaled, engine: Engine, deadline: float = np.inf) -> Run:
    """The best run, with the iterations of all of them. The variables are left at some point tried."""
    searcher = _Search(problem, engine)
    try:
        _give_start(problem, deadline)
        run = searcher.best()
    except _Stopped as stop:
        (run,) = stop.args
    return run._replace(iterations=searcher.iterations)


def _give_start(problem: Scaled, deadline: float) -> None:
    """Where a hand-built model is logistic regression with additions, start it as `Problem` would be."""
    loss, fair = problem.loss, problem.fair
    if loss is None or not fair or all(each.fairness.prices is not None for each in fair):
        return
    features, term = loss.source.features, loss.source.term
    same = all(list(map(id, each.fairness.margins.coefficients)) == list(map(id, loss.args)) for each in fair)
    if not same or any(each.fairness.margins.features is not features for each in fair):
        return
    assert isinstance(term.function, LossSum)
    program = Program(
        features.design,
        features.work,
        Target.on(term.function.loss, term.rows),
        ridge=features.design.encoding.scales**2,
        conditions=tuple(each.fairness.condition for each in fair),
        fit_intercept=id(loss.args[-1]) in problem.nlp.position or bool(features.design.shift.any()),
    )
    start = boundary_start(program, deadline=deadline)
    for variable, value in zip(loss.args, start.beta.tolist(), strict=True):
        if id(variable) in problem.nlp.position:
            variable.set_value(value, skip_validation=True)
    for each, guess in zip(fair, start.guesses, strict=True):
        apply_guess(each.block, guess, problem.loss_weight)


class _Search:
    def __init__(self, problem: Scaled, engine: Engine) -> None:
        self.problem, self.engine, self.iterations = problem, engine, 0
        self.tests = [fair for fair in problem.fair if isinstance(fair.fairness.condition, Likelihood)]
        self._chi2 = [test.rows[0] for test in self.tests]
        self.found: list[Run] = []
        lams, variables = sum(len(test.lam) for test in self.tests), len(problem.x_scale)
        self.crowded = (
            lams > 1 and variables - lams <= lams + 2 and variables <= FEW_VARIABLES
        )  # about a test for each feature

    def best(self) -> Run:
        problem = self.problem
        x = problem.current()
        if problem.fair and all(fair.fairness.prices is not None for fair in problem.fair):
            y = np.zeros(len(problem.row_scale))
            for _, fairness, rows, _ in problem.fair:
                assert fairness.prices is not None
                y[rows[: len(fairness.prices)]] = fairness.prices
            last = self._joint(x, y / problem.prices(np.ones_like(y)))
            if self.found and (not self.tests or self._is_routine(x, last)):
                return last
        elif not problem.fair and problem.loss is not None:
            last = self._joint(x, np.zeros(len(problem.row_scale)))
            if self.found:
                return last
        problem.exact = True
        if not self.tests:
            return self._run(Attempt(x, None, problem.bounds, problem.row_bounds))
        return self._from_relaxations(x)

    def _run(self, attempt: Attempt) -> Run:
        run = self.engine(self.problem, attempt)
        self.iterations += run.iterations
        if run.termination == "iteration_limit" and run.iterations == attempt.patience:
            return run._replace(termination="failed", message=NO_OPTIMUM)
        if run.termination in ("iteration_limit", "time_limit"):
            raise _Stopped(run)
        return run

    def _joint(self, x: Array, y: Array, shares: Array | None = None) -> Run:
        """(8) itself, or with each χ² bound times its share. A verified answer to (8) is remembered."""
        row_bounds = self.problem.row_bounds.copy()
        if shares is not None:
            row_bounds[1, self._chi2] *= shares
        for _ in range(RESTARTS):
            run = self._run(Attempt(x, y, self.problem.bounds, row_bounds, PATIENCE))
            if not np.array_equal(row_bounds, self.problem.row_bounds):
                break
            (x, ratios), y = self._excess(run.x), run.y
            passes = ratios.max(initial=0) <= 1
            if run.termination == SOLVED and not passes:
                return run._replace(termination="failed", message="The solver ended at a false root of (6).")
            if run.termination == SOLVED:
                self.found.append(run)
            # A run that stalled at a feasible point is worth going on with, unless a better one is known.
            if run.termination != "failed" or not (passes and self.tests) or self._beaten(run):
                break
        return run

    def _scores(self, x: Array, test: Fair) -> Blocks[Array]:
        self.problem.load(x)
        return test.fairness.margins.values(test.fairness.condition.score)

    def _excess(self, x: Array) -> tuple[Array, Array]:
        """`x` with the true λ, and each true T as a multiple of its bound."""
        problem, x, ratios = self.problem, x.copy(), []
        for test in self.tests:
            condition, scale, chi2 = test.fairness.condition, problem.x_scale[test.lam], test.rows[0]
            assert isinstance(condition, Likelihood)
            lam, statistic = condition.solve(self._scores(x, test), x[test.lam] / scale)
            x[test.lam] = lam * scale if np.isfinite(statistic) else 0
            ratios.append(statistic / problem.nlp.row_bounds[1, chi2])
        return x, np.array(ratios)

    def _is_routine(self, start: Array, run: Run) -> bool:
        """Whether the run kept away from the tip, on the way to which λ grows and the scores draw together."""
        grown = (
            np.linalg.norm(run.x[test.lam]) > 3 * np.linalg.norm(start[test.lam]) + 3 for test in self.tests
        )
        return not (any(grown) or self._collapsed(run.x) or (self.crowded and run.y[self._chi2].max() > 1e-6))

    def _collapsed(self, x: Array) -> bool:
        for test in self.tests:
            features = test.fairness.margins.features
            ends = self._scores(x, test).collect(lambda scores: (scores.min(), scores.max()))
            if np.ptp(ends) < COLLAPSED * (features.unit if features else 1):
                return True
        return False

    def _relaxed(self, x: Array, limits: list[Array]) -> Run:
        """With λ fixed at 0 the λ equation reads Σ g, which is then kept within ± its limit."""
        bounds, row_bounds, x = self.problem.bounds.copy(), self.problem.row_bounds.copy(), x.copy()
        for test, limit in zip(self.tests, limits, strict=True):
            bounds[:, test.lam] = x[test.lam] = 0
            row_bounds[:, test.rows[1:]] = -limit, limit
        return self._run(Attempt(x, None, bounds, row_bounds, 10 * PATIENCE))

    def _finish(self, relaxed: Run, shares: Array) -> Run:
        """Solve (8) from a relaxation's answer, whose multipliers ν are about 2·price·λ."""
        problem, (x, _), y = self.problem, self._excess(relaxed.x), relaxed.y.copy()
        for test in self.tests:
            chi2, equation, spread = test.rows[0], test.rows[1:], problem.x_scale[test.lam]
            nu = np.linalg.norm(y[equation] * problem.row_scale[equation] * spread)
            y[chi2], y[equation] = (
                nu / max(2 * np.linalg.norm(x[test.lam]), 1e-3) / problem.row_scale[chi2],
                0,
            )
        return self._joint(x, y, shares)

    def _follow(self, relaxed: Run, step: float) -> Run:
        """Solve (8) at bounds that move from those which `relaxed` meets to the real ones."""
        distance = np.log(self._excess(relaxed.x)[1].clip(1e-4, 1e4))
        stages = np.linspace(1, 0, 2 + int(np.abs(distance).max() / np.log(step)))[1:]
        run = self._finish(relaxed, np.exp(stages[0] * distance))
        for stage in stages[1:]:
            if run.termination == SOLVED:
                run = self._joint(run.x, run.y, np.exp(stage * distance))
        return run

    def _from_relaxations(self, x: Array) -> Run:
        """Works for any model: come at the boundary from the unconstrained optimum, then from α = 1."""
        problem = self.problem
        free = self._relaxed(x, [np.full(len(test.lam), np.inf) for test in self.tests])
        if free.termination == "infeasible" or self._keep_if_passing(free):
            return self.found[-1] if self.found else free
        sums = [np.abs(problem.constraints(free.x)[test.rows[1:]]) for test in self.tests]
        run, pull, ratios = free, np.ones(len(sums)), self._excess(free.x)[1]
        for _ in range(4):
            pull = pull / np.sqrt(ratios.clip(0.25, 1e4))
            run = self._relaxed(run.x, [share * size for share, size in zip(pull, sums, strict=True)])
            ratios = self._excess(run.x)[1]
            if run.termination != SOLVED or 0.6 < ratios.max() < 1.4:
                break
        last = self._finish(run, np.ones(len(sums)))
        if not self.found or not self._is_routine(self._excess(run.x)[0], last):
            self._follow(free, 1.5)

        strict = self._relaxed(run.x, [0 * size for size in sums])
        if not self._beaten(strict) and self._keep_if_passing(strict):
            # It is feasible, so anything worse is wrong. But it is no optimum, and must be improved on.
            self.found[-1] = self.found[-1]._replace(termination="failed", message=NO_OPTIMUM)
            self._follow(
                self._relaxed(strict.x, [0.1 * p * size for p, size in zip(pull, sums, strict=True)]), 3
            )
        if self.crowded:
            self._scatter(strict.x if strict.termination == SOLVED else 0 * x, free.x)
        return self._best(last)

    def _scatter(self, tip: Array, free: Array) -> None:
        """With few features the cone can fall into narrow pieces that no path reaches, so try seeded points."""
        problem, rng = self.problem, np.random.default_rng(0)
        reach = np.abs(free - tip) + np.abs(free - tip).mean()
        steps = (free - tip + reach * rng.normal(size=(200, len(tip)))) * rng.uniform(0.02, 0.5, (200, 1))
        y = np.zeros(len(problem.row_scale))
        y[self._chi2] = 1
        at_tip = problem.objective(tip)

        def rank(x: Array, ratios: Array) -> tuple[float, ...]:
            return problem.objective(x) >= at_tip, max(ratios.max(), 1), problem.objective(x)

        for spread in (0.3, 0.1, 0):  # each round draws around the best points of the last
            tried = [self._excess(x.clip(*problem.bounds)) for x in tip + steps]
            tried.sort(key=lambda each: rank(*each))
            steps = np.repeat([x - tip for x, _ in tried[:10]], 15, axis=0)
            steps *= 1 + spread * rng.normal(size=steps.shape) + spread * rng.normal(size=(len(steps), 1))
        for x, _ in tried[:3]:
            self._joint(x, y)

    def _best(self, default: Run) -> Run:
        return min(self.found, key=lambda run: self.problem.objective(run.x), default=default)

    def _keep_if_passing(self, relaxed: Run) -> bool:
        """Remember a relaxation's answer if it passes the tests as it is."""
        (x, ratios), y = self._excess(relaxed.x), relaxed.y.copy()
        if relaxed.termination != SOLVED or ratios.max() > 1:
            return False
        y[np.concatenate([test.rows for test in self.tests])] = 0
        self.found.append(relaxed._replace(x=x, y=y))
        return True

    def _beaten(self, run: Run) -> bool:
        return any(self.problem.objective(other.x) < self.problem.objective(run.x) for other in self.found)
