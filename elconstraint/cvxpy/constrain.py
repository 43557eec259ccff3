"""A fairness constraint as CVXPY constraints."""

from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

from ..base.errors import InputError
from ..base.types import Names, TableLike
from ..constraints import Constraint
from ..constraints.conditions import Box
from ..fairness.scores import MARGIN
from ..program.applied import AppliedConstraint
from ..program.plugin import apply_constraint, read_rows
from .fairness import Fairness, Requirement, box_constraints, covariances_of


def constrain(
    margins: cp.Expression,
    sensitive_features: TableLike,
    constraint: Constraint,
    *,
    y: TableLike | None = None,
    pos_label: object = None,
    sample_weight: TableLike | None = None,
    weight_type: str = "sampling",
    categorical: Names | None = None,
    continuous: Names | None = None,
) -> list[cp.Constraint]:
    """Give the constraints that make a CVXPY problem fair.

    Parameters
    ----------
    margins : cvxpy.Expression
        Affine, with an entry for each row. A matrix has a column for each class, and gets one joint test.
    sensitive_features : array-like or DataFrame
        One or more columns, with a value for each row.
    constraint : Constraint
        Its level may be a `cvxpy.Parameter`. With no score, it speaks of sigmoid(margin).
    y : array-like, optional
        The labels, for a criterion that picks rows by their class.
    pos_label : optional
        The positive one of them.
    sample_weight : array-like, optional
        A weight for each row.
    weight_type : {"sampling", "frequency"}
        Whether the weights come from a survey's design, or count identical rows.
    categorical, continuous : str or list of str, optional
        Sensitive columns to read as groups, or as quantities, whatever they look like.

    Returns
    -------
    list of cvxpy.Constraint
        Plain DCP for a `CovarianceThreshold` on margins. Others need ``solve(method="elconstraint")``.

    Examples
    --------
    >>> import cvxpy as cp, elconstraint as elc, elconstraint.cvxpy
    >>> credit = elc.german_credit()
    >>> X = credit[["age", "duration_months"]].to_numpy()
    >>> margins = X @ cp.Variable(2) + cp.Variable()
    >>> loss = cp.sum_squares(margins - credit["credit_amount"].to_numpy() / 1000)
    >>> fair = elconstraint.cvxpy.constrain(margins, credit["sex"], elc.EmpiricalLikelihood(0.05, score="margin"))
    >>> value = cp.Problem(cp.Minimize(loss), fair).solve(method="elconstraint")
    >>> round(elc.covariance_test(margins.value, credit["sex"]).p_value, 3)
    0.05
    """
    if not isinstance(margins, cp.Expression) or not margins.is_affine() or margins.ndim not in (1, 2):
        raise InputError("margins must be an affine CVXPY expression with one entry for each row.")
    margins = margins.flatten("C") if margins.size in margins.shape else margins
    population = read_rows(
        margins.shape[0],
        None,
        sensitive_features=sensitive_features,
        y=y,
        pos_label=pos_label,
        sample_weight=sample_weight,
        weight_type=weight_type,
        categorical=categorical,
        continuous=continuous,
    )
    applied = apply_constraint(population.split(), constraint)
    marked = Fairness(margins, Requirement(constraint, applied.moments, applied.score))
    if constraint.has_mutable_level:
        is_linear = constraint.level_is_covariance and applied.score == MARGIN and margins.ndim == 1
        if not isinstance(constraint.level, cp.Expression) or not (is_linear or constraint.level.is_constant()):
            raise InputError(f"The level must be a number or a cvxpy.Parameter, not {constraint.level!r}.")
        return [_under_parameter(margins, applied) if is_linear else marked]
    condition = marked.condition()
    if condition is None:
        return [marked] if applied.is_calibrated else []
    return box_constraints(margins, condition) if isinstance(condition, Box) and condition.is_convex else [marked]


def _under_parameter(margins: Any, applied: AppliedConstraint) -> Any:
    """A threshold that stays DPP, so that CVXPY compiles a sweep once."""
    level, sources = applied.constraint.level, [source for moment in applied.moments for source in moment.sources]
    positions, columns = pd.factorize(np.array(sources))
    if level.shape not in ((), (len(columns),)):
        raise InputError(f"c must be one Parameter, or a vector with an entry for each of {len(columns)} columns.")
    found = covariances_of(margins, Box(applied.moments, MARGIN, np.empty(0), np.empty(0)))
    return cp.vstack([found, -found]) <= (cp.vstack([level[positions]] * 2) if level.shape else level)
