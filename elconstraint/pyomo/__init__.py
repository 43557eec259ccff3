"""Fairness constraints for Pyomo models. Importing this registers SolverFactory("elconstraint")."""

from .constrain import constrain
from .expressions import feature_names, log_loss, margins, mean_score
from .solver import ELConstraintSolver

__all__ = ["ELConstraintSolver", "constrain", "feature_names", "log_loss", "margins", "mean_score"]
