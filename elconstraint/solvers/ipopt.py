"""IPOPT on the vectorised Pyomo model, through SolverFactory("elconstraint")."""

import time

import pyomo.environ as pyo

from ..program import Program
from ..program.start import boundary_start
from ..pyomo.ipopt import HOW_TO_GET, binding_module
from ..pyomo.model import build_model, read_beta
from ..pyomo.solver import termination_of
from . import Outcome, Request, Solver


def describe(name: str) -> Solver:
    description = "IPOPT on the vectorised Pyomo model; smooth problems"
    return Solver(name, solve, description, available=lambda: binding_module() is not None, how_to_get=HOW_TO_GET)


def solve(program: Program, request: Request) -> Outcome:
    model = build_model(program, boundary_start(program, request.start, request.deadline), vectorized=True)
    results = pyo.SolverFactory("elconstraint").solve(
        model, options=request.options, timelimit=request.deadline - time.monotonic()
    )
    beta = read_beta(model, program.design.encoding.names)
    return Outcome(beta, termination_of(results), results.solver.iterations, results.solver.message)
