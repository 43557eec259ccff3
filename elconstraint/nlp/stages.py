"""Which calls of a solver to make, so that (8) ends at a good optimum.

T does not change when the margins are scaled, so the feasible set is a cone. Its tip, the constant model, is singular,
and a solver that slides into it reports success. The first stage is nearly always the only one:

- warm start: one run from a point near the optimum, accepted if it kept away from the tip;
- unconstrained: without the tests, which is the answer if they pass, and a floor under the objective if not;
- short steps: the same within a small box first, if an objective of sigmoids has leapt to a plateau;
- from outside: shrink the covariances from there until T is near its bound;
- from inside: loosen from zero covariance, which is feasible and so caps the objective;
- scattered: seeded points, where the cone has fallen into pieces;
- own start: the user's values, so that a feasible start is never lost.
"""

from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from ..base.termination import LimitReached, Termination
from ..program.outcome import Step
from .description import Run
from .scaled import Scaled
from .search import FEASIBLE, NO_OPTIMUM, SOLVED, Engine, Search

SHRINKINGS = 4  # T grows about as the covariances' square, so each one lands much nearer
NEAR = 0.4  # T within this share of its bound is a good start for (8)
LEAP = 30  # in margins per spread of a column; a sigmoid is flat long before
KEPT_START = "No run improved on the feasible start, so the variables keep it."


class Starts(NamedTuple):
    """In scaled units."""

    x: Array
    y: Array | None = None  # multipliers, known where x is near the optimum
    own: Array | None = None  # the user's values, which x may have replaced
    at_bounds: Array | None = None  # the bounds' multipliers


def solve(problem: Scaled, engine: Engine, starts: Starts, deadline: float) -> tuple[Run, list[Step]]:
    """The best run, and every call of the solver that was made."""
    search = Search(problem, engine, deadline)
    try:
        run = warm_start(search, starts) or from_relaxations(search, starts.x)
        run = own_start(search, starts.own, run)
    except LimitReached as limit:
        (last,) = limit.args
        run = search.best(last)._replace(termination=last.termination, message=last.message)
    return _no_worse(search, starts.own, run), search.trace


def is_feasible(problem: Scaled, x: Array) -> bool:
    whole = np.abs(x - x.round())[problem.functions.integer].max(initial=0) < FEASIBLE
    return bool(whole) and Search(problem, None).completed(x)[1]  # type: ignore[arg-type]


def warm_start(search: Search, starts: Starts) -> Run | None:
    if starts.y is None:
        return None
    search.stage = "warm start"
    problem, y, at_bounds = search.problem, starts.y, starts.at_bounds
    if at_bounds is None and starts.own is None and problem.rests_on_bounds(starts.x):
        y, at_bounds = problem.multipliers_at(starts.x, y)  # as under L1 and monotone curves
    run = search.joint(starts.x, y, at_bounds=at_bounds)
    if problem.tests and not any(test.condition.holds_at_zero for test in problem.tests):
        # Around an offset there is no cone. A calibration, which has no start to keep, would rather try another.
        return run if search.found or starts.own is None else None
    return run if search.found and search.is_routine(starts.x, run) else None


def from_relaxations(search: Search, x: Array) -> Run:
    """For any model and any start. Each relaxation bounds the covariances, which has no singular point."""
    problem = search.problem
    problem.exact = True
    search.stage = "unconstrained" if problem.tests else "cold start"
    free = short_steps(search, x, search.unconstrained(x))
    if not problem.tests:
        search.found += [free] if free.termination == SOLVED else []
        return free
    if free.termination == Termination.INFEASIBLE or search.keep_if_passing(free):
        return search.found[-1] if search.found else free
    if free.termination == SOLVED:
        search.floor = problem.objective(free.x)
    near, limits = _shrink(search, free)
    last = from_outside(search, free, near)
    tip = from_inside(search, near, limits)
    if search.cone_may_split:
        scattered(search, tip, free.x)
    return search.best(last)


def short_steps(search: Search, x: Array, run: Run) -> Run:
    """A sigmoid has no curvature at its middle, so a first step can leap to where it is flat, and stop there."""
    problem, steps = search.problem, search.problem.margin_steps
    if problem.has_loss or not (np.abs(run.x - x) > LEAP * steps).any():
        return run
    search.stage = "short steps"
    near = (x.clip(*problem.bounds) + np.array([-steps, steps])).clip(*problem.bounds)
    again = search.unconstrained(search.unconstrained(x, near).x)
    return again if again.termination == SOLVED and _improves(problem, again.x, run) else run


def _shrink(search: Search, free: Run) -> tuple[Run, list[Array]]:
    """The optimum under limits on |Σ g| at which T is near its bound, and those limits."""
    search.stage = "from outside"
    limits = [np.abs(search.problem.constraints(free.x)[test.rows[1:]]) for test in search.problem.tests]
    run, ratios = free, search.with_true_lam(free.x)[1]
    for _ in range(SHRINKINGS):
        limits = [limit / np.sqrt(ratio) for limit, ratio in zip(limits, ratios.clip(0.25, 1e4), strict=True)]
        run = search.relaxed(run.x, limits)
        ratios = search.with_true_lam(run.x)[1]
        if run.termination != SOLVED or abs(ratios.max() - 1) < NEAR:
            break
    return run, limits


