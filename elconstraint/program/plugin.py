"""What the Pyomo and CVXPY plugins share: reading the rows that go with a user's own margins."""

from typing import Any

import numpy as np
import pandas as pd

from ..base.blocks import Array, Blocks
from ..base.errors import Argument, InputError
from ..constraints import Constraint
from ..constraints.conditions import Condition
from ..data.align import align, as_names
from ..data.outcome import read_classes
from ..data.people import Population, read_population
from ..fairness.scores import Decision, Sigmoid, Smooth, make_score
from .applied import AppliedConstraint

FLAT = 0.0025  # a hundredth of the steepest slope, which a sigmoid has at a margin of 6


def read_rows(
    rows: int, index: pd.Index | None, *, pos_label: Any = None, weight_type: str = "sampling", **inputs: Any
) -> Population:
    """`index` is that of the table behind the margins, if it had one."""
    categorical, continuous = as_names(inputs.pop("categorical", None)), as_names(inputs.pop("continuous", None))
    aligned = align(**inputs, X=None if index is None else pd.DataFrame(index=index))
    if aligned.rows != rows:
        raise InputError(f"There are {rows:,} margins, and {next(iter(aligned.tables))} has {aligned.rows:,} rows.")
    labels = aligned.tables.get("y")
    target = labels.map(read_classes(labels, pos_label).encode) if labels else None
    return read_population(aligned, target, weight_type=weight_type, categorical=categorical, continuous=continuous)


def smooth_score(name: str) -> Smooth:
    score = make_score(name)
    if isinstance(score, Decision):
        raise InputError(
            "Decisions have no derivative, so a model cannot sum them. Use ", Argument("score", "probability"), "."
        )
    return score


def apply_constraint(population: Population, constraint: Constraint) -> AppliedConstraint:
    """Its level is not read, since it may be a parameter that has no value yet."""
    if not isinstance(constraint, Constraint):
        raise InputError(f"Expected a constraint such as EmpiricalLikelihood(0.05), not {constraint!r}.")
    if constraint.has_mutable_level and not hasattr(type(constraint.level), "value"):
        raise InputError(f"A level must be a number or a parameter itself, not the expression {constraint.level}.")
    if constraint.procedure:
        raise InputError(
            f"{type(constraint).__name__} takes a series of fits, so it is not one model. Use Problem.solve()."
        )
    if getattr(constraint, "held_out", False):
        raise InputError(Argument("held_out", True), " needs to know the model's loss. Use Problem, or its to_pyomo().")
    constraint = constraint.with_default_score("probability")
    return AppliedConstraint(constraint, constraint.moments(population), make_score(str(constraint.score)))


def refuse_blind(condition: Condition, margins: Blocks[Array], log_odds: bool = False) -> None:
    """Raise if the sigmoid is flat at these solved margins, so that the condition says nothing of them.

    That happens to a regression's predictions. Margins that are known to be `log_odds`, because the user named
    the score or the loss is logistic, may lie far out for a rare outcome, so they need only some slope left.
    """
    score = condition.score
    if not isinstance(score, Sigmoid):
        return
    rows, flat, above, slope = margins.sum(_saturation, score)
    fewer = min(above, rows - above)
    mostly_flat = flat > (0.5 if fewer < 0.1 * rows else 0.9) * rows
    if (fewer == 0 and slope < 1e-3) if log_odds else mostly_flat:
        raise InputError(
            f"The constraint is blind: it compares sigmoid(margin), which is flat at {flat / rows:.0%} of the solved "
            "margins. For a regression's predictions, or any margins that are not log odds, use ",
            Argument("score", "margin"),
            "." if log_odds else ". If they are log odds, say score='probability'.",
        )


def _saturation(margins: Array, score: Sigmoid) -> Array:
    """The rows, those where the sigmoid is flat, those above its middle, and its summed slope."""
    h = score(margins)
    slopes = h * (1 - h)
    return np.array([len(h), np.sum(slopes < FLAT), np.sum(h > 0.5), slopes.sum()])
