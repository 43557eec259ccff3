"""What the Pyomo and CVXPY plugins share: reading the rows that go with a user's own margins."""

from typing import Any

import pandas as pd

from ..base.errors import InputError
from ..constraints import Constraint
from ..constraints.conditions import Condition
from ..data.align import align, as_names
from ..data.outcome import read_classes
from ..data.people import Population, read_population
from ..fairness.scores import Decision, Smooth, make_score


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
            "score='decision' has no derivative and takes a series of fits, so it is not one model. "
            "Use score='probability' here, or Problem.solve()."
        )
    return score


def make_condition(population: Population, constraint: Constraint) -> Condition | None:
    if not isinstance(constraint, Constraint):
        raise InputError(f"Expected a constraint such as EmpiricalLikelihood(0.05), not {constraint!r}.")
    return constraint.condition(constraint.moments(population), smooth_score(constraint.score))
