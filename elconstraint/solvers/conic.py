"""Clarabel, SCS and `cvxpy:NAME`: the CVXPY model, solved as a sequence of convex problems."""

import cvxpy as cp

from ..base.errors import InputError
from ..base.termination import Termination
from ..cvxpy.anchor import program_anchor
from ..cvxpy.approximation import Approximation
from ..cvxpy.convex import ConvexSolver
from ..cvxpy.model import outcome_of, scaled_model
from ..cvxpy.sequence import MAX_SOLVES, ConvexSequence
from ..program import Program
from . import Outcome, Request, Solver

# The package behind each solver that does not come with CVXPY.
PACKAGES = {
    "CBC": "cylp", "COPT": "coptpy", "CPLEX": "cplex", "CVXOPT": "cvxopt", "DAQP": "daqp", "ECOS": "ecos",
    "GLOP": "ortools", "GLPK": "cvxopt", "GLPK_MI": "cvxopt", "GUROBI": "gurobipy", "HIGHS": "highspy",
    "MOSEK": "Mosek", "PDLP": "ortools", "PIQP": "piqp", "PROXQP": "proxsuite", "QOCO": "qoco", "SCIP": "pyscipopt",
    "XPRESS": "xpress",
}  # fmt: skip


def describe(name: str) -> Solver:
    member = name.rpartition(":")[2].upper()
    advice = (
        f"Run `pip install {PACKAGES[member]}`." if member in PACKAGES else "CVXPY's manual says how to install it."
    )
    return Solver(
        name,
        lambda program, request: _solve(member, program, request),
        f"CVXPY's {member} on a sequence of convex problems; also the hinge loss",
        smooth_only=False,
        available=lambda: member in cp.installed_solvers(),
        how_to_get=advice
        if member in cp.settings.SOLVERS
        else f"CVXPY knows {', '.join(sorted(cp.settings.SOLVERS))}.",
    )


def _solve(member: str, program: Program, request: Request) -> Outcome:
    model, options = scaled_model(program), dict(request.options)
    max_solves, convex = options.pop("max_solves", MAX_SOLVES), ConvexSolver(member, options, request.deadline)
    stand_ins = [Approximation(model.margins, each.in_units(program.target.unit)) for each in program.conditions]
    anchor, stages = (None, ()) if program.convex else program_anchor(program, request.start, request.deadline)
    anchors = None if anchor is None else [anchor] * len(stand_ins)
    try:
        status = ConvexSequence(convex, cp.Minimize(model.objective), model.constraints, stand_ins).run(
            anchors, max_solves
        )
    except cp.SolverError as error:
        return Outcome(None, Termination.FAILED, convex.iterations, str(error), tuple(convex.trace))
    except (TypeError, ValueError) as error:
        if not request.options or isinstance(error, InputError):
            raise
        raise InputError(f"{member} refuses the options {request.options}: {error}") from None
    outcome = outcome_of(program, model.scaled, status, member, convex.trace, convex.out_of_time)
    if outcome.beta is not None and program.bounds is not None:
        outcome.beta[:-1] = outcome.beta[:-1].clip(*program.bounds)  # a solver keeps them only to its tolerance
    if outcome.termination.is_solved and not program.smooth:
        outcome = outcome._replace(multipliers=tuple(each.multipliers() for each in stand_ins))
    return outcome._replace(trace=(*stages, *outcome.trace))
