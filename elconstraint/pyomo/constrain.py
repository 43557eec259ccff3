"""`constrain`: a user's fairness constraint on a user's margins."""

from typing import Any

import pyomo.environ as pyo

from ..constraints import Constraint
from ..program.plugin import make_condition
from .block import FairnessBlock
from .expressions import as_margins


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
) -> pyo.Block:
    """A block that makes the model meet `constraint`. Give `y` where the criterion picks rows by class.

    `margins` come from `margins()`, or are any Pyomo expressions, one for each row.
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
    return FairnessBlock(z, make_condition(population, constraint)).block
