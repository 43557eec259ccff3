"""A Program as a CVXPY problem, and its coefficients read back."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..base.algebra import Algebra
from ..base.blocks import Array, weighted
from ..base.errors import InputError
from ..base.termination import Termination
from ..fairness.moments import gathered
from ..program import Outcome, Program
from ..program.start import boundary_start
from .constrain import condition_constraints

CVXPY = Algebra(exp=cp.exp, softplus=cp.logistic, positive_part=cp.pos, times=cp.multiply)
# CVXPY counts `user_limit` as having a solution. Here it is not one.
STATUSES = {
    cp.OPTIMAL: Termination.LOCALLY_OPTIMAL,
    cp.OPTIMAL_INACCURATE: Termination.NEARLY_OPTIMAL,
    cp.INFEASIBLE: Termination.INFEASIBLE,
    cp.INFEASIBLE_INACCURATE: Termination.INFEASIBLE,
    cp.UNBOUNDED: Termination.UNBOUNDED,
    cp.USER_LIMIT: Termination.ITERATION_LIMIT,
}


def _units(program: Program) -> Array:
    """What each entry of the variable `scaled` is worth as a coefficient."""
    return program.target.unit / np.append(program.design.encoding.scales, 1)


def build_model(program: Program, start: Array | None = None, deadline: float = np.inf, named: bool = False) -> Any:
    """The solver works on scaled columns. `named` adds `theta` and `intercept`, and gives the user's units."""
    design, units, unit = program.design, _units(program), program.target.unit
    scaled = cp.Variable(len(units), name="scaled")
    theta, offset = cp.multiply(units[:-1], scaled[:-1]), unit * scaled[-1]
    matrix = design.explicit(shifted=True)
    margins = (matrix @ sparse.diags_array(units[:-1] / unit)) @ scaled[:-1] + scaled[-1]  # in units of `unit`

    rows = gathered(program.target.rows)
    losses = program.target.loss.formula(margins, rows.columns[0] / unit, CVXPY)
    objective = weighted(np.ones(design.rows), rows.mass) @ losses
    if program.ridge.any():
        objective += cp.sum_squares(cp.multiply(np.sqrt(program.ridge / 2) / unit, theta))
    if program.quadratic is not None:
        values, vectors = np.linalg.eigh(program.quadratic * np.outer(units[:-1], units[:-1]) / unit**2)
        objective += cp.sum_squares((vectors * np.sqrt(values.clip(min=0))).T @ scaled[:-1])
    if program.lasso is not None:
        objective += cp.norm1(cp.multiply(program.lasso / unit**2, theta))

    anchor = None
    if not program.convex and program.smooth:
        beta = design.shifted(boundary_start(program, start, deadline).beta)
        anchor = (matrix @ beta[:-1] + beta[-1]) / unit
    constraints = [] if program.fit_intercept else [scaled[-1] == 0]
    if program.bounds is not None:
        signs = np.isfinite(program.bounds).T @ [1.0, -1.0]
        constraints.append(cp.multiply(signs, scaled[:-1])[signs != 0] >= 0)
    for condition in program.conditions:
        constraints += condition_constraints(margins, condition.in_units(unit), anchor)
    if named:
        objective *= unit**2
        constraints.append(cp.Variable(len(units) - 1, name="theta") == theta)
        constraints.append(cp.Variable(name="intercept") == offset - design.shift @ theta)
    return cp.Problem(cp.Minimize(objective), constraints)


def read_outcome(model: Any, program: Program, _: Any = None) -> tuple[Outcome, str, float]:
    """How the solve ended, the solver's name and its seconds."""
    beta, stats = _read_beta(model, program), model.solver_stats
    if stats is None:
        return Outcome(None, Termination.UNSOLVED, message="The problem has not been solved."), "cvxpy", 0.0
    extra = stats.extra_stats if isinstance(stats.extra_stats, dict) else {}
    termination = STATUSES.get(model.status, Termination.FAILED)
    if termination == Termination.ITERATION_LIMIT and extra.get("out_of_time"):
        termination = Termination.TIME_LIMIT
    message = f"{stats.solver_name}: {model.status}; convex solves: {extra.get('solves', 1)}"
    return (
        Outcome(beta, termination, stats.num_iters or 0, message),
        stats.solver_name.lower(),
        stats.solve_time or 0.0,
    )


def _read_beta(model: Any, program: Program) -> Array | None:
    scaled, units = model.var_dict.get("scaled"), _units(program)
    if scaled is None or scaled.size != len(units):
        raise InputError("The CVXPY problem lacks this problem's variables. Start from its to_cvxpy().")
    if scaled.value is None:
        return None
    beta = program.design.shifted(scaled.value * units, -1)
    beta[-1] *= program.fit_intercept
    return beta
