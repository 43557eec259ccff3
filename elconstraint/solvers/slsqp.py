"""SciPy's SLSQP on the vectorised Pyomo model, in coordinates whitened by one Hessian."""

import time
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ..base.blocks import Array
from ..base.errors import unknown
from ..base.linalg import inverse_root
from ..base.termination import Termination
from ..nlp.description import Attempt, Run
from ..nlp.scaled import Scaled
from ..program import Program
from . import Outcome, Request, Solver
from .vectorized import solve_vectorized

STATUSES = {0: Termination.LOCALLY_OPTIMAL, 4: Termination.INFEASIBLE, 9: Termination.ITERATION_LIMIT}
OPTIONS = ("maxiter", "ftol", "disp", "iprint")


class _LeaveSlsqp(Exception):
    """Leaves SLSQP, which honours no StopIteration before SciPy 1.17."""


def describe(name: str) -> Solver:
    return Solver(name, solve, "SciPy's SLSQP on the vectorised Pyomo model; smooth problems")


def solve(program: Program, request: Request) -> Outcome:
    for name in set(request.options) - set(OPTIONS):
        raise unknown("SLSQP option", name, OPTIONS)
    return solve_vectorized(program, request, lambda problem, attempt: _minimize(problem, attempt, request))


def _dense(index: Array, entries: Array, shape: tuple[int, int]) -> Array:
    matrix = np.zeros(shape)
    matrix[index[0], index[1]] = entries
    return matrix


def _whitening(problem: Scaled, attempt: Attempt) -> Array:
    """Directions in which the objective's curvature is 1, which is what SLSQP's first model of it assumes."""
    n, free = len(attempt.x), np.not_equal(*attempt.bounds)
    triangle = _dense(problem.hessian_index, problem.hessian(attempt.x, 0 * problem.row_scale, 1.0), (n, n))
    hessian = triangle + np.tril(triangle, -1).T
    flat = np.flatnonzero(hessian.diagonal() == 0).tolist() + [k for fair in problem.fair for k in fair.lam]
    hessian[flat, flat] = 1.0  # the objective has no curvature in λ, or in the parts of an L1 penalty
    if np.isfinite(attempt.bounds[:, free]).any():  # a direction that costs nothing may be needed to reach a bound
        hessian += 1e-6 * np.diag(hessian.diagonal())
    return np.eye(n)[:, free] @ inverse_root(hessian[np.ix_(free, free)], 1e-8)


def _minimize(problem: Scaled, attempt: Attempt, request: Request) -> Run:
    n, m, start = len(attempt.x), len(problem.row_scale), attempt.x.clip(*attempt.bounds)
    basis, base = _whitening(problem, attempt), problem.objective(start)
    # Whitening mixes the variables, so their bounds become rows.
    bounded = np.flatnonzero(np.isfinite(attempt.bounds).any(axis=0) & np.not_equal(*attempt.bounds))
    lower, upper = np.hstack([attempt.row_bounds, attempt.bounds[:, bounded]])
    equal = lower == upper
    sides = [
        ("eq", equal, 1, lower),
        ("ineq", ~equal & (lower > -np.inf), 1, lower),
        ("ineq", ~equal & (upper < np.inf), -1, upper),
    ]
    if equal.sum() > basis.shape[1] or not basis.size:  # SciPy would write past the end of its arrays
        message = "SLSQP: there are more equalities than free directions."
        return Run(start, np.zeros(m), np.zeros(n), Termination.FAILED, message, 0)
    path = [np.zeros(basis.shape[1])]

    def point(u: Array) -> Array:
        return start + basis @ u

    def values(x: Array) -> Array:
        return np.append(problem.constraints(x), x[bounded])

    def jacobian(x: Array) -> Array:
        return np.vstack([_dense(problem.jacobian_index, problem.jacobian(x), (m, n)) @ basis, basis[bounded]])

    def constraint(kind: str, rows: Array, sign: int, limit: Array) -> dict[str, Any]:
        return {
            "type": kind,
            "fun": lambda u: sign * (values(point(u)) - limit)[rows],
            "jac": lambda u: sign * jacobian(point(u))[rows],
        }

    def watch_clock(u: Array) -> None:
        path.append(u)
        if time.monotonic() > request.deadline:
            raise _LeaveSlsqp

    try:
        with np.errstate(all="ignore"):
            found = minimize(
                lambda u: problem.objective(point(u)) - base,
                path[0],
                jac=lambda u: problem.gradient(point(u)) @ basis,
                method="SLSQP",
                constraints=[constraint(*side) for side in sides if side[1].any()],
                callback=watch_clock,
                options={"ftol": max(1e-10, 1e-14 * abs(base)), "maxiter": attempt.patience or 1000} | request.options,
            )
    except _LeaveSlsqp:
        message = "SLSQP: the time limit was reached."
        return Run(point(path[-1]), np.zeros(m), np.zeros(n), Termination.TIME_LIMIT, message, len(path) - 1)
    y, at_bounds, used = np.zeros(len(lower)), np.zeros(n), 0
    for _, rows, sign, _ in sides:
        y[rows] -= sign * found.multipliers[used : used + rows.sum()]
        used += rows.sum()
    at_bounds[bounded] = y[m:]
    termination = STATUSES.get(found.status, Termination.FAILED)
    return Run(point(found.x), y[:m], at_bounds, termination, f"SLSQP: {found.message}", found.nit)
