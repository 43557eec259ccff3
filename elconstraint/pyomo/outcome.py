"""How the solve of a model that the user changed and solved has ended."""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..program import Program
from ..solvers import Outcome
from .model import read_beta
from .solver import termination_of

TOLERANCE = 1e-5


def read_outcome(model: Any, program: Program, results: Any) -> tuple[Outcome, str, float]:
    """The outcome, the solver's name and its seconds."""
    beta = read_beta(model, program.design.encoding.names)
    values, run, seconds = getattr(model, "_last_solve", ([], None, 0.0))
    solver = "pyomo"
    if results is not None:
        outcome = Outcome(beta, termination_of(results), message=str(results.solver.message))
    elif run is not None and all(variable.value == value for variable, value in values):
        outcome, solver = Outcome(beta, run.termination, run.iterations, run.message), "ipopt"
    elif len(model.solutions):
        record = model.solutions[0]._metadata
        solved = str(record["status"]) in (
            "optimal",
            "locallyOptimal",
            "globallyOptimal",
        ) or "Optimal" in str(record["message"])
        outcome = Outcome(beta, "locally_optimal" if solved else "failed", message=str(record["message"]))
    else:
        outcome = Outcome(
            beta, "unsolved", message="The model has no record of a solve. Pass the solver's results."
        )
    if not np.isfinite(beta).all():
        outcome = outcome._replace(beta=None, termination="failed")
    elif outcome.termination == "locally_optimal" and (broken := _first_violated(model)):
        outcome = outcome._replace(termination="failed", message=f"{broken} does not hold.")
    return outcome, solver, seconds


def _first_violated(model: Any) -> str | None:
    """Among the user's own constraints. The fairness blocks are verified from θ instead."""
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        if not hasattr(constraint.parent_block(), "_fairness"):
            value = pyo.value(constraint.body, exception=False)
            if value is None or constraint.slack() < -TOLERANCE * max(1, abs(value)):
                return constraint.name
    return None
