"""`elconstraint fit`"""

from argparse import Namespace

from ..base.errors import SolveError
from ..constraints import Constraint, CovarianceThreshold, EmpiricalLikelihood
from ..problem import Problem
from .arguments.shared import given
from .console import Exit, print_json, progress
from .declaration import fairness_penalties, gaps_and_budgets, lasso, problem_options, scope
from .inputs import read_training_table


def run(args: Namespace) -> Exit:
    constraints, penalties = _constraints(args), [*lasso(args), *fairness_penalties(args)]
    table = read_training_table(args)
    with progress("Encoding"):
        problem = Problem(table, constraints=constraints, penalties=penalties, **problem_options(args))
    del table
    with progress("Solving"):
        result = problem.solve(args.solver, time_limit=args.time_limit)
    with progress("Comparing with the unconstrained model"):
        shown = result.to_dict() if args.json else result.summary()
    (print_json if args.json else print)(shown)
    if not result.ok:
        raise SolveError(f"The solve ended as {result.termination!r}, so there is no model. {result.message}")
    if args.out:
        result.save(args.out)
    if args.report:
        result.to_html(args.report)
    return Exit.OK


def _constraints(args: Namespace) -> list[Constraint]:
    if chosen := gaps_and_budgets(args):
        return chosen
    if args.threshold is not None:
        return [CovarianceThreshold(args.threshold, **scope(args))]
    asked = given(args, "alpha", "criterion", "score") or args.intersect or args.spline
    if fairness_penalties(args) and not asked:
        return []  # as in Problem, a fairness penalty takes the default constraint's place
    return [EmpiricalLikelihood(**given(args, "alpha"), **scope(args))]
