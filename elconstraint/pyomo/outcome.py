"""How the solve of a model that the user changed and solved has ended."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import sizeof_expression

from ..base.termination import Termination
from ..program import Outcome, Program
from .model import read_beta
from .solver import termination_of

TOLERANCE = 1e-5
LONGEST_TEXT = 160
# The terminations of `pyomo.contrib.solver` and of APPSI, by name.
NEWER_CONDITIONS = {
    **dict.fromkeys(["convergenceCriteriaSatisfied", "optimal"], Termination.LOCALLY_OPTIMAL),
    **dict.fromkeys(["provenInfeasible", "locallyInfeasible", "infeasible"], Termination.INFEASIBLE),
    **dict.fromkeys(["iterationLimit", "maxIterations"], Termination.ITERATION_LIMIT),
    "maxTimeLimit": Termination.TIME_LIMIT,
    "unbounded": Termination.UNBOUNDED,
}
UNSOLVED = "The variables do not hold the values of a recorded solve. Solve, load, and pass the results."


def read_outcome(model: Any, program: Program, results: Any) -> tuple[Outcome, str, float]:
    """The outcome, the solver's name and its seconds."""
    beta, ours = read_beta(model, program), getattr(model, "_last_solve", None)
    if ours is not None and ours.is_loaded:
        outcome = Outcome(beta, ours.termination, ours.iterations, ours.message, tuple(ours.trace))
        solver, seconds = "bonmin" if ours.has_integers else "ipopt", ours.seconds
    else:
        newer = hasattr(results, "solution_loader")
        termination, message = _by_newer_results(results) if newer else _by_older_results(model, results, ours)
        outcome, solver, seconds = Outcome(beta, termination, message=message), "pyomo", 0.0
    if not np.isfinite(beta).all():
        outcome = outcome._replace(beta=None, termination=Termination.FAILED)
    elif outcome.termination == Termination.LOCALLY_OPTIMAL and (broken := _first_violated(model)):
        outcome = outcome._replace(termination=Termination.FAILED, message=f"{broken} does not hold.")
    return outcome, solver, seconds


def added_constraints(model: Any) -> list[str]:
    """What the user has added to a model from `to_pyomo`: constraints, bounds, fixed values and domains, as text."""
    ours = {id(each) for each in getattr(model, "_built_constraints", ())}
    added = [f"{each.name}: {_as_text(each)}" for each in _constraints(model) if id(each) not in ours]
    for block in model.block_data_objects(active=True):
        if hasattr(block, "_fairness") and not any(block is each.block for each in getattr(model, "_built_blocks", ())):
            added.append(f"{block.name}: a fairness constraint on {', '.join(getattr(block, 'columns', ()))}")
    for variable, bounds, fixed in getattr(model, "_built_variables", ()):
        if variable.fixed and not fixed:
            added.append(f"{variable.name} == {variable.value}")
        elif variable.bounds != bounds:
            lower, upper = variable.bounds
            added.append(" <= ".join(str(each) for each in (lower, variable.name, upper) if each is not None))
        if not variable.is_continuous():
            added.append(f"{variable.name} is a whole number")
    return added


def _as_text(constraint: Any) -> str:
    """A long one is not quoted even in part, since a sum in plain algebra spells out the data's rows."""
    if sizeof_expression(constraint.body) < LONGEST_TEXT and len(text := str(constraint.expr)) <= LONGEST_TEXT:
        return " ".join(text.split())
    parts = (constraint.lb, "(a long expression)", constraint.ub)
    return " <= ".join(str(each) for each in parts if each is not None)


def _by_newer_results(results: Any) -> tuple[Termination, str]:
    name, loader = results.termination_condition.name, results.solution_loader
    termination = NEWER_CONDITIONS.get(name, Termination.FAILED)
    if termination.is_solved:
        values = loader.get_vars() if hasattr(loader, "get_vars") else loader.get_primals()
        if any(variable.value != value for variable, value in values.items()):
            return Termination.UNSOLVED, UNSOLVED
    return termination, name


def _by_older_results(model: Any, results: Any, ours: Any) -> tuple[Termination, str]:
    recorded = model.solutions[0] if len(model.solutions) else None
    # Pyomo has no public way to read what a solver left in `model.solutions`.
    entries, about = getattr(recorded, "_entry", None), getattr(recorded, "_metadata", {})
    loaded = entries and all(variable.value == entry["Value"] for variable, entry in entries["variable"].values())
    if results is not None and (loaded or not (entries or ours or len(results.solution))):
        return termination_of(results), str(results.solver.message)
    if not loaded:
        return Termination.UNSOLVED, UNSOLVED
    status, message = (str(about.get(name, "")) for name in ("status", "message"))
    solved = status.lower().endswith("optimal") or "Optimal" in message
    return Termination.LOCALLY_OPTIMAL if solved else Termination.FAILED, message


def _constraints(model: Any) -> Iterator[Any]:
    """Those outside the fairness blocks."""
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        if not hasattr(constraint.parent_block(), "_fairness"):
            yield constraint


def _first_violated(model: Any) -> str | None:
    """Among the user's own constraints, bounds and domains. The fairness blocks are verified from θ instead."""
    for constraint in _constraints(model):
        value = pyo.value(constraint.body, exception=False)
        if value is None or constraint.slack() < -TOLERANCE * max(1, abs(value)):
            return constraint.name
    for variable in model.component_data_objects(pyo.Var, active=True):
        if variable.value is not None:
            lower, upper = (variable.value if bound is None else bound for bound in variable.bounds)
            if max(lower - variable.value, variable.value - upper) > TOLERANCE * max(1, abs(variable.value)):
                return f"The bound on {variable.name}"
            if variable.is_integer() and not variable.stale and abs(variable.value - round(variable.value)) > TOLERANCE:
                return f"The domain of {variable.name}"
    return None
