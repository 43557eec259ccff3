"""Fairness constraints for Pyomo models. Importing this registers SolverFactory("elconstraint")."""

from contextlib import suppress

from .constrain import constrain
from .expressions import feature_names, log_loss, margins, mean_score, sum_score
from .solver import ELConstraintSolver

with suppress(ImportError):  # Pyomo still moves the parts of its newer interface between releases
    from . import contrib  # noqa: F401

__all__ = ["ELConstraintSolver", "constrain", "feature_names", "log_loss", "margins", "mean_score", "sum_score"]
