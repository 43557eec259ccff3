"""A fairness constraint as CVXPY constraints."""

from typing import Any

import cvxpy as cp
import numpy as np

from ..base.blocks import Array
from ..base.errors import InputError
from ..constraints import Constraint
from ..constraints.conditions import Condition
from ..program.plugin import make_condition, read_rows
from .approximation import box_constraints


class NonConvexFairness(cp.constraints.constraint.Constraint):
    """Marks a condition for method="elconstraint". It is not DCP, so a plain solve() refuses it by name."""

    def __init__(self, margins: Any, condition: Condition, start: Array | None = None, constr_id: Any = None) -> None:
        self.condition, self.start = condition, start
        super().__init__([margins], constr_id)

    def get_data(self) -> list[Any]:
        return [self.condition, self.start, self.id]

    def name(self) -> str:
        return 'a non-convex fairness constraint: call solve(method="elconstraint")'

    def is_dcp(self, dpp: bool = False) -> bool:
        return False

    is_dgp = is_dqcp = is_dnlp = is_dcp

    @property
    def residual(self) -> float | None:
        margins = self.args[0].value
        return None if margins is None else max(self.condition.excess(self.condition.scores_of(margins)), 0.0)


def constrain(
    margins: Any,
    sensitive_features: Any,
    constraint: Constraint,
    *,
    y: Any = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    weight_type: str = "sampling",
    categorical: Any = None,
    continuous: Any = None,
) -> list[Any]:
    """Constraints that make a problem meet `constraint`. Give `y` where the criterion picks rows by class.

    `margins` is an affine expression with an entry for each row.
    """
    if not isinstance(margins, cp.Expression) or not margins.is_affine() or margins.size not in margins.shape:
        raise InputError("margins must be an affine CVXPY expression with one entry for each row.")
    population = read_rows(
        margins.size,
        None,
        sensitive_features=sensitive_features,
        y=y,
        pos_label=pos_label,
        sample_weight=sample_weight,
        weight_type=weight_type,
        categorical=categorical,
        continuous=continuous,
    )
    return condition_constraints(margins.flatten("C"), make_condition(population.split(), constraint))


def condition_constraints(margins: Any, condition: Condition | None, start: Array | None = None) -> list[Any]:
    if condition is None:
        return []
    if condition.is_convex:
        return box_constraints(margins, condition, np.zeros(margins.size), 0.0)  # type: ignore[arg-type]
    return [NonConvexFairness(margins, condition, start)]
