"""Fairness constraints for CVXPY problems. Importing this registers solve(method="elconstraint")."""

import cvxpy as cp

from .constrain import constrain
from .method import solve

cp.Problem.register_solve("elconstraint", solve)

__all__ = ["constrain"]
