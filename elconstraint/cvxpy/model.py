"""A Program as a CVXPY problem, and its coefficients read back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..base.algebra import Algebra
from ..base.blocks import Array, weighted
from ..base.errors import InputError
from ..base.termination import Termination
from ..constraints.conditions import Box
from ..fairness.moments import gathered
from ..program import Outcome, Program
from ..program.applied import AppliedConstraint
from ..program.outcome import Step
from .anchor import program_anchor
from .fairness import Fairness, Requirement, box_constraints

CVXPY = Algebra(exp=cp.exp, softplus=cp.logistic, positive_part=cp.pos, times=cp.multiply)
# CVXPY counts `user_limit` as having a solution. Here it is not one.
STATUSES = {
    cp.OPTIMAL: Termination.LOCALLY_OPTIMAL,
    cp.OPTIMAL_INACCURATE: Termination.NEARLY_OPTIMAL,
    cp.INFEASIBLE: Termination.INFEASIBLE,
    cp.INFEASIBLE_INACCURATE: Termination.INFEASIBLE,
    cp.UNBOUNDED: Termination.UNBOUNDED,
    cp.UNBOUNDED_INACCURATE: Termination.UNBOUNDED,
    cp.USER_LIMIT: Termination.ITERATION_LIMIT,
}


def _units(program: Program) -> Array:
    """What each entry of the variable `scaled` is worth as a coefficient."""
    return program.target.unit / np.append(program.design.encoding.scales, 1)


class ScaledModel(NamedTuple):
    """A program without its conditions. The solver works on scaled columns, and on margins in the target's unit."""

    scaled: Any
    margins: Any
    objective: Any
    constraints: list[Any]


def scaled_model(program: Program) -> ScaledModel:
    design, units, unit = program.design, _units(program), program.target.unit
    scaled = cp.Variable(len(units), name="scaled")
    theta = cp.multiply(units[:-1], scaled[:-1])
    matrix = design.explicit(shifted=True)
    margins = (matrix @ sparse.diags_array(units[:-1] / unit)) @ scaled[:-1] + scaled[-1]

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

    constraints = [] if program.fit_intercept else [scaled[-1] == 0]
    if program.bounds is not None:
        held = zip((1, -1), np.isfinite(program.bounds), strict=True)
        constraints += [sign * scaled[np.flatnonzero(columns)] >= 0 for sign, columns in held if columns.any()]
    return ScaledModel(scaled, margins, objective, constraints)


def build_model(program: Program, start: Array | None, applied: Sequence[AppliedConstraint]) -> Any:
    """The problem in the user's units, with `theta` and `intercept`. `applied` has each condition's constraint."""
    scaled, margins, objective, constraints = scaled_model(program)
    units, unit = _units(program), program.target.unit
    anchor = None if program.convex else program_anchor(program, start, np.inf)[0]
    for condition, behind in zip((each.in_units(unit) for each in program.conditions), applied, strict=True):
        requirement = Requirement(condition=condition, anchor=anchor)
        # Margins alone do not tell how held-out rows fare, or where a selection rate cuts.
        if behind.is_calibrated and not behind.held_out and program.selection is None:
            constraints.append(Fairness(margins, replace(requirement, **behind._asdict())))
        elif isinstance(condition, Box) and condition.is_convex:
            constraints += box_constraints(margins, condition)
        else:
            constraints.append(Fairness(margins, requirement))
    theta = cp.multiply(units[:-1], scaled[:-1])
    constraints.append(cp.Variable(len(units) - 1, name="theta") == theta)
    constraints.append(cp.Variable(name="intercept") == unit * scaled[-1] - program.design.shift @ theta)
    return cp.Problem(cp.Minimize(objective * unit**2), constraints)


def outcome_of(program: Program, scaled: Any, status: str, solver: str, trace: Sequence[Step], late: bool) -> Outcome:
    """`late` says that time ran out."""
    termination = STATUSES.get(status, Termination.FAILED)
    beta = None
    if scaled.value is not None and status in cp.settings.SOLUTION_PRESENT:
        beta = program.design.shifted(scaled.value * _units(program), -1)
        beta[-1] *= program.fit_intercept
    return Outcome(
        beta,
        Termination.TIME_LIMIT if termination.is_limit and late else termination,
        sum(step.iterations for step in trace),
        f"{solver}: {status}; convex solves: {len(trace)}",
        tuple(trace),
    )


def read_outcome(model: Any, program: Program, _: Any = None) -> tuple[Outcome, str, float]:
    """How the user's solve of `build_model`'s problem ended, the solver's name and its seconds."""
    scaled, stats = model.var_dict.get("scaled"), model.solver_stats
    if scaled is None or scaled.size != len(_units(program)):
        raise InputError("The CVXPY problem lacks this problem's variables. Start from its to_cvxpy().")
    if stats is None:
        return Outcome(None, Termination.UNSOLVED, message="The problem has not been solved."), "cvxpy", 0.0
    name, extra = stats.solver_name.lower(), stats.extra_stats if isinstance(stats.extra_stats, dict) else {}
    trace = extra.get("trace", [Step(name, stats.num_iters or 0, model.status)])
    outcome = outcome_of(program, scaled, model.status, stats.solver_name, trace, extra.get("out_of_time", False))
    return outcome, name, stats.solve_time or 0.0
