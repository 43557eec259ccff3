"""`pyomo:NAME`: any NLP solver that Pyomo can reach, on the model as plain algebra."""

import logging
import re
import subprocess
import time
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.errors import ApplicationError
from pyomo.common.log import LoggingIntercept
from pyomo.opt import SolverStatus

from ..base.errors import InputError
from ..base.forks import fork_safe_lock
from ..base.termination import Termination
from ..program import Program
from ..program.outcome import Step
from ..program.start import boundary_start
from ..pyomo.model import build_model, read_beta
from ..pyomo.solver import termination_of
from . import Outcome, Request, Solver

_LOCK = fork_safe_lock()  # Pyomo keeps one stack of temporary files for the whole process
HOW_TO_GET = {
    **dict.fromkeys(["ipopt", "ipopt_v2", "appsi_ipopt"], "Run `conda install -c conda-forge ipopt`."),
    "scip": "Run `conda install -c conda-forge scip`.",
    **dict.fromkeys(
        ["bonmin", "couenne"],
        "Run `pip install idaes-pse` and `idaes get-extensions`, and add their folder to the PATH.",
    ),
}
ANY_OTHER = "Put its maker's executable `{}` on the PATH. `pyomo help --solvers` lists the names that Pyomo knows."
IPOPT_DEFAULTS = {"tol": 1e-9, "bound_relax_factor": 0, "mu_init": 1e-4, "slack_bound_push": 1e-6}


def describe(name: str) -> Solver:
    member = name.partition(":")[2]
    return Solver(
        name,
        lambda program, request: _solve(member, program, request),
        f"Pyomo's SolverFactory({member!r}) on plain algebra; smooth problems",
        available=lambda: _available(member),
        how_to_get=HOW_TO_GET.get(member, ANY_OTHER.format(member)),
    )


def _available(member: str) -> bool:
    with _LOCK, LoggingIntercept(module="pyomo", level=logging.ERROR):
        return bool(pyo.SolverFactory(member).available(exception_flag=False))


def _solve(member: str, program: Program, request: Request) -> Outcome:
    start = boundary_start(program, request.start, request.deadline)
    with _LOCK, LoggingIntercept(module="pyomo", level=logging.ERROR):
        model = build_model(program, start, vectorized=False)
        remaining = request.deadline - time.monotonic()
        if remaining <= 0:
            return Outcome(None, Termination.TIME_LIMIT)
        solver = pyo.SolverFactory(member)
        options = (IPOPT_DEFAULTS if member == "ipopt" else {}) | request.options
        limit: dict[str, Any] = {"timelimit": remaining} if remaining < np.inf else {}
        try:
            results = solver.solve(model, load_solutions=False, options=options, **limit)
        except subprocess.TimeoutExpired:
            return Outcome(None, Termination.TIME_LIMIT)
        except (ApplicationError, RuntimeError, OSError) as error:
            log = str(getattr(solver, "_log", "") or error).strip()
            if request.options and re.search("option|keyword", log, re.IGNORECASE):
                raise InputError(f"{member} refuses the options {request.options}: {log[-300:]}") from None
            return Outcome(None, Termination.FAILED, message=log[-300:])
        if results.solver.status == SolverStatus.error or not len(results.solution):
            return Outcome(None, termination_of(results), message=str(results.solver.message))
        model.solutions.load_from(results)
    counted = re.search(r"Number of Iterations\.*: (\d+)", str(getattr(solver, "_log", "")))
    beta = read_beta(model, program)
    step = Step(member, int(counted[1]) if counted else 0, str(results.solver.message))
    return Outcome(beta, termination_of(results), step.iterations, step.note, (*start.trace, step))
