"""`constrain`: a user's fairness constraint on a user's margins."""

from collections.abc import Hashable, Iterable

import pyomo.environ as pyo

from ..base.types import Names
from ..constraints import Constraint
from ..program.plugin import apply_constraint
from .block import FairnessBlock
from .expressions import ByRow, Value, as_margins


def constrain(
    margins: Iterable[Value],
    sensitive_features: ByRow,
    constraint: Constraint,
    *,
    y: ByRow | None = None,
    pos_label: Hashable = None,
    sample_weight: ByRow | None = None,
    weight_type: str = "sampling",
    categorical: Names | None = None,
    continuous: Names | None = None,
) -> pyo.Block:
    """A block that makes a model meet a fairness constraint. Assign it to the model.

    Parameters
    ----------
    margins : Margins or iterable of expressions
        From `margins`, or any Pyomo expressions, one for each row.
    sensitive_features : array-like, Proxy or indexed Param
        Values for each row, in one column or several. A Param's second index, if it has one, names the columns.
    constraint : Constraint
        Without a score it is on probabilities. Its level may be a mutable Param. One on decisions, which are
        margins above zero, needs ``SolverFactory("elconstraint")``.
    y : array-like or indexed Param, optional
        The labels, where the criterion picks rows by class.
    pos_label : label, optional
        The positive class.
    sample_weight : array-like or indexed Param, optional
        A weight for each row.
    weight_type : {"sampling", "frequency"}
        Sampling weights have no scale, and frequency weights count rows.
    categorical, continuous : str or list of str, optional
        Sensitive columns to read as groups, or as quantities.

    Returns
    -------
    pyomo.Block
        With `lam`, `chi2`, `lambda_equation` and `bound` for the EL test, and otherwise `covariance`.

    Examples
    --------
    >>> import pyomo.environ as pyo, elconstraint as elc
    >>> model = pyo.ConcreteModel()
    >>> model.chosen = pyo.Var(range(4), domain=pyo.Binary)
    >>> model.fair = constrain(model.chosen, list("abab"), elc.EmpiricalLikelihood(0.05, score="margin"))
    >>> round(pyo.value(model.fair.bound), 2)
    3.84
    """
    z = as_margins(margins)
    population = z.population(
        sensitive_features=sensitive_features,
        y=y,
        pos_label=pos_label,
        sample_weight=sample_weight,
        weight_type=weight_type,
        categorical=categorical,
        continuous=continuous,
    )
    fairness = FairnessBlock(z, apply_constraint(population, constraint))
    fairness.score_was_named = constraint.score is not None
    has_level = not constraint.has_mutable_level or pyo.value(constraint.level, exception=False) is not None
    if has_level and not fairness.applied.is_calibrated:
        fairness.set_condition(fairness.declared_condition())
    if not has_level or fairness.applied.is_calibrated or (constraint.has_mutable_level and fairness.condition is None):
        fairness.leave_to_our_solver()
    return fairness.block
