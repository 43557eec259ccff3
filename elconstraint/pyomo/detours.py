"""The slow and sure ways to an optimum of (8), for when no good start is known or the direct run is in doubt."""

import numpy as np

from ..base.blocks import Array
from ..base.termination import Termination
from .scaled import Run
from .trials import NO_OPTIMUM, SOLVED, Trials


def from_relaxations(trials: Trials, x: Array) -> Run:
    """Works for any model: come at the boundary from the unconstrained optimum, then from α = 1."""
    problem = trials.problem
    free = trials.relaxed(x, [np.full(len(test.lam), np.inf) for test in trials.tests])
    if free.termination == Termination.INFEASIBLE or trials.keep_if_passing(free):
        return trials.found[-1] if trials.found else free
    if free.termination == SOLVED:
        trials.floor = problem.objective(free.x)
    sums = [np.abs(problem.constraints(free.x)[test.rows[1:]]) for test in trials.tests]
    run, pull, ratios = free, np.ones(len(sums)), trials.excess(free.x)[1]
    for _ in range(4):
        pull = pull / np.sqrt(ratios.clip(0.25, 1e4))
        run = trials.relaxed(run.x, [share * size for share, size in zip(pull, sums, strict=True)])
        ratios = trials.excess(run.x)[1]
        if run.termination != SOLVED or 0.6 < ratios.max() < 1.4:
            break
    last = _finish(trials, run, np.ones(len(sums)))
    if not trials.found or not trials.is_routine(trials.excess(run.x)[0], last):
        _follow(trials, free, 1.5)

    strict = trials.relaxed(run.x, [0 * size for size in sums])
    if not trials.beaten(strict) and trials.keep_if_passing(strict):
        # It is feasible, so anything worse is wrong. But it is no optimum, and must be improved on.
        trials.found[-1] = trials.found[-1]._replace(termination=Termination.FAILED, message=NO_OPTIMUM)
        _follow(trials, trials.relaxed(strict.x, [0.1 * p * size for p, size in zip(pull, sums, strict=True)]), 3)
    if trials.cone_may_split:
        _scatter(trials, strict.x if strict.termination == SOLVED else 0 * x, free.x)
    return trials.best(last)


def _finish(trials: Trials, relaxed: Run, shares: Array) -> Run:
    """Solve (8) from a relaxation's answer, whose multipliers ν are about 2·price·λ."""
    problem, (x, _), y = trials.problem, trials.excess(relaxed.x), relaxed.y.copy()
    for test in trials.tests:
        chi2, equation, spread = test.rows[0], test.rows[1:], problem.x_scale[test.lam]
        nu = np.linalg.norm(y[equation] * problem.row_scale[equation] * spread)
        y[chi2] = nu / max(2 * np.linalg.norm(x[test.lam]), 1e-3) / problem.row_scale[chi2]
        y[equation] = 0
    return trials.joint(x, y, shares)


def _follow(trials: Trials, relaxed: Run, step: float) -> Run:
    """Solve (8) at bounds that move from those which `relaxed` meets to the real ones."""
    distance = np.log(trials.excess(relaxed.x)[1].clip(1e-4, 1e4))
    stages = np.linspace(1, 0, 2 + int(np.abs(distance).max() / np.log(step)))[1:]
    run = _finish(trials, relaxed, np.exp(stages[0] * distance))
    for stage in stages[1:]:
        if run.termination == SOLVED:
            run = trials.joint(run.x, run.y, np.exp(stage * distance))
    return run


def _scatter(trials: Trials, tip: Array, free: Array) -> None:
    """With few features the cone can fall into narrow pieces that no path reaches, so try seeded points."""
    problem, rng = trials.problem, np.random.default_rng(0)
    reach = np.abs(free - tip) + np.abs(free - tip).mean()
    steps = (free - tip + reach * rng.normal(size=(200, len(tip)))) * rng.uniform(0.02, 0.5, (200, 1))
    y = np.zeros(len(problem.row_scale))
    y[trials.chi2] = 1
    at_tip = problem.objective(tip)

    def rank(x: Array, ratios: Array) -> tuple[float, ...]:
        return problem.objective(x) >= at_tip, max(ratios.max(), 1), problem.objective(x)

    for spread in (0.3, 0.1, 0):  # each round draws around the best points of the last
        tried = [trials.excess(x.clip(*problem.bounds)) for x in tip + steps]
        tried.sort(key=lambda each: rank(*each))
        steps = np.repeat([x - tip for x, _ in tried[:10]], 15, axis=0)
        steps *= 1 + spread * rng.normal(size=steps.shape) + spread * rng.normal(size=(len(steps), 1))
    for x, _ in tried[:3]:
        trials.joint(x, y)
