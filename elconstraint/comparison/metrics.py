"""What is measured of each model on all the rows together, with each row's part in its sampling error."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..base.blocks import Array, weighted
from ..base.errors import Argument, InputError, Place, check_number, unknown
from ..data.people import People

# The gap that each criterion means to close.
GAPS = {
    "demographic_parity": "dp_gap",
    "equal_opportunity": "eo_gap",
    "predictive_equality": "fpr_gap",
    "equalized_odds": "odds_gap",
}
CLASSIFICATION = ["accuracy", "auc", "f1", "selection_rate", "p_rule", *GAPS.values()]
REGRESSION = ["r2", "rmse", "mean_gap"]
MEANINGS = {
    "payoff": "payoff per row",
    "accuracy": "accuracy",
    "auc": "AUC",
    "f1": "F1",
    "selection_rate": "share selected",
    "p_rule": "lowest selection rate over highest",
    "dp_gap": "gap in selection rates",
    "eo_gap": "gap in true-positive rates",
    "fpr_gap": "gap in false-positive rates",
    "odds_gap": "larger gap in true- or false-positive rates",
    "r2": "R²",
    "rmse": "root mean squared error",
    "mean_gap": "gap in mean predictions",
}
OUTCOMES = ("tn", "fp", "fn", "tp")  # in the order of 2 · label + decision
ACCURACY = np.array([1.0, 0, 0, 1])


class Predictions(NamedTuple):
    """One model's output for some rows."""

    values: Array  # decisions as 0 and 1, or a regression's predictions
    margins: Array | None  # whatever ranks the rows; None for bare decisions


class Estimate(NamedTuple):
    """A figure whose error is about the sum of the rows' `influence`, so that two on the same rows can be paired."""

    value: float
    influence: Array
    step: float = 0.0  # what one changed decision can move it by

    @property
    def variance(self) -> float:
        """With one imagined change each way, as Bonett and Price add: few changes seen do not mean that none occur."""
        return float(self.influence @ self.influence) + 2 * self.step**2

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence, self.step)


def read_payoff(payoff: Any) -> Array:
    """The worth of each of OUTCOMES."""
    if not isinstance(payoff, Mapping):
        example = Argument("payoff", {"tp": 1, "fp": -3})
        raise InputError("Give the worth of each outcome, as in ", example, f", not {payoff!r}.")
    for outcome, worth in payoff.items():
        if outcome not in OUTCOMES:
            raise unknown("outcome of a payoff named", outcome, OUTCOMES)
        check_number(f"The payoff of {outcome}", worth, -1e15, 1e15)
    tn, fp, fn, tp = worths = np.array([payoff.get(outcome, 0) for outcome in OUTCOMES], dtype=float)
    if tp < fn or tn < fp or (tp, tn) == (fn, fp):
        raise InputError(Place("payoff"), " must make right decisions worth more than wrong ones. A cost is negative.")
    return worths


class Quality:
    """How well predictions fit some rows. `worths` gives the metrics that are a worth for each of OUTCOMES."""

    def __init__(self, people: People, worths: Mapping[str, Array] | None) -> None:
        assert people.y is not None
        self.y, self.worths = people.y, worths
        self.mass = weighted(np.ones(len(self.y)), people.mass)
        # A sampling weight multiplies one row's error, and a count stands for that many independent ones.
        self.scale = self.mass if people.counts is None else np.sqrt(people.counts)
        self.size = self.mass.sum()

    def estimates(self, predictions: Predictions) -> dict[str, Estimate]:
        if self.worths is None:
            error, spread = (self.y - predictions.values) ** 2, (self.y - self.mass @ self.y / self.size) ** 2
            with np.errstate(invalid="ignore", divide="ignore"):
                variance = self.mass @ spread / self.size or np.nan
                unexplained = self.mass @ error / self.size / variance
            return {"r2": self._mean(1 - unexplained - (error - unexplained * spread) / variance)}
        outcomes = (2 * self.y + predictions.values).astype(np.intp)
        one_row = (self.scale @ self.scale) / self.size**2
        found = {
            name: self._mean(worth.take(outcomes), one_row * np.abs(worth[1::2] - worth[::2]).max())
            for name, worth in self.worths.items()
        }
        return found if predictions.margins is None else found | {"auc": self._auc(predictions.margins)}

    def others(self, predictions: Predictions) -> dict[str, float]:
        """The metrics that get no interval."""
        if self.worths is None:
            return {"rmse": (self.mass @ (self.y - predictions.values) ** 2 / self.size) ** 0.5}
        selected = self.mass * predictions.values
        hits = selected @ self.y
        f1 = 2 * hits / (selected.sum() + self.mass @ self.y) if hits else 0.0
        return {"f1": f1, "selection_rate": selected.sum() / self.size}

    def _mean(self, by_row: Array, step: float = 0.0) -> Estimate:
        mean = self.mass @ by_row / self.size
        return Estimate(mean, self.scale * (by_row - mean) / self.size, step)

    def _auc(self, margins: Array) -> Estimate:
        """DeLong's: a row's influence comes from the share of the other class that it is rightly ranked against."""
        places = np.unique(margins, return_inverse=True)[1]
        negatives, positives = (np.bincount(places, self.mass * side) for side in (1 - self.y, self.y))
        sizes = np.array([negatives.sum(), positives.sum()])
        if not sizes.all():
            return Estimate(np.nan, np.zeros(len(margins)))
        beaten = (np.cumsum(negatives) - negatives / 2) / sizes[0]
        beating = 1 - (np.cumsum(positives) - positives / 2) / sizes[1]
        auc = positives @ beaten / sizes[1]
        parts = np.where(self.y > 0, (beaten[places] - auc) / sizes[1], (beating[places] - auc) / sizes[0])
        return Estimate(auc, self.scale * parts)
