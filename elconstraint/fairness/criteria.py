"""The rates that can be compared between groups, and which of them each criterion holds equal."""

from typing import NamedTuple

import numpy as np

from ..base.blocks import Array


class Rate(NamedTuple):
    """The share of rows in which `of` is `value`, among those in which `given` is `label`."""

    words: str
    of: str  # "y", "decision", or "correct" for whether the two agree
    given: str = "y"
    label: int | None = None  # None takes all rows
    value: int = 1

    def quantity(self, y: Array, decision: Array) -> Array:
        """1.0 for each row that the rate counts, were it among its rows."""
        field = y == decision if self.of == "correct" else y if self.of == "y" else decision
        return (field == self.value).astype(float)

    def among(self, y: Array, decision: Array) -> Array:
        """Whether each row is in the rate's denominator."""
        if self.label is None:
            return np.ones(np.shape(decision), bool)
        return (y if self.given == "y" else decision) == self.label


BASE_RATE = Rate("base rate", "y")
RATES = {
    "selection_rate": Rate("selection rate", "decision"),
    "true_positive_rate": Rate("true-positive rate", "decision", "y", 1),
    "false_positive_rate": Rate("false-positive rate", "decision", "y", 0),
    "positive_predictive_value": Rate("positive predictive value", "y", "decision", 1),
    "false_omission_rate": Rate("false-omission rate", "y", "decision", 0),
    "accuracy": Rate("accuracy", "correct"),
}


class Criterion(NamedTuple):
    """Some rates that should be the same in every group."""

    rates: tuple[str, ...]  # keys of RATES

    @property
    def labels(self) -> tuple[int | None, ...]:
        """The classes whose rows are taken, each in turn and centred on its own means. None takes all rows."""
        return tuple(sorted((RATES[rate].label for rate in self.rates), key=bool))

    @property
    def is_one_sided(self) -> bool:
        """Whether it means something else once the two classes change places."""
        return self.labels in ((0,), (1,))


CRITERIA = {
    "demographic_parity": Criterion(("selection_rate",)),
    "equal_opportunity": Criterion(("true_positive_rate",)),
    "predictive_equality": Criterion(("false_positive_rate",)),
    "equalized_odds": Criterion(("true_positive_rate", "false_positive_rate")),
    "predictive_parity": Criterion(("positive_predictive_value", "false_omission_rate")),
    "accuracy_parity": Criterion(("accuracy",)),
}
# A fit can constrain only a rate of the model's own output, among rows that do not depend on the model.
TRAINABLE = {name: each for name, each in CRITERIA.items() if all(RATES[r].of == "decision" for r in each.rates)}
