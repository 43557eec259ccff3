"""What IPOPT and SLSQP share: the vectorised Pyomo model of a program, solved from the boundary start."""

from ..nlp.search import Engine
from ..program import Outcome, Program, Request
from ..program.start import boundary_start
from ..pyomo.model import build_model, read_beta, set_start
from ..pyomo.model_solver import ModelSolver


def solve_vectorized(program: Program, request: Request, engine: Engine) -> Outcome:
    start = boundary_start(program, request.start, request.deadline)
    # A calibration solves one program many times under other conditions, so its model is compiled once.
    earlier, solver = program.work.compiled or (None, None)
    program.work.compiled = None  # a solve that raises leaves nothing half changed
    if earlier and solver and _differ_in_conditions_only(earlier, program):
        solver.set_conditions(solver.model._built_blocks, program.conditions)
        set_start(solver.model, start)
    else:
        solver = ModelSolver(build_model(program, start, vectorized=True))
    solution = solver.solve(engine, request.deadline)
    program.work.compiled = program, solver
    trace = (*start.trace, *solution.trace)
    return Outcome(read_beta(solver.model, program), solution.termination, solution.iterations, solution.message, trace)


def _differ_in_conditions_only(one: Program, other: Program) -> bool:
    same = all(value is vars(other)[name] for name, value in vars(one).items() if name != "conditions")
    return same and len(one.conditions) == len(other.conditions)
