"""The model in use, which is known only by its decisions or scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.blocks import Array
from ..base.errors import Argument, InputError, Place
from ..data.outcome import Classes, require_positive
from ..data.spread import distribution, pool
from ..data.table import Table
from .metrics import Predictions


@dataclass(frozen=True)
class Incumbent:
    """How its column is read: as labels, or else as numbers that select a row when they are above `cut`."""

    labels: Classes | None = None
    cut: float | None = None  # None in regression
    ranks: bool = False  # whether the numbers are more than decisions
    any_scale: bool = False  # whether they need not be probabilities, since a share of them is selected

    @classmethod
    def of(cls, table: Table, classes: Classes | None, options: dict[str, Any]) -> "Incumbent":
        """`options` are Problem's."""
        if classes is None:
            return cls()
        levels = set(table.factor(table.only()).levels)
        if levels <= set(classes) or (len(levels) <= 2 and not levels <= {0, 1}):
            return cls(labels=classes)
        require_positive(classes, options.get("pos_label"), "the meaning of an incumbent's numbers")
        if levels <= {0, 1}:
            return cls(cut=0.5)
        if options.get("selection_rate") is not None:
            return cls(cut=0.0, ranks=True, any_scale=True)
        return cls(cut=options.get("decision_threshold", 0.5), ranks=True)

    def selecting(self, rate: float, table: Table, mass: Array) -> "Incumbent":
        """With the cut-off at which the share of these rows that is selected is nearest to `rate`."""
        values, weights = pool([distribution(table.finite(table.only()), mass)])
        distinct, below = np.unique(values), np.append(0, np.cumsum(weights) / weights.sum())
        above = 1 - below[np.searchsorted(values, distinct, "right")]
        return replace(self, cut=float(distinct[np.argmin(np.abs(above - rate))]))

    def predictions(self, table: Table) -> Predictions:
        if self.labels:
            return Predictions(self.labels.encode(table), None)
        values = table.finite(table.only())
        if self.cut is None:
            return Predictions(values, values)
        if not self.any_scale and not 0 <= values.min() <= values.max() <= 1:
            raise InputError(
                Place("incumbent", table.only()),
                f" runs from {values.min():g} to {values.max():g}, so it holds neither decisions nor probabilities. "
                "Give its decisions, or the share of the highest scores that are selected, with ",
                Argument("selection_rate"),
                ".",
            )
        return Predictions((values > self.cut).astype(float), values if self.ranks else None)
