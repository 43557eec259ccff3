"""`elconstraint fit`"""

from argparse import Namespace

from ..base.errors import InputError, SolveError
from ..constraints import Constraint, CovarianceThreshold, EmpiricalLikelihood
from ..problem import Problem
from .arguments.shared import given
from .console import Exit, print_json, progress
from .declaration import fairness_penalties, gaps_and_budgets, held_out, lasso, problem_options, scope
from .inputs import read_training_table


def run(args: Namespace) -> Exit:
    constraints, penalties = _constraints(args), [*lasso(args), *fairness_penalties(args)]
    table = read_training_table(args)
    with progress("Encoding"):
        problem = Problem(table, constraints=constraints, penalties=penalties, **problem_options(args, table))
    del table
    with progress("Solving"):
        result = problem.solve(args.solver, time_limit=args.time_limit, starts=args.starts)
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
    chosen = gaps_and_budgets(args)
    if args.threshold is not None:
        chosen.append(CovarianceThreshold(args.threshold, **scope(args)))
    described = given(args, "criterion", "score") or args.intersect or args.spline or args.held_out
    # As in Problem, any other constraint or a fairness penalty takes the default constraint's place.
    if args.alpha is not None or not (chosen or (fairness_penalties(args) and not described)):
        chosen.insert(0, EmpiricalLikelihood(**given(args, "alpha"), **scope(args), **held_out(args)))
    if args.held_out and not any(getattr(each, "held_out", False) for each in chosen):
        raise InputError("--held-out belongs to --alpha, --target-gap or --target-ratio, and none was given.")
    return chosen
