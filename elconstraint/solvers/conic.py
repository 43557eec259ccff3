"""Clarabel, SCS and `cvxpy:NAME`: the CVXPY model, solved with method="elconstraint"."""

import time

import cvxpy as cp

from ..base.errors import InputError
from ..base.termination import Termination
from ..cvxpy.model import build_model, read_outcome
from ..program import Program
from . import Outcome, Request, Solver


def describe(name: str) -> Solver:
    member = name.rpartition(":")[2].upper()
    return Solver(
        name,
        lambda program, request: _solve(member, program, request),
        f"CVXPY's {member} on a sequence of convex problems; also the hinge loss and L1",
        smooth_only=False,
        available=lambda: member in cp.installed_solvers(),
        how_to_get=f"Run `pip install 'cvxpy[{member}]'`.",
    )


def _solve(member: str, program: Program, request: Request) -> Outcome:
    model = build_model(program, request.start, request.deadline)
    try:
        model.solve(
            method="elconstraint", solver=member, time_limit=request.deadline - time.monotonic(), **request.options
        )
    except cp.SolverError as error:
        return Outcome(
            None,
            Termination.TIME_LIMIT if time.monotonic() > request.deadline else Termination.FAILED,
            message=str(error),
        )
    except (TypeError, ValueError) as error:
        if not request.options or isinstance(error, InputError):
            raise
        raise InputError(f"{member} refuses the options {request.options}: {error}") from None
    return read_outcome(model, program)[0]
