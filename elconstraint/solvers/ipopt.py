"""IPOPT on the vectorised Pyomo model, as under SolverFactory("elconstraint")."""

from ..nlp.ipopt import HOW_TO_GET, Ipopt, binding_module
from ..program import Program
from . import Outcome, Request, Solver
from .vectorized import solve_vectorized


def describe(name: str) -> Solver:
    description = "IPOPT on the vectorised Pyomo model; smooth problems"
    return Solver(name, solve, description, available=lambda: binding_module() is not None, how_to_get=HOW_TO_GET)


def solve(program: Program, request: Request) -> Outcome:
    return solve_vectorized(program, request, Ipopt(request.options, request.deadline))
