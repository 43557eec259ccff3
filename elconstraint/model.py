"""A fitted linear model: all that prediction needs, and nothing of how it was found."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .base.blocks import Array
from .base.errors import InputError
from .data.align import is_dask
from .data.encoding import Encoding
from .data.outcome import Classes
from .fairness.scores import PROBABILITY


def margin_cut(decision_threshold: float) -> float:
    return float(np.log(decision_threshold / (1 - decision_threshold)))


@dataclass(frozen=True)
class LinearModel:
    encoding: Encoding
    beta: Array  # θ, then the intercept
    loss: str
    label: str
    classes: Classes | None
    decision_threshold: float

    @property
    def cut(self) -> float:
        """A margin above this gives the positive class."""
        return margin_cut(self.decision_threshold)

    def decision_function(self, X: Any) -> Any:
        return self._apply(X, lambda z: z)

    def predict_proba(self, X: Any) -> Any:
        if self.loss != "logistic":
            raise InputError(f"A model with the {self.loss} loss has no probabilities. Use decision_function().")
        return self._apply(X, lambda z: np.column_stack([PROBABILITY(-z), PROBABILITY(z)]))

    def predict(self, X: Any) -> Any:
        classes, cut = self.classes, self.cut
        return self._apply(X, lambda z: classes.decode(z > cut) if classes else z)

    def _apply(self, X: Any, of_margins: Any) -> Any:
        def on_rows(rows: Any) -> Array:
            return of_margins(self.encoding.product(rows, self.beta[:-1]) + self.beta[-1])

        if not is_dask(X):
            return on_rows(X)
        from .data.partitioned import map_rows

        return map_rows(X, on_rows, of_margins(np.empty(0)))
