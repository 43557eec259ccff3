"""solve(method="elconstraint"): CVXPY's conventions around a search for a fair point."""

import time
import warnings
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution, failure_solution

from ..base.blocks import Array, Blocks
from ..base.errors import InputError, check_number
from ..fairness.scores import Decision
from ..program.plugin import refuse_blind
from .convex import ConvexSolver
from .fairness import Fairness
from .search import ConvexSearch
from .sequence import MAX_SOLVES

OTHER_GRAMMARS = ("gp", "qcp", "nlp", "requires_grad")


def solve(
    problem: cp.Problem,
    solver: Any = None,
    warm_start: bool = True,
    verbose: bool = False,
    *,
    time_limit: float | None = None,
    max_solves: int = MAX_SOLVES,
    **options: Any,
) -> float:
    """Other keywords are those of `cvxpy.Problem.solve`, and go to each convex solve."""
    check_number("max_solves", max_solves, 1, np.inf)
    check_number("time_limit", time_limit or 0, 0, np.inf)
    marks = [each for each in problem.constraints if isinstance(each, Fairness)]
    grammars = {name: True for name in OTHER_GRAMMARS if options.pop(name, False)}
    if grammars and marks:
        raise InputError(
            f'method="elconstraint" solves a series of DCP problems. Leave out {next(iter(grammars))}=True.'
        )
    if grammars:
        return problem.solve(solver, warm_start, verbose, **grammars, **options)
    for parameter in (each for each in problem.parameters() if each.value is None):
        raise cp.error.ParameterError(f"The Parameter {parameter.name()!r} needs a value before the solve.")
    options.pop("bibtex", None)
    deadline = time.monotonic() + (np.inf if time_limit is None else time_limit)
    convex = ConvexSolver(solver, options | {"warm_start": warm_start, "verbose": verbose}, deadline)
    for mark in marks:
        mark.has_every_class = _compares_columns(problem, mark.args[0].shape)
    search = ConvexSearch(problem, convex, max_solves)
    try:
        status, doubt = search.run()
    finally:  # a blind constraint is also the likely cause of a failure
        for mark, free in zip(marks, search.free_margins, strict=False):
            _refuse_blind(problem, mark, free if mark.args[0].value is None else mark.args[0].value)
    _report(problem, status, doubt, search)
    return problem.value


def _compares_columns(node: Any, shape: tuple[int, ...]) -> bool:
    """Whether a matrix of this shape goes into a softmax or a maximum, as the margins of all the classes do."""
    if isinstance(node, cp.Problem):
        return len(shape) == 2 and any(_compares_columns(each, shape) for each in [node.objective, *node.constraints])
    if isinstance(node, cp.log_sum_exp | cp.max) and node.args[0].shape in (shape, shape[::-1]):
        return True
    return any(_compares_columns(each, shape) for each in node.args)


def _refuse_blind(problem: cp.Problem, mark: Fairness, margins: Array) -> None:
    """Decisions are checked as they are, and a softmax is the model's own."""
    declared, applied = mark.requirement.constraint, mark.requirement.applied()
    if (
        not (declared and applied)
        or isinstance(applied.score, Decision)
        or (margins.ndim == 2 and mark.has_every_class)
    ):
        return
    if (condition := applied.constraint.condition(applied.moments, applied.score)) is not None:
        log_odds = declared.score is not None or bool({cp.logistic, cp.log_sum_exp} & {*problem.atoms()})
        refuse_blind(condition, Blocks([margins.ravel()]), log_odds)


def _report(problem: cp.Problem, status: str, doubt: str, search: ConvexSearch) -> None:
    """Through `unpack_results`, which is how a solver's answer is handed to CVXPY."""
    convex = search.convex
    extra = {"solves": len(convex.trace), "trace": tuple(convex.trace), "out_of_time": convex.out_of_time}
    stats = {
        cp.settings.SOLVE_TIME: convex.seconds,
        cp.settings.NUM_ITERS: convex.iterations,
        cp.settings.EXTRA_STATS: extra | {"proved": search.is_proved, "bound": search.relaxed},
    }
    if status in cp.settings.SOLUTION_PRESENT:
        solution = Solution(status, None, {variable.id: variable.value for variable in problem.variables()}, {}, stats)
    else:
        solution = failure_solution(status, stats)
        if solution.opt_val is not None and isinstance(problem.objective, cp.Maximize):
            solution.opt_val *= -1
    chain = SimpleNamespace(invert=lambda given, _: given, solver=SimpleNamespace(name=lambda: convex.name))
    with warnings.catch_warnings():
        if doubt:  # it takes the place of CVXPY's general advice
            warnings.simplefilter("ignore", UserWarning)
        problem.unpack_results(solution, chain, None)
    if doubt:
        warnings.warn(doubt, UserWarning, stacklevel=4)