def from_outside(search: Search, free: Run, near: Run) -> Run:
    """Solve (8) from the nearest relaxation. If that heads for the tip, come all the way in small steps."""
    run = _joint_from(search, near, np.ones(len(search.problem.tests)))
    if not search.found or not search.is_routine(search.with_true_lam(near.x)[0], run):
        _follow(search, free, 1.5)
    return run


def from_inside(search: Search, near: Run, limits: list[Array]) -> Array:
    """Find the best model of zero covariance, and loosen it if nothing so far beats it. Gives that model."""
    search.stage = "from inside"
    strict = search.relaxed(near.x, [0 * limit for limit in limits])
    if not search.is_beaten(strict) and search.keep_if_passing(strict):
        # It is feasible, so anything worse is wrong. But it is no optimum, and must be improved on.
        search.found[-1] = search.found[-1]._replace(termination=Termination.FAILED, message=NO_OPTIMUM)
        _follow(search, search.relaxed(strict.x, [0.1 * limit for limit in limits]), 3)
    return strict.x if strict.termination == SOLVED else 0 * near.x


def scattered(search: Search, tip: Array, free: Array) -> None:
    """No path reaches a narrow piece of the cone, so draw points between the tip and the unconstrained optimum.

    Three rounds each draw 15 points around the 10 best of the last, ever closer. The 3 best are then solved.
    """
    search.stage = "scattered"
    problem, rng = search.problem, np.random.default_rng(0)
    reach = np.abs(free - tip) + np.abs(free - tip).mean()
    steps = (free - tip + reach * rng.normal(size=(200, len(tip)))) * rng.uniform(0.02, 0.5, (200, 1))
    y = np.zeros(len(problem.row_scale))
    y[problem.chi2_rows] = 1
    at_tip = problem.objective(tip)

    def rank(x: Array, ratios: Array) -> tuple[float, ...]:
        return problem.objective(x) >= at_tip, max(ratios.max(), 1), problem.objective(x)

    for spread in (0.3, 0.1, 0):
        tried = [search.with_true_lam(x.clip(*problem.bounds)) for x in search.while_in_time(tip + steps)]
        tried.sort(key=lambda each: rank(*each))
        steps = np.repeat([x - tip for x, _ in tried[:10]], 15, axis=0)
        steps *= 1 + spread * rng.normal(size=steps.shape) + spread * rng.normal(size=(len(steps), 1))
    for x, _ in tried[:3]:
        search.joint(x, y)


def own_start(search: Search, own: Array | None, run: Run) -> Run:
    """An objective that is not convex may have a better optimum near the user's values than any stage has found."""
    if own is None:
        return run
    problem, warm_only = search.problem, search.stage == "warm start"
    if not _improves(problem, own, run) and (warm_only or not problem.tests):
        return run
    x, feasible = search.completed(own)
    if (feasible or (problem.tests and run.termination == Termination.FAILED)) and not search.is_collapsed(x):
        search.stage = "own start"
        # Without tests a cold run has been made, and its barrier pushed x away. Multipliers make IPOPT stay near.
        y, at_bounds = (None, None) if problem.tests else problem.multipliers_at(x, 0 * problem.row_scale)
        search.joint(x, y, at_bounds=at_bounds)
    return run if run.termination == Termination.UNBOUNDED else search.best(run)


def _no_worse(search: Search, own: Array | None, run: Run) -> Run:
    """`run`, or the user's start if that is feasible and better."""
    if own is None or run.termination == Termination.UNBOUNDED or not _improves(search.problem, own, run):
        return run
    x, feasible = search.completed(own)
    if not feasible or (search.completed(run.x)[1] and is_as_low(search.problem, run.x, x)):
        return run
    termination = run.termination if run.termination.is_limit else Termination.FAILED
    return Run(x, 0 * run.y, 0 * x, termination, f"{KEPT_START} {run.message}", 0)


def _improves(problem: Scaled, x: Array, run: Run) -> bool:
    """Whether x, if it is feasible, may be the better answer."""
    return run.termination != SOLVED or not is_as_low(problem, run.x, x)


def is_as_low(problem: Scaled, x: Array, other: Array) -> bool:
    """Whether the objective at x is no higher, but for what the tolerances on the constraints can explain."""
    ours = problem.objective(x)
    return problem.objective(other) >= ours - 10 * FEASIBLE * max(1, abs(ours))


def _joint_from(search: Search, relaxed: Run, shares: Array) -> Run:
    """Solve (8) from a relaxation's answer, whose multipliers ν are about 2·price·λ."""
    problem, (x, _), y = search.problem, search.with_true_lam(relaxed.x), relaxed.y.copy()
    for test in problem.tests:
        chi2, equation, spread = test.rows[0], test.rows[1:], problem.x_scale[test.lam]
        nu = np.linalg.norm(y[equation] * problem.row_scale[equation] * spread)
        y[chi2] = nu / max(2 * np.linalg.norm(x[test.lam]), 1e-3) / problem.row_scale[chi2]
        y[equation] = 0
    return search.joint(x, y, shares)


def _follow(search: Search, relaxed: Run, factor: float) -> None:
    """Solve (8) at bounds that move, by this factor at a time, from those which `relaxed` meets to the real ones."""
    distance = np.log(search.with_true_lam(relaxed.x)[1].clip(1e-4, 1e4))
    remaining = np.linspace(1, 0, 2 + int(np.abs(distance).max() / np.log(factor)))[1:]
    run = _joint_from(search, relaxed, np.exp(remaining[0] * distance))
    for share in remaining[1:]:
        if run.termination == SOLVED:
            run = search.joint(run.x, run.y, np.exp(share * distance))
