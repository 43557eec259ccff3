"""The stages for a program with integer variables.

- the continuous relaxation, by the usual stages, which keeps the root of the tree away from the cone's tip;
- branch and bound;
- second look: (8) is not convex, so a node's optimum may be a false bound. A small tree is searched again, with slack;
- neighbours: for the same reason, points a step or two from the best and from the rounded relaxation are tried;
- whole numbers fixed: the rest is solved again, which verifies the tests and gives the multipliers.
"""

import time
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import combinations_with_replacement, islice, product, takewhile
from typing import Any

import numpy as np

from ..base.blocks import Array
from ..base.termination import Termination
from ..program.outcome import Step
from . import stages
from .bonmin import branch_and_bound
from .description import Run
from .ipopt import Ipopt
from .scaled import Scaled
from .search import FEASIBLE, SOLVED, Search

SMALL_TREE = 2000  # IPOPT's iterations, which take a second or two
MORE_NODES = 200  # about as much work again
FEW_INTEGERS = 16  # whose neighbours are at most some hundreds
GRACE = 1.0  # seconds past the time limit in which the best point is verified
PROVED = "Every branch was closed, which proves a global optimum only if the model is convex."
BEST_SO_FAR = "The variables hold the best feasible point found."
EMPTY_RANGE = "The bounds of a variable leave it no value."
NONE_FOUND = "No feasible point was found."


def solve_with_integers(
    problem: Scaled, engine: Ipopt, starts: stages.Starts, options: dict[str, Any]
) -> tuple[Run, list[Step]]:
    deadline, whole, (lower, upper) = engine.deadline, problem.functions.integer, problem.bounds
    problem.bounds = np.where(whole, [np.ceil(lower - FEASIBLE), np.floor(upper + FEASIBLE)], problem.bounds) + 0.0
    if np.greater(*problem.bounds).any():  # Bonmin would report success
        return Run(starts.x, 0 * problem.row_scale, 0 * starts.x, Termination.INFEASIBLE, EMPTY_RANGE, 0), []
    root, trace = stages.solve(problem, engine, starts._replace(own=None), deadline)
    problem.exact = True
    tree = root._replace(x=np.full_like(root.x, np.nan))
    points = []
    if not root.termination.is_limit:
        x = root.x if root.termination == SOLVED else starts.x
        tree = branch_and_bound(problem, x, options, deadline, engine.tee)
        trace.append(Step("branch and bound", tree.iterations, tree.message))
        points = [tree.x, *second_look(problem, root, tree, options, deadline, trace)]
        if problem.tests and tree.termination == root.termination == SOLVED and whole.sum() <= FEW_INTEGERS:
            points += better_neighbours(problem, engine, points[-1], np.where(whole, root.x.round(), root.x), trace)
    engine = copy(engine)
    engine.deadline += GRACE
    points = [x for x in (*points, starts.own) if x is not None and np.abs(x - x.round())[whole].max() < FEASIBLE]
    runs = [run for x in points if (run := _with_integers_fixed(problem, engine, x, trace))]
    if not runs:
        termination = Termination.FAILED if tree.termination == SOLVED else tree.termination
        x = starts.x if starts.own is None else starts.own
        return tree._replace(x=x, termination=termination, message=f"{tree.message}. {NONE_FOUND}"), trace
    best = min(runs, key=lambda run: problem.objective(run.x))
    # The tree's own point may have failed its verification, which leaves only the user's start.
    finished = tree.termination == SOLVED and stages.is_as_low(problem, best.x, tree.x)
    stopped_early = tree.termination.is_limit or tree.termination == Termination.UNBOUNDED
    termination = tree.termination if finished or stopped_early else Termination.FAILED
    message = f"{tree.message}. {PROVED if finished else BEST_SO_FAR}"
    return best._replace(termination=termination, message=message), trace


def second_look(
    problem: Scaled, root: Run, tree: Run, options: dict[str, Any], deadline: float, trace: list[Step]
) -> list[Array]:
    """A better point, from nodes that are worse than the best by less than the best is worse than the root."""
    if not problem.tests or root.termination != SOLVED or tree.termination != SOLVED or tree.iterations > SMALL_TREE:
        return []
    best = problem.objective(tree.x)
    slack = {"cutoff_decr": -abs(best - problem.objective(root.x)), "node_limit": MORE_NODES}
    again = branch_and_bound(problem, root.x, slack | options, deadline, tee=False)
    trace.append(Step("second look", again.iterations, again.message))
    return [again.x] if problem.objective(again.x) < best - FEASIBLE else []


def better_neighbours(problem: Scaled, engine: Ipopt, best: Array, rounded: Array, trace: list[Step]) -> list[Array]:
    """A feasible point that is better than `best`, if steps of one in up to two variables lead to any."""
    whole, search = problem.functions.integer, Search(problem, engine)
    units = np.eye(whole.sum())
    moves = np.unique([a + b for a, b in combinations_with_replacement([0 * units[0], *units, *-units], 2)], axis=0)

    def points(steps: Iterable[tuple[Array, Array]]) -> Iterator[Array]:
        for centre, move in takewhile(lambda _: time.monotonic() < engine.deadline, steps):
            x = centre.copy()
            x[whole] += move
            yield x

    def cost(x: Array) -> float:
        return problem.objective(x) if np.abs(x - x.clip(*problem.bounds)).max() < FEASIBLE else np.inf

    centres, gains = [rounded, best], 0
    while centres:
        steps = list(product(centres, moves))
        costs = np.array([cost(x) for x in points(steps)])
        cheaper = np.argsort(costs)[: np.count_nonzero(costs < problem.objective(best) - FEASIBLE)]
        completed = map(search.completed, points(steps[at] for at in cheaper))
        if centres := [*islice((x for x, is_feasible in completed if is_feasible), 1)]:
            best, gains = centres[0], gains + 1
    trace.append(Step("neighbours", gains))
    return [best] if gains else []


def _with_integers_fixed(problem: Scaled, engine: Ipopt, x: Array, trace: list[Step]) -> Run | None:
    """None if x is not feasible."""
    whole, fixed = problem.functions.integer, copy(problem)
    x, feasible = Search(problem, engine).completed(np.where(whole, x.round() + 0.0, x))
    if not feasible and problem.violations(x).max(initial=0) > 100 * FEASIBLE:
        return None
    fixed.bounds = np.where(whole, x.clip(*problem.bounds), problem.bounds)
    run, steps = stages.solve(fixed, engine, stages.Starts(x, 0 * problem.row_scale, x), engine.deadline)
    trace += [step._replace(stage="whole numbers fixed") for step in steps]
    return run if stages.is_feasible(problem, run.x) else None
