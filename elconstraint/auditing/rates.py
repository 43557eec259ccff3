"""The rates that an audit compares, and which of them each criterion holds equal."""

from typing import NamedTuple

import numpy as np

from ..base.blocks import Array
from .rows import AuditRows


class Rate(NamedTuple):
    """The share of rows in which the field `of` is `value`, among those in which `given` is `label`."""

    words: str
    of: str  # "y", "decision", or "correct" for whether the two agree
    given: str = "y"
    label: int | None = None  # None takes all rows
    value: int = 1

    def quantity(self, rows: AuditRows) -> Array:
        field = rows.y == rows.decision if self.of == "correct" else getattr(rows, self.of)
        return (field == self.value).astype(float)

    def among(self, rows: AuditRows) -> Array:
        return np.ones(len(rows.y), bool) if self.label is None else getattr(rows, self.given) == self.label


BASE_RATE = Rate("base rate", "y")
RATES = {
    "selection_rate": Rate("selection rate", "decision"),
    "true_positive_rate": Rate("true-positive rate", "decision", "y", 1),
    "false_positive_rate": Rate("false-positive rate", "decision", "y", 0),
    "positive_predictive_value": Rate("positive predictive value", "y", "decision", 1),
    "false_omission_rate": Rate("false-omission rate", "y", "decision", 0),
    "accuracy": Rate("accuracy", "correct"),
}
PARITIES = {
    "demographic_parity": ("selection_rate",),
    "equal_opportunity": ("true_positive_rate",),
    "predictive_equality": ("false_positive_rate",),
    "equalized_odds": ("true_positive_rate", "false_positive_rate"),
    "predictive_parity": ("positive_predictive_value", "false_omission_rate"),
    "accuracy_parity": ("accuracy",),
}
BIAS = "outcome_minus_score"  # calibration's gap: a group is compared with its own scores
