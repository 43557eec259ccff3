"""SciPy's SLSQP on the vectorised Pyomo model, in coordinates whitened by one Hessian."""

import time
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ..base.blocks import Array
from ..base.errors import unknown
from ..base.linalg import inverse_root
from ..base.termination import Termination
from ..program import Program
from ..program.start import boundary_start
from ..pyomo.model import build_model, read_beta
from ..pyomo.scaled import Attempt, Run, Scaled
from ..pyomo.search import search
from . import Outcome, Request, Solver

STATUSES = {
    0: Termination.LOCALLY_OPTIMAL,
    4: Termination.INFEASIBLE,
    9: Termination.ITERATION_LIMIT,
    99: Termination.TIME_LIMIT,
}
OPTIONS = ("maxiter", "ftol", "disp", "iprint")


def describe(name: str) -> Solver:
    return Solver(name, solve, "SciPy's SLSQP on the vectorised Pyomo model; smooth problems")


def solve(program: Program, request: Request) -> Outcome:
    for name in set(request.options) - set(OPTIONS):
        raise unknown("SLSQP option", name, OPTIONS)
    model = build_model(program, boundary_start(program, request.start, request.deadline), vectorized=True)
    problem = Scaled(model)
    run = search(problem, lambda problem, attempt: _minimize(problem, attempt, request))
    problem.load(run.x)
    return Outcome(read_beta(model, program.design.encoding.names), run.termination, run.iterations, run.message)


def _dense(index: Array, entries: Array, shape: tuple[int, int]) -> Array:
    matrix = np.zeros(shape)
    matrix[index[0], index[1]] = entries
    return matrix


def _minimize(problem: Scaled, attempt: Attempt, request: Request) -> Run:
    n, m = len(attempt.x), len(problem.row_scale)
    triangle = _dense(problem.hessian_index, problem.hessian(attempt.x, np.zeros(m), 1.0), (n, n))
    hessian = triangle + np.tril(triangle, -1).T
    for fair in problem.fair:
        hessian[fair.lam, fair.lam] = 1.0  # the loss does not depend on λ
    # The only bounds in this model are those that fix λ.
    free = np.not_equal(*attempt.bounds)
    basis = np.eye(n)[:, free] @ inverse_root(hessian[np.ix_(free, free)], 1e-8)
    lower, upper = attempt.row_bounds
    equal = lower == upper
    sides = [
        ("eq", equal, 1, lower),
        ("ineq", ~equal & (lower > -np.inf), 1, lower),
        ("ineq", ~equal & (upper < np.inf), -1, upper),
    ]
    base = problem.objective(attempt.x)

    def point(u: Array) -> Array:
        if problem.error is not None:
            raise problem.error
        return attempt.x + basis @ u

    def constraint(kind: str, rows: Array, sign: int, limit: Array) -> dict[str, Any]:
        return {
            "type": kind,
            "fun": lambda u: sign * (problem.constraints(point(u)) - limit)[rows],
            "jac": lambda u: sign * _dense(problem.jacobian_index, problem.jacobian(point(u)), (m, n))[rows] @ basis,
        }

    def watch_clock(_: Array) -> None:
        if time.monotonic() > request.deadline:
            raise StopIteration

    with np.errstate(all="ignore"):
        found = minimize(
            lambda u: problem.objective(point(u)) - base,
            np.zeros(basis.shape[1]),
            jac=lambda u: problem.gradient(point(u)) @ basis,
            method="SLSQP",
            constraints=[constraint(*side) for side in sides if side[1].any()],
            callback=watch_clock,
            options={"ftol": max(1e-10, 1e-14 * abs(base)), "maxiter": attempt.patience or 1000} | request.options,
        )
    y, used = np.zeros(m), 0
    for _, rows, sign, _ in sides:
        y[rows] -= sign * found.multipliers[used : used + rows.sum()]
        used += rows.sum()
    return Run(
        point(found.x),
        y,
        np.zeros(n),
        STATUSES.get(found.status, Termination.FAILED),
        f"SLSQP: {found.message}",
        found.nit,
    )
