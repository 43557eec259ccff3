"""How the solve of a model that the user changed and solved has ended."""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..base.termination import Termination
from ..program import Outcome, Program
from .model import read_beta
from .solver import termination_of

TOLERANCE = 1e-5


def read_outcome(model: Any, program: Program, results: Any) -> tuple[Outcome, str, float]:
    """The outcome, the solver's name and its seconds."""
    beta = read_beta(model, program.design.encoding.names)
    values, run, seconds = getattr(model, "_last_solve", ([], None, 0.0))
    loaded = model.solutions[0] if len(model.solutions) else None
    ours = run is not None and all(variable.value == value for variable, value in values)
    theirs = loaded and all(v.value == entry["Value"] for v, entry in loaded._entry["variable"].values())
    solver = "ipopt" if ours else "pyomo"
    if run is not None and ours:
        outcome = Outcome(beta, run.termination, run.iterations, run.message)
    elif results is not None and (theirs or not (loaded or run or len(results.solution))):
        outcome = Outcome(beta, termination_of(results), message=str(results.solver.message))
    elif loaded and theirs:
        status, message = (str(loaded._metadata[name]) for name in ("status", "message"))
        solved = status.lower().endswith("optimal") or "Optimal" in message
        outcome = Outcome(beta, Termination.LOCALLY_OPTIMAL if solved else Termination.FAILED, message=message)
    else:
        message = "The variables do not hold the values of a recorded solve. Solve, load, and pass the results."
        outcome = Outcome(beta, Termination.UNSOLVED, message=message)
    if not np.isfinite(beta).all():
        outcome = outcome._replace(beta=None, termination=Termination.FAILED)
    elif outcome.termination == Termination.LOCALLY_OPTIMAL and (broken := _first_violated(model)):
        outcome = outcome._replace(termination=Termination.FAILED, message=f"{broken} does not hold.")
    return outcome, solver, seconds


def _first_violated(model: Any) -> str | None:
    """Among the user's own constraints and bounds. The fairness blocks are verified from θ instead."""
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        if not hasattr(constraint.parent_block(), "_fairness"):
            value = pyo.value(constraint.body, exception=False)
            if value is None or constraint.slack() < -TOLERANCE * max(1, abs(value)):
                return constraint.name
    for variable in model.component_data_objects(pyo.Var, active=True):
        if variable.value is not None:
            lower, upper = (variable.value if bound is None else bound for bound in variable.bounds)
            if max(lower - variable.value, variable.value - upper) > TOLERANCE * max(1, abs(variable.value)):
                return f"The bound on {variable.name}"
    return None
